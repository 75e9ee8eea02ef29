"""The strength of the penalty on shifts, chosen by design-corrected BIC."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hardship.analyses.dynamics.fitting.estimate import side_by_side
from hardship.analyses.dynamics.inference.shifts import Iterate, Shifts, Strengths

_RATIOS = ((2.0, 2.0), (0.5, 2.0), (0.15, 1.0))
"""λ2 and λ3 over λ1, where 1 makes them equally strong against noise."""
_STRENGTHS, _WEAKEST = 9, 1.0
_BEYOND_DOUBT, _MOST_PRUNED = 4, 30


@dataclass(frozen=True)
class Candidate:
    strengths: Strengths
    refit: Iterate
    """Without a penalty, but with the zeros that the penalty found."""
    bic: float
    """Less that of the model without shifts."""


def _bic_costs(model: Shifts) -> np.ndarray:
    """(steps, dummies): what BIC charges for a shift, each at its own design effect."""
    return np.log(model.null.data.units) * model.effects


def _candidate(model: Shifts, strengths: Strengths, state: Iterate) -> Candidate:
    refit = model.refitted(state)
    bic = -2 * (refit.loglik - model.null.loglik) + (refit.parameters * _bic_costs(model)).sum()
    return Candidate(strengths, refit, float(bic))


def _pruned(model: Shifts, best: Candidate) -> list[Candidate]:
    """Backward elimination by BIC, since the penalty shrinks true shifts and false ones make up for it."""
    state = best.refit
    worth = (model.information * state.shifts**2).sum((2, 3)) / (_bic_costs(model) * state.parameters + 1e-9)
    doubtful = np.argwhere((state.parameters > 0) & (worth < _BEYOND_DOUBT)).tolist()
    found = [best]
    for step, dummy in sorted(doubtful, key=lambda block: worth[tuple(block)])[:_MOST_PRUNED]:
        zeros = found[-1].refit.zeros.copy()
        zeros[0, step, dummy] = True
        fewer = _candidate(model, best.strengths, replace(found[-1].refit, zeros=zeros))
        if fewer.refit.converged and fewer.bic < found[-1].bic:
            found.append(fewer)
    return found[1:]


def _path(model: Shifts, across_states: float, across_waves: float) -> dict[bytes, Candidate]:
    """Each distinct set of zeros from strong to weak, until BIC has clearly turned."""
    known = {model.start.structure: Candidate((model.strongest, 0.0, 0.0), model.start, 0.0)}
    if model.strongest <= _WEAKEST:
        return known
    state, best = model.start, 0.0
    for strength in np.geomspace(model.strongest, _WEAKEST, _STRENGTHS + 1)[1:].tolist():
        strengths = strength, strength * across_states, strength * across_waves
        state = model.penalised(state, strengths)
        if state.structure not in known:
            known[state.structure] = _candidate(model, strengths, state)
        bic = known[state.structure].bic
        if bic > (best := min(best, bic)) + 10 * _bic_costs(model).max():
            break
    return known


def candidates(model: Shifts, jobs: int | None = 1) -> list[Candidate]:
    """The model without shifts, then each distinct set of zeros on three paths."""
    tasks = [partial(_path, model, *ratios) for ratios in _RATIOS]
    known: dict[bytes, Candidate] = {}
    # A round has ten times the Python of a plain fit's.
    size = model.null.data.histories.seen.size // 10
    for path in side_by_side(tasks, "Choosing the penalty", size, jobs):
        known |= {structure: found for structure, found in path.items() if structure not in known}
    found = [candidate for candidate in known.values() if candidate.refit.converged]
    return found + _pruned(model, min(found, key=lambda candidate: candidate.bic))
