"""Multiple imputation of blank answers from a latent class model (Vermunt et al. 2008).

A class is a threshold on a score, so an averaged blank would pull people from both ends to the middle. Each
pattern with blanks is therefore drawn several times over, and its weight is shared between those completions.

The model is a mixture of *types*, within each of which the answers are independent. Enough types can mimic a
continuous level of hardship, several dimensions, or two questions that overlap. Blanks are taken to be
missing at random, given the answers that the person did give.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hardship.compute.patterns import renumbered

_LEAST_TYPES, _MOST_TYPES = 3, 12
_ROUNDS = 100
_MOST_FITTED = 10_000
_BLOCK, _MARKED = 20_000, 4000
"""Patterns that are drawn at once, and the fewer whose marks stay in the cache."""


@dataclass(frozen=True)
class _Answers:
    """The answers given to one indicator, in up to seven levels: 0, and the sixths of the other degrees."""

    values: np.ndarray
    """Distinct, and rising."""
    below: np.ndarray
    """The weighted share of answers under each value, and then 1."""
    cuts: np.ndarray
    """The highest degree of each level but the last."""

    @classmethod
    def of(cls, degrees: np.ndarray, is_graded: bool, mass: np.ndarray) -> "_Answers":
        if is_graded:
            # Floats from zero up order as their bits do.
            bits, place = renumbered(degrees.view(np.int32))
            values = bits.astype(np.int32).view(np.float32)
            totals = np.bincount(place, mass) * (values <= 1)
        else:
            values = np.arange(2, dtype=np.float32)
            totals = np.array([mass @ (degrees == 0), mass @ (degrees == 1)])
        values, below = values[totals > 0], np.append(0, totals[totals > 0].cumsum())
        below /= below[-1]
        none = below[1] * (values[0] == 0)
        sixths = values[below[1:-1].searchsorted(none + (1 - none) * np.arange(1, 6) / 6 - 1e-9)]
        cuts = np.unique(np.append(sixths, np.float32(0)))
        return cls(values, below, cuts[(cuts >= values[0]) & (cuts < values[-1])])

    @cached_property
    def edges(self) -> np.ndarray:
        """The share of answers under each level, and then 1."""
        return np.concatenate([[0], self.below[self.values.searchsorted(self.cuts, "right")], [1]])

    def marks(self, degrees: np.ndarray) -> np.ndarray:
        """Boolean (levels, patterns); a blank is at no level."""
        marks = degrees <= np.append(self.cuts, np.float32(1))[:, None]
        marks[1:] &= ~marks[:-1]
        return marks

    def quantile(self, level: np.ndarray, share: np.ndarray) -> np.ndarray:
        """The answer that lies at `share`, from 0 to 1, of the way through those in its level."""
        edges = self.edges
        place = edges[level] + share.clip(1e-6, 1 - 1e-6) * np.diff(edges)[level]
        return self.values[self.below[1:-1].searchsorted(place)]


def _marks(answers: list[_Answers], degrees: np.ndarray) -> np.ndarray:
    return np.vstack([each.marks(row) for each, row in zip(answers, degrees, strict=True)]).astype(float)


def _posterior(shares: np.ndarray, chances: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """P(type | the answers given), as (types, patterns)."""
    logs = np.log(chances).T @ marks + np.log(shares)[:, None]
    odds = np.exp(logs - logs.max(axis=0))
    return odds / odds.sum(axis=0)


@dataclass(frozen=True)
class Imputation:
    answers: list[_Answers]
    shares: np.ndarray
    """Of the types."""
    chances: np.ndarray
    """P(level | type), as (the levels of all indicators, types)."""

    @classmethod
    def fit(
        cls, degrees: np.ndarray, graded: np.ndarray, mass: np.ndarray, rng: np.random.Generator
    ) -> "Imputation":
        """By EM, from float32 `degrees` (indicators, patterns) in which a blank is 2."""
        answers = [_Answers.of(row, is_graded, mass) for row, is_graded in zip(degrees, graded, strict=True)]
        types = int(np.clip(np.sqrt(round(mass.sum())) / 4, _LEAST_TYPES, _MOST_TYPES))
        if len(mass) > _MOST_FITTED:
            step = mass.sum() / _MOST_FITTED
            drawn = mass.cumsum().searchsorted((np.arange(_MOST_FITTED) + rng.random()) * step)
            kept, times = np.unique(drawn, return_counts=True)
            degrees, mass = degrees[:, kept], times * step
        marks, sizes = _marks(answers, degrees), [len(each.cuts) + 1 for each in answers]
        # Each type has one imagined person with the answers of everyone, so that nothing is impossible.
        prior = np.concatenate([np.diff(each.edges) for each in answers])[:, None] + 1e-12
        # The types start out ordered from the least deprived to the most, each with a random leaning.
        given = degrees <= 1
        level = (degrees * given).sum(axis=0, dtype=float) / np.maximum(given.sum(axis=0), 1)
        rank = mid_ranks(level, mass)
        logs = -2 * (types * rank - np.arange(0.5, types)[:, None]) ** 2 / types
        logs += rng.normal(0, 2 / np.sqrt(len(answers)), (types, len(marks))) @ marks
        posterior = np.exp(logs) / np.exp(logs).sum(axis=0)
        for _ in range(_ROUNDS):
            weights = posterior * mass
            counts = marks @ weights.T + prior
            chances = counts / np.add.reduceat(counts, np.cumsum([0, *sizes[:-1]])).repeat(sizes, axis=0)
            shares = (weights.sum(axis=1) + 1) / (mass.sum() + types)
            posterior = _posterior(shares, chances, marks)
        return cls(answers, shares, chances)

    def draw(
        self, degrees: np.ndarray, patterns: np.ndarray, times: int, rng: np.random.Generator
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """In pieces: an indicator, the places in `patterns` where it is blank, and answers (places, times).

        Blanks are drawn in turn, each given the answers and the earlier draws. The random numbers are a Latin
        hypercube: of 64 completions, a lone blank with a chance of 0.25 is a yes in exactly 16.
        """
        tables = np.split(self.chances, np.cumsum([len(each.cuts) + 1 for each in self.answers[:-1]]))
        for start in range(0, len(patterns), _BLOCK):
            block = degrees.take(patterns[start : start + _BLOCK], axis=1)
            pieces = np.split(block, range(_MARKED, block.shape[1], _MARKED), axis=1)
            known = np.hstack(
                [_posterior(self.shares, self.chances, _marks(self.answers, p)) for p in pieces]
            )
            posterior = np.repeat(known.T[:, None], times, axis=1)
            for j, (answers, table) in enumerate(zip(self.answers, tables, strict=True)):
                blank = np.flatnonzero(block[j] > 1)
                strata = rng.permuted(np.tile(np.arange(times), (len(blank), 1)), axis=1)
                luck = (strata + rng.random((len(blank), 1))) / times
                before = posterior[blank]
                level = (before @ table[:-1].cumsum(axis=0).T <= luck[:, :, None]).sum(axis=2)
                after = before * table[level]
                posterior[blank] = after / after.sum(axis=2, keepdims=True)
                yield j, start + blank, answers.quantile(level, rng.random(level.shape))


def mid_ranks(scores: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """The share of the mass with a lower score, plus half that with the same."""
    # Single precision makes sums that differ in their last bits equal.
    level = np.unique(scores.astype(np.float32), return_inverse=True)[1]
    shares = np.bincount(level, mass) / mass.sum()
    return (shares.cumsum() - shares / 2)[level]
