"""How many are deprived, and whether that is rising."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from hardship import charts
from hardship.analyses.dynamics.report import invariance, items
from hardship.analyses.dynamics.report.cells import Cells
from hardship.analyses.dynamics.report.common import (
    EVERYONE,
    INTERVAL,
    MOST_SERIES,
    beyond_groups,
    group_names,
    has_states,
    interval,
    unit,
    with_gaps,
    with_group,
)
from hardship.analyses.dynamics.report.sheets import SHARE, rate_sheet, recent
from hardship.analyses.dynamics.result import Dynamics
from hardship.disclosure.guards import BREAKDOWN, HEADLINE, Guard, Named, Private
from hardship.language import estimate, tr
from hardship.report.facts import Basis, Fact, Finding, Topic, change
from hardship.report.output import Figure, Section, Sheet, Tables
from hardship.report.text import joined, period, sentences
from hardship.sample.groups import pooling_note

TITLE = tr("How many are deprived?")


def nobody_apart(_: Tables) -> Finding:
    text = tr("The answers set no {units} apart as deprived, so this analysis gives no figure to rely on.")
    return Fact(Topic.LEVEL, text, Basis.MODEL, is_clear=False)


def _most_are_missing(result: Dynamics) -> bool:
    """Whether under half of those who count in the last full wave, by weight, answered in it."""
    last, data = np.flatnonzero(result.panel.full)[-1], result.pooled.fit.data
    counted = data.histories.mass @ data.histories.present[last]
    return bool(2 * data.scale * result.panel.answering[last].sum() < counted)


def _level(result: Dynamics, tables: Tables) -> Fact | str:
    panel, labels = result.panel, result.panel.full_labels
    value, low, high = interval(tables["deprivation"], wave=labels[-1])
    if value is None:
        return tr("The share of {units} that are deprived is withheld.")
    share, when = estimate(value, low, high), period(labels[-1])
    if len(panel.waves) == 1:
        text = tr("By a model of their answers, {share} of {units} are deprived.", share=share)
        short, label = tr("{share:.0%} of {units} are deprived.", share=value), tr("Deprived, by the model")
    else:
        text = tr(
            "In {period}, {share} of {units} were deprived, by a model of their answers over time.",
            period=when,
            share=share,
        )
        short = tr("In {period}, {share:.0%} of {units} were deprived.", period=when, share=value)
        label = tr("Deprived, by the model ({period})", period=when)
    if _most_are_missing(result):
        carried = tr("Most {units} gave no answers then, and are taken to be like similar ones that did.")
        text = sentences(text, carried)
    if panel.groups_in[labels[-1]] != set().union(*panel.groups_in.values()):
        absent = tr("This leaves out the groups that did not take part then.")
        text, short = sentences(text, absent), sentences(short, absent)
    figures = {"value": value, "low": low, "high": high}
    fact = Fact(Topic.LEVEL, text, Basis.MODEL, names=labels[-1:], label=label, short=short, **figures)
    return fact.qualified(items.dominance_sentence(tables))


def _partial_waves(result: Dynamics) -> list[str]:
    return [label for label in result.panel.waves.interviews if label not in result.panel.full_labels]


def _too_few(result: Dynamics) -> str:
    if not (waves := _partial_waves(result)):
        return ""
    return tr(
        "Too few took part in {periods} to speak for everyone. "
        "Those figures in the tables rest on the few who did.",
        periods=joined(list(map(period, waves))),
    )


def _is_from_newcomers(result: Dynamics, difference: float) -> bool:
    """Whether the sample has doubled, and those in it made under half of the `difference` by their moves.

    The first wave may then be of one country alone, say, and not of everyone.
    """
    panel, poor = result.panel, result.pooled.definitions.deprived.astype(int)
    sizes, waves = panel.answering[panel.full].sum(1), panel.waves.interviews
    steps = waves[waves.index(panel.full_labels[0]) + 1 : waves.index(panel.full_labels[-1]) + 1]
    flows = result.rates.filter(EVERYONE, pl.col("wave").is_in(steps))
    origin, state, share = flows.filter(measure="flow").select("from_state", "state", "estimate")
    net = (poor[state - 1] - poor[origin - 1]) @ share.fill_null(0).to_numpy()
    return bool(2 * sizes[0] <= sizes[-1] and 2 * net / difference < 1)


def _change(result: Dynamics, tables: Tables) -> Fact | str:
    first, last = result.panel.full_labels[0], result.panel.full_labels[-1]
    if result.panel.groups_in[first] != result.panel.groups_in[last]:
        return tr(
            "Other groups took part in {end} than in {start}, so those shares cannot be compared.",
            start=period(first),
            end=period(last),
        )
    points, low, high = (end and round(100 * end, 6) for end in interval(tables["change"]))
    if points is None:
        return tr("The change since {start} is withheld.", start=period(first))
    said = change(Basis.MODEL, first, last, points, low, high, "deprivation")
    if said.is_clear and _is_from_newcomers(result, points / 100):
        return tr(
            "Most {units} joined after {start} and differ from the earlier ones, so the shares over time "
            "cannot be compared.",
            start=period(first),
        )
    if result.pooled.fit.data.cohorts.start.max() > result.panel.full.argmax():
        return said.qualified(tr("Some {units} joined the survey later, which can also move the share."))
    return said


def _finding(result: Dynamics, tables: Tables) -> Finding:
    if not has_states(tables):
        return nobody_apart(tables)
    over_time = _change(result, tables) if "change" in tables else ""
    if isinstance(over_time, str) and over_time:
        # Unless another analysis gives a change, the brief must say why there is none: its chart shows one.
        over_time = Fact(Topic.CHANGE, over_time, is_clear=False)
    caveat = invariance.caveat(tables, "wave")
    said = [over_time.qualified(caveat)] if isinstance(over_time, Fact) else [over_time, caveat]
    return [_level(result, tables), *said, _too_few(result), items.overlap_sentence(result)]


def _figures(result: Dynamics) -> list[Figure]:
    def draw(rows: pl.Expr, tables: Tables) -> charts.Chart | None:
        data = group_names(result, with_gaps(result, tables["deprivation"]).filter(rows))
        series = "group" if data["group"].n_unique() > 1 else None
        looks: dict[str, Any] = {"spec": ".1~%", "low": "ci_low", "high": "ci_high", "series": series}
        return charts.lines(data, "wave", "estimate", tr("Period"), tr("Deprived"), **looks)

    caption = tr("Share of {units} that are deprived. The band is the 95% interval.")
    full = result.panel.full_labels
    found = [Figure("deprivation", caption, partial(draw, EVERYONE & pl.col("wave").is_in(full)))]
    found = found if len(full) > 1 else []
    if 0 < len(result.panel.groups) < MOST_SERIES:
        caption = "The share deprived in each group and wave, with 95% intervals."
        found.append(Figure("deprivation_of_groups", caption, partial(draw, ~EVERYONE), is_technical=True))
    return found if len(result.panel.waves) > 1 else []


def _change_sheet(result: Dynamics, cells: Cells, shares: Sheet) -> Sheet:
    """The difference is withheld with either of its shares."""
    data = result.rates.filter(measure="change").select("group", "from_wave", "wave", *INTERVAL, "whole")
    guards: list[Guard | Named] = [Named("whole"), Private(["whole"])]
    rank = pl.when(EVERYONE).then(HEADLINE).otherwise(BREAKDOWN)
    # The shares deprived are the first rates, one for each interview.
    for wave in data.select("from_wave", "wave").row(0):
        own, number = shares.data.filter(wave=wave), result.panel.waves.interviews.index(wave)
        is_known = pl.col("estimate").is_not_null()
        guards.append(
            cells.cell(INTERVAL, cells.expected, f"part {number}", f"whole {number}", rank, is_known)
        )
        fewest = own.select(pl.min_horizontal("part", pl.col("whole") - pl.col("part"))).to_series()
        guards.append(cells.at_least(INTERVAL, pl.when(is_known).then(pl.lit(fewest)).otherwise(-1)))
    show = {"Change": "{estimate:+.1%}", "95% interval": "{ci_low:+.1%} to {ci_high:+.1%}"}
    title = tr("Change in the share deprived, from the first interview to the last")
    return Sheet("change", title, data, guards, show=with_group(result, show))


def _method(result: Dynamics) -> str:
    options, deprived = result.options, result.pooled.definitions.deprived
    states = " or ".join(str(k + 1) for k in range(result.states) if deprived[k])
    method = (
        f"A latent Markov model sorts {unit(result)}s into {result.states} states, from least to most "
        f"deprived, by their answers in all waves; no cut-off is set by hand. Deprived means state "
        f"{states}. A {unit(result)} counts in every wave{' from its first' * options.has_cohorts}, also in "
        "one without answers, on the assumption that the other answers explain the gap."
    )
    waves = result.panel.waves
    if later := [waves.labels[t] for t in result.pooled.fit.data.cohorts.start[1:]]:
        method += (
            f" Those who joined in {joined(later)} have their own starting shares. Their arrival can change "
            "the share deprived, but is no entry or exit."
        )
    if thin := _partial_waves(result):
        method += (
            f" Too little of the sample or of its groups took part in {joined(thin)}, so the headline and "
            "the change go by the other waves."
        )
    if waves.unchosen:
        method += f" Waves left out by choice: {joined(list(waves.unchosen))}."
    if waves.unanswered:
        method += f" Waves left out for having no answers: {joined(list(waves.unanswered))}."
    if options.by:
        method += " A state means the same in every group. " + (
            "The shares and moves of everyone add up the groups', which a model without groups would miss."
            if result.sums_the_groups
            else "The figures for everyone are estimated without the groups, and so can differ a little from "
            "the groups' average."
        )
        method += pooling_note(list(result.panel.groups))
    if options.weight and len(result.panel.waves) > 1:
        method += f" A {unit(result)} counts with the {options.wave_weight} positive weight."
    return method


def section(result: Dynamics, cells: Cells) -> Section:
    labels = result.panel.waves.interviews
    wave, latest = {"Wave": "{wave}"} if len(labels) > 1 else {}, EVERYONE & recent(labels)
    sheets = [
        rate_sheet(
            "deprivation",
            tr("Share of {units} that are deprived"),
            cells,
            ["deprived"],
            ["wave"],
            show=with_group(result, wave | SHARE),
            shown_rows=latest | (pl.col("wave") == result.panel.full_labels[-1]),
        ),
        rate_sheet(
            "states",
            tr("Share of {units} in each state"),
            cells,
            ["state"],
            ["wave", "state"],
            show=wave | {"State": "{state}"} | SHARE if result.states > 2 else {},
            shown_rows=latest,
        ),
    ]
    if len(result.panel.full_labels) > 1:
        sheets.append(_change_sheet(result, cells, sheets[0]))
    return Section(
        TITLE,
        partial(_finding, result),
        figures=_figures(result),
        sheets=sheets,
        detail=lambda tables: beyond_groups(result, tables["deprivation"], "wave"),
        method=_method(result),
    )
