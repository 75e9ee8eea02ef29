"""Edges refitted without the lasso's shrinkage, with intervals that respect the design.

An item with enough cases is regressed on all the others, so its slopes owe nothing to the selection of edges.
Their intervals then allow for having been picked. An edge between two rare items comes from regressions on
their chosen neighbours, and says so.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit

from hardship.analyses.network.estimation.dimensions import correlations
from hardship.analyses.network.estimation.estimator import Batch, Completed, Estimator, in_batches
from hardship.analyses.network.estimation.field import Field
from hardship.analyses.network.estimation.selection import clear_order, likely_bar, selective_interval
from hardship.analyses.network.estimation.unpenalised import regressions
from hardship.analyses.network.lasso.newton import JITTER
from hardship.analyses.network.lasso.path import WEAK_RIDGE
from hardship.compute.parallel import Jobs
from hardship.compute.progress import advance
from hardship.survey.intervals import student

_CASES_A_TERM = 5
_GAP_REPLICATES = 100
MOST_COMPARED = 150
# The lasso picks an edge from about the z that pays for a term, give or take this.
BLUR = 0.7
# Under separation a slope's variance comes from the weak ridge alone; otherwise it is far below this.
_SEPARATED_VARIANCE = 0.02 / WEAK_RIDGE


@dataclass(frozen=True)
class Refit:
    """Symmetric arrays (p, p) of log odds ratios, meaningful where there is an edge."""

    estimate: np.ndarray
    se: np.ndarray
    low: np.ndarray
    high: np.ndarray
    valid: np.ndarray
    """Whether the estimate comes from a regression on all items."""
    separated: np.ndarray
    item_order: np.ndarray
    """(2, p, p): the `clear_order` of strengths, and of expected influences. NaN for a rare item."""
    compared: np.ndarray
    """The strongest edges, as positions in `np.triu_indices`."""
    edge_order: np.ndarray
    """Their `clear_order`."""


def entry_bar(rows: float, gamma: float, predictors: int) -> float:
    """The |z| whose drop in deviance equals what the extended BIC charges for a term."""
    return float(np.sqrt(np.log(max(rows, 2)) + 2 * gamma * np.log(max(predictors, 1))))


def _joined(slopes: np.ndarray, part: np.ndarray) -> np.ndarray:
    return slopes * part + (slopes * part).mT


def _inverse_information(
    data: Completed, apart: Field, included: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Per regression, the columns (p, P, p) of the inverse Hessian for the slopes; and residuals (m, p)."""
    regressors = data.patterns.regressors
    (count, size), free = regressors.shape, regressors.free
    hessians = regressors.evaluate(data.mass, np.arange(count), apart.coefficients, curved=True)[1]
    hessians = hessians * (1 + JITTER * np.eye(size)) + np.diag(WEAK_RIDGE * (np.arange(size) > 0) + 1e-30)
    inverses = np.zeros((count, size, count))
    for j, (row, hessian) in enumerate(zip(included, hessians, strict=True)):
        used = np.flatnonzero(np.append(np.ones(free, bool), row))
        inverses[j][np.ix_(used, np.flatnonzero(row))] = np.linalg.inv(hessian[np.ix_(used, used)])[:, free:]
    return inverses, data.patterns.values - expit(apart.log_odds(data.patterns))


def _replicates(estimator: Estimator, included: np.ndarray, start: Field, batch: Batch) -> list[np.ndarray]:
    drawn = estimator.resampled(batch.values())
    return [regressions(data.patterns, data.mass, included, WEAK_RIDGE, start).weights for data in drawn]


