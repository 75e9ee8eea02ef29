"""The result of `fit_risk`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from hardship.compute.parallel import generator, seeded_map
from hardship.publish import Output, Result
from hardship.risk.audit import Audit
from hardship.risk.drift import Profile
from hardship.risk.evaluation import Evaluation, Row
from hardship.risk.giveaways import Giveaway, find_giveaways
from hardship.risk.inputs import Inputs
from hardship.risk.model import Model, SavedTarget, beside_ids
from hardship.risk.options import RiskOptions
from hardship.risk.predictors import Predictor, predict
from hardship.risk.reasons import (
    REASONS,
    Explanation,
    answer_labels,
    directions,
    explain,
    reason_columns,
    riskiest_categories,
)
from hardship.risk.validation import CARD, MODEL, Fitted
from hardship.tables import Source, as_table

Part = tuple[Predictor, np.ndarray, int, np.ndarray | None]


def _explain(values: np.ndarray, parts: list[Part], index: int, _: np.random.Generator) -> Explanation:
    predictor, rows, sign, mass = parts[index]
    return explain(predictor, values, rows, sign, mass)


@dataclass(frozen=True, repr=False)
class Risk(Result):
    """Fitted models with their held-out predictions. Tables and reasons are worked out on first use."""

    options: RiskOptions
    inputs: Inputs
    fits: list[Fitted]
    audits: list[Audit]

    def __repr__(self) -> str:
        skills = self.accuracy.filter(model=MODEL).select("target", "skill").iter_rows()
        return f"<Risk: {', '.join(f'{target} (skill {skill:.3f})' for target, skill in skills)}>"

    @cached_property
    def evaluations(self) -> list[Evaluation]:
        return [Evaluation(fitted, self.inputs.design, self.options) for fitted in self.fits]

    def stacked(self, rows: Callable[[Evaluation], Iterable[Row]]) -> pl.DataFrame:
        """One table for all targets."""
        found = [
            {"target": judged.target.name, "label": judged.target.label} | row
            for judged in self.evaluations
            for row in rows(judged)
        ]
        return pl.DataFrame(found, infer_schema_length=None).fill_nan(None)

    @cached_property
    def accuracy(self) -> pl.DataFrame:
        """MSE, skill and AUC of the model, the points card, the mean and any comparison, on held-out rows."""
        return self.stacked(Evaluation.accuracy)

    @cached_property
    def giveaways(self) -> dict[str, list[Giveaway]]:
        with threadpool_limits(1):
            return {
                f.target.name: find_giveaways(f.data, generator(self.options.seed, "alone"))
                for f in self.fits
            }

    @cached_property
    def model(self) -> Model:
        """The models fitted on all rows, as `model.json` holds them."""
        columns, known = self.inputs.columns, len(self.inputs.design)
        keys = self.inputs.ids.columns if self.options.id else []
        targets = [
            SavedTarget.model_validate(
                {part: getattr(fitted.target, part) for part in ("name", "label", "binary", "sign")}
                | {"predictor": fitted.predictor}
            )
            for fitted in self.fits
        ]
        return Model(
            codes=Model.codes_of(self.inputs.table.options),
            id=keys[0] if keys else None,
            time=keys[1] if len(keys) > 1 else None,
            features=[
                Profile.learn(f, v[:known]) for f, v in zip(columns.features, columns.values, strict=True)
            ],
            needed=columns.chosen.tolist(),
            targets=targets,
        )

    def predict(self, frame: Source) -> pl.DataFrame:
        """The final models' predictions for new rows, in a column per target."""
        table = as_table(frame, self.inputs.table.options, only_input=False)
        return pl.DataFrame(self.model.predictions(self.model.read(table)[1]))

    def score(self, frame: Source, **options: Any) -> Any:
        """As `hardship score`: predictions with reasons, and the features that have drifted."""
        return self.model.score(frame, **options)

    def _unknown(self, fitted: Fitted) -> np.ndarray:
        return np.setdiff1d(np.arange(len(self.inputs.order)), fitted.data.rows, assume_unique=True)

    @cached_property
    def _explanations(self) -> list[Explanation]:
        """Per target. Each row is explained by the model that made its prediction."""
        values, parts, owners = self.inputs.columns.values, list[Part](), []
        for position, fitted in enumerate(self.fits):
            data, sign = fitted.data, fitted.target.sign
            held = [fitted.split.fold == index for index in range(len(fitted.by_fold))]
            parts += [
                (model, data.rows[h], sign, data.mass[h])
                for model, h in zip(fitted.by_fold, held, strict=True)
            ]
            parts.append((fitted.predictor, self._unknown(fitted), sign, None))
            owners += [position] * (len(held) + 1)
        with threadpool_limits(1):
            task = partial(_explain, values, parts)
            done = seeded_map(task, len(parts), step="Finding the reasons", seed=0, jobs=self.options.jobs)
        shapes = (REASONS, values.shape[1]), (7, len(values))
        found = [Explanation(np.full(shapes[0], -1, np.int32), np.zeros(shapes[1])) for _ in self.fits]
        for owner, part, explained in zip(owners, parts, done, strict=True):
            found[owner].reasons[:, part[1]] = explained.reasons
            found[owner].sums[:] += explained.sums
        return found

    @cached_property
    def drivers(self) -> pl.DataFrame:
        """Each feature's share of all that moves the held-out predictions, and its riskier values."""
        features, tables = self.inputs.columns.features, []
        for fitted, explained in zip(self.fits, self._explanations, strict=True):
            moved, least = explained.sums[0], self.options.min_households
            named = riskiest_categories(fitted.predictor, fitted.data, features, fitted.target.sign, least)
            table = {
                "target": fitted.target.name,
                "label": fitted.target.label,
                "feature": [feature.name for feature in features],
                "feature_label": [feature.label for feature in features],
                "share": moved / (moved.sum() or 1),
                "riskier": [named.get(*pair) for pair in enumerate(directions(explained.sums, features))],
            }
            tables.append(
                pl.DataFrame(table).filter(moved > 0).sort("share", descending=True, maintain_order=True)
            )
        return pl.concat(tables)

    @cached_property
    def labels(self) -> pl.DataFrame:
        return answer_labels(self.inputs.columns.features, self.inputs.table.value_labels)

    @cached_property
    def rows(self) -> pl.DataFrame:
        """One line per row and target, in the file's order, with a prediction made without the row's fold.

        A row whose target is unknown has no fold, and the final model's prediction.
        """
        inputs, tables = self.inputs, []
        values, back = inputs.columns.values, np.argsort(inputs.order, kind="stable")
        for fitted, explained in zip(self.fits, self._explanations, strict=True):
            rows, unknown = fitted.data.rows, self._unknown(fitted)
            prediction, card, observed = np.full((3, len(back)), np.nan)
            prediction[rows], card[rows], observed[rows] = (
                fitted.held_out[MODEL],
                fitted.held_out[CARD],
                fitted.data.y,
            )
            with threadpool_limits(1):
                prediction[unknown] = predict(fitted.predictor, values, unknown)
            card[unknown] = fitted.card.at(fitted.card.totals(values, unknown))
            fold = np.zeros(len(back), np.intp)
            fold[rows] = fitted.split.fold + 2
            table = pl.DataFrame(
                {
                    "target": fitted.target.name,
                    "fold": pl.Series([None, "training", *fitted.split.labels]).gather(fold),
                    "prediction": prediction,
                    "observed": observed,
                    "card_prediction": card,
                }
            )
            reasons = reason_columns(inputs.columns.features, self.labels, values, explained.reasons)
            tables.append(
                beside_ids(inputs.ids[inputs.order[back]], table.fill_nan(None).hstack(reasons)[back])
            )
        return pl.concat(tables)

    def output(self) -> Output:
        return self._output

    @cached_property
    def _output(self) -> Output:
        from hardship.risk.sections import report

        return report(self)
