"""Which problems are central."""

import numpy as np
import polars as pl

from hardship.analyses.network import graph as graphs
from hardship.analyses.network.report.common import (
    WITHHELD_EDGES,
    by_item,
    shown_weights,
)
from hardship.analyses.network.result import Network
from hardship.language import tr
from hardship.report import Estimate, Section, Sheet, Tables, say
from hardship.report.text import quoted


def _centrality_finding(tables: Tables) -> str:
    table = tables["centrality"].filter(pl.col("strength") > 0)
    if table.is_empty():
        return "No problem that can be shown has a link, so none is central."
    ahead = table.filter(pl.col("stronger_than") > 0).sort(
        "stronger_than", descending=True, maintain_order=True
    )
    text = "The data do not show that any problem is more strongly tied to the others than another is."
    if len(ahead):
        parts = (
            f"“{label}” (than {count})" for label, count in ahead.select("label", "stronger_than").rows()[:3]
        )
        text = f"Clearly more strongly tied to the others than some problems are: {', '.join(parts)}."
    between = table.filter(pl.col("betweenness") > 0, pl.col("betweenness") == pl.col("betweenness").max())
    stability = (
        dict(tables["cs_coefficients"].select("measure", "cs").rows()) if "cs_coefficients" in tables else {}
    )
    if len(between) and (stability.get("betweenness") or 0) >= 0.5:
        text += f" Most often on the shortest route between two others: {quoted(between['label'], 3)}"
        text += f" ({say(between['betweenness'][0], ',.0f')} pairs)."
    return text


def centrality_table(network: Network, weights: np.ndarray) -> pl.DataFrame:
    raw = dict(zip(graphs.CENTRALITIES, graphs.centralities(weights), strict=True))
    scores = {f"{name}_z": graphs.standardised(values) for name, values in raw.items()}
    order = network.refit.item_order[0]
    is_untested = pl.Series(np.isnan(order).sum(axis=1) == len(order) - 1)
    return by_item(
        network.coding,
        **raw,
        **scores,
        stronger_than=pl.Series((order > 0).sum(axis=1)).set(is_untested, None),
    )


def centrality(network: Network) -> Section:
    weights = shown_weights(network)
    table = centrality_table(network, weights)
    sheet = Sheet(
        "centrality",
        tr("Centrality of each problem"),
        table,
        [Estimate(table.columns[2:], network.responses.rarer)],
        show={
            "Problem": "{label}",
            "Strength": "{strength:.2f}",
            "Expected influence": "{expected_influence:.2f}",
            "Closeness": "{closeness:.4f}",
            "Betweenness": "{betweenness:,.0f}",
        },
        order=[-pl.col("strength")],
        most_rows=20,
    )
    return Section(
        "Which problems are central?",
        _centrality_finding,
        sheets=[sheet],
        is_technical=True,
        method="Strength sums a problem's absolute edge weights, and expected influence sums them with "
        "their signs. An edge's length is 1 over its absolute weight. Closeness is 1 over the summed "
        "distance to the others in the largest connected part, and betweenness counts the pairs whose "
        "shortest route passes the problem. An unbounded edge counts with its penalised weight."
        + f" {WITHHELD_EDGES}"
        * bool((weights != network.weights).any()),
    )
