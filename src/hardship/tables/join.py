"""Each row of one table beside the row of another that has its key, as a person beside their household."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal

import numpy as np
import polars as pl

from hardship.errors import InputError, listing, plural
from hardship.language import tr
from hardship.tables.categories import identifiers
from hardship.tables.lineage import blocks_of, kept, line_keys, located
from hardship.tables.matching import Matching
from hardship.tables.on_demand import combined, note, part_of, pass_on, spellings, uncoded, with_shared_mark
from hardship.tables.spelling import fold
from hardship.tables.stack import check_codes
from hardship.tables.table import Table

NO_MATCH = tr("with no match in a joined file")
_ROW = "row"


@dataclass(frozen=True)
class Aligned:
    """For each of some tables, the row that goes with each row of the whole; null if there is none."""

    rows: Sequence[pl.Series]
    height: int
    """Of the first table, whose rows the whole has in their order."""
    left_out: Mapping[str, int]
    notes: Sequence[str] = field(default_factory=list)


def key_cells(table: Table, columns: Sequence[str]) -> Table:
    columns = [table.find(column) for column in columns]
    return replace(uncoded(table), stored=part_of(table, columns), columns=columns, value_labels={})


def _keys(table: Table, columns: Sequence[str]) -> Table:
    """A key such as 7.10 stays as it is spelled, since the other file may hold a 7.1 as well."""
    keys = key_cells(table, columns)
    dotted = [cells.name for cells in keys.cells if cells.dtype.is_float() and (cells % 1 != 0).any()]
    spelled = uncoded(table).select(dotted).cleaned(dotted) if dotted else []
    return replace(keys, stored=keys.cells.with_columns(spelled))


def quoted_keys(keys: Table, where: pl.Series) -> str:
    """Some offending keys for a message, under the names of their columns."""
    cells = [keys.cells.get_column(column).cast(pl.String).fill_null("blank") for column in keys.columns]
    joined = pl.select(pl.concat_str(cells, separator=" / ").str.replace_all(r"\.0\b", "")).to_series()
    return f"{' / '.join(keys.columns)} = {keys.tally(joined, where)}"


def _codes(left: Table, right: Table) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Both tables' keys in the form in which they are compared."""
    ours, theirs = {}, {}
    for number, (column, other) in enumerate(zip(left.columns, right.columns, strict=True)):
        matching = Matching.of(identifiers(right, other, blanks=True).drop_nulls().unique())
        ours[str(number)], theirs[str(number)] = matching.keys(left, column), matching.keys(right, other)
    return pl.DataFrame(ours), pl.DataFrame(theirs)


def check_unique(keys: Table, remedy: str, codes: pl.DataFrame | None = None) -> None:
    codes = keys.cells if codes is None else codes
    is_filled = codes.select(pl.all_horizontal(pl.all().is_not_null())).to_series()
    if (repeated := codes.is_duplicated() & is_filled).any():
        raise InputError(f"{keys.source} repeats a key: {quoted_keys(keys, repeated)}. {remedy}")


def look_up(left: Table, right: Table, remedy: str) -> pl.Series:
    """For each row of the keys `left`, the row of the keys `right` that equals it. A blank equals none."""
    ours, theirs = _codes(left, right)
    check_unique(right, remedy, theirs)
    return ours.join(theirs.with_row_index(_ROW), ours.columns, "left", maintain_order="left")[_ROW]


def unreferenced(rows: pl.Series, height: int) -> pl.Series:
    """Per row of a table, whether none of `rows` points to it."""
    return pl.repeat(True, height, eager=True).scatter(rows.drop_nulls(), False)


def _differ(cells: pl.Series, other: pl.Series) -> pl.Series:
    """Where both are filled, and not with the same value."""
    numbers = [each.cast(pl.Float64, strict=False) for each in (cells, other) if not each.dtype.is_temporal()]
    if [each.count() for each in numbers] == [cells.count(), other.count()]:
        # One file may hold in single precision what the other holds in double.
        digits = 1e-6 * (pl.Float32 in (cells.dtype, other.dtype))
        return ((numbers[0] - numbers[1]).abs() > digits * numbers[0].abs()).fill_null(False)
    ours, theirs = (each.cast(pl.String).str.to_lowercase() for each in (cells, other))
    return (ours != theirs).fill_null(False)


def _joined(tables: Sequence[Table], found: Aligned, heights: Mapping[int, int]) -> list[np.ndarray]:
    first = [keys[found.rows[0].to_numpy()] for keys in tables[0].joined if len(keys) == found.height]
    for number in sorted(heights.keys() - {0}):
        table, height = tables[number], heights[number]
        keys = line_keys(*located(blocks_of(table.blocks, table.source, height), np.arange(height)))
        first.append(pl.Series(keys).gather(found.rows[number]).fill_null(0).to_numpy())
    return first


