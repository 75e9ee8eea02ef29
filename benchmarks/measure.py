"""`measure_poverty` against mpitbR and svy: python -m benchmarks.measure"""

import importlib.util
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import harness
from hardship import measure_poverty

DIMENSIONS = {
    "health": ["d_nutr", "d_cm"],
    "education": ["d_satt", "d_educ"],
    "living": ["d_elct", "d_sani", "d_wtr", "d_hsg", "d_ckfl", "d_asst"],
}
ITEMS = [item for members in DIMENSIONS.values() for item in members]
DESIGN = {"weight": "weight", "strata": "stratum", "psu": "psu"}


def ours(data, cutoffs, time):
    percents = [f"{k}%" for k in cutoffs]
    return measure_poverty(data, dimensions=DIMENSIONS, cutoff=percents, by="area", time=time, **DESIGN)


def enlarged(survey, rows):
    """Rows drawn again from the survey, with varied weights, in thirty times as many PSUs."""
    rng = np.random.default_rng(1)
    drawn = survey[rng.integers(0, survey.height, rows)]
    return drawn.with_columns(
        psu=drawn["psu"] * 100 + rng.integers(0, 30, rows), weight=rng.uniform(0.5, 2, rows)
    )


def largest_gap(result, theirs):
    """Between the estimates and errors of M0, each sorted."""
    found = result.estimates.filter(measure="M0")
    return max(
        np.abs(np.sort(found[name]) - np.sort(values)).max()
        for name, values in zip(("estimate", "se"), theirs, strict=True)
    )


def mpitbr(data, cutoffs, time):
    with tempfile.TemporaryDirectory() as folder:
        given, answers = Path(folder, "data.csv"), Path(folder, "answers.csv")
        data.write_csv(given)
        printed = harness.rscript(
            "measure.R", given, ",".join(map(str, cutoffs)), str(bool(time)).upper(), answers
        )
        found = pl.read_csv(answers, null_values="NA", infer_schema_length=None).filter(measure="M0")
    return float(printed.split()[-1]), (found["b"], found["se"])


def svy_estimates(data, cutoffs, time):
    """H, A, M0 and both headcounts, in as few calls as svy allows. It is spared contributions and changes."""
    import svy

    eighteenths = sum(pl.col(i) * (6 // len(members)) for members in DIMENSIONS.values() for i in members)
    columns = {}
    for k in cutoffs:
        poor = (eighteenths * 100 >= 18 * k).cast(pl.Float64)
        columns |= {f"H{k}": poor, f"M{k}": poor * eighteenths / 18}
        columns |= {f"{item}{k}": poor * pl.col(item) for item in ITEMS}
    sample = svy.Sample(data.with_columns(**columns), svy.Design(stratum="stratum", psu="psu", wgt="weight"))
    found = []
    for by in (time, [time, "area"] if time else "area"):
        means = dict(zip([*columns, *ITEMS], sample.estimation.mean([*columns, *ITEMS], by=by), strict=True))
        sample.estimation.ratio([f"M{k}" for k in cutoffs], [f"H{k}" for k in cutoffs], by=by)
        found += [each for k in cutoffs for each in means[f"M{k}"].estimates]
    return [each.est for each in found], [each.se for each in found]


def compare(case, data, cutoffs, time):
    result = ours(data, cutoffs, time)
    elapsed = harness.seconds(lambda: ours(data, cutoffs, time), repeats=7)
    theirs, note = None, ""
    if harness.has_r("mpitbR"):
        theirs, answers = mpitbr(data, cutoffs, time)
        note = f"M0 and its errors differ by {largest_gap(result, answers):.0e}"
    harness.row(case, elapsed, "mpitbR", theirs, note)
    theirs, note = None, ""
    if importlib.util.find_spec("svy"):
        gap = largest_gap(result, svy_estimates(data, cutoffs, time))
        theirs = harness.seconds(lambda: svy_estimates(data, cutoffs, time), repeats=3, warm=False)
        note = f"differ by {gap:.0e}; svy is spared contributions and changes"
    harness.row(case, elapsed, "svy", theirs, note)


def main():
    path = harness.SHARED / "reference/measure/af_syn_cdta/data.csv.gz"
    if not path.exists():
        print("The measure benchmark needs ../shared/reference/measure, which is absent.")
        return
    survey = pl.read_csv(path, schema_overrides={"year": pl.Float64}).drop_nulls()
    harness.heading(
        "`measure_poverty` on a frame in memory: H, A, M0, headcounts and contributions of 10 items, for "
        "everyone and two areas, with design errors. Each peer's time includes declaring the design."
    )
    compare("af_syn_cdta: 14,903 rows, 3 cut-offs, 2 waves with changes", survey, (20, 33, 50), "t")
    compare("500,000 rows, 1 cut-off", enlarged(survey, 500_000), (33,), None)

    rng = np.random.default_rng(2)
    register = enlarged(survey, 1_000_000).with_columns(
        town=rng.integers(0, 400, 1_000_000), income=rng.lognormal(10, 0.6, 1_000_000).round()
    )
    for case, options in (
        ("1,000,000 rows, 400 towns, 2 waves: counting measures", {"dimensions": DIMENSIONS}),
        ("1,000,000 rows, 400 towns, 2 waves: income measures", {"income": "income"}),
    ):
        options |= {"by": "town", "time": "t", **DESIGN}
        harness.row(case, harness.seconds(lambda options=options: measure_poverty(register, **options), 3))


if __name__ == "__main__":
    main()
