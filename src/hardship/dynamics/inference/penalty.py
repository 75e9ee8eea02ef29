"""The slides' Eq. 4: shifts in the items' logits under a group penalty and two fused ones.

An item with C answers is C − 1 yes/no steps ("worse than c, given at least c"), whose likelihoods
separate. Step r in group g, wave t and state k has the logit base[r, k] + η[r, 0, t, k] + η[r, g, t, k]:
dummy 0 belongs to the waves, and the others to the groups, against the reference group 0. The penalty is

    λ1·Σ ‖η[r, d]‖ + λ2·Σ ‖differences between states in η[r, d, t]‖ + λ3·Σ ‖the same between waves‖,

with each dummy's terms scaled by its score's design error. It is minimised by EM, with ADMM in the M-step.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from hardship.compute.progress import advance
from hardship.dynamics.fitting.histories import joined
from hardship.dynamics.inference.invariance import Invariance
from hardship.dynamics.reading.panel import Panel

_RATIOS = ((2.0, 2.0), (0.5, 2.0), (0.15, 1.0))
"""λ2 and λ3 over λ1, where 1 makes them equally strong against noise."""
_STRENGTHS, _WEAKEST = 9, 1.0
_MOST_ROUNDS, _INNER_ROUNDS = 400, 4
_AT_REST = 3e-3
_AXES = ((2, 3), (3,), (2,))
_PRIOR = 0.1
_BEYOND_DOUBT, _MOST_PRUNED = 4, 30


@dataclass(frozen=True)
class State:
    chain: np.ndarray
    base: np.ndarray
    """(steps, 1, 1, K)."""
    shifts: np.ndarray
    """(steps, dummies, waves, K)."""
    duals: np.ndarray
    """(3, *shifts.shape), one for each penalty."""
    zeros: tuple[np.ndarray, ...]
    """Where each penalty's norm is 0: no shift; the same in all states; the same in all waves."""
    loglik: float
    converged: bool

    @property
    def logits(self) -> np.ndarray:
        logits = self.base + self.shifts
        logits[:, 1:] += self.shifts[:, :1]
        return logits

    @property
    def structure(self) -> bytes:
        return b"".join((zero | self.zeros[0]).tobytes() for zero in self.zeros)

    @property
    def parameters(self) -> np.ndarray:
        """(steps, dummies): the free shifts. Fused waves and fused states cross, and so merge."""
        waves, states = self.shifts.shape[2:]
        rows, columns = self.zeros[1].sum((2, 3)), self.zeros[2].sum((2, 3))
        free = (waves - rows) * (states - columns) + np.where(rows * columns > 0, 1, rows + columns)
        free[:, 0] -= np.where(rows[:, 0] > 0, 1, states)
        return free * ~self.zeros[0][:, :, 0, 0]


@dataclass(frozen=True)
class Candidate:
    strengths: tuple[float, float, float]
    refit: State
    """Without a penalty, but with the zeros that the penalty found."""
    bic: float


