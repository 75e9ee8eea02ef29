"""The parts of the output that fitting and scoring share."""

from typing import Any

import numpy as np
import polars as pl

from hardship.publish.guards import ALL, Count, Estimate, Named, Private, Size
from hardship.publish.output import Section, Sheet, Tables, Usage, say
from hardship.takeup.actions import Telling, approach, costs, paths_table
from hardship.takeup.centrality import EXACT_UP_TO, Centrality
from hardship.takeup.options import ActionOptions
from hardship.takeup.predictor import MODELS
from hardship.takeup.spread import Spread
from hardship.takeup.villages import Villages


def figure_of(table: pl.DataFrame, column: str, **row: Any) -> Any:
    """A released figure, or None if it or its row was withheld."""
    found = table.filter(**row) if row else table
    return found[column][0] if found.height else None


def usage(villages: Villages) -> Usage:
    return Usage(len(villages.network), skipped=villages.table.skipped)


def threshold_rule(options: ActionOptions) -> str:
    if options.budget:
        return f"The budget covers the {100 * options.budget:g}% of households with the highest probability."
    if given := costs(options):
        return (
            f"A miss costs {given[0]:g} and a false alarm {given[1]:g}, so a household is approached from a "
            f"probability of {given[1] / sum(given):.1%}."
        )
    return (
        "The threshold is the one at which, in the training data, joiners and others were told apart "
        "equally well. Give costs or a budget to set another."
    )


def household_rows(
    villages: Villages, columns: dict[str, np.ndarray], telling: Telling | None, options: ActionOptions
) -> pl.DataFrame:
    whole = {"joined": villages.outcome} | ({"fold": columns["fold"]} if "fold" in columns else {})
    rows: dict[str, Any] = {
        name: pl.Series(values, nan_to_null=True).cast(pl.Int32) for name, values in whole.items()
    }
    rows |= {model: columns[model] for model in MODELS}
    rows["approach"] = approach(columns, "p_full", villages.known, options).astype(np.int8)
    if telling:
        rows["tell_first"] = pl.Series(telling.order).replace(0, None)
    rest = {name: values for name, values in columns.items() if name not in rows and "threshold" not in name}
    return villages.per_household(rows | rest)


def private_tables(
    villages: Villages, centrality: Centrality, spreads: list[Spread], telling: Telling | None
) -> dict[str, pl.DataFrame]:
    errors = {"closeness_se": centrality.closeness_se, "betweenness_se": centrality.betweenness_se}
    tables = {
        "centrality": villages.per_household(
            centrality.columns | (errors if centrality.sampled.any() else {})
        )
    }
    if spreads and villages.network.leader.any():
        tables["paths"] = villages.per_household(paths_table(villages, spreads, villages.network.leader)[1])
    return tables | ({"reach_by_village": telling.reach} if telling else {})


def _by_village(villages: Villages, **values: np.ndarray) -> pl.DataFrame:
    """Sums of `values` for everyone, and then for each village."""
    sums = {
        name: np.bincount(villages.group, own)
        for name, own in (
            {"rows": np.ones(len(villages.group)), "households": villages.network.portion} | values
        ).items()
    }
    labels = [f"{label} (a village)" if label == ALL else label for label in villages.labels]
    data = pl.DataFrame(
        {"village": [ALL, *labels]} | {name: np.append(own.sum(), own) for name, own in sums.items()}
    )
    return (data if len(labels) > 1 else data.head(1)).with_columns(pl.col("rows").cast(pl.Int64))


def forecast_section(
    villages: Villages, columns: dict[str, np.ndarray], options: ActionOptions, leaderless: bool
) -> Section:
    data = _by_village(villages, expected=columns["p_ica"]).with_columns(pl.col("expected") / pl.col("rows"))
    among = [("village", pl.col("village"))]
    sheet = Sheet(
        "forecast",
        "Expected take-up, from traits and ties alone",
        data,
        [Size(["rows"], "households", among), Private(["households"]), Estimate(["expected"], "households")],
        show={"Village": "{village}", "Rows": "{rows:,}", "Expected take-up": "{expected:.1%}"},
    )

    def finding(tables: Tables) -> str:
        share = say(figure_of(tables["forecast"], "expected", village=ALL), ".0%")
        return (
            f"The share of these households expected to join is {share}, if the programme works as it did "
            "where the model was fitted."
            + (
                " No household is marked as a leader, though the model was fitted with leaders."
                if leaderless
                else ""
            )
        )

    method = f"The saved model was applied without refitting. {threshold_rule(options)}"
    return Section("How many will join?", finding, sheets=[sheet], method=method)


