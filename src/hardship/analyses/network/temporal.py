"""The onset network: which problem in one wave comes before the start of which in the next.

Each problem has a lasso regression among the households that do not have it yet.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl
from scipy.special import expit

from hardship.analyses.network.compare.split import expected_answers
from hardship.analyses.network.data.design_effects import sampling_effects
from hardship.analyses.network.data.reading import Rows, part_of
from hardship.analyses.network.data.responses import Patterns, Responses
from hardship.analyses.network.estimation.estimator import Batch, in_batches
from hardship.analyses.network.estimation.refit import BLUR, entry_bar
from hardship.analyses.network.estimation.selection import likely_bar, selective_interval
from hardship.analyses.network.fit import Fit
from hardship.analyses.network.lasso.elasso import Lassos, fit_lassos, varying
from hardship.analyses.network.lasso.path import WEAK_RIDGE, logistic
from hardship.analyses.network.lasso.regressors import Regressors
from hardship.compute.parallel import Jobs
from hardship.compute.patterns import collapse
from hardship.compute.progress import advance
from hardship.errors import InputError
from hardship.language import tr
from hardship.sample.keys import key_codes, nested
from hardship.sample.usage import Usage
from hardship.tables import periods

# Each step between waves has a baseline of its own. Beyond this many, neighbouring steps share one.
MOST_BASELINES = 24


@dataclass(frozen=True, repr=False)
class Steps:
    """Distinct steps from one wave to the next.

    The `sample`'s patterns (m, 2p) hold the earlier answers, then the later ones, with -1 for a problem that
    could not start. `before` (m, p) marks the problems known to be there.
    """

    responses: Responses
    before: np.ndarray
    covariates: np.ndarray | None
    gamma: float
    design_effects: np.ndarray
    later: np.ndarray
    """Each step's later row in the sample."""
    pattern: np.ndarray
    """Each step's pattern."""
    starts: np.ndarray | None = None

    @cached_property
    def after(self) -> np.ndarray:
        return self.responses.patterns.values[:, self.before.shape[1] :]

    @cached_property
    def regressors(self) -> Regressors:
        covariates, profile = self.covariates, None
        if covariates is not None:
            covariates, profile = np.unique(covariates, axis=0, return_inverse=True)
        return Regressors.of(self.before, covariates, profile, self.after)

    def lassos(self, mass: np.ndarray, counts: np.ndarray) -> Lassos:
        effects, starts = self.design_effects, self.starts
        return fit_lassos(
            self.regressors, mass, [self.gamma], counts=counts, design_effects=effects, starts=starts
        )

    def unshrunk(self) -> tuple[np.ndarray, np.ndarray]:
        """The slopes (p, p) and their sandwich errors, from plain regressions on all problems."""
        sample, regressors = self.responses, self.regressors
        (exposed, cases, ones), starts = regressors.totals(sample.counts), self.after.T == 1
        fitted = varying(cases, exposed)
        included = varying(ones, exposed[:, None]) & fitted[:, None]
        background = [] if self.covariates is None else [self.covariates]
        terms, free = np.column_stack([np.ones(len(self.before)), *background, self.before]), regressors.free
        found, variance = np.zeros((2, len(starts), len(starts)))
        coefficients = logistic(regressors, sample.mass, included)
        for j in np.flatnonzero(fitted):
            mass, used, own = (self.after[:, j] >= 0) * sample.mass, included[j], coefficients[j]
            chance, x = expit(terms @ own), terms * np.append(np.ones(free), used)
            information = (x.T * (mass * chance * (1 - chance))) @ x + WEAK_RIDGE * np.eye(len(own))
            influence = (
                x @ np.linalg.inv(information)[:, free:] * ((starts[j] - chance) * (mass > 0))[:, None]
            )
            found[:, j], variance[:, j] = own[free:], sample.variance(influence)
        return found, np.sqrt(variance)


def _replicates(steps: Steps, edges: np.ndarray, batch: Batch) -> np.ndarray:
    totals = [steps.responses.totals(steps.responses.replicate(rng)) for rng in batch.values()]
    return steps.lassos(*np.stack(totals, axis=1)).select().slopes.mT[:, edges]


@dataclass(frozen=True, repr=False)
class Temporal:
    """`weights` (p, p) runs from row to column. `refit`, `se` and the replicates follow its non-zeros."""

    items: list[str]
    steps: Steps
    weights: np.ndarray
    refit: np.ndarray
    se: np.ndarray
    bounds: np.ndarray
    """Each refit's 95% interval (2, edges), given that its arrow was picked."""
    usage: Usage
    replicates: np.ndarray | None = None
    """An array (replicates, edges) of the weights."""

    def bootstrapped(self, count: int, seed: int, jobs: Jobs) -> "Temporal":
        if not (count and self.weights.any()):
            return replace(self, replicates=None)
        task, work = partial(_replicates, self.steps, self.weights != 0), 40.0 * self.steps.after.size
        drawn = in_batches(task, count, work, step="Bootstrapping the onset network", seed=seed, jobs=jobs)
        return replace(self, replicates=np.concatenate(drawn))

    @property
    def edges(self) -> pl.DataFrame:
        """One row for each arrow: `a` comes before the start of `b`."""
        (a, b), names = np.nonzero(self.weights), pl.Series(self.items)
        found = pl.DataFrame({"a": names[a], "b": names[b], "weight": self.weights[a, b]})
        return found.sort(-pl.col("weight").abs(), maintain_order=True)


