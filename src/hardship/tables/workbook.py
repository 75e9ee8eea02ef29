"""Excel and OpenDocument workbooks."""

from pathlib import Path

import fastexcel
import polars as pl

from hardship.errors import InputError, listing
from hardship.options import ReadOptions
from hardship.tables.faults import unreadable_as_fault
from hardship.tables.layout import HEAD_ROWS, Grid, data_rows, find_layout
from hardship.tables.spelling import fold
from hardship.tables.table import Table


def _head(book: fastexcel.ExcelReader, name: str) -> tuple[Grid, int]:
    """A sheet's first rows as text, and its number of cells (none if it is hidden)."""
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=HEAD_ROWS, dtypes="string")
    grid = [[cell or "" for cell in row] for row in sheet.to_polars().iter_rows()]
    return grid, sheet.total_height * sheet.width * (sheet.visible == "visible")


def _data_sheet(source: str, book: fastexcel.ExcelReader, wanted: str | None) -> tuple[str, Grid]:
    """The sheet that the user named, or the one that dwarfs the cover notes and codebooks beside it."""
    if wanted is not None:
        for name in book.sheet_names:
            if fold(name) == fold(wanted):
                return name, _head(book, name)[0]
        raise InputError(f"{source} has no sheet {wanted!r}. It has {listing(book.sheet_names, 12)}.")
    heads = {name: _head(book, name) for name in book.sheet_names}
    if not heads:
        raise InputError(f"{source} has no sheets. Export it again.")
    largest = max(heads, key=lambda name: heads[name][1])
    grid, size = heads[largest]
    rivals = [
        name
        for name, (rows, cells) in heads.items()
        if cells and (5 * cells > size or (len(rows) > 1 and rows[0] == grid[0]))
    ]
    if len(rivals) > 1:
        raise InputError(f"{source} has several sheets of data: {listing(rivals)}. Choose one with --sheet.")
    return largest, grid


def read_workbook(path: Path, options: ReadOptions, header: bool) -> Table:
    with unreadable_as_fault(path, fastexcel.FastExcelError):
        book = fastexcel.read_excel(path)
        name, head = _data_sheet(path.name, book, options.sheet)
        layout = find_layout(path.name, head, header=header)
        # Loaded again below its header, a column of numbers keeps its type and every digit.
        sheet = book.load_sheet(name, header_row=None, skip_rows=layout.first_row, schema_sample_rows=None)
        cells = sheet.to_polars()
    named = pl.DataFrame(
        [cells.to_series(position).alias(title) for position, title in layout.names.items() if cells.height]
    )
    skipped: dict[str, int] = {}
    rows = pl.concat(data_rows(path.name, [named] if named.height else [], skipped))
    source = f"{path.name} (sheet {name!r})" if len(book.sheet_names) > 1 else path.name
    # Numbers in a column that also holds text are written out with a point.
    return Table(source, rows.columns, rows, decimal=".", skipped=skipped)
