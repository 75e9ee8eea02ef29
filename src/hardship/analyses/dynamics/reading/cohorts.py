"""When each household joined the panel, and the waves in which it counts."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hardship.compute.patterns import renumbered

LEAST_IN_COHORT = 30
"""Fewer would put their starting shares at 0 or 1 too often, and be classed with false certainty."""
_STRAGGLERS = 0.1


def answering(answered: np.ndarray, weights: np.ndarray, group: np.ndarray) -> np.ndarray:
    """(T, groups): the weight of those who `answered` (T, households)."""
    return np.array([np.bincount(group, wave * weights) for wave in answered])


def took_part(sizes: np.ndarray) -> np.ndarray:
    """Where more than a few stragglers answered, by the unweighted `sizes` (T, groups) of `answering`."""
    return (sizes >= LEAST_IN_COHORT) | (sizes > _STRAGGLERS * sizes.max(0))


def groups_taking_part(sizes: np.ndarray) -> np.ndarray:
    """As `took_part`, but not a group that keeps a tenth or less of the share that another keeps.

    The pooled model knows no groups, and would carry the rest of it on by the others' moves.
    """
    kept = sizes / np.maximum(sizes.max(0), 1)
    return took_part(sizes) & (kept > _STRAGGLERS * kept.max(1, keepdims=True))


def full_waves(sizes: np.ndarray, present: np.ndarray) -> np.ndarray:
    """The waves that speak for everyone, by the weighted `sizes` (T, groups) and the groups `present`.

    Against the full wave before, or the one before that, such a wave keeps over a third of the weight and of
    the groups, and its groups hold over half of the weight. Even heavy drop-out passes. The one country that
    has delivered so far does not, and it need not move as the others do. Nor does a pilot, or any wave
    with a tenth or less of the largest one's weight.
    """
    measures = np.column_stack([sizes.sum(1), present.sum(1), present @ sizes.max(0)])
    full = np.zeros(len(sizes), bool)
    for t in np.flatnonzero(measures[:, 0] > _STRAGGLERS * measures[:, 0].max()):
        earlier = measures[full][-2:].min(0) if full.any() else 0
        full[t] = (measures[t] * [3, 3, 2] > earlier).all()
    return full


@dataclass(frozen=True)
class Cohorts:
    """Households that first answer in the same wave start with shares of their own.

    Those of a cohort that is too small follow the first cohort of their group.
    """

    group: np.ndarray
    start: np.ndarray
    """Per cohort, its group and its wave, in that order."""
    cohort: np.ndarray
    """Per household, or one for all."""
    counted: np.ndarray | None
    """(T, households): the waves in which those of its group who joined with it took part. None for all.

    So one who drops out still counts, but a rotation group that has left does not. They count all or none:
    the few who stay on are seldom like the rest.
    """

    @classmethod
    def of(cls, seen: np.ndarray, units: np.ndarray, group: np.ndarray | None, *, own: bool) -> Self:
        """`seen` (T, households) is 0 for no answer. Without `own`, all are there from the first wave."""
        answered, waves = seen > 0, len(seen)
        if group is None and answered.all():
            only = np.zeros(1, np.intp)
            return cls(only, only, only, None)
        group = np.zeros(len(units), np.intp) if group is None else group.astype(np.intp)
        first = answered.argmax(0) * own
        groups = int(group.max()) + 1
        intake = group * waves + first
        sizes = np.bincount(intake, units, groups * waves).reshape(groups, waves)
        start = np.where(sizes[group, first] >= LEAST_IN_COHORT, first, (sizes > 0).argmax(1)[group])
        used, cohort = renumbered(group * waves + start)
        counted = took_part(answering(answered, units, intake))[:, intake]
        return cls(used // waves, used % waves, cohort if len(used) > 1 else cohort[:1], counted)
