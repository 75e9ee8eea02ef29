"""Does a group or a wave answer an item differently in the same state? Score tests, item by item.

Every group keeps its own initial and transition probabilities in every wave, so that being poorer is not
mistaken for answering differently.
"""

from dataclasses import dataclass, replace

import numpy as np

from hardship.compute.progress import advance
from hardship.dynamics.fitting.blocks import residuals
from hardship.dynamics.fitting.estimate import Fit, Sample, Side, routes
from hardship.dynamics.fitting.histories import Histories, renumbered
from hardship.dynamics.fitting.likelihood import Answers
from hardship.dynamics.fitting.optimise import climb
from hardship.dynamics.inference.sandwich import Inference
from hardship.dynamics.inference.significance import LEVEL, rao_scott_test
from hardship.dynamics.inference.variance import moments
from hardship.dynamics.reading.panel import Panel

FACETS = ("group", "wave")
LEAST_ITEMS = 3
LEAST_EXPECTED = 20
"""The effective number of households expected to give an answer, and not to, for its cell to be tested."""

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


def contextual_sample(panel: Panel, pooled: Sample) -> Sample:
    """The panel without covariates, with every pattern marked by its group and wave."""
    groups, waves = max(len(panel.groups), 1), len(panel.waves)
    group = np.zeros(len(panel.ids), np.intp) if panel.group is None else panel.group.astype(np.intp)
    steps = panel.waves.steps("free")
    count = int(steps.max(initial=-1)) + 1
    initial, transition = Side(groups, group[None]), Side(groups * count, group * count + steps[:, None])
    used, seen = renumbered((group * waves + np.arange(waves)[:, None]) * len(panel.patterns) + panel.seen)
    context, pattern = np.divmod(used, len(panel.patterns))
    answers = Answers(
        panel.patterns[pattern], context.astype(np.uint32), _slots((groups, waves, len(panel.items)), set())
    )
    histories = Histories.of(routes(initial, transition), seen, panel.design.mass, panel.members())
    return replace(pooled, histories=histories, answers=answers, initial=initial, transition=transition)


def _slots(shape: tuple[int, int, int], freed: set[Question]) -> np.ndarray:
    """(groups·waves, J): a freed item has a column of its own in each level of that facet."""
    group, wave, item = np.indices(shape)
    apart = np.array([[(facet, j) in freed for j in range(shape[2])] for facet in range(len(FACETS))])
    keys = (item * shape[0] + group * apart[0]) * shape[1] + wave * apart[1]
    return renumbered(keys)[1].reshape(-1, shape[2]).astype(np.uint32)


def by_context(answers: Answers) -> Answers:
    """The same patterns, with every item apart in every group and wave."""
    return replace(answers, slots=np.arange(answers.slots.size, dtype=np.uint32).reshape(answers.slots.shape))


def _refit(sample: Sample, earlier: Fit, counts: list[np.ndarray], most: int) -> Fit:
    likelihood = sample.likelihood(earlier.states)
    # A probability of exactly 0 would be slow to leave.
    theta = likelihood.fitted_to([count + 0.01 for count in counts])
    found = climb(likelihood, likelihood.fitted_to(likelihood.at(theta).counts), most, 1e-12)
    return Fit(sample, likelihood, found.theta, found.loglik, found.converged, found.iterations, 1, 1)


def _by_level(values: np.ndarray, shape: tuple[int, int, int]) -> np.ndarray:
    """(K, C, groups + waves, J) from (K, C, groups·waves·J)."""
    cells = values.reshape(*values.shape[:2], *shape)
    return np.concatenate([cells.sum(3), cells.sum(2)], 2)


