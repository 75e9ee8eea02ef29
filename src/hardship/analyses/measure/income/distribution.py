"""The distribution of an income in every part of a partition at once: its totals, quantiles and density."""

from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

import numpy as np

from hardship.analyses.measure.income import kernels
from hardship.analyses.measure.income.statistic import Statistic
from hardship.survey.replicates import Replicates

ON_THE_LINE = 1 - 1e-12
"""From this part of the line an income is on it, so that dividing both by a price index moves nobody."""


class Feature(IntEnum):
    """Functions of income y whose totals are kept. From `POSITIVE` on they are 0 where y is 0 or less."""

    ONE = 0
    INCOME = 1
    SQUARE = 2
    POSITIVE = 3
    GAIN = 4
    LOG = 5
    ENTROPY = 6
    ROOT = 7
    INVERSE = 8


@dataclass(frozen=True, eq=False)
class Ranking:
    """The rows that have weight, sorted by part and then by income."""

    order: np.ndarray
    starts: np.ndarray
    features: np.ndarray
    """(features, sorted rows), beginning with 1 and the income."""
    mass: np.ndarray
    effective_sizes: np.ndarray
    """Per part."""
    _gathered: dict[int, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)

    def sorted(self, values: np.ndarray) -> np.ndarray:
        """A value for each sorted row, from one for each row of the sample. It is kept for the next call."""
        if id(values) not in self._gathered:
            self._gathered[id(values)] = values, values[self.order]
        return self._gathered[id(values)][1]

    @property
    def income(self) -> np.ndarray:
        return self.features[Feature.INCOME]

    @cached_property
    def marks(self) -> np.ndarray:
        return np.append(0, np.cumsum(-(-np.diff(self.starts) // kernels.STRIDE) + 1))

    def by_row(self, values: np.ndarray) -> np.ndarray:
        """A value for each sorted row, from one for each part."""
        return np.repeat(values.ravel(), np.diff(self.starts))

    def by_part(self, values: np.ndarray) -> np.ndarray:
        """The weighted totals (parts, 1) of a value for each sorted row."""
        return kernels.products(self.mass, values, self.features[Feature.ONE], self.starts)[:, None]

    def places(self, points: np.ndarray, inclusive: bool = False) -> np.ndarray:
        """Where the incomes below some points (parts, sets) end."""
        points = np.nextafter(points, np.inf) if inclusive else points - np.abs(points) * (1 - ON_THE_LINE)
        found = np.empty(points.shape, np.intp)
        kernels.places(self.income, self.starts, points, found)
        return found


def income_features(income: np.ndarray) -> np.ndarray:
    features = np.empty((len(Feature), len(income)))
    one, plain, square, positive, gain, log, entropy, root, inverse = features
    one[:], plain[:], positive[:] = 1, income, income > 0
    safe = np.where(income > 0, income, 1)
    np.square(income, out=square)
    np.maximum(income, 0, out=gain)
    np.log(safe, out=log)
    np.multiply(gain, log, out=entropy)
    np.sqrt(gain, out=root)
    np.divide(positive, safe, out=inverse)
    return features


@dataclass(frozen=True, eq=False)
class Total:
    """A source of error: in each part, Σ mass·feature over the sorted rows before `ends`."""

    ranking: Ranking
    feature: np.ndarray
    ends: np.ndarray


class Distribution:
    """Under the sample's own weights, with statistics that are linearised; or under all `replicates`."""

    def __init__(
        self, ranking: Ranking, heaps: np.ndarray | None = None, replicates: Replicates | None = None
    ):
        """`heaps` marks the sorted rows whose amount many share, and that a tenth may have to split."""
        self.ranking, self.heaps, self.is_linearised = ranking, heaps, replicates is None
        changes = np.zeros((1, 1)) if replicates is None else replicates.changes
        row = np.zeros(len(ranking.order), np.intp) if replicates is None else replicates.row[ranking.order]
        self._rows = ranking.mass, changes, row, ranking.starts, ranking.marks
        self._sums, self._peaks, self._pairs = kernels.walk(*self._rows, ranking.features)
        self.shape = self._pairs.shape
        whole = self._sums[ranking.marks[1:] - 1]
        self.totals = [self._total(whole[:, f], feature) for f, feature in enumerate(ranking.features)]
        self.size = self.totals[Feature.ONE]

    def _total(self, values: np.ndarray, feature: np.ndarray, ends: np.ndarray | None = None) -> Statistic:
        if not self.is_linearised:
            return Statistic(values)
        ends = self.ranking.starts[1:] if ends is None else ends[:, 0]
        return Statistic.of(Total(self.ranking, feature, ends), values)

    def _wide(self, values: np.ndarray | float) -> np.ndarray:
        return np.full(self.shape, values)

    def total_below(self, feature: int, point: np.ndarray | float, inclusive: bool = False) -> Statistic:
        """Over the incomes as given, and with the point held still."""
        ends, values = self.ranking.places(self._wide(point), inclusive), self.ranking.features[feature]
        return self._total(
            kernels.totals_before(*self._rows, values, self._sums[:, feature], ends), values, ends
        )

    def mass_below(self, point: np.ndarray, inclusive: bool = False, feature: int = Feature.ONE) -> Statistic:
        """The same, but for rounded incomes, which may lie partly below the point."""
        return self.total_below(feature, point, inclusive)

    def poor(self, line: Statistic, feature: int = Feature.ONE) -> Statistic:
        """The mass, or a feature's total, strictly below a line that may itself be estimated."""
        found = self.mass_below(line.values, feature=feature)
        if not line.terms:
            return found
        share = (self.mass_below(line.values).values if feature else found.values) / self.size.values
        density = self.density(line.values, feature) * (share > 0) * (share < ON_THE_LINE)
        return found.moving(line, self.size.values * density)

    def point(self, share: np.ndarray | float) -> np.ndarray:
        """The first income whose cumulative share passes `share`, or the midpoint where it equals it."""
        return kernels.quantiles(*self._rows, self.ranking.income, self._sums, self._peaks, self._wide(share))

    def quantile(self, share: Statistic | float) -> Statistic:
        """It errs by (the share's error − that of F(q)) / f(q), with F the distribution function and f its
        density."""
        point = self.point(share.values if isinstance(share, Statistic) else share)
        if not self.is_linearised:
            return Statistic(point)
        return (share - self.mass_below(point, True) / self.size).chained(point, self.sparsity(point))

    @cached_property
    def bandwidth(self) -> np.ndarray:
        """Silverman's rule. The quartiles keep a few large incomes from swamping it."""
        ranking, size = self.ranking, self.size.values
        deviations = ranking.income - ranking.by_row(self.totals[Feature.INCOME].values / size)
        deviation = np.sqrt(ranking.by_part(deviations**2) / size)
        quartiles = (self.point(0.75) - self.point(0.25)) / 1.349
        spread = np.where(quartiles > 0, np.minimum(deviation, quartiles), deviation)
        lowest, highest = ranking.income.take([ranking.starts[:-1], ranking.starts[1:] - 1], mode="clip")
        return 0.9 * spread * (ranking.effective_sizes**-0.2 * (lowest < highest))[:, None]

    def density(self, point: np.ndarray, feature: int = Feature.ONE) -> np.ndarray:
        """A Gaussian kernel estimate, weighted by a feature; zero where all incomes are equal."""
        ranking, width = self.ranking, self.bandwidth
        mass = ranking.mass * ranking.features[feature] if feature else ranking.mass
        sums = kernels.gaussian_sums(
            ranking.income, mass, ranking.starts, self._wide(point)[:, 0], width[:, 0]
        )
        return np.where(width > 0, sums[:, None] / (self.size.values * width * np.sqrt(2 * np.pi)), 0)

    def sparsity(self, point: np.ndarray) -> np.ndarray:
        """1/density. A midpoint in a wide gap borrows it from the next income."""
        density = self.density(point)
        if (is_in_gap := (density == 0) & (self.bandwidth > 0)).any():
            after = self.ranking.income.take(self.ranking.places(point), mode="clip")
            density = np.where(is_in_gap, self.density(after), density)
        return np.where(density > 0, 1 / density, 0)

    def doubt(self, line: np.ndarray) -> np.ndarray:
        """An error of the poverty rate that does not come from sampling."""
        return np.zeros(self.shape)

    @cached_property
    def income(self) -> Statistic:
        """The total of which `held` is a part."""
        return self.totals[Feature.INCOME]

    def held(self, share: float) -> tuple[Statistic, np.ndarray]:
        """The income of exactly the poorest `share`; and that of all up to and including the quantile, as
        Eurostat takes it, with only a heap split.

        Measuring incomes from the quantile allows for its being estimated, with no need for a density.
        """
        point = self.point(share)
        income, mass = (self.total_below(f, point, True) for f in (Feature.INCOME, Feature.ONE))
        exact = income + (self.size * share - mass) * point
        if self.heaps is None:
            return exact, income.values
        is_split = self.heaps.take(self.ranking.places(point, True) - 1, mode="clip")
        return exact, np.where(is_split, exact.values, income.values)

    def pairs(self) -> Statistic:
        """ΣΣ w_i·w_j·max(y_i, y_j), from which Gini follows."""
        if not self.is_linearised:
            return Statistic(self._pairs)
        ranking = self.ranking
        mass, held = (
            kernels.running_totals(each, ranking.starts)
            for each in (ranking.mass, ranking.mass * ranking.income)
        )
        larger = ranking.income * mass + ranking.by_row(self.totals[Feature.INCOME].values) - held
        return self._total(self._pairs, 2 * larger)
