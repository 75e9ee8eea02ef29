"""How much of each group belongs to each completion, when blanks were drawn without regard to groups."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from hardship.analyses.classes.ranks import Ranks
from hardship.sample import Grouping
from hardship.survey.domains import cross_tabulate
from hardship.survey.sampling import summing

LEAST_KNOWN = 0.2


def standing_variance(ranks: Ranks) -> float:
    mass = ranks.ranking.mass
    return max(float(mass @ ranks.standing**2 / mass.sum()), 1e-9)


@dataclass(frozen=True)
class Membership:
    """Nobody's class may depend on the breakdown asked for, so blanks are drawn as if all were one group.
    That alone would pull a poor group with many blanks towards the mean.

    So a group's completions are tilted: one with the standing s, of a pattern whose mean standing is s̄, has
    its chance multiplied by 1 + θ(s − s̄). θ is the first Newton step in fitting exp(θs)·f(answers)
    to the group: its mean s̄, over the variance of s less the part that its blanks hide.
    """

    ranks: Ranks
    codes: np.ndarray
    by_pattern: sparse.csr_array
    """The mass (groups, patterns)."""

    @classmethod
    def of(cls, ranks: Ranks, grouping: Grouping) -> "Membership":
        people, codes = ranks.people, grouping.codes.astype(np.intp)
        shape = (len(grouping.names), len(people.mass))
        return cls(ranks, codes, cross_tabulate(codes, people.pattern, people.sample.design.mass, shape))

    def _mean(self, by_pattern: np.ndarray) -> np.ndarray:
        """Each group's mean (groups, k) of values (patterns, k)."""
        return self.by_pattern @ by_pattern / np.maximum(self.by_pattern.sum(axis=1), 1e-300)[:, None]

    @cached_property
    def _standing(self) -> np.ndarray:
        """s̄ (patterns, 1)."""
        return self.ranks.people.completions.averaged(self.ranks.standing)[:, None]

    def _hidden(self, values: np.ndarray) -> np.ndarray:
        """Each group's mean covariance, within a pattern, between s and `values` (completions, k)."""
        averaged = self.ranks.people.completions.averaged
        return self._mean(averaged(values.T * self.ranks.standing).T - averaged(values.T).T * self._standing)

    @cached_property
    def _information(self) -> np.ndarray:
        standing, variance = self.ranks.standing, standing_variance(self.ranks)
        return np.maximum(variance - self._hidden(standing[:, None]), LEAST_KNOWN * variance)

    @cached_property
    def weights(self) -> sparse.csr_array:
        """The mass (groups, completions)."""
        chances = self.ranks.people.completions.chances
        if chances is None:
            return self.by_pattern
        deviations = chances * self.ranks.standing - chances * self._standing
        tilt = self._mean(self._standing) / self._information
        return sparse.csr_array(self.by_pattern @ chances + (self.by_pattern * tilt) @ deviations)

    def by_row(self, values: np.ndarray) -> np.ndarray:
        """Pseudo-values (rows, k) with the groups' totals `weights @ values`. Their spread includes θ's."""
        people = self.ranks.people
        if people.completions.chances is None:
            return values[people.pattern]
        slopes = self._hidden(values) / self._information
        means = people.completions.averaged(values.T).T
        return means[people.pattern] + slopes[self.codes] * self._standing[people.pattern]

    def hidden_variance(self, marks: np.ndarray) -> np.ndarray:
        """What averaging over completions takes from the variance (groups, k) of the totals of 0/1 `marks`.

        It stands in for the error of the model that draws the blanks. Without it, a group would seem to be
        known better for having answered less. What a household left blank is one unknown for all its members.
        """
        people, sample = self.ranks.people, self.ranks.people.sample
        chances = people.completions.averaged(marks.T).T
        variances, design, groups = (chances * (1 - chances)).clip(0), sample.design, self.by_pattern.shape[0]
        if sample.household is None:
            shape = self.by_pattern.shape
            return (
                cross_tabulate(self.codes, people.pattern, design.mass * design.unit_mass, shape) @ variances
            )
        holder, group = sample.holders(self.codes)
        spreads = summing(holder, len(group), design.mass) @ np.sqrt(variances)[people.pattern]
        return summing(group, groups) @ spreads**2
