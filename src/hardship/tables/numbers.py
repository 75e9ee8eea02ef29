"""Numbers, whichever decimal mark and thousands separator they were saved with."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from hardship.errors import listing
from hardship.tables.categories import check_errors, distinct
from hardship.tables.cells import Cells
from hardship.tables.numerals import ONE_GROUP, best_readings, open_mark, read_number, read_numbers
from hardship.tables.spelling import BLANKS, code_option, looks_unanswered, plain, says_no_answer

_MANY_ROWS, _FIRST_ROWS = 10_000, 200
_CODE_LIKE = r"^0\d+$|^\d{16,}$"
_PLAIN_WORD = r"^[A-Za-zÀ-ÖØ-öø-ɏ](.*[!-~À-ɏ])?$"
_HIGH_CODE = re.compile(r"9\d|88|77")
_BRACKETED = r"^\([\d.,]+\)$|^[\d.,]+-$"


def _parse(text: pl.Series, decimal: str) -> pl.Series:
    spellings, positions = distinct(text)
    return read_numbers(spellings, decimal).extend_constant(None, 1).gather(positions)


def all_readings(cells: pl.Series) -> list[np.ndarray]:
    """A column as floats, NaN where it holds no number, under each decimal mark that makes a difference."""
    if cells.dtype != pl.String:
        return [cells.cast(pl.Float64).to_numpy()] if cells.dtype.is_numeric() else []
    values = cells.cast(pl.Float64, strict=False)
    if values.null_count() == cells.null_count() and not cells.str.contains(ONE_GROUP).any():
        return [values.to_numpy()]
    point, comma = _parse(cells, "."), _parse(cells, ",")
    return [reading.to_numpy() for reading in ([point] if point.equals(comma) else [point, comma])]


def column_mark(table: Cells, text: pl.Series) -> str | None:
    """The file's decimal mark, unless the column belies it. A point may have come from a code such as 2.1,
    and no format of fractions writes both 12.000 and 950."""
    if table.options.decimal or table.decimal != ".":
        return table.mark
    first = text.head(_FIRST_ROWS).drop_nulls().to_list()
    is_padded = any(cell.endswith("00") and re.match(ONE_GROUP, cell) for cell in first)
    return None if is_padded and any(len(cell) == 3 and cell.isdecimal() for cell in first) else "."


def _is_plain(table: Cells, text: pl.Series, values: pl.Series) -> bool:
    """Whether polars' own reading of the text is complete and beyond doubt."""
    if values.null_count() > text.null_count():
        return False
    if column_mark(table, text) == ".":
        return True
    open_ = text.str.contains(ONE_GROUP)
    # Weights to three decimals are everywhere, and either reading gives them the same proportions.
    is_weight = text.name in table.matching(getattr(table.options, "weight", None) or "")
    return not open_.any() or bool(
        is_weight and table.separator == "," and not table.options.decimal and open_.all()
    )


def _readings(table: Cells, text: pl.Series) -> list[pl.Series]:
    """The readings that fit the most cells: two if the column leaves its decimal mark open."""
    values = text.cast(pl.Float64, strict=False)
    if _is_plain(table, text, values):
        return [values]
    return best_readings(_parse(text, "."), _parse(text, ","), column_mark(table, text))


def _checked(table: Cells, cells: pl.Series, readings: list[pl.Series]) -> pl.Series:
    values = readings[0]
    stray = cells.is_not_null() & ~values.is_finite().fill_null(False)
    if stray.any():
        check_errors(table, cells)
        first = plain(cells.filter(stray)[0])[:60]
        remedy = "Write it as a plain number. Only a code for no answer belongs under --missing."
        if looks_unanswered(first):
            remedy = f"If that means no answer, add --missing {code_option(cells.name, first)}."
        elif re.match(_BRACKETED, first):
            remedy = "If that is a negative amount, write it with a minus sign in front."
        raise table.fault(cells.name, f"should hold numbers, but has {table.tally(cells, stray)}. {remedy}")
    if len(readings) > 1:
        differs = (values != readings[1]).fill_null(False)
        raise table.fault(cells.name, open_mark(table.tally(cells, differs)))
    return values


def _as_spelled(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String) if cells.dtype == pl.Categorical else cells


