"""Ids for a result's rows."""

import polars as pl

from hardship.tables.table import Table


def as_given(table: Table, ids: pl.Series) -> pl.Series:
    """Ids that came as numbers go back as numbers, so that the rows join onto the user's frame."""
    dtype = table.cells.get_column(ids.name).dtype
    if not dtype.is_numeric():
        return ids
    whole = ids.cast(dtype if dtype.is_integer() else pl.Int64, strict=False)
    return whole if whole.null_count() == ids.null_count() else ids
