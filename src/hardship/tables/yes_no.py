"""Yes/no columns. A recoding is never guessed."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from hardship.errors import InputError, listing, plural
from hardship.tables.categories import categories
from hardship.tables.spelling import code_option, fold, looks_unanswered, natural_order, plain
from hardship.tables.table import Table

_WORDS = {
    **dict.fromkeys(("yes", "y", "true", "t", "ja", "j", "oui", "si", "sí", "sì", "sim"), 1),
    **dict.fromkeys(("wahr", "waar", "vrai", "vero", "verdadero"), 1),
    **dict.fromkeys(("no", "n", "false", "f", "nein", "nee", "nej", "non", "não"), 0),
    **dict.fromkeys(("falsch", "onwaar", "faux", "falso"), 0),
}
_DIGITS = {"0": 0, "1": 1}
_MOST_SPELLINGS = 1000
_BLANK = "blank"
# So few rows may all say yes or nothing by chance.
_FEW_ROWS = 30
_FEW_BLANKS_TO_SCORE = 100


def _label_meaning(label: str) -> int | None:
    """Read 'Yes', '1. Yes' and 'No, cannot afford it', but not 'No answer'."""
    opening = re.match(r"[\d\W]*([^\W\d]+)\s*($|[,.:;(]|- )", fold(label))
    return _WORDS.get(opening[1]) if opening and opening[1] not in "tfnyj" else None


def blank_answer(table: Table, column: str) -> int | None:
    """What the user says that an empty cell means: 1 for yes, 0 for no, -1 for no answer."""
    for scope in (0, 1):
        for kind, answer in (("missing", -1), ("no", 0), ("yes", 1)):
            if getattr(table.options, kind) and _BLANK in table.codes(kind, column)[scope]:
                return answer
    return None


def empty_cells(table: Table, column: str) -> np.ndarray:
    """Which cells are empty. A missing code is not."""
    bare = replace(table, options=table.options.model_copy(update={"missing": {}}), user_missing={})
    return bare.clean(table.cells.get_column(column)).is_null().to_numpy()


def check_ticks(table: Table, column: str, *, alone: bool = True) -> None:
    """Refuse a column of one mark and blanks, as survey tools save a tick box.

    With its blanks as missing, everybody would say yes. If it is not `alone` in this, few rows are no excuse.
    """
    if blank_answer(table, column) is not None:
        return
    repeats = np.ones(len(table), np.int64) if table.repeats is None else table.repeats
    blanks = int(repeats[empty_cells(table, column)].sum())
    if blanks < (_FEW_BLANKS_TO_SCORE if table.scoring else 1) or (alone and repeats.sum() < _FEW_ROWS):
        return
    coded = categories(table, column)
    if len(coded.values) != 1:
        return
    mark = fold(coded.values[0])
    if _meanings(table, column, [mark]).get(mark) == 0:
        # Under a general --yes 2, a tick would pass for a no.
        evident = mark in ("0", "2") or _WORDS.get(mark, _label_meaning(coded.labels[0])) == 0
        if evident or table.codes("yes", column)[0] or mark in set.union(*table.codes("no", column)):
            return
    code = code_option(column, _BLANK)
    raise table.fault(
        column,
        f"holds only {coded.values[0][:60]!r} and {plural(blanks, 'blank')}, as a tick box does. If a blank "
        f"means no, add --no {code}, or --no blank if it does in every yes/no column. If it means no answer, "
        f"add --missing {code}.",
    )


def _meanings(table: Table, column: str, values: list[str]) -> dict[str, int]:
    """What each folded value means, as far as the user, the labels or the values themselves settle it."""
    own_yes, all_yes, own_no, all_no = (
        codes - {_BLANK} for kind in ("yes", "no") for codes in table.codes(kind, column)
    )
    words = {value: _WORDS[value] for value in values if value in _WORDS}
    labels = table.value_labels.get(column, {})
    labelled = {fold(c): m for c, label in labels.items() if (m := _label_meaning(label)) is not None}
    evident = words | labelled
    # Labels such as 1 = No, 2 = Yes overrule what the digits would say.
    if all(_DIGITS.get(code) == meaning for code, meaning in labelled.items()):
        evident |= _DIGITS
    yes, no = own_yes or all_yes, own_no or all_no
    if len(values) == 1 and (blank := blank_answer(table, column)) in (0, 1) and not (own_yes or own_no):
        # A tick is whatever is not blank, unless it spells out its own meaning.
        named = _BLANK in table.codes("yes" if blank else "no", column)[0]
        if values[0] not in words | labelled and values != ["0"]:
            if named or not (yes or no):
                return {values[0]: 1 - blank}
            if values[0] not in yes | no and not table.scoring:
                return {}
    # A column of ones alone is all "no" in a file where 2 means yes.
    settled = all(value in evident for value in values) and (values != ["1"] or bool(labelled))
    if settled and not labelled and not (own_yes or own_no) and {"0", "1"} & set(values):
        settled = "0" not in yes
        if "1" in no and not yes:
            raise table.fault(
                column,
                "is coded 0/1, and --no 1 may not be meant for it. Add --yes 0 or --yes 2.",
            )
    # With --yes no, lacking the thing is the answer that counts, and the other word follows.
    turned = {_WORDS.get(code) for code in yes} | {_DIGITS.get(code) for code in own_yes}
    turned |= {1 - _WORDS[code] for code in no if code in _WORDS}
    if words and turned - {None} == {0}:
        words, settled = {word: 1 - meaning for word, meaning in words.items()}, False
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
            "--items, name an id column with --id or --household, or leave this one out with --exclude.",
        )
    strays = sorted({plain(value) for value in cells.filter(pl.Series(stray)).unique()}, key=natural_order)
    problem = f"should hold yes or no, but has {table.tally(cells, stray)}."
    labels = table.value_labels.get(column, {})
    if len(values) - len(strays) <= 2 and all(looks_unanswered(labels.get(v, v)) for v in strays):
        everywhere = shlex.quote(",".join(strays)) if "," not in "".join(strays) else "with no column's name"
        return table.fault(
            column,
            f"{problem} If that means no answer, add --missing {code_option(column, *strays)}, or --missing "
            f"{everywhere} if it does in every column. Otherwise list it under --yes or --no.",
        )
    return table.fault(
        column,
        f"{problem} Its values are {listing(map(plain, cells.drop_nulls().unique().sort()), 12)}. List those "
        f"that mean yes and no, as in --yes {code_option(column, 'A', 'B')} --no {code_option(column, 'C')}, "
        "and only a code for no answer under --missing. Or leave the column out with --exclude.",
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
            "is not a yes/no column. Choose the columns with --items, name an id column with --id or "
            "--household, or leave this one out with --exclude.",
        )
    coded = categories(table, cells.name)
    values = [fold(value) for value in coded.values]
    meanings = _meanings(table, cells.name, values)
    answers = np.array([*(meanings.get(value, -2) for value in values), -1], np.int8)[coded.codes]
    if (stray := answers == -2).any():
        check_ticks(table, cells.name, alone=False)
        raise _refusal(table, table.clean(cells), values, stray)
    return answers


def yes_no(table: Table, columns: Sequence[str]) -> np.ndarray:
    """An int8 array (rows, columns), column-major: 1 for yes, 0 for no, -1 where missing."""
    answers = np.empty((len(table), len(columns)), np.int8, order="F")
    one_sided = []
    for column, found in zip(map(table.find, columns), answers.T, strict=True):
        cells = table.cells.get_column(column)
        if (digits := _zero_or_one(table, cells)) is None:
            found[:] = _spelled_out(table, cells)
        else:
            found[:] = (digits.cast(pl.Int8).fill_null(-1) if digits.has_nulls() else digits).to_numpy()
        if found.min(initial=0) >= 0:
            continue
        if (blank := blank_answer(table, column)) is not None:
            found[empty_cells(table, column)] = blank
        elif (found == 1).any() != (found == 0).any():
            one_sided.append(column)
    for column in one_sided:
        check_ticks(table, column, alone=not 1 < len(one_sided) == len(columns))
    return answers
