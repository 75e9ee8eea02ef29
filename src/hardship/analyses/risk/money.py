"""What one sum of money would do for the held-out rows, under each way of handing it out.

It is arithmetic on incomes: a transfer is added, the line stays where it is, and nobody behaves differently.
Whoever is offered it takes it up with the same chance, and what is not taken up is offered to the next.

Where the money runs out is itself estimated. A total Σ w·s·g over the selected (s = 1) is subject to
Σ w·s·c = b·Σ w·h, with c the cost, h the households and b the sum for each. Its linearised value is
s·g − λ·(s·c − b·h), where λ is the g that a unit of money buys among the rows at the margin.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from hardship.analyses.risk.evaluation import Evaluation, Record
from hardship.analyses.risk.learners.predictors import predict
from hardship.analyses.risk.transfers import Transfers, covered
from hardship.analyses.risk.validation import CARD, MODEL
from hardship.estimates import Estimates, ratio
from hardship.sample import Grouping
from hardship.survey.intervals import proportion_interval, skewed_reach

EVERYONE, PERFECT = "everyone", "perfect knowledge"
FIGURES = ("offered", "reach", "leakage", "rate_fall", "gap_fall")
_PRIOR_HOUSEHOLDS = 5
"""A group's poverty rate is drawn towards the overall rate as if by so many more households."""
_STEP = 0.2


@dataclass(frozen=True)
class Scheme:
    """One way of handing the money out, with an entry for each held-out row."""

    offered: np.ndarray
    scale: float
    """The part of the full transfer that each gets."""
    totals: np.ndarray
    """(rows, 6): linearised values of the five `FIGURES`' numerators at full take-up, and of the cost."""
    unsettled: np.ndarray
    """What a row adds at the margin, where the rule learned from all rows would treat it otherwise."""


