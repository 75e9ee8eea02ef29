"""The weighted log-likelihood of the slides' Eq. 1, with its gradient and each history's score."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from hardship.analyses.dynamics.fitting.blocks import Block, Probabilities, residuals
from hardship.analyses.dynamics.fitting.bundles import Bundles
from hardship.analyses.dynamics.fitting.histories import Histories, indices, joined
from hardship.analyses.dynamics.fitting.kernels import emissions, tally_answers
from hardship.compute.patterns import renumbered


@dataclass(frozen=True)
class Answers:
    """The distinct answer patterns, and the column of the response table that each answer uses."""

    patterns: np.ndarray
    """(R, J), int8, with −1 for no answer."""
    context: np.ndarray
    """(R,): the group and wave of each pattern, where those may answer differently."""
    slots: np.ndarray
    """(contexts, B)."""
    bundles: Bundles

    @classmethod
    def invariant(cls, patterns: np.ndarray, bundles: Bundles) -> "Answers":
        slots = np.arange(len(bundles), dtype=np.uint32)[None]
        return cls(patterns, np.zeros(len(patterns), np.uint32), slots, bundles)

    @cached_property
    def _codes(self) -> np.ndarray:
        return self.bundles.codes(self.patterns)

    @cached_property
    def _covers(self) -> np.ndarray | None:
        """`Bundles.covers` by slot, if any bundle is answered in part."""
        if not (self.bundles.joint and (self._codes >= self.bundles.sizes).any()):
            return None
        bundle = np.zeros(self.slots.max() + 1, np.intp)
        bundle[self.slots] = np.arange(len(self.bundles))
        return self.bundles.covers[:, :, bundle]

    def _by_code(self, response: np.ndarray) -> np.ndarray:
        """P(code | state): a bundle that is answered in part has the sum over its completions."""
        if self._covers is None:
            return response
        return np.einsum("ecs,kcs->kes", self._covers, response) + 1e-300

    @cached_property
    def answered(self) -> np.ndarray:
        """Per pattern, whether it has any answer."""
        return self.patterns.max(1) >= 0

    @cached_property
    def apart(self) -> "Answers":
        """The same patterns, with a column for every item in every context."""
        return replace(self, slots=indices(np.arange(self.slots.size).reshape(self.slots.shape)))

    def emission(self, response: np.ndarray) -> np.ndarray:
        chances = self._by_code(response)
        padded = np.ones((len(chances), 1 + chances.shape[1], chances.shape[2]))
        padded[:, 1:], emission = chances, np.empty((len(chances), len(self.patterns)))
        emissions(self._codes, self.context, self.slots, padded, emission)
        return emission

    def tally(self, shown: np.ndarray, response: np.ndarray) -> np.ndarray:
        """Counts by answer (K, C, slots) from counts by pattern (K, R).

        A part of an answer is shared among its completions in proportion to `response`.
        """
        chances = self._by_code(response)
        counts = np.zeros((len(shown), 1 + chances.shape[1], chances.shape[2]))
        tally_answers(self._codes, self.context, self.slots, shown, counts)
        if self._covers is None:
            return counts[:, 1:]
        return response * np.einsum("ecs,kes->kcs", self._covers, counts[:, 1:] / chances)

    def residuals(self, response: np.ndarray, seen: np.ndarray, posterior: np.ndarray) -> np.ndarray:
        """(K, C, B, n): each answer less its chance, times the `posterior` (K, n), in one context."""
        answers = np.ascontiguousarray(self._codes[seen].T)
        chances = response[:, :, self.slots[self.context[seen[0]]], None]
        if self._covers is None:
            given = np.arange(response.shape[1], dtype=np.int8)[:, None, None] == answers
        else:
            allowed = chances * self.bundles.covers.transpose(1, 2, 0)
            allowed /= allowed.sum(1, keepdims=True) + 1e-300
            given = allowed[:, :, np.arange(len(answers))[:, None], answers] * (answers >= 0)
        residual = chances * (answers >= 0)
        np.subtract(given, residual, out=residual)
        residual *= posterior[:, None, None]
        return residual

    def block(self, states: int) -> Probabilities:
        sizes = np.empty(self.slots.max() + 1)
        sizes[self.slots] = self.bundles.sizes
        possible = np.arange(self.bundles.sizes.max())[:, None] < sizes
        return Probabilities(np.repeat(possible[None].astype(float), states, 0))


@dataclass(frozen=True)
class Point:
    """The model at one parameter vector. Lists run over initial, transition and response."""

    theta: np.ndarray
    loglik: float
    tables: list[np.ndarray]
    lookups: tuple[np.ndarray, np.ndarray]
    """The chain and the emissions, which `Histories` takes."""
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
    response: Probabilities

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

    def at(self, theta: np.ndarray) -> Point:
        tables = self.tables(theta)
        lookups = joined(tables[0], tables[1]), self.answers.emission(tables[2])
        loglik, moves, shown = self.histories.expect(*lookups)
        first = tables[0].shape[2]
        starting = moves[:, :, :first].sum(0, keepdims=True)
        counts = [starting, moves[:, :, first:], self.answers.tally(shown, tables[2])]
        parts = zip(self.blocks, self.split(theta), tables, counts, strict=True)
        gradient = [block.gradient(part, residuals(table, count)) for block, part, table, count in parts]
        return Point(theta, loglik, tables, lookups, counts, shown, flat(gradient))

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

    def restricted(self, histories: Histories) -> tuple["Likelihood", np.ndarray]:
        """The likelihood of some histories, without the columns and patterns that they do not use.

        The array says where its parameters stand among this one's.
        """
        columns, route = renumbered(histories.route)
        patterns, seen = renumbered(histories.seen)
        contexts, context = renumbered(self.answers.context[patterns])
        slots, slot = renumbered(self.answers.slots[contexts])
        first = self.initial.columns
        places = self.split(np.arange(self._spans[-1][1]))
        initial, of_initial = self.initial.restricted(columns[columns < first], places[0])
        transition, of_transition = self.transition.restricted(columns[columns >= first] - first, places[1])
        response, of_response = self.response.restricted(slots, places[2])
        answers = Answers(
            self.answers.patterns[patterns], indices(context), indices(slot), self.answers.bundles
        )
        histories = replace(histories, route=indices(route), seen=indices(seen))
        positions = flat([of_initial, of_transition, of_response])
        return Likelihood(histories, answers, initial, transition, response), positions

    def scores(self, point: Point, histories: Histories, pairs: np.ndarray) -> np.ndarray:
        """(len(theta), n): the gradient of each history's own log-likelihood, by Fisher's identity.

        The histories must be of one group.
        """
        scores = np.zeros((len(point.theta), len(histories)))
        initial, transition, response = self.split(scores)
        theta, tables = self.split(point.theta), point.tables
        for t, (route, seen) in enumerate(zip(histories.route, histories.seen, strict=True)):
            # Before a household's first answer its posterior is its prior, which adds nothing.
            is_starting, first = route < self.initial.columns, self.initial.columns
            if is_starting.any():
                columns = route * is_starting
                residual = residuals(tables[0].take(columns, 2), pairs[t].sum(0)[None] * is_starting)
                self.initial.add_scores(initial, theta[0], residual, columns)
            if not is_starting.all():
                columns = np.maximum(route, first) - first
                residual = residuals(tables[1].take(columns, 2), pairs[t] * ~is_starting)
                self.transition.add_scores(transition, theta[1], residual, columns)
            slots = self.answers.slots[self.answers.context[seen[0]]]
            # Where no item is set apart by wave, every column is used, and adding in place is quicker.
            used = slots if len(slots) < response.shape[2] else slice(None)
            response[:, :, used] += self.answers.residuals(tables[2], seen, pairs[t].sum(0))
        response *= self.response.slopes(theta[2])[..., None]
        return scores
