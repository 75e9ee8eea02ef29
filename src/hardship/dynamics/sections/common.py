"""What the sections share."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from hardship.dynamics.result import Dynamics
from hardship.publish.guards import ALL, Condition, Count, Guard, Named, Private, Public

EVERYONE = pl.col("group") == ALL
INTERVAL = ["estimate", "se", "ci_low", "ci_high"]
MOST_SERIES = 6


def in_group(result: Dynamics) -> list[Condition]:
    return [(result.options.by or "group", pl.col("group"))]


def with_group(result: Dynamics, show: dict[str, str]) -> dict[str, str]:
    return {"Group": "{group}"} | show if result.options.by else show


def counted(
    columns: Sequence[str],
    among: pl.Expr,
    level: str | pl.Expr,
    public: Sequence[str] = (),
    *,
    nested: bool = False,
) -> list[Guard | Named]:
    """The guards of a table of rates whose evidence is in its columns `part` and `whole`.

    `among` names the whole that a row's `level` is part of. Each group has its own model, so the groups'
    rates do not add up to the pooled one.
    """
    whole = pl.col("group") + ": " + among
    count = Count(
        columns, "part", "whole", [(whole + ", by outcome", level)], [(whole, "yes")], nested=nested
    )
    return [count, Private(["part", "whole"]), Public(public)]


def pick(table: pl.DataFrame, column: str, **where: Any) -> Any:
    """A released figure of the pooled model; None if it is withheld or its row is gone."""
    found = table.filter(EVERYONE if "group" in table.columns else True, **where).get_column(column)
    return found[0] if len(found) else None


def few_groups(table: pl.DataFrame) -> pl.DataFrame:
    """Every group if a chart has room for them, or else everyone alone."""
    return table if table["group"].n_unique() <= MOST_SERIES else table.filter(EVERYONE)


def state_names(result: Dynamics) -> list[str]:
    if result.states == 2:
        return ["Not deprived", "Deprived"]
    deprived = result.pooled.definitions.deprived
    return [f"State {k + 1}" + " (deprived)" * int(poor) for k, poor in enumerate(deprived)]


def in_words(names: Sequence[str], most: int = 4) -> str:
    shown = [*names[:most], *([f"{len(names) - most} more"] if len(names) > most else [])]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def p_text(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
