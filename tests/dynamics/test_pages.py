"""What the report and the brief say, and how they show what is withheld."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from benchmarks.simulated.dynamics import ITEMS, panel
from hardship import InputError, fit_dynamics
from hardship.analyses.dynamics.report.groups import Leader
from hardship.charts import flows
from hardship.disclosure.release import release
from hardship.report.facts import Fact, Topic, parts_of, text_of
from tests import pages

KEYS = {"id": "household", "time": "year", "items": list(ITEMS), "starts": 1, "jobs": 1, "invariance": "none"}
HOUSEHOLD, YEAR = pl.col("household"), pl.col("year")
OPENING = "Der Haushalt kann sich aus finanziellen Gründen nicht leisten: "
GERMAN = [OPENING + end for end in ("Heizung", "Urlaub", "Fleisch", "Rücklagen", "Kleidung", "Telefon")]
WARDS = [f"Stadtbezirk am östlichen Flussufer, Teil {end}" for end in ("Nord", "Süd", "West", "Mitte")]


def released(result):
    return {name: table.data for name, table in release(result.output().sheets, result.options).items()}


def said(result):
    """The report's facts by topic, and all its findings."""
    tables = released(result)
    found = [section.finding(tables) for section in result.output().sections if not section.is_technical]
    facts = {part.topic: part for own in found for part in parts_of(own) if isinstance(part, Fact)}
    return facts, " ".join(map(text_of, found))


def drawn(result, name, tables=None):
    figure = next(f for section in result.output().sections for f in section.figures if f.name == name)
    return figure.draw(tables or released(result))


def ward_map(names):
    squares = [[[[k, 0], [k + 1, 0], [k + 1, 1], [k, 1], [k, 0]]] for k in range(len(names))]
    features = [
        {
            "type": "Feature",
            "properties": {"name": name},
            "geometry": {"type": "Polygon", "coordinates": rings},
        }
        for name, rings in zip(names, squares, strict=True)
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})


@pytest.fixture(scope="module")
def wards(tmp_path_factory):
    """Nearly all of the third ward are deprived, so it is withheld. Two items are almost the same."""
    rng, sizes = np.random.default_rng(0), [500, 400, 40, 150]
    first, tenant = np.repeat([0.75, 0.2, 0.98, 0.3], sizes), rng.random(sum(sizes)) < 0.5
    entry, leaving = np.where(tenant, 0.25, 0.08), np.repeat([0.15, 0.5, 0.01, 0.4], sizes)
    data = panel(
        rng,
        sum(sizes),
        3,
        items=dict(zip(GERMAN, [(0.1, 0.7)] * 5 + [(0.001, 0.003)], strict=True)),
        initial=np.c_[1 - first, first],
        transition=np.array([[1 - entry, entry], [leaving, 1 - leaving]]).transpose(2, 0, 1),
    )
    data = data.with_columns(
        data[GERMAN[1]].zip_with(pl.Series(rng.random(data.height) < 0.5), data[GERMAN[0]]),
        Bezirk=np.repeat(WARDS, 3 * np.array(sizes)),
        Wohnung=np.repeat(np.where(tenant, "Miete", "Eigentum"), 3),
    )
    data = data.with_columns(pl.when(HOUSEHOLD > 1).then(pl.col(GERMAN)))
    file = tmp_path_factory.mktemp("map") / "wards.geojson"
    file.write_text(ward_map(WARDS))
    options = {"items": GERMAN, "by": "Bezirk", "covariates": "Wohnung", "map": file, "invariance": "flagged"}
    return data, fit_dynamics(data, **KEYS | options)


def test_the_pages_suit_their_reader(wards, check_pages):
    check_pages(wards[1], [GERMAN, WARDS, "Bezirk Wohnung Miete Eigentum hardship household"])


def test_the_scores_are_translated(wards, open_page, greek, tmp_path):
    data, result = wards
    result.model.score(data).save(tmp_path, language=greek)
    assert pages.english_left(open_page, tmp_path, "hardship") == {}


def test_a_withheld_area_is_counted_and_marked(wards):
    result = wards[1]
    facts, text = said(result)
    where = facts[Topic.WHERE]
    assert (where.names, where.figure, where.is_clear) == ((WARDS[0],), "deprivation_map", True)
    assert "could be higher" in where.text and "every other group" not in where.text
    for name in ("deprivation_by_group", "deprivation_map"):
        words = drawn(result, name).words
        assert words.startswith(WARDS[0]) and f"{WARDS[2]}: withheld" in words
    assert f"not counted twice: “{GERMAN[0]}” and “{GERMAN[1]}”." in text


