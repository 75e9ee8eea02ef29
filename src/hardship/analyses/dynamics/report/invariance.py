"""Whether an answer means the same in every group and wave."""

from functools import partial

import numpy as np
import polars as pl

from hardship import charts
from hardship.analyses.dynamics.report.common import noun
from hardship.analyses.dynamics.result import Dynamics
from hardship.analyses.dynamics.tabulating.invariance import DIFFERS
from hardship.disclosure.guards import Estimate, Named, Private
from hardship.language import tr
from hardship.report.output import Figure, Section, Sheet, Tables
from hardship.report.text import joined, quoted

_TITLE = "Does an answer mean the same everywhere?"
_NUMBERS = ["verdict", "gap", "statistic", "df", "p_value", "p_adjusted"]
_MOST_SHIFTS = 15


def _penalty_sheets(result: Dynamics) -> list[Sheet]:
    shifts, strengths = result.penalty
    show = {
        "Item": "{label}",
        "Answer": "{answer}",
        "Group": "{group}",
        "Wave": "{wave}",
        "State": "{state}",
        "Odds ratio": "{odds_ratio:.2f}",
    }
    return [
        Sheet(
            "invariance_shifts",
            tr("The odds of an answer in the same state, against the largest group or the first wave"),
            shifts,
            [Named("households"), Estimate(["shift", "odds_ratio"], "households"), Private(["households"])],
            show=show if 0 < shifts.height <= _MOST_SHIFTS else {},
        ),
        Sheet(
            "invariance_penalty",
            tr("The strengths of the penalty that were compared"),
            strengths,
            [Estimate(strengths.columns, result.pooled.households)],
        ),
    ]


def caveat(tables: Tables, across: str) -> str:
    """For the report, the items that clearly mean something else in some group or wave."""
    if "invariance" not in tables:
        return ""
    differing = (
        tables["invariance"].filter(across=across, verdict=DIFFERS).sort("p_value", maintain_order=True)
    )
    if differing.is_empty():
        return ""
    items = quoted(differing["label"], 3)
    if across == "group":
        return tr(
            "The answers on {items} do not mean the same in every group, so compare the groups with care.",
            items=items,
        )
    return tr(
        "The answers on {items} do not mean the same in every period, so read changes with care.", items=items
    )


def _finding(result: Dynamics, tables: Tables) -> str:
    known = tables["invariance"].drop_nulls("p_value")
    if known.is_empty():
        return "There are too few answers to tell whether the items mean the same everywhere."
    sentences = []
    for across in known["across"].unique(maintain_order=True):
        if differing := known.filter(across=across, verdict=DIFFERS).sort("p_value")["label"].to_list():
            sentences.append(
                f"{noun(result).title()} in the same state answer differently from {across} to {across} on "
                f"{joined(differing)}, so compare {across}s with care."
            )
        else:
            sentences.append(f"No item is clearly answered differently from {across} to {across}.")
    if result.options.invariance == "all":
        kept = tables["invariance_shifts"]["label"].unique(maintain_order=True).to_list()
        found = f"differences on {joined(kept)}" if kept else "no difference"
        sentences.append(f"A second check, which keeps only what the fit clearly needs, shows {found}.")
    return " ".join(sentences)


def _draw(tables: Tables) -> charts.Chart | None:
    data = tables["invariance"].with_columns(across=pl.format("Between {}s", "across"))
    title = "Widest gap in the chance of an answer, in the same state"
    return charts.bars(data, "label", "gap", title, spec=".0%", series="across")


def _named(result: Dynamics) -> pl.Expr:
    """A row for several items says that they overlap, which rests on the rarest of them."""
    panel, rarest = result.panel, np.minimum(*result.pooled.ever_answering)[0]
    joint = {
        " + ".join(panel.items[j].name for j in panel.shown if j in own): float(min(rarest[j] for j in own))
        for own in result.pooled.bundles.joint
    }
    return pl.col("item").replace_strict(joint, default=np.inf, return_dtype=pl.Float64)


def section(result: Dynamics) -> Section | None:
    if result.options.invariance == "none" or max(result.panel.shape[:2]) == 1:
        return None
    if isinstance(reason := result.checked, str):
        return Section(_TITLE, lambda _: f"This could not be checked: {reason}.", is_technical=True)
    show = {
        "Item": "{label}",
        "Across": "{across}",
        "Widest gap": "{gap:.1%}",
        "Adjusted p": "{p_adjusted:.3f}",
    }
    sheets = [
        Sheet(
            "invariance",
            tr("Tests that an item is answered alike in the same state"),
            result.invariance(),
            [Named(_named(result)), Estimate(_NUMBERS, "households"), Private(["households"])],
            show=show | {"Verdict": "{verdict}"},
        )
    ]
    method = (
        "Each group has its own shares and moves in every wave, and a state may run deeper in one group or "
        "wave. So being poorer does not count as answering differently, and nor does a shift in all items "
        "alike. The score tests allow for the sample design and, by Holm's method, for their number: where "
        "nothing differs, any alarm has a chance of at most 5%. The clearest case is set free before the "
        "rest are tested again."
    )
    if result.options.invariance != "tests":
        sheets += _penalty_sheets(result)
        method += (
            " The shifts come from a penalty that drops a shift, or makes it the same in all states or "
            "waves; its strength has the lowest design-corrected BIC."
        )
    caption = "How far apart the groups or waves are on each item. Small gaps arise by chance."
    return Section(
        _TITLE,
        partial(_finding, result),
        figures=[Figure("invariance", caption, _draw)],
        sheets=sheets,
        method=method,
        is_technical=True,
    )
