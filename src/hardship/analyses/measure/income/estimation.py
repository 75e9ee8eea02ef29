"""Estimates in every group and period of a grouping, with covariances under any design and any line."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from hardship.analyses.measure.income.distribution import Distribution
from hardship.analyses.measure.income.errors import Common, Psus, Scores
from hardship.analyses.measure.income.measures import Measures
from hardship.analyses.measure.income.reading import AFTER, IncomeData, IncomeLine, Key
from hardship.analyses.measure.income.statistic import Statistic
from hardship.compute.patterns import collapse
from hardship.sample import Grouping, Sample
from hardship.sample.comparison import Rates
from hardship.survey import Domains, ReplicatedDomains

_AT_ONCE = 8


class Weighting:
    """One grouping's incomes and lines under the sample's own weights, or under all its replicates.

    A *part* is the rows of a domain that share a line: domain·areas + area.
    """

    def __init__(self, data: IncomeData, domains: Domains, own: "Weighting | None" = None):
        """The replicates take their sorted rows from the `own` weighting."""
        self.data, self.domains, self._own = data, domains, own
        self.medians: Statistic | None = None
        """By period and area."""
        self._distributions: dict[tuple[Key, int, int], Distribution] = {}

    def areas(self, line: IncomeLine | None) -> int:
        return len(self.data.areas.names) if line and line.share else 1

    def incomes(self, line: IncomeLine | None = None, amounts: np.ndarray | None = None) -> Distribution:
        """Those that a line is set against, by part; without one, the income itself by domain."""
        key, areas = line.key if line else AFTER, self.areas(line)
        if known := self._distributions.get((key, areas, id(amounts))):
            return known
        if self._own:
            own = self._own.incomes(line, amounts)
            found = Distribution(own.ranking, own.heaps, self.domains.design.replicates)
        else:
            part = self.domains.of_row if areas == 1 else self.domains.of_row * areas + self.data.areas.codes
            found = self.data.incomes[key].distribution(part, self.domains.size * areas, amounts)
        self._distributions[key, areas, id(amounts)] = found
        return found

    def median_of_part(self, line: IncomeLine, periods: np.ndarray | None = None) -> np.ndarray:
        """Which median each part's line is drawn from. `periods` may give each period another's line."""
        domains, areas = self.domains, self.areas(line)
        periods = np.arange(domains.periods) if periods is None else periods
        periods = periods if line.anchor is None else np.full(domains.periods, line.anchor)
        return (periods.repeat(domains.groups)[:, None] * areas + np.arange(areas)).ravel()

    def line(self, line: IncomeLine, periods: np.ndarray | None = None) -> Statistic:
        if not line.share:
            return Statistic(np.full((self.domains.size, 1), line.amount))
        assert self.medians
        return self.medians.take(self.median_of_part(line, periods)) * line.share

    def common(self, statistic: Statistic, entry: np.ndarray) -> Statistic:
        """The same estimates, for use in other groups than those of their rows."""
        return statistic if self._own else Statistic.of(Common.of(statistic, entry), statistic.values)


@dataclass(frozen=True)
class Found:
    domains: Domains
    statistics: Measures
    covariances: np.ndarray
    """(pairs, groups, k)."""
    squares: np.ndarray
    powers: np.ndarray
    """As in `Scores`, if they were asked for."""

    @property
    def values(self) -> np.ndarray:
        """(domains, k)."""
        return np.hstack([statistic.values for statistic in self.statistics.values()])

    @property
    def errors(self) -> np.ndarray:
        variances = self.covariances[: self.domains.periods].reshape(self.domains.size, -1)
        return np.sqrt(np.maximum(variances, 0))

    @property
    def simple(self) -> np.ndarray:
        """The variance of one observation, Σw · Σw·z², for the design effect."""
        domains = self.domains
        return self.squares * np.bincount(domains.of_row, domains.design.mass, domains.size)[:, None]

    def rates(self, sample: Sample, grouping: Grouping, threshold: str, column: int) -> Callable[[], Rates]:
        """Gives one of the estimates, as a rate whose groups can be compared."""
        statistic = list(self.statistics.values())[column]
        variances = self.covariances[: self.domains.periods, :, column].ravel()
        scores = Scores.of([statistic], self.domains)
        return partial(_rates, sample, grouping, threshold, statistic.values[:, 0], variances, scores)


def _rates(
    sample: Sample,
    grouping: Grouping,
    threshold: str,
    values: np.ndarray,
    variances: np.ndarray,
    scores: Scores,
) -> Rates:
    domains, simple = scores.domains, scores.of_own_period()
    mass = np.bincount(domains.cell, domains.design.mass, len(domains.of_cell))
    slopes, median = (simple[0], domains.cell_totals(simple[1].scores)) if simple else scores.common()
    slopes = None if slopes is None else slopes[:, 0]
    own = scores.by_cell[:, 0]
    return Rates(grouping, domains, threshold, values, variances, mass, own, slopes, median, sample.household)


Formulas = Callable[[Weighting], Measures]


def is_recomputed(data: IncomeData, ties_periods: bool = False) -> bool:
    """Whether each figure is worked out again in every replicate. Otherwise replicates, if there are any,
    give the variance of its scores: for spread incomes, and for a line or a figure that ties independent
    rounds together."""
    replicates = data.sample.design.replicates
    ties_periods = ties_periods or any(line.anchor is not None for line in data.lines)
    return replicates is not None and not data.steps and not (replicates.by_round and ties_periods)


class Estimation:
    def __init__(
        self,
        data: IncomeData,
        grouping: Grouping,
        domains: Domains,
        medians: Sequence[Statistic | None] = (),
        ties_periods: bool = False,
    ):
        """Without the `medians` of another estimation, the groups are the areas that have their own."""
        self.data, self.grouping, self.domains = data, grouping, domains
        self.own = Weighting(data, self.domains)
        self.replicated = (
            Weighting(data, self.domains, self.own) if is_recomputed(data, ties_periods) else None
        )
        for number, weighting in enumerate(self._weightings):
            weighting.medians = (
                medians[number]
                if medians
                else weighting.common(weighting.incomes().quantile(0.5), self.domains.of_row)
            )

    @property
    def _weightings(self) -> list[Weighting]:
        return [self.own, *filter(None, [self.replicated])]

    @property
    def medians(self) -> list[Statistic | None]:
        return [weighting.medians for weighting in self._weightings]

    @cached_property
    def psus(self) -> Psus:
        """Replicate weights do not show the PSUs, and households come nearest."""
        sample, domains = self.data.sample, self.domains
        unit = sample.design.psu if sample.design.replicates is None else sample.household
        pairs, psu = collapse(np.array([domains.of_row, np.arange(len(sample)) if unit is None else unit]).T)
        copies = np.bincount(psu, sample.design.counts) if unit is None else np.ones(len(pairs))
        return Psus(psu, np.searchsorted(pairs[:, 0], np.arange(domains.size + 1)), copies)

    def estimate(
        self,
        formulas: Formulas,
        domains: Domains | None = None,
        place: np.ndarray | None = None,
        *,
        squares: bool = False,
        powers: bool = False,
    ) -> Found:
        """Of formulas that give an estimate for each domain; or else for some `place`s among other
        `domains`."""
        statistics, domains, covariances, sums = formulas(self.own), domains or self.domains, [], []
        own, psus = list(statistics.values()), self.psus if powers else None
        for start in range(0, len(own), _AT_ONCE) if squares or not self.replicated else ():
            batch = own[start : start + _AT_ONCE]
            scores = Scores.of(batch, domains, place, by_cell=not self.replicated, squares=squares, psus=psus)
            covariances += [] if self.replicated else [scores.covariances()]
            sums.append((scores.squares, scores.powers))
        if self.replicated and isinstance(domains, ReplicatedDomains):
            for statistic, again in zip(own, formulas(self.replicated).values(), strict=True):
                shifts = np.zeros((again.values.shape[1], domains.size, 1))
                shifts[:, slice(None) if place is None else place, 0] = (again.values - statistic.values).T
                covariances.append(domains.replicated_covariances(np.zeros((domains.size, 1)), shifts))
        joined = [np.concatenate(each, axis=1) for each in zip(*sums, strict=True)] or [np.empty(0)] * 2
        return Found(domains, statistics, np.concatenate(covariances, axis=2), *joined)
