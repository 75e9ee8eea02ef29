"""Whether the rows that a saved model scores look like those that it learned from."""

import polars as pl

from hardship import charts
from hardship.analyses.risk.drift import NOTABLE
from hardship.analyses.risk.model import RiskScores
from hardship.language import tr, trn
from hardship.report import Column, Estimate, Figure, Output, Private, Section, Sheet, Tables
from hardship.report.text import quoted, sentences

_SHIFT = tr("Size of the shift")
_COLUMNS = {
    "feature": Column(tr("Column")),
    "label": Column(tr("Characteristic")),
    "shift": Column(_SHIFT, ".2f"),
    "drifted": Column(tr("Clearly shifted")),
    "unseen": Column(tr("New categories")),
}


def _drift_chart(tables: Tables) -> charts.Chart | None:
    data = tables["drift"].sort("drifted", "shift", descending=True, nulls_last=True, maintain_order=True)
    notable = tr("large enough to matter, unless it is chance")
    return charts.bars(
        data, "label", "shift", _SHIFT, spec=".2f", reference=NOTABLE, reference_name=notable, tallest=300
    )


def _drift_finding(tables: Tables) -> str:
    drift = tables["drift"].drop_nulls("drifted")
    if drift.is_empty():
        return tr("There are too few new rows to say.")
    moved, unseen = (
        drift.filter(c).sort("shift", descending=True, nulls_last=True)["label"]
        for c in ("drifted", "unseen")
    )
    parts = [tr("No characteristic has clearly shifted since the model was made.")]
    if len(moved):
        parts = [
            trn(
                "{names} has clearly shifted since the model was made.",
                "{names} have clearly shifted since the model was made.",
                len(moved),
                names=quoted(moved),
            ),
            tr("Check how the answers are recorded, and fit the model again before relying on it."),
        ]
    if len(unseen):
        parts.append(tr("There are answers that the model does not know for {names}.", names=quoted(unseen)))
    return sentences(*parts)


def output(scores: RiskScores) -> Output:
    per_row, least = scores.households / scores.usage.used, scores.options.min_households
    fewer, more = pl.col("fewer_apart") * per_row, pl.col("more_apart") * per_row
    sheet = Sheet(
        "drift",
        tr("How far each characteristic has shifted since the model was made"),
        scores.drift,
        [
            Estimate(["shift", "drifted", "unseen"], n=scores.households),
            # A shift gives back the smaller count; the verdict says only that the larger is gone or new.
            Estimate(["shift"], n=fewer, where=fewer < least),
            Estimate(["drifted"], n=more, where=more < least),
            Private(["unseen_rows", "fewer_apart", "more_apart"]),
        ],
        show={
            "Feature": "{label}",
            "Shift": "{shift:.2f}",
            "Drifted": "{drifted}",
            "New categories": "{unseen}",
        },
        order=[~pl.col("drifted"), ~pl.col("unseen"), -pl.col("shift")],
        most_rows=20,
    )
    section = Section(
        tr("Are the new {units} like those that the model learned from?"),
        _drift_finding,
        figures=[Figure("drift", tr("The characteristics that shifted most."), _drift_chart)],
        sheets=[sheet],
        method="The saved model was applied without refitting. The shift is the population stability "
        "index of a feature's values and gaps, against the training rows with or without their weights, "
        f"whichever is nearer. A feature has drifted if that is at least {NOTABLE} and more than chance "
        "would give. A category that is new, or was too rare to learn, "
        "counts as none of those that the model knows.",
    )
    return Output(tr("Risk for new {units}"), [section], scores.usage, columns=_COLUMNS, rows=scores.rows)
