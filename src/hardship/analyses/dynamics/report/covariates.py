"""What goes with falling in and getting out."""

from functools import partial
from typing import Any

import polars as pl

from hardship import charts
from hardship.analyses.dynamics.report.cells import Cells
from hardship.analyses.dynamics.report.common import EVERYONE
from hardship.analyses.dynamics.result import Dynamics
from hardship.analyses.dynamics.tabulating import chain as chain_tables
from hardship.analyses.dynamics.tabulating.chances import chances
from hardship.disclosure.guards import Estimate, Named, Private, Public
from hardship.language import say, tr, trn
from hardship.report.facts import Finding
from hardship.report.output import Figure, Section, Sheet, Tables
from hardship.report.text import TOO_FEW, quoted, sentences
from hardship.sample.groups import ALL
from hardship.survey.significance import LEVEL

OUTCOMES = {
    "entry": tr("Falling in"),
    "exit": tr("Getting out"),
    "first": tr("Deprived at first"),
    "deprived": tr("Deprived"),
}
SIDES = {"yes": tr("yes"), "no": tr("no"), "high": tr("above average"), "low": tr("below average")}
_CHANCES = ["chance", "chance_against", "gap", "gap_se", "gap_low", "gap_high", "p_value"]
_NUMBERS = ["odds_ratio", "ci_low", "ci_high", "p_value", "coefficient", "se", "se_model"]
_SHOWN = EVERYONE & pl.col("covariate").is_not_null()


def _sides(row: dict[str, Any]) -> tuple[str, str]:
    """As in 'Tenure: Tenant' and 'Owner'."""
    value, against = (
        row[side] if row["kind"] == "category" else say(SIDES[row[side]]) for side in ("value", "against")
    )
    return f"{row['label']}: {value}", against


def _gaps(result: Dynamics, tables: Tables) -> pl.DataFrame:
    """By outcome, the clear gaps first and each from the widest down. Moves lead where they are explained."""
    table = tables["chances"].filter((pl.col("outcome") != "first") | (result.panel.transition is None))
    table = table.with_columns(is_clear=(pl.col("p_value") * pl.len() < LEVEL).fill_null(False))
    return table.sort(
        ~pl.col("is_clear").any().over("outcome"),
        "outcome",
        ~pl.col("is_clear"),
        -pl.col("gap").abs(),
        nulls_last=True,
        maintain_order=True,
    )


def _gap_sentence(row: dict[str, Any]) -> str:
    value, against = _sides(row)
    places = {"value": quoted([value]), "against": quoted([against])}
    places |= {"chance": row["chance"], "other": row["chance_against"]}
    match row["outcome"]:
        case "deprived":
            return tr(
                "The chance of being deprived is {chance:.1~%} for {value} and {other:.1~%} for {against}.",
                **places,
            )
        case "entry":
            return tr(
                "The chance of falling in is {chance:.1~%} for {value} and {other:.1~%} for {against}.",
                **places,
            )
        case "exit":
            return tr(
                "The chance of getting out is {chance:.1~%} for {value} and {other:.1~%} for {against}.",
                **places,
            )
    return tr(
        "The chance of being deprived at first is {chance:.1~%} for {value} and {other:.1~%} for {against}.",
        **places,
    )


def _finding(result: Dynamics, tables: Tables) -> Finding:
    gaps = _gaps(result, tables)
    if not gaps["gap"].count():
        return TOO_FEW
    widest = gaps.filter("is_clear").unique("outcome", keep="first", maintain_order=True).to_dicts()
    said = [*map(_gap_sentence, widest)]
    if widest:
        said.append(
            trn(
                "That gap holds with other things being equal, and is more than chance can explain.",
                "Those gaps hold with other things being equal, and are more than chance can explain.",
                len(widest),
            )
        )
    else:
        said.append(
            tr("Other things being equal, none of the traits that are shown clearly makes a difference.")
        )
    if withheld := gaps["gap"].null_count():
        said.append(trn("{n} comparison is withheld.", "{n:,} comparisons are withheld.", withheld))
    if widest and result.panel.transition and result.pooled.definitions.is_uneven:
        said.append(tr("These chances are for a shorter time than lay between some interviews."))
    return said


def _draw_gaps(result: Dynamics, tables: Tables) -> charts.Chart | None:
    gaps = _gaps(result, tables)
    names = [tr("{value}, against {against}", value=a, against=b) for a, b in map(_sides, gaps.to_dicts())]
    data = gaps.with_columns(
        pl.col("gap", "gap_low", "gap_high") * 100,
        pl.col("outcome").replace({code: say(name) for code, name in OUTCOMES.items()}),
        label=pl.Series(list(map(str, names)), dtype=pl.String),
    )
    title = tr("Gap in the chance, in percentage points")
    looks: dict[str, Any] = {"spec": "+.1~f", "low": "gap_low", "high": "gap_high", "series": "outcome"}
    return charts.bars(data, "label", "gap", title, dots=True, reference=0, **looks)


