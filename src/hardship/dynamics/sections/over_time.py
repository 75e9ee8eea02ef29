"""How many are deprived, who moves, who stays, and what goes with it."""

import polars as pl

from hardship.dynamics.result import Dynamics
from hardship.dynamics.sections import figures
from hardship.dynamics.sections.common import (
    EVERYONE,
    INTERVAL,
    counted,
    few_groups,
    in_words,
    pick,
    state_names,
    with_group,
)
from hardship.dynamics.tabulating import chain as chain_tables
from hardship.dynamics.tabulating.rates import SPELLS
from hardship.publish import charts
from hardship.publish.guards import ALL, Estimate, Named, Private, Public
from hardship.publish.output import Figure, Section, Sheet, Tables, say

_SHARE = {"Share": "{estimate:.1%}", "95% interval": "{ci_low:.1%} to {ci_high:.1%}"}
_STATE = pl.col("state").cast(pl.String)


def _recent(labels: list[str]) -> pl.Expr:
    """A long panel's tables print their latest waves."""
    return pl.col("wave").is_in([*labels[-figures.MOST_FLOW_STEPS :], ALL])


def _rates(result: Dynamics, measures: list[str], *keys: str) -> pl.DataFrame:
    return result.rates.filter(pl.col("measure").is_in(measures)).select(
        "group", *keys, *INTERVAL, "part", "whole"
    )


def deprivation(result: Dynamics) -> Section:
    waves, options = result.panel.waves, result.options
    first, last = waves.labels[0], waves.labels[-1]
    show = with_group(result, {"Wave": "{wave}"} if len(waves) > 1 else {})
    sheets = [
        Sheet(
            "deprivation",
            "Households that are deprived",
            _rates(result, ["deprived"], "wave"),
            counted(INTERVAL, pl.format("answered in {}", "wave"), "deprived"),
            show=show | _SHARE,
            shown_rows=_recent(waves.labels),
        )
    ]
    if result.states > 2:
        guards = counted(INTERVAL, pl.format("in a state in {}", "wave"), _STATE, ["state"])
        data = _rates(result, ["state"], "wave", "state")
        sheets.append(
            Sheet(
                "states",
                "Households in each state",
                data,
                guards,
                show=show | {"State": "{state}"} | _SHARE,
                shown_rows=EVERYONE & _recent(waves.labels),
            )
        )

    def finding(tables: Tables) -> str:
        now, then = (pick(tables["deprivation"], "estimate", wave=wave) for wave in (last, first))
        if now is None:
            return "The share of households that are deprived is withheld."
        if len(waves) == 1:
            return f"{now:.1%} of households are deprived."
        return f"In wave {last}, {now:.1%} of households were deprived" + (
            f", against {then:.1%} in wave {first}." if then is not None else "."
        )

    def draw(tables: Tables) -> object:
        data, series = tables["deprivation"], "group" if options.by else None
        if len(waves) == 1:
            return charts.bars(
                data, "group", "estimate", "Deprived", format=".0%", low="ci_low", high="ci_high"
            )
        return charts.lines(
            few_groups(data),
            "wave",
            "estimate",
            "Wave",
            "Deprived",
            y_format=".0%",
            low="ci_low",
            high="ci_high",
            series=series,
        )

    deprived = [str(k + 1) for k in range(result.states) if result.pooled.definitions.deprived[k]]
    return Section(
        "How many are deprived?",
        finding,
        figures=[Figure("deprivation", "Share of households that are deprived, with 95% intervals.", draw)],
        sheets=sheets,
        method=f"A latent Markov model sorts households into {result.states} states, from least to most "
        "deprived, by their "
        f"answers in all waves; no cut-off is set by hand. Deprived means state {' or '.join(deprived)}. A "
        "household "
        "counts in every wave, also where it gave no answer, on the assumption that its other answers "
        "explain why not."
        + f" Each group of {options.by} has a model of its own, so its states need not mean quite the same."
        * bool(options.by)
        + f" A household counts with its {options.wave_weight} positive weight."
        * bool(options.weight and len(waves) > 1),
    )


