"""What `measure_poverty` returns."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from hardship.errors import InputError
from hardship.measure.counting import HEADLINE, OF_DIMENSIONS, OF_GROUPS, OF_ITEMS
from hardship.measure.income import Line
from hardship.measure.options import MeasureOptions
from hardship.measure.scheme import Scheme
from hardship.publish.output import Output, Usage
from hardship.publish.result import Result
from hardship.rules.model import Rules
from hardship.survey.design import Design


@dataclass(frozen=True, repr=False)
class Measures:
    levels: pl.DataFrame
    changes: pl.DataFrame
    usage: Usage
    design: Design
    times: list[str]
    rows: dict[str, np.ndarray]
    """Columns of private/rows.csv; NaN where the row was left out."""


@dataclass(frozen=True, repr=False)
class Counting(Measures):
    scheme: Scheme
    rules: Rules | None
    graded: list[str]
    missing: pl.DataFrame | None
    bounds: pl.DataFrame | None


@dataclass(frozen=True, repr=False)
class Income(Measures):
    lines: list[Line]
    label: str


def _only(data: pl.DataFrame, measures: tuple[str, ...], *unused: str) -> pl.DataFrame:
    return data.filter(pl.col("measure").is_in(measures)).drop(unused)


@dataclass(frozen=True, repr=False)
class Poverty(Result):
    """Each table has one figure to a row, with its `se`, `ci_low` and `ci_high`. Rates run from 0 to 1."""

    options: MeasureOptions
    counting: Counting | None
    of_income: Income | None
    ids: pl.DataFrame | None
    labels: dict[str, str] = field(default_factory=dict)
    """Of the grouping and design columns."""
    time: str | None = None
    times: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"<Poverty>\n{self.estimates if self.counting else self.income}"

    @property
    def _counted(self) -> Counting:
        if self.counting is None:
            raise InputError("Only income was measured. Give items or rules for the counting measures.")
        return self.counting

    @property
    def _earned(self) -> Income:
        if self.of_income is None:
            raise InputError("Income was not measured. Name its column with income=.")
        return self.of_income

    @property
    def estimates(self) -> pl.DataFrame:
        """H, A and M0 by cut-off, group and period. Without items, the income measures."""
        if self.counting is None:
            return self.income.rename({"line": "cutoff"})
        return _only(self.counting.levels, HEADLINE, "item", "dimension")

    @property
    def changes(self) -> pl.DataFrame:
        """Changes in H, A and M0 from each period to the next, and from the first to the last."""
        return _only(self._counted.changes, HEADLINE, "item", "dimension")

    @property
    def indicators(self) -> pl.DataFrame:
        """Each item's uncensored and censored headcount, and its absolute and relative contribution."""
        return _only(self._counted.levels, OF_ITEMS)

    @property
    def indicator_changes(self) -> pl.DataFrame:
        return _only(self._counted.changes, OF_ITEMS)

    @property
    def dimensions(self) -> pl.DataFrame:
        """Each dimension's share of M0."""
        return _only(self._counted.levels, OF_DIMENSIONS, "item")

    @property
    def groups(self) -> pl.DataFrame:
        """Each group's share of the population, and of M0."""
        return _only(self._counted.levels, OF_GROUPS, "item", "dimension").filter(pl.col("group") != "all")

    @property
    def income(self) -> pl.DataFrame:
        """The median, Gini and quintile ratio; and for each line its amount, rate, median gap and FGT."""
        return self._earned.levels

    @property
    def income_changes(self) -> pl.DataFrame:
        return self._earned.changes

    @property
    def rows(self) -> pl.DataFrame | None:
        """With `id`: each row's score, and whether it is poor (1 or 0) at each cut-off and line."""
        if self.ids is None:
            return None
        parts = (part.rows for part in (self.counting, self.of_income) if part)
        columns = [
            pl.Series(name, values, nan_to_null=True) for part in parts for name, values in part.items()
        ]
        columns = [cells if cells.name == "deprivation_score" else cells.cast(pl.Int8) for cells in columns]
        return self.ids.hstack([c.alias(f"{c.name}_") if c.name in self.ids.columns else c for c in columns])

    def output(self) -> Output:
        from hardship.measure.sections import output

        return output(self)
