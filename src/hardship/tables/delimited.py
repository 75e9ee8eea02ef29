"""CSV and TSV, read in blocks so that size is no limit."""

import csv
import gzip
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any

import chardet
import numpy as np
import polars as pl

from hardship.errors import InputError, plural
from hardship.options import ReadOptions
from hardship.tables.faults import unreadable_as_fault
from hardship.tables.layout import HEAD_ROWS, Grid, Layout, data_rows, find_layout
from hardship.tables.numbers import decimal_mark
from hardship.tables.spelling import PADDING
from hardship.tables.table import Table

_BLOCK = 1 << 23
_HEAD_SIZE = 1 << 19
_LONGEST_LINE = 1 << 23
_MOST_LINES_IN_A_CELL = 10_000
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1250", "cp1251", "cp1252", "cp1253", "cp1254"]


def _open(path: Path, mode: str, **text: Any) -> IO[Any]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, mode, **text)


def _encoding(path: Path) -> str:
    with _open(path, "rb") as stream:
        # Only text beyond ASCII says anything of the encoding, and it may come late in a register.
        block = next((block for block in iter(lambda: stream.read(_BLOCK), b"") if not block.isascii()), b"")
        sample = block.lstrip(bytes(range(128))) + stream.read(1000)
    return chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"] or "utf-8"


def _rows(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _separator(lines: list[str]) -> str:
    """The separator that cuts the most lines into one width. A decimal comma misses the header."""
    unquoted = re.sub(r'"[^"]*"', "", "".join(lines)).splitlines()

    def regularity(separator: str) -> int:
        return max(Counter(filter(None, (line.count(separator) for line in unquoted))).values(), default=0)

    return max("\t;,|", key=regularity)


def _lines(stream: IO[str]) -> Iterator[str]:
    """A file that is no text at all must not arrive as one endless line."""
    return iter(lambda: stream.readline(_LONGEST_LINE), "")


def _blocks(stream: IO[str]) -> Iterator[str]:
    """Whole lines, which do not end inside a quoted text."""
    lines = _lines(stream)
    while block := stream.read(_BLOCK) + next(lines, ""):
        quotes = block.count('"') if '"' in block else 0
        further: list[str] = []
        while quotes % 2 and len(further) < _MOST_LINES_IN_A_CELL and (line := next(lines, "")):
            further.append(line)
            quotes += line.count('"')
        yield block + "".join(further)


def _checked_rows(source: str, block: str, line: int, separator: str, width: int) -> pl.DataFrame:
    """The slow way through a block whose lines differ in width."""
    reader = _rows(io.StringIO(block), separator)
    rows = []
    for row in reader:
        if len(row) != width:
            filled = [position for position, cell in enumerate(row) if cell.strip(PADDING)]
            is_note = filled == [0] and len(row) == 1 and " " in row[0].strip()
            if filled and not is_note and not filled[-1] < width < len(row):
                raise InputError(
                    f"{source}: line {line + reader.line_num} has {plural(len(row), 'cell')}, but the table "
                    f"has {width}. The file may be cut off, or a text may hold an unquoted {separator!r}."
                )
            row = (row + [""] * width)[:width]
        rows.append(row)
    return pl.DataFrame(rows, schema={str(position): pl.String for position in range(width)}, orient="row")


def _occurrences(content: bytes, sign: str) -> int:
    return int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord(sign)))


def _parse_regular(content: bytes, separator: str, width: int) -> pl.DataFrame | None:
    """The fast way. None where lines differ in width, or hold anything that polars might misread."""
    if b'"' in content and f'{separator} "'.encode() in content:
        return None
    # A separator that ends every line adds a column with nothing in it.
    first_line = content[: content.find(b"\n")]
    cells_per_line = max(width, first_line.count(separator.encode()) + 1 if b'"' not in first_line else 0)
    schema = {str(position): pl.String for position in range(cells_per_line)}
    try:
        cells = pl.read_csv(content, has_header=False, separator=separator, schema=schema, null_values="NA")
    except pl.exceptions.PolarsError:
        return None
    # Polars pads short lines in silence; the count of separators gives them away.
    regular = _occurrences(content, separator) == cells.height * (cells_per_line - 1)
    return cells if regular and not any(spare.count() for spare in cells.get_columns()[width:]) else None


def _batches(path: Path, encoding: str, separator: str, layout: Layout) -> Iterator[pl.DataFrame]:
    with _open(path, "rt", encoding=encoding) as stream:
        reader = _rows(_lines(stream), separator)
        list(islice(reader, layout.first_row))
        line, width = reader.line_num, max(layout.names) + 1
        for block in _blocks(stream):
            content = block.encode()
            cells = _parse_regular(content.rstrip(b"\n\x1a") + b"\n", separator, width)
            if cells is None:
                cells = _checked_rows(path.name, block.rstrip("\n\x1a"), line, separator, width)
            line += _occurrences(content, "\n")
            yield pl.DataFrame(
                [cells.to_series(position).alias(name) for position, name in layout.names.items()]
            )


def read_delimited(path: Path, options: ReadOptions, header: bool) -> Table:
    encoding = options.encoding or _encoding(path)
    with _open(path, "rt", encoding=encoding) as stream:
        lines, size = [], 0
        # Wide files show their layout in few lines.
        for line in islice(_lines(stream), HEAD_ROWS):
            lines.append(line)
            if (size := size + len(line)) > _HEAD_SIZE and len(lines) > 12:
                break
    separator = _separator(lines)
    head: Grid = list(_rows(lines, separator))
    layout = find_layout(path.name, head, header=header)
    decimal = decimal_mark(cell.strip(PADDING) for row in head[layout.first_row :] for cell in row)
    skipped: dict[str, int] = {}

    def batches(columns: list[str]) -> Iterator[pl.DataFrame]:
        # It takes every column to tell an empty row or a footnote from data.
        with unreadable_as_fault(path):
            for batch in data_rows(path.name, _batches(path, encoding, separator, layout), skipped):
                yield batch[columns]

    # Half the estimate, since later lines may be longer.
    rows = path.stat().st_size * len(lines) // (2 * size)
    decimal = decimal or ("." if separator == "," else None)
    return Table(
        path.name, list(layout.names.values()), batches, decimal=decimal, skipped=skipped, expected_rows=rows
    )
