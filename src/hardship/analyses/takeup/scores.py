"""What a saved take-up model returns for new villages."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import polars as pl

from hardship.analyses.result import Listed, Scores
from hardship.analyses.takeup.options import TakeupScoreOptions
from hardship.analyses.takeup.reasons import Reasons
from hardship.analyses.takeup.rows import Predictions
from hardship.language import tr
from hardship.lists.priority import Priority
from hardship.options import ScoreOptions
from hardship.report.output import Column
from hardship.tables import Table


@dataclass(frozen=True, repr=False, eq=False)
class TakeupScores(Scores):
    report: ClassVar[str] = "takeup.report:scored_output"

    options: TakeupScoreOptions
    households: Predictions
    unseen: dict[str, int]
    """By column, the rows whose category the model does not know."""
    relations: list[str]
    """The relations that the model weighs."""
    fitted_with_leaders: bool
    reasons: Reasons

    @cached_property
    def rows(self) -> pl.DataFrame:
        """One row per household, in the order of the node table."""
        return self.households.rows(self.options)

    @cached_property
    def _places(self) -> pl.Series:
        """Each row's place in the network's order."""
        sample = self.households.villages.sample
        return sample.rows({"place": np.arange(len(sample))}).to_series(-1)

    def priority(self) -> Priority:
        villages, named = self.households.villages, self.households.villages.sample.roles.named
        chance = pl.Series(np.where(villages.candidates, self.households.columns["p_full"], np.nan))
        return Priority(
            chance.gather(self._places),
            # It ranks those who did not join, but does not know that, and so is not their chance.
            columns={} if villages.known.all() else {"p_full": Column(tr("Chance of joining"), ".0%")},
            id=named.id,
            household=named.household,
            reasons=lambda rows: self.reasons.of(self._places.gather(rows).fill_null(0).to_numpy()),
            words=self.reasons.words,
            unranked=tr("whose choice is known already"),
            follow_up=False,
        )

    def listed(self, table: Table, options: ScoreOptions) -> Listed:
        """Under a budget, those to approach are the selected."""
        selection = super().listed(table, options).selection
        if not selection.drawn:
            return Listed(self, selection)
        selected = selection.rows[selection.column("selected")]
        households = replace(
            self.households, listed=selected.to_numpy()[self.households.villages.sample.index]
        )
        rows = selection.rows.with_columns(selected.cast(pl.Int8).alias(selection.column("approach")))
        return Listed(replace(self, households=households), replace(selection, rows=rows))
