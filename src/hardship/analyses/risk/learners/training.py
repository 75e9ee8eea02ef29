"""The rows that a learner may see, and the scale on which it works."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from hardship.analyses.risk.learners.stored import Stored
from hardship.learning.glm import Family
from hardship.survey.folds import assign_folds

LEAST_ROWS = 5
"""A category, or a column's gaps, need this many training rows for a term of their own."""
_PILE = 0.2
_SKEW = 1.5


@dataclass(frozen=True)
class Training:
    """Some rows of a feature array that all learners share, so that no fold copies it."""

    values: np.ndarray
    """Float32 (columns, all rows), with NaN where missing."""
    categorical: np.ndarray
    """Per column."""
    columns: np.ndarray
    """The columns that may be used."""
    rows: np.ndarray
    """The rows that may be used. `y`, `mass` and `groups` have one entry for each."""
    y: np.ndarray
    mass: np.ndarray
    groups: np.ndarray
    """Rows with one code stay in one fold."""
    binary: bool
    household: np.ndarray | None = None
    """Codes for all rows, where a household has several."""

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, which: np.ndarray | slice) -> "Training":
        parts = {name: getattr(self, name)[which] for name in ("rows", "y", "mass", "groups")}
        return replace(self, **parts)

    @cached_property
    def shares(self) -> np.ndarray:
        # Rounded to single precision, so that the weights' scale leaves no trace in the last digits.
        relative = (self.mass / self.mass.max()).astype(np.float32).astype(float)
        return relative / relative.sum()

    @cached_property
    def size(self) -> float:
        """Kish's effective number of rows."""
        return float(1 / (self.shares**2).sum())

    @cached_property
    def mean(self) -> float:
        return float(self.shares @ self.y)

    @cached_property
    def variance(self) -> float:
        return float(self.shares @ (self.y - self.mean) ** 2)

    def folds(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """By the coarsest unit of which there are several: groups, or else households, or else rows."""
        units = [self.groups] if self.household is None else [self.groups, self.household[self.rows]]
        groups = next((codes for codes in units if codes.min() < codes.max()), None)
        return assign_folds(len(self), count, rng, strata=self.y, groups=groups)

    def fewest(self, answers: np.ndarray) -> np.ndarray:
        """For each row of yes/no `answers` (questions, rows), the households that give the rarer one."""
        if self.household is None:
            return np.minimum(yes := np.count_nonzero(answers, axis=1), len(self) - yes)
        home = self.household[self.rows]
        sides = ((np.bincount(home[given > 0]), np.bincount(home[given == 0])) for given in answers)
        return np.array([min(map(np.count_nonzero, both)) for both in sides], int)

    def sample(self, most: int, rng: np.random.Generator) -> "Training":
        """At most about `most` rows, with the target's values in proportion."""
        if len(self) <= most:
            return self
        order = rng.permutation(len(self))
        order = order[np.argsort(self.y[order], kind="stable")]
        return self.take(np.sort(order[np.linspace(0, len(self) - 1, most).astype(np.intp)]))


def outer_range(y: np.ndarray) -> tuple[float, float]:
    """The ends of `y`. One that few rows share is rounded outward, so that it is no household's own."""
    low, high = y.min(), y.max()
    step = 10 ** np.floor(np.log10((high - low) / 2 or 1))
    shared_low, shared_high = ((y == end).sum() >= LEAST_ROWS for end in (low, high))
    return low if shared_low else np.floor(low / step) * step, high if shared_high else np.ceil(
        high / step
    ) * step


class Link(Stored):
    """From a margin to the target's own scale: origin + unit·f(margin), held within the range seen."""

    logistic: bool
    origin: float
    unit: float
    lowest: float
    highest: float

    @classmethod
    def learn(cls, data: Training) -> Self:
        """Logistic for yes/no, for a number that piles up at an end, such as a count of hardships, and for a
        skewed amount. Far from the upper end that is the logarithm, on which such amounts' causes add up."""
        low, high = (0.0, 1.0) if data.binary else outer_range(data.y)
        piled = max(data.shares @ (data.y == low), data.shares @ (data.y == high)) >= _PILE
        skewed = abs(data.shares @ (data.y - data.mean) ** 3) > _SKEW * data.variance**1.5
        if (piled or skewed) and high > low:
            return cls(logistic=True, origin=low, unit=high - low, lowest=low, highest=high)
        return cls(logistic=False, origin=data.mean, unit=data.variance**0.5 or 1.0, lowest=low, highest=high)

    def working(self, data: Training) -> Training:
        return replace(data, y=(data.y - self.origin) / self.unit)

    @property
    def family(self) -> Family:
        return Family.LOGISTIC if self.logistic else Family.LINEAR

    def margin_at(self, mean: float) -> float:
        return self.family.link(mean, 1e-6)

    def curvature(self, mean: np.ndarray) -> np.ndarray:
        return np.maximum(self.family.variance(mean), 1e-6)

    def dispersion(self, working: Training) -> float:
        """The target's variance over that of a yes/no target with its mean; 1 on the plain scale."""
        return max(working.variance / float(self.curvature(np.array(working.mean))), 1e-6)

    def predict(self, margin: np.ndarray) -> np.ndarray:
        return np.clip(self.origin + self.unit * self.family.mean(margin), self.lowest, self.highest)
