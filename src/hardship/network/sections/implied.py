"""What the model implies: removing a problem, and the bridges between communities."""

from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from hardship.network import graph
from hardship.network.joint.what_if import WhatIf, dependence
from hardship.network.result import Network
from hardship.network.sections.common import (
    MOST_BARS,
    TOO_FEW,
    by_item,
    by_pair,
    edge_evidence,
    prevalence_guards,
    quoted,
    top,
)
from hardship.network.sections.structure import community_numbers
from hardship.publish import Estimate, Figure, Named, Section, Sheet, Tables, charts

_CAUTION = "This is association under the model, not a proven effect."
_MOST_COMMUNITIES, _BRIDGES_HELD = 8, 2


def _what_if_finding(tables: Tables) -> str:
    for row in top(tables["what_if"].filter(pl.col("fewer") > 0), "fewer"):
        text = (
            f"If no household had “{row['label']}”, the model implies {row['fewer']:,.1f} fewer other "
            "problems per 1,000 households, more than for any other that can be shown."
        )
        pairs = (
            tables["what_if_pairs"].filter(pl.col("a") == row["item"]).with_columns(drop=-pl.col("change"))
        )
        for pair in top(pairs.filter(pl.col("drop") > 0), "drop"):
            text += f" “{pair['label_b']}” would go from {pair['now']:.1%} to {pair['removed']:.1%}."
        return f"{text} {_CAUTION}"
    return f"Removing a problem implies no drop in the others that can be shown. {_CAUTION}"


def what_if_totals(network: Network, removal: WhatIf, step: np.ndarray | float = 0.0) -> pl.DataFrame:
    """Where `step` is positive, the figures are multiples of it, with the interval rounded outwards."""
    fewer, high, low = -1000 * removal.total
    unit = np.where(step > 0, step, 1)
    fewer, low, high = (
        np.where(step > 0, whole(values / unit) * unit, values) + 0.0
        for values, whole in ((fewer, np.round), (low, np.floor), (high, np.ceil))
    )
    reduced = network.options.reduction * fewer
    return by_item(network.coding, fewer=fewer, ci_low=low, ci_high=high, fewer_if_reduced=reduced)


def _covering_step(network: Network) -> np.ndarray:
    """A total less the released pairs would be the withheld ones. So where a problem has a pair with a small
    cell, its total is rounded to a step (p) that is worth at least the smallest count that may be shown."""
    sample, least = network.sample, network.options.min_households
    small = (sample.cells.min(axis=(0, 1)) < least) & ~np.eye(len(network.items), dtype=bool)
    worth = 1000 * least / np.maximum(sample.cells[0, 0].diagonal(), 1)
    steps = np.outer(10.0 ** np.floor(np.log10(worth)), [1, 2, 5, 10])
    return np.where(steps >= worth[:, None], steps, np.inf).min(axis=1) * small.any(axis=1)


def _totals_sheet(network: Network, removal: WhatIf) -> Sheet:
    reduction = network.options.reduction
    return Sheet(
        "what_if",
        "Problems ranked by what their removal implies",
        what_if_totals(network, removal, _covering_step(network)),
        [Estimate(["fewer", "ci_low", "ci_high", "fewer_if_reduced"], network.sample.rarer)],
        show={
            "Problem removed": "{label}",
            "Fewer other problems per 1,000 households": "{fewer:,.1f}",
            "95% interval": "{ci_low:,.1f} to {ci_high:,.1f}",
            f"If reduced by {100 * reduction:g}%": "{fewer_if_reduced:,.1f}",
        },
        order=[-pl.col("fewer")],
    )


def _pairs_sheet(network: Network, removal: WhatIf) -> Sheet:
    sample = network.sample
    a, b = pairs = np.nonzero(~np.eye(len(network.items), dtype=bool))
    now, (change, low, high) = network.unshrunk.prevalence[b], removal.change[:, a, b]
    model = {
        "now": now,
        "removed": now + change,
        "reduced": now + network.options.reduction * change,
        "change": change,
    }
    bounds = {"removed_low": np.maximum(now + low, 0), "removed_high": np.minimum(now + high, 1)}
    # The intervals, and along an edge the model too, are close to the pair's own cross-table.
    smallest = sample.cells.min(axis=(0, 1))
    evidence = np.where(network.weights != 0, smallest, edge_evidence(sample, network.weights))
    return Sheet(
        "what_if_pairs",
        "The largest implied changes",
        by_pair(network.coding, a, b, **model, **bounds),
        [
            Estimate(list(model), evidence[pairs]),
            Estimate(list(bounds), smallest[pairs]),
            *prevalence_guards(sample, [*model, *bounds], "b", b),
        ],
        show={
            "Problem removed": "{label_a}",
            "Other problem": "{label_b}",
            "Now": "{now:.1%}",
            "Then": "{removed:.1%}",
            "95% interval": "{removed_low:.1%} to {removed_high:.1%}",
        },
        order=[-pl.col("change").abs()],
        most_rows=15,
    )


