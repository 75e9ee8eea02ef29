"""The saved questionnaire, classifier and Bayesian network, and scoring new people with them."""

from dataclasses import dataclass, replace
from functools import partial
from types import MappingProxyType
from typing import Any, ClassVar, Literal, Self

import numpy as np
import polars as pl
from pydantic import Field, model_validator

from hardship.analyses.card import Totals, add_up, count_households
from hardship.analyses.classes.bayes import BayesianNetwork, states
from hardship.analyses.classes.indicators import has_enough, read_degrees
from hardship.analyses.classes.listing import by_chances
from hardship.analyses.classes.options import CLASSES, ClassesScoreOptions
from hardship.analyses.classes.questionnaire import class_starts, least_answers
from hardship.analyses.classes.ranks import LOW, NO_CLASS
from hardship.analyses.classes.rows import CLASS_NAMES, TOO_FEW_ANSWERS, class_names, probability_columns
from hardship.analyses.model import SavedModel
from hardship.analyses.result import Scores
from hardship.errors import InputError, listing
from hardship.language import tr
from hardship.learning.boosting import Trees
from hardship.learning.card.card import MOST_TOTAL, Card
from hardship.learning.card.reading import card_columns
from hardship.lists.priority import Priority
from hardship.report.output import Column
from hardship.rules.apply import choose_rules, source_columns
from hardship.rules.model import Rules
from hardship.sample import Roles, Sample, assign_roles, read_sample
from hardship.sample.keys import row_keys, with_keys
from hardship.tables import Table, as_table

_MOST_HELD = 1_000_000


@dataclass(frozen=True, repr=False, eq=False)
class ClassScores(Scores):
    """New rows, each with its class."""

    report: ClassVar[str] = "classes.report.scored:output"

    options: ClassesScoreOptions
    rows: pl.DataFrame
    sample: Sample
    """The rows that have a class."""
    classes: np.ndarray
    ranking: Priority

    def priority(self) -> Priority:
        named, ranking = self.sample.roles.named, self.ranking
        columns, words = {"class": Column(tr("Class")), **ranking.columns}, {**ranking.words, **CLASS_NAMES}
        return replace(
            ranking, columns=columns, words=words, id=ranking.id or named.id, household=named.household
        )


def _classes(totals: Totals) -> np.ndarray:
    return (LOW - totals.columns["class"].to_physical().cast(pl.Int8)).fill_null(NO_CLASS).to_numpy()


def _streamed(card: Card, roles: Roles) -> ClassScores | None:
    """A long file is not held: the disclosure rules get a row for each class, with its count. That will not
    do where a household has several rows."""
    ids, household = roles.named.id, roles.named.household
    if household:
        return None
    (totals,), kept = add_up([card], roles.table, ids)
    keys = row_keys(kept, ids)
    if count_households(keys) < len(keys):
        return None
    counts = pl.DataFrame({"class": _classes(totals)}).group_by("class").len().sort("class")
    classes, repeats = counts["class"].to_numpy(), counts["len"].to_numpy().astype(np.int64)
    counted = replace(kept, stored=counts[["class"]], columns=["class"], repeats=repeats)
    sample = read_sample(roles.on(counted, id=()), ["class"])
    return ClassScores(
        roles.options.model_copy(update={"using": "questionnaire"}),
        with_keys(keys, pl.DataFrame([totals.columns[name] for name in ("class", "points", "answered")])),
        sample.leave_out({TOO_FEW_ANSWERS: classes == NO_CLASS}),
        classes[classes != NO_CLASS],
        replace(totals.priority(), id=ids),
    )


