"""The odds ratios of features and of kinds of tie."""

import polars as pl

from hardship.analyses.takeup.effects import ALIKE_WITHIN, COMPARISONS
from hardship.analyses.takeup.features import design_labels
from hardship.analyses.takeup.report.common import in_words
from hardship.analyses.takeup.result import FinalFit
from hardship.charts import Chart, bars
from hardship.disclosure.guards import Estimate, Guard, Named, Private
from hardship.language import tr
from hardship.report.output import Figure, Section, Sheet, Tables
from hardship.report.text import p_text, pick
from hardship.survey.significance import LEVEL

_IS_CLEAR = pl.col("p_value") < LEVEL


def _guards(spare: float, *figures: str) -> list[Guard | Named]:
    return [Named("evidence"), Estimate(figures, "evidence", spare), Private(["evidence"])]


def _finding(tables: Tables) -> str:
    released = tables["effects"].drop_nulls("odds_ratio")
    if not released.height:
        return "Too few households are behind any feature to name it."
    top = released.filter(_IS_CLEAR).head(3).select("feature", "odds_ratio").rows()
    signs = "; ".join(f"“{name}” ({'more' if odds > 1 else 'less'} take-up)" for name, odds in top)
    text = "No trait, and no position in the network, clearly goes with joining."
    if top:
        text = f"The {'strongest signs are' if len(top) > 1 else 'one clear sign is'} {signs}."
    if "relations" in tables and (p_equal := pick(tables["relations"], "p_equal")) is not None:
        text += f" The joint test that all kinds of tie weigh the same gives {p_text(p_equal)}."
    return text


def _relations_chart(tables: Tables) -> Chart | None:
    title = "Odds ratio of joining, per neighbour who joined"
    return bars(
        tables["relations"], "relation", "odds_ratio", title, low="low", high="high", log=True, reference=1
    )


def features_section(final: FinalFit, households: float) -> Section:
    """`households` counts those with a known outcome."""
    effects, relations = final.effects, final.relations
    strongest = Sheet(
        "effects",
        tr("The features, strongest first. An odds ratio above 1 means more take-up"),
        effects,
        _guards(households - effects.height - 1, "odds_ratio", "importance", "p_value"),
        show={"Feature, if clear": "{feature}", "Odds ratio": "{odds_ratio:.2f}", "Comparing": "{per}"},
        order=[-pl.col("importance")],
        shown_rows=_IS_CLEAR,
        most_rows=8,
        words={
            "feature": in_words(design_labels(final.predictor.encoder, final.predictor.relations)),
            "per": in_words(COMPARISONS),
        },
    )
    sheets, figures = [strongest], []
    if relations.height:
        guards = _guards(households - relations.height - 2, "odds_ratio", "low", "high", "p_equal")
        title = tr("The weight of each kind of tie")
        sheets.append(Sheet("relations", title, relations, guards, order=[-pl.col("odds_ratio")]))
        caption = "What a neighbour's joining says, by kind of tie, with 95% intervals."
        figures.append(Figure("relations", caption, _relations_chart))
    return Section(
        "What goes with joining?",
        _finding,
        figures=figures,
        sheets=sheets,
        is_technical=True,
        method=(
            "A feature is named only if it goes with joining by more than chance, allowing for the number of "
            "features and for the likeness of households in an area. "
            "These are associations, not causes: neighbours may join together because they are alike. Odds "
            "ratios of features come from a ridge regression, which pulls them towards 1. "
            "'Among neighbours' is the neighbours' mean against the area's. Two kinds of tie are called "
            "different if the joint test rejects and their intervals lie apart. All are called alike if "
            f"their intervals lie within a factor of {ALIKE_WITHIN}."
        ),
    )
