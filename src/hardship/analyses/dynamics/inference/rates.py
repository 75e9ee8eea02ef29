"""Shares in each state, flows between waves and spells, as averages of the households' posteriors.

At the maximum these equal the model's own probabilities where it leaves them free. Where it does not, as
for the share that is never deprived, they follow the data rather than the Markov assumption.

Every rate is a ratio of sums of a history's features: its states in each interview, its moves between
consecutive interviews, its moves in the single steps of uneven waves, and its spells.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from hardship.analyses.dynamics.fitting.estimate import GroupFit
from hardship.analyses.dynamics.fitting.histories import Histories
from hardship.analyses.dynamics.fitting.likelihood import Likelihood, Point
from hardship.analyses.dynamics.inference.sandwich import Inference
from hardship.analyses.dynamics.reading.panel import Domain, Panel
from hardship.analyses.dynamics.reading.waves import PER_STEP, Waves
from hardship.sample.groups import ALL
from hardship.survey import proportion_interval

SPELLS = ("never", "sometimes", "persistent")
# The derivative of a rate need not be exact, and its cost should not grow with the panel.
_HISTORY_WAVES_FOR_SLOPES = 80_000
_LABELS = dict.fromkeys(["measure", "wave", "from_wave"], pl.String) | dict.fromkeys(
    ["from_state", "state", "steps"], pl.Int64
)


@dataclass(frozen=True)
class Ratios:
    labels: pl.DataFrame
    above: sparse.csr_array
    """(rates, features): what each numerator adds up."""
    below: sparse.csr_array


@dataclass(frozen=True)
class RateDefinitions:
    """What the rates mean. As `Sums`, it gives each group's features columns of their own."""

    waves: Waves
    transitions: str
    deprived: np.ndarray
    """Per state."""
    persistent: int
    spell_waves: np.ndarray

    @cached_property
    def interviews(self) -> np.ndarray:
        return np.flatnonzero(self.waves.observed)

    @property
    def is_uneven(self) -> bool:
        return len(self.interviews) < len(self.waves)

    @property
    def averaged(self) -> slice:
        """The moves between interviews that make the overall entry and exit: none past the `spell_waves`."""
        return slice(np.flatnonzero(self.spell_waves[self.interviews])[-1])

    @cached_property
    def cells(self) -> list[np.ndarray]:
        """The features' numbers: states (I, K), moves and single steps (I − 1 or 0, K, K), spells."""
        count, states = len(self.interviews), len(self.deprived)
        moves = [(length, states, states) for length in (count - 1, (count - 1) * self.is_uneven)]
        shapes = [(count, states), *moves, (len(SPELLS),)]
        ends = np.cumsum([0, *map(np.prod, shapes)])
        return [np.arange(*span).reshape(shape) for span, shape in zip(pairwise(ends), shapes, strict=True)]

    @property
    def width(self) -> int:
        return int(self.cells[-1][-1]) + 1

    @property
    def work(self) -> int:
        """The numbers that `features` holds for each history."""
        return self.width + len(self.waves) * len(self.deprived) ** 2

    @cached_property
    def ratios(self) -> Ratios:
        return _ratios(self)

    def columns(self, part: int) -> np.ndarray:
        return part * self.width + np.arange(self.width)

    def features(
        self,
        pairs: np.ndarray,
        counted: np.ndarray,
        in_wave: np.ndarray | None = None,
        across: np.ndarray | None = None,
    ) -> np.ndarray:
        """(width, n). A move counts where both its interviews are `counted` (T, n), and spells where all are.

        `in_wave` and `across` (T, n) narrow the states, and the moves that end in a wave, further.
        """
        features, times = np.empty((self.width, pairs.shape[3])), self.interviews
        states, moves, steps, spell = self.cells
        features[states] = pairs[times].sum(1) * (counted if in_wave is None else in_wave)[times, None]
        for i, (first, last) in enumerate(pairwise(times)):
            move, within = pairs[first + 1], pairs[first + 1 : last + 1]
            # Given a history the states are again a Markov chain, so its steps multiply.
            for pair in within[1:]:
                move = np.einsum("ijn,jkn->ikn", move, pair / (pair.sum(1, keepdims=True) + 1e-300))
            takes_part = counted[first] & counted[last] & (across is None or across[last])
            features[moves[i]] = move * takes_part
            if self.is_uneven:
                features[steps[i]] = within.sum(0) * takes_part
        features[spell] = spells(pairs, self) * counted[self.spell_waves].all(0)
        return features

    def values(self, part: int, histories: Histories, pairs: np.ndarray) -> np.ndarray:
        return self.features(pairs, histories.present)

    def totals(self, part: int, likelihood: Likelihood, point: Point) -> np.ndarray:
        histories, totals = likelihood.histories, np.zeros(self.width)
        for piece in map(histories.take, histories.pieces(self.work)):
            totals += self.values(part, piece, piece.pairs(*point.lookups)) @ piece.mass
        return totals


