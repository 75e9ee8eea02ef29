"""Influence maximisation: the households who together bring the most joiners, under the spread model.

A reverse-reachable set holds those who could have told one random household, in one simulated cascade. The
share of such sets that a list touches estimates the share that it reaches, so a greedy cover of the sets is
near the best list (Borgs, Brautbar, Chayes and Lucier 2014).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hardship.compute.kernel import bare_kernel

STRATEGIES = ("chosen", "best_connected", "leaders", "random", "nobody")

_SETS = 6000
_MOST_MEMBERS = 20_000_000
_RUNS = 200


@bare_kernel
def _simulate_cascades(
    indptr: np.ndarray,
    indices: np.ndarray,
    chance: np.ndarray,
    sources: np.ndarray,
    horizons: np.ndarray,
    state: np.uint64,
    members: np.ndarray,
    ends: np.ndarray,
    heard: np.ndarray,
    escape: np.ndarray,
    exposed: np.ndarray,
) -> int:
    """Simulate word of mouth in one village, once for each row of `sources` (runs, k), over `horizons`.

    In each period, everyone who has heard tells each neighbour with the arc's `chance`, so one draw against
    the chance of escaping them all settles a household. `members` receives those who heard, run after run
    and in order of time; `ends` (runs, periods + 1) how far it is filled after each period. Returns the
    runs that had room. The last three arguments are scratch.
    """
    size, filled = len(indptr) - 1, 0
    for run in range(len(sources)):
        if filled + size >= len(members):
            return run
        begin, seeding, count = filled, filled, 0
        for source in sources[run]:
            heard[source], members[filled] = True, source
            filled += 1
        ends[run, 0] = filled
        for period in range(1, ends.shape[1]):
            if period <= horizons[run] and filled - begin < size:
                for v in members[seeding:filled]:
                    for arc in range(np.uint32(indptr[v]), np.uint32(indptr[v + 1])):
                        w = exposed[count] = np.uint32(indices[arc])
                        count += escape[w] == 1
                        escape[w] *= 1 - chance[arc]
                seeding = filled
                for w in exposed[:count]:
                    # Knuth's 64-bit congruential generator; only its top bits are used.
                    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                    hears = (np.int64(state >> np.uint64(24)) >= escape[w] * 2.0**40) & (not heard[w])
                    # Without a branch, which chance would make the processor guess wrong.
                    heard[w] |= hears
                    members[filled] = w
                    filled += hears
            ends[run, period] = filled
        for v in members[begin:filled]:
            heard[v] = False
        for w in exposed[:count]:
            escape[w] = 1
    return len(sources)


class SeedSet(NamedTuple):
    """For one village."""

    chosen: np.ndarray
    """Positions within the village, best first."""
    joiners: np.ndarray
    error: np.ndarray
    """The expected joiners (STRATEGIES, periods), NaN for absent leaders, and their error from simulation."""


@dataclass(frozen=True)
class Cascade:
    ties: sparse.csr_array
    """The chance that word crosses each tie in a period."""
    willing: np.ndarray
    leader: np.ndarray
    candidates: np.ndarray
    """Who may be picked."""
    unreached: np.ndarray
    """The share that has not heard from outside, for each period from 1."""

    def simulate(
        self, sources: np.ndarray, horizons: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """`members` and `ends` of `_simulate_cascades`, for the runs that fit in memory."""
        size = len(self.willing)
        members = np.empty(min(len(sources) * size, _MOST_MEMBERS) + 1, np.int32)
        ends = np.empty((len(sources), len(self.unreached) + 1), np.int64)
        graph = self.ties.indptr.astype(np.int32), self.ties.indices.astype(np.int32), self.ties.data
        state = np.uint64(rng.integers(2**63))
        scratch = np.zeros(size, bool), np.ones(size), np.empty(size + 1, np.uint32)
        runs = _simulate_cascades(
            *graph, np.ascontiguousarray(sources), horizons, state, members, ends, *scratch
        )
        return members[: ends[runs - 1, -1]], ends[:runs]

    def _reverse_sets(self, rng: np.random.Generator) -> sparse.csr_array:
        """Ties work both ways, so whoever hears from a household within t periods could as well have told it.

        Each set starts from a household drawn by its willingness. It lasts for a number of periods drawn by
        the share that has not heard from outside by then, as word of mouth adds nothing for the others.
        """
        size = len(self.willing)
        count = max(_SETS, 10 * size)

        def draw(weights: np.ndarray) -> np.ndarray:
            cumulative = np.cumsum(weights + 1e-12)
            return np.searchsorted(cumulative, (np.arange(count) + rng.random()) / count * cumulative[-1])

        roots, horizons = rng.permutation(draw(self.willing)), rng.permutation(draw(self.unreached)) + 1
        members, ends = self.simulate(roots[:, None], horizons, rng)
        starts = np.append(0, ends[:, -1]).astype(np.int32)
        return sparse.csr_array((np.ones(len(members), np.int8), members, starts), (len(ends), size))

    def choose(self, budget: int, rng: np.random.Generator) -> np.ndarray:
        """Greedy cover of reverse-reachable sets, for the joiners on average over the periods."""
        sets = self._reverse_sets(rng)
        containing, uncovered = sets.tocsc(), np.ones(sets.shape[0], bool)
        # Once every set is covered, the willing come next.
        gain = np.where(self.candidates, np.diff(containing.indptr) + self.willing / 2, -1)
        chosen = [int(gain.argmax())]
        while len(chosen) < budget:
            last = chosen[-1]
            covered = containing.indices[containing.indptr[last] : containing.indptr[last + 1]]
            covered = covered[uncovered[covered]]
            uncovered[covered] = False
            gain -= np.bincount(sets[covered].indices, minlength=len(gain))
            gain[last] = -1
            chosen.append(int(gain.argmax()))
        return np.array(chosen)

    def joiners(self, sources: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The expected joiners (runs, periods) who heard from each row of `sources`, or from outside."""
        members, ends = self.simulate(sources, np.full(len(sources), len(self.unreached)), rng)
        total = np.append(0, np.cumsum(self.willing[members]))
        reached = total[ends[:, 1:]] - total[np.append(0, ends[:-1, -1])][:, None]
        return self.unreached * reached + (1 - self.unreached) * self.willing.sum()

    def advise(self, tell: int | None, rng: np.random.Generator) -> SeedSet:
        """Choose, and then compare on fresh simulations, since the choice flatters itself on its own."""
        size, leaders = len(self.willing), int(self.leader.sum())
        budget = min(tell or leaders or -(-size // 20), int(self.candidates.sum()))
        chosen, draws = self.choose(budget, rng), rng.random((_RUNS, size))
        # Leaders are a random few of the actual ones, or all of them and random others, to meet the budget.
        lots = draws - size * ~self.candidates
        priorities = (np.diff(self.ties.indptr) + lots, np.where(self.leader, 1 + draws, lots), lots)
        alternatives = [np.argpartition(-priority, budget - 1)[:, :budget] for priority in priorities]
        picks = [np.tile(chosen, (_RUNS, 1)), *alternatives, np.empty((_RUNS, 0), np.intp)]
        joiners = np.array([self.joiners(sources, rng) for sources in picks])
        if not leaders:
            joiners[STRATEGIES.index("leaders")] = np.nan
        # Against the first run, so that equal runs have an error of exactly 0.
        return SeedSet(
            chosen, joiners.mean(axis=1), (joiners - joiners[:, :1]).std(axis=1, ddof=1) / np.sqrt(_RUNS)
        )
