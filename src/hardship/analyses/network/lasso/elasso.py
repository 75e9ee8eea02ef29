"""eLasso on arrays: one lasso regression a node, chosen by the extended BIC, joined into a graph."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hardship.analyses.network.lasso.path import POINTS, THOROUGH, Paths, Problems, Search, cold_starts
from hardship.analyses.network.lasso.regressors import Regressors


@dataclass(frozen=True)
class Regressions:
    """One logistic regression an outcome. Row j of `slopes` (t, p) and `effects` (t, c) predicts outcome j.

    An outcome that was set aside has no slopes, and the log-odds of its smoothed prevalence as threshold.
    Under several weights, each array has a first axis for them.
    """

    thresholds: np.ndarray
    effects: np.ndarray
    slopes: np.ndarray
    fitted: np.ndarray
    penalties: np.ndarray
    criteria: np.ndarray

    def edges(self, rule: str = "and") -> np.ndarray:
        """The symmetric weights (p, p): the mean of the two slopes, where the rule keeps the edge."""
        mean = (self.slopes + self.slopes.mT) / 2
        return mean if rule == "or" else np.where((self.slopes != 0) & (self.slopes.mT != 0), mean, 0.0)


@dataclass(frozen=True)
class Lassos:
    """Each outcome's path, with its criterion's cost (t, g) of a slope at each γ."""

    paths: Paths
    costs: np.ndarray
    free: int
    rows: np.ndarray

    def select(self, gamma: int = 0) -> Regressions:
        """The regressions that the γ at this position chose."""
        return self._regressions(self.paths.picks[..., gamma, :], self.paths.picked[..., gamma], gamma)

    def at(self, points: np.ndarray | int, gamma: int = 0) -> Regressions:
        places = np.arange(len(self.costs)), points
        return self._regressions(self.paths.coefficients[places], self.paths.points[places], gamma)

    def _regressions(self, coefficients: np.ndarray, found: np.ndarray, gamma: int) -> Regressions:
        slopes, fitted = coefficients[..., self.free :], self.paths.lengths > 0
        criteria = found["deviance"] + self.costs[..., gamma] * np.count_nonzero(slopes, axis=-1)
        penalties, criteria = np.where(fitted, [found["penalty"] / self.rows, criteria], np.nan)
        effects = coefficients[..., 1 : self.free]
        return Regressions(coefficients[..., 0], effects, slopes, fitted, penalties, criteria)

    @property
    def starts(self) -> np.ndarray:
        """The first and the chosen points (t, 2, P), from which a resample's fit is quicker."""
        return np.stack([self.paths.coefficients[:, 0], self.paths.picks[:, 0]], axis=1)


def varying(ones: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Whether a column with these `ones` among its `rows` holds its rarer value more than once."""
    return np.minimum(ones, rows - ones) > 1 + 1e-9


def fit_lassos(
    regressors: Regressors,
    weights: np.ndarray,
    gammas: Sequence[float] = (0.25,),
    *,
    counts: np.ndarray | None = None,
    design_effects: np.ndarray | float = 1.0,
    allowed: np.ndarray | bool = True,
    set_aside: np.ndarray | None = None,
    points: np.ndarray | None = None,
    starts: np.ndarray | None = None,
    whole: float = 0.0,
    search: Search = THOROUGH,
    threads: int = 1,
) -> Lassos:
    """Regress each outcome on the predictors, and choose a point for each γ.

    `weights` (…, m) sum to the number of rows, and `counts` are the unweighted rows, if they differ. An
    outcome's design effect d turns eBIC into −2ℓ/d + J·ln(n/d) + 2γJ·ln q. `allowed` (t, p) marks the slopes
    that may be non-zero, and `set_aside` (…, p) further items to treat as constant. `points` (t) are chosen
    in the place of eBIC's, as far as each path goes. For the rest, see `Problems`.
    """
    rows, cases, ones = totals = regressors.totals(weights)
    plain = totals if counts is None or counts is weights else regressors.totals(counts)
    fitted, usable = varying(plain[1], plain[0]), varying(plain[2], plain[0][..., None]) & allowed
    if regressors.outcomes is None:
        usable &= ~np.eye(cases.shape[-1], dtype=bool)
    if set_aside is not None:
        fitted, usable = fitted & ~set_aside, usable & ~set_aside[..., None, :]
    size, divisor = regressors.shape[1], np.maximum(rows, 1e-300)
    scales, share = np.zeros((*cases.shape, size)), ones / divisor[..., None]
    scales[..., regressors.free :] = np.where(usable, np.sqrt(np.abs(share * (1 - share))), np.inf)

    candidates = np.maximum(usable.sum(axis=-1), 1)
    bic = np.log(np.maximum(rows / design_effects, 2.0))[..., None]
    costs = np.asarray(design_effects)[..., None] * (bic + 2 * np.log(candidates)[..., None] * gammas)
    guesses = cold_starts(rows, cases, fitted, size)
    if starts is not None:
        # Without covariates, the cold start is the first point itself.
        warm = slice(regressors.free == 1, 2)
        np.copyto(guesses[..., warm, :], starts[:, warm], where=fitted[..., None, None])
    problems = Problems(
        weights,
        scales,
        ratios=np.where(rows < candidates, 1e-2, 1e-4) ** (1 / (POINTS - 1)),
        lengths=fitted * (POINTS if points is None else points + 1),
        # With slopes for free, the last point wins.
        costs=costs if points is None else 0 * costs,
        starts=guesses,
        offsets=np.zeros(scales.shape),
        search=search,
        whole=whole,
    )
    return Lassos(Paths.of(regressors, problems, threads), costs, regressors.free, divisor)
