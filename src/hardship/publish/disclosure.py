"""The one step between exact tables and share/."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from hardship.options import DisclosureOptions
from hardship.publish.guards import (
    Amount,
    Count,
    Estimate,
    Guard,
    Named,
    Private,
    Size,
    covered_rows,
    evidence,
)
from hardship.publish.output import WITHHELD, Sheet

# A rate with all its digits gives away its numerator and denominator.
_DIGITS = 6


@dataclass(frozen=True)
class Released:
    sheet: Sheet
    data: pl.DataFrame
    """Withheld figures are null, and the column `withheld` names them."""
    rows_left_out: int


def _passes(data: pl.DataFrame, guard: Guard, least: int) -> np.ndarray:
    if isinstance(guard, Count):
        part = evidence(data, guard.part)
        return (part >= least) & (evidence(data, guard.whole) - part >= least)
    if isinstance(guard, Estimate | Amount | Size):
        return evidence(data, guard.n) >= least
    return np.ones(data.height, bool)


def _release(sheet: Sheet, policy: DisclosureOptions) -> Released:
    data, least = sheet.data, policy.min_households
    kept = np.ones(data.height, bool)
    hidden: dict[str, np.ndarray] = {}
    for guard in sheet.guards:
        if isinstance(guard, Named):
            kept &= evidence(data, guard.n) >= least
            continue
        rows = covered_rows(data, guard)
        if isinstance(guard, Count | Size) and guard.among:
            kept &= ~rows | (evidence(data, guard.whole if isinstance(guard, Count) else guard.n) >= least)
        for column in guard.columns:
            hidden[column] = hidden.get(column, False) | (rows & ~_passes(data, guard, least))
    private = {c for guard in sheet.guards if isinstance(guard, Private) for c in guard.columns}
    masks = {
        column: pl.Series(rows) for column, rows in hidden.items() if rows.any() and column not in private
    }
    names = pl.concat_str(
        [pl.when(rows).then(pl.lit(column)) for column, rows in masks.items()] or [pl.lit("")],
        separator=" ",
        ignore_nulls=True,
    )
    shared = data.drop(private).with_columns(
        *(pl.when(~rows).then(data.get_column(column)).alias(column) for column, rows in masks.items()),
        names.replace("", None).alias(WITHHELD),
    )
    shared = shared.filter(pl.Series(kept)).with_columns(
        pl.selectors.float().fill_nan(None).round_sig_figs(_DIGITS)
    )
    return Released(sheet, sheet.ordered(shared), int((~kept).sum()))


def release(sheets: Sequence[Sheet], policy: DisclosureOptions) -> dict[str, Released]:
    return {sheet.name: _release(sheet, policy) for sheet in sheets}
