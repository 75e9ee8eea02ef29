"""Whom to tell first: the households who together reach the most likely joiners, under the spread model."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hardship.compute.parallel import Jobs, seeded_map
from hardship.takeup import kernels
from hardship.takeup.network import Network
from hardship.takeup.spread import Spread, tie_chance

STRATEGIES = ("chosen", "leaders", "best_connected", "random")
LARGEST_VILLAGE = 10_000

_SETS = 6000
_MOST_MEMBERS = 20_000_000
_RUNS = 200


class Advice(NamedTuple):
    """For one village."""

    chosen: np.ndarray
    """Positions within the village, best first."""
    reach: np.ndarray
    """The expected joiners (STRATEGIES, runs, periods + 1) among those reached; NaN without leaders."""


@dataclass(frozen=True)
class Village:
    ties: sparse.csr_array
    """The chance that word crosses each tie in a period."""
    willing: np.ndarray
    leader: np.ndarray
    periods: int

    def simulate(
        self, sources: np.ndarray, horizons: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """`members` and `ends` of `kernels.pass_word`, for the runs that fit in memory."""
        size = len(self.willing)
        members = np.empty(min(len(sources) * size, _MOST_MEMBERS), np.int32)
        ends = np.empty((len(sources), self.periods + 1), np.int64)
        state, heard = np.uint64(rng.integers(2**63)), np.zeros(size, bool)
        graph = self.ties.indptr.astype(np.int32), self.ties.indices.astype(np.int32), self.ties.data
        runs = kernels.pass_word(*graph, np.ascontiguousarray(sources), horizons, state, heard, members, ends)
        return members[: ends[runs - 1, -1]], ends[:runs]

    def choose(self, budget: int, rng: np.random.Generator) -> np.ndarray:
        """Greedy cover of reverse-reachable sets, for the joiners reached on average over the periods.

        Ties work both ways, so whoever hears from a household within t periods could as well have told it.
        Each set starts from a household drawn by its willingness, and lasts a random number of periods.
        """
        size = len(self.willing)
        count = max(_SETS, 10 * size)
        cumulative = np.cumsum(self.willing + 1e-12)
        roots = np.searchsorted(cumulative, (rng.permutation(count) + rng.random()) / count * cumulative[-1])
        members, ends = self.simulate(roots[:, None], rng.integers(1, self.periods + 1, count), rng)
        sets = sparse.csr_array(
            (np.ones(len(members), np.int8), members, np.append(0, ends[:, -1])), (len(ends), size)
        )
        containing, open_ = sets.tocsc(), np.ones(len(ends), bool)
        # Once every set is covered, the willing come next.
        gain = np.diff(containing.indptr) + self.willing / 2
        chosen = []
        for _ in range(budget):
            best = int(gain.argmax())
            covered = containing.indices[containing.indptr[best] : containing.indptr[best + 1]]
            covered = covered[open_[covered]]
            open_[covered] = False
            gain -= np.bincount(sets[covered].indices, minlength=size)
            gain[best] = -1
            chosen.append(best)
        return np.array(chosen)

    def reach(self, sources: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        members, ends = self.simulate(sources, np.full(len(sources), self.periods), rng)
        reached = np.append(0, np.cumsum(self.willing[members]))
        return reached[ends] - reached[np.append(0, ends[:-1, -1])][:, None]

    def advise(self, tell: int | None, rng: np.random.Generator) -> Advice:
        """Choose, and then compare on fresh simulations, since the choice flatters itself on its own."""
        size, leaders = len(self.willing), np.flatnonzero(self.leader)
        budget = min(tell or len(leaders) or -(-size // 20), size)
        chosen = self.choose(budget, rng)
        luck = rng.random((_RUNS, size))
        # Leaders are a random few of the actual ones, or all of them and random others, to meet the budget.
        priorities = (self.leader + luck, np.diff(self.ties.indptr) + luck, luck)
        picks = [np.tile(chosen, (_RUNS, 1)), *(np.argsort(-priority)[:, :budget] for priority in priorities)]
        reach = np.array([self.reach(sources, rng) for sources in picks])
        if not len(leaders):
            reach[STRATEGIES.index("leaders")] = np.nan
        return Advice(chosen, reach)


def _advise(
    villages: list[Village | None], tell: int | None, index: int, rng: np.random.Generator
) -> Advice | None:
    village = villages[index]
    return village.advise(tell, rng) if village else None


def advise_villages(
    network: Network,
    willing: np.ndarray,
    spreads: list[Spread],
    periods: int,
    tell: int | None,
    seed: int,
    jobs: Jobs,
) -> list[Advice | None]:
    """Advice for each village under its own spread model; None where it is larger than LARGEST_VILLAGE."""
    ties = network.matrix(tie_chance(network, np.array([spread.pass_rate for spread in spreads])))
    villages: list[Village | None] = []
    for first, size in zip(network.starts[:-1], network.sizes, strict=True):
        own = slice(first, first + size)
        small = size <= LARGEST_VILLAGE
        villages.append(
            Village(ties[own, own], willing[own], network.leader[own], periods) if small else None
        )
    return seeded_map(
        partial(_advise, villages, tell), len(villages), step="Choosing whom to tell", seed=seed, jobs=jobs
    )
