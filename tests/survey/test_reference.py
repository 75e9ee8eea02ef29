"""Every kind of design against R's survey (tests/reference/designs.R), and the ways to get one wrong."""

import gzip
import json
import re

import numpy as np
import polars as pl
import pytest

import hardship
from hardship import InputError
from tests.reference import HERE

STORED = json.loads(gzip.decompress((HERE / "designs.json.gz").read_bytes()))
DATA = pl.DataFrame(STORED["data"], strict=False).with_columns(
    pl.when("is_asked").then(pl.col("c")).alias("asked")
)
MARGINS = {
    "sex": {"f": 5800, "m": 6200},
    "tenure": {"own": 6400, "rent": 5600},
    "region": {"north": 4400, "south": 3500, "west": 4100},
}
CELLS = pl.DataFrame(
    {"sex": [*"fmfm"], "tenure": ["own"] * 2 + ["rent"] * 2, "total": [3100, 3300, 2700, 2900]}
)
ZONED = {"strata": "zone", "psu": "psu"}
STAGED = ZONED | {"fpc": "psus,homes"}
ROWS = {"household": None, "unit": "households"}
LEFT_OUT = {"items": "a,b,asked", "incomplete": "drop"}


def by(method, **more):
    rho = {"rho": 0.3} if method == "fay" else {}
    return {"replicate_weights": "rep*", "replicate_method": method} | rho | more


DESIGNS = {
    **{method: by(method) for method in STORED["replicates"]},
    "bootstrap, on the mean": by("bootstrap", replicate_centre="mean"),
    "own scales": by(
        "jk2", replicate_centre="mean", replicate_scale=0.7, replicate_rscales=np.arange(12) / 10
    ),
    "fay, rows left out": by("fay", **LEFT_OUT),
    "fpc": ZONED | {"fpc": "psus"},
    "fpc of households": {"strata": "zone", "fpc": "homes_in_zone"},
    "fpc of rows": {"strata": "zone", "fpc": "rows_in_zone"} | ROWS,
    "two stages": STAGED,
    "post-stratified": ZONED | {"calibrate": CELLS},
    "raked": ZONED | {"calibrate": MARGINS},
    "raked, rows left out": ZONED | {"calibrate": MARGINS} | LEFT_OUT,
    "raked, no PSUs": {"calibrate": MARGINS} | ROWS,
    "raked, two stages": STAGED | {"calibrate": MARGINS},
    "raked by household": {"calibrate": MARGINS, "calibrate_households": True},
    "linear, with a sum": ZONED
    | {"fpc": "psus", "calibrate": MARGINS | {"age": 590_000}, "calibration": "linear"},
    "bounded linear": ZONED
    | {"calibrate": MARGINS, "calibration": "linear", "calibration_bounds": "0.8,1.3"},
    "jkn, raked": by("jkn", calibrate=MARGINS),
    "sdr, post-stratified": by("sdr", calibrate=CELLS),
    "came calibrated": ZONED | {"weight": "raked", "calibrated_on": "sex,tenure,region"},
}


def with_replicates(method, stem="rep", data=DATA):
    weights = np.array(STORED["replicates"][method])
    return data.hstack(
        pl.DataFrame(weights, [f"{stem}{r + 1}" for r in range(weights.shape[1])], orient="row")
    )


def measure(data=None, **options):
    if data is None:
        data = with_replicates(options["replicate_method"]) if "replicate_method" in options else DATA
    usual = {"items": "a,b,c", "cutoff": "2", "weight": "w", "household": "home", "by": "tenure,region"}
    return hardship.measure_poverty(data, **usual | options)


def assert_as_in_r(result, name, rtol=1e-8):
    for statistic in ("H", "A", "M0"):
        found = result.counting.levels.filter(measure=statistic)
        for column, right in STORED["answers"][name][statistic].items():
            np.testing.assert_allclose(found[column], right, rtol=rtol)


@pytest.mark.parametrize("name", STORED["answers"])
def test_estimates_and_errors_are_those_of_r(name):
    result, right = measure(**DESIGNS[name]), STORED["answers"][name]
    assert_as_in_r(result, name)
    sample = result.counting.sample
    design, poor = sample.design, DATA[sample.index].select(pl.sum_horizontal(*"abc") >= 2).to_numpy() * 1.0
    total = np.array([(design.mass @ poor).item(), np.sqrt(design.covariance(poor).item())])
    np.testing.assert_allclose(total * design.weight_scale, right["total"], rtol=1e-8)
    if name in STORED["replicates"]:
        assert design.degrees_of_freedom == right["df"]


