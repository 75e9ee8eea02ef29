"""Manian and Shen's experiment on one split: their features, models and iterative classification."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from hardship.learning import scores
from hardship.learning.encoding import Encoder
from hardship.learning.folds import splits
from hardship.learning.logistic import fit_logistic
from hardship.learning.points import Moments, forward_selection
from hardship.takeup import kernels
from hardship.takeup.centrality import GRAPH, LEADER_DISTANCES
from hardship.takeup.features import Surroundings
from hardship.takeup.learners import fit_rival
from hardship.takeup.network import Network
from hardship.takeup.options import TakeupOptions
from hardship.takeup.validation import Training, crossover

SAMPLINGS = ("none", "over", "under")
DAMPINGS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0)
STARTS = ("partial", "leaders")
MOST_ROUNDS = 50


class Scored(NamedTuple):
    """A model's probabilities for the held-out households, and its threshold."""

    model: str
    sampling: str
    probability: np.ndarray
    threshold: float | np.ndarray


class Rule(NamedTuple):
    """A logistic model over all of the paper's features, with zeros for those that it leaves out."""

    intercept: float
    slopes: np.ndarray
    threshold: float

    def predict(self, x: np.ndarray) -> np.ndarray:
        return special.expit(self.intercept + x @ self.slopes)


def participation(neighbours: sparse.csr_array, outcome: np.ndarray, base_rate: float) -> np.ndarray:
    """Whether any neighbour joined, how many and what share. An unknown one joined at the base rate."""
    joined, unknown = neighbours @ np.nan_to_num(outcome), neighbours @ np.isnan(outcome).astype(float)
    count = joined + base_rate * unknown
    anyone = np.where(joined > 0, 1, 1 - (1 - base_rate) ** unknown)
    return np.column_stack([anyone, count, count / np.maximum(np.diff(neighbours.indptr), 1)])


def select_terms(x: np.ndarray, truth: np.ndarray, most: int) -> list[int]:
    """Forward selection: each step adds the column that explains most of what the earlier ones leave."""
    return forward_selection(Moments.of(x, truth, np.ones(len(truth))), most=most)


def resample(truth: np.ndarray, sampling: str, rng: np.random.Generator) -> np.ndarray:
    """How often each row is drawn so that the two classes are equally large."""
    counts = np.ones(len(truth))
    rare, common = sorted((np.flatnonzero(truth == value) for value in (1, 0)), key=len)
    if sampling == "over" and len(rare):
        counts += np.bincount(rng.choice(rare, len(common) - len(rare)), minlength=len(truth))
    elif sampling == "under" and len(rare):
        counts[rng.permutation(common)[len(rare) :]] = 0
    return counts


def fit_rule(x: np.ndarray, truth: np.ndarray, columns: np.ndarray, counts: np.ndarray) -> Rule:
    """Logistic regression with C = 1 on standardised numbers and plain indicators, on resampled rows."""
    own, drawn = x[:, columns], counts > 0
    ridge = np.where(((own == 0) | (own == 1)).all(axis=0), 1, own.var(axis=0))
    fit = fit_logistic(own[drawn], truth[drawn], counts[drawn], ridge=ridge)
    intercept = fit.intercept
    if (counts != 1).any():
        # King and Zeng's prior correction, from the sample's share of joiners back to the true one.
        intercept += special.logit(truth.mean()) - special.logit(counts @ truth / counts.sum())
    slopes = np.zeros(x.shape[1])
    slopes[columns] = fit.slopes
    return Rule(intercept, slopes, crossover(truth, special.expit(intercept + own @ fit.slopes)).threshold)


@dataclass(frozen=True)
class Iteration:
    """Iterative classification with a partial and a full model, in the villages of the households `rows`."""

    network: Network
    neighbours: sparse.csr_array
    x: np.ndarray
    rows: np.ndarray
    partial: Rule
    full: Rule
    tolerance: int

    @cached_property
    def p_partial(self) -> np.ndarray:
        return self.partial.predict(self.x)

    @cached_property
    def _fixed(self) -> np.ndarray:
        return self.full.intercept + self.x[:, :-3] @ self.full.slopes[:-3]

    @cached_property
    def _ranges(self) -> np.ndarray:
        return self.network.starts[np.unique(self.network.village[self.rows])[:, None] + np.arange(2)]

    def run(
        self, start: str, damping: float, threshold: float | None = None, outcome: np.ndarray | None = None
    ) -> np.ndarray:
        """The last round's probabilities for `rows`. By default each model classes at its own threshold.

        Households whose `outcome` is given keep it.
        """
        first = (
            self.network.leader
            if start == "leaders"
            else self.p_partial >= (threshold or self.partial.threshold)
        )
        settled = np.zeros(len(first), bool) if outcome is None else ~np.isnan(outcome)
        log_odds = np.empty(len(self.x))
        kernels.classify_iteratively(
            self.neighbours.indptr,
            self.neighbours.indices,
            self._ranges,
            self._fixed,
            self.full.slopes[-3:],
            first if outcome is None else np.where(settled, outcome == 1, first),
            settled,
            damping,
            special.logit(threshold or self.full.threshold),
            self.tolerance,
            MOST_ROUNDS,
            log_odds,
        )
        return special.expit(log_odds[self.rows])


