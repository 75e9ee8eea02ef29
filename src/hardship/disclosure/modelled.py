"""The rule for estimates of small areas, which rest on a model and on the area's population."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hardship.options import DisclosureOptions

POPULATION_FACTOR = 5
"""An area needs this many times the threshold in households."""


@dataclass(frozen=True, eq=False)
class Populations:
    """Nested areas, numbered in a row from the finest level to the coarsest."""

    levels: Sequence[np.ndarray]
    """For each level, the group of every area of the finest."""
    households: np.ndarray
    """By number, in the census."""
    fewest: np.ndarray
    """Where the survey covers so much of an area that its estimate is nearly a count: the sampled households
    on the smaller side of the rate. Elsewhere infinite."""
    incomes: np.ndarray
    top_two_share: np.ndarray
    """By area of the finest level: its estimated total, and the part that two sampled households hold. Their
    incomes enter the estimate as they are."""

    def _is_dominated(self, groups: np.ndarray, policy: DisclosureOptions) -> np.ndarray:
        """By group of areas. Its two largest households lie in at most two of them."""
        held = self.incomes * self.top_two_share
        order = np.lexsort((-held, groups))
        is_top = np.arange(len(order)) - np.searchsorted(groups[order], groups[order]) < 2
        top_two = np.bincount(groups[order], held[order] * is_top)
        return top_two > policy.dominance * np.bincount(groups, self.incomes)

    def withheld(self, policy: DisclosureOptions) -> np.ndarray:
        """(2, number): the areas whose rates are withheld, and those whose amounts are."""
        least = POPULATION_FACTOR * policy.min_households if policy.min_households > 1 else 0
        small = (self.households < least) | (self.fewest < policy.min_households * bool(least))
        rates = self._covered(small, least, 1.0, policy)
        dominated = np.concatenate([self._is_dominated(codes, policy) for codes in self.levels])
        return np.array(
            [rates, self._covered(rates | (dominated & bool(least)), least, policy.dominance, policy)]
        )

    def _covered(
        self, hidden: np.ndarray, least: int, dominance: float, policy: DisclosureOptions
    ) -> np.ndarray:
        """Estimates add up, so a larger area's figure less those of its other areas would give
        back one that is withheld. Its smallest other areas go too, until the withheld ones are several,
        large enough together and not dominated; if that cannot be, so does its own figure."""
        if not (policy.secondary and hidden.any()):
            return hidden
        starts = np.cumsum([0, *(codes.max() + 1 for codes in self.levels)])
        above = np.array([codes + start for codes, start in zip(self.levels, starts, strict=False)])
        # What is withheld of a larger area must not be the sum of its parts.
        hidden[above[0]] |= hidden[above].any(axis=0)
        rising = np.argsort(self.households[above[0]], kind="stable")
        for level in range(1, len(above)):
            # An area within a smaller figure that is released adds nothing to what this one leaves over.
            is_left = hidden[above[:level]].all(axis=0)
            for group in np.unique(above[level, is_left]):
                own = rising[above[level, rising] == group]
                gone, others = own[is_left[own]], own[~is_left[own]]
                together = self.households[gone].sum() + np.append(0, self.households[others].cumsum())
                incomes = self.incomes[gone].sum() + np.append(0, self.incomes[others].cumsum())
                top_two = np.sort(self.incomes[gone] * self.top_two_share[gone])[-2:].sum()
                is_safe = (together >= least) & (top_two <= dominance * incomes)
                enough = np.flatnonzero(is_safe & (len(gone) + np.arange(len(together)) > 1))
                if len(enough):
                    hidden[above[:level, others[: enough[0]]]] = True
                else:
                    hidden[above[: level + 1, own]] = True
        return hidden
