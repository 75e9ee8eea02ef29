"""How sure the classes are, and whether a plain count of items agrees with them."""

import polars as pl

from hardship import charts
from hardship.analyses.dynamics.report.cells import Cells
from hardship.analyses.dynamics.report.common import (
    EVERYONE,
    MOST_SERIES,
    group_names,
    noun,
    pick,
    unit,
)
from hardship.analyses.dynamics.result import Dynamics
from hardship.analyses.dynamics.tabulating import classify
from hardship.disclosure.guards import DETAIL, Guard, Named, Private, Public
from hardship.language import tr
from hardship.report.output import Figure, Section, Sheet, Tables
from hardship.sample.groups import ALL


def _finding(rule: str, noun: str, tables: Tables) -> str:
    agree, missed, extra = (
        pick(tables["agreement"], "share", rule="count", wave=ALL, outcome=outcome)
        for outcome in classify.OUTCOMES
    )
    if agree is None:
        return "The agreement of the model with a plain count is withheld."
    text = f"The model and {rule} agree in {agree:.1%} of {noun}."
    if missed is not None and extra is not None:
        text += f" The model alone finds deprivation in {missed:.1%}, and the count alone in {extra:.1%}."
    return text


def _curves(result: Dynamics, series: str, rows: pl.Expr, which: str) -> Figure:
    def draw(tables: Tables) -> charts.Chart | None:
        data = group_names(result, tables["thresholds"].filter(rows))
        latest = data[series].unique(maintain_order=True).tail(2 * MOST_SERIES).to_list()
        data = data.filter(pl.col(series).is_in(latest))
        if series == "wave":
            data = data.with_columns(wave=pl.format("Wave {}", "wave"))
        titles = "Threshold on the chance of being deprived", noun(result).title()
        return charts.lines(data, "threshold", "share", *titles, x_spec=".0%", spec=".1~%", series=series)

    caption = f"The deprivation rate at each threshold, {which}. A flat line means few doubtful cases."
    return Figure(f"thresholds_by_{series}", caption, draw)


def _guards(cells: Cells, of: pl.Expr, among: pl.Expr, rank: pl.Expr | float) -> list[Guard | Named]:
    model, wave = pl.when(EVERYONE).then(pl.lit("pooled")).otherwise(pl.lit("joint")), pl.col("wave")
    of, among = (pl.format("{} {}: {}", model, wave, mark) for mark in (of, among))
    return [
        cells.cell(
            ["share"],
            cells.classed_over_waves,
            of,
            among,
            DETAIL + (~EVERYONE).cast(pl.Int8) / 2,
            wave == ALL,
        ),
        cells.cell(
            ["share"], cells.classed, of, among, DETAIL + 1 + rank + (~EVERYONE).cast(pl.Int8), wave != ALL
        ),
        Named("whole"),
        Private(["part", "whole"]),
    ]


def section(result: Dynamics, cells: Cells) -> Section:
    cutoff, items = classify.count_rule(result.panel.items, result.options.cutoff)
    rule, last = f"the count of {cutoff} or more of {items} items", result.panel.full_labels[-1]
    threshold = (100 * pl.col("threshold")).round().cast(pl.Int64)
    sheets = [
        Sheet(
            "agreement",
            tr(
                "The model beside the count of {cutoff} or more of {items} items, and beside the scorecard",
                cutoff=cutoff,
                items=items,
            ),
            result.by_group(classify.agreement),
            _guards(cells, pl.format("{} {}", "rule", "outcome"), pl.format("{} known", "rule"), 1),
            show={"Rule": "{rule}", "Outcome": "{outcome}", "Share": "{share:.1%}"},
            shown_rows=EVERYONE & (pl.col("wave") == ALL),
        ),
        Sheet(
            "thresholds",
            tr("{Units} whose chance of being deprived reaches each threshold"),
            result.by_group(classify.threshold_curve),
            [
                *_guards(cells, threshold, pl.lit("answered"), pl.col("threshold")),
                Public(["threshold"]),
            ],
        ),
    ]
    curves = [_curves(result, "wave", EVERYONE, "in each wave")]
    if 0 < len(result.panel.groups) < MOST_SERIES:
        curves.append(_curves(result, "group", pl.col("wave") == last, f"in each group, in wave {last}"))
    return Section(
        "How sure is it, and does a plain count agree?",
        lambda tables: _finding(rule, noun(result), tables),
        figures=curves,
        sheets=sheets,
        is_technical=True,
        method=f"The model calls a {unit(result)} deprived in a wave if the chance, given all answers, "
        "is over a half. These shares are among those who answered in the wave. The count is compared where "
        f"missing answers could not change it. A threshold of 100% stands for {classify.NEAR_CERTAIN:.1%}.",
    )
