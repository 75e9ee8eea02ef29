"""What the joint model implies when a problem is removed, or when some items are held fixed."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import entr, stdtrit

from hardship.analyses.network.estimation.estimator import Batch, Completed, Estimator, in_batches
from hardship.analyses.network.joint.checking import Observed
from hardship.analyses.network.joint.distribution import Joint
from hardship.compute.kernel import bare_kernel
from hardship.compute.parallel import Jobs
from hardship.survey import t_interval
from hardship.survey.intervals import student

# Dependence is measured between whole patterns up to this many items, and between counts beyond.
_MOST_PATTERN_ITEMS = 20
REPLICATES = 200


def changes(joint: Joint) -> np.ndarray:
    """Entry [j, k] is the change in k's prevalence if nobody had j; the diagonal is 0.

    Lowering j's threshold until j is rarer by a share r, in every background, brings r times this change.
    """
    change = joint.without() - joint.prevalence
    np.fill_diagonal(change, 0)
    return np.where(np.abs(change) < 1e-12, 0.0, change)


@bare_kernel
def _pair_sums(
    starts: np.ndarray, ones: np.ndarray, mass: np.ndarray, types: np.ndarray, sums: np.ndarray
) -> None:
    """Add each row's mass to `sums[its type, j, k]`, for all pairs k ≤ j of its ones."""
    for i in range(len(mass)):
        for a in range(starts[i], starts[i + 1] if mass[i] else starts[i]):
            for b in range(starts[i], a + 1):
                sums[types[i], ones[a], ones[b]] += mass[i]


def saturated_changes(data: Completed, type_of: np.ndarray) -> np.ndarray:
    """`changes` under the model with every edge and no penalty, within each type of background.

    That model reproduces each pair's cross-table, so it need not be fitted.
    """
    regressors = data.patterns.regressors
    (starts, ones, profile, _), free = regressors.listed, regressors.free
    mass, types = data.mass[regressors.order], type_of[profile]
    totals = np.bincount(types, mass)[:, None]
    sums = np.zeros((len(totals), regressors.shape[1], regressors.shape[1]))
    _pair_sums(starts, ones, mass, types, sums)
    lower = sums[:, free:, free:]
    cases = lower.diagonal(axis1=1, axis2=2)
    # Each type adds total·(P(k | not j) − P(k)).
    scale = 1 / np.where(totals - cases > 1e-12 * totals, totals - cases, np.inf)
    change = (scale * cases).T @ cases - np.einsum("sj,sjk->jk", scale * totals, lower + lower.mT)
    # In a type where all have j, each case counts as much as the others' cases do on average.
    compared = (cases * (scale > 0)).sum(axis=0)
    change *= (cases.sum(axis=0) / np.where(compared > 0, compared, np.inf))[:, None]
    np.fill_diagonal(change, 0)
    return change / data.mass.sum()


def _replicates(estimator: Estimator, type_of: np.ndarray, batch: Batch) -> np.ndarray:
    drawn = estimator.resampled(batch.values())
    return np.array([saturated_changes(data, type_of) for data in drawn], np.float32)


@dataclass(frozen=True)
class WhatIf:
    """Each an estimate with its low and high bound: `change` (3, p, p), and its row sums `total` (3, p)."""

    change: np.ndarray
    total: np.ndarray
    is_clear: np.ndarray
    """Whether a total (p) is below 0 by more than chance, allowing for the number of problems."""


def what_if(estimator: Estimator, observed: Observed, seed: int, jobs: Jobs) -> WhatIf:
    """Under the model with every edge. A what-if adds up many weak edges, so the chosen ones alone would
    understate it for a loosely linked problem, and overstate it for those that stand in for the rest."""
    task, step = partial(_replicates, estimator, observed.type_of), "Repeating the what-ifs"
    replicates = np.concatenate(in_batches(task, REPLICATES, estimator.work, step=step, seed=seed, jobs=jobs))
    design, change = estimator.responses.design, saturated_changes(observed.data, observed.type_of)
    replicates = design.stretched(change, replicates)
    freedom = max(min(design.degrees_of_freedom, REPLICATES - 1), 1)
    critical = student(freedom)

    def bounded(estimate: np.ndarray, repeated: np.ndarray) -> np.ndarray:
        return np.array(
            [estimate, *t_interval(estimate, repeated.std(axis=0, ddof=1, dtype=float), critical)]
        )

    total = bounded(change.sum(axis=1), replicates.sum(axis=2))
    margin = (total[2] - total[0]) / critical * -stdtrit(freedom, 0.05 / len(change))
    return WhatIf(bounded(change, replicates), total, total[0] + margin < 0)


@dataclass(frozen=True)
class Dependence:
    """Mutual information in nats between two sets of items, before and once others are held fixed."""

    before: float
    after: float
    between_patterns: bool


def _information(table: np.ndarray, draws: int | None) -> float:
    """I(first; second | held) in a table (held, second, first), less its first-order bias if sampled."""
    margins = ((table.sum(axis=1), 1), (table.sum(axis=2), 1), (table, -1), (table.sum(axis=(1, 2)), -1))
    bias = 0.0 if draws is None else 0.5 / draws
    return float(sum(sign * (entr(part).sum() + bias * np.count_nonzero(part)) for part, sign in margins))


def dependence(joint: Joint, first: np.ndarray, second: np.ndarray, held: np.ndarray) -> Dependence:
    """For three disjoint sets of positions. The background is always held fixed."""
    items = len(first) + len(second) + len(held)
    patterns = joint.draws is None and items + np.log2(len(joint.shares)) <= _MOST_PATTERN_ITEMS
    codes, shape, unit = np.zeros(len(joint.prevalence), np.int64), [], 1
    for members, whole in ((first, patterns), (second, patterns), (held, True)):
        codes[members] = unit * (2 ** np.arange(len(members)) if whole else 1)
        shape.append(2 ** len(members) if whole else len(members) + 1)
        unit *= shape[-1]
    draws = None if joint.draws is None else joint.draws.shape[1]
    found = np.zeros(2)
    for background, share in enumerate(joint.shares):
        table = joint.distribution(codes, background).reshape(shape[::-1])
        found += share * np.array([_information(t, draws) for t in (table.sum(axis=0, keepdims=True), table)])
    before, after = np.where(found > 1e-12, found, 0.0)
    return Dependence(float(before), float(after), patterns)
