"""The paper's classifier: XGBoost on the indicators that it splits on most, chosen inside the folds."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from hardship.analyses.classes.options import ClassesOptions
from hardship.analyses.classes.training import TrainingSet
from hardship.compute.libraries import load_xgboost
from hardship.compute.parallel import seeded_map
from hardship.compute.patterns import collapse
from hardship.learning.boosting import Trees, boost, importance

_ROUNDS = 100


def _fit(training: TrainingSet, columns: np.ndarray) -> Any:
    # On a few indicators most people are alike, and grow the same trees as one row with their weight.
    answers = training.answers[:, columns]
    distinct, row = collapse(np.column_stack([answers.view(np.int32), training.classes.astype(np.int32)]))
    answers, classes = np.ascontiguousarray(distinct[:, :-1]).view(np.float32), distinct[:, -1]
    return boost(answers, classes, np.bincount(row, training.weights), classes=3, rounds=_ROUNDS)


def _fit_fold(
    training: TrainingSet, lengths: np.ndarray, fold: int, _: np.random.Generator
) -> tuple[Trees | None, np.ndarray]:
    rest, held_out = training.without(fold), training.answers[training.fold == fold]
    full = _fit(rest, np.arange(lengths[-1]))
    if not len(held_out):
        return Trees.of(full), np.empty(0)
    order = np.argsort(-importance(full), kind="stable")
    chances = [_fit(rest, order[:n]).inplace_predict(held_out[:, order[:n]]) for n in lengths[:-1]]
    return None, np.argmax([*chances, full.inplace_predict(held_out)], axis=2)


@dataclass(frozen=True)
class Classifier:
    trees: Trees
    """Fitted on the whole sample and every indicator."""
    training: TrainingSet
    lengths: np.ndarray
    accuracy: np.ndarray
    """Out of fold, at each length."""
    predictions: np.ndarray
    """The same for the classes (lengths, people)."""


def fit_classifier(training: TrainingSet, options: ClassesOptions) -> Classifier:
    most = training.answers.shape[1]
    lengths = np.unique(np.minimum([*options.lengths, most], most))
    # Before the folds start, so that they find its OpenMP threads and hold them still.
    load_xgboost()
    task = partial(_fit_fold, training, lengths)
    *folds, (trees, _) = seeded_map(
        task,
        training.folds + 1,
        step="Testing the boosted classifier",
        seed=options.seed,
        jobs=options.workers,
    )
    assert trees is not None
    predictions = training.out_of_fold([classes for _, classes in folds])
    return Classifier(trees, training, lengths, training.accuracy(predictions), predictions)
