"""New households ranked by their chance of a problem that is not yet on their record."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import polars as pl

from hardship.analyses.network.data.responses import Responses
from hardship.analyses.network.options import NetworkScoreOptions
from hardship.analyses.result import Scores
from hardship.errors import InputError, listing
from hardship.language import tr
from hardship.lists.priority import Priority, strongest
from hardship.report.output import Column
from hardship.sample import Usage
from hardship.sample.keys import with_keys
from hardship.sample.roles import Named


@dataclass(frozen=True, repr=False, eq=False)
class Screened(Scores):
    """`answers` and `chances` are (patterns, targets), `gaps` is (patterns), and `pattern_of` is (rows)."""

    report: ClassVar[str] = "network.report.screening:output"

    options: NetworkScoreOptions
    keys: pl.DataFrame
    usage: Usage
    items: list[str]
    labels: list[str]
    learned_from: list[float]
    """Per target, the households with its rarer answer when the model was fitted."""
    answers: np.ndarray
    chances: np.ndarray
    gaps: np.ndarray
    unknown_background: np.ndarray | None
    """Per row, the background columns that are blank or hold a category that the fit never saw."""
    pattern_of: np.ndarray
    responses: Responses
    named: Named
    links: Mapping[str, tuple[float, np.ndarray]]
    """By the label of each item: its link with the first target, and the patterns that have it."""

    def _reasons(self, rows: np.ndarray) -> pl.DataFrame:
        """The problems on record that are most strongly linked with the target."""
        parts = np.array([link * has_it[self.pattern_of[rows]] for link, has_it in self.links.values()])
        return strongest(parts, list(self.links))

    def priority(self) -> Priority:
        if self.options.budget and len(self.items) > 1:
            raise InputError(
                f"--budget ranks by one problem. With --target, name one of {listing(self.items)}."
            )
        return Priority(
            "chance",
            columns={"chance": Column(tr("Chance of “{label}”", label=self.labels[0]), ".0%")},
            id=self.named.id,
            household=self.named.household,
            reasons=self._reasons,
            unranked=tr("with the problem on record already"),
            follow_up=False,
        )

    @cached_property
    def rows(self) -> pl.DataFrame:
        """With one target: `chance` and `rank`. With several: a chance for each, and the likeliest."""
        open_chances = np.where(self.answers == 1, np.nan, self.chances)
        columns: dict[str, Any] = {"gaps": self.gaps}
        if len(self.items) == 1:
            columns |= {
                "has_it": pl.Series(self.answers[:, 0]).replace(-1, None),
                "chance": open_chances[:, 0],
            }
        else:
            best = np.nan_to_num(open_chances, nan=-1).argmax(axis=1)
            has_all = pl.Series(np.all(np.isnan(open_chances), axis=1).tolist())
            columns["likeliest"] = pl.Series(self.items)[best].set(has_all, None)
            columns |= {
                f"p_{item}": chances for item, chances in zip(self.items, open_chances.T, strict=True)
            }
        rows = pl.DataFrame(columns).fill_nan(None)[self.pattern_of]
        if self.unknown_background is not None:
            rows.insert_column(1, pl.Series("unknown_background", self.unknown_background))
        if len(self.items) == 1:
            rows = rows.with_columns(rank=pl.col("chance").rank("min", descending=True))
        return with_keys(self.keys, rows)
