"""One rule applied to one column. A value that the rule does not cover is an error."""

import operator
from dataclasses import replace

import numpy as np

from hardship.errors import plural
from hardship.rules.answers import Answers, read_answers
from hardship.rules.model import Rule, Rules
from hardship.rules.ranges import as_range
from hardship.tables import Table, yes_no

FLAG_SUFFIX = "_F"

_COMPARE = {"below": operator.lt, "at_most": operator.le, "above": operator.gt, "at_least": operator.ge}
# Beside the degrees from 0 to 1. Plain numbers, unlike NaN, can be compared.
_OPEN, _MISSING = -2.0, -1.0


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
    return np.where(covered, degrees, _OPEN)


def _remedy(answers: Answers, rule: Rule, uncovered: np.ndarray) -> str:
    listed = "List it under deprived, not_deprived, degrees or missing"
    if not rule.is_numeric:
        return f"{listed}."
    if (answers.low < answers.high)[uncovered].any():
        return f"A range that straddles the threshold, or has no end, could go either way. {listed}."
    if any(uncovered[index] and as_range(label) for index, label in answers.labels.items()):
        return f"Its label shows that it is the code of a band, not an amount. {listed}."
    return f"{listed}{', or widen valid' if rule.valid else ''}."


def _answer_degrees(table: Table, answers: Answers, name: str, rules: Rules) -> np.ndarray:
    rule, column = rules.indicators[name], answers.values.name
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
    if (uncovered := degrees == _OPEN).any():
        raise table.fault(
            column,
            f"has {answers.tally(uncovered)}, which [indicators.{name}] does not cover. "
            + _remedy(answers, rule, uncovered),
        )
    return degrees


def column_degrees(table: Table, column: str, name: str, rules: Rules) -> np.ndarray:
    """Per row, the degree that indicator `name` gives the column's answer; NaN where missing."""
    rule, answers = rules.indicators[name], read_answers(table, column)
    meant = {"missing": _MISSING, "error": _OPEN}
    blank = rules.blank if rule.blank is None else rule.blank
    by_answer = _answer_degrees(table, answers, name, rules)
    degrees = np.append(by_answer, meant[blank] if isinstance(blank, str) else blank)[answers.positions]
    if rule.flags and table.has(column + FLAG_SUFFIX):
        flags = read_answers(table, column + FLAG_SUFFIX)
        for code, meaning in rule.flags.items():
            flagged = np.append(flags.equal_to(code), False)[flags.positions] & (answers.positions < 0)
            degrees[flagged] = meant[meaning] if isinstance(meaning, str) else meaning
    if (refused := degrees == _OPEN).any():
        rows = int(refused.sum() if table.repeats is None else table.repeats[refused].sum())
        raise table.fault(
            answers.values.name,
            f"is blank in {plural(rows, 'row')}, which [indicators.{name}] does not allow. "
            'Fill them in, or set blank to 0, 1 or "missing".',
        )
    degrees[degrees == _MISSING] = np.nan
    return degrees
