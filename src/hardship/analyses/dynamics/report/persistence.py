"""Who stays deprived."""

from functools import partial

import polars as pl

from hardship import charts
from hardship.analyses.dynamics.inference.rates import SPELLS
from hardship.analyses.dynamics.report.cells import Cells
from hardship.analyses.dynamics.report.common import (
    EVERYONE,
    MOST_SERIES,
    beyond_groups,
    group_names,
    interval,
    not_followed,
    pick,
    unit,
    with_gaps,
    with_group,
)
from hardship.analyses.dynamics.report.groups import Leader
from hardship.analyses.dynamics.report.sheets import SHARE, rate_sheet
from hardship.analyses.dynamics.result import Dynamics
from hardship.charts.style import GREY, ORANGE, RED
from hardship.language import estimate, say, tr, trn
from hardship.report.facts import Finding
from hardship.report.output import Figure, Section, Tables
from hardship.report.text import quoted, ranked

NAMES = {
    "persistent": tr("Lastingly deprived"),
    "sometimes": tr("Deprived at times"),
    "never": tr("Never deprived"),
}


def _followed(result: Dynamics) -> list[str]:
    """Everyone and the groups, if some of them took part in every wave."""
    return result.rates.filter(pl.col("whole") > 0, measure=SPELLS[0])["group"].to_list()


def _by_group(result: Dynamics, table: pl.DataFrame) -> list[str]:
    groups = len(_followed(result)) - 1
    if groups < 2:
        return []
    leader = Leader.of(group_names(result, table.filter(measure="persistent")), groups)
    if leader is None:
        return [tr("The figures of the groups are withheld.")]
    places = {"group": quoted([leader.group]), "share": leader.share[0]}
    return [
        tr(
            "Lasting deprivation is most common in {group}, at {share:.1~%}, which is clearly above average.",
            **places,
        )
        if leader.above_everyone or leader.above_next
        else tr("No group clearly stands out as worse off."),
        trn(
            "The figure of {n} group is withheld, and could be higher.",
            "The figures of {n:,} groups are withheld, and could be higher.",
            leader.withheld,
        )
        if leader.withheld
        else "",
    ]


def _finding(result: Dynamics, tables: Tables) -> Finding:
    table, waves = tables["persistence"], int(result.panel.spell_waves.sum())
    if not _followed(result):
        return tr(
            "Too few were followed through all {count} interviews, so the data cannot say.", count=waves
        )
    lasting, least = interval(table, measure="persistent"), result.pooled.definitions.persistent
    never, sometimes = (pick(table, "estimate", measure=name) for name in SPELLS[:2])
    places = {"share": estimate(*lasting), "least": least, "count": waves}
    if lasting[0] is None:
        said = [tr("The share that is lastingly deprived is withheld.")]
    elif least == waves:
        said = [tr("{share} of {units} were lastingly deprived: at every interview.", **places)]
    else:
        said = [
            tr(
                "{share} of {units} were lastingly deprived: at {least} or more of the {count} interviews.",
                **places,
            )
        ]
    if never is not None and sometimes is not None:
        said.append(
            tr(
                "Another {sometimes:.1~%} were deprived at times, and {never:.1~%} never.",
                sometimes=sometimes,
                never=never,
            )
        )
    elif never is not None:
        said.append(tr("{never:.1~%} were never deprived.", never=never))
    if (result.panel.spell_waves & ~result.panel.full).any():
        said.append(tr("This rests on the few who were interviewed again."))
    return [*said, not_followed(result), *_by_group(result, table)]


def _draw(result: Dynamics, tables: Tables) -> charts.Chart | None:
    table, title = tables["persistence"], tr("Share of {units}")
    if not result.panel.groups:
        names = pl.col("measure").replace({code: say(name) for code, name in NAMES.items()})
        data = table.reverse().with_columns(names)
        return charts.bars(data, "measure", "estimate", title, spec=".1~%", low="ci_low", high="ci_high")
    data = with_gaps(result, table, "measure").filter(pl.col("group").is_in(_followed(result)))
    if data.is_empty():
        return None
    data = ranked(data.pivot("measure", index="group", values="estimate"), "persistent")
    data = group_names(result, data.sort(~EVERYONE, maintain_order=True))
    return charts.stacked(data, "group", NAMES, title, colours=(RED, ORANGE, GREY))


def section(result: Dynamics, cells: Cells) -> Section | None:
    if len(result.panel.waves) == 1:
        return None
    has_few_groups = len(result.panel.groups) < MOST_SERIES
    sheet = rate_sheet(
        "persistence",
        tr("{Units} by how often they were deprived"),
        cells,
        list(SPELLS),
        ["measure"],
        show=with_group(result, {"Deprived": "{measure}"} | SHARE),
        shown_rows=EVERYONE | has_few_groups | (pl.col("measure") == SPELLS[-1]),
    )
    return Section(
        tr("Who stays deprived?"),
        partial(_finding, result),
        figures=[Figure("persistence", tr("How often {units} were deprived."), partial(_draw, result))],
        sheets=[sheet],
        detail=lambda tables: beyond_groups(result, tables["persistence"], "measure"),
        method=f"Every path that a {unit(result)} may have taken counts by its probability, so doubtful "
        "cases are shared out rather than rounded."
        + " Only those who count in every full wave count here; --waves chooses fewer waves."
        * bool(not_followed(result)),
    )
