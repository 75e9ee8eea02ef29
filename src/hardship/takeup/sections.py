"""The report's sections on the default models."""

from functools import partial
from typing import Any

import polars as pl

from hardship.publish import charts
from hardship.publish.guards import Count, Estimate, Named, Private, Public
from hardship.publish.output import Figure, Section, Sheet, Tables, say
from hardship.takeup.actions import costs
from hardship.takeup.summaries import SCORES
from hardship.takeup.trial import Study
from hardship.takeup.village_sections import figure_of, threshold_rule

OWN_MODELS = {
    "p_none": "No outcome known",
    "p_ica": "No outcome known, probabilities passed on",
    "p_full": "The other households' outcomes known",
}
SCHEMES = {"folds": "Folds", "test": "Test", "vault": "Vault", "given": "Own splits"}
METHODS = {"probabilities": "Passing probabilities", "classes": "Passing classes, as the paper does"}
LEARNERS = {"logistic": "ridge logistic regressions", "forest": "random forests", "boosting": "boosted trees"}


def scores_guards(*more: str) -> list[Any]:
    return [
        Estimate([*SCORES, "lowest", "highest", *more], "evidence"),
        Public(["splits"]),
        Private(["evidence"]),
    ]


def draw_accuracy(name: str, tables: Tables) -> Any:
    folds, title = tables[name].filter(scheme="folds"), "Accuracy, with the range over the folds"
    return charts.bars(
        folds,
        "label",
        "accuracy",
        title,
        format=".0%",
        low="lowest",
        high="highest",
        dots=True,
        reference=0.5,
    )


def accuracy_section(study: Study, accuracy: pl.DataFrame) -> Section:
    names = OWN_MODELS | {"spread": "No outcome known, spread model"}
    data = accuracy.filter(pl.col("model").is_in(names)).drop("sampling")
    data = data.with_columns(
        label=pl.col("model").replace(names), tested_on=pl.col("scheme").replace(SCHEMES)
    )
    held_out = "villages" if study.options.group else "households"

    def finding(tables: Tables) -> str:
        none, full = (
            figure_of(tables["accuracy"], "accuracy", scheme="folds", model=model)
            for model in ("p_none", "p_full")
        )
        if none is None or full is None:
            return "Too few households joined, or did not, to say how accurate the predictions are."
        return (
            f"In {held_out} that the model had not seen, it tells joiners from others with {none:.0%} "
            f"accuracy before anyone has joined, and with {full:.0%} once the other households' choices are "
            "known. Guessing gives 50%."
        )

    sheet = Sheet(
        "accuracy",
        f"Accuracy on held-out {held_out}",
        data,
        scores_guards(),
        show={
            "Information": "{label}",
            "Tested on": "{tested_on}",
            "Accuracy": "{accuracy:.1%}",
            "Joiners found": "{sensitivity:.0%}",
            "Others cleared": "{specificity:.0%}",
            "Own threshold (optimistic)": "{optimistic_accuracy:.1%}",
            "AUC": "{auc:.3f}",
        },
        shown_rows=pl.col("model") != "p_ica",
    )
    return Section(
        "How well can take-up be predicted?",
        finding,
        figures=[
            Figure(
                "accuracy",
                "Accuracy by what is known. Guessing gives 50%.",
                partial(draw_accuracy, "accuracy"),
            )
        ],
        sheets=[sheet],
        method=(
            "Accuracy is the mean of the share of joiners found and the share of others cleared, at the "
            "threshold where the two were equal in the training data (the crossover). The figure at the "
            f"test data's own crossover is optimistic. The models are {LEARNERS[study.options.learner]} on "
            "a household's traits, its neighbours' traits and its position; the full model adds who joined "
            "one, two and three steps away and in the village, never the household's own outcome. Folds "
            f"hold out whole {held_out}; test and vault are each a quarter of them, under one model trained "
            "on the other half."
        ),
    )


def decision_section(study: Study, decisions: pl.DataFrame) -> Section:
    evidence, target = study.households(), study.options.target
    flagged, joined = ("approached by " + pl.col("model"), "yes"), (target, "yes")
    data = decisions.with_columns(label=pl.col("model").replace(OWN_MODELS))
    show = {
        "Information": "{label}",
        "Approached": "{approached:.0%}",
        "Joiners found": "{joiners_found:.0%}",
        "Joiners among those approached": "{hit_rate:.0%}",
    }
    sheet = Sheet(
        "approach",
        "What the threshold would have done",
        data,
        [
            Count(["approached"], part="flagged", whole=sum(evidence), of=[flagged]),
            Count(["joiners_found"], part="hits", whole=evidence[0], of=[flagged], among=[joined]),
            Count(["hit_rate"], part="hits", whole="flagged", of=[joined], among=[flagged]),
            Estimate(["joiners_found", "hit_rate", "cost"], "evidence"),
            Private(["hits", "flagged", "evidence"]),
        ],
        show=show | ({"Cost per household": "{cost:.3g}"} if costs(study.options) else {}),
    )

    def finding(tables: Tables) -> str:
        sentences = []
        for model, opening in (
            ("p_none", "Before anyone has joined"),
            ("p_full", "With the others' choices known"),
        ):
            share, found = (
                figure_of(tables["approach"], name, model=model) for name in ("approached", "joiners_found")
            )
            if share is not None and found is not None:
                sentences.append(
                    f"{opening}, approaching {share:.0%} of households finds {found:.0%} of the joiners."
                )
        return (
            " ".join(sentences) or "Too few households fall on one side of the threshold to say what it does."
        )

    method = (
        f"{threshold_rule(study.options)} The column 'approach' of private/rows.csv marks those households."
    )
    return Section("Whom should we approach?", finding, sheets=[sheet], method=method)


