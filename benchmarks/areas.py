"""Small areas beside emdi and svy-sae, and a census of ten million households.

`python -m benchmarks.areas accuracy` prints the errors that docs/areas.md quotes instead. svy-sae is used if
$SVY_SAE_PYTHON names an interpreter that has it.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import hardship
from benchmarks import harness
from benchmarks.simulated.areas import LINE, NAMED, country, surveyed, truth

SPAIN = harness.SHARED / "data/spain_areas"
# emdi's time is linear in its 50 replicates, so a fifth of them are run.
_REPLICATES, _RUN = 50, 10


def spain():
    """The population, and its 20 samples."""
    population, samples = (pl.read_csv(SPAIN / f"{name}.csv.gz") for name in ("population", "samples"))
    parts = samples.sort("sample", maintain_order=True).partition_by("sample", include_key=False)
    return population, [part.join(population, on="household", maintain_order="left") for part in parts]


def written(folder, survey, census):
    files = folder / "survey.csv", folder / "census.csv"
    survey.write_csv(files[0])
    census.write_csv(files[1])
    return files


def emdi(files, line=LINE, replicates=0):
    """Its seconds, and its rates."""
    out = files[0].with_name("emdi.csv")
    elapsed = float(harness.rscript("areas.R", *files, line, replicates, out).split()[-1])
    return elapsed, pl.read_csv(out, schema_overrides={"area": pl.String}).with_columns(
        measure=pl.lit("rate")
    )


def beside_peers(folder):
    if SPAIN.is_dir():
        population, samples = spain()
        survey, census = samples[0].drop("household"), population.drop("household", "income")
    else:
        survey, census = surveyed(country(53, 800, np.random.default_rng(0)), 1970, np.random.default_rng(0))
    files = written(folder, survey, census)
    ours = harness.seconds(lambda: hardship.estimate_areas(survey, census, **NAMED).areas)
    case = f"{survey.height:,} sampled and {census.height:,} census households, with errors"
    theirs = None
    if harness.has_r("emdi"):
        point, some = (emdi(files, replicates=count)[0] for count in (0, _RUN))
        theirs = point + (some - point) * _REPLICATES / _RUN
    note = f"Box–Cox, 50 draws; {_RUN} of its {_REPLICATES} replicates were run, and their time scaled"
    harness.row(case, ours, "emdi", theirs, note)
    theirs = None
    if python := os.environ.get("SVY_SAE_PYTHON"):
        call = [python, "-P", Path(__file__).with_name("areas_peer.py"), *files, str(LINE)]
        theirs = float(subprocess.run(call, capture_output=True, text=True, check=True).stdout.split()[-1])
    harness.row("the same", ours, "svy-sae", theirs, "Box–Cox, 50 draws and 50 replicates, once compiled")
    same = harness.seconds(
        lambda: hardship.estimate_areas(survey, census, **NAMED | {"weight": None}, method="ebp").areas
    )
    harness.row("the same under `--method ebp`", same)


def large(folder, parts=10, areas=500):
    """The census is written in parts, each a country of its own."""
    rng, surveys, rows = np.random.default_rng(0), [], 0
    with (folder / "census.csv").open("wb") as file:
        for part in range(parts):
            population = country(areas, 2020, rng).with_columns(pl.col("area", "region") + part * areas)
            survey, census = surveyed(population, 3000, rng)
            census.write_csv(file, include_header=not part)
            surveys.append(survey)
            rows += census.height
    pl.concat(surveys).write_csv(folder / "survey.csv")
    options = [f"--{name}={value}" for name, value in NAMED.items()]
    elapsed, memory, _ = harness.hardship(
        "areas", folder / "survey.csv", folder / "census.csv", *options, "--out", folder / "out"
    )
    case = f"{rows:,} census households in {parts * areas:,} areas, {parts * 3000:,} sampled"
    harness.row(case, elapsed, note=f"the whole command, from CSV; {memory:.2f} GB")


def scored(name, method, pairs):
    """A line for some pairs of a survey and rates that are joined with the truth."""
    found = pl.concat(
        rates.filter(measure="rate").with_columns(
            sampled=pl.col("area").is_in(survey["area"].cast(pl.String).implode())
        )
        for survey, rates in pairs
    ).with_columns(error=pl.col("estimate") - pl.col("truth"))
    errors = [f"{(found.filter(sampled=side)['error'] ** 2).mean() ** 0.5:.4f}" for side in (True, False)]
    covers = ""
    if "ci_low" in found.columns:
        inside = pl.col("truth").is_between(pl.col("ci_low"), pl.col("ci_high"))
        parts = found, found.filter("sampled"), found.filter(sampled=False)
        covers = "{:.1%} ({:.1%}, {:.1%})".format(*(part.select(inside.mean()).item() for part in parts))
    print(
        f"| {name} | {method} | {' | '.join(errors)} | {found['error'].mean():+.3f} | {covers} |", flush=True
    )


def compared(name, folder, cases, line=LINE, with_emdi=True, **options):
    """`cases` are pairs of a survey and the population."""
    ours, theirs = [], []
    for survey, population in cases:
        census = population.drop("income", "household", "block", strict=False)
        true = truth(population if "size" in census.columns else population.with_columns(size=1), line=line)
        result = hardship.estimate_areas(survey, census, **NAMED | {"line": line} | options)
        ours.append((survey, result.areas.join(true, on=["area", "measure"])))
        if with_emdi and harness.has_r("emdi"):
            rates = emdi(written(folder, survey, census), line)[1]
            theirs.append((survey, rates.join(true, on=["area", "measure"])))
    scored(name, "hardship", ours)
    if theirs:
        scored(name, "emdi", theirs)


def accuracy(folder, chosen):
    print("| data | method | sampled areas | other areas | bias | intervals cover (sampled, others) |")
    print("|---|---|--:|--:|--:|--:|")
    if SPAIN.is_dir() and "spain" in chosen:
        population, samples = spain()
        compared(
            "Spain, 20 samples", folder, [(one, population) for one in samples], with_emdi="emdi" in chosen
        )
    if harness.has_r("emdi") and "eusilcA" in chosen:
        files = folder / "sample.csv", folder / "population.csv"
        harness.rscript("areas.R", "eusilcA", *files)
        names = {"district": "area", "state": "region", "eqIncome": "income"}
        case = [pl.read_csv(file, infer_schema_length=None).rename(names) for file in files]
        compared("emdi's `eusilcA`", folder, [case], 10885.33, size=None)
    for normal in (False, True) if "simulated" in chosen else ():
        rng = np.random.default_rng(19)
        populations = [country(48, 400, rng, normal=normal) for _ in range(10)]
        cases = [(surveyed(population, 1500, rng)[0], population) for population in populations]
        compared(f"10 simulated countries, {'log-normal' if normal else 'irregular'} incomes", folder, cases)


if __name__ == "__main__":
    mode, *chosen = sys.argv[1:] or [""]
    with tempfile.TemporaryDirectory() as scratch:
        if mode == "accuracy":
            accuracy(Path(scratch), chosen or ["spain", "emdi", "eusilcA", "simulated"])
        else:
            harness.heading("Our time includes the checks, the held-out fits, the ranks and every measure.")
            for case in (beside_peers, large):
                if mode in ("", case.__name__):
                    case(Path(scratch))
