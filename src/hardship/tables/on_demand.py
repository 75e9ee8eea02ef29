"""Tables that are put together from others, one column at a time and only when it is used."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import polars as pl

from hardship.options import ReadOptions
from hardship.tables.numbers import column_mark, typed
from hardship.tables.numerals import FRACTION, ONE_GROUP, settled_numbers, unmistakable
from hardship.tables.spelling import fold
from hardship.tables.table import Table

Read = Callable[[list[str], int | None], Sequence[pl.Series]]
"""Gives these columns: whole, or at least so many first rows."""

_MOST_WORDS = 20
_WITH_MARK = r"\d[.,]\d"


class OnDemand:
    """A table's `stored`. A column that was read whole is kept, since reading it costs a pass over files."""

    def __init__(self, read: Read) -> None:
        self._read, self._held = read, dict[str, pl.Series]()

    def __call__(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        if absent := [column for column in columns if column not in self._held]:
            self._held |= zip(absent, self._read(absent, None), strict=True)
        yield pl.DataFrame({column: self._held[column] for column in columns})

    def head(self, columns: list[str], rows: int) -> pl.DataFrame:
        if self._held.keys() >= set(columns):
            return next(self(columns)).head(rows)
        found = zip(columns, self._read(columns, rows), strict=True)
        return pl.DataFrame({column: cells.head(rows) for column, cells in found})


def uncoded(table: Table) -> Table:
    """The table with no code read as missing."""
    stored = table.__dict__.get("cells", table.stored)
    options = ReadOptions(decimal=table.options.decimal, date_order=table.options.date_order)
    return replace(table, stored=stored, options=options, user_missing={})


def _respelled(text: pl.Series, mark: str | None) -> pl.Series:
    """Amounts among a few words such as "refused", spelled so that they no longer need their file's mark."""
    if not text.str.contains(_WITH_MARK).any():
        return text
    values = settled_numbers(text, mark)
    words = text.filter(values.is_null()).unique()
    if len(words) > _MOST_WORDS or words.str.contains(_WITH_MARK).any():
        return text
    changes = values.is_not_null() & text.cast(pl.Float64, strict=False).ne_missing(values)
    # A column that shows its own mark keeps its spelling, which tells household 7.100 from 7.1.
    if changes.any() or not text.str.contains(FRACTION).any():
        changes |= values.is_not_null() & text.str.contains(ONE_GROUP)
    return unmistakable(values).zip_with(changes, text).alias(text.name)


def _portable(table: Table, cells: pl.Series) -> pl.Series:
    """A column of `table`, which was typed as `cells`, fit to stand beside the cells of other files."""
    if cells.dtype == pl.String:
        return _respelled(cells, column_mark(table, cells))
    if cells.dtype.is_float() and not table.cells.get_column(cells.name).dtype.is_numeric():
        # Households 7.1 and 7.10 are two.
        padded = table.cells.get_column(cells.name).cast(pl.String).str.ends_with("0")
        if cells.filter(padded).is_in(cells.filter(~padded).implode()).any():
            return _respelled(table.column(cells.name), table.mark)
    return cells.shrink_dtype() if cells.dtype.is_integer() else cells


def part_of(table: Table, columns: Sequence[str], rows: int | None = None) -> pl.DataFrame:
    """The cells of some columns, whole or in the first rows. Numbers are read by the file's own decimal
    mark, and missing codes stay."""
    chosen = uncoded(table).select(columns)
    chosen = chosen if rows is None else chosen.head(rows)
    if isinstance(table.stored, OnDemand):
        return chosen.cells
    return pl.DataFrame([_portable(chosen, cells) for cells in typed(chosen, chosen.columns, strict=False)])


def with_shared_mark(tables: Sequence[Table]) -> list[Table]:
    """Text files with one separator lend their decimal mark to those that show none. Other formats do not."""
    marks = {table.decimal for table in tables} - {None}
    if len(marks) != 1 or not tables[0].separator or len({table.separator for table in tables}) > 1:
        return list(tables)
    (mark,) = marks
    return [
        replace(table, stored=table.__dict__.get("cells", table.stored), decimal=mark) for table in tables
    ]


def spellings(tables: Sequence[Table]) -> dict[str, dict[int, str]]:
    """Each column under its first spelling, with the tables that have it and how each spells it."""
    first: dict[str, str] = {}
    found: dict[str, dict[int, str]] = {}
    for number, table in enumerate(tables):
        for column in table.columns:
            name = first.setdefault(fold(column), column)
            found.setdefault(column if number in found.get(name, ()) else name, {})[number] = column
    return found


def combined(
    source: str, tables: Sequence[Table], homes: Mapping[str, Mapping[int, str]], read: Read, **more: Any
) -> Table:
    """A table with the columns in `homes`, as `spellings` gives them, and their labels."""
    labels, value_labels = dict[str, str](), dict[str, dict[str, str]]()
    for name, spelled in homes.items():
        for number, column in reversed(list(spelled.items())):
            if column in tables[number].labels:
                labels[name] = tables[number].labels[column]
            if codes := tables[number].value_labels.get(column):
                value_labels.setdefault(name, {}).update(codes)
    return Table(
        source,
        list(homes),
        OnDemand(read),
        labels,
        value_labels,
        options=reduce(ReadOptions.over, (table.options for table in tables)),
        **more,
    )


def pass_on(tables: Sequence[Table], whole: Table, own: Mapping[str, int]) -> None:
    """Give a combined table its parts' accounts of what was skipped, dropped and decided."""
    for name in ("skipped", "left_out"):
        counts = [getattr(table, name) for table in tables] + [own] * (name == "left_out")
        reasons = dict.fromkeys(reason for each in counts for reason in each)
        getattr(whole, name).update({why: sum(each.get(why, 0) for each in counts) for why in reasons})
    for table in tables:
        for sentence in table.notes:
            note(whole, sentence)


def note(table: Table, sentence: str) -> None:
    if sentence not in table.notes:
        table.notes.append(sentence)


def overlaid(table: Table, needs: Mapping[str, Sequence[str]], compute: Callable[[str], pl.Series]) -> Table:
    """The table with computed columns, which replace those of the same name. `needs` has the columns that
    each may use, so that one pass over the files gets them all."""
    own = {table.find(name) if table.has(name) else name: name for name in needs}
    columns = [*table.columns, *(name for name in own if not table.has(name))]

    def read(wanted: list[str], rows: int | None) -> list[pl.Series]:
        plain = [column for column in wanted if column not in own]
        inputs = [table.find(c) for name in wanted if name in own for c in needs[own[name]] if table.has(c)]
        rows = rows if len(plain) == len(wanted) else None
        cells = part_of(table, [*plain, *inputs], rows) if plain or inputs else pl.DataFrame()
        return [compute(own[name]) if name in own else cells.get_column(name) for name in wanted]

    return replace(table, stored=OnDemand(read), columns=columns)