@dataclass(frozen=True)
class Experiment:
    scored: list[Scored]
    selected: list[str]
    dampings: dict[str, float]
    """The weight chosen for each start."""
    iteration: Iteration


def _choose_dampings(
    template: Iteration,
    x: np.ndarray,
    train: Training,
    columns: dict[str, np.ndarray],
    candidates: tuple[float, ...],
) -> dict[str, tuple[float, float]]:
    """For each start, the weight with the best crossover on held-out training villages, and its threshold."""
    truth = train.outcome[train.rows]
    held_out = np.empty((len(STARTS), len(candidates), len(truth)))
    for inside, outside in splits(train.inner):
        inside = inside if len(inside) else outside
        partial, full = (
            fit_rule(x[inside], truth[inside], columns[name], np.ones(len(inside)))
            for name in ("partial", "full")
        )
        iteration = replace(template, rows=train.rows[outside], partial=partial, full=full)
        held_out[:, :, outside] = [
            [iteration.run(start, damping) for damping in candidates] for start in STARTS
        ]
    chosen = {}
    for start, tried in zip(STARTS, held_out, strict=True):
        found = [crossover(truth, probability) for probability in tried]
        best = int(np.argmax([point.accuracy for point in found]))
        chosen[start] = candidates[best], found[best].threshold
    return chosen


def run_experiment(
    around: Surroundings,
    encoder: Encoder,
    train: Training,
    outcome: np.ndarray,
    test: np.ndarray,
    options: TakeupOptions,
    rng: np.random.Generator,
) -> Experiment:
    """Fit on `train`, and predict the households `test` (row numbers) from the others' `outcome`."""
    network, truth, terms = around.network, train.outcome[train.rows], len(encoder.terms)
    neighbours = network.subset(network.outside_household, np.ones(len(network.indices)))
    joined = participation(neighbours, outcome, truth.mean())
    everyone = np.hstack(
        [encoder.transform(around.traits), around.centrality.stack(GRAPH + LEADER_DISTANCES), joined]
    )
    x, new = everyone[train.rows], everyone[test]
    x[:, -3:] = participation(neighbours, train.outcome, truth.mean())[train.rows]

    order = select_terms(x[:, :terms], truth, options.demographics)
    place = np.arange(x.shape[1])
    columns = {
        "demographic": place[:terms],
        "selected": np.array(order, int),
        "graph": place[terms : terms + len(GRAPH)],
        "participation": place[terms + len(GRAPH) :],
        "partial": place[: terms + len(GRAPH)],
        "full": place,
    }
    scored, iterations = [], {}
    for sampling in SAMPLINGS:
        counts = resample(truth, sampling, rng)
        rules = {name: fit_rule(x, truth, own, counts) for name, own in columns.items()}
        scored += [Scored(name, sampling, rule.predict(new), rule.threshold) for name, rule in rules.items()]
        iterations[sampling] = Iteration(
            network, neighbours, everyone, test, rules["partial"], rules["full"], options.tolerance
        )
    candidates = (options.damping,) if options.damping else DAMPINGS
    chosen = _choose_dampings(iterations["none"], x, train, columns, candidates)
    for sampling, iteration in iterations.items():
        for start in STARTS if network.leader.any() else STARTS[:1]:
            damping, threshold = chosen[start]
            scored.append(Scored(f"ica_{start}", sampling, iteration.run(start, damping), threshold))
    for rival in dict.fromkeys(options.compare):
        for name in ("partial", "full"):
            predict, own = fit_rival(rival, x[:, columns[name]], truth, train.inner, rng)
            threshold = crossover(truth, own).threshold
            scored.append(Scored(f"{rival}_{name}", "none", predict(new[:, columns[name]]), threshold))
    labels = [term.label for term in encoder.terms]
    dampings = {start: damping for start, (damping, _) in chosen.items()}
    return Experiment(scored, [labels[term] for term in order], dampings, iterations["none"])


def threshold_grid(base_rate: float) -> np.ndarray:
    """Twelve round thresholds that reach well past the base rate."""
    step = next((step for step in (0.005, 0.01, 0.02, 0.04) if 5 * step >= base_rate), 0.08)
    return np.round(step * np.arange(1, 13), 3)


def confusion_grid(iteration: Iteration, outcome: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Joiners and others flagged by iterative classification: (DAMPINGS, thresholds, 2)."""
    truth = outcome[iteration.rows]
    classes = np.column_stack([truth == 1, truth == 0]).astype(float)
    flagged = [[iteration.run("partial", damping, cut) >= cut for cut in thresholds] for damping in DAMPINGS]
    return np.array(flagged) @ classes


def outperformance(flagged: np.ndarray, truth: np.ndarray, p_partial: np.ndarray) -> dict[str, np.ndarray]:
    """For each cell of `confusion_grid`, its specificity and the partial model's at the same sensitivity."""
    curve = scores.roc(truth, p_partial)
    sensitivity = flagged[..., 0] / (truth == 1).sum()
    # Where the curve is flat, the partial model gets its best specificity.
    corners = np.unique(curve.sensitivity, return_index=True)[1]
    partial = 1 - np.interp(sensitivity, curve.sensitivity[corners], curve.false_alarm[corners])
    specificity = 1 - flagged[..., 1] / (truth == 0).sum()
    return {
        "sensitivity": sensitivity,
        "specificity": specificity,
        "partial_specificity": partial,
        "gain": specificity - partial,
    }
