"""What the model implies if a problem were removed."""

from functools import partial

import numpy as np
import polars as pl

from hardship.analyses.network.joint.what_if import REPLICATES, WhatIf, changes
from hardship.analyses.network.report.cells import MOST_CROSSED, has
from hardship.analyses.network.report.common import (
    CAUTION,
    by_item,
    by_pair,
    top,
)
from hardship.analyses.network.result import Network
from hardship.language import tr
from hardship.report import DETAIL, Cell, Estimate, Private, Rows, Section, Sheet, Tables


def _what_if_finding(noun: str, tables: Tables) -> str:
    for row in top(tables["what_if"].filter(pl.col("fewer") > 0, "clear"), "fewer"):
        text = (
            f"If nobody had “{row['label']}”, the model implies {row['fewer']:,.1f} fewer other "
            f"problems per 1,000 {noun}, the highest estimate among the drops that are clear."
        )
        pairs = (
            tables["what_if_pairs"].filter(pl.col("a") == row["item"]).with_columns(drop=-pl.col("change"))
        )
        for pair in top(pairs.filter(pl.col("drop") > 0), "drop"):
            text += f" “{pair['label_b']}” would go from {pair['now']:.1%} to {pair['removed']:.1%}."
        return f"{text} {CAUTION}"
    return f"Removing a problem implies no clear drop in the others that can be shown. {CAUTION}"


def what_if_totals(network: Network, removal: WhatIf, step: np.ndarray | float = 0.0) -> pl.DataFrame:
    """Where `step` is positive, the figures are multiples of it, with the interval rounded outwards."""
    fewer, high, low = -1000 * removal.total
    unit = np.where(step > 0, step, 1)
    fewer, low, high = (
        np.where(step > 0, whole(values / unit) * unit, values) + 0.0
        for values, whole in ((fewer, np.round), (low, np.floor), (high, np.ceil))
    )
    reduced = network.options.reduction * fewer
    return by_item(
        network.coding,
        fewer=fewer,
        ci_low=low,
        ci_high=high,
        fewer_if_reduced=reduced,
        clear=removal.is_clear,
    )


def _covering_step(network: Network) -> np.ndarray:
    """A total less the released pairs would be the withheld ones. So where a problem has a pair with a small
    cell, its total is rounded to a step (p) that is worth at least the smallest count that may be shown."""
    sample, least = network.responses, network.options.min_households
    small = (sample.cells.min(axis=(0, 1)) < least) & ~np.eye(len(network.items), dtype=bool)
    worth = 1000 * least / np.maximum(sample.cells[0, 0].diagonal(), 1)
    steps = np.outer(10.0 ** np.floor(np.log10(worth)), [1, 2, 5, 10])
    return np.where(steps >= worth[:, None], steps, np.inf).min(axis=1) * small.any(axis=1)


def _totals_sheet(network: Network, removal: WhatIf) -> Sheet:
    reduction = network.options.reduction
    return Sheet(
        "what_if",
        tr("Problems ranked by what their removal implies"),
        what_if_totals(network, removal, _covering_step(network)),
        [Estimate(["fewer", "ci_low", "ci_high", "fewer_if_reduced", "clear"], network.responses.rarer)],
        show={
            "Problem removed": "{label}",
            f"Fewer other problems per 1,000 {network.noun}": "{fewer:,.1f}",
            "95% interval": "{ci_low:,.1f} to {ci_high:,.1f}",
            f"If reduced by {100 * reduction:g}%": "{fewer_if_reduced:,.1f}",
        },
        order=[-pl.col("fewer")],
        most_rows=20,
    )


def _pairs_sheet(network: Network, removal: WhatIf, rows: Rows) -> Sheet:
    sample = network.responses
    a, b = pairs = np.nonzero(~np.eye(len(network.items), dtype=bool))
    now, (change, low, high) = network.data.prevalence[b], removal.change[:, a, b]
    model = {
        "now": now,
        "removed": now + change,
        "reduced": now + network.options.reduction * change,
        "change": change,
    }
    bounds = {"removed_low": np.maximum(now + low, 0), "removed_high": np.minimum(now + high, 1)}
    both = pl.format("both {} and {}", "a", "b") if len(network.items) <= MOST_CROSSED else has("b")
    return Sheet(
        "what_if_pairs",
        tr("What removing one problem implies for another"),
        by_pair(network.coding, a, b, **model, **bounds, change_in_network=changes(network.unshrunk)[pairs]),
        [
            # With the prevalences, a change gives away the pair's cross-table.
            Estimate([*model, *bounds], sample.cells.min(axis=(0, 1))[pairs]),
            Private(["change_in_network"]),
            Cell([*model, *bounds], rows, both, also=[has("a"), has("b")], rank=DETAIL + 1),
        ],
        show={
            "Problem removed": "{label_a}",
            "Other problem": "{label_b}",
            "Now": "{now:.1%}",
            "Then": "{removed:.1%}",
            "95% interval": "{removed_low:.1%} to {removed_high:.1%}",
        },
        order=[-pl.col("change").abs()],
        most_rows=10,
    )


def what_if(network: Network, removal: WhatIf, rows: Rows) -> Section:
    return Section(
        "What if a problem were removed?",
        partial(_what_if_finding, network.noun),
        sheets=[_totals_sheet(network, removal), _pairs_sheet(network, removal, rows)],
        is_technical=True,
        method="Removing a problem gives everyone the chances of like households without it; reducing it "
        "lowers its threshold. The model here keeps every edge, since many weak ones add up. Where a problem "
        "is a consequence, or shares a cause with the others, real action would achieve less. The intervals "
        f"come from {REPLICATES} replicates. A total that includes a pair with few households is rounded.",
    )
