"""Is the model any good: against the mean, in its calibration, and against other ways of fitting it."""

from functools import partial
from typing import TYPE_CHECKING, Any

import polars as pl

from hardship.publish import Count, Estimate, Figure, Private, Public, Section, Sheet, Size, Tables
from hardship.publish.charts import bars, lines
from hardship.risk.evaluation import Evaluation
from hardship.risk.sections.shared import (
    JUDGED,
    MOST_ROWS,
    TARGET,
    error_format,
    evidence_columns,
    figure_each,
    held_out,
    interval,
    outcome_column,
    outcome_guards,
    quoted,
    sentence_each,
    targets,
    value_format,
    with_diagonal,
    with_interval,
)
from hardship.risk.targets import Target
from hardship.risk.validation import CARD, IMPUTATIONS, MEAN, MODEL

if TYPE_CHECKING:
    from hardship.risk.result import Risk

_ALWAYS = pl.col("model").is_in([MODEL, CARD, MEAN])


def confusion_guards(*variables: str) -> list[Any]:
    """Precision, recall and F1 are released only if all four cells behind them could be."""
    table = pl.concat_str(pl.lit("confusion"), TARGET, *variables, separator=" ")
    scores = Count(
        ["precision", "recall", "f1"], part="smallest_cell", whole="rows", of=[(table, "smallest")]
    )
    return [scores, Private(["rows", "smallest_cell"])]


def judgement(tables: Tables) -> str:
    """The report's first sentences. Bad news comes first."""
    scores = tables["accuracy"].drop_nulls(with_interval("skill"))
    models = scores.filter(model=MODEL)
    sentences = []
    if len(useless := models.filter(pl.col("skill_low") <= 0)):
        sentences.append(
            f"The model is no better than predicting the mean for {quoted(useless['label'])}, "
            "so it should not be used to choose households."
        )
    for row in (
        tables["giveaways"].drop_nulls("skill").group_by("label", maintain_order=True).all().to_dicts()
    ):
        sentences.append(
            f"Warning: {quoted(row['feature_label'], 'or')} alone all but gives away “{row['label']}”. If "
            "it is only known once the outcome is, leave it out with --exclude: these figures would not "
            "hold in practice."
        )
    for row in models.filter(pl.col("skill_low") > 0).to_dicts():
        card = scores.filter(target=row["target"], model=CARD)
        beside = ""
        if len(card):
            close = card["gain_high"][0] is not None and card["gain_high"][0] >= 0
            beside = f"; a short points card removes {max(card['skill'][0], 0):.0%}"
            beside += ", which is not clearly less" if close else ""
        sentences.append(
            f"For “{row['label']}”, the model removes {row['skill']:.0%} of the squared error of predicting "
            f"the mean (95% interval {row['skill_low']:.0%} to {row['skill_high']:.0%}){beside}."
        )
    return " ".join(sentences) or "Too few households are left to say how good the model is."


def _skill_chart(tables: Tables) -> Any:
    data = tables["accuracy"].filter(pl.col("model") != MEAN)
    return bars(
        data,
        "label",
        "skill",
        "Skill: share of the mean's squared error removed",
        format=".0%",
        low="skill_low",
        high="skill_high",
        series="model",
        dots=True,
        reference=0,
    )


def _giveaways(result: "Risk") -> Sheet:
    features = result.inputs.columns.features
    entries = [
        (e.target.name, e.target.label, features[column].name, features[column].label, skill, e.evidence)
        for e in result.evaluations
        for column, skill in result.giveaways[e.target.name]
    ]
    texts = dict.fromkeys(("target", "label", "feature", "feature_label"), pl.String)
    data = pl.DataFrame(entries, texts | {"skill": pl.Float64, "n_basis": pl.Int64}, orient="row")
    show = {"Outcome": "{label}", "Feature": "{feature_label}", "Skill on its own": "{skill:.0%}"}
    guards = [Estimate(["skill"], n="n_basis"), Private(["n_basis"])]
    return Sheet(
        "giveaways", "Features that all but give an outcome away", data, guards, show=show if entries else {}
    )


