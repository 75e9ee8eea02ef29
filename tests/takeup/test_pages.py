"""What the report and the brief say, and how they look."""

import json

import numpy as np
import polars as pl
import pytest

from hardship.analyses.takeup.effects import are_ties_alike, stronger_tie
from hardship.compute.parallel import generator
from hardship.errors import InputError
from hardship.report.facts import Topic, parts_of, text_of
from hardship.synthetic import sources
from hardship.synthetic.town import Town
from tests import pages

OPENING = "Haushalte mit einer ausgesprochen langen Beschreibung"
LABELS = {
    "tenure": f"{OPENING} der Wohnform",
    "jobless": f"{OPENING} der Erwerbslage",
    "joined": "Zuschuss beantragt",
    "street": "Gasse",
    "type": "Lebensform",
    "age": "Alter",
}
WORDS = {"Tenant": "Mieter", "Owner": "Eigner", "Single": "Allein", "Couple": "Paar"}
WORDS |= {"Lone parent": "Elternteil", "Couple with children": "Familie"}
TIES = {"relatives": "Verwandte", "visits": "Besuche", "advice": "Rat", "lends money": "Geld"}
STREETS = [f"Gasse {number}" for number in range(1, 15)]


@pytest.fixture(scope="module")
def streets():
    return sources.streets(Town.draw(generator(0, "town")), generator(0, "streets"))


@pytest.fixture(scope="module")
def street_map(tmp_path_factory):
    def shape(x, name):
        ring = [[x, 0], [x + 1, 0], [x + 1, 6], [x, 6], [x, 0]]
        geometry = {"type": "Polygon", "coordinates": [ring]}
        return {"type": "Feature", "properties": {"name": name}, "geometry": geometry}

    file = tmp_path_factory.mktemp("map") / "map.geojson"
    features = [shape(x, name) for x, name in enumerate(STREETS)]
    file.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return file


@pytest.fixture(scope="module")
def german(streets):
    """Only three households of the first street have a known outcome."""
    nodes, edges, _ = (
        table.with_columns(pl.col("street").str.replace("Street", "Gasse")) for table in streets
    )
    is_known = ~pl.int_range(pl.len()).is_between(3, 119)
    nodes = nodes.with_columns(pl.col("tenure", "type").replace(WORDS), pl.when(is_known).then("joined"))
    return nodes, edges.with_columns(pl.col("relation").replace(TIES))


@pytest.fixture(scope="module")
def result(german, street_map, fit):
    return fit(*german, group="street", labels=LABELS, map=street_map, skip="none")


def findings(result):
    return [s.finding(result.tables) for s in result.output().sections if not s.is_technical]


def test_the_pages_serve_their_reader_in_every_language(result, check_pages, tmp_path):
    check_pages(result, [LABELS.values(), WORDS.values(), TIES.values()])
    shared = pl.read_csv(tmp_path / "en/share/tables/by_area.csv")
    assert shared.filter(village="Gasse 1")["withheld"].item() == "take_up"
    assert shared.filter(village="Gasse 14").row(0)[1:] == (None, None)
    # Unknown outcomes must not cost the headline.
    assert pl.read_csv(tmp_path / "en/share/tables/joiners.csv")["take_up"][0] is not None
    report = (tmp_path / "en/share/report.html").read_text("utf-8")
    assert not [word for word in ("village", "private/", "odds ratio", "accuracy") if word in report.lower()]


def test_a_forecast_is_translated_too(result, german, street_map, greek, open_page, tmp_path):
    scores = result.model.score(*german, map=street_map, labels=LABELS, tell=2)
    scores.save(tmp_path, language=greek)
    assert pages.english_left(open_page, tmp_path, [LABELS.values(), WORDS.values()]) == {}
    assert (tmp_path / "share/figures/map.svg").exists()
    undecided = scores.rows.filter(pl.col("joined").is_null())
    assert findings(scores)[0][0].value == pytest.approx(undecided["p_full"].mean())


def test_the_fact_names_who_is_keener_and_the_word_of_mouth(result, german):
    fact, nodes = parts_of(findings(result)[0])[0], german[0]
    assert fact.topic == Topic.TAKEUP and fact.is_clear
    assert {"tenure"} <= set(fact.names) <= {"jobless", "tenure"}
    assert fact.low < fact.value == pytest.approx(nodes["joined"].mean())
    assert "higher for" in fact.text and "Mieter" in fact.text and "Word of mouth clearly" in fact.text
    rates = result.tables["joiners"]
    tenants = nodes.filter(tenure="Mieter")["joined"].mean()
    assert rates.filter(column="tenure")["take_up"].item() == pytest.approx(tenants)


