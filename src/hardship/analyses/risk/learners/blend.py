"""The default model: elastic nets and boosted trees, tuned, weighted and calibrated on held-out rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from pydantic import model_validator

from hardship.analyses.risk.learners.derived import Derived, derive, find_products
from hardship.analyses.risk.learners.linear import PENALTIES, Coefficients
from hardship.analyses.risk.learners.stored import Doubles, Stored, check_lengths
from hardship.analyses.risk.learners.terms import Basis, Terms, blocks
from hardship.analyses.risk.learners.training import Link, Training
from hardship.analyses.risk.learners.tuning import (
    STRIDE,
    BoostingParameters,
    Forest,
    Learners,
    Tuned,
    ValidationSet,
    tree_path,
)
from hardship.learning.boosting import Trees
from hardship.survey.folds import splits

RIDGES = (2.0, 50.0)
"""Ridge over lasso penalty: one net for a few strong features, one for many weak ones."""
_FIRST_PENALTY = 2.0
_TUNING_ROWS = 60_000
_ONE_SPLIT = 20_000
"""Above this many rows, one inner split and one net suffice."""
_RATE = 0.08


class Margin(Stored):
    """intercept + slopes·terms + tree_weight·trees."""

    intercept: float
    terms: Terms
    slopes: Doubles
    tree_terms: Terms
    trees: tuple[Trees, ...] = ()
    tree_weight: float = 1.0

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        check_lengths(self.terms, self.slopes)
        if any(trees.width != len(self.tree_terms) for trees in self.trees):
            raise ValueError("the trees do not fit their terms")
        return self

    @classmethod
    def linear(cls, terms: Terms, line: Coefficients) -> Self:
        used = line.slopes != 0
        return cls(
            intercept=line.intercept,
            terms=terms.take(used),
            slopes=line.slopes[used],
            tree_terms=terms.take(slice(0)),
        )

    def with_trees(self, terms: Terms, trees: Trees, weight: float = 1.0) -> Self:
        return self.model_copy(
            update={"tree_terms": terms, "trees": (*self.trees, trees), "tree_weight": weight}
        )

    def at(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        margin = np.full(len(rows), self.intercept)
        for block in blocks(len(rows), max(len(self.terms), len(self.tree_terms)) // 4):
            part = margin[block]
            # Term by term, so that a row's sum never depends on the rows beside it.
            for slope, term in zip(self.slopes, self.terms.matrix(values, rows[block]), strict=True):
                part += slope * term
            inputs = self.tree_terms.matrix(values, rows[block]).T
            for trees in self.trees:
                part += self.tree_weight * trees.predict(inputs, margin=True)
        return margin

    def parts(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Each column's part (columns, rows)."""
        totals, inputs = np.zeros((len(values), len(rows))), self.tree_terms.matrix(values, rows).T
        self.terms.add_to_columns(self.slopes[:, None] * self.terms.matrix(values, rows), totals)
        for trees in self.trees:
            parts = trees.contributions(inputs, exact=False)
            self.tree_terms.add_to_columns(self.tree_weight * parts.T[:-1], totals)
        return totals


