"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import polars as pl
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from hardship.errors import InputError, check_limit, listing
from hardship.options import ReadOptions
from hardship.tables.faults import unreadable_as_fault
from hardship.tables.layout import HEAD_ROWS, Grid, data_rows, find_layout
from hardship.tables.numerals import decimal_mark, read_number
from hardship.tables.spelling import UNCALCULATED, fold
from hardship.tables.table import Table

Merge = tuple[tuple[int, int], tuple[int, int]]
"""The first and the last cell, each as (row, column)."""

_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_MOST_CELLS = 100_000_000


def _text(cell: Any) -> str | None:
    if cell is None or isinstance(cell, str):
        return cell or None
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, bool):
        return str(cell).lower()
    if not isinstance(cell, float):
        return str(cell)
    if cell.is_integer() and abs(cell) < 1e15:
        return str(int(cell))
    # A number among texts must not pass for one with a thousands separator.
    text = repr(cell).replace("e+", "E+")
    return f"{text}0" if read_number(text, ",") is not None and "." in text else text


def _column(name: str, cells: Sequence[Any]) -> pl.Series:
    """Cells of one kind keep their type. A mixture becomes text, so that a word among numbers stays."""
    kinds = set(map(type, cells)) - {type(None)}
    if str in kinds and len(kinds) > 1 and "" in cells:
        return _column(name, [None if cell == "" else cell for cell in cells])
    if kinds and kinds <= {int, float}:
        return pl.Series(name, cells, pl.Float64, strict=False)
    if kinds and kinds <= {date, datetime}:
        days = [datetime(day.year, day.month, day.day) if type(day) is date else day for day in cells]
        return pl.Series(name, days, pl.Datetime("ms"))
    if kinds == {bool}:
        return pl.Series(name, cells, pl.Boolean)
    return pl.Series(name, list(map(_text, cells)), pl.String)


def _rows(source: str, sheet: CalamineSheet, count: int | None = None) -> list[list[Any]]:
    cells = min(count or sheet.total_height, sheet.total_height) * sheet.total_width
    check_limit(f"cells in {source}", cells, _MOST_CELLS, "Clear stray cells far from the table, or use CSV.")
    return sheet.to_python(skip_empty_area=False, nrows=count, preserve_errors=True, empty_as_none=True)


def _grid(rows: list[list[Any]]) -> Grid:
    return [[_text(cell) or "" for cell in row] for row in rows]


def _ods_merges(path: Path, name: str) -> list[Merge]:
    """Calamine gives the merged cells of every format but this one."""
    with zipfile.ZipFile(path) as archive:
        content = archive.read("content.xml")
    merges, row = [], 0
    tables = ElementTree.fromstring(content).iter(f"{_ODS}table") if b"-spanned" in content else ()
    for table in (table for table in tables if table.get(f"{_ODS}name") == name):
        for line in table.iter(f"{_ODS}table-row"):
            column = 0
            for cell in line:
                down = int(cell.get(f"{_ODS}number-rows-spanned", 1))
                across = int(cell.get(f"{_ODS}number-columns-spanned", 1))
                if down * across > 1:
                    merges.append(((row, column), (row + down - 1, column + across - 1)))
                column += int(cell.get(f"{_ODS}number-columns-repeated", 1))
            row += int(line.get(f"{_ODS}number-rows-repeated", 1))
    return merges


def _merges(path: Path, sheet: CalamineSheet) -> list[Merge]:
    try:
        return sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        return _ods_merges(path, sheet.name)


