"""The saved model, which classifies new households without refitting."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator

from hardship.dynamics.fitting.blocks import softmax
from hardship.dynamics.fitting.histories import Histories, joined
from hardship.dynamics.fitting.likelihood import Answers
from hardship.dynamics.options import DynamicsScoreOptions
from hardship.dynamics.reading.cells import narrowed
from hardship.dynamics.reading.covariates import Predictors, Profiles
from hardship.dynamics.reading.grid import Grid, lay_out, read_grid, with_indicators
from hardship.dynamics.reading.items import Item, read_items
from hardship.dynamics.reading.waves import read_waves
from hardship.dynamics.scorecard import Card
from hardship.dynamics.sections.scored import scored_section
from hardship.dynamics.tabulating.classify import household_rows
from hardship.errors import InputError, listing
from hardship.learning.encoding import Encoder
from hardship.learning.features import read_features
from hardship.publish.model import SavedModel
from hardship.publish.output import Output, Usage
from hardship.publish.result import Scores
from hardship.rules.apply import source_columns
from hardship.rules.model import Rules
from hardship.tables import Table, as_table

if TYPE_CHECKING:
    from hardship.dynamics.group import GroupModel

Probability = Annotated[float, Field(ge=0, le=1)]


class Part(BaseModel):
    """The initial or the transition probabilities."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    values: list[list[list[FiniteFloat]]]
    """[from][to][step]; with an encoder, logit coefficients [from][to][constant, terms, later steps]."""
    encoder: Encoder | None = None

    @property
    def steps(self) -> int:
        return len(self.values[0][0]) - (len(self.encoder.terms) if self.encoder else 0)

    def table(
        self, steps: np.ndarray, profiles: Profiles | None, index: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities, and the column that each household takes in each of the `steps`."""
        values = np.array(self.values)
        if self.encoder is None or profiles is None or not len(steps):
            return values, np.broadcast_to(steps[:, None], index.shape)
        terms, route = Predictors(self.encoder, profiles.features, index).profiles(
            np.arange(index.shape[1]), steps
        )
        return softmax(values[:, :, : len(terms)] @ terms), route


class Model(SavedModel):
    kind: Literal["dynamics"] = "dynamics"
    format: Literal[1] = 1
    id: str | None
    time: str | None
    order: tuple[str, ...]
    """The `--waves` that it was fitted with."""
    waves: list[str] = Field(min_length=1)
    observed: list[bool]
    steps: list[Annotated[int, Field(ge=0)]]
    """The transition matrix of each step between waves."""
    items: list[Item] = Field(min_length=1)
    rules: Rules | None
    deprived: list[bool] = Field(min_length=2)
    shares: list[Probability]
    """The states' shares for a file that names no wave."""
    initial: Part
    transition: Part
    response: list[list[list[Probability]]]
    """[state][answer][item]."""
    weights: list[list[FiniteFloat]]
    """The scorecard: [answer][item], and last the points for no answer."""
    threshold: FiniteFloat

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        states, answers = len(self.deprived), max(len(item.answers) for item in self.items)
        shapes = [
            (np.shape(self.response), (states, answers, len(self.items))),
            (np.shape(self.weights), (answers + 1, len(self.items))),
            (
                (*np.shape(self.initial.values)[:2], *np.shape(self.transition.values)[:2]),
                (1, states, states, states),
            ),
            (
                (len(self.shares), len(self.steps) + 1, len(self.observed)),
                (states, len(self.waves), len(self.waves)),
            ),
            *((len(item.values or "01"), len(item.answers)) for item in self.items),
        ]
        if any(found != wanted for found, wanted in shapes) or (
            self.initial.steps,
            self.transition.steps,
        ) != (1, max(self.steps, default=-1) + 1):
            raise ValueError("its tables do not fit its states, items and waves")
        tables = [
            self.response,
            [np.c_[self.shares]],
            *(p.values for p in (self.initial, self.transition) if not p.encoder),
        ]
        if not all(np.allclose(np.sum(table, 1), 1) and (np.array(table) >= 0).all() for table in tables):
            raise ValueError("its probabilities do not add up to 1")
        if len(set(self.waves)) < len(self.waves) or not (self.observed[0] and self.observed[-1]):
            raise ValueError("its waves must differ, and the first and the last be observed")
        encoders = [part.encoder for part in (self.initial, self.transition) if part.encoder]
        kinds = {(column.name, column.kind) for encoder in encoders for column in encoder.columns}
        if len(kinds) > len(dict(kinds)) or any(encoder.standardise for encoder in encoders):
            raise ValueError("its covariates are not coded as fitting codes them")
        return self

    @classmethod
    def of(cls, model: "GroupModel") -> Self:
        fit, panel, options = model.fit, model.panel, model.options
        parts = [
            Part(values=fit.coefficients(part).tolist(), encoder=predictors.encoder)
            if predictors
            else Part(values=fit.point.tables[part].tolist())
            for part, predictors in enumerate((panel.initial, panel.transition))
        ]
        return cls(
            codes=panel.codes,
            id=options.id,
            time=panel.time,
            order=options.waves,
            waves=panel.waves.labels,
            observed=panel.waves.observed.tolist(),
            steps=panel.waves.steps(options.transitions).tolist(),
            items=panel.items,
            rules=panel.rules,
            deprived=model.definitions.deprived.tolist(),
            shares=model.one_wave.shares.clip(0, 1).tolist(),
            initial=parts[0],
            transition=parts[1],
            response=fit.point.tables[2].tolist(),
            weights=model.card.weights.tolist(),
            threshold=model.card.threshold,
        )

    def _kinds(self) -> dict[str, Any]:
        encoders = filter(None, (self.initial.encoder, self.transition.encoder))
        return {column.name: column.kind for encoder in encoders for column in encoder.columns}

    def _open(self, source: Any, options: DynamicsScoreOptions) -> tuple[Table, Grid, str | None]:
        table = as_table(source, options, only_input=False)
        id, time = (
            given or (known if known and table.has(known) else None)
            for given, known in ((options.id, self.id), (options.time, self.time))
        )
        if time and not id:
            raise InputError(
                f"{table.source} has waves in column {time!r}. Name the households' column with --id."
            )
        options = options.model_copy(update={"id": id, "time": time})
        table = as_table(table, options, only_input=False)
        rules = self.rules.indicators.items() if self.rules else ()
        needed = [column for name, rule in rules for column in rule.column or (name,)] or [
            item.name for item in self.items
        ]
        if all(map(table.has, needed)) and options.layout != "wide":
            options = options.model_copy(update={"layout": "long"})
        elif not time:
            options = options.model_copy(update={"waves": options.waves or self.order})
        layout = lay_out(table, id, options, needed)
        table, time = layout.table, layout.time
        coded = source_columns(table, self.rules) if self.rules else table.match(needed)
        table = narrowed(table, coded, [layout.id, time, *filter(table.has, self._kinds())])
        grid = read_grid(table, layout.id, time, options.waves or self.order)
        return with_indicators(table, self.rules, grid.wave) if self.rules else table, grid, time

    def _on_own_waves(self, table: Table, grid: Grid, time: str, order: tuple[str, ...]) -> Grid:
        """The new rows on the model's grid of waves, extended to their last wave."""
        present = np.flatnonzero((grid.rows >= 0).any(1))
        own = np.flatnonzero(self.observed)
        names = [*(self.waves[t] for t in own), *(grid.labels[t] for t in present)]
        if set(names) <= set(self.waves):
            labels, places = self.waves, np.array([self.waves.index(name) for name in names])
        else:
            labels, places = read_waves(
                replace(table, stored=pl.DataFrame({time: names}), columns=[time]), time, order
            )
        if (places[: len(own)] != own).any():
            raise table.fault(
                time,
                f"has the waves {listing(names[len(own) :])}, which are not among or a whole number of "
                "steps after the "
                f"model's {listing(self.waves)}. Score one wave at a time without this column, or fit the "
                "model again.",
            )
        rows = np.full((places[len(own) :].max() + 1, len(grid.ids)), -1, np.int32)
        rows[places[len(own) :]] = grid.rows[present]
        return replace(grid, labels=labels[: len(rows)], rows=rows)

    def _profiles(self, table: Table, grid: Grid) -> Profiles | None:
        if not (kinds := self._kinds()):
            return None
        features = read_features(table, kinds)
        for encoder in filter(None, (self.initial.encoder, self.transition.encoder)):
            for column, rows in encoder.unseen(features).items():
                raise table.fault(
                    column,
                    f"has a category that the model has not seen, in {rows:,} rows. Recode it, or fit the "
                    "model again.",
                )
        return Profiles.of(features, grid)

    def apply(self, *sources: Any, options: DynamicsScoreOptions) -> Scores:
        table, grid, time = self._open(sources[0], options)
        _, answers = read_items(table, self.items, {})
        profiles, waves = None, None
        if time and self.steps:
            grid = self._on_own_waves(table, grid, time, options.waves or self.order)
            profiles = self._profiles(table, grid)
        elif len(grid.labels) > 1:
            raise InputError(
                f"{table.source} has several waves, but the model has no transitions. Score one wave at a "
                "time."
            )
        patterns, seen = grid.patterns(answers)
        if time and self.steps:
            # Past the model's last wave, its last transitions go on.
            steps = np.array(self.steps)[np.arange(len(seen) - 1).clip(max=len(self.steps) - 1)]
            index = profiles.index if profiles else seen
            initial, first = self.initial.table(np.zeros(1, np.intp), profiles, index[:1])
            transition, later = self.transition.table(steps, profiles, index[1:])
            chain, route = joined(initial, transition), np.concatenate([first, later + initial.shape[2]])
        else:
            chain, route = np.tile(np.c_[self.shares], (len(self.shares), 1, 1)), np.zeros((1, 1), np.intp)
        answered = seen.max(0) > 0
        usable = answered & (profiles.complete if profiles else True)
        histories = Histories.of(route, seen, np.ones(len(usable)), np.arange(len(usable)))
        lookups = chain, Answers.invariant(patterns).emission(np.array(self.response))
        waves = pl.Series(time, grid.labels) if time else None
        card = Card(np.array(self.weights), self.threshold)
        rows = household_rows(
            grid.ids, waves, histories, lookups, patterns, self.items, np.array(self.deprived), card
        )
        # Only the file's own rows are returned, and a household of which nothing is known gets no class.
        modelled = rows.columns[1 + bool(time) + 2 : -2]
        unknown = pl.Series(np.repeat(~usable, len(seen)))
        rows = rows.with_columns(pl.when(~unknown).then(rows[name]).alias(name) for name in modelled)
        rows = rows.filter(pl.Series(grid.rows.T.ravel() >= 0))
        left_out = {
            "with no answer in any wave": int((~answered).sum()),
            "with a covariate that is blank in every wave": int((answered & ~usable).sum()),
        }
        section = scored_section(rows[time] if time else None, rows[modelled[0]], rows[:, 1 + bool(time)] > 0)
        return Scores(
            Output(
                "Deprivation of new households",
                [section],
                Usage(int(usable.sum()), left_out, "households", table.skipped),
                rows=rows,
            ),
            options,
        )
