"""Distinct answer patterns, with the design that they were sampled under."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from hardship.analyses.network.lasso.regressors import Regressors
from hardship.compute.patterns import collapse
from hardship.survey.design import Design
from hardship.survey.sampling import summing


@dataclass(frozen=True)
class Patterns:
    """Distinct rows. `values` (m, p) holds 1, 0, or -1 for a gap. `profile` (m) points into the distinct
    backgrounds `profiles` (s, c); without background there is one, with no column."""

    values: np.ndarray
    profile: np.ndarray
    profiles: np.ndarray

    @classmethod
    def of(
        cls, values: np.ndarray, profile: np.ndarray, profiles: np.ndarray
    ) -> tuple["Patterns", np.ndarray]:
        """The distinct rows, and each given row's position among them."""
        distinct, position = collapse(values)
        if len(profiles) == 1:
            return cls(distinct, np.zeros(len(distinct), np.intp), profiles), position
        pairs, position = collapse(np.column_stack([position, profile]))
        return cls(distinct[pairs[:, 0]], pairs[:, 1], profiles), position

    def __len__(self) -> int:
        return len(self.values)

    @property
    def covariates(self) -> np.ndarray | None:
        return self.profiles[self.profile] if self.profiles.shape[1] else None

    @cached_property
    def regressors(self) -> Regressors:
        return Regressors.of(self.values, self.profiles, self.profile)

    @cached_property
    def answers(self) -> np.ndarray:
        """Indicators (m, 2p) of a yes to each item, then of a no."""
        return np.hstack([self.values == 1, self.values == 0], dtype=float)

    def take(self, rows: np.ndarray) -> "Patterns":
        return replace(self, values=self.values[rows], profile=self.profile[rows])


@dataclass(frozen=True)
class Responses:
    """A sample as the estimators need it, with equal rows merged.

    `design` and `pattern_of` have an entry for each distinct pair of pattern and place in the design.
    """

    patterns: Patterns
    pattern_of: np.ndarray
    design: Design
    household: np.ndarray | None = None
    """Codes from zero, where a household has several rows."""

    @classmethod
    def of(
        cls, patterns: Patterns, pattern_of: np.ndarray, design: Design, household: np.ndarray | None = None
    ) -> "Responses":
        """Merge the rows that agree in everything. Their order no longer depends on the file's."""
        if design.is_simple and household is None:
            # The same as below, without numbering the rows again.
            merged = replace(
                design.take(np.zeros(len(patterns), np.intp)), counts=np.bincount(pattern_of, design.counts)
            )
            return cls(patterns, np.arange(len(patterns)), merged)
        merged, first = design.merged(*(key for key in (household, pattern_of) if key is not None))
        return cls(patterns, pattern_of[first], merged, None if household is None else household[first])

    @cached_property
    def size(self) -> float:
        """The unweighted number of rows."""
        return float(self.design.counts.sum())

    @cached_property
    def has_gaps(self) -> bool:
        return bool((self.patterns.values < 0).any())

    def totals(self, factors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Per pattern, the weighted and the unweighted rows when each design row is taken `factors` times.

        Both sum to the number of rows taken.
        """
        counts = self._counting @ factors
        if not self.design.is_weighted:
            return counts, counts
        mass = self._weighing @ factors
        return mass * (counts.sum() / max(mass.sum(), 1e-300)), counts

    def replicate(self, rng: np.random.Generator) -> np.ndarray:
        """One bootstrap replicate's factors. Lone PSUs may all drop out, and the sample then stands in."""
        factors = self.design.replicate(rng)
        return factors if factors.any() else np.ones(len(factors))

    @cached_property
    def _counting(self) -> sparse.csr_array:
        return summing(self.pattern_of, len(self.patterns), self.design.counts).tocsr()

    @cached_property
    def _weighing(self) -> sparse.csr_array:
        return summing(self.pattern_of, len(self.patterns), self.design.mass).tocsr()

    @cached_property
    def mass(self) -> np.ndarray:
        if not self.design.is_weighted:
            return self.counts
        return self.totals(np.ones(len(self.design)))[0]

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.pattern_of, self.design.counts, len(self.patterns))

    def variance(self, scores: np.ndarray) -> np.ndarray:
        """The design variance (k) of Σ mass·score, for `scores` (m, k) by pattern."""
        return self.design.covariance(scores, diagonal=True, pattern=self.pattern_of)

    def households(self, marked: np.ndarray, factors: np.ndarray | None = None) -> np.ndarray:
        """How many households show a pattern that each column of `marked` (m, k) marks.

        This is `Sample.households` by pattern. The pairs' cross-tables ask 4p² such counts, so households
        with the same set of patterns are counted together.
        """
        if self.household is None:
            return np.einsum("i,ij->j", self.counts if factors is None else self.totals(factors)[1], marked)
        shown, times = self._all_histories if factors is None else self._histories(factors > 0)
        return times @ np.minimum(shown @ marked.astype(np.float32), 1)

    def _histories(self, rows: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
        """The distinct sets of patterns that households show in the marked rows, and how many show each."""
        assert self.household is not None
        places, shape = (
            (self.household[rows], self.pattern_of[rows]),
            (self.household.max() + 1, len(self.patterns)),
        )
        shown = sparse.csr_array((np.ones(rows.sum(), bool), places), shape)
        keys = shown @ np.random.default_rng(0).integers(2**63, size=len(self.patterns))
        _, first, times = np.unique(keys, return_index=True, return_counts=True)
        return shown[first], times.astype(float)

    @cached_property
    def _all_histories(self) -> tuple[sparse.csr_array, np.ndarray]:
        return self._histories(np.ones(len(self.design), bool))

    @cached_property
    def all_households(self) -> float:
        return self.size if self.household is None else float(len(np.unique(self.household)))

    @cached_property
    def cells(self) -> np.ndarray:
        """Households (2, 2, p, p): entry [a, b, j, k] has answer a to item j and answer b to item k."""
        answers = [self.patterns.values == answer for answer in (0, 1)]
        if self.household is None:
            return np.array([[(a.T * self.counts) @ b for b in answers] for a in answers])
        return np.array(
            [[[self.households(b & item[:, None]) for item in a.T] for b in answers] for a in answers]
        )

    @cached_property
    def rarer(self) -> np.ndarray:
        """Per item, the households with its rarer answer: what any figure about the item rests on."""
        return np.minimum(self.cells[0, 0].diagonal(), self.cells[1, 1].diagonal())
