"""A country whose incomes are known, and surveys of it.

As in real data, incomes are not normal on any scale: pensions heap just above the line, the self-employed
spread widely, and some incomes are 0 or less. Area effects have heavy tails, and go with who lives there.
"""

import numpy as np
import polars as pl
from scipy.special import expit

LINE = 9600
NAMED = {
    "area": "area",
    "within": "region",
    "income": "income",
    "line": LINE,
    "size": "size",
    "weight": "weight",
}
"""The options for its files, and for Spain's, which have the same columns."""
COVARIATES = ["size", "age", "education", "work", "tenure", "rooms", "car"]
_IN_CLUSTER = 25


def country(areas, households, rng, *, differ=1.0, clustered=0.0, normal=False):
    """About so many `households` in each area, six areas to a region. `differ` scales all differences between
    areas, and `clustered` is the spread of the blocks' effects. `normal` makes log incomes normal."""
    sizes = (
        np.maximum(households * rng.lognormal(-0.18, 0.6, areas) // _IN_CLUSTER, 1).astype(int) * _IN_CLUSTER
    )
    area, region = np.repeat(np.arange(areas), sizes), np.arange(areas) // 6
    n, standing = len(area), differ * (0.4 * rng.normal(size=areas) + 0.3 * rng.normal(size=areas)[region])
    own = rng.normal(size=areas) if normal else rng.standard_t(4, areas) / np.sqrt(2)
    effect = differ * 0.06 * own + (not normal) * (
        differ * 0.06 * rng.normal(size=areas)[region] + 0.08 * standing
    )
    means, block = standing[area] + rng.normal(size=n), np.arange(n) // _IN_CLUSTER
    age, size = rng.integers(20, 90, n), 1 + rng.poisson(1.4, n)
    education = np.digitize(means + rng.normal(size=n), [-1.2, 0, 1.2])
    job = np.where(rng.random(n) < expit(-2 - 0.7 * means), 1, np.where(rng.random(n) < 0.15, 2, 0))
    work, owns = np.where(age > 66, 3, job), rng.random(n) < expit(0.5 + 0.6 * means)
    rooms, car = (
        np.clip(3.5 + 0.5 * means + rng.normal(size=n), 1, 8).round(),
        rng.random(n) < expit(1 + means),
    )
    usual = (
        9.2 + 0.13 * education + np.array([0.15, -0.45, 0, 0])[work] + 0.12 * owns + 0.15 * car - 0.05 * size
    )
    usual = usual + 0.05 * rooms + effect[area] + clustered * rng.normal(size=block[-1] + 1)[block]
    if normal:
        income = np.exp(usual + 0.45 * rng.normal(size=n))
    else:
        luck = (rng.standard_t(5, n).clip(max=5) + 0.6 - rng.exponential(0.6, n)) * np.array(
            [0.28, 0.4, 0.5, 0.22]
        )[work]
        income = np.exp(usual + luck - ((age - 52) / 70) ** 2)
        income = np.where((work == 3) & (rng.random(n) < 0.6), np.maximum(income, 9900), income)
        income = np.where(
            (work == 2) & (rng.random(n) < 0.06), -rng.exponential(1500, n) * rng.integers(0, 2, n), income
        )
    return pl.DataFrame(
        {"household": np.arange(n) + 1, "region": region[area] + 1, "area": area + 1, "block": block + 1}
        | {"size": size, "age": age, "education": education}
        | {"work": pl.Series(["employed", "jobless", "self-employed", "retired"]).gather(work)}
        | {
            "tenure": pl.Series(["tenant", "owner"]).gather(owns * 1),
            "rooms": rooms.astype(int),
            "car": car * 1,
        }
        | {"income": income.round()}
    )


def surveyed(population, size, rng, *, covered=0.8, in_block=0, informative=False):
    """A survey of a share `covered` of the areas, and the census. With `in_block` it draws blocks, and so
    many households in each. An `informative` one reaches the poor half as often, and has weights to say
    so."""
    areas = population["area"].unique().sort()
    chosen = areas.gather(rng.permutation(len(areas))[: round(covered * len(areas))])
    frame = population.filter(pl.col("area").is_in(chosen.implode()))
    chance = 1 - 0.5 * informative * (frame["income"].to_numpy() < LINE)
    if in_block:
        blocks = rng.choice(frame.height // _IN_CLUSTER, size // in_block, replace=False)
        rows = (blocks[:, None] * _IN_CLUSTER + np.arange(in_block)).ravel()
    else:
        rows = rng.choice(frame.height, size, replace=False)
    rows = np.sort(rows[rng.random(len(rows)) < chance[rows]])
    survey = frame[rows].with_columns(weight=frame.height / size / chance[rows])
    return survey.drop(["household", *["block"] * (not in_block)]), population.drop(
        "household", "block", "income"
    )


def truth(population, by="area", line=LINE):
    """The true `rate`, `gap` and `mean` of persons, in a long table."""
    size, income = pl.col("size"), pl.col("income")
    figures = {"rate": income < line, "gap": (1 - income / line).clip(0), "mean": income}
    means = {name: (figure * size).sum() / size.sum() for name, figure in figures.items()}
    found = population.group_by(area=pl.col(by).cast(pl.String)).agg(**means)
    return found.unpivot(index="area", variable_name="measure", value_name="truth")
