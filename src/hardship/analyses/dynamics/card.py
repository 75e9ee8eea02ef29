"""The points card of a latent Markov model: its item weights for one interview, as whole points."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hardship.analyses.dynamics.group import GroupModel
from hardship.analyses.dynamics.reading.items import Item
from hardship.compute.parallel import generator
from hardship.language import tr
from hardship.learning.card.building import Builder, required_and_allowed
from hardship.learning.card.card import Card, Curve, Question
from hardship.learning.card.offers import Offer
from hardship.options import MOST_QUESTIONS
from hardship.rules.model import Rules

CLASSES = {"not deprived": tr("Not deprived"), "deprived": tr("Deprived")}
CHANCE = tr("Chance of being deprived")
# The model's own population has no sampling error, so no penalty is to shrink the curve.
_ENDLESS = 1e9


def _question(item: Item, rules: Rules | None) -> Question:
    question = Question(name=item.name, label=item.label, kind="yes/no")
    if rules:
        cut = rules.indicators[item.name].deprived_from or rules.deprived_from
        return question.model_copy(update={"kind": "degree", "cuts": (cut,)})
    listed = {"kind": "choice", "values": item.values, "labels": item.answers}
    return question.model_copy(update=listed) if item.values else question


def _offer(item: Item, rules: Rules | None, weights: np.ndarray, shares: np.ndarray) -> Offer:
    """Where a worse answer weighs less than a better one, as a rare one may by chance, the two are pooled."""
    own, shares = weights[: len(item.answers)], shares[: len(item.answers)] + 1e-9
    if item.ordered and len(own) > 2:
        from scipy.optimize import isotonic_regression

        fits = [isotonic_regression(own, weights=shares, increasing=way).x for way in (True, False)]
        own = min(fits, key=lambda fit: shares @ (fit - own) ** 2)
    return Offer.shaped(_question(item, rules), np.append(own, weights[-1]))


@dataclass(frozen=True)
class PointsCard:
    card: Card
    right: float
    """The share that it puts on the right side, if the model holds."""
    finds: float
    """The same among the deprived."""

    @classmethod
    def of(cls, model: GroupModel) -> Self:
        """It is built on the answers that the model expects. With all items, the points are in proportion to
        the weights; with fewer, they are the least-squares stand-in for the weighted sum."""
        panel, options, one_wave = model.panel, model.panel.options, model.one_wave
        required, allowed = required_and_allowed([item.name for item in panel.items], options, "items")
        patterns, shares = one_wave.population(generator(options.seed, "Sums"))
        patterns, shares = patterns[shares > 0], shares[shares > 0]
        given = np.tensordot(one_wave.shares, model.bundles.by_item(one_wave.response), 1)
        offers = [
            _offer(panel.items[j], panel.rules, model.weights.weights[:, j], given[:, j]) for j in allowed
        ]
        builder = Builder(
            offers, list(patterns.T[allowed]), model.weights.scores(patterns), shares, rising=True
        )
        size = options.card_size or max(MOST_QUESTIONS, len(required))
        chosen = builder.choose(size, [allowed.index(j) for j in required])
        points = dict(zip(chosen, builder.points(chosen), strict=True))
        chosen.sort(key=lambda k: panel.shown.index(allowed[k]))
        questions = [offers[k].question.with_points(points[k]) for k in chosen]
        rules = panel.rules and panel.rules.only([question.name for question in questions])
        card = Card(questions=tuple(questions), rules=rules, least_answers=1)
        totals, chance = (
            card_totals(card, panel.items, patterns).astype(np.intp),
            one_wave.posterior(patterns),
        )
        curve = Curve.fit(totals, chance, shares * _ENDLESS)
        start = int(np.searchsorted(curve.at(np.arange(card.most + 1)), 0.5, "right"))
        card = card.model_copy(
            update={"curve": curve, "classes": dict(zip(CLASSES, (0, start), strict=True))}
        )
        right = shares @ np.where(totals >= start, chance, 1 - chance)
        return cls(card, float(right), float((shares * chance) @ (totals >= start) / (shares @ chance)))


def card_totals(card: Card, items: Sequence[Item], patterns: np.ndarray) -> np.ndarray:
    """NaN where none of the card's questions is answered."""
    answers = dict(zip((item.name for item in items), patterns.T, strict=True))
    # A question whose answers all earn the same has one level.
    levels = [np.minimum(answers[question.name], question.levels - 1) for question in card.questions]
    return np.where(np.max(levels, axis=0) >= 0, card.totals(levels), np.nan)
