"""How often the 95% intervals of `measure` hold the truth: python -m benchmarks.measure_validity [SAMPLES]

Samples are stratified, clustered and unequally weighted, with two waves of the same households. The truth
is worked out from the whole population by the plain definitions below.
"""

import sys

import numpy as np
import polars as pl

from hardship import measure_poverty

STRATA, PSUS, HOUSEHOLDS, ITEMS = 10, 1000, 10, 6
KEYS = ["measure", "group", "time"]


def population(rng):
    """Arrays (strata, PSUs, households), by wave where they change. Income is log-normal."""
    shape = (STRATA, PSUS, HOUSEHOLDS)
    rural = rng.random(shape) < 0.4
    need = np.linspace(-0.3, 0.3, STRATA)[:, None, None] + rng.normal(0, 0.25, (STRATA, PSUS, 1))
    need = need + rng.normal(0, 0.35, shape) + 0.2 * rural
    need = np.array([spread * need + rng.normal(0, 0.25, shape) for spread in (1, 1.1)])
    lacks = rng.logistic(size=(ITEMS, *need.shape)) < 2 * need - 1.5
    return {"rural": rural, "income": np.exp(10 - need), "lacks": lacks}


def _plain(income, score, line):
    poor, gap = income < line, np.maximum(1 - income / line, 0)
    ranked, fifth, counted = np.sort(income), len(income) // 5, score >= 1 / 3
    return {
        "H": counted.mean(),
        "A": score[counted].mean(),
        "M0": (score * counted).mean(),
        "median": np.median(income),
        "line": line,
        "rate": poor.mean(),
        "median_gap": 1 - np.median(income[poor]) / line,
        "fgt1": gap.mean(),
        "fgt2": (gap**2).mean(),
        "gini": 2 * (ranked * (np.arange(len(ranked)) + 0.5)).sum() / (len(ranked) * ranked.sum()) - 1,
        "quintile_ratio": ranked[-fifth:].sum() / ranked[:fifth].sum(),
    }


def truth(people):
    rows = []
    for group, among in (("all", np.ones_like(people["rural"])), ("rural", people["rural"])):
        first, second = (
            _plain(income[among], score[among], 0.6 * np.median(income))
            for income, score in zip(people["income"], people["lacks"].mean(axis=0), strict=True)
        )
        rows += [(name, group, "1", value) for name, value in first.items()]
        rows += [(name, group, "change", second[name] - value) for name, value in first.items()]
    return pl.DataFrame(rows, [*KEYS, "truth"], orient="row")


def draw(people, rng):
    sizes = np.linspace(12, 28, STRATA).round().astype(int)
    stratum = np.arange(STRATA).repeat(sizes)
    psu = rng.integers(0, PSUS, len(stratum))
    shared = {
        "stratum": stratum.repeat(HOUSEHOLDS),
        "psu": np.arange(len(psu)).repeat(HOUSEHOLDS),
        "weight": (PSUS / sizes)[stratum].repeat(HOUSEHOLDS),
        "area": np.where(people["rural"][stratum, psu].ravel(), "rural", "urban"),
    }
    return pl.concat(
        pl.DataFrame(
            shared
            | {"wave": wave + 1, "income": people["income"][wave, stratum, psu].ravel()}
            | {f"item{j}": people["lacks"][j, wave, stratum, psu].ravel() for j in range(ITEMS)}
        )
        for wave in range(2)
    )


def simulate(samples, seed=1):
    """Per figure, the share of intervals that cover, and the mean error over the estimates' true spread."""
    rng = np.random.default_rng(seed)
    people, found = population(rng), []
    design = {"weight": "weight", "strata": "stratum", "psu": "psu"}
    for _ in range(samples):
        result = measure_poverty(
            draw(people, rng), items="item*", income="income", by="area", time="wave", **design
        )
        changes = (
            each.filter(kind="absolute").with_columns(time=pl.lit("change"))
            for each in (result.changes, result.income_changes)
        )
        found += [
            each.select(*KEYS, "estimate", "se", "ci_low", "ci_high")
            for each in (result.estimates, result.income, *changes)
        ]
    return (
        pl.concat(found)
        .join(truth(people), KEYS, maintain_order="left")
        .group_by(KEYS, maintain_order=True)
        .agg(
            coverage=pl.col("truth").is_between("ci_low", "ci_high").mean(),
            se_ratio=pl.col("se").pow(2).mean().sqrt() / pl.col("estimate").std(),
        )
    )


def with_blanks(samples, seed=1):
    """H in the first wave, where those who lack the first item skip each other one four times as often."""
    rng = np.random.default_rng(seed)
    people, found = population(rng), []
    true = truth(people).filter(measure="H", group="all", time="1")["truth"].item()
    design = {"weight": "weight", "strata": "stratum", "psu": "psu"}
    for _ in range(samples):
        frame = draw(people, rng).filter(wave=1)
        skips = rng.random((ITEMS, frame.height)) < np.where(frame["item0"], 0.2, 0.05)
        frame = frame.with_columns(frame[f"item{j}"].set(pl.Series(skips[j]), None) for j in range(1, ITEMS))
        for rule in ("auto", "drop", "not-deprived"):
            result = measure_poverty(frame, items="item*", incomplete=rule, **design)
            found.append(result.estimates.filter(measure="H").with_columns(rule=pl.lit(rule)))
    covered = pl.lit(true).is_between("ci_low", "ci_high")
    by_rule = pl.concat(found).group_by("rule", maintain_order=True)
    return by_rule.agg(bias=pl.mean("estimate") - true, coverage=covered.mean())


def main(samples=2000):
    print(f"Coverage (and error over true spread) in {samples:,} samples of 2,000 households in 200 PSUs.\n")
    print(
        "| measure | everyone | a 40% subgroup | change, everyone | change, subgroup |\n|---|--:|--:|--:|--:|"
    )
    for (measure,), rows in simulate(samples).group_by("measure", maintain_order=True):
        cells = {
            (group, time): f"{covered:.1%} ({ratio:.2f})"
            for _, group, time, covered, ratio in rows.iter_rows()
        }
        print(
            "|",
            measure,
            "|",
            " | ".join(cells.get((g, t), "") for t in ("1", "change") for g in ("all", "rural")),
            "|",
        )
    print(f"\nH with blanks, in {samples // 4:,} samples.\n")
    print("| `--incomplete` | bias in points | coverage |\n|---|--:|--:|")
    for rule, bias, coverage in with_blanks(samples // 4).iter_rows():
        print(f"| `{rule}` | {100 * bias:+.1f} | {coverage:.1%} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
