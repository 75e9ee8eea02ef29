"""The saved take-up model, and its use in new villages."""

from typing import Any, Literal

import numpy as np
from pydantic import Field
from threadpoolctl import threadpool_limits

from hardship.errors import InputError, listing
from hardship.publish.model import SavedModel
from hardship.publish.output import Output
from hardship.publish.result import Scores
from hardship.tables import Table, as_table
from hardship.tables.spelling import fold
from hardship.takeup.actions import tell_first
from hardship.takeup.centrality import measure_centrality
from hardship.takeup.features import Surroundings
from hardship.takeup.options import TakeupScoreOptions
from hardship.takeup.predictor import LARGE, Predictor
from hardship.takeup.spread import Hearing, Spread
from hardship.takeup.village_sections import (
    forecast_section,
    household_rows,
    network_section,
    private_tables,
    usage,
)
from hardship.takeup.villages import read_villages
from hardship.takeup.word_sections import telling_section

Role = Literal["id", "group", "leader", "target", "household"]


class Model(SavedModel):
    kind: str = "takeup"
    format: int = 1

    columns: dict[Role, str | None]
    one_network: bool
    pivots: int = Field(ge=8)
    predictor: Predictor
    spread: Spread | None

    def _named(self, table: Table, options: TakeupScoreOptions) -> TakeupScoreOptions:
        """The options with the model's columns filled in. A new village may lack outcomes and leaders."""
        names: dict[str, str] = {
            role: name
            for role, name in self.columns.items()
            if name
            and getattr(options, role) is None
            and (table.has(name) or role not in ("target", "leader"))
        }
        if not (options.id or names.get("id")):
            raise InputError("The saved model names no id column. Give one with --id.")
        return options.model_copy(update=names)

    def apply(self, *sources: Any, options: TakeupScoreOptions) -> Scores:
        if len(sources) != 2:
            raise InputError("A take-up model scores households and their ties: model.score(nodes, edges).")
        with threadpool_limits(1, "blas"):
            return self._score(*sources, options=options)

    def _score(self, nodes: Any, edges: Any, options: TakeupScoreOptions) -> Scores:
        table = as_table(nodes, options, only_input=False)
        options, predictor = self._named(table, options), self.predictor
        villages = read_villages(as_table(table, options), edges, options, one_network=self.one_network)
        network, traits = villages.network, predictor.encoder.read(villages.table)
        if predictor.relations and not {*map(fold, predictor.relations)} & {*map(fold, network.relations)}:
            raise InputError(
                f"The model weighs the relations {listing(predictor.relations)}, and the ties have none of "
                "them. Name their column with --relation, or fit the model again with --relation ''."
            )
        if options.tell and not self.spread:
            raise InputError(
                "--tell needs a model of how word spreads. Fit the model again with --skip none."
            )
        centrality = measure_centrality(network, pivots=self.pivots, seed=options.seed, jobs=options.workers)
        around = Surroundings(network, centrality, traits, predictor.relations)
        design = around.design(predictor.encoder)
        columns = predictor.predict(predictor.inference(around, design), villages.outcome)
        spreads, telling = [], None
        if self.spread and (len(network) <= LARGE or options.tell):
            spread, willingness = self.spread, predictor.willing(design)
            hearing, spreads = (
                Hearing(network, spread.pass_rate, spread.periods, None),
                [spread] * len(network.sizes),
            )
            columns["p_willing"] = spread.willing(willingness)
            columns["p_spread"] = hearing.at_the_end(hearing.joined(spread, willingness))
            telling = tell_first(villages, columns["p_willing"], spreads, spread.periods, options)
        unseen = {
            f"households with a category of {name!r} that the model has not seen": count
            for name, count in predictor.encoder.unseen(traits).items()
        }
        leaderless = bool(self.columns.get("leader")) and not np.any(network.leader)
        sections = [
            forecast_section(villages, columns, options, leaderless),
            *([telling_section(telling, self.spread)] if telling and self.spread else []),
            network_section(villages, centrality, unseen),
        ]
        output = Output(
            "Who will take up support?",
            sections,
            usage(villages),
            rows=household_rows(villages, columns, telling, options),
            private_tables=private_tables(villages, centrality, spreads, telling),
            private_files=telling.pictures if telling else {},
        )
        return Scores(output, options)
