"""A sample whose rows are also told apart by cell: a group, or one combination of backgrounds."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hardship.analyses.network.data.reading import Rows, part_of
from hardship.analyses.network.data.responses import Patterns, Responses
from hardship.analyses.network.estimation.estimator import Estimator
from hardship.compute.patterns import collapse
from hardship.learning.encoding import Encoder
from hardship.survey.sampling import summing


@dataclass(frozen=True)
class Split:
    """An entry is a pattern within a cell. `entries` is the sample that has them in the place of patterns.

    `base` and `cell` (entries) point into the distinct `patterns` and the cells. `expected` (m, p) has the
    patterns' answers, with the chance of a yes in each gap.
    """

    entries: Responses
    base: np.ndarray
    cell: np.ndarray
    patterns: Patterns
    expected: np.ndarray

    @classmethod
    def of(cls, rows: Rows, estimator: Estimator, cell: np.ndarray) -> "Split":
        """`estimator` is that of `rows`. A row whose `cell` is negative is left out."""
        patterns, position = rows.patterns
        kept = np.flatnonzero(cell >= 0)
        pairs, entry = collapse(np.array([position[kept], cell[kept]]).T)
        sample = part_of(rows.sample, kept)
        entries = Responses.of(patterns.take(pairs[:, 0]), entry, sample.design, sample.household)
        return cls(entries, pairs[:, 0], pairs[:, 1], patterns, expected_answers(estimator))

    @cached_property
    def defining(self) -> np.ndarray:
        """The items (p) that vary between the cells and within none, such as one that is also `--by`."""
        by_cell = summing(self.cell, self.cell.max() + 1)
        yes, no = (by_cell @ (self.entries.patterns.values == answer) > 0 for answer in (1, 0))
        return yes.any(axis=0) & no.any(axis=0) & ~(yes & no).any(axis=0)


def expected_answers(estimator: Estimator) -> np.ndarray:
    """The sample's patterns (m, p), with the chance of a yes in each gap."""
    values, filling = estimator.responses.patterns.values, estimator.filling
    if filling is None:
        return values.astype(float)
    chances = filling.shares @ filling.completions.patterns.values
    return np.where(values < 0, chances, values)


def unadjusted_for(
    columns: Collection[str], rows: Rows, estimator: Estimator, seed: int
) -> tuple[Rows, Estimator]:
    """Without the background that makes the cells: each cell has thresholds of its own anyway."""
    kept = [part for part in rows.coding.background.columns if part.name not in columns]
    if kept == rows.coding.background.columns:
        return rows, estimator
    rows = replace(rows, coding=replace(rows.coding, background=Encoder(columns=kept)))
    return rows, Estimator.of(rows.responses(), estimator.gamma, estimator.rule, seed)
