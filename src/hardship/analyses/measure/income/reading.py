"""From a sample and the options to incomes, in constant prices, and the lines that they are set against."""

from dataclasses import dataclass, replace

import numpy as np

from hardship.analyses.measure.income.incomes import Incomes
from hardship.analyses.measure.income.options import IncomeOptions
from hardship.analyses.measure.income.prices import Prices, period_number, price_columns, read_prices, repeats
from hardship.errors import InputError, check_limit
from hardship.language import tr
from hardship.sample import Grouping, Sample
from hardship.sample.lines import (
    MOST_LINES,
    Line,
    check_line_form,
    line_column,
    own_lines,
    read_income,
    read_lines,
)
from hardship.sample.population import in_use
from hardship.sample.reading import positive
from hardship.tables import Table, numbers

NO_INCOME, NO_LINE = tr("with no income figure"), tr("with no poverty line")
NO_INCOME_BEFORE = tr("with no figure for income before transfers")
MOST_AREAS, _MOST_BEFORE = 300, 3
Key = tuple[str | None, str | None]
"""Which income a line is set against: a column of income before transfers, and one of lines to divide by."""
AFTER: Key = None, None


@dataclass(frozen=True)
class IncomeLine(Line):
    """A line from a column is an `amount` of 1, for incomes as multiples of their own line."""

    base: str | None = None
    anchor: int | None = None
    """The period whose median holds for all periods, by name and by number."""
    before: str | None = None
    """The column of income before transfers that is set against it."""
    is_nominal: bool = False
    """Whether it stays the same while prices move, so that a change in its rate is no trend."""

    @property
    def key(self) -> Key:
        return self.before, self.column

    @property
    def after(self) -> str:
        """The same line, for the income after transfers."""
        return self.text.removesuffix(f" before {self.before}")

    @property
    def floats(self) -> bool:
        return bool(self.share) and self.anchor is None


@dataclass(frozen=True, eq=False)
class IncomeData:
    sample: Sample
    column: str
    incomes: dict[Key, Incomes]
    lines: list[IncomeLine]
    areas: Grouping
    """Each has its own median. Without `--line-by`, everyone."""
    prices: Prices

    @property
    def has_areas(self) -> bool:
        return len(self.areas.names) > 1

    @property
    def steps(self) -> list[float]:
        return sorted({step for incomes in self.incomes.values() for step in incomes.steps})


def income_columns(table: Table, options: IncomeOptions) -> list[str]:
    """All amounts that the options name, with the income first. None of them is an item."""
    lines = [line_column(table, text) for text in options.line if options.income]
    prices = price_columns(table, options) if options.prices else []
    return list(dict.fromkeys([*map(table.find, options.income_columns), *filter(None, lines), *prices]))


def _lines(table: Table, options: IncomeOptions, income: np.ndarray) -> list[IncomeLine]:
    check_limit("poverty lines", len(options.line), MOST_LINES, "Give fewer.")
    lines: dict[IncomeLine, IncomeLine] = {}
    for text in options.line:
        share, mark, period = (text, "", "") if line_column(table, text) else text.partition("@")
        (plain,) = read_lines([share.strip()], income, table)
        if mark and not plain.share:
            raise InputError(f"--line cannot be {text!r}. Only a share can be anchored, as in 60%@2019.")
        line = IncomeLine(
            text, plain.share, plain.amount + bool(plain.column), plain.column, period if mark else None
        )
        lines.setdefault(replace(line, text=""), line)
    return list(lines.values())


def _area_column(sample: Sample, options: IncomeOptions, lines: list[IncomeLine]) -> str | None:
    if not any(line.share for line in lines):
        if options.line_by:
            raise InputError("--line-by needs a --line that is a share of the median, such as 60%.")
        return None
    if options.line_by:
        return sample.table.find(options.line_by)
    return next((name for name in sample.roles.within if sample.table.column(name).n_unique() > 1), None)


def _with_areas(sample: Sample, column: str | None) -> tuple[Sample, Grouping]:
    """The areas are also groups, so that each one's line can be shown."""
    if column is None:
        return sample, sample.groupings[0]
    areas = Grouping.read(sample.table, column, MOST_AREAS)
    if any(by.column == column for by in sample.groupings):
        return sample, next(by for by in sample.groupings if by.column == column)
    return replace(sample, groupings=[*sample.groupings, areas]), areas


