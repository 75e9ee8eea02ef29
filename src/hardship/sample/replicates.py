"""From columns of replicate weights to a design's `Replicates`, in one pass and one compact array."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from hardship.errors import InputError, check_limit, listing, plural
from hardship.sample.roles import Named, Roles
from hardship.survey import Design
from hardship.survey.replicates import Replicates, rank, row_blocks, usual_scale
from hardship.tables import Table, numbers

MOST_REPLICATES = 2_000
# Above this, single precision halves the memory, and moves an error in its eighth digit.
_MOST_DOUBLE_CELLS = 16_000_000
_ROWS_TO_JUDGE = 2_000


def _values(table: Table, batch: pl.DataFrame, is_single: bool) -> np.ndarray:
    """A batch of replicate columns as numbers, NaN where blank."""
    decimal = table.options.decimal or table.decimal or (table.separator == "," and ".")
    if all(dtype.is_integer() for dtype in batch.dtypes):
        return batch.to_numpy()
    if all(dtype.is_numeric() or (dtype == pl.String and decimal == ".") for dtype in batch.dtypes):
        values = batch.cast(pl.Float32 if is_single else pl.Float64, strict=False).to_numpy()
        if np.isfinite(values).all():
            return values
    part = replace(table, stored=batch, columns=batch.columns, repeats=None)
    values = np.column_stack([numbers(part, column) for column in batch.columns])
    return values.astype(np.float32) if is_single else values


def _stacked(parts: list[np.ndarray], dtype: type) -> np.ndarray:
    """Empties `parts` as it goes, so that the replicates are never in memory twice."""
    if len(parts) == 1:
        return parts.pop()
    whole: np.ndarray = np.empty((sum(map(len, parts)), parts[0].shape[1]), dtype)
    end = len(whole)
    while parts:
        start = end - len(parts[-1])
        whole[start:end], end = parts.pop(), start
    return whole


def split_off(table: Table, named: Named) -> tuple[Table, np.ndarray | None]:
    """The table without its replicate columns, and those as an array (rows, replicates).

    A file is read once, and their text is never held.
    """
    if not (columns := list(named.replicate_weights)):
        return table, None
    check_limit("replicate weights", len(columns), MOST_REPLICATES, "Name fewer in --replicate-weights.")
    if len(columns) < 2:
        raise table.fault(columns[0], "is the only replicate weight. Name all of them, as in 'rep*'.")
    others = [name for name in table.columns if name not in set(columns)]
    parts: list[np.ndarray] = []
    cells = 0

    def keep(batch: pl.DataFrame) -> pl.DataFrame:
        nonlocal cells
        cells += batch.height * len(columns)
        is_single, own = cells > _MOST_DOUBLE_CELLS, batch[columns]
        parts.append(part := np.empty(own.shape, np.float32 if is_single else float))
        for rows in row_blocks(*own.shape):
            part[rows] = _values(table, own[rows], is_single)
        return batch[others]

    rest = replace(table, columns=others, stored=lambda _: map(keep, table.batches()))
    rest = replace(rest, stored=rest.cells)
    return rest, _stacked(parts, float if cells <= _MOST_DOUBLE_CELLS else np.float32)


def _are_factors(values: np.ndarray, weights: np.ndarray) -> bool:
    """A row's replicates average its weight if they are weights, and 1 if they are factors."""
    means = values.mean(axis=1, dtype=float)[weights > 0]
    return bool(np.square(means - 1).sum() < np.square(means - weights[weights > 0]).sum())


def _to_changes(values: np.ndarray, weights: np.ndarray, table: Table, named: Named) -> None:
    """Overwrite the columns as read with factor − 1. A row without weight has none in any replicate."""
    counted, columns = weights > 0, named.replicate_weights
    values[~counted] = 0
    if np.isnan(totals := values.sum(axis=0)).any():
        first = int(np.isnan(totals).argmax())
        raise table.fault(
            columns[first],
            f"is blank in {plural(int(np.isnan(values[:, first]).sum()), 'row')} with a weight. Every such "
            "row needs all replicate weights: fill in 0 where a replicate leaves it out.",
        )
    is_factor = named.replicate_type == "factors" if named.replicate_type else _are_factors(values, weights)
    divisors, totals = np.where(counted & (not is_factor), weights, 1), np.zeros(len(columns))
    for rows in row_blocks(*values.shape):
        changes = values[rows]
        changes /= divisors[rows, None].astype(values.dtype)
        changes -= counted[rows, None]
        totals += weights[rows].astype(values.dtype) @ changes
    ratios = 1 + totals / weights.sum()
    if not 0.75 < ratios.mean() < 1.33:
        remedy = "Check that the two belong together, have the same decimals, and fit --replicate-type."
        raise InputError(
            f"{table.source}: the replicates {listing(columns, 2)} add up to {ratios.mean():.3g} times "
            + (f"the weight {named.weight!r}. {remedy}" if named.weight else "the rows. Name --weight too.")
        )
    if re.search(r"\D0+$", columns[0]) and np.abs(values[:, 0]).max() < 1e-3:
        raise table.fault(columns[0], "is the full sample's weight, and no replicate. Name it with --weight.")
    if (odd := (ratios < 0.05) | (ratios > 20)).any():
        raise table.fault(
            columns[odd.argmax()],
            f"adds up to {ratios[odd][0]:.3g} times the weights, so it is no replicate weight. Narrow "
            "--replicate-weights.",
        )


