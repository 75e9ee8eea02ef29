"""Does a group or a wave answer an item differently in the same state? Score tests, item by item.

Every group keeps its own initial and transition probabilities in every wave, so that being poorer is not
mistaken for answering differently. Nor is being poorer within a state, which raises all items together: an
item is tested for what it does beyond that. Items that overlap are tested as one.

Arrays by level have the shape (K, C, groups + waves, J).
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hardship.analyses.dynamics.fitting.blocks import residuals
from hardship.analyses.dynamics.fitting.estimate import Fit, refit
from hardship.analyses.dynamics.fitting.histories import Histories, indices
from hardship.analyses.dynamics.fitting.likelihood import Likelihood, Point
from hardship.analyses.dynamics.inference.sandwich import Inference
from hardship.analyses.dynamics.reading.panel import Panel
from hardship.compute.patterns import renumbered
from hardship.compute.progress import advance
from hardship.sample.pairwise import holm
from hardship.survey.significance import LEVEL, rao_scott_test

FACETS = ("group", "wave")
LEAST_ITEMS = 3
LEAST_EXPECTED = 20
"""The effective number of households expected to give an answer, and not to, for its cell to be tested."""
_FLAT = 1e-6

Question = tuple[int, int]
"""A facet and an item."""


@dataclass(frozen=True)
class ItemTest:
    statistic: float
    df: float
    p_value: float
    gap: float
    """The widest difference between two levels in the chance of one answer in one state."""
    p_adjusted: float = np.nan


@dataclass(frozen=True)
class Invariance:
    null: Fit
    """No item differs."""
    tests: dict[Question, ItemTest]
    design_effects: np.ndarray
    """(groups + waves, J), of a shift in that level's answers; NaN where the answers are too few."""

    def differs(self, facet: int, item: int) -> bool:
        return (facet, item) in self.tests and self.tests[facet, item].p_adjusted <= LEVEL


def _slots(shape: tuple[int, int, int], freed: set[Question]) -> np.ndarray:
    """(groups·waves, J): a freed item has a column of its own in each level of that facet."""
    group, wave, item = np.indices(shape)
    apart = np.array([[(facet, j) in freed for j in range(shape[2])] for facet in range(len(FACETS))])
    keys = (item * shape[0] + group * apart[0]) * shape[1] + wave * apart[1]
    return indices(renumbered(keys)[1].reshape(-1, shape[2]))


def _by_level(values: np.ndarray, waves: int, items: int) -> np.ndarray:
    """From (K, C, groups·waves·J)."""
    cells = values.reshape(*values.shape[:2], -1, waves, items)
    return np.concatenate([cells.sum(3), cells.sum(2)], 2)


def _scores(likelihood: Likelihood, point: Point) -> np.ndarray:
    """By level, the gradient in a shift of each answer's logit."""
    answers, response = likelihood.answers, point.tables[2]
    chance = response[:, :, answers.slots.ravel()]
    residual = residuals(chance, answers.apart.tally(point.shown, chance))
    return _by_level(residual, len(likelihood.histories.seen), answers.slots.shape[1])


@dataclass(frozen=True)
class _ShiftScores:
    """The scores of the tested cells, as `Sums`. A group adds to its own cells and to those of the waves."""

    fit: Fit
    tested: np.ndarray

    def _of_group(self, by_level: np.ndarray, group: int) -> np.ndarray:
        return by_level[:, :, [group, *range(len(self.fit.parts), by_level.shape[2])]]

    @cached_property
    def _own(self) -> list[np.ndarray]:
        return [self._of_group(self.tested, group) for group in range(len(self.fit.parts))]

    def columns(self, part: int) -> np.ndarray:
        numbers = self.tested.cumsum().reshape(self.tested.shape) - 1
        return self._of_group(numbers, part)[self._own[part]]

    def totals(self, part: int, likelihood: Likelihood, point: Point) -> np.ndarray:
        return _scores(likelihood, point)[self._own[part]]

    def values(self, part: int, histories: Histories, pairs: np.ndarray) -> np.ndarray:
        group, own = self.fit.parts[part], self._own[part]
        level = np.nonzero(own)[2]
        values = np.zeros((len(level), len(histories)))
        for t, (seen, pair) in enumerate(zip(histories.seen, pairs, strict=True), 1):
            residual = group.likelihood.answers.residuals(group.point.tables[2], seen, pair.sum(0))
            values[level == 0] += residual[own[:, :, 0]]
            values[level == t] = residual[own[:, :, t]]
        return values


