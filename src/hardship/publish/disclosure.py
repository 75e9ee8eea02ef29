"""The one step between exact tables and share/."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from hardship.options import DisclosureOptions
from hardship.publish.guards import Amount, Count, Guard, Named, Private, Public, Size, covered_rows, evidence
from hardship.publish.ledger import Place, basis, ledger, passes
from hardship.publish.output import WITHHELD, Sheet
from hardship.publish.secondary import suppress

# A rate with all its digits gives away its numerator and denominator.
_DIGITS = 6
_RULES = {"Count": "count or rate", "Size": "group size", "Amount": "amount", "Estimate": "model output"}


@dataclass(frozen=True)
class Released:
    sheet: Sheet
    data: pl.DataFrame
    """Withheld figures are null, and the column `withheld` names them."""
    rows_left_out: int
    evidence: list[pl.DataFrame]
    """For the output checker, and private: the households behind each figure, and the decision."""


def _kept_rows(sheet: Sheet, least: int) -> np.ndarray:
    """A row about too small a group goes altogether: its label alone could name a household."""
    kept = np.ones(sheet.data.height, bool)
    for guard in sheet.guards:
        if isinstance(guard, Named):
            kept &= evidence(sheet.data, guard.n) >= least
        elif (
            isinstance(guard, Count | Size | Amount)
            and guard.among
            and (households := basis(sheet.data, guard))
        ):
            kept &= ~covered_rows(sheet.data, guard) | (households[1] >= least)
    return kept


def _rounded(cells: pl.Series, households: np.ndarray, rows: np.ndarray, base: int) -> pl.Series:
    """Counts to a multiple of `base`; other figures to digits that say no more than such a count."""
    values = cells.cast(pl.Float64).to_numpy()
    with np.errstate(all="ignore"):
        step = 10 ** np.ceil(np.log10(np.abs(values) * base / np.maximum(households, 2 * base)) - 0.5)
    step = base if cells.dtype.is_integer() else np.where(np.isfinite(step) & (step > 0), step, 1)
    coarse = np.where(rows, np.floor(values / step + 0.5) * step, values)
    return pl.Series(cells.name, coarse, nan_to_null=True).cast(cells.dtype)


def _evidence(sheet: Sheet, table: str, guard: Guard, decisions: np.ndarray) -> pl.DataFrame:
    data = sheet.data
    part, whole = basis(data, guard) or ()
    guarded = {column for other in sheet.guards if isinstance(other, Guard) for column in other.columns}
    labels = [
        pl.col(name).cast(pl.String)
        for name in data.columns
        if name not in guarded or name in _settings(sheet)
    ]
    return (
        data.with_columns(
            pl.concat_str(labels or [pl.lit("")], separator=" | ", ignore_nulls=True).alias("\0row")
        )
        .select(
            table=pl.lit(table),
            row="\0row",
            columns=pl.lit(" ".join(guard.columns)),
            rule=pl.lit(_RULES[type(guard).__name__]),
            households=pl.Series(part, nan_to_null=True).round().cast(pl.Int64),
            out_of=pl.Series(
                whole if isinstance(guard, Count) else np.full(data.height, np.nan), nan_to_null=True
            )
            .round()
            .cast(pl.Int64),
            top_two_share=pl.Series(
                evidence(data, guard.top_two_share if isinstance(guard, Amount) else np.nan), nan_to_null=True
            ),
            decision=pl.Series(decisions, dtype=pl.String),
        )
        .filter(pl.Series(covered_rows(data, guard)))
    )


def _settings(sheet: Sheet) -> set[str]:
    return {column for guard in sheet.guards if isinstance(guard, Public) for column in guard.columns}


def _release(sheet: Sheet, table: str, policy: DisclosureOptions, secondary: Collection[Place]) -> Released:
    data, kept = sheet.data, _kept_rows(sheet, policy.min_households)
    shared = {cells.name: cells for cells in data}
    hidden: dict[str, np.ndarray] = {}
    records = []
    for index, guard in enumerate(sheet.guards):
        if isinstance(guard, Named) or not (households := basis(data, guard)) or data.is_empty():
            continue
        rows, primary = covered_rows(data, guard), ~passes(data, guard, policy)
        covering = np.array([Place(table, index, row) in secondary for row in range(data.height)])
        for column in guard.columns:
            hidden[column] = hidden.get(column, False) | (rows & (primary | covering))
            if policy.round_to > 1 and isinstance(guard, Count | Size) and data.schema[column].is_numeric():
                shared[column] = _rounded(shared[column], households[0], rows, policy.round_to)
        decisions = np.select(
            [~kept, primary, covering], ["row left out", "withheld", "withheld to cover another"], "released"
        )
        records.append(_evidence(sheet, table, guard, decisions))
    private = {column for guard in sheet.guards if isinstance(guard, Private) for column in guard.columns}
    masks = {name: pl.Series(rows) for name, rows in hidden.items() if rows.any() and name not in private}
    names = [pl.when(rows).then(pl.lit(name)) for name, rows in masks.items()]
    released = (
        pl.DataFrame([cells for name, cells in shared.items() if name not in private])
        .with_columns(
            *(pl.when(~rows).then(pl.col(name)).alias(name) for name, rows in masks.items()),
            pl.concat_str(names or [pl.lit("")], separator=" ", ignore_nulls=True)
            .replace("", None)
            .alias(WITHHELD),
        )
        .filter(pl.Series(kept, dtype=pl.Boolean))
        .with_columns(pl.selectors.float().fill_nan(None).round_sig_figs(_DIGITS))
    )
    return Released(sheet, sheet.ordered(released), int((~kept).sum()), records)


def release(
    sheets: Sequence[Sheet],
    policy: DisclosureOptions,
    prefix: str = "",
    secondary: Collection[Place] | None = None,
) -> dict[str, Released]:
    """The sheets as share/ may hold them. A study passes the `secondary` places of its whole release."""
    if secondary is None:
        secondary = suppress(ledger(sheets, policy, prefix), policy)
    return {sheet.name: _release(sheet, prefix + sheet.name, policy, secondary) for sheet in sheets}
