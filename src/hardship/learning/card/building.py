"""Building a card: choose questions by forward selection, regress on them, and round to whole points.

The regression is weighted least squares. `Builder.logistic` repeats it on the working response, which is
iteratively reweighted least squares (McCullagh and Nelder, 1989, Generalized Linear Models, section 2.5).
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from scipy import special

from hardship.errors import InputError, listing, plural
from hardship.learning.card.offers import Offer
from hardship.learning.glm import Family
from hardship.learning.points import Moments, forward_selection, one_way_slopes, whole_points
from hardship.options import CardOptions
from hardship.tables import Table

MOST_POINTS = 30
"""About the most that one question can earn."""
_NEWTON_STEPS = 3


def required_and_allowed(
    names: Sequence[str], options: CardOptions, what: str
) -> tuple[list[int], list[int]]:
    """The positions in `names` of the questions that the user requires, and of all that are not forbidden."""
    catalogue = Table(f"The list of {what} that a card could ask for", list(names), pl.DataFrame())
    required, forbidden = catalogue.match(options.card_require), set(catalogue.match(options.card_forbid))
    if both := [name for name in required if name in forbidden]:
        raise InputError(f"--card-require and --card-forbid both name {listing(both)}. Choose one.")
    if len(forbidden) == len(names):
        raise InputError(f"--card-forbid leaves none of the {what} for the card. Forbid fewer.")
    size = getattr(options, "questions", None) or options.card_size
    if size and len(required) > size:
        raise InputError(
            f"--card-require names {plural(len(required), 'question')}, and the card is to have "
            f"{size}. Require fewer, or raise --card-size."
        )
    return sorted(map(list(names).index, required)), [j for j, n in enumerate(names) if n not in forbidden]


@dataclass(frozen=True)
class Builder:
    offers: Sequence[Offer]
    levels: Sequence[np.ndarray]
    """For each offer, every row's level."""
    target: np.ndarray
    """Higher is needier."""
    mass: np.ndarray
    """It sums to the sample size, against which the offers' penalties are weighed."""
    rising: bool = False
    """Whether each offer's later levels are known to be the needier. If not, the data say which way."""
    noise: float = 0.0
    """The variance of the target about a good fit, for a row with a mass of 1. A question has to explain
    twice this for each free term: Akaike's price."""

    @cached_property
    def features(self) -> np.ndarray:
        """(rows, terms)."""
        pairs = zip(self.offers, self.levels, strict=True)
        return np.vstack([offer.terms.T.astype(np.float32)[:, level] for offer, level in pairs]).T

    @cached_property
    def _owner(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.offers)), [len(offer.one_way) for offer in self.offers])

    @cached_property
    def _one_way(self) -> np.ndarray:
        return np.concatenate([offer.one_way for offer in self.offers])

    @cached_property
    def _plain(self) -> Moments:
        return Moments.of(self.features, self.target, self.mass)

    @cached_property
    def _penalised(self) -> Moments:
        if not self.noise:
            return self._plain
        gram, unit = self._plain.gram.copy(), self.noise / self.mass.sum()
        within = self._owner[:, None] == self._owner
        gram[within] += unit * np.concatenate([offer.penalty.ravel() for offer in self.offers])
        return replace(self._plain, gram=gram)

    @cached_property
    def _spans(self) -> list[np.ndarray]:
        return np.split(np.arange(len(self._owner)), np.flatnonzero(np.diff(self._owner)) + 1)

    def columns(self, chosen: Iterable[int]) -> np.ndarray:
        """The terms of some offers."""
        return np.concatenate([np.zeros(0, np.intp), *(self._spans[j] for j in chosen)])

    def take(self, chosen: Sequence[int]) -> Self:
        return replace(self, offers=[self.offers[j] for j in chosen], levels=[self.levels[j] for j in chosen])

    def choose(self, size: int, required: Sequence[int] = ()) -> list[int]:
        """`size` offers, or all if there are fewer: the required ones, then the most telling first."""
        # A term that is shrunk costs only the part of a degree of freedom that it keeps.
        kept = np.diag(self._plain.gram) / np.maximum(np.diag(self._penalised.gram), 1e-300)
        cost = 2 * self.noise / self.mass.sum() * kept
        return forward_selection(
            self._penalised,
            self._owner,
            size,
            cost=cost,
            rising=self.rising,
            one_way=self._one_way,
            first=required,
        )

    def _slopes(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slopes of some terms, and the sign that each must keep; 0 for any."""
        moments, signs = self._penalised.take(columns), self._one_way[columns].astype(float)
        if not self.rising:
            # A question runs the way in which its unconstrained effect does on the whole.
            owner = self._owner[columns]
            within = self._plain.gram[np.ix_(columns, columns)] * (owner[:, None] == owner)
            trend = np.bincount(owner, signs * (within @ (signs * moments.slopes())))
            signs *= np.where(trend < 0, -1, 1)[owner]
        return one_way_slopes(moments, signs), signs

    def fitted(self, chosen: Sequence[int]) -> np.ndarray:
        columns = self.columns(chosen)
        slopes = self._slopes(columns)[0]
        return self._plain.target_mean + (self.features[:, columns] - self._plain.means[columns]) @ slopes

    def at_log_odds(self, log_odds: np.ndarray | None = None) -> Self:
        """The least-squares problem whose solution is Newton's step for a logistic regression.

        The target must be shares from 0 to 1. By default the step starts from their mean.
        """
        start = Family.LOGISTIC.link(np.average(self.target, weights=self.mass), 1e-6)
        log_odds = np.full(len(self.target), start) if log_odds is None else log_odds.clip(-10, 10)
        chance = special.expit(log_odds)
        residual, variance = self.target - chance, chance * (1 - chance)
        noise = max(self.mass @ residual**2 / (self.mass @ variance), 1e-3)
        return replace(self, target=log_odds + residual / variance, mass=self.mass * variance, noise=noise)

    def logistic(self, chosen: Sequence[int]) -> Self:
        """The same problem at the logistic regression on the `chosen`, so that choosing and rounding heed
        most the rows whose outcome is open."""
        own, log_odds = self.take(chosen), None
        for _ in range(_NEWTON_STEPS):
            log_odds = own.at_log_odds(log_odds).fitted(range(len(chosen)))
        return self.at_log_odds(log_odds)

    def points(self, chosen: Sequence[int]) -> list[np.ndarray]:
        """For each of the `chosen`, the whole points of its levels and of no answer. The lowest is 0, and
        the highest at least 1."""
        columns = self.columns(chosen)
        slopes, signs = self._slopes(columns)
        # All the questions' levels in one column, since the folds of a long questionnaire come here often.
        blocks = [self.offers[j].terms for j in chosen]
        sizes, owner = [len(block) for block in blocks], self._owner[columns]
        starts, terms = np.cumsum([0, *sizes[:-1]]), np.zeros((sum(sizes), len(columns)))
        terms[np.repeat(chosen, sizes)[:, None] == owner] = np.concatenate(blocks, axis=None)

        def above_lowest(numbers: np.ndarray) -> np.ndarray:
            effects = terms @ numbers
            return (effects - np.minimum.reduceat(effects, starts).repeat(sizes)).round(6)

        most = max(int(MOST_POINTS * np.abs(slopes).max() / (above_lowest(slopes).max() or 1) + 1e-3), 1)
        whole = whole_points(slopes, self._plain.take(columns).gram, most)[0]
        whole[signs * whole < 0] = 0
        for idle in np.flatnonzero(np.maximum.reduceat(above_lowest(whole), starts) < 0.5).tolist():
            own = np.flatnonzero(owner == chosen[idle])
            term = own[np.abs(slopes[own]).round(9).argmax()]
            whole[own], whole[term] = 0, signs[term] or np.sign(slopes[term]) or 1
        # Partial degrees and blanks earn a part of the points, which small numbers could not express.
        above = above_lowest(whole * max(most // np.abs(whole).max(), 1))
        points, blanks = np.floor(above + 0.5).astype(np.int64), starts + sizes - 1
        # Not knowing never passes for the best answer.
        points[blanks] = np.maximum(points[blanks], above[blanks] > 0)
        return [points[start : start + size] for start, size in zip(starts.tolist(), sizes, strict=True)]
