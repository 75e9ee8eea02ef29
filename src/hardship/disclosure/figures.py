"""From the `Cell` guards of an analysis's sheets to the cells that each figure gives away, and the primary
rules."""

import zlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import polars as pl

from hardship.compute.patterns import collapse
from hardship.compute.threads import single_threaded
from hardship.disclosure.guards import Cell, Name, covered_rows, evidence
from hardship.disclosure.precision import exact_rows
from hardship.disclosure.rows import Population, Rows, Tally
from hardship.disclosure.sheet import Sheet
from hardship.options import DisclosureOptions
from hardship.sample import ALL, Sample
from hardship.sample.keys import stable_hashes
from hardship.tables.lineage import blocks_of, located
from hardship.tables.spelling import fold

EVERYONE = 0
"""The mark of every row."""

_FIGURES = pl.Schema(
    {
        "figure": int,
        "table": str,
        "guard": int,
        "columns": str,
        "population": int,
        "row": int,
        "rank": float,
        "label": str,
        **dict.fromkeys(["partition", "group", "part", "whole"], int),
        **dict.fromkeys(["is_left_out", "is_size", "is_share", "is_exact"], bool),
    }
)


class Role(IntEnum):
    """What a cell is to a figure, in the order in which they are offered."""

    WHOLE = 0
    PART = 1
    FURTHER = 2
    AMOUNT = 3


@dataclass(frozen=True)
class Declaration:
    """All that the protection needs of one analysis. It holds arrays alone, so that it can be stored."""

    populations: list[Population]
    figures: pl.DataFrame
    """A row for each guard in each row of each sheet: `table`, `guard`, `row`, `rank`, `label`, `columns`;
    its `population`, `partition` and `group`; the marks `part` and `whole`; the evidence `households`,
    `others`, `out_of` and `top_two_share`; whether it `passes` the primary rules; whether its row
    `is_left_out`; and whether it is a group's size (`is_size`), perhaps as a fraction (`is_share`)."""
    cells: pl.DataFrame
    """What each `figure` gives away: a `role`, and a `mark` or an amount."""


def _texts(data: pl.DataFrame, given: Sequence[Name | None]) -> list[list[str | None]]:
    """Each name for every row. One query for all saves most of their time."""
    asked = {f"\0{at}": one.cast(pl.String) for at, one in enumerate(given) if isinstance(one, pl.Expr)}
    found = data.with_columns(**asked) if asked else data
    return [
        found[f"\0{at}"].to_list() if isinstance(one, pl.Expr) else [one] * data.height
        for at, one in enumerate(given)
    ]


