"""Fitting the spread model to who joined and, if there is a panel, to when."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import interpolate, optimize, special

from hardship.analyses.takeup.diffusion.spread import ASSUMED_PASS_RATE, PASS_RATES, Diffusion, Spread
from hardship.analyses.takeup.reading.panel import Steps
from hardship.survey import Design

_TINY = 1e-12
_HALF_CHI_SQUARE = 1.92
# Square roots of the rates between which the profile likelihood is interpolated.
_ROOTS = np.linspace(PASS_RATES[0] ** 0.5, PASS_RATES[-1] ** 0.5, 1000)
_LOWEST, _HIGHEST = np.array([[-25, 0, -5, 1e-4, 0, 0], [10, 5, 5, 3, 3, 1]])


class Evaluation(NamedTuple):
    loglik: np.ndarray
    """By village."""
    gradient: np.ndarray
    information: np.ndarray
    """The sum of squared scores, for each parameter."""


@dataclass(frozen=True)
class Likelihood:
    """At one pass rate. A point is the level of willingness, its slopes on traits and degree, the hazards
    of hearing from outside in each period and at the launch, and their dilution.

    In the methods, `willing` (4, households) and `unreached` (4, periods + 1, villages) hold a probability,
    and then its derivatives by the first three and by the last three of those.
    """

    truth: np.ndarray
    traits: np.ndarray
    """(3, households): ones, and then, centred, the log-odds that the traits give and log(1 + degree)."""
    village: np.ndarray
    """Rising, from 0 and without gaps."""
    durations: np.ndarray
    log_sizes: np.ndarray
    """Per village, against the typical one."""
    timing: Steps | None
    silence: np.ndarray
    """The probability (periods + 1, households) of not having heard through the ties."""

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self.village, prepend=-1))

    @cached_property
    def _last_silence(self) -> np.ndarray:
        return self.silence[self.durations[self.village], np.arange(len(self.village))]

    def _by_village(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self._starts, axis=-1)

    def _who(self, willing: np.ndarray, unreached: np.ndarray) -> Evaluation:
        """Of who joined."""
        last = unreached[:, self.durations, np.arange(len(self.durations))]
        unheard = last.take(self.village, axis=1) * self._last_silence
        joins = np.concatenate([willing * (1 - unheard[0]), unheard[1:] * -willing[0]])
        chance = np.maximum(np.abs(1 - self.truth - joins[0]), _TINY)
        scores = joins[1:] * ((2 * self.truth - 1) / chance)
        return Evaluation(self._by_village(np.log(chance)), scores.sum(axis=1), np.vecdot(scores, scores))

    def _when(self, timing: Steps, willing: np.ndarray, unreached: np.ndarray) -> Evaluation:
        """Of the periods in which the joiners joined."""
        village, earlier, period, joiners = timing
        waiting = self._by_village(self.silence * willing[:, None])
        curve = np.concatenate(
            [self._by_village(willing)[:, None] - waiting * unreached[0], -waiting[0] * unreached[1:]]
        )
        curve[:, 0] = 0
        gained = curve[:, period, village] - curve[:, earlier, village]
        total = curve[:, self.durations[village], village]
        gained[0], total[0] = np.maximum(gained[0], _TINY), np.maximum(total[0], _TINY)
        scores = gained[1:] / gained[0] - total[1:] / total[0]
        loglik = np.bincount(village, joiners * np.log(gained[0] / total[0]), len(self.durations))
        return Evaluation(loglik, scores @ joiners, scores**2 @ joiners)

    def evaluate(self, point: np.ndarray) -> Evaluation:
        chance, (outside, launch, dilution) = special.expit(point[:3] @ self.traits), point[3:]
        willing = np.concatenate([chance[None], self.traits * (chance * (1 - chance))])
        effort, periods = np.exp(-dilution * self.log_sizes), np.arange(len(self.silence))[:, None]
        hazard = (launch + outside * periods) * effort
        unreached = np.tile(np.exp(-hazard), (4, 1, 1))
        unreached[1] *= -effort * periods
        unreached[2] *= -effort
        unreached[3] *= hazard * self.log_sizes
        who = self._who(willing, unreached)
        if not self.timing:
            return who
        return Evaluation(*map(np.add, who, self._when(self.timing, willing, unreached)))

    def maximise(self, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The best point from this start, and each village's log-likelihood there."""
        highest, last = _HIGHEST * [1, 1, 1, 1, bool(self.timing), 1], self.evaluate(start)
        # In units of standard errors, the search takes half the steps and does not stall where it is flat.
        scale = np.sqrt(last.information.clip(1, 100 * len(self.truth)))
        at = start * scale

        def evaluated(scaled: np.ndarray) -> Evaluation:
            nonlocal at, last
            if not np.array_equal(scaled, at):
                at, last = scaled.copy(), self.evaluate(scaled / scale)
            return last

        def deviance(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            found = evaluated(scaled)
            return -found.loglik.sum(), -found.gradient / scale

        bounds = optimize.Bounds(_LOWEST * scale, highest * scale)
        best = optimize.minimize(deviance, at, jac=True, method="SLSQP", bounds=bounds, tol=1e-6).x
        return np.clip(best / scale, _LOWEST, highest), evaluated(best).loglik


def _profile(logliks: np.ndarray, members: float) -> tuple[float, tuple[float, float]]:
    """The best pass rate and its 95% interval, from the profile log-likelihoods (PASS_RATES, villages).

    Households of a village are not independent, so the interval inverts a score test with villages as
    clusters: it holds the rates at which the villages' slopes sum to zero, within their own variation. It
    also holds those that the likelihood ratio allows, in which the `members` of a household count as one:
    where the profile is flat, its slopes are only the spline's ripples. One network has that ratio alone.
    """
    curve = interpolate.CubicSpline(np.sqrt(PASS_RATES), logliks)
    total = curve(_ROOTS).sum(axis=1)
    best = int(total.argmax())
    rejected = total[best] - total > _HALF_CHI_SQUARE * members
    if (villages := logliks.shape[1]) > 1:
        slopes, design = curve(_ROOTS, 1).T, Design(np.ones(villages))
        margin = design.critical_value * np.sqrt(design.covariance(slopes, diagonal=True))
        rejected &= np.sign(best - np.arange(len(_ROOTS))) * slopes.sum(axis=0) > margin
    rates = _ROOTS**2
    low, high = rates[:best][rejected[:best]].max(initial=0), rates[best:][rejected[best:]].min(initial=1)
    return float(rates[best]), (float(low), float(high))


def fit_spread(diffusion: Diffusion, willingness: np.ndarray, rows: np.ndarray, truth: np.ndarray) -> Spread:
    """Maximise the likelihood of the outcomes `truth` of `rows`, profiling it over the pass rate."""
    network = diffusion.network
    traits = np.column_stack([willingness, np.log1p(network.degree)])[rows]
    centre = traits.mean(axis=0)
    villages, village = np.unique(network.village[rows], return_inverse=True)
    sizes, timing = network.sizes[villages], None
    typical = float(np.median(sizes))
    if diffusion.panel and len((steps := diffusion.panel.of_villages(villages).steps(network.sizes)).period):
        timing = steps._replace(village=np.searchsorted(villages, steps.village))
    template = Likelihood(
        truth=truth,
        traits=np.vstack([np.ones(len(rows)), *(traits - centre).T]),
        village=village,
        durations=diffusion.durations[villages],
        log_sizes=np.log(sizes / typical),
        timing=timing,
        silence=np.empty(0),
    )
    start = np.array([centre[0] + 0.3, 1.0, 0.0, 0.05, 0.0, 0.0])

    def fit(silence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # Never from another rate's fit, which may lie on the plateau where everyone hears from outside.
        return replace(template, silence=silence.take(rows, axis=1).astype(float)).maximise(start)

    rate, supported = diffusion.pass_rate or ASSUMED_PASS_RATE, None
    if diffusion.pass_rate is None and network.by_village(network.leader)[villages].any():
        logliks = np.array([fit(silence)[1] for silence in diffusion.on_grid.values()])
        rate, supported = _profile(logliks, len(rows) / len(np.unique(network.household[rows])))
    level, slope, degree_slope, outside, launch, dilution = fit(diffusion.silence(rate))[0]
    return Spread(
        pass_rate=rate,
        supported=supported,
        is_given=diffusion.pass_rate is not None,
        outside_rate=-np.expm1(-outside),
        launch_share=-np.expm1(-launch),
        dilution=dilution,
        sizes=(sizes.min(), typical, sizes.max()),
        intercept=level - centre @ [slope, degree_slope],
        slope=slope,
        degree_slope=degree_slope,
        periods=round(float(np.median(template.durations[village]))),
    )
