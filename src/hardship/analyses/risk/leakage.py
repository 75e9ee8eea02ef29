"""Target leakage: a feature that all but gives the target away, as one recorded after the event does.

Each of the strongest features predicts the target alone, by a running mean on three folds. It is flagged at a
skill of 0.8, or, for a yes/no target, at a skill of 0.5 with an AUC of 0.93.
"""

from typing import NamedTuple

import numpy as np

from hardship.analyses.risk.learners.terms import Basis, strongest
from hardship.analyses.risk.learners.training import Training
from hardship.learning import scores
from hardship.learning.evaluation import auc
from hardship.survey.folds import splits

_ROWS = 20_000
_SUSPECTS = 15


class Leak(NamedTuple):
    column: int
    skill: float
    """Of that feature alone, on held-out rows."""


def _alone(data: Training, column: int, fold: np.ndarray) -> np.ndarray:
    """Held-out predictions from one column: the mean of the training rows with the same value, and of their
    neighbours where those are few. That finds steps, categories and telling gaps."""
    x, predicted = data.values[column, data.rows], np.empty(len(data))
    # A window wider than the rare cases would blur the step that they lie beyond.
    rarer = min(data.y.sum(), len(x) - data.y.sum()) if data.binary else len(x)
    least = 3 if data.categorical[column] else max(min(len(x) ** 0.5, rarer) / 3, 4)
    order = np.argsort(x, kind="stable")
    for train, held in ((order[train], order[held]) for train, held in splits(fold[order])):
        first, last = np.searchsorted(x[train], x[held]), np.searchsorted(x[train], x[held], "right")
        reach = np.ceil((least - (last - first)).clip(0) / 2).astype(np.intp)
        sums = np.pad(np.cumsum([data.shares[train], (data.shares * data.y)[train]], 1), ((0, 0), (1, 0)))
        mass, total = sums[:, (last + reach).clip(max=len(train))] - sums[:, (first - reach).clip(0)]
        predicted[held] = total / mass.clip(1e-300)
    return predicted


def find_leakage(data: Training, rng: np.random.Generator) -> list[Leak]:
    data = data.sample(_ROWS, rng)
    basis = Basis.learn(data)
    # The squares of a column's terms add up, as a category with many levels has no one strong term.
    relevance = basis.relevance(data)
    pull = np.bincount(basis.terms.column, relevance**2, len(data.values))
    peak = np.zeros(len(pull))
    np.maximum.at(peak, basis.terms.column, relevance)
    suspects = np.union1d(strongest(pull, _SUSPECTS), strongest(peak, _SUSPECTS))
    fold, found = data.folds(3, rng), []
    for column in suspects[peak[suspects] > 0]:
        predicted = _alone(data, column, fold)
        skill = scores.skill(data.y, predicted, data.mean, data.mass)
        if skill >= 0.8 or (data.binary and skill >= 0.5 and auc(data.y, predicted, data.mass) >= 0.93):
            found.append(Leak(int(column), skill))
    return sorted(found, key=lambda leak: -leak.skill)
