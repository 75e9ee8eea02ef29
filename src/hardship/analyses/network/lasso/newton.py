"""Proximal Newton steps for logistic lassos, which stop whenever they need a pass over the rows.

Arrays have a row for each regression s under way. Rows of coefficients are padded to whole lanes.
"""

from typing import NamedTuple

import numpy as np

from hardship.analyses.network.lasso.lanes import LANES, add_to, aligned, load, store
from hardship.analyses.network.lasso.regressors import Pass
from hardship.compute.kernel import inner_kernel

# Added to the Hessian's diagonal, in proportion, so that collinear predictors can still be factored.
JITTER = 1e-11
# The most that one step may change a coefficient.
_LONGEST_STEP, _MOST_STEPS = 1.5, 200

_STEP = np.dtype(
    [
        ("loss", float),  # At the anchor. Infinite while the model has only its anchor.
        ("before", float),  # The same with the penalty, which a trial must beat.
        ("moved", float),  # From the anchor to the model's solution.
        ("share", float),  # Of that way, to the trial.
        ("taken", np.int64),
        ("is_waiting", np.int64),  # For a pass at the trial.
        ("terms", np.int64),  # The Hessian's rows that matter.
        ("renewed", np.int64),  # Those that the pass is to renew: all of them, or 0.
    ]
)


