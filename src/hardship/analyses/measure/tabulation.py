"""From arrays of estimates and covariances to tables of levels and of changes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TypeVar

import numpy as np
import polars as pl

from hardship.analyses.measure.reliability import FLAGS, flags
from hardship.compute.parallel import seeded_map, worker_count
from hardship.errors import check_limit
from hardship.estimates import FIGURES
from hardship.sample import Sample
from hardship.sample.comparison import Rates
from hardship.sample.groups import Grouping
from hardship.sample.population import is_register, nonresponse, sampled
from hardship.survey import Domains, proportion_interval, t_interval

MOST_ESTIMATES = 5_000_000
_NORMAL = 1.96
# Each grouping at work holds its own sorted rows, so more threads would cost much memory.
_MOST_THREADS = 2
_OF_CHANGES = (
    dict.fromkeys(["by", "group", "from", "to", "kind"], pl.String)
    | {"per_year": pl.Boolean}
    | dict.fromkeys(FIGURES, pl.Float64)
    | dict.fromkeys(["households_from", "cases_from", "households_to", "cases_to"], pl.Int64)
    | {"reliability": pl.String}
)

T = TypeVar("T")
Terms = dict[str, np.ndarray]
"""By name, the values that the figures add up, which the disclosure rules must know."""
Measured = tuple[pl.DataFrame, pl.DataFrame, Terms, list[Callable[[], Rates]]]
"""All levels and all changes, one figure to a row; their terms; and the groups' rates, to be compared."""


@dataclass(frozen=True)
class Moments:
    """The values and covariances of k statistics in every domain of one grouping."""

    values: np.ndarray
    """(domains, k); NaN where undefined."""
    covariances: np.ndarray
    """(pairs, groups, k), as `Domains.covariances` gives them."""
    cases: np.ndarray
    """(domains, k): the households that are poor or deprived, or that a figure otherwise rests on."""
    sizes: np.ndarray
    """(domains, k): the effective size of a share's denominator, which bounds it even where it is 0 or 1."""
    simple: np.ndarray | None = None
    """(domains, k): the variance of one observation, such as p(1 − p) for a share. The design effect sets a
    figure's variance against this over n − 1, as deff="replace" does in R's survey."""
    observations: np.ndarray | None = None
    """(domains, k): how many were `sampled` of a figure's base; NaN where that is the whole domain."""
    blanks: np.ndarray | None = None
    """(domains, k): the share of the weight in use whose answer is unknown, and was filled in."""

    def filled(self, name: str) -> np.ndarray:
        """A field, with NaN where it was not given."""
        values = getattr(self, name)
        if values is None or values.ndim == 2:
            return np.broadcast_to(np.nan if values is None else values, self.values.shape)
        return values

    @staticmethod
    def joined(parts: Sequence["Moments"]) -> "Moments":
        names = (each.name for each in fields(Moments))
        return Moments(*(np.concatenate([part.filled(name) for part in parts], axis=-1) for name in names))


@dataclass(frozen=True)
class Kinds:
    """What the k statistics are. Each array has one flag for each."""

    keys: pl.DataFrame
    is_share: np.ndarray
    """Lies between 0 and 1, so its interval is taken on the logit scale."""
    has_changes: np.ndarray
    is_signed: np.ndarray | None = None
    """May well be near 0, as growth may, so it has no coefficient of variation."""


def check_size(sample: Sample, statistics: int) -> None:
    remedy = "Ask for fewer groups, periods, cut-offs or items in one run."
    domains = len(sample.times) * sum(len(grouping.names) for grouping in sample.groupings)
    check_limit("figures to estimate", domains * statistics, MOST_ESTIMATES, remedy)


def for_groupings(sample: Sample, step: str, work: Callable[[int], T]) -> list[T]:
    """Work on each grouping, by its number, side by side. Undefined figures become NaN without a warning."""

    def task(number: int, _: np.random.Generator) -> T:
        with np.errstate(all="ignore"):
            return work(number)

    threads = min(worker_count(sample.options.jobs), _MOST_THREADS)
    return seeded_map(task, len(sample.groupings), step=step, seed=0, jobs=threads)


