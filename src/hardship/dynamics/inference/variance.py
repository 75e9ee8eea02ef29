"""Design variance of sums over households, from one value per distinct history.

The result is that of `survey.variance.covariance`, which would need every household's scores at once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hardship.dynamics.fitting.histories import Histories
from hardship.survey.design import Design
from hardship.survey.variance import covariance, stratum_scales


@dataclass(frozen=True)
class Values:
    """Some columns of the sum. Households outside `histories` have zeros in them."""

    histories: Histories
    width: int
    of: Callable[[Histories], np.ndarray]
    """(width, n) for n of the histories."""
    work: int
    """How many numbers `of` holds per history."""


def _product(left: np.ndarray, right: np.ndarray, diagonal: bool) -> np.ndarray:
    return np.einsum("in,in->i", left, right) if diagonal else left @ right.T


def moments(
    design: Design, parts: Sequence[Values], *, diagonal: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The design covariance of Σ mass·value, and Σ mass·value·value′, which it would be in a simple sample.

    No household may belong to two parts.
    """
    cluster, strata, _ = design.clusters
    psus, scales = design.psus_per_stratum, stratum_scales(design)
    if design.lonely_psu == "average":
        scales = scales * np.count_nonzero(psus) / max(np.count_nonzero(psus > 1), 1)
    clustered = design.psu is not None
    unit, units = (cluster, len(strata)) if clustered else (strata, len(psus))
    width = sum(part.width for part in parts)
    totals = np.zeros((units, width))
    squares, plain = np.zeros((2, width) if diagonal else (2, width, width))
    first = 0
    for part in parts:
        histories, own = part.histories, slice(first, first + part.width)
        block, first = own if diagonal else (own, own), own.stop
        cells = unit[histories.households], histories.members
        loading = sparse.csc_array((design.mass[histories.households], cells), (units, len(histories)))
        mass = histories.total(design.mass)
        if not clustered:
            squared = histories.total(design.mass**2 / np.maximum(design.counts, 1) * scales[strata])
        for piece in histories.pieces(part.work + part.width):
            values = part.of(histories.take(piece))
            touched = loading[:, piece].tocsr()
            rows = np.flatnonzero(np.diff(touched.indptr))
            totals[rows, own] += touched[rows] @ values.T
            plain[block] += _product(values * mass[piece], values, diagonal)
            if not clustered:
                squares[block] += _product(values * squared[piece], values, diagonal)
    if clustered:
        of_psus = Design(np.ones(units), None, strata, None, design.lonely_psu)
        return covariance(totals, of_psus, diagonal=diagonal), plain
    # Σ (t − c)(t − c)′ = Σ tt′ − Σt·c′ − c·Σt′ + n·cc′, with c the stratum's centre.
    centres = np.where(psus[:, None] > 1, totals / np.maximum(psus, 1)[:, None], totals.sum(0) / psus.sum())
    cross = _product((totals - psus[:, None] * centres / 2).T * scales, centres.T, diagonal)
    return squares - cross - cross.T, plain