def test_those_to_tell_first_are_counted_and_described(result, german):
    chosen, row = result.rows["tell_first"].is_not_null(), result.tables["first_told"].row(0, named=True)
    assert row["count"] == chosen.sum() and f"some {chosen.sum()} households" in text_of(findings(result)[2])
    assert row["contacts"] == pytest.approx(result.tables["centrality"].filter(chosen)["degree"].mean())
    assert row["contacts"] > row["usual_contacts"]


def test_those_to_tell_first_are_compared_with_the_undecided(result, german, tmp_path):
    nodes, edges = german
    # Only tenants are left to pick, which says nothing of the pick.
    is_open = nodes["tenure"] == "Mieter"
    degree = result.tables["centrality"]["degree"]
    joined = pl.when(~is_open).then(pl.col("joined").fill_null(0))
    nodes = nodes.with_columns(joined, jobless=(degree > 6).cast(int))
    scores = result.model.score(nodes, edges, tell=5)
    assert scores.tables["first_told"]["usual_contacts"].item() == pytest.approx(
        degree.filter(is_open).mean()
    )
    traits = scores.tables["first_told_traits"]
    assert traits["column"].to_list() == ["jobless"]
    assert traits["among_all"].item() == pytest.approx(nodes.filter(is_open)["jobless"].mean())
    assert "for all who could be picked" in scores.save(tmp_path).read_text("utf-8")


def test_a_short_list_is_not_described(result, german, tmp_path):
    scores = result.model.score(*(table.filter(street="Gasse 14") for table in german), tell=3)
    report = scores.save(tmp_path).read_text("utf-8")
    assert "up to 3 in each area" in report and "on average" not in report


@pytest.mark.parametrize("sign", [1, -1])
def test_a_number_is_told_by_its_keener_half_and_a_reluctant_category_as_lower(villages, fit, sign):
    rng, nodes = np.random.default_rng(0), pl.concat([villages[0]] * 4).select("village")
    age, work = rng.integers(20, 80, len(nodes)), rng.choice(list("abcdefgh"), len(nodes))
    joined = (rng.random(len(nodes)) < 0.5 + sign * (age - 50) / 70) & (work != "a")
    nodes = nodes.with_columns(household=np.arange(len(nodes)), age=age, work=work, joined=joined)
    edges = pl.DataFrame({"source": [0, 1], "target": [1, 2]})
    text = text_of(findings(fit(nodes, edges, leader=None))[0])
    assert f"higher for “age: {'50 or more' if sign > 0 else 'under 50'}”" in text
    assert "lower for “work: a”" in text


def test_a_number_is_told_by_its_keener_half_rather_than_by_its_reluctant_blanks(villages, fit):
    rng, nodes = np.random.default_rng(0), pl.concat([villages[0]] * 4).select("village")
    age = np.where(rng.random(len(nodes)) < 0.2, np.nan, rng.integers(20, 80, len(nodes)))
    joined = rng.random(len(nodes)) < np.nan_to_num(0.6 + (age - 50) / 120, nan=0.1)
    nodes = nodes.with_columns(household=np.arange(len(nodes)), age=age, joined=joined).fill_nan(None)
    edges = pl.DataFrame({"source": [0, 1], "target": [1, 2]})
    assert "higher for “age: 50 or more”" in text_of(findings(fit(nodes, edges, leader=None))[0])


@pytest.mark.parametrize(
    "ends, p_equal, stronger, alike",
    [
        ([(1.05, 1.95), (0.8, 1.2)], 0.01, None, False),
        ([(1.3, 1.95), (0.8, 1.2)], 0.01, ("a", "b"), False),
        ([(1.3, 1.95), (0.8, 1.2)], 0.2, None, False),
        ([(1.3, 1.5), (1.35, 1.55)], 0.6, None, True),
        ([(1.3, 1.5), (None, None)], 0.6, None, False),
    ],
)
def test_kinds_of_tie_differ_or_agree_only_as_their_intervals_allow(ends, p_equal, stronger, alike):
    relations = pl.DataFrame(ends, ["low", "high"], orient="row")
    relations = relations.with_columns(relation=pl.Series(["a", "b"]), p_equal=p_equal)
    assert (stronger_tie(relations), are_ties_alike(relations)) == (stronger, alike)


def test_a_map_needs_the_areas(villages, fit, street_map):
    with pytest.raises(InputError, match="--group"):
        fit(*villages[:2], group=None, map=street_map)
