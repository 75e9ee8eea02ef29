"""The parts of a result: each family of measures, with the sample that it rests on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import polars as pl

from hardship.analyses.measure.arope import AROPE, Marks, Risks
from hardship.analyses.measure.counting import (
    Patterns,
    count_poor,
)
from hardship.analyses.measure.degrees import Degrees
from hardship.analyses.measure.income.estimation import Found
from hardship.analyses.measure.income.reading import IncomeData, IncomeLine
from hardship.analyses.measure.income.splits import growth_incidence
from hardship.analyses.measure.income.tables import Measurer
from hardship.analyses.measure.missing import Missing
from hardship.analyses.measure.robustness import Robustness, robustness
from hardship.analyses.measure.tabulation import Measured, Terms
from hardship.analyses.measure.totals import Counted, Headcount, numbers_of_poor
from hardship.options import DisclosureOptions
from hardship.rules.model import Rules
from hardship.rules.scheme import Scheme
from hardship.sample import Grouping, Sample, Usage
from hardship.sample.comparison import Rates
from hardship.sample.pairwise import MOST_COMPARED, pair_table
from hardship.sample.population import grosses_up
from hardship.tables.silc.work import AGE_LIMITS

_NOTABLE_RISE = 0.01, 0.025


@dataclass(frozen=True, repr=False)
class Measures:
    levels: pl.DataFrame
    changes: pl.DataFrame
    terms: Terms
    rates: list[Callable[[], Rates]]
    """Give the groups' rates, which only the report compares."""
    sample: Sample
    estimate: Callable[[Sample], Measured]
    """Gives those four again, for other groupings of the same rows."""
    rows: dict[str, np.ndarray]
    """Columns of private/rows.csv, for the rows in use."""

    def __post_init__(self) -> None:
        if self.sample.options.gross_up == "yes":
            grosses_up(self.sample)  # Refuses weights that are scaled to the sample.

    @property
    def usage(self) -> Usage:
        return self.sample.usage

    @property
    def times(self) -> list[str]:
        return self.sample.times

    @cached_property
    def changed_coverage(self) -> dict[tuple[str, str], list[Grouping]]:
        """The pairs of periods whose difference is no trend, with the groupings in which they differ."""
        pairs = self.changes.select(pl.col("from", "to")).unique(maintain_order=True).rows()
        found = {pair: self.sample.changed_coverage(*map(self.times.index, pair)) for pair in pairs}
        return {pair: groupings for pair, groupings in found.items() if groupings}

    def headcounts(self) -> list[Headcount]:
        """The definitions whose poor can be counted."""
        return []

    @cached_property
    def totals(self) -> tuple[pl.DataFrame, pl.DataFrame] | None:
        """The numbers of poor and their changes, if the weights add up to a population."""
        headcounts = self.headcounts() if grosses_up(self.sample) else []
        return numbers_of_poor(self.sample, headcounts) if headcounts else None

    @cached_property
    def tests(self) -> pl.DataFrame | None:
        """The differences between each two groups' rates, at the first cut-off or line."""
        tables, first = [], None
        for rates in (give() for give in self.rates):
            first = first or rates.threshold
            if rates.threshold == first and len(rates.grouping.values) <= MOST_COMPARED:
                tables.append(pair_table(rates, self.times).select(pl.lit(first).alias("cutoff"), pl.all()))
        return pl.concat(tables) if tables else None

    def pooled(self, policy: DisclosureOptions) -> Self:
        """The measures for share/, in which groups that are too small to show are pooled."""
        groupings = [self.sample.pooled(grouping, policy) for grouping in self.sample.groupings]
        if all(new is old for new, old in zip(groupings, self.sample.groupings, strict=True)):
            return self
        sample = replace(self.sample, groupings=groupings)
        levels, changes, terms, rates = self.estimate(sample)
        return replace(self, levels=levels, changes=changes, terms=terms, rates=rates, sample=sample)