def test_a_line_breaks_at_a_withheld_threshold(wards):
    result = wards[1]
    tables = released(result)
    gap = pl.col("threshold") == 0.7
    curves = tables["thresholds"].with_columns(
        share=pl.when(~gap).then(0.3), withheld=pl.when(gap).then(pl.lit("share"))
    )
    axes = drawn(result, "thresholds_by_group", tables | {"thresholds": curves}).figure.axes[0]
    x, y = next(line for line in axes.lines if line.get_label() == WARDS[0]).get_data()
    assert x[np.isnan(y)].tolist() == [0.7]


def test_a_map_needs_the_areas_of_by(tmp_path):
    data, file = panel(np.random.default_rng(1), 100).with_columns(g=HOUSEHOLD % 2), tmp_path / "map.json"
    file.write_text(ward_map(["a", "b"]))
    with pytest.raises(InputError, match="Name it with --by"):
        fit_dynamics(data, **KEYS, map=file)
    with pytest.raises(InputError, match="No area in column 'g'"):
        fit_dynamics(data, **KEYS, map=file, by="g")


def test_the_facts_hold_the_truth():
    data = panel(np.random.default_rng(2), 3000, initial=(0.5, 0.5), transition=((0.9, 0.1), (0.3, 0.7)))
    facts, _ = said(fit_dynamics(data, **KEYS))
    poor = data["state"].to_numpy().reshape(-1, 4) == 2
    first, last, entry = poor[:, 0].mean(), poor[:, -1].mean(), poor[:, 1:][~poor[:, :-1]].mean()
    for topic, truth in ((Topic.LEVEL, last), (Topic.CHANGE, 100 * (last - first)), (Topic.MOVEMENT, entry)):
        assert facts[topic].low <= truth <= facts[topic].high
        assert facts[topic].is_clear and len(facts[topic].text.split()) < 45
    assert [tuple(fact.names) for fact in facts.values()] == [("2024",), ("2021", "2024"), ()]


def test_nothing_is_claimed_where_nothing_differs():
    data = panel(np.random.default_rng(3), 2000, initial=(0.75, 0.25), transition=((0.9, 0.1), (0.3, 0.7)))
    data = data.with_columns(g=HOUSEHOLD % 3, x=HOUSEHOLD % 2)
    facts, text = said(fit_dynamics(data, **KEYS, by="g", covariates="x"))
    assert not facts[Topic.CHANGE].is_clear and not facts[Topic.WHO].is_clear
    assert "No group clearly stands out as worse off." in text and "none of the traits" in text


def test_a_group_far_below_the_rest_is_not_said_to_be_like_them():
    rng = np.random.default_rng(3)
    others = panel(rng, 3000, initial=(0.75, 0.25)).with_columns(g=HOUSEHOLD % 10)
    rich = panel(rng, 300, initial=(0.93, 0.07), transition=np.eye(2)).with_columns(HOUSEHOLD + 10_000)
    data = pl.concat([others, rich.with_columns(g=HOUSEHOLD * 0 + 10)])
    assert "no group clearly stands out as worse off" in said(fit_dynamics(data, **KEYS, by="g"))[1]


def test_no_change_is_claimed_if_a_group_joins(tmp_path):
    data = panel(np.random.default_rng(4), 900).with_columns(g=HOUSEHOLD % 2)
    result = fit_dynamics(data.filter((pl.col("g") == 0) | (YEAR > 2021)), **KEYS, by="g")
    change = said(result)[0][Topic.CHANGE]
    assert change.value is None and not change.is_clear
    result.save(tmp_path)
    brief = (tmp_path / "share/brief.html").read_text(encoding="utf-8")
    assert "cannot be compared" in brief and "no clear change" not in brief


def test_a_change_is_withheld_with_either_share():
    data = panel(np.random.default_rng(5), 300, initial=(0.99, 0.01), transition=((0.8, 0.2), (0.1, 0.9)))
    tables = released(fit_dynamics(data, **KEYS))
    assert tables["deprivation"]["estimate"].is_null().to_list() == [True, False, False, False]
    assert tables["change"]["estimate", "se", "ci_low", "ci_high"].row(0) == (None,) * 4


