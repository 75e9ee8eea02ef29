"""Which villages are held out, and how predictions for them are scored. No split looks at who joined."""

import os
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hardship.analyses.takeup.options import TakeupOptions
from hardship.analyses.takeup.reading.ties import village_places
from hardship.analyses.takeup.reading.villages import Villages
from hardship.compute.parallel import generator
from hardship.errors import InputError, listing
from hardship.learning import scores
from hardship.learning.evaluation import Roc, roc
from hardship.options import ReadOptions
from hardship.survey.folds import assign_folds
from hardship.tables import as_table, categories
from hardship.tables.categories import Categories

MOST_TRAINING_ROWS = 100_000
SCORES = ("accuracy", "sensitivity", "specificity", "optimistic_accuracy", "auc", "skill", "overprediction")

_LOTS = 100


@dataclass(frozen=True, eq=False)
class Holdout:
    train: np.ndarray
    """A mask of the households whose outcomes the models may learn from."""
    tests: dict[str, np.ndarray]
    """Masks of held-out households, by scheme: folds, test, vault or given."""
    fold: int | None = None
    """Set in the first round of folds, from which each household's prediction comes."""


class Training(NamedTuple):
    rows: np.ndarray
    outcome: np.ndarray
    """(n,): NaN outside the training villages, so that no tie can carry a held-out outcome in."""
    inner: np.ndarray
    """Each row's fold for choices made inside the training villages."""

    @property
    def truth(self) -> np.ndarray:
        return self.outcome[self.rows]

    def threshold(self, probability: np.ndarray) -> float:
        return crossover(self.truth, probability[self.rows]).threshold

    def within(self, kept: np.ndarray | slice) -> "Training":
        """With the rows numbered among the `kept` households, which hold them all."""
        rows = np.searchsorted(np.arange(len(self.outcome))[kept], self.rows)
        return Training(rows, self.outcome[kept], self.inner)


class HeldOut(NamedTuple):
    """A model's probabilities for the held-out households, and its threshold."""

    model: str
    sampling: str
    probability: np.ndarray
    threshold: float | np.ndarray


class Crossover(NamedTuple):
    accuracy: float
    threshold: float


def crossover(truth: np.ndarray, score: np.ndarray) -> Crossover:
    """The point of the ROC curve where sensitivity equals specificity, by interpolation."""
    return _crossing(roc(truth, score))


def _crossing(curve: Roc) -> Crossover:
    flagged = curve.sensitivity + curve.false_alarm
    if np.isnan(flagged[-1]):
        return Crossover(np.nan, 0.5)
    return Crossover(
        float(np.interp(1, flagged, curve.sensitivity)),
        float(np.interp(1, flagged[1:], curve.thresholds[1:])),
    )


def assess(
    truth: np.ndarray, probability: np.ndarray, threshold: float | np.ndarray, base_rate: float
) -> dict[str, float]:
    """Scores on the households with a known outcome, given the training villages' threshold and rate."""
    known = ~np.isnan(truth)
    at_threshold = scores.classification(truth[known], (probability >= threshold)[known])
    truth, probability = truth[known], probability[known]
    curve = roc(truth, probability)
    return {
        "accuracy": (at_threshold.recall + at_threshold.specificity) / 2,
        "sensitivity": at_threshold.recall,
        "specificity": at_threshold.specificity,
        "optimistic_accuracy": _crossing(curve).accuracy,
        "auc": curve.auc,
        "skill": scores.skill(truth, probability, base_rate),
        "overprediction": scores.mean(probability - truth),
    }


def units(villages: Villages, options: TakeupOptions) -> np.ndarray:
    """What is held out whole: villages, or without any, random lots of households."""
    if options.group:
        return villages.groups.codes
    return villages.sample.design.folds(_LOTS, generator(options.seed, "lots"))


def training(
    outcome: np.ndarray, unit: np.ndarray, household: np.ndarray, train: np.ndarray, rng: np.random.Generator
) -> Training:
    rows = np.flatnonzero(train)
    if len(rows) > MOST_TRAINING_ROWS:
        rows = np.sort(rng.choice(rows, MOST_TRAINING_ROWS, replace=False))
    whole = unit[rows] if np.ptp(unit[rows]) else household[rows]
    distinct, place = np.unique(whole, return_inverse=True)
    return Training(rows, np.where(train, outcome, np.nan), assign_folds(len(distinct), 4, rng)[place])


def _given_splits(given: Any, options: TakeupOptions, groups: Categories) -> list[np.ndarray]:
    if not options.group:
        raise InputError("--splits lists villages, so it needs --group.")
    if isinstance(given, str | os.PathLike) or hasattr(given, "columns"):
        table = as_table(given, ReadOptions())
        split, village = categories(table, "split"), categories(table, options.group)
        spelled = np.array([*village.values, ""])[village.codes]
        given = [spelled[split.codes == code] for code in np.unique(split.codes)]
    if not all(np.ndim(listed) == 1 for listed in given):
        raise InputError("splits= must be a table, or a list of lists of training villages.")
    places = [village_places(listed, groups) for listed in given]
    lacking = (np.array(listed, str)[own < 0] for listed, own in zip(given, places, strict=True))
    if unknown := sorted({str(name) for names in lacking for name in names}):
        raise InputError(
            f"--splits names {listing(unknown)}, which {options.group!r} lacks. Correct the list."
        )
    return places


def plan_splits(villages: Villages, unit: np.ndarray, options: TakeupOptions) -> list[Holdout]:
    """Repeated folds, the paper's train, test and vault (a half and two quarters), and the user's splits."""
    known = villages.known
    labelled = np.unique(unit[known])
    if len(labelled) < 2:
        raise villages.sample.table.fault(
            villages.sample.table.find(options.target),
            "is known in only one village, so no village can be held out. Add another, or leave out --group "
            "to hold out households instead.",
        )
    planned = []
    repeats = options.repeats or (3 if len(known) <= 20_000 else 1)
    for repeat in range(repeats if len(labelled) > options.folds else 1):
        place = assign_folds(len(labelled), options.folds, generator(options.seed, "folds", repeat))
        for index in range(place.max() + 1):
            test = np.isin(unit, labelled[place == index])
            planned.append(Holdout(known & ~test, {"folds": test}, None if repeat else index + 1))
    if len(labelled) >= 4:
        shuffled, quarter = generator(options.seed, "vault").permutation(labelled), len(labelled) // 4
        test, vault = np.isin(unit, shuffled[:quarter]), np.isin(unit, shuffled[quarter : 2 * quarter])
        planned.append(Holdout(known & ~test & ~vault, {"test": test, "vault": vault}))
    given = [] if options.splits is None else _given_splits(options.splits, options, villages.groups)
    for number, listed in enumerate(given, 1):
        train = np.isin(unit, listed)
        if not (known & train).any() or not (known & ~train).any():
            raise InputError(
                f"Split {number} of --splits leaves no known outcome to train on, or none to test on."
            )
        planned.append(Holdout(known & train, {"given": ~train}))
    return planned