class Blend(Stored):
    link: Link
    derived: Derived
    margin: Margin

    @property
    def columns(self) -> np.ndarray:
        used = np.union1d(self.margin.terms.column, self.margin.tree_terms.column) - len(self.derived)
        return np.union1d(used[used >= 0], self.derived.sources)

    def margin_at(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self.margin.at(*self.derived.prepend(values, rows))

    def contributions(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Each feature's part (features, rows) of the margin."""
        return self.derived.credit(self.margin.parts(*self.derived.prepend(values, rows)))


@dataclass(frozen=True)
class _Net:
    ridge: float
    tuned: Tuned
    guess: Coefficients
    """The first inner fold's fit, with slopes for the whole basis."""


class _InnerFolds:
    def __init__(
        self, basis: Basis, data: Training, link: Link, parts: list[tuple[np.ndarray, np.ndarray]]
    ) -> None:
        self.basis = basis
        self.folds = [(Learners(basis, data.take(train), link), data.take(test)) for train, test in parts]
        self.first = self.folds[0][0]
        held = data.take(np.concatenate([test for _, test in parts]))
        self.validation = ValidationSet(held, link, link.margin_at(data.mean))

    def net(self, ridge: float) -> _Net:
        lines: list[list[Coefficients]] = [[] for _ in self.folds]
        paths = [fold.net_path(held, ridge, own) for (fold, held), own in zip(self.folds, lines, strict=True)]
        tuned = self.validation.best(paths, patience=2)
        line, slopes = lines[0][tuned.step - 1], np.zeros(len(self.basis.terms))
        slopes[self.first.screened] = line.slopes
        return _Net(ridge, tuned, Coefficients(line.intercept, slopes))

    def trees(self, parameters: BoostingParameters) -> Tuned:
        usable = all(len(fold.tree_terms) for fold, _ in self.folds)
        paths = [tree_path(fold.forest.boosting(parameters, held)) for fold, held in self.folds if usable]
        return self.validation.best(paths, patience=3)


def _refit(basis: Basis, whole: Learners, nets: list[_Net], weights: np.ndarray, shift: float) -> Margin:
    """The weighted sum of the nets, each fitted on all rows at its own penalty."""
    intercept, slopes = whole.base + shift, np.zeros(len(basis.terms))
    for net, weight in zip(nets, weights, strict=True):
        if weight and net.tuned.step:
            start = Coefficients(net.guess.intercept, net.guess.slopes[whole.screened])
            line = whole.net.fit(PENALTIES[net.tuned.step - 1], net.ridge, start)
            slopes[whole.screened] += weight * line.slopes
            intercept += weight * (line.intercept - whole.base)
    return Margin.linear(basis.terms, Coefficients(intercept, slopes))


def _rate(data: Training) -> float:
    """Larger steps need fewer trees, and the more rows there are, the less accuracy they cost."""
    return _RATE * max(1, len(data) / 15_000) ** 0.33


def _stacked(basis: Basis, data: Training, link: Link, rng: np.random.Generator) -> Margin:
    """With few rows, an average of unlike learners cancels much of their noise."""
    tried = 1 if len(data) > _ONE_SPLIT else None
    parts = list(splits(data.folds(5 if len(data) < 1500 else 3, rng)))
    inner = _InnerFolds(basis, data, link, parts[:tried])
    nets = [inner.net(ridge) for ridge in RIDGES[:tried]]
    parameters = BoostingParameters(3, _rate(data), int(rng.integers(2**31)))
    trees = inner.trees(parameters)
    # Deeper trees pay only where features act together, and then shallow ones already rival the nets.
    if trees.step and trees.loss < 1.02 * min(net.tuned.loss for net in nets) and len(data) >= 500:
        deep = replace(parameters, depth=6, rate=0.75 * parameters.rate)
        if (deeper := inner.trees(deep)).loss < trees.loss:
            trees, parameters = deeper, deep

    learners = [*(net.tuned for net in nets), trees]
    weights = inner.validation.mixture(learners)
    shift, stretch = inner.validation.calibration(
        weights @ np.stack([learner.margins for learner in learners])
    )
    whole = Learners(basis, data, link)
    # Each learner gets its level from all rows, so a shift seen in some of them counts for that much.
    margin = _refit(
        basis, whole, nets, stretch * weights[:-1], shift * len(inner.validation.held) / len(data)
    )
    if not (weights[-1] and trees.step):
        return margin
    # More rows bear more trees, and smaller steps average out the trees' own noise.
    slower = 2.5 * _RATE / max(parameters.rate, _RATE)
    rounds = round(trees.step * STRIDE * slower * (len(data) / len(inner.first.data)) ** 0.25)
    parameters = BoostingParameters(parameters.depth, parameters.rate / slower, int(rng.integers(2**31)))
    final = whole.forest.boosting(parameters, data.take(slice(1)))
    final.grow(rounds)
    return margin.with_trees(whole.tree_terms, final.trees(rounds), float(stretch * weights[-1]))


def _boosted_on_net(
    basis: Basis, data: Training, tuning: Training, link: Link, rng: np.random.Generator
) -> Margin:
    """With many rows, one net goes first, and trees need only learn what it leaves.

    They take the rows a batch at a time, for as long as that helps on a part that is kept back.
    """
    inner = _InnerFolds(basis, tuning, link, list(splits(tuning.folds(3, rng)))[:1])
    net, whole = inner.net(RIDGES[0]), Learners(basis, data, link)
    _, stretch = inner.validation.calibration(net.tuned.margins)
    margin = _refit(basis, whole, [net], np.array([stretch]), 0.0)
    part = data.folds(max(6, len(data) // len(tuning)), rng)
    held, terms = data.take(part == 0), whole.tree_terms
    batches = max(1, round(len(data) / len(tuning) / 3))
    for number in range(min(batches, part.max()) if len(terms) else 0):
        batch = data.take((part > 0) & ((part - 1) % batches == number))
        parameters = BoostingParameters(5, 0.75 * _rate(batch), int(rng.integers(2**31)))
        trees = Forest(terms, batch, link, margin.at(batch.values, batch.rows)).boosting(parameters, held)
        tuned = ValidationSet(held, link, margin.at(held.values, held.rows)).best(
            [tree_path(trees)], patience=2
        )
        if not tuned.step:
            break
        margin = margin.with_trees(terms, trees.trees(tuned.step * STRIDE))
    return margin


def _tuning_rows(data: Training, rng: np.random.Generator) -> tuple[Training, Basis]:
    """All rows or a sample, and the terms that they support. Rare cases call for a larger sample."""
    rarer = min(data.y.mean(), 1 - data.y.mean()) if data.binary else 1
    tuning = data.sample(max(_TUNING_ROWS, int(2000 / max(rarer, 0.005))), rng)
    return tuning, Basis.learn(tuning).without_rare_levels(data.categorical)


def _derive(
    basis: Basis, data: Training, tuning: Training, link: Link, rng: np.random.Generator
) -> tuple[Derived, Training]:
    net = Learners(basis, tuning, link).net
    first = Margin.linear(net.basis.terms, net.fit(_FIRST_PENALTY, RIDGES[0], net.empty, precision=1e-3))

    def residuals(some: Training) -> np.ndarray:
        return some.y - link.family.mean(first.at(some.values, some.rows))

    products = find_products(net.basis, tuning, residuals(tuning))
    return derive(data, products, residuals, rng)


def fit_blend(data: Training, rng: np.random.Generator) -> Blend:
    """Tune on inner folds of `data`, then fit on all of it."""
    link = Link.learn(data)
    data = link.working(data)
    tuning, basis = _tuning_rows(data, rng)
    derived, data = _derive(basis, data, tuning, link, rng.spawn(1)[0])
    if len(derived):
        tuning, basis = _tuning_rows(data, rng)
    large = len(data) > _TUNING_ROWS
    margin = _boosted_on_net(basis, data, tuning, link, rng) if large else _stacked(basis, data, link, rng)
    return Blend(link=link, derived=derived, margin=margin)
