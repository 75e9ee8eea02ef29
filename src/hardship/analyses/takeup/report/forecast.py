"""How many will join: of those whose outcome is not known, and in the villages that a saved model scores."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from hardship.analyses.takeup.reading.villages import Villages
from hardship.analyses.takeup.report.common import threshold_rule
from hardship.analyses.takeup.rows import Predictions
from hardship.analyses.takeup.scores import TakeupScores
from hardship.charts import Chart, area_map, bars
from hardship.disclosure.guards import BREAKDOWN, HEADLINE, Cell, Estimate, Guard
from hardship.disclosure.rows import Rows
from hardship.language import tr
from hardship.report.facts import Fact, Finding, Topic
from hardship.report.output import Figure, Section, Sheet, Tables
from hardship.report.text import TOO_FEW, first_known, pick, quoted, ranked, sentences
from hardship.sample.groups import ALL, pooling_note

_IS_ALL = pl.col("village") == ALL


def _joiners(rows: int, expected: float) -> float:
    """From the released figures, and to two digits, as a forecast is no count."""
    return float(f"{rows * expected:.2g}")


def undecided_sheet(households: Predictions) -> Sheet:
    sample, unknown = households.villages.sample, ~households.villages.known
    return Sheet(
        "undecided",
        tr("Expected take-up where the outcome is not known"),
        pl.DataFrame({"rows": unknown.sum(), "expected": households.columns["p_full"][unknown].mean()}),
        [
            Cell(["rows"], Rows.of(sample, marks={"unknown": unknown}), "unknown"),
            Estimate(["expected"], float(sample.households(unknown)[0])),
        ],
        show={"Without a known outcome": "{rows:,}", "Expected take-up": "{expected:.0%}"},
    )


def undecided_sentence(tables: Tables) -> str:
    row = first_known(tables["undecided"].drop_nulls("rows"), "expected") if "undecided" in tables else None
    if row is None:
        return ""
    return tr(
        "For some {rows:,} {units} whose choice is not known, a rough forecast is that {joiners:,.0f} will "
        "join ({share:.0%}).",
        rows=row["rows"],
        joiners=_joiners(row["rows"], row["expected"]),
        share=row["expected"],
    )


def _sheet(scores: TakeupScores) -> Sheet:
    """The shares are of the candidates. Unless those are undecided, the forecast is everyone's."""
    households, villages = scores.households, scores.households.villages
    sample, grouping, candidates = villages.sample, villages.grouping, households.candidates
    looks_back = villages.known.all()
    chance = households.columns["p_ica" if looks_back else "p_full"]
    approached = households.approached(scores.options)
    forecast = candidates | looks_back

    def figures(names: list[str], codes: np.ndarray) -> pl.DataFrame:
        def total(values: np.ndarray | None) -> np.ndarray:
            return np.bincount(codes, values, len(names))

        columns = {
            "village": names,
            "rows": total(None),
            "candidates": total(candidates).astype(int),
            "expected": total(chance * forecast) / np.maximum(total(forecast), 1),
            "approached": total(approached) / np.maximum(total(candidates), 1),
            "evidence": sample.households(forecast[:, None], codes, len(names)).ravel(),
        }
        return pl.DataFrame(columns).filter(total(forecast) > 0)

    everyone, each = figures([ALL], np.zeros(len(sample), int)), figures(grouping.names, grouping.codes)
    data = pl.concat([everyone, each]) if len(np.unique(grouping.codes)) > 1 else everyone
    cell = partial(
        Cell,
        rows=Rows.of(sample, [grouping], marks={"candidate": candidates}),
        by=pl.when(_IS_ALL).then(pl.lit(ALL)).otherwise(pl.lit(grouping.column)),
        group=pl.col("village"),
        rank=pl.when(_IS_ALL).then(HEADLINE).otherwise(BREAKDOWN),
    )
    # A forecast counts nobody's outcome, so a village needs no least number of expected joiners.
    guards: list[Guard] = [cell(["rows"]), Estimate(["expected", "approached"], data["evidence"])]
    show = {"Area": "{village}", sample.noun.capitalize(): "{rows:,}"}
    title = tr("Expected take-up from traits and ties alone, and the share to approach")
    if candidates.all():
        data = data.drop("candidates")
    else:
        guards.append(cell(["candidates", "approached"], of="candidate"))
        show["Could still join"] = "{candidates:,}"
    if not forecast.all():
        title = tr("Expected take-up among those who have yet to choose, and the share to approach")
        if (data["evidence"] < scores.options.min_households).any():
            # Otherwise the total would give away the forecast of an area's last few.
            guards.append(cell(["expected"], of="candidate", where=~_IS_ALL))
    return Sheet(
        "forecast",
        title,
        data.drop("evidence"),
        guards,
        show=show | {"Expected take-up": "{expected:.0%}", "To approach": "{approached:.0%}"},
        most_rows=15,
        words={"village": {ALL: tr("Everyone")}},
    )


