"""Who is at risk: the features that are shown to matter, and which way each goes."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl

from hardship import charts
from hardship.analyses.risk.columns import with_gaps
from hardship.analyses.risk.drivers import driver_p_values
from hardship.analyses.risk.evaluation import Record
from hardship.analyses.risk.report.common import (
    MOST_ROWS,
    MOST_TOLD,
    evidence,
    figure_each,
    hardship_in_words,
    in_english,
    outcome_column,
    reach_row,
    sentence_each,
    targets,
    untold,
    with_skill,
)
from hardship.analyses.risk.report.headings import DIRECTIONS, YES_NO
from hardship.analyses.risk.result import Risk
from hardship.analyses.risk.targets import Target
from hardship.compute.parallel import generator
from hardship.language import say, tr
from hardship.report import Estimate, Named, Section, Sheet, Tables
from hardship.report.facts import Fact, Finding, Topic
from hardship.report.text import TOO_FEW, joined, percent, quoted, ranked, sentences
from hardship.sample import Sample
from hardship.sample.groups import group_name
from hardship.survey.significance import LEVEL

_DRAWN, _LISTED, _TOLD = 12, 5, 3
_MOST_WORDS = 22
"""For the outcome and its drivers. The rest of the fact has as many."""


def _answer(row: Record) -> str:
    if row["direction"] == "one answer":
        return YES_NO.get(row["riskier"]) or group_name(row["riskier"])
    return DIRECTIONS[row["direction"]]


def _those_who(row: Record) -> str:
    question = quoted([row["feature_label"]])
    match row["direction"]:
        case "higher":
            return tr("those with higher {question}", question=question)
        case "lower":
            return tr("those with lower {question}", question=question)
        case "later":
            return tr("those with a later {question}", question=question)
        case "earlier":
            return tr("those with an earlier {question}", question=question)
        case "no answer":
            return tr("those who leave {question} blank", question=question)
        case "any answer":
            return tr("those who do not leave {question} blank", question=question)
        case "one answer":
            return tr("those with {answer} for {question}", answer=quoted([_answer(row)]), question=question)
    return tr("those with certain answers to {question}", question=question)


def _leading(data: pl.DataFrame, target: Target) -> list[Record]:
    """The first few drivers: fewer where their labels are long, so that the sentence stays short."""
    rows = data.filter(target=target.name).drop_nulls("share").head(_TOLD).to_dicts()
    words = [len(in_english(part).split()) for part in (hardship_in_words(target), *map(_those_who, rows))]
    return [row for k, row in enumerate(rows) if not k or sum(words[: k + 2]) <= _MOST_WORDS]


def warnings(among: Sequence[Target], tables: Tables) -> Iterator[Fact]:
    """Why the predictions should not be used as they are."""
    for (label,), found in tables["leakage"].group_by("label", maintain_order=True):
        text = tr(
            "Warning: {features} alone all but gives away {outcome}. If it is only known once the outcome "
            "is, these predictions will not hold in practice.",
            features=quoted(found["feature_label"], last="or"),
            outcome=quoted([label]),
        )
        yield Fact(Topic.RISK, text, is_clear=False, names=found["feature"].to_list())
    if useless := [target.label for target in among if with_skill(tables, target) is False]:
        text = tr(
            "For {outcomes}, the data do not clearly show who is at risk. The predictions do no better than "
            "the average, so they should not be used to choose {units}.",
            outcomes=quoted(useless, len(useless)),
        )
        yield Fact(Topic.RISK, text, is_clear=False)


def _who(result: Risk, tables: Tables, target: Target, is_first: bool, figure: str) -> Fact:
    leading, hardship = _leading(tables["drivers"], target), hardship_in_words(target)
    if leading:
        kinds = joined(map(_those_who, leading))
        text = tr("The risk of {hardship} is clearly greater for {kinds}.", hardship=hardship, kinds=kinds)
    else:
        text = tr("No single characteristic clearly marks who is at risk of {hardship}.", hardship=hardship)
    reach = reach_row(tables, target, result.options.budget) if is_first else None
    if reach:
        places = {"budget": percent(reach["budget"]), "reach": reach["reach"]}
        how_well = (
            tr("Helping {budget} of households would reach {reach:.0%} of the {units} in need.", **places)
            if result.inputs.counts_households
            else tr("Helping the {budget} most at risk would reach {reach:.0%} of those in need.", **places)
        )
        text = sentences(text, how_well)
    value, low, high = ((reach or {}).get(part) for part in ("reach", "reach_low", "reach_high"))
    return Fact(
        Topic.RISK,
        text,
        figure=figure if leading and is_first else "",
        is_clear=bool(leading),
        value=value,
        low=low,
        high=high,
        names=[row["feature"] for row in leading],
    )


def _finding(result: Risk, tables: Tables) -> Finding:
    """Bad news comes first, and so is what the brief says."""
    among = targets(result)
    named = set(tables["drivers"].drop_nulls("share")["target"])
    useful = [(k, t) for k, t in enumerate(among, 1) if t.name in named or with_skill(tables, t)]
    facts = [
        _who(result, tables, target, number == useful[0][0], f"drivers_{number}")
        for number, target in useful[:MOST_TOLD]
    ]
    bad = list(warnings(among, tables))
    # Another outcome that cannot be predicted is less news than one that can.
    parts = [*(f for f in bad if f.names), *facts, *(f for f in bad if not f.names)]
    caution = (
        tr("Each characteristic is compared with all else equal, and need not be a cause.") if named else ""
    )
    return [*parts, untold(len(useful)), caution] if parts else TOO_FEW


def _detail(data: pl.DataFrame, target: Target) -> str:
    top = data.drop_nulls("share").head(_TOLD)["feature_label"]
    return f"Predictions of “{target.label}” rest most on {quoted(top)}." if len(top) else ""


def _chart(data: pl.DataFrame, _: Target) -> charts.Chart | None:
    data = ranked(data, "share")
    names = [f"{group_name(row['feature_label'])}: {say(_answer(row))}" for row in data.to_dicts()]
    data = data.with_columns(name=pl.Series(names, dtype=pl.String))
    title = tr("Share of all that moves the predictions")
    return charts.bars(data, "name", "share", title, spec=".0%", tallest=250)


def _caption(target: Target) -> str:
    return tr("What goes with the risk of {hardship}, strongest first.", hardship=hardship_in_words(target))


def _rare_answers(result: Risk, sample: Sample, column: int, rows: np.ndarray) -> np.ndarray:
    """Which of the `rows` have a gap, or a category, that too few households have."""
    columns = result.inputs.columns
    x = columns.values[column, rows]
    kinds = with_gaps(x)[:, 0] if columns.features[column].kind == "category" else np.isnan(x)
    found, kind = np.unique(kinds, return_inverse=True)
    return (sample.households(None, kind, len(found)) < result.options.min_households)[kind]


def _holders(result: Risk) -> Iterator[int]:
    """For each driver, the households that it sets apart among those with the outcome: none if it is a driver
    only through answers that too few give."""
    columns = result.inputs.columns
    place = {feature.name: column for column, feature in enumerate(columns.features)}
    for fitted in result.fits:
        own, rows = result.drivers.filter(target=fitted.target.name), fitted.data.rows
        sample = result.inputs.sample.take(rows)
        named = [place[name] for name in own["feature"]]
        rare = {j: rows[few] for j in named if (few := _rare_answers(result, sample, j, rows)).any()}
        p_values = driver_p_values(fitted, generator(result.options.seed, "drivers"), rare) if rare else None
        for name, direction in own.select("feature", "direction").rows():
            if p_values is not None and place[name] in rare and p_values[place[name]] >= LEVEL:
                yield 0
                continue
            x = columns.values[place[name], rows, None]
            by_gap = direction in ("no answer", "any answer")
            yield int(sample.set_apart(1.0 * np.isnan(x) if by_gap else x)[0])


def drivers(result: Risk) -> Section:
    holders = pl.lit(pl.Series(list(_holders(result)), dtype=pl.Int64))
    size, among = pl.min_horizontal(evidence(result), holders), targets(result)
    sheet = Sheet(
        "drivers",
        tr("The characteristics that clearly go with the risk"),
        result.drivers,
        [Named(size), Estimate(["share"], n=size)],
        show=outcome_column(result)
        | {"Feature": "{feature_label}", "Share": "{share:.1%}", "Riskiest answer": "{riskier}"},
        shown_rows=pl.int_range(pl.len()).over("target") < (_LISTED if len(among) > 1 else _DRAWN),
        most_rows=MOST_ROWS,
        words={"riskier": DIRECTIONS | YES_NO, "direction": DIRECTIONS},
    )
    first = next((target for target in among if result.beats_mean(target)), None)
    return Section(
        tr("Which {units} run the most risk?"),
        partial(_finding, result),
        figures=figure_each(among, "drivers", _caption, _chart, first),
        sheets=[sheet],
        detail=sentence_each(among, "drivers", _detail, "No feature can be shown to matter."),
        method="Each held-out prediction is split into a part per feature, and the sizes of those parts are "
        "averaged. A feature is named only if the model beats the mean, and its part goes with the outcome "
        "by more than chance, allowing for the number of features. Its direction is that of its part, with "
        "the other features held equal. Features that say the same share the credit. "
        "Each household's own top reasons are in private/rows.csv.",
    )
