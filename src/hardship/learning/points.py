"""Least squares from moments: forward selection, slopes that keep a sign, and rounding to whole points."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

_BLOCK = 32_768
_COLLINEAR = 1e-9
_STACK = 10


@dataclass(frozen=True)
class Moments:
    """Weighted means and covariances: all that a least-squares fit needs of the rows."""

    means: np.ndarray
    target_mean: float
    gram: np.ndarray
    """Covariance (k, k) of the features."""
    cross: np.ndarray
    """Covariance (k,) of each feature with the target."""

    @classmethod
    def of(cls, features: np.ndarray, target: np.ndarray, mass: np.ndarray) -> "Moments":
        """From `features` (n, k) without NaN, in blocks, so that a large matrix is never copied whole."""
        share, k = mass / mass.sum(), features.shape[1]
        # Shifting by a row of the data keeps a constant column's variance exactly zero.
        origin, target_mean = features[share.argmax()].astype(float), float(share @ target)
        shift, gram, cross = np.zeros(k), np.zeros((k, k)), np.zeros(k)
        for start in range(0, len(share), _BLOCK):
            rows = slice(start, start + _BLOCK)
            root = np.sqrt(share[rows])
            block = (features[rows] - origin) * root[:, None]
            shift += root @ block
            gram += block.T @ block
            cross += (root * (target[rows] - target_mean)) @ block
        return cls(origin + shift, target_mean, gram - np.outer(shift, shift), cross)

    def take(self, columns: np.ndarray | Sequence[int]) -> "Moments":
        kept = np.asarray(columns, np.intp)
        return Moments(self.means[kept], self.target_mean, self.gram[np.ix_(kept, kept)], self.cross[kept])

    def slopes(self, ridge: float = 0.0) -> np.ndarray:
        """Least-squares slopes. Collinear features share theirs, and a constant one gets 0."""
        spread = np.sqrt(np.maximum(np.diag(self.gram), 0))
        spread[spread == 0] = 1
        scaled = self.gram / np.outer(spread, spread) + np.diag(ridge / spread**2 + _COLLINEAR)
        return np.linalg.solve(scaled, self.cross / spread) / spread


def _one_way(gram: np.ndarray, cross: np.ndarray, signs: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """`one_way_slopes` of the `kept` features, for a stack of problems along the leading axes."""
    spread = np.sqrt(np.maximum(np.diagonal(gram, 0, -2, -1), 0))
    spread[spread == 0] = 1
    floor = _COLLINEAR * np.eye(cross.shape[-1])
    while True:
        scale = kept / spread
        scaled = gram * scale[..., None] * scale[..., None, :] + floor
        slopes = np.linalg.solve(scaled, (cross * scale)[..., None])[..., 0] * scale
        if not (wrong := signs * slopes < 0).any():
            return slopes
        kept = kept & ~wrong


def one_way_slopes(moments: Moments, signs: np.ndarray) -> np.ndarray:
    """Least-squares slopes that each have their sign or are 0; a sign of 0 allows either.

    Features with the wrong sign are dropped until none is left. For the steps of one scale, that is the
    pooling of adjacent violators, which gives the isotonic regression.
    """
    return _one_way(moments.gram, moments.cross, signs, np.ones(len(signs), bool))


def _stacks(spans: list[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The questions of several features, in stacks of like size: their places, and columns padded with −1."""
    sizes = np.array([len(span) for span in spans])
    stack = np.where(sizes > 1, -(-sizes // _STACK), 0)
    for places in (np.flatnonzero(stack == one) for one in np.unique(stack[stack > 0])):
        columns = np.full((len(places), sizes[places].max()), -1)
        columns[np.arange(columns.shape[1]) < sizes[places, None]] = np.concatenate(
            [spans[j] for j in places]
        )
        yield places, columns


def forward_selection(
    moments: Moments,
    questions: np.ndarray | None = None,
    most: int | None = None,
    *,
    cost: float | np.ndarray = 0.0,
    rising: bool = False,
    one_way: np.ndarray | None = None,
    first: Sequence[int] = (),
) -> list[int]:
    """Questions in the order in which they add most explained variance, given those before them.

    `questions` (k,) numbers the question of each feature, where one question has several (the levels of
    a category, say). Each feature costs `cost` in variance, so that many levels do not win by chance:
    twice the target's variance over the sample size is Akaike's price. With `rising`, a question of one
    feature gains nothing unless its slope would be positive. The slopes of a question's `one_way` features
    must share a sign. The questions in `first` come before all others.
    """
    k = len(moments.cross)
    questions = np.arange(k) if questions is None else questions
    gram, cross = moments.gram.copy(), moments.cross.copy()
    floor = np.maximum(_COLLINEAR * np.diag(gram), np.finfo(float).tiny)
    names, owner = np.unique(questions, return_inverse=True)
    spans = [np.flatnonzero(owner == place) for place in range(len(names))]
    stacks, is_open, order = list(_stacks(spans)), np.ones(len(names), bool), list[int]()
    is_first, is_single = np.isin(names, first), np.bincount(owner)[owner] == 1
    signs = np.zeros(k) if one_way is None else 1.0 * one_way
    while is_open.any() and len(order) < (k if most is None else most):
        variance = np.diag(gram)
        is_live, is_due = variance > floor, is_open & is_first if (is_open & is_first).any() else is_open
        alone = np.where(is_live & ((cross > 0) | (not rising)), cross**2 / np.maximum(variance, floor), 0.0)
        gains, is_joint = np.bincount(owner, alone), is_due & (np.bincount(owner, is_live) > 1)
        for places, padded in stacks:
            if len(columns := padded[is_joint[places]]):
                own, kept = gram[columns[:, :, None], columns[:, None]], is_live[columns] & (columns >= 0)
                ways = [signs[columns], -signs[columns]] if signs[columns].any() else [signs[columns]]
                slopes = _one_way(own, cross[columns], np.array(ways), kept)
                gains[places[is_joint[places]]] = (
                    (slopes * cross[columns]).sum(-1).reshape(-1, len(own)).max(0)
                )
        gains = np.where(is_due, gains - np.bincount(owner, cost * (is_live | is_single)), -np.inf)
        # The first of level gains wins, whatever their last digits are on this processor.
        place = int(np.argmax(gains >= gains.max() - 1e-9 * abs(gains.max())))
        order.append(int(names[place]))
        is_open[place] = False
        for column in spans[place]:
            if (pivot := gram[column, column]) > floor[column]:
                along = gram[column] / pivot
                cross -= along * cross[column]
                gram -= np.outer(along, along * pivot)
    return order


def whole_points(slopes: np.ndarray, gram: np.ndarray, most_points: int) -> tuple[np.ndarray, float]:
    """Integers within ±`most_points`, and the unit for which unit·points predicts most like `slopes`.

    Minimises (slopes − unit·points)′ gram (slopes − unit·points): it rounds at many scales, then moves
    single points by one while that helps. Of two equally good cards, the one with smaller numbers wins.
    """
    pull = gram @ slopes
    whole = float(slopes @ pull)
    if not whole > 0:
        return np.zeros(len(slopes), np.int64), 0.0
    largest = np.abs(slopes[np.diag(gram) > 0]).max()
    scales = np.linspace(1, most_points, 4 * most_points - 3) / largest
    # Some products are exactly a half, which the last digits of the slopes must not tip.
    tried = np.clip(np.round(np.round(scales[:, None] * slopes, 6)), -most_points, most_points)

    def fit(covariance: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """The squared correlation between a card's totals and the unrounded prediction."""
        return np.round(
            np.maximum(covariance, 0) ** 2 / np.maximum(variance, 1e-9 * whole / largest**2) / whole, 10
        )

    points = tried[fit(tried @ pull, ((tried @ gram) * tried).sum(axis=1)).argmax()]
    signs = np.array([[0], [1], [-1]])
    while True:
        along = gram @ points
        covariance, variance = points @ pull, points @ along
        fits = fit(covariance + signs * pull, variance + 2 * signs * along + signs**2 * np.diag(gram))
        sign, column = np.unravel_index((fits * (abs(points + signs) <= most_points)).argmax(), fits.shape)
        if not sign:
            return points.astype(np.int64), float(covariance / max(variance, 1e-300))
        points[column] += signs[sign, 0]
