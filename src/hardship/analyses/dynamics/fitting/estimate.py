"""Fit a given number of states from several starts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import TypeVar

import numpy as np

from hardship.analyses.dynamics.fitting.blocks import softmax
from hardship.analyses.dynamics.fitting.data import ModelData
from hardship.analyses.dynamics.fitting.histories import joined
from hardship.analyses.dynamics.fitting.likelihood import Likelihood, Point
from hardship.analyses.dynamics.fitting.optimise import TIGHT, Optimum, maximise
from hardship.analyses.dynamics.options import DynamicsOptions
from hardship.compute.parallel import generator, seeded_map, worker_count

_WARM_UP = 2
_BY_ITEM = (9, 8, 7)
"""The starts whose states differ in one item alone: the most lasting, the second, and the third."""
_SEARCH_TOLERANCE = 1e-10
_SAME_OPTIMUM = 1e-7
_SEARCH_SAMPLE = 40_000
"""With over twice as many histories, the starts are first fitted to a sample of this many."""
_LEAST_FOR_THREADS = 15_000
"""Of histories × waves. A smaller fit is mostly Python, in which threads only get in each other's way."""

T = TypeVar("T")


def side_by_side(tasks: Sequence[Callable[[], T]], step: str, size: int, jobs: int | None) -> list[T]:
    """Run tasks that each work on about `size` histories × waves, on this machine's threads."""
    threads = 1 if size < _LEAST_FOR_THREADS else worker_count(jobs)
    return seeded_map(lambda number, _: tasks[number](), len(tasks), step=step, seed=0, jobs=threads)


@dataclass(frozen=True)
class GroupFit:
    """One group's share of a fit, with only the parameters that bear on it."""

    likelihood: Likelihood
    point: Point
    positions: np.ndarray
    """Of its parameters among the fit's."""

    @cached_property
    def posterior(self) -> np.ndarray:
        """(T, K, H)."""
        return self.likelihood.histories.posterior(*self.point.lookups)

    @cached_property
    def answered(self) -> np.ndarray:
        """(T, H)."""
        return self.likelihood.answers.answered[self.likelihood.histories.seen]


@dataclass(frozen=True)
class Fit:
    """The best of several starts, with its states from least to most deprived, or `numbered_as` another's."""

    data: ModelData
    likelihood: Likelihood
    theta: np.ndarray
    loglik: float
    converged: bool
    iterations: int
    starts: int = 1
    starts_at_best: int = 1

    @property
    def states(self) -> int:
        return self.likelihood.states

    @cached_property
    def point(self) -> Point:
        return self.likelihood.at(self.theta)

    @cached_property
    def parts(self) -> list[GroupFit]:
        """One for each group that has a chain of its own, or else one for everyone."""
        histories, group = self.data.histories, self.data.cohorts.group
        if not group[-1]:
            return [GroupFit(self.likelihood, self.point, np.arange(len(self.theta)))]
        # Histories are sorted by their first column, which is their group's cohort.
        edges = np.searchsorted(group[histories.route[0]], np.arange(group[-1] + 2))
        groups = (self.likelihood.restricted(histories.run(first, end)) for first, end in pairwise(edges))
        return [GroupFit(own, own.at(self.theta[positions]), positions) for own, positions in groups]

    @cached_property
    def _usage(self) -> np.ndarray:
        histories, columns = self.data.histories, self.point.lookups[0].shape[2]
        usage = np.array([np.bincount(route, histories.mass, columns) for route in histories.route])
        first, starts = self.data.initial.columns, self.data.cohorts.start
        if starts.any():
            later = np.arange(len(usage)) > starts[0]
            usage[later, :first] = 0
            is_first = np.bincount(histories.members, self.data.cohorts.cohort == 0) > 0
            usage[~later] = np.bincount(histories.route[0], histories.mass * is_first, columns)
        return usage / usage.sum(1, keepdims=True)

    def mean_chain(self, theta: np.ndarray) -> np.ndarray:
        """(T, K, K): the matrix that leads into each wave, averaged over those who have joined."""
        return (joined(*self.likelihood.tables(theta)[:2]) @ self._usage.T).transpose(2, 0, 1)

    def coefficients(self, part: int, theta: np.ndarray | None = None) -> np.ndarray:
        """(rows, K, terms): the logit coefficients of the initial (0) or the transition (1) table."""
        basis = (self.data.initial, self.data.transition)[part].basis
        assert basis is not None
        return self.likelihood.split(self.theta if theta is None else theta)[part] @ basis


