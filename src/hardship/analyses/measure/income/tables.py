"""All income measures of a sample, by group and period."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from hardship.analyses.measure.income import kernels, splits
from hardship.analyses.measure.income.distribution import ON_THE_LINE, Distribution, Feature
from hardship.analyses.measure.income.estimation import Estimation, Found, Weighting
from hardship.analyses.measure.income.intervals import skewed, woodruff
from hardship.analyses.measure.income.measures import (
    OF_POSITIVE,
    QUANTILES,
    SHARES,
    Measures,
    concentration,
    entropy,
    fgt,
    poverty,
    quantiles,
)
from hardship.analyses.measure.income.reading import AFTER, IncomeData, IncomeLine
from hardship.analyses.measure.income.statistic import Statistic
from hardship.analyses.measure.tabulation import (
    Kinds,
    Measured,
    Moments,
    Tabulation,
    Terms,
    check_size,
    effective_households,
    for_groupings,
    tabulate,
)
from hardship.errors import InputError
from hardship.sample import ALL, Grouping, Sample
from hardship.sample.comparison import Rates
from hardship.sample.population import sampled
from hardship.survey import Domains

LEADING = ("median", "gini", "quintile_ratio")
OF_LINE = ("line", "rate", "median_gap", "fgt1", "fgt2", "watts")
FURTHER = (
    "mean",
    "mean_bottom40",
    *list(QUANTILES)[1:],
    *SHARES,
    "p90_p10",
    "palma",
    *OF_POSITIVE,
    "zero_or_less",
)
_LOGIT = (*OF_LINE[1:], "zero_or_less")
_UP_TO_ONE = ("gini", *SHARES, *OF_POSITIVE[2:])


@dataclass
class _Column:
    """One measure in every domain."""

    values: np.ndarray
    covariances: np.ndarray
    simple: np.ndarray
    cases: np.ndarray
    interval: np.ndarray | None = None
    observations: np.ndarray | float = np.nan

    def rest_on(self, observations: np.ndarray, share: np.ndarray) -> None:
        """For a measure of a `share` of the domain, such as its poor, who alone make its simple sample."""
        self.observations, self.simple = observations, self.simple * share


class _Counter:
    """Counts a `Distribution`'s households, from its poorest or its richest row on."""

    def __init__(self, sample: Sample, incomes: Distribution):
        self._sample, self._ranking = sample, incomes.ranking

    def _running(self, step: int) -> np.ndarray:
        ranking, household = self._ranking, self._sample.household
        if household is None:
            return np.append(0, self._sample.design.units[ranking.order].cumsum())
        starts = ranking.starts if step > 0 else len(ranking.order) - ranking.starts[::-1]
        is_first = kernels.first_members(household[ranking.order[::step]], int(household.max()) + 1, starts)[
            ::step
        ]
        return np.append(0, is_first.cumsum())

    @cached_property
    def _upward(self) -> np.ndarray:
        return self._running(1)

    @cached_property
    def _downward(self) -> np.ndarray:
        return self._running(-1)

    def below(self, point: np.ndarray | float, inclusive: bool = True) -> np.ndarray:
        ends = self._ranking.places(np.full(len(self._ranking.starts) - 1, point)[:, None], inclusive)
        return self._upward[ends[:, 0]] - self._upward[self._ranking.starts[:-1]]

    def above(self, point: np.ndarray | float, inclusive: bool = False) -> np.ndarray:
        starts = self._ranking.places(np.full(len(self._ranking.starts) - 1, point)[:, None], not inclusive)
        return self._downward[self._ranking.starts[1:]] - self._downward[starts[:, 0]]


def _of_line(data: IncomeData, line: IncomeLine, weighting: Weighting) -> Measures:
    at, areas = weighting.line(line), weighting.areas(line)
    found = poverty(weighting.incomes(line), at, areas)
    if line.before:
        after = fgt(weighting.incomes(replace(line, before=None)), at, areas)
        found["reduction"] = found["rate"] - after["rate"]
    return found