class _ScoreTests:
    """Score tests for differential item functioning, of each item that is not yet freed.

    Add a shift δ to an answer's logit in one state and one group or wave. At δ = 0, its score is the
    observed less the expected count of that answer there. An item's scores are tested together, with a
    covariance that allows for the design and for the estimation of the other parameters.
    """

    def __init__(self, fit: Fit, panel: Panel, freed: set[Question]) -> None:
        self.fit, self.panel = fit, panel
        (groups, waves, _), items = panel.shape, len(fit.data.answers.bundles)
        self.facet = np.repeat([0, 1], [groups, waves])
        design, histories, answers = panel.design, fit.data.histories, fit.data.answers
        chance = fit.point.tables[2][:, :, answers.slots.ravel()]
        squared = replace(histories, mass=histories.total(design.mass * design.unit_mass))
        trials, squares = (
            answers.apart.tally(shown, chance).sum(1, keepdims=True)
            for shown in (fit.point.shown, squared.expect(*fit.point.lookups)[2])
        )
        self.scores = _scores(fit.likelihood, fit.point)
        self.variance = _by_level(squares * chance * (1 - chance), waves, items)
        given = self.scores + _by_level(trials * chance, waves, items)
        self.observed = given / (_by_level(trials, waves, items) + 1e-300)
        self.tested = self._testable(_by_level(trials * chance * (1 - chance), waves, items), freed)

    def _testable(self, information: np.ndarray, freed: set[Question]) -> np.ndarray:
        tested = information**2 > LEAST_EXPECTED * self.variance + 1e-9
        tested[:, 0, :, self.fit.data.answers.bundles.sizes == 2] = False
        for number in range(len(FACETS)):
            levels = self.facet == number
            tested[:, :, levels] &= tested[:, :, levels].sum(2, keepdims=True) > 1
        for number, item in freed:
            tested[:, :, self.facet == number, item] = False
        return tested

    def _depths(self) -> np.ndarray:
        """(tested cells, levels·K): how the cells' logits move if a state runs deeper in one level.

        Real deprivation is a matter of degree, so the deprived of a poorer group are more deprived. Under a
        logistic item response model, each answer's logit then moves by its loading, which is proportional
        to its gap between the last state and the first.
        """
        counts = self.fit.point.counts[2][:, :, self.fit.data.answers.slots].sum(2) + 0.5
        gaps = np.log(counts[-1] / counts[0])
        # The cells that are not tested stay put, so the others move against their mean.
        rest = counts[:, :, None] * ~self.tested + 1e-9 * counts[:, :, None]
        loadings = gaps[:, None] - (rest * gaps[:, None]).sum(1, keepdims=True) / rest.sum(1, keepdims=True)
        state, _, level, _ = np.nonzero(self.tested)
        column = renumbered(level * self.fit.states + state)[1]
        return np.eye(column.max() + 1)[column] * loadings[self.tested][:, None]

    def run(self) -> tuple[dict[Question, ItemTest], np.ndarray]:
        """The tests, and the design effects (groups + waves, J)."""
        effects = np.full(self.tested.shape[2:], np.nan)
        if not self.tested.any():
            return {}, effects
        inference = Inference(self.fit, self.panel.design, self.panel.options.jobs)
        _, covariance, plain = inference.of_sums(_ShiftScores(self.fit, self.tested))
        _, _, level, item_of = np.nonzero(self.tested)
        unit, cells = (
            self.variance[self.tested] ** -0.5,
            np.ravel_multi_index((level, item_of), effects.shape),
        )
        sums = [
            np.bincount(cells, np.diag(v) * unit**2, effects.size).reshape(effects.shape)
            for v in (covariance, plain)
        ]
        np.divide(sums[0], sums[1], out=effects, where=sums[1] > 1e-6)
        # Neyman's C(α): take from the scores their regression on the scores of the states' depths.
        depths = self._depths()
        shared = plain @ depths
        spread = np.sqrt((depths * shared).sum(0).clip(1e-12))
        inverse = np.linalg.pinv(depths.T @ shared / np.outer(spread, spread), _FLAT, hermitian=True)
        slopes = shared @ (inverse / np.outer(spread, spread))
        covariance = covariance - slopes @ (depths.T @ covariance)
        covariance -= covariance @ depths @ slopes.T
        scores = (self.scores[self.tested] - slopes @ (self.scores[self.tested] @ depths)) * unit
        observed = np.ma.masked_array(self.observed, ~self.tested)
        tests = {}
        for number, item in sorted(set(zip(self.facet[level].tolist(), item_of.tolist(), strict=True))):
            rows = np.flatnonzero((self.facet[level] == number) & (item_of == item))
            block = covariance[np.ix_(rows, rows)] * np.outer(unit[rows], unit[rows])
            # Once most items are freed, the rest may be all that ties the states together across levels.
            if np.trace(block) > 1e-3:
                gap = float(np.ma.ptp(observed[:, :, self.facet == number, item], axis=2).max())
                found = rao_scott_test(scores[rows], block, self.panel.design.degrees_of_freedom)
                tests[number, item] = ItemTest(*found, gap)
        return tests, effects


