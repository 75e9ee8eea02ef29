"""private/list.xlsx, for case workers. A list too long for it goes into CSV files that Excel can open."""

import io
import math
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any

import polars as pl
import xlsxwriter

from hardship.language import local, say, tr
from hardship.lists.selection import Selection
from hardship.lists.sheets import described, positions, readable
from hardship.lists.wording import PURPOSE, rule
from hardship.options import ScoreOptions
from hardship.report.folder import Content
from hardship.report.output import Column
from hardship.report.spreadsheets import csv_pieces
from hardship.report.workbook import number_format, sheet_name
from hardship.sample.groups import group_name

MOST_ROWS = 50_000
"""Of a sheet. Writing more takes minutes and gigabytes."""
MOST_IN_PART = 500_000
"""Excel opens 1,048,576 rows, and drops the rest with a warning that is easily missed."""
_MOST_LETTERS = 32_767
_SUMMARY = {
    "area": Column(tr("Area")),
    "households": Column(tr("Households"), ",d"),
    "ranked": Column(tr("Ranked"), ",d"),
    "selected": Column(tr("Selected"), ",d"),
    "in_lot": Column(tr("Level at the end of the budget"), ",d"),
    "selected_by_lot": Column(tr("Of those, selected by lot"), ",d"),
}


def _write_column(book: Any, sheet: Any, place: int, cells: pl.Series, column: Column, is_text: bool) -> None:
    """Each cell is written by its type, so that no text runs as a formula and no id loses a digit."""
    heading, spec = local(column.heading), column.spec if isinstance(column.spec, str) else ""
    top = book.add_format({"bold": True, "text_wrap": True, "valign": "bottom", "bottom": 1})
    sheet.write_string(0, place, heading, top)
    width, write, style = max(10, *map(len, heading.split() or [""])), sheet.write_string, {}
    if cells.dtype == pl.Boolean:
        cells = cells.replace_strict({True: tr("yes"), False: tr("no")}, default=None)
    # Excel would drop the zeros of 007, and show a long number as 1.2E+11.
    is_whole = cells.cast(pl.String).str.contains(r"^(0|-?[1-9]\d{0,8})$").all()
    if (is_whole or cells.dtype.is_float()) and not is_text:
        cells = cells.cast(pl.String).cast(pl.Float64).fill_nan(None)
        write, style = sheet.write_number, {"num_format": number_format(spec)}
    else:
        cells = cells.cast(pl.String).str.slice(0, _MOST_LETTERS)
        width = max(width, min(cells.to_frame().select(pl.first().str.len_chars().max()).item() or 0, 45))
        style = {"num_format": "@"}
    look = book.add_format(style)
    for row, value in enumerate(cells.to_list(), 1):
        if value is not None:
            write(row, place, value, look)
    sheet.set_column(place, place, width + 3)


def _write_table(
    book: Any, title: str, rows: pl.DataFrame, columns: Mapping[str, Column], texts: Sequence[str] = ()
) -> None:
    sheet = book.add_worksheet(sheet_name(title))
    for place, (name, column) in enumerate(columns.items()):
        _write_column(book, sheet, place, rows[name], column, name in texts)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, rows.height, len(columns) - 1)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.repeat_rows(0)
    sheet.set_footer(f"&L{local(PURPOSE).replace('&', '&&')[:200]}&R&P / &N")


def _part_names(stem: str, rows: int) -> list[str]:
    parts = math.ceil(rows / MOST_IN_PART) if rows > MOST_ROWS else 0
    return [f"{stem}-{number}.csv" for number in range(1, parts + 1)]


def _about(selection: Selection, options: ScoreOptions, elsewhere: Sequence[str]) -> list[str]:
    assert selection.drawn
    households, ranked, selected = selection.drawn.summary["households", "ranked", "selected"].sum().row(0)
    unranked, priority = households - ranked, selection.priority
    of_persons = selection.drawn.unit == "person"
    lines = [
        PURPOSE,
        tr("Confidential: it names persons.") if of_persons else tr("Confidential: it names households."),
        tr("Selected: {count:,} of {total:,} persons.", count=selected, total=ranked)
        if of_persons
        else tr("Selected: {count:,} of {total:,} households.", count=selected, total=ranked),
        *rule(options, selection.drawn.unit),
        tr(
            "Selected on older answers, for lack of any in the last period: {count:,}. Their situation may "
            "have changed.",
            count=selection.drawn.stale,
        )
        * bool(selection.drawn.stale),
        tr("The reasons say what raised the score most. They are not causes, and a model can be wrong."),
        tr("Not ranked: {count:,} {reason}.", count=unranked, reason=priority.unranked) * bool(unranked),
        tr("They may be in need as well, so they are listed apart.") * bool(unranked and priority.follow_up),
        tr("The list is too long for this workbook. It is in {files}.", files=say(list(elsewhere)))
        if elsewhere
        else "",
    ]
    return [local(line) for line in lines if line]


def _workbook(
    selection: Selection, options: ScoreOptions, lists: Mapping[str, tuple[str, pl.Series]]
) -> bytes:
    assert selection.drawn
    buffer, columns, priority = io.BytesIO(), described(selection), selection.priority
    elsewhere = [name for stem, (_, rows) in lists.items() for name in _part_names(stem, len(rows))]
    with xlsxwriter.Workbook(buffer, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})
        about = book.add_worksheet(sheet_name(tr("Read first")))
        about.set_column(0, 0, 110)
        for row, line in enumerate(_about(selection, options, elsewhere)):
            about.write_string(
                row, 0, line, book.add_format({"text_wrap": True, "valign": "top", "bold": not row})
            )
            about.set_row(row, 15 * (len(line) // 105 + 1) + 6)
        for title, rows in lists.values():
            if 0 < len(rows) <= MOST_ROWS:
                shown = readable(selection, selection.rows[list(columns)][rows])
                filled = {name: column for name, column in columns.items() if shown[name].count()}
                _write_table(book, local(title), shown, filled, [*priority.id, *priority.household])
        summary = selection.drawn.summary
        names = [group_name(name, not options.per) for name in summary["area"]]
        persons = {"households": Column(tr("Persons"), ",d")} if selection.drawn.unit == "person" else {}
        _write_table(book, tr("Budget"), summary.with_columns(area=pl.Series(names)), _SUMMARY | persons)
    return buffer.getvalue()


def _part(selection: Selection, rows: pl.Series) -> Content:
    return lambda: csv_pieces(selection.rows[list(described(selection))][rows])


def list_files(selection: Selection, options: ScoreOptions) -> dict[str, Callable[[], Content]]:
    """By name, the functions that make the files."""
    selected, unranked = positions(selection)
    lists = {"list": (tr("Selected"), selected), "not-ranked": (tr("Not ranked"), unranked)}
    files: dict[str, Callable[[], Content]] = {"list.xlsx": partial(_workbook, selection, options, lists)}
    for stem, (_, rows) in lists.items():
        for number, name in enumerate(_part_names(stem, len(rows))):
            files[name] = partial(_part, selection, rows.slice(number * MOST_IN_PART, MOST_IN_PART))
    return files
