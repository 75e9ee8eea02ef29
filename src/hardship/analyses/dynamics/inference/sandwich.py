"""The sandwich covariance of a fit, and of whatever is computed from its parameters.

The weighted fit is a pseudo-likelihood estimate, so its covariance is I⁻¹·V·I⁻¹, where I is the observed
information and V the design covariance of the summed scores (Binder, 1983). Functions of the parameters
get their errors by the delta method, with numerical derivatives.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from typing import Any, Protocol

import numpy as np

from hardship.analyses.dynamics.fitting.estimate import Fit, side_by_side
from hardship.analyses.dynamics.fitting.histories import Histories
from hardship.analyses.dynamics.fitting.likelihood import Likelihood, Point
from hardship.survey import Design

_STEP = 5e-8
# The share of the complete-data information below which the data say nothing about a direction.
_UNIDENTIFIED = 1e-5

Function = Callable[[np.ndarray], np.ndarray]
Total = Callable[[Likelihood, Point], np.ndarray]


class Sums(Protocol):
    """Weighted sums over a fit's histories that depend on its parameters. Each part adds to some of them."""

    def columns(self, part: int) -> np.ndarray:
        """The sums that a part adds to."""

    def totals(self, part: int, likelihood: Likelihood, point: Point) -> np.ndarray:
        """What some of its histories add to those, at any point."""

    def values(self, part: int, histories: Histories, pairs: np.ndarray) -> np.ndarray:
        """(columns, n): what one household with each history adds, at the fit."""


@dataclass(frozen=True)
class Values:
    """Some columns of a sum over households. Those outside `histories` have zeros in them."""

    histories: Histories
    columns: np.ndarray
    of: Callable[[Histories], np.ndarray]
    """(columns, n) for n of the histories."""
    work: int
    """How many numbers `of` holds per history."""


def moments(design: Design, parts: Sequence[Values]) -> tuple[np.ndarray, np.ndarray]:
    """The design covariance of Σ mass·value, and Σ mass·value·value′, its value in a simple sample."""
    sums = design.score_sums(1 + max(part.columns.max() for part in parts))
    for part in parts:
        histories = part.histories
        pieces = ((piece, part.of(histories.take(piece))) for piece in histories.pieces(part.work))
        sums.add(histories.households, histories.members, part.columns, pieces)
    return sums.covariance(), sums.plain


