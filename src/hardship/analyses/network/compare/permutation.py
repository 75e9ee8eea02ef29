"""The permutation test of van Borkulo and others (R's NetworkComparisonTest).

It shuffles the rows between the groups and fits both networks again. That tests whether the groups are alike
in everything, so different prevalences alone can make it reject.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from hardship.analyses.network.compare.differences import Differences, Tests
from hardship.analyses.network.compare.score import p_values
from hardship.analyses.network.compare.split import Split
from hardship.analyses.network.data.responses import Responses
from hardship.analyses.network.estimation.accuracy import statistics
from hardship.analyses.network.estimation.estimator import Batch, Estimator, in_batches
from hardship.analyses.network.graph import CENTRALITIES
from hardship.compute.parallel import Jobs
from hardship.survey.permutation import Permutation

# A permutation that equals the observed difference but for rounding counts as being as large.
_TIE = 1 + 1e-6


def between(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The largest difference in an edge; then the differences in global strength, edges and centralities."""
    (edges, central), (other_edges, other_central) = statistics(one), statistics(other)
    overall = np.abs(edges - other_edges).max(-1), np.abs(edges).sum(-1) - np.abs(other_edges).sum(-1)
    central = (central - other_central).reshape(*edges.shape[:-1], -1)
    return np.concatenate([np.stack(overall, axis=-1), edges - other_edges, central], axis=-1)


def contrasts(estimator: Estimator, inside: np.ndarray) -> np.ndarray:
    """The same for two groups. `inside` has the share of each design row that is in the first."""
    return between(estimator.fit(inside).weights, estimator.fit(1 - inside).weights)


def _replicates(estimator: Estimator, permutation: Permutation, batch: Batch) -> np.ndarray:
    sides = (side for inside in map(permutation.draw, batch.values()) for side in (inside, 1 - inside))
    weights = estimator.edges(estimator.resamples(sides))
    return between(weights[::2], weights[1::2]).astype(np.float32)


def tally(observed: np.ndarray, permuted: np.ndarray, items: int) -> Differences:
    """From the `contrasts` of the groups, and those of each permutation."""
    sizes = np.abs(permuted) * _TIE
    p = p_values(np.abs(observed), sizes)
    ends = np.cumsum([1, 1, items * (items - 1) // 2, *[items] * (len(CENTRALITIES) - 1)])
    _, strength, edges, *central = (
        Tests(difference, chance, *np.full((2, len(chance)), np.nan))
        for difference, chance in zip(np.split(observed, ends), np.split(p, ends), strict=True)
    )
    return Differences(
        observed[0], sizes[:, 0], strength, edges, dict(zip(CENTRALITIES, central, strict=True))
    )


def permutation_differences(
    split: Split, estimator: Estimator, group: int, permutations: int, seed: int, jobs: Jobs
) -> Differences:
    """One cell against all the others. `estimator` is that of the rows that were split."""
    entries = split.entries
    cell = split.cell[entries.pattern_of]
    inside = cell == group
    permutation = Permutation.of(entries.design, entries.household, cell, inside)
    responses = Responses(
        split.patterns, split.base[entries.pattern_of], permutation.design, entries.household
    )
    estimator = replace(estimator, responses=responses)
    observed = contrasts(estimator, inside.astype(float))
    task, step = partial(_replicates, estimator, permutation), "Permuting the groups"
    results = in_batches(task, permutations, 2 * estimator.work, step=step, seed=seed, jobs=jobs)
    return tally(observed, np.concatenate(results), split.patterns.values.shape[1])
