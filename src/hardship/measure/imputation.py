"""Fractional imputation: a row with blanks is spread over the ways that a latent class model fills it."""

import numpy as np
from scipy import sparse, special

from hardship.compute.patterns import collapse

_CLASSES = 12
_ITERATIONS = 200
_PATTERNS_TO_FIT = 20_000
_DRAWS = 200_000


def _fit(answers: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The size of each class, and its chance (items, classes) of lacking each item, by EM."""
    if len(answers) > _PATTERNS_TO_FIT:
        taken = np.diff(np.round(_PATTERNS_TO_FIT * weights.cumsum() / weights.sum()), prepend=0)
        answers, weights = answers[taken > 0], taken[taken > 0]
    lacks, has = (answers == 1).astype(float), (answers == 0).astype(float)
    overall = ((weights @ lacks + 0.5) / (weights @ (lacks + has) + 1))[:, None]
    # The classes start as rungs of a ladder, from few deprivations to many.
    chances = special.expit(special.logit(overall) + np.linspace(-3, 3, _CLASSES))
    sizes = np.ones(_CLASSES)
    for _ in range(_ITERATIONS):
        loglik = np.log(sizes) + lacks @ np.log(chances) + has @ np.log1p(-chances)
        members = weights[:, None] * special.softmax(loglik, axis=1)
        lacking = lacks.T @ members
        # One made-up average row in each class keeps every chance away from 0 and 1.
        sizes, chances = members.sum(axis=0) + 1, (lacking + overall) / (lacking + has.T @ members + 1)
    return sizes, chances


def _filled(
    answers: np.ndarray, sizes: np.ndarray, chances: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """For each row, draw a class given its answers, and then its blanks given the class."""
    loglik = np.tile(np.log(sizes), (len(answers), 1))
    for column, chance in zip(answers.T, chances, strict=True):
        loglik += np.array([np.log1p(-chance), np.log(chance), np.zeros(_CLASSES)])[column]
    drawn = (loglik + rng.gumbel(size=loglik.shape)).argmax(axis=1)
    filled = answers.copy(order="F")
    for column, chance in zip(filled.T, chances, strict=True):
        blank = column < 0
        column[blank] = rng.random(blank.sum()) < chance[drawn[blank]]
    return filled


def completions(
    patterns: np.ndarray, items: list[str], mass: np.ndarray, units: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, sparse.csr_array]:
    """Further patterns without blanks, and the share of each old pattern in the old and the further ones.

    `patterns` has a column for each item, with −1 for a blank; later columns are carried along. `mass` and
    `units` are each pattern's weight and number of rows.
    """
    # A fixed order of items and patterns keeps the draws the same for any order of columns.
    by_name = np.argsort(items)
    order = np.lexsort(patterns[:, by_name].T)
    order = order[units[order] > 0]
    model = _fit(patterns[np.ix_(order, by_name)], mass[order] * units.sum() / mass.sum())
    incomplete = order[patterns.min(axis=1)[order] < 0]
    draws = np.zeros(len(patterns), int)
    draws[incomplete] = np.ceil(_DRAWS * units[incomplete] / units[incomplete].sum())
    source = incomplete.repeat(draws[incomplete])
    filled = patterns[source]
    filled[:, by_name] = _filled(filled[:, by_name], *model, rng)
    further, position = collapse(filled)
    shares = sparse.csr_array((1 / draws[source], (source, position)), (len(patterns), len(further)))
    return further, sparse.hstack([sparse.diags_array((draws == 0).astype(float)), shares], format="csr")
