"""Shares in each state, flows between waves and spells, as averages of the households' posteriors.

At the maximum these equal the model's own probabilities where it leaves them free. Where it does not, as
for the share that is never deprived, they follow the data rather than the Markov assumption.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from hardship.dynamics.fitting.histories import Histories
from hardship.dynamics.inference.sandwich import Inference
from hardship.dynamics.inference.significance import probability_interval
from hardship.dynamics.inference.variance import moments
from hardship.dynamics.reading.waves import Waves
from hardship.publish.guards import ALL

SPELLS = ("never", "sometimes", "persistent")
# The derivative of a rate need not be exact, and its cost should not grow with the panel.
_HISTORY_WAVES_FOR_SLOPES = 80_000
_LABELS = {
    "measure": pl.String,
    "wave": pl.String,
    "from_wave": pl.String,
    "from_state": pl.Int64,
    "state": pl.Int64,
}


@dataclass(frozen=True)
class Definitions:
    waves: Waves
    transitions: str
    deprived: np.ndarray
    """Per state."""
    persistent: int


def spells(pairs: np.ndarray, definitions: Definitions) -> np.ndarray:
    """(3, n): P(never, sometimes, persistently deprived | history), over the observed waves.

    Given a history, the states are again a Markov chain; it is run with a count of the waves not deprived.
    """
    deprived, observed = definitions.deprived, definitions.waves.observed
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


def _ratios(definitions: Definitions) -> tuple[pl.DataFrame, sparse.csr_array, sparse.csr_array]:
    """Each rate's labels, and the features that its numerator and its denominator add up."""
    waves, poor = definitions.waves, definitions.deprived
    states = range(len(poor))
    cell = np.arange(len(waves) * len(poor) ** 2).reshape(len(waves), len(poor), len(poor))
    spell = cell.size + np.arange(len(SPELLS))
    found: list[tuple[dict[str, Any], np.ndarray, np.ndarray, int]] = []

    def add(
        measure: str, wave: str, part: np.ndarray, whole: np.ndarray, steps: int = 1, **labels: Any
    ) -> None:
        found.append(({"measure": measure, "wave": wave, **labels}, part.ravel(), whole.ravel(), steps))

    def moves(span: str, pairs: np.ndarray) -> None:
        add("entry", span, pairs[:, ~poor][:, :, poor], pairs[:, ~poor], len(pairs))
        add("exit", span, pairs[:, poor][:, :, ~poor], pairs[:, poor], len(pairs))

    for t in np.flatnonzero(waves.observed):
        add("deprived", waves.labels[t], cell[t][:, poor], cell[t])
        for k in states:
            add("state", waves.labels[t], cell[t, :, k], cell[t], state=k + 1)
    if len(waves) > 1:
        for number, span in enumerate(waves.spans(definitions.transitions)):
            pairs = cell[1:][waves.steps(definitions.transitions) == number]
            moves(span, pairs)
            for j, k in np.ndindex(cell.shape[1:]):
                add(
                    "transition", span, pairs[:, j, k], pairs[:, j], len(pairs), from_state=j + 1, state=k + 1
                )
        moves(ALL, cell[1:])
        for t, j, k in np.ndindex(cell[1:].shape):
            labels = {"from_wave": waves.labels[t], "from_state": j + 1, "state": k + 1}
            add("flow", waves.labels[t + 1], cell[t + 1, j, k], cell[t + 1], 1, **labels)
        for name, feature in zip(SPELLS, spell, strict=True):
            add(name, ALL, np.array(feature), spell)

    def adding(members: list[np.ndarray]) -> sparse.csr_array:
        ends = np.cumsum([0, *map(len, members)])
        return sparse.csr_array(
            (np.ones(ends[-1]), np.concatenate(members), ends), (len(members), spell[-1] + 1)
        )

    table = pl.DataFrame([entry[0] for entry in found], _LABELS).with_columns(
        steps=pl.Series([entry[3] for entry in found])
    )
    return table, adding([entry[1] for entry in found]), adding([entry[2] for entry in found])


