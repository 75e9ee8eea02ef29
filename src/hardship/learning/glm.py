"""Weighted logistic and linear regression with a ridge penalty, by Newton's method.

With the linear predictor η = offset + intercept + x·slopes and the mean μ(η), each step solves
(X′WX + ridge)·step = X′w(y − μ) − ridge·β, where W = w·dμ/dη. That is iteratively reweighted least squares
(McCullagh and Nelder, 1989, Generalized Linear Models, section 2.5).
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum

import numpy as np
from scipy import linalg, special

from hardship.learning.scores import log_loss

# Per unit of variance: too weak to move an ordinary fit, yet it keeps separated or collinear ones finite.
_FLOOR = 1e-9
_MOST_STEPS = 100
# From this many columns, a step costs far less than the curvature that steers it.
_WIDE = 20
_PENALTIES = 10 ** np.arange(0, 4.6, 0.5)
_FIRST_PENALTY = 100.0


class Family(Enum):
    LOGISTIC = "logistic"
    LINEAR = "linear"

    def mean(self, eta: np.ndarray) -> np.ndarray:
        return special.expit(eta) if self is Family.LOGISTIC else eta

    def link(self, mean: float, edge: float = 1e-9) -> float:
        """The η that gives `mean`; a probability is kept `edge` away from 0 and 1."""
        return float(special.logit(np.clip(mean, edge, 1 - edge))) if self is Family.LOGISTIC else mean

    def variance(self, mean: np.ndarray) -> np.ndarray:
        return mean * (1 - mean) if self is Family.LOGISTIC else np.ones_like(mean)

    def loss(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        """Each row's negative log-likelihood, up to a constant; a linear model's at unit variance."""
        if self is Family.LOGISTIC:
            return np.maximum(eta, 0) + np.log1p(np.exp(-np.abs(eta))) - y * eta
        return (y - eta) ** 2 / 2


@dataclass(frozen=True)
class Glm:
    family: Family
    intercept: float
    slopes: np.ndarray
    loglik: float
    """Weighted, without the penalty."""
    information: np.ndarray
    """The penalised information matrix (1 + k, 1 + k), intercept first: the bread of a sandwich."""
    separated: bool
    """Whether some slope is held back by the numerical floor alone, so that its size means nothing."""

    def log_odds(self, x: np.ndarray) -> np.ndarray:
        """The linear predictor."""
        return self.intercept + x @ self.slopes

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.family.mean(self.log_odds(x))


def fit_glm(
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray | None = None,
    *,
    family: Family = Family.LOGISTIC,
    ridge: float | np.ndarray = 0.0,
    intercept_ridge: float = 0.0,
    offset: np.ndarray | float = 0.0,
    start: np.ndarray | None = None,
) -> Glm:
    """Maximise Σ w·loglik − ½ Σ ridge·slope² − ½ intercept_ridge·intercept², for `x` (rows, k).

    A logistic `y` may be any share from 0 to 1. `ridge` is scikit-learn's 1/C or alpha, on the columns as
    given, and may differ by column. `start` is a guess at (intercept, *slopes). A constant column gets a
    slope of zero. Predictions leave the `offset` out.
    """
    y = np.asarray(y, float)
    weights = np.ones(len(y)) if weights is None else np.asarray(weights, float)
    total = weights.sum()
    z, centre, spread = _standardised(x, weights)
    floor = _FLOOR * min(total, 1.0)
    penalty = np.diag(np.append(0, np.broadcast_to(ridge, len(centre))) / spread**2 + floor)
    if intercept_ridge:
        intercept = np.append(1, -centre) / spread * z.any(0)
        penalty += intercept_ridge * np.outer(intercept, intercept)
    # A logistic loss is near 1 for each unit of weight; a linear one is in the target's squared units.
    scale = total if family is Family.LOGISTIC else weights @ (y - offset) ** 2 or total

    def evaluate(coefficients: np.ndarray) -> tuple[np.ndarray, float, float]:
        eta = z @ coefficients + offset
        loglik = -(weights @ family.loss(y, eta))
        return eta, loglik, loglik - coefficients @ penalty @ coefficients / 2

    beta = np.zeros(len(spread))
    if start is None:
        beta[0] = family.link(weights @ y / total) - np.mean(offset)
    else:
        beta = np.append(start[0] + centre @ start[1:], start[1:]) * spread * z.any(0)
    eta, loglik, objective = evaluate(beta)
    gain, fresh = np.inf, True
    for _ in range(_MOST_STEPS):
        fitted = family.mean(eta)
        if fresh:
            rooted = z * np.sqrt(weights * family.variance(fitted))[:, None]
            hessian = rooted.T @ rooted + penalty
            solve = _solver(hessian)
        gradient = (weights * (y - fitted)) @ z - penalty @ beta
        step = solve(gradient)
        earlier, gain = gain, step @ gradient
        for _ in range(40):
            eta, loglik, trial = evaluate(beta + step)
            if trial >= objective - 1e-13 * scale:
                break
            step /= 2
        beta, objective = beta + step, trial
        settled = gain < 1e-13 * scale
        if settled and fresh:
            break
        # An old curvature serves while the gains shrink fast. The last step always has its own.
        fresh = settled or len(beta) < _WIDE or gain > min(earlier / 10, 1e-2 * scale)

    # Under separation the likelihood is flat along the slopes' own direction, or along a part of it.
    held = np.abs(solve(floor * beta))[1:].max(initial=0) > 1e-4 or np.abs(step).max() > 0.1
    slopes = beta[1:] / spread[1:]
    back = np.diag(spread)
    back[0, 1:] = centre
    information, separated = back.T @ hessian @ back, bool(held) and family is Family.LOGISTIC
    return Glm(family, float(beta[0] - centre @ slopes), slopes, float(loglik), information, separated)


def fit_shifts(
    offset: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray | float = 1.0,
    group: np.ndarray | None = None,
    *,
    ridge: float = 0.0,
    start: float = 0.0,
    tolerance: float = 1e-6,
) -> np.ndarray:
    """Per group, what to add to the log-odds `offset` so that the probabilities fit `y`.

    This is a logistic regression on one indicator for each `group` (codes from 0; one group by default).
    Its information matrix is diagonal, so thousands of groups cost no more than one. With `ridge`, each shift
    has a normal prior of variance 1/ridge.
    """

    def totals(values: np.ndarray) -> np.ndarray:
        return values.sum(keepdims=True) if group is None else np.bincount(group, values)

    observed, odds = totals(weights * np.asarray(y, float)), np.exp(np.minimum(offset + start, 300))
    shifts = np.full(len(observed), start)
    for _ in range(_MOST_STEPS):
        spared = 1 / (1 + odds)
        expected = weights * (1 - spared)
        information = np.maximum(totals(expected * spared) + ridge, 1e-300)
        # Far from the solution, a full step overshoots.
        step = np.clip((observed - totals(expected) - ridge * shifts) / information, -1.5, 1.5)
        shifts += step
        if np.abs(step).max() < tolerance:
            break
        odds *= np.exp(step) if group is None else np.exp(step)[group]
    return shifts


def tune_ridge(
    x: np.ndarray,
    y: np.ndarray,
    fold: np.ndarray,
    weights: np.ndarray | None = None,
    *,
    relative: np.ndarray | float = 1.0,
    start: np.ndarray | None = None,
) -> tuple[Glm, np.ndarray]:
    """A logistic fit at the penalty with the least log loss over the folds, and the held-out probabilities.

    The penalty is on standardised slopes, times `relative` for each column. Each fold's fit is approximated
    by one Newton step from a fit to all rows, so the whole search costs one pass over `x`. `start` is a guess
    at that first fit. Weights should average about 1.
    """
    centre = np.average(x, 0, weights)
    variance = np.average((x - centre) ** 2, 0, weights)
    first = fit_glm(x, y, weights, ridge=_FIRST_PENALTY * relative * variance, start=start)
    eta, scale = first.log_odds(x), np.sqrt(np.maximum(variance, 1e-24))
    fitted = special.expit(eta)
    curvature = np.maximum(fitted * (1 - fitted), 1e-6)
    root = np.sqrt(curvature if weights is None else curvature * np.maximum(weights, 1e-100))
    # Newton's step is the least-squares fit of the working response `goal` on `rooted`.
    rooted = np.column_stack([np.ones(len(y)), (x - centre) / scale])
    rooted *= root[:, None]
    goal = root * (eta + (y - fitted) / curvature)
    folds = [(rows, rooted[rows]) for rows in (np.flatnonzero(fold == one) for one in np.unique(fold))]
    grams, crosses = [own.T @ own for _, own in folds], [goal[rows] @ own for rows, own in folds]
    gram, cross = np.sum(grams, axis=0), np.sum(crosses, axis=0)
    shape = np.append(1e-12, np.broadcast_to(relative, x.shape[1]))

    def solve(gram: np.ndarray, size: float, cross: np.ndarray) -> np.ndarray:
        penalised = gram.copy()
        penalised.flat[:: len(gram) + 1] += size * shape
        return _solver(penalised.T)(cross)

    held_out = np.empty((len(y), len(_PENALTIES)))
    for (rows, own), own_gram, own_cross in zip(folds, grams, crosses, strict=True):
        rest = gram - own_gram
        steps = [solve(rest, size, cross - own_cross) for size in _PENALTIES]
        held_out[rows] = special.expit(own @ np.array(steps).T / root[rows, None])
    best = int(np.argmin([log_loss(y, column, weights) for column in held_out.T]))
    step = solve(gram, _PENALTIES[best], cross)
    slopes = np.where(variance > 1e-24, step[1:] / scale, 0)
    start = np.append(step[0] - centre @ slopes, slopes)
    fit = fit_glm(x, y, weights, ridge=_PENALTIES[best] * relative * variance, start=start)
    return fit, held_out[:, best]


def _standardised(x: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A column of ones and `x` at unit variance, with its centre (k,) and the spreads (1 + k,)."""
    centre = weights @ x / weights.sum()
    z = np.empty((len(x), x.shape[1] + 1), order="F")
    z[:, 0] = 1
    np.subtract(x, centre, out=z[:, 1:])
    spread = np.sqrt(np.einsum("i,ij,ij->j", weights, z, z) / weights.sum())
    constant = spread <= 1e-12 * np.abs(np.append(0, centre))
    spread[constant] = 1
    z *= ~constant / spread
    return z, centre, spread


def _solver(hessian: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    # LAPACK itself, as SciPy's checks take longer than a small system does.
    factor, failed = linalg.lapack.dpotrf(hessian, clean=False)
    if failed:
        return lambda gradient: linalg.lstsq(hessian, gradient, cond=1e-13, check_finite=False)[0]
    return lambda gradient: linalg.lapack.dpotrs(factor, gradient)[0]
