"""The subgroups whose network is exceptional."""

import numpy as np
import polars as pl

from hardship.analyses.network.compare.subgroups import LEVEL, Search
from hardship.analyses.network.report.differences import (
    JOINT_LEVEL,
    SHOWN,
    differing_pairs,
    edge_differences,
    edge_guards,
    given_the_picking,
)
from hardship.analyses.network.report.drawing import TOGETHER
from hardship.analyses.network.result import Network
from hardship.errors import plural
from hardship.language import tr
from hardship.report import Cell, Estimate, Named, Public, Rows, Section, Sheet, Tables
from hardship.report.text import TOO_FEW, joined, p_text


def _households(search: Search) -> np.ndarray:
    return np.array(
        [min(part.inside.all_households, part.outside.all_households) for part in search.subgroups]
    )


def subgroup_words(search: Search) -> dict[str, str]:
    """How a page says each description."""
    return {
        part.description: joined(tr("“{label}”", label=c.words) for c in part.round.candidates[0].conditions)
        for part in search.subgroups
    }


def _subgroup_sheet(search: Search, rows: Rows) -> Sheet:
    found, households = search.subgroups, _households(search)
    figures = {
        "statistic": [float(part.round.statistics[0]) for part in found],
        "p_adjusted": [part.p for part in found],
        "exceptional": [part.p <= LEVEL for part in found],
        "strength_difference": [part.strength.difference[0] for part in found],
        "strength_p_adjusted": [part.round.p(part.strength.z)[0] for part in found],
    }
    data = pl.DataFrame(
        {
            "rank": np.arange(len(found)) + 1,
            "subgroup": [part.description for part in found],
            "rows": [int(part.inside.size) for part in found],
            "candidates": [len(part.round.candidates) for part in found],
            **figures,
        }
    ).fill_nan(None)
    return Sheet(
        "subgroups",
        tr("The best subgroup of each round of the search"),
        data,
        [
            Named(households),
            Public(["rank"]),
            Cell(["rows"], rows, by=search.grouping.column, group=pl.col("rank")),
            Estimate(["candidates", *figures], households),
        ],
        show={
            "Round": "{rank}",
            "Subgroup": "{subgroup}",
            "Rows": "{rows:,}",
            "Subgroups searched": "{candidates:,}",
            "p, allowing for the search": "{p_adjusted:.3f}",
            "Exceptional": "{exceptional}",
        },
        words={"subgroup": subgroup_words(search)},
    )


def _edge_sheet(network: Network, search: Search) -> Sheet:
    frames = []
    for rank, part in enumerate(search.subgroups, 1):
        adjusted = pl.Series("p_adjusted", np.maximum(part.round.p(part.edges.z), part.p), nan_to_null=True)
        edges = edge_differences(network.coding, part.edges, part.inside, part.outside).select(
            pl.lit(rank).alias("rank"),
            pl.lit(part.description).alias("subgroup"),
            pl.all(),
            adjusted,
            differs=(adjusted <= LEVEL).fill_null(False),
        )
        bar, reach = np.quantile(part.round.replicates, [1 - LEVEL, 1 - JOINT_LEVEL]).tolist()
        frames.append(given_the_picking(edges, bar, reach))
    return Sheet(
        "subgroup_edges",
        tr("Each link, compared between a subgroup and the rest"),
        pl.concat(frames),
        [Public(["rank"]), *edge_guards(np.repeat(_households(search), len(frames[0])))],
        show={"Subgroup": "{subgroup}", **SHOWN, "p, allowing for the search": "{p_adjusted:.3f}"},
        shown_rows=pl.col("differs"),
        order=[pl.col("rank"), pl.col("p")],
        words={"subgroup": subgroup_words(search), "together": TOGETHER},
    )


def _finding(tables: Tables) -> str:
    found = tables["subgroups"]
    if found.is_empty() or found["rank"][0] != 1:
        return TOO_FEW
    first, exceptional = found.row(0, named=True), found.filter("exceptional").to_dicts()
    searched = f"Of the {plural(first['candidates'], 'subgroup')} searched,"
    if not exceptional:
        return (
            f"{searched} none has a network that differs from the rest by more than a search of that size "
            f"turns up by chance ({p_text(first['p_adjusted'])})."
        )
    count = len(exceptional)
    lines = [f"{searched} {count} {'has' if count == 1 else 'have'} an exceptional network."]
    for row in exceptional:
        text = f"{'Among the rest, ' * (row['rank'] > 1)}{row['subgroup']} ({p_text(row['p_adjusted'])})."
        pairs = differing_pairs(tables["subgroup_edges"].filter("differs", rank=row["rank"]))
        if (row["strength_p_adjusted"] or 1) <= LEVEL:
            way = "stronger" if row["strength_difference"] > 0 else "weaker"
            pairs += f" Taken together, its links are {way}."
        lines.append(text + (pairs or " No single link that sets it apart can be named."))
    return "\n".join(lines)


def section(network: Network, search: Search, rows: Rows) -> Section:
    options = network.options
    return Section(
        "Which subgroups have an exceptional network?",
        _finding,
        sheets=[_subgroup_sheet(search, rows), _edge_sheet(network, search)],
        is_technical=True,
        method=f"Every subgroup of {options.min_subgroup:,} rows or more that up to {options.subgroup_depth} "
        f"of the columns {joined(search.labels, 20)} describe was tested against the rest, on each edge and "
        "on its global strength. Having more problems does not make a subgroup exceptional; only "
        "differences in how they are linked do. The p-values come from repeating the whole search in "
        f"{options.permutations:,} replicates. Once a subgroup is found, its rows are set aside and the rest "
        "are searched again. A difference found by searching tends to be overstated, which its "
        "interval allows for. An edge is named only if it is clear, with an interval that excludes 1.",
    )
