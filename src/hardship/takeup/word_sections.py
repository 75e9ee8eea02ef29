"""The report's sections on word of mouth: how it spreads, and whom to tell first."""

from typing import Any

import polars as pl

from hardship.publish import charts
from hardship.publish.guards import Count, Estimate, Private, Public
from hardship.publish.output import Figure, Section, Sheet, Tables
from hardship.takeup.actions import Telling
from hardship.takeup.seeding import LARGEST_VILLAGE
from hardship.takeup.spread import Spread
from hardship.takeup.trial import Study
from hardship.takeup.village_sections import figure_of

STRATEGIES = {
    "chosen": "The model's choice",
    "best_connected": "The best connected",
    "leaders": "The actual leaders",
    "random": "A random pick",
}


def telling_section(telling: Telling, spread: Spread) -> Section:
    reach = telling.reach
    with_leaders = reach.filter(strategy="leaders")["village"].implode()
    # All strategies are compared in the same villages.
    compared = (
        reach.filter(pl.col("village").is_in(with_leaders)) if "leaders" in reach["strategy"] else reach
    )
    data = (
        compared.group_by("strategy", "period")
        .agg(pl.col("joiners", "households").sum(), se=(pl.col("se") ** 2).sum().sqrt())
        .with_columns(
            pl.col("joiners", "se") * 100 / pl.col("households"), label=pl.col("strategy").replace(STRATEGIES)
        )
        .sort(pl.col("strategy").cast(pl.Enum(list(STRATEGIES))), "period")
    )
    early = min(2, spread.periods)

    def finding(tables: Tables) -> str:
        joiners = {
            name: figure_of(tables["reach"], "joiners", strategy=name, period=early) for name in STRATEGIES
        }
        if joiners["chosen"] is None:
            return f"Every village is too small to show, or has over {LARGEST_VILLAGE:,} households."
        others = ", ".join(
            f"{STRATEGIES[name].lower()} {value:.1f}"
            for name, value in joiners.items()
            if name != "chosen" and value is not None
        )
        return (
            f"By period {early}, the chosen households would reach {joiners['chosen']:.1f} likely joiners "
            f"per 100 households; {others}. This is a simulation that rests on the model of word of "
            f"mouth{'' if spread.supported else ', with an assumed pass rate'}. It has not been tried in a "
            "village."
            + (
                " Most households also hear from elsewhere, so telling the right ones mainly brings word "
                "sooner."
                if spread.mostly_outside
                else ""
            )
        )

    def draw(tables: Tables) -> Any:
        title = "Likely joiners reached, per 100 households"
        return charts.lines(
            tables["reach"], "period", "joiners", "Period", title, x_format="d", series="label"
        )

    sheet = Sheet(
        "reach",
        "Likely joiners reached by word of mouth, per 100 households",
        data,
        [Public(["period"]), Estimate(["joiners", "se"], "households"), Private(["households"])],
        show={
            "Told first": "{label}",
            "Period": "{period}",
            "Reached": "{joiners:.1f}",
        },
        shown_rows=pl.col("period").is_in([early, spread.periods]),
    )
    return Section(
        "Whom should we tell first?",
        finding,
        figures=[Figure("reach", "Simulated reach of equally many households told first.", draw)],
        sheets=[sheet],
        method=(
            "In each village, households are picked one by one for the most likely joiners that they add, "
            "on average over the periods. All four ways of picking are then run on fresh simulations, in "
            "the villages that have leaders if any do. The model's choice is judged by the model that made "
            "it, so expect a smaller gain in the field. The list is the column 'tell_first' of "
            "private/rows.csv, and private/villages/ has the pictures."
            + (
                f" Villages of over {LARGEST_VILLAGE:,} households were left out."
                if telling.too_large
                else ""
            )
        ),
    )


