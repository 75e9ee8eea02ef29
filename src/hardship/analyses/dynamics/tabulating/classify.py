"""What the model says of each household in each wave, and how that compares with a plain count."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import polars as pl

from hardship.analyses.dynamics.card import card_totals
from hardship.analyses.dynamics.fitting.estimate import GroupFit
from hardship.analyses.dynamics.fitting.histories import Histories
from hardship.analyses.dynamics.group import GroupModel
from hardship.analyses.dynamics.reading.items import Item
from hardship.analyses.dynamics.scorecard import ItemWeights
from hardship.learning.card.card import Card
from hardship.options import exact
from hardship.sample.groups import ALL

THRESHOLDS = np.linspace(0.5, 1, 11).round(2)
NEAR_CERTAIN = 0.999
"""Stands for a threshold of 1, which no posterior reaches."""
OUTCOMES = ("agree", "model only", "rule only")
_SHARES = dict.fromkeys(["share", "part", "whole"], pl.Float64)


def count_rule(items: Sequence[Item], cutoff: str) -> tuple[int, int]:
    """The cut-off as a number of items, and the number that it counts among."""
    counted = sum(item.ordered for item in items)
    return int(cutoff) if cutoff.isdigit() else math.ceil((exact(cutoff) or 0) * counted), counted


def lacking(items: Sequence[Item], patterns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Per pattern, the items with any answer but the best, and those with none."""
    counted = patterns[:, [item.ordered for item in items]]
    return (counted > 0).sum(1, dtype=np.int8), (counted < 0).sum(1, dtype=np.int8)


@dataclass(frozen=True)
class Classifier:
    items: Sequence[Item]
    deprived: np.ndarray
    weights: ItemWeights
    card: Card | None

    def classes(
        self,
        histories: Histories,
        lookups: tuple[np.ndarray, np.ndarray],
        posterior: np.ndarray,
        patterns: np.ndarray,
    ) -> pl.DataFrame:
        """One row for each household and wave, also where it gave no answer."""

        def spread(values: np.ndarray) -> np.ndarray:
            return values.T[histories.members].ravel()

        seen = spread(histories.seen)
        answered = (patterns >= 0).sum(1, dtype=np.int8)
        is_blank = pl.Series(answered == 0)
        points = pl.Series(self.weights.scores(patterns)).set(is_blank, None)
        columns = {
            "answered": answered[seen],
            "lacking": pl.Series(lacking(self.items, patterns)[0]).set(is_blank, None).gather(seen),
            "p_deprived": spread(posterior[:, self.deprived].sum(1).round(7)),
            "state": spread(posterior.argmax(1).astype(np.int8) + 1),
            "viterbi_state": spread(histories.viterbi(*lookups) + 1),
            **{f"p_state_{k + 1}": spread(posterior[:, k].round(7)) for k in range(len(self.deprived))},
            "points": points.round(4).gather(seen),
            "deprived_by_points": (points > self.weights.threshold).gather(seen),
        }
        if self.card:
            columns["card_points"] = (
                pl.Series(card_totals(self.card, self.items, patterns))
                .cast(pl.Int16, strict=False)
                .gather(seen)
            )
        return pl.DataFrame(columns)


def classed_where(classes: pl.DataFrame, is_known: np.ndarray) -> pl.DataFrame:
    """The other rows get no class, though they may have points."""
    return classes.with_columns(pl.when(pl.Series(is_known)).then(pl.col("^(p_.*|.*state)$")))


def _chances(model: GroupModel, part: GroupFit) -> np.ndarray:
    """(T, H): each history's chance of being deprived."""
    return part.posterior[:, model.definitions.deprived].sum(1)


def _reaching(
    model: GroupModel, part: GroupFit
) -> Iterator[tuple[tuple[str, float], np.ndarray, np.ndarray]]:
    """For each wave and threshold: the histories whose chance reaches it, among those that answered."""
    waves = zip(model.panel.waves.labels, _chances(model, part), part.answered, strict=True)
    for wave, chance, present in waves:
        for threshold in THRESHOLDS:
            yield (wave, float(threshold)), present & (chance >= min(threshold, NEAR_CERTAIN)), present


