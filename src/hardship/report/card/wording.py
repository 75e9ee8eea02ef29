"""A card's questions as they are put to a household. The page, the table and the form all come from this."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import groupby, pairwise
from typing import Literal

import numpy as np

from hardship.language import Language, Message, local, speaking, tr
from hardship.learning.card.card import Card, Question
from hardship.report.text import joined, quoted
from hardship.rules.degrees import labelled_degrees
from hardship.rules.items import without_keys
from hardship.rules.model import Rule, Rules
from hardship.rules.ranges import as_number, as_range
from hardship.rules.wording import PRESET_WORDS
from hardship.tables import Table, categories, yes_no
from hardship.tables.categories import spellings
from hardship.tables.spelling import fold, natural_order
from hardship.tables.yes_no import blank_answer

Kind = Literal["integer", "decimal", "date"]

EPOCH = date(1970, 1, 1)
_LITERAL = {"0": 0, "1": 1, "no": 0, "yes": 1, "false": 0, "true": 1}
_YES_NO = (tr("no"), tr("yes"))


@dataclass(frozen=True)
class Line:
    text: str
    points: int
    choices: Sequence[tuple[str, str]] = ()
    """The answers that it stands for: each as the file spells it, and in words."""


@dataclass(frozen=True)
class Amount:
    kind: Kind
    cuts: Sequence[float]
    points: Sequence[int]
    """From the lowest band up."""
    closed_above: bool = False
    """Whether a cut itself belongs to the band below it."""
    valid: tuple[float, float] | None = None

    @property
    def lines(self) -> list[Line]:
        ends = pairwise([None, *self.cuts, None])
        return [Line(self._band(*both), points) for both, points in zip(ends, self.points, strict=True)]

    def _band(self, low: float | None, high: float | None) -> str:
        # Years have no mark between thousands.
        spec = ",.10~f" if max(map(abs, self.cuts), default=0) >= 10_000 else ".10~f"

        def said(value: float) -> str:
            shown = EPOCH + timedelta(value) if self.kind == "date" else value
            return Message((f"{{value:{spec}}}",), {"value": shown})

        if low is None:
            if high is None:
                return tr("any answer")
            if self.kind == "date":
                return tr("before {day}", day=said(high))
            if self.kind == "integer":
                return tr("{high} or less", high=said(high - 1))
            if self.closed_above:
                return tr("{high} or less", high=said(high))
            return tr("under {high}", high=said(high))
        if high is None:
            if self.kind == "date":
                return tr("{day} or later", day=said(low))
            return (
                tr("over {low}", low=said(low)) if self.closed_above else tr("{low} or more", low=said(low))
            )
        if self.kind == "decimal" and self.closed_above:
            return tr("over {low} up to {high}", low=said(low), high=said(high))
        if self.kind == "decimal":
            return tr("{low} to under {high}", low=said(low), high=said(high))
        return said(low) if high == low + 1 else tr("{low} to {high}", low=said(low), high=said(high - 1))


@dataclass(frozen=True)
class Asked:
    column: str
    label: str
    no_answer: int
    listed: Sequence[Line] = ()
    amount: Amount | None = None
    hints: Sequence[str] = ()
    missing: Sequence[str] = ()
    """Codes for "don't know" that could be taken for an answer."""
    blank: Line | None = None
    """Where an empty cell is an answer."""

    @property
    def lines(self) -> list[Line]:
        codes = joined(self.missing, len(self.missing), "or")
        unknown = tr("don't know (code {codes})", codes=codes) if self.missing else tr("don't know")
        bands = self.amount.lines if self.amount else []
        return [*bands, *self.listed, *filter(None, [self.blank]), Line(unknown, self.no_answer)]


def in_english(text: str) -> str:
    """A message as the CSV files hold it, whatever the language of the pages."""
    with speaking(Language()):
        return str(local(text))


def in_a_row(lines: Sequence[Line]) -> str:
    """Answers with their points, as one message that can be said again in another language."""
    template = "; ".join(f"{{part{number}}}: {line.points}" for number, line in enumerate(lines))
    return Message((template,), {f"part{number}": line.text for number, line in enumerate(lines)})


def _one_of(texts: Sequence[str]) -> str:
    is_clear = len(texts) == 1 or not any(mark in text for text in texts for mark in (",", " or "))
    return (joined if is_clear else quoted)(texts, len(texts), "or")


def _missing(table: Table, column: str, others: Iterable[str] = ()) -> list[str]:
    codes = set.union(*table.codes("missing", column), set(others))
    return sorted(
        (code for code in codes if as_number(code) is not None or as_range(code)), key=natural_order
    )


def _own_words(label: str) -> str:
    return _YES_NO[_LITERAL[label]] if label in ("no", "yes") else label


def _amount(question: Question) -> Amount:
    points = question.points[:-1]
    if question.whole:
        return Amount("integer", np.ceil(question.cuts).tolist(), points)
    valid = (0, 1) if question.kind == "degree" else None
    return Amount("date" if question.kind == "date" else "decimal", question.cuts, points, valid=valid)


def _choice(question: Question) -> list[Line]:
    """Answers with the same points share a line."""
    answers = list(zip(question.points, question.values, question.labels, strict=False))
    if question.other:
        answers.sort(key=operator.itemgetter(0))
    lines = []
    for points, same in groupby(answers, operator.itemgetter(0)):
        choices = [(value, _own_words(label)) for _, value, label in same]
        lines.append(Line(_one_of([text for _, text in choices]), points, choices))
    other = tr("any other answer")
    return lines + [Line(other, question.points[-2], [("other_answer", other)])] * question.other


def _points(question: Question, degree: float) -> int:
    return question.points[question.band(np.array([degree], float))[0]]


def _graded(
    question: Question, degrees: Mapping[str, float], labels: Mapping[str, str], *, names_problem: bool
) -> list[Line]:
    """Codes with their degrees of deprivation.

    Under the column's own label, such as "Enough food?", a line leads with the file's answer. Under a label
    that `names_problem`, such as "Not enough food", the file's "yes" would mislead, so it comes second.
    """
    words = {code: labels.get(code, code) for code in degrees}
    if all(fold(word) in _LITERAL for word in words.values()):
        literal = {code: _LITERAL[fold(word)] for code, word in words.items()}
        words = {code: _YES_NO[answer] for code, answer in literal.items()}
        if literal == degrees:
            sides = {degree: code for code, degree in reversed([*degrees.items()])}
            pairs = ((sides[degree], degree) for degree in sorted(sides))
            return [Line(words[code], _points(question, d), [(code, words[code])]) for code, d in pairs]

    def text(codes: Sequence[str], degree: float) -> str:
        answers = _one_of([words[code] for code in codes])
        if all(code not in labels and as_number(words[code]) is not None for code in codes):
            answers = tr("code {codes}", codes=answers)
        if not names_problem:
            return answers if degree < 1 else tr("{answers} (a problem)", answers=answers)
        if all(words[code] in _YES_NO for code in codes):
            answers = tr("recorded as {answers}", answers=answers)
        if 0 < degree < 1:
            return tr("partly ({answers})", answers=answers)
        if degree:
            return tr("has this problem ({answers})", answers=answers)
        return tr("not a problem ({answers})", answers=answers)

    lines = []
    for degree in sorted(set(degrees.values())):
        codes = [code for code in degrees if degrees[code] == degree]
        choices = [(code, text([code], degree)) for code in codes]
        lines.append(Line(text(codes, degree), _points(question, degree), choices))
    return lines


def _yes_no(asked: Asked, question: Question, table: Table, *, names_problem: bool = False) -> Asked:
    """In the file's own words, since 1 or "yes" may be the answer without the problem."""
    few = spellings(table, asked.column)[0]
    coded = categories(few, asked.column)
    is_answer = (coded.codes >= 0) & ~np.isin(np.array([*coded.values, ""])[coded.codes], asked.missing)
    sides = yes_no(few.take(np.flatnonzero(is_answer)), [asked.column])[:, 0].tolist()
    degrees = {
        coded.values[code]: side for code, side in sorted(zip(coded.codes[is_answer], sides, strict=True))
    }
    if (blank := blank_answer(table, asked.column)) in (0, 1):
        asked = replace(asked, blank=Line(tr("not ticked"), _points(question, blank)))
    # Where nobody gave one of the two answers, it still needs its line.
    for side in {0, 1} - {*degrees.values(), blank}:
        spare = (code for code in ("0", "1", "2") if code not in degrees)
        degrees[next(iter(table.codes("yes" if side else "no", asked.column)[0]), None) or next(spare)] = side
    labels = table.value_labels.get(asked.column, {})
    return replace(asked, listed=_graded(question, degrees, labels, names_problem=names_problem))


