"""Tests of the difference between each two groups, corrected for their number by Holm's (1979) method.

A difference's error allows for the PSUs, and the poverty line, that the two groups share, as R's
`svycontrast` does. The test is Welch's t. A rate near 0 or 1 has a tiny error of its own, so the test takes
at least the error that a simple sample with these weights and households would have at the pooled rate.
"""

from dataclasses import dataclass
from typing import Self, cast

import numpy as np
import polars as pl
from scipy import sparse, special

from hardship.sample.comparison import Rates
from hardship.sample.groups import POOL, UNKNOWN
from hardship.survey import Design, ReplicatedDomains
from hardship.survey.intervals import student
from hardship.survey.significance import LEVEL

MOST_COMPARED = 200
"""Groups in one column. They make 19,900 pairs."""


def holm(p_values: np.ndarray) -> np.ndarray:
    """Adjusted along the last axis, as by R's p.adjust. A NaN is no test."""
    order = np.argsort(p_values, axis=-1)
    left = np.isfinite(p_values).sum(axis=-1, keepdims=True) - np.arange(p_values.shape[-1])
    rising = np.maximum.accumulate(np.take_along_axis(p_values, order, -1) * left, axis=-1)
    return np.take_along_axis(rising.clip(max=1), np.argsort(order, axis=-1), -1)


def _between(rates: Rates) -> np.ndarray:
    """The covariances (periods, groups, groups). Under replicates each rate is worked out again, unless it
    moves with an estimated line."""
    domains, scores = rates.domains, np.nan_to_num(rates.scores)
    if not isinstance(domains, ReplicatedDomains) or (
        rates.slopes is not None and np.nan_to_num(rates.slopes).any()
    ):
        return domains.between(scores, rates.slopes, rates.median)
    moved, mass = np.moveaxis(domains.replicated_totals(np.column_stack([scores, rates.mass])), -1, 0)
    shifts = moved * domains.totals(rates.mass) / np.where(mass != 0, mass, np.nan)
    by_period, design = np.split(shifts, domains.periods, axis=1), cast(Design, domains.design)
    return np.array([design.replicated_covariance(np.zeros(domains.groups), own) for own in by_period])


def _blocks(matrix: sparse.csr_array, size: int) -> np.ndarray:
    return np.array([matrix[a : a + size, a : a + size].toarray() for a in range(0, matrix.shape[0], size)])


@dataclass(frozen=True)
class Differences:
    """`first` less `second`, for each pair of groups. The other arrays are (periods, pairs)."""

    first: np.ndarray
    second: np.ndarray
    estimate: np.ndarray
    se: np.ndarray
    margin: np.ndarray
    """Half the width of its own 95% interval."""
    p_value: np.ndarray
    p_adjusted: np.ndarray

    @classmethod
    def of(cls, rates: Rates, least: float = 1.0) -> Self:
        """The rates are means of a value that is 0, or else at `least` so much. Blank and pooled groups take
        no part."""
        domains = rates.domains
        compared = np.flatnonzero(~np.isin(rates.grouping.names, [UNKNOWN, POOL]))
        first, second = (compared[side] for side in np.triu_indices(len(compared), 1))

        def paired(values: np.ndarray) -> np.ndarray:
            by_period = values.reshape(domains.periods, domains.groups)
            return np.array([by_period[:, first], by_period[:, second]])

        between = _between(rates)
        rate, size, freedom = map(paired, (rates.values, domains.effective_sizes, domains.degrees_of_freedom))
        # Imputing and heaps add to a group's linearised variance, and few PSUs make it fall short.
        own = paired(np.maximum(rates.variances.ravel(), np.einsum("tgg->tg", between).ravel()))
        bias = paired((domains.critical_values / student(domains.degrees_of_freedom)) ** 2)
        simple = [
            paired(each.diagonal()).sum(axis=0) - 2 * _blocks(each, domains.groups)[:, first, second]
            for each in rates.simple_covariances
        ]
        with np.errstate(all="ignore"):
            estimate, variance = rate[0] - rate[1], (own.sum(axis=0) - 2 * between[:, first, second]).clip(0)
            pooled, spread = (rate * size).sum(axis=0) / size.sum(axis=0), np.maximum(own * bias, 1e-12)
            plain = pooled * (least - pooled) * np.min(simple, axis=0)
            error = np.sqrt(np.maximum(variance + (own * (bias - 1)).sum(axis=0), plain))
            welch = spread.sum(axis=0) ** 2 / (spread**2 / freedom.clip(1)).sum(axis=0)
            welch = np.minimum(welch, domains.design.degrees_of_freedom).clip(1)
            p_value = 2 * special.stdtr(welch, -np.abs(estimate) / np.maximum(error, 1e-12))
        se = np.where(np.isnan(estimate), np.nan, np.sqrt(variance))
        return cls(first, second, estimate, se, student(welch) * error, p_value, holm(p_value))

    @property
    def clear(self) -> np.ndarray:
        """The sign of each difference that chance cannot explain, and otherwise 0."""
        return np.where(self.p_adjusted < LEVEL, np.sign(self.estimate), 0)


def pair_table(rates: Rates, times: list[str]) -> pl.DataFrame:
    """A row for each period and pair of groups that both have a rate."""
    found, names = Differences.of(rates), pl.Series(rates.grouping.names)
    period, pair = np.nonzero(~np.isnan(found.estimate))
    figures = {
        "estimate": found.estimate,
        "se": found.se,
        "ci_low": found.estimate - found.margin,
        "ci_high": found.estimate + found.margin,
        "p_value": found.p_value,
        "p_adjusted": found.p_adjusted,
        "differs": found.clear != 0,
    }
    keys = {
        "by": pl.Series([rates.grouping.column]).new_from_index(0, len(pair)),
        "group": names.gather(found.first[pair]),
        "other": names.gather(found.second[pair]),
        "time": pl.Series(times).gather(period),
    }
    return pl.DataFrame(keys | {name: each[period, pair] for name, each in figures.items()}, nan_to_null=True)
