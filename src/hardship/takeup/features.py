"""What the default models know of a household: its traits, its position, and who joined around it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from hardship.learning.encoding import Encoder
from hardship.learning.features import Features
from hardship.tables.spelling import fold
from hardship.takeup.centrality import Centrality, walks
from hardship.takeup.network import Network

NEARBY = (
    "Joiners one step away",
    "Joiners two steps away",
    "Joiners three steps away",
    "Joiners in the village",
)
POSITION = (
    "Number of ties",
    "Strength of ties",
    "Clustering",
    "Betweenness",
    "Closeness",
    "Eigenvector centrality",
    "Is a leader",
    "Distance to the nearest leader",
)

# Imagined ties and villagers of average take-up, so that a few neighbours are weak evidence.
_PRIOR_TIES = 2.0
_PRIOR_VILLAGERS = 20.0
# Weights are multiples of this, so sums of their products are exact and a walk's return cancels to the bit.
_GRAIN = 2.0**-12


@dataclass(frozen=True, eq=False)
class Surroundings:
    """All that can be worked out from the villages without any outcome."""

    network: Network
    centrality: Centrality
    traits: Features
    relations: list[str]
    """The relations that have features of their own: in scoring, the model's."""

    @cached_property
    def _total_strength(self) -> np.ndarray:
        return np.bincount(self.network.owners, self.network.strength, len(self.network))

    @cached_property
    def _scale(self) -> np.ndarray:
        return (self._total_strength + _PRIOR_TIES) ** -0.5

    @cached_property
    def _relation_arcs(self) -> list[np.ndarray]:
        bits = {fold(name): 1 << place for place, name in enumerate(self.network.relations)}
        return [self.network.kinds & bits.get(fold(name), 0) > 0 for name in self.relations]

    @property
    def relation_holders(self) -> np.ndarray:
        """Per relation, the households that have such a tie."""
        network = self.network
        return np.array(
            [network.portion[np.unique(network.owners[arcs])].sum() for arcs in self._relation_arcs]
        )

    @cached_property
    def _step(self) -> sparse.csr_array:
        network = self.network
        weights = network.strength * (self._scale[network.owners] * self._scale[network.indices])
        return network.matrix(np.maximum(np.round(weights / _GRAIN), 1) * _GRAIN)

    @cached_property
    def _returns(self) -> list[sparse.csr_array]:
        """The parts of one, two and three steps that lead back into the household."""
        rows = pl.DataFrame({"household": self.network.household}).with_row_index()
        pairs = rows.join(rows, on="household", maintain_order="left_right")
        ends = pairs["index"].to_numpy(), pairs["index_right"].to_numpy()
        found = walks(self.network, self._step.data, *ends)
        return [sparse.csr_array((values, ends), shape=self._step.shape) for values in found]

    @cached_property
    def relation_steps(self) -> sparse.csr_array:
        """One step along each relation, stacked (relations × n, n). Together they make up the whole step."""
        network = self.network
        weights = (network.strength_unit * self._scale)[network.owners] * self._scale[network.indices]
        steps = [network.subset(arcs & network.outside_household, weights) for arcs in self._relation_arcs]
        return sparse.vstack(steps, format="csr") if steps else sparse.csr_array((0, len(network)))

    @cached_property
    def _villagers(self) -> np.ndarray:
        network = self.network
        housemates = np.bincount(network.household)[network.household]
        return network.sizes[network.village] - housemates + _PRIOR_VILLAGERS

    def nearby(self, values: np.ndarray) -> np.ndarray:
        """Weighted sums of `values` (n,) around each household: (n, NEARBY and relations).

        Linear in `values`. For 0/1 values, a household's own has no effect at all on its row.
        """
        network = self.network
        sums = np.empty((len(NEARBY) + len(self.relations), len(network)))
        carried = values
        for steps, returns in enumerate(self._returns):
            carried = self._step @ carried
            sums[steps] = carried - returns @ values
        own = np.bincount(network.household, values)[network.household]
        sums[3] = (network.village_total(values) - own) / self._villagers
        sums[4:] = (self.relation_steps @ values).reshape(-1, len(network))
        return sums.T

    def _neighbourhood(self, column: np.ndarray) -> np.ndarray:
        """The neighbours' mean, against the village's. Villages are too few to learn from their own level."""
        network = self.network
        total = network.matrix(network.strength) @ column
        mean = np.divide(
            total, self._total_strength, out=network.village_mean(column), where=network.degree > 0
        )
        # Rounding error would otherwise pass for a feature where all of a village is alike.
        return np.round(mean - network.village_mean(mean), 9)

    @cached_property
    def _position(self) -> np.ndarray:
        network, graph = self.network, self.centrality.columns
        # Against the village's mean, so that a village without leaders is not taken for a remote one.
        distance = np.minimum(graph["leader_min_distance"], 5)
        own = [
            np.log1p(graph["degree"]),
            np.log1p(5 * self._total_strength),
            graph["clustering"],
            np.sqrt(graph["betweenness"]),
            graph["closeness"],
            np.sqrt(graph["eigenvector"]),
            network.leader.astype(float),
            distance - network.village_mean(distance),
        ]
        counts = [np.log1p(np.bincount(network.owners, arcs, len(network))) for arcs in self._relation_arcs]
        by_relation = [np.round(count - network.village_mean(count), 9) for count in counts]
        return np.array([*own, *map(self._neighbourhood, own), *by_relation]).T

    def design(self, encoder: Encoder) -> np.ndarray:
        """The features that need no outcome, as `design_labels` names them."""
        terms = len(encoder.terms)
        matrix = np.empty((len(self.network), 2 * terms + self._position.shape[1]), order="F")
        # Like a logarithm, this tames incomes and counts, but it takes zero and negative values.
        np.arcsinh(encoder.transform(self.traits), out=matrix[:, :terms])
        for term in range(terms):
            matrix[:, terms + term] = self._neighbourhood(matrix[:, term])
        matrix[:, 2 * terms :] = self._position
        return matrix


def design_labels(encoder: Encoder, relations: list[str]) -> list[str]:
    labels = []
    for own in ([term.label for term in encoder.terms], POSITION):
        labels += [*own, *(f"{label}, among neighbours" for label in own)]
    return labels + [f"Number of ties: {relation}" for relation in relations]


def design_width(encoder: Encoder, relations: list[str]) -> int:
    return len(design_labels(encoder, relations))
