"""The t-SNE view of the score embedding, in which a person is their score under every weighting.

This is van der Maaten and Hinton's (2008) method with scikit-learn's settings. Every pair repels exactly: in
SIMD lanes, that is quicker than Barnes and Hut's tree for as many points as a page can show.
"""

import numpy as np
from scipy import sparse

from hardship.analyses.classes.ranking import Weightings
from hardship.compute.kernel import vector_kernel
from hardship.compute.threads import single_threaded

_LEAST_POINTS, _PERPLEXITY, _BLOCK = 5, 30, 250
_STEPS, _EXAGGERATION = 250, 12.0
_PHASES = ((_EXAGGERATION, 0.5), (1.0, 0.8))
"""The factor on attraction and the momentum, for `_STEPS` steps each."""


def coordinates(weightings: Weightings, degrees: np.ndarray) -> np.ndarray:
    """Points as far apart as the rows of scores of `degrees` (indicators, patterns), without those rows.

    With weightings W, the distance between two rows of D·W′ depends on W only through W′W.
    """
    values, vectors = np.linalg.eigh(sum(weights.T @ weights for weights in weightings))
    return degrees.T @ (vectors * np.sqrt(np.maximum(values, 0)))


def affinities(points: np.ndarray) -> sparse.csr_array:
    """The joint chances of being neighbours. Each point's Gaussian has the same perplexity."""
    n, norms = len(points), (points**2).sum(axis=1)
    perplexity = min(_PERPLEXITY, (n - 1) / 3)
    k = min(n - 1, int(3 * perplexity + 1))
    nearest, squares = np.empty((n, k), np.int32), np.empty((n, k), np.float32)
    for start in range(0, n, _BLOCK):
        rows = slice(start, start + _BLOCK)
        block = norms - 2 * points[rows] @ points.T
        np.fill_diagonal(block[:, start:], np.inf)
        nearest[rows] = block.argpartition(k - 1)[:, :k]
        block = np.take_along_axis(block, nearest[rows], 1)
        squares[rows] = block - block.min(axis=1, keepdims=True)
    squares /= np.maximum(squares.mean(axis=1, keepdims=True), 1e-30)
    log_precision = np.zeros((n, 1), np.float32)
    for step in 0.5 ** np.arange(-3, 13, dtype=np.float32):
        logs = np.minimum(np.exp(log_precision) * squares, 50)
        chances = np.exp(-logs)
        total = chances.sum(axis=1, keepdims=True)
        entropy = np.log(total) + (chances * logs).sum(axis=1, keepdims=True) / total
        log_precision += np.where(entropy > np.log(perplexity), step, -step)
    starts = np.arange(n + 1, dtype=np.int32) * k
    given = sparse.csr_array(((chances / total).ravel(), nearest.ravel(), starts), (n, n))
    return (given + given.T) / (2 * n)


@vector_kernel
def _descend(
    places: np.ndarray,
    starts: np.ndarray,
    others: np.ndarray,
    pulls: np.ndarray,
    rate: float,
    momentum: float,
) -> None:
    """Move float32 `places` (2, n) down the gradient. The `pulls` between neighbours are a CSR matrix."""
    n, one, zero = places.shape[1], np.float32(1), np.float32(0)
    state = np.empty((4, 2, n), np.float32)
    attraction, repulsion, speed, gain = state[0], state[1], state[2], state[3]
    x, y = places[0], places[1]
    for i in range(n):
        for axis in range(2):
            speed[axis, i], gain[axis, i] = 0, 1
    for _ in range(_STEPS):
        total = 0.0
        for i in range(n):
            own_x, own_y, sum_x, sum_y, near = x[i], y[i], zero, zero, zero
            push_x, push_y = repulsion[0], repulsion[1]
            for j in range(i):
                dx, dy = own_x - x[j], own_y - y[j]
                q = one / (one + dx * dx + dy * dy)
                dx, dy = q * q * dx, q * q * dy
                near, sum_x, sum_y = near + q, sum_x + dx, sum_y + dy
                push_x[j] -= dx
                push_y[j] -= dy
            push_x[i], push_y[i], sum_x, sum_y = sum_x, sum_y, zero, zero
            total += 2 * float(near)
            for entry in range(starts[i], starts[i + 1]):
                dx, dy = own_x - x[others[entry]], own_y - y[others[entry]]
                q = pulls[entry] / (one + dx * dx + dy * dy)
                sum_x, sum_y = sum_x + q * dx, sum_y + q * dy
            attraction[0, i], attraction[1, i] = sum_x, sum_y
        for i in range(n):
            for axis in range(2):
                slope, last = 4 * (attraction[axis, i] - repulsion[axis, i] / total), gain[axis, i]
                gain[axis, i] = last + 0.2 if slope * speed[axis, i] < 0 else max(0.8 * last, 0.01)
                speed[axis, i] = momentum * speed[axis, i] - rate * gain[axis, i] * slope
                places[axis, i] += speed[axis, i]


def t_sne(points: np.ndarray) -> np.ndarray:
    """Two coordinates for each of `points` (n, two or more), from their principal components on."""
    points = points - points.mean(axis=0)
    leading = np.linalg.eigh(points.T @ points)[1][:, :-3:-1].T @ points.T
    places, joint = (1e-4 * leading / leading[0].std()).astype(np.float32), affinities(points)
    starts, others = joint.indptr.astype(np.uintp), joint.indices.astype(np.uint32)
    rate = max(len(points) / _EXAGGERATION / 4, 50.0)
    for factor, momentum in _PHASES:
        _descend(places, starts, others, (factor * joint.data).astype(np.float32), rate, momentum)
    return places.T.astype(float)


@single_threaded()
def embed(weightings: Weightings, degrees: np.ndarray) -> np.ndarray:
    """Two coordinates from 0 to 1 for each pattern."""
    points = coordinates(weightings, degrees)
    points = np.column_stack([points[:, ::-1], np.zeros(len(points))])
    if len(points) >= _LEAST_POINTS and np.ptp(points, axis=0).any():
        points = t_sne(points)
    points = points[:, :2] - points[:, :2].min(axis=0)
    return (points + 1e-9) / (points.max(axis=0) + 2e-9)
