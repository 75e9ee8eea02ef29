"""How well a ranking finds those in need when only a share of all households can be helped.

Households are taken from the highest score down, until their weight is as near the budget as whole households
allow. A lottery, drawn from the seed, orders those with equal scores, and does not part housemates.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hardship.compute.parallel import generator
from hardship.learning.scores import Weights, given, mean, ratio


@dataclass(frozen=True, eq=False)
class Ranking:
    """Rows by falling `score`. With scores 1, 3, 1, 0 and a budget of a half, the 3 is selected, and each 1
    has a chance of a half."""

    score: np.ndarray
    weights: Weights
    seed: int
    household: np.ndarray | None = None
    """Codes from zero, where a household may have several rows."""

    @cached_property
    def order(self) -> np.ndarray:
        """The row numbers from first to last."""
        rng = generator(self.seed, "ties")
        if self.household is None:
            drawn = rng.permutation(len(self.score))
        else:
            drawn = np.argsort(rng.permutation(self.household.max(initial=0) + 1)[self.household])
        return drawn[np.argsort(-self.score[drawn], kind="stable")]

    @cached_property
    def _ahead(self) -> np.ndarray:
        """Per row, the share of all weight before the middle of its own. Tied housemates are one."""
        weights, ahead = given(self.weights, self.score)[self.order], np.empty(len(self.score))
        starts = np.ones(len(weights), bool)
        if self.household is not None:
            score, household = self.score[self.order], self.household[self.order]
            starts[1:] = (score[1:] != score[:-1]) | (household[1:] != household[:-1])
        block = np.cumsum(starts) - 1
        weights = np.bincount(block, weights)
        ahead[self.order] = ((np.cumsum(weights) - weights / 2) / weights.sum())[block]
        return ahead.round(12)

    def selected(self, budget: float) -> np.ndarray:
        """Whether each row is in the top `budget` share. A larger budget never drops a row."""
        return self._ahead < budget

    def marginal(self, budget: float) -> np.ndarray:
        """The rows around the end of the budget, who would gain or lose their place in another sample."""
        distance = np.abs(self._ahead - budget)
        return distance <= max(min(budget, 1 - budget) / 4, distance.min())

    @cached_property
    def _ties(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's set of equal scores, from the highest, and each set's weight."""
        place = np.unique(-self.score, return_inverse=True)[1]
        return place, np.bincount(place, given(self.weights, self.score))

    def chances(self, budget: float) -> np.ndarray:
        """The lottery's expected outcome, from 0 to 1, for rows that each stand for many like households."""
        place, mass = self._ties
        left = budget * mass.sum() - (np.cumsum(mass) - mass)
        return np.clip(np.divide(left, mass, out=(left > 0).astype(float), where=mass > 0), 0, 1)[place]


def evaluate(
    need: np.ndarray,
    selected: np.ndarray,
    weights: Weights = None,
    *,
    counts: np.ndarray | None = None,
) -> dict[str, float]:
    """One row of a targeting table, for `need` and `selected` that are yes/no or chances.

    `share` is the weighted share selected, `reach` is P(selected | need), which is one less the exclusion
    error, and `precision` is P(need | selected), one less the inclusion error. The rest are unweighted: sums
    of `counts` (1 a row by default), and the fewest on either side of each rate.
    """
    whole = counts is None and need.dtype == selected.dtype == bool
    need, selected = np.asarray(need, float), np.asarray(selected, float)
    reached = need * selected
    cells = np.array([reached, selected - reached, need - reached, 1 - selected - need + reached])
    hits, alarms, misses, spared = cells @ given(weights, need)
    n = (cells @ given(counts, need)).astype(int if whole else float)
    return {
        "selected": n[0] + n[1],
        "reached": n[0],
        "missed": n[2],
        "share": ratio(hits + alarms, hits + alarms + misses + spared),
        "reach": ratio(hits, hits + misses),
        "precision": ratio(hits, hits + alarms),
        "n_need": n[0] + n[2],
        "n_rows": n.sum(),
        "n_selection_households": min(n[0] + n[1], n[2] + n[3]),
        "n_reach_households": min(n[0], n[2]),
        "n_precision_households": min(n[0], n[1]),
    }


class Roc(NamedTuple):
    """Point i flags the scores at or above `thresholds[i]`. The first flags nobody, the last everybody."""

    false_alarm: np.ndarray
    sensitivity: np.ndarray
    thresholds: np.ndarray
    place: np.ndarray
    """Per row, the last point that does not flag it."""

    @property
    def auc(self) -> float:
        """The chance that a case scores above a non-case, with ties counting half."""
        return float(np.trapezoid(self.sensitivity, self.false_alarm)) if len(self.place) else np.nan


def roc(truth: np.ndarray, score: np.ndarray, weights: Weights = None) -> Roc:
    weights = given(weights, truth)
    negated, place = np.unique(-score, return_inverse=True)
    shares = []
    for members in (truth == 0, truth != 0):
        flagged = np.append(0, np.cumsum(np.bincount(place, weights * members, len(negated))))
        shares.append(flagged / flagged[-1] if flagged[-1] > 0 else np.full(len(flagged), np.nan))
    return Roc(shares[0], shares[1], np.append(np.inf, -negated), place)


def auc(truth: np.ndarray, score: np.ndarray, weights: Weights = None) -> float:
    """The weighted area under the ROC curve; NaN without cases or without non-cases."""
    return roc(truth, score, weights).auc


def auc_influence(truth: np.ndarray, score: np.ndarray, weights: Weights = None) -> tuple[float, np.ndarray]:
    """The AUC, and values per row whose weighted mean has the AUC's sampling variance.

    A case's placement is the share of non-cases below it, and a non-case's the share of cases above it. Its
    influence is (placement − AUC) / the share of its class (DeLong, DeLong and Clarke-Pearson, 1988).
    """
    curve, share = roc(truth, score, weights), mean(truth != 0, weights)
    if np.isnan(area := curve.auc):
        return area, np.zeros(len(truth))
    others, cases = (((rate[1:] + rate[:-1]) / 2)[curve.place] for rate in curve[:2])
    return area, np.where(truth != 0, (1 - others - area) / share, (cases - area) / (1 - share))