def _what_if_chart(tables: Tables) -> Any:
    shown, title = tables["what_if"].head(MOST_BARS), "Fewer other problems per 1,000 households"
    return charts.bars(shown, "label", "fewer", title, format=",~f", low="ci_low", high="ci_high")


def what_if(network: Network, removal: WhatIf) -> Section:
    caption = f"The implied drop in other problems if nobody had this one, with its 95% interval. {_CAUTION}"
    return Section(
        "What if a problem were removed?",
        _what_if_finding,
        figures=[Figure("what_if", caption, _what_if_chart)],
        sheets=[_totals_sheet(network, removal), _pairs_sheet(network, removal)],
        method="Removing a problem gives everyone the chances of like households without it, under the "
        "joint model with its edges refitted without shrinkage; reducing it lowers its threshold. Where a "
        "problem is a consequence, or shares a cause with the others, real action would achieve less. The "
        f"intervals, from {removal.replicates} replicates, also allow for edges too weak to be chosen, "
        "and so may lean to one side. A total that includes a pair with few households is rounded.",
    )


def _held(network: Network) -> np.ndarray:
    """The user's choice, or the two items that pass most between communities, of those fit to name.

    Edges count by their items' spread: a rare item's edges are large, but touch few households.
    """
    if network.options.hold:
        return np.array(network.coding.positions(network.options.hold))
    share = network.unshrunk.prevalence
    spread = np.sqrt(share * (1 - share)) * (network.sample.rarer >= network.options.min_households)
    across = network.communities[:, None] != network.communities
    strengths = spread * (np.abs(network.weights * across) @ spread)
    return np.argsort(-strengths, kind="stable")[: min(_BRIDGES_HELD, np.count_nonzero(strengths))]


def _dependence_sheet(network: Network, held: np.ndarray) -> Sheet:
    found, free = network.communities, ~np.isin(np.arange(len(network.items)), held)
    sides = {
        str(c + 1): np.flatnonzero((found == c) & free)
        for c in np.flatnonzero(np.bincount(found) > 1)[:_MOST_COMMUNITIES]
    }
    names, rows, evidence = quoted((network.coding.labels[j] for j in held), 12), [], []
    for (one, first), (other, second) in combinations(sides.items(), 2) if len(held) else ():
        if len(first) and len(second):
            left = dependence(network.unshrunk, first, second, held)
            remains = left.after / left.before if left.before > 0 else None
            between = "patterns" if left.between_patterns else "numbers of problems"
            rows.append((one, other, names, between, 1000 * left.before, 1000 * left.after, remains))
            evidence.append(min(network.sample.rarer[side].max() for side in (first, second)))
    figures = dict.fromkeys(("before", "after", "remains"), pl.Float64)
    schema = dict.fromkeys(("community", "other_community", "held", "between"), pl.String) | figures
    return Sheet(
        "dependence",
        "Dependence between communities, in thousandths of a nat",
        pl.DataFrame(rows, schema, orient="row"),
        [Named(np.array(evidence)), Estimate(list(figures), np.array(evidence))],
        show={
            "Communities": "{community} and {other_community}",
            "Held fixed": "{held}",
            "Before": "{before:.3f}",
            "After": "{after:.3f}",
            "Remains": "{remains:.0%}",
        },
        order=[-pl.col("before")],
    )


def _bridges_finding(tables: Tables) -> str:
    best = top(tables["bridges"].filter(pl.col("bridge_strength") > 0), "bridge_strength", 2)
    if tables["bridges"]["bridge_strength"].count() == 0:
        return TOO_FEW
    if not best:
        return "No edge that can be shown runs between communities."
    text = f"The strongest ties to other communities are those of {quoted(row['label'] for row in best)}."
    falls = tables["dependence"].drop_nulls("remains").with_columns(fall=pl.col("before") - pl.col("after"))
    for row in top(falls, "fall"):
        text += (
            f" Holding {row['held']} fixed does most for communities {row['community']} and "
            f"{row['other_community']}: {row['remains']:.0%} of their dependence remains. {_CAUTION}"
        )
    return text


def bridges(network: Network) -> Section:
    columns = dict(zip(graph.BRIDGES, graph.bridges(network.weights, network.communities), strict=True))
    table = by_item(network.coding, community=community_numbers(network), **columns)
    sheet = Sheet(
        "bridges",
        "Bridge centrality",
        table,
        [Estimate(["community", *columns], network.sample.rarer)],
        show={
            "Problem": "{label}",
            "Community": "{community}",
            "Bridge strength": "{bridge_strength:.2f}",
            "With signs": "{bridge_expected_influence:.2f}",
            "Closeness": "{bridge_closeness:.2f}",
            "Betweenness": "{bridge_betweenness:,.0f}",
        },
        order=[-pl.col("bridge_strength")],
        most_rows=10,
    )
    return Section(
        "Which problems bridge the communities?",
        _bridges_finding,
        sheets=[sheet, _dependence_sheet(network, _held(network))],
        method="Bridge centrality counts only the ties to other communities. Dependence is the mutual "
        "information between two communities under the joint model, the held problems apart; in a large "
        "network, between their numbers of problems. Zero means independence. Holding a problem fixed can "
        "also raise it.",
    )
