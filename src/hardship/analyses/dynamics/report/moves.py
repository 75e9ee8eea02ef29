"""How many fall in, and how many get out."""

from functools import partial

import numpy as np
import polars as pl

from hardship.analyses.dynamics.reading.waves import PER_STEP
from hardship.analyses.dynamics.report.cells import Cells
from hardship.analyses.dynamics.report.common import (
    EVERYONE,
    MOST_SERIES,
    MOST_STEPS,
    beyond_groups,
    has_states,
    interval,
    not_followed,
    state_names,
    with_group,
)
from hardship.analyses.dynamics.report.sheets import SHARE, rate_sheet, recent
from hardship.analyses.dynamics.result import Dynamics
from hardship.charts import Chart, flows
from hardship.language import estimate, tr
from hardship.report.facts import Basis, Fact, Finding, Topic
from hardship.report.output import Figure, Section, Tables
from hardship.report.text import period, sentences
from hardship.sample.groups import ALL


def _interviews(result: Dynamics) -> list[str]:
    """Those that the overall rates span."""
    return result.panel.waves.interviews[: result.pooled.definitions.averaged.stop + 1]


def _gaps(result: Dynamics) -> np.ndarray:
    definitions = result.pooled.definitions
    return np.diff(definitions.interviews)[definitions.averaged]


def _entry_sentence(labels: list[str], share: str) -> str:
    if len(labels) == 2:
        return tr(
            "Between {start} and {end}, {share} of the {units} that were not deprived fell into deprivation.",
            start=period(labels[0]),
            end=period(labels[1]),
            share=share,
        )
    if all(len(label) == 4 and label.isdecimal() for label in labels) and set(
        np.diff(list(map(int, labels)))
    ) == {1}:
        return tr(
            "In an average year, {share} of the {units} that were not deprived fell into deprivation.",
            share=share,
        )
    return tr(
        "From one interview to the next, on average {share} of the {units} that were not deprived fell into "
        "deprivation.",
        share=share,
    )


def _finding(result: Dynamics, tables: Tables) -> Finding:
    labels = _interviews(result)
    entry, leaving = (interval(tables["entry_exit"], measure=m, wave=ALL) for m in ("entry", "exit"))
    if entry[0] is None and leaving[0] is None:
        return tr("The shares that fall in and get out are withheld.")
    text = sentences(
        tr("The share that falls in is withheld.")
        if entry[0] is None
        else _entry_sentence(labels, estimate(*entry)),
        tr("The share that gets out is withheld.")
        if leaving[0] is None
        else tr("Of the deprived, {share} got out by the next interview.", share=estimate(*leaving)),
    )
    value, low, high = entry
    names = labels if len(labels) == 2 else ()
    fact = Fact(
        Topic.MOVEMENT, text, Basis.MODEL, figure="flows", value=value, low=low, high=high, names=names
    )
    if len(labels) == 2:
        fact = fact.qualified(not_followed(result))
    if len(result.panel.full_labels) == 1:
        fact = fact.qualified(tr("This rests on the few who were interviewed again."))
    if np.ptp(_gaps(result)):
        fact = fact.qualified(tr("The time between interviews varied, and a longer gap allows more moves."))
    return fact if has_states(tables) and value is not None else fact.text


def _detail(result: Dynamics, tables: Tables) -> str:
    gaps = _gaps(result)
    uneven = (
        f"The overall rates are averages over interviews that were {gaps.min()} to {gaps.max()} steps apart."
    )
    outside = beyond_groups(result, tables["entry_exit"].filter(wave=ALL), "measure")
    return sentences(uneven * bool(np.ptp(gaps)), outside)


def _draw(result: Dynamics, tables: Tables) -> Chart | None:
    waves = _interviews(result)[-MOST_STEPS - 1 :]

    def grid(name: str, wave: str, *states: str) -> np.ndarray:
        values = np.full((len(waves), *[result.states] * len(states)), np.nan)
        rows = tables[name].filter(EVERYONE, pl.col(wave).is_in(waves)).drop_nulls("estimate")
        for label, *numbers, share in rows.select(wave, pl.col(*states) - 1, "estimate").iter_rows():
            values[waves.index(label), *numbers] = share
        return values

    shares, moves = grid("states", "wave", "state"), grid("flows", "from_wave", "from_state", "state")[:-1]
    directions = (
        (tr("Falling in"), tr("Getting out")) if result.states == 2 else (tr("Worse off"), tr("Better off"))
    )
    return flows(shares, moves, waves, state_names(result), directions, tr("Share of all {units}"))


def _caption(result: Dynamics) -> str:
    if len(_interviews(result)) > MOST_STEPS + 1:
        return tr(
            "Moves between the last {count} interviews. The wider a band, the more {units} made that move.",
            count=MOST_STEPS + 1,
        )
    return tr("Moves between interviews. The wider a band, the more {units} made that move.")


def _method(result: Dynamics) -> str:
    waves = result.panel.waves
    method = "These are changes of state, net of chance changes in single answers. "
    if result.options.transitions == "free":
        method += "They may differ from step to step."
    else:
        method += "They are taken to be the same in every step."
    if not waves.observed.all():
        method += (
            " The interviews were unevenly spaced. A rate compares two interviews, whatever happened in "
            "between. A rate marked “per step” is the model's for one step of the time between them, if all "
            "those steps were alike; nobody was interviewed at those steps."
        )
    if len(result.pooled.fit.data.cohorts.start) > 1:
        method += " Flows are shares of those who were in the panel on both sides of a step."
    return method


def section(result: Dynamics, cells: Cells) -> Section | None:
    waves, move = result.panel.waves, ["wave", "from_state", "state"]
    if len(waves) == 1:
        return None
    spans = result.rates.filter(EVERYONE, measure="transition")["wave"].unique(maintain_order=True).to_list()
    overall = (pl.col("wave") == ALL) & (EVERYONE | (len(result.panel.groups) < MOST_SERIES))
    overall |= EVERYONE & (pl.col("wave") == ALL + PER_STEP)
    sheets = [
        rate_sheet(
            "entry_exit",
            tr("Falling in among those not deprived, and getting out among the deprived"),
            cells,
            ["entry", "exit"],
            ["measure", "wave"],
            show=with_group(result, {"Rate": "{measure}", "Waves": "{wave}"} | SHARE),
            shown_rows=overall | (EVERYONE & recent(spans) & (len(spans) > 1)),
        ),
        rate_sheet(
            "transitions", tr("The chance of each state, given the state before"), cells, ["transition"], move
        ),
        rate_sheet(
            "flows", tr("Share of all {units} that make each move"), cells, ["flow"], ["from_wave", *move]
        ),
    ]

    return Section(
        tr("How many fall in, and how many get out?"),
        partial(_finding, result),
        figures=[Figure("flows", _caption(result), partial(_draw, result))],
        sheets=sheets,
        detail=partial(_detail, result),
        method=_method(result),
    )
