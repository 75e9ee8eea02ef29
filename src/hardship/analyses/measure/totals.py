"""Numbers of poor persons and households: Horvitz–Thompson totals, as in R's `svytotal`.

Rows that were left out for a missing answer still belong to the population. With them a domain has N
members, and without them N′. Its total T′ is raised to T = f·T′, with f = N/N′, which takes them to be poor
as often as the rest, at the rate R = T′/N′. The variance is f²·V(T′) + R²·(V(N) − f²·V(N′)): who happened to
answer moves T′ and N′ alike, and adds no error to the size of the population.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from hardship.analyses.measure.tabulation import (
    Kinds,
    Moments,
    Tabulation,
    effective_households,
    for_groupings,
    tabulate,
)
from hardship.sample import Grouping, Sample
from hardship.sample.population import household_shares, population, sampled, with_nonresponse
from hardship.survey import Domains, proportion_interval

OF_HOUSEHOLDS = "_households"
_KEYS = dict.fromkeys(["measure", "cutoff", "line", "unit"], pl.String)

Counted = tuple[Domains, np.ndarray, np.ndarray]
"""Totals (domains, k) in units of `design.mass`, with their covariances (pairs, groups, k)."""


@dataclass(frozen=True)
class Headcount:
    """One definition of poverty, whose poor are to be counted."""

    measure: str
    threshold: dict[str, str]
    """Its `cutoff` or `line`."""
    is_poor: np.ndarray
    """Per row, by the answers given."""
    count: Callable[[Grouping, np.ndarray], Counted]
    """Adds up amounts (rows, k) over the poor."""


def _amounts(sample: Sample, with_households: bool) -> np.ndarray:
    shares = household_shares(sample) if with_households else None
    return np.column_stack([np.ones(len(sample)), *([] if shares is None else [shares])])


def _splits_households(sample: Sample, grouping: Grouping) -> bool:
    if sample.household is None or len(grouping.names) == 1:
        return False
    domain = sample.period.astype(np.intp) * len(grouping.names) + grouping.codes
    return len(sample.holders(domain)[1]) > len(sample.holders(sample.period)[1])


def _sizes(sample: Sample, grouping: Grouping, amounts: np.ndarray) -> np.ndarray:
    return np.column_stack([population(sample, grouping, each) for each in amounts.T])


def _size_covariances(sample: Sample, grouping: Grouping, amounts: np.ndarray) -> np.ndarray:
    domains = sample.domains(grouping)
    return domains.covariances(domains.cell_totals(amounts)) * sample.design.weight_scale**2


def _paired(domains: Domains, values: np.ndarray) -> np.ndarray:
    """Per pair of periods, the product of both periods' values."""
    return values.reshape(domains.periods, domains.groups, -1)[domains.pairs].prod(axis=1)


def _intervals(domains: Domains, found: Moments, rates: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The ends (2, domains, k), on the log scale. Where nobody is poor they are the rate's, grossed up."""
    se = np.sqrt(found.covariances[: domains.periods].reshape(rates.shape).clip(0))
    critical = domains.critical_values[:, None]
    of_nobody = np.array(proportion_interval(rates, 0 * se, critical, found.sizes)) * sizes
    margin = critical * se / found.values
    return np.where(rates > 0, found.values * np.exp([-margin, margin]), of_nobody)


def _tabulation(sample: Sample, asked: Sample, headcounts: Sequence[Headcount], number: int) -> Tabulation:
    grouping, whole = sample.groupings[number], asked.groupings[number]
    amounts, of_all = (_amounts(each, not _splits_households(asked, whole)) for each in (sample, asked))
    answering, everyone = _sizes(sample, grouping, amounts), _sizes(asked, whole, of_all)
    raising, scale = everyone / answering, sample.design.weight_scale
    parts, keys, ends = list[Moments](), [], []
    if asked is not sample:
        of_answering = _size_covariances(sample, grouping, amounts)
        of_everyone = _size_covariances(asked, whole, of_all)
    for headcount in headcounts:
        domains, totals, covariances = headcount.count(grouping, amounts)
        if not parts:
            households = sample.households(None, domains.of_row, domains.size)
            units = np.bincount(domains.of_row, sampled(sample), domains.size)
            observations = np.column_stack([units, households])[:, : amounts.shape[1]]
            effective = np.broadcast_to(effective_households(sample, domains)[:, None], totals.shape)
        rates = totals * scale / answering
        covariances = covariances * scale**2 * _paired(domains, raising)
        if asked is not sample:
            covariances += _paired(domains, rates) * (of_everyone - _paired(domains, raising) * of_answering)
        cases = sample.households(headcount.is_poor, domains.of_row, domains.size)[:, None] + 0 * totals
        simple = rates * (1 - rates) * everyone**2
        parts.append(
            Moments(rates * everyone, covariances, np.nan_to_num(cases), effective, simple, observations)
        )
        ends.append(_intervals(domains, parts[-1], rates, everyone))
        named = [(headcount.measure, sample.noun), (headcount.measure + OF_HOUSEHOLDS, "households")]
        keys += [
            {"measure": name, "unit": unit} | headcount.threshold for name, unit in named[: amounts.shape[1]]
        ]
    kinds = Kinds(pl.DataFrame(keys, _KEYS), np.zeros(len(keys), bool), np.ones(len(keys), bool))
    intervals = dict(enumerate(np.moveaxis(np.concatenate(ends, axis=-1), -1, 0)))
    beside = {"population": np.tile(everyone, len(headcounts))}
    return Tabulation(sample, grouping, domains, households, kinds, Moments.joined(parts), intervals, beside)


def numbers_of_poor(sample: Sample, headcounts: Sequence[Headcount]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Their levels and changes. Where persons are counted, so are households, in the groupings that keep them
    whole; a household whose members differ counts for the share of them who are poor."""
    of_grouping = partial(_tabulation, sample, with_nonresponse(sample), headcounts)
    return tabulate(for_groupings(sample, "Numbers of poor", of_grouping))
