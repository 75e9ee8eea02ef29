"""The sandwich covariance of a fit, and of whatever is computed from its parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hardship.dynamics.fitting.estimate import Fit
from hardship.dynamics.fitting.histories import Histories
from hardship.dynamics.inference.variance import Values, moments
from hardship.survey.design import Design

_STEP = 1e-6
# The share of the complete-data information below which the data say nothing about a direction.
_UNIDENTIFIED = 1e-5

Function = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Inference:
    fit: Fit
    design: Design
    """Of the whole panel: a group is a domain of it."""

    @cached_property
    def free(self) -> np.ndarray:
        return self.fit.likelihood.free(self.fit.theta)

    @cached_property
    def _own_design(self) -> Design:
        households = self.fit.sample.histories.households
        return self.design if len(households) == len(self.design) else self.design.take(households)

    @property
    def degrees_of_freedom(self) -> int:
        return self._own_design.degrees_of_freedom

    @property
    def effective_share(self) -> float:
        """Kish's effective sample size over the actual one."""
        return self._own_design.effective_size / self.fit.sample.units

    def jacobian(self, function: Function, *, central: bool = False) -> np.ndarray:
        """(values, free parameters), by finite differences."""
        theta = self.fit.theta
        here, columns = None if central else function(theta).ravel(), []
        for position in self.free:
            step = np.zeros(len(theta))
            step[position] = _STEP
            behind = function(theta - step).ravel() if here is None else here
            columns.append((function(theta + step).ravel() - behind) / (_STEP * (1 + central)))
        return np.column_stack(columns)

    @cached_property
    def _unit(self) -> np.ndarray:
        return self.fit.likelihood.curvature(self.fit.point)[self.free] ** -0.5

    @cached_property
    def _spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the observed information, in units of the complete-data information."""
        hessian = self.jacobian(lambda theta: self.fit.likelihood.at(theta).gradient[self.free], central=True)
        values, vectors = np.linalg.eigh(-(hessian + hessian.T) / 2 * np.outer(self._unit, self._unit))
        return values, vectors * self._unit[:, None]

    @cached_property
    def inverse_information(self) -> np.ndarray:
        values, vectors = self._spectrum
        known = values > _UNIDENTIFIED
        return vectors[:, known] / values[known] @ vectors[:, known].T

    def undetermined(self, jacobian: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """Which values move along a direction in which the likelihood is flat."""
        values, vectors = self._spectrum
        drift = ((jacobian @ vectors[:, values <= _UNIDENTIFIED]) ** 2).sum(1)
        return drift > 0.01 * np.nan_to_num(variance) + 1e-12

    def values(
        self, width: int, of: Callable[[Histories, np.ndarray, np.ndarray], np.ndarray], work: int = 0
    ) -> Values:
        """`of(histories, their posterior pairs, their scores)`, on the scale of the fit's own weights."""
        fit = self.fit

        def evaluate(histories: Histories) -> np.ndarray:
            pairs = histories.pairs(*fit.lookups)
            return (
                of(histories, pairs, fit.likelihood.scores(fit.point, histories, pairs)[self.free])
                * fit.sample.scale
            )

        histories = fit.sample.histories
        return Values(histories, width, evaluate, work + len(fit.theta) + len(histories.seen) * fit.states**2)

    def influence(self, jacobian: np.ndarray) -> Values:
        """What each history adds to the error of a function with this Jacobian."""
        loading = jacobian @ self.inverse_information
        return self.values(len(loading), lambda histories, pairs, scores: loading @ scores)

    @cached_property
    def _score_moments(self) -> tuple[np.ndarray, np.ndarray]:
        covariance, plain = moments(self.design, [self.values(len(self.free), lambda _, __, scores: scores)])
        return covariance, plain / self.fit.sample.scale

    @cached_property
    def covariance(self) -> np.ndarray:
        return self.inverse_information @ self._score_moments[0] @ self.inverse_information

    def errors(self, function: Function) -> tuple[np.ndarray, np.ndarray]:
        """Sandwich errors of a function of θ, and errors that read weights as counts; NaN if unknown."""
        jacobian = self.jacobian(function)
        sandwich, naive = (
            ((jacobian @ v) * jacobian).sum(1).clip(0) for v in (self.covariance, self.inverse_information)
        )
        naive[self.undetermined(jacobian, naive)] = np.nan
        sandwich[np.isnan(naive) | (self.degrees_of_freedom == 0)] = np.nan
        return np.sqrt(sandwich), np.sqrt(naive)

    @cached_property
    def design_effect(self) -> float:
        """How much the design inflates a likelihood ratio: the mean eigenvalue of J⁻¹V.

        J is the outer product of the scores. Unlike the Hessian, it stays sound with too many states.
        """
        if self.design.is_simple:
            return 1.0
        covariance, plain = (moment * np.outer(self._unit, self._unit) for moment in self._score_moments)
        values, vectors = np.linalg.eigh(plain)
        vectors = vectors[:, values > _UNIDENTIFIED] / np.sqrt(values[values > _UNIDENTIFIED])
        return float(((covariance @ vectors) * vectors).sum() / vectors.shape[1]) if vectors.size else 1.0
