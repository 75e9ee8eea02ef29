"""Random weightings of the indicators, and how often each person falls within each cut of the ranking."""

import itertools
import math
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from hardship.analyses.classes.kernels import (
    add_within,
    count_reaching,
    place_scores,
    search_scores,
    tally_places,
)
from hardship.analyses.classes.packed import BLOCK, Packed
from hardship.compute.parallel import generator, worker_count
from hardship.compute.progress import advance
from hardship.compute.threads import single_threaded

_STEP = "Ranking under random weights"
_BATCH = 500
"""Draws that share a random stream, whatever the size of the file."""
_MOST_BLOCK_CELLS, _WORKING_BYTES = 70_000_000, 1_500_000_000
_COLUMNS = 1024
_ROUNDING = 1e-11
_FEW_LIMITS, _FEW_PATTERNS = 2, 50_000


@dataclass(frozen=True)
class Weightings:
    """`draws` vectors of `size` weights that sum to 1.

    Exponential numbers, −log(uniform), divided by their sum are uniform on the simplex (Devroye 1986,
    Non-Uniform Random Variate Generation, chapter 5). Sorting them into the order of the priorities gives the
    same distribution as rejecting the draws that break that order.
    """

    size: int
    draws: int
    seed: int
    normalised: bool = False
    """Divide uniform numbers by their sum, instead of drawing uniformly on the simplex."""
    tiers: np.ndarray | None = None
    """Per weight, its place in the expert's priorities: a lower tier never weighs less than a higher one."""

    @property
    def batches(self) -> int:
        return -(-self.draws // _BATCH)

    def unscaled(self, index: int) -> np.ndarray:
        """One batch of weightings, before division by their sums, which changes no rank."""
        rng = generator(self.seed, "weightings", index)
        shape = (min(_BATCH, self.draws - index * _BATCH), self.size)
        weights = rng.random(shape, np.float32)
        # Off zero, whose logarithm is infinite.
        weights += np.float32(2**-40)
        if not self.normalised:
            np.negative(np.log(weights, out=weights), out=weights)
        if self.tiers is not None:
            rising = np.argsort(rng.random(shape) - self.tiers, axis=1)
            np.put_along_axis(weights, rising, np.sort(weights, axis=1), axis=1)
        return weights

    def __iter__(self) -> Iterator[np.ndarray]:
        """The weightings, batch by batch."""
        for index in range(self.batches):
            weights = self.unscaled(index).astype(float)
            yield weights / weights.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Ranking:
    """Distinct answer patterns, to be ranked under every weighting.

    A pattern's position is the mass of the patterns with a higher score, plus `tie_share` of the mass
    with an equal one, its own included. So its rank is position + 1 − tie_share, and 1 is the poorest.
    """

    degrees: Packed
    mass: np.ndarray
    weightings: Weightings
    tie_share: float = 0.5
    jobs: int | None = None
    turns: Sequence[tuple[np.ndarray, np.ndarray]] = ()
    """Completed files, each as its patterns and their mass, that share the batches of weightings."""

    def limits(self, shares: np.ndarray) -> np.ndarray:
        """The positions that bound the poorest `shares`. A mid-rank on the boundary counts as inside."""
        return (shares + (_ROUNDING if self.tie_share else -_ROUNDING)) * self.mass.sum()

    def within(self, limits: np.ndarray) -> np.ndarray:
        """The number of draws (limits, patterns) in which position < limit, for rising `limits`."""
        batches, draws, everyone = self.weightings.batches, self.weightings.draws, np.arange(len(self.mass))
        turns = self.turns if 1 < len(self.turns) <= draws // _BATCH else [(everyone, self.mass)]
        counts = np.zeros((len(limits), len(everyone)), np.uint16 if draws < 2**16 else np.uint32)
        n = max(len(mass) for _, mass in turns)
        each = n * (6 * _block(n) + counts.itemsize * len(limits) + 30)
        workers = max(1, min(worker_count(self.jobs), batches, _WORKING_BYTES // each))
        # A task is a run of one turn's batches, and each worker gets as many.
        tasks, seen = [], np.zeros(len(everyone))
        for turn, (patterns, mass) in enumerate(turns):
            own = np.arange(turn * batches // len(turns), (turn + 1) * batches // len(turns))
            runs = np.array_split(own, min(workers // math.gcd(workers, len(turns)), len(own)))
            tasks += [(patterns, mass, run) for run in runs]
            seen[patterns] += min((own[-1] + 1) * _BATCH, draws) - own[0] * _BATCH
        waiting, started, stopped, adding = (
            iter(tasks),
            itertools.count(),
            threading.Event(),
            threading.Lock(),
        )

        def weights(run: np.ndarray, report: bool) -> Iterator[np.ndarray]:
            for index in run.tolist():
                done, batch = next(started), self.weightings.unscaled(index)
                if report:
                    advance(_STEP, done, batches)
                for start in range(0, len(batch), _block(n)):
                    if stopped.is_set():
                        return
                    yield batch[start : start + _block(n)]

        @single_threaded()
        def work(report: bool) -> None:
            for patterns, mass, run in waiting:
                self._count(patterns, mass, weights(run, report), limits, counts, adding)

        # All add to one table: a result per task, as from `seeded_map`, would not fit.
        with ThreadPoolExecutor(workers) as pool:
            helpers = [pool.submit(work, False) for _ in range(workers - 1)]
            try:
                work(True)
                for helper in helpers:
                    helper.result()
            finally:
                stopped.set()
        advance(_STEP, batches, batches)
        if len(turns) > 1:
            scale = draws / seen
            for start in range(0, len(scale), _COLUMNS):
                some = slice(start, start + _COLUMNS)
                counts[:, some] = np.rint(counts[:, some] * scale[some])
        return counts

    def _count(
        self,
        patterns: np.ndarray,
        mass: np.ndarray,
        blocks: Iterator[np.ndarray],
        limits: np.ndarray,
        counts: np.ndarray,
        adding: threading.Lock,
    ) -> None:
        """Rank some `patterns` among themselves under `blocks` of weightings, and add that to `counts`."""
        n, k = len(patterns), len(limits)
        score, scores = self.degrees.take(patterns).scorer(), np.empty((_block(n), n), np.float32)
        if k <= _FEW_LIMITS and n <= _FEW_PATTERNS:
            cuts, within = np.empty((len(scores), k), np.float32), np.zeros((k, n), counts.dtype)
            for weights in blocks:
                score(weights, drawn := scores[: len(weights)])
                search_scores(drawn, mass, limits, self.tie_share, cuts)
                count_reaching(drawn, cuts, within)
            with adding:
                counts[:, patterns] += within
            return
        places, tally = np.empty(scores.shape, np.uint16), np.zeros((n, k + 1), counts.dtype)
        for weights in blocks:
            score(weights, drawn := scores[: len(weights)])
            place_scores(drawn, mass, limits, self.tie_share, places)
            tally_places(places[: len(weights)], tally)
        with adding:
            add_within(tally, patterns, counts)


def _block(patterns: int) -> int:
    """The weightings whose scores are held at once. Among few patterns, that saves calls."""
    return _BATCH if patterns <= 1000 else max(1, min(BLOCK, _MOST_BLOCK_CELLS // patterns))
