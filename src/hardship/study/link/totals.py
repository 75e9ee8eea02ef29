"""Records summed by household and period."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from hardship.errors import check_limit
from hardship.study.link.options import Register, Summary

MOST_CELLS = 2_000_000_000


def by_period(edges: np.ndarray, first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For spells within the window: the spell and the period of each pair that overlaps."""
    if len(edges) == 2:
        return np.arange(len(first)), np.zeros(len(first), np.intp)
    earliest, latest = (np.searchsorted(edges, days, side="right") - 1 for days in (first, last))
    spans = latest - earliest + 1
    spell = np.repeat(np.arange(len(first)), spans)
    return spell, earliest[spell] + np.arange(len(spell)) - np.repeat(np.cumsum(spans) - spans, spans)


@dataclass
class Totals:
    """One register's summaries, per service, as flat arrays over (household, period)."""

    options: Register
    households: int
    edges: np.ndarray
    """The first day of each period, then the day after the last."""
    arrays: dict[tuple[int, str], np.ndarray] = field(default_factory=dict)

    def _array(self, service: int, summary: str) -> np.ndarray:
        if (service, summary) not in self.arrays:
            size = self.households * (len(self.edges) - 1)
            check_limit(
                "cells in the linked table",
                size * (len(self.arrays) + 1),
                MOST_CELLS,
                "Use longer periods or fewer services.",
            )
            dtype = np.int32 if summary in ("count", "days") else np.float64
            self.arrays[service, summary] = (
                np.full(size, -np.inf) if summary == "max" else np.zeros(size, dtype)
            )
        return self.arrays[service, summary]

    def add(self, matched: pl.DataFrame) -> None:
        # A long spell becomes a row per period, so take fewer at a time.
        step = max(1, 4_000_000 // (1 if self.options.date else len(self.edges)))
        for part in matched.iter_slices(step):
            services = part.partition_by("service", as_dict=True) if self.options.split else {(0,): part}
            for (service,), records in services.items():
                self._add(service, {cells.name: cells.to_numpy() for cells in records})

    def _add(self, service: int, records: dict[str, np.ndarray]) -> None:
        summaries, periods = self.options.summary, len(self.edges) - 1
        if self.options.date:
            period = by_period(self.edges, records["first"], records["first"])[1]
            new = days = np.ones(len(records["first"]), np.int32)
        else:
            first, last = (
                np.maximum(records["first"], records["start"]),
                np.minimum(records["last"], records["end"]),
            )
            record, period = by_period(self.edges, first, last)
            records = {name: values[record] for name, values in records.items()}
            days = np.minimum(last[record] + 1, self.edges[period + 1]) - np.maximum(
                first[record], self.edges[period]
            )
            new = (records["previous"] < np.maximum(records["first"], self.edges[period])).astype(np.int32)
        cell = records["household"].astype(np.intp) * periods + period
        np.add.at(self._array(service, "count"), cell, new)
        if "days" in summaries:
            np.add.at(self._array(service, "days"), cell, days.astype(np.int32))
        # A missing amount makes the household's sum and maximum unknown.
        with np.errstate(invalid="ignore"):
            if "sum" in summaries:
                spread = self.options.spell_amount == "spread" and self.options.start
                part = days / (records["last"] - records["first"] + 1) if spread else new
                np.add.at(self._array(service, "sum"), cell, records["value"] * part)
            if "max" in summaries:
                np.maximum.at(self._array(service, "max"), cell, records["value"])

    def records_outside(self, rows: np.ndarray) -> int:
        counts = (array for (_, summary), array in self.arrays.items() if summary == "count")
        return sum(int(array.sum() - array[rows].sum()) for array in counts)

    def column(self, service: int, summary: Summary, rows: np.ndarray, observable: np.ndarray) -> pl.Series:
        """A summary for some cells. Where there is no record it is zero or null, as `absence` says."""
        found = self._array(service, "count")[rows] > 0
        values = (
            found.astype(np.int8)
            if summary == "any"
            else np.where(found, self._array(service, summary)[rows], 0)
        )
        # Records arrive in no fixed order, which would show in a sum's last digits.
        values = values.round(6) if summary == "sum" else values
        known = found if self.options.absence == "unknown" else observable
        return pl.select(pl.when(pl.Series(known)).then(pl.Series(values, nan_to_null=True))).to_series()
