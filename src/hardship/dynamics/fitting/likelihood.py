"""The weighted log-likelihood of the slides' Eq. 1, with its gradient and each history's score."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from hardship.dynamics.fitting.blocks import Block, Shares, residuals
from hardship.dynamics.fitting.histories import Histories, joined
from hardship.dynamics.fitting.kernels import emissions, tally_answers


@dataclass(frozen=True)
class Answers:
    """The distinct answer patterns, and the column of the response table that each answer uses."""

    patterns: np.ndarray
    """(R, J), int8, with −1 for no answer."""
    context: np.ndarray
    """(R,): the group and wave of each pattern, where those may answer differently."""
    slots: np.ndarray
    """(contexts, J)."""

    @classmethod
    def invariant(cls, patterns: np.ndarray) -> "Answers":
        return cls(
            patterns, np.zeros(len(patterns), np.uint32), np.arange(patterns.shape[1], dtype=np.uint32)[None]
        )

    def emission(self, response: np.ndarray) -> np.ndarray:
        return emissions(self.patterns, self.context, self.slots, np.ascontiguousarray(response))

    def tally(self, shown: np.ndarray, categories: int) -> np.ndarray:
        """Counts by answer (K, C, slots) from counts by pattern (K, R)."""
        counts = np.zeros((len(shown), categories, self.slots.max() + 1))
        tally_answers(self.patterns, self.context, self.slots, shown, counts)
        return counts

    def block(self, states: int, categories: np.ndarray) -> Shares:
        sizes = np.empty(self.slots.max() + 1)
        sizes[self.slots] = categories
        possible = np.arange(categories.max())[:, None] < sizes
        return Shares(np.repeat(possible[None].astype(float), states, 0))


@dataclass(frozen=True)
class Point:
    """The model at one parameter vector. Lists run over initial, transition and response."""

    theta: np.ndarray
    loglik: float
    tables: list[np.ndarray]
    counts: list[np.ndarray]
    shown: np.ndarray
    """(K, R): expected counts by answer pattern."""
    gradient: np.ndarray


def flat(parts: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([part.ravel() for part in parts])


@dataclass(frozen=True)
class Likelihood:
    histories: Histories
    answers: Answers
    initial: Block
    transition: Block
    response: Shares

    @property
    def blocks(self) -> tuple[Block, Block, Block]:
        return self.initial, self.transition, self.response

    @property
    def states(self) -> int:
        return self.response.shape[0]

    @property
    def parameters(self) -> int:
        return sum(block.parameters for block in self.blocks)

    @cached_property
    def _spans(self) -> list[tuple[int, int]]:
        return list(pairwise(accumulate((block.possible.size for block in self.blocks), initial=0)))

    def split(self, theta: np.ndarray) -> list[np.ndarray]:
        """Views of each block's part. Further axes of `theta` stay."""
        spans = zip(self.blocks, self._spans, strict=True)
        return [theta[first:end].reshape(block.shape + theta.shape[1:]) for block, (first, end) in spans]

    def tables(self, theta: np.ndarray) -> list[np.ndarray]:
        return [block.table(part) for block, part in zip(self.blocks, self.split(theta), strict=True)]

    def lookups(self, tables: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The chain and the emissions, which `Histories` takes."""
        return joined(tables[0], tables[1]), self.answers.emission(tables[2])

    def at(self, theta: np.ndarray) -> Point:
        tables = self.tables(theta)
        loglik, moves, shown = self.histories.expect(*self.lookups(tables))
        first = tables[0].shape[2]
        counts = [moves[:1, :, :first], moves[:, :, first:], self.answers.tally(shown, tables[2].shape[1])]
        parts = zip(self.blocks, self.split(theta), tables, counts, strict=True)
        gradient = [block.gradient(part, residuals(table, count)) for block, part, table, count in parts]
        return Point(theta, loglik, tables, counts, shown, flat(gradient))

    def fitted_to(self, counts: list[np.ndarray]) -> np.ndarray:
        """The M-step of EM, without covariates."""
        return flat([block.fitted_to(count) for block, count in zip(self.blocks, counts, strict=True)])

    def curvature(self, point: Point) -> np.ndarray:
        """The diagonal of the complete-data information: gradient over curvature is about one EM step."""
        parts = zip(self.blocks, self.split(point.theta), point.tables, point.counts, strict=True)
        return flat([block.curvature(*part) for block, *part in parts])

    def free(self, theta: np.ndarray) -> np.ndarray:
        """The positions in `theta` of a full set of independent parameters."""
        parts = zip(self.blocks, self.split(theta), strict=True)
        return np.flatnonzero(flat([block.free(part) for block, part in parts]))

    def reordered(self, theta: np.ndarray, order: np.ndarray) -> np.ndarray:
        """The same model with its states in another order."""
        initial, transition, response = self.split(theta)
        parts = initial[:, order], transition[order][:, order], response[order]
        return flat([block.normalised(part) for block, part in zip(self.blocks, parts, strict=True)])

    def answer_residuals(
        self, response: np.ndarray, seen: np.ndarray, item: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """For n patterns: an item's answer less its probability in each state (K, C, n), and its slot."""
        answer = self.answers.patterns[seen, item]
        slots = self.answers.slots[self.answers.context[seen], item]
        given = np.arange(response.shape[1])[:, None] == answer
        return given - response.take(slots, 2) * (answer >= 0), slots

    def scores(self, point: Point, histories: Histories, pairs: np.ndarray) -> np.ndarray:
        """(len(theta), n): the gradient of each history's own log-likelihood, by Fisher's identity."""
        scores = np.zeros((len(point.theta), len(histories)))
        initial, transition, response = self.split(scores)
        theta, tables = self.split(point.theta), point.tables
        for t, (route, seen) in enumerate(zip(histories.route, histories.seen, strict=True)):
            if t == 0:
                residual = residuals(tables[0].take(route, 2), pairs[0, :1])
                self.initial.add_scores(initial, theta[0], residual, route)
            else:
                columns = route - tables[0].shape[2]
                residual = residuals(tables[1].take(columns, 2), pairs[t])
                self.transition.add_scores(transition, theta[1], residual, columns)
            posterior = pairs[t].sum(0)[:, None]
            for item in range(self.answers.patterns.shape[1]):
                residual, slots = self.answer_residuals(tables[2], seen, item)
                self.response.add_scores(response, theta[2], residual * posterior, slots)
        return scores
