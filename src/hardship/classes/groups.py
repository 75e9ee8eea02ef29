"""The classes broken down by a column, with design-based errors."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from hardship.classes.indicators import Population
from hardship.classes.options import CLASSES, ClassesOptions
from hardship.survey.domains import Domains
from hardship.survey.variance import share_interval
from hardship.tables import Table, categories, numbers
from hardship.tables.spelling import plain

MOST_GROUPS = 20_000
UNKNOWN = "(unknown)"


@dataclass(frozen=True)
class Grouping:
    column: str
    label: str
    codes: np.ndarray
    """Per row, its group. Rows with a blank form the last one."""
    values: list[str]
    """As the file spells them; the blank group has none."""
    names: list[str]
    """As a report shows them."""


def _banded(table: Table, column: str, starts: tuple[float, ...]) -> tuple[np.ndarray, list[str]]:
    values, edges = numbers(table, column), sorted(set(starts))
    codes = np.where(np.isnan(values), -1, np.searchsorted(edges, values, side="right"))
    is_whole = not (np.append(values, edges) % 1 > 0).any()
    between = [
        f"{plain(a)} to {plain(b - 1)}" if is_whole else f"{plain(a)} to under {plain(b)}"
        for a, b in pairwise(edges)
    ]
    return codes, [f"under {plain(edges[0])}", *between, f"{plain(edges[-1])} or more"]


def read_grouping(table: Table, column: str, starts: tuple[float, ...] = ()) -> Grouping:
    if starts:
        codes, values = _banded(table, column, starts)
        names = values
    else:
        coded = categories(table, column, most=MOST_GROUPS)
        codes, values, names = coded.codes, coded.values, coded.labels
    if (codes < 0).any():
        codes, names = np.where(codes < 0, len(names), codes), [*names, UNKNOWN]
    return Grouping(column, table.label(column), codes, values, names)


def read_groupings(table: Table, options: ClassesOptions) -> list[Grouping]:
    bands = {table.find(column): starts for column, starts in options.bands.items()}
    columns = dict.fromkeys([*table.match(options.by), *bands])
    area = table.find(options.area) if options.area else None
    return [read_grouping(table, column, bands.get(column, ())) for column in columns if column != area]


def breakdown(people: Population, classes: np.ndarray, grouping: Grouping) -> pl.DataFrame:
    """A row per group: its people, and each class's people and weighted share with a 95% interval.

    `classes` is per row. The errors take each person's class as given.
    """
    design, groups = people.design, len(grouping.names)
    member = classes[:, None] == np.arange(3)
    domains = Domains(design, grouping.codes, groups, np.zeros(len(classes), np.intp), 1)
    by_cell = domains.cell_totals(member)
    totals = domains.totals(by_cell)
    sizes = totals.sum(axis=1, keepdims=True)
    shares = totals / np.where(sizes > 0, sizes, 1)
    influence = by_cell - shares[domains.of_cell] * by_cell.sum(axis=1, keepdims=True)
    errors = np.sqrt(np.maximum(domains.covariances(influence)[0], 0)) / np.where(sizes > 0, sizes, 1)
    low, high = share_interval(shares, errors, design.degrees_of_freedom)
    counts = np.array([np.bincount(grouping.codes, design.units * m, groups) for m in member.T], np.int64)
    columns = {"group": grouping.names, "people": counts.sum(axis=0)}
    for k, name in enumerate(CLASSES):
        parts = {"people": counts[k], "share": shares[:, k], "se": errors[:, k]}
        parts |= {"ci_low": low[:, k], "ci_high": high[:, k]}
        columns |= {f"{name}_{part}": values for part, values in parts.items()}
    frame = pl.DataFrame(columns, nan_to_null=True).filter(pl.col("people") > 0)
    return frame.select(
        pl.lit(grouping.column).alias("column"), pl.lit(grouping.label).alias("label"), pl.all()
    )
