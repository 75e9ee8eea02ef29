"""Yes/no columns. A recoding is never guessed."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from hardship.errors import InputError, listing
from hardship.tables.categories import categories
from hardship.tables.spelling import fold, plain
from hardship.tables.table import Table

_WORDS = {
    **dict.fromkeys(("yes", "y", "true", "t", "ja", "j", "oui", "si", "sí", "sì", "sim"), 1),
    **dict.fromkeys(("wahr", "waar", "vrai", "vero", "verdadero"), 1),
    **dict.fromkeys(("no", "n", "false", "f", "nein", "nee", "nej", "non", "não"), 0),
    **dict.fromkeys(("falsch", "onwaar", "faux", "falso"), 0),
}
_DIGITS = {"0": 0, "1": 1}
_MOST_SPELLINGS = 1000


def _label_meaning(label: str) -> int | None:
    """Read 'Yes', '1. Yes' and 'No, cannot afford it', but not 'No answer'."""
    opening = re.match(r"[\d\W]*([^\W\d]+)\s*($|[,.:;(]|- )", fold(label))
    return _WORDS.get(opening[1]) if opening and opening[1] not in "tfnyj" else None


def _meanings(table: Table, column: str, values: list[str]) -> dict[str, int]:
    """What each folded value means, as far as the user, the labels or the values themselves settle it."""
    (own_yes, all_yes), (own_no, all_no) = table.codes("yes", column), table.codes("no", column)
    words = {value: _WORDS[value] for value in values if value in _WORDS}
    labels = table.value_labels.get(column, {})
    labelled = {fold(c): m for c, label in labels.items() if (m := _label_meaning(label)) is not None}
    evident = words | labelled
    # Labels such as 1 = No, 2 = Yes overrule what the digits would say.
    if all(_DIGITS.get(code) == meaning for code, meaning in labelled.items()):
        evident |= _DIGITS
    yes, no = own_yes or all_yes, own_no or all_no
    # A column of ones alone is all "no" in a file where 2 means yes.
    settled = all(value in evident for value in values) and (values != ["1"] or bool(labelled))
    if settled and not labelled and not (own_yes or own_no) and {"0", "1"} & set(values):
        settled = "0" not in yes
        if "1" in no and not yes:
            raise table.fault(
                column,
                "is coded 0/1, and --no 1 may not be meant for it. Add --yes 0 or --yes 2.",
            )
    if not (yes or no) or (settled and not (own_yes or own_no)):
        return evident
    meanings = words | dict.fromkeys(yes, 1) | dict.fromkeys(no, 0)
    others = [value for value in values if value not in meanings]
    if not (yes and no):
        # The other answer is the given code's partner in 0/1 or 1/2, or the only other word.
        partners = [v for v in others if v in ("0", "1", "2") or not re.fullmatch(r"[-\d.,]+", v)]
        if len(partners) == 1:
            meanings[partners[0]] = 0 if yes else 1
    return meanings


def _refusal(table: Table, cells: pl.Series, values: list[str], stray: np.ndarray) -> InputError:
    column = cells.name
    unsettled = (
        stray & (cells.cast(pl.String).str.contains(r"^2([.,]0+)?$")).fill_null(False).to_numpy()
    ).any()
    asked = any(table.codes("yes", column))
    if unsettled and not asked and len(values) <= 4 and not {"0", "3"} & set(values):
        return table.fault(
            column,
            f"is coded {'/'.join(values)}, which is ambiguous: either 1 or 2 could mean yes. "
            f"Say which with --yes 1 or --yes 2, or for this column alone --yes '{column}=1'.",
        )
    if len(values) > 12:
        return table.fault(
            column,
            f"is not a yes/no column: it has {len(values):,} different values. Choose the columns with "
            "--items, name an id column with --id, or leave this one out with --exclude.",
        )
    first = plain(cells.filter(pl.Series(stray))[0])
    return table.fault(
        column,
        f"should hold yes or no, but has {table.tally(cells, stray)}. If that means no answer, add "
        f"--missing {listing([first]) if ' ' in first else first}. If the column has other codes, give "
        "them with --yes and --no, or leave it out with --exclude.",
    )


def _zero_or_one(table: Table, cells: pl.Series) -> pl.Series | None:
    """The quick way, for a column that plainly holds 0 and 1, or true and false."""
    if table.options.yes or table.options.no or cells.name in table.value_labels:
        return None
    if cells.dtype == pl.String:
        ones, missing = cells == "1", set.union(*table.codes("missing", cells.name))
        return ones if (ones | (cells == "0")).all() and missing.isdisjoint({"0", "1"}) else None
    cells = table.clean(cells)
    if cells.dtype.is_float():
        return cells if ((cells == 0) | (cells == 1)).all() else None
    is_plain = cells.dtype == pl.Boolean or (
        cells.dtype.is_integer() and {cells.min(), cells.max()} <= {0, 1}
    )
    return cells if is_plain else None


def _spelled_out(table: Table, cells: pl.Series) -> np.ndarray:
    if table.clean(cells.head(5 * _MOST_SPELLINGS).unique()).n_unique() > _MOST_SPELLINGS:
        raise table.fault(
            cells.name,
            "is not a yes/no column. Choose the columns with --items, name an id column with --id, "
            "or leave this one out with --exclude.",
        )
    coded = categories(table, cells.name)
    values = [fold(value) for value in coded.values]
    meanings = _meanings(table, cells.name, values)
    answers = np.array([*(meanings.get(value, -2) for value in values), -1], np.int8)[coded.codes]
    if (stray := answers == -2).any():
        raise _refusal(table, table.clean(cells), values, stray)
    return answers


def yes_no(table: Table, columns: Sequence[str]) -> np.ndarray:
    """An int8 array (rows, columns), column-major: 1 for yes, 0 for no, -1 where missing."""
    answers = np.empty((len(table), len(columns)), np.int8, order="F")
    for position, column in enumerate(columns):
        cells = table.cells.get_column(table.find(column))
        if (digits := _zero_or_one(table, cells)) is None:
            answers[:, position] = _spelled_out(table, cells)
        else:
            answers[:, position] = (
                digits.cast(pl.Int8).fill_null(-1) if digits.has_nulls() else digits
            ).to_numpy()
    return answers
