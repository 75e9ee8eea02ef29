"""The saved model, and scoring new rows with it."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
import polars as pl
from pydantic import Field, model_validator

from hardship.analyses.card import PIECE, CardScores, Totals, add_up, count_households, no_card
from hardship.analyses.model import SavedModel
from hardship.analyses.result import Scores
from hardship.analyses.risk.columns import row_ids
from hardship.analyses.risk.drift import Profile
from hardship.analyses.risk.learners.predictors import Predictor, predict
from hardship.analyses.risk.learners.stored import Stored
from hardship.analyses.risk.levels import Levels
from hardship.analyses.risk.listing import ranked_by
from hardship.analyses.risk.options import RiskScoreOptions
from hardship.analyses.risk.priority import Homes, SavedHomes, priority
from hardship.analyses.risk.reasons import explain, reason_columns
from hardship.compute.threads import single_threaded
from hardship.errors import InputError, listing
from hardship.learning.card.card import Card
from hardship.learning.card.reading import with_dont_know
from hardship.learning.encoding import read_as
from hardship.lists.priority import Priority
from hardship.options import ScoreOptions
from hardship.sample.keys import with_keys
from hardship.sample.usage import Usage
from hardship.tables import Table


class SavedTarget(Stored):
    name: str
    label: str
    binary: bool
    sign: Literal[1, -1]
    predictor: Predictor
    drivers: list[int] | None = None
    """The positions of the features that may be given as reasons. None, in older models, allows all."""
    line: str | None = None
    """The --line of a means test, whose predictions are chances of being below it."""
    card: Card | None = None
    """None in the models of earlier releases, and where no question predicts better than chance."""
    by_persons: bool = False
    """Whether households rank by their chance times their size."""
    levels: Levels | None = None


def _with_lists_of_keys(stored: dict[str, Any]) -> dict[str, Any]:
    return stored | {"id": [] if stored["id"] is None else [stored["id"]]}


@dataclass(frozen=True, repr=False)
class RiskScores(Scores):
    """A saved model's predictions for new rows, and how far each feature has drifted."""

    options: ScoreOptions
    rows: pl.DataFrame
    drift: pl.DataFrame
    usage: Usage
    households: int
    ranking: Priority
    report: ClassVar[str] = "risk.report.drift:output"

    def priority(self) -> Priority:
        return self.ranking