def test_a_change_is_replicated_unless_the_rounds_are_independent():
    def change(**options):
        changes = measure(**by("fay", time="year", **options)).counting.changes
        return changes.filter(measure="H", kind="absolute", group="all")["estimate", "se"].row(0)

    np.testing.assert_allclose(change(), STORED["change"], rtol=1e-8)
    assert change(rounds="independent")[1] == pytest.approx(np.hypot(*STORED["by_year"]))


def test_the_real_survey_matches_r_through_the_function_and_the_command(shared, command, tmp_path):
    folder = shared / "data/recs_2015"
    options = by("fay", rho=0.5, replicate_weights="BRRWT*", weight="NWEIGHT", items="no_ac", by="Region")
    flags = [part for name, value in options.items() for part in (f"--{name.replace('_', '-')}", str(value))]
    command("measure", folder / "households.csv.gz", *flags, "--cutoff", "1", "--out", tmp_path)
    result = hardship.measure_poverty(folder / "households.csv.gz", **options, cutoff="1")
    right = pl.read_csv(folder / "expected.csv").sort("Region")["no_ac", "se"]
    for table in (result.tables["estimates"], pl.read_csv(tmp_path / "private/tables/estimates.csv")):
        np.testing.assert_allclose(
            table.filter(measure="H").sort("group")["estimate", "se"], right, rtol=1e-8
        )


def test_the_same_replicates_in_other_forms():
    data, columns = with_replicates("jkn"), pl.col(r"^rep\d+$")
    assert_as_in_r(measure(data.with_columns(columns / pl.col("w")), **by("jkn")), "jkn")
    assert_as_in_r(measure(data[::-1, ::-1].with_columns(repairs=1), **by("jkn", strata="zone")), "jkn")
    assert_as_in_r(measure(with_replicates("jk2")[:, ::-1], **DESIGNS["own scales"]), "own scales")
    assert_as_in_r(measure(**ZONED, fpc="share"), "fpc")


def test_replicates_are_read_from_text_and_in_single_precision(tmp_path, monkeypatch):
    with_replicates("sdr").write_csv(tmp_path / "dutch.csv", separator=";", decimal_comma=True)
    assert_as_in_r(measure(tmp_path / "dutch.csv", **by("sdr")), "sdr")
    monkeypatch.setattr("hardship.sample.replicates._MOST_DOUBLE_CELLS", 1000)
    monkeypatch.setattr("hardship.survey.replicates._BLOCK_CELLS", 500)
    result = measure(**by("sdr"))
    assert result.counting.sample.design.replicates.changes.dtype == np.float32
    assert_as_in_r(result, "sdr", rtol=1e-6)


