"""The report of `measure`. Findings and charts see released tables only, in which any figure may be null."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from hardship.measure.result import Counting, Income, Poverty
from hardship.measure.sections import methods
from hardship.measure.sections.sheets import EVERYONE, Sheets, definitions, leading
from hardship.publish.charts import bars, lines
from hardship.publish.groups import POOL, UNKNOWN
from hardship.publish.output import Figure, Output, Section, Tables, say

_MOST_BARS, _MOST_CHARTS, _MOST_LINES = 30, 8, 6
_NOTABLE_SPAN = 0.025
_AXIS = ".1~%"
_ITEMS_CAPTION = f"The commonest deprivations, {_MOST_BARS} at most. A withheld figure has no bar."
_TOO_FEW = "Too few households are on one side of the {} for a figure to be shared."


def _first(data: pl.DataFrame, column: str) -> dict[str, Any] | None:
    known = data.drop_nulls(column)
    return known.row(0, named=True) if known.height else None


def _period(label: str) -> str:
    return f"period {label}" if label.isdigit() and len(label) < 4 else label


def _opening(poverty: Poverty, time: str, sentence: str) -> str:
    return f"In {_period(time)}, {sentence}" if poverty.time else sentence[0].upper() + sentence[1:]


def _interval(low: float | None, high: float | None, spec: str = ".1%") -> str:
    return "" if low is None or high is None else f" (95% interval {low:{spec}} to {high:{spec}})"


def _ranked(data: pl.DataFrame, column: str) -> pl.DataFrame:
    return data.drop_nulls(column).sort(column, descending=True, maintain_order=True)


def _extremes(data: pl.DataFrame, column: str, what: str) -> str:
    sentences, named = [], data.filter(~pl.col("group").is_in([UNKNOWN, POOL]))
    for (_, label), groups in named.group_by("by", "by_label", maintain_order=True):
        if (ranked := _ranked(groups, column)).height > 1:
            high, low = (ranked.row(end, named=True) for end in (0, -1))
            span = " to ".join(f"{row[column]:.1%} for “{row['group']}”" for row in (low, high))
            shown = " among the groups that can be shown" if ranked.height < groups.height else ""
            sentences.append(f"By {label}, {what} runs from {span}{shown}.")
    return " ".join(sentences[:_MOST_CHARTS])


def _group_figures(
    poverty: Poverty,
    sheet: str,
    rows: pl.Expr,
    columns: tuple[str, str, str],
    title: str,
    levels: pl.DataFrame,
) -> list[Figure]:
    def draw(by: str, tables: Tables) -> Any:
        data = _ranked(tables[sheet].filter(rows, by=by), columns[0]).head(_MOST_BARS)
        return bars(data, "group", columns[0], title, format=_AXIS, low=columns[1], high=columns[2])

    names = levels.filter(~EVERYONE).get_column("by").unique(maintain_order=True).head(_MOST_CHARTS)
    return [
        Figure(
            f"{sheet}_{number}", f"{title} by {poverty.labels[by]}, with 95% intervals.", partial(draw, by)
        )
        for number, by in enumerate(names, 1)
    ]


def _trend(
    data: pl.DataFrame, times: list[str], series: str, columns: tuple[str, str, str], title: str
) -> Any:
    kept = data.get_column(series).unique(maintain_order=True).head(_MOST_LINES).to_list()
    data = data.filter(pl.col(series).is_in(kept)).sort(
        pl.col("time").cast(pl.Enum(times)), maintain_order=True
    )
    value, low, high = columns
    return lines(data, "time", value, "", title, y_format=_AXIS, low=low, high=high, series=series)


def _change(changes: pl.DataFrame, rows: pl.Expr, times: list[str], what: str) -> str:
    start, end = _period(times[0]), _period(times[-1])
    overall = (pl.col("from") == times[0]) & (pl.col("to") == times[-1]) & ~pl.col("per_year")
    if not (row := _first(changes.filter(rows, overall, EVERYONE), "points")):
        return f"The change from {start} to {end} rests on too few households to be shared."
    points, low, high = row["points"], row["points_low"], row["points_high"]
    moved = (
        "did not move"
        if not points
        else f"{'rose' if points > 0 else 'fell'} by {abs(points):.1f} percentage points"
    )
    verdict = (
        ""
        if low is None
        else f" That is {'within' if low <= 0 <= high else 'more than'} what chance could explain."
    )
    interval = _interval(low, high, "+.1f").replace("interval", "interval for the change:")
    return f"From {start} to {end}, {what} {moved}{interval}.{verdict}"


def _headline(poverty: Poverty, counting: Counting, tables: Tables) -> str:
    cutoff = counting.scheme.cutoffs[0]
    if not (row := _first(tables["summary"].filter(leading(counting)), "H")):
        return _TOO_FEW.format("cut-off")
    state = f"is in {cutoff.name[0].lower()}{cutoff.name[1:]}" if cutoff.name else "is poor"
    sentence = (
        f"{row['H']:.1%} of the population {state}{_interval(row['H_low'], row['H_high'])}: they lack "
        f"{counting.scheme.in_words(cutoff)}. On average they lack {say(row['A'], '.0%')} of the items, "
        f"so the poverty index M0 is {say(row['M0'], '.3f')}."
    )
    bounds = _first(tables["bounds"].filter(leading(counting)), "lowest") if "bounds" in tables else None
    if bounds and max(bounds["highest"], row["H"]) - min(bounds["lowest"], row["H"]) > _NOTABLE_SPAN:
        span = f"between {bounds['lowest']:.0%} and {bounds['highest']:.0%}"
        if counting.incomplete == "impute":
            sentence += f" Missing answers were estimated; whatever they are, the share lies {span}."
        elif bounds["lowest"] <= row["H"] <= bounds["highest"]:
            sentence += f" Missing answers leave room for doubt: with them, the share would be {span}."
        else:
            sentence = (
                f"{span} of the population {state}, whatever the missing answers are. The rows with every "
                f"answer, on which the other figures rest, are not typical. Among them, {sentence}"
            )
    return _opening(poverty, row["time"], sentence)


def _by_dimension(items: pl.DataFrame) -> str:
    """Only if no item is withheld: a dimension's total would give it away."""
    if items.select(pl.any_horizontal(pl.col("dimension", "contribution").has_nulls())).item():
        return ""
    sums = _ranked(
        items.group_by("dimension", maintain_order=True).agg(pl.sum("contribution")), "contribution"
    )
    return f" By dimension: {', '.join(f'{name} {share:.0%}' for name, share in sums.iter_rows())}."