class _Used:
    """The partitions, marks and amounts of one `Rows` that figures use, numbered as they come."""

    def __init__(self, rows: Rows, number: int):
        self.rows, self.number = rows, number
        self.partitions: dict[tuple[str, bool], int] = {}
        self.marks: dict[str | None, int] = {None: EVERYONE}
        self.amounts: dict[str, int] = {}
        self._groups = {
            by: {name: code for code, name in enumerate(g.names)} for by, g in rows.groupings.items()
        }
        self._periods = {time: code for code, time in enumerate(rows.sample.times)}

    def place(self, by: str, group: str, time: str | None) -> tuple[int, int]:
        is_timed, groups = time is not None and len(self._periods) > 1, self._groups[by]
        period = self._periods[time or ""] if is_timed else 0
        return _number(self.partitions, (by, is_timed)), period * len(groups) + groups[group]

    def population(self) -> Population:
        rows, sample = self.rows, self.rows.sample
        kept = slice(None) if sample.design.units.all() else sample.design.units > 0
        pattern = np.arange(len(sample)) if rows.pattern is None else rows.pattern
        marks = [rows.marks[name] for name in self.marks if name is not None]
        marks = [mark if mark.dtype == bool else mark.astype(float) for mark in marks]
        if not marks:
            pattern = np.zeros(len(sample), np.intp)
        elif all(mark.dtype == bool for mark in marks):
            distinct, alike = collapse(np.array(marks).view(np.int8).T)
            marks, pattern = list(np.ascontiguousarray(distinct.T, bool)), alike[pattern]
        partitions = [
            rows.groupings[by].codes + sample.period * (len(self._groups[by]) * is_timed)
            for by, is_timed in self.partitions
        ]
        table, files, place = sample.roles.table, list[str](), None
        if table.blocks and table.repeats is None:
            files, place = located(blocks_of(table.blocks, table.source, len(table)), sample.index[kept])
        has_ids = bool(sample.roles.named.id or sample.roles.named.household)
        # Probabilities add up only among themselves.
        kind = ", expected" * rows.expected
        return Population(
            sample.source + kind,
            sample.index[kept],
            sample.identity[kept],
            has_ids,
            sample.roles.table.repeats is not None,
            sample.design.units[kept],
            None if sample.household is None else sample.household[kept],
            [codes[kept] for codes in partitions],
            pattern[kept],
            [np.ones(len(marks[0]) if marks else 1, bool), *marks],
            [rows.amounts[name][kept].astype(float, copy=False) for name in self.amounts],
            rows.expected,
            [file + kind for file in files],
            place,
            _homes(sample)[kept] if has_ids and table.repeats is None else None,
            [
                keys[sample.index[kept]]
                for keys in table.joined
                if len(keys) == len(table) and table.repeats is None
            ],
        )


def _homes(sample: Sample) -> np.ndarray:
    named = sample.roles.named
    columns = {*(named.household or named.id), *filter(None, [named.time])}
    is_same = columns.issuperset(named.id)
    hashes = sample.identity if is_same else stable_hashes(sample.roles.table, columns)[sample.index]
    return hashes ^ np.uint64(zlib.crc32(" ".join(sorted(map(fold, columns))).encode()))


def _left_out(samples: Sequence[Sample]) -> list[Population]:
    """The members whom an analysis left out, since a chapter on their households counts them."""
    found = []
    for whole, sample in {own.as_read: own for own in reversed(samples)}.items():
        if whole is not None and whole.household is not None and len(whole) > len(sample):
            found.append(_Used(Rows.of(whole.take(~np.isin(whole.index, sample.index))), -1).population())
    return found


def _number(seen: dict, key: Hashable) -> int:
    return seen.setdefault(key, len(seen))


