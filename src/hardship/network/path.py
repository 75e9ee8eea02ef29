"""The lasso path of one logistic regression, and the point on it that a criterion picks.

The whole path is walked once at about one likelihood evaluation a point, which gives each point's deviance
and size to within a known slack. Only the points that could still be the minimum are then solved exactly.
"""

from dataclasses import dataclass

import numpy as np

from hardship.compute.kernel import kernel
from hardship.network.newton import evaluate, fill_hessian, solve_quadratic
from hardship.network.regressors import Regressors

POINTS = 100
# The path ends, from its fifth point on, once it explains this little more of the deviance, or this much.
_LEAST_GAIN, _MOST_EXPLAINED = 1e-5, 0.999
# The largest change of a coefficient at which a Newton step counts as the last, and before a new Hessian.
_ROUGH, _EXACT, _DRIFT = 0.05, 1e-8, 0.4
# Keeps an unpenalised coefficient finite under separation: a normal prior with a deviation of about 30.
WEAK_RIDGE = 1e-3


@dataclass(frozen=True)
class Path:
    """Coefficients (points, P) in the regressors' order, and the point chosen for each cost.

    The chosen points are exact. The others are good to about two digits, unless all were asked for.
    """

    coefficients: np.ndarray
    deviances: np.ndarray
    penalties: np.ndarray
    chosen: np.ndarray


@kernel
def _next_to_solve(
    deviance: np.ndarray, slack: np.ndarray, sizes: np.ndarray, length: int, cost: float
) -> tuple[int, bool]:
    """The point of least deviance + cost·size if that is certain, else a point that must be solved first."""
    best, least, doubtful, blocking = 0, np.inf, -1, -1
    for k in range(length):
        bound = deviance[k] - slack[k] + cost * sizes[k]
        if bound < least:
            best, least, blocking = k, bound, doubtful
        if k >= 4 and doubtful < 0:
            gain = deviance[k - 1] - deviance[k] - slack[k - 1] - slack[k]
            full = deviance[k] - slack[k] < (1 - _MOST_EXPLAINED) * deviance[0]
            if gain < _LEAST_GAIN * deviance[0] or full:
                if slack[k] == 0.0 and slack[k - 1] == 0.0:
                    break
                doubtful = k if slack[k] > 0.0 else k - 1
    if blocking >= 0:
        return blocking, False
    return best, slack[best] == 0.0


