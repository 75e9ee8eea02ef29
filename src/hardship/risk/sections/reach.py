"""Whom a budget reaches, and whether the model fails some groups more than others."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import altair as alt
import numpy as np
import polars as pl

from hardship.publish import Count, Estimate, Private, Public, Section, Sheet, Size, Tables
from hardship.publish.charts import INK, lines
from hardship.publish.guards import Condition, Guard
from hardship.risk.evaluation import Evaluation, Row
from hardship.risk.sections.shared import (
    JUDGED,
    MOST_ROWS,
    TARGET,
    evidence_columns,
    figure_each,
    in_need,
    interval,
    outcome_column,
    outcome_guards,
    quoted,
    sentence_each,
    targets,
    value_format,
    with_diagonal,
    with_interval,
)
from hardship.risk.targets import Target
from hardship.risk.validation import CARD, MODEL

if TYPE_CHECKING:
    from hardship.risk.result import Risk

_RATES = {
    "selection": "Selected",
    "miss": "Missed, of those in need",
    "false_alarm": "Selected, of those not in need",
}
_MOST_DRAWN = 40


def need_in_words(result: "Risk", target: Target) -> str:
    if target.binary:
        return f"{'yes' if target.sign > 0 else 'no'} on “{target.label}”"
    end = "highest" if target.sign > 0 else "lowest"
    return f"about the {end} {result.options.need:.0%} on “{target.label}”"


def _percent(share: float) -> str:
    return f"{share * 100:.3g}%"


def _reach_sentence(result: "Risk", data: pl.DataFrame, target: Target) -> str:
    data = data.drop_nulls(["reach", "precision"]).sort((pl.col("budget") - result.options.budget).abs())
    if (own := data.filter(model=MODEL)).is_empty():
        return ""
    row = own.row(0, named=True)
    card = data.filter(model=CARD, budget=row["budget"])["reach"]
    return (
        f"Offering support to the {_percent(row['budget'])} at highest risk reaches {row['reach']:.0%} of "
        f"those in need ({need_in_words(result, target)}) and misses "
        f"{1 - row['reach']:.0%}{f'; the points card reaches {card[0]:.0%}' if len(card) else ''}. Of those "
        f"offered it, {row['precision']:.0%} are in need."
    )


def _reach_chart(data: pl.DataFrame, _: Target) -> Any:
    titles = "Budget: share of all households offered support", "Share of those in need who are reached"
    options: dict[str, Any] = {"x_format": ".0%", "y_format": ".0%", "series": "model"}
    chart = lines(data, "budget", "reach", *titles, low="reach_low", high="reach_high", **options)
    return chart and with_diagonal(chart, "budget", "reach", 0.0, data["budget"].max())


def _top(model: str | pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    return pl.format("top of {} by {}", TARGET, model), pl.col("budget")


def targeting(result: "Risk") -> Section:
    data, need, top = result.stacked(Evaluation.targeting), in_need(result), _top(pl.col("model"))
    reach = ["reached", "missed", *with_interval("reach")]
    sheet = Sheet(
        "targeting",
        "Whom each budget reaches and misses",
        data,
        [
            Public(["budget"]),
            Count(["selected"], part="selected", whole="n_rows", of=[top], among=[JUDGED], nested=True),
            Count(reach, part="reached", whole="n_need", of=[top], among=[JUDGED, need], nested=True),
            Count(
                with_interval("precision"), part="reached", whole="selected", of=[need], among=[JUDGED, top]
            ),
            Private(evidence_columns(data)),
        ],
        show=outcome_column(result)
        | {
            "Budget": "{budget:.1%}",
            "Selected": "{selected:,}",
            "Reached": "{reached:,}",
            "Missed": "{missed:,}",
        }
        | {
            "Share of those in need reached": interval("reach"),
            "Share of selected in need": interval("precision"),
        },
        shown_rows=pl.col("model") == MODEL,
        most_rows=MOST_ROWS,
    )
    sentence = partial(_reach_sentence, result)
    caption = "who is reached at each budget, with 95% intervals. The dashed line is a lottery."
    return Section(
        "Whom would a budget reach, and whom would it miss?",
        sentence_each(targets(result), "targeting", sentence, "Too few households are left to say."),
        figures=figure_each(targets(result), "targeting", caption, _reach_chart),
        sheets=[sheet],
        method="Held-out rows are ranked by their prediction, and a lottery settles ties. "
        + ("Budgets and shares are weighted; the numbers count rows. " if result.options.weight else "")
        + "Where a low value is the hardship, name the outcome under --low-is-worse.",
    )


def by_group(result: "Risk", budget: float | None = None) -> pl.DataFrame:
    def rows(judged: Evaluation) -> Iterator[Row]:
        for audit in result.audits:
            groups = judged.grouped(audit.codes[judged.rows], len(audit.groups))
            for row in judged.fairness(groups, audit.groups, budget or result.options.budget):
                yield {"audit": audit.name, "audit_label": audit.label} | row

    return result.stacked(rows)


def _widest_gap(data: pl.DataFrame, rate: str) -> tuple[Row, Row] | None:
    """Two groups of one column whose intervals are apart: the one with the higher rate, and the other."""
    pairs = []
    for part in data.drop_nulls(with_interval(rate)).partition_by("audit", maintain_order=True):
        high, low = part.sort(f"{rate}_low").row(-1, named=True), part.sort(f"{rate}_high").row(0, named=True)
        if high[f"{rate}_low"] > low[f"{rate}_high"]:
            pairs.append((high, low))
    return max(pairs, key=lambda pair: pair[0][rate] - pair[1][rate], default=None)


def _contrast(pair: tuple[Row, Row], rate: str, of: str) -> str:
    high, low = (f"“{row['audit_label']}: {row['group']}”" for row in pair)
    return f"{pair[0][rate]:.0%} of {of} in {high}, against {pair[1][rate]:.0%} in {low}."


def _fairness_sentence(tables: Tables, target: Target) -> str:
    """The widest clear gaps in misses and in false alarms, and any group whose risk is clearly underrated."""
    data = tables["fairness"].filter(target=target.name)
    sentence = f"For “{target.label}”, "
    if pair := _widest_gap(data, "miss"):
        sentence += f"the model misses {_contrast(pair, 'miss', 'those in need')}"
    elif data.drop_nulls("miss")["audit"].is_duplicated().any():
        sentence += "no group shown is clearly missed more often than another."
    else:
        sentence += "the groups have too few cases to compare who is missed."
    if pair := _widest_gap(data, "false_alarm"):
        sentence += f" It selects {_contrast(pair, 'false_alarm', 'those not in need')}"
    judged = data.drop_nulls(with_interval("excess"))
    # About Bonferroni's widening of a 95% interval, as many groups are looked at.
    margin = (pl.col("excess_high") - pl.col("excess")) * (1 + 0.19 * np.log(max(len(judged), 1)))
    low = judged.filter(target.sign * pl.col("excess") < -margin)
    if len(low):
        names = low.select(pl.format("{}: {}", "audit_label", "group")).to_series().head(3)
        sentence += f" It underrates the risk of {quoted(names)}{' and others' if len(low) > 3 else ''}."
    return sentence


def _fairness_chart(data: pl.DataFrame, _: Target) -> Any:
    """A panel for each rate."""
    data = data.head(_MOST_DRAWN).with_columns(name=pl.format("{}: {}", "audit_label", "group"))
    names, panels = data["name"].unique(maintain_order=True).to_list(), list[Any]()
    for rate, title in _RATES.items():
        if len(shown := data.select("name", *with_interval(rate)).drop_nulls(rate)):
            axis = alt.Axis(labels=not panels, labelLimit=220, grid=True)
            base = alt.Chart(shown, width=165).encode(
                alt.Y("name:N", title=None, axis=axis).scale(domain=names)
            )
            across = alt.X(f"{rate}:Q", title=title).axis(format=".0%", tickCount=3)
            spans = base.mark_rule(color=INK).encode(x=f"{rate}_low:Q", x2=f"{rate}_high:Q")
            panels.append(spans + base.mark_point(filled=True, size=55, opacity=1).encode(across))
    return alt.hconcat(*panels) if panels else None


def fairness(result: "Risk") -> Section:
    title = "Is it fair between groups?"
    if not result.audits:
        return Section(title, lambda _: "Fairness was not checked. Name the groups to compare with --audit.")
    data, spec = by_group(result), value_format(result)
    need, top, group = in_need(result), _top(pl.lit(MODEL)), (pl.col("audit"), pl.col("group"))
    spared = (TARGET, pl.when(need[1] == "yes").then(pl.lit("no")).otherwise(pl.lit("yes")))
    alarms, others = pl.col("n_selected") - pl.col("n_reached"), pl.col("rows") - pl.col("n_need")

    def among_some(rate: str, part: pl.Expr, whole: pl.Expr, some: Condition) -> list[Guard]:
        """With few in need, this rate is withheld, but the group keeps its row and its other figures."""
        enough, columns = whole >= result.options.min_households, with_interval(rate)
        return [
            Count(columns, part=part, whole=whole, of=[top], among=[JUDGED, group, some], where=enough),
            Estimate(columns, n=whole, where=~enough),
        ]

    sheet = Sheet(
        "fairness",
        f"Errors by group, when the top {_percent(result.options.budget)} are selected",
        data,
        [
            Public(["budget"]),
            Size(["rows"], n="rows", among=[JUDGED, group]),
            Count(
                with_interval("selection"), part="n_selected", whole="rows", of=[top], among=[JUDGED, group]
            ),
            *among_some("miss", pl.col("n_reached"), pl.col("n_need"), need),
            *among_some("false_alarm", alarms, others, spared),
            Estimate(["predicted"], n="rows"),
            *outcome_guards(result, ["observed", *with_interval("excess")], [group]),
            Private(evidence_columns(data)),
        ],
        show=outcome_column(result)
        | {"Group": "{audit_label}: {group}", "Rows": "{rows:,}", "Selected": interval("selection")}
        | {"Missed": interval("miss"), "False alarms": interval("false_alarm")}
        | {
            "Observed mean": f"{{observed:{spec}}}",
            "Predicted less observed": interval("excess", "+z,.3f" if "g" in spec else f"+z{spec}"),
        },
        most_rows=MOST_ROWS,
    )
    return Section(
        title,
        lambda tables: " ".join(_fairness_sentence(tables, target) for target in targets(result)),
        figures=figure_each(
            targets(result), "fairness", "rates by group, with 95% intervals.", _fairness_chart
        ),
        sheets=[sheet],
        method="The audit columns are not features, though other features may stand in for them. “Missed” "
        "is the share of a group's households in need that are not selected, and “false alarms” the share "
        "of the others that are. Where groups differ in need, no imperfect model can make both equal and "
        "also be right on average for each group, so which gap matters most is a choice of policy. A number "
        "with many values is cut into bands. private/ has these rates for every budget.",
    )
