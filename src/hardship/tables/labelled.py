"""SPSS, Stata and SAS files, with their labels and user-missing codes. Only the columns in use are read."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from string import ascii_lowercase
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
    ".sav": partial(pyreadstat.read_sav, user_missing=True),
    ".zsav": partial(pyreadstat.read_sav, user_missing=True),
    ".dta": partial(pyreadstat.read_dta, user_missing=True),
    ".sas7bdat": partial(pyreadstat.read_sas7bdat, user_missing=True),
    ".xpt": pyreadstat.read_xport,
}
# Stata's .a and SAS's .A arrive as letters among the numbers.
_TAGS = {".dta": tuple(ascii_lowercase), ".sas7bdat": (*ascii_lowercase, "_")}
_ERRORS = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError)


def _value_labels(path: Path, meta: Any) -> dict[str, dict[str, str]]:
    coded = meta.variable_value_labels
    # SAS keeps them in a catalogue beside the data.
    catalogues = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")]
    if path.suffix.lower() == ".sas7bdat" and (catalogue := next(filter(Path.is_file, catalogues), None)):
        with unreadable_as_fault(catalogue, *_ERRORS):
            formats = pyreadstat.read_sas7bcat(catalogue, output_format="dict")[1].value_labels
        coded = {column: formats[name] for column, name in meta.variable_to_label.items() if name in formats}
    return {
        column: {plain(code): plain(label) for code, label in codes.items()}
        for column, codes in coded.items()
    }


def _spss_missing(meta: Any, read: Callable[[list[str]], pl.DataFrame]) -> dict[str, tuple[str, ...]]:
    """Each column's missing codes. Those in a range are the ones that the column holds."""
    spans = {column: [(r["lo"], r["hi"]) for r in ranges] for column, ranges in meta.missing_ranges.items()}
    codes = {column: tuple(plain(low) for low, _ in ranges) for column, ranges in spans.items()}
    ranged = [column for column, ranges in spans.items() if any(low != high for low, high in ranges)]
    for cells in read(ranged) if ranged else ():
        held, ranges = cells.drop_nulls().unique(), spans[cells.name]
        codes[cells.name] = tuple(plain(c) for c in held if any(low <= c <= high for low, high in ranges))
    return codes


def _crashes_reader(path: Path) -> bool:
    """ReadStat can take the process down on a damaged SPSS header, so another process tries it first."""
    trial = (
        "import pyreadstat, sys; pyreadstat.read_sav(sys.argv[1], metadataonly=True, output_format='dict')"
    )
    return subprocess.run([sys.executable, "-P", "-c", trial, path], capture_output=True).returncode not in (
        0,
        1,
    )


def read_labelled(path: Path, options: ReadOptions) -> Table:
    suffix = path.suffix.lower()
    if suffix == ".xpt" and path.stat().st_size % _XPORT_RECORD:
        # The format has no count of rows to show that some are gone.
        raise InputError(f"{path.name} is cut off, or is no SAS transport file. Export it again.")
    if suffix in (".sav", ".zsav") and _crashes_reader(path):
        raise InputError(f"{path.name} has a damaged header. Export it again.")
    reader = partial(_READERS[suffix], path, output_format="polars", encoding=options.encoding)
    with unreadable_as_fault(path, *_ERRORS):
        meta = reader(metadataonly=True)[1]

    def read(columns: list[str]) -> pl.DataFrame:
        with unreadable_as_fault(path, *_ERRORS):
            cells = reader(usecols=columns)[0][columns]
        if cells.is_empty():
            raise InputError(f"{path.name} has no rows of data. Export it again.")
        tagged = [column for column in cells if column.dtype == pl.Object]
        return cells.with_columns(
            pl.Series(c.name, [v if v is None else plain(v) for v in c], pl.String) for c in tagged
        )

    def batches(columns: list[str]) -> Iterator[pl.DataFrame]:
        yield read(columns)

    if not meta.column_names or not all(meta.column_names):
        raise InputError(f"{path.name} has lost its column names. Export it again.")
    numeric = [column for column, kind in meta.readstat_variable_types.items() if kind != "string"]
    return Table(
        path.name,
        meta.column_names,
        batches,
        labels={column: plain(label) for column, label in meta.column_names_to_labels.items() if label},
        value_labels=_value_labels(path, meta),
        user_missing=dict.fromkeys(numeric, _TAGS[suffix]) if suffix in _TAGS else _spss_missing(meta, read),
        decimal=".",
        expected_rows=meta.number_rows or 0,
    )
