"""The whole estimate as a function of how often each row is taken, so that any resample can repeat it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hardship.analyses.network.data.design_effects import gap_effects, overlap, sampling_effects
from hardship.analyses.network.data.responses import Patterns, Responses
from hardship.analyses.network.estimation.field import Field
from hardship.analyses.network.estimation.gaps import Filling, fill
from hardship.analyses.network.lasso.elasso import Lassos, Regressions, fit_lassos
from hardship.analyses.network.lasso.path import QUICK, THOROUGH, Search
from hardship.compute.parallel import Jobs, T, generator, seeded_map, worker_count

# The lightest completion kept, in rows: in the estimate itself, and in a replicate.
_FINE, _COARSE = 0.02, 0.25
# Two items that fewer rows than this answer together get no edge.
LEAST_OVERLAP = 10
# Below this many patterns × items², starting threads costs more than it saves.
_THREADED_WORK = 1_000_000
# Replicates are fitted in batches of about this much work, so that Python's share of the time is small.
_BATCH_WORK, _LARGEST_BATCH = 60_000_000, 50


@dataclass(frozen=True)
class Completed:
    """Patterns without gaps, with their weighted and unweighted rows (m), or those of a batch (b, m)."""

    patterns: Patterns
    mass: np.ndarray
    counts: np.ndarray
    settled: np.ndarray | None = None
    """For a batch with gaps (b, p): an item's only answer where the known ones leave it constant, else -1.
    Filled-in answers must not make it vary."""

    def __iter__(self) -> Iterator["Completed"]:
        """The members of a batch."""
        for b, (mass, counts) in enumerate(zip(self.mass, self.counts, strict=True)):
            if self.settled is None:
                yield Completed(self.patterns, mass, counts)
                continue
            kept, constant = np.flatnonzero(mass), self.settled[b] >= 0
            patterns, mass = self.patterns.take(kept), mass[kept]
            patterns.values[:, constant] = self.settled[b, constant]
            yield Completed(patterns, mass, mass)

    @property
    def prevalence(self) -> np.ndarray:
        return self.mass @ self.patterns.values / self.mass.sum()


@dataclass(frozen=True)
class Estimator:
    responses: Responses
    gamma: float
    rule: str
    design_effects: np.ndarray
    allowed: np.ndarray | bool = True
    """Which pairs (p, p) may have an edge, where gaps rule some out."""
    filling: Filling | None = None
    steps: int = 0
    """EM steps by which a resample's filling of gaps follows the resample."""
    points: np.ndarray | None = None
    """Each regression's place on its path, where cross-validation chose it."""
    starts: np.ndarray | None = None
    """The sample's own solutions, from which a resample's are found sooner."""
    search: Search = THOROUGH

    @classmethod
    def of(cls, sample: Responses, gamma: float = 0.25, rule: str = "and", seed: int = 0) -> "Estimator":
        effects = sampling_effects(sample)
        if not sample.has_gaps:
            return cls(sample, gamma, rule, effects)
        both = overlap(sample)
        allowed = sample.cells.sum(axis=(0, 1)) >= min(LEAST_OVERLAP, sample.size / 2)
        filling = fill(sample.patterns, sample.mass, sample.counts, _FINE, generator(seed, "gaps"))
        # Each step closes all but the missing share of what is left; 3% may remain.
        missing = np.clip(1 - np.quantile(both[allowed], 0.1), 1e-9, 0.99) if allowed.any() else 0.5
        steps = int(np.clip(np.ceil(np.log(0.03) / np.log(missing)) - 1, 1, 12))
        return cls(sample, gamma, rule, effects * gap_effects(both, allowed, rule), allowed, filling, steps)

    @property
    def work(self) -> float:
        """A measure of one fit's cost."""
        patterns = self.responses.patterns
        size, covariates = patterns.values.shape[1], patterns.profiles.shape[1]
        return (len(patterns) + 200.0) * size * (size + covariates) * (1 + self.steps / 2)

    @property
    def quick(self) -> "Estimator":
        """For replicates that only show a spread."""
        return replace(self, search=QUICK)

    def following(self, factors: np.ndarray) -> "Estimator":
        """With gaps filled as the resample alone would fill them."""
        if self.filling is None:
            return self
        return replace(
            self, filling=self.filling.improved(self.responses.totals(factors)[0], _COARSE, self.steps)
        )

    def complete(self, factors: np.ndarray | None = None, *, follow: bool = True) -> Completed:
        """The sample, or the resample that takes each design row `factors` times, with gaps filled."""
        if factors is None:
            return next(iter(self._batch([(self.responses.mass, self.responses.counts)], _FINE, 0)))
        return next(iter(self._batch([self.responses.totals(factors)], _COARSE, self.steps * follow)))

    def resamples(self, factors: Iterable[np.ndarray]) -> Completed:
        """The same for a batch."""
        return self._batch([self.responses.totals(own) for own in factors], _COARSE, self.steps)

    def _batch(self, totals: list[tuple[np.ndarray, np.ndarray]], grain: float, steps: int) -> Completed:
        sample, counts = self.responses, np.array([pair[1] for pair in totals])
        mass = np.array([pair[0] for pair in totals]) if sample.design.is_weighted else counts
        if self.filling is None:
            return Completed(sample.patterns, mass, counts)
        filled = self.filling.filled(mass, grain, steps)
        ones, zeros = np.hsplit(counts @ sample.patterns.answers, 2)
        settled = np.where(np.minimum(ones, zeros) <= 1, ones > zeros, -1)
        return Completed(self.filling.completions.patterns, filled, filled, settled)

    def resampled(self, rngs: Iterable[np.random.Generator]) -> Completed:
        """A batch of bootstrap replicates."""
        return self.resamples(map(self.responses.replicate, rngs))

    def lassos(
        self, data: Completed, gammas: Sequence[float] = (), jobs: Jobs = 1, whole: float = 0.0
    ) -> Lassos:
        return fit_lassos(
            data.patterns.regressors,
            data.mass,
            gammas or [self.gamma],
            counts=data.counts,
            design_effects=self.design_effects,
            allowed=self.allowed,
            set_aside=None if data.settled is None else data.settled >= 0,
            points=self.points,
            starts=self.starts,
            whole=whole,
            search=self.search,
            threads=1 if self.work < _THREADED_WORK else worker_count(jobs),
        )

    def regressions(self, data: Completed, jobs: Jobs = 1) -> Regressions:
        return self.lassos(data, jobs=jobs).select()

    def field(self, regressions: Regressions) -> Field:
        return Field(regressions.thresholds, regressions.edges(self.rule), regressions.effects)

    def fit(self, factors: np.ndarray | None = None) -> Field:
        """The network of the sample, or of a resample."""
        return self.field(self.regressions(self.complete(factors)))

    def edges(self, data: Completed) -> np.ndarray:
        return self.regressions(data).edges(self.rule)


Batch = dict[int, np.random.Generator]


def _run_batch(task: Callable[[Batch], T], ends: range, step: str, seed: int, index: int, _: object) -> T:
    members = range(ends[index], min(ends[index] + ends.step, ends.stop))
    return task({member: generator(seed, step, member) for member in members})


def in_batches(
    task: Callable[[Batch], T], count: int, work: float, *, step: str, seed: int, jobs: Jobs
) -> list[T]:
    """`seeded_map` for a task that takes several replicates of this `work` at once, by their numbers."""
    ends = range(0, count, int(np.clip(min(_BATCH_WORK / work, count / 8), 1, _LARGEST_BATCH)))
    return seeded_map(partial(_run_batch, task, ends, step, seed), len(ends), step=step, seed=seed, jobs=jobs)
