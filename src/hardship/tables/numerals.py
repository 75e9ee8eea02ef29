"""How a number may be spelled: with a decimal point or comma, thousands separators and a currency sign."""

import re
import unicodedata
from collections.abc import Iterable

import polars as pl

ONE_GROUP = r"^[-+]?[1-9]\d{0,2}\.\d{3}$"
"""As in 1.234, which is a fraction to some and a whole number to others."""
FRACTION = r"^[-+]?(0\.\d+|\d+\.(\d{1,2}|\d{4,})|\d{4,}\.\d+)$"
"""As in 1.23, whose point can only be a decimal mark."""
_CURRENCY = r"\s?[$€£]\s?"
_GROUP_MARKS = {".": "[, '’]", ",": "[. '’]"}
_NUMBER = {
    decimal: rf"^[-+]?([1-9]\d{{0,2}}({marks}\d{{2,3}})*{marks}\d{{3}}|\d*)([{decimal}]\d*)?([eE][-+]?\d+)?$"
    for decimal, marks in _GROUP_MARKS.items()
}


def read_number(cell: str, decimal: str) -> float | None:
    """One cell under one convention; None where it does not fit."""
    if cell[:1].isalpha():
        return None
    if not cell.isascii() or "$" in cell:
        cell = re.sub(_CURRENCY, "", unicodedata.normalize("NFKC", cell).replace("−", "-"))
    if not re.match(_NUMBER[decimal], cell := cell.strip()):
        return None
    try:
        return float(re.sub(_GROUP_MARKS[decimal], "", cell).replace(",", "."))
    except ValueError:
        return None


def read_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """The same for many cells."""
    text = text.str.normalize("NFKC").str.replace("−", "-").str.replace_all(_CURRENCY, "").str.strip_chars()
    bare = text.str.replace_all(_GROUP_MARKS[decimal], "").str.replace(",", ".")
    return bare.cast(pl.Float64, strict=False).set(
        ~text.str.contains(_NUMBER[decimal]).fill_null(False), None
    )


def best_readings(point: pl.Series, comma: pl.Series, mark: str | None) -> list[pl.Series]:
    """Of a column read with each mark, the reading that fits more cells, or else that of the file's `mark`.
    Both, if that leaves it open."""
    if point.null_count() != comma.null_count() or point.equals(comma):
        return [min(point, comma, key=pl.Series.null_count)]
    return {".": [point], ",": [comma], None: [point, comma]}[mark]


def open_mark(values: str) -> str:
    return (
        f"has {values}, where the mark could be a decimal mark or a thousands separator. Say which is the "
        "decimal mark: --decimal . or --decimal ,"
    )


def settled_numbers(text: pl.Series, mark: str | None) -> pl.Series:
    """The number in each cell; null for a word, and where the decimal mark is open."""
    values = text.cast(pl.Float64, strict=False)
    doubtful = text.filter(values.is_null() | text.str.contains(".", literal=True)).drop_nulls().unique()
    if not doubtful.str.contains(rf"{ONE_GROUP}|\d[,'’\s]|[−,$€£]|\..*\.|[^\x00-\x7f]").any():
        return values
    point, comma = read_numbers(doubtful, "."), read_numbers(doubtful, ",")
    first, *others = best_readings(point, comma, mark)
    # A cell that fits one mark is settled in any column, as a code of -9.0 among decimal commas is.
    found = pl.select(pl.coalesce(first, point, comma)).to_series()
    found = found.set((point != comma).fill_null(False), None) if others else found
    return text.replace_strict(doubtful, found, default=values, return_dtype=pl.Float64)


def unmistakable(values: pl.Series) -> pl.Series:
    """Numbers as text that reads the same whatever the decimal mark of the cells around it."""
    return values.cast(pl.String).str.strip_suffix(".0").str.replace(ONE_GROUP, "${0}0")


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that a sample of a file's cells shows, if it shows just one."""
    shown: set[str] = set()
    for cell in {cell for cell in cells if "." in cell or "," in cell}:
        # Once a mark is shown, a cell that holds it alone and once has nothing new to say.
        if any(cell.replace(mark, "", 1).isdecimal() for mark in shown):
            continue
        fitting = [mark for mark in ".," if read_number(cell, mark) is not None]
        shown.update(fitting if len(fitting) == 1 else ())
    return shown.pop() if len(shown) == 1 else None
