"""Reading a target, and refusing one that cannot be learned."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from hardship.analyses.risk.levels import evident_levels, read_levels
from hardship.analyses.risk.options import RiskOptions
from hardship.errors import InputError, check_limit, listing, plural
from hardship.sample import Sample
from hardship.sample.lines import Line, check_line_form, read_income, read_lines, row_lines
from hardship.sample.reading import positive
from hardship.tables import Table, numbers, typed, yes_no
from hardship.tables.spelling import plain

MOST_TARGETS = 30
LEAST_KNOWN = 30
LEAST_CASES = 10


@dataclass(frozen=True)
class Poverty:
    """The incomes behind a means test, for the sample's rows."""

    label: str
    """Of the income."""
    line: Line
    line_label: str
    income: np.ndarray
    """Equivalised."""
    lines: np.ndarray


@dataclass(frozen=True)
class Target:
    name: str
    label: str
    binary: bool
    sign: Literal[1, -1]
    """+1 if a high value is the hardship, −1 if a low one is."""
    y: np.ndarray
    """NaN where it is missing."""
    poverty: Poverty | None = None
    """Under --line, where `y` says who is below it."""
    levels: Sequence[str] = ()
    """The names of ordered classes, which `y` numbers from 1."""


def _looks_binary(table: Table, column: str) -> bool:
    """Two values, or two and what look like codes for no answer. `yes_no` refuses what it cannot settle."""
    cells = typed(table, [column]).to_series()
    if cells.dtype == pl.Boolean or not cells.dtype.is_numeric() or table.codes("yes", column)[0]:
        return True
    values = cells.drop_nulls().unique().sort().cast(pl.Float64).to_numpy()
    answers = values[(values >= 0) & (values < 7)].tolist()
    coded = answers in ([0, 1], [1, 2]) and (values == values.round()).all()
    return len(values) <= 2 or (coded and len(values) <= 8)


def _read_target(table: Table, column: str, *, continuous: bool) -> tuple[np.ndarray, bool]:
    """The values, and whether they are yes/no."""
    cells = table.column(column).drop_nulls()
    if cells.n_unique() < 2:
        has = f"only the value {plain(cells[0])!r}" if len(cells) else "no value in any row"
        raise table.fault(column, f"has {has}, so there is nothing to predict. Check --target and --missing.")
    if continuous or not _looks_binary(table, column):
        labels = table.value_labels.get(column, {})
        if not continuous and labels and all(plain(code) in labels for code in cells.unique()):
            words = listing([labels[plain(code)] for code in cells.unique().sort()])
            raise table.fault(
                column,
                f"has the labelled answers {words}, which need not be in order. If they are, list them "
                "under --levels with the worst last, or name the column under --continuous. Otherwise make "
                "it yes/no with --yes, --no and --missing.",
            )
        return numbers(table, column), False
    if cells.dtype == pl.String and cells.str.to_lowercase().n_unique() > 12:
        raise table.fault(column, "holds text with many values. A target must be yes/no or a number.")
    try:
        answers = yes_no(table, [column])[:, 0]
    except InputError as fault:
        hint = " If these are ordered classes, list them under --levels, with the worst last."
        raise InputError(str(fault) + hint * (cells.n_unique() > 2)) from None
    return np.where(answers < 0, np.nan, answers), True


def find_targets(tables: list[Table], patterns: tuple[str, ...]) -> dict[str, Table]:
    """The columns that the patterns name, each with the last of the tables that has it."""
    found: dict[str, Table] = {}
    for pattern in patterns:
        table = next((table for table in reversed(tables) if table.matching(pattern)), tables[-1])
        names = table.match([pattern])
        if keys := [name for name in names if name in table.key_columns and table.has(pattern)]:
            raise table.fault(keys[0], "is named both as a target and by another option. Choose one.")
        found |= {name: table for name in names if name not in table.key_columns}
    if patterns and not found:
        raise InputError(f"{listing(patterns)} fits only ids, weights or folds. Name an outcome.")
    check_limit("targets", len(found), MOST_TARGETS, "Run them in several parts.")
    return found


