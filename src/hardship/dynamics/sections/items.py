"""What the items say: their accuracy, the certainty of the classes, their weights and the scorecard."""

import polars as pl

from hardship.dynamics.inference.significance import LEVEL
from hardship.dynamics.result import Dynamics
from hardship.dynamics.sections import figures
from hardship.dynamics.sections.common import (
    EVERYONE,
    INTERVAL,
    MOST_SERIES,
    counted,
    in_group,
    in_words,
    p_text,
    pick,
    with_group,
)
from hardship.dynamics.tabulating import classify
from hardship.dynamics.tabulating import items as item_tables
from hardship.publish import charts
from hardship.publish.guards import ALL, Count, Estimate, Guard, Named, Private, Public
from hardship.publish.output import Figure, Section, Sheet, Tables

_WEIGHTS = ["weight", "no_answer", "log_odds", "se", "ci_low", "ci_high"]
_METHODS = {
    "log-odds": "An answer's weight is the logarithm of the factor by which it multiplies the odds of being "
    "deprived. "
    "With two states, these weights classify exactly as the model does from one wave.",
    "eq2": "The weights bring the sorted sums of all answer patterns nearest to their sorted chances of "
    "being deprived. "
    "Any reordering of them fits as well, so they cannot say which item matters most.",
    "unsorted": "The weights bring each answer pattern's sum nearest to its chance of being deprived.",
}


def _item_guards(result: Dynamics, columns: list[str], cell: pl.Expr) -> list[Guard | Named]:
    """An item's figures rest on the households on the rarer side of an answer.

    Over several waves a household can be on both sides, so the whole counts each household twice.
    """
    among = [*in_group(result), ("sides of an answer", "both")]
    count = Count(columns, "rarer", 2 * pl.col("households"), [(cell, "rarer side")], among)
    return [count, Named("households"), Private(["rarer", "households"])]


def _answer_guards(result: Dynamics, columns: list[str]) -> list[Guard | Named]:
    """An answer's name comes from the data, so its row goes if few gave it; a plain yes or no stays."""
    is_plain = pl.col("answer").is_in(["yes", "no"])
    cell = pl.when(is_plain).then("item").otherwise(pl.format("{}: {}", "item", "answer"))
    named = Named(pl.when(is_plain).then("households").otherwise("gave"))
    return [*_item_guards(result, columns, cell), named, Private(["gave"])]


def accuracy(result: Dynamics) -> Section:
    measures = ("sensitivity", "specificity")
    columns = [name + suffix for name in measures for suffix in ("", "_se", "_low", "_high")]
    sheet = Sheet(
        "sensitivity",
        "Sensitivity and specificity of each item",
        result.by_group(item_tables.accuracy),
        _item_guards(result, columns, pl.col("item")),
        show=with_group(
            result,
            {
                "Item": "{label}",
                "Sensitivity": "{sensitivity:.1%}",
                "95% interval": "{sensitivity_low:.1%} to {sensitivity_high:.1%}",
                "Specificity": "{specificity:.1%}",
                "95% interval ": "{specificity_low:.1%} to {specificity_high:.1%}",
            },
        ),
    )
    figures_in_state = [*INTERVAL, "se_model"]
    responses = Sheet(
        "responses",
        "The chance of each answer in each state",
        result.by_group(item_tables.responses),
        [
            *_answer_guards(result, figures_in_state),
            Public(["state"]),
            Estimate(figures_in_state, "in_state"),
            Private(["in_state"]),
        ],
        show={"State": "{state}", "Item": "{label}", "Answer": "{answer}", "Chance": "{estimate:.1%}"}
        if result.states > 2 or result.panel.categories.max() > 2
        else {},
        shown_rows=EVERYONE & (pl.col("answer") != "no"),
    )

    def finding(tables: Tables) -> str:
        known = tables["sensitivity"].filter(EVERYONE).drop_nulls(measures)
        if known.is_empty():
            return "The items' sensitivity and specificity are withheld."
        known = known.with_columns(gap=pl.col("sensitivity") + pl.col("specificity") - 1)
        best = known.sort("gap").row(-1, named=True)
        opposite = known.filter(pl.col("sensitivity_high") < 1 - pl.col("specificity_high"))[
            "label"
        ].to_list()
        return (
            f"The item that best tells the states apart is {best['label']}: it is a problem for "
            f"{best['sensitivity']:.0%} of "
            f"deprived households, and for {1 - best['specificity']:.0%} of the others."
        ) + (
            f" Check the coding of {in_words(opposite)}: the deprived report it less often than the others."
            if opposite
            else ""
        )

    def draw(tables: Tables) -> object:
        pooled = tables["sensitivity"].filter(EVERYONE)
        sides = [
            pooled.select(
                "label",
                state=pl.lit("Deprived (sensitivity)"),
                share="sensitivity",
                low="sensitivity_low",
                high="sensitivity_high",
            ),
            pooled.select(
                "label",
                state=pl.lit("Not deprived (1 − specificity)"),
                share=1 - pl.col("specificity"),
                low=1 - pl.col("specificity_high"),
                high=1 - pl.col("specificity_low"),
            ),
        ]
        return charts.bars(
            pl.concat(sides[::-1]),
            "label",
            "share",
            "Households with the problem",
            format=".0%",
            low="low",
            high="high",
            series="state",
        )

    return Section(
        "Which items reveal deprivation?",
        finding,
        figures=[
            Figure("sensitivity", "How often each item is a problem in each state, with 95% intervals.", draw)
        ],
        sheets=[sheet, responses],
        method="Sensitivity is the chance that a deprived household lacks the item; specificity is the "
        "chance that another household "
        "does not. An item with more than two answers is lacking at any answer but its best.",
    )


