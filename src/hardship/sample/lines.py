"""Incomes, and the poverty lines of `--line`: an amount, a share of the median, or a column."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hardship.errors import InputError, check_limit, suggestion
from hardship.options import exact
from hardship.sample.sample import Sample
from hardship.tables import Table, numbers

MOST_LINES = 10
_AMOUNT = "amount="
# A cumulative share this close to p counts as equal, so that the weights' scale cannot move a quantile.
_EQUAL = 1e-11


@dataclass(frozen=True)
class Line:
    text: str
    share: float = 0.0
    """Of the median; zero for a fixed line."""
    amount: float = 0.0
    column: str | None = None
    """Where each row has a line of its own."""

    def at(self, median: float) -> float:
        return self.amount + self.share * median


def line_column(table: Table, text: str) -> str | None:
    """The column that a `--line` names, if it is no number."""
    return table.find(text) if exact(text.removeprefix(_AMOUNT)) is None and table.has(text) else None


def _line(text: str, typical: float, table: Table) -> Line:
    """A bare number up to 1 may be a share or an amount, and one up to 100 a percentage without its sign.
    It is no amount if it is under a hundredth of the `typical` income; otherwise the user must say."""
    if column := line_column(table, text):
        return Line(text, column=column)
    number = text.removeprefix(_AMOUNT)
    if not (value := exact(number)) or (number != text and number.endswith("%")):
        raise InputError(
            f"--line cannot be {text!r}. Give a share of the median, such as 60%, an amount above 0 with no "
            f"thousands separator, such as 12000, or a column.{suggestion(text, table.columns)}"
        )
    is_tiny = value < typical / 100
    if text.endswith("%") or (number == text and value < 1 and is_tiny):
        return Line(text, share=float(value))
    if number == text and (value <= 1 or (value <= 100 and is_tiny)):
        percent = f"{float(value * 100 if value <= 1 else value):g}%"
        raise InputError(
            f"--line {text} could be an amount or a share of the median. Write --line {_AMOUNT}{text} for "
            f"an income below {text}, or --line {percent} for one below {percent} of the median."
        )
    return Line(text, amount=float(value))


def read_lines(texts: Sequence[str], income: np.ndarray, table: Table) -> list[Line]:
    """The distinct lines. `income` has no gaps, and `table` has any column that a line names."""
    check_limit("poverty lines", len(texts), MOST_LINES, "Give fewer.")
    typical = 0.0 if all(text.endswith("%") for text in texts) else float(np.median(income))
    lines: dict[tuple[float, float, str | None], Line] = {}
    for line in (_line(text, typical, table) for text in texts):
        lines.setdefault((line.share, line.amount, line.column), line)
    return list(lines.values())


def read_income(table: Table, column: str) -> np.ndarray:
    """NaN where it is missing."""
    income = numbers(table, column)
    if (absurd := np.abs(income) > 1e30).any():
        found = table.tally(table.column(column), absurd)
        raise table.fault(column, f"has {found}, which is no income. Correct it, or list it under --missing.")
    return income


def own_lines(table: Table, column: str) -> np.ndarray:
    """Each row's line from a column; NaN where it is blank."""
    lines = read_income(table, column)
    if (faulty := lines <= 0).any():
        found = table.tally(table.column(column), faulty)
        raise table.fault(column, f"has {found}. A line is above 0: correct it, or list it under --missing.")
    return lines


def check_line_form(
    table: Table, column: str, lines: np.ndarray, sizes: np.ndarray, remedy: str = "Leave out --equivalence"
) -> None:
    """A whole household's line beside an income per equivalent adult would make large households poor."""
    (spread, shared), (_, own) = np.cov(np.log([sizes, lines]), bias=True)
    if spread > 1e-12 and shared > 0.25 * spread and shared**2 > 0.5 * spread * own:
        raise table.fault(
            column,
            f"grows with the equivalent size, so it is a line for the whole household. {remedy}, or give the "
            "line for one equivalent adult.",
        )


def quantile(rising: np.ndarray, cumulative: np.ndarray, share: float) -> float:
    """The first income whose cumulative share passes `share`, or the midpoint where it equals it."""
    ends = cumulative.searchsorted(cumulative[-1] * np.array([share - _EQUAL, share + _EQUAL]))
    return float(rising[np.minimum(ends, len(rising) - 1)].mean())


def row_lines(line: Line, sample: Sample, income: np.ndarray) -> np.ndarray:
    """Each row's line. A share is of its period's weighted median of `income`, which may have gaps."""
    if line.column:
        return own_lines(sample.table, line.column)
    medians, mass = np.zeros(len(sample.times)), sample.design.mass
    for period in range(len(medians)) if line.share else ():
        rows = np.flatnonzero((sample.period == period) & (mass > 0) & ~np.isnan(income))
        rows = rows[np.argsort(income[rows])]
        medians[period] = quantile(income[rows], np.cumsum(mass[rows]), 0.5) if len(rows) else np.nan
    return (line.amount + line.share * medians)[sample.period]
