"""Design variance for every subgroup and period at once, in time that does not grow with their number."""

from functools import cached_property

import numpy as np
from scipy import sparse

from hardship.compute.patterns import collapse
from hardship.survey.design import Design
from hardship.survey.variance import stratum_scales, summing


def _distinct(*codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return collapse(np.array(codes).T)


def _kish(design: Design, group: np.ndarray, groups: int) -> np.ndarray:
    """The effective number of units, (Σw)²/Σw², in each group of rows."""
    squares = np.bincount(group, design.mass**2 / np.maximum(design.counts, 1), groups)
    return np.bincount(group, design.mass, groups) ** 2 / np.where(squares > 0, squares, 1)


def cross_tabulate(
    rows: np.ndarray, columns: np.ndarray, amounts: np.ndarray, shape: tuple[int, int]
) -> sparse.csr_array:
    """The sums of `amounts` by row and column."""
    if shape[0] * shape[1] > len(amounts):
        return sparse.csr_array((amounts, (rows, columns)), shape)
    # Long rows would be slow to sort.
    return sparse.csr_array(
        np.bincount(rows * shape[1] + columns, amounts, shape[0] * shape[1]).reshape(shape)
    )


class Domains:
    """The subgroups of one grouping in each period, as domains of the whole design.

    Domain d is period·groups + group. A cell is the part of a cluster in one domain, and scores are given
    as weighted totals by cell. They must sum to zero for each estimate, as influence values do: a lone
    PSU under the `adjust` rule is then centred already.

    `pairs` lists the periods whose covariance is kept: each with itself, each with the next, and the first
    with the last. `alike` may number the rows so that equal numbers have equal scores within a domain; in a
    design without PSUs, such rows then share one cell.
    """

    def __init__(
        self,
        design: Design,
        group: np.ndarray,
        groups: int,
        period: np.ndarray,
        periods: int,
        alike: np.ndarray | None = None,
    ):
        self.design, self.groups, self.periods = design, groups, periods
        self.size = groups * periods
        self.of_row = period.astype(np.intp) * groups + group
        cluster, strata, copies = design.clusters
        self._drawn = copies
        if alike is not None and design.psu is None:
            merged, cluster = _distinct(self.of_row, strata, alike)
            # Σt² over the merged units is their total squared, over Kish's number of them.
            strata, copies = merged[:, 1], _kish(design, cluster, len(merged))
            self._drawn = np.bincount(cluster, design.units)
        self._strata, self._copies = strata, copies
        cells, self.cell = _distinct(self.of_row, cluster)
        self.of_cell, self._cluster = np.ascontiguousarray(cells.T)
        self._starts = np.searchsorted(self.of_cell, np.arange(periods + 1) * groups)
        self._by_domain = summing(self.of_cell, self.size)
        self._scales, psus = stratum_scales(design), design.psus_per_stratum
        self._centring = (psus > 1) / np.maximum(psus, 1)

        steps = [(t, t + 1) for t in range(periods - 1)] + [(0, periods - 1)] * (periods > 2)
        self.pairs = np.array([(t, t) for t in range(periods)] + steps)
        # V = Σ_h scale_h·(Σ_j t_hj·t′_hj − T_h·T′_h/n_h): one term over cells, and one over their strata.
        stratum = strata[self._cluster]
        blocks, block = _distinct(self.of_cell, stratum)
        self._by_block, self._blocks = summing(block, len(blocks)), blocks
        self._within = self._matched(
            self.of_cell, self._cluster, self._scales[stratum] / np.maximum(copies, 1)[self._cluster]
        )
        self._between = self._matched(
            blocks[:, 0], blocks[:, 1], (self._scales * self._centring)[blocks[:, 1]]
        )

    def _matched(
        self, domain: np.ndarray, unit: np.ndarray, factors: np.ndarray
    ) -> tuple[sparse.csc_array, np.ndarray, np.ndarray, sparse.csc_array]:
        """What sums squares by domain; then the entries of one group and unit in two paired periods, and
        what sums their products."""
        starts = np.searchsorted(domain, np.arange(self.periods + 1) * self.groups)
        keys = domain % self.groups * (unit.max() + 1) + unit
        found = [np.empty((3, 0), np.intp)]
        for step, (t, u) in enumerate(self.pairs[self.periods :]):
            earlier, later = keys[starts[t] : starts[t + 1]], keys[starts[u] : starts[u + 1]]
            places = np.searchsorted(later, earlier)
            both = np.flatnonzero(np.append(later, -1)[places] == earlier)
            left = starts[t] + both
            found.append(
                np.array([left, starts[u] + places[both], step * self.groups + domain[left] % self.groups])
            )
        left, right, target = np.hstack(found)
        steps = (len(self.pairs) - self.periods) * self.groups
        return summing(domain, self.size, factors), left, right, summing(target, steps, factors[left])

    def cell_totals(self, values: np.ndarray) -> np.ndarray:
        """Weighted totals (cells, k) of values (rows, k)."""
        return summing(self.cell, len(self.of_cell), self.design.mass) @ values

    def totals(self, by_cell: np.ndarray) -> np.ndarray:
        return self._by_domain @ by_cell

    @cached_property
    def psus(self) -> np.ndarray:
        """How many PSUs carry weight in each domain."""
        present = np.bincount(self.cell, self.design.mass) > 0
        return self.totals(present * self._drawn[self._cluster])

    @cached_property
    def effective_sizes(self) -> np.ndarray:
        return _kish(self.design, self.of_row, self.size)

    @cached_property
    def _inflation(self) -> np.ndarray:
        """Per pair and group, the factor for lone PSUs under `average`. One PSU shows no variance: NaN."""
        factors = np.ones(self.size)
        if self.design.lonely_psu == "average":
            domain, stratum = self._blocks.T
            usable = np.bincount(domain, self.design.psus_per_stratum[stratum] > 1, self.size)
            factors = np.bincount(domain, minlength=self.size) / np.where(usable > 0, usable, np.nan)
        roots = np.sqrt(np.where(self.psus > 1, factors, np.nan)).reshape(self.periods, self.groups, 1)
        return roots[self.pairs[:, 0]] * roots[self.pairs[:, 1]]

    def _through(self, scores: np.ndarray, slopes: np.ndarray, common: np.ndarray) -> np.ndarray:
        """What the covariances gain when each estimate also moves with one estimate for its whole period."""
        strata, copies = self._strata, self._copies
        spans = [slice(start, end) for start, end in zip(self._starts, self._starts[1:], strict=False)]
        slopes = slopes.reshape(self.periods, self.groups, -1)

        def against(t: int, u: int) -> tuple[np.ndarray, float]:
            """The covariance of period t's own scores, and of its common ones, with u's common ones."""
            totals = np.bincount(self._cluster[spans[u]], common[spans[u]], len(strata))
            centres = np.bincount(strata, totals) * self._centring
            cluster = self._cluster[spans[t]]
            stratum = strata[cluster]
            deviations = (totals[cluster] / np.maximum(copies[cluster], 1) - centres[stratum]) * self._scales[
                stratum
            ]
            own = summing(self.of_cell[spans[t]] % self.groups, self.groups, deviations) @ scores[spans[t]]
            return own, float((deviations * common[spans[t]]).sum())

        gains = []
        for t, u in self.pairs:
            forth, shared = against(t, u)
            back = forth if t == u else against(u, t)[0]
            gains.append(forth * slopes[u] + back * slopes[t] + shared * slopes[t] * slopes[u])
        return np.array(gains)

    def covariances(
        self, scores: np.ndarray, slopes: np.ndarray | None = None, common: np.ndarray | None = None
    ) -> np.ndarray:
        """Covariances (pairs, groups, k) of k estimates in each domain, from their scores (cells, k).

        An estimate may also depend, with `slopes` (domains, k), on one figure for all groups of its period,
        such as a poverty line, whose scores are `common` (cells).
        """
        within, between = (
            np.vstack([squares @ np.square(totals), products @ (totals[left] * totals[right])])
            for (squares, left, right, products), totals in (
                (self._within, scores),
                (self._between, self._by_block @ scores),
            )
        )
        found = (within - between).reshape(len(self.pairs), self.groups, -1)
        if slopes is not None and common is not None:
            found += self._through(scores, slopes, common)
        return found * self._inflation
