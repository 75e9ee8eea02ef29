"""CSV and TSV, read in blocks so that size is no limit."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
import polars as pl

from hardship.errors import InputError, plural
from hardship.options import ReadOptions
from hardship.tables.cells import first_rows
from hardship.tables.faults import unreadable_as_fault
from hardship.tables.layout import HEAD_ROWS, Grid, Layout, data_rows, find_layout
from hardship.tables.numerals import decimal_mark
from hardship.tables.spelling import PADDING, looks_numeric
from hardship.tables.table import Table
from hardship.tables.text import Text

_BLOCK = 1 << 23
_HEAD_BLOCK = 1 << 15
_HEAD_SIZE = 1 << 19
_ONE_AMOUNT = re.compile(r"(-?[\d.]+(,\d+)?)?")
_QUOTED_NAMES = re.compile(r'"[^"]*"( "[^"]*")+\n')


def _separator(lines: list[str]) -> str:
    """The separator that cuts the most lines into one width. A decimal comma misses the header."""
    if lines and _QUOTED_NAMES.fullmatch(lines[0]):
        return " "
    text = re.sub(r'"[^"]*"', "", "".join(lines))
    unquoted = text.splitlines()

    def regularity(separator: str) -> int:
        counts = (line.count(separator) for line in unquoted) if separator in text else ()
        return max(Counter(filter(None, counts)).values(), default=0)

    best = max("\t;,|", key=regularity)
    # One column of amounts may have decimal commas.
    if len(unquoted) > 1 and best not in unquoted[0] and all(map(_ONE_AMOUNT.fullmatch, unquoted[1:])):
        return ";"
    # Spaces alone part a table only if it has three columns or more, and a number in every row.
    if unquoted and best not in unquoted[0] and regularity(" ") >= len(unquoted) - 1 > regularity(best):
        rows = [line.split(" ") for line in unquoted]
        if len(rows[0]) > 2 and all(any(map(looks_numeric, row)) for row in rows[1:]):
            return " "
    return best


def _lines(blocks: Iterable[bytes]) -> Iterator[str]:
    for block in blocks:
        yield from io.StringIO(block.decode(), newline="\n")


@dataclass(frozen=True)
class _Dialect:
    source: str
    separator: str
    is_from_r: bool = False

    def unescaped(self, block: bytes) -> bytes:
        """R's write.table puts a backslash before a quote inside a text."""
        return block.replace(b'\\"', b'""') if self.is_from_r else block

    def _check_quotes(self, record: list[str], line: int) -> None:
        """Refuse a record of several lines that is really several rows, run together by a stray quote."""
        quoted = r' *"(?:[^"]|"")*+" *'
        cell = rf'(?:{quoted}|(?! *")[^{self.separator}\n]*)'
        is_closed = re.fullmatch(rf"{cell}(?:[{self.separator}]{cell})*+\n?", "".join(record))
        # Two stray quotes close each other, but the lines between them keep the width of the table.
        widths = {text.count(self.separator) for text in record}
        if not is_closed or (len(widths) == 1 and min(widths) and (len(record) > 2 or min(widths) > 2)):
            raise self._unclosed(record[0], line)

    def _unclosed(self, text: str, line: int) -> InputError:
        opened = text[text.rfind(f'{self.separator}"') + 1 :].rstrip()[:30]
        return InputError(
            f"{self.source}: line {line} opens a quote that is not closed, at {opened!r}, so the lines after "
            "it would vanish into one cell. Remove that quote, or export the file again with texts quoted."
        )

    def rows(self, lines: Iterable[str], before: int = 0) -> Iterator[tuple[list[str], int]]:
        """Each row's cells, and the number of its last line."""
        record: list[str] = []
        limit = csv.field_size_limit()

        def noted() -> Iterator[str]:
            for text in lines:
                # The outline of a district in a map's export may be longer than csv allows a cell.
                if len(text) > limit:
                    csv.field_size_limit(len(text))
                record.append(text)
                yield text
            # An empty line more shows a quote that the last line left open.
            if record:
                record.append("")

        reader = csv.reader(noted(), delimiter=self.separator, skipinitialspace=True)
        try:
            for row in reader:
                if len(record) > 1:
                    self._check_quotes(record, before + 1)
                before += len(record)
                record.clear()
                yield row, before
        except csv.Error:
            if len(record) > 1:
                raise self._unclosed(record[0], before + 1) from None
            raise
        finally:
            csv.field_size_limit(limit)

    def checked(self, lines: Iterable[str], before: int, width: int, last: int) -> tuple[pl.DataFrame, int]:
        """The slow way: the rows that begin up to line `last`, and the line on which they end."""
        rows = []
        for row, line in self.rows(lines, before):
            if len(row) != width:
                filled = [position for position, cell in enumerate(row) if cell.strip(PADDING)]
                is_note = filled == [0] and len(row) == 1 and " " in row[0].strip()
                if filled and not is_note and not filled[-1] < width < len(row):
                    raise InputError(
                        f"{self.source}: line {line} has {plural(len(row), 'cell')}, but the table has "
                        f"{width}. The file may be cut off, or a text may hold a stray quote or an unquoted "
                        f"{self.separator!r}."
                    )
                row = (row + [""] * width)[:width]
            rows.append(row)
            if line >= last:
                break
        columns = zip(*rows, strict=True)
        cells = pl.DataFrame([pl.Series(str(at), column, pl.String) for at, column in enumerate(columns)])
        return cells.select(pl.all().replace(["", "NA"], None)), line

    def regular(self, content: bytes, width: int) -> tuple[pl.DataFrame, int] | None:
        """The fast way: the rows, and how many lines they take. None if polars might misread anything."""
        separator, signs = ord(self.separator), np.frombuffer(content, np.uint8)
        quotes = np.flatnonzero(signs == ord('"')) if b'"' in content else None
        if quotes is not None and not _well_quoted(signs, quotes, separator):
            return None
        # A separator that ends every line adds a column with nothing in it.
        first_line = content[: content.find(b"\n")]
        cells_per_line = max(width, first_line.count(separator) + 1 if b'"' not in first_line else 0)
        schema = {str(position): pl.String for position in range(cells_per_line)}
        # Each spelling of a blank slows the parser by a fifth.
        blanks = [blank for blank, pair in (("NA", b"NA"), ("", b'""')) if _holds(content, pair)]
        try:
            cells = pl.read_csv(
                content,
                has_header=False,
                separator=self.separator,
                schema=schema,
                null_values=blanks or None,
                quote_char=None if quotes is None else '"',
            )
        except pl.exceptions.PolarsError:
            return None
        if any(spare.count() for spare in cells.get_columns()[width:]):
            return None
        lines = cells.height if quotes is None else int(np.count_nonzero(signs == ord("\n")))
        if quotes is not None and lines != cells.height:
            for text in cells:
                # A text of several lines with a row's worth of separators may have swallowed one.
                held = text.filter(text.str.contains("\n")).str.count_matches(self.separator, literal=True)
                if (held >= width - 1).any():
                    return None
        # Polars pads short lines in silence; the count of separators gives them away.
        if cells.to_series(-1).has_nulls():
            found = (signs == separator).view(np.uint8)
            # Bytes add up quickest. A text of 256 separators overflows, and so goes the slow way.
            inside = (
                0 if quotes is None else np.add.reduceat(found, quotes, dtype=np.uint8)[::2].sum(dtype=int)
            )
            if np.count_nonzero(found.view(bool)) - inside != cells.height * (cells_per_line - 1):
                return None
        return cells, lines