class Money:
    def __init__(self, evaluation: Evaluation, transfers: Transfers) -> None:
        poverty, rows, options = evaluation.target.poverty, evaluation.rows, evaluation.options
        assert poverty
        self.evaluation, self.options, self.groupings = evaluation, options, transfers.groupings
        self.cost, self.gain, self.mass = transfers.cost[rows], transfers.gain[rows], evaluation.mass
        self.income, self.line, self.poor = poverty.income[rows], poverty.lines[rows], evaluation.need
        self.homes = evaluation.all_homes.take(rows)
        self.gap = np.maximum(self.line - self.income, 0) / self.line
        self.covered = covered(self.cost, self.mass, self.homes.size, options)

    def lifted(self, scale: float) -> np.ndarray:
        return self.poor & (self.income + scale * self.gain >= self.line)

    def closed(self, scale: float) -> np.ndarray:
        return np.minimum(self.gap, scale * self.gain / self.line)

    def _effects(self, scale: float) -> np.ndarray:
        """What paying each row would add to the totals of `Scheme`."""
        cost = scale * self.cost
        parts = 1 / self.homes.size, self.poor, cost * ~self.poor, self.lifted(scale), self.closed(scale)
        return np.column_stack([*parts, cost])

    def _overspent(self, spent: np.ndarray) -> np.ndarray:
        """s·c − b·h. A --budget is a share of the cost of paying everyone, where a sum is fixed."""
        base = self.cost if self.options.spend is None else 1 / self.homes.size
        return spent - base * (self.mass @ spent) / (self.mass @ base)

    def _everyone(self) -> Scheme:
        """Here the amount gives way to the sum, so λ is the effect of a slightly larger one."""
        scale = self.covered
        more, less = (self.mass @ self._effects(scale * (1 + step)) for step in (_STEP, -_STEP))
        bought = (more - less) / (more - less)[-1]
        totals = self._effects(scale) - np.outer(self._overspent(scale * self.cost), bought)
        return Scheme(np.ones(len(self.cost), bool), scale, totals, np.zeros_like(totals))

    def _ranked(self, score: np.ndarray, final: np.ndarray, eligible: np.ndarray | bool = True) -> Scheme:
        """`score` is held out, and `final` is that of the rule learned from all rows."""
        ranking, settled = (self.evaluation.ranking(one, self.mass * self.cost) for one in (score, final))
        chosen, near = ranking.selected(self.covered), ranking.marginal(self.covered) * self.mass
        effects = self._effects(1) * np.reshape(eligible, (-1, 1))
        bought = near @ effects / (near @ self.cost)
        totals = effects * chosen[:, None] - np.outer(self._overspent(chosen * self.cost), bought)
        moved = 1.0 * chosen - settled.selected(self.covered)
        return Scheme(
            chosen & eligible, 1.0, totals, moved[:, None] * (effects - np.outer(self.cost, bought))
        )

    def group_scores(self, grouping: Grouping, training: np.ndarray) -> np.ndarray:
        """Per group, its poverty rate in the `training` rows; by persons, its poor for each household."""
        data, evaluation = self.evaluation.fitted.data.take(training), self.evaluation
        group, count = grouping.codes[data.rows], len(grouping.names)
        homes = evaluation.all_homes.take(data.rows)
        places = data.mass / homes.size
        base = places if evaluation.by_persons else data.mass
        households = np.bincount(group, places, count) ** 2 / np.bincount(
            group, places**2 * homes.rows_each, count
        ).clip(1e-300)
        own = np.bincount(group, data.mass * data.y, count) / np.bincount(group, base, count).clip(1e-300)
        overall = data.mass @ data.y / base.sum()
        return (households * own + _PRIOR_HOUSEHOLDS * overall) / (households + _PRIOR_HOUSEHOLDS)

    def _by_group(self, grouping: Grouping) -> Scheme:
        """Each fold's groups rank by the other folds' rates, as the model never saw the fold either.

        Only their places are pooled. By rates, a group would come first in its own least poor fold.
        """
        evaluation, score = self.evaluation, np.zeros(len(self.cost))
        folds, codes = evaluation.fitted.split.fold, grouping.codes[evaluation.rows]
        tested = folds[evaluation.fitted.tested]
        for fold in np.unique(tested):
            places = pl.Series(self.group_scores(grouping, folds != fold)).rank().to_numpy()
            score[tested == fold] = places[codes[tested == fold]]
        final = self.group_scores(grouping, np.ones(len(folds), bool))[codes]
        return self._ranked(self.homes.priority(score, False), self.homes.priority(final, False))

    def _predicted(self, name: str) -> Scheme:
        one, fitted = self.evaluation, self.evaluation.fitted
        guess = fitted.card.predict if name == CARD else partial(predict, fitted.predictor)
        final = self.homes.priority(guess(fitted.data.values, one.rows), one.by_persons)
        return self._ranked(one.rankings[name].score, final)

    def _perfect(self) -> Scheme:
        """The poor alone, by the gap that a unit of money closes, which no other order can better.

        Among equals, those come first who bring the most poor persons for the money, and then the poorest.
        """
        parts = self.closed(1) / self.cost, self.poor / self.cost, self.gap
        keys = np.column_stack([self.homes.priority(part, by_persons=False) for part in parts])
        # Rounding errors must not part equals.
        order = np.unique((keys / keys.max(axis=0).clip(1e-300)).round(10), axis=0, return_inverse=True)[1]
        return self._ranked(order.ravel(), order.ravel(), keys[:, 1] > 0)

    @cached_property
    def schemes(self) -> dict[str, Scheme]:
        return {
            EVERYONE: self._everyone(),
            **{name: self._by_group(grouping) for name, grouping in self.groupings.items()},
            **{name: self._predicted(name) for name in (CARD, MODEL)},
            PERFECT: self._perfect(),
        }

    def _errors(self, tops: np.ndarray, unsettled: np.ndarray, bases: np.ndarray) -> Estimates:
        """Ratios whose errors allow for the folds' rules having learned from one another's rows.

        That adds the variance of Σ w·δ·(g − λ·c), where δ is the luck in a row's selection. The rules of a
        fold and of all rows differ by 1/√(K − 1) of a rule's own error, and two independent rules by √2.
        """
        everyone, split = self.evaluation.everyone, self.evaluation.fitted.split
        found, luck = (everyone.estimate(ratio, values, bases)[0] for values in (tops, unsettled))
        shared = np.sqrt((len(split.labels) - 1) / 2) * self.evaluation.fitted.tested.all()
        se = np.sqrt(found.se**2 + shared * luck.se**2)
        return Estimates.of(found.estimate, se, everyone.critical_values[0], found.households)

    def _shares(self, scheme: Scheme) -> np.ndarray:
        """The `FIGURES` (3, 5) with the ends of their intervals, which are made on the log-odds."""
        one, tops, count = self.evaluation, scheme.totals[:, :-1], len(self.mass)
        bases = np.column_stack(
            [1 / self.homes.size, self.poor, scheme.totals[:, -1], np.ones(count), self.gap]
        )
        found = self._errors(tops, scheme.unsettled[:, :-1], bases)
        share = found.estimate.round(12).clip(0, 1)
        scores = one.by_unit @ (tops - share * bases)
        powers = np.array([(scores**power).sum(axis=0) for power in (2, 3, 4)])
        critical, freedom = one.everyone.critical_values[0], one.everyone.degrees_of_freedom[0]
        down, up = skewed_reach(powers, len(scores), freedom, critical)
        # The log-odds already allow for the skew of a share of persons, but not for that of a few deep gaps.
        is_gap = np.array(FIGURES) == "gap_fall"
        reaches = (np.where(is_gap, end, (up - down) / 2) for end in (-down, up))
        size = (self.mass @ bases) ** 2 / (self.mass**2 @ bases**2).clip(1e-300)
        (low, _), (_, high) = (proportion_interval(share, found.se, reach, size) for reach in reaches)
        return np.array([share, low, high])

    def table(self) -> Iterator[Record]:
        take_up, model, gap = self.options.take_up, self.schemes[MODEL], [FIGURES.index("gap_fall")]
        for name, scheme in self.schemes.items():
            row: Record = {"scheme": name}
            for figure, values in zip(FIGURES, self._shares(scheme).T, strict=True):
                values = np.full(3, values[0]) if figure in self.fixed(name) else values
                values = values * (1 if figure in ("offered", "leakage") else take_up)
                row |= dict(zip((figure, f"{figure}_low", f"{figure}_high"), values, strict=True))
            apart, luck = (scheme.totals - model.totals)[:, gap], (scheme.unsettled - model.unsettled)[:, gap]
            beside = self._errors(take_up * apart, take_up * luck, self.gap[:, None])
            row |= beside.columns("beside_model", None, "beside_model_low", "beside_model_high")
            spent = self.mass @ scheme.totals[:, -1] / (self.mass @ self.cost) / self.covered
            yield row | {"transfer": scheme.scale * (self.options.transfer or 0), "spent": spent}

    def fixed(self, name: str) -> tuple[str, ...]:
        """The figures that hold by a scheme's very design, and so are no estimates."""
        if name == EVERYONE:
            return ("offered", "reach")
        if name != PERFECT:
            return ()
        scheme = self.schemes[name]
        # Where all the poor are paid and none is near the end of the money, nothing moves their total.
        is_ample = np.array_equal(scheme.totals[:, FIGURES.index("reach")], self.poor)
        return ("leakage",) * (not (scheme.offered & ~self.poor).any()) + ("reach",) * is_ample