def _round(
    inference: Inference, shape: tuple[int, int, int], freed: set[Question]
) -> tuple[dict[Question, ItemTest], np.ndarray]:
    """Test each item that is not yet freed, by the efficient scores of shifts in its logits."""
    fit, design, (groups, waves, items) = inference.fit, inference.design, shape
    likelihood, histories = fit.likelihood, fit.sample.histories
    apart, slots, response = (
        by_context(likelihood.answers),
        likelihood.answers.slots.ravel(),
        fit.point.tables[2],
    )

    def scores_at(theta: np.ndarray) -> np.ndarray:
        point = likelihood.at(theta)
        return _by_level(
            residuals(point.tables[2][:, :, slots], apart.tally(point.shown, response.shape[1])), shape
        )

    chance = response[:, :, slots]
    squared = replace(histories, mass=histories.total(design.mass**2 / np.maximum(design.counts, 1)))
    trials, squares = (
        apart.tally(shown, response.shape[1]).sum(1, keepdims=True)
        for shown in (fit.point.shown, squared.expect(*fit.lookups)[2])
    )
    spread, variance = (_by_level(size * chance * (1 - chance), shape) for size in (trials, squares))
    facet = np.repeat([0, 1], [groups, waves])
    tested = spread**2 > LEAST_EXPECTED * variance + 1e-9
    tested[:, 0, :, fit.sample.categories == 2] = False
    for number in range(len(FACETS)):
        tested[:, :, facet == number] &= tested[:, :, facet == number].sum(2, keepdims=True) > 1
    for number, item in freed:
        tested[:, :, facet == number, item] = False
    effects = np.full((groups + waves, items), np.nan)
    if not tested.any():
        return {}, effects
    state, answer, level, item_of = np.nonzero(tested)
    through_fit = inference.jacobian(lambda theta: scores_at(theta)[tested]) @ inference.inverse_information

    def efficient(some: Histories, pairs: np.ndarray, scores: np.ndarray) -> np.ndarray:
        values, posterior = through_fit @ scores, pairs.sum(1)[:, :, None]
        group = likelihood.answers.context[some.seen[0]] // waves
        for item in np.unique(item_of):
            own = (
                np.array([likelihood.answer_residuals(response, seen, item)[0] for seen in some.seen])
                * posterior
            )
            rows = np.flatnonzero((item_of == item) & (level < groups))
            values[rows] += own.sum(0)[state[rows], answer[rows]] * (level[rows, None] == group)
            rows = np.flatnonzero((item_of == item) & (level >= groups))
            values[rows] += own[level[rows] - groups, state[rows], answer[rows]]
        return values

    covariance, plain = moments(
        design, [inference.values(len(level), efficient, waves * response[:, :, 0].size)]
    )
    unit, score = variance[tested] ** -0.5, scores_at(fit.theta)
    sums = [
        np.bincount(level * items + item_of, np.diag(v) * unit**2, effects.size).reshape(effects.shape)
        for v in (covariance, plain)
    ]
    np.divide(sums[0], sums[1], out=effects, where=sums[1] > 1e-6)
    observed = np.ma.masked_array(
        (score + _by_level(trials * chance, shape)) / (_by_level(trials, shape) + 1e-300), ~tested
    )
    tests = {}
    for number, item in sorted(set(zip(facet[level].tolist(), item_of.tolist(), strict=True))):
        rows = np.flatnonzero((facet[level] == number) & (item_of == item))
        block = covariance[np.ix_(rows, rows)] * np.outer(unit[rows], unit[rows])
        # Once most items are freed, the rest may be all that ties the states together across levels.
        if np.trace(block) > 1e-3:
            found = rao_scott_test(score[tested][rows] * unit[rows], block, inference.degrees_of_freedom)
            tests[number, item] = ItemTest(
                *found, float(np.ma.ptp(observed[:, :, facet == number, item], axis=2).max())
            )
    return tests, effects


def can_check(panel: Panel, states: int) -> bool:
    return states > 1 and len(panel.items) >= LEAST_ITEMS and (len(panel.groups) > 1 or len(panel.waves) > 1)


def check_invariance(panel: Panel, pooled: Fit, most_iterations: int) -> Invariance | None:
    """Holm's step-down, refitting as it goes. None if a fit did not converge.

    An item that differs distorts the states and makes sound items look different too. So the clearest
    case is freed before the others are tested again.
    """
    sample = contextual_sample(panel, pooled.sample)
    shape = max(len(panel.groups), 1), len(panel.waves), len(panel.items)
    counts = [*(count.sum(2, keepdims=True) for count in pooled.point.counts[:2]), pooled.point.counts[2]]
    fit = _refit(sample, pooled, counts, most_iterations)
    settled: dict[Question, ItemTest] = {}
    found, floor = None, 0.0
    while fit.converged:
        advance("Testing invariance", len(settled), 2 * shape[2])
        tests, effects = _round(Inference(fit, panel.design), shape, set(settled))
        found = found or Invariance(fit, settled, effects)
        # Where many items differ, ever more are freed at once, to keep the refits few.
        batch, differing = max(len(settled) // 2, 1), 0
        ranked = sorted(tests, key=lambda q: (tests[q].p_value, -tests[q].statistic * tests[q].df))
        for rank, question in enumerate(ranked):
            adjusted = max(floor, min(tests[question].p_value * (len(tests) - rank), 1))
            if differing == batch or (differing and adjusted > LEVEL):
                break
            settled[question], floor = replace(tests[question], p_adjusted=adjusted), adjusted
            differing += adjusted <= LEVEL
        if not differing:
            advance("Testing invariance", 1, 1)
            return found
        sample = replace(sample, answers=replace(sample.answers, slots=_slots(shape, set(settled))))
        counts = [*fit.point.counts[:2], sample.answers.tally(fit.point.shown, panel.categories.max())]
        fit = _refit(sample, fit, counts, most_iterations)
    return None
