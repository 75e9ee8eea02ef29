import numpy as np
import polars as pl
import pytest

from hardship import measure_poverty
from hardship.disclosure.release import release
from hardship.report.brief import key_message
from hardship.report.facts import Basis, Topic
from tests.measure.test_pages import chapter, places, squares


def flags(frame, **options):
    found = measure_poverty(frame, **options).estimates.filter(measure="H")
    return dict(found["group", "reliability"].rows())


def test_eurostats_limits_on_observations():
    sizes = {"19": 19, "20": 20, "49": 49, "50": 50}
    found = flags(places(**{name: (size // 2, size) for name, size in sizes.items()}), by="place")
    assert [found[name] for name in sizes] == ["unpublishable", "unreliable", "unreliable", "ok"]


@pytest.mark.parametrize(
    ("blank", "flag"), [(200, "ok"), (201, "unreliable"), (500, "unreliable"), (501, "unpublishable")]
)
def test_eurostats_limits_on_nonresponse(blank, flag):
    counted = [(1, 1, 200), (0, 0, 800 - blank), (None, 0, blank)]
    frame = pl.DataFrame(counted, ["a", "b", "n"], orient="row")
    assert flags(frame, count="n", incomplete="drop") == {"all": flag}
    items = measure_poverty(frame, count="n", missing="blank").indicators.filter(measure="uncensored")
    assert items["reliability"].to_list() == [flag, "ok"]


def test_intensity_rests_on_the_poor_alone():
    found = measure_poverty(places(A=(30, 400)), items="debt").estimates
    assert found["sample_size", "reliability"].rows() == [(400, "ok"), (30, "unreliable"), (400, "ok")]
    assert found.filter(measure="A")["deff"].item() is None
    lacks = np.arange(400)[:, None] < [45, 30]
    facts, charts = chapter(measure_poverty(pl.DataFrame(lacks, ["a", "b"]), cutoff=1))
    assert facts[Topic.LEVEL, Basis.ITEMS].is_reliable and "unreliable" in charts["items"]


def lumpy(rows=600):
    """30 poor households of 600, most of them in two of 30 PSUs, so that the CV is 42%."""
    home = np.arange(rows)
    lacks = np.isin(home, [*range(11), *range(20, 27), *range(40, 280, 20)])
    income = np.random.default_rng(0).lognormal(9, 0.6, rows)
    return pl.DataFrame({"a": lacks, "psu": home // 20, "y": income, "w": 37})


def test_a_rate_with_a_cv_of_42_percent_shows_as_unreliable_and_does_not_lead():
    result = measure_poverty(lumpy(), items="a", psu="psu", weight="w")
    assert result.estimates["cv"][0] == pytest.approx(0.42, abs=0.01)
    facts, charts = chapter(result)
    level = facts[Topic.LEVEL, Basis.ITEMS]
    assert (
        "is unreliable" in level.text and "comes to" not in level.text and "unreliable" in charts["cutoffs"]
    )
    assert "%" not in key_message(list(facts.values()))
    assert flags(lumpy(), items="a", psu="psu", max_cv="50%") == {"all": "ok"}


def test_the_brief_opens_with_no_bare_code():
    row = np.arange(400)
    facts, _ = chapter(
        measure_poverty(pl.DataFrame({"a": (row < 100) | (row > 370), "zone": row // 200}), by="zone")
    )
    assert "above average in “zone 0”" in key_message(list(facts.values()))


def test_a_reliable_income_rate_then_leads_instead():
    facts, _ = chapter(measure_poverty(lumpy(), items="a", income="y", psu="psu"))
    assert "have a low income" in key_message(list(facts.values()))


def test_an_unreliable_area_is_marked_and_never_called_the_poorest():
    frame = places(A=(30, 45), B=(100, 500), C=(100, 500))
    facts, charts = chapter(measure_poverty(frame, by="place", map=squares("ABC")))
    where = facts[Topic.WHERE, Basis.ITEMS]
    assert "“A” is as high or higher, but unreliable" in where.text and not where.is_clear
    message = key_message(list(facts.values()))
    assert "“A”" not in message and "above average" not in message
    for name in ("map", "by_group_1"):
        assert [("unreliable" in part) for part in charts[name].split(". ")[-3:]] == [True, False, False]


def test_a_change_from_an_unreliable_period_does_not_lead():
    frame = places(A=(30, 45), B=(100, 500)).with_columns(year=2020 + (pl.col("place") == "B")).drop("place")
    facts, charts = chapter(measure_poverty(frame, time="year"))
    assert "and so is this difference" in facts[Topic.CHANGE, Basis.ITEMS].text
    assert "2020" not in key_message(list(facts.values())) and charts["trend"].count("unreliable") == 1


def test_a_withheld_zero_looks_like_any_withheld_figure():
    result = measure_poverty(places(A=(0, 200), B=(3, 200), C=(90, 400), D=(80, 400)), by="place")
    shared = release(result.output().sheets, result.options)["estimates"].data
    none, few = (shared.filter(group=name).drop("group") for name in "AB")
    assert none["cv"].count() == 0 and none.equals(few)


def test_an_error_from_few_psus_is_held_to_a_stricter_limit():
    frame = pl.DataFrame({"a": [1, 0] * 3, "psu": [1, 1, 2, 2, 3, 3], "n": [30, 70, 40, 60, 55, 45]})
    row = measure_poverty(frame, count="n", psu="psu").estimates.row(0, named=True)
    assert row["cv"] < 0.2 and row["ci_high"] - row["ci_low"] > 0.5 and row["reliability"] == "unreliable"


def test_a_simple_sample_has_no_design_effect_on_a_measure_of_part_of_it():
    income = np.random.default_rng(0).lognormal(10, 0.6, 3000) * (np.arange(3000) % 10 > 0)
    found = measure_poverty(pl.DataFrame({"income": income}), income="income", line="15000").income
    parts = found.filter(pl.col("measure").is_in(["median_gap", "theil"]))
    assert parts["sample_size"].to_list() == [(income < 15_000).sum(), 2700]
    assert parts["deff"].to_list() == pytest.approx([1, 1], abs=0.01)