def _holds(content: bytes, pair: bytes) -> bool:
    """`pair in content`, ten times as fast."""
    pairs = (np.frombuffer(content, "<u2", (len(content) - start) // 2, start) for start in (0, 1))
    wanted = int.from_bytes(pair, "little")
    return pair[:1] in content and any((both == wanted).any() for both in pairs)


def _well_quoted(signs: np.ndarray, quotes: np.ndarray, separator: int) -> bool:
    """Whether every quote opens a cell, closes it, or is doubled. The last sign is a line feed."""
    edge = np.zeros(256, bool)
    edge[[separator, ord("\n"), ord('"')]] = True
    return bool(
        len(quotes) % 2 == 0 and edge[signs[quotes[::2] - 1]].all() and edge[signs[quotes[1::2] + 1]].all()
    )


def _batches(
    text: Text, dialect: _Dialect, layout: Layout, header_lines: int, size: int
) -> Iterator[pl.DataFrame]:
    blocks, width = map(dialect.unescaped, text.blocks(size)), max(layout.names) + 1
    line, done = 0, header_lines
    # Blocks that a quoted text ran into, and that are still to be read from line `done` on.
    ahead: list[bytes] = []

    def further() -> Iterator[bytes]:
        yield from list(ahead)
        for block in blocks:
            ahead.append(block)
            yield block

    while block := ahead.pop(0) if ahead else next(blocks, b""):
        if line < done:
            parts = block.split(b"\n", done - line)
            block, line = parts[-1], line + len(parts) - 1
        if not block:
            continue
        if parsed := dialect.regular(block, width):
            cells, line = parsed[0], line + parsed[1]
        else:
            last = line + block.count(b"\n")
            cells, done = dialect.checked(_lines(chain([block], further())), line, width, last)
            line = last
        columns = cells.get_columns()
        yield pl.DataFrame([columns[position].alias(name) for position, name in layout.names.items()])


@dataclass(frozen=True)
class _Reader:
    text: Text
    dialect: _Dialect
    layout: Layout
    header_lines: int
    line_size: int
    file_size: int
    skipped: dict[str, int]

    def _whole_rows(self, size: int, skipped: dict[str, int]) -> Iterator[pl.DataFrame]:
        """It takes every column to tell an empty row or a footnote from data."""
        read = partial(_batches, self.text, self.dialect, self.layout, self.header_lines, size)
        with unreadable_as_fault(self.text.path, NotImplementedError):
            yield from data_rows(self.dialect.source, read, skipped, self.text.notes)

    @cached_property
    def _held(self) -> list[pl.DataFrame]:
        """A small file is read once, however many looks an analysis takes at it."""
        is_small = self.text.path.suffix.lower() not in (".gz", ".zip") and 8 * self.file_size <= _BLOCK
        return list(self._whole_rows(_BLOCK, self.skipped)) if is_small else []

    def _rows(self, columns: list[str], size: int, skipped: dict[str, int]) -> Iterator[pl.DataFrame]:
        for batch in self._held or self._whole_rows(size, skipped):
            yield batch if columns == batch.columns else pl.DataFrame([batch[name] for name in columns])

    def __call__(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        return self._rows(columns, _BLOCK, self.skipped)

    def head(self, columns: list[str], rows: int) -> pl.DataFrame:
        """The first rows, from small blocks unless they reach near the end of the file, where totals are."""
        size = max(rows * self.line_size // 2, _HEAD_BLOCK)
        size = min(size, _BLOCK) if self.file_size > 6 * size else _BLOCK
        return first_rows(self._rows(columns, size, {}), rows)


def _first(lines: Iterable[str]) -> list[str]:
    """Wide files show their layout in few lines."""
    first, size = [], 0
    for line in islice(lines, HEAD_ROWS):
        first.append(line)
        if (size := size + len(line)) > _HEAD_SIZE and len(first) > 12:
            break
    return first


def _has_row_names(lines: list[str], rows: Grid, separator: str) -> bool:
    """Whether every row has one cell more than the header, because it opens with a name of its own."""
    body = [row for row in rows[1:] if row]
    if not body or any(len(row) != len(rows[0]) + 1 for row in body) or not any(row[-1] for row in body):
        return False
    # Without quotes, a comma too many could as well be a decimal comma.
    is_quoted = lines[0].startswith('"') and lines[1].startswith('"')
    is_numbered = separator != "," and all(row[0].isdigit() for row in body)
    return (is_quoted or is_numbered) and len({row[0] for row in body}) == len(body)


def read_delimited(path: Path, options: ReadOptions, header: bool) -> Table:
    text = Text(path, options.encoding)
    stream = _lines(text.blocks(_HEAD_BLOCK))
    lines = _first(stream)
    separator = _separator(lines)
    dialect = _Dialect(path.name, separator, is_from_r=separator == " ")
    head: Grid = []
    ends = [0]
    opening: Iterable[str] = chain(lines, stream)
    if dialect.is_from_r:
        opening = (dialect.unescaped(line.encode()).decode() for line in opening)
    for row, end in dialect.rows(opening):
        head.append(row)
        ends.append(end)
        if end >= len(lines):
            break
    if header and _has_row_names(lines, head, dialect.separator):
        dialect = replace(dialect, is_from_r=True)
        head[0].insert(0, "")
    layout = find_layout(path.name, head, header=header)
    decimal = decimal_mark(chain.from_iterable(head[layout.first_row :]))
    skipped = dict(layout.skipped)

    line_size, file_size = sum(map(len, lines)) // len(lines) + 1, path.stat().st_size
    reader = _Reader(text, dialect, layout, ends[layout.first_row], line_size, file_size, skipped)
    return Table(
        path.name,
        list(layout.names.values()),
        reader,
        layout.labels,
        # Between commas, a cell such as "1,2" may as well be a list.
        decimal=None if decimal == dialect.separator else decimal,
        separator=dialect.separator,
        skipped=skipped,
        # Half the estimate, since later lines may be longer.
        expected_rows=file_size * len(lines) // (2 * sum(map(len, lines))),
        notes=text.notes,
    )
