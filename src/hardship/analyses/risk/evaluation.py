"""How good the held-out predictions are, whom they reach, and whom they fail, with design-based errors."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse, special

from hardship.analyses.risk.inputs import Inputs
from hardship.analyses.risk.learners.predictors import predict
from hardship.analyses.risk.options import RiskOptions
from hardship.analyses.risk.priority import Homes, priority
from hardship.analyses.risk.validation import CARD, MEAN, MODEL, TargetFit
from hardship.estimates import Estimates, ratio, share
from hardship.learning import scores
from hardship.learning.evaluation import Ranking, auc_influence, evaluate
from hardship.sample import Grouping, Sample
from hardship.sample.keys import nested
from hardship.survey.intervals import skewed_reach, student
from hardship.survey.sampling import summing

Record = dict[str, Any]
"""Some rows of a table: per column an array, or one value for them all."""
BY_CHANCE = "model, ignoring size"
_BANDS = 10
_JACKKNIFE_ROWS = 1000
# Shared training can at most double a variance, which it does where all that is learned is noise.
_MOST_WIDENING = 2**0.5
_MOST_LEVERAGE = 2 / 3
BEATS_MEAN = (pl.col("skill_low") > 0) | (pl.col("auc_low") > 0.5).fill_null(False)
"""For a row of the accuracy table: two one-sided tests at 2.5%. With few cases or a skewed amount, a handful
of rows make the squared errors, and only the ranking can show that a model is of use."""


def skill_interval(skill: float, margin: float) -> tuple[float, float]:
    """An interval for skill = 1 − MSE / MSE of the mean, from the `margin` of the usual symmetric one.

    The lower end comes from a normal interval for log(1 − skill). The variance of an estimated skill s is
    proportional to s(1 − s)², as for R², so a sample that understates a small s also understates its error.
    The upper end therefore takes the variance halfway up the interval, up to twice that at the estimate.
    """
    left = max(1 - skill, 1e-12)
    ends = np.clip(max(skill, margin / 2) + np.array([0, margin / 2]), 1e-12, 1 - 1e-9)
    here, there = ends * (1 - ends) ** 2
    high = skill + margin * np.sqrt(np.clip(there / here, 1, 2))
    return 1 - left * np.exp(min(margin / left, 20)), min(high, 1.0)


def class_scores(truth: np.ndarray, flagged: np.ndarray, mass: np.ndarray) -> Iterator[Record]:
    """Precision, recall and F1 for no, for yes, and averaged by the classes' sizes."""
    both = [scores.classification(truth == side, flagged == side, mass) for side in (False, True)]
    table = np.nan_to_num([[found.precision, found.recall, found.f1] for found in both])
    average = np.average(table, 0, [mass[~truth].sum(), mass[truth].sum()])
    for name, (precision, recall, f1) in zip(("no", "yes", "average"), [*table, average], strict=True):
        yield {"class": name, "precision": precision, "recall": recall, "f1": f1}


@dataclass(frozen=True)
class Groups:
    """The tested rows in `count` groups. They are domains of the sample, whose other rows form one more."""

    sample: Sample
    rows: np.ndarray
    group: np.ndarray
    count: int

    @property
    def _codes(self) -> tuple[np.ndarray, int]:
        group = np.full(len(self.sample), self.count)
        group[self.rows] = self.group
        return group, self.count + (len(self.rows) < len(group))

    @property
    def degrees_of_freedom(self) -> np.ndarray:
        return np.maximum(self.sample.design.domains(*self._codes).degrees_of_freedom[: self.count], 1)

    @property
    def critical_values(self) -> np.ndarray:
        return self.sample.design.domains(*self._codes).critical_values[: self.count]

    def estimate(self, how: Callable[..., Estimates], values: np.ndarray, among: Any = True) -> Estimates:
        """`ratio` or `share` in each group, of values for the tested rows."""
        size, spread = len(self.sample), []
        for part in (values, np.broadcast_to(among, values.shape)):
            spread.append(np.zeros((size, *part.shape[1:]), part.dtype))
            spread[-1][self.rows] = part
        return how(self.sample, *spread, *self._codes)[: self.count]


