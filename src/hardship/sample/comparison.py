"""Whether a group is clearly poorer than everyone, and the poorest clearly poorer than the next.

Some group is always poorest in a sample, so an ordinary test of it would find too much.

- *Poorer than everyone* is a one-sided t test of each group, at 5% over the number of groups (Bonferroni).
- *Poorer than the next* holds if the poorest group beats every other in a two-sided test at 5%. That needs no
  correction for their number: more groups make it harder to pass, not easier.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse, special

from hardship.sample.groups import POOL, UNKNOWN, Grouping
from hardship.survey import Domains
from hardship.survey.intervals import student
from hardship.survey.significance import LEVEL

VERDICTS = ("poorer_than_next", "poorer_than_everyone")


@dataclass(frozen=True)
class Rates:
    """One poverty rate in every group and period of a grouping."""

    grouping: Grouping
    domains: Domains
    threshold: str
    """The cut-off or line."""
    values: np.ndarray
    variances: np.ndarray
    """Both per domain."""
    mass: np.ndarray
    scores: np.ndarray
    """Both per cell."""
    slopes: np.ndarray | None = None
    median: np.ndarray | None = None
    """For an estimated line: each rate's derivative in its period's median, and the median's scores by cell.
    Where rates move with m medians of any periods, they are (domains, m) and (cells, m)."""
    household: np.ndarray | None = None
    """Per row, where households have several."""
    unstated: np.ndarray | None = None
    """Per domain, what it counts for in everyone's rate where it has people but no value of its own."""

    @cached_property
    def simple_covariances(self) -> list[sparse.csr_array]:
        """Of the rates (domains, domains) in a simple sample with a variance of 1: if all rows are
        independent, and if the members of a household are all alike. Men and women who share their households
        differ far less by chance than two separate samples do."""
        domains, sizes = self.domains, self.domains.effective_sizes
        found = [sparse.diags_array(1 / np.where(sizes > 0, sizes, np.inf), format="csr")]
        if self.household is not None:
            domain, mass = domains.of_row, domains.design.mass
            shares = mass / np.maximum(np.bincount(domain, mass), 1e-300)[domain]
            home = self.household.astype(np.intp) * domains.periods + domain // domains.groups
            by_home = sparse.csr_array((shares, (home, domain)), (home.max() + 1, domains.size))
            found.append((by_home.T @ by_home).tocsr())
        return found

    def _least_variance(self, mixture: np.ndarray) -> np.ndarray:
        """The lower of those for each rate less a `mixture` (periods, groups) of its period's rates."""
        variances = []
        for covariance in self.simple_covariances:
            own, shared = map(self._by_period, (covariance.diagonal(), covariance @ mixture.ravel()))
            variances.append(own - 2 * shared + (mixture * shared).sum(axis=1, keepdims=True))
        return np.min(variances, axis=0)

    def _by_period(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(self.domains.periods, self.domains.groups, *values.shape[1:])

    def _variance(self, slopes: np.ndarray | float, common: np.ndarray | None) -> np.ndarray:
        """Of each rate's own error plus `slopes` times that of one figure for the whole period."""
        domains = self.domains
        slopes = np.broadcast_to(slopes, (domains.periods, domains.groups))
        return domains.covariances(self.scores[:, None], slopes, common)[: domains.periods, :, 0]

    def _less(self, scores: np.ndarray, slope: np.ndarray) -> np.ndarray:
        """The variance of each rate less another of its period, which has these scores and that slope."""
        variance, domains = self._variance(-1, scores), self.domains
        if self.slopes is None or self.median is None:
            return variance
        gap = self._by_period(self.slopes) - slope
        if self.median.ndim == 2:
            width, period = self.median.shape[1], domains.of_cell // domains.groups
            others = np.column_stack([self.median, *(scores * (period == t) for t in range(domains.periods))])
            own, among = domains.against(self.scores[:, None], others)
            shared = self._by_period(own[:, 0, :width]) - among[width:, None, :width]
            return variance + (gap * (2 * shared + gap @ among[:width, :width])).sum(axis=2)
        own = self._variance(0, None)
        # Twice the covariance of the other rate's own error with the median's.
        shared = self._variance(1, self.median + scores) + own
        shared -= self._variance(1, self.median) + self._variance(1, scores)
        return variance + self._variance(gap, self.median) - own - gap * shared

    def verdicts(self) -> tuple[np.ndarray, np.ndarray]:
        """`VERDICTS`, each (periods, groups). A group without a rate or an error passes no test, and none
        beats it."""
        domains, by_period = self.domains, self._by_period
        period, group = np.divmod(domains.of_cell, domains.groups)
        rate, mass = by_period(self.values), by_period(domains.totals(self.mass))
        size, freedom = by_period(domains.effective_sizes), by_period(domains.degrees_of_freedom)
        slopes = by_period(np.zeros(domains.size) if self.slopes is None else self.slopes)
        is_named = ~np.isin(self.grouping.names, [UNKNOWN, POOL])
        competes = ~np.isnan(rate) & is_named
        # What few PSUs, imputing and heaps add to a rate's linearised variance.
        own = by_period(self.variances * (domains.critical_values / student(domains.degrees_of_freedom)) ** 2)
        has_many = slopes.ndim > 2
        linearised = (
            self._less(0 * self.scores, 0 * slopes) if has_many else self._variance(slopes, self.median)
        )
        added = np.maximum(own - linearised, 0)

        share = mass / mass.sum(axis=1, keepdims=True)
        known = np.where(np.isnan(rate), 0 if self.unstated is None else by_period(self.unstated), rate)
        overall = (share * known).sum(axis=1, keepdims=True)
        scores = share[period, group] * self.scores
        scores += (known - overall)[period, group] * self.mass / mass.sum(axis=1)[period]
        variance = (
            self._less(scores, np.einsum("tg,tg...->t...", share, slopes)[:, None]) + added * (1 - share) ** 2
        )
        # A rate near 0 or 1 has a tiny error of its own. Under the hypothesis it has everyone's spread.
        plain = overall * (1 - overall) * self._least_variance(share)
        level = LEVEL / np.maximum(competes.sum(axis=1, keepdims=True), 2)
        margin = -special.stdtrit(np.maximum(freedom, 1), level) * np.sqrt(np.maximum(variance, plain))
        above_everyone = competes & (rate - overall > margin + 1e-12)

        top = np.where(competes, rate, -1).argmax(axis=1, keepdims=True)
        is_top = np.arange(domains.groups) == top

        def of_top(values: np.ndarray) -> np.ndarray:
            return values[np.arange(domains.periods)[:, None], top]

        variance = self._less(self.scores * is_top[period, group], of_top(slopes)) + added + of_top(added)
        pooled = (rate * size + of_top(rate * size)) / (size + of_top(size))
        plain = pooled * (1 - pooled) * self._least_variance(is_top * 1.0)
        spread = np.maximum(own, 1e-12)
        welch = (spread + of_top(spread)) ** 2 / (spread**2 / freedom + of_top(spread**2 / freedom))
        # Groups that share their PSUs have no more degrees of freedom than the whole design.
        welch = np.minimum(welch, domains.design.degrees_of_freedom)
        beaten = of_top(rate) - rate > student(welch) * np.sqrt(np.maximum(variance, plain)) + 1e-12
        rivals = is_named & (mass > 0) & ~is_top
        wins = (beaten | ~rivals).all(axis=1, keepdims=True) & rivals.any(axis=1, keepdims=True)
        return is_top & wins, above_everyone


def with_verdicts(
    data: pl.DataFrame, rates: Sequence[Callable[[], Rates]], times: list[str], threshold: str
) -> pl.DataFrame:
    """Add `VERDICTS` to a table with the columns by, group, time and `threshold`."""
    parts = []
    for each in (give() for give in rates):
        with np.errstate(all="ignore"):
            verdicts = dict(zip(VERDICTS, map(np.ravel, each.verdicts()), strict=True))
        names = each.grouping.names
        keys = {"by": each.grouping.column, "group": names * len(times), "time": np.repeat(times, len(names))}
        parts.append(pl.DataFrame(keys | {threshold: each.threshold} | verdicts))
    return data.join(pl.concat(parts), ["by", "group", "time", threshold], "left", maintain_order="left")