def features_section(effects: pl.DataFrame, relations: pl.DataFrame) -> Section:
    def sheet(name: str, title: str, data: pl.DataFrame, figures: list[str], **layout: Any) -> Sheet:
        return Sheet(
            name,
            title,
            data,
            [Named("evidence"), Estimate(figures, "evidence"), Private(["evidence"])],
            **layout,
        )

    show = {"Feature": "{feature}", "Odds ratio": "{odds_ratio:.2f}", "Per": "{per}"}
    sheets = [
        sheet(
            "effects",
            "The strongest features",
            effects,
            ["odds_ratio", "importance"],
            show=show,
            order=[-pl.col("importance")],
            most_rows=12,
        )
    ]
    figures = []
    if relations.height:
        sheets.append(
            sheet(
                "relations",
                "The weight of each kind of tie",
                relations,
                ["odds_ratio", "low", "high"],
                order=[-pl.col("odds_ratio")],
            )
        )
        title = "Odds ratio of joining, per neighbour who joined"
        figures.append(
            Figure(
                "relations",
                "What a neighbour's joining says, by kind of tie, with 95% intervals.",
                lambda tables: charts.bars(
                    tables["relations"],
                    "relation",
                    "odds_ratio",
                    title,
                    low="low",
                    high="high",
                    dots=True,
                    reference=1,
                ),
            )
        )

    def finding(tables: Tables) -> str:
        top = tables["effects"].drop_nulls("odds_ratio").head(3).select("feature", "odds_ratio").rows()
        if not top:
            return "Too few households are behind any feature to name it."
        text = (
            "The strongest signs are "
            + "; ".join(f"“{name}” ({'more' if odds > 1 else 'less'} take-up)" for name, odds in top)
            + "."
        )
        weights = tables["relations"].drop_nulls("odds_ratio") if relations.height else relations
        if weights.height > 1:
            best, worst = weights.row(0, named=True), weights.row(-1, named=True)
            text += (
                f" Of the kinds of tie, “{best['relation']}” says most and “{worst['relation']}” least."
                if best["low"] > worst["high"]
                else " The kinds of tie do not clearly differ in what they say."
            )
        return text

    return Section(
        "What goes with joining?",
        finding,
        figures=figures,
        sheets=sheets,
        method=(
            "These are associations, not causes: neighbours may join together because they are alike. Odds "
            "ratios come from ridge regressions, which pull them towards 1, and the kinds of tie towards "
            "each other. 'Among neighbours' is the neighbours' mean against the village's."
        ),
    )


def limited_section(study: Study, limited: pl.DataFrame) -> Section:
    scores = ["optimistic_accuracy", "auc", "skill", "overprediction"]
    sheet = Sheet(
        "limited",
        "Accuracy by the share of outcomes known",
        limited.with_columns(label=pl.col("method").replace(METHODS)),
        [Public(["known_share"]), Estimate(scores, min(study.households()))],
        show={
            "Outcomes known": "{known_share:.0%}",
            "Own threshold (optimistic)": "{optimistic_accuracy:.1%}",
            "AUC": "{auc:.3f}",
            "Predicted less actual take-up": "{overprediction:+z.1%}",
        },
        shown_rows=pl.col("method") == "probabilities",
    )

    def finding(tables: Tables) -> str:
        none, some, every = (
            say(
                figure_of(
                    tables["limited"], "optimistic_accuracy", method="probabilities", known_share=share
                ),
                ".0%",
            )
            for share in (0.0, 0.2, 1.0)
        )
        return (
            f"Accuracy is {none} with no outcome known, {some} with a fifth known, and {every} with all the "
            "others known."
        )

    def chart(value: str, title: str, reference: float | None) -> Any:
        return lambda tables: charts.lines(
            tables["limited"],
            "known_share",
            value,
            "Share of outcomes known",
            title,
            x_format=".0%",
            y_format=".0%",
            series="label",
            zero=False,
            reference=reference,
        )

    return Section(
        "How much does it help to know some outcomes?",
        finding,
        figures=[
            Figure(
                "limited",
                "Accuracy for households whose outcome is hidden.",
                chart("optimistic_accuracy", "Accuracy at the test data's own threshold", None),
            ),
            Figure(
                "overprediction",
                "Above the dashed line, too many joiners are predicted.",
                chart("overprediction", "Predicted less actual take-up", 0.0),
            ),
        ],
        sheets=[sheet],
        method=(
            "A random share of the held-out outcomes is revealed, and every household is predicted while "
            "its own is hidden. Households with a hidden outcome pass their probability to their "
            "neighbours, round after round. Accuracy here is read at the test data's own crossover, so it "
            "is slightly optimistic."
        ),
    )
