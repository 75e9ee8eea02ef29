"""The `Sample` of a panel. Its unit is the id, a household or a person, with all of its waves."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from scipy import sparse

from hardship.analyses.dynamics.reading.cells import floats
from hardship.analyses.dynamics.reading.covariates import Profiles
from hardship.analyses.dynamics.reading.grid import Grid
from hardship.compute.patterns import renumbered
from hardship.language import tr
from hardship.sample import Roles, Sample, read_sample
from hardship.sample.keys import key_codes, with_keys
from hardship.tables import Table, numbers


def _first(grid_rows: np.ndarray, *preferences: np.ndarray) -> np.ndarray:
    """Each id's first row that meets the earliest preference it can, or else its first row."""
    rows = np.full(grid_rows.shape[1], -1, grid_rows.dtype)
    for wanted in (*preferences, grid_rows >= 0):
        for row, fits in zip(grid_rows, wanted, strict=True):
            np.copyto(rows, row, where=(rows < 0) & fits)
            if rows.min() >= 0:
                return rows
    return rows


def _weight_rows(table: Table, grid: Grid, column: str, which: str) -> np.ndarray:
    """Each id's row with its first or last positive weight."""
    order = slice(None, None, 1 if which == "first" else -1)
    weights = grid.spread(floats(table, column), np.nan)[order]
    # Choosing a faulty weight lets the design refuse it.
    return _first(grid.rows[order], weights < 0, weights > 0, weights == 0)


def _check_counts(table: Table, grid: Grid, roles: Roles) -> None:
    if not (column := roles.named.count):
        return
    counts = grid.spread(numbers(table, column), np.nan)
    if (varies := np.fmax.reduce(counts) > np.fmin.reduce(counts)).any():
        raise table.fault(
            column,
            f"changes over waves for household {grid.name(table, int(varies.argmax()))}. A count says how "
            "many households share a whole history; for sampling weights, use --weight.",
        )


def _household_rows(table: Table, grid: Grid, roles: Roles) -> np.ndarray:
    """For each person, the row that names their household.

    People move, and some surveys number their households afresh in every wave. So all who ever shared a
    household, directly or through others, count as one, under the first household of the first of them.
    """
    household = grid.spread(key_codes(table, roles.named.household, roles.may_be_blank), -1)
    is_known = household >= 0
    rows = _first(grid.rows, is_known)
    if (~is_known | (household == household.max(0))).all():
        return rows
    from scipy.sparse.csgraph import connected_components

    wave, person = np.nonzero(is_known)
    home = len(rows) + renumbered(household[is_known] * len(household) + wave)[1]
    links = sparse.coo_array((np.ones(len(home), bool), (person, home)), shape=(home.max() + 1,) * 2)
    component = connected_components(links, directed=False)[1][: len(rows)]
    # The founder is one who was there earliest: a later number may belong to somebody else's first wave.
    by_entry = np.argsort(is_known.argmax(0), kind="stable")
    present, founder = np.unique(component[by_entry], return_index=True)
    return rows[by_entry[founder]][np.searchsorted(present, component)]


def sample_of_ids(
    table: Table, grid: Grid, roles: Roles, by: Sequence[str] = (), wave_weight: str = "first"
) -> Sample:
    """One row for each id of the grid, with its first known value in the design's columns and in `by`."""
    named, first, columns = roles.named, _first(grid.rows), {}
    _check_counts(table, grid, roles)
    members = _household_rows(table, grid, roles) if not set(named.household) <= set(grid.id) else first
    grouped = table.match([*by, *getattr(table.options, "bands", ())])
    weighed = _weight_rows(table, grid, named.weight, wave_weight) if named.weight else first
    for name in dict.fromkeys([*grid.id, *roles.columns, *grouped]):
        if name == named.weight:
            columns[name] = pl.Series(name, floats(table, name).take(weighed), nan_to_null=True)
            continue
        if name in grid.id or name == grid.time:
            rows = first
        elif name in named.replicate_weights:
            rows = weighed
        elif name in named.household:
            rows = members
        else:
            rows = _first(grid.rows, grid.spread(table.column(name).is_not_null().to_numpy(), False))
        if name != grid.time or name in grouped:
            columns[name] = table.cells.get_column(name).gather(rows)
    # A table's rows are counted by its columns, so it needs one.
    cells = pl.DataFrame(columns or {"row": first})
    of_ids = replace(table, stored=cells, columns=cells.columns)
    return read_sample(roles.on(of_ids, id=grid.id, time=None), cells.columns, by=by)


def in_file_order(sample: Sample, file_rows: np.ndarray) -> Sample:
    """The same sample, indexed as the file has its ids, so that a study can match it with other analyses."""
    order = np.argsort(file_rows)
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    return replace(sample, roles=sample.roles.on(sample.roles.table.take(order)), index=place[sample.index])


def left_out(seen: np.ndarray, profiles: Profiles | None) -> dict[str, np.ndarray]:
    """The ids that the model cannot take, by reason."""
    reasons = {tr("with no answer in any wave"): seen.max(0) == 0}
    if profiles:
        reasons[tr("with a covariate that is blank in every wave")] = ~profiles.complete
    return reasons


def rows_by_wave(sample: Sample, time: str | None, labels: list[str], classes: pl.DataFrame) -> pl.DataFrame:
    """The ids and the wave, then `classes`, which has every wave of every id, or of each that is in use."""
    ids, waves = sample.keys, len(labels)
    unit, wave = np.divmod(np.arange(ids.height * waves, dtype=np.uint32), np.uint32(waves))
    keys = ids[unit].with_columns([pl.Series(time, labels, pl.Enum(labels)).gather(wave)] if time else [])
    if classes.height < keys.height:
        place = sample.rows({"place": np.arange(len(sample))}).to_series(-1)
        classes = classes.select(pl.all().gather(place.gather(unit) * waves + wave))
    return with_keys(keys, classes)
