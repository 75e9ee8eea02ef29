"""Households with the same answers and covariates in every wave, taken together as one history.

The model is reduced to two look-up tables. `chain` (K, K, columns) holds every transition matrix in use:
one for each step, group or covariate profile, and the initial shares as matrices with equal rows.
`emission` (K, R) holds P(answer pattern | state). A history is then two short lists of indices. With three
waves and no covariates, route = (0, 1, 2) and seen = (5, 0, 7) mean: start by column 0 and show pattern 5,
move by column 1 and give no answer, move by column 2 and show pattern 7. One who joins late takes
its cohort's initial column in every wave up to its first: its rows are equal, so the past is forgotten.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from hardship.analyses.dynamics.fitting.kernels import LANES, forward_backward
from hardship.compute.patterns import collapse

_CELLS_AT_ONCE = 1_000_000
_NO_PAIRS = np.empty((0, 0, 0, 0))


def indices(codes: np.ndarray) -> np.ndarray:
    """Unsigned, so that the kernels need not check for negative indices."""
    return np.ascontiguousarray(codes, np.uint32)


def _lanes(*shape: int) -> np.ndarray:
    """Scratch (*shape, LANES) that starts on a cache line, so that no SIMD load straddles two."""
    room = np.empty(math.prod(shape) * LANES + 8)
    first = -room.__array_interface__["data"][0] % 64 // 8
    return room[first : first - 8].reshape(*shape, LANES)


@dataclass(frozen=True)
class Histories:
    route: np.ndarray
    """(T, H): the column of the chain by which a history enters each wave."""
    seen: np.ndarray
    """(T, H): its answer pattern in each wave."""
    mass: np.ndarray
    households: np.ndarray
    """The panel's households that these histories stand for."""
    members: np.ndarray
    """The history of each of those households."""
    counted: np.ndarray | None = None
    """(T, H): the waves in which a history counts towards the rates. None for all."""

    @classmethod
    def of(
        cls,
        route: np.ndarray,
        seen: np.ndarray,
        mass: np.ndarray,
        households: np.ndarray,
        counted: np.ndarray | None = None,
    ) -> "Histories":
        """Collapse one column per household. `route` may have a single column for all."""
        shared = route.shape[1] == 1
        counted = None if counted is None or counted.all() else counted
        keys = [*[route] * (not shared), seen, *([] if counted is None else [counted])]
        distinct, members = collapse(np.concatenate(keys, dtype=np.uint32, casting="unsafe").T)
        parts = np.split(indices(distinct.T), len(keys))
        route = indices(route.repeat(len(distinct), 1)) if shared else parts.pop(0)
        counted = None if counted is None else parts[1] > 0
        return cls(route, parts[0], np.bincount(members, mass), households, members, counted)

    @property
    def present(self) -> np.ndarray:
        return np.ones(self.seen.shape, bool) if self.counted is None else self.counted

    def __len__(self) -> int:
        return len(self.mass)

    def take(self, which: slice | np.ndarray) -> "Histories":
        """Some of the histories. `households` and `members` no longer apply to them."""
        return replace(
            self,
            route=indices(self.route[:, which]),
            seen=indices(self.seen[:, which]),
            mass=self.mass[which],
            counted=None if self.counted is None else self.counted[:, which],
        )

    def run(self, first: int, end: int) -> "Histories":
        """The histories from `first` up to `end`, with their households."""
        inside = (self.members >= first) & (self.members < end)
        return replace(
            self.take(slice(first, end)),
            households=self.households[inside],
            members=self.members[inside] - first,
        )

    def systematic_sample(self, size: int) -> "Histories":
        """A systematic sample in proportion to mass, if there are more histories than `size`."""
        if len(self) <= size:
            return self
        ends = self.mass.cumsum()
        gap = ends[-1] / size
        chosen, copies = np.unique(np.searchsorted(ends, (np.arange(size) + 0.5) * gap), return_counts=True)
        return replace(self.take(chosen), mass=copies * gap)

    def total(self, per_household: np.ndarray) -> np.ndarray:
        """Sum a value of `households` by history."""
        return np.bincount(self.members, per_household, len(self))

    def pieces(self, width: int) -> Iterator[slice]:
        """Runs of histories short enough to hold `width` numbers for each."""
        size = max(_CELLS_AT_ONCE // width, 256)
        return (slice(first, min(first + size, len(self))) for first in range(0, len(self), size))

    def expect(
        self, chain: np.ndarray, emission: np.ndarray, pairs: np.ndarray = _NO_PAIRS
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """The log-likelihood, and the expected counts in the shapes of the two tables."""
        waves, states = len(self.seen), len(chain)
        moves, shown = np.zeros(chain.shape), np.zeros(emission.shape)
        work = _lanes(2, waves + 1, states), _lanes(waves + 2, states, states)
        loglik = forward_backward(
            self.route, self.seen, self.mass, chain, emission, moves, shown, pairs, *work
        )
        return loglik, moves, shown

    def pairs(self, chain: np.ndarray, emission: np.ndarray) -> np.ndarray:
        """(T, K, K, H): P(j before wave t, k in wave t | history). Before the first wave, j is 0."""
        pairs = np.zeros((len(self.seen), *chain.shape[:2], len(self)))
        replace(self, mass=np.ones(len(self))).expect(chain, emission, pairs)
        return pairs

    def posterior(self, chain: np.ndarray, emission: np.ndarray) -> np.ndarray:
        """(T, K, H): P(state | history)."""
        pieces = self.pieces(len(self.seen) * len(chain) ** 2)
        return np.concatenate([self.take(piece).pairs(chain, emission).sum(1) for piece in pieces], 2)

    def viterbi(self, chain: np.ndarray, emission: np.ndarray) -> np.ndarray:
        """(T, H): each history's likeliest path."""
        log_chain, log_emission = np.log(np.maximum(chain, 1e-300)), np.log(emission)
        paths = np.empty(self.seen.shape, np.int8)
        for piece in self.pieces(len(chain) * (len(chain) + len(paths))):
            route, seen, path = self.route[:, piece], self.seen[:, piece], paths[:, piece]
            best, origins = log_chain[0][:, route[0]] + log_emission[:, seen[0]], []
            for t in range(1, len(path)):
                ways = best[:, None] + log_chain[:, :, route[t]]
                origins.append(ways.argmax(0))
                best = ways.max(0) + log_emission[:, seen[t]]
            path[-1] = best.argmax(0)
            for t in reversed(range(len(origins))):
                path[t] = origins[t][path[t + 1], np.arange(path.shape[1])]
        return paths


def routes(initial: np.ndarray, transition: np.ndarray, start: np.ndarray) -> np.ndarray:
    """(T, households or 1): the `initial` column up to each household's `start`, and then the `transition`'s.

    Each of the three may be shared by all.
    """
    width = max(initial.shape[1], transition.shape[1], len(start))
    route = np.concatenate([np.broadcast_to(part, (len(part), width)) for part in (initial, transition)])
    return np.where(np.arange(len(route))[:, None] <= start, initial, route) if start.any() else route


def joined(initial: np.ndarray, transition: np.ndarray) -> np.ndarray:
    """One chain (K, K, columns) from the initial table (1, K, ·) and then the transition table (K, K, ·)."""
    states, first = initial.shape[1:]
    chain = np.empty((states, states, first + transition.shape[2]))
    chain[:, :, :first], chain[:, :, first:] = initial, transition
    return chain
