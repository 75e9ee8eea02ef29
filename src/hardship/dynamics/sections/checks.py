"""Whether the model can be trusted: invariance, the number of states and the search."""

from typing import Any

import polars as pl

from hardship.dynamics.group import GroupModel
from hardship.dynamics.inference.selection import criteria
from hardship.dynamics.result import FITTED, Dynamics, ragged
from hardship.dynamics.sections.common import in_group, in_words, p_text, pick
from hardship.dynamics.tabulating.invariance import DIFFERS
from hardship.errors import plural
from hardship.publish import charts
from hardship.publish.guards import Estimate, Named, Private, Public, Size
from hardship.publish.output import Figure, Section, Sheet, Tables

_FIT = ["loglik", "aic", "bic", "design_effect", "aic_design", "bic_design", "entropy"]


def _penalty_sheets(result: Dynamics) -> list[Sheet]:
    shifts, strengths = result.penalty
    return [
        Sheet(
            "invariance_shifts",
            "The shifts that the penalty keeps: the odds of the answer in the same state, against the "
            "largest group or the first wave",
            shifts,
            [Named("households"), Estimate(["shift", "odds_ratio"], "households"), Private(["households"])],
            show={
                "Item": "{label}",
                "Answer": "{answer}",
                "Group": "{group}",
                "Wave": "{wave}",
                "State": "{state}",
                "Odds ratio": "{odds_ratio:.2f}",
            }
            if shifts.height
            else {},
        ),
        Sheet(
            "invariance_penalty",
            "The strengths of the penalty that were compared",
            strengths,
            [Estimate(strengths.columns, result.pooled.fit.sample.units)],
        ),
    ]


def invariance(result: Dynamics) -> Section | None:
    title, panel = "Does an answer mean the same everywhere?", result.panel
    if result.options.invariance == "none" or max(len(panel.groups), len(panel.waves)) == 1:
        return None
    if isinstance(reason := result.checked, str):
        return Section(title, lambda _: f"This could not be checked: {reason}.")
    numbers = ["verdict", "gap", "statistic", "df", "p_value", "p_adjusted"]
    tests = Sheet(
        "invariance",
        "Tests that an item is answered alike in the same state",
        result.invariance(),
        [Estimate(numbers, "households"), Private(["households"])],
        show={
            "Item": "{label}",
            "Across": "{across}s",
            "Widest gap": "{gap:.1%}",
            "Adjusted p": "{p_adjusted:.3f}",
            "Verdict": "{verdict}",
        },
    )
    penalised = result.options.invariance == "all"

    def finding(tables: Tables) -> str:
        known = tables["invariance"].drop_nulls("p_value")
        if known.is_empty():
            return "There are too few answers to tell whether the items mean the same everywhere."
        sentences = []
        for across in known["across"].unique(maintain_order=True):
            differing = known.filter(across=across, verdict=DIFFERS).sort("p_value")["label"].to_list()
            sentences.append(
                f"Households in the same state answer differently from {across} to {across} on "
                f"{in_words(differing)}, so compare {across}s with care."
                if differing
                else f"No item is clearly answered differently from {across} to {across}."
            )
        if penalised:
            kept = tables["invariance_shifts"]["label"].unique(maintain_order=True).to_list()
            sentences.append(
                f"The penalised model keeps shifts for {in_words(kept)}."
                if kept
                else "The penalised model shows no shift."
            )
        return " ".join(sentences)

    def draw(tables: Tables) -> object:
        data = tables["invariance"].with_columns(across=pl.lit("Between ") + pl.col("across") + "s")
        return charts.bars(
            data,
            "label",
            "gap",
            "Widest gap in the chance of an answer, in the same state",
            format=".0%",
            series="across",
        )

    return Section(
        title,
        finding,
        figures=[
            Figure(
                "invariance",
                "How far apart the groups or waves are on each item. Small gaps arise by chance.",
                draw,
            )
        ],
        sheets=[tests, *(_penalty_sheets(result) if penalised else [])],
        method="Each group has its own shares and moves in every wave, so being poorer does not count as "
        "answering differently. The score tests allow for "
        "the sample design and, by Holm's method, for their number: where nothing differs, any alarm has a "
        "chance of at most 5%. The clearest case is "
        "set free before the rest are tested again."
        + " The penalty drops a shift, or makes it the same in all states or waves; its strength has the "
        "lowest design-corrected BIC." * penalised,
    )


