"""Design variance: from scores summed by PSU to a covariance, and from there to intervals."""

import numpy as np
from scipy import sparse, special

from hardship.survey.design import Design


def summing(groups: np.ndarray, size: int, factors: np.ndarray | None = None) -> sparse.csc_array:
    """The matrix (size, rows) that adds up rows by group, each times its factor."""
    factors = np.ones(len(groups)) if factors is None else factors
    return sparse.csc_array((factors, groups, np.arange(len(groups) + 1)), shape=(size, len(groups)))


def stratum_scales(design: Design) -> np.ndarray:
    """n/(n − 1) for a stratum of n PSUs. A lone PSU has 1 under the `adjust` rule, and otherwise 0."""
    psus = design.psus_per_stratum
    return np.where(psus > 1, psus / np.maximum(psus - 1, 1), float(design.lonely_psu == "adjust"))


def covariance(scores: np.ndarray, design: Design, *, diagonal: bool = False) -> np.ndarray:
    """Covariance (k, k) of Σ mass·score, for unweighted `scores` (rows, k); or just its diagonal.

    V = Σ_h n_h/(n_h − 1) · Σ_j (t_hj − t̄_h)(t_hj − t̄_h)′, where t_hj is the total of PSU j in stratum h.
    Rows outside a domain stay in, with scores of zero; `Domains` does many of them at once.
    """
    cluster, strata, copies = design.clusters
    psus, scales = design.psus_per_stratum, stratum_scales(design)
    totals = summing(cluster, len(strata), design.mass / np.maximum(copies, 1)[cluster]) @ scores
    sums = summing(strata, len(psus), copies) @ totals
    centres = np.where(psus[:, None] > 1, sums / np.maximum(psus, 1)[:, None], sums.sum(axis=0) / psus.sum())
    if design.lonely_psu == "average":
        scales *= np.count_nonzero(psus) / max(int((psus > 1).sum()), 1)
    totals -= centres if len(psus) == 1 else centres[strata]
    totals *= np.sqrt(scales[strata] * copies)[:, None]
    return np.einsum("ij,ij->j", totals, totals) if diagonal else totals.T @ totals


def critical_value(degrees_of_freedom: float, level: float = 0.95) -> float:
    return float(special.stdtrit(max(degrees_of_freedom, 1), (1 + level) / 2))


def interval(
    estimate: np.ndarray, se: np.ndarray, degrees_of_freedom: float
) -> tuple[np.ndarray, np.ndarray]:
    """The 95% t interval."""
    margin = critical_value(degrees_of_freedom) * se
    return estimate - margin, estimate + margin


def share_interval(
    share: np.ndarray, se: np.ndarray, degrees_of_freedom: float
) -> tuple[np.ndarray, np.ndarray]:
    """The 95% interval on the logit scale, which stays inside 0 to 1. At 0 or 1 it is that point."""
    inside = (share > 0) & (share < 1)
    safe = np.where(inside, share, 0.5)
    low, high = interval(special.logit(safe), se / (safe * (1 - safe)), degrees_of_freedom)
    return np.where(inside, special.expit(low), share), np.where(inside, special.expit(high), share)
