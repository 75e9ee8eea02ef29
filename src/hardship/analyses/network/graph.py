"""Centrality and communities of a weighted graph. An edge's length is 1/|weight|."""

from typing import Any

import numpy as np

from hardship.compute.kernel import bare_kernel

CENTRALITIES = ("strength", "expected_influence", "closeness", "betweenness")
BRIDGES = tuple(f"bridge_{name}" for name in CENTRALITIES)
# Paths whose lengths differ by less than this share are equally short.
_TIE = 2e-10


def as_graph(weights: np.ndarray) -> tuple[Any, np.ndarray]:
    """The igraph graph, and the absolute weight of each of its edges."""
    import igraph

    a, b = np.nonzero(np.triu(weights, 1))
    return igraph.Graph(len(weights), list(zip(a.tolist(), b.tolist(), strict=True))), np.abs(weights[a, b])


@bare_kernel
def _search_paths(
    sizes: np.ndarray,
    counted: np.ndarray,
    distances: np.ndarray,
    betweenness: np.ndarray,
    neighbours: np.ndarray,
    work: np.ndarray,
) -> None:
    """Brandes's algorithm on a batch of graphs. A call to igraph would outlast a replicate's lassos."""
    size = len(counted)
    degree, queue, ways, due = neighbours[size], neighbours[size + 1], work[0], work[1]
    for g in range(len(sizes)):
        for v in range(size):
            degree[v] = 0
            for w in range(size):
                neighbours[v, degree[v]] = w
                degree[v] += sizes[g, v, w] != 0.0
        for source in range(size):
            far, done, seen = distances[g, source], 0, 1
            far[source], ways[source], queue[0] = 0.0, 1.0, source
            while done < seen:
                for a in range(done + 1, seen):
                    if far[queue[a]] < far[queue[done]]:
                        queue[a], queue[done] = queue[done], queue[a]
                v = queue[done]
                due[v], done = 0.0, done + 1
                for a in range(degree[v]):
                    w = neighbours[v, a]
                    length = far[v] + 1 / sizes[g, v, w]
                    if far[w] == np.inf:
                        queue[seen], seen = w, seen + 1
                    if length < far[w] * (1 - _TIE):
                        far[w], ways[w] = length, ways[v]
                    elif length < far[w] * (1 + _TIE):
                        ways[w] += ways[v]
            for place in range(seen - 1, 0, -1):
                w = queue[place]
                betweenness[g, w] += due[w] / 2
                for a in range(degree[w]):
                    v = neighbours[w, a]
                    if far[v] + 1 / sizes[g, v, w] < far[w] * (1 + _TIE):
                        due[v] += ways[v] / ways[w] * (counted[source, w] + due[w])


def _shortest_paths(weights: np.ndarray, counted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distances (…, p, p), and each item's betweenness (…, p) over the `counted` (p, p) pairs."""
    size = len(counted)
    sizes = np.ascontiguousarray(np.abs(weights), float).reshape(-1, size, size)
    distances, betweenness = np.full(sizes.shape, np.inf), np.zeros(sizes.shape[:2])
    work = np.zeros((size + 2, size), np.uint32), np.zeros((2, size))
    _search_paths(sizes, counted, distances, betweenness, *work)
    return distances.reshape(weights.shape), betweenness.reshape(weights.shape[:-1])


def centralities(weights: np.ndarray) -> np.ndarray:
    """An array (…, 4, p) in the order of `CENTRALITIES`.

    Closeness is 1/Σ distance within the largest component (within each, if several tie), and NaN outside.
    Betweenness counts unordered pairs.
    """
    distances, betweenness = _shortest_paths(weights, np.ones(weights.shape[-2:], bool))
    reached = np.isfinite(distances)
    company, total = reached.sum(axis=-1), np.where(reached, distances, 0).sum(axis=-1)
    closeness = 1 / np.where((company == company.max(axis=-1, keepdims=True)) & (company > 1), total, np.nan)
    return np.stack([np.abs(weights).sum(axis=-1), weights.sum(axis=-1), closeness, betweenness], axis=-2)


def standardised(values: np.ndarray) -> np.ndarray:
    """z-scores with n − 1, among the values that are not NaN. Equal values all score 0."""
    known = values[~np.isnan(values)]
    if len(known) < 2 or np.ptp(known) <= 1e-12 * np.abs(known).max():
        return values * 0
    return (values - known.mean()) / known.std(ddof=1)


def communities(weights: np.ndarray) -> np.ndarray:
    """Walktrap of four steps, cut at its best modularity. Numbers run from 0, largest community first."""
    graph, sizes = as_graph(weights)
    if not len(sizes):
        return np.arange(len(weights))
    found = np.array(graph.community_walktrap(sizes.tolist(), steps=4).as_clustering().membership)
    return np.argsort(np.argsort(-np.bincount(found), kind="stable"))[found]


def modularity(weights: np.ndarray, membership: np.ndarray) -> float:
    graph, sizes = as_graph(weights)
    return float(graph.modularity(membership.tolist(), sizes.tolist())) if len(sizes) else np.nan


def bridges(weights: np.ndarray, membership: np.ndarray) -> np.ndarray:
    """An array (4, p) in the order of `BRIDGES`: centrality counted towards other communities only.

    Bridge closeness is 1 / the mean distance to the items of other communities that can be reached.
    """
    across = membership[:, None] != membership
    distances, betweenness = _shortest_paths(weights, across)
    reached = across & np.isfinite(distances)
    closeness = reached.sum(1) / np.where(reached.any(1), np.where(reached, distances, 0).sum(1), np.nan)
    return np.array([np.abs(weights * across).sum(1), (weights * across).sum(1), closeness, betweenness])