@pytest.fixture(scope="module")
def seen():
    """The states show in the answers without fail. `x` goes with `z`, but only `z` and `age` move entry."""
    rng = np.random.default_rng(6)
    z, age = rng.random(6000) < 0.5, rng.uniform(20, 80, 6000)
    x, entry = rng.random(6000) < np.where(z, 0.8, 0.2), expit(-2 + z - (age - 50) / 50)
    moves = np.array([[1 - entry, entry], [0 * entry + 0.3, 0 * entry + 0.7]]).transpose(2, 0, 1)
    items = dict.fromkeys(list(ITEMS)[:5], (0.002, 0.998))
    data = panel(rng, 6000, 2, items=items, transition=moves)
    about = {"x": np.where(x, "a", "b"), "z": z, "age": age}
    data = data.with_columns(pl.Series(name, np.repeat(values, 2)) for name, values in about.items())
    return data, KEYS | {"items": list(items), "pairs": "none"}


def test_the_change_has_the_error_of_a_paired_difference(seen):
    data, keys = seen
    steps = np.diff(data["state"].to_numpy().reshape(-1, 2))
    found = fit_dynamics(data, **keys).tables["change"].row(0, named=True)
    assert (found["estimate"], found["se"]) == pytest.approx(
        (steps.mean(), steps.std() / 6000**0.5), rel=0.01
    )


def test_the_chances_by_one_trait_are_its_plain_rates(seen):
    data, keys = seen
    ends = data.filter(YEAR == 2022, pl.col("state").shift() == 1)
    (p, n), (q, m) = (
        ((own == 2).mean(), len(own)) for own in (ends.filter(z=z)["state"] for z in (True, False))
    )
    found = fit_dynamics(data, **keys, covariates="z").tables["chances"].filter(outcome="entry")
    error = np.sqrt(p * (1 - p) / n + q * (1 - q) / m)
    assert found["chance", "chance_against", "gap_se"].row(0) == pytest.approx((p, q, error), rel=0.01)


def test_the_chances_hold_other_traits_equal(seen):
    data, keys = seen
    result = fit_dynamics(data, **keys, covariates="x,z,age")
    entry = {row["covariate"]: row for row in result.tables["chances"].filter(outcome="entry").to_dicts()}
    assert entry["x"]["gap_low"] < 0 < entry["x"]["gap_high"]
    truth = np.mean([expit(-2 + z - 0.3) - expit(-2 + z + 0.3) for z in (0, 1)])
    assert entry["age"]["gap_low"] < truth < entry["age"]["gap_high"] < 0
    assert "for “z: yes”" in said(result)[1]
    assert drawn(result, "chances").words.startswith("z: yes, against no, Falling in")


@pytest.mark.parametrize(
    ("others", "groups", "verdicts"),
    [
        ([0.2, 0.2], 3, (True, True)),
        ([0.38, 0.2], 3, (True, False)),
        ([0.2, None], 3, (True, False)),
        ([0.2], 3, (True, False)),
        ([0.2], 5000, (False, False)),
    ],
)
def test_a_leader_allows_for_the_other_groups(others, groups, verdicts):
    shares = pl.DataFrame({"group": ["all", *"abc"][: len(others) + 2], "estimate": [0.3, 0.4, *others]})
    share = pl.col("estimate")
    leader = Leader.of(shares.with_columns(ci_low=share - 0.04, ci_high=share + 0.04), groups)
    assert (leader.group, leader.above_everyone, leader.above_next) == ("a", *verdicts)


def test_a_withheld_flow_is_hatched_and_said():
    shares, moves = np.array([[0.7, 0.3]] * 3), np.array([[[0.6, 0.1], [0.1, 0.2]], np.full((2, 2), np.nan)])
    chart = flows(shares, moves, ["1", "2", "3"], ["A", "B"], ("in", "out"), "Share")
    assert "1 → 2, A → B: 10%." in chart.words and "2 → 3, A → B: withheld." in chart.words
    hatched = [
        path for part in chart.figure.axes[0].collections if part.get_hatch() for path in part.get_paths()
    ]
    assert [path.vertices[:4, 0].mean() for path in hatched] == pytest.approx([1.5])


def test_one_wave_has_no_first(seen):
    data, keys = seen
    data = data.filter(year=2022).drop("year")
    facts, text = said(fit_dynamics(data, **keys | {"time": None}, covariates="z"))
    assert list(facts) == [Topic.LEVEL] and "The chance of being deprived is" in text