class Quadratics(NamedTuple):
    """The loss near the coefficients `anchor`: its gradient there, and the Hessian at the nearby `curved_at`.
    Both count the `ridge`."""

    anchor: np.ndarray
    gradient: np.ndarray
    curved_at: np.ndarray
    ridge: np.ndarray
    trial: np.ndarray
    hessian: np.ndarray
    steps: np.ndarray

    @classmethod
    def empty(cls, count: int, size: int) -> "Quadratics":
        width = -(-size // LANES) * LANES
        return cls._make([*aligned(5, count, width), aligned(count, size, width), np.zeros(count, _STEP)])


class Solutions(NamedTuple):
    """The minimum `beta` of a quadratic plus Σ penalty·|β|, and the quadratic's `slope` there.

    An infinite penalty bars a predictor. `active[s, : counts[s, 0]]` lists the non-zero and the unpenalised
    coefficients. The first `counts[s, 1]` rows of `factor[s]` hold their Cholesky factor, with its diagonal
    inverted.
    """

    penalty: np.ndarray
    beta: np.ndarray
    slope: np.ndarray
    work: np.ndarray
    active: np.ndarray
    counts: np.ndarray
    factor: np.ndarray

    @classmethod
    def empty(cls, count: int, size: int) -> "Solutions":
        vectors = aligned(3, count, -(-size // LANES) * LANES)
        active, counts = np.zeros((count, size), np.uint32), np.zeros((count, 2), np.int64)
        return cls._make([*vectors, np.zeros((2, size)), active, counts, np.empty((count, size, size))])


@inner_kernel
def distance(one: np.ndarray, other: np.ndarray) -> float:
    largest = 0.0
    for j in range(len(one)):
        largest = max(largest, abs(one[j] - other[j]))
    return largest


@inner_kernel
def reset(solution: Solutions, s: int) -> None:
    """Start from zero, with the unpenalised coefficients active."""
    count = 0
    for j in range(solution.active.shape[1]):
        solution.beta[s, j] = 0.0
        if solution.penalty[s, j] == 0.0:
            solution.active[s, count] = j
            count += 1
    solution.counts[s, 0], solution.counts[s, 1] = count, 0


@inner_kernel
def solve_quadratic(model: Quadratics, s: int, solution: Solutions, r: int) -> float:
    """Move solution r to the exact minimum of model s, by an active-set method. Returns its distance from
    the anchor."""
    hessian, gradient, anchor = model.hessian[s], model.gradient[s], model.anchor[s]
    penalty, beta, slope = solution.penalty[r], solution.beta[r], solution.slope[r]
    active, factor, step, sign = solution.active[r], solution.factor[r], solution.work[0], solution.work[1]
    count, factored = solution.counts[r, 0], solution.counts[r, 1]
    size, groups = len(hessian), len(slope) // LANES
    for j in range(size):
        sign[j] = (beta[j] > 0.0) - (beta[j] < 0.0)
    solved, moved = False, 0.0
    for _ in range(50 * size):
        moved = 0.0
        for g in range(groups):
            store(slope, g, load(gradient, g))
        for j in range(size):
            move = beta[j] - anchor[j]
            if move != 0.0:
                moved = max(moved, abs(move))
                for g in range(groups):
                    add_to(slope, g, move * load(hessian, j * groups + g))
        if solved:
            # The slack keeps a copy or complement of an active predictor from entering through rounding.
            entering, worst = -1, 1 + 1e-9
            for j in range(size):
                if abs(slope[j]) > worst * penalty[j] and sign[j] == 0.0 and penalty[j] > 0.0:
                    excess = (abs(slope[j]) - 4 * JITTER * hessian[0, 0] * moved) / penalty[j]
                    if excess > worst:
                        entering, worst = j, excess * (1 + 1e-9)
            if entering < 0:
                break
            active[count], sign[entering] = entering, -1.0 if slope[entering] > 0.0 else 1.0
            count += 1
        for a in range(count):
            k = active[a]
            for b in range(a + 1 if a >= factored else 0):
                total = hessian[k, active[b]]
                for c in range(b):
                    total -= factor[a, c] * factor[b, c]
                if b < a:
                    factor[a, b] = total * factor[b, b]
                else:
                    factor[a, a] = 1 / np.sqrt(max(total, JITTER * hessian[k, k]))
            total = -slope[k] - penalty[k] * sign[k]
            for c in range(a):
                total -= factor[a, c] * step[c]
            step[a] = total * factor[a, a]
        factored = count
        share, leaving = 1.0, -1
        for a in range(count - 1, -1, -1):
            move, k = step[a] * factor[a, a], active[a]
            step[a] = move
            for c in range(a):
                step[c] -= factor[a, c] * move
            if penalty[k] > 0.0 and (beta[k] + share * move) * sign[k] < 0.0:
                share, leaving = -beta[k] / move, a
        for a in range(count):
            beta[active[a]] += share * step[a]
        solved = leaving < 0
        if not solved:
            beta[active[leaving]] = sign[active[leaving]] = 0.0
            count -= 1
            factored = leaving
            for a in range(leaving, count):
                active[a] = active[a + 1]
    solution.counts[r, 0], solution.counts[r, 1] = count, factored
    return moved


@inner_kernel
def _penalised(beta: np.ndarray, penalty: np.ndarray, ridge: np.ndarray) -> float:
    total = 0.0
    for j in range(len(beta)):
        if beta[j] != 0.0:
            total += penalty[j] * abs(beta[j]) + ridge[j] * beta[j] * beta[j] / 2
    return total


@inner_kernel
def descend(
    model: Quadratics, solution: Solutions, s: int, found: Pass, lane: int, tolerance: float, drift: float
) -> bool:
    """Move the anchor until the model's solution lies within `tolerance` of it, and say whether it does.

    If not, call again with a pass at the trial in this `lane`. The Hessian is renewed once the anchor is
    `drift` from where it was taken.
    """
    anchor, trial, ridge, hessian = model.anchor[s], model.trial[s], model.ridge[s], model.hessian[s]
    penalty, beta, step = solution.penalty[s], solution.beta[s], model.steps[s]
    if step.is_waiting:
        loss = found.loss[0, lane]
        if step.share * step.moved < 1e-3 or loss + _penalised(trial, penalty, ridge) <= step.before:
            for j in range(len(hessian)):
                anchor[j] = trial[j]
                model.gradient[s, j] = found.gradient[j, lane] + ridge[j] * trial[j]
            for j in range(step.renewed):
                row = j * (j + 1) >> 1
                for k in range(j):
                    hessian[j, k] = hessian[k, j] = found.hessian[row + k, lane]
                hessian[j, j] = found.hessian[row + j, lane] * (1 + JITTER) + ridge[j] + 1e-30
            for j in range(len(hessian) if step.renewed else 0):
                model.curved_at[s, j], solution.counts[s, 1] = anchor[j], 0
            step.loss, step.is_waiting, step.taken = loss, 0, step.taken + 1
        else:
            step.share /= 2
    is_new = step.loss == np.inf
    if not step.is_waiting:
        step.share = 0.0
        if not is_new:
            step.moved = solve_quadratic(model, s, solution, s)
            if step.moved < tolerance or step.taken == _MOST_STEPS:
                step.taken = 0
                return True
            step.share = min(1.0, _LONGEST_STEP / step.moved)
        step.before, step.is_waiting = step.loss + _penalised(anchor, penalty, ridge), 1
    for j in range(len(hessian)):
        trial[j] = beta[j] + (1 - step.share) * (anchor[j] - beta[j])
    is_stale = is_new or step.taken & 7 == 7 or distance(trial, model.curved_at[s]) > drift
    step.renewed = step.terms if is_stale else 0
    return False
