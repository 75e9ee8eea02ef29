"""Numbers of poor, design effects and contrasts: against R's survey, and where there must be no number."""

import gzip
import json
from functools import cache

import numpy as np
import polars as pl
import pytest

from hardship import measure_poverty
from hardship.disclosure.release import release
from hardship.errors import InputError
from hardship.sample.pairwise import holm
from tests.measure.conftest import findings
from tests.reference import reference

CLUSTERED = {"strata": "stratum", "psu": "psu"}
DESIGNS = {
    "weighted": {},
    "clustered": CLUSTERED,
    "lonely": {"strata": "lonely", "psu": "psu"},
    "corrected": CLUSTERED | {"fpc": "psus"},
    "replicated": {"replicate_weights": "rep*", "replicate_method": "bootstrap", "replicate_scale": 0.08},
    "calibrated": CLUSTERED | {"calibrate": {"sex": {"f": 70_000, "m": 55_000}}},
}


@cache
def stored():
    return json.loads(gzip.decompress(reference("measure/totals.json.gz").read_bytes()))


def measured(design, **options):
    homes = pl.DataFrame(stored()["homes"], strict=False)
    homes = homes if design == "replicated" else homes.drop("^rep.*$")
    index = {"dimensions": "health=a,b,housing=c,d,e,f", "income": "income", "line": 14000}
    groups = {"by": "sex:age", "bands": "age=60", "unit": "households"}
    return measure_poverty(homes, weight="w", **index | groups | DESIGNS[design] | options)


def agree(found, expected, columns, rel=1e-8):
    keys = [key for key in ("measure", "group", "other") if key in expected]
    both = pl.DataFrame(expected, strict=False).join(found, keys, suffix="_ours")
    assert both.height == len(expected["group"])
    for name in columns:
        np.testing.assert_allclose(both[f"{name}_ours"], both[name], rel, err_msg=name)


@pytest.mark.parametrize("design", DESIGNS)
def test_totals_match_svytotal(design):
    agree(
        measured(design, size="members").totals,
        stored()["answers"][design]["totals"],
        ["estimate", "se", "cv"],
    )


@pytest.mark.parametrize("design", DESIGNS)
def test_design_effects_and_contrasts_match_survey(design):
    result, expected = measured(design), stored()["answers"][design]
    means = pl.concat([result.estimates, result.degrees, result.income], how="diagonal")
    agree(means, expected["means"], ["estimate", "se", "cv", "deff"])
    totals = (
        pl.DataFrame(expected["totals"])
        .filter(measure="poor_households")
        .with_columns(measure=pl.lit("poor"))
    )
    agree(result.totals, totals.to_dict(as_series=False), ["estimate", "se", "deff"])
    tests = result.group_tests
    turned = tests.with_columns(group="other", other="group", estimate=-pl.col("estimate"))
    agree(pl.concat([tests, turned]), expected["contrasts"], ["estimate", "se"])


def test_holm_matches_r_and_passes_over_gaps():
    given, adjusted = stored()["holm"].values()
    np.testing.assert_allclose(holm(np.array([[np.nan, *given]])), [[np.nan, *adjusted]])


def homes(rows=1200):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {"a": rng.random(rows) < 0.3, "w": rng.lognormal(0, 0.4, rows), "area": np.arange(rows) % 3}
    )
    return frame.with_columns(pl.col("w") / pl.col("w").mean(), year=2020 + pl.int_range(rows) % 2)


@pytest.mark.parametrize("scale", [1 / 1200, 1, 1.7, 100, 1000, 1e6, 1.3e6])
def test_weights_that_are_scaled_to_the_sample_give_no_number(scale):
    result = measure_poverty(homes().with_columns(pl.col("w") * scale), items="a", weight="w")
    assert "totals" not in result.tables and "comes to" not in findings(result)["How many are poor?"]
    with pytest.raises(InputError, match="gross_up"):
        result.totals  # noqa: B018


def test_one_period_with_scaled_weights_is_enough_to_give_none():
    frame = homes().with_columns(w=pl.col("w") * pl.when(year=2020).then(1).otherwise(340))
    assert "totals" not in measure_poverty(frame, items="a", weight="w", time="year").tables


def test_the_user_decides_unless_the_weights_rule_it_out():
    frame = homes()
    with pytest.raises(InputError, match="scaled to the sample"):
        measure_poverty(frame, items="a", weight="w", gross_up="yes")
    frame = frame.with_columns(pl.col("w") * 100)
    total = measure_poverty(frame, items="a", weight="w", gross_up=True).totals["estimate"].item()
    assert total == pytest.approx(frame.filter("a")["w"].sum())
    frame = frame.with_columns(pl.col("w") * 3)
    assert "totals" in measure_poverty(frame, items="a", weight="w").tables
    assert "totals" not in measure_poverty(frame, items="a", weight="w", gross_up="no").tables