def moves(result: Dynamics) -> Section | None:
    waves, names = result.panel.waves, state_names(result)
    if len(waves) == 1:
        return None
    turnover = Sheet(
        "entry_exit",
        "Entry among those not deprived, and exit among the deprived, per step",
        _rates(result, ["entry", "exit"], "measure", "wave"),
        counted(INTERVAL, pl.format("open to {} over {}", "measure", "wave"), "moved"),
        show=with_group(result, {"Rate": "{measure}", "Step": "{wave}"} | _SHARE),
        shown_rows=(EVERYONE & _recent(waves.spans(result.options.transitions))) | (pl.col("wave") == ALL),
    )
    transitions = Sheet(
        "transitions",
        "The chance of each state, given the state one step before",
        _rates(result, ["transition"], "wave", "from_state", "state"),
        counted(
            INTERVAL,
            pl.format("in state {} before {}", "from_state", "wave"),
            _STATE,
            ["from_state", "state"],
        ),
    )
    flows = Sheet(
        "flows",
        "Share of all households that make each move",
        _rates(result, ["flow"], "from_wave", "wave", "from_state", "state"),
        counted(
            INTERVAL,
            pl.format("followed to {}", "wave"),
            pl.format("{} to {}", "from_state", "state"),
            ["from_state", "state"],
        ),
    )
    empty = [label for label, observed in zip(waves.labels, waves.observed, strict=True) if not observed]

    def finding(tables: Tables) -> str:
        entry, leaving = (
            pick(tables["entry_exit"], "estimate", measure=m, wave=ALL) for m in ("entry", "exit")
        )
        if entry is None and leaving is None:
            return "The rates of entry and exit are withheld."
        text = (
            f"From one wave to the next, {entry:.1%} of the households that were not deprived fell in. "
            if entry is not None
            else ""
        )
        return (text + (f"Of the deprived, {leaving:.1%} got out." if leaving is not None else "")).strip()

    return Section(
        "Who falls in, and who gets out?",
        finding,
        figures=[
            Figure(
                "flows",
                "Households by state in each wave. A ribbon is as wide as the share that takes it; darker "
                "ribbons change state."
                + f" The last {figures.MOST_FLOW_STEPS} steps are shown."
                * (len(waves) > figures.MOST_FLOW_STEPS + 1),
                lambda tables: figures.flows(tables["flows"].filter(EVERYONE), names),
            )
        ],
        sheets=[turnover, transitions, flows],
        method="These are changes of state, net of chance changes in single answers. "
        + (
            "They may differ from step to step."
            if result.options.transitions == "free"
            else "They are taken to be the same in every step."
        )
        + (
            f" Nobody was observed in {in_words(empty)}: the steps on either side share one rate, which is "
            "per step."
            if empty
            else ""
        ),
    )


def persistence(result: Dynamics) -> Section | None:
    waves, least = int(result.panel.waves.observed.sum()), result.pooled.definitions.persistent
    if waves == 1:
        return None
    sheet = Sheet(
        "persistence",
        "Households by the number of waves in which they were deprived",
        _rates(result, list(SPELLS), "measure"),
        counted(INTERVAL, pl.lit("over all waves"), pl.col("measure")),
        show=with_group(result, {"Deprived": "{measure}"} | _SHARE),
    )

    def finding(tables: Tables) -> str:
        never, sometimes, persistent = (
            pick(tables["persistence"], "estimate", measure=name) for name in SPELLS
        )
        return (
            f"Persistently deprived, in at least {least} of {waves} waves: {say(persistent, '.1%')} of "
            "households. "
            f"Deprived in fewer waves: {say(sometimes, '.1%')}. Never deprived: {say(never, '.1%')}."
        )

    def draw(tables: Tables) -> object:
        series = "group" if result.options.by else None
        return charts.bars(
            few_groups(tables["persistence"]),
            "measure",
            "estimate",
            "Share of households",
            format=".0%",
            low="ci_low",
            high="ci_high",
            series=series,
        )

    return Section(
        "Who stays deprived?",
        finding,
        figures=[
            Figure(
                "persistence",
                "Households never, sometimes and persistently deprived, with 95% intervals.",
                draw,
            )
        ],
        sheets=[sheet],
        method="Every path that a household may have taken counts by its probability, so doubtful cases are "
        "shared out rather than rounded.",
    )


def covariates(result: Dynamics) -> Section | None:
    if not (result.panel.initial or result.panel.transition):
        return None
    numbers = ["odds_ratio", "ci_low", "ci_high", "p_value", "coefficient", "se", "se_model"]
    shown = EVERYONE & pl.col("covariate").is_not_null()
    sheet = Sheet(
        "odds_ratios",
        "Odds ratios",
        result.by_group(chain_tables.odds_ratios),
        [
            Named("households"),
            Estimate(numbers, "households"),
            Private(["households"]),
            Public(["from_state", "state", "per"]),
        ],
        show={
            "Outcome": "{outcome}",
            "Covariate": "{label}",
            "Odds ratio": "{odds_ratio:.2f}",
            "95% interval": "{ci_low:.2f} to {ci_high:.2f}",
        },
        shown_rows=shown,
    )

    def finding(tables: Tables) -> str:
        known = tables["odds_ratios"].filter(shown).drop_nulls(["odds_ratio", "se"])
        clear = known.filter(pl.col("p_value") * known.height < 0.05).sort(
            -(pl.col("coefficient") / pl.col("se")).abs()
        )
        sentences = [
            f"{row['outcome']}: the clearest link is with {row['label']}, at {row['odds_ratio']:.3g} times "
            "the odds."
            for row in clear.unique("outcome", keep="first", maintain_order=True).head(3).to_dicts()
        ]
        return " ".join(sentences) or (
            "No covariate is clearly linked to deprivation."
            if known.height
            else "No odds ratio can be shown."
        )

    return Section(
        "What goes with falling in and getting out?",
        finding,
        figures=[
            Figure(
                "odds_ratios",
                "Odds ratios with 95% intervals. Right of the line, the outcome is likelier.",
                lambda tables: figures.odds_ratios(tables["odds_ratios"].filter(shown)),
            )
        ],
        sheets=[sheet],
        method="Odds are of a move against staying, or of a first state against the least deprived, per "
        "unit of the covariate "
        "and with the others held fixed. They show association, not cause. A move uses the covariates of "
        "the wave that it leads to; "
        "a blank takes the household's latest known value. A dash marks an effect that the data cannot "
        "determine.",
    )
