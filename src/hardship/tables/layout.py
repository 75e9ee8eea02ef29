"""Find the table in a sheet or text file: under its title, above its total and footnotes."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import polars as pl

from hardship.errors import InputError, check_limit, listing
from hardship.tables.spelling import BLANKS, PADDING, fold, looks_numeric, plain

HEAD_ROWS = 200
MOST_COLUMNS = 50_000

_TOTAL = re.compile(
    r"((grand |sub|eind)?tota(ls?|al|le|lt|ux)|sum|summ[ae]|somme|suma|(ins)?gesamt(summe|ergebnis)?|razem"
    r"|ogółem|celkem|összesen|yhteensä|i alt|итого|всего|σύνολο|toplam|mean|average|mittelwert|gemiddelde"
    r"|moyenne)( ?[:(].*)?|(grand )?total \w.*"
)
_MOST_TITLE_ROWS = 30
_MOST_CLOSING_ROWS = 50

Grid = list[list[str]]


@dataclass(frozen=True)
class Layout:
    first_row: int
    """Where the data starts, counted from zero."""
    names: dict[int, str]
    """The name of each column in use, by position."""


def _filled(row: list[str]) -> list[str]:
    return [cell for cell in row if cell]


def _heads_numbers(grid: Grid, index: int) -> bool:
    """Whether a row has words above all the columns, two at least, that are numeric below it."""
    numeric = []
    for position, cell in enumerate(grid[index]):
        below = [row[position] for row in grid[index + 1 :] if position < len(row)]
        below = [value for value in below if value not in BLANKS]
        if cell not in BLANKS and len(below) >= 2 and all(map(looks_numeric, below)):
            if looks_numeric(cell):
                return False
            numeric.append(fold(cell))
    # One word repeated is a missing code, such as "refused".
    return len(numeric) >= 2 and (len(set(numeric)) > 1 or not numeric[0].replace(" ", "").isalpha())


def _header_row(source: str, grid: Grid) -> int:
    sizes = [len(_filled(row)) for row in grid]
    widest = max(sizes, default=0)
    if not widest:
        raise InputError(f"{source} is empty. Export it again.")
    # R and pandas leave the name of their row numbers blank.
    full = [
        i for i, size in enumerate(sizes) if size == widest or (1 < size == widest - 1 and not grid[i][0])
    ]
    header = full[0]
    for index in full[1:]:
        if index <= _MOST_TITLE_ROWS and not sizes[index - 1] and _heads_numbers(grid, index):
            return index
    # A header with unnamed columns is narrower than the data below it.
    wide = [i for i in range(header) if sizes[i] > max(1, widest / 2)]
    if wide and not _heads_numbers(grid, header):
        cells = _filled(grid[header])
        recurs = any(
            set(enumerate(row)) & {c for c in enumerate(grid[header]) if c[1]} for row in grid[header + 1 :]
        )
        if recurs or any(map(looks_numeric, cells)):
            return wide[0]
    return header


def column_names(cells: Iterable[object]) -> list[str]:
    """Trimmed and distinct names. Twins are numbered, so that neither answers to the shared name."""
    names = [plain(cell) or f"column_{position + 1}" for position, cell in enumerate(cells)]
    # Polars would read these as patterns.
    names = [f"({name})" if re.fullmatch(r"\*|\^.*\$", name) else name for name in names]
    twins = {name for name, count in Counter(names).items() if count > 1}
    seen: Counter[str] = Counter()
    for position, name in enumerate(names):
        if name in twins:
            seen[name] += 1
            names[position] = f"{name} ({seen[name]})"
    return names if len(set(names)) == len(names) else column_names(names)


def find_layout(source: str, head: Grid, *, header: bool = True) -> Layout:
    """Locate the header and the columns in the first rows of a file."""
    grid = [[cell.strip(PADDING) for cell in row] for row in head]
    check_limit(f"columns in {source}", max(map(len, grid), default=0), MOST_COLUMNS, "Export fewer.")
    index = _header_row(source, grid)
    width = len(grid[index])
    used = sorted({position for row in grid[index:] for position, cell in enumerate(row[:width]) if cell})
    if not header:
        return Layout(index, dict(zip(used, column_names([""] * len(used)), strict=True)))
    titles = [grid[index][position] for position in used]
    if all(map(looks_numeric, _filled(titles))) and len(set(titles)) < len(titles):
        raise InputError(f"{source} has no header: row {index + 1} holds numbers. Add a row of column names.")
    if index + 1 < len(grid) and _heads_numbers(grid, index + 1):
        raise InputError(
            f"{source} has a second header row: row {index + 2} holds {listing(_filled(grid[index + 1]))} "
            "above numbers. Keep one row of column names."
        )
    return Layout(index + 1, dict(zip(used, column_names(titles), strict=True)))


def _without_empty_rows(batch: pl.DataFrame) -> pl.DataFrame:
    def blank(cells: pl.Expr) -> pl.Expr:
        return cells.cast(pl.String).str.strip_chars(PADDING).fill_null("") == ""

    # The outer columns rule out nearly all rows at little cost: blanks sort before every other sign.
    first, last = (batch.to_series(position).cast(pl.String) < "!" for position in (0, -1))
    suspects = (first.fill_null(True) & last.fill_null(True)).arg_true()
    if suspects.is_empty():
        return batch
    empty = suspects.filter(batch[suspects].select(pl.all_horizontal(blank(pl.all()))).to_series())
    return batch.filter(~pl.int_range(pl.len(), dtype=pl.UInt32).is_in(empty.implode()))


def _without_headers(batch: pl.DataFrame) -> pl.DataFrame:
    """Exports that were joined end to end each bring their header."""
    last = batch.to_series(-1)
    if batch.width < 2 or last.dtype != pl.String or not (last == last.name).any():
        return batch
    repeats = (
        pl.nth(i).cast(pl.String).str.strip_chars(PADDING) == name for i, name in enumerate(batch.columns)
    )
    return batch.remove(pl.all_horizontal(repeats))


def _closing_kind(rows: pl.DataFrame) -> str | None:
    """What the last row is, if it is no data."""
    row = rows.row(-1)
    texts = ["" if cell is None else plain(cell) for cell in row]
    cells = _filled(texts)
    if _TOTAL.fullmatch(fold(cells[0])) and all(looks_numeric(cell) or cell in BLANKS for cell in cells[1:]):
        # An answer such as "average" recurs in its column.
        position = texts.index(cells[0])
        if (rows.to_series(position) == row[position]).sum() == 1:
            return "total row"
    is_note = len(row) > 1 and len(cells) == 1 and row[0] is not None
    return "footnote" if is_note and not looks_numeric(cells[0]) and " " in cells[0] else None


def data_rows(
    source: str, batches: Iterable[pl.DataFrame], skipped: dict[str, int]
) -> Iterator[pl.DataFrame]:
    """Drop empty rows, repeated headers, and a total or footnotes at the end, and count them in `skipped`."""
    counts: Counter[str] = Counter()
    last, any_rows = None, False
    for batch in batches:
        filled = _without_empty_rows(batch)
        kept = _without_headers(filled)
        counts["empty row"] += batch.height - filled.height
        counts["repeated header"] += filled.height - kept.height
        if last is not None and last.height > _MOST_CLOSING_ROWS:
            yield last.head(-_MOST_CLOSING_ROWS)
            any_rows, last = True, last.tail(_MOST_CLOSING_ROWS)
        last = kept if last is None else pl.concat([last, kept])
    while last is not None and last.height and (kind := _closing_kind(last)):
        counts[kind] += 1
        last = last.head(-1)
    if last is None or not (last.height or any_rows):
        raise InputError(f"{source} has a header but no rows of data. Export it again.")
    skipped.update(+counts)
    yield last
