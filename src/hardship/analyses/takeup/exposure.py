"""Neighbourhood exposure: how much take-up there is around a household, leaving its own outcome out.

S is the matrix of tie strengths, normalised as s_ij / √((s_i + 2)(s_j + 2)), where s_i is the total strength
of household i. For outcomes y, exposure at k steps is Sᵏy less the walks that end in the household itself. In
the chain a – b – c, two steps from a lead to c and also back to a, and only y_c may count.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add, mul

import numpy as np
import polars as pl
from scipy import sparse

from hardship.analyses.takeup.graph.adjacency import VillageGraph
from hardship.analyses.takeup.graph.centrality import walks
from hardship.tables.spelling import fold

SUMMARIES = 4
"""One, two and three steps away, and the village. A sum for each relation follows them."""

# Imagined ties and villagers of average take-up, so that a few neighbours are weak evidence.
_PRIOR_TIES = 2.0
_PRIOR_VILLAGERS = 20.0
# Weights are multiples of this, so sums of their products are exact and a walk's return cancels to the bit.
_GRAIN = 2.0**-12


def _scale(network: VillageGraph) -> np.ndarray:
    return (network.total_strength + _PRIOR_TIES) ** -0.5


def relation_arcs(network: VillageGraph, relations: list[str]) -> list[np.ndarray]:
    """For each relation, the mask of its arcs."""
    bits = {fold(name): 1 << place for place, name in enumerate(network.relations)}
    return [network.kinds & bits.get(fold(name), 0) > 0 for name in relations]


@dataclass(frozen=True, eq=False)
class Exposure:
    network: VillageGraph
    relations: list[str]
    step: sparse.csr_array
    returns: list[sparse.csr_array]
    """The parts of one, two and three steps that lead back into the household."""

    @classmethod
    def of(cls, network: VillageGraph, relations: list[str]) -> "Exposure":
        scale = _scale(network)
        weights = network.strength * (scale[network.owners] * scale[network.indices])
        step = network.matrix(np.maximum(np.round(weights / _GRAIN), 1) * _GRAIN)
        rows = pl.DataFrame({"household": network.household}).with_row_index()
        housemates = rows.join(rows, on="household", maintain_order="left_right")
        ends = housemates["index"].to_numpy(), housemates["index_right"].to_numpy()
        returns = [sparse.csr_array((part, ends), step.shape) for part in walks(network, step.data, *ends)]
        return cls(network, relations, step, returns)

    def near(self, rows: np.ndarray) -> tuple["Exposure", np.ndarray | slice]:
        """The same for just the villages that hold these `rows`, and the index of their households."""
        villages = self.network.villages_of(rows)
        if len(villages) == len(self.network.sizes):
            return self, slice(None)
        part, kept = self.network.within(villages)
        step = part.matrix(self.step.data[kept[self.network.owners]])
        return Exposure(part, self.relations, step, [one[kept][:, kept] for one in self.returns]), kept

    @cached_property
    def relation_steps(self) -> list[sparse.csr_array]:
        """One step along each relation. Together they make up the whole step."""
        if not self.relations:
            return []
        network, scale = self.network, _scale(self.network)
        weights = (network.strength_unit * scale)[network.owners] * scale[network.indices]
        return [
            network.subset(arcs & network.outside_household, weights)
            for arcs in relation_arcs(network, self.relations)
        ]

    @cached_property
    def _villagers(self) -> np.ndarray:
        network = self.network
        housemates = np.bincount(network.household)[network.household]
        return network.sizes[network.village] - housemates + _PRIOR_VILLAGERS

    def _village(self, values: np.ndarray) -> np.ndarray:
        household = self.network.household
        return (
            self.network.village_total(values) - np.bincount(household, values)[household]
        ) / self._villagers

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Weighted sums of `values` (n,) around each household: (n, SUMMARIES + relations).

        Linear in `values`. For 0/1 values, a household's own has no effect at all on its row.
        """
        by_steps, carried = [], values
        for returns in self.returns:
            carried = self.step @ carried
            by_steps.append(carried - returns @ values)
        return np.array([*by_steps, self._village(values), *(one @ values for one in self.relation_steps)]).T

    def weighted(self, slopes: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """The function `sums(values) @ slopes`, up to rounding, in four products with a matrix."""
        one, two, three, village = slopes[:SUMMARIES]
        weights, matrices = [-one, -two, -three, *slopes[SUMMARIES:]], [*self.returns, *self.relation_steps]
        direct = reduce(add, map(mul, matrices, weights))
        step = self.step

        def apply(values: np.ndarray) -> np.ndarray:
            walked = step @ (one * values + step @ (two * values + three * (step @ values)))
            return walked + direct @ values + village * self._village(values)

        return apply
