"""Whether the groups' networks differ, and where."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtri

from hardship.analyses.network.compare.comparison import Comparison
from hardship.analyses.network.compare.score import p_values
from hardship.analyses.network.estimation.selection import false_discovery_rates
from hardship.analyses.network.report.common import MEASURE_NAMES, by_item, strength_evidence
from hardship.analyses.network.report.differences import (
    JOINT_LEVEL,
    SHOWN,
    differing_pairs,
    edge_differences,
    edge_guards,
    given_the_picking,
)
from hardship.analyses.network.report.drawing import TOGETHER
from hardship.analyses.network.report.groups import group_networks, group_prevalence, with_group
from hardship.analyses.network.result import Network
from hardship.errors import plural
from hardship.language import tr
from hardship.report import Estimate, Named, Rows, Section, Sheet, Tables
from hardship.report.text import TOO_FEW, joined, p_text

_LEVEL, _MOST_NAMED = 0.05, 6
_SCORE = (
    "The test asks whether the problems' links differ, and lets each group have prevalences of its "
    "own. The structure is judged by the edge that differs most, against {count:,} replicates of a wild "
    "bootstrap that keeps PSUs and repeated households whole. A strength is judged by a common shift of its "
    "edges, each counting by how well it is known. No shrinkage enters, so groups of any size can be "
    "compared."
)
_METHODS = {
    "trait": f"{_SCORE} Being poorer can by itself change odds ratios; only what goes beyond that counts.",
    "score": _SCORE,
    "permutation": "The rows were shuffled between the groups {count:,} times, with PSUs and repeated "
    "households kept whole, and both networks were fitted again each time, as in R's NetworkComparisonTest. "
    "This tests whether the groups are alike in everything: different prevalences alone can make it reject.",
}


def _with_discoveries(data: pl.DataFrame, rate: float) -> pl.DataFrame:
    adjusted = pl.Series("p_adjusted", false_discovery_rates(data["p"].to_numpy()), nan_to_null=True)
    return data.with_columns(adjusted, differs=(adjusted <= rate).fill_null(False))


def _households(comparison: Comparison[Network]) -> pl.Expr:
    """Per row, the households of its group, or of what a tested group is held against if they are fewer."""
    sizes = {group: found.responses.all_households for group, found in comparison.networks.items()}
    sizes |= {group: min(sizes[group], rest.all_households) for group, rest in comparison.rests.items()}
    return pl.col("group").replace_strict(sizes, return_dtype=pl.Float64)


def _strength_evidence(comparison: Comparison[Network]) -> np.ndarray:
    return np.min([strength_evidence(found) for found in comparison.networks.values()], axis=0)


def edge_sheet(network: Network, comparison: Comparison[Network]) -> Sheet:
    frames = {
        group: edge_differences(
            network.coding, found.edges, comparison.networks[group].responses, comparison.rests[group]
        )
        for group, found in comparison.differences.items()
    }
    edges, shown = _with_discoveries(with_group(frames), network.options.fdr), dict(SHOWN)
    tested = max(edges["p"].count(), 1)
    passed = network.options.fdr * max(int(edges["differs"].sum()), 1) / tested
    if network.options.test == "permutation":
        del shown["95% interval"]
    return Sheet(
        "group_edge_tests",
        tr("Each link, compared between the groups"),
        given_the_picking(edges, -ndtri(passed / 2), -ndtri(JOINT_LEVEL / tested / 2)),
        edge_guards(_households(comparison)),
        show={"Group": "{group}", **shown, "Adjusted p": "{p_adjusted:.3f}"},
        shown_rows=pl.col("differs"),
        order=[pl.col("p")],
        words={"together": TOGETHER},
    )


def _centrality_sheet(network: Network, comparison: Comparison[Network]) -> Sheet:
    frames, evidence = {}, []
    for group, found in comparison.differences.items():
        frames[group] = pl.concat(
            by_item(network.coding, difference=tests.difference, se=tests.se, z=tests.z, p=tests.p).select(
                pl.lit(MEASURE_NAMES[measure]).alias("measure"), pl.all()
            )
            for measure, tests in found.centralities.items()
        )
        rarer = np.minimum(comparison.networks[group].responses.rarer, comparison.rests[group].rarer)
        if network.options.test == "permutation":
            # These are differences between sums of the groups' own edges, withheld or not.
            rarer = np.minimum(rarer, _strength_evidence(comparison))
        evidence += [rarer] * len(found.centralities)
    figures = ["difference", "se", "z", "p", "p_adjusted", "differs"]
    change = "Shift in log odds ratio per edge" if network.options.test != "permutation" else "Difference"
    return Sheet(
        "group_centrality_tests",
        tr("Each problem’s centrality, compared between the groups"),
        _with_discoveries(with_group(frames), network.options.fdr),
        [Named(_households(comparison)), Estimate(figures, np.concatenate(evidence))],
        show={
            "Group": "{group}",
            "Problem": "{label}",
            "Measure": "{measure}",
            change: "{difference:+.2f}",
            "Adjusted p": "{p_adjusted:.3f}",
        },
        shown_rows=pl.col("differs"),
        # Where all of an item's edges are positive, its two tests are equal but for rounding.
        order=[pl.col("p").round_sig_figs(6)],
        most_rows=20,
    )


def _test_sheet(network: Network, comparison: Comparison[Network], edges: pl.DataFrame) -> Sheet:
    groups, found = list(comparison.differences), list(comparison.differences.values())
    structure = np.array([part.structure for part in found])
    replicates = np.array([part.replicates for part in found]).T
    p, strength_p = p_values(structure, replicates), np.array([part.strength.p[0] for part in found])
    # Score statistics share their scale and their replicates; the permutations of two groups do not.
    is_score = network.options.test != "permutation"
    adjusted = p_values(structure, replicates.max(axis=1)[:, None]) if is_score else false_discovery_rates(p)
    figures = {
        "structure": structure,
        "structure_p": p,
        "structure_p_adjusted": adjusted,
        "strength_difference": [part.strength.difference[0] for part in found],
        "strength_p": strength_p,
        "strength_p_adjusted": false_discovery_rates(strength_p),
        "edges_tested": [int(np.isfinite(part.edges.p).sum()) for part in found],
        "edges_untested": [int(np.isnan(part.edges.p).sum()) for part in found],
        "edges_differing": [int(edges.filter(group=group)["differs"].sum()) for group in groups],
    }
    against = next(iter(comparison.networks)) if len(groups) == 1 else "the other groups"
    households = _households(comparison)
    return Sheet(
        "group_tests",
        tr("Tests of whether the groups’ links differ"),
        pl.DataFrame({"group": groups, "against": against, **figures}).fill_nan(None),
        [
            Named(households),
            Estimate(list(figures), households),
            Estimate(
                ["strength_difference"], households if is_score else _strength_evidence(comparison).min()
            ),
        ],
        show={
            "Group": "{group}",
            "Against": "{against}",
            "Structure: p": "{structure_p_adjusted:.3f}",
            "Global strength: p": "{strength_p_adjusted:.3f}",
            "Links that differ": "{edges_differing:,}",
        },
        order=[pl.col("structure_p"), -pl.col("structure")],
        words={"against": {"the other groups": tr("the other groups")}},
    )


def _sides(label: str, row: dict[str, Any], is_pair: bool) -> tuple[str, str]:
    return f"{label} = {row['group']}", f"{label} = {row['against']}" if is_pair else row["against"]


def _finding(label: str, is_pair: bool, tables: Tables) -> str:
    tests = tables["group_tests"]
    if tests.is_empty():
        return TOO_FEW
    if not tests["edges_tested"].sum():
        return f"The groups of {label} cannot be compared: no two problems vary in both."
    rows = tests.to_dicts()
    standing = [
        row
        for row in rows
        if row["edges_differing"]
        or min(row["structure_p_adjusted"], row["strength_p_adjusted"] or 1) <= _LEVEL
    ]
    overall = rows[0]["structure_p_adjusted"]
    lines = [
        f"The problems are linked differently in the groups of {label} ({p_text(overall)})."
        if overall <= _LEVEL
        else f"The test finds no clear difference between the groups of {label} "
        f"({p_text(overall)}). That does not show their networks to be equal."
    ]
    for row in standing[:_MOST_NAMED]:
        group, against = _sides(label, row, is_pair)
        count, differing = (
            row["edges_differing"],
            tables["group_edge_tests"].filter("differs", group=row["group"]),
        )
        text = f"{group}, against {against}: "
        text += (
            f"{plural(count, 'link')} differ{'s' * (count == 1)}."
            if count
            else "no one link clearly differs."
        )
        text += differing_pairs(differing)
        if withheld := count - len(differing):
            text += f" Withheld because few households are involved: {plural(withheld, 'link')}."
        if (p := row["strength_p_adjusted"]) is not None and p <= _LEVEL:
            way = "stronger" if row["strength_difference"] > 0 else "weaker"
            text += f" Taken together, its links are {way} ({p_text(p)})."
        lines.append(text)
    if untested := min(row["edges_untested"] for row in rows):
        lines.append(f"Not tested, because a group has too few cases or answers: {plural(untested, 'pair')}.")
    if len(standing) > 1:
        lines.append(
            "A group that stands out also makes the others differ from their rest, which includes it."
        )
    if len(standing) > _MOST_NAMED:
        lines.append(f"Also different: {joined(row['group'] for row in standing[_MOST_NAMED:])}.")
    return "\n".join(lines)


def _differences(network: Network, comparison: Comparison[Network]) -> Section:
    options, edges = network.options, edge_sheet(network, comparison)
    sides = comparison.label, len(comparison.networks) == 2
    return Section(
        "Do the groups' networks differ?",
        partial(_finding, *sides),
        sheets=[_test_sheet(network, comparison, edges.data), edges, _centrality_sheet(network, comparison)],
        is_technical=True,
        method=f"{_METHODS[options.test].format(count=options.permutations)} Among the edges said to differ, "
        f"and among the centralities, the false-discovery rate is held at {options.fdr * 100:g}% (Benjamini "
        "and Hochberg). An edge is named only if it is also clear, with an interval that excludes 1.",
        usage=comparison.usage,
    )


def sections(network: Network, comparison: Comparison[Network], rows: Rows) -> list[Section]:
    return [
        group_prevalence(network, comparison, rows),
        _differences(network, comparison),
        group_networks(network, comparison, rows),
    ]