def _ruled_amount(question: Question, rule: Rule) -> Amount:
    if rule.zero_at is not None and rule.one_at is not None:
        span, points = rule.one_at - rule.zero_at, question.points[:-1]
        digits = 11 - int(np.log10(abs(span) + abs(rule.zero_at)))
        cuts, falls = [round(rule.zero_at + cut * span, digits) + 0.0 for cut in question.cuts], span < 0
        way = -1 if falls else 1
        kind: Kind = "integer" if question.whole else "decimal"
        return Amount(kind, cuts[::way], points[::way], falls and not question.above, rule.valid)
    ((side, limit),) = rule.thresholds.items()
    sides = [_points(question, 0), _points(question, 1)][:: -1 if side in ("below", "at_most") else 1]
    return Amount("decimal", [limit], sides, side in ("at_most", "above"), rule.valid)


def _combined(asked: Asked, question: Question, rule: Rule, table: Table) -> Asked:
    """An indicator of several columns is one question, with its rule as a hint."""
    counts = _one_of(rule.deprived or _YES_NO[1:])
    if rule.is_numeric or rule.degrees:
        counts = rule.in_words()
    places = {"columns": quoted([table.label(column) for column in rule.column], 99), "rule": counts}
    if rule.combine != "mean" and not (rule.is_ramp or set(rule.degrees.values()) - {0, 1}):
        hint = (
            tr("Yes if any of {columns} has the answer {rule}; no only if each has another.", **places)
            if rule.combine == "any"
            else tr("Yes only if all of {columns} have the answer {rule}; no if one has another.", **places)
        )
        return replace(
            asked, hints=[hint], listed=_graded(question, {"0": 0, "1": 1}, {}, names_problem=True)
        )
    hint = {
        "any": tr("Give each of {columns} a degree from 0 to 1 ({rule}), and take the highest.", **places),
        "all": tr("Give each of {columns} a degree from 0 to 1 ({rule}), and take the lowest.", **places),
        "mean": tr("Give each of {columns} a degree from 0 to 1 ({rule}), and take the mean.", **places),
    }[rule.combine]
    return replace(asked, hints=[hint], amount=_amount(question))