def _check_before(table: Table, column: str, before: np.ndarray, after: np.ndarray) -> None:
    """A household's income beside one per equivalent adult would show transfers as causing poverty."""
    if (share := np.mean((before > 1.45 * after) & (after > 0))) > 1 / 3:
        raise table.fault(
            column,
            f"is far above the income after transfers in {share:.0%} of the rows. Give both for the whole "
            "household, with --equivalence, or both equivalised.",
        )


def _in_time(line: IncomeLine, sample: Sample, prices: Prices, own: np.ndarray | None) -> IncomeLine:
    """With its anchor, and whether it follows prices. `own` has the lines of a column."""
    anchor = None if line.base is None else period_number(sample, line.base, f"--line {line.text}")
    if len(sample.times) == 1:
        return replace(line, anchor=anchor)
    has_index = prices.base_index is not None
    if anchor is not None and not prices.is_over_time:
        raise InputError(
            f"--line {line.text} must follow prices from period to period. "
            + (
                "The index differs by region, and hardly over time: multiply it by the national index. If "
                f"that moves by under 2%, add --price-base {line.base}."
                if has_index
                else "Add --prices or --price-table; or --prices constant, if the incomes are in constant "
                "prices already."
            )
        )
    if own is None:
        return replace(line, anchor=anchor, is_nominal=not (line.share or prices.is_over_time))
    repeated = repeats(own, sample)
    if all(repeated) and prices.is_over_time and prices.rise:
        raise sample.table.fault(
            str(line.column),
            "has the same lines in each period, though prices change. A line from a column is in the prices "
            "of its row's income: multiply it by the index, or give one amount as --line.",
        )
    return replace(line, is_nominal=any(repeated) and (has_index or not prices.is_over_time))


def read_data(sample: Sample, options: IncomeOptions) -> IncomeData:
    """A row without an income, an income before transfers or a line is left out of all income measures."""
    table, column = sample.table, sample.table.find(str(options.income))
    befores = list(dict.fromkeys(map(table.find, options.before_transfers)))
    check_limit("incomes before transfers", len(befores), _MOST_BEFORE, "Give fewer.")
    amounts = {name: read_income(table, name) for name in (column, *befores)}
    own = {name: own_lines(table, name) for text in options.line if (name := line_column(table, text))}
    sizes = numbers(table, options.equivalence) if options.equivalence else 1.0
    with np.errstate(all="ignore"):
        typical = amounts[column] / sizes
    lines = _lines(
        table, options, typical[np.isfinite(typical)] if np.isfinite(typical).any() else np.ones(1)
    )
    sample, areas = _with_areas(sample, _area_column(sample, options, lines))

    def is_blank(columns: list[np.ndarray]) -> np.ndarray:
        return np.logical_or.reduce([np.zeros(len(sample), bool), *map(np.isnan, columns)])

    reasons = {
        NO_INCOME: np.isnan(amounts[column]),
        NO_INCOME_BEFORE: is_blank([amounts[name] for name in befores]),
        NO_LINE: is_blank(list(own.values())) | (areas.codes >= len(areas.values)),
    }
    used = sample.leave_out(reasons)
    if not len(used):
        blank = next((name for name, cells in (amounts | own).items() if np.isnan(cells).all()), column)
        raise table.fault(blank, "has no amount in any row that counts. Choose another column.")
    kept = slice(None) if used is sample else in_use(used)
    amounts, own = ({name: cells[kept] for name, cells in each.items()} for each in (amounts, own))
    sizes = positive(used.table, options.equivalence, "An equivalent size") if options.equivalence else 1.0

    prices = read_prices(used, options, any(line.amount and not line.column for line in lines))
    lines = [_in_time(line, used, prices, own[line.column] if line.column else None) for line in lines]
    for name, cells in own.items() if isinstance(sizes, np.ndarray) else ():
        check_line_form(table, name, cells, np.asarray(sizes))
    for name in befores:
        _check_before(table, name, amounts[name], amounts[column])
    lines += [
        replace(line, text=f"{line.text} before {name}", before=name) for name in befores for line in lines
    ]
    incomes = {
        (before, by): Incomes.of(
            used,
            amounts[before or column],
            sizes * (own[by] if by else prices.levels),
            spread=options.heaping == "spread",
        )
        for before, by in dict.fromkeys([AFTER, *(line.key for line in lines)])
    }
    return IncomeData(
        used, column, incomes, lines, next(by for by in used.groupings if by.column == areas.column), prices
    )