def _alike(keys: np.ndarray) -> list[np.ndarray]:
    """The positions of each value."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []


def _with_evidence(
    figures: pl.DataFrame, cells: pl.DataFrame, populations: list[Population], policy: DisclosureOptions
) -> pl.DataFrame:
    found, least = np.zeros((5, figures.height)), policy.min_households
    held = np.full(figures.height, np.inf)
    amounts = cells.filter(role=Role.AMOUNT).join(figures, on="figure")
    for (number, partition), own in figures.group_by("population", "partition"):
        rows = populations[number]
        codes = rows.partitions[partition]
        if not len(codes):
            continue
        groups = max(int(codes.max()), int(own["group"].to_numpy().max())) + 1
        tally = Tally(codes, groups, rows.pattern, rows.units, rows.household)
        found[4, own["figure"]] = tally.marks(rows.marks[EVERYONE])[0][own["group"]]
        figure, group, part, whole = own.select("figure", "group", "part", "whole").to_numpy().T
        for at in _alike(part * len(rows.marks) + whole):
            inside, outer = rows.marks[part[at[0]]], rows.marks[whole[at[0]]]
            is_plain = inside.dtype == outer.dtype == bool
            rest = outer & ~inside if is_plain else np.maximum(1.0 * outer - inside, 0)
            counted = tally.marks(np.array([inside, rest, outer]), rows.expected)[0]
            found[:3, figure[at]] = counted[:, group[at]]
        own = amounts.filter(population=number, partition=partition)
        figure, group, mark = own.select("figure", "group", "mark").to_numpy().T
        for at in _alike(mark):
            holders, totals, top_two = tally.amounts(rows.amounts[mark[at[0]]][None])[:, 0, group[at]]
            np.maximum.at(found[3], figure[at], top_two / np.maximum(totals, 1e-300))
            np.minimum.at(held, figure[at], holders)
    households, others, out_of, top_two_share, in_group = found
    is_rate = (figures["part"] != figures["whole"]).to_numpy()
    passes = (households >= least) & (~is_rate | (others >= least)) & (held >= least)
    return figures.with_columns(
        households=households,
        others=np.where(is_rate, others, np.nan),
        out_of=out_of,
        is_left_out=pl.col("is_left_out") & pl.Series(in_group < least),
        top_two_share=np.where(np.isfinite(held), top_two_share, np.nan),
        passes=passes & (top_two_share <= policy.dominance),
    )


def _given_away(part: int, whole: int, others: list[tuple[Role, int]]) -> list[tuple[Role, int]]:
    if part != whole:
        return [(Role.WHOLE, whole), (Role.PART, part), *others]
    # A figure with nothing else to say is the size of its group.
    return [(Role.WHOLE, whole), *others] if others else [(Role.PART, part)]


@single_threaded()
def declare(sheets: Sequence[Sheet], policy: DisclosureOptions) -> Declaration:
    used: dict[Rows, _Used] = {}
    figures: list[tuple] = []
    cells: list[tuple[int, int, int]] = []
    for sheet in sheets:
        data = sheet.data
        for index, guard in enumerate(sheet.guards):
            if not isinstance(guard, Cell) or data.is_empty():
                continue
            own = used[guard.rows] = used.get(guard.rows) or _Used(guard.rows, len(used))
            names = (guard.by, guard.group, guard.time, guard.of, guard.among, *guard.also, *guard.amounts)
            by, group, time, of, among, *rest = _texts(data, names)
            further, amounts = rest[: len(guard.also)], rest[len(guard.also) :]
            ranks, labels = evidence(data, guard.rank).tolist(), sheet.labels.to_list()
            has_fractions = any(data.schema[column].is_float() for column in guard.columns)
            # A study puts its analysis's name before the table's.
            tables = sheet.name, *(name for name in policy.exact if name.endswith(f"_{sheet.name}"))
            asked = [exact_rows(data, tables, column, policy) for column in guard.columns]
            is_exact = np.logical_or.reduce([np.zeros(data.height, bool), *asked]).tolist()
            about = sheet.name, index, " ".join(guard.columns), own.number
            for row in np.flatnonzero(covered_rows(data, guard)).tolist():
                figure, whole = len(figures), _number(own.marks, among[row])
                part = whole if of[row] is None else _number(own.marks, of[row])
                others = [(Role.FURTHER, _number(own.marks, texts[row])) for texts in further if texts[row]]
                others += [(Role.AMOUNT, _number(own.amounts, texts[row])) for texts in amounts if texts[row]]
                cells += [(figure, int(role), mark) for role, mark in _given_away(part, whole, others)]
                is_named, is_size = by[row] != ALL or time[row] is not None, part == EVERYONE and not others
                place = own.place(by[row] or "", group[row] or "", time[row])
                flags = is_named, is_size, is_size and has_fractions, is_exact[row]
                figures.append((figure, *about, row, ranks[row], labels[row], *place, part, whole, *flags))
    listed = pl.DataFrame(figures, _FIGURES, orient="row")
    given_away = pl.DataFrame(cells, dict.fromkeys(["figure", "role", "mark"], pl.Int64), orient="row")
    populations = [own.population() for own in used.values()]
    populations += _left_out([rows.sample for rows in used if not rows.expected])
    return Declaration(populations, _with_evidence(listed, given_away, populations, policy), given_away)
