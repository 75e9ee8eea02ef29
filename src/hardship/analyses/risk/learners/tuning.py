"""The learners of a blend, and how held-out rows settle their strength, their weights and their calibration.

Margins here are changes from a base: the margin of the mean, or that of an earlier model.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from hardship.analyses.risk.learners.kernels import GAP, OPEN_RAMP, RAMP
from hardship.analyses.risk.learners.linear import PENALTIES, Coefficients, ElasticNet
from hardship.analyses.risk.learners.terms import Basis, Terms, strongest
from hardship.analyses.risk.learners.training import Link, Training
from hardship.learning.boosting import Boosting, training_rows
from hardship.learning.glm import fit_glm

MOST_TERMS = 1500
STRIDE = 10
_MOST_ROUNDS = 800
_BINS = 64
_QUANTILES = 1024
"""Of many rows, so many quantiles settle the bins. A leaf holds a thousandth of the rows or more."""


@dataclass(frozen=True)
class BoostingParameters:
    depth: int
    rate: float
    seed: int


class Learners:
    """The learners on one set of training rows, with the features that those rows alone single out."""

    def __init__(self, basis: Basis, data: Training, link: Link) -> None:
        self.data, self.link, self.base = data, link, link.margin_at(data.mean)
        terms, most_inputs = basis.terms, int(np.clip(len(data) // 4, 200, 1000))
        # The trees see a number's gaps in the number itself.
        needless = (terms.kind == GAP) & np.isin(terms.column, terms.column[terms.kind == RAMP])
        inputs = np.flatnonzero(~basis.bend & ~needless)
        narrow = len(terms) <= MOST_TERMS and len(inputs) <= most_inputs
        relevance = np.zeros(len(terms)) if narrow else basis.relevance(data)
        self.screened = strongest(relevance, MOST_TERMS)
        self.net = ElasticNet(basis.take(self.screened), data, link)

        best, plain = np.zeros(len(data.values)), terms.take(inputs)
        np.maximum.at(best, terms.column, relevance)
        number = plain.kind == RAMP
        kept = strongest(np.where(number, best[plain.column], relevance[inputs]), most_inputs)
        # Trees that have met no gap in a number would take one for an extreme value, so it gets the mean.
        has_gaps = number & np.isin(plain.column, terms.column[terms.kind == GAP])
        self.tree_terms = plain.changed(kind=np.where(has_gaps, OPEN_RAMP, plain.kind)).take(kept)

    def net_path(self, held: Training, ridge: float, lines: list[Coefficients]) -> Iterator[np.ndarray]:
        """The margins of `held` at ever weaker penalties. Each fit is added to `lines`."""
        matrix, line = self.net.basis.terms.matrix(held.values, held.rows), self.net.empty
        for penalty in PENALTIES:
            line = self.net.fit(penalty, ridge, line)
            lines.append(line)
            moved = line.intercept - self.base if line.slopes.any() else 0.0
            yield moved + (line.slopes.astype(np.float32) @ matrix).astype(float)

    @cached_property
    def forest(self) -> "Forest":
        return Forest(self.tree_terms, self.data, self.link, np.full(len(self.data), self.base))


class Forest:
    """Training rows as XGBoost takes them, on which trees of any depth can grow."""

    def __init__(self, terms: Terms, data: Training, link: Link, offset: np.ndarray) -> None:
        self.terms, self.data, self.link = terms, data, link
        x, like = terms.matrix(data.values, data.rows), None
        if len(data) > 4 * _QUANTILES:
            like = np.sort(x)[:, np.linspace(0, len(data) - 1, _QUANTILES).astype(np.intp)].T
        self.rows = training_rows(x.T, data.y, data.shares * data.size, _BINS, like=like, offset=offset)

    def boosting(self, parameters: BoostingParameters, held: Training) -> Boosting:
        """Limits on a leaf are rescaled to mean the same for any target."""
        data, link = self.data, self.link
        leaf_rows = max(min(20, data.size / 25), data.size / 1000)
        curvature = float(link.curvature(np.array(data.mean))) * (0.5 if link.logistic else 1)
        columns = float(np.clip(3 / np.sqrt(len(self.terms)), 0.2, 0.7)) * max(1, data.size / 10_000) ** 0.5
        return Boosting(
            self.rows,
            self.terms.matrix(held.values, held.rows).T,
            classes=2 if link.logistic else 0,
            seed=parameters.seed,
            eta=parameters.rate,
            max_depth=parameters.depth,
            max_bin=_BINS,
            subsample=0.7,
            colsample_bynode=min(1.0, columns),
            min_child_weight=leaf_rows * curvature,
            reg_lambda=min(10, data.size / 100) * link.dispersion(data),
        )


def tree_path(trees: Boosting) -> Iterator[np.ndarray]:
    for _ in range(_MOST_ROUNDS // STRIDE):
        trees.grow(STRIDE)
        yield trees.watched_margin()


@dataclass(frozen=True)
class Tuned:
    """A learner at its best point: the step's number from 1, and its margins for the held-out rows."""

    step: int
    margins: np.ndarray
    loss: float