@dataclass(frozen=True, repr=False)
class Counting(Measures):
    by_grouping: Sequence[Patterns]
    scheme: Scheme
    degrees: Degrees
    rules: Rules | None
    graded: list[str]
    missing: Missing | None
    incomplete: str
    """What was done with rows that have blanks: drop, impute or not-deprived."""

    @property
    def patterns(self) -> Patterns:
        """For everyone. They give each row's position in the terms."""
        return self.by_grouping[0]

    @cached_property
    def raised_by_imputing(self) -> bool:
        """Whether the headline is well above the share who are poor on the answers that they gave."""
        patterns, poor = self.patterns, self.patterns.poor[:, 0].astype(float)
        mass = self.sample.design.mass * (self.sample.period == len(self.times) - 1)
        given, filled = (
            np.average(p[patterns.of_row], weights=mass) for p in (poor, patterns.expected(poor))
        )
        return bool(filled - given > np.clip(filled / 5, *_NOTABLE_RISE))

    @cached_property
    def _tried(self) -> dict[int, Robustness]:
        return {}

    def robustness(self, area: str | None) -> tuple[Grouping, Robustness] | None:
        """For an index of several dimensions: of the areas, or else of the first grouping."""
        columns = [by.column for by in self.sample.groupings]
        number = columns.index(area) if area in columns else 1
        if len(set(self.scheme.dimensions.values())) < 2 or number == len(columns):
            return None
        if not 1 < len((grouping := self.sample.groupings[number]).values) <= MOST_COMPARED:
            return None
        if number not in self._tried:
            self._tried[number] = robustness(self.sample, grouping, self.by_grouping[number], self.scheme)
        return grouping, self._tried[number]

    def _count(self, cutoff: int, grouping: Grouping, amounts: np.ndarray) -> Counted:
        patterns = self.by_grouping[[by.column for by in self.sample.groupings].index(grouping.column)]
        return count_poor(self.sample, patterns, self.scheme, cutoff, grouping, amounts)

    def headcounts(self) -> list[Headcount]:
        poor, of_row = self.patterns.poor, self.patterns.of_row
        return [
            Headcount("poor", {"cutoff": cutoff.text}, poor[:, k][of_row], partial(self._count, k))
            for k, cutoff in enumerate(self.scheme.cutoffs)
        ]


@dataclass(frozen=True, repr=False)
class Income(Measures):
    measurer: Measurer

    @property
    def data(self) -> IncomeData:
        return self.measurer.data

    @property
    def lines(self) -> list[IncomeLine]:
        return self.data.lines

    @property
    def steps(self) -> list[float]:
        """The steps of rounding that were found, and spread out."""
        return self.data.steps

    def with_line(
        self,
        grouping: Grouping,
        if_poor: np.ndarray,
        otherwise: np.ndarray | float = 0.0,
        line: IncomeLine | None = None,
        total: bool = False,
    ) -> Found:
        """The mean, or the total in units of mass, of `if_poor` (rows, k) where a row is below its line and
        `otherwise` elsewhere. Its errors allow for the line's being estimated. By default the first line."""
        otherwise = np.broadcast_to(otherwise, if_poor.shape)
        return self.measurer.with_line(grouping, if_poor, otherwise, line or self.lines[0], total)

    def _count(self, line: IncomeLine, grouping: Grouping, amounts: np.ndarray) -> Counted:
        found = self.with_line(grouping, amounts, line=line, total=True)
        return found.domains, found.values, found.covariances

    def headcounts(self) -> list[Headcount]:
        return [
            Headcount(
                "income_poor",
                {"line": line.text},
                self.terms[f"gap {line.text}"] > 0,
                partial(self._count, line),
            )
            for line in self.lines
        ]

    @cached_property
    def splits(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        return self.measurer.splits(self.sample.groupings)

    @property
    def growth_incidence(self) -> pl.DataFrame:
        """Empty without a price index."""
        return growth_incidence(self.changes if self.data.prices.is_over_time else self.changes.clear())


@dataclass(frozen=True, repr=False)
class Marked(Measures):
    marks: Marks
    """By measure, who counts and among whom. The first leads."""


@dataclass(frozen=True, repr=False)
class Exclusion(Marked):
    """AROPE under one definition. Its `cutoff` is the target: 2020 or 2030."""

    risks: Risks
    scheme: Scheme

    @property
    def target(self) -> str:
        return self.risks.target

    @property
    def age_limit(self) -> int:
        return AGE_LIMITS[self.target]

    def headcounts(self) -> list[Headcount]:
        return [Headcount(AROPE, {"cutoff": self.target}, self.marks[AROPE][0], self.risks.count)]


@dataclass(frozen=True, repr=False)
class Persistence(Marked):
    """Its rows are the persons of a panel, and not those of the other measures."""

    has_official_lines: bool
    """Whether every line is that of its year's cross-section."""