def test_a_register_is_counted_only_if_it_is_said_to_be_one():
    frame = pl.DataFrame({"a": [1, 0], "n": [11, 30]})
    assert "totals" not in measure_poverty(frame, count="n").tables
    result = measure_poverty(frame, count="n", gross_up="yes")
    assert result.totals.select("estimate", "population", "reliability").row(0) == (11, 41, "ok")
    assert "%). That share comes to about 12 households. Poor here" in findings(result)["How many are poor?"]


def test_persons_and_their_households_are_counted_alike_from_either_file():
    frame = homes().with_columns(pl.col("w") * 340, n=1 + pl.int_range(1200) % 4).with_row_index("home")
    persons = frame[np.arange(1200).repeat(frame["n"])].with_columns(
        child=pl.int_range(pl.len()).over("home") > 1
    )
    options = {"items": "a", "weight": "w", "time": "year"}
    expected = measure_poverty(frame, size="n", by="area", **options).totals
    found = measure_poverty(persons, household="home", by="area,child", **options).totals
    for name in ("estimate", "sample_size"):
        np.testing.assert_allclose(found.remove(by="child")[name], expected[name])
    assert set(found.filter(by="child")["measure"]) == {"poor"}


def test_households_are_not_counted_by_a_key_that_lumps_them():
    """An income stands in for the id, and 120 persons share a pension."""
    frame = homes().with_columns(pl.col("w") * 340, home=(pl.int_range(1200) // 3).clip(39))
    assert set(measure_poverty(frame, items="a", weight="w", household="home").totals["measure"]) == {"poor"}


def test_rows_without_an_answer_are_still_part_of_the_population():
    frame = homes().with_columns(
        pl.col("w") * 340, a=pl.when(pl.int_range(1200) % 5 != pl.col("area")).then("a")
    )
    frame = frame.with_columns(b="a", area=pl.when(pl.int_range(1200) < 1190).then("area").otherwise(9))
    result = measure_poverty(frame, items="a,b", weight="w", by="area")
    sizes = [frame["w"].sum(), *frame.group_by("area").agg(pl.sum("w")).sort("area")["w"]]
    rates = result.estimates.filter(measure="H")
    np.testing.assert_allclose(result.totals["estimate"], rates["estimate"] * pl.Series(sizes))
    assert rates["nonresponse"][0] == pytest.approx(frame.filter(pl.col("a").is_null())["w"].sum() / sizes[0])
    pooled = release(result.output().sheets, result.options)["totals"].data
    assert pooled["population"][1:].sum() == pytest.approx(sizes[0], rel=0.01)


def test_a_number_tells_no_more_than_its_rate():
    """In a register, every count that gives the same rounded rate and error gives the same number too."""
    seen = {}
    for poor in range(200, 215):
        frame = pl.DataFrame({"a": [1, 0], "n": [poor, 700 - poor]})
        result = measure_poverty(frame, count="n", gross_up="yes")
        shared = release(result.output().sheets, result.options)
        rate = shared["estimates"].data.filter(measure="H").select("estimate", "se").row(0)
        seen.setdefault(rate, set()).add(shared["totals"].data.row(0))
    assert 2 < len(seen) < 7 and all(len(numbers) == 1 for numbers in seen.values())


def test_a_withheld_rate_has_no_number_test_or_measure_of_reliability():
    frame = pl.DataFrame({"a": [1, 0] * 3, "area": [*"AABBCC"], "n": [3, 197, 40, 260, 90, 310], "w": 37})
    result = measure_poverty(frame, count="n", weight="w", by="area", exact="all")
    shared = {name: each.data for name, each in release(result.output().sheets, result.options).items()}
    for name in ("totals", "estimates", "by_group"):
        figures = shared[name].filter(pl.col("group").is_in(["A", "B"]))
        figures = figures.select(
            "sample_size", "deff", "cv", "reliability", pl.col("^(estimate|se|ci_.*|rate|H)$")
        )
        assert figures.height and not any(figures.count().row(0))
    assert shared["totals"].filter(group="C")["estimate"].item() == 90 * 37
    assert shared["group_tests"].select("estimate", "differs").count().row(0) == (0, 0)


def test_persons_who_are_followed_over_time_are_no_households():
    frame = homes().with_columns(pl.col("w") * 340, person=pl.int_range(1200) // 2)
    result = measure_poverty(frame, items="a", weight="w", id="person", unit="persons", time="year")
    assert set(result.totals["measure"]) == {"poor"}
    change = result.total_changes.filter(kind="absolute", per_year=False)
    moves = (
        frame.select(pl.col("w") * pl.col("a") * (2 * pl.col("year") - 4041))
        .to_numpy()
        .reshape(600, 2)
        .sum(axis=1)
    )
    assert change["estimate", "se"].row(0) == pytest.approx((moves.sum(), moves.std(ddof=1) * 600**0.5))
