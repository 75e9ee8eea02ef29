"""Fit a given number of states from several starts."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from hardship.compute.parallel import generator, seeded_map
from hardship.dynamics.fitting.blocks import Block, Logits, Shares, softmax
from hardship.dynamics.fitting.histories import Histories, joined, renumbered
from hardship.dynamics.fitting.likelihood import Answers, Likelihood, Point
from hardship.dynamics.fitting.optimise import TIGHT, Climb, climb
from hardship.dynamics.options import DynamicsOptions
from hardship.dynamics.reading.covariates import Predictors, orthonormal_basis
from hardship.dynamics.reading.items import severity
from hardship.dynamics.reading.panel import Panel
from hardship.errors import check_limit

MOST_PARAMETERS = 3000
_WARM_UP = 2
_SEARCH_TOLERANCE = 1e-10
_SAME_OPTIMUM = 1e-7


@dataclass(frozen=True)
class Side:
    """The columns of the initial or the transition table: free ones, or covariate profiles."""

    columns: int
    route: np.ndarray
    """(waves covered, households or 1)."""
    basis: np.ndarray | None = None
    """Coefficients on the covariates' own scales are θ·basis."""
    design: np.ndarray | None = None
    aliases: np.ndarray | None = None
    """From `orthonormal_basis`."""

    @classmethod
    def of(
        cls, predictors: Predictors | None, steps: np.ndarray, households: np.ndarray, mass: np.ndarray
    ) -> "Side":
        if predictors is None:
            return cls(int(steps.max(initial=-1)) + 1, steps[:, None])
        terms, route = predictors.profiles(households, steps)
        basis, aliases = orthonormal_basis(terms, np.bincount(route.ravel(), np.tile(mass, len(route))))
        own = 1 + len(predictors.encoder.terms)
        # Covariates that are themselves dummies for the waves make ours needless.
        if aliases.diagonal()[own:].all():
            aliases[own:] &= np.eye(len(terms), dtype=bool)[own:]
        return cls(terms.shape[1], route.astype(np.uint32), basis, basis @ terms, aliases)

    def block(self, rows: int, states: int) -> Block:
        if self.design is None:
            return Shares(np.ones((rows, states, self.columns)))
        return Logits(rows, states, self.design)


def routes(initial: Side, transition: Side) -> np.ndarray:
    width = max(initial.route.shape[1], transition.route.shape[1])
    parts = initial.route, transition.route + initial.columns
    return np.concatenate([np.broadcast_to(part, (len(part), width)) for part in parts])


@dataclass(frozen=True)
class Sample:
    """Some households, ready for a model with any number of states. It holds no ids."""

    histories: Histories
    answers: Answers
    initial: Side
    transition: Side
    categories: np.ndarray
    severity: np.ndarray
    units: float
    """The households that count. The weights are rescaled to sum to this."""
    scale: float
    """The factor that rescaled them from the whole panel's."""

    @classmethod
    def of(cls, panel: Panel, transitions: str, group: int | None = None) -> "Sample":
        households = panel.members(group)
        mass, units = panel.design.mass[households], float(panel.design.units[households].sum())
        scale = units / mass.sum()
        initial = Side.of(panel.initial, np.zeros(1, np.intp), households, mass)
        transition = Side.of(panel.transition, panel.waves.steps(transitions), households, mass)
        patterns, seen = panel.patterns, panel.seen
        if group is not None:
            used, seen = renumbered(seen[:, households])
            patterns = patterns[used]
        histories = Histories.of(routes(initial, transition), seen, mass * scale, households)
        answers = Answers.invariant(patterns)
        return cls(
            histories, answers, initial, transition, panel.categories, severity(panel.items), units, scale
        )

    @property
    def answered(self) -> np.ndarray:
        """Per pattern, whether it has any answer."""
        return self.answers.patterns.max(1) >= 0

    def likelihood(self, states: int) -> Likelihood:
        blocks = self.initial.block(1, states), self.transition.block(states, states)
        likelihood = Likelihood(
            self.histories, self.answers, *blocks, self.answers.block(states, self.categories)
        )
        remedy = "Use --transitions constant, or fewer states, groups or covariates."
        check_limit("parameters", likelihood.parameters, MOST_PARAMETERS, remedy)
        return likelihood


