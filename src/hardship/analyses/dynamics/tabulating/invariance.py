"""The invariance tests and the penalised shifts as tables."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import cache

import numpy as np
import polars as pl

from hardship.analyses.dynamics.group import GroupModel
from hardship.analyses.dynamics.inference.invariance import FACETS, Invariance
from hardship.analyses.dynamics.inference.penalty import candidates
from hardship.analyses.dynamics.inference.shifts import Iterate, Shifts
from hardship.sample.groups import ALL

DIFFERS, ALIKE, UNTESTED = "differs", "no evidence", "too rare to test"
_TESTS = {
    **dict.fromkeys(["item", "label", "across", "verdict"], pl.String),
    **dict.fromkeys(["gap", "statistic", "df", "p_value", "p_adjusted", "households"], pl.Float64),
}
_SHIFTS = {
    **dict.fromkeys(["item", "label", "answer", "across", "group", "wave", "state"], pl.String),
    **dict.fromkeys(["shift", "odds_ratio", "households"], pl.Float64),
}


def tests_table(model: GroupModel, invariance: Invariance) -> pl.DataFrame:
    panel, rarest = model.panel, np.minimum(*model.ever_answering)[0]
    rows = []
    for facet, levels in enumerate(panel.shape[:2]):
        for bundle in dict.fromkeys(model.bundles.of_item[list(panel.shown)].tolist()) if levels > 1 else ():
            members = sorted(model.bundles.members[bundle], key=panel.shown.index)
            row = {
                "item": " + ".join(panel.items[j].name for j in members),
                "label": " + ".join(panel.items[j].label for j in members),
                "across": FACETS[facet],
            }
            if test := invariance.tests.get((facet, bundle)):
                verdict = DIFFERS if invariance.differs(facet, bundle) else ALIKE
                rows.append(row | asdict(test) | {"verdict": verdict, "households": rarest[members].min()})
            else:
                rows.append(row | {"verdict": UNTESTED, "households": model.households})
    return pl.DataFrame(rows, _TESTS)


def _fused(state: Iterate, step: int, dummy: int, waves: list[str]) -> Iterator[tuple[str, str, float]]:
    """A dummy's shifts by wave and state. Fused ones take one row, and a wave's is against the first."""
    values, (_, over_states, over_waves) = state.shifts[step, dummy], state.zeros[:, step, dummy]
    states = [str(k + 1) for k in range(values.shape[1])]
    if not dummy:
        values, waves = values[1:] - values[0], waves[1:]
    elif over_waves.all():
        values, waves = values.mean(0, keepdims=True), [ALL]
    if over_states.all():
        values, states = values.mean(1, keepdims=True), [ALL]
    return ((waves[t], states[k], shift) for (t, k), shift in np.ndenumerate(values))


def penalty_tables(
    model: GroupModel, invariance: Invariance, every_item: bool
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The shifts at the strength with the lowest BIC, and all the strengths that were compared."""
    panel, shifts = model.panel, Shifts(model.panel, invariance, every_item)
    items = [model.bundles.members[bundle][0] for bundle in shifts.item]
    path = candidates(shifts, panel.options.jobs)
    best = min(path, key=lambda candidate: candidate.bic)
    strengths = pl.DataFrame(
        [(*c.strengths, int(c.refit.parameters.sum()), c.refit.loglik, c.bic, c is best) for c in path],
        ["lambda_1", "lambda_2", "lambda_3", "shifts", "loglik", "bic_change", "chosen"],
        orient="row",
    )

    @cache
    def rarer(dummy: int) -> np.ndarray:
        return np.minimum(*panel.ever_answering(panel.members(shifts.groups[dummy] if dummy else None)))

    rows, waves = [], [panel.waves.labels[t] for t in shifts.waves]
    kept = np.argwhere(best.refit.parameters).tolist()
    for step, dummy in sorted(kept, key=lambda block: panel.shown.index(items[block[0]])):
        answer, item = shifts.answer[step] + 1, panel.items[items[step]]
        row = {
            "item": item.name,
            "label": item.label,
            "answer": item.answers[answer],
            "across": FACETS[not dummy],
        }
        row["group"] = panel.groups[shifts.groups[dummy]] if dummy else ALL
        households = rarer(dummy)[answer, items[step]]
        for wave, state, shift in _fused(best.refit, step, dummy, waves):
            figures = {"shift": shift, "odds_ratio": np.exp(shift), "households": households}
            rows.append(row | {"wave": wave, "state": state} | figures)
    return pl.DataFrame(rows, _SHIFTS), strengths