def _loads(data: Completed, weights: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """What each slope counts for (2, p, p) in its item's strength, and in its expected influence.

    Slopes without an edge count too, or a rarer item would seem weaker for the edges that it missed. Their
    sign is that of the first principal component, since their own would add up noise.
    """
    side = np.zeros(len(weights))
    if len(varies := np.flatnonzero(usable.any(axis=0))):
        side[varies] = np.sign(np.linalg.eigh(correlations(data, varies))[1][:, -1])
    return usable * np.array([np.where(weights != 0, np.sign(weights), np.outer(side, side)), usable])


def refit(estimator: Estimator, data: Completed, weights: np.ndarray, seed: int, jobs: Jobs) -> Refit:
    advance("Refitting the edges")
    sample, patterns, size = estimator.responses, data.patterns, len(weights)
    edges, varies, design = weights != 0, sample.rarer > 1, sample.design
    others = ~np.eye(size, dtype=bool) & varies & estimator.allowed
    is_full = sample.rarer >= _CASES_A_TERM * (others.sum(axis=1) + patterns.profiles.shape[1])
    included = np.where(is_full[:, None], others | edges, edges)
    # Each edge is the mean of its two slopes, unless just one of them comes from a full regression.
    part = np.where(is_full[:, None] == is_full, 0.5, is_full[:, None]) * edges
    apart = regressions(patterns, data.mass, included, WEAK_RIDGE)
    inverses, residuals = _inverse_information(data, apart, included)
    free = 1 + patterns.profiles.shape[1]
    plain = inverses[:, free:].diagonal(axis1=1, axis2=2)
    is_loose = plain > _SEPARATED_VARIANCE
    separated = (is_loose & (part > 0)) | (is_loose & (part > 0)).T
    counted = included & (edges | (sample.rarer >= 2 * _CASES_A_TERM))
    loads, upper = _loads(data, weights, counted & ~is_loose), np.triu_indices(size, 1)
    strongest = np.argsort(-np.abs(weights[upper]), kind="stable")
    compared = np.sort(strongest[: min(edges.sum() // 2, MOST_COMPARED)])
    a, b = upper[0][compared], upper[1][compared]

    # The covariances are of the compared edges, the strengths, and the expected influences.
    estimate, variance = _joined(apart.weights, part), np.zeros((size, size))
    if sample.has_gaps:
        # A sandwich would take filled-in answers as known, so the filling is repeated in replicates.
        task, step = partial(_replicates, estimator, included, apart), "Refitting the edges"
        batches = in_batches(task, _GAP_REPLICATES, estimator.work, step=step, seed=seed, jobs=jobs)
        drawn = design.stretched(apart.weights, np.concatenate(batches))
        joined = _joined(drawn, part)
        variance, parts = joined.var(axis=0, ddof=1), [joined[:, a, b], *(drawn * loads[:, None]).sum(axis=3)]
        covariances = [(x - x.mean(axis=0)).T @ (x - x.mean(axis=0)) / (len(x) - 1) for x in parts]
    else:
        rows = np.column_stack([np.ones(len(patterns)), patterns.profiles[patterns.profile], patterns.values])

        def influence(j: np.ndarray | int, k: np.ndarray) -> np.ndarray:
            j = np.broadcast_to(j, k.shape)
            ends = [part[u, v] * residuals[:, u] * (rows @ inverses[u, :, v].T) for u, v in ((j, k), (k, j))]
            return ends[0] + ends[1]

        for j in range(size):
            k = j + np.flatnonzero(edges[j, j:])
            variance[j, k] = variance[k, j] = sample.variance(influence(j, k))
        parts = [
            influence(a, b),
            *(residuals * (rows @ np.einsum("jtk,jk->tj", inverses, own)) for own in loads),
        ]
        covariances = [design.covariance(scores, pattern=sample.pattern_of) for scores in parts]
    freedom = min(design.degrees_of_freedom, _GAP_REPLICATES - 1 if sample.has_gaps else np.inf)
    effects, judged = estimator.design_effects, others & is_full[:, None] & ~is_loose
    z = apart.weights[judged] / np.sqrt((plain * np.add.outer(effects, effects) / 2)[judged])
    bar = likely_bar(
        z, edges[judged], entry_bar(sample.size / effects.mean(), estimator.gamma, size - 1), BLUR
    )
    se, critical = np.sqrt(variance), student(freedom)
    low, high = selective_interval(estimate, critical * se, bar, BLUR)

    is_tested = is_full & varies & ~(is_loose & edges).any(axis=1)
    sums = np.where(is_tested, (loads * apart.weights).sum(axis=2), np.nan)
    # A pair with an empty cell has no slope to add, and could hide an edge of about 1.
    unseen = np.diag((counted & is_loose).sum(axis=1))
    # Slopes without an edge that add up to less than 0 had the wrong sign.
    slack = -2 * np.minimum((loads[0] * apart.weights * ~edges).sum(axis=1), 0), 0.0
    item_order = np.array(
        [clear_order(sums[k], covariances[k + 1] + unseen, freedom, slack[k]) for k in range(2)]
    )
    # Edges are compared at the middles of their intervals, which the selection does not inflate.
    middles = np.where(separated, np.nan, (low + high) / 2)[a, b]
    widening = (high - low)[a, b] / np.maximum(2 * critical * se[a, b], 1e-300)
    edge_order = clear_order(middles, covariances[0] * np.outer(widening, widening), freedom)
    return Refit(
        estimate, se, low, high, is_full[:, None] | is_full, separated, item_order, compared, edge_order
    )
