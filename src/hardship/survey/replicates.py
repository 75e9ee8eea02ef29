"""Bootstrap replicates that respect the design."""

import numpy as np

from hardship.survey.design import Design


def rao_wu(design: Design, rng: np.random.Generator) -> np.ndarray:
    """Per row, the factor on its mass in one replicate.

    Each stratum draws n − 1 of its n PSUs and rescales by n/(n − 1); drawing n would halve the variance
    at two PSUs a stratum. A lone PSU counts twice or not at all with equal chance, unless it is a
    certainty: that errs on the wide side, like the `adjust` rule.
    """
    cluster, strata, copies = design.clusters
    psus = design.psus_per_stratum.astype(np.int64)
    order = design.clusters_by_stratum
    ends = np.cumsum(np.bincount(strata, minlength=len(psus)))
    drawn = np.zeros(len(strata))
    if (copies == 1).all():
        draws = np.maximum(psus - 1, 0)
        # `rng.integers` is slow with an array of bounds.
        picks = np.repeat(ends - psus, draws) + (rng.random(draws.sum()) * np.repeat(psus, draws)).astype(int)
        drawn[order] = np.bincount(picks, minlength=len(strata))
    else:
        for members, size in zip(np.split(order, ends[:-1]), psus, strict=True):
            if size > 1:
                drawn[members] = rng.multinomial(size - 1, copies[members] / size)
    factors = drawn / np.maximum(copies, 1) * (psus / np.maximum(psus - 1, 1))[strata]
    lonely = psus[strata] == 1
    factors[lonely] = 1 if design.lonely_psu == "certainty" else 2 * rng.integers(0, 2, lonely.sum())
    return factors[cluster]
