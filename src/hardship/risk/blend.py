"""The default model: elastic nets and small boosted trees, tuned, weighted and calibrated on inner folds."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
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


@dataclass(frozen=True)
class _Learners:
    """The learners on one set of training rows, with the features that those rows alone single out."""

    basis: Basis
    data: Training
    link: Link

    @cached_property
    def relevance(self) -> np.ndarray:
        narrow = len(self.basis.terms) <= MOST_TERMS and len(self._tree_candidates) <= self._most_tree_terms
        return np.zeros(len(self.basis.terms)) if narrow else self.basis.relevance(self.data)

    @cached_property
    def screened(self) -> np.ndarray:
        return strongest(self.relevance, MOST_TERMS)

    @cached_property
    def net(self) -> ElasticNet:
        return ElasticNet(self.basis.take(self.screened), self.data, self.link)

    @property
    def _most_tree_terms(self) -> int:
        return int(np.clip(len(self.data) // 4, 200, 1000))

    @cached_property
    def _tree_candidates(self) -> np.ndarray:
        terms = self.basis.terms
        return np.flatnonzero(~self.basis.bend & ((terms.kind == RAMP) | self.data.categorical[terms.column]))

    @cached_property
    def tree_terms(self) -> Terms:
        """Numbers as they are, gaps included, and an indicator per category."""
        best = np.zeros(len(self.data.values))
        np.maximum.at(best, self.basis.terms.column, self.relevance)
        terms = self.basis.terms.take(self._tree_candidates)
        scores = np.where(terms.kind == RAMP, best[terms.column], self.relevance[self._tree_candidates])
        terms = Terms.of(terms.column, np.where(terms.kind == RAMP, RAW, terms.kind), terms.low)
        return terms.take(strongest(scores, self._most_tree_terms))

    @property
    def base(self) -> float:
        return self.link.margin_at(self.data.mean)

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
            "colsample_bynode": float(np.clip(3 / np.sqrt(width), 0.2, 0.7)),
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


def fit_blend(data: Training, rng: np.random.Generator) -> Blend:
    """Tune on inner folds of `data`, then fit on all of it."""
    link = Link.learn(data)
    data = link.working(data)
    # Rare cases are too few in a sample of the usual size.
    rarer = min(data.y.mean(), 1 - data.y.mean()) if data.binary else 1
    tuning = data.sample(max(_TUNING_ROWS, int(2000 / max(rarer, 0.005))), rng)
    basis = Basis.learn(tuning)
    large = len(tuning) > _LARGE
    fold = tuning.folds(5 if len(tuning) < 1500 else 3, rng)
    parts = list(splits(fold))[: 1 if large else None]
    inner = [(_Learners(basis, tuning.take(train), link), tuning.take(test)) for train, test in parts]
    held = tuning.take(np.concatenate([test for _, test in parts]))
    whole = _Learners(basis, data, link)

    def loss(margins: np.ndarray) -> float:
        if data.binary:
            return float(held.shares @ link.deviance(held.y, whole.base + margins))
        return float(held.shares @ (held.y - link.mean_at(whole.base + margins)) ** 2)

    nothing = _Tuned(0, np.zeros(len(held)), loss(np.zeros(len(held))))
    ridges = RIDGES[:1] if large else RIDGES
    lines: list[list[list[Line]]] = [[[] for _ in inner] for _ in ridges]
    nets = [
        _best(
            (_net_path(*pair, ridge, kept) for pair, kept in zip(inner, paths, strict=True)), nothing, loss, 2
        )
        for ridge, paths in zip(ridges, lines, strict=True)
    ]

    # Larger steps need fewer trees, and the more rows there are, the less accuracy they cost.
    rate = float(np.clip(0.08 * (len(data) / 15_000) ** 0.33, 0.08, 0.3))
    seed, depth, trees = int(rng.integers(2**31)), 3, nothing
    if len(whole.tree_terms):
        trees = _best((_tree_path(*pair, depth, rate, seed) for pair in inner), nothing, loss, 3)
    # Deeper trees pay only where features act together, and then shallow ones already rival the nets.
    if trees.step and trees.loss < 1.02 * min(net.loss for net in nets) and len(data) >= 500:
        deeper = _best((_tree_path(*pair, 6, rate * 0.75, seed) for pair in inner), nothing, loss, 3)
        if deeper.loss < trees.loss:
            trees, depth, rate = deeper, 6, rate * 0.75

    margins = np.stack([tuned.margins for tuned in (*nets, trees)])
    # Losses are relative to the best: this turns them into log-likelihoods, at half strength.
    evidence = held.size * (trees.loss if data.binary else 0.5) / 2
    weights = _mixture(margins, loss, evidence)
    shift, stretch = _calibration(weights @ margins, whole.base, held, link)
    weights *= stretch
    intercept = whole.base + shift * len(held) / len(data)

    screened = inner[0][0].screened
    inner.clear()
    slopes = np.zeros(len(basis.terms))
    for ridge, tuned, paths, weight in zip(ridges, nets, lines, weights, strict=False):
        if tuned.step and weight:
            guess, known = paths[0][tuned.step - 1], np.zeros(len(slopes))
            known[screened] = guess.slopes
            line = whole.net.fit(
                PENALTIES[tuned.step - 1], ridge, Line(guess.intercept, known[whole.screened])
            )
            slopes[whole.screened] += weight * line.slopes
            intercept += weight * (line.intercept - whole.base)

    ensemble = None
    if trees.step and weights[-1]:
        # More rows bear more trees, and smaller steps average out the trees' own noise.
        slower = max(1.0, 2.5 * 0.08 / rate)
        rounds = trees.step * _STRIDE * slower * (len(data) / len(parts[0][0])) ** 0.25
        ensemble = fit_trees(**whole.boosting(depth, rate / slower, seed), rounds=round(rounds))
        intercept -= weights[-1] * whole.base
    return Blend(
        link=link,
        intercept=intercept,
        terms=basis.terms.take(slopes != 0),
        slopes=slopes[slopes != 0],
        tree_terms=whole.tree_terms.take(slice(None if ensemble else 0)),
        trees=ensemble,
        tree_weight=weights[-1] if ensemble else 0.0,
        tree_depth=depth,
    )