class Shifts:
    """The penalised model of one panel."""

    def __init__(self, panel: Panel, invariance: Invariance) -> None:
        self.null, self.apart = invariance.null, invariance.null.sample.answers.apart
        self.waves = np.flatnonzero(panel.waves.observed)
        self.answer, self.item = np.nonzero(np.arange(1, panel.categories.max())[:, None] < panel.categories)
        sizes = (
            np.ones(1)
            if panel.group is None
            else np.bincount(panel.group, panel.design.units, len(panel.groups))
        )
        self.groups = np.argsort(-sizes, kind="stable")
        self.shape = (
            self.null.states,
            panel.categories.max(),
            len(sizes),
            len(panel.waves),
            len(panel.items),
        )
        by_group, by_wave = np.split(invariance.design_effects, [len(sizes)])
        of_waves = np.ma.masked_invalid(by_wave).mean(0).filled(np.nan)
        effects = np.vstack([of_waves, by_group[self.groups[1:]]]).T[self.item]
        self.barred = np.isnan(effects)
        self.effects = np.where(self.barred | panel.design.is_simple, 1, effects)
        self.log_n = np.log(self.null.sample.units)

        chain = self.null.point.lookups[0]
        worse, trials = self._binomials(self.null.point.shown)
        self.overall = (worse.sum((1, 2, 3), keepdims=True) + 0.5) / (
            trials.sum((1, 2, 3), keepdims=True) + 1
        )
        chance = (worse.sum((1, 2), keepdims=True) + _PRIOR * self.overall) / (
            trials.sum((1, 2), keepdims=True) + _PRIOR
        )
        information, gradient = trials * chance * (1 - chance), worse - trials * chance
        information[:, 0], gradient[:, 0] = information.sum(1), gradient.sum(1)
        self.information = information
        self.rho = information.mean((2, 3), keepdims=True) / 6 + 1e-6
        self.noise = np.sqrt(information.mean((2, 3), keepdims=True) * self.effects[:, :, None, None]) + 1e-9
        self.strongest = float(
            (np.sqrt((gradient**2).mean((2, 3))) / self.noise[:, :, 0, 0])[~self.barred].max(initial=0)
        )
        zeros = tuple(np.ones_like(worse.sum(axes, keepdims=True), bool) for axes in _AXES)
        self.start = State(
            chain,
            special.logit(chance),
            np.zeros(worse.shape),
            np.zeros((3, *worse.shape)),
            zeros,
            self.null.loglik,
            True,
        )

    def _binomials(self, shown: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Expected successes and trials, (steps, groups, waves, K)."""
        counts = self.apart.tally(shown, self.shape[1]).reshape(self.shape)
        at_least = (
            counts[:, ::-1]
            .cumsum(1)[:, ::-1]
            .transpose(1, 4, 2, 3, 0)[:, :, self.groups][:, :, :, self.waves]
        )
        return at_least[self.answer + 1, self.item], at_least[self.answer, self.item]

    def _emission(self, logits: np.ndarray) -> np.ndarray:
        states, categories, groups, waves, items = self.shape
        onward = np.zeros((categories, items, groups, waves, states))
        onward[self.answer[:, None, None], self.item[:, None, None], self.groups[:, None], self.waves] = (
            special.expit(logits)
        )
        response = 1 - onward
        response[1:] *= onward[:-1].cumprod(0)
        return self.apart.emission(response.transpose(4, 0, 2, 3, 1).reshape(states, categories, -1))

    def _maximised(
        self, state: State, worse: np.ndarray, trials: np.ndarray, limits: list[np.ndarray]
    ) -> tuple[State, float]:
        """A few ADMM rounds on the quadratic approximation, and how far the state still is from rest."""
        # A trace of the item's overall rate keeps the logits of empty cells finite.
        prior = _PRIOR / trials[0, :, :, 0].size
        logits, worse, trials = state.logits, worse + prior * self.overall, trials + prior
        chance = special.expit(logits)
        gradient = worse - trials * chance
        weight = np.maximum(trials * chance * (1 - chance), np.abs(gradient)) + 1e-12
        target, pull = logits + gradient / weight, 3 * self.rho
        shifts, duals = state.shifts, state.duals.copy()
        # With the shifts drawn to their copies, eliminate the groups' shifts, then the waves'.
        through = weight * pull / (weight + pull)
        through[:, 0] = weight[:, 0]
        total = through.sum(1, keepdims=True)
        over_waves = total * pull[:, :1] / (total + pull[:, :1])
        for _ in range(_INNER_ROUNDS):
            copies, zeros = _shrunk(shifts + duals, limits)
            duals += shifts - copies
            near = (copies - duals).mean(0)
            mean = (
                (through * target).sum(1, keepdims=True) - (through * near)[:, 1:].sum(1, keepdims=True)
            ) / total
            base = (over_waves * (mean - near[:, :1])).sum(2, keepdims=True) / over_waves.sum(
                2, keepdims=True
            )
            of_waves = (total * (mean - base) + pull[:, :1] * near[:, :1]) / (total + pull[:, :1])
            shifts = (weight * (target - base - of_waves) + pull * near) / (weight + pull)
            shifts[:, :1] = of_waves
        state = replace(state, base=base, shifts=shifts, duals=duals, zeros=zeros)
        return state, float(
            (weight * (state.logits - logits) ** 2).sum() + (self.rho * (shifts - copies) ** 2).sum()
        )

    def _fitted(self, state: State, limits: list[np.ndarray]) -> State:
        histories, first = self.null.sample.histories, self.null.sample.initial.columns
        for _ in range(_MOST_ROUNDS):
            loglik, moves, shown = histories.expect(state.chain, self._emission(state.logits))
            chain = joined(*(_shares(part) for part in (moves[:1, :, :first], moves[:, :, first:])))
            state, unrest = self._maximised(state, *self._binomials(shown), limits)
            at_rest = max(unrest, abs(loglik - state.loglik)) < _AT_REST
            state = replace(state, chain=chain, loglik=loglik, converged=at_rest)
            if at_rest:
                break
        return state

    def penalised(self, state: State, strengths: tuple[float, float, float]) -> State:
        waves, states = state.shifts.shape[2:]
        sizes = np.sqrt([waves * states, states, waves])
        limits = [
            strength * size * self.noise / self.rho for strength, size in zip(strengths, sizes, strict=True)
        ]
        limits[0][self.barred] = np.inf
        return self._fitted(state, limits)

    def refitted(self, state: State) -> State:
        limits = [np.where(zero, np.inf, -1.0) for zero in state.zeros]
        return replace(self._fitted(state, limits), zeros=state.zeros)

    def bic(self, state: State) -> float:
        """Less that of the model without shifts. Each shift counts at its own design effect."""
        return float(
            -2 * (state.loglik - self.null.loglik) + self.log_n * (state.parameters * self.effects).sum()
        )

    def path(self) -> list[Candidate]:
        """The model without shifts, then each distinct set of zeros on three paths from strong to weak."""
        found = [Candidate((self.strongest, 0.0, 0.0), self.start, 0.0)]
        known = {self.start.structure: 0.0}
        grid = np.geomspace(self.strongest, _WEAKEST, _STRENGTHS + 1)[1:] if self.strongest > _WEAKEST else ()
        for number, (across_states, across_waves) in enumerate(_RATIOS):
            advance("Choosing the penalty", number, len(_RATIOS))
            state, best = self.start, 0.0
            for strength in grid:
                strengths = (float(strength), strength * across_states, strength * across_waves)
                state = self.penalised(state, strengths)
                key = state.structure
                if key not in known:
                    refit = self.refitted(state)
                    known[key] = self.bic(refit)
                    found += [Candidate(strengths, refit, known[key])] * refit.converged
                best = min(best, known[key])
                if known[key] > best + 10 * self.log_n * self.effects.max():
                    break
        advance("Choosing the penalty", 1, 1)
        return found + self._pruned(min(found, key=lambda candidate: candidate.bic))

    def _pruned(self, best: Candidate) -> list[Candidate]:
        """A true shift is shrunk, and others enter to make up for it. Drop those that BIC can spare."""
        state = best.refit
        worth = (self.information * state.shifts**2).sum((2, 3)) / (
            self.log_n * self.effects * state.parameters + 1e-9
        )
        doubtful = np.argwhere((state.parameters > 0) & (worth < _BEYOND_DOUBT))
        found = [best]
        for step, dummy in sorted(doubtful.tolist(), key=lambda block: worth[tuple(block)])[:_MOST_PRUNED]:
            state = found[-1].refit
            dropped = state.zeros[0].copy()
            dropped[step, dummy] = True
            refit = self.refitted(replace(state, zeros=(dropped, *state.zeros[1:])))
            if refit.converged and self.bic(refit) < found[-1].bic:
                found.append(Candidate(best.strengths, refit, self.bic(refit)))
        return found[1:]


def _shares(counts: np.ndarray) -> np.ndarray:
    return (counts + 1e-12) / (counts + 1e-12).sum(1, keepdims=True)


def _shrunk(points: np.ndarray, limits: list[np.ndarray]) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
    """Each penalty's proximal map: a norm is cut by its limit, and to exactly 0 if below it."""
    copies, zeros = np.empty_like(points), []
    for number, (point, limit, axes) in enumerate(zip(points, limits, _AXES, strict=True)):
        centre = point.mean(axes, keepdims=True) if number else 0
        offset = point - centre
        norm = np.sqrt((offset * offset).sum(axes, keepdims=True))
        zeros.append(norm <= limit)
        copies[number] = centre + offset * (np.maximum(norm - np.maximum(limit, 0), 0) / (norm + 1e-300))
    return copies, tuple(zeros)
