"""Networks from plain logistic regressions, on edges that are given."""

import numpy as np

from hardship.analyses.network.data.responses import Patterns
from hardship.analyses.network.estimation.field import Field
from hardship.analyses.network.lasso.path import EXACT, logistic


def regressions(
    patterns: Patterns,
    mass: np.ndarray,
    included: np.ndarray,
    ridge: float,
    start: Field | None = None,
    tolerance: float = EXACT,
) -> Field:
    """Each item's logistic regression on those that its row of `included` (p, p) marks; not symmetric."""
    guess = None if start is None else start.coefficients
    return Field.of(logistic(patterns.regressors, mass, included, ridge, guess, tolerance))


def without_lasso(
    patterns: Patterns,
    mass: np.ndarray,
    edges: np.ndarray,
    ridge: float,
    start: Field | None = None,
    tolerance: float = EXACT,
) -> Field:
    """The network on the given `edges` (p, p), each the mean of its two slopes."""
    apart = regressions(patterns, mass, edges, ridge, start, tolerance)
    averaged = Field(apart.thresholds, (apart.weights + apart.weights.mT) / 2, apart.effects)
    return averaged.recalibrated(patterns, mass, max(tolerance, 1e-7))
