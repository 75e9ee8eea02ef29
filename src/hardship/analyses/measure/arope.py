"""The shares behind AROPE, in every group and period.

A person is at risk of poverty or social exclusion if their income is below the line, they are severely
deprived, or their household has a very low work intensity. So each share is the mean of one mark for those
below the line and of another for the rest. The line is estimated, and moves a share by the density of the
incomes at it, among those for whom the two marks differ. The income measures supply that error.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
import polars as pl

from hardship.analyses.measure.income.tables import Measurer
from hardship.analyses.measure.tabulation import Kinds, Measured, Moments, Tabulation, check_size, tabulate
from hardship.analyses.measure.totals import Counted
from hardship.compute.progress import advance
from hardship.sample import Grouping, Sample
from hardship.sample.comparison import Rates
from hardship.sample.population import sampled
from hardship.survey import Domains

AROPE, BELOW_LINE = "arope", "at_risk_of_poverty"
PARTS = (BELOW_LINE, "severe_deprivation", "low_work_intensity")
OVERLAP = {
    "only_"
    + "_".join(
        name for name, holds in zip(("income", "deprivation", "work"), each, strict=True) if holds
    ): each
    for each in sorted(product((True, False), repeat=3), key=sum)[1:-1]
} | {"all_three": (True, True, True)}
"""The seven ways to be at risk, each with which of the `PARTS` hold."""

Marks = Mapping[str, tuple[np.ndarray, np.ndarray]]
"""By measure, two flags for each row."""


def by_line(deprived: np.ndarray, low_work: np.ndarray) -> Marks:
    """For each share that the line affects: who counts if they are below it, and who if they are not."""
    everyone = np.ones(len(deprived), bool)
    marks = {AROPE: (everyone, deprived | low_work), BELOW_LINE: (everyone, ~everyone)}
    for name, (is_poor, is_deprived, is_low) in OVERLAP.items():
        fits = (deprived == is_deprived) & (low_work == is_low)
        marks[name] = fits & is_poor, fits & (not is_poor)
    return marks


def _columns(marks: Marks) -> tuple[np.ndarray, np.ndarray]:
    first, second = (np.column_stack(flags) for flags in zip(*marks.values(), strict=True))
    return first, second


def _moments(
    sample: Sample, domains: Domains, marks: Marks, values: np.ndarray, covariances: np.ndarray
) -> Moments:
    """With the evidence behind shares of those `marks` that count, among those in their base."""
    counted, base = _columns(marks)
    place = domains.of_row, domains.size
    observed = [np.bincount(domains.of_row, sampled(sample) * among, domains.size) for among in base.T]
    cases, sizes = sample.households(counted, *place), sample.effective_households(base, *place)
    return Moments(values, covariances, cases, sizes, values * (1 - values), np.column_stack(observed))


def _plain(sample: Sample, domains: Domains, marks: Marks) -> Moments:
    return _moments(sample, domains, marks, *domains.ratios(*map(domains.cell_totals, _columns(marks))))


def _tabulation(
    sample: Sample, number: int, domains: Domains, names: list[str], key: str, found: Moments
) -> Tabulation:
    every = np.ones(len(names), bool)
    kinds = Kinds(pl.DataFrame({"measure": names, "cutoff": key}), every, every)
    households = sample.households(None, domains.of_row, domains.size)
    return Tabulation(sample, sample.groupings[number], domains, households, kinds, found)


def plain_shares(sample: Sample, marks: Marks, key: str) -> Measured:
    """`marks` has who counts, and among whom."""
    check_size(sample, len(marks))
    parts = []
    for number, domains in enumerate(map(sample.domains, sample.groupings)):
        parts.append(_tabulation(sample, number, domains, list(marks), key, _plain(sample, domains, marks)))
    return *tabulate(parts), {}, []


@dataclass(frozen=True)
class Risks:
    """Estimates AROPE under one target, for any groupings of the rows that `measurer` has."""

    measurer: Measurer
    target: str
    plain: Marks
    """Who counts, and among whom, in the shares that the line does not affect."""
    is_unknown: np.ndarray

    @cached_property
    def _by_line(self) -> Marks:
        return by_line(*(self.plain[name][0] for name in PARTS[1:]))

    @cached_property
    def _with_line(self) -> Marks:
        is_poor = self.measurer.gap(self.measurer.data.lines[0]) > 0
        everyone = np.ones(len(is_poor), bool)
        return {name: (np.where(is_poor, *flags), everyone) for name, flags in self._by_line.items()}

    @property
    def marks(self) -> Marks:
        return {**self._with_line, **self.plain}

    def count(self, grouping: Grouping, amounts: np.ndarray) -> Counted:
        otherwise = amounts * self._by_line[AROPE][1][:, None]
        found = self.measurer.with_line(grouping, amounts, otherwise, self.measurer.data.lines[0], total=True)
        return found.domains, found.values, found.covariances

    def measured(self, sample: Sample) -> Measured:
        check_size(sample, len(self.marks))
        line, parts, rates = self.measurer.data.lines[0], [], list[Callable[[], Rates]]()
        for number, grouping in enumerate(sample.groupings):
            advance("Poverty or social exclusion", number, len(sample.groupings))
            found = self.measurer.with_line(grouping, *_columns(self._by_line), line, total=False)
            domains = found.domains
            # A heap of incomes at the line can move AROPE by as much as it moves the poverty rate.
            heaped = self.measurer.heap_variance(grouping, line).reshape(domains.periods, -1, 1)
            found.covariances[: domains.periods, :, :2] += heaped
            moved = _moments(sample, domains, self._with_line, found.values, found.covariances)
            moments = Moments.joined(
                [replace(moved, simple=found.simple), _plain(sample, domains, self.plain)]
            )
            mass = sample.design.mass
            unknown, whole = (
                np.bincount(domains.of_row, m, domains.size) for m in (mass * self.is_unknown, mass)
            )
            blanks = np.outer(
                unknown / np.maximum(whole, 1e-300), [name != BELOW_LINE for name in self.marks]
            )
            moments = replace(moments, blanks=blanks)
            parts.append(_tabulation(sample, number, domains, list(self.marks), self.target, moments))
            rates += [found.rates(sample, grouping, self.target, 0)] if number else []
        advance("Poverty or social exclusion", len(parts), len(parts))
        return *tabulate(parts), {}, rates