@kernel
def _walk(
    regressors: Regressors,
    outcome: np.ndarray,
    weights: np.ndarray,
    scales: np.ndarray,
    ridge: np.ndarray,
    ratio: float,
    costs: np.ndarray,
    thorough: bool,
    betas: np.ndarray,
    points: np.ndarray,
    chosen: np.ndarray,
    active: np.ndarray,
    space: np.ndarray,
    scratch: np.ndarray,
) -> int:
    """Minimise loss + λ·Σ scales·|β| + Σ ridge·β²/2 for λ = λmax·ratio^k, and return the path's length.

    `betas` (points, P) holds the start in its first row. `points` (4, points) receives λ, the deviance, its
    slack (zero once exact) and the number of slopes that are surely non-zero. `space` is (2P + 9, P) and
    `scratch` is (2, m). A scale of zero frees a coefficient and an infinite one bars it.
    """
    size = len(scales)
    lambdas, deviance, slack, sizes = points[0], points[1], points[2], points[3]
    beta, anchor, trial, gradient, penalty, curved_at = (
        space[0], space[1], space[2], space[3], space[4], space[5],
    )  # fmt: skip
    work, hessian, factor = space[6:9], space[9 : 9 + size], space[9 + size :]
    k = length = settled = count = factored = 0
    walking, exact, loss = True, True, 0.0
    while True:
        for j in range(size):
            penalty[j] = scales[j] * (lambdas[k] if k else np.inf) if scales[j] > 0.0 else 0.0
        # On the walk, the last point's quadratic model predicts this one. Otherwise start afresh.
        fresh = k == 0 or not walking
        if fresh:
            count = 0
            for j in range(size):
                beta[j] = anchor[j] = betas[k, j]
                if scales[j] == 0.0 or beta[j] != 0.0:
                    active[count] = j
                    count += 1
        for iteration in range(200):
            if iteration or not fresh:
                count = solve_quadratic(
                    hessian, gradient, anchor, penalty, beta, active, count, factor, factored, work
                )
                factored = count
            moved, before = 0.0, loss
            for j in range(size):
                moved = max(moved, abs(beta[j] - anchor[j]))
                if anchor[j] != 0.0:
                    before += penalty[j] * abs(anchor[j]) + ridge[j] * anchor[j] ** 2 / 2
            if iteration and moved < (_EXACT if exact else _ROUGH):
                break
            share = 1.0 if moved < 1.5 else 1.5 / moved
            while True:
                after = 0.0
                for j in range(size):
                    trial[j] = beta[j] + (1 - share) * (anchor[j] - beta[j])
                    if trial[j] != 0.0:
                        after += penalty[j] * abs(trial[j]) + ridge[j] * trial[j] ** 2 / 2
                loss = evaluate(regressors, outcome, weights, trial, gradient, scratch[0], scratch[1])
                if share * moved < 1e-3 or loss + after <= before:
                    break
                share /= 2
            drift = 0.0
            for j in range(size):
                anchor[j] = trial[j]
                gradient[j] += ridge[j] * trial[j]
                drift = max(drift, abs(trial[j] - curved_at[j]))
            if drift > (_DRIFT / 10 if exact else _DRIFT) or (fresh and not iteration) or iteration % 8 == 7:
                fill_hessian(regressors, scratch[0], ridge, hessian, scratch[1])
                factored = 0
                for j in range(size):
                    curved_at[j] = trial[j]

        # What is left to go is taken to be no more than the last step, and is usually a tenth of it.
        linear = quadratic = swing = 0.0
        for j in range(size):
            betas[k, j] = beta[j]
            step = beta[j] - anchor[j]
            if step != 0.0:
                linear += (gradient[j] - ridge[j] * anchor[j]) * step
                swing += abs(gradient[j] * step)
                for i in range(size):
                    quadratic += step * hessian[j, i] * (beta[i] - anchor[i])
        deviance[k] = 2 * (loss + linear) + quadratic
        slack[k] = 0.0 if exact else 2 * (swing + quadratic) + 1e-12 * deviance[0]
        sizes[k] = 0.0
        for j in range(size):
            if scales[j] > 0.0 and abs(beta[j]) > (0.0 if exact else moved):
                sizes[k] += 1

        if walking:
            length = k + 1
            if k == 0:
                for j in range(size):
                    if scales[j] > 0.0:
                        lambdas[0] = max(lambdas[0], abs(gradient[j]) / scales[j])
                walking = lambdas[0] > 1e-10 * deviance[0]
            elif k >= 4:
                gain = deviance[k - 1] - deviance[k] + slack[k - 1] + slack[k]
                full = deviance[k] + slack[k] < (1 - _MOST_EXPLAINED) * deviance[0]
                walking = gain >= _LEAST_GAIN * deviance[0] and not full
            walking = walking and length < len(betas)
        if walking:
            k += 1
            lambdas[k], exact = lambdas[k - 1] * ratio, thorough
            continue
        exact = certain = True
        while certain and settled < len(costs):
            k, certain = _next_to_solve(deviance, slack, sizes, length, costs[settled])
            if certain:
                chosen[settled] = k
                settled += 1
        if certain:
            return length


def lasso_path(
    regressors: Regressors,
    outcome: np.ndarray,
    weights: np.ndarray,
    scales: np.ndarray,
    costs: np.ndarray,
    *,
    depth: float = 1e-4,
    ridge: float = WEAK_RIDGE,
    thorough: bool = False,
) -> Path:
    """Fit a 0/1 `outcome` (m) that takes both values, with `weights` (m) on the scale of row counts.

    `scales` (p) multiplies each predictor's penalty: its standard deviation, infinity to leave it out, or
    zero to leave it unpenalised. For each of `costs`, the first point with the least deviance + cost·(number
    of penalised slopes) is chosen. The path ends at `depth`·λmax at the latest. `ridge` applies to the
    unpenalised coefficients other than the constant. `thorough` solves every point exactly.
    """
    size, rows = regressors.columns.shape
    all_scales = np.zeros(size)
    all_scales[regressors.free :] = scales
    ridges = (all_scales == 0) * ridge
    ridges[0] = 0
    outcome = np.ascontiguousarray(outcome, np.float32)
    weights = np.ascontiguousarray(weights, np.float64)
    total, cases = weights.sum(), np.einsum("i,i", weights, outcome)
    betas, points = np.zeros((POINTS, size)), np.zeros((4, POINTS))
    betas[0, 0] = np.log(cases / (total - cases))
    chosen = np.zeros(len(costs), np.int64)
    length = _walk(
        regressors, outcome, weights, all_scales, ridges, depth ** (1 / (POINTS - 1)), costs, thorough,
        betas, points, chosen, np.zeros(size, np.uint32), np.zeros((2 * size + 9, size)), np.empty((2, rows)),
    )  # fmt: skip
    return Path(betas[:length], points[1, :length], points[0, :length] / total, chosen)


def logistic(
    regressors: Regressors,
    outcome: np.ndarray,
    weights: np.ndarray,
    included: np.ndarray,
    ridge: float = WEAK_RIDGE,
) -> np.ndarray:
    """The coefficients (P) of a regression without lasso on the predictors that `included` (p) marks."""
    scales = np.where(included, 0.0, np.inf)
    return lasso_path(regressors, outcome, weights, scales, np.empty(0), ridge=ridge).coefficients[0]
