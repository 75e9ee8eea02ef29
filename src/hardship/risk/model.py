"""The saved model, and scoring new rows with it."""

from typing import Any, Literal, Self

import numpy as np
import polars as pl
from pydantic import Field, model_validator
from threadpoolctl import threadpool_limits

from hardship.errors import InputError, listing
from hardship.learning.features import Feature, read_features
from hardship.options import ScoreOptions
from hardship.publish import (
    Estimate,
    Figure,
    Output,
    Private,
    SavedModel,
    Scores,
    Section,
    Sheet,
    Tables,
    Usage,
)
from hardship.publish.charts import bars
from hardship.risk.drift import NOTABLE, Profile
from hardship.risk.predictors import Predictor, predict
from hardship.risk.reasons import answer_labels, explain, reason_columns
from hardship.risk.stored import Stored
from hardship.tables import Table, as_table, identifiers, unique_identifiers
from hardship.tables.row_ids import as_given


class SavedTarget(Stored):
    name: str
    label: str
    binary: bool
    sign: Literal[1, -1]
    predictor: Predictor


def beside_ids(ids: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """The ids keep the user's names, so a column of ours that has one of them gives way."""
    return ids.hstack(rows.rename({name: f"risk_{name}" for name in rows.columns if name in ids.columns}))


class Model(SavedModel):
    kind: Literal["risk"] = "risk"
    format: Literal[1] = 1
    id: str | None
    time: str | None = None
    features: list[Profile] = Field(min_length=1)
    needed: list[int] = Field(min_length=1)
    """The positions of the features that it was fitted on: an expert's list may have left out others."""
    targets: list[SavedTarget] = Field(min_length=1)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        used = np.concatenate([target.predictor.columns for target in self.targets])
        known = set(self.needed) <= set(range(len(self.features))) and np.isin(used, self.needed).all()
        if not known or len({feature.name for feature in self.features}) < len(self.features):
            raise ValueError("it uses features that it does not define")
        return self

    def read(self, table: Table) -> tuple[list[Feature], np.ndarray]:
        """The features and their values (features, rows), coded as in training."""
        read = read_features(
            table, {self.features[i].name: self.features[i].kind for i in self.needed}, dtype=np.float32
        )
        values = np.full((len(self.features), len(table)), np.nan, np.float32)
        features = [
            Feature(saved.name, saved.label, saved.kind, saved.levels, saved.levels)
            for saved in self.features
        ]
        for position, feature, cells in zip(self.needed, read.columns, read.values.T, strict=True):
            values[position] = self.features[position].aligned(feature, cells)
        return features, values

    def predictions(self, values: np.ndarray) -> dict[str, np.ndarray]:
        with threadpool_limits(1):
            return {t.name: predict(t.predictor, values, np.arange(values.shape[1])) for t in self.targets}

    def _ids(self, table: Table, asked: str | None) -> pl.DataFrame:
        id_ = asked or (self.id if self.id and table.has(self.id) else None)
        if id_ and self.time and table.has(self.time):
            return pl.DataFrame([as_given(table, identifiers(table, id_)), identifiers(table, self.time)])
        return (
            as_given(table, unique_identifiers(table, id_)).to_frame()
            if id_
            else pl.DataFrame({"row": range(1, len(table) + 1)})
        )

    def apply(self, *sources: Any, options: ScoreOptions) -> Scores:
        if len(sources) != 1:
            raise InputError("A risk model scores one table.")
        table = as_table(sources[0], options, only_input=False)
        features, values = self.read(table)
        keyed = as_table(table, options.model_copy(update={"id": options.id or self.id}), only_input=False)
        ids, rows = self._ids(keyed, options.id), np.arange(len(table))
        unseen = pl.DataFrame(
            [(i, -1.0, "a category not seen before") for i in self.needed if features[i].kind == "category"],
            answer_labels([], {}).schema,
            orient="row",
        )
        labels, parts = pl.concat([answer_labels(features, table.value_labels), unseen]), []
        gaps = np.sum([np.isnan(values[position]) for position in self.needed], axis=0)
        for target, predicted in zip(self.targets, self.predictions(values).values(), strict=True):
            reasons = reason_columns(
                features, labels, values, explain(target.predictor, values, rows, target.sign).reasons
            )
            scored = pl.DataFrame(
                {"target": pl.repeat(target.name, len(rows), eager=True), "prediction": predicted}
            )
            parts.append(beside_ids(ids, scored.with_columns(*reasons, features_missing=gaps)))
        usage = Usage(len(rows), skipped=table.skipped)
        return Scores(
            Output("Risk for new rows", [self._drift(values)], usage, rows=pl.concat(parts)), options
        )

    def _drift(self, values: np.ndarray) -> Section:
        entries, size = [], values.shape[1]
        for position in self.needed:
            saved, cells = self.features[position], values[position]
            unseen = int((cells == -1).sum()) if saved.kind == "category" else 0
            entries.append(
                (saved.name, saved.label, *saved.shift(cells, len(self.needed)), unseen > 0, unseen)
            )
        sheet = Sheet(
            "drift",
            "How far each feature has moved since the model was fitted",
            pl.DataFrame(
                entries, ["feature", "label", "shift", "drifted", "unseen", "unseen_rows"], orient="row"
            ),
            [Estimate(["shift", "drifted", "unseen"], n=size), Private(["unseen_rows"])],
            show={
                "Feature": "{label}",
                "Shift": "{shift:.2f}",
                "Drifted": "{drifted}",
                "New categories": "{unseen}",
            },
            order=[~pl.col("drifted"), ~pl.col("unseen"), -pl.col("shift")],
            most_rows=20,
        )
        return Section(
            "Do the new rows look like those that the model learned from?",
            _drift_finding,
            figures=[
                Figure("drift", "The features that moved most. The line marks a notable shift.", _drift_chart)
            ],
            sheets=[sheet],
            method="The saved model was applied without refitting. The shift is the population stability "
            "index of a feature's unweighted values and gaps. A feature has drifted if that is at least "
            f"{NOTABLE} and more than chance would give. A category that the model never saw counts as none "
            "of those that it knows.",
        )


def _drift_chart(tables: Tables) -> Any:
    return bars(tables["drift"].head(12), "label", "shift", "Population stability index", reference=NOTABLE)


def _drift_finding(tables: Tables) -> str:
    drift = tables["drift"].drop_nulls("drifted")
    if drift.is_empty():
        return "There are too few new rows to say whether they have drifted."
    moved, unseen = (drift.filter(column)["label"] for column in ("drifted", "unseen"))
    finding = "No feature has drifted."
    if len(moved):
        finding = (
            f"{listing(moved)} {'has' if len(moved) == 1 else 'have'} drifted since the model was fitted. "
            "Check the coding, and fit the model again before relying on these predictions."
        )
    return finding + (
        f" There are categories that the model never saw in {listing(unseen)}." if len(unseen) else ""
    )