def _consecutive(network: Fit, rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The earlier and the later row of each step, and the earlier one's wave."""
    options, table = network.options, rows.sample.table
    column = table.find(options.time or "")
    wave = periods(table, column, options.waves).codes
    unit, ids = rows.sample.household, rows.coding.id
    key = (column, *options.household, *ids)[-1]
    if unit is not None and ids and options.household:
        # Persons are followed, and may be numbered within their household.
        person = key_codes(table, ids)
        unit = person if nested(wave, person).max() + 1 == len(wave) else nested(unit, person)
    if unit is None:
        raise table.fault(
            key,
            "names no household twice, so nothing can be followed over time. Give a row for each household "
            "and wave.",
        )
    order = np.lexsort((wave, unit))
    earlier, later = order[:-1], order[1:]
    apart = np.where(unit[earlier] == unit[later], wave[later] - wave[earlier], -1)
    twice = np.zeros(len(wave), bool) if table.repeats is None else table.repeats > 1
    twice[earlier[apart == 0]] = twice[later[apart == 0]] = True
    if twice.any():
        cells = table.column(key)
        raise table.fault(
            cells.name,
            f"repeats within a wave of {column!r}: {table.tally(cells, twice)}. Keep one row for each "
            "household and wave; for persons, give their --id and their --household.",
        )
    if not (apart == 1).any():
        raise InputError(
            f"{table.source}: no household is seen in two successive waves of {column!r}. For --time, "
            "give a column of waves or years, not of interview dates."
        )
    return earlier[apart == 1], later[apart == 1], wave[earlier[apart == 1]]


def read_steps(network: Fit, rows: Rows) -> Steps:
    """A step takes its background from its earlier row, and its weight and PSU from its later one."""
    earlier, later, wave = _consecutive(network, rows)
    patterns, position = rows.patterns
    waves, wave = np.unique(wave, return_inverse=True)
    baselines = min(len(waves), MOST_BASELINES)
    outcomes, outcome = collapse(np.where(rows.answers[earlier] == 0, rows.answers[later], -1))
    distinct, step = collapse(np.array([position[earlier], outcome, wave * baselines // len(waves)]).T)
    first = patterns.take(distinct[:, 0])
    both = Patterns(np.hstack([first.values, outcomes[distinct[:, 1]]]), first.profile, first.profiles)
    ends = part_of(rows.sample, later)
    sample = Responses.of(both, step, ends.design, ends.household)
    # A gap counts as a no, and its chance of being a yes has a coefficient of its own.
    blank = first.values < 0
    guesses = (expected_answers(network.estimator)[distinct[:, 0]] * blank)[:, blank.any(axis=0)]
    covariates = np.hstack([np.eye(baselines)[distinct[:, 2], 1:], first.profiles[first.profile], guesses])
    before = (first.values == 1).astype(np.int8)
    effects = sampling_effects(sample)[before.shape[1] :]
    gamma = network.options.gamma
    return Steps(sample, before, covariates if covariates.size else None, gamma, effects, later, step)


def fit_temporal(network: Fit, rows: Rows) -> Temporal:
    advance("Estimating the onset network")
    steps = read_steps(network, rows)
    lassos = steps.lassos(steps.responses.mass, steps.responses.counts)
    steps, weights = replace(steps, starts=lassos.starts), lassos.select().slopes.T
    usage, used = rows.coding.usage, steps.responses.size
    left_out = {**usage.left_out, tr("with no row of their household in the wave before"): usage.used - used}
    usage = replace(usage, used=used, left_out=left_out)
    (slopes, se), picked, sample = steps.unshrunk(), weights != 0, steps.responses
    exposed, judged = np.mean(sample.counts @ (steps.after >= 0) / steps.design_effects), se > 0
    guess = entry_bar(exposed, steps.gamma, len(weights) - 1)
    # Under separation a sandwich error is no measure of the evidence.
    judged &= np.abs(slopes) < 5
    bar = likely_bar(slopes[judged] / se[judged], picked[judged], guess, BLUR)
    bounds = selective_interval(slopes[picked], sample.design.critical_value * se[picked], bar, BLUR)
    return Temporal(network.items, steps, weights, slopes[picked], se[picked], bounds, usage)
