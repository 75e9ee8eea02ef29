"""Whether word of mouth matters, whom to tell first, and how far to trust that."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from hardship.analyses.takeup.diffusion.seeding import LARGEST_VILLAGE
from hardship.analyses.takeup.diffusion.spread import Spread
from hardship.analyses.takeup.report.common import (
    PROFILE_WORDS,
    in_words,
    labelled,
    profile_keys,
    profile_name,
)
from hardship.analyses.takeup.rows import Predictions
from hardship.charts import Chart, bars, lines
from hardship.disclosure.guards import Cell, Estimate, Guard, Named, Private, Public
from hardship.disclosure.rows import Rows
from hardship.language import local, tr
from hardship.report.output import Figure, Section, Sheet, Tables
from hardship.report.text import first_known, joined, pick, quoted

_STRATEGIES = {
    "chosen": tr("The model's choice"),
    "best_connected": tr("The best connected"),
    "leaders": tr("Those who really were told first"),
    "random": tr("A random pick"),
    "nobody": tr("Nobody"),
}
_LIST = "The list is the column 'tell_first' of private/rows.csv, and private/villages/ has the pictures."


def forecasts_gain(spread: Spread) -> bool:
    """Take-up is simulated only at a pass rate that the data show, or that the user asked for."""
    return spread.is_shown or spread.is_given


def word_of_mouth(spread: Spread) -> str:
    if spread.p_value is None:
        return tr("Word of mouth could not be tested.")
    return (
        tr("Word of mouth clearly plays a part.")
        if spread.is_shown
        else tr("There is no clear sign of word of mouth.")
    )


def _verdict(spread: Spread) -> str:
    if spread.is_shown:
        return tr(
            "Word of mouth matters: clearly more {units} joined near those who were told first than their "
            "own traits explain."
        )
    if spread.p_value is None:
        return tr(
            "Whether word of mouth matters could not be tested: that needs a record of who was told first."
        )
    return tr("The data do not show that word of mouth matters, though they cannot rule it out.")


def _telling_sheet(by_village: pl.DataFrame) -> Sheet:
    # All strategies are compared in the same villages.
    if (with_leaders := by_village.filter(strategy="leaders")).height:
        by_village = by_village.join(with_leaders, on="village", how="semi", maintain_order="left")
    data = by_village.group_by("strategy", "period", maintain_order=True).agg(
        take_up=pl.sum("joiners") / pl.sum("rows"),
        se=(pl.col("se") ** 2).sum().sqrt() / pl.sum("rows"),
        households=pl.sum("households"),
    )
    return Sheet(
        "telling",
        tr("Simulated take-up, by who is told first"),
        data.with_columns(label=labelled("strategy", _STRATEGIES)),
        [Public(["period"]), Estimate(["take_up", "se"], "households"), Private(["households"])],
        words={"label": in_words(_STRATEGIES.values())},
    )


def _list_sheet(households: Predictions, chosen: np.ndarray, tell: int | None) -> Sheet:
    sample, network = households.villages.sample, households.villages.network
    candidates = households.candidates
    contacts, usual = network.degree[chosen].mean(), network.degree[candidates].mean()
    data = pl.DataFrame({"count": chosen.sum(), "contacts": contacts, "usual_contacts": usual})
    sides = sample.households(np.column_stack([chosen, candidates & ~chosen, network.leader]))[0]
    guards: list[Guard] = [
        Cell(["count"], Rows.of(sample, marks={"chosen": chosen}), "chosen"),
        Estimate(["contacts"], float(sides[:2].min())),
        Estimate(["usual_contacts"], float(sample.households(candidates)[0])),
    ]
    if not tell and sides[2]:
        # The list is as long as the leaders are many.
        guards.append(Estimate(["count"], float(sides[2])))
    show = {
        "To tell first": "{count:,}",
        "Their mean ties": "{contacts:.1f}",
        "Those of all who could be picked": "{usual_contacts:.1f}",
    }
    return Sheet("first_told", tr("The list of whom to tell first"), data, guards, show=show)


def _traits_sheet(households: Predictions, chosen: np.ndarray) -> Sheet:
    sample, fits = households.villages.sample, np.column_stack([one.rows for one in households.typical])
    candidates = households.candidates
    marks = {f"fits {k}": rows & candidates for k, rows in enumerate(fits.T)}
    data = profile_keys(households.typical).with_columns(
        among_chosen=fits[chosen].mean(axis=0),
        among_all=fits[candidates].mean(axis=0),
        mark=pl.Series(list(marks)),
    )
    marks |= {f"{name}, chosen": rows & chosen for name, rows in marks.items()}
    rows, mark = Rows.of(sample, marks=marks | {"chosen": chosen, "candidate": candidates}), pl.col("mark")
    return Sheet(
        "first_told_traits",
        tr("Traits that are clearly more common on the list of whom to tell first"),
        data,
        [
            Named(sample.households(fits & chosen[:, None])[0]),
            Cell(["among_chosen"], rows, mark + ", chosen", "chosen"),
            Cell(["among_all"], rows, mark, "candidate"),
            Private(["mark"]),
        ],
        show={
            "Trait": "{trait}",
            "Value": "{value}",
            "On the list": "{among_chosen:.0%}",
            "All who could be picked": "{among_all:.0%}",
        },
        words=PROFILE_WORDS,
    )


def _trait(row: dict[str, Any], is_anyone: bool) -> str:
    group = quoted([profile_name(row)])
    if None in (row["among_chosen"], row["among_all"]):
        return group
    places = {"group": group, "own": row["among_chosen"], "usual": row["among_all"]}
    if is_anyone:
        return tr("{group} ({own:.0%}, against {usual:.0%} of everyone)", **places)
    return tr("{group} ({own:.0%}, against {usual:.0%} of all who could be picked)", **places)


def _whom(households: Predictions, tell: int | None, tables: Tables) -> list[str]:
    row = first_known(tables["first_told"].drop_nulls(["count", "usual_contacts"]), "contacts")
    if row is None:
        return [
            tr("The list of whom to tell first has up to {count:,} in each area.", count=tell)
            if tell
            else "",
            tr("Too few households are on the list to tell first, or off it, to describe them here."),
        ]
    is_anyone = bool(households.candidates.all())
    places = {"count": row["count"], "own": row["contacts"], "usual": row["usual_contacts"]}
    size = (
        tr(
            "The model picks some {count:,} {units} to tell first, who have {own:.1~f} contacts on average, "
            "against {usual:.1~f} for everyone.",
            **places,
        )
        if is_anyone
        else tr(
            "The model picks some {count:,} {units} to tell first, who have {own:.1~f} contacts on average, "
            "against {usual:.1~f} for all who could be picked.",
            **places,
        )
    )
    traits = [_trait(one, is_anyone) for one in tables.get("first_told_traits", pl.DataFrame()).to_dicts()]
    return [size, tr("More common among them: {groups}.", groups=joined(traits)) if traits else ""]


def _among(households: Predictions) -> str:
    if households.candidates.all():
        return ""
    if households.villages.known.all():
        return tr("Only those who have not joined are picked.")
    return tr("Only those who have yet to choose are picked, and counted as joiners.")


def _at_the_end(spread: Spread, tables: Tables) -> pl.DataFrame:
    return tables["telling"].filter(period=spread.periods)


def _gain(spread: Spread, tables: Tables) -> str:
    if not forecasts_gain(spread):
        return tr("Without evidence of word of mouth the list is a guess, and no gain can be promised.")
    if "telling" not in tables:
        return ""
    own, other = (
        pick(_at_the_end(spread, tables), "take_up", strategy=name) for name in ("chosen", "random")
    )
    if own is None or other is None:
        return ""
    if spread.is_given:
        return tr(
            "If word passes as fast as the analyst assumed, telling them first would bring take-up to "
            "{own:.1~%}, against {other:.1~%} with a random pick.",
            own=own,
            other=other,
        )
    return tr(
        "In a simulation, telling them first brings take-up to {own:.1~%}, against {other:.1~%} with a "
        "random pick; that has not been tried in practice.",
        own=own,
        other=other,
    )


def _bars(spread: Spread, tables: Tables) -> Chart | None:
    names = pl.col("strategy").replace({code: local(name) for code, name in _STRATEGIES.items()})
    return bars(
        _at_the_end(spread, tables).with_columns(names),
        "strategy",
        "take_up",
        tr("Expected take-up"),
        spec=".1~%",
    )


def _lines(tables: Tables) -> Chart | None:
    title = "Share that has joined"
    return lines(
        tables["telling"],
        "period",
        "take_up",
        "Period",
        title,
        spec=".0%",
        x_spec="d",
        series="label",
    )


def seeding_section(households: Predictions, spread: Spread, tell: int | None) -> Section:
    seeding = households.seeding
    if seeding is None or not seeding.order.any():
        method = (
            f"Whom to tell first is worked out for areas of up to {LARGEST_VILLAGE:,} households."
            * bool(seeding)
        )
        return Section(tr("Does word of mouth matter?"), lambda _: _verdict(spread), method=method)
    chosen, figures = seeding.order > 0, []
    sheets = [_list_sheet(households, chosen, tell)] + (
        [_traits_sheet(households, chosen)] if households.typical else []
    )
    method = "The list holds those who would bring the most joiners if word did pass along ties."
    if forecasts_gain(spread) and seeding.joiners.height:
        sheets.append(_telling_sheet(seeding.joiners))
        caption = tr("Simulated take-up, by who is told first. Expect smaller differences in practice.")
        figures = [
            Figure("first_told", caption, partial(_bars, spread)),
            Figure(
                "telling", "Simulated take-up over time, by who is told first.", _lines, is_technical=True
            ),
        ]
        method = (
            "In each area, households are picked one by one for the joiners that they add, on average over "
            "the periods. Each way of picking is then run on fresh simulations, in the areas that have "
            f"leaders if any do. The report gives take-up by period {spread.periods}, with those who hear "
            "from elsewhere. The model's choice is judged by the model that made it, so expect a smaller "
            "gain."
        )
    if seeding.left_out:
        method += f" Areas of over {LARGEST_VILLAGE:,} households were left out."
    return Section(
        tr("Does word of mouth matter, and whom should we tell first?"),
        lambda tables: [
            _verdict(spread),
            *_whom(households, tell, tables),
            _among(households),
            _gain(spread, tables),
        ],
        figures=figures,
        sheets=sheets,
        method=f"{method} {_LIST}",
    )
