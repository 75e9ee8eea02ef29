"""Whether the model fails some groups more than others."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import polars as pl

from hardship import charts
from hardship.analyses.risk.disparities import clear_gaps, underrated
from hardship.analyses.risk.evaluation import Record
from hardship.analyses.risk.report.cells import Tested
from hardship.analyses.risk.report.common import (
    MOST_TOLD,
    figure_each,
    outcome_column,
    outcome_format,
    setting,
    targets,
    with_interval,
)
from hardship.analyses.risk.result import Risk
from hardship.analyses.risk.targets import Target
from hardship.analyses.risk.validation import MODEL
from hardship.disclosure.guards import Guard
from hardship.errors import plural
from hardship.language import say, tr, trn
from hardship.report import (
    BREAKDOWN,
    Estimate,
    Private,
    Public,
    Section,
    Sheet,
    Tables,
)
from hardship.report.sheets import interval_cell
from hardship.report.text import quoted, ranked, sentences
from hardship.sample.groups import Grouping, group_name, pooling_note

_RATES = {"selection": "Selected", "false_alarm": "Selected, of those not in need"}
_MOST_IN_ORDER = 10


def _by_group(result: Risk, audits: Sequence[Grouping], budgets: Sequence[float]) -> pl.DataFrame:
    return result.stacked(
        lambda evaluation: chain(*(evaluation.fairness(audit, budgets) for audit in audits))
    )


def exact_tables(result: Risk) -> dict[str, pl.DataFrame]:
    """For private/, with every group apart."""
    if not result.audits:
        return {}
    exact = _by_group(result, result.audits, result.options.all_budgets)
    return {"fairness": exact.filter(budget=result.options.budget), "fairness_by_budget": exact}


def _widest_gap(data: pl.DataFrame, exact: pl.DataFrame, rate: str) -> tuple[Record, Record] | None:
    """Two groups that are shown and clearly differ: the one with the higher rate, and the other."""
    shown = {(row["audit"], row["group"]): row for row in data.drop_nulls(rate).to_dicts()}
    pairs = [
        (shown[audit, high], shown[audit, low])
        for audit, high, low in sorted(clear_gaps(exact, rate))
        if (audit, high) in shown and (audit, low) in shown
    ]
    return max(pairs, key=lambda pair: pair[0][rate] - pair[1][rate], default=None)


def _name(row: Record) -> str:
    return f"{row['audit_label']}: {say(group_name(row['group']))}"


def _underrated(data: pl.DataFrame, exact: pl.DataFrame, target: Target) -> list[str]:
    clear = underrated(exact, target.sign)
    return [
        _name(row) for row in data.drop_nulls("excess").to_dicts() if (row["audit"], row["group"]) in clear
    ]


def _differences(tables: Tables, exact: pl.DataFrame, target: Target) -> Iterator[str]:
    """What tests show to be unequal. Selection and false alarms follow a group's need, so are no fault."""
    data, exact = (table.filter(target=target.name) for table in (tables["fairness"], exact))
    outcome = quoted([target.label])
    if pair := _widest_gap(data, exact, "miss"):
        yield tr(
            "For {outcome}, those in need are clearly missed more often in {group} ({high:.0%}) than in "
            "{other} ({low:.0%}).",
            outcome=outcome,
            group=quoted([_name(pair[0])]),
            high=pair[0]["miss"],
            other=quoted([_name(pair[1])]),
            low=pair[1]["miss"],
        )
    if names := _underrated(data, exact, target):
        yield tr(
            "For {outcome}, the predictions clearly underrate the risk in {groups}.",
            outcome=outcome,
            groups=quoted(names, 3),
        )


def _finding(among: Sequence[Target], exact: pl.DataFrame, tables: Tables) -> str:
    data = tables["fairness"]
    unequal = [(t, said) for t in among if (said := list(_differences(tables, exact, t)))]
    parts = [sentence for _, said in unequal[: MOST_TOLD - 1] for sentence in said]
    if rest := [target.label for target, _ in unequal[MOST_TOLD - 1 :]]:
        parts.append(tr("The appendix shows clear differences for {outcomes} too.", outcomes=quoted(rest)))
    if not data.drop_nulls("miss").select("target", "audit").is_duplicated().any():
        return sentences(*parts, tr("Too few figures can be shown to compare who is missed."))
    if not unequal:
        parts.append(
            tr(
                "No group shown is clearly missed more often than another, or has its risk clearly "
                "underrated. Smaller differences may go unnoticed."
            )
        )
    if unseen := data.filter(pl.col("miss").is_null()).n_unique(["audit", "group"]):
        parts.append(
            trn(
                "For {n} group, a share missed is withheld, and could be higher.",
                "For {n:,} groups, a share missed is withheld, and could be higher.",
                unseen,
            )
        )
    return sentences(*parts, tr("A group with more need is rightly selected more often."))


def _contrast(pair: tuple[Record, Record], rate: str, of: str) -> str:
    high, low = (f"“{row['audit_label']}: {row['group']}”" for row in pair)
    return f"{pair[0][rate]:.0%} of {of} in {high}, against {pair[1][rate]:.0%} in {low}."