def certainty(result: Dynamics) -> Section:
    cutoff, items = classify.count_rule(result.panel.items, result.options.cutoff)
    waves = result.panel.waves.labels
    curve = Sheet(
        "thresholds",
        "Households whose chance of being deprived reaches each threshold",
        result.by_group(classify.threshold_curve),
        counted(
            ["share"],
            pl.format("classed in {}", "wave"),
            pl.col("threshold").cast(pl.String),
            ["threshold"],
            nested=True,
        ),
    )
    agreement = Sheet(
        "agreement",
        f"The model beside the count of {cutoff} of {items} items, and beside the scorecard",
        result.by_group(classify.agreement),
        counted(["share"], pl.format("{} known in {}", "rule", "wave"), pl.col("outcome")),
        show=with_group(result, {"Rule": "{rule}", "Outcome": "{outcome}", "Share": "{share:.1%}"}),
        shown_rows=(pl.col("wave") == ALL) & (EVERYONE | (pl.col("outcome") == "agree")),
    )

    def finding(tables: Tables) -> str:
        agree, missed, extra = (
            pick(tables["agreement"], "share", rule="count", wave=ALL, outcome=o)
            for o in ("agree", "model only", "rule only")
        )
        if agree is None:
            return "The agreement of the model with a plain count is withheld."
        text = f"The model and the count of {cutoff} or more of {items} items agree in {agree:.1%} of cases."
        if missed is None or extra is None:
            return text
        return (
            f"{text} The model alone finds deprivation in {missed:.1%}, and the count alone in {extra:.1%}."
        )

    def draw(series: str, rows: pl.Expr) -> Figure:
        def chart(tables: Tables) -> object:
            data = tables["thresholds"].filter(rows)
            data = data.filter(
                pl.col(series).is_in(data[series].unique(maintain_order=True).tail(2 * MOST_SERIES).to_list())
            )
            return charts.lines(
                data,
                "threshold",
                "share",
                "Threshold on the chance of being deprived",
                "Households",
                x_format=".0%",
                y_format=".0%",
                series=series,
            )

        which = "in each wave" if series == "wave" else f"in each group, in wave {waves[-1]}"
        return Figure(
            f"thresholds_by_{series}",
            f"The deprivation rate at each threshold, {which}. A flat line means few doubtful cases.",
            chart,
        )

    by_group = [draw("group", pl.col("wave") == waves[-1])] * (0 < len(result.panel.groups) < 2 * MOST_SERIES)
    return Section(
        "How sure is it, and does a plain count agree?",
        finding,
        figures=[draw("wave", EVERYONE), *by_group],
        sheets=[agreement, curve],
        method="The model calls a household deprived in a wave if its chance, given all its answers, is "
        "over a half. These shares are among "
        "those who answered in the wave. The count is compared where missing answers could not change it. "
        f"A threshold of 100% stands for {classify.NEAR_CERTAIN:.1%}.",
    )


