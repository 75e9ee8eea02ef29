"""The rows behind the report's figures, and the guards that point into them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from hardship.analyses.risk.evaluation import Evaluation
from hardship.analyses.risk.report.common import evidence
from hardship.analyses.risk.result import Risk
from hardship.analyses.risk.validation import CARD, MODEL
from hardship.disclosure.guards import Estimate, Name, share_of_squares
from hardship.report import DETAIL, Cell, Rows, Section, Sheet
from hardship.sample import Grouping, Sample


def population(
    sample: Sample,
    rows: np.ndarray,
    marks: Mapping[str, np.ndarray],
    groupings: Sequence[Grouping] = (),
    amounts: Mapping[str, np.ndarray] | None = None,
) -> Rows:
    """Some rows of the sample, with values for each, put back in the file's order."""
    order = np.argsort(sample.index[rows])
    return Rows.of(
        sample.take(rows[order]),
        [grouping.take(order) for grouping in groupings],
        {name: values[order] for name, values in marks.items()},
        amounts={name: values[order] for name, values in (amounts or {}).items()},
    )


def confusion_marks(yes: np.ndarray, flagged: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """A model that gives everyone one answer has none: its scores tell only how many are cases."""
    marks = {"yes": yes, "no": ~yes}
    for name, flag in flagged.items():
        if flag.any() and not flag.all():
            marks |= {f"hit {name}": yes & flag, f"miss {name}": yes & ~flag, f"cleared {name}": ~yes & ~flag}
    return marks


def confusion_guards(rows: Rows, target: str, model: str) -> list[Cell]:
    """Precision, recall and F1 give away all four cells. `model` is the column that names the marks."""
    scores = Cell(["precision", "recall", "f1"], rows, where=pl.col("target") == target, rank=DETAIL + 2)
    # Either part of the cases gives the other. That which a class's scores count sets their rounding.
    part = pl.when(pl.col("class") == "yes").then(pl.lit("hit")).otherwise(pl.lit("miss"))
    sides = ((pl.format("{} {}", part, model), "yes"), (pl.format("cleared {}", model), "no"))
    return [
        replace(scores, of=pl.when(of.is_in(list(rows.marks))).then(of), among=whole) for of, whole in sides
    ]


def _tested_rows(evaluation: Evaluation, audits: Sequence[Grouping]) -> Rows:
    y, need, options, predicted = evaluation.y, evaluation.need, evaluation.options, evaluation.predicted
    marks, groupings = {"need": need, "spared": ~need}, [audit.take(evaluation.rows) for audit in audits]
    groupings += [evaluation.by_level.take(evaluation.rows)] if evaluation.target.levels else []
    for name in (MODEL, CARD):
        band = evaluation.bands[name]
        numbers = [str(number + 1) for number in range(band.max() + 1)]
        groupings.append(Grouping(f"band of the {name}", "Band", band, numbers, numbers))
    for name, ranking in evaluation.rankings.items():
        for budget in options.all_budgets:
            top, key = ranking.selected(budget), f"{name} {budget}"
            marks |= {f"top {key}": top, f"reached {key}": top & need, f"needless {key}": top & ~need}
    amounts = {"value": y, "square": y**2} | {f"error {name}": (y - p) ** 2 for name, p in predicted.items()}
    if evaluation.target.binary:
        marks |= confusion_marks(y == 1, {name: p >= options.threshold for name, p in predicted.items()})
        marks |= {f"wrong {name}": evaluation.wrong(name) for name in predicted}
    return population(evaluation.sample, evaluation.rows, marks, groupings, amounts)


def unless_dominated(result: Risk, sections: Sequence[Section]) -> list[Section]:
    """One fortune raises a model's predictions for everyone, by itself over the number of households. So all
    that such a model puts out is withheld, but for the card's points, which have a scale of their own."""
    fits = [fitted for fitted in result.fits if not fitted.target.binary]
    sample, target = result.inputs.sample, pl.col("target")
    shares = {one.target.name: share_of_squares(sample.take(one.data.rows), one.data.y) for one in fits}

    def guarded(sheet: Sheet) -> Sheet:
        if not fits or "target" not in sheet.data.columns or sheet.name == "card":
            return sheet
        share = target.replace_strict(shares, default=0.0, return_dtype=pl.Float64)
        if sheet.name == "paper_folds":
            # In their own fold, the two have only a part of the others beside them.
            share /= share + (1 - share) / pl.col("fold").n_unique()
        guards = [replace(g, top_two_share=share) if isinstance(g, Estimate) else g for g in sheet.guards]
        # The cells of an error hold the tested rows, and the fortune may be among the others.
        if errors := [column for column in sheet.data.columns if column.endswith("mse")]:
            guards.append(
                Estimate(errors, evidence(result), top_two_share=share, where=target.is_in(list(shares)))
            )
        return replace(sheet, guards=guards)

    return [replace(section, sheets=list(map(guarded, section.sheets))) for section in sections]


class Tested:
    """Each target's held-out rows are a population of their own."""

    def __init__(self, result: Risk) -> None:
        sample = result.inputs.sample
        self.audits = [sample.pooled(audit, result.options, by_period=False) for audit in result.audits]
        self._parts = [(one, _tested_rows(one, self.audits)) for one in result.evaluations]

    def __iter__(self) -> Iterator[tuple[Evaluation, Rows]]:
        return iter(self._parts)

    def cells(self, columns: Sequence[str], binary: bool | None = None, **named: Any) -> list[Cell]:
        """A guard for each target, or for those that are or are not `binary`."""
        return [
            Cell(columns, rows, where=pl.col("target") == one.target.name, **named)
            for one, rows in self
            if binary in (None, one.target.binary)
        ]

    def outcome(self, columns: Sequence[str], *squares: Name, **named: Any) -> list[Cell]:
        """For the target's mean, with an interval that gives away the totals of the `squares`."""
        rate = self.cells(columns, True, of="yes", **named)
        return rate + self.cells(columns, False, amounts=["value", *squares], **named)

    def squared_errors(self, columns: Sequence[str]) -> list[Cell]:
        """For numeric targets. Through the skill, any model's error gives away those of all others."""
        return [
            Cell(
                columns,
                rows,
                amounts=[f"error {name}" for name in one.predicted],
                where=pl.col("target") == one.target.name,
            )
            for one, rows in self
            if not one.target.binary
        ]

    def errors(self) -> list[Cell]:
        """The Brier score of near-certain predictions counts the misclassified."""
        return self.cells(["mse"], True, of=pl.format("wrong {}", "model")) + self.squared_errors(["mse"])
