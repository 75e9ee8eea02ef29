"""The joint distribution of up to 25 items, summed exactly.

With the items in three blocks, a state's weight is A[a, b]·B[a, c]·C[b, c]. Summing over a block is then a
matrix product, so the 33 million states of 25 items take milliseconds and are never held in memory.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from hardship.errors import check_limit

MOST_EXACT = 25
_CELLS = 1 << 19


@cache
def all_states(size: int) -> np.ndarray:
    """An array (2^size, size) whose row i holds the binary digits of i, lowest first."""
    return ((np.arange(1 << size)[:, None] >> np.arange(size)) & 1).astype(float)


@dataclass(frozen=True)
class Moments:
    """Per background: log Z (s), and E[x_j·x_k] (s, p, p), whose diagonal holds the prevalences."""

    log_partition: np.ndarray
    products: np.ndarray

    @property
    def means(self) -> np.ndarray:
        return self.products.diagonal(axis1=1, axis2=2)

    @property
    def covariances(self) -> np.ndarray:
        return self.products - self.means[:, :, None] * self.means[:, None, :]


def _blocks(size: int) -> tuple[list[slice], list[np.ndarray]]:
    ends = [0, (size + 2) // 3, size - size // 3, size]
    parts = [slice(ends[k], ends[k + 1]) for k in range(3)]
    return parts, [all_states(part.stop - part.start) for part in parts]


def _factors(tendencies: np.ndarray, weights: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    """A, B and C for a few backgrounds at a time, with the log of the scale that was taken out."""
    parts, states = _blocks(len(weights))
    ab, ac, bc = (states[i] @ weights[parts[i], parts[k]] @ states[k].T for i, k in ((0, 1), (0, 2), (1, 2)))
    within = [((s @ weights[part, part]) * s).sum(axis=1) / 2 for part, s in zip(parts, states, strict=True)]
    step = max(1, _CELLS // ab.size)
    for start in range(0, len(tendencies), step):
        a, b, c = (tendencies[start : start + step, parts[k]] @ states[k].T + within[k] for k in range(3))
        # Each factor hands its largest entries on to the next, so that strong edges cannot underflow.
        third = bc + c[:, None, :]
        second = ac - ac.max(axis=1, keepdims=True)
        first = ab + (a + ac.max(axis=1))[:, :, None] + (b + third.max(axis=2))[:, None, :]
        scale = first.max(axis=(1, 2))
        third = np.exp(third - third.max(axis=2, keepdims=True))
        yield np.exp(first - scale[:, None, None]), np.exp(second), third, scale


def moments(tendencies: np.ndarray, weights: np.ndarray) -> Moments:
    """For `tendencies` (s, p) and symmetric `weights` (p, p)."""
    parts, states = _blocks(len(weights))
    logs, products = [], []
    for ab, ac, bc, scale in _factors(tendencies, weights):
        pairs = {(0, 1): ab * (ac @ bc.mT), (0, 2): ac * (ab @ bc), (1, 2): bc * (ab.mT @ ac)}
        margins = [pairs[0, 1].sum(axis=2), pairs[0, 1].sum(axis=1), pairs[0, 2].sum(axis=1)]
        found = np.empty((len(scale), *weights.shape))
        for (i, k), table in pairs.items():
            found[:, parts[i], parts[k]] = states[i].T @ table @ states[k]
            found[:, parts[k], parts[i]] = found[:, parts[i], parts[k]].mT
        for part, block, margin in zip(parts, states, margins, strict=True):
            found[:, part, part] = (block.T * margin[:, None, :]) @ block
        total = margins[0].sum(axis=1)
        logs.append(np.log(total) + scale)
        products.append(found / total[:, None, None])
    return Moments(np.concatenate(logs), np.concatenate(products))


def distribution(tendencies: np.ndarray, weights: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The chance of each value of Σ codes·x, from 0 to Σ codes, for `tendencies` (p) and whole `codes` (p).

    Ones give the number of problems, and powers of two the joint distribution of some items.
    """
    order = np.lexsort((codes, codes == 0))
    parts, states = _blocks(len(weights))
    a, b, c = (
        (block @ codes[order][part]).astype(np.int64) for part, block in zip(parts, states, strict=True)
    )
    ab, ac, bc, _ = next(_factors(tendencies[None, order], weights[np.ix_(order, order)]))
    chances, first_two = np.zeros(codes.sum() + 1), (a[:, None] + b).ravel()
    for value in np.unique(c):
        found = np.bincount(first_two, (ab[0] * (ac[:, c == value] @ bc[0][:, c == value].T)).ravel())
        chances[value : value + len(found)] += found
    return chances / chances.sum()


def _draw_connected(
    thresholds: np.ndarray, weights: np.ndarray, rows: int, rng: np.random.Generator
) -> np.ndarray:
    _, states = _blocks(len(weights))
    ab, ac, bc, _ = next(_factors(thresholds[None], weights))
    first_two = ab[0] * (ac @ bc[0].T)
    counts = rng.multinomial(rows, first_two.ravel() / first_two.sum()).reshape(first_two.shape)
    drawn = []
    for a in np.flatnonzero(counts.any(axis=1)):
        seen = np.flatnonzero(counts[a])
        third = ac[a] * bc[0, seen]
        split = rng.multinomial(counts[a, seen], third / third.sum(axis=1, keepdims=True))
        b, c = np.nonzero(split)
        distinct = np.hstack([states[0][np.full(len(b), a)], states[1][seen[b]], states[2][c]])
        drawn.append(np.repeat(distinct.astype(np.int8), split[b, c], axis=0))
    return np.vstack(drawn)[rng.permutation(rows)]


def draw(thresholds: np.ndarray, weights: np.ndarray, rows: int, rng: np.random.Generator) -> np.ndarray:
    """Independent rows (rows, p) from the network, exactly. Each connected part may have 25 items."""
    from scipy.sparse.csgraph import connected_components

    thresholds, weights = np.asarray(thresholds, float), np.asarray(weights, float)
    count, part = connected_components(weights != 0, directed=False)
    remedy = "Exact sampling needs a sparser or smaller network."
    check_limit("connected items", int(np.bincount(part).max()), MOST_EXACT, remedy)
    answers = np.empty((rows, len(weights)), np.int8)
    for items in (np.flatnonzero(part == k) for k in range(count if rows else 0)):
        answers[:, items] = _draw_connected(thresholds[items], weights[np.ix_(items, items)], rows, rng)
    return answers
