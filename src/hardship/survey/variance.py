"""Design variance: from scores summed by PSU to a covariance, and from there to intervals."""

import numpy as np
from scipy import sparse, special

from hardship.survey.design import Design


def _sum_by(groups: np.ndarray, size: int, values: np.ndarray, factors: np.ndarray) -> np.ndarray:
    rows = np.arange(len(groups))
    return sparse.csr_array((factors, (groups, rows)), shape=(size, len(groups))) @ values


def covariance(scores: np.ndarray, design: Design, *, diagonal: bool = False) -> np.ndarray:
    """Covariance (k, k) of Σ mass·score, for unweighted `scores` (rows, k); or just its diagonal.

    V = Σ_h n_h/(n_h − 1) · Σ_j (t_hj − t̄_h)(t_hj − t̄_h)′, where t_hj is the total of PSU j in stratum h.
    Rows outside a domain stay in, with scores of zero.
    """
    cluster, strata, copies = design.clusters
    totals = _sum_by(cluster, len(strata), scores, design.mass) / np.maximum(copies, 1)[:, None]
    psus = design.psus_per_stratum
    lonely = psus == 1
    centres = _sum_by(strata, len(psus), totals, copies) / np.maximum(psus, 1)[:, None]
    scale = psus / np.maximum(psus - 1, 1)
    if design.lonely_psu == "adjust":
        centres[lonely] = copies @ totals / copies.sum()
    elif design.lonely_psu == "average":
        scale = scale * np.count_nonzero(psus) / max(np.count_nonzero(psus > 1), 1)
    deviations = (totals - centres[strata]) * np.sqrt(scale[strata] * copies)[:, None]
    return np.einsum("ij,ij->j", deviations, deviations) if diagonal else deviations.T @ deviations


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
