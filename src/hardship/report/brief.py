"""The brief: what all analyses found, by question, in two pages."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile

from hardship.language import say, tr
from hardship.report.chapter import Chapter, Picture
from hardship.report.facts import Basis, Fact, Topic
from hardship.report.text import period, quoted, sentences

MOST_WORDS = 700
_MOST_CHARTS, _CHARTS_HEIGHT, _MOST_RATES, _MOST_PARTS = 4, 1250, 4, 5

_HEADINGS = {
    Topic.LEVEL: tr("How many?"),
    Topic.CHANGE: tr("Rising or falling?"),
    Topic.MOVEMENT: tr("Rising or falling?"),
    Topic.WHERE: tr("Where?"),
    Topic.WHO: tr("Who?"),
    Topic.LACKS: tr("What goes with it?"),
    Topic.LINKS: tr("What goes with it?"),
    Topic.RISK: tr("Who is at risk?"),
    Topic.MONEY: tr("What would the money do?"),
    Topic.TAKEUP: tr("Who takes up support?"),
}
_PROBLEMS = tr("Which problems?")
_WHY = {
    Basis.EXCLUSION: tr(
        "A person is at risk with a low income, severe deprivation or very little work in the household. "
        "Some have more than one, so the parts in the table do not add up."
    ),
    Basis.ITEMS: tr("Rates of one kind differ in their cut-off, their items or their data."),
    Basis.INCOME: tr("Not everyone on a low income goes without, and some on higher incomes do."),
    Basis.MODEL: tr(
        "The model draws its own line from the pattern of answers, with no fixed number of items."
    ),
    Basis.RANKING: tr("The classes only rank {units} against one another, so they are no poverty rate."),
}
_AGREES = {
    Basis.INCOME: tr("The figures on income point the same way."),
    Basis.MODEL: tr("Following the same {units} over time gives the same answer."),
    Basis.RANKING: tr("Ranking the {units} gives the same answer."),
}


@dataclass(frozen=True)
class Answer:
    heading: str
    text: str
    """A line for each paragraph."""
    rates: Sequence[Sequence[str]]
    """A table, with its headings first, where the analyses give several rates."""
    pictures: Sequence[Picture]


@dataclass(frozen=True)
class Brief:
    message: str
    """The answers in a few short sentences."""
    answers: Sequence[Answer]
    notes: str

    def words(self) -> int:
        texts = [self.message, self.notes]
        for answer in self.answers:
            texts += [answer.heading, answer.text, *(cell for row in answer.rates for cell in row)]
            texts += [f"{p.caption} {re.sub('<[^>]*>', ' ', p.svg)}" for p in answer.pictures]
        return sum(len(text.split()) for text in texts)


def _lead(facts: Sequence[Fact], topic: Topic) -> Fact | None:
    return next((fact for fact in facts if fact.topic == topic), None)


def _by_precedence(facts: Sequence[Fact]) -> list[Fact]:
    """By what counts as poor, but a definition whose level is unreliable comes last."""
    levels = [fact for fact in facts if fact.topic == Topic.LEVEL]
    thin = {fact.basis for fact in levels} - {fact.basis for fact in levels if fact.is_reliable}
    return sorted(
        facts, key=lambda fact: (fact.basis in thin, fact.basis, fact in levels and not fact.is_reliable)
    )


def _group(fact: Fact) -> str:
    """A bare code means nothing without its column."""
    name = fact.names[0]
    return f"{say(fact.label)} {name}" if name.isdigit() else name


def key_message(facts: Sequence[Fact]) -> str:
    """Level, change and place in one breath. They must rest on one definition, or they would seem to."""
    facts = _by_precedence(facts)
    if not (level := _lead([fact for fact in facts if fact.short], Topic.LEVEL)):
        return ""
    alike, said = [fact for fact in facts if fact.basis == level.basis and fact.is_reliable], [level.short]
    if (change := _lead(alike, Topic.CHANGE)) and change.value is not None:
        start = period(change.names[0])
        if not change.is_clear:
            said.append(tr("There is no clear change since {start}.", start=start))
        elif change.value > 0:
            said.append(tr("That is more than in {start}.", start=start))
        else:
            said.append(tr("That is less than in {start}.", start=start))
    compared = [fact for fact in alike if fact.topic in (Topic.WHERE, Topic.WHO) and fact.names]
    if clear := [_group(fact) for fact in sorted(compared, key=lambda fact: fact.topic) if fact.is_clear]:
        said.append(
            tr(
                "The share is clearly above average in {groups}.",
                groups=quoted(list(dict.fromkeys(clear))[:3]),
            )
        )
    elif compared:
        # A withheld or pooled one may well, as the very poorest are often withheld.
        said.append(tr("No area or group that can be shown is clearly above average."))
    return sentences(*said)


def _agrees(lead: Fact, other: Fact) -> bool:
    if lead.topic == Topic.CHANGE:
        rises = {(fact.value or 0) > 0 for fact in (lead, other)}
        if len(rises) > 1:
            return False
    is_sound = all(fact.is_clear and fact.is_reliable for fact in (lead, other))
    return is_sound and list(lead.names) == list(other.names)


def _chosen(facts: Sequence[Fact]) -> Iterator[tuple[int, Fact]]:
    """What is worth saying, each with its priority. Other analyses confirm the first in a few words, or else
    speak for themselves if they have a clear finding, since the reader must know that they differ."""
    for topic in Topic:
        alike: dict[str, list[Fact]] = {}
        for fact in (fact for fact in facts if fact.topic == topic):
            alike.setdefault(fact.label if topic in (Topic.WHERE, Topic.WHO) else "", []).append(fact)
        for place, (lead, *others) in enumerate(alike.values()):
            if lead.is_modelled and place:
                yield topic, replace(lead, figure="")
                continue
            # A release on AROPE also states the income line, and how many are under it.
            incomes = [fact for fact in others if (fact.topic, fact.basis) == (Topic.LEVEL, Basis.INCOME)]
            is_compared = topic in (Topic.CHANGE, Topic.WHERE, Topic.WHO)
            others = [fact for fact in others if is_compared and fact.basis in _AGREES.keys() - {lead.basis}]
            agreeing = [_AGREES[fact.basis] for fact in others if _agrees(lead, fact)]
            if len(agreeing) == len(others) > 1:
                agreeing = [tr("The other ways of counting point the same way.")]
            yield topic + 20 * place, replace(lead, text=sentences(lead.text, *dict.fromkeys(agreeing)))
            yield from ((Topic.WHO, fact) for fact in incomes[: lead.basis == Basis.EXCLUSION])
            for fact in (fact for fact in others if not _agrees(lead, fact)):
                if topic == Topic.CHANGE and (fact.is_clear or lead.is_clear):
                    yield 5, replace(fact, figure="")
                elif fact.is_clear:
                    yield 25 + topic + 20 * place, replace(fact, figure="")


def _rates(levels: Sequence[Fact]) -> tuple[str, list[list[str]]]:
    """Why the analyses' rates differ, and a table of them."""
    parts = list(takewhile(lambda fact: fact.basis == Basis.EXCLUSION, levels))[:_MOST_PARTS]
    if len(levels := parts or levels[:_MOST_RATES]) < 2:
        return "", []
    reasons = (
        _WHY[Basis.ITEMS if fact.basis == before.basis else fact.basis] for before, fact in pairwise(levels)
    )
    why = sentences(
        tr("The rates in the table differ because each counts something else."), *dict.fromkeys(reasons)
    )
    why = sentences(_WHY[Basis.EXCLUSION]) if parts else why
    rows = [
        [
            fact.label,
            say(fact.value, ".1~%"),
            "–"
            if None in (fact.low, fact.high)
            else tr("{low:.1~%} to {high:.1~%}", low=fact.low, high=fact.high),
        ]
        for fact in levels
    ]
    # As a term of the glossary, it may have further spellings after a bar.
    table = [[tr("What is counted"), tr("Share"), tr("95% interval").partition("|")[0]], *rows]
    if not parts and any(fact.number for fact in levels):
        numbers = [tr("Number"), *(say(fact.number, ",.0f") if fact.number else "–" for fact in levels)]
        table = [[*row, number] for row, number in zip(table, numbers, strict=True)]
    return why, table


