"""Columns, evidence and wording that the sections share."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from hardship.network.data.reading import Coding
from hardship.network.data.sample import Sample
from hardship.publish import Count, Estimate

TOO_FEW = "Too few households are involved for these figures to be released."
MEASURE_NAMES = {
    "strength": "Strength",
    "expected_influence": "Expected influence",
    "closeness": "Closeness",
    "betweenness": "Betweenness",
    "edge": "Edge weights",
}
MOST_BARS = 40


def by_item(coding: Coding, positions: Any = slice(None), **columns: Any) -> pl.DataFrame:
    names = {"item": pl.Series(coding.items)[positions], "label": pl.Series(coding.labels)[positions]}
    return pl.DataFrame(names | columns).fill_nan(None)


def by_pair(coding: Coding, a: np.ndarray, b: np.ndarray, **columns: Any) -> pl.DataFrame:
    items, labels = pl.Series(coding.items), pl.Series(coding.labels)
    names = {"a": items[a], "b": items[b], "label_a": labels[a], "label_b": labels[b]}
    return pl.DataFrame(names | columns).fill_nan(None)


def edge_evidence(sample: Sample, weights: np.ndarray) -> np.ndarray:
    """The households (p, p) that drive each edge: those with both problems, and with neither, if it is
    positive; those with either alone if it is negative; and the rarer item's if there is none."""
    cells = sample.cells
    driving = np.where(
        weights > 0, np.minimum(cells[1, 1], cells[0, 0]), np.minimum(cells[0, 1], cells[1, 0])
    )
    return np.where(weights != 0, driving, np.minimum.outer(sample.rarer, sample.rarer))


def prevalence_guards(
    sample: Sample,
    columns: list[str],
    item: str = "item",
    positions: Any = slice(None),
    *,
    summed: bool = False,
) -> list[Count | Estimate]:
    """For columns that give away the prevalence of the item named in column `item`."""
    cases, cell = sample.cells[1, 1].diagonal()[positions], [(pl.col(item), "yes")]
    return [
        Count(columns, cases, sample.all_households, of=cell, summed_within=[] if summed else None),
        # With gaps, fewer households say no than the total less those that say yes.
        Estimate(columns, sample.rarer[positions]),
    ]


def joined(names: Iterable[str], most: int = 6) -> str:
    """'a, b and c', counting whatever is beyond `most`."""
    parts = list(names)
    if len(parts) > most:
        parts = [*parts[: most - 1], f"{len(parts) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def quoted(labels: Iterable[str], most: int = 6) -> str:
    """Like `joined`, in quotes: a label may be a phrase, with a comma or an 'and' of its own."""
    return joined((f"“{label}”" for label in labels), most)


def top(table: pl.DataFrame, column: str, count: int = 1) -> list[dict[str, Any]]:
    """The released rows with the largest values."""
    return table.drop_nulls(column).sort(column, descending=True, maintain_order=True).head(count).to_dicts()
