"""The report's sections that rebuild the paper's table and figures."""

from collections import Counter
from functools import partial
from statistics import median_low
from typing import Any

import altair as alt
import polars as pl

from hardship.publish import charts
from hardship.publish.guards import Estimate, Named, Private, Public
from hardship.publish.output import Figure, Section, Sheet, Tables, say
from hardship.takeup.paper import DAMPINGS, MOST_ROUNDS
from hardship.takeup.sections import SCHEMES, draw_accuracy, scores_guards
from hardship.takeup.trial import Study, Trial
from hardship.takeup.village_sections import figure_of

RIVALS = {
    "pcr": "Principal components",
    "svm_linear": "SVM, linear",
    "svm_rbf": "SVM, radial",
    "svm_poly": "SVM, cubic",
    "forest": "Random forest",
    "boosting": "Boosted trees",
}
MODELS = {
    "demographic": "Demographic",
    "selected": "Demographic, selected",
    "graph": "Graph",
    "participation": "Participation",
    "partial": "Partial (demographic and graph)",
    "full": "Full",
    "ica_partial": "Iterative, from the partial model",
    "ica_leaders": "Iterative, from the leaders",
} | {
    f"{rival}_{features}": f"{label}: {features}"
    for features in ("partial", "full")
    for rival, label in RIVALS.items()
}


def _models_sheet(accuracy: pl.DataFrame) -> Sheet:
    own = accuracy.filter(pl.col("model").is_in(MODELS))
    data = own.filter(sampling="none").drop("sampling")
    for sampling in ("over", "under"):
        resampled = own.filter(sampling=sampling).select(
            "scheme", "model", pl.col("accuracy").alias(f"{sampling}sampled")
        )
        data = data.join(resampled, on=["scheme", "model"], how="left", maintain_order="left")
    data = data.with_columns(
        label=pl.col("model").replace(MODELS),
        tested_on=pl.col("scheme").replace(SCHEMES),
        place=pl.col("model").replace_strict({name: place for place, name in enumerate(MODELS)}),
    )
    return Sheet(
        "paper_models",
        "The paper's models, over the folds (the file also has test and vault)",
        data.sort("place", maintain_order=True).drop("place"),
        scores_guards("oversampled", "undersampled"),
        show={
            "Model": "{label}",
            "Accuracy": "{accuracy:.1%}",
            "Own threshold (optimistic)": "{optimistic_accuracy:.1%}",
            "Oversampled": "{oversampled:.1%}",
            "Undersampled": "{undersampled:.1%}",
            "AUC": "{auc:.3f}",
        },
        shown_rows=pl.col("scheme") == "folds",
    )


def models_section(
    study: Study, accuracy: pl.DataFrame, trials: list[Trial], selected: list[str], effects: pl.DataFrame
) -> Section:
    picks = Counter(label for trial in trials for label in trial.selected)
    holders = dict(effects.select("feature", "evidence").rows())
    selection = pl.DataFrame(
        [
            (step, label, picks[label] / len(trials), holders.get(label, 0))
            for step, label in enumerate(selected, 1)
        ],
        {"step": int, "feature": str, "picked": float, "evidence": float},
        orient="row",
    )

    def finding(tables: Tables) -> str:
        traits, graph, both, full = (
            say(figure_of(tables["paper_models"], "accuracy", scheme="folds", model=model), ".0%")
            for model in ("demographic", "graph", "partial", "full")
        )
        return (
            f"With the plainer features of the original study, traits alone give {traits} accuracy, "
            f"position in the network alone {graph}, both {both}, and both with the neighbours' take-up "
            f"{full}."
        )

    return Section(
        "How do the paper's models compare?",
        finding,
        figures=[
            Figure(
                "paper_models",
                "Accuracy of the paper's models. Guessing gives 50%.",
                partial(draw_accuracy, "paper_models"),
            )
        ],
        sheets=[
            _models_sheet(accuracy),
            Sheet(
                "selection",
                "Demographic features, by forward selection",
                selection,
                [
                    Named("evidence"),
                    Public(["step"]),
                    Estimate(["picked"], "evidence"),
                    Private(["evidence"]),
                ],
                show={"Step": "{step}", "Feature": "{feature}", "Splits that also picked it": "{picked:.0%}"},
            ),
        ],
        method=(
            "Logistic regressions after Manian and Shen, Predicting Microfinance Participation in Indian "
            "Villages. Demographic features are numbers, and categories held by at least "
            f"{study.options.min_category} training households. Graph features are degree, clustering, "
            "betweenness, closeness and eigenvector centrality. Participation features are the neighbours "
            "who joined, and the distances to the leaders. Resampled models have King and Zeng's "
            "correction."
        ),
    )


