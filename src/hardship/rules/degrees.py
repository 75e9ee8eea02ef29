"""One rule applied to one question. A value that the rule does not cover is an error."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from hardship.errors import plural
from hardship.rules.answers import Answers, read_answers
from hardship.rules.model import Rule, Rules
from hardship.rules.ranges import as_number, as_range
from hardship.tables import Table, yes_no
from hardship.tables.numbers import labelled_codes
from hardship.tables.spelling import says_no_answer
from hardship.tables.yes_no import blank_answer, check_ticks

FLAG_SUFFIX = "_F"

_COMPARE = {"below": operator.lt, "at_most": operator.le, "above": operator.gt, "at_least": operator.ge}
# Beside the degrees from 0 to 1. Plain numbers, unlike NaN, can be compared.
_OPEN, _MISSING, _BLANK = -2.0, -1.0, -3.0


def _settle(answers: Answers, degrees: np.ndarray, claims: list[tuple[np.ndarray, float]], name: str) -> None:
    """Give open answers the degree that claims of one rank agree on."""
    is_open = degrees == _OPEN
    for claimed, degree in claims:
        claimed = claimed & is_open
        if (clash := claimed & (degrees != _OPEN) & (degrees != degree)).any():
            raise answers.table.fault(
                answers.values.name,
                f"has {answers.tally(clash)}, to which [indicators.{name}] gives two meanings. "
                "List it once, and let no ranges overlap.",
            )
        degrees[claimed] = degree


def _is_code(answers: Answers) -> np.ndarray:
    return np.isin(answers.low, list(labelled_codes(answers.table, answers.values.name, answers.low)))


def _numeric(answers: Answers, rule: Rule) -> np.ndarray:
    """A threshold takes a range that lies on one side of it; a ramp takes a range's midpoint."""
    low, high = answers.low, answers.high
    if rule.zero_at is not None and rule.one_at is not None:
        span = rule.one_at - rule.zero_at
        with np.errstate(invalid="ignore", over="ignore"):
            at_low, at_high, degrees = (
                np.clip((point - rule.zero_at) / span, 0, 1) + 0.0 for point in (low, high, (low + high) / 2)
            )
        covered = (at_low == at_high) | np.isfinite(low + high)
    else:
        ((kind, limit),) = rule.thresholds.items()
        degrees = _COMPARE[kind](low, limit)
        covered = ~np.isnan(low) & (degrees == _COMPARE[kind](high, limit))
    if rule.valid:
        covered &= (high >= rule.valid[0]) & (low <= rule.valid[1])
    for index, label in answers.labels.items():
        # Code 2 labelled "60-75" is not the number 2.
        if (ends := as_range(label)) and not ends[0] <= low[index] <= ends[1]:
            covered[index] = False
    return np.where(covered & ~_is_code(answers), degrees, _OPEN)


def _remedy(answers: Answers, rule: Rule, uncovered: np.ndarray) -> str:
    listed = "List it under deprived, not_deprived, degrees or missing"
    if not rule.is_numeric:
        return f"{listed}."
    if (answers.low < answers.high)[uncovered].any():
        return f"A range that straddles the threshold, or has no end, could go either way. {listed}."
    if any(uncovered[index] and as_range(label) for index, label in answers.labels.items()):
        return f"Its label shows that it is the code of a band, not an amount. {listed}."
    if _is_code(answers)[uncovered].any():
        return f"Its label shows that it is no amount. {listed}."
    return f"{listed}{', or widen valid' if rule.valid else ''}."


def _covered(table: Table, answers: Answers, name: str, rule: Rule, rules: Rules) -> np.ndarray:
    column = answers.values.name
    own_missing, general_missing = replace(table, user_missing={}).codes("missing", column)
    general_missing |= set(rules.missing if rule.missing is None else ())
    listed = [(entry, _MISSING if degree is None else degree) for entry, degree in rule.listed()]
    degrees = np.full(len(answers.low), _OPEN)
    for claims in (
        [(answers.equal_to(code), _MISSING) for code in own_missing],
        [(answers.equal_to(entry), degree) for entry, degree in listed],
        # A rule may give a meaning to a code that the file marks missing, such as "not applicable".
        [(answers.marked, _MISSING)],
        [(answers.equal_to(code) | answers.inside(code), _MISSING) for code in general_missing],
        [(answers.inside(entry), _MISSING) for entry in rule.missing or ()],
        [(answers.inside(entry), degree) for entry, degree in listed],
    ):
        _settle(answers, degrees, claims, name)
    is_open = degrees == _OPEN
    if rule.is_numeric:
        degrees[is_open] = _numeric(answers, rule)[is_open]
    elif rule.is_yes_no and is_open.any():
        degrees[is_open] = yes_no(answers.table.take(np.flatnonzero(is_open)), [column])[:, 0]
    return degrees


