"""The paper's graph features, village by village, with networkx's conventions."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import eigsh

from hardship.analyses.takeup.graph import kernels
from hardship.analyses.takeup.graph.adjacency import VillageGraph
from hardship.compute.parallel import Jobs, generator, seeded_map, worker_count

GRAPH = ("degree", "clustering", "betweenness", "closeness", "eigenvector")
LEADER_DISTANCES = ("leader_min_distance", "leader_mean_distance")
EXACT_UP_TO = 5000
FARTHEST = 10
"""The distance to a leader who is farther than this, out of reach or absent."""

_LANES = 32
_PIECES = 16
# A search takes some 600 bytes a household, so no more than this many households are searched at a time.
_SIDE_BY_SIDE = 2_000_000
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


def walks(network: VillageGraph, values: np.ndarray, origins: np.ndarray, goals: np.ndarray) -> np.ndarray:
    """The entries (origin, goal) of the first three powers of the matrix with `values`: (3, pairs)."""
    found = np.empty((3, len(origins)))
    pairs = origins.astype(np.int32), goals.astype(np.int32)
    kernels.short_walks(network.indptr, network.indices, values, *pairs, np.zeros(len(network)), found)
    return found


class _Sample(NamedTuple):
    """Sources of searches: all that were wanted, but only a random few in a large component."""

    sources: np.ndarray
    """Ordered by component."""
    place: np.ndarray
    """Each source's place among those of its component."""
    taken: np.ndarray
    wanted: np.ndarray
    """Per household, the sources that were taken in its component, and those that were wanted."""

    def total(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A total and its standard error, from the sum and the sum of squares (n, 2) over the sources."""
        taken, wanted = self.taken, self.wanted
        variance = np.maximum(sums[:, 1] - sums[:, 0] ** 2 / taken, 0) / np.maximum(taken - 1, 1)
        return sums[:, 0] * (wanted / taken), np.sqrt(wanted * (wanted - taken) * variance / taken)


def _sample(wanted: np.ndarray, component: np.ndarray, large: np.ndarray, most: int, seed: int) -> _Sample:
    taken = wanted.copy()
    for label in large:
        members = np.flatnonzero(wanted & (component == label))
        taken[generator(seed, "pivots").permutation(members)[most:]] = False
    sources = np.flatnonzero(taken)[np.argsort(component[taken], kind="stable")]
    place = np.arange(len(sources)) - np.searchsorted(component[sources], component[sources])
    counts = (np.bincount(component, mask)[component] for mask in (taken, wanted))
    return _Sample(sources, place, *counts)


def _search(
    graph: sparse.csr_array, pieces: list[np.ndarray], sources: np.ndarray, index: int, _: np.random.Generator
) -> np.ndarray:
    """Path sums over a piece's rows: a component's first and last household, and a range of `sources`."""
    piece = pieces[index]
    offset = piece[0, 0]
    sums = np.zeros((piece[-1, 1] - offset, 4))
    for first, last, begin, end in piece.tolist():
        low, high = graph.indptr[first], graph.indptr[last]
        own = graph.indptr[first : last + 1] - low, graph.indices[low:high] - first
        kernels.shortest_paths(*own, sources[begin:end] - first, sums[first - offset : last - offset])
    return sums


def _lanes(network: VillageGraph, component: np.ndarray) -> np.ndarray:
    """Per component, the sources to search together. That pays only if they meet a household at nearly the
    same distance, so not in a long street or a lattice, where the first steps reach few."""
    roots = np.zeros(len(network), np.uint8)
    roots[np.unique(component, return_index=True)[1]] = 1
    near = np.bincount(component, _steps_short_of_farthest(network, roots) > 0)
    return np.where(near < np.minimum(np.bincount(component) / 40, 2000), 1, _LANES)


def _path_sums(network: VillageGraph, component: np.ndarray, sample: _Sample, jobs: Jobs) -> np.ndarray:
    """The sums of `kernels.shortest_paths`, with each component searched as a network of its own."""
    order, sizes = np.argsort(component, kind="stable"), np.bincount(component)
    position, graph = np.argsort(order), network.matrix(np.ones(len(network.indices), np.int8))
    if len(sizes) > 1:
        graph = graph[order][:, order]
    begins = np.flatnonzero(sample.place % _lanes(network, component)[component[sample.sources]] == 0)
    own = component[sample.sources[begins]]
    last = np.cumsum(sizes)[own]
    batches = np.column_stack([last - sizes[own], last, begins, np.append(begins[1:], len(sample.sources))])
    pieces = [piece for piece in np.array_split(batches[sizes[own] > 1], _PIECES) if len(piece)]
    jobs = min(worker_count(jobs), max(1, _SIDE_BY_SIDE // int(sizes.max())))
    search = partial(_search, graph, pieces, position[sample.sources])
    found = seeded_map(search, len(pieces), step="Measuring centrality", seed=0, jobs=jobs)
    sums = np.zeros((len(component), 4))
    for piece, part in zip(pieces, found, strict=True):
        sums[piece[0, 0] : piece[-1, 1]] += part
    return sums[position]


def _steps_short_of_farthest(network: VillageGraph, bits: np.ndarray) -> np.ndarray:
    """Spread `bits` (n,) along the ties. Per household: FARTHEST less each bit's distance, summed."""
    tied, steps = np.flatnonzero(network.degree), np.zeros(len(network))
    reached, before = np.bitwise_count(bits), np.empty(0)
    for step in range(FARTHEST):
        if step and len(tied) and not np.array_equal(reached, before):
            bits[tied] |= np.bitwise_or.reduceat(bits.take(network.indices), network.indptr[tied])
            reached, before = np.bitwise_count(bits), reached
        steps += reached
    return steps


def _mean_leader_distance(network: VillageGraph, sample: _Sample) -> np.ndarray:
    """Up to 64 leaders of every component are searched from at once, each as one bit."""
    steps = np.zeros(len(network))
    batch, bit = np.divmod(sample.place, 64)
    for index in np.unique(batch):
        bits = np.zeros(len(network), np.uint64)
        bits[sample.sources[batch == index]] = 1 << bit[batch == index].astype(np.uint64)
        steps += _steps_short_of_farthest(network, bits)
    steps *= sample.wanted / np.maximum(sample.taken, 1)
    return FARTHEST - steps / np.maximum(network.village_total(network.leader), 1)


def _eigenvectors(network: VillageGraph, exact_up_to: int) -> tuple[np.ndarray, float]:
    """Each village's leading eigenvector, and the power iteration's largest last change."""
    vector, starts = np.ones(len(network)), network.starts
    move = kernels.leading_eigenvectors(
        network.indptr, network.indices, starts, _EIGENVECTOR_WORK, vector, np.empty(len(network))
    )
    ties = network.matrix(np.ones(len(network.indices)))
    product = ties @ vector
    residual = product - network.village_total(vector * product) * vector
    # Between two hamlets that are about equally dense, the iteration does not settle; Lanczos' method does.
    for village in network.villages_of(np.abs(residual) > 1e-9):
        if network.sizes[village] <= exact_up_to:
            own = slice(*starts[village : village + 2])
            vector[own] = np.abs(eigsh(ties[own, own], 1, which="LA", v0=vector[own])[1][:, 0])
    return vector, move


def measure_centrality(
    network: VillageGraph, *, pivots: int, seed: int, jobs: Jobs, exact_up_to: int = EXACT_UP_TO
) -> Centrality:
    everyone, degree = np.arange(len(network)), network.degree.astype(float)
    ones = np.ones(len(network.indices))
    # In a symmetric matrix the strong components are the components, and they need no transpose.
    component = csgraph.connected_components(network.matrix(ones), connection="strong")[1]
    large = np.flatnonzero(np.bincount(component) > exact_up_to)

    sample = _sample(np.ones(len(network), bool), component, large, pivots, seed)
    sums = _path_sums(network, component, sample, jobs)
    distance, distance_se = sample.total(sums[:, :2])
    through, through_se = sample.total(sums[:, 2:])
    others = np.maximum(network.sizes[network.village] - 1.0, 1)
    pairs = others * np.maximum(others - 1, 1)
    closeness = (sample.wanted - 1) ** 2 / np.maximum(distance, 1) / others
    leaders = _sample(network.leader, component, large, pivots // 2, seed)

    eigenvector, move = _eigenvectors(network, exact_up_to)
    columns = {
        "degree": degree,
        "clustering": walks(network, ones, everyone, everyone)[2] / np.maximum(degree * (degree - 1), 1),
        "betweenness": through / pairs,
        "closeness": closeness,
        # What is left outside the leading component is the iteration's remainder, not centrality.
        "eigenvector": np.where(eigenvector > 1e-9, eigenvector, 0.0),
        "leader_min_distance": FARTHEST - _steps_short_of_farthest(network, network.leader.astype(np.uint8)),
        "leader_mean_distance": _mean_leader_distance(network, leaders),
    }
    closeness_se = closeness * distance_se / np.maximum(distance, 1)
    return Centrality(columns, sample.taken < sample.wanted, closeness_se, through_se / pairs, move)
