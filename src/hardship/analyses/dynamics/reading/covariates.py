"""Covariates of the first state and of the transitions, from a file's columns to a logit's design."""

from dataclasses import dataclass

import numpy as np

from hardship.analyses.dynamics.reading.grid import Grid
from hardship.compute.patterns import collapse, renumbered
from hardship.learning.encoding import Encoder
from hardship.learning.features import Features

MOST_TERMS = 100
_ALIASED = 1e-9
_SMALL = 3000
"""Whole numbers below this, years included, are their own codes."""


def carried_forward(values: np.ndarray, grid: Grid) -> np.ndarray:
    """(T, households): for each cell, the row to take a covariate from; −1 if the household has none.

    A blank takes the household's latest earlier value, or else its first. A covariate that is the same
    for everyone within each wave, such as a year's dummy, takes the value of the wave.
    """
    known = np.where(np.isnan(grid.spread(values, np.nan)), -1, grid.rows)
    waves = [rows[rows >= 0] for rows in known]
    is_of_the_wave = all(len(rows) > 1 and np.ptp(values[rows]) == 0 for rows in waves if len(rows))
    if is_of_the_wave and len({values[rows[0]] for rows in waves if len(rows)}) > 1:
        known[:] = np.array([rows[0] if len(rows) else -1 for rows in waves])[:, None]
    for t in range(1, len(known)):
        np.copyto(known[t], known[t - 1], where=known[t] < 0)
    for t in reversed(range(len(known) - 1)):
        np.copyto(known[t], known[t + 1], where=known[t] < 0)
    return known


@dataclass(frozen=True)
class Profiles:
    """The distinct combinations of covariates, and the one that each household has in each wave."""

    features: Features
    index: np.ndarray
    """(T, households)."""

    @classmethod
    def of(cls, features: Features, grid: Grid) -> "Profiles":
        codes, distinct = [], []
        # Where nothing is blank, the rows are collapsed as they come and put on the grid once.
        is_complete = grid.rows.size == len(features) and not np.isnan(features.values.sum())
        for values in features.values.T:
            found, of_row = _coded(values)
            if not is_complete:
                of_row = np.append(of_row, np.int32(len(found)))[carried_forward(values, grid)].ravel()
            codes.append(of_row)
            distinct.append(np.append(found, np.nan))
        profiles, index = collapse(np.array(codes).T)
        matrix = np.column_stack([found[column] for found, column in zip(distinct, profiles.T, strict=True)])
        index = index.astype(np.uint32)
        return cls(
            Features(features.columns, matrix),
            index.take(grid.rows) if is_complete else index.reshape(grid.rows.shape),
        )

    @property
    def complete(self) -> np.ndarray:
        """Per household, whether every covariate is known in some wave."""
        return ~np.isnan(self.features.values).any(1)[self.index[0]]

    def at_entry(self, start: np.ndarray) -> "Profiles":
        """For the first state: each household's profile in the wave in which it starts.

        A covariate of the wave stays at its first value, since it could not be told from the cohorts.
        """
        if not start.any():
            return Profiles(self.features, self.index[:1])
        values = self.features.values.copy()
        for column in values.T:
            if not any(np.ptp(column[wave]) for wave in self.index):
                column[:] = column[self.index[0, 0]]
        return Profiles(Features(self.features.columns, values), at_start(self.index, start))


def at_start(index: np.ndarray, start: np.ndarray) -> np.ndarray:
    """(1, households) of `index` (T, households). `start` is a wave for each, or one for all."""
    return np.take_along_axis(index, start[None], 0)


def _coded(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Values in rising order, NaN last, and each row's position among them."""
    low, high = values.min(), values.max()
    if max(-low, high) < _SMALL and ((whole := values.astype(np.int16)) == values).all():
        return np.arange(low, high + 1), whole - np.int16(low)
    found, positions = np.unique(values, return_inverse=True)
    return found, positions.astype(np.int32)


@dataclass(frozen=True)
class Predictors:
    """The covariates of one part of the chain."""

    encoder: Encoder
    features: Features
    index: np.ndarray
    """(waves that this part covers, households): rows of `features`."""

    @classmethod
    def learn(cls, features: Features, index: np.ndarray, units: np.ndarray) -> "Predictors":
        counts = np.bincount(index.ravel(), np.tile(units, len(index)), len(features))
        return cls(Encoder.learn(features, counts, reference=True, flags=False), features, index)

    def profiles(self, households: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The terms (Q, columns) and each household's column in each wave.

        They are a constant, the encoder's terms, and a dummy for each step or cohort after the first.
        `steps` has a row for each wave, and a column for each household or one for all.
        """
        count = int(steps.max()) + 1
        used, route = renumbered(steps * len(self.features) + self.index.take(households, 1))
        step, profile = np.divmod(used, len(self.features))
        terms = self.encoder.transform(self.features.take(profile)).T
        return np.vstack([np.ones(len(used)), terms, np.arange(1, count)[:, None] == step]), route


def orthonormal_basis(terms: np.ndarray, mass: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """B (kept, Q) such that B·terms is orthonormal under `mass`, and the first row is still the constant.

    The basis makes the search indifferent to the covariates' units. A term that earlier ones determine is
    left out; its row of the second array (Q, Q) marks it and the terms that it cannot be told from.
    """
    share = mass / mass.sum()
    mean = terms @ share
    centred = terms - mean[:, None]
    gram = centred * share @ centred.T
    spread = np.sqrt(np.diag(gram))
    basis, aliases = np.eye(1, len(terms)), np.zeros(gram.shape, bool)
    for term in range(1, len(terms)):
        row = np.eye(len(terms))[term] - gram[term] @ basis[1:].T @ basis[1:]
        if spread[term] <= 1e-12 * abs(mean[term]):
            aliases[term, term] = True
        elif (left := row @ gram @ row) <= _ALIASED * gram[term, term]:
            aliases[term] = np.abs(row) * spread > 1e-3 * spread[term]
        else:
            basis = np.vstack([basis, row / np.sqrt(left)])
    basis[1:, 0] = -basis[1:] @ mean
    return basis, aliases
