"""What the report says of links and groups, and how it draws them."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.network_compare_validity import CHAIN, chain, changed, panel, stacked
from benchmarks.network_validity import frame, small_truth
from hardship import charts, fit_network
from hardship.analyses.network.joint import exact
from hardship.analyses.network.report.groups import group_links
from hardship.analyses.network.report.prediction import _featured
from hardship.charts.graph import WIDE, arranged
from hardship.disclosure.release import release
from hardship.report.facts import Fact, Topic, parts_of, text_of
from tests import pages

OPENING = "Konnte sich im vergangenen Jahr aus Geldmangel nicht leisten: "
NEEDS = [
    "Heizung",
    "Zahnarzt",
    "Urlaub",
    "Schuhe",
    "Fleisch",
    "Zeitung",
    "Fahrrad",
    "Brille",
    "Miete",
    "Strom",
]


class Report:
    def __init__(self, network):
        output = network.output()
        self.tables = {name: table.data for name, table in release(output.sheets, network.options).items()}
        found = {s.title: s.finding(self.tables) for s in output.sections if not s.is_technical}
        self.texts = {title: text_of(finding) for title, finding in found.items()}
        self.facts = {p.topic: p for f in found.values() for p in parts_of(f) if isinstance(p, Fact)}
        self.figures = {figure.name: figure for section in output.sections for figure in section.figures}

    def chart(self, name):
        return self.figures[name].draw(self.tables)


def answers(rows=6000):
    return frame(exact.draw(*small_truth(), rows, np.random.default_rng(0)))


def test_the_pages_serve_a_reader_in_every_language(check_pages, open_page, greek, tmp_path):
    data = panel(np.random.default_rng(1), households=1500, waves=2).select("id", "year", "^x0[0-4]$")
    west, row = pl.col("id") % 2 == 0, pl.int_range(pl.len())
    data = data.with_columns(
        x04=pl.when(west & (pl.col("x03") == 1) & (row % 5 > 0)).then(1).otherwise("x04"),
        x02=pl.when(west & (pl.col("x00") == 1) & (row % 3 > 0)).then(1).otherwise("x02"),
        x05=row < 6,
        Bezirk=pl.when(west).then(pl.lit("Westliche Vorstadt am alten Hafen")).otherwise(pl.lit("Oststadt")),
        Alter=20 + pl.col("id") % 60,
    ).rename({f"x0{k}": OPENING + need for k, need in enumerate(NEEDS[:6])})
    options = {"id": "id", "time": "year", "by": "Bezirk", "subgroups": "Bezirk,Alter", "permutations": 99}
    result = fit_network(data, target=OPENING + NEEDS[1], **options)
    result = result.bootstrap(5).stability(19).predictability().check().what_if()
    labels = [OPENING, NEEDS, "Bezirk Alter Westliche Vorstadt am alten Hafen Oststadt"]
    check_pages(result, labels)
    assert open_page(tmp_path / "en/share/brief.html").locator("figure").count() == 2
    report = open_page(tmp_path / "en/share/report.html")
    assert report.locator("section h3").count() == 5 and "odds" not in report.inner_text("body")
    result.model.score(data).save(tmp_path / "scores", language=greek)
    assert pages.english_left(open_page, tmp_path / "scores", labels) == {}


def test_sentence_chart_and_table_lead_with_one_link_and_its_true_shares():
    report = Report(fit_network(answers(40_000)))
    states = exact.all_states(6)
    thresholds, weights = small_truth()
    chance = np.exp(states @ thresholds + ((states @ weights) * states).sum(axis=1) / 2)

    def shares(a, b):
        return [np.average(states[:, b], weights=chance * (states[:, a] == k)) for k in (1, 0)]

    a, b = max(np.argwhere(weights > 0), key=lambda pair: np.subtract(*shares(*pair)))
    fact, first = report.facts[Topic.LINKS], report.tables["links"].row(0, named=True)
    assert fact.is_clear and fact.names == (first["a"], first["b"]) and set(fact.names) == {f"x{a}", f"x{b}"}
    true = shares(int(first["a"][1]), int(first["b"][1]))
    assert [fact.value, first["share_without"]] == pytest.approx(true, abs=0.015)
    assert f"{fact.value:.1%} of households" in fact.text and len(fact.text.split()) < 45
    assert report.chart(fact.figure).words.startswith(
        f"1. “{first['a']}” and “{first['b']}”, with the first problem: {fact.value:.1%}"
    )
    common = report.facts[Topic.LACKS]
    assert common.value == pytest.approx((chance @ states).max() / chance.sum(), abs=0.01)
    assert report.chart(common.figure).words.startswith(common.names[0])


def test_the_shares_of_a_link_follow_weights_clusters_and_gaps():
    rng = np.random.default_rng(1)
    data = answers().with_columns(w=rng.uniform(1, 5, 6000), psu=pl.int_range(6000) // 20)
    data = data.with_columns(
        pl.when(pl.Series(rng.random(6000) > 0.1)).then(c).alias(c) for c in ("x0", "x1")
    )
    links = fit_network(data, weight="w", psu="psu").tables["links"]
    assert len(links) > 2
    for link in links.to_dicts():
        rows = data.filter(pl.col(link["a"]) == 1).drop_nulls(link["b"])
        fit = sm.WLS(rows[link["b"]].to_numpy(), np.ones(len(rows)), rows["w"].to_numpy())
        fit = fit.fit(cov_type="cluster", cov_kwds={"groups": rows["psu"].to_numpy()})
        assert link["share_with"] == pytest.approx(fit.params[0], abs=fit.bse[0])
        assert link["share_with_high"] - link["share_with_low"] == pytest.approx(3.93 * fit.bse[0], rel=0.02)


def test_the_shares_of_a_link_count_the_likely_answers_behind_gaps():
    """Most of those with x2 skip x1, so the known answers understate x1 among those with x0."""
    patterns = exact.all_states(3).astype(int)
    counts = np.array([4000, 400, 400, 400, 400, 200, 200, 2000])
    known, gaps = counts // np.where(patterns[:, 2], 4, 1), np.where(patterns[:, 2], counts * 3 // 4, 0)
    data = pl.concat(
        [frame(patterns.repeat(known, axis=0)), frame(patterns.repeat(gaps, axis=0)).drop("x1")],
        how="diagonal",
    )
    (link,) = fit_network(data).tables["links"].filter(pl.col("a") != "x2", pl.col("b") != "x2").to_dicts()
    assert link["share_with"] == pytest.approx(2400 / 3000, abs=0.02)
    assert link["share_with_low"] > (400 + 500) / (400 + 400 + 50 + 500)


def test_unrelated_problems_and_equal_groups_give_no_claim():
    rng = np.random.default_rng(2)
    data = frame((rng.random((3000, 5)) < 0.2).astype(int)).with_columns(side=pl.int_range(3000) % 2)
    report = Report(fit_network(data, by="side", subgroups="side", permutations=99))
    assert not any(fact.is_clear for fact in report.facts.values())
    assert report.chart("strongest_links") is None and report.chart("group_differences") is None
    text = report.texts["Do groups differ?"]
    assert "no problem" in text and "no clear difference" in text and "no subgroup" in text


def test_a_withheld_link_is_drawn_as_withheld():
    """Three households have x0 without x1, so the row of their link is left out."""
    pair = np.repeat([[1, 1], [1, 0], [0, 1], [0, 0]], [200, 3, 300, 2497], axis=0)
    rest = exact.draw(*small_truth(), 3000, np.random.default_rng(1))[:, :3]
    report = Report(fit_network(frame(np.hstack([pair, rest]))))
    assert "x0" not in report.tables["edges"]["a"]
    assert "x0 – x1: withheld." in report.chart("graph").words
    assert "1 more possible link is withheld" in report.texts["Which problems are linked?"]
    assert "that can be shown" in report.facts[Topic.LINKS].text


@pytest.mark.parametrize("together", [0, 8])
def test_a_groups_graph_marks_a_small_cell_whether_or_not_it_has_the_link(together):
    rng = np.random.default_rng(2)
    data, row = stacked([chain(-2, 5000, rng), chain(-2, 2000, rng)]), pl.int_range(pl.len())
    shared = (row < 60) | row.is_between(5000, 5000 + together, "left")
    data = data.with_columns(rare=shared | (row % 150 == 70), rarer=shared | (row % 150 == 80))
    result = fit_network(data, by="group", permutations=19)
    assert result.tables["group_edges"].filter(group="1", a="rare", b="rarer").height == bool(together)
    report = Report(result)
    assert group_links(report.tables, "1").filter(a="rare", b="rarer")["size"].to_list() == [None]
    assert group_links(report.tables, "0").filter(a="rare", b="rarer")["size"][0] > 0
    assert "rarer: withheld." in report.chart("group_2").words


def test_many_groups_get_two_graphs_and_one_section():
    rng = np.random.default_rng(3)
    parts = [chain(-1.5, 1500, rng, changed(CHAIN, (0, 4), 2.5 * (k == 4))) for k in range(6)]
    report = Report(fit_network(stacked(parts), by="group", permutations=99))
    assert [name for name in report.figures if name[-1].isdigit()] == ["group_1", "group_2"]
    text = report.texts["Do groups differ?"]
    assert "For “group: 4”, the link between “x00” and “x04” is clearly stronger" in text
    assert report.chart("group_prevalence").words.startswith("4: ")


def test_labels_that_share_an_opening_stay_whole_and_keep_their_links():
    data = answers().rename({f"x{k}": OPENING + need for k, need in enumerate(NEEDS[:6])})
    report = Report(fit_network(data).bootstrap(5))
    chart, count = report.chart("graph"), len(report.tables["links"])
    for drawn in (chart, chart.narrow):
        text = " ".join(part.get_text() for part in drawn.figure.texts)
        assert all(OPENING + need in text for need in NEEDS[:6]) and drawn.words.count(" – ") == count > 2
    assert report.chart("strongest_edges").words.count(" – ") == len(report.tables["edges"])


@settings(max_examples=15)
@given(st.integers(0, 1000), st.integers(2, 20))
def test_no_label_overlaps_another_and_no_link_grazes_one(seed, count):
    rng = np.random.default_rng(seed)
    boxes = rng.uniform([40, 25], [126, 55], (count, 2))
    links = [charts.Link(*rng.choice(count, 2, replace=False), "") for _ in range(count)]
    centres, curves, height = arranged(rng.random((count, 2)).round(1 + seed % 2), boxes, links)
    apart = np.abs(centres[:, None] - centres) >= (boxes[:, None] + boxes) / 2
    assert (apart.any(axis=2) | np.eye(count, dtype=bool)).all()
    assert (centres >= boxes / 2).all() and (centres + boxes / 2 <= [WIDE, height]).all()
    for link, curve in zip(links, curves, strict=True):
        fine = np.linspace(curve[:-1], curve[1:], 60).reshape(-1, 1, 2)
        touched = (np.abs(fine - centres) < boxes / 2 + 4).all(axis=2).any(axis=0)
        assert set(np.flatnonzero(touched)) == {link.start, link.end}


def test_a_graph_too_dense_to_be_clear_becomes_an_arc_diagram():
    nodes, places = (
        [charts.Node(f"{OPENING * 2}{k}") for k in range(40)],
        np.random.default_rng(0).random((40, 2)),
    )
    chart = charts.graph(nodes, [charts.Link(0, 39, "zusammen")], places)
    assert chart.narrow is None and chart.words.endswith("39: zusammen.")


def test_a_share_near_one_keeps_its_interval():
    report = Report(fit_network(answers(2400).with_columns(usual=pl.int_range(2400) >= 40)))
    fact = report.facts[Topic.LACKS]
    assert fact.names == ("usual",) and fact.low < fact.value < fact.high


def test_screening_features_a_problem_that_is_worth_a_search(tmp_path):
    rng = np.random.default_rng(0)
    need = rng.normal(size=6000)
    signs = {"common": 4 * need + 6, "rare": need - 2.5, **{f"x{j}": 1.5 * need for j in range(3)}}
    data = pl.DataFrame({name: (sign > rng.logistic(size=6000)).astype(int) for name, sign in signs.items()})
    result = fit_network(data, jobs=1).predictability()
    assert result.tables["predictability"].sort("auc_graph")["item"][-1] == "common"
    result.save(tmp_path)
    assert "point most to “rare”" in (tmp_path / "share" / "appendix.html").read_text(encoding="utf-8")


def test_screening_does_not_feature_the_luckiest_of_equal_problems():
    quoted = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        signs = 1.2 * rng.normal(size=(2000, 1)) - 2.8 > rng.logistic(size=(2000, 15))
        result = fit_network(pl.DataFrame(signs), jobs=1).predictability()
        quoted.append(_featured(result, result.prediction, result.tables).filter(budget=0.1)["reach"].item())
    # Its reach among 100,000 fresh households. The best of the held-out figures averages 0.33.
    assert np.mean(quoted) == pytest.approx(0.28, abs=0.03)
