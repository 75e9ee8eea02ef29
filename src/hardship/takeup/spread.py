"""How word spreads from the leaders, period by period, and who joins on hearing it.

Whoever has heard tells each neighbour with a chance that grows with the tie's strength. Households also
hear from outside the network, and do not pass that on. On hearing, a household joins with a probability
that rests on its traits.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from scipy import optimize, sparse, special
from scipy.sparse import csgraph

from hardship.takeup.network import Network
from hardship.takeup.options import MOST_PERIODS
from hardship.takeup.panel import Panel

PASS_RATES = (0.001, 0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.45, 0.65)
ASSUMED_PASS_RATE = 0.1
"""Used where no leaders show how far word travelled. It is one of PASS_RATES."""


class Spread(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    pass_rate: float = Field(gt=0, lt=1)
    supported: tuple[float, float] | None
    """The nearest of PASS_RATES on each side that a likelihood-ratio test rejects; None if it was assumed."""
    outside_rate: float = Field(ge=0, le=1)
    launch_share: float = Field(ge=0, le=1)
    """Who else hears from outside in the first period. Only a panel can tell it from the outside rate."""
    intercept: float
    slope: float
    periods: int = Field(ge=1, le=MOST_PERIODS)

    @property
    def mostly_outside(self) -> bool:
        return bool(_unreached(self.outside_rate, self.launch_share, self.periods + 1)[-1] < 0.5)

    def willing(self, willingness: np.ndarray) -> np.ndarray:
        """The probability of joining once told, from the log-odds that a household's traits give."""
        return special.expit(self.intercept + self.slope * willingness)


def tie_chance(network: Network, pass_rate: float | np.ndarray) -> np.ndarray:
    """Per arc, the chance that word crosses it in one period. `pass_rate` may be one per village."""
    rate = np.broadcast_to(pass_rate, len(network.sizes))[network.village[network.owners]]
    return np.minimum(1 - (1 - rate) ** network.strength, 1 - 1e-9)


def unheard(network: Network, told: np.ndarray, pass_rate: float, periods: int) -> np.ndarray:
    """The probability (periods + 1, n) of not having heard from the `told`, by dynamic message passing.

    Each arc carries the chance that its far end has not yet told its near end, supposing that the near end
    has not heard, so word never echoes. That is exact on a tree, and overstates the spread around loops.
    """
    chance, far = tie_chance(network, pass_rate), network.indices
    reverse = network.matrix(np.arange(len(far))).T.tocsr().data
    silent, waiting = np.ones(len(far)), told[far].astype(float)
    ignorant = 1 - waiting
    found = [1.0 - told]
    for _ in range(periods):
        silent = np.maximum(silent - chance * waiting, 1e-300)
        product = np.exp(np.bincount(network.owners, np.log(silent), len(network))) * ~told
        found.append(product)
        before, ignorant = ignorant, product[far] / silent[reverse]
        waiting = (1 - chance) * waiting + before - ignorant
    return np.array(found)


def _unreached(outside_rate: float, launch_share: float, periods: int) -> np.ndarray:
    return (1 - launch_share) * (1 - outside_rate) ** np.arange(periods)