def _holm_step(tests: dict[Question, ItemTest], settled: dict[Question, ItemTest]) -> bool:
    """Holm's next steps: settle the clearest cases or, if nothing differs, all. True if anything differs."""
    # Where many items differ, ever more are freed at once, to keep the refits few.
    batch, differing = max(len(settled) // 2, 1), 0
    earlier = max((test.p_adjusted for test in settled.values()), default=0.0)
    ranked = sorted(tests.items(), key=lambda entry: (entry[1].p_value, -entry[1].statistic * entry[1].df))
    p_values = holm(np.array([test.p_value for _, test in ranked])).clip(earlier).tolist()
    for (question, test), adjusted in zip(ranked, p_values, strict=True):
        if differing == batch or (differing and adjusted > LEVEL):
            break
        settled[question] = replace(test, p_adjusted=adjusted)
        differing += adjusted <= LEVEL
    return differing > 0


def can_check(panel: Panel, states: int) -> bool:
    groups, waves, items = panel.shape
    return states > 1 and items >= LEAST_ITEMS and max(groups, waves) > 1


def check_invariance(panel: Panel, null: Fit, most_iterations: int) -> Invariance | None:
    """Holm's (1979) step-down tests, from a fit of `ModelData.by_group`. None if a refit did not converge.

    An item that differs distorts the states and makes sound items look different too. So the clearest
    case is freed before the others are tested again.
    """
    settled: dict[Question, ItemTest] = {}
    fit, found = null, None
    while fit.converged:
        advance("Testing invariance", len(settled), 2 * len(panel.items))
        tests, effects = _ScoreTests(fit, panel, set(settled)).run()
        found = found or Invariance(null, settled, effects)
        if not _holm_step(tests, settled):
            advance("Testing invariance", 1, 1)
            return found
        before = fit.data.answers
        answers = replace(before, slots=_slots((*panel.shape[:2], len(before.bundles)), set(settled)))
        earlier = np.zeros(answers.slots.max() + 1, np.intp)
        earlier[answers.slots] = before.slots
        counts = [*fit.point.counts[:2], answers.tally(fit.point.shown, fit.point.tables[2][:, :, earlier])]
        fit = refit(replace(fit.data, answers=answers), counts, most_iterations)
    return None
