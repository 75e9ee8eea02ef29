"""The result of `fit_risk`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
import polars as pl

from hardship.analyses.model import SavedCodes
from hardship.analyses.result import Result
from hardship.analyses.risk.drift import Drawn, Profile
from hardship.analyses.risk.drivers import driver_p_values
from hardship.analyses.risk.evaluation import BEATS_MEAN, Evaluation, Record
from hardship.analyses.risk.inputs import Inputs
from hardship.analyses.risk.leakage import Leak, find_leakage
from hardship.analyses.risk.learners.predictors import Predictor, predict
from hardship.analyses.risk.levels import Levels
from hardship.analyses.risk.model import Model, SavedTarget
from hardship.analyses.risk.money import Money
from hardship.analyses.risk.options import RiskOptions
from hardship.analyses.risk.priority import priority
from hardship.analyses.risk.reasons import Explanation, directions, explain, reason_columns, riskiest_answers
from hardship.analyses.risk.targets import Target
from hardship.analyses.risk.validation import CARD, MODEL, TargetFit
from hardship.compute.parallel import generator, seeded_map
from hardship.learning.card.card import Card
from hardship.sample.areas import AreaMap
from hardship.sample.groups import Grouping
from hardship.sample.keys import with_keys
from hardship.survey.significance import LEVEL
from hardship.tables import Source


@dataclass(frozen=True)
class _Part:
    """Some rows of one target, and the model that made their predictions."""

    target: Target
    predictor: Predictor
    rows: np.ndarray
    mass: np.ndarray | None
    drivers: list[int]


def _explain(values: np.ndarray, parts: list[_Part], index: int, _: np.random.Generator) -> Explanation:
    part = parts[index]
    return explain(part.predictor, values, part.rows, part.target.sign, part.drivers, part.mass)


@dataclass(frozen=True, repr=False)
class Risk(Result):
    """Fitted models with their held-out predictions. Tables and reasons are worked out on first use."""

    options: RiskOptions
    inputs: Inputs
    fits: list[TargetFit]
    audits: list[Grouping]
    areas: AreaMap | None = None
    report: ClassVar[str] = "risk.report:output"

    def __repr__(self) -> str:
        skills = self.accuracy.filter(model=MODEL).select("target", "skill").iter_rows()
        return f"<Risk: {', '.join(f'{target} (skill {skill:.3f})' for target, skill in skills)}>"

    @cached_property
    def evaluations(self) -> list[Evaluation]:
        return [Evaluation(fitted, self.inputs, self.options) for fitted in self.fits]

    def stacked(self, rows: Callable[[Evaluation], Iterable[Record]]) -> pl.DataFrame:
        """One table for all targets."""
        parts = [
            pl.DataFrame({"target": evaluation.target.name, "label": evaluation.target.label} | some)
            for evaluation in self.evaluations
            for some in rows(evaluation)
        ]
        return pl.concat(parts, how="vertical_relaxed").fill_nan(None) if parts else pl.DataFrame()

    @cached_property
    def accuracy(self) -> pl.DataFrame:
        """MSE, skill and AUC of the model, the points card, the mean and any comparison, on held-out rows."""
        return self.stacked(Evaluation.accuracy)

    @cached_property
    def leakage(self) -> dict[str, list[Leak]]:
        return {f.target.name: find_leakage(f.data, generator(self.options.seed, "alone")) for f in self.fits}

    def beats_mean(self, target: Target, model: str = MODEL) -> bool:
        """Whether the interval of the skill lies above 0, or that of the AUC above a half."""
        return not self.accuracy.filter(BEATS_MEAN, target=target.name, model=model).is_empty()

    @cached_property
    def cards(self) -> dict[str, Card]:
        """By target. Where nothing beats the mean on held-out rows, a card's questions are luck, so there is
        one only if the user asked for it."""
        is_asked = self.options.card_size or self.options.card_require
        return {
            fitted.target.name: fitted.card.card
            for fitted in self.fits
            if fitted.card.card
            and (is_asked or any(self.beats_mean(fitted.target, m) for m in (MODEL, CARD)))
        }

    def has_card(self, target: Target) -> bool:
        return target.name in self.cards

    @cached_property
    def calibration(self) -> pl.DataFrame:
        """Predicted and observed means, by band of the held-out predictions."""
        return self.stacked(Evaluation.calibration)

    @cached_property
    def biases(self) -> dict[str, int]:
        """Per target, +1 or −1 if its predictions are clearly too high or too low on the whole."""
        return {one.target.name: one.bias() for one in self.evaluations}

    @cached_property
    def spending(self) -> dict[str, Money]:
        """Per target, under --transfer."""
        transfers = self.inputs.transfers
        return {one.target.name: Money(one, transfers) for one in self.evaluations} if transfers else {}

    @cached_property
    def money(self) -> pl.DataFrame:
        """What the sum would do under each way of handing it out. Empty without a `transfer`."""
        return self.stacked(lambda one: self.spending[one.target.name].table() if self.spending else ())

    @cached_property
    def _levels(self) -> dict[str, Levels]:
        return {
            one.target.name: Levels.learn(list(one.target.levels), one.predicted[MODEL], one.y, one.mass)
            for one in self.evaluations
            if one.target.levels
        }

    @cached_property
    def _p_values(self) -> dict[str, np.ndarray]:
        return {f.target.name: driver_p_values(f, generator(self.options.seed, "drivers")) for f in self.fits}

    def _named(self, target: Target) -> list[int]:
        """The features that are shown to matter. A model without skill has none."""
        return np.flatnonzero((self._p_values[target.name] < LEVEL) & self.beats_mean(target)).tolist()

    @cached_property
    def model(self) -> Model:
        """The models fitted on all rows, as `model.json` holds them."""
        columns, sample, options = self.inputs.columns, self.inputs.sample, self.options
        targets = [
            SavedTarget(
                name=fitted.target.name,
                label=fitted.target.label,
                binary=fitted.target.binary,
                sign=fitted.target.sign,
                predictor=fitted.predictor,
                drivers=self._named(fitted.target),
                card=self.cards.get(fitted.target.name),
                line=fitted.target.poverty.line.text if fitted.target.poverty else None,
                by_persons=self.inputs.by_persons(fitted.target),
                levels=self._levels.get(fitted.target.name),
            )
            for fitted in self.fits
        ]
        pairs, design = zip(columns.features, columns.values, strict=True), Drawn.of(sample.design)
        codes = SavedCodes.of(sample.table, (feature.name for feature in columns.features))
        homes = self.inputs.saved_homes
        if homes and homes.column and codes.missing:
            # Nine persons were no missing code in the fit, and must be none in scoring.
            codes = codes.model_copy(update={"missing": codes.missing | {homes.column: ()}})
        return Model(
            codes=codes,
            homes=homes,
            id=sample.table.match(options.id),
            household=sample.table.match(options.household),
            time=options.time and sample.table.find(options.time),
            features=[Profile.learn(feature, values, design) for feature, values in pairs],
            needed=columns.chosen.tolist(),
            targets=targets,
        )

    def predict(self, frame: Source) -> pl.DataFrame:
        """The final models' predictions for new rows, in a column per target."""
        table = self.model.codes.open(frame, self.options)
        return pl.DataFrame(self.model.predictions(self.model.read(table)))

    def score(self, frame: Source, **options: Any) -> Result:
        """As `hardship score`: predictions with reasons, and the features that have drifted."""
        return self.model.score(frame, **options)

    def _unknown(self, fitted: TargetFit) -> np.ndarray:
        return np.setdiff1d(np.arange(len(self.inputs.order)), fitted.data.rows, assume_unique=True)

    @cached_property
    def _explanations(self) -> dict[str, Explanation]:
        """Per target. Each row is explained by the model that made its prediction."""
        values, parts = self.inputs.columns.values, []
        for fitted in self.fits:
            named = self._named(fitted.target)
            for index, model in enumerate(fitted.by_fold):
                held = fitted.data.take(fitted.split.fold == index)
                parts.append(_Part(fitted.target, model, held.rows, held.mass, named))
            parts.append(_Part(fitted.target, fitted.predictor, self._unknown(fitted), None, named))
        task = partial(_explain, values, parts)
        done = seeded_map(task, len(parts), step="Finding the reasons", seed=0, jobs=self.options.jobs)
        found = {fitted.target.name: Explanation.empty(*values.shape) for fitted in self.fits}
        for part, explained in zip(parts, done, strict=True):
            found[part.target.name].reasons[:, part.rows] = explained.reasons
            found[part.target.name].sums[:] += explained.sums
        return found

    def _contributions(self, fitted: TargetFit) -> pl.DataFrame:
        columns, target = self.inputs.columns, fitted.target
        sums = self._explanations[target.name].sums
        named = riskiest_answers(fitted.predictor, fitted.data, columns.shown, target.sign)
        riskier, direction = zip(*directions(sums, columns.features, columns.shown, named), strict=True)
        table = {
            "target": target.name,
            "label": target.label,
            "feature": [feature.name for feature in columns.features],
            "feature_label": [feature.label for feature in columns.features],
            "share": sums[0] / (sums[0].sum() or 1),
            "riskier": riskier,
            "direction": direction,
            "p_value": self._p_values[target.name],
            "driver": np.isin(np.arange(len(columns.features)), self._named(target)),
        }
        return pl.DataFrame(table).filter(sums[0] > 0).sort("share", descending=True, maintain_order=True)

    @cached_property
    def contributions(self) -> pl.DataFrame:
        """Each feature's share of all that moves the held-out predictions, its riskier values, and the test
        of whether it matters."""
        return pl.concat(map(self._contributions, self.fits))

    @cached_property
    def drivers(self) -> pl.DataFrame:
        """The `contributions` of the features that are shown to matter."""
        return self.contributions.filter("driver").drop("p_value", "driver")

    def _rows(self, fitted: TargetFit) -> pl.DataFrame:
        inputs, values = self.inputs, self.inputs.columns.values
        known, unknown = fitted.data.rows, self._unknown(fitted)
        prediction, card, observed = np.full((3, len(inputs.order)), np.nan)
        prediction[known], card[known] = fitted.held_out[MODEL], fitted.held_out[CARD]
        prediction[unknown] = predict(fitted.predictor, values, unknown)
        card[unknown], observed[known] = fitted.card.predict(values, unknown), fitted.data.y
        fold = np.zeros(len(inputs.order), np.intp)
        fold[known] = fitted.split.fold + 2
        table = {
            "target": fitted.target.name,
            "fold": pl.Series([None, "training", *fitted.split.labels]).gather(fold),
            "prediction": prediction,
            "observed": observed,
            "card_prediction": card,
        }
        if inputs.homes:
            by_persons = inputs.by_persons(fitted.target)
            table["priority"] = priority(prediction, fitted.target.sign, inputs.homes, by_persons)
        if levels := self._levels.get(fitted.target.name):
            table |= {column.name: column for column in levels.columns(prediction)}
        reasons = self._explanations[fitted.target.name].reasons
        rows = (
            pl.DataFrame(table)
            .fill_nan(None)
            .hstack(reason_columns(inputs.columns.features, values, reasons))
        )
        back = np.argsort(inputs.order, kind="stable")
        return with_keys(inputs.ids[inputs.order[back]], rows[back])

    @cached_property
    def rows(self) -> pl.DataFrame:
        """One line per row and target, in the file's order, with a prediction made without the row's fold.

        A row whose target is unknown has no fold, and the final model's prediction.
        """
        return pl.concat(map(self._rows, self.fits), how="diagonal")
