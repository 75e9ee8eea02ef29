"""What the items say of the states."""

import numpy as np
import polars as pl
from scipy import special

from hardship import charts
from hardship.analyses.dynamics.report.cells import Cells
from hardship.analyses.dynamics.report.common import (
    EVERYONE,
    INTERVAL,
    answer_names,
    item_guards,
    noun,
    state_names,
    unit,
    with_group,
)
from hardship.analyses.dynamics.result import Dynamics
from hardship.analyses.dynamics.tabulating import items as item_tables
from hardship.disclosure.guards import Estimate, Guard, Named, Private, Public
from hardship.language import say, tr
from hardship.report.output import Figure, Section, Sheet, Tables
from hardship.report.text import joined, quoted

_MEASURES = ("sensitivity", "specificity")
_MOST_ROWS, _TALLEST = 40, 1200
_DOMINANT = 0.8


def _accuracy_sheet(result: Dynamics, cells: Cells) -> Sheet:
    lacking, having = ([name + suffix for suffix in ("", "_se", "_low", "_high")] for name in _MEASURES)
    best = pl.col("item").replace_strict({item.name: item.answers[0] for item in result.panel.items})
    data = result.by_model(item_tables.accuracy)
    show = {
        "Item": "{label}",
        "Sensitivity": "{sensitivity:.1%}",
        "95% interval": "{sensitivity_low:.1%} to {sensitivity_high:.1%}",
        "Specificity": "{specificity:.1%}",
        "95% interval ": "{specificity_low:.1%} to {specificity_high:.1%}",
    }
    is_short = data.height <= _MOST_ROWS
    return Sheet(
        "sensitivity",
        tr("Sensitivity and specificity of each item"),
        data,
        [*item_guards(cells, lacking, best, "other"), *item_guards(cells, having, best)],
        show=with_group(result, show) if is_short else show,
        shown_rows=EVERYONE | is_short,
    )


def _responses_sheet(result: Dynamics, cells: Cells) -> Sheet:
    columns = [*INTERVAL, "se_model"]
    guards = [
        *item_guards(cells, columns, pl.col("answer")),
        *answer_names(),
        Public(["state"]),
        Estimate(columns, "in_state"),
        Private(["in_state"]),
    ]
    show = {"State": "{state}", "Item": "{label}", "Answer": "{answer}", "Chance": "{estimate:.1%}"}
    return Sheet(
        "responses",
        tr("The chance of each answer in each state"),
        result.by_model(item_tables.responses),
        guards,
        # The figure has the yes/no items.
        show=show if result.panel.categories.max() > 2 else {},
        shown_rows=EVERYONE & (pl.col("answer") != "no"),
    )


def _finding(result: Dynamics, tables: Tables) -> str:
    known = tables["sensitivity"].filter(EVERYONE).drop_nulls(_MEASURES)
    if known.is_empty():
        return "The items' sensitivity and specificity are withheld."
    best = known.sort(pl.col("sensitivity") + pl.col("specificity")).row(-1, named=True)
    text = (
        f"The item that best tells the states apart is {best['label']}: it is a problem for "
        f"{best['sensitivity']:.0%} of deprived {noun(result)}, "
        f"and for {1 - best['specificity']:.0%} of the others."
    )
    if opposite := known.filter(pl.col("sensitivity_high") < 1 - pl.col("specificity_high"))[
        "label"
    ].to_list():
        text += f" Check the coding of {joined(opposite)}: the deprived report it less often than the others."
    return text


def _pairs_sheet(result: Dynamics) -> Sheet:
    show = {"Item": "{label}", "Overlaps with": "{other_label}", "Correlation": "{correlation:.2f}"}
    guards: list[Guard | Named] = [
        Named("households"),
        Estimate(["correlation"], "households"),
        Private(["households"]),
    ]
    title = tr("Items that are modelled jointly, and their correlation within a state")
    return Sheet("pairs", title, result.pairs, guards, show=show)


def overlap_sentence(result: Dynamics) -> str:
    """For the report."""
    panel = result.panel
    is_common = np.minimum(*result.pooled.ever_answering)[0] >= result.options.min_households
    common = ([j for j in panel.shown if j in own and is_common[j]] for own in result.pooled.bundles.joint)
    sets = [quoted(panel.items[j].label for j in own) for own in common if len(own) > 1]
    if not sets:
        return ""
    return tr("Some questions overlap, and are not counted twice: {items}.", items="; ".join(map(say, sets)))


def dominance_sentence(tables: Tables) -> str:
    """Where one item holds nearly all of the Jeffreys divergence between the deprived and the others.

    An answer that lasts, such as drawing a benefit, then makes a state of its own.
    """
    known = tables["sensitivity"].filter(EVERYONE).drop_nulls(_MEASURES)
    if known.height < 3:
        return ""
    chances = known.select(_MEASURES).to_numpy().clip(1e-3, 1 - 1e-3)
    divergence = (chances.sum(1) - 1) * special.logit(chances).sum(1)
    if divergence.max() <= _DOMINANT * divergence.sum():
        return ""
    return tr(
        "The model goes almost wholly by one question, {item}, so its figures say little about the others.",
        item=quoted([known["label"][int(divergence.argmax())]]),
    )


def _by_side(tables: Tables) -> pl.DataFrame:
    pooled = tables["sensitivity"].filter(EVERYONE)
    others = pooled.select(
        "label",
        "withheld",
        state=pl.lit("Not deprived (1 − specificity)"),
        estimate=1 - pl.col("specificity"),
        ci_low=1 - pl.col("specificity_high"),
        ci_high=1 - pl.col("specificity_low"),
    )
    deprived = pooled.select(
        "label",
        "withheld",
        state=pl.lit("Deprived (sensitivity)"),
        estimate="sensitivity",
        ci_low="sensitivity_low",
        ci_high="sensitivity_high",
    )
    return pl.concat([others, deprived])


def section(result: Dynamics, cells: Cells) -> Section:
    def draw(tables: Tables) -> charts.Chart | None:
        if result.states > 2 and all(item.values is None for item in result.panel.items):
            names = pl.col("state").replace_strict(
                range(1, result.states + 1), list(map(say, state_names(result)))
            )
            data = tables["responses"].filter(EVERYONE, answer="yes").with_columns(names)
        else:
            data = _by_side(tables)
        title = f"{noun(result).title()} with the problem"
        return charts.bars(
            data,
            "label",
            "estimate",
            title,
            spec=".0%",
            low="ci_low",
            high="ci_high",
            series="state",
            tallest=_TALLEST,
        )

    method = (
        f"Sensitivity is the chance that a deprived {unit(result)} lacks the item; specificity is the "
        "chance that one who is not deprived does not. An item with more than two answers is lacking at any "
        "answer but its best."
    )
    if result.options.by:
        method += " A group's figures here come from a model of that group alone."
    sheets = [_accuracy_sheet(result, cells), _responses_sheet(result, cells)]
    if result.pooled.bundles.joint:
        method += " Items that overlap go together more than deprivation explains, and are modelled jointly."
        sheets.append(_pairs_sheet(result))
    return Section(
        "Which items reveal deprivation?",
        lambda tables: _finding(result, tables),
        figures=[
            Figure("sensitivity", "How often each item is a problem in each state, with 95% intervals.", draw)
        ],
        sheets=sheets,
        method=method,
        is_technical=True,
    )