def spells(pairs: np.ndarray, definitions: RateDefinitions) -> np.ndarray:
    """(3, n): P(never, sometimes, persistently deprived | history), over the `spell_waves`.

    Given a history, the states are again a Markov chain, whose steps are the `pairs` divided by their row
    sums. Its forward recursion is run twice: with the deprived states struck out, for "never", and with a
    count of the waves not deprived. With 4 waves of which 3 make it persistent, a path may spare 1 wave, and
    is dropped at its second.
    """
    deprived, observed = definitions.deprived, definitions.spell_waves
    spare = int(observed.sum()) - definitions.persistent
    never = np.ones(pairs.shape[2:])
    by_spare = np.zeros((max(spare + 1, 1), *never.shape))
    by_spare[0] = spare >= 0
    for pair, counted in zip(pairs, observed, strict=True):
        step = pair / (pair.sum(1, keepdims=True) + 1e-300)
        never, by_spare = np.einsum("jn,jkn->kn", never, step), np.einsum("cjn,jkn->ckn", by_spare, step)
        if counted:
            never[deprived] = 0
            by_spare[1:, ~deprived] = by_spare[:-1, ~deprived]
            by_spare[0, ~deprived] = 0
    ends = never.sum(0), by_spare.sum((0, 1))
    return np.array([ends[0], (1 - ends[0] - ends[1]).clip(0), ends[1]])


def _ratios(definitions: RateDefinitions) -> Ratios:
    """From the rates that matter most to those that matter least."""
    waves, poor, (states, moves, steps, spell) = definitions.waves, definitions.deprived, definitions.cells
    rows, above, below = [], [], []

    def add(measure: str, wave: str, part: np.ndarray, whole: np.ndarray, **labels: Any) -> None:
        rows.append({"measure": measure, "wave": wave, "steps": 1} | labels)
        above.append(part.ravel())
        below.append(whole.ravel())

    def adding(members: list[np.ndarray]) -> sparse.csr_array:
        ends = np.cumsum([0, *map(len, members)])
        shape = len(members), definitions.width
        return sparse.csr_array((np.ones(ends[-1]), np.concatenate(members), ends), shape)

    labels, lengths = waves.interviews, np.diff(definitions.interviews)
    for label, cell in zip(labels, states, strict=True):
        add("deprived", label, cell[poor], cell)
    for label, cell in zip(labels, states, strict=True):
        for k in range(len(poor)):
            add("state", label, cell[k], cell, state=k + 1)
    if len(labels) > 1:
        # Each span has its cells, and the number of moves that a household adds to them.
        spans = {f"{a} to {b}": (moves[i : i + 1], 1) for i, (a, b) in enumerate(pairwise(labels))}
        usual = definitions.averaged
        per_step = (
            {ALL + PER_STEP: (steps[usual], int(lengths[usual].sum()))} if definitions.is_uneven else {}
        )
        if definitions.transitions == "free":
            by_span = zip(waves.spans("free"), lengths.tolist(), strict=True)
            per_step |= {span: (steps[i : i + 1], n) for i, (span, n) in enumerate(by_span) if n > 1}
        elif not definitions.is_uneven:
            spans = {waves.spans("constant")[0]: (moves, len(moves))}
        for span, (pairs, count) in ({ALL: (moves[usual], len(moves[usual]))} | spans | per_step).items():
            add("entry", span, pairs[:, ~poor][:, :, poor], pairs[:, ~poor], steps=count)
            add("exit", span, pairs[:, poor][:, :, ~poor], pairs[:, poor], steps=count)
        for name, feature in zip(SPELLS, spell, strict=True):
            add(name, ALL, np.array(feature), spell)
        for span, (pairs, count) in spans.items():
            for j, k in np.ndindex(moves.shape[1:]):
                move = {"from_state": j + 1, "state": k + 1}
                add("transition", span, pairs[:, j, k], pairs[:, j], steps=count, **move)
        for i, j, k in np.ndindex(moves.shape):
            move = {"from_state": j + 1, "state": k + 1}
            add("flow", labels[i + 1], moves[i, j, k], moves[i], from_wave=labels[i], **move)
    return Ratios(pl.DataFrame(rows, _LABELS), adding(above), adding(below))


