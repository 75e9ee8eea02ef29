"""How scored households rank, for the list."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from hardship.analyses.dynamics.reading.grid import Grid
from hardship.analyses.dynamics.reading.items import Item
from hardship.language import tr
from hardship.lists.priority import Priority, as_reason, strongest
from hardship.report.output import Column
from hardship.tables import Table


def _reasons(
    found: Sequence[tuple[int, int, str]],
    weights: np.ndarray,
    answers: np.ndarray,
    source: np.ndarray,
    rows: np.ndarray,
) -> pl.DataFrame:
    given = answers[source[rows]]
    parts = [(given[:, j] == code) * np.float32(weights[code, j]) for j, code, _ in found]
    return strongest(np.array(parts), [text for *_, text in found])


def by_chance(
    chance: pl.Series,
    items: Sequence[Item],
    weights: np.ndarray,
    answers: np.ndarray,
    grid: Grid,
    household: Sequence[str],
    table: Table,
) -> Priority:
    """By the `chance` of being deprived. The reasons are that wave's `answers` (the table's rows, items)
    whose `weights` lie furthest above those of the item's least deprived answer."""
    source = grid.rows.T[grid.rows.T >= 0]
    found = [
        (j, code, as_reason(item.label, answer if item.values else None))
        for j, item in enumerate(items)
        for code, answer in enumerate(item.answers)
        if code or not item.ordered
    ]
    above = weights - weights[0] * [item.ordered for item in items]
    return Priority(
        chance,
        columns={"p_deprived": Column(tr("Chance of being deprived"), ".0%")},
        id=grid.id,
        household=household,
        time=grid.time,
        table=table,
        source=source,
        reasons=partial(_reasons, found, above, answers, source),
        words={str(text): text for *_, text in found},
    )
