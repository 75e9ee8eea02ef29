"""The tables of the income measures, with what each figure rests on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from hardship.analyses.measure.income.measures import OF_POSITIVE, QUANTILES, SHARES
from hardship.analyses.measure.income.splits import PERCENTILE, growth_incidence
from hardship.analyses.measure.income.tables import FURTHER
from hardship.analyses.measure.parts import Income
from hardship.analyses.measure.report.sheets import (
    DOMAIN,
    EVERYONE,
    IS_GROUP,
    MEASURE,
    POINTS,
    Sheets,
    guarded,
    main_changes,
    term,
    with_points,
)
from hardship.analyses.measure.report.words import MEASURES
from hardship.analyses.measure.result import Poverty
from hardship.disclosure.guards import (
    BREAKDOWN,
    DETAIL,
    HEADLINE,
    Cell,
    Derived,
    Estimate,
    Guard,
    Private,
    Public,
    covered_rows,
)
from hardship.disclosure.rows import Rows
from hardship.estimates import FIGURES
from hardship.language import Language, local, speaking, tr
from hardship.report.output import Sheet
from hardship.sample import ALL
from hardship.sample.comparison import VERDICTS, with_verdicts

_DECILES = [*list(QUANTILES)[1:], "p90_p10"]
_OF_CHANGES = ("line", "rate", "median_gap", "median", "mean", "gini", "quintile_ratio", "p90_p10", "palma")
_TENTHS = {"bottom": (0, 1), "top": (8, 9), "lowest": (0, 0), "highest": (9, 9)}
_BELOW, _LATER = term("below", "line"), DETAIL + IS_GROUP
_MOST_GROUPS = 60
_IS_FURTHER = MEASURE.is_in([*FURTHER[1:], "watts"])


def _rows(income: Income) -> Rows:
    sample, values = income.sample, income.terms["income"]
    marks = {"zero": values <= 0}
    inverse, has_losses = 1 / np.where(values > 0, values, np.inf), bool((values < 0).any())
    amounts = {"income": values, "income^2": values**2, "inverse": inverse, "inverse^2": inverse**2}
    for line in income.lines:
        gap = income.terms[f"gap {line.text}"]
        logs = -np.log1p(-np.where(gap < 1, gap, 0))
        marks[f"below {line.text}"] = gap > 0
        amounts |= {f"gap^{power} {line.text}": gap**power for power in (1, 2, 4)}
        amounts[f"own {line.text}"] = values * (gap > 0)
        amounts |= {f"log^{power} {line.text}": logs**power for power in (1, 2)}
    for by in sample.groupings:
        tenth = income.terms[f"tenth {by.column}"]
        for name, (first, last) in list(_TENTHS.items())[: None if len(by.names) <= _MOST_GROUPS else 2]:
            amounts[f"{name} {by.column}"] = values * ((first <= tenth) & (tenth <= last))
            if has_losses and not first:
                amounts[f"{name}^2 {by.column}"] = amounts[f"{name} {by.column}"] ** 2
    return Rows.of(sample, sample.groupings[1:], marks, amounts=amounts)


def _needed(guards: Sequence[Guard], data: pl.DataFrame) -> list[Guard]:
    """Those that cover a row, since each costs time."""
    measures = data.select(MEASURE.unique())
    return [guard for guard in guards if covered_rows(measures, guard).any()]


class IncomeSheets(Sheets):
    def __init__(self, poverty: Poverty, income: Income):
        super().__init__(poverty, income, _rows(income))
        self.income, self._is_first = income, pl.col("line") == income.lines[0].text
        self._latest = pl.col("time") == income.times[-1]
        self._overall = (pl.col("from") == income.times[0]) & (pl.col("to") == income.times[-1])
        few = [by.column for by in income.sample.groupings if len(by.names) <= _MOST_GROUPS]
        self._has_few_groups = pl.col("by").is_in(few)
        self._rank = (
            pl.when(self._is_first)
            .then(pl.when(EVERYONE).then(HEADLINE).otherwise(BREAKDOWN))
            .otherwise(_LATER)
        )

    def _three_digits(self, rows: pl.Expr) -> dict[str, pl.Expr]:
        """For the figures in these rows, unless `--exact` names their measure."""
        rows &= ~MEASURE.is_in(list(self.poverty.options.exact))
        return {name: pl.when(rows).then(pl.col(name).round_sig_figs(3)).otherwise(name) for name in FIGURES}

    def _blurred(self, data: pl.DataFrame, rows: pl.Expr) -> pl.DataFrame:
        return data.with_columns(**self._three_digits(rows))

    def _without_incomes(self, data: pl.DataFrame) -> pl.DataFrame:
        """An exact quantile is one household's income. A fixed line is a setting, and needs no row."""
        fixed = [line.text for line in self.income.lines if not line.share]
        data = data.remove((MEASURE == "line") & pl.col("line").is_in(fixed))
        return self._blurred(data, MEASURE.is_in(["median", "line", "median_gap", *_DECILES]))

    def _amount(self, measures: Sequence[str], first: str, square: str, **cell: pl.Expr) -> list[Guard]:
        """The error of a mean gives away the total of the squares, which a few households dominate sooner."""
        names = [term(name, "line") if cell else name for name in (first, square)]
        where = MEASURE.is_in(list(measures))
        return [
            self.cell(FIGURES[:1], amounts=names[:1], rank=_LATER + 1, where=where, **cell),
            self.cell(FIGURES[1:], amounts=names, rank=_LATER + 2, where=where, **cell),
        ]

    def _spread(self, measures: Sequence[str], amounts: Sequence[str], rank: int, **cell: Any) -> list[Guard]:
        """For a measure of inequality that rests on these amounts, of all rows or of some `_TENTHS`. Its
        error is about the root of their squares, and so gives away an income or loss that dominates them."""
        known = self.rows.amounts
        first, second = (
            [term(n, "by") if n not in known else n for n in names if n in known or f"{n} {ALL}" in known]
            for names in (amounts, [*amounts, *(f"{name}^2" for name in amounts)])
        )
        where = MEASURE.is_in(list(measures))
        return [
            self.cell(FIGURES[:1], amounts=first, rank=_LATER + rank, where=where, **cell),
            self.cell(FIGURES[1:], amounts=second, rank=_LATER + max(rank, 2), where=where, **cell),
        ]

    def _guards(self, *verdicts: str) -> list[Guard]:
        def of(*measures: str) -> pl.Expr:
            return MEASURE.is_in(measures)

        # One household moves a tenth's share ten times as much as it moves a mean.
        of_tenth = dict.fromkeys(["estimate", "ci_low", "ci_high"], 10 * pl.col("estimate").abs())
        after = pl.col("line").replace({each.text: each.after for each in self.income.lines})
        return [
            self.cell([*FIGURES, *verdicts], of=_BELOW, rank=self._rank, where=of("rate")),
            self.cell(FIGURES, of=_BELOW, rank=_LATER, where=of("median_gap")),
            self.cell(FIGURES, of=_BELOW, also=["below " + after], rank=_LATER + 1, where=of("reduction")),
            Estimate(FIGURES, "households", where=of("median", "line")),
            Estimate(FIGURES, "cases", where=of(*_DECILES, *SHARES, *OF_POSITIVE, "palma", "mean_bottom40")),
            *self._spread(["gini"], ["income"], 0),
            *self._spread(["quintile_ratio"], ["income", "bottom", "top"], 0),
            *self._spread(["mean_bottom40"], ["bottom"], 3),
            # The mean of the poorest 40% over their share is everyone's mean.
            *self._spread([*SHARES, "palma"], ["income", "lowest", "highest"], 3, scale=of_tenth),
            self.cell(FIGURES, of="zero", rank=_LATER + 3, where=of("zero_or_less")),
            *self._spread(["atkinson_2"], ["inverse"], 3),
            # Beside the shares, Theil tells how unequal the top tenth is, which one income can decide.
            self.cell(FIGURES, amounts=["income^2"], rank=_LATER + 3, where=of("theil")),
            *self._amount(["mean", *OF_POSITIVE], "income", "income^2"),
            *self._amount(["fgt1"], "gap^1", "gap^2", of=_BELOW),
            *self._amount(["fgt2"], "gap^2", "gap^4", of=_BELOW),
            # The rate less the gap is what the poor have, and most of them may have nothing.
            self.cell(FIGURES, amounts=[term("own", "line")], rank=_LATER + 1, where=of("fgt1", "fgt2")),
            *self._amount(["watts"], "log^1", "log^2", of=_BELOW),
        ]

    def _level_guards(self) -> list[Guard]:
        """The ends of a median's interval are incomes too, and must lie well inside the group's."""
        return [*self._guards(), Estimate(FIGURES[2:], "cases", where=MEASURE.is_in(["median", "line"]))]

    def _levels(self) -> pl.DataFrame:
        """Nine shares would give away the tenth, so the ten stand or fall together."""
        is_share, has_zeros = MEASURE.is_in(SHARES), bool(self.rows.marks["zero"].any())
        levels = self._without_incomes(self.income.levels)
        levels = levels.filter(~_IS_FURTHER | EVERYONE | (self._latest & self._has_few_groups))
        levels = levels.filter((MEASURE != "zero_or_less") | (EVERYONE & has_zeros))
        fewest = pl.col("cases").filter(is_share).min().over(DOMAIN)
        return levels.with_columns(cases=pl.when(is_share).then(fewest).otherwise("cases"))

    def _summary(self, levels: pl.DataFrame) -> Sheet:
        """Its digits are cut from the figures as released. Cut first, they could round another way."""
        data = levels.filter(EVERYONE, ~_IS_FURTHER | self._latest)
        shortened = [Derived([name], formula) for name, formula in self._three_digits(EVERYONE).items()]
        said = {
            pair: MEASURES[pair[0]]
            if pair[1] is None
            else tr("{what}, at {line}", what=MEASURES[pair[0]], line=pair[1])
            for pair in data.select("measure", "line").rows()
        }
        with speaking(Language()):
            english = {pair: str(local(words)) for pair, words in said.items()}
        names = [english[pair] for pair in data.select("measure", "line").rows()]
        data = data.with_columns(figure=pl.Series(names, dtype=pl.String))
        show = self.period | {
            "Figure": "{figure}",
            "Estimate": "{estimate:,.6g}",
            "95% interval": "{ci_low:,.6g} to {ci_high:,.6g}",
        }
        return guarded(
            "income_summary",
            tr("Income poverty and inequality"),
            data,
            [*self._level_guards(), *shortened],
            show=show,
            shown_rows=self._latest,
            most_rows=100,
            words={"figure": {english[pair]: words for pair, words in said.items()}},
        )

    def _by_group(self, levels: pl.DataFrame) -> Sheet:
        rates, groups = self.labelled(levels.filter(~EVERYONE, measure="rate"))
        rates = with_verdicts(rates, self.income.rates, self.income.times, "line")
        show = (
            self.period
            | groups
            | {
                f"{self.noun.capitalize()} below the line": "{estimate:.1%}",
                "95% interval": "{ci_low:.1%} to {ci_high:.1%}",
            }
        )
        title, shown = tr("Income poverty by group"), self._latest & self._is_first
        return guarded(
            "income_by_group", title, rates, self._guards(*VERDICTS)[:1], show=show, shown_rows=shown
        )

    def _over_time(self) -> Sheet:
        nominal = [line.text for line in self.income.lines if line.is_nominal]
        changes = self.income.changes.filter(MEASURE.is_in(_OF_CHANGES)).remove(pl.col("line").is_in(nominal))
        main = main_changes(changes, "rate", "median", "gini")
        changes = with_points(self._without_incomes(main), MEASURE == "rate")
        title, shown = tr("Changes in low income and inequality"), (MEASURE == "rate") & self._is_first
        return self.of_changes("income_changes", title, changes, _needed(self._guards(), changes), shown)

    def _with_twins(self, sheet: Sheet) -> Sheet:
        """In its own period an anchored line is the floating one. Under two names, the nobody who lies
        between them would be a secret."""
        lines, names = self.income.lines, [*self.rows.marks, *self.rows.amounts]
        floating = {(line.share, line.before): line.text for line in lines if line.floats}
        twins = {
            f"{self.income.times[line.anchor]} {name}": name.removesuffix(line.text) + twin
            for line in lines
            if line.anchor is not None and (twin := floating.get((line.share, line.before)))
            for name in names
            if name.partition(" ")[2] == line.text
        }

        def renamed(guard: Cell) -> Cell:
            def own(name: Any) -> Any:
                if not (isinstance(name, pl.Expr) and isinstance(guard.time, pl.Expr)):
                    return name
                return (guard.time + " " + name).replace_strict(twins, default=name)

            return replace(
                guard, of=own(guard.of), also=[*map(own, guard.also)], amounts=[*map(own, guard.amounts)]
            )

        guards = [renamed(guard) if twins and isinstance(guard, Cell) else guard for guard in sheet.guards]
        return replace(sheet, guards=guards) if twins else sheet

    def sheets(self) -> list[Sheet]:
        """For the report, the figures of everyone and the rate of each group; then everything."""
        levels = self._levels()
        sheets = [self._summary(levels)]
        if len(self.income.sample.groupings) > 1:
            sheets.append(self._by_group(levels))
        if len(self.income.times) > 1:
            sheets.append(self._over_time())
        title = tr("All income figures, for every group and period")
        sheets += [
            guarded("income", title, levels, self._level_guards()),
            *self.totals("income_totals", "rate", "line", of=_BELOW, rank=self._rank),
            *self.tests("income_group_tests", "rate", "line", of=_BELOW, rank=self._rank),
        ]
        return [self._with_twins(sheet) for sheet in sheets]

    def growth(self) -> list[Sheet]:
        """Everyone's, from the first period to the last."""
        changes = self.income.changes.filter(EVERYONE, self._overall, ~pl.col("per_year"))
        data = self._blurred(growth_incidence(changes).drop("percentile"), MEASURE.is_in(list(QUANTILES)))
        data = with_points(
            data.with_columns(kind=pl.lit("relative"), line=pl.lit(None, pl.String)), pl.lit(False)
        )
        guards = [*self._guards(), Estimate(FIGURES, "cases", where=MEASURE == "median")]
        sheet = self.of_changes(
            "growth_incidence", tr("Real growth of incomes"), data, _needed(guards, data), EVERYONE
        )
        show = {
            "Of": "{measure}",
            "Real growth": "{estimate:+.1%}",
            "95% interval": "{ci_low:+.1%} to {ci_high:+.1%}",
        }
        incidence = replace(
            sheet,
            data=sheet.data.with_columns(percentile=PERCENTILE),
            guards=[*sheet.guards, Public(["percentile"]), Private(["kind", "line", *POINTS])],
            show=show,
            shown_rows=None,
        )
        # A line's own move counts the households between two lines, who may be few.
        still = pl.col("line").is_in([line.text for line in self.income.lines if not line.floats])
        split = self.income.splits[0].filter(EVERYONE, self._overall, still, measure="rate")
        # Its parts rest on both periods' means, and their errors on the squares.
        means = [
            Cell(columns, self.rows, time=pl.col(end), amounts=[amount], rank=DETAIL + 5)
            for end in ("from", "to")
            for columns, amount in ((FIGURES, "income"), (FIGURES[1:], "income^2"))
        ]
        return [incidence, *self._split("growth_split", tr("Growth and redistribution"), split, means)]

    def shifts(self) -> list[Sheet]:
        """A sum over groups could give away a withheld one, so it has the guards of them all."""
        is_wanted = self._is_first & self._has_few_groups & (MEASURE == "rate")
        data = self.income.splits[1].filter(is_wanted, self._overall, group=ALL)
        ends = self.income.levels.filter(
            is_wanted, ~EVERYONE, pl.col("time").is_in([*data["from"], *data["to"]])
        )
        guards = [
            Cell(
                FIGURES,
                self.rows,
                _BELOW,
                by=by,
                group=group,
                time=time,
                rank=DETAIL + 5,
                where=pl.col("by") == by,
                scale=dict.fromkeys(FIGURES, 0),
            )
            for by, group, time in ends.select(DOMAIN).rows()
        ]
        return self._split("group_split", tr("Changes within groups, and shifts between them"), data, guards)

    def _split(self, name: str, title: str, data: pl.DataFrame, further: Sequence[Guard] = ()) -> list[Sheet]:
        """The parts add up to the change, so they have the guards of both its ends."""
        if data.is_empty():
            return []
        guards = [
            Cell(FIGURES, self.rows, _BELOW, time=pl.col(end), rank=DETAIL + 5) for end in ("from", "to")
        ]
        data = data.with_columns(by_label=pl.col("by").replace(self.labels))
        show = {
            "By": "{by_label}",
            "Line": "{line}",
            "Part": "{component}",
            "Change in the rate": "{estimate:+.2%}",
        }
        show["95% interval"] = "{ci_low:+.2%} to {ci_high:+.2%}"
        return [self._with_twins(guarded(name, title, data, [*guards, *further], show=show))]
