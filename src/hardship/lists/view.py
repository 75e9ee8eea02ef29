"""A ranking in the dashboard: its slider is the budget."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np
import polars as pl

from hardship.charts.style import BLUE, RED
from hardship.language import tr
from hardship.lists.budget import nearest_whole
from hardship.lists.priority import REASON_COLUMNS, Priority, own_column
from hardship.lists.selection import draw
from hardship.lists.wording import lot
from hardship.options import EVERY_AREA, ScoreOptions, exact
from hardship.report.dashboard.views import LEFT_OUT, View
from hardship.report.output import Column
from hardship.tables import Table


def budget_view(
    title: str,
    rows: pl.DataFrame,
    priority: Priority,
    table: Table,
    seed: int,
    budget: float,
    notes: Sequence[str] = (),
) -> View:
    """The rows are selected as by `score --budget`, with the same lot."""
    # The fit has taken rows with one id for one household.
    priority = replace(priority, household=priority.household or priority.id)
    chosen, drawn = draw(rows, priority, table, table, ScoreOptions(budget={EVERY_AREA: "100%"}, seed=seed))
    stops, ranked = np.union1d(np.arange(1, 101) / 100, [budget]).tolist(), drawn.summary["ranked"].item()
    taken = [nearest_whole((exact(repr(stop)) or Fraction(stop)) * ranked) for stop in stops]
    rank = chosen["rank"].fill_null(0).to_numpy()
    own = {
        own_column(rows, name, priority.keys): c for name, c in {**priority.columns, **REASON_COLUMNS}.items()
    }
    own = {name: column for name, column in own.items() if name in rows.columns}
    details = pl.DataFrame([chosen["rank"], *(priority.worded(rows[name]) for name in own)])
    if priority.time:
        # Each household is here with its own latest row, which may be years old.
        details = details.with_columns(rows[priority.time].cast(pl.String).alias("\0period"))
        own["\0period"] = Column(tr("Period"))
    return View(
        "from",
        title,
        np.where(rank > 0, np.searchsorted(taken, rank), LEFT_OUT),
        levels={tr("Selected"): RED, tr("Not selected"): BLUE},
        stops=stops,
        sliders={tr("Share to select"): budget},
        details=details,
        columns={"rank": Column(tr("Rank")), **own},
        notes=[*notes, lot(seed)],
    )