def weights(result: Dynamics) -> Section:
    cutoff, _ = classify.count_rule(result.panel.items, result.options.cutoff)
    found = {model.label: item_tables.sums_and_posterior(model) for model in result.models}
    guards: list[Guard | Named] = [Named("households"), Private(["households"])]
    summary = ["threshold", "prevalence", "scorecard_agreement", "count_agreement"]
    sheets = [
        Sheet(
            "item_weights",
            "The weight of each answer",
            result.by_group(item_tables.item_weights),
            [*_answer_guards(result, _WEIGHTS), Private(["weight_share"])],
            show=with_group(
                result,
                {
                    "Item": "{label}",
                    "Answer": "{answer}",
                    "Weight": "{weight:.2f}",
                    "Log-odds, 95% interval": "{ci_low:.2f} to {ci_high:.2f}",
                },
            ),
        ),
        Sheet(
            "weight_tests",
            "Tests of the log-odds weights",
            item_tables.weight_tests(result.pooled, result.models[1:]),
            [*guards, Estimate(["weights", "f", "df", "p_value"], "households")],
            show=with_group(
                result,
                {
                    "Weights are": "{hypothesis}",
                    "Weights compared": "{weights}",
                    "F": "{f:.1f}",
                    "p": "{p_value:.3f}",
                },
            ),
        ),
        Sheet(
            "weight_threshold",
            "The threshold, and how often each rule classifies as the model of one wave does",
            result.by_group(lambda model: found[model.label][1]),
            [*guards, Estimate(summary, "households"), Private(["exact_threshold"])],
            show=with_group(
                result,
                {
                    "Threshold": "{threshold:.2f}",
                    "At a prevalence of": "{prevalence:.1%}",
                    "Scorecard": "{scorecard_agreement:.1%}",
                    "Count": "{count_agreement:.1%}",
                },
            ),
        ),
        Sheet(
            "sums",
            "Plain and weighted sums against the posterior",
            result.by_group(lambda model: found[model.label][0]),
            [*guards, Estimate(["sum", "posterior", "share"], "households")],
        ),
    ]

    def finding(tables: Tables) -> str:
        sentences = []
        for across, differ, alike in (
            (
                "items",
                "The items do not carry equal weight",
                "There is no clear sign that the items' weights differ",
            ),
            (
                "groups",
                "The weights differ between groups",
                "There is no clear sign that weights differ between groups",
            ),
        ):
            if (
                p_value := pick(tables["weight_tests"], "p_value", hypothesis=f"equal across {across}")
            ) is not None:
                sentences.append(f"{differ if p_value < LEVEL else alike} ({p_text(p_value)}).")
        return " ".join(sentences) or "There are too few answers or items to test whether the weights differ."

    def draw(tables: Tables) -> object:
        return figures.sums(
            tables["sums"].filter(EVERYONE), pick(tables["weight_threshold"], "threshold"), cutoff
        )

    return Section(
        "Should every item count the same?",
        finding,
        figures=[
            Figure(
                "sums",
                "The chance of being deprived against the plain count and the weighted sum, under the model "
                "of one wave. Larger dots hold more households; the dashed line is the cut-off.",
                draw,
            )
        ],
        sheets=sheets,
        method=_METHODS[result.options.scorecard]
        + " The tests allow for the sample design, and leave out answers that are very rare in a state.",
    )


def scorecard(result: Dynamics) -> Section:
    data = item_tables.item_weights(result.pooled).select(
        pl.lit(ALL).alias("group"),
        "item",
        "label",
        "answer",
        "gave",
        "rarer",
        "households",
        points="weight",
        no_answer="no_answer",
    )
    digits = item_tables.DIGITS[result.options.scorecard]
    sheet = Sheet(
        "scorecard",
        "Points",
        data,
        _answer_guards(result, ["points", "no_answer"]),
        show={
            "Item": "{label}",
            "Answer": "{answer}",
            "Points": f"{{points:.{digits}f}}",
            "Points if not answered": f"{{no_answer:.{digits}f}}",
        },
        most_rows=data.height,
    )

    def finding(tables: Tables) -> str:
        threshold = pick(tables["weight_threshold"], "threshold")
        if threshold is None:
            return "The scorecard is withheld."
        return (
            f"Add up a household's points. With more than {threshold:.{digits}f}, it is more likely "
            "deprived than not."
            + (
                " Some points are withheld because few households gave that answer; the private tables have "
                "them all." * (tables["scorecard"]["points"].count() < data.height)
            )
        )

    return Section(
        "Scorecard",
        finding,
        sheets=[sheet],
        method="An item's best answer scores nothing. The card uses one wave's answers, and suits "
        "households like those that it was fitted on.",
        page="scorecard",
    )