def read_targets(owners: dict[str, Table], tables: list[Table], options: RiskOptions) -> list[Target]:
    """Each target in the order of the rows of the table that holds it."""
    continuous, low = (find_targets(tables, named) for named in (options.continuous, options.low_is_worse))
    if strangers := sorted({*continuous, *low} - set(owners)):
        raise InputError(f"{listing(strangers)} is not a target. Name one of {listing(owners)}.")
    targets = []
    for name, table in owners.items():
        as_number, levels = name in continuous or bool(options.line), list[str]()
        if order := options.levels or (not as_number and evident_levels(table, name)):
            (y, levels), binary = read_levels(table, name, order), False
        else:
            y, binary = _read_target(table, name, continuous=as_number)
        y = read_income(table, name) if options.line else y
        targets.append(Target(name, table.label(name), binary, -1 if name in low else 1, y, levels=levels))
    return targets


def against_line(table: Table, target: Target, sample: Sample, whole: Table) -> Target:
    """From an income for each of the sample's rows to whether it is strictly below the line."""
    options, known = sample.options, ~np.isnan(target.y)
    if len(np.unique(target.y[known])) < 3:
        raise table.fault(target.name, "has under three values, so it is no income. Leave out --line.")
    sizes = positive(sample.table, options.equivalence, "An equivalent size") if options.equivalence else None
    income = target.y if sizes is None else target.y / sizes
    (line,) = read_lines(options.line, income[known], whole)
    lines = row_lines(line, sample, income)
    if line.column and sizes is not None:
        check_line_form(sample.table, line.column, lines[known], sizes[known])
    if (lines[known] <= 0).any():
        raise table.fault(
            target.name,
            "has a median of 0 or less, so no line can be drawn from it. If 0 means no answer, add "
            f"--missing '{target.name}=0'; otherwise give a fixed --line.",
        )
    y = np.where(np.isnan(income + lines), np.nan, income < lines)
    if (fewest := min((y == 1).sum(), (y == 0).sum())) < LEAST_CASES and known.sum() >= LEAST_KNOWN:
        side = "below" if fewest == (y == 1).sum() else "at or above"
        raise table.fault(
            target.name,
            f"has {plural(int(fewest), 'row')} {side} --line {line.text}, and a model needs {LEAST_CASES}. "
            f"The median is {np.nanmedian(income):,.6g}: check that the line is in the same unit and period.",
        )
    limit = sample.table.label(line.column) if line.column else f"{line.amount:.10g}"
    name = (
        target.label if sizes is None else f"{target.label} / {sample.table.label(options.equivalence or '')}"
    )
    label = f"{name} < {f'{100 * line.share:g}% × median' if line.share else limit}"
    poverty = Poverty(name, line, limit, income, lines)
    return replace(target, label=label, binary=True, sign=1, y=y, poverty=poverty)


def check_shared(table: Table, target: Target, members: np.ndarray, options: RiskOptions) -> None:
    """Refuse the members' own incomes where an option needs the household's. `target` is as it was read."""
    is_personal = options.transfer_per == options.income_per == "person"
    if not (options.equivalence or (options.transfer and not is_personal)):
        return
    one = np.empty(members.max() + 1)
    one[members] = target.y
    if (differs := ~np.isclose(target.y, one[members], rtol=1e-3, equal_nan=True)).any():
        raise table.fault(
            target.name,
            f"differs between the members of {plural(len(np.unique(members[differs])), 'household')}, or is "
            f"blank for some. {'--equivalence' if options.equivalence else '--transfer'} needs the "
            "household's income: put it in every member's row.",
        )


def check_target(table: Table, target: Target) -> None:
    y = target.y[~np.isnan(target.y)]
    if len(y) < LEAST_KNOWN:
        problem = f"is known for only {plural(len(y), 'row')}: too few cases, as a model needs {LEAST_KNOWN}."
        raise table.fault(target.name, f"{problem} Add rows, or check --missing.")
    values, counts = np.unique(y, return_counts=True)
    if (others := len(y) - counts.max()) < LEAST_CASES:
        usual = values[counts.argmax()]
        which = f"of {'no' if usual else 'yes'}" if target.binary else f"that differ from {usual:g}"
        raise table.fault(
            target.name,
            f"has too few cases: {plural(others, 'row')} {which}, and a model needs {LEAST_CASES} to be "
            "fitted and tested. Add rows, or choose a commoner outcome.",
        )