def labelled_codes(table: Cells, column: str, values: np.ndarray) -> dict[float, str]:
    """The labelled numbers that are no amounts, with their labels.

    DHS, MICS and others put 998 for "Don't know" or 99.99 for "Not measured" among the amounts, and do not
    mark them as missing. They show by their label, or by lying far outside the numbers that have none.
    """
    given = table.value_labels.get(column, {})
    if not given or table.is_spared(column):
        return {}
    labels = {
        number: label for code, label in given.items() if (number := read_number(code, ".")) is not None
    }
    amounts = values[np.isfinite(values) & ~np.isin(values, list(labels))]

    def stands_apart(number: float, label: str) -> bool:
        # A label such as "95 or more" says that its code is an amount.
        if not amounts.size or re.search(r"\d", re.sub(r"^-?[\d.]+[.:)]\s", "", label)):
            return False
        is_high = _HIGH_CODE.match(f"{number:f}") and number > 1.25 * amounts.max()
        return bool(is_high or number < 0 <= amounts.min())

    return {n: label for n, label in labels.items() if says_no_answer(label) or stands_apart(n, label)}


def _check_labelled(table: Cells, column: str, values: np.ndarray) -> None:
    held = {n: label for n, label in labelled_codes(table, column, values).items() if (values == n).any()}
    if held:
        raise table.fault(
            column,
            f"should hold amounts, but has {table.tally(pl.Series(values), np.isin(values, list(held)))}, "
            f"labelled {listing(held.values())}. Add --missing {code_option(column, *map(plain, held))}, or "
            f"--missing {code_option(column, '')} if these are amounts.",
        )


def numbers(table: Cells, column: str) -> np.ndarray:
    """A column as floats, NaN where missing. Anything else than a finite number is an error."""
    _check_labelled(table, table.find(column), values := _numbers(table, column))
    return values


def _numbers(table: Cells, column: str) -> np.ndarray:
    cells = _as_spelled(table.cells.get_column(table.find(column)))
    if cells.dtype == pl.String and not any(table.codes("missing", cells.name)):
        # Most text is plain numbers, which need no cleaning.
        values = cells.cast(pl.Float64, strict=False)
        if _is_plain(table, cells, values) and values.is_finite().all():
            return values.to_numpy(writable=True)
    cells = table.column(column)
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        readings = [cells.cast(pl.Float64)]
    else:
        readings = _readings(table, cells.cast(pl.String))
    return _checked(table, cells, readings).to_numpy(writable=True)


def _typed_text(table: Cells, text: pl.Series, strict: bool) -> pl.Series:
    # One word is enough to keep a column as text, where nothing is to be refused.
    if not strict and text.head(_FIRST_ROWS).str.contains(_PLAIN_WORD).any():
        return text
    readings = _readings(table, text)
    if strict and readings[0].null_count() > text.null_count():
        check_errors(table, text)
    parsed = readings[0].is_finite().fill_null(False)
    if parsed.sum() == text.count() and len(readings) == 1:
        return readings[0]
    # A few words among many numbers are dirt, not a hundred categories.
    words, figures = text.filter(~parsed).drop_nulls().unique(), text.filter(parsed).n_unique()
    # So are accountants' negatives, which could as well be footnote marks.
    if strict and (figures >= max(10, 3 * len(words)) or (figures and words.str.contains(_BRACKETED).all())):
        return _checked(table, text, readings)
    return text


def _has_leading_zero(text: pl.Series) -> bool:
    return bool((text.filter(text.str.starts_with("0")) != "0").any())


def _digits(text: pl.DataFrame) -> list[pl.Series]:
    """Of columns whose cells have one character each, those that hold digits: a digit's byte is its value."""
    if not text.width:
        return []
    digits = text.select(pl.all().cast(pl.Binary).bin.reinterpret(dtype=pl.UInt8) - ord("0"))
    return [
        values.cast(pl.Int64)
        for values, spelled in zip(digits, text, strict=True)
        if values.null_count() == spelled.null_count() and (values.max() or 0) <= 9  # type: ignore[operator]
    ]


