"""From a table's cells to the levels of a card's questions, and from those to its totals."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from hardship.errors import InputError, listing
from hardship.learning.card.card import NO_ANSWER, Card, Question
from hardship.learning.features import read_features
from hardship.rules.apply import apply_rules, source_columns
from hardship.rules.items import without_keys
from hardship.rules.model import Rule, Rules
from hardship.tables import Table, categories, numbers, yes_no
from hardship.tables.categories import spellings
from hardship.tables.spelling import fold

DONT_KNOW = "dont_know"
"""How the card's form records that answer."""
_DIGITS = {"false": "0", "true": "1"}
_AS_GIVEN = Rule(zero_at=0, one_at=1, valid=(0, 1), missing=(), blank="missing")
_PEEK, _SPELLINGS = 2000, 100


def card_rules(card: Card, table: Table) -> Rules | None:
    """The card asks for an indicator of several columns in one question, so a file may hold it as one."""
    if card.rules is None:
        return None
    indicators = {}
    for name, rule in card.rules.only(card.names).indicators.items():
        is_one = len(rule.column) > 1 and table.has(name) and not all(map(table.has, rule.column))
        own = {"personal": rule.personal, "dimension": rule.dimension}
        indicators[name] = _AS_GIVEN.model_copy(update=own) if is_one else rule
    return card.rules.model_copy(update={"indicators": indicators})


def card_columns(card: Card, table: Table) -> list[str]:
    """The columns that the card reads. A file that lacks some is refused."""
    if rules := card_rules(card, table):
        return source_columns(table, rules)
    if absent := [name for name in card.names if not table.has(name)]:
        raise InputError(
            f"{table.source} has no column {listing(absent, 30)}, which the card asks for. Add that under "
            "this name; a question that was not put may be left blank."
        )
    return [table.find(name) for name in card.names]


def reads_households(card: Card) -> bool:
    """Whether children take answers from other rows, so that a file cannot be scored in pieces."""
    return bool(card.rules and any(card.rules.indicators[name].personal for name in card.names))


def _distinct(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_integer() and not cells.has_nulls() and (cells.min(), cells.max()) == (0, 1):
        return pl.Series(cells.name, [0, 1], cells.dtype)
    return cells.unique().sort().head(_SPELLINGS)


def spelled(table: Table, columns: Sequence[str]) -> Table:
    """A stand-in for a large table: each column's first hundred distinct cells, repeated to one length."""
    distinct = (_distinct(table.cells[column]) for column in columns)
    cells = pl.DataFrame([own[np.arange(_SPELLINGS, dtype=np.uint32) % len(own)] for own in distinct])
    return replace(table, stored=cells, columns=cells.columns, repeats=None)


def with_dont_know(table: Table, columns: Sequence[str]) -> Table:
    marked = {column: (*table.user_missing.get(column, ()), DONT_KNOW) for column in columns}
    return replace(table, user_missing={**table.user_missing, **marked})


def _choices(question: Question, table: Table, column: str) -> np.ndarray:
    """A file may hold the labels where the training file held codes, or the other way round."""
    coded, unlisted = categories(table, column), len(question.values)
    place = {fold(text): k for texts in (question.labels, question.values) for k, text in enumerate(texts)}
    spelled = zip(map(fold, coded.values), map(fold, coded.labels), strict=True)
    found = [
        next((place[text] for text in (value, label, _DIGITS.get(value)) if text in place), unlisted)
        for value, label in spelled
    ]
    levels = np.array([*found, NO_ANSWER], np.int16)[coded.codes]
    if not question.other and (stray := levels == unlisted).any():
        raise table.fault(
            column,
            f"has {table.tally(table.column(column), stray)}, which is not among the card's answers "
            f"{listing(question.values, 12)}. Correct it, or list it under --missing.",
        )
    return levels


def _levels(question: Question, table: Table, column: str) -> np.ndarray:
    if question.kind == "yes/no":
        return yes_no(table, [column])[:, 0]
    if question.kind == "choice":
        return _choices(question, table, column)
    if question.kind == "degree":
        values = numbers(table, column)
        if (outside := (values < 0) | (values > 1)).any():
            found = table.tally(table.column(column), outside)
            raise table.fault(
                column,
                f"has {found}, but deprivation runs from 0 to 1. Correct it, or list it under --missing.",
            )
    else:
        usual = {column: question.cuts[len(question.cuts) // 2]} if question.cuts else None
        values = read_features(table, {column: question.kind}, usual=usual).values[:, 0]
    # In single precision, 0.7 lies just under the cut at 0.7.
    return question.band(values.astype(np.float32) if table.cells[column].dtype == pl.Float32 else values)


def read_levels(card: Card, table: Table) -> list[np.ndarray]:
    """For each question, every row's level."""
    columns = card_columns(card, table)
    if rules := card_rules(card, table):
        coded = apply_rules(with_dont_know(table, columns), rules)
        # An indicator is renamed where its column is a key too.
        made = dict(zip(rules.indicators, coded.names, strict=True))
        return [q.band(coded.table.cells[made[q.name]].cast(pl.Float64).to_numpy()) for q in card.questions]
    table, found = without_keys(table), []
    for question, column in zip(card.questions, columns, strict=True):
        if question.kind == "number" and 2 * table.cells[column].head(_PEEK).n_unique() > _PEEK:
            found.append(_levels(question, table, column))
        else:
            few, positions = spellings(with_dont_know(table, [column]), column)
            found.append(_levels(question, few, column)[positions])
    return found


def add_points(card: Card, levels: Sequence[np.ndarray]) -> pl.DataFrame:
    """Each row's `points`, what they mean, and the questions `answered`. With too few, it has no total."""
    answered = np.zeros(len(levels[0]), np.int16)
    for level in levels:
        answered += level != NO_ANSWER
    points = pl.Series("points", card.totals(levels)).set(pl.Series(answered < card.least_answers), None)
    every, meanings = np.arange(card.most + 1), []
    if card.classes:
        meanings.append(
            pl.Series("class", list(card.classes), pl.Enum(list(card.classes)))[card.classify(every)]
        )
    if card.curve:
        meanings.append(pl.Series("prediction", card.curve.at(every)).round_sig_figs(6).cast(pl.Float32))
    return pl.DataFrame([points, *(own.gather(points) for own in meanings), pl.Series("answered", answered)])