@dataclass
class _Table:
    """Gathers one grouping's columns."""

    measurer: "Measurer"
    estimation: Estimation
    columns: dict[tuple[str, str | None], _Column] = field(default_factory=dict)
    rates: list[Callable[[], Rates]] = field(default_factory=list)

    @cached_property
    def _counter(self) -> _Counter:
        return _Counter(self.measurer.data.sample, self.estimation.own.incomes())

    @cached_property
    def households(self) -> np.ndarray:
        return self._counter.below(np.inf)

    def _add(
        self, formulas: Callable[[Weighting], Measures], line: str | None = None, powers: bool = False
    ) -> Found:
        found = self.estimation.estimate(formulas, squares=True, powers=powers)
        simple = found.simple
        for k, (name, statistic) in enumerate(found.statistics.items()):
            figures = statistic.values[:, 0], found.covariances[:, :, k], simple[:, k], self.households
            self.columns[name, line] = _Column(*figures)
        return found

    def add_quantiles(self) -> None:
        """Their `cases` are the households beyond their interval, whose ends are incomes too."""
        found, counter = self._add(lambda weighting: quantiles(weighting.incomes())), self._counter
        for name, (low, high, outside) in woodruff(self.estimation, found).items():
            column = self.columns[name, None]
            column.interval = np.array([low, high])
            beyond = np.minimum(counter.below(low), counter.above(high, inclusive=True)) * (outside > 0)
            column.cases = np.floor(self.households * outside + 1e-9) if name == "median" else beyond
        ratio = self.columns["p90_p10", None]
        ratio.cases = np.minimum(self.columns["p10", None].cases, self.columns["p90", None].cases)
        margin = self.estimation.domains.critical_values * found.errors[:, -1] / ratio.values
        ratio.interval = ratio.values * np.exp([-margin, margin])

    def add_inequality(self) -> None:
        found = self._add(
            lambda weighting: concentration(weighting.incomes()) | entropy(weighting.incomes()), powers=True
        )
        for name, ends in skewed(self.estimation, found).items():
            column = self.columns[name, None]
            # Only negative incomes take these above 1.
            most = np.where((column.values <= 1) & (name in _UP_TO_ONE), 1, np.inf)
            column.interval = None if name in _LOGIT else np.minimum(ends, most)
        counter, deciles = self._counter, self.deciles
        lower = [counter.below(point) for point in deciles]
        cases = dict(zip(SHARES, np.diff([0 * lower[0], *lower, self.households], axis=0), strict=True))
        cases |= dict.fromkeys(OF_POSITIVE, counter.above(0)) | {
            "quintile_ratio": np.minimum(lower[1], counter.above(deciles[7])),
            "palma": np.minimum(lower[3], counter.above(deciles[8])),
            "mean_bottom40": lower[3],
            "zero_or_less": counter.below(0),
        }
        for name, households in cases.items():
            self.columns[name, None].cases = households
        positive = self._observations(self.measurer.data.incomes[AFTER].values > 0)
        for name in OF_POSITIVE:
            self.columns[name, None].rest_on(positive, 1 - self.columns["zero_or_less", None].values)

    @property
    def deciles(self) -> np.ndarray:
        return np.array(
            [self.columns[name, None].values for name in sorted(QUANTILES, key=QUANTILES.__getitem__)]
        )

    def _observations(self, marked: np.ndarray) -> np.ndarray:
        domains = self.estimation.domains
        return np.bincount(domains.of_row, self.measurer.sampled * marked, domains.size)

    def heap_variance(self, line: IncomeLine) -> np.ndarray:
        """What rounded and heaped incomes add to the variance of a rate."""
        own, measurer = self.estimation.own, self.measurer
        incomes, at, areas = own.incomes(line), own.line(line).values, own.areas(line)
        variances = incomes.doubt(at) ** 2
        ends = line.share * measurer.median_intervals[:, own.median_of_part(line)] if line.share else None
        if (
            ends is not None
            and not self.estimation.replicated
            and (is_near := measurer.data.incomes[line.key].has_heap(ends)).any()
        ):
            # The line may have fallen on the other side of a heap, such as a minimum pension. Then the rate
            # moves by more than the density foretells.
            below, density = incomes.mass_below(at).values, incomes.density(at)
            jumps = [
                np.abs(incomes.mass_below(end).values - below) / incomes.size.values
                - density * np.abs(end - at)
                for end in ends[:, :, None]
            ]
            variances += (np.max(jumps, axis=0).clip(0) / 1.96) ** 2 * is_near[:, None]
        sizes = incomes.size.values.reshape(-1, areas)
        return np.nansum(
            variances.reshape(-1, areas) * (sizes / sizes.sum(axis=1, keepdims=True)) ** 2, axis=1
        )

    def add_line(self, line: IncomeLine) -> None:
        estimation, data = self.estimation, self.measurer.data
        domains, own = estimation.domains, estimation.own
        found = self._add(partial(_of_line, data, line), line.text)
        incomes, areas = own.incomes(line), own.areas(line)
        counter = self._counter if incomes is own.incomes() else _Counter(data.sample, incomes)
        poor = counter.below(own.line(line).values[:, 0], inclusive=False).reshape(-1, areas).sum(axis=1)
        for name in list(found.statistics)[1:]:
            self.columns[name, line.text].cases = poor
        rate, shown = self.columns["rate", line.text], self.columns["line", line.text]
        self.columns["median_gap", line.text].rest_on(
            self._observations(self.measurer.gap(line) > 0), rate.values
        )
        rate.covariances[: domains.periods] += self.heap_variance(line).reshape(domains.periods, -1)
        if line.share:
            # A pool of small areas has no one line.
            is_present = incomes.size.values.reshape(-1, areas) > 0
            median = own.median_of_part(line).reshape(-1, areas)[
                np.arange(domains.size), is_present.argmax(axis=1)
            ]
            shown.values = np.where(is_present.sum(axis=1) == 1, shown.values, np.nan)
            shown.interval = line.share * self.measurer.median_intervals[:, median] + 0 * shown.values
            shown.cases = self.measurer.median_cases[median]
        if estimation.grouping.column != ALL:
            self.rates.append(found.rates(data.sample, estimation.grouping, line.text, OF_LINE.index("rate")))

    def tabulation(self, sample: Sample, kinds: Kinds) -> Tabulation:
        estimation, columns = self.estimation, [self.columns[key] for key in kinds.keys.rows()]
        shape = self.households.shape

        def stacked(name: str) -> np.ndarray:
            return np.column_stack([np.broadcast_to(getattr(column, name), shape) for column in columns])

        values, sizes = stacked("values"), effective_households(sample, estimation.domains)
        moments = Moments(
            values,
            np.stack([column.covariances for column in columns], axis=2),
            stacked("cases"),
            np.broadcast_to(sizes[:, None], values.shape),
            stacked("simple"),
            stacked("observations"),
        )
        intervals = {k: column.interval for k, column in enumerate(columns) if column.interval is not None}
        return Tabulation(
            sample, estimation.grouping, estimation.domains, self.households, kinds, moments, intervals
        )


