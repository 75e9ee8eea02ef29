"""Finite population corrections, from columns of population sizes or sampling fractions."""

from dataclasses import replace

import numpy as np

from hardship.sample.keys import nested
from hardship.sample.roles import Roles
from hardship.survey import Design
from hardship.survey.sampling import Sampling
from hardship.tables import Table, numbers

# Of the weights that a sample may do without: proportional allocation is only exact up to rounding.
_MOST_CV = 0.05


def _fractions(
    table: Table, column: str, stage: Sampling, period: np.ndarray, words: tuple[str, str]
) -> np.ndarray:
    """Per row, the share of its stratum's units that was drawn in its period. `words` name those two."""
    values, (place, units) = numbers(table, column), words
    cluster, strata, copies = stage.clusters
    own, unit = nested(period, strata[cluster]), nested(period, cluster)
    example = np.empty(unit.max() + 1, np.intp)
    example[unit] = np.arange(len(unit))
    drawn = np.bincount(own[example], copies[cluster[example]])[own]
    usual = np.empty(own.max() + 1)
    usual[own] = values

    def refuse(faulty: np.ndarray, problem: str) -> None:
        if faulty.any():
            raise table.fault(column, f"has {table.tally(table.column(column), faulty)}{problem}")

    meaning = f"--fpc is the number of {units} in the population of a row's {place}, or the share drawn."
    refuse(~(values >= 0), f". {meaning} Give 0 where they were drawn with replacement.")
    refuse(~np.isclose(values, usual[own]), f", which differs from other rows of that {place}. {meaning}")
    if values.max() <= 1:
        return values
    is_short = (values > 0) & (values < drawn)
    most = drawn[is_short.argmax()]
    refuse(is_short, f", but the sample has {most:,.0f} {units} in such a {place}. {meaning}")
    return drawn / np.where(values > 0, values, np.inf)


def _check_weighted(design: Design, roles: Roles, period: np.ndarray, chances: np.ndarray) -> None:
    """R makes weights from the corrections where there are none, so a user may expect that here."""
    if design.weights is not None or roles.named.calibrate is not None:
        return
    if getattr(roles.options, "gross_up", None) == "yes" and (chances < 1).any():
        raise roles.table.fault(
            roles.named.fpc[-1],
            "shows that the rows are a sample, so numbers of poor need weights. Name a column of 1/chance "
            "with --weight, or leave out --gross-up.",
        )
    for t in np.unique(period[chances > 0]):
        rows = (period == t) & (chances > 0)
        weights, counts = 1 / chances[rows], design.counts[rows]
        if (counts @ weights**2) * counts.sum() > (1 + _MOST_CV**2) * (counts @ weights) ** 2:
            raise roles.table.fault(
                roles.named.fpc[-1],
                f"shows that rows were drawn with chances from {chances[rows].min():.2g} to "
                f"{chances[rows].max():.2g}, so they need weights. Name a column of 1/chance with --weight.",
            )


def with_corrections(
    design: Design, roles: Roles, period: np.ndarray, household: np.ndarray | None
) -> Design:
    """A second column is for the households, or else the rows, within each PSU."""
    table, columns = roles.table, roles.named.fpc
    units = "PSUs" if roles.named.psu else "households"
    first = _fractions(table, columns[0], design, period, ("stratum", units))
    design = replace(design, correction=1 - first)
    if len(columns) == 1:
        _check_weighted(design, roles, period, first)
        return design
    assert design.psu is not None
    inner = None if household is None else nested(design.psu, household)
    # One household shows no variance within its PSU.
    stage = Sampling(design.counts, None, design.psu, inner, "certainty")
    second = _fractions(table, columns[1], stage, period, ("PSU", "households"))
    _check_weighted(design, roles, period, first * second)
    return replace(design, second_stage=replace(stage, correction=first * (1 - second)))