def verdict(result: "Risk") -> Section:
    options, figures = (
        result.options,
        ["mse", *(c for n in ("skill", "auc", "gain") for c in with_interval(n))],
    )
    sheets = [
        Sheet(
            "accuracy",
            "Errors on held-out rows",
            result.accuracy.filter(_ALWAYS),
            [Estimate(figures, n="n_basis"), Size(["rows"], n="rows", among=[JUDGED]), Private(["n_basis"])],
            show=outcome_column(result)
            | {
                "Predicted by": "{model}",
                "Rows": "{rows:,}",
                "MSE": f"{{mse:{error_format(result)}}}",
            }
            | {"Skill": interval("skill", ".1%"), "AUC": interval("auc", ".3f")},
            most_rows=MOST_ROWS,
        ),
        _giveaways(result),
    ]
    if any(target.binary for target in targets(result)):
        sheets.append(
            Sheet(
                "classes",
                f"Each class, when a probability of {options.threshold:.0%} or more counts as yes",
                result.stacked(Evaluation.classes),
                confusion_guards("model"),
                show=outcome_column(result)
                | {"Predicted by": "{model}", "Class": "{class}"}
                | {"Precision": "{precision:.2f}", "Recall": "{recall:.2f}", "F1": "{f1:.2f}"},
                shown_rows=pl.col("class") != "average",
                most_rows=MOST_ROWS,
            )
        )
    return Section(
        "Is the model good enough?",
        judgement,
        figures=[
            Figure(
                "skill",
                "Skill on held-out rows, with 95% intervals. Predicting the mean has 0%.",
                _skill_chart,
            )
        ],
        sheets=sheets,
        method=f"Held out: {held_out(result)}. Nothing was learned from them: not a mean, a "
        "scale, a choice of features or a setting. MSE is the mean squared error, and skill is 1 less its "
        "ratio to that of the training rows' mean. AUC is the chance that a household in need is ranked "
        "above one that is not. Precision is the share of predictions of a class that are right, recall the "
        "share of the class that is found, and F1 their harmonic mean. Intervals cover the sampling of the "
        f"held-out rows{', with their weights' if options.weight else ''}, not a change in who is at risk "
        "or why.",
    )


def _calibration_chart(data: pl.DataFrame, target: Target) -> Any:
    spec, what = (".0%", "share") if target.binary else (",f", "mean")
    own = pl.col("model") == MODEL
    data = data.with_columns(pl.when(own).then(end).alias(end) for end in ("observed_low", "observed_high"))
    chart = lines(
        data,
        "predicted",
        "observed",
        f"Predicted {what}",
        f"Observed {what}",
        x_format=spec,
        y_format=spec,
        low="observed_low",
        high="observed_high",
        series="model",
        zero=target.binary,
    )
    ends = data["predicted"].min(), data["predicted"].max()
    return chart and with_diagonal(chart, "predicted", "observed", *ends)


def _calibration_sentence(data: pl.DataFrame, target: Target) -> str:
    data = data.filter(model=MODEL).drop_nulls(["predicted", *with_interval("observed")])
    if data.is_empty():
        return ""
    # Wider than the 95% interval, because one of ten bands would often fall outside that by chance.
    observed = pl.col("observed")
    low, high = (observed + 1.45 * (pl.col(end) - observed) for end in ("observed_low", "observed_high"))
    # A large file shows errors that are too small to matter.
    matters = (pl.col("predicted") - observed).abs() > 0.02 * (observed.max() - observed.min())
    off = data.filter(matters & ~pl.col("predicted").is_between(low, high))
    if off.is_empty():
        return f"For “{target.label}”, the predictions show no clear departure from what was observed."
    worst = off.sort((pl.col("predicted") - observed).abs()).row(-1, named=True)
    spec = ".1%" if target.binary else ",.0f" if abs(worst["observed"]) >= 100 else ".3g"
    return (
        f"For “{target.label}”, the predictions are off in places: where the model predicts "
        f"{worst['predicted']:{spec}}, the outcome averages {worst['observed']:{spec}}."
    )