class Model(SavedModel):
    kind: Literal["risk"] = "risk"
    format: Literal[2] = 2
    migrations: ClassVar = {1: _with_lists_of_keys}
    id: list[str]
    household: list[str] = Field(default_factory=list)
    time: str | None = None
    features: list[Profile] = Field(min_length=1)
    needed: list[int] = Field(min_length=1)
    """The positions of the features that it was fitted on: an expert's list may have left out others."""
    targets: list[SavedTarget] = Field(min_length=1)
    homes: SavedHomes | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        used = np.concatenate([target.predictor.columns for target in self.targets])
        known = set(self.needed) <= set(range(len(self.features))) and np.isin(used, self.needed).all()
        names = {feature.name for feature in self.features}
        if not known or len(names) < len(self.features) or len(set(self.needed)) < len(self.needed):
            raise ValueError("it uses features that it does not define")
        if any(target.card and not target.card.curve for target in self.targets):
            raise ValueError("its card predicts nothing")
        if any(target.card and target.card.least_answers for target in self.targets):
            raise ValueError("its card leaves rows without a total")
        return self

    def read(self, table: Table) -> np.ndarray:
        """The values (features, rows), coded as in training."""
        needed = [self.features[position] for position in self.needed]
        usual = {one.name: one.edges[len(one.edges) // 2] for one in needed if one.edges}
        read = read_as(table, [one.feature for one in needed], usual, np.float32)
        values = np.full((len(self.features), len(table)), np.nan, np.float32)
        values[self.needed] = read.values.T
        return values

    def predictions(self, values: np.ndarray) -> dict[str, np.ndarray]:
        with single_threaded():
            return {t.name: predict(t.predictor, values, np.arange(values.shape[1])) for t in self.targets}

    def _roles(self, table: Table, options: ScoreOptions) -> tuple[list[str], list[str], str | None]:
        """The columns of ids, households and periods; by default those of the fit."""
        ids, household = (
            table.match(given or (saved if all(map(table.has, saved)) else ()))
            for given, saved in ((options.id, self.id), (options.household, self.household))
        )
        is_timed = self.time and table.has(self.time) and (ids or household)
        return ids, household, table.find(self.time) if self.time and is_timed else None

    def _keys(self, table: Table, options: ScoreOptions) -> tuple[pl.DataFrame, int]:
        """The columns that open rows.csv, and the number of households."""
        ids, household, time = self._roles(table, options)
        keyed = replace(table, options=options.model_copy(update={"id": ids, "household": household}))
        keys = row_ids(keyed, ids, household, time)
        return keys, count_households(keys[household or ids]) if household or ids else len(keys)

    def _homes(self, table: Table, options: ScoreOptions) -> Homes | None:
        household = options.household or self.household or options.id or self.id
        if options.unit == "households":
            household = self._roles(table, options)[1]
        return self.homes.read(table, household, self.time) if self.homes else None

    def _ranking(self, target: SavedTarget, table: Table, options: ScoreOptions) -> Priority:
        keys = self._roles(table, options)
        return ranked_by("priority", target.label, target.binary, *keys, by_persons=target.by_persons)

    def _chosen(self, patterns: tuple[str, ...]) -> list[SavedTarget]:
        names = Table("The model's list of targets", [one.name for one in self.targets], pl.DataFrame())
        return [target for target in self.targets if target.name in names.match(patterns)]

    def _card_rows(
        self, target: SavedTarget, totals: Totals, kept: Table, options: ScoreOptions
    ) -> pl.DataFrame:
        """In pieces where a row is a household, so that ten million need little memory."""
        step, parts = len(kept) if self.homes and not self.homes.column else PIECE, []
        assert totals.card.curve
        # In double precision, so that 14% of three persons ties with 21% of two, as it does on paper.
        by_total = totals.card.curve.at(np.arange(totals.card.most + 1))
        for start in range(0, len(kept), step):
            homes = self._homes(replace(kept, stored=kept.cells.slice(start, step)), options)
            predicted = by_total[totals.columns["points"].slice(start, step).to_numpy()]
            parts.append(
                pl.Series(priority(predicted, target.sign, homes, target.by_persons))
                .round_sig_figs(7)
                .cast(pl.Float32)
            )
        name = pl.lit(target.name, pl.Enum([one.name for one in self.targets]))
        points, prediction, answered = totals.columns
        # A frame that is put together from columns copies none of them.
        named = pl.repeat(name, len(kept), eager=True).alias("target")
        return pl.DataFrame(
            [named, points, prediction, pl.concat(parts).rechunk().alias("priority"), answered]
        )

    def _by_card(self, table: Table, options: RiskScoreOptions) -> CardScores:
        targets = [target for target in self.targets if target.card]
        if not targets and all(target.drivers is None for target in self.targets):
            raise no_card()
        if not targets:
            raise no_card("no question predicted better than chance", " with --card-size")
        ids, household, time = self._roles(table, options)
        others = filter(None, [time, self.homes.column if self.homes else None])
        cards = [target.card for target in targets if target.card]
        totals, kept = add_up(cards, table, [*ids, *household], list(others))
        keys, households = self._keys(kept, options)
        # The form records "don't know" in words, also for a size that it asks as a choice.
        kept, pairs = with_dont_know(kept, kept.columns), zip(targets, totals, strict=True)
        rows = pl.concat(with_keys(keys, self._card_rows(*pair, kept, options)) for pair in pairs)
        ranking = self._ranking(targets[0], table, options)
        card = totals[0].priority(ranking.columns)
        ranking = replace(ranking, columns=card.columns, reasons=card.reasons, words=card.words)
        return CardScores(options, rows, totals, kept, households, ranking)

    def apply(self, *sources: Any, options: RiskScoreOptions) -> Scores:
        if len(sources) != 1:
            raise InputError("A risk model scores one table.")
        table = sources[0]
        if options.target and len(chosen := self._chosen(options.target)) < len(self.targets):
            return self.model_copy(update={"targets": chosen}).apply(table, options=options)
        if options.budget and len(self.targets) > 1:
            names = listing(target.name for target in self.targets)
            raise InputError(f"--budget ranks by one outcome, and this model has {names}. Add --target.")
        if options.carry and len(self.targets) > 1:
            raise InputError("--carry needs one row for each of the file's. Choose an outcome with --target.")
        if options.using == "card":
            return self._by_card(table, options)
        values, features = self.read(table), [saved.feature for saved in self.features]
        (ids, households), rows, parts = self._keys(table, options), np.arange(len(table)), []
        gaps = sum(np.isnan(values[position]) for position in self.needed)
        homes = self._homes(table, options)
        for target, predicted in zip(self.targets, self.predictions(values).values(), strict=True):
            reasons = reason_columns(
                features, values, explain(target.predictor, values, rows, target.sign, target.drivers).reasons
            )
            first = priority(predicted, target.sign, homes, target.by_persons)
            scored = pl.DataFrame({"target": target.name, "prediction": predicted, "priority": first})
            scored = scored.hstack(target.levels.columns(predicted) if target.levels else [])
            parts.append(with_keys(ids, scored.with_columns(*reasons, features_missing=gaps)))
        drift = pl.DataFrame([self.features[i].compared(values[i], len(self.needed)) for i in self.needed])
        several = households if households < len(rows) else None
        usage = Usage(len(rows), skipped=table.skipped, households=several, notes=table.notes)
        ranking = self._ranking(target, table, options)
        return RiskScores(options, pl.concat(parts, how="diagonal"), drift, usage, households, ranking)