@dataclass(frozen=True)
class Fit:
    """The best of several starts, with its states from least to most deprived."""

    sample: Sample
    likelihood: Likelihood
    theta: np.ndarray
    loglik: float
    converged: bool
    iterations: int
    starts: int
    starts_at_best: int

    @property
    def states(self) -> int:
        return self.likelihood.states

    @cached_property
    def point(self) -> Point:
        return self.likelihood.at(self.theta)

    @cached_property
    def lookups(self) -> tuple[np.ndarray, np.ndarray]:
        return self.likelihood.lookups(self.point.tables)

    @cached_property
    def _usage(self) -> np.ndarray:
        histories, columns = self.sample.histories, self.lookups[0].shape[2]
        return np.array(
            [np.bincount(route, histories.mass / self.sample.units, columns) for route in histories.route]
        )

    def mean_chain(self, theta: np.ndarray) -> np.ndarray:
        """(T, K, K): the matrix that leads into each wave, averaged over the households' covariates."""
        return (joined(*self.likelihood.tables(theta)[:2]) @ self._usage.T).transpose(2, 0, 1)

    def coefficients(self, part: int, theta: np.ndarray | None = None) -> np.ndarray:
        """(rows, K, terms): the logit coefficients of the initial (0) or the transition (1) table."""
        basis = (self.sample.initial, self.sample.transition)[part].basis
        assert basis is not None
        return self.likelihood.split(self.theta if theta is None else theta)[part] @ basis


def _marginal(sample: Sample) -> np.ndarray:
    """(1, C, slots): each answer's share."""
    histories, answers = sample.histories, sample.answers
    shown = np.bincount(
        histories.seen.ravel(), np.tile(histories.mass, len(histories.seen)), len(answers.patterns)
    )
    counts = answers.tally(shown[None], sample.categories.max()) + 0.1
    return counts / counts.sum(1, keepdims=True)


def _start(
    likelihood: Likelihood, marginal: np.ndarray, tilt: np.ndarray, rng: np.random.Generator | None
) -> np.ndarray:
    """States that tilt the answers' shares towards deprivation, more or less; evenly without `rng`."""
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
    tilt: np.ndarray,
    most: int,
    index: int,
    rng: np.random.Generator,
) -> Climb:
    theta = _start(likelihood, marginal, tilt, rng if index else None)
    for _ in range(_WARM_UP):
        theta = likelihood.fitted_to(likelihood.at(theta).counts)
    return climb(likelihood, theta, most, _SEARCH_TOLERANCE if index else TIGHT)


def starts_for(states: int, options: DynamicsOptions) -> int:
    return 1 if states == 1 else options.starts or 10 * (states - 1)


def estimate(sample: Sample, states: int, options: DynamicsOptions, *, quietly: bool = False) -> Fit:
    """`quietly` runs the starts one after another without a progress bar, inside a task of its own."""
    likelihood, starts = sample.likelihood(states), starts_for(states, options)
    tilt = np.zeros(likelihood.response.shape[1:])
    tilt[:, sample.answers.slots] = (sample.severity / np.maximum(sample.categories - 1, 1))[:, None]
    search = partial(_search, likelihood, _marginal(sample), tilt, options.max_iterations)
    step = f"Fitting {states} states"
    if quietly or starts == 1:
        climbs = [search(index, generator(options.seed, step, index)) for index in range(starts)]
    else:
        climbs = seeded_map(search, starts, step=step, seed=options.seed, jobs=options.workers)
    logliks = np.array([found.loglik for found in climbs])
    at_best = logliks >= logliks.max() - _SAME_OPTIMUM * (abs(logliks.max()) + 100)
    # The first among equals, so that rounding does not pick the winner.
    winner = int(np.argmax(at_best * (1 + np.array([found.converged for found in climbs]))))
    best = climbs[winner]
    if winner and best.converged:
        polished = climb(likelihood, best.theta, options.max_iterations)
        best = replace(polished, iterations=best.iterations + polished.iterations)
    response = likelihood.response.table(likelihood.split(best.theta)[2])
    sums = np.einsum("kcj,cj->k", response[:, :, sample.answers.slots[0]], sample.severity)
    theta = likelihood.reordered(best.theta, np.argsort(sums, kind="stable"))
    return Fit(
        sample, likelihood, theta, best.loglik, best.converged, best.iterations, starts, int(at_best.sum())
    )
