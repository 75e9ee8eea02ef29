"""What is said of each household, for private/."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from hardship.analyses.takeup.diffusion.seeding import Seeding, pass_rates
from hardship.analyses.takeup.diffusion.spread import Spread, likeliest_paths
from hardship.analyses.takeup.graph.centrality import Centrality
from hardship.analyses.takeup.options import AnyOptions
from hardship.analyses.takeup.predictor import MODELS
from hardship.analyses.takeup.profiles import Profile
from hardship.analyses.takeup.reading.villages import Villages
from hardship.learning.evaluation import Ranking


def approach(
    columns: Mapping[str, np.ndarray],
    model: str,
    known: np.ndarray,
    options: AnyOptions,
    household: np.ndarray | None = None,
) -> np.ndarray:
    """Who passes the threshold that the budget, the costs or else the training villages' crossover sets."""
    probability = columns[model]
    if isinstance(options.budget, float):
        # Households whose outcome is known must not use up the budget of those still to be approached.
        flagged = np.zeros(len(known), bool)
        for rows in (known, ~known):
            homes = None if household is None else household[rows]
            flagged[rows] = Ranking(probability[rows], None, options.seed, homes).selected(options.budget)
        return flagged
    if options.costs:
        return probability >= options.costs.threshold
    return probability >= columns[f"{model}_threshold"]


@dataclass(frozen=True, eq=False)
class Predictions:
    """What fitting and scoring both find, in the network's order."""

    villages: Villages
    centrality: Centrality
    columns: dict[str, np.ndarray]
    spreads: list[Spread]
    """Each village's spread model, fitted without it; none if that part was left out."""
    seeding: Seeding | None
    typical: list[Profile]
    """What sets those to tell first apart."""
    candidates: np.ndarray
    """Who may be approached or told first. A fit looks back, and so takes everyone."""
    listed: np.ndarray | None = None
    """Those whom a saved model's budget selects."""

    def approached(self, options: AnyOptions) -> np.ndarray:
        if self.listed is not None:
            return self.listed
        known, household = self.villages.known, self.villages.sample.household
        return approach(self.columns, "p_full", known, options, household) & self.candidates

    def rows(self, options: AnyOptions) -> pl.DataFrame:
        villages, columns = self.villages, self.columns
        whole = {"joined": villages.outcome} | ({"fold": columns["fold"]} if "fold" in columns else {})
        rows: dict[str, Any] = {
            name: pl.Series(values, nan_to_null=True).cast(pl.Int32) for name, values in whole.items()
        }
        rows |= {model: columns[model] for model in MODELS}
        rows["approach"] = self.approached(options).astype(np.int8)
        if self.seeding:
            rows["tell_first"] = pl.Series(self.seeding.order).replace(0, None)
        rest = {
            name: values for name, values in columns.items() if name not in rows and "threshold" not in name
        }
        return villages.sample.rows(rows | rest)

    def _paths(self) -> pl.DataFrame:
        network = self.villages.network
        paths = likeliest_paths(network, network.leader, pass_rates(self.spreads))
        # The row number -1, for nobody, picks the null at the end.
        ids = self.villages.ids.extend_constant(None, 1)
        columns = {name: ids.gather(paths[name]) for name in ("hears_from", "first_told")}
        columns["steps"] = pl.Series(paths["steps"], nan_to_null=True).cast(pl.Int32)
        return self.villages.sample.rows(paths | columns)

    def _by_village(self) -> pl.DataFrame:
        groups, known = self.villages.groups, self.villages.known
        columns = {
            "village": groups.codes,
            "joined": self.villages.outcome,
            "predicted": self.columns["p_ica"],
        }
        return (
            pl.DataFrame(columns | {"known": known}, nan_to_null=True)
            .group_by("village", maintain_order=True)
            .agg(
                pl.len().alias("rows"),
                pl.sum("known"),
                pl.mean("joined").alias("take_up"),
                pl.mean("predicted"),
            )
            .with_columns(village=pl.Series(groups.labels))
        )

    def private_tables(self) -> dict[str, pl.DataFrame]:
        centrality, errors = self.centrality, {}
        if centrality.sampled.any():
            errors = {"closeness_se": centrality.closeness_se, "betweenness_se": centrality.betweenness_se}
        tables = {
            "centrality": self.villages.sample.rows(centrality.columns | errors),
            "villages": self._by_village(),
        }
        if self.spreads and self.villages.network.leader.any():
            tables["paths"] = self._paths()
        return tables