def _order(data: ModelData, response: np.ndarray) -> np.ndarray:
    """The states by rising expected item sum."""
    severity = data.answers.bundles.summed(data.severity)
    expected = np.einsum("kcj,cj->k", response[:, :, data.answers.slots[0]], severity)
    return np.argsort(expected, kind="stable")


def _fit(data: ModelData, likelihood: Likelihood, best: Optimum) -> Fit:
    response = likelihood.response.table(likelihood.split(best.theta)[2])
    theta = likelihood.reordered(best.theta, _order(data, response))
    return Fit(data, likelihood, theta, best.loglik, best.converged, best.iterations)


def numbered_as(fit: Fit, counts: np.ndarray) -> Fit:
    """The fit with each state in the place of the nearest of another model, by its expected answers `counts`.

    Ranked afresh, two states with nearly equal item sums could change places, and "deprived" its meaning.
    """
    from scipy.optimize import linear_sum_assignment

    # The greatest sum of products is the least squared distance, with each column weighted by its answers.
    chances = counts / (counts.sum(1, keepdims=True) + 1e-300) * counts.sum((0, 1))
    order = linear_sum_assignment(-np.einsum("icj,kcj->ik", chances, fit.point.tables[2]))[1]
    if (np.diff(order) > 0).all():
        return fit
    return replace(fit, theta=fit.likelihood.reordered(fit.theta, order))


def _maximise_from(likelihood: Likelihood, counts: list[np.ndarray], most: int) -> Optimum:
    # A probability of exactly 0 would be slow to leave.
    theta = likelihood.fitted_to([count + 0.01 for count in counts])
    return maximise(likelihood, likelihood.fitted_to(likelihood.at(theta).counts), most)


def refit(data: ModelData, counts: list[np.ndarray], most_iterations: int) -> Fit:
    """A fit from one start: the expected counts of a simpler model, whose numbers the states keep."""
    likelihood = data.likelihood(len(counts[2]))
    return numbered_as(_fit(data, likelihood, _maximise_from(likelihood, counts, most_iterations)), counts[2])


def _marginal(data: ModelData) -> np.ndarray:
    """(1, C, J): each answer's share."""
    histories, answers = data.histories, data.answers
    shown = sum(np.bincount(seen, histories.mass, len(answers.patterns)) for seen in histories.seen)
    counts = answers.tally(np.atleast_2d(shown), answers.block(1).possible) + 0.1
    return counts / counts.sum(1, keepdims=True)


def _tilts(data: ModelData, starts: int) -> dict[int, np.ndarray]:
    """By start, the direction in which its states differ, for the starts that are not random.

    One lasting item, such as having no work, can make better states than all items together. Random starts,
    which tilt every item, seldom end there.
    """
    values, summed = data.severity / np.maximum(data.categories - 1, 1), data.answers.bundles.summed
    tilts, histories, items = {0: summed(values)}, data.histories, np.arange(values.shape[1])
    if len(histories.seen) == 1 or starts <= min(_BY_ITEM):
        return tilts
    step = 1 + len(histories) // _SEARCH_SAMPLE
    seen, mass, lasting = histories.seen[:, ::step], histories.mass[::step], []
    for answer, value in zip(data.answers.patterns.T, values.T, strict=True):
        x, known = value[answer][seen], (answer >= 0)[seen]
        weight = mass * (known[:-1] & known[1:])
        mean = (weight * x[1:]).sum() / (weight.sum() + 1e-300)
        lasting.append((weight * x[:-1] * (x[1:] - mean)).sum())
    for index, j in zip(_BY_ITEM, np.argsort(-np.array(lasting), kind="stable"), strict=False):
        if lasting[j] > 0:
            tilts[index] = summed(values * (items == j))
    return tilts


