"""Is the model any good: against the mean and the points card."""

from functools import partial

import polars as pl

from hardship import charts
from hardship.analyses.risk.columns import with_gaps
from hardship.analyses.risk.evaluation import BEATS_MEAN, Evaluation, Record
from hardship.analyses.risk.report.cells import Tested, confusion_guards
from hardship.analyses.risk.report.common import (
    ALWAYS,
    CLASS_COLUMNS,
    MOST_ROWS,
    error_format,
    evidence,
    held_out,
    outcome_column,
    targets,
    with_interval,
)
from hardship.analyses.risk.report.headings import WORDS
from hardship.analyses.risk.result import Risk
from hardship.analyses.risk.validation import CARD, MEAN, MODEL
from hardship.language import tr
from hardship.report import (
    HEADLINE,
    Estimate,
    Figure,
    Named,
    Private,
    Section,
    Sheet,
    Tables,
)
from hardship.report.sheets import interval_cell
from hardship.report.text import quoted


def _merit(row: Record, scores: pl.DataFrame) -> str:
    if row["skill_low"] <= 0:
        return (
            f"For “{row['label']}”, the model ranks clearly better than chance, though its squared error is "
            "not clearly less than that of predicting the mean for everyone."
        )
    sentence = (
        f"For “{row['label']}”, the model removes {row['skill']:.0%} of the squared error of predicting the "
        f"mean for everyone (95% interval {row['skill_low']:.0%} to {row['skill_high']:.0%})"
    )
    for card in scores.filter(target=row["target"], model=CARD).to_dicts():
        sentence += f"; a short points card removes {max(card['skill'], 0):.0%}"
        if card["gain_high"] is not None and card["gain_high"] >= 0:
            sentence += ", which is not clearly less"
    return f"{sentence}."


def _judgement(noun: str, tables: Tables) -> str:
    """Bad news comes first."""
    scores = tables["accuracy"].drop_nulls(with_interval("skill"))
    models = scores.filter(model=MODEL)
    sentences = []
    if len(useless := models.filter(~BEATS_MEAN)):
        sentences.append(
            f"The model is no better than predicting the mean for {quoted(useless['label'], len(useless))}, "
            f"as far as these data show, so it should not be used to choose {noun}."
        )
    for (label,), found in tables["leakage"].group_by("label", maintain_order=True):
        sentences.append(
            f"Warning: {quoted(found['feature_label'], len(found), 'or')} alone all but gives away "
            f"“{label}”. If it is only known once the outcome is, leave it out with --exclude: these figures "
            "would not hold in practice."
        )
    useful = models.filter(BEATS_MEAN)
    sentences += [_merit(row, scores) for row in useful.to_dicts()]
    if len(models) == len(useful) == 1 and (auc := useful["auc"][0]) is not None:
        sentences.append(
            f"Given one {noun.removesuffix('s')} in need and one that is not, it picks the right one "
            f"{auc:.0%} of the time, where a coin would manage 50%."
        )
    return " ".join(sentences) or "Too few households are left to say how good the model is."


def _skill_chart(tables: Tables) -> charts.Chart | None:
    data = tables["accuracy"].filter(pl.col("model") != MEAN)
    return charts.bars(
        data,
        "label",
        "skill",
        "Skill: share of the mean's squared error removed",
        spec=".0%",
        low="skill_low",
        high="skill_high",
        series="model",
        dots=True,
        reference=0,
    )


def _leakage(result: Risk) -> Sheet:
    features, values = result.inputs.columns.features, result.inputs.columns.values
    entries = [
        (target.name, target.label, features[column].name, features[column].label, skill)
        for target in targets(result)
        for column, skill in result.leakage[target.name]
    ]
    # A column may give the outcome away by its values or by its gaps.
    holders = [
        result.inputs.sample.take(fitted.data.rows).set_apart(with_gaps(values[column, fitted.data.rows]))[0]
        for fitted in result.fits
        for column, _ in result.leakage[fitted.target.name]
    ]
    size = pl.min_horizontal(evidence(result), pl.lit(pl.Series(holders, dtype=pl.Float64)))
    texts = dict.fromkeys(("target", "label", "feature", "feature_label"), pl.String)
    data = pl.DataFrame(entries, texts | {"skill": pl.Float64}, orient="row")
    show = {"Outcome": "{label}", "Feature": "{feature_label}"}
    # A skill near 1 would count the few households that the feature gets wrong.
    title, guards = (
        tr("Characteristics that all but give an outcome away"),
        (Named(size), Private(["skill"])),
    )
    return Sheet("leakage", title, data, guards, show=show if entries else {})


def _accuracy(result: Risk, tested: Tested) -> Sheet:
    scores = [*with_interval("skill"), *with_interval("auc"), *with_interval("gain")]
    guards = [
        *tested.errors(),
        Estimate(scores, n="n_households"),
        *tested.cells(["rows"], rank=HEADLINE),
        Private(["n_households"]),
    ]
    show = outcome_column(result) | {
        "Predicted by": "{model}",
        "Rows": "{rows:,}",
        "Mean squared error": f"{{mse:{error_format(result)}}}",
        "Skill": interval_cell("skill", ".1%"),
        "Ranking (AUC)": interval_cell("auc", ".3f"),
    }
    data = result.accuracy.filter(ALWAYS)
    title = tr("Errors on held-out rows")
    return Sheet("accuracy", title, data, guards, show=show, most_rows=MOST_ROWS, words=WORDS)


def _classes(result: Risk, tested: Tested) -> Sheet:
    return Sheet(
        "classes",
        tr(
            "Right and wrong answers, if a chance of {least:.0%} counts as yes",
            least=result.options.threshold,
        ),
        result.stacked(Evaluation.classes),
        [
            guard
            for one, rows in tested
            if one.target.binary
            for guard in confusion_guards(rows, one.target.name, "model")
        ],
        show=outcome_column(result) | {"Predicted by": "{model}"} | CLASS_COLUMNS,
        shown_rows=pl.col("class") != "average",
        words=WORDS,
        most_rows=MOST_ROWS,
    )


def verdict(result: Risk, tested: Tested) -> Section:
    options, sheets = result.options, [_accuracy(result, tested), _leakage(result)]
    if any(target.binary for target in targets(result)):
        sheets.append(_classes(result, tested))
    return Section(
        "Is the model good enough?",
        partial(_judgement, result.inputs.sample.noun),
        figures=[
            Figure(
                "skill",
                "Skill on held-out rows, with 95% intervals. Predicting the mean has 0%.",
                _skill_chart,
            )
        ],
        sheets=sheets,
        is_technical=True,
        method=f"Held out: {held_out(result)}. Nothing was learned from them: not a mean, a "
        "scale, a choice of features or a setting. Skill is 1 less the ratio of the mean squared error "
        "to that of the training rows' mean. AUC is the chance that a household in need is ranked "
        "above one that is not. Precision is the share of predictions of a class that are right, recall the "
        "share of the class that is found, and F1 their harmonic mean. Intervals cover the sampling of the "
        f"held-out rows{', with their weights' if options.weight else ''}, not a change in who is at risk "
        "or why.",
    )