def _level(villages: Villages, total: dict[str, Any]) -> str:
    share = total["expected"]
    if not villages.known.any():
        return tr(
            "About {joiners:,.0f} of these {units} ({share:.0%}) are expected to join, if the programme "
            "works as it did before.",
            joiners=_joiners(total["rows"], share),
            share=share,
        )
    if villages.known.all():
        return tr(
            "Every choice is known already. From traits and ties alone, {share:.0%} would have been expected "
            "to join.",
            share=share,
        )
    if total["candidates"] is None:
        return tr("Of those who have yet to choose, {share:.0%} are expected to join.", share=share)
    return tr(
        "Of some {rows:,} {units} who have yet to choose, about {joiners:,.0f} ({share:.0%}) are expected to "
        "join, if the programme works as it did before.",
        rows=total["candidates"],
        joiners=_joiners(total["candidates"], share),
        share=share,
    )


def _listed(villages: Villages, share: float | None) -> str:
    if share is None:
        return ""
    if not villages.known.any():
        return tr("The list of whom to approach holds the likeliest {share:.0%}.", share=share)
    if villages.known.all():
        return tr("The list holds the likeliest {share:.0%} of those who have not joined.", share=share)
    return tr("The list holds the likeliest {share:.0%} of those who have yet to choose.", share=share)


def _by_area(tables: Tables) -> pl.DataFrame:
    return ranked(tables["forecast"].filter(~_IS_ALL), "expected")


def _chart(tables: Tables) -> Chart | None:
    everyone, title = pick(tables["forecast"], "expected", _IS_ALL), tr("Expected take-up")
    return bars(
        _by_area(tables),
        "village",
        "expected",
        title,
        spec=".0%",
        reference=everyone,
        reference_name=tr("Everyone"),
    )


def forecast_section(scores: TakeupScores) -> Section:
    villages = scores.households.villages
    lacks_leaders = scores.fitted_with_leaders and not villages.network.leader.any()

    def finding(tables: Tables) -> Finding:
        total = first_known(tables["forecast"].filter(_IS_ALL).drop_nulls("rows"), "expected")
        if total is None:
            return TOO_FEW
        level = _level(villages, total)
        doubt = tr("A single area can be far from its forecast.")
        if top := first_known(_by_area(tables), "expected"):
            doubt = tr(
                "Of the areas shown, {area} has the highest forecast ({share:.0%}), but a single area can "
                "be far from its forecast.",
                area=quoted([top["village"]]),
                share=top["expected"],
            )
        return [
            Fact(Topic.TAKEUP, sentences(level, doubt), figure="forecast", value=total["expected"]),
            _listed(villages, total["approached"]),
            tr("Nobody here is marked as told first, unlike where the model learned.")
            if lacks_leaders
            else "",
        ]

    caption = tr("Expected take-up by area.")
    figures = [Figure("forecast", caption, _chart)]
    if areas := villages.areas:

        def draw(tables: Tables) -> Chart | None:
            return area_map(
                areas, _by_area(tables), "expected", tr("Expected take-up"), spec=".0%", label="village"
            )

        figures.append(Figure("map", caption, draw))
    method = (
        f"The saved model was applied without refitting. {threshold_rule(scores.options)} The column "
        f"'approach' of private/rows.csv marks those households.{pooling_note(villages.grouping.names)}"
    )
    return Section(
        tr("How many will join?"), finding, figures=figures, sheets=[_sheet(scores)], method=method
    )
