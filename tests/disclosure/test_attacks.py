"""Subtractions that once gave a household away, each against the tables of a real analysis."""

import numpy as np
import polars as pl
import pytest

from benchmarks.disclosure_audit import MODES, audit, publish
from benchmarks.disclosure_intruder import Town, attack
from hardship import fit_network, fit_risk, measure_poverty
from hardship.sample.reading import merging


def town(size, items=4, seed=0):
    rng = np.random.default_rng(seed)
    need = rng.normal(size=size)
    lacks = rng.random((size, items)) < 1 / (1 + np.exp(1.2 - 1.3 * need[:, None]))
    return pl.DataFrame(lacks * 1, schema=[f"i{j}" for j in range(items)]).with_columns(
        district=rng.choice(list("ABCD"), size), income=np.exp(rng.normal(10 - 0.3 * need, 0.4)).round()
    )


def changed(frame, rows, **values):
    is_chosen = pl.int_range(pl.len()).is_in(list(rows))
    return frame.with_columns(
        pl.when(is_chosen).then(pl.lit(new)).otherwise(name).alias(name) for name, new in values.items()
    )


def shown(table, column, key="group"):
    return set(table.drop_nulls(column)[key])


@pytest.fixture
def shared(tables):
    """The exact tables of one release, by name. Of two with one name, the later stands."""
    return lambda *results, **policy: tables.released(*(r.output().sheets for r in results), **policy)


def test_a_region_less_its_districts_gives_no_income(tables, shared):
    frame = tables.districts([1, 60, 70, 20, 50, 45], 250, region=list("NNNSSS"))
    frame = frame.with_columns(
        a="poor", b="poor", income=pl.when("poor").then(5000).otherwise(20_000) + 13 * pl.col("place")
    )
    found = shared(
        measure_poverty(frame, items="a,b", cutoff="1/2", income="income", line="12000", by="region,district")
    )
    assert shown(found["income"].filter(measure="rate"), "estimate") == {"all", *"NSCDEF"}
    for measure in ("fgt1", "fgt2", "median_gap"):
        assert not shown(found["income"].filter(measure=measure), "estimate") & {"A", "B"}


def test_the_rate_less_the_gap_gives_no_income_among_those_who_have_none(tables, shared):
    frame = tables.districts([33, 60, 70, 50], 250)
    has_none = (pl.col("district") == "A") & (pl.col("place") > 0)
    low = pl.when(has_none).then(0).otherwise(715 + pl.col("place"))
    frame = frame.with_columns(income=pl.when("poor").then(low).otherwise(2000 + 13 * pl.col("place")))
    found = shared(measure_poverty(frame, income="income", line="1000", by="district"))["income"]
    assert shown(found.filter(measure="rate"), "estimate") == {"all", *"ABCD"}
    for measure in ("fgt1", "fgt2"):
        assert shown(found.filter(measure=measure), "estimate") == {"all", *"BC"}


def test_a_row_that_one_chapter_drops_is_not_the_difference(tmp_path, shared):
    frame = changed(town(1500, 5, seed=2), [7], i0=None, i1=1, i2=0, i3=1, i4=1, district="B")
    frame.write_csv(file := tmp_path / "town.csv")
    with merging(False):
        results = (
            measure_poverty(file, items="i?", by="district", incomplete="drop"),
            fit_network(file, items="i?", by="district", bootstrap=0, stability=0, permutations=20),
        )
    assert shown(shared(*results)["prevalence"], "share", "item") == set(), "exact rates give their base"
    found = shared(*results, exact=())
    in_both = shown(found["prevalence"], "households", "item") & shown(found["items"], "uncensored", "item")
    assert in_both <= {"i0"} and len(shown(found["prevalence"], "share", "item")) == 5
    assert shown(found["by_group"], "H") == set("ABCD") and shown(found["groups"], "rows") == set("ACD")


def test_further_cutoffs_cost_the_leading_one_no_district(shared):
    rng = np.random.default_rng(0)
    district = rng.integers(0, 40, 8000)
    need = rng.normal(size=8000) + rng.normal(0, 0.25, 40)[district]
    lacks = rng.random((8000, 9)) < 1 / (1 + np.exp(3.1 - 1.3 * need[:, None]))
    frame = pl.DataFrame(lacks * 1).with_columns(district=district)
    alone, *with_others = (
        shown(
            shared(measure_poverty(frame, cutoff=cutoff, by="district"))["by_group"].filter(cutoff="3/9"), "H"
        )
        for cutoff in ("3/9", "3/9,4/9", "3/9,4/9,5/9")
    )
    assert 25 < len(alone) < 40 and with_others == [alone, alone]


