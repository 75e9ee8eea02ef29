"""What groups and subgroups share: the table of edges that differ, its graph and its wording."""

from typing import Any

import numpy as np
import polars as pl

from hardship.analyses.network.compare.differences import Tests
from hardship.analyses.network.data.reading import Coding
from hardship.analyses.network.data.responses import Responses
from hardship.analyses.network.estimation.selection import NORMAL, selective_interval
from hardship.analyses.network.report.common import by_pair, driving_households
from hardship.disclosure.guards import Guard
from hardship.report import Estimate, Named, Private
from hardship.report.text import joined
from hardship.survey import t_interval

# Of the intervals that hold for all edges at once. Their misses add to those of the 95% intervals.
JOINT_LEVEL = 0.01
SHOWN = {
    "Problem": "{label_a}",
    "Other problem": "{label_b}",
    "Come together": "{together}",
    "Ratio of odds ratios": "{ratio:,.2f}",
    "95% interval": "{ratio_low:,.2f} to {ratio_high:,.2f}",
    "Clear": "{clear}",
}


def edge_differences(coding: Coding, tests: Tests, inside: Responses, outside: Responses) -> pl.DataFrame:
    """One row for each pair, with the evidence that `edge_guards` needs."""
    a, b = pairs = np.triu_indices(len(coding.items), 1)
    rarer = np.minimum(inside.rarer, outside.rarer)
    # A difference is driven by the households with both problems on the side that has more of them.
    both = [driving_households(side.cells, 1.0)[pairs] for side in (inside, outside)]
    smallest = np.minimum(inside.cells, outside.cells).min(axis=(0, 1))[pairs]
    # An empty cell leaves an unshrunk odds ratio without a bound.
    difference = np.where((smallest == 0) & ~np.isnan(tests.se), np.nan, tests.difference)
    critical = min(inside.design.critical_value, outside.design.critical_value)
    low, high = np.exp(np.clip(t_interval(difference, tests.se, critical), -700, 700))
    together = np.select([tests.difference > 0, tests.difference < 0], ["more", "less"], "")
    return by_pair(
        coding,
        a,
        b,
        together=pl.Series(together.tolist(), dtype=pl.String).replace("", None),
        difference=difference,
        se=np.where(np.isnan(difference), np.nan, tests.se),
        ratio=np.exp(difference),
        ratio_low=low,
        ratio_high=high,
        z=tests.z,
        p=tests.p,
        driving_households=np.minimum.reduce([rarer[a], rarer[b], np.where(tests.difference > 0, *both)]),
        smallest_cell=smallest,
    )


def given_the_picking(edges: pl.DataFrame, bar: float, reach: float) -> pl.DataFrame:
    """The edges that differ are shown because their |z| passed `bar`, which their intervals allow for.

    Just past the bar, an interval reaches back beyond 0, though no further than the joint one of `reach`
    errors. An edge is `clear` if its interval excludes 0, or if it has none and passes `reach`.
    """
    difference, high, z = (edges[name].to_numpy() for name in ("difference", "ratio_high", "z"))
    margin = np.log(high) - difference
    # The test is a likelihood ratio, so the bar moves to the scale of the difference over its error.
    passed = np.sign(difference) * np.abs(z) * margin / NORMAL
    bounds = selective_interval(passed, margin, bar, 0.1) + difference - passed
    nearest = difference * (1 - reach / np.maximum(np.abs(z), 1e-9))
    bounds = np.where(difference > 0, np.maximum(bounds, nearest), np.minimum(bounds, nearest))
    # The permutation test has no z.
    clear = np.where(np.isnan(difference * z), ~(np.abs(z) <= reach), (bounds[0] > 0) | (bounds[1] < 0))
    return edges.with_columns(clear=pl.col("differs") & pl.Series(clear)).with_columns(
        pl.when("differs")
        .then(pl.Series(np.exp(np.clip(ends, -700, 700)), nan_to_null=True))
        .otherwise(name)
        .alias(name)
        for name, ends in zip(("ratio_low", "ratio_high"), bounds, strict=True)
    )


def edge_guards(households: Any) -> list[Guard | Named]:
    return [
        Named(households),
        Estimate(["together", "z", "p", "p_adjusted", "differs", "clear"], "driving_households"),
        Estimate(["difference", "se", "ratio", "ratio_low", "ratio_high"], "smallest_cell"),
        Private(["driving_households", "smallest_cell"]),
    ]


def differing_pairs(differing: pl.DataFrame) -> str:
    """A sentence on the clear, released rows of one group, with a leading space; empty if there are none."""
    parts = []
    for way in ("more", "less"):
        found = differing.filter("clear", together=way).select("label_a", "label_b").rows()
        if found:
            parts.append(
                f" These come together {way} there: {joined((f'“{a}” with “{b}”' for a, b in found), 4)}."
            )
    return "".join(parts)
