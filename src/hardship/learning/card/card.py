"""A points card as a model saves it. A higher total always means more need."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator
from scipy import special

from hardship.learning.glm import fit_glm
from hardship.rules.model import Rules

NO_ANSWER = -1
"""The level of a blank, a refusal and "don't know": the last of a question's points."""
MOST_TOTAL = 30_000
CHANCE_RANGE = 0.001, 0.99
"""Of a chance that is printed for each total."""

Points = Annotated[int, Field(ge=0, le=MOST_TOTAL)]


class _Saved(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Question(_Saved):
    """Each answer has a level, counted from 0, and each level has whole points."""

    name: str
    """Of the column, or of the indicator that the card's rules make."""
    label: str
    kind: Literal["yes/no", "choice", "number", "date", "degree"]
    """With yes/no, level 1 has the problem. A degree of deprivation runs from 0 to 1."""
    values: tuple[str, ...] = ()
    """A choice's answers as the file spells them."""
    labels: tuple[str, ...] = ()
    other: bool = False
    """Whether a choice has a further level for any answer that it does not list. If not, one is refused."""
    cuts: tuple[FiniteFloat, ...] = ()
    """Where each level after the first starts. Dates are days from 1970."""
    above: bool = False
    """Whether a level starts just above its cut, as where the degree falls while an amount rises."""
    whole: bool = False
    """Whether a number is a count, such as of rooms or years."""
    points: tuple[Points, ...] = ()
    """For each level, and last for no answer. Empty until the card is built."""

    @property
    def levels(self) -> int:
        if self.kind == "choice":
            return len(self.values) + self.other
        return 2 if self.kind == "yes/no" else len(self.cuts) + 1

    def band(self, values: np.ndarray) -> np.ndarray:
        """The levels of numbers, at the precision in which they are held; NaN is no answer."""
        # A degree is computed, so it may miss its cut in the last digit.
        slack = (1e-12 if self.above else -1e-12) * (self.kind == "degree")
        cuts = (np.array((1,) if self.kind == "yes/no" else self.cuts) + slack).astype(values.dtype)
        levels = np.searchsorted(cuts, values, "left" if self.above else "right").astype(np.int16)
        levels[np.isnan(values)] = NO_ANSWER
        return levels

    def with_points(self, points: Sequence[int] | np.ndarray) -> Self:
        """Neighbouring bands with the same points become one."""
        given = [int(number) for number in points]
        if not self.cuts:
            return self.model_copy(update={"points": tuple(given)})
        starts = [band for band in range(1, self.levels) if given[band] != given[band - 1]]
        kept = (given[0], *(given[band] for band in starts), given[-1])
        return self.model_copy(update={"cuts": tuple(self.cuts[band - 1] for band in starts), "points": kept})


class Curve(_Saved):
    """From a total to a prediction: low + (high − low)·expit(intercept + slope·total).

    For yes/no that is logistic regression. For an amount it is a fractional logit (Papke and Wooldridge,
    1996): about linear in the middle of the range, and about exponential where a skewed amount is low.
    """

    intercept: FiniteFloat
    slope: FiniteFloat
    low: FiniteFloat = 0.0
    high: FiniteFloat = 1.0
    rounded: Literal[-1, 0, 1] = 0
    """Where a field worker calculates with the chance of a yes (1) or a no (−1), that has two significant
    digits, so that the printed card and the computer rank households alike."""

    @classmethod
    def fit(
        cls, totals: np.ndarray, y: np.ndarray, mass: np.ndarray, low: float = 0, high: float = 1
    ) -> Self:
        """`mass` sums to the sample size. Rows with one total enter as their mean."""
        weight = np.bincount(totals, mass)
        seen = np.flatnonzero(weight)
        share = (np.bincount(totals, mass * y)[seen] / weight[seen] - low) / ((high - low) or 1)
        # A weak ridge keeps a card that is never wrong in training from claiming certainty.
        ridge = 0.1 * np.cov(seen, aweights=weight[seen], ddof=0) * np.average(share, weights=weight[seen])
        fit = fit_glm(seen[:, None].astype(float), share.clip(0, 1), weight[seen], ridge=float(ridge))
        return cls(intercept=fit.intercept, slope=fit.slopes[0], low=low, high=high)

    def at(self, totals: np.ndarray) -> np.ndarray:
        if self.rounded:
            return self.printed(totals) if self.rounded > 0 else 1 - self.printed(totals)
        return self.low + (self.high - self.low) * special.expit(self.intercept + self.slope * totals)

    def printed(self, totals: np.ndarray) -> np.ndarray:
        """The chance that is `rounded`."""
        chance = special.expit(self.rounded * (self.intercept + self.slope * totals)).clip(*CHANCE_RANGE)
        scale = np.select([chance < 0.01, chance < 0.1], [10_000, 1000], 100)
        return np.round(chance * scale) / scale


class HouseholdRule(NamedTuple):
    """How the chances on the cards give a household's priority."""

    size: str | None
    """The column to multiply by. None where each member has a card."""
    usual: float
    """The size that stands in for a blank."""
    by_persons: bool
    """Whether the members' chances are added up, and not averaged."""


class Card(_Saved):
    questions: tuple[Question, ...] = Field(min_length=1)
    rules: Rules | None = None
    """What turns raw answers into the degrees that the questions ask for."""
    curve: Curve | None = None
    classes: dict[str, Annotated[int, Field(ge=0)]] = Field(default_factory=dict)
    """The total from which each class starts, from the least needy up."""
    least_answers: int = Field(0, ge=0)
    """With fewer answers than this, there is no total."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        for one in self.questions:
            is_banded = one.kind not in ("yes/no", "choice")
            if len(one.points) != one.levels + 1 or len(one.values) != len(one.labels):
                raise ValueError(f"the points of {one.name!r} do not fit its answers")
            if any(a >= b for a, b in pairwise(one.cuts)) or (one.cuts and not is_banded):
                raise ValueError(f"the bands of {one.name!r} are out of order")
            if self.rules and (one.name not in self.rules.indicators or one.kind != "degree"):
                raise ValueError(f"its rules do not define {one.name!r}")
        starts = list(self.classes.values())
        if len(set(self.names)) < len(self.names) or self.most > MOST_TOTAL:
            raise ValueError("it asks a question twice, or its points are too large")
        if starts != sorted(starts) or any(starts[:1]):
            raise ValueError("its classes do not rise from a total of 0")
        return self

    @property
    def names(self) -> list[str]:
        return [question.name for question in self.questions]

    @property
    def most(self) -> int:
        return sum(max(question.points) for question in self.questions)

    def totals(self, levels: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """From each question's levels."""
        return add_up([question.points for question in self.questions], levels)

    def classify(self, totals: np.ndarray) -> np.ndarray:
        """Positions in `classes`."""
        return np.searchsorted(list(self.classes.values()), totals, "right") - 1

    def reachable(self) -> np.ndarray:
        """Every total that some answers add up to, however many of them are "don't know"."""
        totals = np.zeros(1, np.int64)
        for question in self.questions:
            totals = np.unique(totals[:, None] + np.unique(question.points))
        return totals


def add_up(
    points: Sequence[Sequence[int] | np.ndarray], levels: Sequence[np.ndarray] | np.ndarray
) -> np.ndarray:
    totals = np.zeros(len(levels[0]), np.int16)
    for own, level in zip(points, levels, strict=True):
        totals += np.asarray(own, np.int16).take(level)
    return totals
