"""Which group or area is most deprived."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import polars as pl
from scipy import special

from hardship import charts
from hardship.analyses.dynamics.report import invariance
from hardship.analyses.dynamics.report.common import (
    EVERYONE,
    beyond_groups,
    group_names,
    has_states,
    interval,
    pick,
    with_gaps,
)
from hardship.analyses.dynamics.result import Dynamics
from hardship.language import tr
from hardship.report.facts import Basis, Finding, contrast
from hardship.report.output import Figure, Section, Tables
from hardship.report.text import period, ranked
from hardship.survey.significance import LEVEL

_TALLEST = 260


@dataclass(frozen=True)
class Leader:
    """The group with the highest released share, and whether it is clearly higher than others.

    A gap is judged by the two released intervals (Newcombe, 1998), after Bonferroni's correction for the
    number of groups. Shares of one model err together, so taking them as independent is on the safe side.
    """

    group: str
    share: tuple[float, float | None, float | None]
    above_everyone: bool
    above_next: bool
    """Above every other group, and so never where one is withheld."""
    withheld: int

    @classmethod
    def of(cls, shares: pl.DataFrame, groups: int) -> Self | None:
        """`shares` has a row for everyone, and for any of so many `groups`."""
        shown = ranked(shares.filter(~EVERYONE).drop_nulls("estimate"), "estimate")
        if shown.is_empty():
            return None
        (value, low, high), *others = shown.select("estimate", "ci_low", "ci_high").rows()
        widening = special.ndtri(LEVEL / max(groups, 2)) / special.ndtri(LEVEL / 2)

        def is_above(other: float | None, _: float | None, top: float | None) -> bool:
            if low is None or other is None or top is None:
                return False
            return bool(value - other > widening * np.hypot(value - low, top - other))

        withheld = groups - shown.height
        above_next = bool(others) and not withheld and all(is_above(*other) for other in others)
        return cls(shown["group"][0], (value, low, high), is_above(*interval(shares)), above_next, withheld)


def _latest(result: Dynamics, tables: Tables) -> pl.DataFrame:
    wave = result.panel.full_labels[-1]
    took_part = EVERYONE | pl.col("group").is_in(result.panel.groups_in[wave])
    return with_gaps(result, tables["deprivation"]).filter(took_part, wave=wave)


def _finding(result: Dynamics, tables: Tables) -> Finding:
    panel, shares = result.panel, _latest(result, tables)
    present = len(panel.groups_in[panel.full_labels[-1]])
    if present < 2:
        return tr("Only one group took part in the last interview.")
    if not (leader := Leader.of(shares, present)):
        return tr("The figures of the groups are withheld.")
    fact = contrast(
        Basis.MODEL,
        panel.by or "",
        leader.group,
        leader.share,
        above_everyone=leader.above_everyone,
        above_next=leader.above_next,
        withheld=leader.withheld,
        is_area=panel.areas is not None,
        figure="deprivation_map" if panel.areas else "deprivation_by_group",
    ).qualified(
        tr("Some groups did not take part in the last interview.") if present < len(panel.groups) else "",
        invariance.caveat(tables, "group"),
    )
    return [
        fact if has_states(tables) else fact.text,
        tr("The figure for everyone is estimated on its own, so it is not exactly the groups’ average.")
        if beyond_groups(result, shares, "wave")
        else "",
    ]


def _bars(result: Dynamics, tables: Tables) -> charts.Chart | None:
    shares = _latest(result, tables)
    return charts.bars(
        group_names(result, ranked(shares.filter(~EVERYONE), "estimate")),
        "group",
        "estimate",
        tr("Deprived"),
        spec=".1~%",
        low="ci_low",
        high="ci_high",
        reference=pick(shares, "estimate"),
        reference_name=tr("Everyone"),
        tallest=_TALLEST,
    )


def _map(result: Dynamics, tables: Tables) -> charts.Chart | None:
    areas = result.panel.areas
    return charts.area_map(areas, _latest(result, tables), "estimate", tr("Deprived")) if areas else None


def section(result: Dynamics) -> Section | None:
    panel = result.panel
    if len(panel.groups) < 2:
        return None
    places = {"column": panel.by, "period": period(panel.full_labels[-1])}
    if len(panel.waves) > 1:
        caption = tr("Share deprived in {period}, by “{column}”.", **places)
    else:
        caption = tr("Share deprived, by “{column}”.", **places)
    figures = [Figure("deprivation_by_group", caption, partial(_bars, result))]
    if panel.areas:
        figures.append(Figure("deprivation_map", caption, partial(_map, result)))
    return Section(
        tr("Where is deprivation most common?")
        if panel.areas
        else tr("Which groups are most often deprived?"),
        partial(_finding, result),
        figures=figures,
        method="The groups’ shares are in the table of the section before. The highest is set against "
        "everyone and against each other group by their 95% intervals, with Bonferroni's correction for the "
        "number of groups.",
    )
