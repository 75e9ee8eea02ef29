"""The counting measures of Alkire and Foster (2011, Journal of Public Economics 95, 476–487).

A row's score c is the weighted share of items that it lacks, and it is poor if c reaches the cut-off k.
With weights w, H = Σ w·[c ≥ k] / Σ w, M0 = Σ w·c·[c ≥ k] / Σ w, and A = M0 / H. Every figure is such a ratio
of totals, so it is summed over the distinct answer patterns, of which there are far fewer than rows.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from hardship.analyses.measure.degrees import DEGREES, Degrees
from hardship.analyses.measure.tabulation import (
    Kinds,
    Measured,
    Moments,
    Tabulation,
    Terms,
    check_size,
    effective_households,
    tabulate,
)
from hardship.analyses.measure.totals import Counted
from hardship.compute.patterns import collapse
from hardship.compute.progress import advance
from hardship.rules.scheme import Scheme
from hardship.sample import Grouping, Sample
from hardship.sample.comparison import Rates
from hardship.sample.population import sampled
from hardship.survey.domains import Domains, cross_tabulate

HEADLINE = ("H", "A", "M0")
OF_GROUPS = ("population_share", "poverty_share")
OF_ITEMS = ("uncensored", "censored", "absolute_contribution", "contribution")
OF_DIMENSIONS = ("dimension_contribution",)

_BLOCK = 4_000_000
_KEYS = {"measure": pl.String, "cutoff": pl.String, "item": pl.String, "dimension": pl.String}

Key = tuple[str, str | None, str | None, str | None]
Batch = tuple[list[Key], Moments]


@dataclass(frozen=True)
class Patterns:
    """The distinct patterns of answers, and each row's position among them."""

    deprived: np.ndarray
    """(patterns, items), 0 or 1."""
    is_blank: np.ndarray
    is_child: np.ndarray
    score: np.ndarray
    poor: np.ndarray
    """(patterns, cut-offs)."""
    of_row: np.ndarray
    mixture: sparse.csr_array | None = None
    """With imputation: (the patterns that rows have, all patterns), each one's share in its completions.
    The households behind a figure are still counted by the answers that they gave."""

    @classmethod
    def scored(cls, answers: np.ndarray, scheme: Scheme, of_row: np.ndarray) -> Self:
        """A blank (−1) is not lacked. A 1 in a column after the items marks a child."""
        items, further = np.hsplit(answers, [len(scheme.items)])
        deprived, is_child = (items == 1).view(np.int8), further.sum(axis=1) > 0
        return cls(deprived, items < 0, is_child, *scheme.passes(deprived, is_child), of_row)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, of_row=self.of_row[rows])

    def possibly_poor(self, scheme: Scheme) -> np.ndarray:
        """`poor`, if every blank were lacked."""
        return scheme.passes(self.deprived | self.is_blank, self.is_child)[1]

    def expected(self, values: np.ndarray) -> np.ndarray:
        """Values of all patterns, as those that rows have get them."""
        return values if self.mixture is None else self.mixture @ values