def iteration_section(study: Study, trials: list[Trial], grid: pl.DataFrame) -> Section:
    chosen = pl.DataFrame(
        [
            {"start": start, "damping": median_low(trial.dampings[start] for trial in trials)}
            for start in trials[0].dampings
        ]
    )
    figures = ["sensitivity", "specificity", "partial_specificity", "gain"]

    def weight(tables: Tables) -> float:
        usual = figure_of(tables["ica_damping"], "damping", start="partial") or DAMPINGS[0]
        return min(DAMPINGS, key=lambda damping: abs(damping - usual))

    def finding(tables: Tables) -> str:
        def score(column: str, model: str) -> Any:
            return figure_of(tables["paper_models"], column, scheme="folds", model=model)

        excess, own = (
            score("overprediction", "ica_partial"),
            figure_of(tables["accuracy"], "overprediction", scheme="folds", model="p_ica"),
        )
        if excess is None or own is None:
            return "Too few households joined, or did not, to judge iterative classification."
        return (
            f"The paper's iterative classification reaches {say(score('accuracy', 'ica_partial'), '.0%')} "
            f"accuracy, against {say(score('accuracy', 'partial'), '.0%')} for the partial model from which "
            f"it starts. Its predicted take-up is off by {100 * excess:+z.1f} points; passing probabilities "
            f"is off by {100 * own:+z.1f}."
        )

    def curves(tables: Tables) -> Any:
        own = tables["ica_grid"].filter(damping=weight(tables))
        named = {
            f"Iterative, weight {weight(tables):g}": pl.col("specificity"),
            "Partial model": pl.col("partial_specificity"),
        }
        data = own.select("sensitivity", **named).unpivot(index="sensitivity")
        return charts.lines(
            data,
            "sensitivity",
            "value",
            "Joiners found (sensitivity)",
            "Others cleared (specificity)",
            x_format=".0%",
            y_format=".0%",
            series="variable",
        )

    def heat(tables: Tables) -> Any:
        data = tables["ica_grid"].sort("damping", -pl.col("threshold")).drop_nulls("gain")
        rows = data["threshold"].unique().sort(descending=True).to_list()
        chart = charts.heatmap(
            data, "damping", "threshold", "gain", "Weight of the newest round", "Threshold", "Gain"
        )
        if chart is None:
            return None
        most = max(abs(gain) for gain in data["gain"])
        scale = alt.Scale(domain=[-most, most], scheme="blueorange", reverse=True)
        return chart.encode(
            y=alt.Y("threshold:O", title="Threshold", sort=rows),
            color=alt.Color("gain:Q", title="Gain", scale=scale, legend=alt.Legend(format="+.0%")),
        )

    return Section(
        "Does the paper's iterative classification help?",
        finding,
        figures=[
            Figure("ica_curves", "Sensitivity and specificity as the threshold moves.", curves),
            Figure(
                "ica_heat_map",
                "Gain in specificity over the partial model at equal sensitivity: blue is better. Blank "
                "cells rest on too few households.",
                heat,
            ),
        ],
        sheets=[
            Sheet(
                "ica_grid",
                "Iterative classification by weight and threshold",
                grid,
                [Public(["damping", "threshold"]), Estimate(figures, "evidence"), Private(["evidence"])],
            ),
            Sheet(
                "ica_damping",
                "The median weight over the splits",
                chosen,
                [Estimate(["damping"], min(study.households()))],
            ),
        ],
        method=(
            "Households are first classed by the partial model, or the leaders alone as joiners. The full "
            "model then classes everyone again from a weighted mean of the newest and the earlier "
            f"participation features, until at most {study.options.tolerance} households of a village "
            f"change, or for {MOST_ROUNDS} rounds. "
            + (
                "The weight was given."
                if study.options.damping
                else "The weight is cross-validated inside the training villages."
            )
        ),
    )
