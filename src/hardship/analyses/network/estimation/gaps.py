"""Rows with gaps, shared out over the ways in which they could be complete (fractional imputation).

EM alternates between sharing out each row by its chances under a network with every edge, and refitting
that network. The row (1, ?, 0) might count for 0.3 as (1, 1, 0) and for 0.7 as (1, 0, 0). The estimating
equations are unbiased when items are missing at random (Kim 2011, "Parametric fractional imputation for
missing data analysis").
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from hardship.analyses.network.data.responses import Patterns
from hardship.analyses.network.estimation.field import Field
from hardship.analyses.network.estimation.gibbs import gibbs
from hardship.analyses.network.estimation.unpenalised import without_lasso
from hardship.analyses.network.lasso.path import ROUGH

# The network that fills gaps has every edge, so a normal prior with deviation 2 keeps it steady.
_RIDGE = 0.25
_LEAST_DRAWS, _DRAWS_A_ROW, _MOST_DRAWS, _MOST_CELLS = 32, 8, 4096, 60_000_000
_BURN_IN, _ROUNDS, _MOST_STEPS = 12, 4, 25


@dataclass(frozen=True)
class Completions:
    """Complete `patterns`, and `links` (given, complete): the log of each link's weight before the model's.

    That is 0 for a listed completion, and minus its exponent when it was drawn for a drawn one.
    """

    patterns: Patterns
    links: sparse.csr_array
    exact: bool

    @classmethod
    def of(cls, given: Patterns, draws: np.ndarray, field: Field, rng: np.random.Generator) -> "Completions":
        """A pattern gets all its completions if they are at most its `draws`, else that many drawn."""
        blank = given.values < 0
        gaps = blank.sum(axis=1)
        ways = 2.0 ** np.minimum(gaps, 30)
        while np.minimum(ways, draws).sum() * blank.shape[1] > _MOST_CELLS and draws.max() > 2:
            draws = np.maximum(draws / 2, 2)
        listed = ways <= draws
        sizes = np.minimum(ways, draws).astype(np.int64)
        ends = sizes.cumsum()
        origin = np.repeat(np.arange(len(given)), sizes)
        # The binary digits of a completion's number fill its pattern's gaps.
        number = (np.arange(ends[-1]) - (ends - sizes)[origin]) * listed[origin]
        values = given.values[origin]
        for column in values.T:
            rows = np.flatnonzero(column < 0)
            column[rows] = number[rows] & 1
            number[rows] >>= 1
        drawn = np.flatnonzero(~listed[origin])
        for rows in np.array_split(drawn, len(drawn) // 200_000 + 1) if len(drawn) else ():
            states, source = values[rows], origin[rows]
            tendencies = field.tendencies(given.profiles)[given.profile[source]]
            gibbs(states, tendencies, field.weights, _BURN_IN, rng, blank[source])
            values[rows] = states
        patterns, position = Patterns.of(values, given.profile[origin], given.profiles)
        prior = np.where(listed[origin], 0.0, -field.energy(patterns)[position])
        links = sparse.csr_array((prior, position, np.append(0, ends)), (len(given), len(patterns)))
        return cls(patterns, links, bool(listed.all()))

    def shares(self, field: Field) -> sparse.csr_array:
        """The chance (given, complete) of each completion; rows sum to one."""
        links = self.links
        odds, sizes = links.data + field.energy(self.patterns)[links.indices], np.diff(links.indptr)
        odds = np.exp(odds - np.maximum.reduceat(odds, links.indptr[:-1]).repeat(sizes))
        odds /= np.add.reduceat(odds, links.indptr[:-1]).repeat(sizes)
        return sparse.csr_array((odds, links.indices, links.indptr), links.shape)


@dataclass(frozen=True)
class Filling:
    """A sample's completions with the network that weighs them. `tickets` are fixed uniform draws that
    decide which light ones are kept."""

    completions: Completions
    field: Field
    tickets: np.ndarray

    @cached_property
    def shares(self) -> sparse.csr_array:
        return self.completions.shares(self.field)

    def filled(self, mass: np.ndarray, grain: float, steps: int = 0) -> np.ndarray:
        """The mass (…, completions) that the given patterns' `mass` becomes, after some EM steps of its own.

        A completion lighter than `grain` rows is raised to that or dropped, by lot and without bias: most
        are that light, and they would slow every fit.
        """
        field, own = self.field, self.field.coefficients
        filled = self._thinned(self.shares.T @ mass.T, grain)
        for _ in range(steps):
            field = self._refitted(filled, field)
            # Each completion's share moves with the change in its exponent.
            changes = (field.coefficients - own).reshape(-1, *own.shape)
            rise = np.column_stack([Field.of(change).energy(self.completions.patterns) for change in changes])
            rise = np.exp(rise).reshape(-1, *mass.shape[:-1])
            filled = self._thinned(rise * (self.shares.T @ (mass.T / (self.shares @ rise))), grain)
        return filled

    def _thinned(self, spread: np.ndarray, grain: float) -> np.ndarray:
        spread = np.ascontiguousarray(spread.T)
        return (spread > grain * self.tickets) * np.maximum(spread, grain)

    def _refitted(self, filled: np.ndarray, start: Field) -> Field:
        every_edge = ~np.eye(len(self.field.weights), dtype=bool)
        # The next step corrects what a rough fit leaves.
        return without_lasso(self.completions.patterns, filled, every_edge, _RIDGE, start, ROUGH)

    def improved(self, mass: np.ndarray, grain: float, steps: int, tolerance: float = 0.0) -> "Filling":
        """After some EM steps, or as soon as no weight moves by `tolerance`."""
        filling = self
        for _ in range(steps):
            field = self._refitted(filling.filled(mass, grain), filling.field)
            moved = np.abs(field.weights - filling.field.weights).max()
            filling = Filling(self.completions, field, self.tickets)
            if moved < tolerance:
                break
        return filling


def fill(
    given: Patterns, mass: np.ndarray, counts: np.ndarray, grain: float, rng: np.random.Generator
) -> Filling:
    """Run EM from independence. Drawn completions are drawn again as the network improves."""
    size = given.values.shape[1]
    ones, known = (np.einsum("i,ij->j", mass, cells) for cells in (given.values == 1, given.values >= 0))
    start = logit((ones + 0.5) / (known + 1))
    field = Field(start, np.zeros((size, size)), np.zeros((size, given.profiles.shape[1])))
    draws = np.clip(_DRAWS_A_ROW * counts, _LEAST_DRAWS, _MOST_DRAWS)
    for turn in range(_ROUNDS):
        completions = Completions.of(given, draws, field, rng)
        filling = Filling(completions, field, rng.random(len(completions.patterns)))
        is_last = completions.exact or turn == _ROUNDS - 1
        filling = filling.improved(mass, grain, _MOST_STEPS if is_last else 3, 2e-3)
        if is_last:
            break
        field = filling.field
    return filling


def chances(field: Field, given: Patterns, shares: sparse.csr_array, complete: Patterns) -> np.ndarray:
    """Each item's chance (m, p) given the pattern's other known answers, never its own.

    For a gap that is the mean of P(x_j = 1 | rest) over the completions. For a known answer,
    P(x_j | others known) = 1 / mean(1 / P(x_j | rest)), which undoes the completions' knowledge of it.
    """
    log_odds = np.clip(field.log_odds(complete), -35, 35)
    against = shares @ np.exp(np.where(complete.values == 1, -log_odds, log_odds))
    known = np.where(given.values == 1, 1, against) / (1 + against)
    return np.where(given.values < 0, shares @ expit(log_odds), known)
