"""The lasso paths of logistic regressions, and the point on each that a criterion picks.

A path is the solution at 100 falling penalties λ, as in glmnet, and the criterion is deviance + cost·size,
where size counts the non-zero slopes. Only its minimum is wanted, so the search is a branch and bound:

1. Start near the λ at which a predictor that is pure noise would enter. The minimum is usually close.
2. Solve a point roughly, on the quadratic (Newton) approximation of the loss. That mostly needs no pass over
   the data, and gives the deviance to within a `slack`.
3. Move to a neighbour while the points beyond could still win. A larger λ can only raise the deviance, and a
   smaller one cannot bring it below the `floor` of the fit without penalty.
4. Solve exactly the points whose lower bound is below the best criterion so far.

A replicate needs far fewer digits than its own noise has. Its search is `QUICK`: points count as exact
sooner, and the walk ends where the criterion has clearly turned upward.

The searches of up to 32 outcomes go on side by side, and eight that wait for a pass over the rows share one.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from hardship.analyses.network.lasso.lanes import LANES
from hardship.analyses.network.lasso.newton import (
    Quadratics,
    Solutions,
    descend,
    distance,
    reset,
    solve_quadratic,
)
from hardship.analyses.network.lasso.regressors import GROUP, Listed, Pass, Regressors, evaluate
from hardship.compute.kernel import bare_kernel, inner_kernel

POINTS = 100
# The path ends, from its fifth point on, once it explains this little more of the deviance, or this much.
_LEAST_GAIN, _MOST_EXPLAINED = 1e-5, 0.999
# The largest change of a coefficient that is left to the model: at first sight of a point, for two digits,
# and for an exact solution.
_FIRST, ROUGH, EXACT = 0.1, 0.02, 1e-8
# How far coefficients may move before a new Hessian: in general, and when closing in on a point.
_DRIFT, _CLOSE_DRIFT = 0.4, 0.1
# Keeps an unpenalised coefficient finite under separation: a normal prior with a deviation of about 30.
WEAK_RIDGE = 1e-3


class Search(NamedTuple):
    tolerance: float = EXACT
    """For the first point and the chosen one."""
    patience: float = np.inf
    """No smaller λ is tried once the criterion is this many slopes' cost above its best."""


THOROUGH, QUICK = Search(), Search(0.015, 3.0)

_POINT = np.dtype(
    [
        ("penalty", float),
        ("deviance", float),
        ("slack", float),  # How far off the deviance may be; zero once the point is exact.
        ("slopes", float),  # Those that are surely non-zero.
        ("step", float),  # What was left to the model.
        ("least_gain", float),  # In deviance, from one point to the next, here and before.
    ]
)
# A search is solving point `k` to a `tolerance`. `low` and `high` bound the points seen after the first, and
# `settled` counts the costs decided.
_WALK = np.dtype(
    [(name, np.int64) for name in ("k", "low", "high", "last", "settled")]
    + [(name, float) for name in ("tolerance", "floor", "floored_at")]
)


class Problems(NamedTuple):
    """Minimise loss + λ·Σ scales·|β| + Σ ridge·β²/2 over the unpenalised slopes, for each of t outcomes and
    under each of the `weights` (…, m), which are on the scale of row counts.

    `scales` (…, t, P) are standard deviations; zero frees a coefficient, and infinity bars it. λ falls from
    its greatest useful value by `ratios` (…, t) a point, for at most `lengths` (…, t) points; 0 skips the
    outcome. For each of `costs` (…, t, g), the first point with the least deviance + cost·(penalised slopes)
    is chosen. `starts` (…, t, 2, P) are guesses at the first point and, unless NaN, at the chosen one.
    `offsets` (…, t, P) are added to the coefficients. With `whole`, every point is solved to that tolerance:
    `ROUGH` (two digits) or `EXACT`.
    """

    weights: np.ndarray
    scales: np.ndarray
    ratios: np.ndarray
    lengths: np.ndarray
    costs: np.ndarray
    starts: np.ndarray
    offsets: np.ndarray
    ridge: float = WEAK_RIDGE
    search: Search = THOROUGH
    whole: float = 0.0


