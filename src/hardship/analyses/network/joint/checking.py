"""Choosing and checking a model: cross-validation, a sweep over γ, and the joint likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.special import xlogy

from hardship.analyses.network.data.responses import Patterns
from hardship.analyses.network.estimation.estimator import Completed, Estimator
from hardship.analyses.network.estimation.field import Field, prevalence
from hardship.analyses.network.estimation.unpenalised import without_lasso
from hardship.analyses.network.joint.distribution import Joint, background_types, calibrate
from hardship.analyses.network.lasso.path import POINTS, ROUGH
from hardship.compute.parallel import Jobs, generator, seeded_map
from hardship.compute.progress import advance

FOLDS, CROSS_VALIDATION = 10, "Cross-validation"
# A normal prior with deviation 5 keeps an unbounded edge from freezing the joint model.
_RIDGE = 0.04


def _held_out_deviance(
    estimator: Estimator, folds: list[np.ndarray], index: int, rng: np.random.Generator
) -> np.ndarray:
    """The deviance (p, points) in one fold of each path fitted to the others."""
    trained = estimator.complete(1 - folds[index])
    tested = estimator.complete(folds[index], follow=False)
    # Weighted mass is scaled to the fold's own rows; a fold should count by its share of the whole.
    mass = tested.mass * (estimator.responses.design.mass @ folds[index]) / tested.mass.sum()
    paths = estimator.lassos(trained, whole=ROUGH).paths
    items, points = np.nonzero(np.arange(POINTS) < paths.lengths[:, None])
    deviances = np.zeros((len(paths.lengths), POINTS))
    losses = tested.patterns.regressors.evaluate(mass, items, paths.coefficients[items, points])[0]
    deviances[items, points] = 2 * losses
    return np.take_along_axis(deviances, np.minimum(np.arange(POINTS), paths.lengths[:, None] - 1), axis=1)


def cross_validated(estimator: Estimator, seed: int, jobs: Jobs) -> Estimator:
    """The estimator that takes each regression's λ/λmax of least held-out deviance."""
    folds = estimator.responses.design.fold_factors(FOLDS, generator(seed, "folds"))
    task = partial(_held_out_deviance, replace(estimator, points=None), folds)
    deviances = seeded_map(task, len(folds), step="Cross-validating", seed=seed, jobs=jobs)
    return replace(estimator, points=np.sum(deviances, axis=0).argmin(axis=1))


@dataclass(frozen=True)
class Observed:
    """The completed sample as the joint model sees it, with its backgrounds merged into types."""

    data: Completed
    type_of: np.ndarray
    types: np.ndarray

    @classmethod
    def of(cls, data: Completed, field: Field) -> "Observed":
        patterns = data.patterns
        mass = np.bincount(patterns.profile, data.mass, len(patterns.profiles))
        return cls(data, *background_types(patterns.profiles, mass, field))

    @cached_property
    def table(self) -> tuple[Patterns, np.ndarray]:
        given = self.data.patterns
        patterns, position = Patterns.of(given.values, self.type_of[given.profile], self.types)
        return patterns, np.bincount(position, self.data.mass)

    @cached_property
    def shares(self) -> np.ndarray:
        patterns, mass = self.table
        return np.bincount(patterns.profile, mass, len(self.types)) / mass.sum()

    def problem_counts(self) -> np.ndarray:
        patterns, mass = self.table
        return np.bincount(patterns.values.sum(axis=1), mass, patterns.values.shape[1] + 1) / mass.sum()

    def unshrunk(self, weights: np.ndarray) -> Field:
        """The same edges, refitted without the lasso."""
        return without_lasso(self.data.patterns, self.data.mass, weights != 0, _RIDGE)

    def joint(self, field: Field, rng: np.random.Generator) -> Joint:
        start = field.recalibrated(*self.table)
        return calibrate(start, self.types, self.shares, prevalence(*self.table), rng)

    def likelihood(self, joint: Joint, rng: np.random.Generator) -> tuple[float, float, float]:
        """The joint log-likelihood, its Monte Carlo error, and G² = 2·Σ observed·ln(observed/expected)."""
        patterns, mass = self.table
        log_partition, error = joint.log_partition(rng)
        loglik = mass @ joint.field.energy(patterns) - mass.sum() * log_partition
        saturated = xlogy(mass, mass / (mass.sum() * self.shares[patterns.profile])).sum()
        return float(loglik), float(mass.sum() * error), max(float(2 * (saturated - loglik)), 0.0)


@dataclass(frozen=True)
class Candidate:
    """One way of choosing the edges. `gamma` is None unless eBIC chose them."""

    name: str
    field: Field
    gamma: float | None = None
    is_used: bool = False
    loglik: float = np.nan
    loglik_error: float = np.nan
    g2: float = np.nan


def _candidates(
    estimator: Estimator, observed: Observed, gammas: Sequence[float], seed: int, jobs: Jobs
) -> list[Candidate]:
    gammas, by_ebic = sorted({*gammas, estimator.gamma}, reverse=True), estimator.points is None
    lassos = replace(estimator, points=None).lassos(observed.data, gammas, jobs)
    found = [Candidate("No edges", estimator.field(lassos.at(0)))]
    for k, gamma in enumerate(gammas):
        is_used = by_ebic and gamma == estimator.gamma
        found.append(Candidate(f"eBIC, γ = {gamma:g}", estimator.field(lassos.select(k)), gamma, is_used))
    validated = cross_validated(estimator, seed, jobs) if by_ebic else estimator
    field = validated.field(validated.regressions(observed.data, jobs))
    found.append(Candidate(CROSS_VALIDATION, field, is_used=not by_ebic))
    used = next(candidate.field for candidate in found if candidate.is_used)
    return [*found, Candidate("This report's edges, unshrunk", observed.unshrunk(used.weights))]


def _likelihood(observed: Observed, fields: list[Field], index: int, rng: np.random.Generator) -> tuple:
    return observed.likelihood(observed.joint(fields[index], rng), rng)


def compare_models(
    estimator: Estimator, observed: Observed, gammas: Sequence[float], seed: int, jobs: Jobs
) -> list[Candidate]:
    """The model without edges, eBIC's at each γ, and cross-validation's, with their joint likelihoods."""
    advance("Sweeping gamma")
    candidates = _candidates(estimator, observed, gammas, seed, jobs)
    # Equal models are judged once, so that neither sampling noise nor rounding can tell them apart.
    keys = [(candidate.field.weights.round(5) + 0.0).tobytes() for candidate in candidates]
    distinct = {key: candidate.field for key, candidate in zip(keys, candidates, strict=True)}
    task = partial(_likelihood, observed, list(distinct.values()))
    found = seeded_map(task, len(distinct), step="Comparing models", seed=seed, jobs=jobs)
    fits = dict(zip(distinct, found, strict=True))
    return [
        replace(candidate, loglik=loglik, loglik_error=error, g2=g2)
        for candidate, (loglik, error, g2) in zip(candidates, map(fits.__getitem__, keys), strict=True)
    ]
