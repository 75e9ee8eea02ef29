"""The parameters of a network, and each item's chance given all the others."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from hardship.analyses.network.data.responses import Patterns
from hardship.analyses.network.lasso.path import logistic
from hardship.compute.kernel import kernel

_HAIR = 0.01


@kernel
def _energies(
    values: np.ndarray, profile: np.ndarray, tendencies: np.ndarray, weights: np.ndarray, energies: np.ndarray
) -> None:
    """Sums over each row's ones alone."""
    ones = np.empty(values.shape[1] + 1, np.uint32)
    for i in range(len(values)):
        count, total = 0, 0.0
        for j in range(values.shape[1]):
            ones[count] = j
            count += values[i, j]
        for a in range(count):
            total += tendencies[profile[i], ones[a]]
            for b in range(a):
                total += weights[ones[a], ones[b]]
        energies[i] = total


def energies(
    values: np.ndarray, profile: np.ndarray, tendencies: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The exponent (m) of each complete row of `values` (m, p), under its `profile`'s `tendencies` (s, p)."""
    found = np.empty(len(values))
    values, profile, tendencies, weights = map(np.ascontiguousarray, (values, profile, tendencies, weights))
    _energies(values, profile, tendencies, weights, found)
    return found


@dataclass(frozen=True)
class Field:
    """P(x | z) ∝ exp(Σ_j (thresholds_j + effects_j·z)·x_j + Σ_{j<k} weights_jk·x_j·x_k), x in {0, 1}.

    Shapes are (p), (p, p) and (p, c). Each edge counts once. The networks of several resamples share a
    field, with a first axis for them.
    """

    thresholds: np.ndarray
    weights: np.ndarray
    effects: np.ndarray

    @classmethod
    def of(cls, coefficients: np.ndarray) -> "Field":
        free = coefficients.shape[-1] - coefficients.shape[-2]
        return cls(coefficients[..., 0], coefficients[..., free:], coefficients[..., 1:free])

    @property
    def coefficients(self) -> np.ndarray:
        """A row (p, P) for each item's regression, in the order of `Regressors`."""
        return np.concatenate([self.thresholds[..., None], self.effects, self.weights], axis=-1)

    def tendencies(self, profiles: np.ndarray) -> np.ndarray:
        """Each item's log-odds (s, p) under each background, when a household has no other problem."""
        return self.thresholds + profiles @ self.effects.T

    def log_odds(self, patterns: Patterns) -> np.ndarray:
        """Each item's log-odds (m, p) given the others, all known. Row j of `weights` predicts j."""
        return (
            self.tendencies(patterns.profiles)[patterns.profile]
            + patterns.values.astype(float) @ self.weights.T
        )

    def energy(self, patterns: Patterns) -> np.ndarray:
        """The exponent (m) of each complete pattern."""
        return energies(patterns.values, patterns.profile, self.tendencies(patterns.profiles), self.weights)

    def recalibrated(self, patterns: Patterns, mass: np.ndarray, tolerance: float = 1e-7) -> "Field":
        """With thresholds under which each item's mean chance given the others is its prevalence."""
        regressors, given = patterns.regressors, self.coefficients
        no_slopes = np.zeros((given.shape[-2], given.shape[-1] - 1), bool)
        shift = logistic(regressors, mass, no_slopes, 0.0, np.zeros(1), tolerance, given)[..., 0]
        # An item that is constant has no regression. Its others are taken at their means.
        shares = prevalence(patterns, mass)
        constant = logit(shares) - (self.weights * shares[..., None, :]).sum(axis=-1)
        varies = np.minimum(shares, 1 - shares) * (mass.sum(axis=-1, keepdims=True) + 1) > 1.001 * _HAIR
        return replace(self, thresholds=np.where(varies, self.thresholds + shift, constant))


def prevalence(patterns: Patterns, mass: np.ndarray) -> np.ndarray:
    """Weighted shares (…, p) in complete patterns, a hair away from 0 and 1 so that log-odds are finite."""
    rows, cases, _ = patterns.regressors.totals(mass)
    return np.clip(cases / rows, _HAIR / (rows + 1), 1 - _HAIR / (rows + 1))