def _question(name: str, full: int, blank: int, stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 gave a degree times the `full` points, rounded, which is a band for each point."""
    question = {"name": name, "label": name, "kind": "yes/no", "points": [0, full, blank]}
    if not (stored["rules"] or name in stored["graded"]):
        return question
    points = range(min(full, MOST_TOTAL + 1) + 1)
    cuts = [(earned - 0.50001) / full for earned in points[1:]]
    return question | {"kind": "degree", "cuts": cuts, "points": [*points, blank]}


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """It had one id column at most, took every row for a person, and had a card of its own kind."""
    if card := stored.pop("questionnaire"):
        card = {
            "questions": [
                _question(name, full, blank, stored) for name, (full, blank) in card["points"].items()
            ],
            "rules": stored["rules"],
            "classes": class_starts(card["medium_from"], card["high_from"]),
            "least_answers": least_answers(min(stored["min_answered"], 1), len(card["points"])),
        }
    ids = [] if stored["id"] is None else [stored["id"]]
    return stored | {"id": ids, "household": [], "unit": "persons", "card": card}


class Model(SavedModel):
    migrations = MappingProxyType({1: _from_format_1})

    kind: Literal["classes"] = "classes"
    format: Literal[2] = 2
    id: list[str]
    household: list[str]
    unit: Literal["households", "persons"]
    indicators: list[str] = Field(min_length=1)
    graded: list[str]
    rules: Rules | None
    min_answered: float = Field(gt=0, le=1)
    card: Card | None
    classifier: Trees | None
    network: BayesianNetwork | None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        parts = self._inputs()
        known = set(self.indicators) & set(self.rules.indicators if self.rules else self.indicators)
        if not parts or any(set(names) - known for names in parts.values()):
            raise ValueError("it has nothing to score with, or asks for indicators that it does not define")
        if self.card and tuple(self.card.classes) != CLASSES[::-1]:
            raise ValueError("its card does not give the three classes")
        return self

    def _inputs(self) -> dict[str, list[str]]:
        """The indicators that each way of scoring reads."""
        inputs = {
            "questionnaire": self.card.names if self.card else [],
            "classifier": self.indicators if self.classifier else [],
            "network": [node.name for node in self.network.nodes[1:]] if self.network else [],
        }
        return {using: names for using, names in inputs.items() if names}

    def _open(self, table: Table, options: ClassesScoreOptions) -> Table:
        saved: dict[str, Any] = {"unit": options.unit or self.unit}
        for role, columns in (("id", self.id), ("household", self.household)):
            saved[role] = getattr(options, role) or (tuple(columns) if all(map(table.has, columns)) else ())
        return as_table(table, options.model_copy(update=saved), only_input=False)

    def _read(self, table: Table, names: list[str]) -> tuple[Sample, np.ndarray, list[str]]:
        rules = choose_rules(table, self.rules.only(names)) if self.rules else None
        columns = source_columns(table, rules) if rules else [table.find(name) for name in names]
        sample = read_sample(assign_roles(table), columns)
        degrees, coded = read_degrees(sample.table, names, rules, self.graded)
        return sample, degrees, list(map(coded.label, names))

    def _predict(self, using: str, degrees: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        if using == "classifier" and self.classifier:
            if self.classifier.booster.num_features() != len(degrees):
                raise InputError(
                    "The trees in the saved model do not fit its indicators. Fit the model again."
                )
            chances = self.classifier.predict(np.ascontiguousarray(degrees.T)).T
        else:
            assert self.network
            nodes = zip(degrees, self.network.nodes[1:], strict=True)
            chances = self.network.chances(np.array([states(row, node.deprived_from) for row, node in nodes]))
        return chances.argmax(axis=0), probability_columns(chances)

    def apply(self, *sources: Any, options: ClassesScoreOptions) -> ClassScores:
        inputs, table = self._inputs(), self._open(sources[0], options)
        using: str = "questionnaire" if options.using == "card" else options.using or next(iter(inputs))
        if using not in inputs:
            raise InputError(
                f"This model was fitted without the {options.using}. With --using, name {listing(inputs)}."
            )
        if using == "questionnaire" and self.card:
            roles = assign_roles(table)
            if (
                table.expected_rows > _MOST_HELD
                and not options.earlier
                and (scores := _streamed(self.card, roles))
            ):
                return scores
            sample = read_sample(roles, card_columns(self.card, table))
            totals = Totals.of(self.card, sample.table)
            classes = _classes(totals)
            shown, ranking = totals.columns["points", "answered"].get_columns(), totals.priority()
        else:
            sample, degrees, labels = self._read(table, inputs[using])
            blank = np.isnan(degrees)
            enough = has_enough(blank, self.min_answered)
            classes, chances = self._predict(using, degrees)
            classes = np.where(enough, classes, NO_CLASS)
            shown = [
                pl.Series(name, values).set(pl.Series(~enough), None) for name, values in chances.items()
            ]
            shown.append(pl.Series("answered", (~blank).sum(axis=0)))
            ranking = by_chances(chances, enough, degrees, labels, partial(self._predict, using))
        return ClassScores(
            sample.options.model_copy(update={"using": using}),
            with_keys(sample.keys, pl.DataFrame([class_names(classes), *shown])),
            sample.leave_out({TOO_FEW_ANSWERS: classes == NO_CLASS}),
            classes[classes != NO_CLASS],
            ranking,
        )
