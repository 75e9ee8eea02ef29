"""The paper's graph features, village by village, with networkx's conventions."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import csgraph

from hardship.compute.parallel import Jobs, generator, seeded_map
from hardship.takeup import kernels
from hardship.takeup.network import Network

GRAPH = ("degree", "clustering", "betweenness", "closeness", "eigenvector")
LEADER_DISTANCES = ("leader_min_distance", "leader_mean_distance")
EXACT_UP_TO = 5000
FARTHEST = 10
"""The distance to a leader who is farther than this, out of reach or absent."""

_PIECES = 8
_EIGENVECTOR_WORK = 1_500_000_000


@dataclass(frozen=True)
class Centrality:
    columns: dict[str, np.ndarray]
    sampled: np.ndarray
    """Households in components so large that their betweenness and closeness come from a sample."""
    closeness_se: np.ndarray
    betweenness_se: np.ndarray
    eigenvector_move: float
    """The largest change of an entry in the last round of the power iteration."""

    def stack(self, names: tuple[str, ...]) -> np.ndarray:
        return np.column_stack([self.columns[name] for name in names])


def walks(network: Network, values: np.ndarray, origins: np.ndarray, goals: np.ndarray) -> np.ndarray:
    """The entries (origin, goal) of the first three powers of the matrix with `values`: (3, pairs)."""
    found = np.empty((3, len(origins)))
    pairs = origins.astype(np.int32), goals.astype(np.int32)
    kernels.short_walks(network.indptr, network.indices, values, *pairs, np.zeros(len(network)), found)
    return found


def _sum_piece(
    network: Network, pieces: list[np.ndarray], to_leaders: bool, index: int, _: np.random.Generator
) -> np.ndarray:
    village = network.village[pieces[index][0]]
    first, last = network.starts[village : village + 2]
    sums = np.zeros((last - first, 4))
    farthest = FARTHEST if to_leaders else len(network)
    kernels.shortest_paths(
        network.indptr, network.indices, first, last, pieces[index], farthest, not to_leaders, sums
    )
    return sums


def _path_sums(network: Network, sources: np.ndarray, to_leaders: bool, jobs: Jobs) -> np.ndarray:
    by_village = np.split(sources, np.searchsorted(sources, network.starts[1:-1]))
    pieces = [
        piece
        for own, size in zip(by_village, network.sizes, strict=True)
        for piece in (np.array_split(own, _PIECES) if size > 1000 else [own])
        if len(piece)
    ]
    step = "Measuring distances to leaders" if to_leaders else "Measuring centrality"
    found = seeded_map(
        partial(_sum_piece, network, pieces, to_leaders), len(pieces), step=step, seed=0, jobs=jobs
    )
    sums = np.zeros((len(network), 4))
    for piece, part in zip(pieces, found, strict=True):
        first = network.starts[network.village[piece[0]]]
        sums[first : first + len(part)] += part
    return sums


def _sample(
    wanted: np.ndarray, component: np.ndarray, large: np.ndarray, pivots: int, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sources among `wanted`; and per household, how many of its component's were taken, out of how many."""
    taken = wanted.copy()
    for label in large:
        members = np.flatnonzero(wanted & (component == label))
        taken[generator(seed, "pivots").permutation(members)[pivots:]] = False
    return (
        np.flatnonzero(taken),
        np.bincount(component, taken)[component],
        np.bincount(component, wanted)[component],
    )


def _total(sums: np.ndarray, taken: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A total and its standard error, from the sum and the sum of squares (n, 2) of a simple sample."""
    variance = np.maximum(sums[:, 1] - sums[:, 0] ** 2 / taken, 0) / np.maximum(taken - 1, 1)
    return sums[:, 0] * (size / taken), np.sqrt(size * (size - taken) * variance / taken)


def measure_centrality(
    network: Network, *, pivots: int, seed: int, jobs: Jobs, exact_up_to: int = EXACT_UP_TO
) -> Centrality:
    everyone, degree = np.arange(len(network)), network.degree.astype(float)
    ones = np.ones(len(network.indices))
    adjacency = network.matrix(ones)
    # In a symmetric matrix the strong components are the components, and they need no transpose.
    component = csgraph.connected_components(adjacency, connection="strong")[1]
    large = np.flatnonzero(np.bincount(component) > exact_up_to)

    sources, taken, size = _sample(np.ones(len(network), bool), component, large, pivots, seed)
    sums = _path_sums(network, sources, False, jobs)
    distance, distance_se = _total(sums[:, :2], taken, size)
    through, through_se = _total(sums[:, 2:], taken, size)
    others = np.maximum(network.sizes[network.village] - 1.0, 1)
    pairs = others * np.maximum(others - 1, 1)
    closeness = (size - 1) ** 2 / np.maximum(distance, 1) / others

    sources, leaders_taken, in_reach = _sample(network.leader, component, large, pivots // 2, seed)
    to_leaders = _path_sums(network, sources, True, jobs)[:, 0] * in_reach / np.maximum(leaders_taken, 1)
    leaders = network.village_total(network.leader)
    nearest, reached = np.zeros(len(network)), network.leader
    for _ in range(FARTHEST):
        nearest += ~reached
        reached = reached | (adjacency @ reached.astype(float) > 0)

    eigenvector = np.ones(len(network))
    move = kernels.leading_eigenvectors(
        network.indptr, network.indices, network.starts, _EIGENVECTOR_WORK, eigenvector
    )
    columns = {
        "degree": degree,
        "clustering": walks(network, ones, everyone, everyone)[2] / np.maximum(degree * (degree - 1), 1),
        "betweenness": through / pairs,
        "closeness": closeness,
        # What is left outside the leading component is the iteration's remainder, not centrality.
        "eigenvector": np.where(eigenvector > 1e-9, eigenvector, 0.0),
        "leader_min_distance": nearest,
        "leader_mean_distance": FARTHEST + (to_leaders - FARTHEST * in_reach) / np.maximum(leaders, 1),
    }
    closeness_se = closeness * distance_se / np.maximum(distance, 1)
    return Centrality(columns, taken < size, closeness_se, through_se / pairs, move)