def _groups_sheet(result: Dynamics) -> Sheet:
    panel = result.panel
    sizes = [panel.design.units[panel.members(group)].sum() for group in range(len(panel.groups))]
    rows: list[dict[str, Any]] = []
    for (label, model), size in zip(result.groups.items(), sizes, strict=True):
        row = {
            "group": label,
            "households": int(size),
            "status": FITTED if isinstance(model, GroupModel) else model,
        }
        if isinstance(model, GroupModel):
            fit = model.fit
            row |= {
                "loglik": fit.loglik,
                "parameters": fit.likelihood.parameters,
                **criteria(model.inference),
            }
            row |= {"starts": fit.starts, "starts_at_best": fit.starts_at_best}
        rows.append(row)
    data = ragged(rows)
    return Sheet(
        "group_fits",
        "The groups' own models",
        data,
        [Size(["households"], "households", in_group(result)), Estimate(data.columns[3:], "households")],
        show={"Group": "{group}", "Households": "{households:,}", "Model": "{status}"}
        | ({"Starts at the best fit": "{starts_at_best} of {starts}"} if data.width > 3 else {}),
    )


def choice(result: Dynamics) -> Section:
    options, units, compared = result.options, result.pooled.fit.sample.units, len(result.candidates) > 1
    sheets = [
        Sheet(
            "fit",
            "Fit of each number of states",
            result.fit,
            [
                Estimate(_FIT, units),
                Public(["states", "parameters", "starts", "starts_at_best", "iterations", "chosen"]),
            ],
            show={
                "States": "{states}",
                "Model": "{status}",
                "Log-likelihood": "{loglik:,.0f}",
                "AIC": "{aic:,.0f}",
                "BIC": "{bic:,.0f}",
            }
            | ({} if result.panel.design.is_simple else {"Corrected BIC": "{bic_design:,.0f}"})
            | {"Entropy": "{entropy:.2f}", "Starts at the best fit": "{starts_at_best} of {starts}"},
        )
    ]
    if options.bootstrap:
        guards = [Estimate(["ratio", "p_value"], units), Public(["states", "against", "replicates"])]
        show = {
            "States": "{states}",
            "Against": "{against}",
            "Corrected likelihood ratio": "{ratio:,.1f}",
            "p": "{p_value:.3f}",
        }
        sheets.append(
            Sheet(
                "bootstrap",
                "Bootstrap likelihood-ratio tests",
                result.bootstrap(options.bootstrap),
                guards,
                show=show,
            )
        )
    if options.by:
        sheets.append(_groups_sheet(result))

    def finding(tables: Tables) -> str:
        fit = tables["fit"].filter("chosen").row(0, named=True)
        states = plural(fit["states"], "state")
        sentences = [
            f"Of the numbers tried, the data support {states} best."
            if compared
            else f"The model has {states}, as asked."
        ]
        if fit["states"] == 1:
            sentences.append("With one state, no household is set apart as deprived.")
        elif fit["starts_at_best"] == 1:
            sentences.append(
                f"Only 1 of {plural(fit['starts'], 'start')} reached this fit, so a better one may exist: "
                "raise --starts."
            )
        else:
            sentences.append(f"{fit['starts_at_best']} of {fit['starts']} starts reached this fit.")
        if fit["entropy"] is not None and fit["entropy"] < 0.6:
            sentences.append("The states overlap much, so the class of a single household is uncertain.")
        if (
            options.bootstrap
            and (p_value := pick(tables["bootstrap"], "p_value", states=fit["states"])) is not None
        ):
            sentences.append(f"Against one state fewer, the bootstrap test gives {p_text(p_value)}.")
        return " ".join(sentences)

    def draw(tables: Tables) -> object:
        data = tables["fit"].select(
            pl.col("states").cast(pl.String), excess=pl.col("bic_design") - pl.col("bic_design").min()
        )
        return charts.lines(data, "states", "excess", "States", "BIC above the lowest", y_format=",.0f")

    return Section(
        "How many states are there?",
        finding,
        figures=[Figure("states", "Design-corrected BIC by number of states. Lower is better.", draw)]
        * compared,
        sheets=sheets,
        method="Weights and clustering make plain BIC favour too many states, so the choice counts each "
        "parameter at the design effect. "
        "Entropy runs from 0, where the answers say nothing of a household's state, to 1, where they leave "
        "no doubt.",
    )