def _kinds(lines: Sequence[IncomeLine]) -> Kinds:
    of_lines = [
        (name, line.text) for line in lines for name in (*OF_LINE, *["reduction"] * bool(line.before))
    ]
    keys = [*((name, None) for name in LEADING), *of_lines, *((name, None) for name in FURTHER)]
    measures = np.array([measure for measure, _ in keys])
    return Kinds(
        pl.DataFrame(keys, {"measure": pl.String, "line": pl.String}, orient="row"),
        is_share=np.isin(measures, _LOGIT),
        has_changes=np.ones(len(keys), bool),
        is_signed=np.isin(measures, ["reduction", "zero_or_less"]),
    )


class Measurer:
    """Draws the lines once, and then measures any grouping against them."""

    def __init__(self, data: IncomeData):
        self.data, self.sampled, self._kinds = data, sampled(data.sample), _kinds(data.lines)
        self._known: list[tuple[Grouping, Domains]] = []
        check_size(data.sample, len(self._kinds.keys))
        with np.errstate(all="ignore"):
            first = _Table(self, Estimation(data, data.areas, self._domains(data.areas)))
            first.add_quantiles()
        median = first.columns["median", None]
        assert median.interval is not None
        self._medians, self._first = first.estimation.medians, [first]
        self.medians, self.median_intervals, self.median_cases = median.values, median.interval, median.cases
        self._check_medians()

    def _check_medians(self) -> None:
        data = self.data
        sample, medians = data.sample, self.medians.reshape(len(data.sample.times), -1)

        def where(period: int, area: int) -> str:
            places = [data.areas.names[area], sample.times[period]]
            return "".join(f" in {place}" for place in places if place != ALL)

        for line in (line for line in data.lines if line.share):
            used = (
                medians if line.anchor is None else np.where(np.isnan(medians), np.nan, medians[line.anchor])
            )
            for period, area in np.argwhere(~np.isnan(medians) & ~(used > 0))[:1]:
                place = where(period if line.anchor is None else line.anchor, area)
                if np.isnan(used[period, area]):
                    raise InputError(
                        f"{sample.table.source} has no incomes{place}, from which --line {line.text} is "
                        "drawn. Anchor the line in a period that has all areas."
                    )
                raise sample.table.fault(
                    data.column,
                    f"has a median of 0 or less{place}, so no line can be drawn from it. If 0 means no "
                    f"answer, add --missing '{data.column}=0'; otherwise give a fixed --line.",
                )

    def _domains(self, grouping: Grouping) -> Domains:
        """They are kept, as the numbers of poor and the splits need them again."""
        for known, domains in self._known:
            if known is grouping:
                return domains
        self._known.append((grouping, domains := self.data.sample.domains(grouping)))
        return domains

    def _estimation(self, grouping: Grouping, ties_periods: bool = False) -> Estimation:
        return Estimation(self.data, grouping, self._domains(grouping), self._medians, ties_periods)

    def gap(self, line: IncomeLine) -> np.ndarray:
        """Per row, how far its income as given lies below its line, as a share of that."""
        data, at = self.data, np.array(line.amount)
        if line.share:
            period = data.sample.period if line.anchor is None else line.anchor
            at = line.share * self.medians.reshape(len(data.sample.times), -1)[period, data.areas.codes]
        income = data.incomes[line.key].values
        return np.where(income < at * ON_THE_LINE, 1 - income / at, 0)

    def _tabulated(
        self, sample: Sample, grouping: Grouping, terms: Terms
    ) -> tuple[Tabulation, list[Callable[[], Rates]]]:
        if self._first and grouping is self.data.areas:
            table = self._first.pop()
        else:
            table = _Table(self, self._estimation(grouping))
            table.add_quantiles()
        table.add_inequality()
        for line in self.data.lines:
            table.add_line(line)
        ranking, tenth = table.estimation.own.incomes().ranking, np.zeros(len(sample), np.int8)
        ends = ranking.places(np.nan_to_num(table.deciles.T.copy()), inclusive=True)
        rows = np.diff(np.column_stack([ranking.starts[:-1], ends, ranking.starts[1:]])).ravel()
        tenth[ranking.order] = np.tile(np.arange(10, dtype=np.int8), len(ends)).repeat(rows)
        terms[f"tenth {grouping.column}"] = tenth
        return table.tabulation(sample, self._kinds), table.rates

    def measured(self, sample: Sample) -> Measured:
        """For the same rows in any groupings."""
        data = self.data
        terms = {"income": data.incomes[AFTER].values} | {
            f"gap {line.text}": self.gap(line) for line in data.lines
        }
        found = for_groupings(
            sample, "Income measures", lambda number: self._tabulated(sample, sample.groupings[number], terms)
        )
        parts, rates = [part for part, _ in found], [each for _, own in found for each in own]
        levels, changes = tabulate(parts)
        # A line is given once, for those who share it.
        shown = [
            pl.when(line=line.text).then(pl.lit(data.areas.column if line.share else ALL))
            for line in data.lines
            if not (line.column or line.before)
        ]
        is_wanted = (pl.col("measure") != "line") | (
            pl.col("by") == pl.coalesce(*shown, pl.lit(None, pl.String))
        )
        return levels.filter(is_wanted), changes.filter(is_wanted), terms, rates

    def with_line(
        self, grouping: Grouping, if_poor: np.ndarray, otherwise: np.ndarray, line: IncomeLine, total: bool
    ) -> Found:
        width = if_poor.shape[1]
        amounts = np.hstack([if_poor * 1.0 - otherwise, *[otherwise] * bool(np.any(otherwise))])

        def formulas(weighting: Weighting) -> Measures:
            incomes, areas, found = weighting.incomes(line, amounts), weighting.areas(line), {}
            for k, feature in enumerate(range(Feature.SQUARE, Feature.SQUARE + width)):
                rest: Statistic | float = incomes.totals[feature + width] if amounts.shape[1] > width else 0.0
                own = (incomes.poor(weighting.line(line), feature) + rest).summed(areas)
                found[str(k)] = own if total else own / incomes.size.summed(areas)
            return found

        with np.errstate(all="ignore"):
            return self._estimation(grouping).estimate(formulas, squares=not total)

    def heap_variance(self, grouping: Grouping, line: IncomeLine) -> np.ndarray:
        """Per domain, what heaps add to the variance of the share below a line."""
        with np.errstate(all="ignore"):
            return _Table(self, self._estimation(grouping)).heap_variance(line)

    def splits(self, groupings: Sequence[Grouping]) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Of each change: into growth and redistribution, and into shifts within and between groups."""
        growth, shifts = [splits.SCHEMA.to_frame()], [splits.SCHEMA.to_frame()]
        everyone = self._domains(groupings[0])
        with np.errstate(all="ignore"):
            for grouping in groupings if everyone.periods > 1 else ():
                estimation = self._estimation(grouping, ties_periods=True)
                growth += splits.growth_split(estimation)
                shifts += splits.group_split(estimation, everyone) if grouping.column != ALL else ()
        return pl.concat(growth), pl.concat(shifts)