def _thinned(histories: Histories) -> Histories:
    """A systematic sample in proportion to mass, if there are many histories."""
    size = max(_HISTORY_WAVES_FOR_SLOPES // len(histories.seen), 2000)
    if len(histories) <= size:
        return histories
    ends = histories.mass.cumsum()
    chosen, copies = np.unique(
        np.searchsorted(ends, (np.arange(size) + 0.5) * ends[-1] / size), return_counts=True
    )
    return replace(histories.take(chosen), mass=copies * ends[-1] / size)


def rates(inference: Inference, definitions: Definitions) -> pl.DataFrame:
    """Every rate with its error. `part` and `whole` are the expected unweighted households behind it."""
    fit, design = inference.fit, inference.design
    histories, likelihood = fit.sample.histories, fit.likelihood
    table, above, below = _ratios(definitions)
    width = above.shape[1]

    def features(pairs: np.ndarray) -> np.ndarray:
        return np.vstack([pairs.reshape(-1, pairs.shape[-1]), spells(pairs, definitions)])

    def sums(some: Histories, lookups: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        pieces = map(some.take, some.pieces(width))
        return sum((features(piece.pairs(*lookups)) @ piece.mass for piece in pieces), np.zeros(width))

    def divided(totals: np.ndarray) -> np.ndarray:
        return above @ totals / (below @ totals + 1e-300)

    totals, few = sums(histories, fit.lookups), _thinned(histories)
    share, mass = divided(totals), below @ totals + 1e-300
    jacobian = inference.jacobian(
        lambda theta: divided(sums(few, likelihood.lookups(likelihood.tables(theta))))
    )
    direct = sparse.diags_array(1 / np.maximum(mass, 1e-9)) @ (above - sparse.diags_array(share) @ below)
    through_fit = jacobian @ inference.inverse_information
    influence = inference.values(
        len(share), lambda _, pairs, scores: direct @ features(pairs) + through_fit @ scores, width
    )
    variance = moments(design, [influence], diagonal=True)[0].clip(0)
    unknown = inference.undetermined(jacobian, variance) | (mass < 1e-3)
    se = np.where(unknown | (inference.degrees_of_freedom == 0), np.nan, np.sqrt(variance))
    low, high = probability_interval(
        share, se, mass * inference.effective_share, inference.degrees_of_freedom
    )
    part, whole = _evidence(inference, definitions, table, above, below)
    columns = {
        "estimate": np.where(unknown, np.nan, share),
        "se": se,
        "ci_low": low,
        "ci_high": high,
        "part": part,
        "whole": whole,
    }
    return _in_whole_households(table.drop("steps").hstack(pl.DataFrame(columns, nan_to_null=True)))


def _in_whole_households(table: pl.DataFrame) -> pl.DataFrame:
    """Round the evidence so that parts still add up to their whole, as the disclosure rules expect."""
    measure, part, whole = pl.col("measure"), pl.col("part").round(), pl.col("whole").round()
    family = (
        measure.replace(SPELLS, "spell"),
        pl.col("wave"),
        pl.when(measure == "transition").then("from_state"),
    )
    is_split = measure.is_in(["state", "transition", "flow", *SPELLS])
    is_largest = pl.col("part").rank("ordinal", descending=True).over(family) == 1
    return table.with_columns(part + (is_split & is_largest) * (whole - part.sum().over(family)), whole)


def _evidence(
    inference: Inference, definitions: Definitions, table: pl.DataFrame, *sums: sparse.csr_array
) -> list[np.ndarray]:
    """Only households that answered in a wave, or on both sides of a step, are evidence for it."""
    fit = inference.fit
    histories = replace(fit.sample.histories, mass=fit.sample.histories.total(inference.design.units))
    in_wave, across = np.zeros((2, sums[0].shape[1]))
    for piece in map(histories.take, histories.pieces(len(in_wave))):
        answered = fit.sample.answered[piece.seen]
        bridging = np.logical_or.accumulate(answered[::-1])[::-1]
        bridging[1:] &= np.logical_or.accumulate(answered)[:-1]
        pairs = piece.pairs(*fit.lookups)
        for totals, counted in ((in_wave, answered), (across, bridging)):
            totals[: -len(SPELLS)] += np.einsum("tjkn,tn->tjk", pairs, counted * piece.mass).ravel()
        across[-len(SPELLS) :] += spells(pairs, definitions) @ piece.mass
    of_wave = table["measure"].is_in(["deprived", "state"]).to_numpy()
    # A household can take part in every step, so a sum over steps counts as its mean.
    return [
        np.where(of_wave, adding @ in_wave, adding @ across) / table["steps"].to_numpy() for adding in sums
    ]