def _items_finding(counting: Counting, tables: Tables) -> str:
    items = tables["items"].filter(leading(counting))
    if not (top := _first(_ranked(items, "contribution"), "contribution")):
        return "The items' parts in poverty rest on too few households to be shared."
    among = "Of the items that can be shown, " if items.get_column("contribution").has_nulls() else ""
    return (
        f"{among}“{top['label']}” adds most to poverty, at {top['contribution']:.0%} of M0: "
        f"{say(top['censored'], '.1%')} of the population is poor and deprived in it.{_by_dimension(items)}"
    )


def _items_chart(counting: Counting, tables: Tables) -> Any:
    data = _ranked(tables["items"].filter(leading(counting)), "uncensored").head(_MOST_BARS)
    long = data.select("label", "uncensored", "censored").unpivot(index="label")
    long = long.with_columns(
        pl.col("variable").replace({"uncensored": "Deprived", "censored": "Deprived and poor"})
    )
    return bars(long, "label", "value", "Share of the population", format=_AXIS, series="variable")


def _bounds_finding(poverty: Poverty, counting: Counting, tables: Tables) -> str:
    if not (row := _first(tables["bounds"].filter(leading(counting)), "lowest")):
        return "Some answers are missing. Their possible effect rests on too few households to be shared."
    when, span = (
        f" in {_period(row['time'])}" if poverty.time else "",
        f"{row['lowest']:.0%} and {row['highest']:.0%}",
    )
    return f"Some answers are missing. Whatever they are, the share who are poor{when} lies between {span}."


def _counting_sections(poverty: Poverty, counting: Counting, sheets: Sheets) -> Iterator[Section]:
    headcount, poor = ("H", "H_low", "H_high"), "Share who are poor"

    def by_cutoff(tables: Tables) -> Any:
        data = tables["summary"].filter(time=counting.times[-1]).head(_MOST_BARS)
        return bars(data, "definition", "H", poor, format=_AXIS, low="H_low", high="H_high")

    several = len(counting.scheme.cutoffs) > 1
    yield Section(
        "How many are poor?",
        partial(_headline, poverty, counting),
        figures=[Figure("cutoffs", f"{poor} at each cut-off, with 95% intervals.", by_cutoff)] * several,
        sheets=[sheets.summary(counting), sheets.estimates()],
        method=methods.counting_method(poverty, counting),
    )
    if poverty.options.by:
        yield Section(
            "Which groups are poorest?",
            lambda tables: (
                _extremes(tables["by_group"].filter(leading(counting)), "H", "the share who are poor")
                or "Too few groups are large enough to be compared."
            ),
            figures=_group_figures(poverty, "by_group", leading(counting), headcount, poor, counting.levels),
            sheets=[sheets.by_group(counting)],
            method=methods.groups_method(counting),
        )
    yield Section(
        "What do the poor lack?",
        partial(_items_finding, counting),
        figures=[Figure("items", _ITEMS_CAPTION, partial(_items_chart, counting))],
        sheets=[sheets.items(counting), definitions(counting)],
        method=methods.ITEMS,
    )
    if len(counting.times) > 1:
        rows = pl.col("cutoff") == counting.scheme.cutoffs[0].text
        yield Section(
            "Is poverty rising or falling?",
            lambda tables: _change(tables["changes"], rows, counting.times, "the share who are poor"),
            figures=[
                Figure(
                    "trend",
                    f"{poor} in each period, with 95% intervals.",
                    lambda tables: _trend(tables["summary"], counting.times, "definition", headcount, poor),
                )
            ],
            sheets=[sheets.changes(counting)],
            method=methods.CHANGES,
        )
    if counting.missing:
        yield Section(
            "Could missing answers change this?",
            partial(_bounds_finding, poverty, counting),
            sheets=[sheets.bounds(counting.missing.bounds)],
            method=methods.BOUNDS,
        )


