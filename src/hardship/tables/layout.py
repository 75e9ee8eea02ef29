"""Find the table in a sheet or text file: under its title and header rows, above its footnotes."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice

import polars as pl

from hardship.errors import InputError, check_limit, listing, plural
from hardship.tables import totals
from hardship.tables.spelling import BLANKS, PADDING, fold, looks_numeric, looks_unanswered, plain

HEAD_ROWS = 200
MOST_COLUMNS = 50_000

_MOST_TITLE_ROWS = 30
_MOST_CLOSING_ROWS = 50
_MOST_HEADER_ROWS = 4
_LEAST_IDS = 0.9
_UNTICKED = {*BLANKS, "0", "-"}
_IS_FILLED = pl.all().cast(pl.String).str.strip_chars(PADDING).fill_null("") != ""
_WORD = r"\p{L}{3}"
# Qualtrics' import ids, and the hashtags of the Humanitarian Exchange Language.
_TAG = re.compile(r'\{"ImportId":.*\}|#[a-z]\w*( ?\+\w+)*')
_QUALTRICS = {("startdate", "start date"), ("responseid", "response id"), ("v1", "responseid")}

Grid = list[list[str]]


@dataclass(frozen=True)
class Layout:
    first_row: int
    """Where the data starts, counted from zero."""
    names: dict[int, str]
    """The name of each column in use, by position."""
    labels: dict[str, str] = field(default_factory=dict)
    """The questions that a survey tool wrote under the names."""
    skipped: dict[str, int] = field(default_factory=dict)
    """The rows above the data that are not empty, nor the names."""


def _filled(row: list[str]) -> list[str]:
    return list(filter(None, row))


def _heads_numbers(grid: Grid, index: int, gap: int = 0) -> bool:
    """Whether a row has words above all the columns, two at least, that are numeric from `gap` rows on."""
    if not any(cell not in BLANKS and not looks_numeric(cell) for cell in grid[index]):
        return False
    numeric = []
    for position, cell in enumerate(grid[index]):
        below = (row[position] for row in grid[index + 1 + gap :] if position < len(row))
        below = (value for value in below if value not in BLANKS)
        first = [] if cell in BLANKS else list(islice(below, 2))
        if len(first) == 2 and all(map(looks_numeric, chain(first, below))):
            if looks_numeric(cell):
                return False
            numeric.append(fold(cell))
    # One word repeated is a missing code, such as "refused".
    return len(numeric) >= 2 and (len(set(numeric)) > 1 or not numeric[0].replace(" ", "").isalpha())


def _heads_answers(grid: Grid, index: int) -> bool:
    """Whether a row has a text of its own above each column of few answers, as a row of questions has."""
    if len(grid) < index + 20 or any(map(looks_numeric, grid[index])):
        return False
    own = []
    for position, cell in enumerate(grid[index]):
        below = [row[position] for row in grid[index + _MOST_HEADER_ROWS :] if position < len(row)]
        answers = set(below).difference(BLANKS)
        if cell and answers and (4 * len(answers) <= len(below) or all(map(looks_numeric, answers))):
            if fold(cell) in map(fold, answers):
                return False
            own.append(cell)
    return len(set(own)) >= 3 or (len(set(own)) == 2 and all(cell.endswith("?") for cell in own))


def _further_headers(source: str, grid: Grid, index: int) -> tuple[int, list[str]]:
    """How many rows under the names are no data either, and the questions in them."""
    rows = grid[index + 1 : index + 3]
    tagged = [bool(_filled(row)) and all(map(_TAG.fullmatch, _filled(row))) for row in rows]
    if tagged[:1] == [True]:
        return 1, []
    if tagged[1:] == [True]:
        return 2, rows[0]
    if rows and not _QUALTRICS.isdisjoint(
        zip(map(str.lower, grid[index]), map(str.lower, rows[0]), strict=False)
    ):
        return 1, rows[0]
    if rows and rows[0] != grid[index]:
        # A third or fourth header row hides the numbers from the second.
        gaps = range(1 if any(map(looks_numeric, rows[0])) else _MOST_HEADER_ROWS - 1)
        if any(_heads_numbers(grid, index + 1, gap) for gap in gaps) or _heads_answers(grid, index + 1):
            raise InputError(
                f"{source} has a second header row: row {index + 2} holds {listing(_filled(rows[0]))} above "
                "the answers. Keep one row of column names; --labels takes longer ones."
            )
    return 0, []


def _columns_below(grid: Grid, index: int) -> list[list[str]]:
    """The filled cells under each cell of a row. Exports that were joined repeat their header."""
    below = [row for row in grid[index + 1 :] if row != grid[index]]
    return [[row[at] for row in below if at < len(row) and row[at]] for at in range(len(grid[index]))]


def _holds_answers(grid: Grid, index: int) -> bool:
    return not set(grid[index]).isdisjoint(chain.from_iterable(_columns_below(grid, index)))


def _narrower_header(source: str, grid: Grid, full: int) -> int:
    """The header, if `full` is the first full row. One with unnamed columns is narrower than its data."""
    wide = [i for i in range(full) if len(_filled(grid[i])) > max(1, len(_filled(grid[full])) / 2)]
    columns, is_under_wide = _columns_below(grid, full), full - 1 in wide
    recurs = any(cell in cells for cell, cells in zip(grid[full], columns, strict=True))
    if wide and (recurs or any(map(looks_numeric, grid[full]))):
        return wide[0]
    if is_under_wide and any(_holds_answers(grid, index) for index in {*wide[1:3], full}):
        return wide[0]
    if not wide and any(grid[full - 1]) and len(grid[full - 1]) == len(grid[full]):
        # Few names look like a title, so only an answer tells. A tick box's one answer may be its name.
        pairs = zip(grid[full], columns, strict=True)
        if any(
            cell in cells and {*cells} - {cell, *_UNTICKED}
            for cell, cells in pairs
            if not looks_numeric(cell)
        ):
            return full - 1
    stands_out = (len(set(cells)) < len(cells) or any(map(looks_numeric, cells)) for cells in columns)
    if is_under_wide and not any(stands_out):
        raise InputError(
            f"{source} could have its column names in row {wide[0] + 1} or in row {full + 1}. Give every "
            "column a name, and remove the rows above the names."
        )
    return full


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
            # Exports that were joined repeat their header; details of an export are no table.
            if grid[index] == grid[header]:
                break
            if _heads_numbers(grid[:index], header):
                raise InputError(
                    f"{source} holds two tables, from rows {header + 1} and {index + 1}. Keep one of them."
                )
            return index
    return header if not header or _heads_numbers(grid, header) else _narrower_header(source, grid, header)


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
    used = [at for at in range(width) if any(at < len(row) and row[at] for row in grid[index:])]
    if not header:
        return Layout(index, dict(zip(used, column_names([""] * len(used)), strict=True)))
    titles = [grid[index][position] for position in used]
    if all(map(looks_numeric, _filled(titles))) and len(set(titles)) < len(titles):
        raise InputError(f"{source} has no header: row {index + 1} holds numbers. Add a row of column names.")
    names = dict(zip(used, column_names(titles), strict=True))
    further, questions = _further_headers(source, grid, index)
    labels = {names[at]: plain(text) for at, text in enumerate(questions) if text and at in names}
    above = Counter({"title row": sum(map(any, grid[:index])), "further header row": further})
    return Layout(index + 1 + further, names, labels, dict(+above))


def _empty_rows(batch: pl.DataFrame, start: int = 0) -> pl.Series:
    """The positions of the rows that have nothing from column `start` on."""
    # The outer columns rule out nearly all rows at little cost: blanks sort before every other sign.
    suspects = (batch.to_series(start).cast(pl.String) < "!").fill_null(True).arg_true()
    if not suspects.is_empty():
        suspects = suspects.filter(
            (batch.to_series(-1).gather(suspects).cast(pl.String) < "!").fill_null(True)
        )
    if start and not suspects.is_empty():
        suspects = suspects.filter(batch.to_series().gather(suspects).str.contains(_WORD).fill_null(False))
    if suspects.is_empty():
        return suspects
    return suspects.filter(batch[suspects, start:].select(pl.all_horizontal(~_IS_FILLED)).to_series())


def _without(batch: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    return batch.remove(pl.int_range(pl.len(), dtype=pl.UInt32).is_in(rows.implode())) if len(rows) else batch


def _without_headings(batch: pl.DataFrame, counts: Counter[str]) -> pl.DataFrame:
    """A heading such as "Ward 3" is alone in its row, where the other rows have an id such as 17 or H17.

    Among names it could be a household that gave no answer, and stays.
    """
    if batch.width < 2 or (first := batch.to_series()).dtype != pl.String:
        return batch
    if (alone := _empty_rows(batch, 1)).is_empty():
        return batch
    ids = first.clone().scatter(alone, None).drop_nulls().str.strip_chars(PADDING)
    ids = ids.filter(~ids.is_in(BLANKS))
    # A few rows of totals may have no id.
    if ids.str.contains(r"\d").sum() <= _LEAST_IDS * len(ids):
        return batch
    texts = first.gather(alone).str.strip_chars(PADDING)
    is_heading = ~texts.str.contains(r"\d") | (texts.str.contains(" ") & (not ids.str.contains(" ").any()))
    # A random id may happen to have no digit, and an answer such as "studio" recurs among numbers.
    tokens = ids.filter(ids.str.contains(r"\d\p{L}"))
    if 2 * len(tokens) > len(ids):
        is_heading &= texts.str.contains(" ") | ~texts.str.len_chars().is_in(tokens.str.len_chars().implode())
    if 2 * ids.n_unique() < len(ids):
        is_heading &= ~texts.is_in(ids.implode())
    unanswered = [*BLANKS, *filter(looks_unanswered, texts.filter(is_heading).unique())]
    headings = alone.filter(is_heading & ~texts.is_in(unanswered))
    counts["heading"] += len(headings)
    return _without(batch, headings)


def _without_headers(batch: pl.DataFrame) -> pl.DataFrame:
    """Exports that were joined end to end each bring their header."""
    last = batch.to_series(-1)
    if batch.width < 2 or last.dtype != pl.String or not (last == last.name).any():
        return batch
    repeats = (
        pl.nth(i).cast(pl.String).str.strip_chars(PADDING) == name for i, name in enumerate(batch.columns)
    )
    return batch.remove(pl.all_horizontal(repeats))


def _is_footnote(row: tuple[object, ...]) -> bool:
    cells = _filled(["" if cell is None else plain(cell) for cell in row])
    is_alone = len(row) > 1 and len(cells) == 1 and row[0] is not None
    return is_alone and not looks_numeric(cells[0]) and " " in cells[0]


def _without_footnotes(batch: pl.DataFrame, counts: Counter[str]) -> pl.DataFrame:
    """A last row such as "HH 40" under "HH 39" is a household that gave no answer, and stays."""
    end = batch.height
    while end and _is_footnote(batch.row(end - 1)):
        end -= 1
    if end == batch.height:
        return batch
    forms = batch.to_series().cast(pl.String).str.strip_chars(PADDING).str.replace_all(r"\d+", "0")
    answered = forms.head(end).filter(batch[:end, 1:].select(pl.any_horizontal(_IS_FILLED)).to_series())
    footnotes = end + (~forms[end:].is_in(answered.implode())).arg_true()
    counts["footnote"] += len(footnotes)
    return _without(batch, footnotes)


def _filled_rows(
    batches: Iterable[pl.DataFrame], counts: Counter[str]
) -> Iterator[tuple[pl.DataFrame, bool]]:
    """Batches without empty rows, repeated headers, headings and footnotes, each with whether it is last."""
    held = None
    for batch in batches:
        filled = _without(batch, _empty_rows(batch))
        kept = _without_headers(filled)
        counts["empty row"] += batch.height - filled.height
        counts["repeated header"] += filled.height - kept.height
        # The last batch must be long enough to show what its closing rows are.
        if held is not None and min(held.height, kept.height) > _MOST_CLOSING_ROWS:
            yield _without_headings(held, counts), False
            held = None
        held = kept if held is None else pl.concat([held, kept])
    if held is not None:
        yield _without_headings(_without_footnotes(held, counts), counts), True


def data_rows(
    source: str, read: Callable[[], Iterable[pl.DataFrame]], skipped: dict[str, int], notes: list[str]
) -> Iterator[pl.DataFrame]:
    """The rows that are data. The others, such as totals and footnotes, are counted in `skipped`."""
    counts: Counter[str] = Counter()
    batches = _filled_rows(read(), counts)
    rows, is_last = next(batches, (pl.DataFrame(), True))
    if not is_last and totals.has_subtotals(rows):
        rows, is_last = pl.concat([rows, *(batch for batch, _ in batches)]), True
    if is_last:
        found = totals.find_totals(source, rows)
    else:
        telling = totals.telling_columns(rows, None)
        while not is_last:
            yield (before := rows)
            rows, is_last = next(batches)
            telling |= totals.telling_columns(rows, before)
        found = totals.closing_totals(
            source, rows, telling, lambda: (batch for batch, _ in _filled_rows(read(), Counter()))
        )
    if found:
        counts["total row"] += len(found)
        cells = _filled(["" if cell is None else plain(cell) for cell in rows.row(found[-1])])
        note = f"{source}: left out {plural(len(found), 'row')} of totals, such as {listing(cells, 3)}."
        notes.extend({note}.difference(notes))
        rows = rows.filter(~pl.int_range(pl.len()).is_in(found))
    if rows.is_empty():
        raise InputError(f"{source} has a header but no rows of data. Export it again.")
    skipped.update(+counts)
    yield rows
