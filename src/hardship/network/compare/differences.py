"""How one group's network differs from the rest's, edge by edge and item by item."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from hardship.network.compare.score import Contrast, Scores

# An edge whose statistic passes this is left free to differ while the others are tested.
_STANDS_OUT = 3.0
_MOST_ROUNDS, _MOST_FREED = 12, 80
PLAIN_BELOW = 1.5
"""Smaller statistics decide no test of a largest one, and are not worth making exact."""


@dataclass(frozen=True)
class Tests:
    """Differences, as the group less the rest, with their p-values. NaN marks what could not be tested."""

    difference: np.ndarray
    p: np.ndarray
    se: np.ndarray
    z: np.ndarray

    @classmethod
    def of(cls, scores: list[Scores]) -> "Tests":
        joined = Scores.joined(scores)
        return cls(joined.difference, 2 * special.ndtr(-np.abs(joined.z)), joined.se, joined.z)


@dataclass(frozen=True)
class Differences:
    """`edges` follow `np.triu_indices`, and `centralities` are by measure. `strength` has one entry."""

    structure: float
    """The largest statistic of any edge."""
    replicates: np.ndarray
    """The same where the networks are equal."""
    strength: Tests
    edges: Tests
    centralities: dict[str, Tests]


def false_discovery_rates(p: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's adjusted p-values, among all entries that are not NaN."""
    flat, adjusted = p.ravel(), np.full(p.size, np.nan)
    order = np.argsort(flat, kind="stable")[: np.count_nonzero(~np.isnan(flat))][::-1]
    adjusted[order] = np.minimum.accumulate(flat[order] * len(order) / np.arange(len(order), 0, -1))
    return adjusted.reshape(p.shape)


def largest(z: np.ndarray) -> float:
    return float(np.abs(np.nan_to_num(z)).max(initial=0))


def _standing_out(z: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The edges that pass the bar, and that no edge with an item in common surpasses."""
    sizes, taken, found = np.abs(np.nan_to_num(z)), set(), []
    for edge in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > _STANDS_OUT)]:
        if not taken & {a[edge], b[edge]}:
            found.append(edge)
        taken |= {a[edge], b[edge]}
    return np.array(found, np.intp)


def edge_tests(contrast: Contrast) -> tuple[Tests, np.ndarray]:
    """Each edge's test, and the edges that were left free in the others' tests.

    One edge that differs changes how often its neighbours occur with both of its items. Tested against
    a model in which all edges are equal, those would seem to differ too.
    """
    tester, freed = contrast.tester, np.empty(0, np.intp)
    for _ in range(_MOST_ROUNDS):
        z = contrast.freeing(tester.products(freed)).edge_scores(exact_from=PLAIN_BELOW).z
        z[freed] = 0
        more = _standing_out(z, *tester.pairs)[: _MOST_FREED - len(freed)]
        if not len(more):
            break
        freed = np.append(freed, more)
    scores = contrast.freeing(tester.products(freed)).edge_scores()
    for edge in freed:
        alone = contrast.freeing(tester.products(freed[freed != edge])).scores(tester.products([edge]))
        scores.z[edge], scores.difference[edge], scores.se[edge] = (
            alone.z[0],
            alone.difference[0],
            alone.se[0],
        )
    return Tests.of([scores]), freed


def score_differences(contrast: Contrast, pooled: np.ndarray) -> Differences:
    """All tests of one contrast. Strengths are those of the edges of the `pooled` network (p, p).

    A strength is tested as a common shift of its edges away from zero, and expected influence as one upwards.
    """
    tester, (a, b) = contrast.tester, contrast.tester.pairs
    overall = contrast.edge_scores(exact_from=PLAIN_BELOW, replicate=True)
    edges, freed = edge_tests(contrast)
    others = [
        contrast.freeing(tester.products(freed[(a[freed] != j) & (b[freed] != j)]))
        for j in range(len(pooled))
    ]
    centralities = {}
    for measure, loads in (("strength", np.sign(pooled)), ("expected_influence", pooled != 0)):
        sums = tester.node_sums(loads)
        centralities[measure] = Tests.of([other.scores(sums[:, j, None]) for j, other in enumerate(others)])
    strength = Tests.of([contrast.scores(tester.strength_feature(pooled))])
    return Differences(largest(overall.z), overall.largest, strength, edges, centralities)
