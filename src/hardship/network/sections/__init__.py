"""From a fitted network to the report's tables and sections."""

import polars as pl

from hardship.network.result import Network
from hardship.network.sections import (
    accuracy,
    centrality,
    checks,
    comparison,
    implied,
    prediction,
    structure,
    subgroups,
    temporal,
)
from hardship.publish import Output

TITLE = "Which problems come together?"


def _exact(network: Network) -> dict[str, pl.DataFrame]:
    """For private/: the tables that share/ gets only in a coarser form."""
    tables = {}
    if network.prediction is not None:
        tables["mean_predictability"] = prediction.mean_scores(network.prediction)[0]
    if network.removal is not None:
        totals = implied.what_if_totals(network, network.removal)
        tables["what_if"] = totals.sort("fewer", descending=True, nulls_last=True, maintain_order=True)
    if network.candidates is not None:
        tables["problem_counts_unbanded"] = checks.problem_counts(network)
    return tables


def output(network: Network) -> Output:
    sections = [structure.graph(network), structure.prevalence(network), structure.communities(network)]
    if network.comparison is not None:
        sections += comparison.sections(network, network.comparison)
    if network.search is not None:
        sections.append(subgroups.section(network, network.search))
    if network.temporal is not None:
        sections.append(temporal.section(network, network.temporal))
    if network.replicates is not None:
        sections.append(accuracy.intervals(network, network.replicates))
    sections.append(centrality.centrality(network))
    if network.replicates is not None:
        sections.append(accuracy.differences(network, network.replicates))
    if network.dropping is not None:
        sections.append(accuracy.stability(network, network.dropping))
    if network.prediction is not None:
        sections.append(prediction.predictability(network, network.prediction))
        sections.append(prediction.screening(network, network.prediction))
    if network.removal is not None:
        sections += [implied.what_if(network, network.removal), implied.bridges(network)]
    if network.candidates is not None:
        sections += [checks.choice(network, network.candidates), checks.fit(network)]
    return Output(TITLE, sections, network.coding.usage, model=network.model, private_tables=_exact(network))