def _agreeing(model: GroupModel, part: GroupFit) -> Iterator[tuple[str, str, np.ndarray, np.ndarray]]:
    """For each rule and outcome: the waves and histories (T, H) that have it, among those where it is known.

    The count is known where the missing answers could not change it.
    """
    items, answers, seen = model.panel.items, part.likelihood.answers, part.likelihood.histories.seen
    cutoff, _ = count_rule(items, model.panel.options.cutoff)
    count, blank = lacking(items, answers.patterns)
    rules = {
        "count": (count >= cutoff, answers.answered & ((count >= cutoff) | (count + blank < cutoff))),
        "scorecard": (model.weights.scores(answers.patterns) > model.weights.threshold, answers.answered),
    }
    by_model = _chances(model, part) > 0.5
    for rule, (by_rule, known) in rules.items():
        by_rule, known = by_rule[seen], known[seen]
        outcomes = by_rule == by_model, by_model & ~by_rule, by_rule & ~by_model
        for outcome, fits in zip(OUTCOMES, outcomes, strict=True):
            yield rule, outcome, fits & known, known


def marks(model: GroupModel, part: GroupFit) -> Iterator[tuple[str, np.ndarray]]:
    """By history, all that `threshold_curve` and `agreement` count in a single wave."""
    for (wave, threshold), above, present in _reaching(model, part):
        yield f"{wave}: {round(100 * threshold)}", above
        if threshold == THRESHOLDS[0]:
            yield f"{wave}: answered", present
    for rule, outcome, fits, known in _agreeing(model, part):
        for t, wave in enumerate(model.panel.waves.labels):
            yield f"{wave}: {rule} {outcome}", fits[t]
            if outcome == OUTCOMES[0]:
                yield f"{wave}: {rule} known", known[t]


def marks_over_waves(model: GroupModel, part: GroupFit) -> Iterator[tuple[str, np.ndarray]]:
    """By history, the number of waves that `agreement` counts over all of them."""
    for rule, outcome, fits, known in _agreeing(model, part):
        yield f"{ALL}: {rule} {outcome}", fits.sum(0, np.int16)
        if outcome == OUTCOMES[0]:
            yield f"{ALL}: {rule} known", known.sum(0, np.int16)


def _sizes(model: GroupModel, part: GroupFit) -> np.ndarray:
    """(H, 2): each history's weighted and unweighted households."""
    histories = part.likelihood.histories
    return np.column_stack([histories.mass, histories.total(model.panel.evidence(histories.households))])


def threshold_curve(model: GroupModel, part: GroupFit) -> pl.DataFrame:
    """Among those who answered in a wave, the share whose chance of being deprived reaches each threshold."""
    sizes, rows = _sizes(model, part), []
    for labels, above, present in _reaching(model, part):
        (mass, units), (whole_mass, whole) = above @ sizes, present @ sizes
        if whole_mass:
            rows.append((*labels, mass / whole_mass, units, whole))
    return pl.DataFrame(rows, {"wave": pl.String, "threshold": pl.Float64} | _SHARES, orient="row")


def agreement(model: GroupModel, part: GroupFit) -> pl.DataFrame:
    """How the count and the scorecard compare with the panel's posterior, in each wave and over all."""
    sizes, labels, rows = _sizes(model, part), model.panel.waves.labels, []
    for rule, found in groupby(_agreeing(model, part), key=lambda entry: entry[0]):
        mass, units = np.array([fits @ sizes for _, _, fits, _ in found]).T
        # Over all waves, the evidence for an outcome is that of the wave in which it has most.
        waves = [(ALL, mass.sum(0), units.max(0))]
        if len(labels) > 1:
            waves += zip(labels, mass, units, strict=True)
        for wave, weighted, households in waves:
            for number, outcome in enumerate(OUTCOMES if weighted.any() else ()):
                share = weighted[number] / weighted.sum()
                rows.append((rule, outcome, wave, share, households[number], households.sum()))
    return pl.DataFrame(rows, dict.fromkeys(["rule", "outcome", "wave"], pl.String) | _SHARES, orient="row")
