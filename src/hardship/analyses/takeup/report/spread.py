"""How word spreads, and how well that foretells the take-up of other villages."""

from typing import Any

import numpy as np
import polars as pl

from hardship.analyses.takeup.cross_validation import CrossValidation
from hardship.analyses.takeup.diffusion.check import SpreadCheck
from hardship.analyses.takeup.diffusion.spread import Spread
from hardship.analyses.takeup.reading.villages import Villages
from hardship.charts import Chart, lines
from hardship.disclosure.guards import Cell, Estimate, Private, Public
from hardship.disclosure.rows import Rows
from hardship.language import tr
from hardship.report.output import Figure, Section, Sheet, Tables
from hardship.report.text import pick, with_interval


def _joiners(villages: Villages, shares: pl.DataFrame) -> dict[str, np.ndarray]:
    """By period, rows that stand for those who had joined. A panel says how many and not who, so they are
    taken from each village's known joiners first, household by household."""
    network = villages.network
    order = np.lexsort((network.household, villages.outcome != 1, network.village))
    place = np.argsort(order) - network.starts[network.village]
    marks = {"followed": np.isin(network.village, shares["village"])}
    for (period,), own in shares.group_by("period", maintain_order=True):
        share = np.bincount(own["village"], own["observed"], len(network.sizes))
        marks[str(period)] = place < np.round(share * network.sizes)[network.village]
    return marks


def _curve_sheet(villages: Villages, shares: pl.DataFrame) -> Sheet:
    """Over the same villages in every period, so each keeps its last share once it is no longer followed."""
    followed, periods = shares.select("village").unique(), shares.select("period").unique()
    filled = (
        followed.join(periods, how="cross")
        .join(shares, on=["village", "period"], how="left")
        .sort("village", "period")
        .with_columns(pl.col("observed", "modelled").forward_fill().over("village").fill_null(0))
    )
    households = pl.col("households")
    data = (
        filled.with_columns(households=villages.households_by_village[filled["village"]])
        .group_by("period", maintain_order=True)
        .agg((pl.col("observed", "modelled") * households).sum() / households.sum(), households.sum())
    )
    rows, period = (
        Rows.of(villages.sample, marks=_joiners(villages, filled)),
        pl.col("period").cast(pl.String),
    )
    joined = Cell(["observed"], rows, of=period, among="followed")
    guards = [Public(["period"]), joined, Estimate(["modelled"], "households"), Private(["households"])]
    return Sheet("panel", tr("The share that had joined, by period"), data, guards)


def _curve_chart(tables: Tables) -> Chart | None:
    shares = (
        tables["panel"].select("period", Observed="observed", Modelled="modelled").unpivot(index="period")
    )
    return lines(
        shares,
        "period",
        "value",
        "Period",
        "Share that had joined",
        spec=".0%",
        x_spec="d",
        series="variable",
    )


def _rates_sentences(row: dict[str, Any], spread: Spread) -> str:
    rate = f"word crosses an average tie with a chance of {row['pass_rate']:.1%} a period"
    if row["pass_low"] is None:
        ties = f"In the model, {rate}. That rate was assumed, not estimated."
    elif spread.is_shown:
        ties = (
            "More households joined near the leaders than their traits and their number of ties explain. In "
            f"the model, {rate}{with_interval(row['pass_low'], row['pass_high'])}."
        )
    else:
        ties = (
            "The data do not show that word passes along ties: chance, or likeness among neighbours, could "
            "explain who joined."
        )
    launch = f"{row['launch_share']:.0%} of households hear at the launch, and " * (
        row["launch_share"] > 0.005
    )
    return (
        f"{ties} Apart from the ties, the model has it that {launch}{row['outside_rate']:.0%} of those "
        f"not yet told hear in each period{', fewer in larger areas' if row['dilution'] > 0.1 else ''}."
    )


def _check_sentence(row: dict[str, Any]) -> str:
    if "modelled_error" not in row:
        return "There were no other areas to check the model on."
    own, average = 100 * row["modelled_error"], 100 * row["average_error"]
    return (
        f"The model misses the take-up of an area that it has not seen by {own:.1f} points, and the "
        f"other areas' average misses it by {average:.1f}."
    )


def spread_section(
    validation: CrossValidation, villages: Villages, spread: Spread, check: SpreadCheck | None
) -> Section:
    low, high = spread.supported or (np.nan, np.nan)
    rates = spread.model_dump(include={"pass_rate", "outside_rate", "launch_share", "dilution", "p_value"})
    rates |= {"pass_low": low, "pass_high": high}
    if check:
        rates |= {"modelled_error": check.modelled_error, "average_error": check.average_error}
    data = pl.DataFrame([rates]).cast(pl.Float64).fill_nan(None)
    guards, panel = (
        [Estimate(data.columns, villages.evidence()), Private(["panel_rows_left_out"])],
        validation.diffusion.panel,
    )
    data = data.with_columns(panel_rows_left_out=panel.left_out if panel else 0)
    sheets, figures = [Sheet("spread", tr("The spread model and its error"), data, guards)], []
    if panel and check:
        sheets.append(_curve_sheet(villages, check.shares))
        caption = (
            "Take-up over time in held-out areas. Each keeps its last share once it is no longer followed."
        )
        figures.append(Figure("panel", caption, _curve_chart))

    def finding(tables: Tables) -> str:
        if pick(tables["spread"], "pass_rate") is None:
            return "Too few households joined, or did not, to say how word spreads."
        row = tables["spread"].row(0, named=True)
        sentences = [_rates_sentences(row, spread), _check_sentence(row)]
        if not panel:
            sentences.append("Without a panel of take-up over time, its timing has not been checked.")
        elif panel.left_out:
            sentences.append(
                "Panel rows without a share or a known area are counted in private/tables/spread.csv."
            )
        return " ".join(sentences)

    method = (
        "The leaders hear first. In each period, whoever has heard tells each neighbour with a chance that "
        "grows with the number of relations between them. A household that hears joins with a probability "
        "that rests on its traits and its number of ties. The rates maximise the likelihood of who joined, "
        "and of when if there is a panel. Word of mouth counts as shown if it beats the same model without "
        "it in a one-sided test at 5%, which sets each leader against like households of its area and "
        "allows for unrecorded traits that neighbours share. "
        "Misses are root mean squares. Nobody recorded who told whom, so the paths in "
        "private/tables/paths.csv are the model's most probable ones."
    )
    return Section(
        "How does word spread?", finding, figures=figures, sheets=sheets, method=method, is_technical=True
    )
