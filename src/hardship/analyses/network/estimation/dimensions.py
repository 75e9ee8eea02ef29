"""Whether the problems fall into groups at all. Walktrap splits any network, even that of a single trait."""

import numpy as np
from scipy import special

from hardship.analyses.network.estimation.estimator import Completed


def correlations(data: Completed, items: np.ndarray) -> np.ndarray:
    """Among the items at these positions, with the background held fixed."""
    patterns, root = data.patterns, np.sqrt(data.mass)[:, None]
    background = root * np.column_stack([np.ones(len(patterns)), patterns.profiles[patterns.profile]])
    rest = root * patterns.values[:, items]
    rest -= background @ np.linalg.lstsq(background, rest)[0]
    rest /= np.maximum(np.linalg.norm(rest, axis=0), 1e-9)
    return rest.T @ rest


def _bends(loadings: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """What one normal trait adds to the correlations (p, p) beyond the products of its linear `loadings`.

    A rare problem follows the trait where it is high, and a common one where it is low. So the rare ones
    seem to share a trait of their own. These are the later terms of the tetrachoric series.
    """
    cuts, orders = special.ndtri(shares), np.arange(2, 13)[:, None]
    steepness = np.exp(-(cuts**2) / 2) / np.sqrt(2 * np.pi * shares * (1 - shares))
    terms = np.clip(loadings / steepness, -0.98, 0.98) ** orders * special.eval_hermitenorm(orders - 1, cuts)
    terms *= steepness / np.sqrt(special.factorial(orders))
    return terms.T @ terms


def dimensions(correlation: np.ndarray, shares: np.ndarray, rows: float) -> int:
    """How many traits, at the least, it takes to explain these correlations among so many effective rows.

    Scale the matrix R by the diagonal of R⁻¹. With k linear traits, at most k of its eigenvalues pass 1
    (Guttman's strongest lower bound, 1954). Noise lifts the others to about (1 + √(p/n))², as in a parallel
    analysis. The strongest trait's `_bends` are taken out first.
    """
    size = len(correlation)
    if not 0 < size < rows:
        return 0
    # The ridge is for an item that copies another.
    scale = np.sqrt(np.linalg.inv(correlation + 1e-3 * np.eye(size)).diagonal())
    linear = correlation
    for _ in range(8):
        values, vectors = np.linalg.eigh(linear * scale * scale[:, None])
        linear = correlation - _bends(vectors[:, -1] * np.sqrt(max(values[-1] - 1, 0)) / scale, shares)
    return int((values > (1 + np.sqrt(size / rows)) ** 2 / (1 - size / rows)).sum())
