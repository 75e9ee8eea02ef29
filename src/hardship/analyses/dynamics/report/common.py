"""What the sections share."""

from typing import Any

import polars as pl

from hardship.analyses.dynamics.report.cells import Cells
from hardship.analyses.dynamics.result import Dynamics
from hardship.disclosure.guards import DETAIL, Estimate, Guard, Named, Private
from hardship.language import tr
from hardship.report import text
from hardship.report.output import Tables
from hardship.sample.groups import ALL

EVERYONE = pl.col("group") == ALL
INTERVAL = ["estimate", "se", "ci_low", "ci_high"]
MOST_SERIES, MOST_STEPS = 6, 12


def with_group(result: Dynamics, show: dict[str, str]) -> dict[str, str]:
    """A table's printed columns, after one for the group if there are groups."""
    heading = result.panel.by
    return {f"{heading} " if heading in show else heading: "{group}"} | show if heading else show


def item_guards(cells: Cells, columns: list[str], answer: pl.Expr, side: str = "gave") -> list[Guard | Named]:
    """An item's figures rest on the households that ever gave an `answer`, and on those that gave another."""
    of, among = (pl.format(f"{kind} {{}}: {{}}", "item", answer) for kind in (side, "answered"))
    return [
        cells.cell(columns, cells.expected, of, among, DETAIL + 2),
        cells.at_least(columns, pl.min_horizontal("rarer", "smaller_side")),
        cells.spare(columns),
        Named("households"),
        Private(["rarer", "households", "smaller_side"]),
    ]


def answer_names() -> list[Guard | Named]:
    """An answer's name comes from the data, so its row goes if few gave it; a plain yes or no stays."""
    is_plain = pl.col("answer").is_in(["yes", "no"])
    return [Named(pl.when(is_plain).then("households").otherwise("gave")), Private(["gave"])]


def weight_guards(cells: Cells, columns: list[str]) -> list[Guard | Named]:
    """An answer's weight is a ratio of four probabilities, and no sum."""
    return [
        Estimate(columns, "smaller_side"),
        cells.at_least(columns, pl.col("rarer")),
        cells.spare(columns),
        Private(["rarer", "households", "smaller_side"]),
        *answer_names(),
    ]


def pick(table: pl.DataFrame, column: str, **where: Any) -> Any:
    """A released figure of the pooled model; None if it is withheld or its row is gone."""
    return text.pick(table, column, *([EVERYONE] if "group" in table.columns else []), **where)


def group_names(result: Dynamics, table: pl.DataFrame) -> pl.DataFrame:
    """In a legend or a sentence, a bare code needs its column's name."""
    group = pl.col("group")
    coded = pl.concat_str(pl.lit(f"{result.panel.by} "), group)
    return table.with_columns(group=pl.when(group.str.contains(r"^\d+$")).then(coded).otherwise(group))


def interval(table: pl.DataFrame, **where: Any) -> tuple[Any, Any, Any]:
    """The same, of an estimate and its ends."""
    value, low, high = (pick(table, column, **where) for column in ("estimate", "ci_low", "ci_high"))
    return value, low, high


def has_states(tables: Tables) -> bool:
    return pick(tables["fit"], "beats_one_state", chosen=True) is not False


def with_gaps(result: Dynamics, table: pl.DataFrame, key: str = "wave") -> pl.DataFrame:
    """A row for each group that a table names, at each `key`, so that a chart marks those that were left out.

    The row is withheld, unless the group did not take part in that wave.
    """
    keys = (
        result.panel.waves.interviews if key == "wave" else table[key].unique(maintain_order=True).to_list()
    )
    present = {wave: {ALL, *result.panel.groups_in[wave]} for wave in keys if key == "wave"}
    rows = [
        (group, name, "estimate" if group in present.get(name, [group]) else None)
        for group in table["group"].unique(maintain_order=True)
        for name in keys
    ]
    grid = pl.DataFrame(rows, dict.fromkeys(["group", key, "withheld"], pl.String), orient="row")
    return grid.join(table.drop("withheld"), ["group", key], "left", maintain_order="left")


def beyond_groups(result: Dynamics, table: pl.DataFrame, *keys: str) -> str:
    """A sentence for a table in which a figure for everyone lies outside those of all groups."""
    figure = pl.col("estimate")
    whole, parts = figure.filter(EVERYONE).first(), figure.filter(~EVERYONE)
    is_outside = (parts.count() == len(result.panel.groups)) & ((whole < parts.min()) | (whole > parts.max()))
    if result.sums_the_groups or not table.group_by(keys).agg(outside=is_outside)["outside"].any():
        return ""
    return (
        "A figure for everyone lies outside those of the groups here. It is not their average: it is "
        "estimated without the groups."
    )


def not_followed(result: Dynamics) -> str:
    """Whom a figure over all the `spell_waves` leaves out. They can be most of the sample, and unlike it."""
    waves = result.panel.spell_waves
    counts = result.pooled.fit.data.histories.present[waves]
    if (counts == counts[0]).all():
        return ""
    start, end = (text.period(result.panel.waves.labels[t]) for t in waves.nonzero()[0][[0, -1]])
    return tr(
        "This leaves out those who joined the survey after {start}, or whose group left it before {end}.",
        start=start,
        end=end,
    )


def state_names(result: Dynamics) -> list[str]:
    if result.states == 2:
        return [tr("Not deprived"), tr("Deprived")]
    return [
        tr("State {number} (deprived)", number=k) if poor else tr("State {number}", number=k)
        for k, poor in enumerate(result.pooled.definitions.deprived, 1)
    ]


def noun(result: Dynamics) -> str:
    """What the shares are of: households or persons."""
    return result.panel.sample.noun


def unit(result: Dynamics) -> str:
    """What an id is: a household or a person. Under --size, households give shares of persons."""
    return result.panel.sample.unit.removesuffix("s")