def compose(chapters: Sequence[Chapter], notes: str, spare_words: int = 0) -> Brief:
    """The least important facts go until it fits. `spare_words` are those of the title and the like."""
    pictures = {picture.name: picture for chapter in chapters for picture in chapter.pictures}
    facts = _by_precedence([fact for chapter in chapters for fact in chapter.facts])
    levels = [fact for fact in facts if fact.topic == Topic.LEVEL and fact.value is not None]
    why, rates = _rates([fact for fact in levels if fact.basis != Basis.OTHER])
    chosen, most_charts = list(_chosen(facts)), _MOST_CHARTS
    while True:
        drawn: dict[str, Topic] = {}
        for _, fact in sorted(chosen, key=lambda pair: pair[0]):
            heights = [pictures[name].height for name in {*drawn, fact.figure} if name in pictures]
            if fact.figure in pictures and len(drawn) < most_charts and sum(heights) <= _CHARTS_HEIGHT:
                drawn.setdefault(fact.figure, fact.topic)
        answers: list[Answer] = []
        for heading in dict.fromkeys(_HEADINGS.values()):
            topics = [topic for topic in Topic if _HEADINGS[topic] == heading]
            if said := dict.fromkeys(fact.text for _, fact in chosen if fact.topic in topics):
                is_level = Topic.LEVEL in topics
                own = [pictures[name] for name, topic in drawn.items() if topic in topics]
                # With nothing before it, "it" would refer to nothing.
                title = _PROBLEMS if Topic.LINKS in topics and not answers else heading
                text = "\n".join(filter(None, [*said, why * is_level]))
                answers.append(Answer(say(title), text, rates * is_level, own))
        brief = Brief(key_message(facts), answers, notes)
        if brief.words() + spare_words <= MOST_WORDS or (len(chosen) < 2 and not drawn):
            return brief
        last = max(chosen, key=lambda pair: pair[0])
        # Asides go first, then the third and fourth chart, and only then a question's own answer.
        if (last[0] <= max(Topic) and len(drawn) > 2) or len(chosen) < 2:
            most_charts = len(drawn) - 1
        else:
            chosen.remove(last)