@dataclass(frozen=True, eq=False)
class Hearing:
    """Word from the actual leaders, at each pass rate to be tried. It needs no outcome."""

    network: Network
    pass_rate: float | None
    periods: int
    panel: Panel | None

    @cached_property
    def durations(self) -> np.ndarray:
        """Per household, the periods that its village was followed."""
        last = np.zeros(len(self.network.sizes), int)
        if self.panel:
            np.maximum.at(last, self.panel.village, self.panel.period)
        return np.where(last > 0, last, self.periods)[self.network.village]

    @cached_property
    def unheard(self) -> dict[float, np.ndarray]:
        leader, longest = self.network.leader, int(self.durations.max())
        rates = PASS_RATES if leader.any() and not self.pass_rate else [self.pass_rate or ASSUMED_PASS_RATE]
        return {rate: unheard(self.network, leader, rate, longest).astype(np.float32) for rate in rates}

    def joined(self, spread: Spread, willingness: np.ndarray) -> np.ndarray:
        """The probability (periods + 1, n) of having joined. Leaders decide in the first period."""
        silence = self.unheard[spread.pass_rate]
        heard = 1 - silence * _unreached(spread.outside_rate, spread.launch_share, len(silence))[:, None]
        heard[0] = 0
        return heard * spread.willing(willingness)

    def at_the_end(self, by_period: np.ndarray) -> np.ndarray:
        return by_period[self.durations, np.arange(len(self.network))]

    def fit(self, willingness: np.ndarray, rows: np.ndarray, truth: np.ndarray) -> Spread:
        """Maximise the likelihood of which of `rows` joined, and of when, if there is a panel."""
        network, centre, duration = self.network, willingness[rows].mean(), self.durations[rows]
        traits = willingness[rows] - centre
        villages, starts = np.unique(network.village[rows], return_index=True)
        timing = self.panel.of_villages(villages).steps(network.sizes) if self.panel else None

        def deviance(point: np.ndarray, silence: np.ndarray, last: np.ndarray) -> float:
            willing = special.expit(point[0] + point[1] * traits)
            unreached = _unreached(point[2], point[3], len(silence))
            chance = np.clip(willing * (1 - last * unreached[duration]), 1e-12, 1 - 1e-12)
            loglik = np.log(np.where(truth > 0, chance, 1 - chance)).sum()
            if timing is not None:
                waiting = np.add.reduceat(silence * willing, starts, axis=1) * unreached[:, None]
                curve = np.add.reduceat(willing, starts) - waiting
                curve[0] = 0
                column = np.searchsorted(villages, timing.village)
                gained = curve[timing.period, column] - curve[timing.earlier, column]
                total = curve[duration[starts][column], column]
                loglik += timing.joiners @ np.log(np.maximum(gained / total, 1e-12))
            return -loglik / len(rows)

        estimated = self.pass_rate is None and bool(network.leader[rows].any())
        point, fits = np.array([centre + 0.3, 1.0, 0.05, 0.0]), {}
        for rate in self.unheard if estimated else [self.pass_rate or ASSUMED_PASS_RATE]:
            silence = self.unheard[rate][:, rows].astype(float)
            given = (silence, silence[duration, np.arange(len(rows))])
            bounds = [(-25, 10), (0, 5), (1e-4, 0.95), (0, 0.95 if timing and len(timing.period) else 0)]
            fits[rate] = optimize.minimize(deviance, point, given, "SLSQP", bounds=bounds, tol=1e-7)
        rate = min(fits, key=lambda rate: fits[rate].fun)
        kept = [other for other, fit in fits.items() if (fit.fun - fits[rate].fun) * len(rows) < 1.92]
        level, slope, outside, launch = fits[rate].x
        return Spread(
            pass_rate=rate,
            supported=(
                max(r for r in (0, *fits) if r < min(kept)),
                min(r for r in (*fits, 1) if r > max(kept)),
            )
            if estimated
            else None,
            outside_rate=outside,
            launch_share=max(launch, 0),
            intercept=level - slope * centre,
            slope=slope,
            periods=round(float(np.median(duration))),
        )


def likeliest_paths(
    network: Network, told: np.ndarray, pass_rate: float | np.ndarray
) -> dict[str, np.ndarray]:
    """Each household's most probable path from the `told`: its last and first household (-1 if there is
    none), its steps, and the probability that word takes it without a pause."""
    lengths: sparse.csr_array = network.matrix(-np.log(tie_chance(network, pass_rate)))
    distance, before, origin = csgraph.dijkstra(
        lengths, indices=np.flatnonzero(told), min_only=True, return_predecessors=True
    )
    steps, above = (before >= 0).astype(float), np.where(before >= 0, before, np.arange(len(network)))
    while (above != above[above]).any():
        steps, above = steps + steps[above], above[above]
    return {
        "hears_from": np.maximum(before, -1),
        "first_told": np.maximum(origin, -1),
        "steps": np.where(np.isfinite(distance), steps, np.nan),
        "path_probability": np.exp(-distance),
    }
