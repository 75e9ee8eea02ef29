"""The empirical best predictor of Molina and Rao (2010): a normal nested-error model of transformed income.

The variances and the Box–Cox power are those of REML, as in R's emdi. Weights enter the slopes and effects
as in the pseudo-EBLUP of You and Rao (2002). With PSUs, those are a second level of effects.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from hardship.analyses.areas.fitting.mixed import FLAT, Mixed, Prior, Sums
from hardship.analyses.areas.fitting.regression import Columns, Fitted, Places, Regression
from hardship.analyses.areas.parts import NormalIncome
from hardship.errors import InputError

_POWERS = (-1, 2)
_LEAST_SPARE, _MOST_MISS = 3, 0.1


def unpenalised(terms: np.ndarray, places: Places, what: str) -> tuple[Columns, Prior]:
    """An intercept and the standardised terms, with no prior on anything. Terms that others determine in
    the survey get the smallest slopes that fit."""
    centre, spread = terms.mean(axis=0), terms.std(axis=0)
    scaling = np.eye(len(spread))[:, spread > 0] / spread[spread > 0]
    scaled = (terms - centre) @ scaling
    sizes, axes = np.linalg.eigh(scaled.T @ scaled / len(terms))
    axes = axes[:, sizes > 1e-9]
    of_terms = np.pad(
        scaling @ (axes * np.sign(np.cos(np.arange(len(terms))) @ scaled @ axes + 1e-300)), [(0, 0), (1, 0)]
    )
    if len(terms) < of_terms.shape[1] + _LEAST_SPARE:
        raise InputError(
            f"There are {len(terms):,} {what} for {np.count_nonzero(spread):,} slopes, which is too few. "
            "Choose fewer --covariates, or the default --method."
        )
    of_areas = np.tile(-centre @ of_terms, (len(places.nesting.parents[places.level]), 1))
    of_areas[:, 0] = 1
    width, levels = of_terms.shape[1], len(places.nesting.parents)
    prior = Prior(np.full(width, -1), np.full(width, FLAT), np.full(levels, np.inf), [0.0] * levels)
    return Columns(of_terms, of_areas), prior


def reweighted(
    found: Regression, x: np.ndarray, y: np.ndarray, weights: np.ndarray, factor: np.ndarray
) -> Regression:
    return replace(
        found, model=replace(found.model, sums=Sums.of(x, y, weights * factor, found.model.nesting))
    )


def fit_ebp(
    income: np.ndarray,
    line: float,
    transformation: str,
    terms: np.ndarray,
    places: Places,
    *,
    units: np.ndarray,
    weights: np.ndarray,
    effective: np.ndarray,
) -> Fitted:
    """`units` are the households that each row is, `weights` the survey's, and `effective` those scaled to
    each area's effective size."""
    columns, prior = unpenalised(terms, places, "rows in the survey")
    x, nesting, size = columns.at(terms, places.area), places.nesting, float(units.sum())
    shift = 1 - float(income.min()) if income.min() <= 0 and transformation != "none" else 0.0
    # Dividing by the geometric mean makes the likelihoods of different powers comparable.
    unit = float(
        income.std()
        if transformation == "none"
        else np.exp(np.average(np.log(income + shift), weights=units))
    )
    latest = Mixed(Sums(np.empty(0), np.empty(0)), nesting, prior, np.full(len(prior.scales), 0.2), 0.3)

    def transformed(power: float) -> np.ndarray:
        return (
            income / unit - 1 if transformation == "none" else special.boxcox((income + shift) / unit, power)
        )

    def deviance(power: float) -> float:
        nonlocal latest
        start = replace(
            latest, sums=Sums.of(x, transformed(power), units, nesting), sds=np.maximum(latest.sds, 0.01)
        )
        latest = start.settled(size, 1e-6, 200)
        return size * np.log(latest.dispersion) - 2 * latest.posterior.loglik

    power = float(transformation == "none")
    if transformation == "box-cox":
        from scipy.optimize import minimize_scalar

        power = float(minimize_scalar(deviance, bounds=_POWERS, options={"xatol": 1e-4}).x)
    deviance(power)
    y = transformed(power)
    centred = found = reweighted(Regression(latest, columns, places), x, y, effective, np.ones(1))
    if not places.level and np.ptp(weights[units > 0] / units[units > 0]) > 0:
        # The same shrinkage in each area, while the slopes weigh the areas as the survey does.
        areas = len(nesting.parents[0])
        sums = [np.bincount(places.area, own, areas) for own in (effective, weights / weights.mean())]
        added = latest.sds[0] ** 2 * (sums[0] / np.maximum(sums[1], 1e-300) - 1)
        model = replace(latest, prior=replace(prior, added=[added]))
        centred = reweighted(replace(found, model=model), x, y, weights / weights.mean(), np.ones(1))
    spread = float(np.hypot(np.sqrt(latest.dispersion), found.cluster_sd))
    part = NormalIncome(
        "rate",
        centred.slopes,
        centred.shifts,
        float(y.mean()),
        spread,
        power,
        shift,
        unit,
        line,
        10 * float(income.max()),
    )
    chances = special.ndtr((part.threshold - latest.predictor(x)) / np.sqrt(latest.dispersion))
    fitted, seen = (np.average(own, weights=units) for own in (chances, income < line))
    if abs(fitted - seen) > _MOST_MISS:
        raise InputError(
            f"--method ebp puts {fitted:.0%} of the survey's own rows below the line, where {seen:.0%} are: "
            f"under --transformation {transformation} the incomes are far from normal, as with one great "
            "loss or fortune. Correct those, or use the default --method, which assumes no shape."
        )
    scale = unit**power
    parameters = {"power": power, "shift": shift, "residual variance": latest.dispersion * scale**2}
    names = ["PSU"] * places.level + ["area"]
    parameters |= {
        f"variance of {name} effects": (sd * scale) ** 2 for name, sd in zip(names, latest.sds, strict=True)
    }
    return Fitted([part], [found], partial(reweighted, found, x, y, effective), parameters)
