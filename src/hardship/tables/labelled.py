"""SPSS, Stata and SAS files, with their labels and user-missing codes."""

from pathlib import Path
from typing import Any

import polars as pl
import pyreadstat

from hardship.errors import InputError
from hardship.options import ReadOptions
from hardship.tables.faults import unreadable_as_fault
from hardship.tables.spelling import plain
from hardship.tables.table import Table

_XPORT_RECORD = 80
_READERS: dict[str, Any] = {
    ".sav": pyreadstat.read_sav,
    ".zsav": pyreadstat.read_sav,
    ".dta": pyreadstat.read_dta,
    ".sas7bdat": pyreadstat.read_sas7bdat,
    ".xpt": pyreadstat.read_xport,
}


def read_labelled(path: Path, options: ReadOptions) -> Table:
    suffix = path.suffix.lower()
    settings: dict[str, Any] = {"output_format": "polars", "encoding": options.encoding}
    if suffix != ".xpt":
        settings["user_missing"] = True
    elif path.stat().st_size % _XPORT_RECORD:
        # The format has no count of rows to show that some are gone.
        raise InputError(f"{path.name} is cut off, or is no SAS transport file. Export it again.")
    # SAS keeps value labels in a catalogue beside the data.
    catalogues = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")]
    catalogue = next((file for file in catalogues if suffix == ".sas7bdat" and file.is_file()), None)
    with unreadable_as_fault(path, pyreadstat.ReadstatError, pyreadstat.PyreadstatError):
        cells, meta = _READERS[suffix](path, **settings)
        coded = meta.variable_value_labels
        if catalogue:
            formats = pyreadstat.read_sas7bcat(catalogue, output_format="dict")[1].value_labels
            coded = {
                column: formats[name] for column, name in meta.variable_to_label.items() if name in formats
            }
    # Stata's .a and SAS's .A arrive as letters among the numbers.
    tagged = [column for column in cells if column.dtype == pl.Object]
    cells = cells.with_columns(
        pl.Series(c.name, [v if v is None else plain(v) for v in c], pl.String) for c in tagged
    )
    labels = {column: plain(label) for column, label in meta.column_names_to_labels.items() if label}
    value_labels = {
        column: {plain(code): plain(label) for code, label in codes.items()}
        for column, codes in coded.items()
    }
    user_missing = {column: tuple(map(plain, codes)) for column, codes in meta.missing_user_values.items()}
    for column, ranges in meta.missing_ranges.items():
        held = cells[column].drop_nulls().unique()
        user_missing[column] = tuple(plain(c) for c in held if any(r["lo"] <= c <= r["hi"] for r in ranges))
    return Table(path.name, cells.columns, cells, labels, value_labels, user_missing, decimal=".")