def _draw_odds(tables: Tables) -> charts.Chart | None:
    ends = pl.col("ci_low", "ci_high").clip(1e-3, 1e3)
    data = tables["odds_ratios"].filter(_SHOWN).with_columns(ends)
    looks: dict[str, Any] = {"low": "ci_low", "high": "ci_high", "series": "outcome"}
    return charts.bars(data, "label", "odds_ratio", "Odds ratio", log=True, reference=1, **looks)


def _rare(result: Dynamics) -> pl.DataFrame:
    """The rates of too few. With the shares, the other moves of the same step would give them back."""
    fewest = pl.min_horizontal("part", pl.col("whole") - pl.col("part"))
    return result.rates.filter(pl.col("whole") > 0, fewest < result.options.min_households)


def _few_movers(result: Dynamics, found: pl.DataFrame) -> pl.Expr:
    """The odds ratios, constants and steps that would give back a chance that rests on too few."""
    least, group, covariate = result.options.min_households, pl.col("group"), pl.col("covariate")
    thin = []
    for row in found.filter(pl.col("fewest") < least).to_dicts():
        level = pl.col("label").str.contains(f"{row['value']} (" * (row["kind"] == "category"), literal=True)
        # The constant is the odds of the reference category, which may be the thin one.
        terms = (covariate == row["covariate"]) & level | (pl.col("term") == chain_tables.CONSTANT)
        block = pl.col("from_state").is_not_null() == (row["outcome"] in ("entry", "exit"))
        thin.append((group == row["group"]) & block & terms)
    rare = _rare(result).filter(measure="transition")["group"].to_list()
    thin.append(covariate.is_null() & pl.col("from_state").is_not_null() & group.is_in(rare))
    return pl.any_horizontal(thin).fill_null(False)


def _chances_sheet(found: pl.DataFrame, cells: Cells) -> Sheet:
    moves = ["entry", "exit"]
    is_rare = _rare(cells.result).filter(EVERYONE, pl.col("measure").is_in(moves), wave=ALL).height > 0
    return Sheet(
        "chances",
        tr("Chances at two values of each trait, other things being equal"),
        found.filter(group=ALL),
        [
            Named("named"),
            Estimate(_CHANCES, "fewest"),
            Estimate(_CHANCES, 0.0, where=pl.col("outcome").is_in(moves) & is_rare),
            cells.spare(_CHANCES),
            Private(["named", "fewest"]),
        ],
        show={
            "Outcome": "{outcome}",
            "Covariate": "{label}",
            "Values": "{value} / {against}",
            "Chances": "{chance:.1%} / {chance_against:.1%}",
            "Gap": "{gap:+.1%}",
            "95% interval": "{gap_low:+.1%} to {gap_high:+.1%}",
        },
    )


def _detail(tables: Tables) -> str:
    known = tables["odds_ratios"].filter(_SHOWN).drop_nulls(["odds_ratio", "se"])
    if known.is_empty():
        return "No odds ratio can be shown."
    clear = known.filter(pl.col("p_value") * known.height < LEVEL)
    clear = clear.sort((pl.col("coefficient") / pl.col("se")).abs(), descending=True)
    said = [
        f"{row['outcome']}: the clearest link is with {row['label']}, "
        f"at {row['odds_ratio']:.3g} times the odds."
        for row in clear.unique("outcome", keep="first", maintain_order=True).head(3).to_dicts()
    ]
    return sentences(*said) or "No covariate is clearly linked to deprivation."


def section(result: Dynamics, cells: Cells) -> Section | None:
    if not (result.panel.initial or result.panel.transition):
        return None
    found = result.by_model(chances)
    sheet = Sheet(
        "odds_ratios",
        tr("Odds ratios"),
        result.by_model(chain_tables.odds_ratios),
        [
            Named("households"),
            Estimate(_NUMBERS, "households"),
            Estimate(_NUMBERS, 0.0, where=_few_movers(result, found)),
            cells.spare(_NUMBERS),
            Private(["households"]),
            Public(["from_state", "state", "per"]),
        ],
        show={
            "Outcome": "{outcome}",
            "Covariate": "{label}",
            "Odds ratio": "{odds_ratio:.2f}",
            "95% interval": "{ci_low:.2f} to {ci_high:.2f}",
        },
        shown_rows=_SHOWN,
    )
    caption = tr("How far the chances differ, other things being equal. The lines are 95% intervals.")
    technical = "Odds ratios with 95% intervals. Right of the line, the outcome is likelier."
    return Section(
        tr("What goes with falling in and getting out?")
        if result.panel.transition
        else tr("What goes with being deprived?"),
        partial(_finding, result),
        figures=[
            Figure("chances", caption, partial(_draw_gaps, result)),
            Figure("odds_ratios", technical, _draw_odds, is_technical=True),
        ],
        sheets=[_chances_sheet(found, cells), sheet],
        detail=_detail,
        method="Odds are of a move against staying, or of a first state against the least deprived, per "
        "unit of the covariate and with the others held fixed. They show association, not cause. A move "
        "uses the covariates of the wave that it leads to; a blank takes the latest known "
        "value. A dash marks an effect that the data cannot determine. A chance is the model's for "
        "one step, averaged over all who could make the move as if they had that value. A number is compared "
        "at its means above and below its average. A gap is called clear after Bonferroni's correction.",
    )
