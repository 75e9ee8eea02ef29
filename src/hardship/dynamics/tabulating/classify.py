"""What the model says of each household in each wave, and how that compares with a plain count."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from hardship.dynamics.fitting.histories import Histories
from hardship.dynamics.group import GroupModel
from hardship.dynamics.reading.items import Item
from hardship.dynamics.scorecard import Card
from hardship.publish.guards import ALL

THRESHOLDS = np.linspace(0.5, 1, 11).round(2)
NEAR_CERTAIN = 0.999
"""Stands for a threshold of 1, which no posterior reaches."""


def count_rule(items: Sequence[Item], cutoff: int | None) -> tuple[int, int]:
    """The cut-off, and the number of items that it counts among."""
    counted = sum(item.ordered for item in items)
    return cutoff or math.ceil(counted / 3), counted


def lacking(items: Sequence[Item], patterns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Per pattern, the items with any answer but the best, and those with none."""
    counted = patterns[:, [item.ordered for item in items]]
    return (counted > 0).sum(1, dtype=np.int8), (counted < 0).sum(1, dtype=np.int8)


def household_rows(
    ids: pl.Series,
    waves: pl.Series | None,
    histories: Histories,
    lookups: tuple[np.ndarray, np.ndarray],
    patterns: np.ndarray,
    items: Sequence[Item],
    deprived: np.ndarray,
    card: Card,
) -> pl.DataFrame:
    """One row for each household and wave, also where it gave no answer."""

    def spread(values: np.ndarray) -> np.ndarray:
        return values.T[histories.members].ravel()

    posterior, seen = histories.posterior(*lookups), spread(histories.seen)
    answered = (patterns >= 0).sum(1, dtype=np.int8)
    points = pl.Series(np.where(answered > 0, card.scores(patterns), np.nan), nan_to_null=True)
    columns = {
        "answered": answered[seen],
        "lacking": pl.Series(lacking(items, patterns)[0]).set(pl.Series(answered == 0), None).gather(seen),
        "p_deprived": spread(posterior[:, deprived].sum(1).round(7)),
        "state": spread(posterior.argmax(1).astype(np.int8) + 1),
        "viterbi_state": spread(histories.viterbi(*lookups) + 1),
        **{f"p_state_{k + 1}": spread(posterior[:, k].round(7)) for k in range(len(deprived))},
        "points": points.round(4).gather(seen),
        "deprived_by_points": (points > card.threshold).gather(seen),
    }
    keys = [ids.gather(np.repeat(np.arange(len(ids), dtype=np.uint32), len(histories.seen)))]
    if waves is not None:
        keys.append(
            waves.cast(pl.Enum(waves)).gather(np.tile(np.arange(len(waves), dtype=np.uint32), len(ids)))
        )
    # The user's names for the id and the wave stay as they are.
    names = {key.name for key in keys}
    return pl.DataFrame(
        [*keys, *(pl.Series(name + "_" * (name in names), values) for name, values in columns.items())]
    )


def _deprivation(model: GroupModel) -> np.ndarray:
    return model.posterior[:, model.definitions.deprived].sum(1)


def threshold_curve(model: GroupModel) -> pl.DataFrame:
    """Among those who answered in a wave, the share whose chance of being deprived reaches each threshold."""
    sample, waves, found = model.fit.sample, model.panel.waves, []
    answered = sample.answered[sample.histories.seen]
    for wave, chance, present in zip(waves.labels, _deprivation(model), answered, strict=True):
        mass, units = sample.histories.mass * present, model.units * present
        for threshold in THRESHOLDS if mass.any() else ():
            above = chance >= min(threshold, NEAR_CERTAIN)
            found.append((wave, threshold, mass @ above / mass.sum(), units @ above, units.sum()))
    return pl.DataFrame(found, ["wave", "threshold", "share", "part", "whole"], orient="row")


def agreement(model: GroupModel) -> pl.DataFrame:
    """How the count and the scorecard compare with the panel's posterior, in each wave and over all.

    The count is known where the missing answers could not change it.
    """
    sample, items = model.fit.sample, model.panel.items
    patterns, seen, mass = sample.answers.patterns, sample.histories.seen, sample.histories.mass
    cutoff, _ = count_rule(items, model.options.cutoff)
    (count, blank), answered = lacking(items, patterns), sample.answered
    rules = {
        "count": (count >= cutoff, answered & ((count >= cutoff) | (count + blank < cutoff))),
        "scorecard": (model.card.scores(patterns) > model.card.threshold, answered),
    }
    by_model, found = _deprivation(model) > 0.5, []
    for rule, (by_rule, known) in rules.items():
        by_rule, known = by_rule[seen], known[seen]
        outcomes = {
            "agree": by_rule == by_model,
            "model only": by_model & ~by_rule,
            "rule only": by_rule & ~by_model,
        }
        # Over all waves, the evidence for an outcome is that of the wave in which it has most.
        masses, units = (
            np.array([(fits & known) @ size for fits in outcomes.values()]) for size in (mass, model.units)
        )
        columns = [(ALL, masses.sum(1), units.max(1))]
        columns += zip(model.panel.waves.labels, masses.T, units.T, strict=True) if len(seen) > 1 else ()
        for wave, weighted, households in columns:
            for outcome, share, part in (
                zip(outcomes, weighted, households, strict=True) if weighted.any() else ()
            ):
                found.append((rule, outcome, wave, share / weighted.sum(), part, households.sum()))
    return pl.DataFrame(found, ["rule", "outcome", "wave", "share", "part", "whole"], orient="row")