class Paths(NamedTuple):
    """The points `chosen` (…, t, g) on paths of `lengths` (…, t), with their coefficients `picks`
    (…, t, g, P) and their figures `picked` (…, t, g).

    `coefficients` (t, points, P) and `points` (t, points) are the paths under the last weights. There, the
    first and the chosen points are exact, and the others only if the whole path was asked for.
    """

    coefficients: np.ndarray
    points: np.ndarray
    lengths: np.ndarray
    chosen: np.ndarray
    picks: np.ndarray
    picked: np.ndarray

    @classmethod
    def of(cls, regressors: Regressors, problems: Problems, threads: int = 1) -> "Paths":
        (count, size), batch = regressors.shape, problems.weights.shape[:-1]
        weights = problems.weights.take(regressors.order, axis=-1).astype(float, copy=False)
        arrays = [np.array(part, order="C").reshape(-1, *part.shape[len(batch) :]) for part in problems[1:7]]
        problems = Problems._make([weights.reshape(-1, weights.shape[-1]), *arrays, *problems[7:]])
        longest, choices = problems.lengths.max(initial=1), problems.costs.shape
        found = cls(
            np.zeros((count, longest, size)),
            np.zeros((count, longest), _POINT),
            np.zeros(choices[:2], np.int64),
            np.zeros(choices, np.int64),
            np.repeat(problems.starts[:, :, :1], choices[2], axis=2),
            np.zeros(choices, _POINT),
        )
        found.coefficients[:, 0] = problems.starts[-1, :, 0]
        # A lone group is split between two threads.
        step = -(-count // 2) if threads > 1 and count <= GROUP else regressors.width

        def solve(first: int) -> None:
            slots, rows = min(step, count - first), len(regressors.order)
            marks = regressors.marks[first // regressors.width] >> np.uint64(first % regressors.width)
            state = Quadratics.empty(slots, size), Solutions.empty(slots + 1, size), np.zeros(slots, _WALK)
            work = Pass.empty(size), np.zeros(LANES, np.int64), np.empty(rows, np.uint32), np.empty(rows)
            _solve(regressors.listed, marks, problems, found, first, *(state + work))

        if threads == 1:
            list(map(solve, range(0, count, step)))
        else:
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(solve, range(0, count, step)))
        return cls._make([*found[:2], *(part.reshape(*batch, *part.shape[1:]) for part in found[2:])])


@inner_kernel
def _record(
    point: Any, model: Quadratics, solution: Solutions, s: int, scales: np.ndarray, exact: bool
) -> None:
    """Note what the model says of a point. It errs by a share of its step, which grows with the distance
    from where the Hessian was taken."""
    anchor, gradient, hessian, beta = model.anchor[s], model.gradient[s], model.hessian[s], solution.beta[s]
    linear = quadratic = swing = 0.0
    size, flattest, loss = 0, np.inf, model.steps[s].loss
    for j in range(len(scales)):
        step = beta[j] - anchor[j]
        if step != 0.0:
            linear += (gradient[j] - model.ridge[s, j] * anchor[j]) * step
            swing += abs(gradient[j] * step)
            quadratic += (solution.slope[s, j] - gradient[j]) * step
        if beta[j] != 0.0 and scales[j] > 0.0:
            information = max(hessian[j, j] - hessian[j, 0] * hessian[j, 0] / hessian[0, 0], 1e-30)
            size += abs(beta[j]) > point.step
            flattest = min(flattest, scales[j] * scales[j] / information)
    point.deviance, point.slopes, point.slack = 2 * (loss + linear) + quadratic, size, 0.0
    if not exact:
        doubt = distance(anchor, model.curved_at[s]) + point.step / 2
        point.slack = 4 * doubt * (swing + quadratic) + 1e-11 * loss
    # The deviance falls by at least Δλ²·scale²/information of any active slope, and Δλ² is over λ²/20.
    point.least_gain = point.penalty * point.penalty * flattest / 20 if flattest < np.inf else 0.0


@inner_kernel
def _floor(model: Quadratics, solution: Solutions, s: int, scales: np.ndarray) -> float:
    """A deviance below the whole path's: twice the fall that the model expects without any penalty, since
    under separation it expects half the true fall. A large fall may go on to a perfect fit."""
    spare = len(solution.beta) - 1
    for j in range(len(scales)):
        solution.penalty[spare, j] = 0.0 if scales[j] < np.inf else np.inf
    reset(solution, spare)
    solve_quadratic(model, s, solution, spare)
    deviance, fall = 2 * model.steps[s].loss, 0.0
    for j in range(len(scales)):
        fall -= 2 * model.gradient[s, j] * (solution.beta[spare, j] - model.anchor[s, j])
    return deviance - fall if fall < deviance / 3 else 0.0


@inner_kernel
def _ends(points: np.ndarray, k: int, side: float) -> bool:
    """Whether the path surely ends at point k (`side` 1), or whether it may (`side` -1)."""
    null, here, before = points[0].deviance, points[k], points[k - 1]
    if k < 4:
        return False
    if here.deviance + side * here.slack < (1 - _MOST_EXPLAINED) * null:
        return True
    gain = before.deviance - here.deviance + side * (before.slack + here.slack)
    return max(gain, here.least_gain) < _LEAST_GAIN * null


@inner_kernel
def _plan(
    points: np.ndarray, low: int, high: int, last: int, floor: float, cost: float, patience: float
) -> tuple[int, bool]:
    """The point of least deviance + cost·size if that is certain, else the point to look at next.

    Points `low` to `high` have been seen. Those before have a greater deviance. Those after stay above the
    `floor`, and are taken to keep all but one and a tenth of the slopes.
    """
    first, null = points[low], points[0].deviance
    before = first.deviance - first.slack
    may_end = first.least_gain < _LEAST_GAIN * null or before < (1 - _MOST_EXPLAINED) * null
    if low >= 4 and may_end:
        return low - 1, False
    best, least, doubtful, blocking = 0, null, -1, -1
    for k in range(low, high + 1):
        bound = points[k].deviance - points[k].slack + cost * points[k].slopes
        if bound < least:
            best, least, blocking = k, bound, doubtful
        if k > low and _ends(points, k, 1.0):
            last = high
            break
        if k > low and doubtful < 0 and _ends(points, k, -1.0):
            doubtful = k if points[k].step >= points[k - 1].step else k - 1
    if low > 1 and before + cost <= least:
        return low - 1, False
    end = points[high]
    has_turned = end.deviance + cost * (end.slopes - patience) > points[best].slack + least
    if high < last and not has_turned and floor + cost * (0.9 * end.slopes - 1) < least:
        return high + 1, False
    if blocking >= 0:
        return blocking, False
    return best, points[best].slack == 0.0


@inner_kernel
def _lay_out(points: np.ndarray, gradient: np.ndarray, scales: np.ndarray, ratio: float, noise: float) -> int:
    """Set the penalties, from the least that keeps every slope at zero. Returns the last point above `noise`,
    or else the second."""
    penalty, start = 0.0, 1
    for j in range(len(scales)):
        if scales[j] > 0.0:
            penalty = max(penalty, abs(gradient[j]) / scales[j])
    for k in range(len(points)):
        points[k].penalty = penalty
        start = k if k and penalty > noise else start
        penalty *= ratio
    return start


@inner_kernel
def _search(
    problems: Problems,
    paths: Paths,
    b: int,
    t: int,
    model: Quadratics,
    solution: Solutions,
    s: int,
    walk: Any,
    found: Pass,
    lane: int,
    free: int,
) -> None:
    """Go on with outcome t under weights b, until it is done or waits for a pass. Each turn of the loop
    solves a point, then picks the next."""
    scales, costs, points = problems.scales[b, t], problems.costs[b, t], paths.points[t]
    coefficients, step, whole = paths.coefficients[t], model.steps[s], problems.whole
    final, patience = problems.search
    while True:
        k = walk.k
        if not step.is_waiting:
            penalty = points[k].penalty if k else np.inf
            for j in range(len(scales)):
                solution.penalty[s, j] = scales[j] * penalty if scales[j] else 0.0
        if not step.is_waiting and walk.low == 0:
            guess = problems.starts[b, t, min(k, 1)]
            guess = coefficients[0] if k and (whole or guess[0] != guess[0]) else guess
            step.loss, step.terms, walk.low, walk.high = np.inf, free, k, k
            for j in range(len(scales)):
                is_open = solution.penalty[s, j] < np.inf
                model.anchor[s, j] = guess[j] if is_open else 0.0
                model.ridge[s, j] = problems.ridge if j and scales[j] == 0.0 else 0.0
                step.terms = len(scales) if is_open and j >= free else step.terms
            reset(solution, s)
        tolerance = walk.tolerance
        drift = _CLOSE_DRIFT if tolerance < ROUGH else _DRIFT
        if not descend(model, solution, s, found, lane, tolerance, drift):
            return
        points[k].step = 0.0 if tolerance == final else max(step.moved, EXACT)
        _record(points[k], model, solution, s, scales, tolerance == final)
        for j in range(len(scales)):
            coefficients[k, j] = solution.beta[s, j]
        low, high, last = min(walk.low, k), max(walk.high, k), walk.last

        if k == 0:
            # A noise predictor's score is about √H₀₀ times its scale, and √cost of those pay.
            noise = np.inf if whole else 0.5 * np.sqrt(costs[0] * model.hessian[s, 0, 0])
            k = _lay_out(points[: last + 1], model.gradient[s], scales, problems.ratios[b, t], noise)
            if not last or points[0].penalty <= 1e-10 * points[0].deviance:
                break
        elif whole and k == high and k < last and not _ends(points, k, 1.0):
            k += 1
        else:
            last = high if whole else last
            if k == high < last and walk.floored_at != step.loss and patience == np.inf:
                walk.floor, walk.floored_at = _floor(model, solution, s, scales), step.loss
            certain = True
            while certain and walk.settled < len(costs):
                k, certain = _plan(points, low, high, last, walk.floor, costs[walk.settled], patience)
                paths.chosen[b, t, walk.settled] = k
                walk.settled += certain
            if certain:
                break
        walk.k, walk.low, walk.high, walk.last = k, low, high, last
        if low <= k <= high:
            walk.tolerance = points[k].step / 2 if points[k].step > max(ROUGH, 2 * final) else final
        else:
            walk.tolerance = whole if whole else _FIRST
    paths.lengths[b, t] = high + 1
    for g in range(len(costs)):
        k = paths.chosen[b, t, g]
        paths.picked[b, t, g] = points[k]
        for j in range(len(scales)):
            paths.picks[b, t, g, j] = coefficients[k, j]


@bare_kernel
def _solve(
    listed: Listed,
    marks: np.ndarray,
    problems: Problems,
    paths: Paths,
    first: int,
    model: Quadratics,
    solution: Solutions,
    walks: np.ndarray,
    found: Pass,
    members: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
) -> None:
    """The outcomes from the `first`, one for each of the `walks`, under each of the weights in turn."""
    free, steps, slots = listed.background.shape[1], model.steps, len(walks)
    for b in range(len(problems.weights)):
        used = 0
        for i in range(len(rows)):
            rows[used], weights[used] = i, problems.weights[b, i]
            used += weights[used] > 0.0
        for s in range(slots):
            walk = walks[s]
            walk.k = walk.low = walk.high = walk.settled = 0
            walk.last, walk.tolerance = problems.lengths[b, first + s] - 1, problems.search.tolerance
            walk.floor, walk.floored_at = 0.0, np.inf
            if walk.last >= 0:
                _search(problems, paths, b, first + s, model, solution, s, walk, found, s, free)
        s = 0
        while True:
            # A pass with the predictors' Hessian is dear, so it waits while the others can fill one.
            dear = cheap = 0
            for r in range(slots):
                dear += steps[r].is_waiting and steps[r].renewed > free
                cheap += steps[r].is_waiting and steps[r].renewed <= free
            if not dear + cheap:
                break
            curved, lanes = dear > 0 and cheap < LANES, 0
            spare = LANES - dear if curved else LANES
            for _ in range(slots):
                s = s + 1 if s + 1 < slots else 0
                if steps[s].is_waiting and (curved if steps[s].renewed > free else spare > 0):
                    spare -= steps[s].renewed <= free
                    members[lanes], bit = s, np.uint64(1) << np.uint64(s)
                    found.masks[0, lanes], found.masks[1, lanes] = bit, bit << np.uint64(GROUP)
                    for j in range(len(found.beta)):
                        found.beta[j, lanes] = model.trial[s, j] + problems.offsets[b, first + s, j]
                    lanes += 1
                    if lanes == LANES:
                        break
            evaluate(listed, marks, rows[:used], weights[:used], found, curved)
            for lane in range(lanes):
                r = members[lane]
                _search(problems, paths, b, first + r, model, solution, r, walks[r], found, lane, free)


def cold_starts(rows: np.ndarray, cases: np.ndarray, fitted: np.ndarray, size: int) -> np.ndarray:
    """Guesses (…, t, 2, P) that know each outcome's share alone, smoothed for those that are not `fitted`."""
    starts, smoothing = np.zeros((*cases.shape, 2, size)), 0.5 * ~fitted
    starts[..., 0, 0] = np.log((cases + smoothing) / (rows - cases + smoothing))
    starts[..., 1, :] = np.nan
    return starts


def logistic(
    regressors: Regressors,
    weights: np.ndarray,
    included: np.ndarray,
    ridge: float = WEAK_RIDGE,
    start: np.ndarray | None = None,
    tolerance: float = EXACT,
    offsets: np.ndarray | float = 0.0,
) -> np.ndarray:
    """The coefficients (…, t, P) of regressions without lasso, under `weights` (…, m).

    `included` (t, k) marks which of the last k terms are in; the others all are. An outcome that is constant
    gets its smoothed log-odds.
    """
    (rows, cases, _), size = regressors.totals(weights), regressors.shape[1]
    varies = np.minimum(cases, rows - cases) > 1e-6
    scales, starts = np.zeros((*cases.shape, size)), cold_starts(rows, cases, varies, size)
    scales[..., size - included.shape[1] :] = np.where(included, 0.0, np.inf)
    if start is not None:
        np.copyto(starts[..., 0, :], start, where=varies[..., None])
    problems = Problems(
        weights,
        scales,
        ratios=np.ones(cases.shape),
        lengths=varies.astype(np.int64),
        costs=np.zeros((*cases.shape, 1)),
        starts=starts,
        offsets=np.broadcast_to(offsets, scales.shape),
        ridge=ridge,
        search=Search(tolerance),
    )
    return Paths.of(regressors, problems).picks[..., 0, :]
