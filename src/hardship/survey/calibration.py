"""Calibration of weights to known totals (Deville and Särndal 1992; `calibrate` in R's survey).

Weights d become d·g, with g = F(x′λ) and λ such that Σ d·g·x meets the totals. F is exp for raking and 1 + u
for linear calibration, cut off at any bounds. With one margin, both are post-stratification. The totals have
no error, so an estimate's variance is that of the residuals from a regression of its scores on x.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from hardship.survey.replicates import Replicates, row_blocks

_MOST_STEPS, _TOLERANCE = 100, 1e-12
# Published totals are rounded, so two margins may disagree by this much.
ROUNDING = 1e-4


class Unmet(Exception):
    """No weights meet all totals. `total` is the one that is missed most."""

    def __init__(self, total: int, reached: float, replicate: int | None = None):
        super().__init__(total, reached, replicate)
        self.total, self.reached, self.replicate = total, reached, replicate


def _gram(x: sparse.csr_array, weights: np.ndarray) -> np.ndarray:
    return (x.T @ (x * weights[:, None])).toarray()


def _inverse(gram: np.ndarray) -> np.ndarray:
    """A generalised one: every margin adds up to everyone, so the columns of x depend on each other."""
    roots = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    return np.linalg.pinv(gram / np.outer(roots, roots), 1e-11, hermitian=True) / np.outer(roots, roots)


@dataclass(frozen=True)
class Calibrator:
    """Rows with the same x form a *pattern*, and get the same g."""

    x: sparse.csr_array
    """(patterns, totals)."""
    is_raking: bool = True
    bounds: tuple[float, float] = (-np.inf, np.inf)

    def _at(self, u: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """F(u), its derivative, and its integral, which the totals' dual problem minimises."""
        if self.is_raking:
            low, high = np.log(np.clip(self.bounds, 1e-30, 1e30))
            factors = np.exp(inner := u.clip(low, high))
            return factors, factors * (inner == u), factors * (1 + u - inner)
        factors = (1 + u).clip(*self.bounds)
        return factors, 1.0 * (factors == 1 + u), factors * (1 + u - factors / 2)

    def reconciled(self, weights: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """The nearest totals that do not contradict each other."""
        gram = _gram(self.x, weights)
        nearest = gram @ (_inverse(gram) @ totals)
        misses = np.abs(nearest - totals) / np.maximum(np.abs(totals), 1e-300) * (totals != 0)
        if misses.max() > ROUNDING:
            raise Unmet(int(misses.argmax()), float(nearest[misses.argmax()]))
        return nearest

    def factors(self, weights: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """Each pattern's g, by Newton's method with halved steps."""
        x, u = self.x, np.zeros(len(weights))
        sizes = np.maximum(np.abs(totals), abs(x).T @ np.abs(weights)).clip(1e-300)
        # The ridge lets a step be taken where columns depend on each other, or all their rows are at a bound.
        squares = x.power(2).T @ np.abs(weights)
        ridge = np.diag(np.where(squares > 0, squares, 1)) * 1e-9
        if (is_empty := (squares == 0) & (totals != 0)).any():
            raise Unmet(int(is_empty.argmax()), 0)
        factors, slopes, integrals = self._at(u)
        for _ in range(_MOST_STEPS):
            gaps = totals - x.T @ (weights * factors)
            if (miss := np.abs(gaps / sizes).max()) < _TOLERANCE:
                return factors
            step = np.linalg.solve(_gram(x, np.abs(weights) * slopes) + ridge, gaps)
            before, moved = weights @ integrals, x @ step
            for length in 0.5 ** np.arange(50):
                factors, slopes, integrals = self._at(u + length * moved)
                if weights @ integrals - length * step @ totals <= before + 1e-13 * abs(before):
                    break
            u += length * moved
        if miss < 1e-8:
            return factors
        worst = int(np.abs(gaps / sizes).argmax())
        raise Unmet(worst, float(totals[worst] - gaps[worst]))

    def replicates(
        self, replicates: Replicates, weights: np.ndarray, pattern: np.ndarray, factors: np.ndarray
    ) -> None:
        """Calibrate every replicate as the sample was, in place. `weights` (rows) are those from before."""
        changes, patterns = replicates.changes, len(factors)
        by_pattern = np.bincount(pattern, weights, patterns)
        totals = self.x.T @ (by_pattern * factors)
        for block in row_blocks(len(replicates), patterns // 8):
            part = replace(replicates, changes=changes[:, block], scales=replicates.scales[block])
            gains = by_pattern + part.shifts(weights[:, None], pattern, patterns)[:, :, 0]
            gains[np.abs(gains) < 1e-11 * by_pattern] = 0
            for r, own in enumerate(gains):
                try:
                    own[:] = self.factors(own, totals) / factors
                except Unmet as fault:
                    raise Unmet(fault.total, fault.reached, block.start + r) from None
            for rows in row_blocks(*part.changes.shape):
                part.changes[rows] = (1 + part.changes[rows].astype(float)) * gains.T[pattern[rows]] - 1


@dataclass(frozen=True)
class Calibration:
    """What the variance needs. All but `row` describe the whole sample: rows that were left out later, or
    that lie outside a domain, have scores of zero but still have residuals."""

    x: sparse.csr_array
    factors: np.ndarray
    """Per pattern, g; 1 where the weights came calibrated."""
    pattern: np.ndarray
    weights: np.ndarray
    """Per row, d·g."""
    period: np.ndarray
    row: np.ndarray
    """Per row in use, its position in the whole sample."""

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, row=self.row[rows])

    @cached_property
    def _inverse(self) -> np.ndarray:
        before = np.bincount(self.pattern, self.weights, len(self.factors)) / self.factors
        return _inverse(_gram(self.x, before))

    def regressors(self, pattern: np.ndarray) -> sparse.csr_array:
        """x/g. Its product with weighted scores is Σ d·x·score."""
        return sparse.csr_array(self.x * (1 / self.factors)[:, None])[pattern]

    def slopes(self, products: np.ndarray) -> np.ndarray:
        """The regression's slopes (totals, k), from Σ d·x·score (totals, k)."""
        return self._inverse @ products

    def totals(
        self, unit: np.ndarray, units: int, rows: np.ndarray | slice = slice(None)
    ) -> sparse.csr_array:
        """Σ d·g·x (units, totals), for the unit of each of some `rows` of the whole sample."""
        places = unit, self.pattern[rows]
        return sparse.csr_array((self.weights[rows], places), (units, len(self.factors))) @ self.x

    def adjusted(self, drawn: np.ndarray) -> np.ndarray:
        """A bootstrap's factors on the whole sample, after one linear step back towards the totals."""
        gaps = self.x.T @ np.bincount(self.pattern, self.weights * (1 - drawn), len(self.factors))
        return drawn * (1 + self.x @ self.slopes(gaps) / self.factors).clip(0)[self.pattern]