def labelled_degrees(table: Table, column: str, name: str, rules: Rules) -> dict[str, float]:
    """The degree of each labelled number that is an answer. Empty for amounts, where some have no label."""
    rule, labels = rules.indicators[name], table.value_labels.get(column, {})
    codes = {number: code for code in labels if (number := as_number(code)) is not None}
    if not codes:
        return {}
    held = read_answers(table, column)
    given = held.low[_covered(table, held, name, rule, rules) >= 0]
    if len(given) < 2 or not np.isin(given, list(codes)).all():
        return {}
    # A range may span a "Don't know" that nobody gave, for which a card has a line of its own.
    meant = {*given.tolist(), *(as_number(entry) for entry, _ in rule.listed())}
    codes = {n: code for n, code in codes.items() if n in meant or not says_no_answer(labels[code])}
    scale = replace(table, stored=pl.DataFrame({column: sorted(codes)}), columns=[column], repeats=None)
    answers = read_answers(scale, column)
    degrees = _covered(scale, answers, name, rule, rules)[answers.positions].tolist()
    return {codes[number]: d for number, d in zip(sorted(codes), degrees, strict=True) if d >= 0}


def _answer_degrees(table: Table, answers: Answers, name: str, rule: Rule, rules: Rules) -> np.ndarray:
    degrees = _covered(table, answers, name, rule, rules)
    if (uncovered := degrees == _OPEN).any():
        raise table.fault(
            answers.values.name,
            f"has {answers.tally(uncovered)}, which [indicators.{name}] does not cover. "
            + _remedy(answers, rule, uncovered),
        )
    return degrees


@dataclass(frozen=True)
class Question:
    """Each array has one entry for each row."""

    degrees: np.ndarray
    """NaN where missing."""
    is_answered: np.ndarray
    is_explained: np.ndarray
    """Answered, or blank with a flag that says why."""


def _meant(meaning: float | str) -> float:
    return {"missing": _MISSING, "error": _OPEN}[meaning] if isinstance(meaning, str) else meaning


def _tick_box_blank(table: Table, column: str, rule: Rule) -> int | None:
    """What --no blank makes of a blank, where the rules leave a yes/no column to speak for itself."""
    if not rule.is_yes_no or rule.flags:
        return None
    check_ticks(table, table.find(column))
    said = blank_answer(table, table.find(column))
    return None if said == -1 else said


def question_degrees(table: Table, forms: Sequence[tuple[str, Rule]], name: str, rules: Rules) -> Question:
    """The degree that indicator `name` gives one question. The first of these that a row has decides: an
    answer to some form of the question, a flag on its blank, and the meaning of a plain blank."""
    forms = [(column, rule) for column, rule in forms if table.has(column)]
    found = []
    for column, rule in forms:
        answers = read_answers(table, column)
        found.append(np.append(_answer_degrees(table, answers, name, rule, rules), _BLANK)[answers.positions])
    degrees = found[0]
    for earlier in found[1:]:
        degrees = np.where(degrees == _BLANK, earlier, degrees)
    is_answered = degrees >= 0
    for column, rule in forms:
        if rule.flags and table.has(column + FLAG_SUFFIX):
            flags = read_answers(table, column + FLAG_SUFFIX)
            for code, meaning in rule.flags.items():
                flagged = np.append(flags.equal_to(code), False)[flags.positions]
                degrees[flagged & (degrees == _BLANK)] = _meant(meaning)
    is_explained, blank = degrees >= 0, rules.indicators[name].blank
    if blank is None and rules.blank == "missing" and len(forms) == 1:
        blank = _tick_box_blank(table, *forms[0])
    degrees[degrees == _BLANK] = _meant(rules.blank if blank is None else blank)
    if (refused := degrees == _OPEN).any():
        rows = int(refused.sum() if table.repeats is None else table.repeats[refused].sum())
        raise table.fault(
            table.find(forms[0][0]),
            f"is blank in {plural(rows, 'row')}, which [indicators.{name}] does not allow. "
            'Fill them in, or set blank to 0, 1 or "missing".',
        )
    degrees[degrees == _MISSING] = np.nan
    return Question(degrees, is_answered, is_explained)
