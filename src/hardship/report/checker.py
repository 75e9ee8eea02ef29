"""The page for the person who signs a release off. It quotes exact counts, so it stays in private/."""

from collections.abc import Sequence

import polars as pl

from hardship.disclosure.modelled import POPULATION_FACTOR
from hardship.disclosure.protection import COVERING, RELEASED, ROUNDED
from hardship.disclosure.release import LEFT_OUT
from hardship.errors import plural
from hardship.options import DisclosureOptions
from hardship.report.templating import templates

CHECK = "private/check.html"
_MOST_ROWS = 200
_NEARLY_ALL = 0.9


def _households(count: float) -> str:
    return plural(round(count), "household")


def _reason(line: dict, policy: DisclosureOptions) -> str:
    least, households = policy.min_households, line["households"] or 0
    if line["decision"] == LEFT_OUT:
        return f"Its group has under {least} households."
    if line["decision"] == COVERING:
        if (covered := line["covers"]) is None:
            return "Its divisor differs from another published total by a few households."
        if covered < least:
            return f"With the figures before it, it would give away a cell of {_households(covered)}."
        return "With the figures before it, it would give away a dominated amount, or a sum of small cells."
    if line["rule"] == "modelled area":
        if households < POPULATION_FACTOR * least:
            return f"The area has {_households(households)}."
        return (
            "The survey nearly counts a small cell in it, two households dominate it, or it would give back "
            "another withheld area."
        )
    if households < least:
        return f"It rests on {_households(households)}."
    if (line["top_two_share"] or 0) > policy.dominance:
        what = "the squares that the model was fitted to" if line["rule"] == "model output" else "it"
        return f"Two households hold {line['top_two_share']:.0%} of {what}."
    if (fewest := line["distinct_households"]) is not None and fewest < least:
        return f"It leaves {_households(fewest)} outside it."
    if line["rule"] == "amount":
        return f"Under {least} households hold a part of the amount, such as its lowest fifth."
    return "The model has too few households to spare."


def _bounds(line: dict) -> str:
    low, high = line["at_least"], line["at_most"]
    if low is None:
        return "–"
    if line["households"] == high == 0:
        return "perhaps that it is 0"
    return f"{low:,.0f} or more" if high == float("inf") else f"{low:,.0f} to {high:,.0f}"


def _listed(lines: pl.DataFrame, policy: DisclosureOptions) -> dict:
    """A line for each cell, however many tables and columns repeat it."""
    number = pl.int_range(pl.len()).cast(pl.String)
    same = pl.coalesce(pl.format("cell {}", "cell"), number).alias("cell")
    cells = lines.group_by(same, "decision", "top_two_share", maintain_order=True).agg(
        pl.exclude("cell", "table", "columns", "decision", "top_two_share").first(),
        pl.col("table").unique(maintain_order=True),
        columns=pl.col("columns").str.split(" ").list.first().unique(maintain_order=True),
    )
    shown = cells.head(_MOST_ROWS).to_dicts()
    for line in shown:
        line["row"] = ", ".join(dict.fromkeys((line["row"] or "").split(" | ")))
        line |= {"why": _reason(line, policy), "bounds": _bounds(line)}
    return {"total": cells.height, "lines": shown}


def checker_page(evidence: pl.DataFrame, policy: DisclosureOptions, notes: Sequence[str] = ()) -> str:
    decision, most = pl.col("decision"), pl.col("at_most")
    is_out = decision.is_in([RELEASED, ROUNDED])
    tables = evidence.group_by("table", maintain_order=True).agg(
        released=is_out.sum(),
        withheld=(~is_out & (decision != COVERING)).sum(),
        covering=(decision == COVERING).sum(),
        models=(is_out & pl.col("rule").is_in(["model output", "modelled area"])).sum(),
    )
    withheld = evidence.filter(~is_out).sort(most - pl.col("at_least"), nulls_last=True, maintain_order=True)
    telling = evidence.filter(is_out, pl.col("households") > _NEARLY_ALL * pl.col("out_of"))
    return (
        templates()
        .get_template("check.html")
        .render(
            title="Disclosure check",
            policy=policy,
            notes=notes,
            tables=tables.to_dicts(),
            totals=tables.drop("table").sum().row(0, named=True),
            withheld=_listed(withheld, policy),
            bounded=_listed(withheld.filter(most < policy.min_households - 0.5), policy),
            telling=_listed(telling, policy),
            rounded=evidence.filter(decision=ROUNDED)["table"].unique(maintain_order=True).to_list(),
        )
    )