def _income_section(poverty: Poverty, income: Income, sheets: Sheets) -> Section:
    line, time, title = income.lines[0], income.times[-1], "Share below the income line"
    rows, columns = (
        (pl.col("line") == line.text) & (pl.col("time") == time),
        ("estimate", "ci_low", "ci_high"),
    )

    def finding(tables: Tables) -> str:
        summary = tables["income"].filter(EVERYONE, time=time)
        rate, amount = (_first(summary.filter(rows, measure=name), "estimate") for name in ("rate", "line"))
        sentences = [_TOO_FEW.format("income line")]
        if rate:
            about = f", about {amount['estimate']:,.10g}" if amount and line.share else ""
            share = f"{rate['estimate']:.1%} of the population{_interval(rate['ci_low'], rate['ci_high'])}"
            sentences = [_opening(poverty, time, f"{share} has an income below {line.in_words()}{about}.")]
        if gini := _first(summary.filter(measure="gini"), "estimate"):
            sentences.append(f"The Gini coefficient is {gini['estimate']:.3f}.")
        if poverty.options.by:
            sentences.append(
                _extremes(tables["income_by_group"].filter(rows), "estimate", "the share below the line")
            )
        if len(income.times) > 1:
            sentences.append(
                _change(tables["income_changes"], pl.col("line") == line.text, income.times, "that share")
            )
        return " ".join(filter(None, sentences))

    def trend(tables: Tables) -> Any:
        rates = tables["income_summary"].filter(measure="rate")
        words = pl.col("line").replace({each.text: f"below {each.in_words()}" for each in income.lines})
        return _trend(rates.with_columns(words), income.times, "line", columns, title)

    figures = _group_figures(poverty, "income_by_group", rows, columns, title, income.levels)
    if len(income.times) > 1:
        figures.append(Figure("income_trend", f"{title} in each period, with 95% intervals.", trend))
    method = methods.income_method(poverty, income)
    return Section(
        "How many have a low income?", finding, figures=figures, sheets=sheets.income(income), method=method
    )


def _exact_tables(poverty: Poverty, sheets: Sheets) -> dict[str, pl.DataFrame]:
    """What private/ holds beside or in place of the shared tables: every figure, with no group pooled."""
    exact = {"estimates": poverty.estimates}
    if counting := poverty.counting:
        exact["indicators"] = poverty.indicators
        if poverty.options.by:
            exact |= {"groups": poverty.groups, "by_group": sheets.by_group(counting).data}
        if counting.scheme.dimensions:
            exact["dimensions"] = poverty.dimensions
        if len(counting.times) > 1:
            exact |= {"changes": poverty.changes, "indicator_changes": poverty.indicator_changes}
        if counting.missing:
            exact |= {"missing_answers": counting.missing.by_item, "bounds": counting.missing.bounds}
    if income := poverty.of_income:
        exact["income"] = income.levels
        if len(income.times) > 1:
            exact["income_changes"] = income.changes
    return exact


def output(exact: Poverty) -> Output:
    counting = exact.counting and exact.counting.pooled(exact.options)
    income = exact.of_income and exact.of_income.pooled(exact.options)
    poverty = replace(exact, counting=counting, of_income=income)
    sheets = Sheets(poverty)
    sections = list(_counting_sections(poverty, counting, sheets)) if counting else []
    if income:
        sections.append(replace(_income_section(poverty, income, sheets), usage=income.usage))
    usage = next(part.usage for part in (counting, income) if part)
    tables = _exact_tables(exact, sheets)
    return Output("How much poverty is there?", sections, usage, rows=exact.rows, private_tables=tables)
