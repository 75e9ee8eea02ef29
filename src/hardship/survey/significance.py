"""Design-based tests that several estimates are all zero. Each returns F, its degrees of freedom, and p."""

import numpy as np
from scipy import special

LEVEL = 0.05


def wald_test(
    contrasts: np.ndarray, covariance: np.ndarray, degrees_of_freedom: float
) -> tuple[float, float, float]:
    """The adjusted Wald test of k contrasts c with design covariance V, on d degrees of freedom.

    F = c′V⁻¹c · (d − k + 1)/(d·k) is referred to F(k, d − k + 1) (Korn and Graubard, 1990). F and p are NaN
    where the PSUs are too few to invert V.
    """
    rank, scale = len(contrasts), np.sqrt(np.diag(covariance))
    left = degrees_of_freedom - rank + 1
    if not rank or left < 1 or not (scale > 0).all():
        return np.nan, rank, np.nan
    values, vectors = np.linalg.eigh(covariance / np.outer(scale, scale))
    if values[0] < 1e-10:
        return np.nan, rank, np.nan
    statistic = ((contrasts / scale @ vectors) ** 2 / values).sum() * left / (degrees_of_freedom * rank)
    return float(statistic), rank, float(special.fdtrc(rank, left, statistic))


def rao_scott_test(
    scores: np.ndarray, covariance: np.ndarray, degrees_of_freedom: float
) -> tuple[float, float, float]:
    """The second-order test of Rao and Scott (1981), for scores that a simple sample would make N(0, I).

    Under the design, Σ scores² is distributed as Σ λ·χ²₁, where λ are the eigenvalues of `covariance`.
    F = Σ scores²/Σλ has (Σλ)²/Σλ² degrees of freedom. In the far tail that approximation is too thin, so
    p there comes from a saddlepoint (Kuonen, 1999). F's denominator allows for estimating the covariance.
    """
    eigenvalues = np.linalg.eigvalsh(covariance).clip(0)
    ratio, eigenvalues = (scores**2).sum() / eigenvalues.sum(), eigenvalues / eigenvalues.sum()
    rank = 1 / (eigenvalues**2).sum()
    below = max(degrees_of_freedom, 1) * rank
    if ratio < 1.5:
        return ratio, rank, float(special.fdtrc(rank, below, ratio))
    # P(Σ λ·χ²₁ − ratio·χ²/below > 0)
    weights, copies = np.append(eigenvalues, -ratio / below), np.append(np.ones(len(eigenvalues)), below)
    # By bisection: importing SciPy's root finders takes a tenth of a second.
    point = 1 / (4 * weights.max())
    for step in point / 2.0 ** np.arange(1, 46):
        point -= step * np.sign(copies @ (weights / (1 - 2 * point * weights)))
    root = np.sqrt(copies @ np.log1p(-2 * point * weights))
    spread = point * np.sqrt(2 * copies @ (weights / (1 - 2 * point * weights)) ** 2)
    return ratio, rank, float(special.ndtr(-root - np.log(spread / root) / root))


def working_wald_test(
    contrasts: np.ndarray, covariance: np.ndarray, plain: np.ndarray, degrees_of_freedom: float
) -> tuple[float, float, float]:
    """`rao_scott_test` of contrasts whose covariance in a simple sample would be `plain`.

    Unlike `wald_test`, it does not invert the design covariance, which few PSUs per group make unstable.
    """
    if not len(contrasts) or not np.trace(covariance) > 0:
        return np.nan, np.nan, np.nan
    values, vectors = np.linalg.eigh(plain)
    kept = values > 1e-10 * values[-1]
    whitening = vectors[:, kept] / np.sqrt(values[kept])
    return rao_scott_test(contrasts @ whitening, whitening.T @ covariance @ whitening, degrees_of_freedom)