def _start(
    likelihood: Likelihood, marginal: np.ndarray, tilt: np.ndarray, rng: np.random.Generator | None
) -> np.ndarray:
    """Starting values: logit P(answer | state) is the answer's overall logit plus level(state) × `tilt`.

    The levels are evenly spaced for a start that has no `rng`, and random for the others.
    """
    states = likelihood.states
    levels, noise = np.linspace(-1.5, 1.5, states), np.zeros(likelihood.response.shape)
    shares, stay = np.full(states, 1 / states), np.full(states, 0.8)
    if rng is not None:
        levels, noise = rng.normal(0, 1.5, states), rng.normal(0, rng.uniform(0.2, 1), noise.shape)
        shares, stay = rng.dirichlet(np.full(states, 3)), rng.uniform(0.4, 0.95, states)
    response = softmax(np.log(marginal) + levels[:, None, None] * tilt + noise)
    transition = np.diag(stay) + np.outer(1 - stay, shares)
    return likelihood.fitted_to([shares[None, :, None], transition[:, :, None], response])


def _search(
    likelihood: Likelihood,
    marginal: np.ndarray,
    tilts: dict[int, np.ndarray],
    most: int,
    index: int,
    rng: np.random.Generator,
) -> Optimum:
    theta = _start(likelihood, marginal, tilts.get(index, tilts[0]), None if index in tilts else rng)
    for _ in range(_WARM_UP):
        theta = likelihood.fitted_to(likelihood.at(theta).counts)
    return maximise(likelihood, theta, most, _SEARCH_TOLERANCE if index else TIGHT)


def _reaches(found: Optimum, best: Optimum) -> bool:
    return found.loglik >= best.loglik - _SAME_OPTIMUM * (abs(best.loglik) + 100)


def _refined_on_everyone(likelihood: Likelihood, optima: list[Optimum], most: int) -> list[Optimum]:
    """Maximise on all histories, from each different optimum that the starts found on a sample of them."""
    finished: list[Optimum] = []
    for index, found in enumerate(optima):
        twins = (i for i in range(index) if _reaches(found, optima[i]) and _reaches(optima[i], found))
        if (twin := next(twins, None)) is not None:
            finished.append(finished[twin])
            continue
        # Only expected counts carry over: the slope of a rare covariate may have run off in the sample.
        counts = likelihood.at(found.theta).counts
        finished.append(_maximise_from(likelihood, counts, most))
    return finished


def estimate(data: ModelData, states: int, options: DynamicsOptions) -> Fit:
    likelihood, most = data.likelihood(states), options.max_iterations
    starts = 1 if states == 1 else options.starts or 10 * (states - 1)
    is_sampled = starts > 1 and len(data.histories) > 2 * _SEARCH_SAMPLE
    searched = (
        likelihood.restricted(data.histories.systematic_sample(_SEARCH_SAMPLE))[0]
        if is_sampled
        else likelihood
    )
    tilts = _tilts(data, starts)
    search, step = partial(_search, searched, _marginal(data), tilts, most), f"Fitting {states} states"
    if starts == 1:
        optima = [search(0, generator(options.seed, step))]
    else:
        is_small = searched.histories.seen.size < _LEAST_FOR_THREADS and not isinstance(options.workers, str)
        optima = seeded_map(
            search, starts, step=step, seed=options.seed, jobs=1 if is_small else options.workers
        )
    if is_sampled:
        optima = _refined_on_everyone(likelihood, optima, most)
    highest = max(optima, key=lambda found: found.loglik)
    at_best = [found for found in optima if _reaches(found, highest)]
    # The first among equals, so that rounding does not pick the winner.
    best = max(at_best, key=lambda found: found.converged)
    if best is not optima[0] and best.converged and not is_sampled:
        polished = maximise(likelihood, best.theta, most)
        best = replace(polished, iterations=best.iterations + polished.iterations)
    return replace(_fit(data, likelihood, best), starts=starts, starts_at_best=len(at_best))
