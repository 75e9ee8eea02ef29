"""What the sections have in common."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import polars as pl

from hardship.analyses.risk.evaluation import BEATS_MEAN, Record
from hardship.analyses.risk.result import Risk
from hardship.analyses.risk.targets import Poverty, Target
from hardship.analyses.risk.validation import CARD, MEAN, MODEL
from hardship.charts import Chart
from hardship.language import Language, Message, local, speaking, tr, trn
from hardship.report import Figure, Tables
from hardship.report.text import TOO_FEW, first_known, quoted

TARGET = pl.col("target")
ALWAYS = pl.col("model").is_in([MODEL, CARD, MEAN])
CLASS_COLUMNS = {
    "Class": "{class}",
    "Precision": "{precision:.2f}",
    "Recall": "{recall:.2f}",
    "F1": "{f1:.2f}",
}
MOST_ROWS = 120
MOST_TOLD = 3
"""The outcomes that get a sentence of their own in the report."""

Draw = Callable[[pl.DataFrame, Target], Chart | None]


def in_english(message: str) -> str:
    """A message as the CSV files hold it, whatever the language of the pages."""
    with speaking(Language()):
        return str(local(message))


def setting(share: float) -> str:
    """Like `percent`, for a title or the like that is made before its language is known."""
    return Message(("{share:.4~%}",), {"share": float(f"{share:.3g}")})


def targets(result: Risk) -> list[Target]:
    return [fitted.target for fitted in result.fits]


def with_interval(name: str) -> list[str]:
    return [name, f"{name}_low", f"{name}_high"]


def _value_format(result: Risk) -> str:
    """For figures on the targets' own scales: no exponent for money, no long tail for a share."""
    large = [np.abs(fitted.data.y).mean() >= 100 for fitted in result.fits]
    return ",.0f" if all(large) else ",.3f" if any(large) else "#,.3g"


def outcome_format(result: Risk) -> str:
    """For means of the outcome: percentages, if every target is yes/no."""
    return ".1%" if all(target.binary for target in targets(result)) else _value_format(result)


def error_format(result: Risk) -> str:
    return ",.0f" if _value_format(result) == ",.0f" else ",.4g"


def evidence(result: Risk) -> pl.Expr:
    """The households behind a target's model: for yes/no, those of the rarer answer."""
    sizes = {evaluation.target.name: evaluation.evidence for evaluation in result.evaluations}
    return TARGET.replace_strict(sizes, return_dtype=pl.Int64)


def held_out(result: Risk) -> str:
    return "; ".join(dict.fromkeys(fitted.split.description for fitted in result.fits))


def outcome_column(result: Risk) -> dict[str, str]:
    return {tr("Outcome"): "{label}"} if len(result.fits) > 1 else {}


def with_skill(tables: Tables, target: Target, model: str = MODEL) -> bool | None:
    """Whether the model clearly beats the mean; None if that is withheld."""
    own = tables["accuracy"].filter(target=target.name, model=model)
    return own.select(BEATS_MEAN).to_series().first()  # type: ignore[return-value]


def reach_row(tables: Tables, target: Target, budget: float, model: str = MODEL) -> Record | None:
    """Of the budgets whose reach is released, the nearest."""
    own = tables["targeting"].filter(target=target.name, model=model)
    return first_known(own.sort((pl.col("budget") - budget).abs(), maintain_order=True), "reach")


def selection_key(result: Risk) -> pl.Expr:
    """How the marks of a table's `model` and `budget` end."""
    budgets = result.options.all_budgets
    return pl.format("{} {}", "model", pl.col("budget").replace_strict(budgets, list(map(str, budgets))))


def untold(outcomes: int) -> str:
    rest = outcomes - MOST_TOLD
    return trn("The appendix has {n} more outcome.", "The appendix has {n} more outcomes.", rest) * (rest > 0)


def _draw(draw: Draw, table: str, target: Target, tables: Tables) -> Chart | None:
    return draw(tables[table].filter(target=target.name), target)


def figure_each(
    among: Sequence[Target],
    table: str,
    caption: str | Callable[[Target], str],
    draw: Draw,
    reported: Target | None = None,
    name: str = "",
) -> list[Figure]:
    """One figure per target, from its rows of a table. All but the `reported` one stand in the appendix."""
    return [
        Figure(
            f"{name or table}_{number}",
            caption(target) if callable(caption) else f"{target.label}: {caption}",
            partial(_draw, draw, table, target),
            is_technical=target is not reported,
        )
        for number, target in enumerate(among, 1)
    ]


def sentence_each(
    among: Sequence[Target],
    table: str,
    sentence: Callable[[pl.DataFrame, Target], str],
    otherwise: str = TOO_FEW,
) -> Callable[[Tables], str]:
    """A finding made of a sentence per target; an empty one is skipped."""

    def finding(tables: Tables) -> str:
        sentences = (sentence(tables[table].filter(target=target.name), target) for target in among)
        return " ".join(filter(None, sentences)) or otherwise

    return finding


def _below_line(poverty: Poverty) -> str:
    line, income = poverty.line, quoted([poverty.label])
    if line.column:
        return tr("{income} below {line}", income=income, line=quoted([poverty.line_label]))
    if line.share:
        return tr("{income} below {share:.2~%} of the median", income=income, share=line.share)
    return tr("{income} below {amount:,.4~f}", income=income, amount=line.amount)


def hardship_in_words(target: Target) -> str:
    """What follows 'the risk of'."""
    outcome = quoted([target.label])
    if target.poverty:
        return _below_line(target.poverty)
    if target.levels:
        return tr("a worse class of {outcome}", outcome=outcome)
    if target.binary:
        return outcome if target.sign > 0 else tr("a “no” to {outcome}", outcome=outcome)
    if target.sign > 0:
        return tr("a high value of {outcome}", outcome=outcome)
    return tr("a low value of {outcome}", outcome=outcome)


def need_in_words(result: Risk, target: Target) -> str:
    places = {"outcome": quoted([target.label]), "share": setting(result.options.need)}
    if target.poverty:
        return tr("In need are the poor: those with {income}.", income=_below_line(target.poverty))
    if target.levels:
        one = next(one for one in result.evaluations if one.target is target)
        names = [target.levels[int(level) - 1] for level in np.unique(one.y[one.need])]
        return tr("In need are those with {answer} for {outcome}.", answer=quoted(names, 12, "or"), **places)
    if target.binary:
        answer = quoted([tr("yes") if target.sign > 0 else tr("no")])
        return tr("In need are those with {answer} for {outcome}.", answer=answer, **places)
    if target.sign > 0:
        return tr("In need are those with the highest {outcome}: as near {share} as ties allow.", **places)
    return tr("In need are those with the lowest {outcome}: as near {share} as ties allow.", **places)
