"""A first rules file from the data. It lists what each column holds, and leaves the judging to the expert."""

import json
import re
from collections.abc import Sequence

import numpy as np

from hardship.errors import InputError, plural
from hardship.rules.answers import Answers, read_answers
from hardship.rules.ranges import as_range
from hardship.tables import Table
from hardship.tables.spelling import fold, natural_order, plain, says_no_answer

_MOST_CODES, _MOST_WORDS = 10, 60
_NINES = [
    int(lead * size + last) for size in range(1, 9) for lead, last in ("77", "88", "96", "97", "98", "99")
]
_HEADER = """\
# Deprivation rules, drafted from {source}. The draft quotes the data: keep it as private as that file.
#
# Give a meaning to everything under `undecided` and delete that line. Delete each indicator that is no
# problem of a household, such as sex. Yes can be the good answer, as in "has a fridge".
#   deprived = [1, 2]  not_deprived = ["good", "60-75"]  missing = [9]    codes, labels or ranges
#   degrees = {{ "sometimes" = 0.5 }}                                       anything from 0 to 1
#   below = 60  (or at_most, above, at_least)                             a threshold
#   zero_at = 5  one_at = 0                                               a straight ramp
#   blank = 0  (or 1, "missing", "error")                                 what a blank means
#   dimension = "housing"                                                 for all indicators, or none
# Then check it: hardship rules FILE --check THIS_FILE

blank = "missing"
"""


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _figure(number: float) -> str:
    return np.format_float_positional(number, trim="-")


def _entry(answers: Answers, index: int) -> str:
    if answers.low[index] == answers.high[index] and abs(answers.low[index]) < 2**53:
        return _figure(answers.low[index])
    return _quoted(plain(answers.values[index]))


def _listed(key: str, answers: Answers, where: np.ndarray) -> list[str]:
    """One value to a line, with its label and how many rows hold it."""
    assert answers.table.repeats is not None
    rows: dict[str, tuple[str, str, int]] = {}
    for index in np.flatnonzero(where).tolist():
        entry, label = _entry(answers, index), answers.labels.get(index, "")
        entry, label, count = rows.get(fold(entry), (entry, label, 0))
        rows[fold(entry)] = entry, label, count + int(answers.table.repeats[index])
    lines = [
        f"    {entry},  # {_printable(label) + ', ' if label else ''}{plural(count, 'row')}"
        for entry, label, count in sorted(rows.values(), key=lambda row: natural_order(row[0].strip('"')))
    ]
    return [f"{key} = [", *lines, "]"] if lines else [f"{key} = []"]


def _look_like_codes(answers: Answers, is_number: np.ndarray) -> np.ndarray:
    """Labelled numbers, 777 or 9998 far above the others, and -1 to -9 among numbers that start at 0."""
    values = np.where(is_number, answers.low, np.nan)
    nines, small = np.isin(values, _NINES), np.isin(values, [*range(-9, 0), -99, -999, -9999])
    labelled = np.isin(
        np.arange(len(values)), [i for i, label in answers.labels.items() if not as_range(label)]
    )
    others = values[is_number & ~nines & ~small]
    if not len(others):
        return labelled
    return labelled | (nines & (values > 1.25 * others.max())) | (small & (others.min() >= 0))


def _mapping(table: Table, answers: Answers) -> list[str] | None:
    """The body of a column's rule, or None if it holds no usable answers."""
    is_missing = np.zeros(len(answers.low), bool)
    for code in set.union(*table.codes("missing", answers.values.name)):
        is_missing |= answers.equal_to(code)
    for word, indices in answers.words.items():
        is_missing[indices] |= says_no_answer(word)
    is_number, is_answer = ~is_missing & (answers.low == answers.high), ~is_missing
    if not is_answer.any() or (is_answer & ~is_number).sum() > _MOST_WORDS:
        return None
    missing = _listed("missing", answers, is_missing) if is_missing.any() else []
    is_coded = _look_like_codes(answers, is_number)
    if (amounts := is_number & ~is_coded).sum() > _MOST_CODES:
        low, high = (_figure(end(answers.low[amounts])) for end in (np.min, np.max))
        middle = _figure(np.sort(answers.low[amounts])[amounts.sum() // 2])
        undecided = _listed("undecided", answers, is_answer & ~amounts)[1:-1]
        return [
            f"# An amount. Give a threshold, such as below = {middle}, or a ramp with zero_at and one_at.",
            f"valid = [{low}, {high}]  # as seen here; widen it to all that is possible",
            *missing,
            *["undecided = [", f'    "{low} to {high}",', *undecided, "]"],
        ]
    return ["deprived = []", "not_deprived = []", *missing, *_listed("undecided", answers, is_answer)]


def draft_rules(table: Table, columns: Sequence[str]) -> str:
    """The text of a rules file with one indicator for each usable column."""
    blocks, skipped = [], []
    for column in columns:
        cells = table.column(column)
        answers = None if cells.dtype.is_temporal() else read_answers(table, column)
        if answers is None or (mapping := _mapping(table, answers)) is None:
            skipped.append(f"#   {_printable(column)}")
            continue
        name = column if re.fullmatch(r"[A-Za-z0-9_-]+", column) else _quoted(column)
        lines = [
            f"[indicators.{name}]",
            f"label = {_quoted(table.label(column))}",
            '# dimension = ""',
            *mapping,
        ]
        if blanks := int((answers.positions < 0).sum()):
            lines.append(
                f'# blank = 0  # if the question did not apply in {plural(blanks, "row")}; else "missing"'
            )
        blocks.append("\n".join(lines))
    if not blocks:
        raise InputError(
            f"{table.source} has no column of codes, labels or amounts to draft rules for. Check --items."
        )
    if skipped:
        blocks.append("\n".join(["# Left out, as empty, dates or free text:", *skipped]))
    return "\n".join([_HEADER.format(source=_printable(table.source)), "\n\n".join(blocks), ""])
