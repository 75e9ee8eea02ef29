"""How good predictions are. Every score takes optional weights, whose scale does not matter.

A score that the data cannot give, such as an AUC without cases, is NaN.
"""

from typing import NamedTuple

import numpy as np

Weights = np.ndarray | None


def ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole > 0 else np.nan


def _given(weights: Weights, truth: np.ndarray) -> np.ndarray:
    return np.ones(len(truth)) if weights is None else np.asarray(weights, float)


def mean(values: np.ndarray, weights: Weights = None) -> float:
    weights = _given(weights, values)
    return ratio((weights * values).sum(), weights.sum())


def squared_error(truth: np.ndarray, predicted: np.ndarray | float, weights: Weights = None) -> float:
    """The mean squared error; for probabilities of a 0/1 outcome, the Brier score."""
    return mean((np.asarray(truth, float) - predicted) ** 2, weights)


brier = squared_error


def skill(
    truth: np.ndarray, predicted: np.ndarray, baseline: np.ndarray | float, weights: Weights = None
) -> float:
    """1 − squared error / that of `baseline`, which is usually the training mean."""
    return 1 - ratio(squared_error(truth, predicted, weights), squared_error(truth, baseline, weights))


def log_loss(truth: np.ndarray, probability: np.ndarray, weights: Weights = None) -> float:
    of_truth = np.where(truth > 0, probability, 1 - probability)
    return -mean(np.log(np.maximum(of_truth, 1e-15)), weights)


class Roc(NamedTuple):
    """Point i flags the scores at or above `thresholds[i]`. The first flags nobody, the last everybody."""

    false_alarm: np.ndarray
    sensitivity: np.ndarray
    thresholds: np.ndarray


def roc(truth: np.ndarray, score: np.ndarray, weights: Weights = None) -> Roc:
    weights = _given(weights, truth)
    thresholds, place = np.unique(score, return_inverse=True)
    shares = []
    for members in (truth == 0, truth != 0):
        flagged = np.append(0, np.cumsum(np.bincount(place, weights * members, len(thresholds))[::-1]))
        shares.append(flagged / flagged[-1] if flagged[-1] > 0 else np.full(len(flagged), np.nan))
    return Roc(shares[0], shares[1], np.append(np.inf, thresholds[::-1]))


def auc(truth: np.ndarray, score: np.ndarray, weights: Weights = None) -> float:
    """The chance that a case scores above a non-case, with ties counting half."""
    curve = roc(truth, score, weights)
    return float(np.trapezoid(curve.sensitivity, curve.false_alarm)) if len(truth) else np.nan


class Classification(NamedTuple):
    accuracy: float
    precision: float
    recall: float
    specificity: float
    f1: float


def classification(truth: np.ndarray, flagged: np.ndarray, weights: Weights = None) -> Classification:
    """Scores of yes/no predictions for the class `truth != 0`. For the other class, negate both."""
    cell = 2 * (truth != 0) + (flagged != 0)
    cleared, false_alarms, misses, hits = np.bincount(cell, _given(weights, truth), 4)
    return Classification(
        accuracy=ratio(hits + cleared, hits + cleared + misses + false_alarms),
        precision=ratio(hits, hits + false_alarms),
        recall=ratio(hits, hits + misses),
        specificity=ratio(cleared, cleared + false_alarms),
        f1=ratio(2 * hits, 2 * hits + false_alarms + misses),
    )


def selected(score: np.ndarray, budget: float, weights: Weights = None) -> np.ndarray:
    """Per row, the part of it (0 to 1) inside the top `budget` share. Ties at the edge share what is left."""
    _, place = np.unique(-score, return_inverse=True)
    mass = np.bincount(place, _given(weights, score))
    left = budget * mass.sum() - (np.cumsum(mass) - mass)
    return np.clip(np.divide(left, mass, out=(left > 0).astype(float), where=mass > 0), 0, 1)[place]
