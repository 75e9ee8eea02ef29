"""Findings that the brief can weigh against one another, and the wording of those that analyses share."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from enum import IntEnum

from hardship.language import estimate, tr, trn
from hardship.report.text import period, quoted, sentences


class Topic(IntEnum):
    LEVEL = 0
    CHANGE = 1
    WHERE = 2
    WHO = 3
    LACKS = 4
    MOVEMENT = 5
    LINKS = 6
    RISK = 7
    MONEY = 8
    TAKEUP = 9


class Basis(IntEnum):
    """What counts as poor. The brief leads with the first that it has."""

    EXCLUSION = -1
    ITEMS = 0
    INCOME = 1
    MODEL = 2
    RANKING = 3
    OTHER = 4


@dataclass(frozen=True)
class Fact:
    """One to three plain sentences that can stand without their heading, and say how sure they are."""

    topic: Topic
    text: str
    basis: Basis = Basis.OTHER
    _: KW_ONLY
    figure: str = ""
    """The name of a chart in the report that shows it."""
    is_clear: bool = True
    """False if the text says that chance could explain it, or that nothing was found."""
    is_reliable: bool = True
    """False if it rests on a figure that is flagged as unreliable. It then never leads the brief."""
    value: float | None = None
    low: float | None = None
    high: float | None = None
    """The released figure that it quotes, with its 95% interval: a rate, or a change in points."""
    names: Sequence[str] = ()
    """What it is about, as the tables spell it: two periods, a group, or some items."""
    label: str = ""
    """For a level, what is counted, as a row of a table. For a group, its column."""
    is_modelled: bool = False
    """For a place: a small-area estimate, which the brief keeps beside the survey's own answer."""
    short: str = ""
    """For a level, a sentence of some eight words that opens the brief."""
    number: float | None = None
    """For a level, how many it stands for in the population."""

    def qualified(self, *caveats: str) -> "Fact":
        """With sentences that must go wherever it goes, also into the brief."""
        return replace(self, text=sentences(self.text, *caveats))


Finding = str | Fact | Sequence[str | Fact]
"""A section's sentences. The report prints them all, and the brief chooses among the facts."""


def parts_of(finding: Finding) -> Sequence[str | Fact]:
    return [finding] if isinstance(finding, str | Fact) else finding


def text_of(finding: Finding) -> str:
    return sentences(*(part.text if isinstance(part, Fact) else part for part in parts_of(finding)))


def in_paragraphs(finding: Finding) -> str:
    """The same, with a new line for each further fact where there are many."""
    parts = parts_of(finding)
    if sum(isinstance(part, Fact) for part in parts) < 3:
        return text_of(finding)
    return "".join(
        f"\n{part.text}" if isinstance(part, Fact) else f" {text_of(part)}" for part in parts
    ).strip()


def _moved(basis: Basis, sign: int, **places: object) -> str:
    match basis, sign:
        case Basis.EXCLUSION, 1:
            return tr(
                "The share at risk rose by {size:.1~f} percentage points from {start} to {end}.", **places
            )
        case Basis.EXCLUSION, -1:
            return tr(
                "The share at risk fell by {size:.1~f} percentage points from {start} to {end}.", **places
            )
        case Basis.EXCLUSION, _:
            return tr("The share at risk shows no clear change from {start} to {end}.", **places)
        case Basis.ITEMS, 1:
            return tr("Poverty rose by {size:.1~f} percentage points from {start} to {end}.", **places)
        case Basis.ITEMS, -1:
            return tr("Poverty fell by {size:.1~f} percentage points from {start} to {end}.", **places)
        case Basis.ITEMS, _:
            return tr("Poverty shows no clear change from {start} to {end}.", **places)
        case Basis.INCOME, 1:
            return tr(
                "The share on a low income rose by {size:.1~f} percentage points from {start} to {end}.",
                **places,
            )
        case Basis.INCOME, -1:
            return tr(
                "The share on a low income fell by {size:.1~f} percentage points from {start} to {end}.",
                **places,
            )
        case Basis.INCOME, _:
            return tr("The share on a low income shows no clear change from {start} to {end}.", **places)
        case _, 1:
            return tr("Deprivation rose by {size:.1~f} percentage points from {start} to {end}.", **places)
        case _, -1:
            return tr("Deprivation fell by {size:.1~f} percentage points from {start} to {end}.", **places)
    return tr("Deprivation shows no clear change from {start} to {end}.", **places)


def change(
    basis: Basis, start: str, end: str, points: float, low: float | None, high: float | None, figure: str = ""
) -> Fact:
    """A change in percentage points. It is claimed only if its interval leaves out 0."""
    is_clear = bool(points and low is not None and high is not None and low * high > 0)
    sign = (1 if points > 0 else -1) * is_clear
    if low is None or high is None:
        sure = tr("The data cannot say how sure the difference of {points:+.1~f} points is.", points=points)
    elif is_clear:
        least, most = sorted([abs(low), abs(high)])
        sure = tr(
            "That is more than chance can explain (95% interval {low:.1~f} to {high:.1~f} points).",
            low=least,
            high=most,
        )
    else:
        sure = tr(
            "The difference of {points:+.1~f} percentage points may be chance (95% interval {low:+.1~f} to "
            "{high:+.1~f}).",
            points=points,
            low=low,
            high=high,
        )
    text = sentences(_moved(basis, sign, size=abs(points), start=period(start), end=period(end)), sure)
    return Fact(
        Topic.CHANGE,
        text,
        basis,
        figure=figure,
        is_clear=is_clear,
        value=points,
        low=low,
        high=high,
        names=(start, end),
    )


def _highest(basis: Basis, **places: object) -> str:
    match basis:
        case Basis.EXCLUSION:
            return tr("By {column}, the risk is highest in {group}, at {share}.", **places)
        case Basis.ITEMS:
            return tr("By {column}, poverty is most common in {group}, at {share}.", **places)
        case Basis.INCOME:
            return tr("By {column}, a low income is most common in {group}, at {share}.", **places)
        case Basis.MODEL:
            return tr("By {column}, deprivation is most common in {group}, at {share}.", **places)
    return tr("By {column}, the worst-off class is largest in {group}, at {share}.", **places)


def contrast(
    basis: Basis,
    column: str,
    group: str,
    share: tuple[float, float | None, float | None],
    *,
    above_everyone: bool,
    above_next: bool,
    withheld: int = 0,
    is_area: bool = False,
    figure: str = "",
) -> Fact:
    """The group with the highest released `share` and its interval.

    `above_everyone` and `above_next` are tests that allow for the number of groups. `withheld` counts the
    groups whose share is not shown.
    """
    value, low, high = share
    places = {"column": quoted([column]), "group": quoted([group]), "share": estimate(value, low, high)}
    if not (above_everyone or above_next):
        text = tr(
            "By {column}, no group clearly stands out as worse off. The highest figure is {share} for "
            "{group}, which may be chance.",
            **places,
        )
    elif above_next and not withheld:
        text = sentences(_highest(basis, **places), tr("That is clearly above every other group."))
    else:
        sure = tr("That is clearly above the average, but another group may be as high.")
        text = sentences(_highest(basis, **places), sure)
    if withheld:
        unseen = trn(
            "The figure of {n} group is withheld, and could be higher.",
            "The figures of {n:,} groups are withheld, and could be higher.",
            withheld,
        )
        text = sentences(text, unseen)
    return Fact(
        Topic.WHERE if is_area else Topic.WHO,
        text,
        basis,
        figure=figure,
        is_clear=above_everyone or above_next,
        value=value,
        low=low,
        high=high,
        names=(group,),
        label=column,
    )
