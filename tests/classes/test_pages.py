import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.manifold import TSNE, trustworthiness

from hardship.analyses.classes.embedding import coordinates, t_sne

DOCKS = "</script><b>Docks"


def test_the_report_has_the_map_and_nothing_about_one_person(saved, open_page):
    appendix = open_page(saved[1] / "share" / "appendix.html")
    assert DOCKS in appendix.inner_text("table:has(caption:has-text('not on the map'))")
    page = open_page(saved[1] / "share" / "report.html")
    assert page.locator("h3").all_inner_texts() == [
        "Who is in which class?",
        "Which groups are worst off?",
        "Where do the worst off live?",
        "How few questions are enough?",
    ]
    assert page.locator("section:has-text('How few') a[href='card.html']").count() == 1
    assert page.locator("figure:has-text('on the map') svg text:text-is('Market')").count() == 1
    assert page.locator("script").count() == 0
    assert not any(b"P0001" in file.read_bytes() for file in (saved[1] / "share").rglob("*.*"))
    assert "What the total means" in open_page(saved[1] / "share" / "card.html").inner_text("body")


def test_bands_start_at_their_edges(town, saved):
    age, bands = town[0]["age"], saved[0].tables["groups"].filter(column="age")
    expected = {"under 70": age < 70, "70 to 79": age.is_between(70, 79), "80 or more": age >= 80}
    assert bands["group", "people"].rows() == [(name, inside.sum()) for name, inside in expected.items()]


def test_the_embedding_keeps_the_distances_between_rows_of_scores(saved):
    ranking, patterns = saved[0].ranks.ranking, np.arange(0, 400, 10)
    scores = ranking.degrees.dense()[:, patterns].T @ np.vstack(list(ranking.weightings)).T
    assert pdist(coordinates(ranking.weightings, ranking.degrees.dense()[:, patterns])) == pytest.approx(
        pdist(scores)
    )


def test_the_view_keeps_neighbours_together_as_well_as_scikit_learns():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(200, 6)) + 4 * rng.integers(2, size=(200, 1))
    theirs = TSNE(max_iter=500, random_state=0).fit_transform(points)
    ours = t_sne(points)
    assert trustworthiness(points, ours) > trustworthiness(points, theirs) - 0.01
    assert pdist(ours).mean() == pytest.approx(pdist(theirs).mean(), rel=0.2)
