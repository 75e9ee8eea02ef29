"""From counts of draws to classes, rank intervals and the matrix of rank probabilities."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hardship.analyses.classes.blanks import mid_ranks
from hardship.analyses.classes.indicators import Population
from hardship.analyses.classes.ranking import Ranking
from hardship.compute.parallel import worker_count

HIGH, MEDIUM, LOW, NO_CLASS = 0, 1, 2, -1
MOST_FOR_MATRIX = 1000
"""Up to this many people every rank is counted; beyond it, every hundredth of the ranking."""
PERCENTS = np.arange(1, 100) / 100
LEVEL_WITHIN = 0.03
"""Two classes whose chances lie this close are level: three standard errors at 10,000 draws.

With few indicators, a pattern that hundreds share can have a chance of exactly a half. Its count of draws
then falls on either side by luck, which must not decide its class.
"""


def most_probable(
    in_high: np.ndarray, in_high_or_medium: np.ndarray, draws: int, margin: float
) -> np.ndarray:
    """The poorest class whose draws are within `margin` of the most that any class has."""
    medium, low = in_high_or_medium - in_high, draws - in_high_or_medium
    is_high = in_high + margin >= np.maximum(medium, low)
    return ~is_high * (1 + (low > medium + margin).view(np.int8))


@dataclass(frozen=True)
class Ranks:
    """The ranking's outcome. Each part is counted when it is first needed.

    Draws are counted for completions. A pattern with blanks gets the mean of its completions' counts.
    """

    people: Population
    ranking: Ranking
    boundaries: tuple[float, float]

    @property
    def draws(self) -> int:
        return self.ranking.weightings.draws

    @cached_property
    def size(self) -> int:
        return round(self.people.mass.sum())

    @property
    def is_small(self) -> bool:
        return max(self.size, len(self.people.file_pattern)) <= MOST_FOR_MATRIX

    @cached_property
    def stops(self) -> np.ndarray:
        """The shares of the ranking at which a class can end without drawing again."""
        return np.union1d(PERCENTS, self.boundaries)

    @cached_property
    def at_stops(self) -> np.ndarray:
        """Draws (stops, completions) among the poorest share up to each stop."""
        return self.ranking.within(self.ranking.limits(self.stops))

    @property
    def margin(self) -> float:
        """In draws. The paper's ties have none."""
        return (LEVEL_WITHIN + 1e-9) * self.draws if self.ranking.tie_share else 0.0

    @cached_property
    def can_be_poor(self) -> np.ndarray:
        """Per completion. Whoever lacks nothing is low, except under the paper's ties."""
        return self.people.completions.degrees.any() | (not self.ranking.tie_share)

    @cached_property
    def _at_boundaries(self) -> np.ndarray:
        if "at_stops" in self.__dict__:
            counts = self.at_stops[np.searchsorted(self.stops, self.boundaries)]
        else:
            counts = self.ranking.within(self.ranking.limits(np.array(self.boundaries)))
        return counts.astype(float) * self.can_be_poor

    def count(self, *, every_stop: bool) -> None:
        """Draw now. Counting at every stop takes longer, but then serves the boundaries too."""
        _ = self.at_stops if every_stop else self._at_boundaries

    @cached_property
    def probabilities(self) -> np.ndarray:
        """Of the three classes (3, patterns); NaN for a pattern with too few answers."""
        high, both = self.people.completions.averaged(self._at_boundaries)
        chances = np.array([high, both - high, self.draws - both]) / self.draws
        return np.where(self.people.ranked, chances, np.nan)

    @cached_property
    def classes(self) -> np.ndarray:
        high, both = self.people.completions.averaged(self._at_boundaries)
        return np.where(self.people.ranked, most_probable(high, both, self.draws, self.margin), NO_CLASS)

    @cached_property
    def completed_classes(self) -> np.ndarray:
        """The class of each completion. Shares count these: of a hundred people who would each be high with
        a chance of 0.2 had they answered, twenty are high, though the likeliest class of each is not."""
        high, both = self._at_boundaries
        return most_probable(high, both, self.draws, self.margin)

    def classes_near(self, boundaries: np.ndarray, some: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The classes (pairs, completions) at any `boundaries` (pairs, 2), of all completions or of `some`.
        The draws are interpolated between the stops."""
        place = np.interp(boundaries.T, self.stops, np.arange(len(self.stops)))
        before = np.minimum(place.astype(np.intp), len(self.stops) - 2)
        counts, part = self.at_stops[:, some], (place - before)[:, :, None]
        high, both = ((1 - part) * counts[before] + part * counts[before + 1]) * self.can_be_poor[some]
        return most_probable(high, both, self.draws, self.margin)

    @cached_property
    def _by_half_rank(self) -> np.ndarray:
        """Draws (2·size − 1, patterns) with a rank up to 1, 1.5, 2 and so on; a weighted rank is rounded."""
        limits = np.arange(2 * self.size - 2) / 2 + self.ranking.tie_share + 0.25
        counts = map(self.people.completions.averaged, self.ranking.within(limits))
        return np.array([*counts, np.full(len(self.people.mass), self.draws)])

    def matrix(self) -> np.ndarray:
        """The chance (patterns, size) of each rank. A mid-rank such as 2.5 counts half for 2 and for 3."""
        chances = np.diff(self._by_half_rank, axis=0, prepend=0) / self.draws
        whole, halves = chances[::2], chances[1::2] / 2
        whole[:-1] += halves
        whole[1:] += halves
        return np.where(self.people.ranked, whole, np.nan).T

    @cached_property
    def intervals(self) -> np.ndarray:
        """The 2.5%, 50% and 97.5% quantiles (3, patterns) of the rank.

        In a large file they are read off the hundredths of the ranking, with the ends rounded outward.
        """
        levels = np.array([[0.025], [0.5], [0.975]]) * self.draws - 1e-6
        if self.is_small:
            ranks = 1 + sum(count < levels for count in self._by_half_rank) / 2
        else:

            def falling_short(stop: int) -> np.ndarray:
                return np.asarray(self.people.completions.averaged(self.at_stops[stop]) < levels)

            step = np.zeros((3, self.people.mass.size), np.int16)
            self.count(every_stop=True)
            with ThreadPoolExecutor(worker_count(self.ranking.jobs)) as pool:
                for is_short in pool.map(falling_short, np.searchsorted(self.stops, PERCENTS)):
                    step += is_short
            start, end = np.floor(step * (self.size / 100)), np.ceil((step + 1) * (self.size / 100) + 0.5)
            ranks = np.clip([start[0], np.round((start[1] + end[1]) / 2), end[2]], 1, self.size)
        return np.where(self.people.ranked, ranks, np.nan)

    @cached_property
    def standing(self) -> np.ndarray:
        """Per completion, its mid-rank under the mean weighting: from −½ for the least deprived to ½."""
        return mid_ranks(self.mean_scores, self.ranking.mass) - 0.5

    @cached_property
    def mean_scores(self) -> np.ndarray:
        """Per completion, the score under the mean of the weightings."""
        weightings = self.ranking.weightings
        if weightings.tiers is None:
            return self.ranking.degrees.sums(np.ones(weightings.size)) / weightings.size
        total = sum(weights.sum(axis=0) for weights in weightings)
        return self.ranking.degrees.sums(np.asarray(total / self.draws))
