"""What each figure in a table rests on. An analysis declares it; `disclosure` decides.

Evidence is always an unweighted number of households. Evidence that is null or NaN counts as none.
"""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field

import numpy as np
import polars as pl

from hardship.disclosure.modelled import Populations
from hardship.disclosure.rows import Rows
from hardship.sample import ALL, Sample

Evidence = str | float | np.ndarray | pl.Series | pl.Expr
"""A column of the table by name, an expression over it, one number, or one number per row."""

Name = str | pl.Expr

HEADLINE, BREAKDOWN, DETAIL = 0, 1, 2
"""Ranks: an analysis's leading figure for everyone, the same by group, and all else."""


@dataclass(frozen=True)
class Guard:
    columns: Sequence[str]
    _: KW_ONLY
    where: pl.Expr | None = None
    """The rows that the guard covers, in a table that stacks figures of several kinds."""


@dataclass(frozen=True)
class Public(Guard):
    """Settings and other figures that say nothing of households: a cut-off, a rank, a number of states."""


@dataclass(frozen=True)
class Private(Guard):
    """Columns that stay out of share/ altogether."""


@dataclass(frozen=True)
class Derived(Guard):
    """One column that share/ works out anew from the row's figures as released, so that it neither undoes
    their rounding nor outlives their withholding. A whole number is a size, and is always rounded."""

    formula: pl.Expr


@dataclass(frozen=True)
class Estimate(Guard):
    """Model output, or a summary that is no count, rate or amount, resting on `n` households."""

    n: Evidence
    spare: Evidence | None = None
    """For a fitted model: its households less its parameters. With too few, it all but repeats them."""
    top_two_share: Evidence = 0.0
    """For a model of an amount, `share_of_squares` of the rows that it was fitted to."""


@dataclass(frozen=True)
class Modelled(Guard):
    """A model's estimate for an area, which is judged by the area's population and not by its sample."""

    areas: Populations
    number: Evidence
    """Each row's area among those."""
    scale: Evidence | None
    """What one household moves the figure by, times the area's households: 1 for a rate. None for a figure,
    such as a rank, that is not rounded."""
    is_amount: Evidence = 0.0
    """Whether the figure is a mean or a gap, which two households can dominate."""
    is_relative: bool = False
    """Whether it depends on the other areas' figures, as a rank does. It then goes wherever a withheld area
    is nearly counted in full, since the gap in the ranks would place that area between two known figures."""


@dataclass(frozen=True)
class Cell(Guard):
    """A count, rate, mean or total, with its errors and intervals. It says which rows the figure covers.

    Each name is a text, or an expression that gives one for each row of the table, and looks an array up in
    `rows`. A null counts as not given. The rate of debt by district is
    `Cell(columns, rows, of="debt", by="district", group=pl.col("group"))`; without `of`, it is the
    district's size.

    A row whose group is too small is left out with its label, which could name a household.
    """

    rows: Rows
    of: Name | None = None
    """The mark that is counted."""
    among: Name | None = None
    """The mark of a rate's base, where that is not the whole group. It must hold wherever `of` does."""
    _: KW_ONLY
    by: Name = ALL
    group: Name = ALL
    time: Name | None = None
    also: Sequence[Name] = ()
    """Further marks whose totals the figures give away, such as the scores behind a mean."""
    amounts: Sequence[Name] = ()
    """Amounts whose totals they give away. The error of a mean gives away the total of the squares."""
    rank: Evidence = DETAIL
    """A figure is never withheld for the sake of one with a higher rank."""
    scale: Mapping[str, Evidence] = field(default_factory=dict)
    """For rounding a difference, which is near 0 however much one household moves it: by column, that move
    times the households of the base. It is 1 for a rate unless given: say 100 for points, or a mean for its
    change."""
    bases: Sequence[str] = ()
    """The columns that hold the size of a rate's base. Each household of the base moves those."""
    never_exact: Sequence[str] = ()
    """The columns that hold further rows than `rows`, which their exact values would count."""


@dataclass(frozen=True)
class Named:
    """Each row's text names a category from the data, held by `n` households; too few, and the row goes."""

    n: Evidence


def share_of_squares(sample: Sample, amounts: np.ndarray) -> float:
    """The part of the squared distances from the median that two households hold. Where they dominate, they
    stand out of a model's noise, and move its predictions and errors for everyone."""
    return float(sample.top_two_share((amounts - np.median(amounts)) ** 2)[0])


def evidence(data: pl.DataFrame, given: Evidence) -> np.ndarray:
    """One float per row of `data`."""
    if isinstance(given, str):
        given = data.get_column(given)
    elif isinstance(given, pl.Expr):
        given = data.select(given).to_series()
    if isinstance(given, pl.Series):
        given = given.cast(pl.Float64).to_numpy()
    return np.broadcast_to(np.asarray(given, float), data.height)


def covered_rows(data: pl.DataFrame, guard: Guard) -> np.ndarray:
    if guard.where is None:
        return np.ones(data.height, bool)
    return evidence(data, guard.where) == 1