def _differences(function: Function, theta: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """(values, positions): forward differences."""
    here = function(theta).ravel()
    slopes = np.empty((len(positions), len(here)))
    for row, position in enumerate(positions):
        moved = theta.copy()
        moved[position] += _STEP
        slopes[row] = (function(moved).ravel() - here) / (moved[position] - theta[position])
    return slopes.T


@dataclass(frozen=True)
class Inference:
    fit: Fit
    design: Design
    """Of the whole panel: a group is a domain of it."""
    jobs: int | None = 1
    _hessians: dict[int, np.ndarray] = field(default_factory=dict)
    """By part, the rows of its free parameters."""

    @cached_property
    def free(self) -> np.ndarray:
        return self.fit.likelihood.free(self.fit.theta)

    def jacobian(self, function: Function) -> np.ndarray:
        """(values, free parameters)."""
        return _differences(function, self.fit.theta, self.free)

    def _free_in(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of some parameters are free, and their places among all that are."""
        own = np.flatnonzero(np.isin(positions, self.free))
        return own, np.searchsorted(self.free, positions[own])

    def _slopes(self, number: int, histories: Histories, total: Total | None = None) -> np.ndarray:
        """(values, free parameters): the Jacobian of a sum over some of a part's histories.

        Only the part's own parameters are moved, so many groups cost no more than one. If the histories are
        all of its own, the same moves give its Hessian.
        """
        part, size = self.fit.parts[number], len(self.fit.parts[number].positions)
        own, places = self._free_in(part.positions)

        def of_piece(piece: slice) -> np.ndarray:
            # A piece uses only a few of the tables' columns, and perhaps not every cohort's parameters.
            likelihood, positions = part.likelihood.restricted(histories.take(piece))
            is_own = np.isin(positions, own)

            def values(theta: np.ndarray) -> np.ndarray:
                point = likelihood.at(theta)
                return np.append(point.gradient, total(likelihood, point)) if total else point.gradient

            found = _differences(values, part.point.theta[positions], np.flatnonzero(is_own))
            slopes = np.zeros((size + len(found) - len(positions), len(self.free)))
            rows = np.append(positions, np.arange(size, len(slopes)))
            slopes[rows[:, None], places[np.searchsorted(own, positions[is_own])]] = found
            return slopes

        slopes = reduce(np.add, map(of_piece, histories.pieces(8 * len(histories.seen) * self.fit.states)))
        if histories is part.likelihood.histories:
            self._hessians[number] = slopes[own]
        return slopes[size:]

    @cached_property
    def _unit(self) -> np.ndarray:
        return self.fit.likelihood.curvature(self.fit.point)[self.free] ** -0.5

    @cached_property
    def _spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        """Eigenvalues and vectors of the observed information, scaled by the complete-data information.

        An eigenvalue is then about the share of information that is left since the states are unseen.
        One near 0 marks a direction that the data do not identify.
        """
        hessian = np.zeros((len(self.free), len(self.free)))
        for number, part in enumerate(self.fit.parts):
            if number not in self._hessians:
                self._slopes(number, part.likelihood.histories)
            hessian[self._free_in(part.positions)[1]] += self._hessians[number]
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

    def _values(self, number: int, sums: Sums | None = None) -> Values:
        """A part's scores, and after them its `sums`, on the scale of the fit's own weights."""
        part = self.fit.parts[number]
        own, columns = self._free_in(part.positions)

        def evaluate(histories: Histories) -> np.ndarray:
            pairs = histories.pairs(*part.point.lookups)
            values = part.likelihood.scores(part.point, histories, pairs)[own]
            if sums:
                values = np.vstack([values, sums.values(number, histories, pairs)])
            values *= self.fit.data.scale
            return values

        if sums:
            columns = np.append(columns, len(self.free) + sums.columns(number))
        histories = part.likelihood.histories
        work = len(columns) + len(part.positions) + len(histories.seen) * self.fit.states**2
        return Values(histories, columns, evaluate, work)

    def influence(self, jacobian: np.ndarray, first: int) -> Values:
        """What each history adds to the error of a function with this Jacobian, in columns from `first`."""
        loading, scores = jacobian @ self.inverse_information, self._values(0)
        columns = first + np.arange(len(loading))
        return Values(scores.histories, columns, lambda some: loading @ scores.of(some), scores.work)

    def of_sums(self, sums: Sums, most: int | None = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The sums' Jacobian, and their design and plain covariances, which allow for the fit's own error.

        A sum S(θ̂) = Σ w·s(θ̂) errs by Σ w·(s + G·I⁻¹·score) to first order, with G = ∂S/∂θ. So the
        covariance of scores and values together is all that the design must give.

        The Jacobian is taken on at most `most` histories of each part.
        """
        parts, free = self.fit.parts, len(self.free)

        def slopes(number: int) -> np.ndarray:
            histories = parts[number].likelihood.histories
            few = histories.systematic_sample(most or len(histories))
            return self._slopes(number, few, partial(sums.totals, number))

        numbers = range(len(parts))
        tasks: list[Callable[[], Any]] = [
            partial(moments, self.design, [self._values(number, sums) for number in numbers]),
            *(partial(slopes, number) for number in numbers),
        ]
        size = self.fit.data.histories.seen.size // len(parts)
        joint, *found = side_by_side(tasks, "Working out the errors", size, self.jobs)
        jacobian = np.zeros((len(joint[0]) - free, free))
        for number, own in enumerate(found):
            jacobian[sums.columns(number)] += own
        through_fit = jacobian @ self.inverse_information

        def sandwiched(moment: np.ndarray) -> np.ndarray:
            half = through_fit @ moment[:free] + moment[free:]
            return half[:, :free] @ through_fit.T + half[:, free:]

        return jacobian, sandwiched(joint[0]), sandwiched(joint[1])

    @cached_property
    def _score_moments(self) -> tuple[np.ndarray, np.ndarray]:
        covariance, plain = moments(self.design, list(map(self._values, range(len(self.fit.parts)))))
        return covariance, plain / self.fit.data.scale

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
        sandwich[np.isnan(naive)] = np.nan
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
