"""The Sample that every analysis gets."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from hardship.compute.patterns import renumbered
from hardship.language import tr
from hardship.options import DisclosureOptions
from hardship.sample.groups import Grouping
from hardship.sample.keys import ROW, row_keys, stable_hashes, with_keys
from hardship.sample.roles import Roles
from hardship.sample.usage import Usage
from hardship.survey import Design, Domains
from hardship.survey.sampling import summing, within
from hardship.tables import Table
from hardship.tables.lineage import rows_name

NO_PERIOD, NO_WEIGHT = tr("with no period"), tr("with a weight of 0")
_NOTABLE_SHARE, _NOTABLE_HOUSEHOLDS = 0.02, 10


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows in use: their households, periods, groups and design, and an account of those left out."""

    roles: Roles
    index: np.ndarray
    """Each row's position in the table as it was read, `roles.table`."""
    design: Design
    household: np.ndarray | None
    """Per row, a code; None where each sampled unit is a household of its own."""
    period: np.ndarray
    """Per row, from zero; −1 where blank, until `leave_out` has been called."""
    times: list[str]
    years: np.ndarray | None
    groupings: list[Grouping]
    """Everyone first, then each `--by` column."""
    unit: str
    """What a row is about: households or persons."""
    noun: str
    """What the figures are shares of. It differs from `unit` under `--size`."""
    left_out: Mapping[str, float] = field(default_factory=dict)
    as_read: "Sample | None" = None
    """The sample before any row was left out, if any was."""

    def __len__(self) -> int:
        return len(self.index)

    @property
    def options(self) -> Any:
        """The analysis's options, with the roles that the rules or the data supplied."""
        return self.roles.options

    @property
    def source(self) -> str:
        """Equal for two samples whose `index` points into the same rows."""
        table = self.roles.table
        return rows_name(table.source, len(table)) + (
            "" if table.repeats is None else f", merged on {table.columns}"
        )

    @property
    def has_psus(self) -> bool:
        """Whether households were drawn in clusters, as `--psu` says or replicate weights may show. They are
        the design's `fold_units`."""
        return bool(self.roles.named.psu) or self.design.replicates is not None

    @cached_property
    def identity(self) -> np.ndarray:
        """Per row, a hash of its ids and period, or else of all its cells."""
        named, table = self.roles.named, self.roles.table
        ids = [*named.id, *named.household]
        return stable_hashes(table, {*ids, *filter(None, [named.time])} if ids else table.columns)[self.index]

    @cached_property
    def table(self) -> Table:
        whole = self.roles.table
        is_whole = len(self) == len(whole) and bool((self.index[1:] > self.index[:-1]).all())
        return whole if is_whole else whole.take(self.index)

    def take(self, rows: np.ndarray) -> Self:
        """Some rows, by position or by mask, as a sample of their own. Periods that they lack are gone."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        present, period = renumbered(self.period[rows])
        if len(present) and present[0] < 0:
            present, period = present[1:], period - 1
        return replace(
            self,
            index=self.index[rows],
            design=self.design.take(rows),
            household=None if self.household is None else self.household[rows],
            period=period,
            times=[self.times[t] for t in present],
            years=None if self.years is None else self.years[present],
            groupings=[grouping.take(rows) for grouping in self.groupings],
            left_out={},
            as_read=self if self.as_read is None else self.as_read,
        )

    def leave_out(self, reasons: Mapping[str, np.ndarray] | None = None) -> Self:
        """Drop the marked rows, and those without a period, counting each under its first reason.

        A reason is worded to follow a number: 'with a missing answer'. Rows with a weight of 0 stay in the
        design as PSUs that were drawn, unless a reason marks them or their whole period has no weight.
        """
        counts, kept, left_out = self.design.counts, np.ones(len(self), bool), dict(self.left_out)

        def drop(reason: str, marked: np.ndarray) -> None:
            if marked.any():
                left_out[reason] = left_out.get(reason, 0) + float(counts[marked & kept].sum())
                kept[marked] = False

        for reason, marked in ({NO_PERIOD: self.period < 0} | dict(reasons or {})).items():
            drop(reason, marked)
        if not self.design.units.all():
            weighted = np.bincount(self.period[kept], self.design.units[kept], len(self.times)) > 0
            drop(NO_WEIGHT, ~weighted[self.period])
        found = self if kept.all() else replace(self.take(kept), left_out=left_out)
        if found.design.lonely_psu == "error" and found.design.replicates is None and len(found):
            found.design.scales(found.design.psus_per_stratum)
        return found

    @cached_property
    def usage(self) -> Usage:
        design, table = self.design, self.roles.table
        left_out = {**table.left_out, **self.left_out}
        used = float(design.units.sum())
        left_out[NO_WEIGHT] = left_out.get(NO_WEIGHT, 0) + float(design.counts.sum()) - used
        features = {
            "weights": bool(self.roles.named.weight),
            "strata": design.is_stratified,
            "clusters": design.is_clustered and bool(self.roles.named.psu),
            "replicate weights": design.replicates is not None,
            "finite population": design.correction is not None,
            "calibration": bool(self.roles.margins),
        }
        return Usage(
            used,
            {reason: count for reason, count in left_out.items() if count},
            "rows"
            if len(self.times) > 1 or (self.household is not None and self.unit != "persons")
            else self.unit,
            table.skipped,
            households=None if self.household is None else float(self.households()[0]),
            noun=self.noun,
            design=[name for name, holds in features.items() if holds],
            notes=[*getattr(table, "notes", ()), *self.roles.notes],
        )

    def domains(self, grouping: Grouping | None = None, alike: np.ndarray | None = None) -> Domains:
        """The groups of a grouping, or everyone, in each period."""
        codes, groups = (None, 1) if grouping is None else (grouping.codes, len(grouping.names))
        return self.design.domains(codes, groups, self.period, len(self.times), alike)

    def holders(self, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's position among the distinct pairs of a group and a household, and each pair's group."""
        assert self.household is not None
        return within(group, self.household)

    def households(
        self, marked: np.ndarray | None = None, group: np.ndarray | None = None, groups: int = 1
    ) -> np.ndarray:
        """How many households with any weight have a marked row, in each group.

        `marked` (rows) gives (groups), and (rows, k) gives (groups, k). By default all rows are marked.
        """
        group = np.zeros(len(self), np.intp) if group is None else group
        marked = np.ones(len(self), bool) if marked is None else marked
        if self.household is None:
            return summing(group, groups, self.design.units) @ marked
        holder, of_holder = self.holders(group)
        return summing(of_holder, groups) @ (summing(holder, len(of_holder), self.design.units) @ marked > 0)

    def set_apart(self, x: np.ndarray) -> np.ndarray:
        """Per column of `x` (rows, k), the households that its effect rests on: where most share one value,
        those that have another. NaN is no value."""
        usual = (np.nanmin, np.nanmedian, np.nanmax)
        return np.min([self.households((x != find(x, axis=0)) & ~np.isnan(x))[0] for find in usual], axis=0)

    def effective_households(
        self, marked: np.ndarray | None = None, group: np.ndarray | None = None, groups: int = 1
    ) -> np.ndarray:
        """Kish's (Σw)²/Σw² over the households' marked rows, shaped as in `households`.

        It bounds a share of 0: members share their answers, so 200 families of four are 200 trials, not 800.
        """
        design, group = self.design, np.zeros(len(self), np.intp) if group is None else group
        marked = np.ones(len(self), bool) if marked is None else marked
        if self.household is None:
            squares = summing(group, groups, design.mass * design.unit_mass) @ marked
        else:
            holder, of_holder = self.holders(group)
            squares = (
                summing(of_holder, groups) @ (summing(holder, len(of_holder), design.mass) @ marked) ** 2
            )
        return (summing(group, groups, design.mass) @ marked) ** 2 / np.maximum(squares, 1e-300)

    def top_two_share(
        self, amounts: np.ndarray, group: np.ndarray | None = None, groups: int = 1
    ) -> np.ndarray:
        """Per group, the part of the total of absolute amounts that its two largest households hold."""
        group = np.zeros(len(self), np.intp) if group is None else group
        held, copies = np.abs(amounts) * (self.design.units > 0), self.design.counts
        if self.household is not None:
            holder, group = self.holders(group)
            held, copies = np.bincount(holder, held * copies), np.ones(len(group))
        twice = pl.DataFrame(
            {"group": np.append(group, group[copies > 1]), "held": np.append(held, held[copies > 1])}
        )
        largest, shares = twice.group_by("group").agg(pl.col("held").top_k(2).sum()), np.zeros(groups)
        shares[largest["group"]] = largest["held"]
        return shares / np.maximum(np.bincount(group, held * copies, groups), 1e-300)

    def _households_in(self, grouping: Grouping, by_period: bool = True) -> np.ndarray:
        groups, periods = len(grouping.names), len(self.times) if by_period else 1
        domain = np.clip(self.period, 0, periods - 1).astype(np.intp) * groups + grouping.codes
        return self.households(self.period >= 0, domain, groups * periods).reshape(-1, groups)

    def pooled(self, grouping: Grouping, policy: DisclosureOptions, *, by_period: bool = True) -> Grouping:
        """The grouping for share/, with the groups that are too small to show pooled; itself if none is."""
        # Decided on the rows as read, so that analyses which leave out different rows pool alike.
        whole = self if self.as_read is None else self.as_read
        for again in whole.groupings:
            if (again.column, again.names) == (grouping.column, grouping.names):
                return grouping.pooled(whole._households_in(again, by_period), policy)
        return grouping.pooled(self._households_in(grouping, by_period), policy)

    def changed_coverage(self, earlier: int, later: int) -> list[Grouping]:
        """The groupings, a pooled file's countries among them, with groups that one of two periods lacks.

        The difference between such periods is no trend. Groups too small to matter are ignored, as are
        blanks.
        """
        changed = []
        for grouping in (
            *self.groupings[1:],
            *(Grouping.read(self.table, name) for name in self.roles.within),
        ):
            known, groups = len(grouping.values), len(grouping.names)
            households = self._households_in(grouping)[[earlier, later], :known]
            mass = [
                np.bincount(grouping.codes, self.design.mass * (self.period == t), groups)
                for t in (earlier, later)
            ]
            alone = (
                (households[::-1] == 0) & (households >= _NOTABLE_HOUSEHOLDS) & households.any(axis=1).all()
            )
            shares = (np.array(mass)[:, :known] * alone).sum(axis=1) / np.maximum(
                np.sum(mass, axis=1), 1e-300
            )
            changed += [grouping] * bool((shares > _NOTABLE_SHARE).any())
        return list({grouping.column: grouping for grouping in changed}.values())

    @cached_property
    def keys(self) -> pl.DataFrame:
        """What identifies each row of the table as it was read, left out or not."""
        named = self.roles.named
        ids = [*named.id, *named.household]
        keys = row_keys(self.roles.table, [*ids, *filter(None, [named.time] if ids else [])])
        # A household alone does not tell its rows apart.
        return keys if named.id or not ids or ROW in keys.columns else keys.with_row_index(ROW, 1)

    def rows(self, columns: pl.DataFrame | Mapping[str, Any]) -> pl.DataFrame:
        """A table for private/rows.csv, in the file's order, from a value for each row in use. Rows that were
        left out get blanks."""
        data = columns if isinstance(columns, pl.DataFrame) else pl.DataFrame(dict(columns), nan_to_null=True)
        if self.table is not self.roles.table:
            place = pl.repeat(None, self.keys.height, dtype=pl.UInt32, eager=True)
            data = data.select(pl.all().gather(place.scatter(self.index, np.arange(len(self)))))
        return with_keys(self.keys, data)