def _fairness_sentence(tables: Tables, exact: pl.DataFrame, target: Target, noun: str) -> str:
    """The widest clear gaps in misses and in false alarms, and any group whose risk is clearly underrated."""
    data, exact = (table.filter(target=target.name) for table in (tables["fairness"], exact))
    sentence = f"For “{target.label}”, "
    if pair := _widest_gap(data, exact, "miss"):
        sentence += f"the model misses {_contrast(pair, 'miss', f'the {noun} in need')}"
    elif data.drop_nulls("miss")["audit"].is_duplicated().any():
        sentence += "no group shown is clearly missed more often than another."
    else:
        sentence += "the groups have too few cases to compare who is missed."
    if 0 < (unknown := data["miss"].null_count()) < len(data):
        sentence += f" How many are missed cannot be shown for {plural(unknown, 'group')}."
    if pair := _widest_gap(data, exact, "false_alarm"):
        sentence += f" It selects {_contrast(pair, 'false_alarm', f'the {noun} not in need')}"
    if names := _underrated(data, exact, target):
        sentence += f" It underrates the risk of {quoted(names)}."
    return sentence


def _named(data: pl.DataFrame, rate: str) -> pl.DataFrame:
    """Where not all groups fit in a chart, the highest rates must."""
    data = ranked(data, rate) if len(data) > _MOST_IN_ORDER else data
    return data.with_columns(name=pl.Series(list(map(_name, data.to_dicts())), dtype=pl.String))


def _missed_chart(data: pl.DataFrame, _: Target) -> charts.Chart | None:
    title = tr("Missed, of those in need")
    return charts.bars(
        _named(data, "miss"), "name", "miss", title, spec=".0%", low="miss_low", high="miss_high"
    )


def _missed_caption(target: Target) -> str:
    return tr("{outcome}: who is missed in each group, with 95% intervals.", outcome=target.label)


def _selected_chart(data: pl.DataFrame, _: Target) -> charts.Chart | None:
    data = _named(data, "selection")
    parts = ("rate", "low", "high")
    rows = pl.concat(
        data.select("name", of=pl.lit(title), **dict(zip(parts, with_interval(rate), strict=True)))
        for rate, title in _RATES.items()
    )
    return charts.bars(
        rows, "name", "rate", "Share", spec=".0%", low="low", high="high", series="of", dots=True
    )


def _guards(budget: float, tested: Tested) -> list[Guard]:
    group: dict[str, Any] = {"by": pl.col("audit"), "group": pl.col("group"), "rank": BREAKDOWN}
    top, reached, needless = (f"{mark} {MODEL} {budget}" for mark in ("top", "reached", "needless"))
    return [
        Public(["budget"]),
        *tested.cells(["rows"], **group),
        *tested.cells(with_interval("selection"), of=top, **group),
        *tested.cells(with_interval("miss"), of=reached, among="need", **group),
        *tested.cells(with_interval("false_alarm"), of=needless, among="spared", **group),
        *tested.outcome(["observed", *with_interval("excess")], f"error {MODEL}", **group),
        # A feature can tell the model who is in the group, and its mean prediction then nears the observed.
        *tested.cells(["predicted"], False, amounts=["value"], **group),
        Estimate(["predicted", *with_interval("excess")], n="n_households"),
        Private(["n_households", "freedom"]),
    ]


def fairness(result: Risk, tested: Tested) -> Section:
    title, among = tr("Is it fair between groups?"), targets(result)
    if not result.audits:
        unchecked = tr("That was not checked, as no groups were named to compare.")
        return Section(
            title, lambda _: unchecked, detail=lambda _: "Name the groups to compare with --audit."
        )
    audits, spec = tested.audits, outcome_format(result)
    data = _by_group(result, audits, [result.options.budget])
    noun = result.inputs.sample.noun
    show = outcome_column(result) | {
        "Group": "{audit_label}: {group}",
        "Rows": "{rows:,}",
        "Selected": interval_cell("selection", ".0%"),
        "Missed": interval_cell("miss", ".0%"),
        "False alarms": interval_cell("false_alarm", ".0%"),
        "Observed": f"{{observed:{spec}}}",
        "Predicted less observed": interval_cell("excess", "+z,.3f" if "g" in spec else f"+z{spec}"),
    }
    sheet = Sheet(
        "fairness",
        tr("Errors by group, when the top {budget} are selected", budget=setting(result.options.budget)),
        data,
        _guards(result.options.budget, tested),
        show=show,
    )
    exact = {"fairness": data}
    first = next((target for target in among if any(_differences(exact, data, target))), among[0])
    caption = "who is selected in each group, with 95% intervals."
    return Section(
        title,
        partial(_finding, among, data),
        figures=[
            *figure_each(among, "fairness", _missed_caption, _missed_chart, first),
            *figure_each(among, "fairness", caption, _selected_chart, name="selection"),
        ],
        sheets=[sheet],
        detail=lambda tables: " ".join(_fairness_sentence(tables, data, target, noun) for target in among),
        method="The audit columns are not features, though other features may stand in for them. “Missed” "
        f"is the share of a group's {noun} in need that are not selected, and “false alarms” the share "
        "of the others that are. Where groups differ in need, no imperfect model can make both equal and "
        "also be right on average for each group, so which gap matters most is a choice of policy. A gap is "
        "named only if it is more than chance, allowing for the number of groups. A number "
        "with many values is cut into bands. private/ has these rates for every group and budget."
        + pooling_note(data["group"].to_list()),
    )