def _sheet_part(archive: zipfile.ZipFile, book: ElementTree.Element, name: str) -> bytes:
    sheet = next(sheet for sheet in book.iterfind("{*}sheets/*") if sheet.get("name") == name)
    key = next(value for attribute, value in sheet.items() if attribute.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
    return archive.read(next(n for n in archive.namelist() if n.lower().endswith(target.lower().lstrip("/"))))


def _formulas(content: bytes) -> Iterator[tuple[tuple[int, int], str | None]]:
    """Each formula's (row, column) and saved result. Rows and cells may leave their place unsaid."""
    row = 0
    for _, line in ElementTree.iterparse(io.BytesIO(content)):
        if line.tag.endswith("}row"):
            row, column, space = int(line.get("r", row + 1)), 0, line.tag.removesuffix("row")
            for cell in line:
                letters = re.sub(r"\d", "", cell.get("r", ""))
                column = sum((ord(c) - 64) * 26**at for at, c in enumerate(letters[::-1])) or column + 1
                if cell.find(f"{space}f") is not None:
                    saved = cell.findtext(f"{space}v")
                    yield (row - 1, column - 1), saved if cell.get("t") == "str" else saved or None
            line.clear()


def _uncalculated(path: Path, name: str) -> list[tuple[int, int]]:
    """Programs write formulas without results, which calamine gives as blanks, or with 0 for all of them."""
    if path.suffix.lower() not in (".xlsx", ".xlsm") or not zipfile.is_zipfile(path):
        return []
    with zipfile.ZipFile(path) as archive:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        content = _sheet_part(archive, book, name)
    results = dict(_formulas(content)) if b"f>" in content else {}
    is_due = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
    is_placeholder = is_due and set(results.values()) <= {"0", None}
    return [place for place, saved in results.items() if saved is None or is_placeholder]


def _mark(rows: list[list[Any]], places: list[tuple[int, int]]) -> None:
    """The cells may lie beyond the last one that has a value."""
    height, width = (1 + max(indices) for indices in zip(*places, strict=True))
    width = max(width, len(rows[0]) if rows else 0)
    rows.extend([] for _ in range(height - len(rows)))
    for cells in rows:
        cells.extend([None] * (width - len(cells)))
    for row, column in places:
        rows[row][column] = UNCALCULATED


def _fill(rows: list[list[Any]], merges: list[Merge], first_row: int | None = None) -> None:
    """Give a merged cell's value to all the rows that it spans.

    Across columns it is a title, a note or a total's name, unless it lies among the data from `first_row` on,
    to the right of the row's own first cells.
    """
    for (top, left), (bottom, right) in merges:
        if top >= len(rows) or left >= len(rows[top]):
            continue
        before = any(cell is not None for cell in rows[top][:left])
        is_data = first_row is not None and top >= first_row
        if left == right or is_data:
            end = right + 1 if is_data and before else left + 1
            for row in rows[top : bottom + 1]:
                row[left:end] = [rows[top][left]] * len(row[left:end])


def _data_sheet(path: Path, book: CalamineWorkbook, wanted: str | None) -> CalamineSheet:
    """The sheet that the user named, or the one that dwarfs the cover notes and codebooks beside it."""
    source, listed = path.name, [s for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]

    def load(name: str) -> CalamineSheet:
        try:
            return book.get_sheet_by_name(name, load_merged_cells=True)
        except MergedCellsNotSupported:
            return book.get_sheet_by_name(name, load_merged_cells=False)

    if wanted is not None:
        for sheet in listed:
            if fold(sheet.name) == fold(wanted):
                return load(sheet.name)
        raise InputError(f"{source} has no sheet {wanted!r}. It has {listing((s.name for s in listed), 12)}.")
    shown = [sheet for sheet in listed if sheet.visible == SheetVisibleEnum.Visible]
    sheets = [load(sheet.name) for sheet in shown or listed]
    if not sheets:
        raise InputError(f"{source} has no sheets. Export it again.")
    largest = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    rivals = [
        sheet.name
        for sheet in sheets
        if 5 * sheet.height * sheet.width > largest.height * largest.width
        or (sheet.height > 1 and _grid(sheet.to_python(nrows=1)) == _grid(largest.to_python(nrows=1)))
    ]
    if len(rivals) > 1:
        raise InputError(f"{source} has several sheets of data: {listing(rivals)}. Choose one with --sheet.")
    return largest


def read_workbook(path: Path, options: ReadOptions, header: bool) -> Table:
    with unreadable_as_fault(path, CalamineError, ElementTree.ParseError):
        try:
            with CalamineWorkbook.from_path(path) as book:
                sheet, several = _data_sheet(path, book, options.sheet), len(book.sheet_names) > 1
        except PasswordError:
            raise InputError(f"{path.name} is protected by a password. Save a copy without one.") from None
        source = f"{path.name} (sheet {sheet.name!r})" if several else path.name
        cells, merges = _rows(source, sheet), _merges(path, sheet)
        if places := _uncalculated(path, sheet.name):
            _mark(cells, places)
    _fill(cells, merges)
    start = sheet.start[0] if sheet.start else 0
    layout = find_layout(source, _grid(cells[: start + HEAD_ROWS]), header=header)
    _fill(cells, merges, layout.first_row)
    body = cells[layout.first_row :]
    columns = list(zip(*body, strict=True))
    named = [_column(name, columns[position]) for position, name in layout.names.items() if body]
    skipped = dict(layout.skipped)
    notes: list[str] = []
    rows = pl.concat(data_rows(source, lambda: [pl.DataFrame(named)] if body else [], skipped, notes))
    # Only cells that were typed as text say how such cells are meant.
    decimal = decimal_mark(cell for row in body[:HEAD_ROWS] for cell in row if isinstance(cell, str))
    return Table(source, rows.columns, rows, layout.labels, decimal=decimal, skipped=skipped, notes=notes)