def _check_fit(changes: np.ndarray, scales: np.ndarray, table: Table, named: Named) -> None:
    """Under every method a row's factors f average about 1, and Σ c·(f − 1)² is about 1 too. It is less
    under a finite population correction, and 0 for a row that was certain to be drawn."""
    changes = changes[:: len(changes) // _ROWS_TO_JUDGE + 1].astype(float)
    if not len(changes := changes[changes.any(axis=1)]):
        return
    which = f"{table.source}: the replicates {listing(named.replicate_weights, 2)}"
    miss, chance = np.median(abs(changes.mean(axis=1))), np.median(changes.std(axis=1)) / len(scales) ** 0.5
    if miss > 0.05 + 2 * chance and named.replicate_centre != "mean":
        raise InputError(
            f"{which} average {miss:.0%} more or less than the usual row's weight, so they were made for "
            "another. Name that with --weight, and check that they were joined to the right rows. If this "
            "is as meant, add --replicate-centre mean."
        )
    squares = np.square(changes - changes.mean(axis=1, keepdims=True)) @ scales
    usual, high = np.quantile(squares, [0.5, 0.9])
    if (usual > 2.5 or high < 0.6) and not (named.replicate_scale or named.replicate_rscales):
        is_jkn = named.replicate_method == "jkn"
        own = "their --replicate-rscales" if is_jkn else f"--replicate-scale {scales[0]:.12g}"
        raise InputError(
            f"{which} do not fit --replicate-method {named.replicate_method}: errors would be about "
            f"{usual**0.5:.2g} times what they should be. Check the method, and any --rho, in the survey's "
            f"manual. If they are right, confirm them with {own}."
        )


def _stratum_scales(changes: np.ndarray, strata: np.ndarray | None, table: Table, named: Named) -> np.ndarray:
    """Under jkn, (n − 1)/n for the n PSUs of the stratum from which each replicate deletes one."""
    deleted, raised = changes.argmin(axis=0), changes.max(axis=0).astype(float)
    if strata is not None and named.strata:
        psus = np.bincount(strata[deleted])[strata[deleted]]
        if (psus > 1).all():
            return 1 - 1 / psus
    # The rest of that stratum goes up by 1/(n − 1), and nothing else moves.
    blocks = (changes[rows] for rows in row_blocks(*changes.shape))
    if (raised > 0).all() and all(
        ((np.abs(block + 1) < 1e-3) | (np.abs(block) < raised / 20) | (block > 0.95 * raised)).all()
        for block in blocks
    ):
        return 1 - 1 / np.round(1 + 1 / raised)
    raise InputError(
        f"{table.source}: the jkn replicates do not show their strata. Give each one's (n − 1)/n in "
        "--replicate-rscales, as the survey's manual lists them, or name the --strata."
    )


def with_replicates(design: Design, values: np.ndarray, roles: Roles, *, by_round: bool) -> Design:
    """`values` come from `split_off`, and are overwritten. The design still has the file's own weights."""
    table, named, count = roles.table, roles.named, values.shape[1]
    _to_changes(values, np.ones(len(values)) if design.weights is None else design.weights, table, named)
    method = "sdr" if named.replicate_method in ("acs", "cps") else str(named.replicate_method)
    freedom, own = rank(values) - 1, np.array(named.replicate_rscales or [1.0])
    if freedom < 1:
        raise table.fault(
            named.replicate_weights[0],
            "and the other replicate weights are all alike, so they show no variance. Check the columns.",
        )
    if len(own) not in (1, count) or not own.any():
        raise InputError(
            f"--replicate-rscales has {plural(len(own), 'number')}, and {table.source} has {count} replicate "
            "weights. Give one for each, not all 0."
        )
    if method == "jkn" and not (named.replicate_rscales or named.replicate_scale):
        own = _stratum_scales(values, design.strata, table, named)
        # Calibrated replicates have full rank, but no more information than PSUs less strata.
        freedom = min(freedom, round(own.sum()))
    scales = np.full(count, named.replicate_scale or usual_scale(method, count, named.rho or 0)) * own
    _check_fit(values, scales, table, named)
    on_mean = named.replicate_centre == "mean"
    rows = np.arange(len(values))
    replicates = Replicates(values, rows, scales, method, freedom, on_mean, by_round, bool(named.psu))
    return replace(design, replicates=replicates)
