"""How sure the network is: bootstrap intervals, difference tests, and stability when cases are dropped."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from hardship.analyses.network.estimation.estimator import Batch, Estimator, in_batches
from hardship.analyses.network.graph import CENTRALITIES, centralities
from hardship.compute.parallel import Jobs

BOOTSTRAP, STABILITY = 1000, 2500
DROPPED = np.arange(1, 20) / 20
STABILITY_MEASURES = (*CENTRALITIES, "edge")


def statistics(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Edges (…, pairs) as `np.triu_indices` orders them, and centralities (…, 4, p), 0 for no closeness."""
    return weights[..., *np.triu_indices(weights.shape[-1], 1)], np.nan_to_num(centralities(weights))


def percentiles(replicates: np.ndarray) -> np.ndarray:
    """The 2.5% and 97.5% quantiles of type 6, along the first axis."""
    return np.quantile(replicates, [0.025, 0.975], axis=0, method="weibull")


def differences(replicates: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For all pairs a < b of columns: a, b, and the bounds of the 95% interval of column a less column b."""
    a, b = np.triu_indices(replicates.shape[1], 1)
    parts = [
        percentiles(replicates[:, j, None] - replicates[:, j + 1 :]) for j in range(replicates.shape[1] - 1)
    ]
    low, high = np.hstack([np.empty((2, 0)), *parts])
    return a, b, low, high


@dataclass(frozen=True)
class Bootstrap:
    """`edges` is (replicates, pairs) and `centralities` (replicates, 4, p)."""

    edges: np.ndarray
    centralities: np.ndarray
    inclusion: np.ndarray
    """Per pair, the share of the replicates with an edge."""


def _bootstrap_batch(estimator: Estimator, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    return statistics(estimator.edges(estimator.resampled(batch.values())))


def bootstrap(estimator: Estimator, weights: np.ndarray, replicates: int, seed: int, jobs: Jobs) -> Bootstrap:
    task, step = partial(_bootstrap_batch, estimator.quick), "Bootstrapping the network"
    results = in_batches(task, replicates, estimator.work, step=step, seed=seed, jobs=jobs)
    edges, central = map(np.concatenate, zip(*results, strict=True))
    stretched, own = estimator.responses.design.stretched, statistics(weights)
    return Bootstrap(stretched(own[0], edges), stretched(own[1], central), (edges != 0).mean(axis=0))


def correlation(one: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Pearson's along the last axis, and 0 if either is constant."""
    varies = np.minimum(np.ptp(one, axis=-1), np.ptp(others, axis=-1)) >= 1e-12
    one, others = (values - values.mean(axis=-1, keepdims=True) for values in (one, others))
    squares = np.vecdot(one, one) * np.vecdot(others, others)
    return np.vecdot(one, others) / np.sqrt(np.where(varies, squares, np.inf))


def cs_coefficient(dropped: np.ndarray, correlations: np.ndarray, least: float = 0.7) -> float:
    """The largest share dropped up to which, at every level, over 95% of the correlations exceed `least`."""
    passed = 0.0
    for level in np.unique(dropped):
        if np.mean(correlations[dropped == level] > least) <= 0.95:
            break
        passed = float(level)
    return passed


@dataclass(frozen=True)
class Stability:
    """Per replicate, the share `dropped`, and `correlations` (replicates, 5) as in `STABILITY_MEASURES`."""

    dropped: np.ndarray
    correlations: np.ndarray

    @property
    def coefficients(self) -> dict[str, float]:
        columns = zip(STABILITY_MEASURES, self.correlations.T, strict=True)
        return {measure: cs_coefficient(self.dropped, column) for measure, column in columns}


def _dropping_batch(
    estimator: Estimator, original: tuple[np.ndarray, np.ndarray], dropped: np.ndarray, batch: Batch
) -> np.ndarray:
    factors = (estimator.responses.design.subsample(1 - dropped[index], rng) for index, rng in batch.items())
    edges, central = statistics(estimator.edges(estimator.resamples(factors)))
    return np.column_stack([correlation(original[1], central), correlation(original[0], edges)])


def stability(estimator: Estimator, weights: np.ndarray, replicates: int, seed: int, jobs: Jobs) -> Stability:
    dropped = np.resize(DROPPED, replicates)
    task = partial(_dropping_batch, estimator.quick, statistics(weights), dropped)
    results = in_batches(task, replicates, estimator.work, step="Dropping cases", seed=seed, jobs=jobs)
    return Stability(dropped, np.concatenate(results))