def _interval(name: str, found: Estimates) -> Record:
    return found.columns(name, None, f"{name}_low", f"{name}_high")


class Evaluation:
    """One target's tested rows. Each method yields rows of a table; `n_households` is their evidence."""

    def __init__(self, fitted: TargetFit, inputs: Inputs, options: RiskOptions) -> None:
        self.fitted, self.options, self.target = fitted, options, fitted.target
        data = fitted.data.take(fitted.tested)
        self.rows, self.y, self.mass = data.rows, data.y, data.mass
        self.predicted = {name: values[fitted.tested] for name, values in fitted.held_out.items()}
        self.sample, self.size, self.need = inputs.sample, data.size, self._in_need()
        self.households = self.rows if self.sample.household is None else self.sample.household[self.rows]
        self.homes, self.by_persons = (
            inputs.homes and inputs.homes.take(self.rows),
            inputs.by_persons(self.target),
        )
        self.by_neediest = inputs.by_neediest
        self.all_homes = inputs.homes or Homes(np.ones(len(inputs.order)))
        self.everyone = Groups(self.sample, self.rows, np.zeros(len(data), np.intp), 1)
        self.evidence = self._fewest(self.y == 1) if self.target.binary else len(np.unique(self.households))

    def _fewest(self, marked: np.ndarray) -> int:
        """The households on the smaller side."""
        return min(len(np.unique(self.households[side])) for side in (marked, ~marked))

    def wrong(self, model: str) -> np.ndarray:
        return (self.predicted[model] >= 0.5) != (self.y == 1)

    def _in_need(self) -> np.ndarray:
        """The cases, or for a number the worst values: as near the asked share as ties allow."""
        if self.target.binary:
            return self.y == (self.target.sign > 0)
        _, place = np.unique(-self.target.sign * self.y, return_inverse=True)
        shares = np.cumsum(np.bincount(place, self.mass))[:-1] / self.mass.sum()
        return place <= (np.abs(shares - self.options.need).argmin() if len(shares) else -1)

    def _grouped(self, group: np.ndarray, count: int) -> Groups:
        return replace(self.everyone, group=group.astype(np.intp), count=count)

    def _listed(self, predicted: np.ndarray, by_persons: bool) -> Ranking:
        """The order of a list, in which a household takes one place."""
        score = priority(predicted, self.target.sign, self.homes, by_persons)
        if not self.by_neediest:
            return self.ranking(score, self.mass if self.homes is None else self.mass / self.homes.size)
        home = nested(self.sample.period[self.rows], self.households)
        neediest = np.full(home.max() + 1, -np.inf)
        np.maximum.at(neediest, home, score)
        return self.ranking(neediest[home], self.mass / np.bincount(home)[home])

    def ranking(self, score: np.ndarray, cost: np.ndarray) -> Ranking:
        together = None if self.sample.household is None else self.households
        return Ranking(score, cost, self.options.seed, together)

    @cached_property
    def rankings(self) -> dict[str, Ranking]:
        """With the model's order by chance alone, where it is not that already."""
        ways = {name: (self.predicted[name], self.by_persons) for name in (MODEL, CARD)}
        ways |= {BY_CHANCE: (self.predicted[MODEL], False)} if self.by_persons else {}
        return {name: self._listed(*way) for name, way in ways.items()}

    def _auc(self, predicted: np.ndarray, widening: float) -> Record:
        """With its interval on the logit scale."""
        auc, influence = auc_influence(self.need, self.target.sign * predicted, self.mass)
        found, inside = self.everyone.estimate(ratio, influence), float(np.clip(auc, 1e-9, 1 - 1e-9))
        margin = widening * (found.ci_high - found.estimate)[0] / (inside * (1 - inside))
        low, high = special.expit(special.logit(inside) + np.array([-margin, margin]))
        return {"auc": auc, "auc_low": min(low, auc), "auc_high": max(high, auc)}

    def _prediction_variance(self) -> float:
        """The variance of a prediction over training samples, by a jackknife over the folds' models."""
        models, fold = self.fitted.by_fold, self.fitted.split.fold
        if not self.fitted.tested.all():
            return 0.0
        count, some = len(models), slice(None, None, -(-len(fold) // _JACKKNIFE_ROWS))
        guesses = np.array([predict(m, self.fitted.data.values, self.rows[some].copy()) for m in models])
        if count > 2:
            # Only models that all learned from a row are compared on it, so that its own pull cancels.
            guesses[fold[some], np.arange(guesses.shape[1])] = np.nan
        return scores.mean(np.nanvar(guesses, 0, ddof=1), self.mass[some]) * (count - 1) ** 2 / count

    @cached_property
    def by_unit(self) -> sparse.csc_array:
        """Times values for the tested rows, their weighted totals in each unit that is held out whole."""
        unit = nested(self.sample.design.fold_units[self.rows])
        return summing(unit, unit.max() + 1, self.mass)

    def _tail_widening(self, tops: np.ndarray, bases: np.ndarray) -> float:
        """A few units make most of an amount's squared errors, and linearisation then understates the error
        of Σ tops / Σ bases. So each unit's score is divided by one less its share of the bases, as in the
        jackknife, and the scores' kurtosis lowers the degrees of freedom."""
        top, base = (self.by_unit @ np.column_stack([tops, bases]) / max(self.mass @ bases, 1e-300)).T
        plain = top - top.sum() * base
        if self.target.binary or not plain.any():
            return 1.0
        swayed = plain / np.linalg.norm(plain) / (1 - base.clip(max=_MOST_LEVERAGE))
        powers = np.array([((swayed - swayed.mean()) ** power).sum() for power in (2, 3, 4)])
        down, up = skewed_reach(powers, len(swayed), self.everyone.degrees_of_freedom[0], 1.0)
        return float(np.sqrt(powers[0]) * (up - down) / 2)

    def _compared(self, tops: np.ndarray, bases: np.ndarray, shared: float) -> tuple[float, float, float]:
        """A ratio of squared errors, half the width of its interval, and how many times the design's own
        that is. The variance `shared`/n is added."""
        found = self.everyone.estimate(ratio, tops, bases)
        own = (found.ci_high - found.estimate)[0]
        critical = own / found.se[0] if found.se[0] > 0 else self.sample.design.critical_value
        margin = np.hypot(own * self._tail_widening(tops, bases), critical * np.sqrt(shared / self.size))
        return found.estimate[0], margin, margin / own if own > 0 else 1

    def _scores(self, name: str, errors: dict[str, np.ndarray], prediction_variance: float) -> Record:
        """The skill, 1 − Σ errors / Σ errors of the mean, the AUC, and the gain in skill over the model.

        The design's variance treats the held-out errors as independent. In cross-validation they are not: row
        i trains the model that predicts row j, and j the one that predicts i. That covariance adds about
        4·MSE·v/n to the variance of the MSE, where v is the variance of a prediction over training samples.
        The model's v stands in for that of the others. For a gain, it is at most the mean squared difference
        between the two predictions. The AUC's interval widens as much as that of the skill.
        """
        of_mean = scores.mean(errors[MEAN], self.mass)
        left = scores.ratio(scores.mean(errors[name], self.mass), of_mean)
        # A model that is the mean differs from it only by rounding, which must not pass for skill.
        left = 1.0 if abs(1 - left) < 1e-6 else left
        apart = scores.mean((self.predicted[name] - self.predicted[MODEL]) ** 2, self.mass)
        own, paired = (
            4 * left * scores.ratio(variance, of_mean)
            for variance in (prediction_variance * (name != MEAN), min(prediction_variance, apart))
        )
        _, margin, widening = self._compared(errors[name], errors[MEAN], own)
        low, high = skill_interval(1 - left, margin)
        gained, either_way, _ = self._compared(errors[MODEL] - errors[name], errors[MEAN], paired)
        # Each fold has its own mean, and pooling those would rank the rows by nothing but their fold.
        ranking = np.zeros(len(self.y)) if name == MEAN else self.predicted[name]
        return (
            {"skill": 1 - left, "skill_low": low, "skill_high": high}
            | self._auc(ranking, min(widening, _MOST_WIDENING))
            | {"gain": gained, "gain_low": gained - either_way, "gain_high": gained + either_way}
        )

    def accuracy(self) -> Iterator[Record]:
        errors = {name: (self.y - predicted) ** 2 for name, predicted in self.predicted.items()}
        prediction_variance = self._prediction_variance()
        for name in dict.fromkeys([MODEL, CARD, MEAN, *errors]):
            behind = self._fewest(self.wrong(name)) if self.target.binary else self.evidence
            yield (
                {"model": name, "rows": len(self.y), "mse": scores.mean(errors[name], self.mass)}
                | self._scores(name, errors, prediction_variance)
                | {"n_households": min(self.evidence, behind)}
            )

    def classes(self) -> Iterator[Record]:
        for name in (MODEL, CARD, MEAN) if self.target.binary else ():
            flagged = self.predicted[name] >= self.options.threshold
            for row in class_scores(self.y == 1, flagged, self.mass):
                yield {"model": name} | row

    def _bands(self, predicted: np.ndarray) -> np.ndarray:
        """Tenths by prediction, joined from the low end until each is large enough to be published."""
        least = self.options.min_households
        tenth = np.searchsorted(np.quantile(predicted, np.arange(1, _BANDS) / _BANDS), predicted, "right")
        sides = (self.y == 1, self.y == 0) if self.target.binary else (np.ones(len(tenth)),)
        homes = [np.unique(self.households[side > 0] * _BANDS + tenth[side > 0]) for side in sides]
        counts = np.array([np.bincount(pairs % _BANDS, minlength=_BANDS) for pairs in homes])
        band, start = np.zeros(_BANDS, np.intp), 0
        for end in range(1, _BANDS):
            if min(counts[:, start:end].sum(1).min(), counts[:, end:].sum(1).min()) >= least:
                band[end:], start = band[end] + 1, end
        return band[tenth]

    @cached_property
    def bands(self) -> dict[str, np.ndarray]:
        return {name: self._bands(self.predicted[name]) for name in (MODEL, CARD)}

    def _observed(self, groups: Groups) -> Estimates:
        return groups.estimate(share if self.target.binary else ratio, self.y)

    @cached_property
    def _excess(self) -> Estimates:
        return self.everyone.estimate(ratio, self.predicted[MODEL] - self.y)

    @cached_property
    def training_widening(self) -> float:
        """How much more the mean error varies than the tested rows alone would make it.

        A model takes its level from its training sample, and with it that sample's luck. Folds share that
        luck, but a later period or a test set does not: its mean error is a difference between two samples.
        """
        fitted, scores = self.fitted, np.zeros(len(self.sample))
        if (fitted.split.fold >= 0).all() or not self._excess.se[0] > 0:
            return 1.0
        train = fitted.data.take(fitted.split.fold < 0)
        own = predict(fitted.by_fold[0], train.values, train.rows) - train.y
        scores[train.rows] = (train.shares @ own - own) / train.mass.sum()
        scores[self.rows] = (self.predicted[MODEL] - self.y - self._excess.estimate[0]) / self.mass.sum()
        variance = self.sample.design.covariance(scores[:, None])[0, 0]
        return max(float(np.sqrt(variance) / self._excess.se[0]), 1.0)

    def bias(self) -> int:
        """+1 or −1 if the mean is too high or too low, at the 3% level and by enough to matter."""
        freedom, excess = self.everyone.degrees_of_freedom[0], self._excess.estimate[0]
        margin = (self._excess.ci_high[0] - excess) * special.stdtrit(freedom, 0.985) / student(freedom)
        margin *= self.training_widening
        spread = scores.mean((self.y - scores.mean(self.y, self.mass)) ** 2, self.mass) ** 0.5
        return int(np.sign(excess)) if abs(excess) > max(margin, 0.02 * spread) else 0

    def calibration(self) -> Iterator[Record]:
        for name, band in self.bands.items():
            groups = self._grouped(band, band.max() + 1)
            observed = self._observed(groups)
            yield (
                {"model": name, "band": np.arange(groups.count) + 1, "rows": np.bincount(band)}
                | {"predicted": groups.estimate(ratio, self.predicted[name]).estimate}
                | _interval("observed", observed)
                | {"n_households": observed.households}
            )

    def targeting(self) -> Iterator[Record]:
        for name, ranking in self.rankings.items():
            for budget in self.options.all_budgets:
                chosen = ranking.selected(budget)
                sides = np.column_stack([chosen, self.need])
                rates = self.everyone.estimate(share, sides, sides[:, ::-1])
                yield (
                    {"model": name, "budget": budget}
                    | evaluate(self.need, chosen, self.mass)
                    | _interval("reach", rates[:, 0])
                    | _interval("precision", rates[:, 1])
                )

    def _rates(self, groups: Groups, model: str, budget: float, names: Sequence[str]) -> Record:
        chosen, need = self.rankings[model].selected(budget), self.need
        kinds = {
            "selection": (chosen, np.ones_like(need)),
            "miss": (~chosen, need),
            "exclusion": (~chosen, need),
            "false_alarm": (chosen, ~need),
            "inclusion": (~need, chosen),
        }
        marked, among = (np.column_stack([kinds[name][side] for name in names]) for side in (0, 1))
        found = groups.estimate(share, marked, among)
        return {c: cells for k, name in enumerate(names) for c, cells in _interval(name, found[:, k]).items()}

    def _audited(self, audit: Grouping) -> tuple[Groups, Record]:
        present, group = np.unique(audit.codes[self.rows], return_inverse=True)
        names = {
            "audit": audit.column,
            "audit_label": audit.label,
            "group": [audit.names[i] for i in present],
        }
        return self._grouped(group, len(present)), names

    def errors(self, audits: Sequence[Grouping]) -> Iterator[Record]:
        """Exclusion is P(not selected | in need), and inclusion is P(not in need | selected)."""
        for groups, names in map(self._audited, [Grouping.everyone(len(self.sample)), *audits]):
            for model, budget in product(self.rankings, self.options.all_budgets):
                rates = self._rates(groups, model, budget, ("exclusion", "inclusion"))
                yield {"model": model} | names | {"budget": budget} | rates

    @cached_property
    def by_level(self) -> Grouping:
        """The sample's rows by their ordered class."""
        names, codes = list(self.target.levels), np.nan_to_num(self.target.y, nan=1).astype(np.intp) - 1
        return Grouping(f"level of {self.target.name}", self.target.label, codes, names, names)

    def levels(self) -> Iterator[Record]:
        """Who is selected in each ordered class."""
        if self.target.levels:
            groups, names = self._audited(self.by_level)
            budget, in_need = self.options.budget, np.bincount(groups.group, self.need) > 0
            rates = self._rates(groups, MODEL, budget, ("selection",))
            yield {
                "level": names["group"],
                "in_need": np.where(in_need, "yes", "no"),
                "budget": budget,
            } | rates

    def fairness(self, audit: Grouping, budgets: Sequence[float]) -> Iterator[Record]:
        (groups, names), predicted = self._audited(audit), self.predicted[MODEL]
        observed = self._observed(groups)
        means = groups.estimate(ratio, np.column_stack([predicted, predicted - self.y]))
        outcome = {"predicted": means.estimate[:, 0], "observed": observed.estimate}
        outcome |= _interval("excess", means[:, 1]) | {"n_households": observed.households}
        outcome["freedom"] = groups.degrees_of_freedom
        for budget in budgets:
            rates = self._rates(groups, MODEL, budget, ("selection", "miss", "false_alarm"))
            yield names | {"budget": budget, "rows": np.bincount(groups.group)} | rates | outcome
