"""Fitting the spread model to who joined and, if there is a panel, to when."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import interpolate, optimize, special

from hardship.analyses.takeup.diffusion.spread import ASSUMED_PASS_RATE, PASS_RATES, Diffusion, Spread
from hardship.analyses.takeup.reading.panel import Steps
from hardship.survey import Design

_TINY = 1e-12
_HALF_CHI_SQUARE = 1.92
# Square roots of the rates between which the profile likelihood is interpolated.
_ROOTS = np.linspace(PASS_RATES[0] ** 0.5, PASS_RATES[-1] ** 0.5, 1000)


@dataclass(frozen=True)
class Likelihood:
    """At one pass rate. A point is the level of willingness, its slopes on traits and degree, the hazards
    of hearing from outside in each period and at the launch, and their dilution."""

    truth: np.ndarray
    traits: np.ndarray
    """(households, 2), centred: the log-odds that the traits give, and log(1 + degree)."""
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

    def _who(self, willing: np.ndarray, unreached: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each village's log-likelihood of who joined, and its derivatives by the two arguments."""
        last = self.durations, np.arange(len(self.durations))
        heard = 1 - self._last_silence * unreached[last][self.village]
        chance = np.maximum(np.where(self.truth > 0, willing * heard, 1 - willing * heard), _TINY)
        by_joining, by_unreached = (2 * self.truth - 1) / chance, np.zeros(unreached.shape)
        by_unreached[last] = -self._by_village(by_joining * willing * self._last_silence)
        return self._by_village(np.log(chance)), by_joining * heard, by_unreached

    def _when(self, willing: np.ndarray, unreached: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The same for the periods in which the joiners joined."""
        assert self.timing is not None
        village, earlier, period, joiners = self.timing
        waiting, last = self._by_village(self.silence * willing), self.durations[village]
        curve = self._by_village(willing) - waiting * unreached
        curve[0] = 0
        gained = np.maximum(curve[period, village] - curve[earlier, village], _TINY)
        total, by_curve = np.maximum(curve[last, village], _TINY), np.zeros(curve.shape)
        for at, part in ((period, joiners / gained), (earlier, -joiners / gained), (last, -joiners / total)):
            np.add.at(by_curve, (at, village), part)
        by_curve[0] = 0
        through_ties = np.einsum("ti,ti->i", (by_curve * unreached).take(self.village, axis=1), self.silence)
        loglik = np.bincount(village, joiners * np.log(gained / total), len(self.durations))
        return loglik, by_curve.sum(axis=0)[self.village] - through_ties, -by_curve * waiting

    def evaluate(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each village's log-likelihood, and the gradient of their sum."""
        level, slopes, (outside, launch, dilution) = point[0], point[1:3], point[3:]
        willing, periods = special.expit(level + self.traits @ slopes), np.arange(len(self.silence))[:, None]
        effort = np.exp(-dilution * self.log_sizes)
        hazard = (launch + outside * periods) * effort
        unreached = np.exp(-hazard)
        parts = [part(willing, unreached) for part in (self._who, self._when)[: 2 if self.timing else 1]]
        loglik, by_willing, by_unreached = (np.sum(terms, axis=0) for terms in zip(*parts, strict=True))
        by_log_odds, by_hazard = by_willing * willing * (1 - willing), -by_unreached * unreached
        gradient = [
            by_log_odds.sum(),
            *by_log_odds @ self.traits,
            (by_hazard * effort * periods).sum(),
            (by_hazard * effort).sum(),
            -(by_hazard * hazard * self.log_sizes).sum(),
        ]
        return loglik, np.array(gradient)

    def maximise(self, start: np.ndarray) -> np.ndarray:
        def deviance(point: np.ndarray) -> tuple[float, np.ndarray]:
            loglik, gradient = self.evaluate(point)
            return -loglik.sum() / len(self.truth), -gradient / len(self.truth)

        low, high = np.array([-25, 0, -5, 1e-4, 0, 0]), np.array([10, 5, 5, 3, 3 if self.timing else 0, 1])
        bounds = optimize.Bounds(low, high)
        found = optimize.minimize(deviance, start, jac=True, method="SLSQP", bounds=bounds, tol=1e-8)
        return np.clip(found.x, low, high)


def _profile(logliks: np.ndarray, members: float) -> tuple[float, tuple[float, float]]:
    """The best pass rate and its 95% interval, from the profile log-likelihoods (PASS_RATES, villages).

    Households of a village are not independent, so the interval inverts a score test with villages as
    clusters: it holds the rates at which the villages' slopes sum to zero, within their own variation. One
    network has only the likelihood ratio, in which the `members` of a household count as one.
    """
    curve = interpolate.CubicSpline(np.sqrt(PASS_RATES), logliks)
    total = curve(_ROOTS).sum(axis=1)
    best = int(total.argmax())
    rejected = total[best] - total > _HALF_CHI_SQUARE * members
    if (villages := logliks.shape[1]) > 1:
        slopes, design = curve(_ROOTS, 1).T, Design(np.ones(villages))
        margin = design.critical_value * np.sqrt(design.covariance(slopes, diagonal=True))
        rejected = np.sign(best - np.arange(len(_ROOTS))) * slopes.sum(axis=0) > margin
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
        traits=traits - centre,
        village=village,
        durations=diffusion.durations[villages],
        log_sizes=np.log(sizes / typical),
        timing=timing,
        silence=np.empty(0),
    )
    start = np.array([centre[0] + 0.3, 1.0, 0.0, 0.05, 0.0, 0.0])

    def fit(silence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        likelihood = replace(template, silence=silence.take(rows, axis=1).astype(float))
        point = likelihood.maximise(start)
        return point, likelihood.evaluate(point)[0]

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