def calibration(result: "Risk") -> Section:
    data, spec = result.stacked(Evaluation.calibration), value_format(result)
    band = (pl.format("band of {} by {}", TARGET, "model"), pl.col("band"))
    sheet = Sheet(
        "calibration",
        "Predicted and observed, from the lowest predictions to the highest",
        data,
        [
            Public(["band"]),
            Size(["rows"], n="rows", among=[JUDGED, band]),
            Estimate(["predicted"], n="rows"),
            *outcome_guards(result, with_interval("observed"), [band]),
            Private(evidence_columns(data)),
        ],
        show=outcome_column(result)
        | {"Rows": "{rows:,}", "Predicted": f"{{predicted:{spec}}}", "Observed": interval("observed", spec)},
        shown_rows=pl.col("model") == MODEL,
        most_rows=20,
    )
    caption = "on the dashed line, predictions come true. The band is the model's 95% interval."
    return Section(
        "Can the predictions be taken at face value?",
        sentence_each(
            targets(result), "calibration", _calibration_sentence, "Too few households are left to say."
        ),
        figures=figure_each(targets(result), "calibration", caption, _calibration_chart),
        sheets=[sheet],
        method="The held-out rows are cut into tenths by their prediction. Neighbouring tenths are joined "
        "until each has enough households with and without the outcome to be shown.",
    )


def _comparison_sentence(data: pl.DataFrame, target: Target) -> str:
    data = data.filter(pl.col("model") != MODEL).drop_nulls(with_interval("gain"))
    if data.is_empty():
        return ""
    clear = data.filter((pl.col("gain_low") > 0) | (pl.col("gain_high") < 0)).sort("gain", descending=True)
    parts = [
        f"with {row['model']} it is {abs(row['gain']) * 100:.1f} points "
        f"{'higher' if row['gain'] > 0 else 'lower'}"
        for row in clear.to_dicts()
    ]
    if not parts:
        return f"For “{target.label}”, no alternative clearly changes the skill."
    rest = "; the other differences are within noise" if len(clear) < len(data) else ""
    return f"For “{target.label}”, skill does change: {'; '.join(parts)}{rest}."


def _comparison_chart(data: pl.DataFrame, _: Target) -> Any:
    dots = partial(bars, format="+.1%", low="gain_low", high="gain_high", dots=True, reference=0)
    return dots(data.filter(pl.col("model") != MODEL), "model", "gain", "Skill gained over the model")


def comparison(result: "Risk") -> Section | None:
    if result.accuracy.filter(~_ALWAYS).is_empty():
        return None
    figures = ["mse", *with_interval("skill"), *with_interval("gain")]
    data = result.accuracy.filter(~pl.col("model").is_in([CARD, MEAN]))
    sheets = [
        Sheet(
            "comparison",
            "Other ways of fitting, on the same held-out rows",
            data.select("target", "label", "model", *figures, "n_basis"),
            [Estimate(figures, n="n_basis"), Private(["n_basis"])],
            show=outcome_column(result)
            | {"Fitted with": "{model}", "Skill": interval("skill", ".1%"), "Gain": interval("gain", "+.1%")},
            most_rows=MOST_ROWS,
        )
    ]
    recovered = result.stacked(
        lambda e: (
            [{"recovered": e.fitted.recovered, "rows": len(e.y)}] if e.fitted.recovered is not None else []
        )
    )
    if len(recovered):
        sheets.append(
            Sheet(
                "imputation",
                "Recovering numbers that were hidden in held-out rows",
                recovered,
                [Estimate(["recovered"], n="rows"), Private(["rows"])],
                show={
                    "Rows of": "{label}",
                    "Error of the mean that the factor model removes": "{recovered:.0%}",
                },
            )
        )
    caption = "what each alternative gains or loses, with 95% intervals."
    gaps = "mean imputation" if result.options.recipe == "paper" else IMPUTATIONS[result.options.impute]
    return Section(
        "Would other features or another method do better?",
        sentence_each(
            targets(result), "comparison", _comparison_sentence, "Too few households are left to say."
        ),
        figures=figure_each(targets(result), "comparison", caption, _comparison_chart),
        sheets=sheets,
        method=f"The model itself uses {gaps}. Each alternative changes one thing, and is fitted and judged "
        "on the same folds, so its difference from the model has a narrower interval than either skill. "
        "“All features” ignores the expert's lists.",
    )