class Totals:
    """Sums of any values (patterns, k) over one grouping: weighted by cell, and as households by domain."""

    def __init__(self, sample: Sample, domains: Domains, patterns: Patterns):
        self.sample, self.domains, self.patterns = sample, domains, patterns
        shape = len(domains.of_cell), len(patterns.expected(patterns.score))
        self._mass = cross_tabulate(domains.cell, patterns.of_row, sample.design.mass, shape)
        self.everyone = self.weighted(np.ones((len(patterns.score), 1)))

    @cached_property
    def _effective(self) -> np.ndarray:
        """Per domain, the effective number of households for each unit of weight."""
        domains = self.domains
        sizes = effective_households(self.sample, domains)[:, None]
        return sizes / np.maximum(domains.totals(self.everyone), 1e-300)

    def weighted(self, values: np.ndarray) -> np.ndarray:
        return self._mass @ self.patterns.expected(values.astype(float, copy=False))

    @cached_property
    def _units(self) -> tuple[sparse.csr_array, np.ndarray | None]:
        holder, domain = self.domains.of_row, None
        if self.sample.household is not None:
            holder, domain = self.sample.holders(self.domains.of_row)
        shape = (self.domains.size if domain is None else len(domain), len(self.patterns.score))
        return cross_tabulate(holder, self.patterns.of_row, self.sample.design.units, shape), domain

    def households(self, values: np.ndarray) -> np.ndarray:
        """Per domain, the households in which some row has a value above zero."""
        units, domain = self._units
        counts = units @ (values > 0).astype(float)
        if domain is None:
            return counts
        return np.column_stack([np.bincount(domain, some, self.domains.size) for some in (counts > 0).T])

    def ratios(self, top: np.ndarray, bottom: np.ndarray, cases: np.ndarray) -> Moments:
        """Σ top / Σ bottom from totals by cell."""
        ratio, covariances = self.domains.ratios(top, bottom)
        whole = self.domains.totals(bottom)
        # Sums in two orders can leave a share of everyone a rounding error from 1.
        ratio[ratio > 1 - 1e-13] = 1
        sizes = self._effective * whole
        cases, sizes = (np.broadcast_to(values, ratio.shape) for values in (cases, sizes))
        return Moments(ratio, covariances, cases, sizes)

    @cached_property
    def _by_domain(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """The weight and the sampled units, by domain and pattern."""
        design, shape = self.sample.design, (self.domains.size, self._mass.shape[1])
        mass, units = (
            cross_tabulate(self.domains.of_row, self.patterns.of_row, each, shape)
            for each in (design.mass, sampled(self.sample))
        )
        return mass, units

    def described(
        self, found: Moments, top: np.ndarray, bottom: np.ndarray | None = None, items: slice | None = None
    ) -> Moments:
        """The ratios of these values (patterns, k), with what imputing adds, and with their reliability."""
        mass, units = self._by_domain

        def total(values: np.ndarray, table: sparse.csr_array = mass) -> np.ndarray:
            return table @ self.patterns.expected(values.astype(float, copy=False))

        below = np.ones((len(top), 1)) if bottom is None else bottom
        ratio, observations = np.nan_to_num(found.values), total(below > 0, units)
        squares = total(top * top) - 2 * ratio * total(top * below) + ratio**2 * total(below * below)
        squares = squares.clip(0) / np.maximum(total(below), 1e-100) ** 2
        found = self.with_imputation(found, top, bottom, items)
        return replace(found, simple=squares * total(below > 0), observations=observations)

    def blanks(self, items: slice) -> np.ndarray:
        """(domains, items): the share of the weight that gave no answer."""
        mass = self._by_domain[0]
        is_blank = self.patterns.is_blank[: mass.shape[1], items]
        return mass @ is_blank.astype(float) / np.maximum(mass.sum(axis=1), 1e-100)[:, None]

    @cached_property
    def _squared_mass(self) -> sparse.csr_array:
        """Σw² by domain and pattern. Members of a household with the same blanks are taken to share the
        answers that are missing too, so their weights are added before they are squared."""
        sample, domain, pattern = self.sample, self.domains.of_row, self.patterns.of_row
        together = sample.design.unit_mass
        if sample.household is not None:
            blanks = collapse(self.patterns.is_blank.view(np.int8))[1][pattern]
            members = collapse(np.array([domain, sample.household, blanks]).T)[1]
            together = np.bincount(members, sample.design.mass)[members]
        shape = self.domains.size, self._mass.shape[1]
        return cross_tabulate(domain, pattern, sample.design.mass * together, shape)

    @cached_property
    def _blank_shares(self) -> np.ndarray:
        """(domains, items)."""
        squares = self._squared_mass
        blanks = [squares @ blank[: squares.shape[1]] for blank in self.patterns.is_blank.T]
        return np.column_stack(blanks) / np.maximum(squares.sum(axis=1), 1e-300)[:, None]

    def with_imputation(
        self, found: Moments, top: np.ndarray, bottom: np.ndarray | None = None, items: slice | None = None
    ) -> Moments:
        """The ratios of these values (patterns, k), with the variance that imputing adds.

        Let W be the variance of the blanks given the answers, and f the share left blank: of `items`, or
        else of the item that a typical blank is in. The spread rows lack W, and estimating their chances
        from the others adds W/(1 − f).
        """
        if self.patterns.mixture is None:
            return found

        def spread(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            expected = self.patterns.expected
            left = expected(first)
            right = left if second is first else expected(second)
            return self._squared_mass @ (expected(first * second) - left * right)

        unknown, whole = spread(top, top), self.everyone
        if bottom is not None:
            ratio, whole = np.nan_to_num(found.values), self.weighted(bottom)
            unknown += ratio**2 * spread(bottom, bottom) - 2 * ratio * spread(top, bottom)
        blank, whole = self._blank_shares, self.domains.totals(whole)
        typical = (blank**2).sum(axis=1, keepdims=True) / np.maximum(blank.sum(axis=1, keepdims=True), 1e-300)
        answered = np.maximum(1 - (blank[:, items] if items else typical), 1e-6)
        added = unknown.clip(0) * (1 + 1 / answered) / np.where(whole > 0, whole, 1) ** 2
        covariances = found.covariances.copy()
        covariances[: self.domains.periods] += added.reshape(self.domains.periods, self.domains.groups, -1)
        return replace(found, covariances=covariances)

    def rates(
        self, grouping: Grouping, threshold: str, top: np.ndarray, values: np.ndarray, variances: np.ndarray
    ) -> Rates:
        """Means to be compared, with the totals by cell that they come from."""
        domains, mass = self.domains, self.everyone[:, 0]
        whole = np.maximum(domains.totals(mass), 1e-300)
        means = domains.totals(top) / whole
        scores = (top - means[domains.of_cell] * mass) / whole[domains.of_cell]
        rates = Rates(grouping, domains, threshold, values, variances, mass, scores)
        return replace(rates, household=self.sample.household, unstated=means)

    def shares(self, amount: np.ndarray, cases: np.ndarray) -> Moments:
        """Each group's part of its period's total."""
        domains = self.domains
        totals = domains.totals(amount)
        whole = totals.reshape(domains.periods, -1).sum(axis=1).repeat(domains.groups)[:, None]
        # Masses sum to the sampled units, so `whole` is about how many of those the total rests on.
        return Moments(*domains.shares(amount), cases, whole)


def _statistics(totals: Totals, scheme: Scheme, everyone: np.ndarray) -> Iterator[Batch]:
    patterns, weights = totals.patterns, np.array(scheme.weights, float)
    step = max(1, _BLOCK // max(len(totals.everyone), len(patterns.score)))
    blocks = [slice(start, start + step) for start in range(0, len(weights), step)]
    dimensions = list(dict.fromkeys(scheme.dimensions.values()))
    members = np.array([[scheme.dimensions[i] == name for name in dimensions] for i in scheme.items], float)
    by_dimension = sum(patterns.deprived[:, block] @ (members * weights[:, None])[block] for block in blocks)

    def keys(measure: str, cutoff: str | None, block: slice) -> list[Key]:
        return [(measure, cutoff, item, scheme.dimensions.get(item)) for item in scheme.items[block]]

    yield [("population_share", None, None, None)], totals.shares(totals.everyone, everyone)
    for block in blocks:
        deprived = patterns.deprived[:, block].astype(float)
        found = totals.ratios(totals.weighted(deprived), totals.everyone, totals.households(deprived))
        found = replace(totals.described(found, deprived, items=block), blanks=totals.blanks(block))
        yield keys("uncensored", None, block), found
    for cutoff, is_poor in zip(scheme.cutoffs, patterns.poor.T[:, :, None], strict=True):
        score = is_poor * patterns.score[:, None]
        values = np.hstack([np.ones_like(score), is_poor, score])
        sums, cases = np.hstack([totals.everyone, totals.weighted(values[:, 1:])]), totals.households(is_poor)
        # H = poor/all, A = scores/poor and M0 = scores/all.
        top, bottom, scores = [1, 2, 2], [0, 1, 0], sums[:, 2:]
        found = totals.ratios(sums[:, top], sums[:, bottom], cases)
        found = totals.described(found, values[:, top], values[:, bottom])
        yield [(measure, cutoff.text, None, None) for measure in HEADLINE], found
        yield [("poverty_share", cutoff.text, None, None)], totals.shares(scores, cases)
        for block in blocks:
            censored = (patterns.deprived[:, block] * is_poor).astype(float)
            by_cell, cases, weight = totals.weighted(censored), totals.households(censored), weights[block]
            found = totals.described(totals.ratios(by_cell, totals.everyone, cases), censored)
            found = replace(found, blanks=totals.blanks(block))
            yield keys("censored", cutoff.text, block), found
            absolute = replace(
                found,
                values=found.values * weight,
                covariances=found.covariances * weight**2,
                sizes=found.sizes / weight,
                simple=found.filled("simple") * weight**2,
            )
            yield keys("absolute_contribution", cutoff.text, block), absolute
            found = totals.ratios(by_cell * weight, scores, cases)
            found = replace(totals.described(found, censored * weight, score), blanks=absolute.blanks)
            yield keys("contribution", cutoff.text, block), found
        if dimensions:
            censored = by_dimension * is_poor
            found = totals.ratios(totals.weighted(censored), scores, totals.households(censored))
            found = totals.described(found, censored, score)
            yield [("dimension_contribution", cutoff.text, None, name) for name in dimensions], found


def _of_degrees(totals: Totals, scheme: Scheme, degrees: Degrees) -> Iterator[Batch]:
    if marks := degrees.marks(scheme, totals.patterns.deprived, totals.patterns.is_child):
        values = np.column_stack(list(marks.values())).astype(float)
        found = totals.ratios(totals.weighted(values), totals.everyone, totals.households(values))
        keys: list[Key] = [(name, cutoff.text, None, None) for name, cutoff in degrees.cutoffs.items()]
        yield keys, totals.described(found, values)


def _kinds(keys: list[Key]) -> Kinds:
    measures = np.array([key[0] for key in keys])
    return Kinds(
        pl.DataFrame(keys, _KEYS, orient="row"),
        is_share=np.ones(len(keys), bool),
        has_changes=np.isin(measures, [*HEADLINE, *DEGREES, "uncensored", "censored"]),
    )


def unasked_items(totals: Totals, scheme: Scheme) -> dict[str, np.ndarray]:
    """For each item with blanks, the domains in which nobody answered it."""
    return {
        item: totals.households(~blank[:, None])[:, 0] == 0
        for item, blank in zip(scheme.items, totals.patterns.is_blank.T, strict=True)
        if blank.any()
    }


def _blank_where_unasked(found: Moments, keys: pl.DataFrame, totals: Totals, scheme: Scheme) -> Moments:
    """A domain in which nobody answered an item has no rate for it, and none of poverty."""
    if not (unasked := unasked_items(totals, scheme)):
        return found
    values = found.values.copy()
    values[np.ix_(np.any([*unasked.values()], axis=0), keys["cutoff"].is_not_null().to_numpy())] = np.nan
    for item, domains in unasked.items():
        values[np.ix_(domains, keys["item"].eq_missing(item).to_numpy())] = np.nan
    return replace(found, values=values)


def _terms(patterns: Patterns, scheme: Scheme, degrees: Degrees) -> Terms:
    """What the figures add up, by pattern, as the rows gave their answers.

    A poor household's *excess* is the number of items, of the lightest kind, by which it passes the lowest
    poor score. H and A together give away its total: if 40 households lack 3 of 9 items and one lacks 5,
    that is 2, and shows that one or two households stand out.
    """
    terms, lightest = degrees.marks(scheme, patterns.deprived, patterns.is_child), float(min(scheme.weights))
    for cutoff, poor in zip(scheme.cutoffs, patterns.poor.T, strict=True):
        excess = ((patterns.score - patterns.score.min(initial=1, where=poor)) / lightest * poor).round(9)
        terms |= {f"poor {cutoff.text}": poor, f"excess {cutoff.text}": excess}
    for item, lacks in zip(scheme.items, patterns.deprived.view(bool).T, strict=True):
        terms |= {f"lacks {item}": lacks, f"censored {item}": lacks & patterns.poor[:, 0]}
    given = len(patterns.expected(patterns.score))
    return {name: values[:given] for name, values in terms.items()}


def adds_most(
    sample: Sample, patterns: Patterns, scheme: Scheme, *, weighted: bool = True
) -> list[str | None]:
    """Per period, the item that clearly adds most to M0 at the first cut-off, if one does: it beats every
    other in a two-sided test, as the poorest group must in `comparison`. Not `weighted`, it is the item that
    most of the poor lack."""
    domains = sample.domains(alike=patterns.of_row)
    totals = Totals(sample, domains, patterns)
    parts = patterns.deprived * patterns.poor[:, :1] * (np.array(scheme.weights, float) if weighted else 1.0)
    tops = domains.totals(totals.weighted(parts)).argmax(axis=1)
    found: list[str | None] = [None] * len(tops)
    for top in np.unique(tops):
        # Halved and raised by ½, a lead is a share.
        leads = (1 + parts[:, [top]] - np.delete(parts, top, axis=1)) / 2
        lead = totals.with_imputation(
            totals.ratios(totals.weighted(leads), totals.everyone, np.zeros(1)), leads
        )
        margins = domains.critical_values[:, None] * np.sqrt(lead.covariances[: len(tops), 0].clip(0))
        for period in np.flatnonzero((lead.values - 0.5 > margins + 1e-12).all(axis=1) & (tops == top)):
            found[period] = scheme.items[top]
    return found


def _headcounts(part: Tabulation, totals: Totals, scheme: Scheme, cutoff: int) -> Rates:
    column = np.flatnonzero(part.kinds.keys["measure"].to_numpy() == "H")[cutoff]
    values, variances = (
        part.found.values[:, column],
        part.found.covariances[: part.domains.periods, :, column],
    )
    poor = totals.weighted(totals.patterns.poor[:, cutoff])
    return totals.rates(part.grouping, scheme.cutoffs[cutoff].text, poor, values, variances.ravel())


def count_poor(
    sample: Sample, patterns: Patterns, scheme: Scheme, cutoff: int, grouping: Grouping, amounts: np.ndarray
) -> Counted:
    """The totals of amounts (rows, k) among the poor."""
    domains, poor = sample.domains(grouping), patterns.poor[:, [cutoff]].astype(float)
    by_cell = domains.cell_totals(patterns.expected(poor)[patterns.of_row] * amounts)
    values, covariances = domains.totals(by_cell), domains.covariances(by_cell)
    if patterns.is_blank.any():
        totals = Totals(sample, domains, patterns)
        nothing = Moments(values[:, :1], np.zeros_like(covariances[..., :1]), values, values)
        sizes = domains.totals(domains.cell_totals(amounts)).reshape(domains.periods, domains.groups, -1)
        covariances += totals.with_imputation(nothing, poor).covariances * sizes[domains.pairs].prod(axis=1)
        values[np.any([*unasked_items(totals, scheme).values()], axis=0)] = np.nan
    return domains, values, covariances


def counting_measures(
    sample: Sample, by_grouping: Sequence[Patterns], scheme: Scheme, degrees: Degrees
) -> Measured:
    """Each grouping has patterns of its own, which differ only in how blanks are filled."""
    check_size(sample, (3 * len(scheme.cutoffs) + 1) * (len(scheme.items) + 2))
    parts, rates = [], list[Callable[[], Rates]]()
    for done, (grouping, patterns) in enumerate(zip(sample.groupings, by_grouping, strict=True)):
        advance("Counting measures", done, len(sample.groupings))
        domains = sample.domains(grouping, patterns.of_row)
        totals = Totals(sample, domains, patterns)
        everyone = totals.households(np.ones((len(patterns.score), 1)))
        keys, found = zip(
            *_statistics(totals, scheme, everyone), *_of_degrees(totals, scheme, degrees), strict=True
        )
        kinds = _kinds([key for batch in keys for key in batch])
        estimates = _blank_where_unasked(Moments.joined(found), kinds.keys, totals, scheme)
        parts.append(Tabulation(sample, grouping, domains, everyone[:, 0], kinds, estimates))
        rates += [
            partial(_headcounts, parts[-1], totals, scheme, k) for k in range(len(scheme.cutoffs)) if done
        ]
    advance("Counting measures", len(parts), len(parts))
    return *tabulate(parts), _terms(by_grouping[0], scheme, degrees), rates
