"""The invariance tests and the penalised shifts as tables."""

import numpy as np
import polars as pl

from hardship.dynamics.group import GroupModel
from hardship.dynamics.inference.invariance import FACETS, Invariance
from hardship.dynamics.inference.penalty import Shifts
from hardship.dynamics.inference.significance import LEVEL
from hardship.publish.guards import ALL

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
    found = []
    for facet, levels in enumerate((len(panel.groups), len(panel.waves))):
        for j in panel.shown if levels > 1 else ():
            test, item = invariance.tests.get((facet, j)), panel.items[j]
            figures = (
                (test.gap, test.statistic, test.df, test.p_value, test.p_adjusted) if test else (None,) * 5
            )
            verdict = UNTESTED if test is None else DIFFERS if test.p_adjusted <= LEVEL else ALIKE
            found.append(
                (
                    item.name,
                    item.label,
                    FACETS[facet],
                    verdict,
                    *figures,
                    rarest[j] if test else model.fit.sample.units,
                )
            )
    return pl.DataFrame(found, _TESTS, orient="row")


def penalty_tables(model: GroupModel, invariance: Invariance) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The shifts at the strength with the lowest BIC, and all the strengths that were compared.

    A group's shift is against the largest group, and a wave's against the first. Fused shifts take one row.
    """
    panel, shifts = model.panel, Shifts(model.panel, invariance)
    path = shifts.path()
    best = min(path, key=lambda candidate: candidate.bic)
    strengths = pl.DataFrame(
        [(*c.strengths, int(c.refit.parameters.sum()), c.refit.loglik, c.bic, c is best) for c in path],
        ["lambda_1", "lambda_2", "lambda_3", "shifts", "loglik", "bic_change", "chosen"],
        orient="row",
    )
    found = []
    kept = np.argwhere(best.refit.parameters).tolist()
    for step, dummy in sorted(kept, key=lambda block: panel.shown.index(shifts.item[block[0]])):
        c, j, group = shifts.answer[step] + 1, shifts.item[step], shifts.groups[dummy]
        gave, other = panel.ever_answering(panel.members(group)) if dummy else model.ever_answering
        values = best.refit.shifts[step, dummy]
        waves, states = (
            [panel.waves.labels[t] for t in shifts.waves],
            [str(k + 1) for k in range(values.shape[1])],
        )
        if not dummy:
            values, waves = values[1:] - values[0], waves[1:]
        elif best.refit.zeros[2][step, dummy].all():
            values, waves = values.mean(0, keepdims=True), [ALL]
        if best.refit.zeros[1][step, dummy].all():
            values, states = values.mean(1, keepdims=True), [ALL]
        item = panel.items[j]
        where = (
            item.name,
            item.label,
            item.answers[c],
            FACETS[not dummy],
            panel.groups[group] if dummy else ALL,
        )
        for (t, k), shift in np.ndenumerate(values):
            found.append((*where, waves[t], states[k], shift, np.exp(shift), min(gave[c, j], other[c, j])))
    return pl.DataFrame(found, _SHIFTS, orient="row"), strengths
