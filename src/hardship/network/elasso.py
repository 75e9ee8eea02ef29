"""eLasso on arrays: one lasso regression a node, chosen by the extended BIC, joined into a graph."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hardship.network.path import Path, lasso_path
from hardship.network.regressors import Regressors

Mapper = Callable[[Callable[[int], Any], range], Iterable[Any]]
Paths = list[tuple[Path, np.ndarray] | float]


@dataclass(frozen=True)
class Regressions:
    """One logistic regression an outcome. Row j of `slopes` (t, p) and `effects` (t, c) predicts outcome j.

    An outcome that was set aside has no slopes, and the log-odds of its smoothed prevalence as threshold.
    """

    thresholds: np.ndarray
    effects: np.ndarray
    slopes: np.ndarray
    fitted: np.ndarray
    penalties: np.ndarray
    criteria: np.ndarray

    def edges(self, rule: str = "and") -> np.ndarray:
        """The symmetric weights (p, p): the mean of the two slopes, where the rule keeps the edge."""
        mean = (self.slopes + self.slopes.T) / 2
        return mean if rule == "or" else np.where((self.slopes != 0) & (self.slopes.T != 0), mean, 0.0)


def varying(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Which columns of `values` (m, p) hold their rarer value more than once."""
    ones = np.einsum("i,ij->j", counts, values)
    return np.minimum(ones, counts.sum() - ones) > 1 + 1e-9


def fit_paths(
    predictors: np.ndarray,
    weights: np.ndarray,
    gammas: Sequence[float],
    *,
    counts: np.ndarray | None = None,
    covariates: np.ndarray | None = None,
    outcomes: np.ndarray | None = None,
    at_risk: np.ndarray | None = None,
    design_effects: np.ndarray | None = None,
    allowed: np.ndarray | None = None,
    thorough: bool = False,
    mapper: Mapper = map,
) -> Paths:
    """Each outcome's path with its criterion's cost of a slope at each γ, or its log-odds if set aside.

    `predictors` (m, p) are 0/1 patterns. `weights` (m) sum to the number of rows, and `counts` (m) are the
    unweighted rows, if they differ. `covariates` (m, c) are never penalised. Without `outcomes` (m, t), each
    predictor is regressed on the others. `at_risk` (m, t) multiplies the rows of each outcome's regression.
    An outcome's design effect d turns eBIC into −2ℓ/d + J·ln(n/d) + 2γJ·ln q. `allowed` (t, p) marks the
    slopes that may be non-zero.
    """
    counts = weights if counts is None else counts
    used = np.flatnonzero(weights > 0)
    # Rows with equally many ones go together, so that the sparse loops branch predictably.
    used = used[np.argsort(predictors[used].sum(axis=1, dtype=np.int16), kind="stable")]
    predictors, weights, counts = predictors[used], weights[used].astype(float), counts[used].astype(float)
    regressors = Regressors.of(predictors, None if covariates is None else covariates[used])
    targets = regressors.columns[regressors.free :] if outcomes is None else outcomes[used].T

    def spread(weights: np.ndarray, counts: np.ndarray) -> np.ndarray:
        share = np.einsum("i,ij->j", weights, predictors) / max(weights.sum(), 1e-300)
        return np.where(varying(predictors, counts), np.sqrt(np.abs(share * (1 - share))), np.inf)

    shared_scales = spread(weights, counts)
    twice_gammas = 2 * np.asarray(gammas, float)

    def fit(j: int) -> tuple[Path, np.ndarray] | float:
        w, c, scales = weights, counts, shared_scales.copy()
        if at_risk is not None:
            w, c = w * at_risk[used, j], c * at_risk[used, j]
            scales = spread(w, c)
        rows = w.sum()
        if not (np.isfinite(scales[j]) if outcomes is None else varying(targets[j][:, None], c)[0]):
            cases = float(w @ targets[j])
            return float(np.log((cases + 0.5) / (rows - cases + 0.5)))
        if outcomes is None:
            scales[j] = np.inf
        if allowed is not None:
            scales[~allowed[j]] = np.inf
        q = max(int(np.count_nonzero(scales < np.inf)), 1)
        effect = 1.0 if design_effects is None else design_effects[j]
        costs = effect * (np.log(max(rows / effect, 2.0)) + twice_gammas * np.log(q))
        depth = 1e-2 if rows < q else 1e-4
        return lasso_path(regressors, targets[j], w, scales, costs, depth=depth, thorough=thorough), costs

    return list(mapper(fit, range(len(targets))))


def select(
    paths: Paths,
    predictors: int,
    covariates: int,
    gamma: int = 0,
    points: np.ndarray | None = None,
) -> Regressions:
    """The regressions that the γ at position `gamma` chose, or those at the given points of the paths."""
    coefficients = np.zeros((len(paths), 1 + covariates + predictors))
    penalties, criteria = np.full((2, len(paths)), np.nan)
    for j, entry in enumerate(paths):
        if isinstance(entry, float):
            coefficients[j, 0] = entry
            continue
        path, costs = entry
        k = path.chosen[gamma] if points is None else min(points[j], len(path.penalties) - 1)
        coefficients[j], penalties[j] = path.coefficients[k], path.penalties[k]
        criteria[j] = path.deviances[k] + costs[gamma] * np.count_nonzero(coefficients[j, 1 + covariates :])
    effects, slopes = coefficients[:, 1 : 1 + covariates], coefficients[:, 1 + covariates :]
    return Regressions(coefficients[:, 0], effects, slopes, ~np.isnan(penalties), penalties, criteria)


def elasso(
    predictors: np.ndarray,
    weights: np.ndarray,
    gamma: float = 0.25,
    *,
    covariates: np.ndarray | None = None,
    **options: Any,
) -> Regressions:
    """Fit at one γ. The arguments are those of `fit_paths`."""
    paths = fit_paths(predictors, weights, [gamma], covariates=covariates, **options)
    return select(paths, predictors.shape[1], 0 if covariates is None else covariates.shape[1])