@dataclass(frozen=True)
class ValidationSet:
    """Held-out rows, and their margins before any learner has moved them."""

    held: Training
    link: Link
    base: float | np.ndarray

    def loss(self, margins: np.ndarray) -> float:
        held = self.held
        if held.binary:
            return float(held.shares @ self.link.family.loss(held.y, self.base + margins))
        return float(held.shares @ (held.y - self.link.family.mean(self.base + margins)) ** 2)

    def best(self, paths: Iterable[Iterator[np.ndarray]], patience: int) -> Tuned:
        """Early stopping: step along the inner folds' paths until `patience` steps have not helped."""
        unmoved = np.zeros(len(self.held))
        best = start = Tuned(0, unmoved, self.loss(unmoved))
        for step, parts in enumerate(zip(*paths, strict=True), 1):
            margins = np.concatenate(parts)
            if (loss := self.loss(margins)) < best.loss - 2e-5 * start.loss:
                best = Tuned(step, margins, loss)
            # A strong penalty may leave the model empty, which is no sign that weaker ones will fail.
            elif step >= max(best.step, 1) + patience and margins.any():
                break
        return best

    def mixture(self, learners: list[Tuned]) -> np.ndarray:
        """Stacking weights for the learners, trees last, which are at least 0 and sum to 1.

        Every split in tenths is scored by its validation loss, and the result is their average weighted by
        prior × likelihood. With few rows that is close to an equal split, and with many it is the best one.
        """
        margins = np.stack([learner.margins for learner in learners])
        grid = np.array([point for point in product(range(11), repeat=len(margins)) if sum(point) == 10]) / 10
        losses = np.array([self.loss(weights @ margins) for weights in grid])
        # The nets share half of the prior between them.
        prior = 1 / np.array([(grid[:, -1] == last).sum() for last in grid[:, -1]])
        # This turns relative losses into log-likelihoods, at half strength.
        evidence = self.held.size * (learners[-1].loss if self.held.binary else 0.5) / 2
        chance = prior * np.exp(-evidence * (losses - losses.min()) / max(losses.min(), 1e-12))
        weights = chance @ grid / chance.sum()
        weights[weights < 0.02] = 0
        return weights / weights.sum()

    def calibration(self, margins: np.ndarray) -> tuple[float, float]:
        """The a and b of the GLM y ~ base + a + b·margins (Platt scaling, for a yes/no target).

        Normal priors, a ~ N(0, 1) and b ~ N(1, 0.15²), draw them towards no change where rows are few.
        """
        held, link = self.held, self.link
        noise = 0 if link.logistic else self.loss(margins)
        unit = (noise or link.dispersion(held)) / held.size
        fit = fit_glm(
            margins[:, None],
            held.y,
            held.shares,
            family=link.family,
            ridge=unit / 0.15**2,
            intercept_ridge=unit,
            offset=self.base + margins,
        )
        return fit.intercept, float(np.clip(1 + fit.slopes[0], 0.5, 1.5))