def _plain_numbers(table: Cells, text: pl.DataFrame) -> dict[str, pl.Series]:
    """The columns of text that are numbers as polars reads them. Those that look like codes stay text."""
    if not text.width:
        return {}
    longest = text.select(pl.all().str.len_bytes().max().fill_null(0)).row(0, named=True)
    found = {cells.name: cells for cells in _digits(pl.DataFrame([c for c in text if longest[c.name] <= 1]))}
    for spelled in (cells for cells in text if longest[cells.name] > 1):
        # The first cells spare most columns of words or fractions a full attempt.
        first, digits = spelled.head(20), longest[spelled.name]
        for dtype in (pl.Int64, pl.Float64):
            if first.cast(dtype, strict=False).null_count() > first.null_count():
                continue
            if (values := spelled.cast(dtype, strict=False)).null_count() > spelled.null_count():
                continue
            if dtype == pl.Int64:
                found[spelled.name] = spelled if digits > 15 or _has_leading_zero(spelled) else values
            elif _is_fraction(table, spelled, values):
                found[spelled.name] = values
            break
    return found


def _is_fraction(table: Cells, text: pl.Series, values: pl.Series) -> bool:
    if not values.is_finite().all() or any(table.codes("missing", text.name)):
        return False
    whole = text.filter(values == values.floor())
    return _is_plain(table, text, values) and not whole.str.contains(_CODE_LIKE).any()


def _is_plain_words(table: Cells, text: pl.Series) -> bool:
    """Whether every cell opens with a letter and needs no cleaning, so that none can be a number."""
    is_word = re.compile(_PLAIN_WORD).match
    if text.is_empty() or not is_word(text[0] or "a") or any(table.codes("missing", text.name)):
        return False
    first = text.head(_FIRST_ROWS).to_list()
    words = set(first) - {None}
    if not all(map(is_word, words)) or not words.isdisjoint(BLANKS) or "\n" in "".join(words):
        return False
    # Comparing with a few words is several times as fast as finding the distinct ones.
    if 0 < len(words) <= 5 and sum((text == word).sum() for word in words) == text.count():
        return True
    text = text.unique() if 2 * len(words) < len(first) else text
    return text.str.contains(_PLAIN_WORD).all() and not text.is_in(BLANKS).any()


def _typed_by_category(table: Cells, cells: pl.Series, strict: bool) -> pl.Series:
    """Each spelling is typed once."""
    spellings, positions = distinct(cells)
    rows = np.bincount(positions + 1, table.repeats)[1:].astype(np.int64)
    each = replace(table, stored=spellings.to_frame(), columns=[cells.name], repeats=rows)
    return typed(each, [cells.name], strict=strict).to_series().extend_constant(None, 1).gather(positions)


def typed(table: Cells, columns: Sequence[str], *, strict: bool = True) -> pl.DataFrame:
    """Many columns at once: numeric where all cells are numbers, else trimmed text.

    Codes with leading zeros or over 15 digits, and the `id` column, stay text. With `strict`, a column
    of numbers with a stray word, an infinity or an open decimal mark is an error.
    """
    ids = table.id_columns

    def text_of(found: Iterable[pl.Series]) -> pl.DataFrame:
        return pl.DataFrame([cells for cells in found if cells.dtype == pl.String and cells.name not in ids])

    # Most columns are plain numbers, which are far quicker to clean as numbers than as text.
    columns = list(dict.fromkeys(map(table.find, columns)))
    raw = {name: table.cells.get_column(name) for name in columns}
    long = (cells for cells in raw.values() if cells.dtype == pl.Categorical and cells.count() > _MANY_ROWS)
    done = {cells.name: _typed_by_category(table, cells, strict) for cells in long}
    raw = {name: _as_spelled(cells) for name, cells in raw.items() if name not in done}
    done |= {cells.name: cells for cells in text_of(raw.values()) if _is_plain_words(table, cells)}
    raw = {name: cells for name, cells in raw.items() if name not in done}
    raw |= _plain_numbers(table, text_of(raw.values()))
    table = replace(table, stored=pl.DataFrame(list(raw.values())), columns=list(raw))
    cleaned = {cells.name: cells for cells in table.cleaned(list(raw))}
    text = text_of(cleaned.values())
    whole = _plain_numbers(table, text)
    for cells in text:
        if cells.name in whole:
            cleaned[cells.name] = whole[cells.name]
        elif not cells.str.contains(_CODE_LIKE).any():
            cleaned[cells.name] = _typed_text(table, cells, strict)
    for cells in cleaned.values():
        if strict and cells.dtype.is_float():
            _checked(table, cells, [cells])
    return pl.DataFrame([(done if name in done else cleaned)[name] for name in columns])