def _ruled(asked: Asked, question: Question, rules: Rules, table: Table) -> Asked:
    rule = rules.indicators[question.name]
    if len(rule.column) > 1:
        return _combined(asked, question, rule, table)
    column = (*rule.column, question.name)[0]
    column = table.find(column) if table.has(column) else column
    own_missing = replace(table, user_missing={}).codes("missing", column)[0]
    degrees = {code: d for code, d in rule.listed() if d is not None and fold(code) not in own_missing}
    # On a scale of codes, a threshold or a range means nothing to whoever is asked.
    is_spanning = table.has(column) and (rule.is_numeric or any(map(as_range, degrees)))
    scale = labelled_degrees(without_keys(table), column, question.name, rules) if is_spanning else {}
    degrees = scale or degrees
    missing = _missing(table, column, rules.missing if rule.missing is None else rule.missing)
    asked = replace(asked, column=column, missing=[code for code in missing if code not in degrees])
    names_problem = question.label != table.label(column)
    if rule.is_yes_no and table.has(column):
        asked = _yes_no(asked, question, table, names_problem=names_problem)
    else:
        degrees = {"0": 0, "1": 1} if rule.is_yes_no else degrees
        labels = table.value_labels.get(column, {})
        asked = replace(asked, listed=_graded(question, degrees, labels, names_problem=names_problem))
    if rule.is_numeric and not scale:
        hints = [tr("The value of {column}.", column=quoted([table.label(column)]))] * names_problem
        asked = replace(asked, amount=_ruled_amount(question, rule), hints=hints)
    if not isinstance(blank := rules.blank if rule.blank is None else rule.blank, str):
        return replace(asked, blank=Line(tr("not asked"), _points(question, blank)))
    if skipped := [degree for degree in rule.flags.values() if not isinstance(degree, str)]:
        text = tr("does not apply")
        line = Line(text, _points(question, skipped[0]), [("does_not_apply", text)])
        return replace(asked, listed=[*asked.listed, line])
    return asked


def _ask(question: Question, rules: Rules | None, table: Table) -> Asked:
    label = PRESET_WORDS.get(question.label, question.label)
    asked = Asked(question.name, label, question.points[-1])
    if rules:
        asked = _ruled(asked, question, rules, table)
        if rules.children and rules.indicators[question.name].personal:
            hint = tr(
                "A child under {age:g} has this problem if {share:.0%} or more of the adults at home do.",
                age=rules.children.under,
                share=rules.children.adults_share,
            )
            asked = replace(asked, hints=[*asked.hints, hint])
        return asked
    asked = replace(asked, missing=_missing(table, question.name))
    if question.kind == "yes/no":
        return _yes_no(asked, question, table)
    if question.kind == "choice":
        return replace(asked, listed=_choice(question))
    if question.kind == "degree":
        hint = tr("From 0 for no problem to 1 for the whole problem.")
        return replace(asked, amount=_amount(question), hints=[hint])
    return replace(asked, amount=_amount(question), missing=() if question.kind == "date" else asked.missing)


def reasons(question: Question) -> list[str | None]:
    """For each level, the answer as a reason for offering support; None where it is none."""
    answers: list[str | None]
    if question.kind == "choice":
        answers = [*map(_own_words, question.labels), *[None] * question.other]
    elif question.kind in ("number", "date"):
        answers = [line.text for line in _amount(question).lines]
    else:
        answers = [None, *[tr("a problem")] * (question.levels - 1)]
    label = PRESET_WORDS.get(question.label, question.label)
    return [text and Message(("{label}: {answer}",), {"label": label, "answer": text}) for text in answers]


def ask(card: Card, table: Table) -> list[Asked]:
    """`table` is the one that the card was built on, for its labels, codes and spellings."""
    return [_ask(question, card.rules, table) for question in card.questions]
