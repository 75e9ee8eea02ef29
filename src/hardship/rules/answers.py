"""The distinct answers of a column, each read as a word, a number or a range."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from hardship.rules.ranges import as_number, as_range
from hardship.tables import Table, numbers
from hardship.tables.categories import distinct
from hardship.tables.spelling import fold, plain

_FIGURE = r"^[-+−]?[$€£]?\s?[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?\s?[$€£]?$"
# Codes such as 1.2.3 have the look of a number and are none.
_DOTTED = r"\.\d{1,2}\."


@dataclass(frozen=True)
class Answers:
    """A number has `low` equal to `high`, a range has its ends there, and a word has NaN."""

    table: Table
    """One row for each distinct answer, with the rows that give it as `repeats`."""
    positions: np.ndarray
    """Per row of the source, its answer; -1 where blank."""
    low: np.ndarray
    high: np.ndarray
    words: dict[str, list[int]]
    """The answers that each folded word or value label stands for."""
    labels: dict[int, str]
    marked: np.ndarray
    """Which answers the file itself marks as missing."""

    @property
    def values(self) -> pl.Series:
        return self.table.cells.to_series()

    def equal_to(self, entry: str) -> np.ndarray:
        """Which answers a listed code or label names. A number names a code before it names a label."""
        number = as_number(entry)
        found = (
            np.zeros(len(self.low), bool) if number is None else (self.low == number) & (self.high == number)
        )
        if number is None:
            found[self.words.get(fold(entry), [])] = True
        return found

    def inside(self, entry: str) -> np.ndarray:
        """Which answers lie wholly in a listed range, unless the entry is one of the value labels."""
        ends = as_range(entry)
        if ends is None or fold(entry) in map(
            fold, self.table.value_labels.get(self.values.name, {}).values()
        ):
            return np.zeros(len(self.low), bool)
        return (self.low >= ends[0]) & (self.high <= ends[1])

    def tally(self, where: np.ndarray) -> str:
        return self.table.tally(self.values, where)


def read_answers(table: Table, column: str) -> Answers:
    """Missing codes are kept, since a rule may give a blank another meaning than a refusal."""
    column, uncoded = table.find(column), table.options.model_copy(update={"missing": {}})
    bare = replace(
        table,
        stored=table.cells.get_column(column).to_frame(),
        columns=[column],
        options=uncoded,
        user_missing={},
    )
    cells = bare.column(column)
    values, positions = distinct(cells)
    rows = np.bincount(positions + 1, table.repeats, len(values) + 1)[1:].astype(np.int64)
    once = replace(bare, stored=values.to_frame(), repeats=rows)
    words: dict[str, list[int]] = {}
    if values.dtype.is_numeric() or values.dtype == pl.Boolean:
        # Through text, so that a single-precision 0.6 equals the 0.6 of a rule.
        low = (
            (values.cast(pl.String) if values.dtype == pl.Float32 else values)
            .cast(pl.Float64)
            .to_numpy()
            .copy()
        )
        low[np.isinf(low)] = np.nan
        spelled = np.flatnonzero([values.dtype == pl.Boolean] * min(len(values), 2))
    else:
        text = values.cast(pl.String)
        is_figure = (text.str.contains(_FIGURE) & ~text.str.contains(_DOTTED)).to_numpy()
        low = np.full(len(values), np.nan)
        # What a labelled code means is for the rule to say.
        low[is_figure] = numbers(replace(once.take(np.flatnonzero(is_figure)), value_labels={}), cells.name)
        spelled = np.flatnonzero(~is_figure)
    high = low.copy()
    for index, word in zip(spelled.tolist(), values.gather(spelled), strict=True):
        words.setdefault(fold(word), []).append(index)
        if ends := as_range(str(word)):
            low[index], high[index] = ends
    labels: dict[int, str] = {}
    for code, label in table.value_labels.get(cells.name, {}).items():
        number = as_number(plain(code))
        coded = words.get(fold(code), []) if number is None else np.flatnonzero(low == number).tolist()
        labels |= dict.fromkeys(coded, label)
    marked = np.zeros(len(values), bool)
    for code in table.user_missing.get(cells.name, ()):
        number = as_number(code)
        marked[words.get(fold(code), []) if number is None else (low == number) & (high == number)] = True
    # The label "A" is not Stata's .a.
    for label in set(map(fold, labels.values())):
        words[label] = [index for index in words.get(label, ()) if not marked[index]]
    for index, label in labels.items():
        words[fold(label)].append(index)
    return Answers(once, positions, low, high, words, labels, marked)