@pytest.mark.parametrize(
    ("preset", "weight", "stem", "count"),
    [("acs", "PWGTP", "PWGTP", 80), ("acs", "hhwt", "repwt", 80), ("cps", "PWWGT0", "PWWGT", 160)],
)
def test_presets_find_their_columns(preset, weight, stem, count):
    # Every replicate several times over has the same successive-difference variance.
    weights = np.tile(STORED["replicates"]["sdr"], count // 16)
    data = DATA.select(*"abc", "tenure", "region", "home", pl.col("w").alias(weight))
    data = data.hstack(pl.DataFrame(weights, [f"{stem}{r + 1}" for r in range(count)], orient="row"))
    assert_as_in_r(measure(data, weight=None, items=None, replicate_method=preset), "sdr")
    with pytest.raises(InputError, match=f"--replicate-method {preset}"):
        measure(data, weight=weight)
    with pytest.raises(InputError, match=f"(?i)lacks '{stem}{count}'"):
        measure(data.drop(f"{stem}{count}"), replicate_method=preset, weight=None)


@pytest.mark.parametrize("stem", ["rep", "BRRWT", "wt_rep_", "bsw", "x"])
@pytest.mark.parametrize("method", ["fay", "jk1", "bootstrap"])
def test_evident_replicates_are_not_overlooked(stem, method):
    data = with_replicates(method, stem, DATA[*"abc", "w", "home", "psu"])
    with pytest.raises(InputError, match=rf"--replicate-weights '{stem}\*'"):
        measure(data, by=None, items=None, exclude="psu")


def series(pattern, values, first=1):
    return pl.DataFrame(values, [pattern.format(first + j) for j in range(values.shape[1])], orient="row")


RNG, ROW_COUNT = np.random.default_rng(0), len(DATA)
WEIGHTS = DATA[["w"]].to_numpy()
HALVES = WEIGHTS * RNG.choice([0.5, 1.5], (ROW_COUNT, 80))
DRAWN = WEIGHTS * RNG.poisson(1, (ROW_COUNT, 100))


@pytest.mark.parametrize(
    ("pattern", "columns"),
    [
        ("rep*_wt", series("rep{}_wt", HALVES)),
        ("w*r", series("w{}r", HALVES)),
        ("WHS01*", series("WHS01{:02d}", HALVES)),
        ("NWEIGHT*", series("NWEIGHT{}", HALVES).drop("NWEIGHT7")),
        ("FMWGT*", series("FMWGT{}", 100 * HALVES)),
        ("wr*", series("wr{:04d}", np.where(DRAWN > 0, DRAWN, np.nan))),
        ("V*", series("V{}", 1.02 * DRAWN / WEIGHTS)),
    ],
)
def test_replicates_are_found_under_other_names_and_forms(pattern, columns):
    with pytest.raises(
        InputError, match=re.escape(f"{columns.width} replicate weights") + ".*" + re.escape(pattern)
    ):
        measure(DATA.hstack(columns))
    assert len(hardship.read_table(DATA.hstack(columns)).numbered(pattern)) == columns.width


def test_replicates_are_found_without_a_named_weight_and_below_rows_that_have_none():
    with pytest.raises(InputError, match="80 replicate weights"):
        measure(DATA.hstack(series("NWEIGHT{}", HALVES)), weight=None)
    homes = DATA.select(*"abc", WGTP="w").hstack(series("WGTP{}", HALVES))
    quarters = homes.sample(400, with_replacement=True, seed=0).with_columns(pl.col("^WGTP.*$") * 0)
    with pytest.raises(InputError, match="--replicate-method acs"):
        measure(pl.concat([quarters, homes]), weight="WGTP", household=None, by=None)


ORDINARY = {
    "rep{}": RNG.integers(0, 3, (ROW_COUNT, 10)),
    "bs{}": RNG.integers(0, 100, (ROW_COUNT, 10)),
    "brr{}": RNG.integers(1, 6, (ROW_COUNT, 20)),
    "loan_rep_{}": RNG.lognormal(4, 1, (ROW_COUNT, 12)),
    "income{}": RNG.uniform(20, 80, (ROW_COUNT, 24)),
    "pond{}": WEIGHTS * RNG.uniform(0.9, 1.1, (ROW_COUNT, 10)),
    "weight{}": WEIGHTS * np.exp(RNG.normal(0, 0.1, (ROW_COUNT, 18)).cumsum(axis=1)),
}


def test_answers_amounts_and_weights_of_waves_are_no_replicates():
    data = pl.concat([DATA, *(series(*each) for each in ORDINARY.items())], how="horizontal")
    assert not measure(data).counting.sample.roles.table.replicate_series


def test_replicates_that_go_unused_are_noted():
    notes = measure(with_replicates("fay"), **ZONED).counting.sample.usage.notes
    assert "Columns 'rep1' to 'rep16' were recognised as replicate weights, and are not used." in notes


def test_columns_named_as_items_are_no_replicates():
    answers = series("repwt{}", np.tile(DATA[*"ab"].to_numpy(), 8))
    result = measure(DATA.hstack(answers), items="repwt*", cutoff="16")
    both = np.average(DATA["a"] * DATA["b"], weights=DATA["w"])
    assert result.counting.levels.filter(measure="H")["estimate"][0] == pytest.approx(both)


def test_totals_hold_in_each_period_and_fix_their_own_shares(tmp_path):
    known = pl.concat(
        [CELLS.with_columns(year=year, total=pl.col("total") * (year - 2018)) for year in range(2019, 2022)]
    )
    known.with_columns(pl.col("sex").str.to_uppercase()).write_csv(tmp_path / "totals.csv")
    counting = measure(**ZONED, time="year", calibrate=tmp_path / "totals.csv").counting
    sums = (
        DATA.with_columns(total=counting.sample.design.weights)
        .group_by("year", "sex", "tenure")
        .agg(pl.sum("total"))
    )
    both = sums.join(known, ["year", "sex", "tenure"])
    assert len(both) == 8 and np.allclose(both["total"], both["total_right"])
    assert counting.levels.filter(measure="population_share", by="tenure")["se"].max() < 1e-7
    alone = measure(DATA.filter(year=2021), **ZONED, calibrate=CELLS).counting.levels.filter(measure="H")
    np.testing.assert_allclose(counting.levels.filter(measure="H", time="2021")["se"], alone["se"])


FAULTS = [
    (
        {"calibrate": MARGINS | {"sex": {"f": 5800, "m": 6100, "x": 100}}},
        "total of 100 for sex = x cannot be met",
    ),
    ({"calibrate": {"sex": {"f": 5800}}}, "rows with sex = m"),
    ({"calibrate": {"sex": {"f": 5800, "m": 0}}}, "total of 0 for sex = m"),
    (
        {"calibrate": MARGINS | {"sex": {"f": 5800, "m": 7000}}},
        "by tenure add up to 12,000.*by sex to 12,800",
    ),
    ({"calibrate": {"sex": {"f": 5800, "m": 30_000}}, "calibration_bounds": "0.5,2"}, "for sex = m.*Widen"),
    ({"calibrate": MARGINS | {"age": 5_000_000}}, "cannot be met"),
    ({"calibrate": MARGINS | {"age": 900_000}, "calibration": "linear"}, "0 or less"),
    (
        {"calibrate": MARGINS | {"stratum": dict.fromkeys(range(1, 13), 1000)}},
        "(region|stratum) = .*contradicts",
    ),
    ({"calibrate": {"asked": {0: 5000, 1: 5000}}}, "'asked' is blank"),
    ({"calibrate": {"gender": {"f": 1}}}, "'gender', which"),
    ({"calibrate": {"sex": {"f": "many", "m": 1}}}, "sex = f is 'many'"),
    (by("jk1", calibrate={"psu": dict.fromkeys(range(1, 25), 500)}), "'rep1' cannot be calibrated.*psu = 1:"),
    ({"calibration_bounds": "0.5,2"}, "needs the totals"),
    (ZONED | {"fpc": "age"}, "differs from other rows"),
    (ZONED | {"fpc": "zone"}, "but the sample has 2 PSUs"),
    (STAGED | {"weight": None}, "so they need weights"),
    ({"fpc": "f", "data": DATA.with_columns(f=0.1), "weight": None, "gross_up": "yes"}, "poor need weights"),
    (by("brr", data=with_replicates("fay")), "about 0.7 times what they should be"),
    ({"strata": "zone", "fpc": "homes_in_zone", "weight": None}, "so they need weights"),
    (ZONED | {"calibrated_on": "home"}, "categories for .* rows"),
    (ZONED | {"calibrated_on": "psu"}, "100% of the weight is in categories of psu that have a single PSU"),
    (by("brr", fpc="psus"), "own correction"),
    (by("fay", rho=None), "needs --rho"),
    (by("brr", rho=0.5), "needs --replicate-method fay"),
    (by("brr", weight=None), "Name --weight too"),
    (by("brr", replicate_rscales="1,2"), "2 numbers.*16 replicate"),
    (by("brr", replicate_weights="rep*,share"), "'share' adds up to"),
    (by("brr", replicate_weights="rep*,asked"), "'asked' is blank"),
    (by("sdr") | {"replicate_method": "jkn", "data": with_replicates("sdr")}, "do not show their strata"),
    (by("brr", data=with_replicates("sdr")), "about 0.53 times what they should be"),
    (by("jk1", data=with_replicates("brr")), "about 3.9 times what they should be"),
    (by("bootstrap", data=with_replicates("jk1")), "do not fit --replicate-method bootstrap"),
    (by("jkn", data=with_replicates("brr"), strata="zone"), "do not fit --replicate-method jkn"),
    (by("jk1", data=with_replicates("jk1").with_columns(pl.col("w").reverse())), "made for another"),
    (
        {"data": DATA.with_columns(WGTP="w").hstack(series("PWGTP{}", HALVES))}
        | {"replicate_method": "acs", "weight": "WGTP"},
        "lacks 'WGTP1'",
    ),
]


@pytest.mark.parametrize(("options", "message"), FAULTS)
def test_faults_are_named(options, message):
    with pytest.raises(InputError, match=message):
        measure(**options)
