"""The saved take-up model, and its use in new villages."""

from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from hardship.analyses.model import SavedModel
from hardship.analyses.takeup.diffusion.seeding import plan_seeding
from hardship.analyses.takeup.diffusion.spread import Diffusion, Spread
from hardship.analyses.takeup.features import Covariates
from hardship.analyses.takeup.graph.centrality import measure_centrality
from hardship.analyses.takeup.options import TakeupScoreOptions
from hardship.analyses.takeup.predictor import LARGE, Predictor
from hardship.analyses.takeup.profiles import typical_traits
from hardship.analyses.takeup.reading.villages import Villages, read_villages
from hardship.analyses.takeup.reasons import Reasons
from hardship.analyses.takeup.rows import Predictions
from hardship.analyses.takeup.scores import TakeupScores
from hardship.errors import InputError, listing
from hardship.tables import Table, as_table
from hardship.tables.spelling import code_option, fold

Role = Literal["group", "leader", "target", "relation"]
_IMPLAUSIBLE = 1e-4


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had one column each for the id and the household, and no test of spread."""
    stored = {name: value for name, value in stored.items() if name != "spread_beats_average"}
    columns = dict(stored["columns"])
    keys = {role: list(filter(None, [columns.pop(role, None)])) for role in ("id", "household")}
    return stored | keys | {"columns": columns}


def _refuse_roll_of_joiners(villages: Villages, column: str, base_rate: float) -> None:
    """Among neighbours who all said yes, every chance is too high, whatever a blank means."""
    groups, table = villages.groups, villages.sample.table
    joined, declined, unknown = (
        villages.sample.households(marked[:, None], groups.codes, len(groups.values)).ravel()
        for marked in (villages.outcome == 1, villages.outcome == 0, ~villages.known)
    )
    where = ""
    if declined.any():
        # A village may have begun with a few yeses, or be keen: with half the usual refusals, say.
        is_roll = (declined == 0) & (unknown > 0) & (((1 + base_rate) / 2) ** joined < _IMPLAUSIBLE)
        if not is_roll.any():
            return
        where = f" in the villages {listing(np.array(groups.values)[is_roll].tolist())}"
    elif not (joined.any() and unknown.any()):
        return
    raise table.fault(
        column,
        f"marks joiners but nobody who declined{where}, which would make the others' chances too high. Mark "
        "those who declined with 0, and leave blank only those who have yet to choose. Or, to rank all who "
        f"have not joined, add --no {code_option(column, 'blank')}.",
    )


class Model(SavedModel):
    kind: str = "takeup"
    format: int = 2
    migrations: ClassVar = {1: _from_format_1}

    id: tuple[str, ...] = Field(min_length=1)
    household: tuple[str, ...]
    columns: dict[Role, str | None]
    ends: tuple[str, ...]
    one_network: bool
    pivots: int = Field(ge=8)
    predictor: Predictor
    spread: Spread | None

    def _named(self, table: Table, options: TakeupScoreOptions) -> TakeupScoreOptions:
        """The options with the model's columns filled in. A new village may lack outcomes and leaders."""
        names: dict[str, Any] = {
            name: getattr(options, name) or getattr(self, name) for name in ("id", "ends")
        }
        if options.unit != "households":
            names["household"] = options.household or self.household
        for role, name in self.columns.items():
            if (
                name
                and getattr(options, role) is None
                and (table.has(name) or role not in ("target", "leader"))
            ):
                names[role] = name
        if not self.predictor.relations:
            # The model learned from ties of equal strength, whatever the new file says of them.
            names["relation"] = ""
        return options.model_copy(update=names)

    def apply(self, *sources: Any, options: TakeupScoreOptions) -> TakeupScores:
        if len(sources) != 2:
            raise InputError("A take-up model scores households and their ties: model.score(nodes, edges).")
        return self._score(*sources, options=options)

    def _read(self, table: Table, edges: Any, options: TakeupScoreOptions) -> tuple[Villages, Covariates]:
        if options.tell and not self.spread:
            raise InputError(
                "--tell needs a model of how word spreads. Fit the model again with --skip none."
            )
        names = [column.name for column in self.predictor.encoder.columns]
        villages = read_villages(
            as_table(table, options),
            edges,
            options,
            one_network=self.one_network,
            traits=list(filter(table.has, names)),
        )
        if options.target:
            _refuse_roll_of_joiners(villages, table.find(options.target), self.predictor.base_rate)
        network, relations = villages.network, self.predictor.relations
        traits = self.predictor.encoder.read(villages.sample.table)
        if relations and not {*map(fold, relations)} & {*map(fold, network.relations)}:
            raise InputError(
                f"The model weighs the relations {listing(relations)}, and the ties have none of "
                "them. Name their column with --relation, or fit the model again with --relation ''."
            )
        centrality = measure_centrality(network, pivots=self.pivots, seed=options.seed, jobs=options.workers)
        return villages, Covariates(network, centrality, traits, relations)

    def _score(self, table: Table, edges: Any, options: TakeupScoreOptions) -> TakeupScores:
        options, predictor, spread = self._named(table, options), self.predictor, self.spread
        villages, covariates = self._read(table, edges, options)
        network, design = villages.network, covariates.design(predictor.encoder)
        columns = predictor.predict(predictor.inference(covariates.exposure, design), villages.outcome)
        spreads, seeding, typical = [], None, []
        if spread and (len(network) <= LARGE or options.tell):
            spreads, willing = (
                [spread] * len(network.sizes),
                spread.willing(predictor.willing(design), network.degree),
            )
            joined = Diffusion(network, spread.pass_rate, spread.periods, None).joined(spread, willing)
            columns |= {"p_willing": willing, "p_spread": joined[-1]}
            seeding = plan_seeding(villages, villages.candidates, willing, spreads, spread.periods, options)
            if villages.known.all():
                seeding = replace(seeding, joiners=seeding.joiners.clear())
            typical = typical_traits(
                seeding.order > 0,
                villages.candidates,
                predictor.encoder,
                covariates.traits,
                villages.sample.design,
            )
        households = Predictions(
            villages, covariates.centrality, columns, spreads, seeding, typical, villages.candidates
        )
        unseen, with_leaders = predictor.encoder.unseen(covariates.traits), bool(self.columns.get("leader"))
        reasons = Reasons(predictor, covariates, design, columns)
        return TakeupScores(options, households, unseen, predictor.relations, with_leaders, reasons)
