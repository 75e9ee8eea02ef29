"""The default model: elastic nets and small boosted trees, tuned, weighted and calibrated on inner folds."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from hardship.learning.boosting import Trees, fit_trees, grow_trees
from hardship.learning.folds import splits
from hardship.risk.kernels import RAMP, RAW
from hardship.risk.linear import PENALTIES, ElasticNet, Line
from hardship.risk.stored import Doubles, Stored, check_lengths
from hardship.risk.terms import Basis, Terms, strongest
from hardship.risk.training import Link, Training

RIDGES = (2.0, 50.0)
"""Ridge over lasso penalty: one net for a few strong features, one for many weak ones."""
MOST_TERMS = 1500
_TUNING_ROWS = 60_000
_LARGE = 20_000
_STRIDE, _MOST_ROUNDS = 10, 800
_ROWS_PER_TREE = 150_000
_RATE = 0.08

Loss = Callable[[np.ndarray], float]


class Blend(Stored):
    """margin = intercept + slopes·terms + tree_weight·trees."""

    link: Link
    intercept: float
    terms: Terms
    slopes: Doubles
    tree_terms: Terms
    trees: Trees | None
    tree_weight: float
    tree_depth: int

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        check_lengths(self.terms, self.slopes)
        if self.trees and self.trees.booster.num_features() != len(self.tree_terms):
            raise ValueError("the trees do not fit their terms")
        return self

    @property
    def columns(self) -> np.ndarray:
        return np.union1d(self.terms.column, self.tree_terms.column)

    def margin(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        margin = np.full(len(rows), self.intercept)
        # Term by term, so that a row's sum never depends on the rows beside it.
        for slope, term in zip(self.slopes, self.terms.matrix(values, rows), strict=True):
            margin += slope * term
        if self.trees:
            margin += self.tree_weight * self.trees.predict(
                _inputs(self.tree_terms, values, rows), margin=True
            )
        return margin

    def add_contributions(self, values: np.ndarray, rows: np.ndarray, totals: np.ndarray) -> None:
        """Add each column's part of the margin to `totals` (columns, rows)."""
        self.terms.add_to_columns(self.slopes[:, None] * self.terms.matrix(values, rows), totals)
        if self.trees:
            parts = self.trees.contributions(_inputs(self.tree_terms, values, rows), exact=False)
            self.tree_terms.add_to_columns(self.tree_weight * parts.T[:-1], totals)


