"""How well each item can be told from the others, in households that the fit never saw."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit

from hardship.analyses.network.data.responses import Patterns, Responses
from hardship.analyses.network.estimation.estimator import Estimator
from hardship.analyses.network.estimation.field import Field, prevalence
from hardship.analyses.network.estimation.gaps import Completions, chances
from hardship.analyses.network.estimation.unpenalised import regressions
from hardship.analyses.network.lasso.path import WEAK_RIDGE
from hardship.compute.parallel import Jobs, generator
from hardship.compute.patterns import collapse
from hardship.compute.progress import advance
from hardship.learning.evaluation import Ranking, auc, evaluate
from hardship.learning.scores import classification, skill

HELD_OUT = 1 / 3
MODELS = ("graph", "logistic")
SCORES = ("tpr", "precision", "f1", "auc", "brier_skill")
_BATCH_CELLS = 20_000_000


def predict(
    fields: Sequence[Field], filler: Field, patterns: Patterns, rng: np.random.Generator, draws: int
) -> list[np.ndarray]:
    """Under each field, each item's chance (m, p) given the pattern's other known answers.

    Gaps are summed out under `filler`: exactly if they have at most `draws` completions, else by sampling.
    """
    found = [expit(field.log_odds(patterns)) for field in fields]
    gaps = (patterns.values < 0).sum(axis=1)
    rows = np.flatnonzero(gaps)
    cells = np.minimum(2.0 ** np.minimum(gaps[rows], 30), draws).cumsum() * patterns.values.shape[1]
    for batch in np.split(rows, np.flatnonzero(np.diff(cells // _BATCH_CELLS)) + 1) if len(rows) else ():
        given = patterns.take(batch)
        completions = Completions.of(given, np.full(len(batch), draws), filler, rng)
        shares = completions.shares(filler)
        for field, result in zip(fields, found, strict=True):
            result[batch] = chances(field, given, shares, completions.patterns)
    return found


@dataclass(frozen=True)
class HeldOut:
    """The held-out rows that answer one item, with those merged that were judged alike."""

    counts: np.ndarray
    household: np.ndarray | None
    is_case: np.ndarray
    flagged: np.ndarray
    """(models, rows): whether the chance is above a half."""
    chosen: np.ndarray
    """(budgets, rows): the chance of being selected, between 0 and 1 where the budget ends in a tie."""

    @classmethod
    def of(
        cls, sample: Responses, test: np.ndarray, answer: np.ndarray, flagged: np.ndarray, chosen: np.ndarray
    ) -> "HeldOut":
        """`test` is by row of the design, and the other arrays are by pattern."""
        rows = np.flatnonzero((test * sample.design.units > 0) & (answer[sample.pattern_of] >= 0))
        level = np.unique(chosen.sum(axis=0), return_inverse=True)[1]
        keys = np.vstack([answer, flagged, level])[:, sample.pattern_of[rows]]
        keys = keys if sample.household is None else np.vstack([keys, sample.household[rows]])
        position = collapse(keys.T)[1]
        example = rows[np.unique(position, return_index=True)[1]]
        counts, pattern = (
            np.bincount(position, (test * sample.design.units)[rows]),
            sample.pattern_of[example],
        )
        household = None if sample.household is None else sample.household[example]
        return cls(counts.round(), household, answer[pattern] == 1, flagged[:, pattern], chosen[:, pattern])


@dataclass(frozen=True)
class Prediction:
    """Held-out results. The counts of households are what the disclosure rules need."""

    scores: np.ndarray
    """(models, scores, p), as in `MODELS` and `SCORES`."""
    cases: np.ndarray
    answered: np.ndarray
    tested: list[HeldOut]
    targeting: pl.DataFrame
    """The graph's ranking, evaluated for each item (by its `position`) at each `budget`."""
    expected_reach: np.ndarray
    """(budgets, p): by the graph's own chances, and so without the luck of the held-out answers."""


def predictability(
    estimator: Estimator, recalibrate: bool, budgets: Sequence[float], seed: int, jobs: Jobs
) -> Prediction:
    advance("Predicting held-out households")
    sample, rng = estimator.responses, generator(seed, "holdout")
    test = sample.design.subsample(HELD_OUT, rng)
    trained = estimator.following(1 - test)
    data = trained.complete(1 - test, follow=False)
    graph = trained.field(trained.regressions(data, jobs))
    graph = graph.recalibrated(data.patterns, data.mass) if recalibrate else graph
    size = len(graph.weights)
    logistic = regressions(data.patterns, data.mass, ~np.eye(size, dtype=bool), WEAK_RIDGE)
    filler = graph if trained.filling is None else trained.filling.field
    mass, _ = sample.totals(test)
    rows, values = np.flatnonzero(mass), sample.patterns.values
    predicted = np.zeros((len(MODELS), *values.shape))
    # Rounded, so that households with the same chance tie whatever the order of summing.
    predicted[:, rows] = np.round(predict([graph, logistic], filler, sample.patterns.take(rows), rng, 64), 12)

    base = prevalence(data.patterns, data.mass)
    scores = np.full((len(MODELS), len(SCORES), size), np.nan)
    cases, answered = sample.households(values == 1, test), sample.households(values >= 0, test)
    targeting, tested, expected = [], [], np.zeros((len(budgets), size))
    for j in range(size):
        known = rows[values[rows, j] >= 0]
        truth, weights = values[known, j], mass[known]
        for m, chance in enumerate(predicted[:, known, j]):
            yes_no = classification(truth, chance > 0.5, weights)
            accuracy = auc(truth, chance, weights), skill(truth, chance, base[j], weights)
            scores[m, :, j] = yes_no.recall, yes_no.precision, yes_no.f1, *accuracy
        ranking, taken = Ranking(predicted[0, known, j], weights, seed), np.zeros((len(values), len(budgets)))
        taken[known] = np.transpose([ranking.chances(budget) for budget in budgets])
        likely = predicted[0, known, j] * weights
        expected[:, j] = likely @ taken[known] / (likely.sum() or 1)
        screened, reached = (
            sample.households(part, test) for part in (taken, taken * (values[:, j, None] == 1))
        )
        tested.append(HeldOut.of(sample, test, values[:, j], predicted[:, :, j] > 0.5, taken.T))
        for budget, chosen, selected, hits in zip(budgets, taken[known].T, screened, reached, strict=True):
            row = {"position": j, "budget": budget} | evaluate(truth, chosen, weights)
            targeting.append(
                {name: row[name] for name in ("position", "budget", "share", "reach", "precision")}
                | {"selected": selected, "reached": hits, "missed": cases[j] - hits}
            )
    table = pl.DataFrame(targeting, infer_schema_length=None)
    return Prediction(scores, cases, answered, tested, table, expected)