def effective_households(sample: Sample, domains: Domains) -> np.ndarray:
    if sample.household is None:
        return domains.effective_sizes
    return sample.effective_households(None, domains.of_row, domains.size)


def _frame(texts: dict[str, pl.Series], figures: dict[str, np.ndarray], keys: pl.DataFrame) -> pl.DataFrame:
    columns = [pl.Series(name, values, nan_to_null=True) for name, values in figures.items()]
    return pl.DataFrame([*keys, *(cells.alias(name) for name, cells in texts.items()), *columns])


def _flagged(data: pl.DataFrame, flag: np.ndarray) -> pl.DataFrame:
    return data.with_columns(
        reliability=pl.when(pl.col("estimate").is_not_null()).then(pl.Series(FLAGS).gather(flag))
    )


@dataclass(frozen=True)
class Tabulation:
    sample: Sample
    grouping: Grouping
    domains: Domains
    households: np.ndarray
    """Per domain."""
    kinds: Kinds
    found: Moments
    intervals: Mapping[int, np.ndarray] = field(default_factory=dict)
    """By statistic, the ends (2, domains) of intervals that do not follow from the error alone."""
    beside: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Further columns (domains, k) for the levels."""

    @cached_property
    def _errors(self) -> np.ndarray:
        variances = self.found.covariances[: self.domains.periods].reshape(self.found.values.shape)
        return np.where(np.isnan(self.found.values), np.nan, np.sqrt(np.maximum(variances, 0)))

    @cached_property
    def _reliability(self) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Per domain and statistic: the measures of reliability, and the flag's position in `FLAGS`."""
        sample, found, se = self.sample, self.found, self._errors
        units = np.bincount(self.domains.of_row, sampled(sample), self.domains.size)[:, None]
        size = np.where(np.isnan(given := found.filled("observations")), units, given)
        answered = 1 - nonresponse(sample, self.grouping)[:, None]
        unknown = 1 - answered * (1 - np.nan_to_num(found.filled("blanks")))
        with np.errstate(all="ignore"):
            cv, deff = se / np.abs(found.values), se**2 * (size - 1) / found.filled("simple")
        # Where all observations agree, both variances are 0 but for rounding.
        varies = found.filled("simple") > 1e-11 * found.values**2
        cv[~np.isfinite(cv)], deff[~(np.isfinite(deff) & varies)] = np.nan, np.nan
        if self.kinds.is_signed is not None:
            cv[:, self.kinds.is_signed] = np.nan
        # A register has no sampling error, so only what is missing from it can make a figure unreliable.
        is_sample = not is_register(sample)
        # From few PSUs an error is itself unsure, so the limit holds for that which the interval implies.
        widened = cv * self.domains.critical_values[:, None] / _NORMAL
        is_imprecise = is_sample & ((widened > sample.options.max_cv) | np.isnan(se))
        measures = {"sample_size": size.round().astype(np.int64), "nonresponse": unknown.round(12)}
        return measures | {"deff": deff, "cv": cv}, flags(
            size if is_sample else np.inf, unknown, is_imprecise
        )

    def _groups(self, group: np.ndarray) -> dict[str, pl.Series]:
        by = pl.Series([self.grouping.column]).new_from_index(0, len(group))
        return {"by": by, "group": pl.Series(self.grouping.names).gather(group)}

    def _evidence(self, domain: np.ndarray, statistic: np.ndarray, suffix: str = "") -> dict[str, np.ndarray]:
        counts = {"households": self.households[domain], "cases": self.found.cases[domain, statistic]}
        return {name + suffix: values.astype(np.int64) for name, values in counts.items()}

    def levels(self) -> pl.DataFrame:
        kinds, domains = self.kinds, self.domains
        domain, statistic = np.nonzero((self.households > 0)[:, None] & np.ones(len(kinds.keys), bool))
        period, group = np.divmod(domain, domains.groups)
        value, se = self.found.values[domain, statistic], self._errors[domain, statistic]
        critical, size = domains.critical_values[domain], self.found.sizes[domain, statistic]
        is_share = kinds.is_share[statistic] & ~(np.abs(value - 0.5) > 0.5)
        low, high = np.where(
            is_share, proportion_interval(value, se, critical, size), t_interval(value, se, critical)
        )
        for own, ends in self.intervals.items():
            low[statistic == own], high[statistic == own] = ends[:, domain[statistic == own]]
        texts = self._groups(group) | {"time": pl.Series(self.sample.times).gather(period)}
        figures = dict(zip(FIGURES, (value, se, low, high), strict=True)) | self._evidence(domain, statistic)
        measures, flag = self._reliability
        figures |= {name: values[domain, statistic] for name, values in {**self.beside, **measures}.items()}
        return _flagged(_frame(texts, figures, kinds.keys[statistic]), flag[domain, statistic])

    def changes(self) -> pl.DataFrame:
        """Absolute and relative changes; where years are known, also per year (compounded)."""
        domains, covariances, years = self.domains, self.found.covariances, self.sample.years
        steps = domains.pairs[domains.periods :]
        present = (self.households > 0).reshape(domains.periods, domains.groups)[steps].all(axis=1)
        step, group, statistic = np.nonzero(present[:, :, None] & self.kinds.has_changes)
        start, end = steps[step].T
        before, after = (self.found.values[t * domains.groups + group, statistic] for t in (start, end))
        var_before, var_after, shared = (
            covariances[pair, group, statistic] for pair in (start, end, domains.periods + step)
        )
        spans = {False: np.ones(len(step))} | ({} if years is None else {True: years[end] - years[start]})
        forms, values, variances = [], [], []
        with np.errstate(all="ignore"):
            ratio = np.where(before > 0, after / before, np.nan)
            ratio_variance = (var_after + ratio**2 * var_before - 2 * ratio * shared) / before**2
            for per_year, span in spans.items():
                forms += [("absolute", per_year), ("relative", per_year)]
                values += [(after - before) / span, ratio ** (1 / span) - 1]
                slope = ratio ** (1 / span - 1) / span
                variances += [(var_before + var_after - 2 * shared) / span**2, slope**2 * ratio_variance]
            value, se = np.ravel(values, "F"), np.sqrt(np.maximum(np.ravel(variances, "F"), 0))
        se[~np.isfinite(value + se)] = np.nan
        row, form = np.divmod(np.arange(len(value)), len(forms))
        group, statistic, start, end = group[row], statistic[row], start[row], end[row]
        times, (kind, is_yearly) = pl.Series(self.sample.times), map(pl.Series, zip(*forms, strict=True))
        texts = self._groups(group) | {"from": times.gather(start), "to": times.gather(end)}
        texts |= {"kind": kind.gather(form), "per_year": is_yearly.gather(form)}
        bounds = t_interval(value, se, domains.change_critical_values[step[row], group])
        figures = dict(zip(FIGURES, (value, se, *bounds), strict=True))
        for period, suffix in ((start, "_from"), (end, "_to")):
            figures |= self._evidence(period * domains.groups + group, statistic, suffix)
        # A change is as reliable as the less reliable of its ends.
        flag = np.maximum(
            *(self._reliability[1][t * domains.groups + group, statistic] for t in (start, end))
        )
        return _flagged(_frame(texts, figures, self.kinds.keys[statistic]), flag)


def tabulate(parts: Sequence[Tabulation]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The levels and the changes of all groupings."""
    levels = pl.concat([part.levels() for part in parts])
    if parts[0].domains.periods == 1:
        return levels, pl.DataFrame(schema=dict(parts[0].kinds.keys.schema) | _OF_CHANGES)
    return levels, pl.concat([part.changes() for part in parts])
