"""Numbers of poor and tests between groups: python -m benchmarks.counts_validity [PART ...] [RUNS]"""

import sys
from functools import cache, partial

import numpy as np
import polars as pl

from benchmarks.validity import RUNS, heading, row, simulate
from hardship import measure_poverty

STRATA, PSUS, HOUSEHOLDS = 8, 400, 10
CLUSTERED = {"strata": "stratum", "psu": "psu"}
DESIGNS = {
    "strata, PSUs and weights": CLUSTERED,
    "15% of rows without answers": CLUSTERED,
    "80 bootstrap replicates": {"replicate_weights": "rep*", "replicate_method": "bootstrap"},
    "calibrated to two totals": CLUSTERED,
}
# Each row's group, whether rows lie in PSUs (None: in households), and how much poorer the last group gets.
LAYOUTS = {
    "4 groups that share 100 PSUs": (np.arange(2000) % 4, True, 0.35),
    "16 towns of 3 to 10 PSUs": (np.repeat(np.arange(16), 20 * (3 + np.arange(16) // 2)), True, 1.2),
    "40 groups of 15 to 190": (np.repeat(np.arange(40), np.geomspace(15, 190, 40).astype(int)), False, 0.8),
    "2 groups that share 500 households": (1 * (np.arange(2000) % 7 < 2), None, 0.8),
}


def _answers(rng, need):
    lacks = rng.logistic(size=(6, *need.shape)) < 1.3 * need - 1.9
    return {f"item{j}": each for j, each in enumerate(lacks)} | {
        "income": np.exp(10 - 0.45 * need + rng.normal(0, 0.3, need.shape))
    }


@cache
def population():
    """Households by stratum and PSU, of which larger ones are poorer; and the true numbers of poor."""
    rng, shape = np.random.default_rng(1), (STRATA, PSUS, HOUSEHOLDS)
    members, rural = rng.integers(1, 6, shape), rng.random(shape) < rng.beta(2, 3, (STRATA, PSUS, 1))
    need = rng.normal(0, 0.4, (STRATA, PSUS, 1)) + rng.normal(size=shape) + 0.15 * (members - 3) + 0.3 * rural
    homes = _answers(rng, need) | {"members": members, "area": np.where(rural, "rural", "urban")}
    line = 0.6 * np.median(homes["income"].ravel().repeat(members.ravel()))
    poor = {"poor": sum(homes[f"item{j}"] * 1 for j in range(6)) >= 2, "income_poor": homes["income"] < line}
    truth = {
        (name + ending, group): (marks * amount * among).sum()
        for name, marks in poor.items()
        for ending, amount in (("", members), ("_households", 1))
        for group, among in (("all", 1), ("rural", rural))
    }
    return homes, truth


def totals(rng, design):
    (homes, truth), drawn = population(), np.linspace(12, 28, STRATA).round().astype(int)
    stratum, options = np.arange(STRATA).repeat(drawn), dict(DESIGNS[design])
    psu, weight = rng.integers(0, PSUS, len(stratum)), (PSUS / drawn)[stratum]
    of_psus = {"stratum": stratum, "psu": np.arange(len(psu)), "weight": weight}
    for r in range(80 * ("replicates" in design)):
        # Rao and Wu's rescaled bootstrap.
        times = [rng.multinomial(n - 1, np.full(n, 1 / n)) * n / (n - 1) for n in drawn]
        of_psus[f"rep{r}"] = weight * np.concatenate(times)
    frame = pl.DataFrame(
        {name: each[stratum, psu].ravel() for name, each in homes.items()}
        | {name: each.repeat(HOUSEHOLDS) for name, each in of_psus.items()}
    )
    if "without" in design:
        frame = frame.with_columns(
            pl.when(pl.Series(rng.random(frame.height) > 0.15)).then(pl.col("^item.*$", "income"))
        )
    if "calibrated" in design:
        options["calibrate"] = {
            "area": {name: int((homes["area"] == name).sum()) for name in ("rural", "urban")}
        }
    asked = {"items": "item*", "income": "income", "size": "members", "by": "area", "unit": "households"}
    found = measure_poverty(frame, weight="weight", **asked | options).totals.remove(group="urban")
    return {
        f"{measure} {group}": low <= truth[measure, group] <= high
        for measure, group, low, high in found["measure", "group", "ci_low", "ci_high"].rows()
    }


def pairs(rng, layout):
    """In period 0 all groups are alike. In period 1 the last is poorer."""
    groups, is_clustered, step = LAYOUTS[layout]
    group, period = np.tile(groups, 2), np.arange(2).repeat(len(groups))
    psu = np.arange(len(group)) // 20
    need = rng.normal(size=len(group)) + step * period * (group == group.max())
    need += rng.normal(0, 0.4, psu.max() + 1)[psu] * bool(is_clustered)
    columns = {"group": group, "t": period, "psu": psu, "weight": rng.uniform(1, 3, len(psu))}
    design = {"psu": "psu", "weight": "weight"} if is_clustered else {}
    answers = _answers(rng, need)
    if is_clustered is None:
        # Four in five members answer as the first of their household does.
        row = np.arange(len(group))
        source = np.where(rng.random(len(row)) < 0.8, row // 4 * 4, row)
        answers = {name: each[source] for name, each in answers.items()}
        columns["home"], design = row // 4, {"household": "home"}
    result = measure_poverty(
        pl.DataFrame(answers | columns),
        items="item*",
        income="income",
        by="group",
        time="t",
        **design,
    )
    found, is_real = {}, (pl.col("time") == "1") & (pl.col("other") == str(group.max()))
    for (measure,), tests in result.group_tests.group_by("measure"):
        for time in "01":
            found[f"false {measure} {time}"] = tests.filter(~is_real, time=time)["differs"].any()
        found[f"power {measure}"] = tests.filter(is_real)["differs"].mean()
    return found


def _means(world, runs, **given):
    return simulate(f"counts {given}", partial(world, **given), runs).mean().row(0, named=True)


def totals_part(runs):
    heading(
        "**Numbers of poor.** 1,600 households in 160 PSUs, where larger ones are poorer. Each range is over "
        "persons and households, for everyone and for a group of 40%. The line is 60% of the median."
    )
    # The plain design gets more runs, which tell a coverage of 93% from one of 95%.
    for design, times in zip(DESIGNS, (5, 1, 1, 1), strict=True):
        found = _means(totals, times * runs, design=design)
        for measure in ("poor", "income_poor"):
            row(
                f"`{measure}`",
                design,
                times * runs,
                [rate for key, rate in found.items() if key.startswith(measure)],
            )


def pairs_part(runs):
    heading(
        "**Tests between groups.** A finding is false if any two equal groups are called different, with "
        "all groups equal or with one poorer. Power is the share of that group's pairs that are found. Each "
        "range is over H and the income rate."
    )
    for layout, (*_, step) in LAYOUTS.items():
        found = _means(pairs, runs, layout=layout)
        false, power = (
            [rate for key, rate in found.items() if key.startswith(kind)] for kind in ("false", "power")
        )
        row("two groups differ", layout, runs, None, false, power, f"need higher by {step} deviations")


PARTS = {"totals": totals_part, "pairs": pairs_part}

if __name__ == "__main__":
    runs = next((int(word) for word in sys.argv[1:] if word.isdigit()), RUNS)
    for part in [word for word in sys.argv[1:] if not word.isdigit()] or PARTS:
        PARTS[part](runs)
        print()