def test_a_hamlet_joins_the_same_district_in_every_table(shared):
    frame = town(1203, seed=3).with_columns(district=np.repeat(["A", "B", "C", "Hamlet"], [200, 205, 795, 3]))
    frame = changed(frame, range(200, 230), i0=None)
    found = shared(
        measure_poverty(frame, items="i?", income="income", incomplete="drop", by="district"),
        fit_risk(frame, target="i0", items="i2,i3", audit="district"),
    )
    for table in ("by_group", "income_by_group", "fairness"):
        assert set(found[table]["group"]) == {"A + (small groups)", "B", "C"}


def test_no_interval_or_mean_gives_a_dominant_amount(shared):
    frame = town(1500)
    debt = np.random.default_rng(0).lognormal(7.5 + 0.5 * (frame["i0"] + frame["i1"]).to_numpy(), 0.6).round()
    frame = changed(frame.with_columns(debt=debt), [7], debt=1_234_567, district="B")
    found = shared(fit_risk(frame, target="debt", items="i?", audit="district"))
    assert found["accuracy"]["mse"].is_null().all() and "B" not in shown(found["fairness"], "observed")
    bands = found["calibration"].drop_nulls("observed_high")
    assert (
        bands.height and ((bands["observed_high"] - bands["observed"]) * bands["rows"] / 1.96).max() < 300_000
    )


def test_rows_used_do_not_show_the_few_left_out(tmp_path):
    report = measure_poverty(
        changed(town(1500), range(4), i0=None), items="i?", income="income", incomplete="drop"
    ).save(tmp_path)
    page = report.read_text("utf-8")
    assert "1,500" in page and "1,496" not in page


def test_the_mean_number_of_problems_does_not_count_those_with_all(shared):
    rng = np.random.default_rng(1)
    need = rng.normal(size=1000)
    frame = pl.DataFrame({name: 1 * (rng.random(1000) < 1 / (1 + np.exp(2 - 0.7 * need))) for name in "abcd"})
    assert 0 < (frame.sum_horizontal() == 4).sum() < 10
    counts = shared(fit_network(frame, bootstrap=0, stability=0).check())["problem_counts"].drop_nulls(
        "observed"
    )
    assert {"0"} <= set(counts["problems"]) <= {"0", "1", "1 or more", "2 or more"}


def test_the_mean_squared_error_does_not_count_the_misclassified(shared):
    frame = town(1000).select("i0", "i1", "i2", y="i0")
    frame = changed(frame, (frame["i0"] == 0).arg_true()[:3], y=1)
    assert shared(fit_risk(frame, target="y"))["accuracy"].filter(model="model")["mse"].to_list() == [None]


@pytest.mark.parametrize("seed", [15, 51, 166])
def test_linear_programming_recovers_nothing_unless_protection_is_off(tmp_path, seed):
    found = audit(seed, tmp_path, unprotected=True)
    assert found["default"].recovered == found["exact"].recovered == []
    assert found["off"].recovered


@pytest.mark.parametrize("secondary", [True, False])
def test_linear_programming_finds_one_income_only_if_protection_is_off(tables, tmp_path, secondary):
    frame = tables.districts([1, 60, 70, 50], 250, region=list("NNNS")).with_columns(
        a=pl.col("place") % 2,
        b=pl.col("place") % 3 // 2,
        income=pl.when("poor").then(5000.0).otherwise(20_000) + 13 * pl.col("place"),
        home=pl.int_range(pl.len()),
        weight=1.0,
        age=pl.lit("old"),
        year=pl.lit("all"),
    )
    options = {"items": "a,b", "cutoff": "1/2", "income": "income", "line": "12000", "by": "region,district"}
    results = {"measure": measure_poverty(frame, id="home", **options)}
    publish(results, tmp_path, MODES, secondary=secondary)
    found = attack(tmp_path / "exact/share", Town(frame, ["a", "b"], [12_000]).knowing(results), True)
    assert ("amount below 12000 in A all: 5000.0" in found.recovered) != secondary
    assert bool(found.recovered) != secondary


def incomes(shared, frame, **policy):
    return shared(measure_poverty(frame, income="income", by="district"), **policy)["income"]