def _inputs(terms: Terms, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return terms.matrix(values, rows).T


class _Learners:
    """The learners on one set of training rows, with the features that those rows alone single out."""

    def __init__(self, basis: Basis, data: Training, link: Link) -> None:
        self.data, self.link, self.base = data, link, link.margin_at(data.mean)
        terms, most_inputs = basis.terms, int(np.clip(len(data) // 4, 200, 1000))
        inputs = np.flatnonzero(~basis.bend & ((terms.kind == RAMP) | data.categorical[terms.column]))
        narrow = len(terms) <= MOST_TERMS and len(inputs) <= most_inputs
        relevance = np.zeros(len(terms)) if narrow else basis.relevance(data)
        self.screened = strongest(relevance, MOST_TERMS)
        self.net = ElasticNet(basis.take(self.screened), data, link)

        # The trees get numbers as they are, gaps included, and an indicator per category.
        best, plain = np.zeros(len(data.values)), terms.take(inputs)
        np.maximum.at(best, terms.column, relevance)
        number = plain.kind == RAMP
        kept = strongest(np.where(number, best[plain.column], relevance[inputs]), most_inputs)
        self.tree_terms = Terms.of(plain.column, np.where(number, RAW, plain.kind), plain.low).take(kept)

    def boosting(self, depth: int, rate: float, seed: int) -> dict[str, Any]:
        """The arguments of `fit_trees`. Limits on a leaf are rescaled to mean the same for any target."""
        data, width = self.data, len(self.tree_terms)
        mean = self.link.mean_at(np.array(self.base))
        leaf = min(20, data.size / 25) * float(self.link.curvature(mean)) * (0.5 if self.link.logistic else 1)
        return {
            "max_bin": 64,
            "subsample": min(0.7, _ROWS_PER_TREE / len(data)),
            "x": _inputs(self.tree_terms, data.values, data.rows),
            "y": data.y,
            "weights": data.shares * data.size,
            "classes": 2 if self.link.logistic else 0,
            "base_score": float(mean),
            "seed": seed,
            "eta": rate,
            "max_depth": depth,
            "min_child_weight": leaf,
            "reg_lambda": min(10, data.size / 100) * self.link.dispersion(data),
            "colsample_bynode": min(
                1.0, float(np.clip(3 / np.sqrt(width), 0.2, 0.7)) * max(1, data.size / 10_000) ** 0.5
            ),
        }


@dataclass(frozen=True)
class _Tuned:
    """A learner at its best point: the step's number from 1, and its margins for the inner held-out rows."""

    step: int
    margins: np.ndarray
    loss: float


def _best(paths: Iterable[Iterator[np.ndarray]], start: _Tuned, loss: Loss, patience: int) -> _Tuned:
    """Walk the inner folds' paths side by side, until their joint loss has stopped falling."""
    best = start
    for step, parts in enumerate(zip(*paths, strict=True), 1):
        margins = np.concatenate(parts)
        if (value := loss(margins)) < best.loss - 2e-5 * start.loss:
            best = _Tuned(step, margins, value)
        # A strong penalty may leave the model empty, which is no sign that weaker ones will fail.
        elif step >= max(best.step, 1) + patience and margins.any():
            break
    return best


def _net_path(learners: _Learners, held: Training, ridge: float, lines: list[Line]) -> Iterator[np.ndarray]:
    net = learners.net
    matrix, line = net.basis.terms.matrix(held.values, held.rows), net.empty
    for penalty in PENALTIES:
        line = net.fit(penalty, ridge, line)
        lines.append(line)
        moved = line.intercept - learners.base if line.slopes.any() else 0.0
        yield moved + (line.slopes.astype(np.float32) @ matrix).astype(float)


def _tree_path(
    learners: _Learners, held: Training, depth: int, rate: float, seed: int
) -> Iterator[np.ndarray]:
    watched = _inputs(learners.tree_terms, held.values, held.rows)
    growing = grow_trees(**learners.boosting(depth, rate, seed), watched=watched, stride=_STRIDE)
    for _ in range(_MOST_ROUNDS // _STRIDE):
        yield next(growing) - learners.base


def _mixture(margins: np.ndarray, loss: Loss, evidence: float) -> np.ndarray:
    """Weights for the learners (learners, rows): their posterior mean over the simplex, from a flat prior.

    With few rows that is close to an equal split, and with many it is the best split.
    """
    grid = np.array([point for point in product(range(11), repeat=len(margins)) if sum(point) == 10]) / 10
    losses = np.array([loss(weights @ margins) for weights in grid])
    # The nets share half of the prior between them.
    prior = 1 / np.array([(grid[:, -1] == last).sum() for last in grid[:, -1]])
    chance = prior * np.exp(-evidence * (losses - losses.min()) / max(losses.min(), 1e-12))
    weights = chance @ grid / chance.sum()
    weights[weights < 0.02] = 0
    return weights / weights.sum()


def _calibration(margin: np.ndarray, base: float, held: Training, link: Link) -> tuple[float, float]:
    """The shift and stretch of held-out margins that fit best, drawn towards none where rows are few."""
    x, change = np.stack([np.ones(len(margin)), margin]), np.zeros(2)
    noise = held.shares @ (held.y - link.mean_at(base + margin)) ** 2 if not link.logistic else 0
    prior = np.array([1, 1 / 0.15**2]) * (noise or link.dispersion(held)) / held.size
    for _ in range(8):
        fitted = link.mean_at(base + margin + change @ x)
        hessian = (x * (held.shares * link.curvature(fitted))) @ x.T + np.diag(prior)
        change += np.clip(
            np.linalg.solve(hessian, x @ (held.shares * (held.y - fitted)) - prior * change), -1, 1
        )
    return float(change[0]), float(np.clip(1 + change[1], 0.5, 1.5))


@dataclass(frozen=True)
class _Plan:
    """What the inner folds settle."""

    nets: list[tuple[float, float, Line]]
    """Per net in the blend: its ridge, its penalty, and a guess at its slopes over the whole basis."""
    net_weights: list[float]
    tree_weight: float
    depth: int
    rate: float
    rounds: float
    """For the inner folds' number of `rows`."""
    rows: int
    shift: float


def _tune(basis: Basis, tuning: Training, link: Link, rows: int, rng: np.random.Generator) -> _Plan:
    """Plan a fit on `rows` rows, of which `tuning` is all or a sample."""
    large, base = len(tuning) > _LARGE, link.margin_at(tuning.mean)
    parts = list(splits(tuning.folds(5 if len(tuning) < 1500 else 3, rng)))[: 1 if large else None]
    inner = [(_Learners(basis, tuning.take(train), link), tuning.take(test)) for train, test in parts]
    first, held = inner[0][0], tuning.take(np.concatenate([test for _, test in parts]))

    def loss(margins: np.ndarray) -> float:
        if held.binary:
            return float(held.shares @ link.deviance(held.y, base + margins))
        return float(held.shares @ (held.y - link.mean_at(base + margins)) ** 2)

    nothing = _Tuned(0, np.zeros(len(held)), loss(np.zeros(len(held))))
    tuned, nets = [], []
    for ridge in RIDGES[:1] if large else RIDGES:
        paths: list[list[Line]] = [[] for _ in inner]
        walks = (_net_path(*pair, ridge, path) for pair, path in zip(inner, paths, strict=True))
        tuned.append(_best(walks, nothing, loss, 2))
        line, slopes = paths[0][tuned[-1].step - 1], np.zeros(len(basis.terms))
        slopes[first.screened] = line.slopes
        nets.append((ridge, float(PENALTIES[tuned[-1].step - 1]), Line(line.intercept, slopes)))

    # Larger steps need fewer trees, and the more rows there are, the less accuracy they cost.
    rate = float(np.clip(_RATE * (rows / 15_000) ** 0.33, _RATE, 0.3))
    seed, depth, trees = int(rng.integers(2**31)), 3, nothing
    if len(first.tree_terms):
        trees = _best((_tree_path(*pair, depth, rate, seed) for pair in inner), nothing, loss, 3)
    # Deeper trees pay only where features act together, and then shallow ones already rival the nets.
    if trees.step and trees.loss < 1.02 * min(net.loss for net in tuned) and rows >= 500:
        deeper = _best((_tree_path(*pair, 6, rate * 0.75, seed) for pair in inner), nothing, loss, 3)
        if deeper.loss < trees.loss:
            trees, depth, rate = deeper, 6, rate * 0.75
    tuned.append(trees)

    margins = np.stack([learner.margins for learner in tuned])
    # This turns relative losses into log-likelihoods, at half strength.
    weights = _mixture(margins, loss, held.size * (trees.loss if held.binary else 0.5) / 2)
    shift, stretch = _calibration(weights @ margins, base, held, link)
    *net_weights, tree_weight = (weights * stretch * [learner.step > 0 for learner in tuned]).tolist()
    # Each learner gets its level from all rows, so a shift seen in a few of them counts for that much.
    shift *= len(held) / rows
    return _Plan(nets, net_weights, tree_weight, depth, rate, trees.step * _STRIDE, len(first.data), shift)


def fit_blend(data: Training, rng: np.random.Generator) -> Blend:
    """Tune on inner folds of `data`, then fit on all of it."""
    link = Link.learn(data)
    data = link.working(data)
    # Rare cases are too few in a sample of the usual size.
    rarer = min(data.y.mean(), 1 - data.y.mean()) if data.binary else 1
    tuning = data.sample(max(_TUNING_ROWS, int(2000 / max(rarer, 0.005))), rng)
    basis = Basis.learn(tuning)
    plan, whole = _tune(basis, tuning, link, len(data), rng), _Learners(basis, data, link)

    intercept, slopes = whole.base * (1 - plan.tree_weight) + plan.shift, np.zeros(len(basis.terms))
    for (ridge, penalty, guess), weight in zip(plan.nets, plan.net_weights, strict=True):
        if weight:
            line = whole.net.fit(penalty, ridge, Line(guess.intercept, guess.slopes[whole.screened]))
            slopes[whole.screened] += weight * line.slopes
            intercept += weight * (line.intercept - whole.base)
    trees = None
    if plan.tree_weight:
        # More rows bear more trees, and smaller steps average out the trees' own noise.
        slower = max(1.0, 2.5 * _RATE / max(plan.rate, _RATE))
        rounds = round(plan.rounds * slower * (len(data) / plan.rows) ** 0.25)
        settings = whole.boosting(plan.depth, plan.rate / slower, int(rng.integers(2**31)))
        trees = fit_trees(**settings, rounds=rounds)
    return Blend(
        link=link,
        intercept=intercept,
        terms=basis.terms.take(slopes != 0),
        slopes=slopes[slopes != 0],
        tree_terms=whole.tree_terms.take(slice(None if trees else 0)),
        trees=trees,
        tree_weight=plan.tree_weight,
        tree_depth=plan.depth,
    )