def side_by_side(
    source: str, tables: Sequence[Table], homes: dict[str, dict[int, str]], align: Callable[[], Aligned]
) -> Table:
    """One table from several. A column that two of them have must agree wherever both are filled, which is
    checked when it is used; the later one fills the first one's blanks."""
    aligned, marked = cache(align), dict[str, tuple[str, ...]]()
    heights: dict[int, int] = {}

    def merged(name: str, parts: dict[int, pl.Series]) -> pl.Series:
        (first, cells), *others = parts.items()
        for number, other in others:
            if (differs := _differ(cells, other)).any():
                row = differs.arg_true()[0]
                raise InputError(
                    f"{tables[first].source} and {tables[number].source} both have a column {name!r}, and it "
                    f"differs in {plural(int(differs.sum()), 'row')}, as in {cells[row]!r} and "
                    f"{other[row]!r}. If it is part of the key, add it to on. Otherwise give the join a "
                    "suffix, to keep both."
                )
            cells = pl.select(pl.coalesce(cells, other)).to_series()
        if codes := [c for n, column in homes[name].items() for c in tables[n].user_missing.get(column, ())]:
            marked[name] = tuple(codes)
        return cells

    def read(columns: list[str], rows: int | None) -> list[pl.Series]:
        found, frames = aligned(), {}
        for number, table in enumerate(tables):
            if own := [homes[column][number] for column in columns if number in homes[column]]:
                taken = found.rows[number] if rows is None else found.rows[number].head(rows)
                last = None if rows is None else int(taken.max() or 0) + 1  # type: ignore[arg-type]
                cells = part_of(table, own, last)
                cells = part_of(table, own) if last and cells.height < last else cells
                frames[number] = cells.select(pl.all().gather(taken))
                heights.update({number: cells.height} if rows is None else {})
        pass_on(tables, whole, found.left_out)
        if not whole.blocks:
            first = blocks_of(tables[0].blocks, tables[0].source, found.height)
            whole.blocks[:] = kept(first, found.rows[0].to_numpy())
        if rows is None:
            whole.joined[:] = _joined(tables, found, heights)
        for sentence in found.notes:
            note(whole, sentence)
        parts = ({n: frames[n].get_column(own) for n, own in homes[column].items()} for column in columns)
        # A look at the first rows takes in every column, used or not.
        return [
            merged(column, each if rows is None else dict([next(iter(each.items()))]))
            for column, each in zip(columns, parts, strict=True)
        ]

    whole = combined(source, tables, homes, read, user_missing=marked, expected_rows=tables[0].expected_rows)
    return whole


def _aligned(left: Table, right: Table, unmatched: str) -> Aligned:
    remedy = (
        "A joined file needs one row for each key. Add what tells those rows apart, such as the cluster, "
        "country or year, to on; or swap the files, if this is the one of persons."
    )
    found, own = look_up(left, right, remedy), pl.int_range(len(left), dtype=pl.UInt32, eager=True)
    lost, unused = found.is_null(), unreferenced(found, len(right))
    if lost.all():
        raise InputError(
            f"No row of {left.source} has a match in {right.source}. One has {quoted_keys(left, lost)}, "
            f"and the other {quoted_keys(right, unused)}. Check on."
        )
    if lost.any() and unmatched == "error":
        raise InputError(
            f"{right.source} has no match for {plural(int(lost.sum()), 'row')} of {left.source}: "
            f"{quoted_keys(left, lost)}. Complete the file, or set unmatched to keep or drop."
        )
    left_out, notes = {}, []
    if spare := int(unused.sum()):
        notes.append(
            f"Of the {len(right):,} rows of {right.source}, {spare:,} belong to no row of {left.source}, so "
            "nothing was taken from them."
        )
    if unmatched == "drop":
        left_out[NO_MATCH] = int(lost.sum())
        own, found = own.filter(~lost), found.filter(~lost)
    elif lost.any():
        notes.append(
            f"The columns of {right.source} are blank in {plural(int(lost.sum()), 'row')} with no match."
        )
    return Aligned([own, found], len(left), {why: count for why, count in left_out.items() if count}, notes)


def join(
    left: Table,
    right: Table,
    on: Sequence[str],
    unmatched: Literal["error", "keep", "drop"] = "error",
    suffix: str | None = None,
) -> Table:
    """`on` has the key's columns, as 'hh' or, where the names differ, as 'left=right'. The left table's rows
    keep their order."""
    check_codes(left, right)
    left, right = with_shared_mark([left, right])
    pairs = [(name, name) if left.has(name) else name.partition("=")[::2] for name in on]
    ours = [left.find(own.strip()) for own, _ in pairs]
    theirs = [right.find(other.strip() or own.strip()) for own, other in pairs]
    if len(set(ours)) < len(ours) or len(set(theirs)) < len(theirs):
        raise InputError(f"on names a column twice: {listing(on)}. Give each once.")
    homes = spellings([left, right])
    for name, spelled in list(homes.items()):
        if spelled.get(1) in theirs:
            # The rows have their key already, and a second name for it would pass for an item.
            del spelled[1]
            if not spelled:
                del homes[name]
        elif suffix and len(spelled) > 1:
            if fold(name + suffix) in map(fold, homes):
                raise InputError(f"There is a column {name + suffix!r} already. Choose another suffix.")
            homes[name + suffix] = {1: spelled.pop(1)}
    return side_by_side(
        f"{left.source} + {right.source}",
        [left, right],
        homes,
        lambda: _aligned(_keys(left, ours), _keys(right, theirs), unmatched),
    )