@pytest.mark.parametrize(
    ("income", "measures"),
    [
        (4e6, ["gini", "quintile_ratio", "palma", "share_d1", "share_d10", "theil"]),
        (-8e5, ["quintile_ratio", "palma", "share_d1", "mean_bottom40"]),
        (60.0, ["atkinson_2"]),
    ],
)
def test_no_error_of_inequality_gives_the_one_income_behind_it(shared, income, measures):
    """The top share's error, times all income, over the others' share, was the top income to within 6%."""
    plain = town(1600).select("district", "income")
    for frame, is_shown in ((plain, True), (changed(plain, [0], income=income), False)):
        found = incomes(shared, frame, exact=()).filter(pl.col("measure").is_in(measures), by="all")
        assert found["se"].is_not_null().to_list() == [is_shown] * len(measures)
        assert found.remove(measure="theil")["estimate"].is_not_null().all()


def test_the_shares_do_not_give_back_a_withheld_mean(shared):
    frame = changed(town(800).select("district", "income"), [0], income=5e7, district="A")
    frame = frame.with_columns(pl.col("income") * pl.when(district="D").then(30).otherwise(1))
    found = incomes(shared, frame, exact=())
    means, shares = (shown(found.filter(measure=name), "estimate") for name in ("mean", "share_d1"))
    assert "all" in means and len(means) == 3 and shares == means


def test_exact_numbers_of_poor_do_not_count_the_rows_left_out(shared):
    frame = changed(town(803).select("^i.$", "district"), [1, 2], i0=None)
    found = shared(measure_poverty(frame, by="district", incomplete="drop", gross_up="yes"))["totals"]
    assert found.filter(by="all").select("population", "sample_size").row(0) == (805, 800)
    assert (found["population"] % 5 == 0).all()


def test_the_summary_of_incomes_is_rounded_as_their_table_is(shared):
    found = shared(measure_poverty(town(1500), income="income"), exact=())
    both = found["income_summary"].join(found["income"], ["measure", "line"], nulls_equal=True)
    for name in ("estimate", "se", "ci_low", "ci_high"):
        assert both[name].to_list() == pytest.approx(both[f"{name}_right"].round_sig_figs(3).to_list())


def test_the_currency_changes_no_decision(shared):
    """In a currency of millions, the inverse squares behind Atkinson's error passed for rounding errors."""
    frame = changed(town(800).select("district", "income"), [0], income=60.0)
    small, large = (incomes(shared, frame.with_columns(pl.col("income") * unit)) for unit in (1, 2**20))
    assert small["withheld"].to_list() == large["withheld"].to_list()
    assert large.filter(measure="atkinson_2")["se"].null_count() > 1


@pytest.mark.parametrize("left_out", [60, 4])
def test_two_chapters_do_not_show_that_nobody_between_them_has_savings(tables, left_out):
    is_kept = np.arange(1000) >= left_out
    frame = pl.DataFrame({"savings": is_kept & (np.arange(1000) % 2 == 0)})
    every, kept = (tables.rows(frame, marks=["savings"], keep=keep) for keep in (None, is_kept))
    found = tables.released([tables.counts(every, "every")], [tables.counts(kept, "kept")], exact=())
    assert found["every"]["n"].item() and found["kept"]["n"].item() is None


@pytest.mark.parametrize("has_island", [False, True])
@pytest.mark.parametrize("by_ward", [["poor"], ["mild", "deep"], ["not_poor"], ["very_poor"]])
@pytest.mark.parametrize(("poor", "is_shown"), [(2, False), (30, True)])
def test_a_zone_less_its_ward_is_no_small_count(tables, by_ward, has_island, poor, is_shown):
    """Wards cut across zones, but the zone Port is the ward Quay and 60 households of another."""
    places = [("W0", "Port", 60), ("Quay", "Port", 150), *[("Isle", "Isle", 150)] * has_island]
    places += [(f"W{ward}", f"Z{zone}", 60) for ward in range(8) for zone in range(5)]
    frame = pl.DataFrame(
        [place[:2] for place in places for _ in range(place[2])], ["ward", "zone"], orient="row"
    )
    row = pl.int_range(pl.len())
    level = pl.when(row >= 60).then(row % 3).when(row < poor).then(1 + row % 2).otherwise(0)
    frame = frame.with_columns(poor=level > 0, mild=level == 1, deep=level == 2, not_poor=level == 0)
    frame = frame.with_columns(very_poor=pl.col("poor") & ((pl.col("zone") == "Port") | (row % 4 > 0)))
    wards, zones = tables.rows(frame, ["ward"], by_ward), tables.rows(frame, ["zone"], ["poor"])
    found = tables.released([tables.counts(wards, "wards")], [tables.counts(zones, "zones")])
    assert "Quay" in shown(found["wards"], "n")
    assert ("Port" in shown(found["zones"], "n")) == is_shown
