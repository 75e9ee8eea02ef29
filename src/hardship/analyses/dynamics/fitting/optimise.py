"""Maximise the likelihood from one starting point, by L-BFGS preconditioned with EM.

EM moves along the gradient divided by the complete-data information. That is safe far from the optimum,
but slow near it. L-BFGS (Nocedal and Wright, 2006, chapter 7) starts from the same diagonal and learns the
missing curvature from its last steps, so it begins as EM and ends nearly as Newton's method.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from hardship.analyses.dynamics.fitting.blocks import Probabilities
from hardship.analyses.dynamics.fitting.kernels import lbfgs_direction
from hardship.analyses.dynamics.fitting.likelihood import Likelihood, Point

TIGHT = 1e-13
"""The gain still to be had, as a share of the log-likelihood, at which a fit has converged."""
_MEMORY = 60
_LONGEST_STEP = 1.0
_NEAR_ZERO = 1e-7


@dataclass(frozen=True)
class Optimum:
    theta: np.ndarray
    loglik: float
    iterations: int
    converged: bool


def _line_search(likelihood: Likelihood, point: Point, direction: np.ndarray, slope: float) -> Point | None:
    """A point that meets Wolfe's conditions, or else the last that was higher."""
    longest = _LONGEST_STEP / np.abs(direction).max()
    step, higher, shortened = min(1.0, longest), None, False
    for _ in range(25):
        trial = likelihood.at(point.theta + step * direction)
        gain = trial.loglik - point.loglik
        if gain >= 1e-4 * step * slope and (higher is None or trial.loglik > higher.loglik):
            higher = trial
            if shortened or step >= longest or trial.gradient @ direction < 0.9 * slope:
                break
            step = min(4 * step, longest)
        elif higher is not None:
            break
        else:
            peak = slope * step / (2 * (slope * step - gain))
            step, shortened = step * (min(peak, 0.5) if peak > 0.1 else 0.1), True
    return higher


def _off_boundary(likelihood: Likelihood, point: Point) -> np.ndarray | None:
    """θ with the probabilities raised that rest at 0 although EM would increase them; None if there are none.

    With p = θ², the gradient in θ vanishes at p = 0 whatever the gradient in p, so L-BFGS would stop there.
    """
    theta = point.theta.copy()
    parts = zip(likelihood.blocks, likelihood.split(theta), point.tables, point.counts, strict=True)
    for block, part, table, counts in parts:
        if isinstance(block, Probabilities):
            totals = counts.sum(1, keepdims=True)
            stuck = (table < _NEAR_ZERO) & (counts > 1.001 * table * totals) & (totals > 1)
            part[stuck] = 10 * np.sqrt(_NEAR_ZERO)
    return None if np.array_equal(theta, point.theta) else theta


class Anderson:
    """Anderson acceleration of a fixed-point iteration x → g(x) (Walker and Ni, 2011).

    The next point is the combination of the last images g(x) whose residuals g(x) − x are least in norm.
    """

    def __init__(self, memory: int = 8) -> None:
        self.images: deque[np.ndarray] = deque(maxlen=memory)
        self.moves: deque[np.ndarray] = deque(maxlen=memory)

    def next(self, point: np.ndarray, image: np.ndarray) -> np.ndarray:
        move = image - point
        if self.moves and move @ move > 2 * self.moves[-1] @ self.moves[-1]:
            # The mixing overshot: go back to the last plain step.
            retreat = self.images[-1] if len(self.moves) > 1 else image
            self.images.clear()
            self.moves.clear()
            return retreat
        self.images.append(image)
        self.moves.append(move)
        changes = np.diff(self.moves, axis=0)
        gram = changes @ changes.T
        ridge = (1e-8 * np.trace(gram) + 1e-300) * np.eye(len(gram))
        return image - np.linalg.solve(gram + ridge, changes @ move) @ np.diff(self.images, axis=0)


def maximise(
    likelihood: Likelihood, theta: np.ndarray, most_iterations: int, tolerance: float = TIGHT
) -> Optimum:
    point = likelihood.at(theta)
    (steps, changes), factors = np.empty((2, _MEMORY, len(theta))), np.empty(_MEMORY)
    stored = small_steps = restarts = 0
    for iteration in range(most_iterations):
        direction = point.gradient.copy()
        lbfgs_direction(direction, likelihood.curvature(point), steps, changes, stored, factors)
        slope, enough = float(point.gradient @ direction), tolerance * (abs(point.loglik) + 1)
        # On a flat ridge one small step proves little, so it takes two in a row.
        small_steps = small_steps + 1 if slope < enough else 0
        done = small_steps == 2 or slope < enough / 100
        higher = None if done else _line_search(likelihood, point, direction, slope)
        if higher is not None:
            step, change = higher.theta - point.theta, point.gradient - higher.gradient
            if (product := step @ change) > 0:
                steps[stored % _MEMORY], changes[stored % _MEMORY] = (
                    step / product**0.5,
                    change / product**0.5,
                )
                stored += 1
            point = higher
        elif not small_steps and stored:
            stored = 0
        elif small_steps and restarts < 3 and (lifted := _off_boundary(likelihood, point)) is not None:
            point, small_steps, restarts = likelihood.at(lifted), 0, restarts + 1
        else:
            # Rounding can hide the last of the gain from the line search.
            return Optimum(point.theta, point.loglik, iteration, slope < 100 * enough)
    return Optimum(point.theta, point.loglik, most_iterations, False)