def _evidence(part: GroupFit, panel: Panel, definitions: RateDefinitions) -> np.ndarray:
    """Above and below each ratio (2, rates), those who answered in its wave or on both sides of its step."""
    histories, ratios = part.likelihood.histories, definitions.ratios
    units = histories.total(panel.evidence(histories.households))
    totals = np.zeros(definitions.width)
    for piece in histories.pieces(definitions.work):
        some, answered = histories.take(piece), part.answered[:, piece]
        bridging = np.logical_or.accumulate(answered[::-1])[::-1]
        bridging[1:] &= np.logical_or.accumulate(answered)[:-1]
        pairs = some.pairs(*part.point.lookups)
        totals += definitions.features(pairs, some.present, answered & some.present, bridging) @ units[piece]
    # A household can take part in every step, so a sum over steps counts as its mean.
    steps = ratios.labels["steps"].to_numpy()
    return np.array([ratios.above @ totals, ratios.below @ totals]) / steps


def _change(ends: pl.DataFrame, variance: float, domain: Domain) -> pl.DataFrame:
    """The last full wave's share deprived less the first's. Its `variance` allows for their covariance."""
    first, last = ends["estimate"].to_numpy()
    se = np.nan if ends["se"].has_nulls() else np.sqrt(max(variance, 0))
    margin = domain.critical_value * se
    return (
        ends.tail(1)
        .with_columns(
            measure=pl.lit("change"),
            from_wave=pl.lit(ends["wave"][0]),
            estimate=last - first,
            se=se,
            ci_low=last - first - margin,
            ci_high=last - first + margin,
            part=ends["part"].min(),
            whole=ends["whole"].min(),
        )
        .fill_nan(None)
    )


def rates(
    inference: Inference, definitions: RateDefinitions, panel: Panel, domains: list[Domain]
) -> list[pl.DataFrame]:
    """Every rate with its error: for everyone, and then for each part of the fit that has one of `domains`.

    `part` and `whole` are the expected unweighted households behind it.
    """
    ratios, parts = definitions.ratios, inference.fit.parts
    most = max(_HISTORY_WAVES_FOR_SLOPES // len(definitions.waves), 2000)
    jacobian, covariance, _ = inference.of_sums(definitions, most)
    totals = np.array([definitions.totals(n, part.likelihood, part.point) for n, part in enumerate(parts)])
    masses = np.array([part.likelihood.histories.mass.sum() for part in parts])
    evidence = np.array([_evidence(part, panel, definitions) for part in parts])
    first, last = np.flatnonzero(panel.full[definitions.interviews])[[0, -1]].tolist()

    def table(numbers: list[int], domain: Domain) -> pl.DataFrame:
        own = np.array([definitions.columns(number) for number in numbers])
        spread = sum(covariance[np.ix_(columns, own.ravel())] for columns in own)
        spread = np.reshape(spread, (definitions.width, len(own), -1)).sum(1)
        mass = ratios.below @ totals[numbers].sum(0) + 1e-300
        share = ratios.above @ totals[numbers].sum(0) / mass
        linear = (ratios.above.toarray() - share[:, None] * ratios.below.toarray()) / mass.clip(1e-9)[:, None]
        variance = (linear @ spread * linear).sum(1).clip(0)
        unknown = inference.undetermined(linear @ jacobian[own].sum(0), variance) | (mass < 1e-3)
        se = np.where(unknown | (domain.degrees_of_freedom == 0), np.nan, np.sqrt(variance))
        size = mass * domain.effective_size / (masses[numbers].sum() + 1e-300)
        low, high = proportion_interval(share, se, domain.critical_value, size, "wilson")
        columns = {"estimate": np.where(unknown, np.nan, share), "se": se, "ci_low": low, "ci_high": high}
        columns |= dict(zip(("part", "whole"), evidence[numbers].sum(0).round(), strict=True))
        found = ratios.labels.drop("steps").hstack(pl.DataFrame(columns, nan_to_null=True))
        if last == first:
            return found
        slopes = linear[last] - linear[first]
        return found.vstack(_change(found[[first, last]], slopes @ spread @ slopes, domain))

    everyone = table(list(range(len(parts))), panel.everyone)
    return [everyone, *(table([number], domain) for number, domain in enumerate(domains))]
