"""Weighted logistic regression by Newton's method."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg, special

# Per unit of variance: too weak to move an ordinary fit, yet it keeps separated or collinear ones finite.
_FLOOR = 1e-9
_MOST_STEPS = 100
# From this many columns, a step costs far less than the curvature that steers it.
_WIDE = 20


@dataclass(frozen=True)
class Logistic:
    intercept: float
    slopes: np.ndarray
    loglik: float
    """Weighted, without the penalty."""
    information: np.ndarray
    """The penalised information matrix (1 + k, 1 + k), intercept first: the bread of a sandwich."""
    separated: bool
    """Whether some slope is held back by the numerical floor alone, so that its size means nothing."""

    def log_odds(self, x: np.ndarray) -> np.ndarray:
        return self.intercept + x @ self.slopes

    def predict(self, x: np.ndarray) -> np.ndarray:
        return special.expit(self.log_odds(x))


def fit_logistic(
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray | None = None,
    *,
    ridge: float | np.ndarray = 0.0,
    offset: np.ndarray | float = 0.0,
    start: np.ndarray | None = None,
) -> Logistic:
    """Maximise Σ w·loglik − ½ Σ ridge·slope², with a free intercept, for `x` (rows, k) and `y` in 0 to 1.

    `ridge` is scikit-learn's 1/C, on the columns as given, and may differ by column. `start` is a guess at
    (intercept, *slopes). A constant column gets a slope of zero. Predictions leave the `offset` out.
    """
    y = np.asarray(y, float)
    weights = np.ones(len(y)) if weights is None else np.asarray(weights, float)
    total = weights.sum()
    z, centre, spread = _standardised(x, weights)
    floor = _FLOOR * min(total, 1.0)
    penalty = np.append(0, np.broadcast_to(ridge, len(centre))) / spread**2 + floor

    def evaluate(coefficients: np.ndarray) -> tuple[np.ndarray, float, float]:
        eta = z @ coefficients + offset
        loglik = weights @ (y * eta - np.maximum(eta, 0) - np.log1p(np.exp(-np.abs(eta))))
        return eta, loglik, loglik - penalty @ coefficients**2 / 2

    beta = np.zeros(len(spread))
    if start is None:
        beta[0] = special.logit(np.clip(weights @ y / total, 1e-9, 1 - 1e-9)) - np.mean(offset)
    else:
        beta = np.append(start[0] + centre @ start[1:], start[1:]) * spread * z.any(0)
    eta, loglik, objective = evaluate(beta)
    gain, fresh = np.inf, True
    for _ in range(_MOST_STEPS):
        fitted = special.expit(eta)
        if fresh:
            rooted = z * np.sqrt(weights * fitted * (1 - fitted))[:, None]
            hessian = rooted.T @ rooted + np.diag(penalty)
            solve = _solver(hessian)
        gradient = (weights * (y - fitted)) @ z - penalty * beta
        step = solve(gradient)
        earlier, gain = gain, step @ gradient
        for _ in range(40):
            eta, loglik, trial = evaluate(beta + step)
            if trial >= objective - 1e-13 * total:
                break
            step /= 2
        beta, objective = beta + step, trial
        settled = gain < 1e-13 * total
        if settled and fresh:
            break
        # An old curvature serves while the gains shrink fast. The last step always has its own.
        fresh = settled or len(beta) < _WIDE or gain > min(earlier / 10, 1e-2 * total)

    # Under separation the likelihood is flat along the slopes' own direction, or along a part of it.
    held = np.abs(solve(floor * beta))[1:].max(initial=0) > 1e-4 or np.abs(step).max() > 0.1
    slopes = beta[1:] / spread[1:]
    back = np.diag(spread)
    back[0, 1:] = centre
    return Logistic(
        float(beta[0] - centre @ slopes), slopes, float(loglik), back.T @ hessian @ back, bool(held)
    )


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
    try:
        return partial(linalg.cho_solve, linalg.cho_factor(hessian, check_finite=False), check_finite=False)
    except linalg.LinAlgError:
        return lambda gradient: linalg.lstsq(hessian, gradient, cond=1e-13, check_finite=False)[0]
