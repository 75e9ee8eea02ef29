"""Networks from plain logistic regressions, on edges that are given."""

import numpy as np
from scipy.special import logit

from hardship.network.field import Field
from hardship.network.path import logistic
from hardship.network.regressors import Regressors
from hardship.network.sample import Patterns


def regressions(patterns: Patterns, mass: np.ndarray, included: np.ndarray, ridge: float) -> Field:
    """Each item's logistic regression on those that its row of `included` (p, p) marks; not symmetric."""
    regressors = Regressors.of(patterns.values, patterns.covariates)
    coefficients = np.zeros((len(included), len(regressors.columns)))
    for j, outcome in enumerate(regressors.columns[regressors.free :]):
        cases = np.einsum("i,i", mass, outcome)
        if min(cases, mass.sum() - cases) > 1e-6:
            coefficients[j] = logistic(regressors, outcome, mass, included[j], ridge)
        else:
            coefficients[j, 0] = logit((cases + 0.5) / (mass.sum() + 1))
    return Field(coefficients[:, 0], coefficients[:, regressors.free :], coefficients[:, 1 : regressors.free])


def without_lasso(patterns: Patterns, mass: np.ndarray, edges: np.ndarray, ridge: float) -> Field:
    """The network on the given `edges` (p, p), each the mean of its two slopes."""
    apart = regressions(patterns, mass, edges, ridge)
    averaged = Field(apart.thresholds, (apart.weights + apart.weights.T) / 2, apart.effects)
    return averaged.recalibrated(patterns, mass)