def _panel_sheets(check: pl.DataFrame) -> list[Sheet]:
    weighted = (pl.col("observed", "modelled", "training_average") * pl.col("households")).sum() / pl.col(
        "households"
    ).sum()
    by_period = (
        check.group_by("period").agg(weighted, pl.col("households").sum(), villages=pl.len()).sort("period")
    )
    joiners = (pl.col("observed") * pl.col("households")).round()
    errors = check.select(
        ((pl.col("modelled", "training_average") - pl.col("observed")) ** 2)
        .mean()
        .sqrt()
        .name.suffix("_error"),
    )
    followed = check.group_by("village").agg(joiners.max())["observed"].sum()
    return [
        Sheet(
            "panel",
            "The share that had joined, in the villages still followed",
            by_period,
            [
                Public(["period", "villages"]),
                Count(
                    ["observed"],
                    part=joiners,
                    whole="households",
                    of=[("joined by period " + pl.col("period").cast(pl.String), "yes")],
                ),
                Estimate(["modelled"], "households"),
                Private(["households", "training_average"]),
            ],
            show={
                "Period": "{period}",
                "Villages": "{villages}",
                "Observed": "{observed:.1%}",
                "Modelled": "{modelled:.1%}",
            },
        ),
        Sheet(
            "panel_error",
            "Root mean squared error of a village's share in a period",
            errors,
            [Estimate(errors.columns, float(followed))],
        ),
    ]


def spread_section(study: Study, spread: Spread, by_fold: list[float], check: pl.DataFrame | None) -> Section:
    # The likelihood takes households as independent, so the folds' own estimates often lie outside its range.
    allowed = [*spread.supported, *by_fold] if spread.supported else []
    low, high = min(allowed, default=None), max(allowed, default=None)
    figures = spread.model_dump(include={"pass_rate", "outside_rate", "launch_share"})
    rates = pl.DataFrame([figures | {"pass_low": low, "pass_high": high}]).cast(pl.Float64)
    guards = [Estimate(rates.columns, min(study.households()))]
    panel = study.hearing.panel

    def finding(tables: Tables) -> str:
        if figure_of(tables["spread"], "pass_rate") is None:
            return "Too few households joined, or did not, to say how word spreads."
        row = tables["spread"].row(0, named=True)
        basis = (
            f"the data allow {row['pass_low']:.0%} to {row['pass_high']:.0%}"
            if spread.supported
            else "assumed, not estimated"
        )
        launch = f"{row['launch_share']:.0%} hear at the launch, and " if row["launch_share"] > 0.005 else ""
        text = (
            f"In the model, word crosses an average tie with a chance of {100 * row['pass_rate']:.3g}% a "
            f"period ({basis}). Apart from the ties, {launch}{row['outside_rate']:.0%} of households a "
            "period hear from elsewhere."
        )
        if check is None:
            return text + " Without a panel of take-up over time, the timing has not been checked."
        own, plain = (
            figure_of(tables["panel_error"], f"{name}_error") for name in ("modelled", "training_average")
        )
        if own is None or plain is None:
            return text
        return (
            f"{text} It misses a held-out village's share of joiners by {100 * own:.1f} points (root mean "
            f"square); the other villages' average misses it by {100 * plain:.1f}."
        )

    def draw(tables: Tables) -> Any:
        shares = (
            tables["panel"].select("period", Observed="observed", Modelled="modelled").unpivot(index="period")
        )
        return charts.lines(
            shares,
            "period",
            "value",
            "Period",
            "Share that had joined",
            x_format="d",
            y_format=".0%",
            series="variable",
        )

    return Section(
        "How does word spread?",
        finding,
        figures=[
            Figure(
                "panel",
                "Take-up over time in held-out villages. Fewer villages remain in later periods.",
                draw,
            )
        ]
        if check is not None
        else [],
        sheets=[
            Sheet("spread", "The spread model", rates, guards),
            *(_panel_sheets(check) if check is not None else []),
        ],
        method=(
            "The leaders hear first. In each period, whoever has heard tells each neighbour with a chance "
            "that grows with the number of relations between them. A household that hears joins with a "
            "probability that rests on its traits. The rates maximise the likelihood of who joined, and of "
            "when if there is a panel. Nobody recorded who told whom, so the paths in "
            "private/tables/paths.csv are the model's most probable ones."
            + (
                " Rows of the panel whose village the node table lacks were left out."
                if panel and panel.unmatched
                else ""
            )
        ),
    )