def _villages_sheet(villages: Villages, p_none: np.ndarray) -> Sheet:
    known, joined, portion = villages.known, villages.outcome == 1, villages.network.portion
    data = _by_village(
        villages, known=known, joiners=joined, whole=known * portion, part=joined * portion, predicted=p_none
    )
    data = data.with_columns(
        take_up=(pl.col("joiners") / pl.col("known")).fill_nan(None),
        predicted=pl.col("predicted") / pl.col("rows"),
    )
    among, target = [("village", pl.col("village"))], getattr(villages.table.options, "target", "joined")
    return Sheet(
        "villages",
        "Take-up by village, and what was predicted without its outcomes",
        data,
        [
            Size(["rows"], "households", among),
            Private(["households"]),
            Count(
                ["take_up"],
                part="part",
                whole="whole",
                of=[(target, "yes")],
                among=among,
                where=pl.col("known") > 0,
            ),
            Estimate(["predicted"], "households"),
            Private(["known", "joiners", "part", "whole"]),
        ],
    )


def _sampling_sheet(centrality: Centrality) -> Sheet:
    own = centrality.sampled
    closeness, betweenness = (centrality.columns[name][own] for name in ("closeness", "betweenness"))
    errors = {
        "closeness_relative_error": np.sqrt(np.mean((centrality.closeness_se[own] / closeness) ** 2)),
        "betweenness_error": np.sqrt(np.mean(centrality.betweenness_se[own] ** 2)),
        "betweenness_sd": betweenness.std(),
        "eigenvector_last_move": centrality.eigenvector_move,
    }
    return Sheet(
        "sampling_error",
        f"Standard errors of centrality, which is sampled in components of over {EXACT_UP_TO:,} households",
        pl.DataFrame([errors]),
        [Estimate(list(errors), int(own.sum()))],
        show={
            "Closeness, relative": "{closeness_relative_error:.2%}",
            "Betweenness": "{betweenness_error:.2g}",
            "Spread of betweenness across households": "{betweenness_sd:.2g}",
            "Eigenvector, last change": "{eigenvector_last_move:.2g}",
        },
    )


def network_section(
    villages: Villages, centrality: Centrality, notes: dict[str, int], p_none: np.ndarray | None = None
) -> Section:
    network = villages.network
    households = {
        "households with an unknown outcome": int((~villages.known).sum()),
        "leaders": int(network.leader.sum()),
        "households without a tie": int((network.degree == 0).sum()),
    } | notes
    counts = {"households": len(network), **households, **villages.tie_counts}
    data = pl.DataFrame({"what": list(counts), "count": list(counts.values())}).filter(pl.col("count") > 0)
    is_part = pl.col("what").is_in(list(households)) & (pl.col("count") < len(network))
    guards: list[Any] = [
        Count(["count"], part="count", whole=len(network), of=[(pl.col("what"), "yes")], where=is_part),
        Size(["count"], "count", where=~is_part),
        Named(len(network)),
    ]
    sheets = [Sheet("network", "The data", data, guards, show={"Counted": "{what}", "Number": "{count:,}"})]
    sheets += [] if p_none is None else [_villages_sheet(villages, p_none)]
    sheets += [_sampling_sheet(centrality)] if centrality.sampled.any() else []
    shared = (
        f" Rows with the same {villages.household_column!r} share one outcome, so housemates' outcomes were "
        "never used."
        if villages.household_column
        else ""
    )

    def finding(tables: Tables) -> str:
        nodes, ties = (
            figure_of(tables["network"], "count", what=what) for what in ("households", "ties used")
        )
        if nodes is None or ties is None:
            return "The network has too few households or ties to describe." + shared
        return f"The network has {nodes:,} households and {ties:,} ties.{shared}"

    method = "Ties have no direction, and a tie is stronger the more relations it stands for."
    return Section("What does the network hold?", finding, sheets=sheets, method=method)
