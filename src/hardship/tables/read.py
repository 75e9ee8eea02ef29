"""The one way in: a path, or a pandas or polars frame, becomes a Table."""

import filecmp
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from hardship.api import takes
from hardship.compute.fork import refuse_dead_threads
from hardship.errors import InputError, check_limit, listing, suggestion
from hardship.options import EVERY_COLUMN, ReadOptions
from hardship.provenance import files_of, stamp_of
from hardship.tables.delimited import read_delimited
from hardship.tables.faults import unreadable_as_fault
from hardship.tables.frames import read_frame
from hardship.tables.layout import MOST_COLUMNS
from hardship.tables.options import StackOptions
from hardship.tables.parquet import SUFFIXES, is_parquet, read_parquet
from hardship.tables.replicates import with_replicate_columns
from hardship.tables.silc.files import is_delivery, join_delivery
from hardship.tables.spelling import plain
from hardship.tables.stack import stack
from hardship.tables.table import Table

Source = Any
"""A path, a Table, or a pandas or polars frame."""

LAYOUT = ("sheet", "encoding", "decimal", "date_order")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_LABELLED = (".sav", ".zsav", ".dta", ".sas7bdat", ".xpt")
_TABLES = (".csv", ".tsv", ".tab", ".txt", ".gz", ".zip", *SUFFIXES, *_WORKBOOKS, *_LABELLED)
_NOT_TABLES = (
    ".7z",
    ".bz2",
    ".xz",
    ".rds",
    ".rdata",
    ".json",
    ".pdf",
    ".docx",
    ".feather",
    ".por",
    ".sas7bcat",
    ".toml",
)

_workbooks: ContextVar[dict[object, Table]] = ContextVar("workbooks")


@contextmanager
def opening_workbooks_once() -> Iterator[None]:
    """A workbook is read whole even for its header, and a study opens it several times for each analysis."""
    token = _workbooks.set({})
    try:
        yield
    finally:
        _workbooks.reset(token)


def _read_file(path: Path, options: ReadOptions, header: bool) -> Table:
    suffix = path.suffix.lower()
    if is_several(path):
        return stacked([path], layout_of(options), StackOptions())
    if not path.exists():
        beside = [file.name for file in path.parent.glob("*")]
        raise InputError(f"There is no file {path}.{suggestion(path.name, beside)}")
    if path.is_dir() or is_parquet(path):
        with unreadable_as_fault(path):
            return read_parquet(path)
    if suffix in _NOT_TABLES:
        raise InputError(
            f"{path.name} is not in a format that can be read. Unpack it, or save it as CSV, Parquet, xlsx, "
            "SPSS, Stata or SAS."
        )
    if suffix in _WORKBOOKS:
        from hardship.tables.workbook import read_workbook

        held, key = _workbooks.get({}), (path, stamp_of(path), options.sheet, header)
        if key not in held:
            held[key] = read_workbook(path, options, header)
        return held[key]
    if suffix in _LABELLED:
        from hardship.tables.labelled import read_labelled

        return read_labelled(path, options)
    with unreadable_as_fault(path):
        return read_delimited(path, options, header)


def is_several(path: Path) -> bool:
    """Whether this is a pattern that fits some file, or a folder that is not one Parquet table."""
    return not is_parquet(path) if path.is_dir() else not path.exists() and bool(files_of(path))


def layout_of(options: ReadOptions) -> ReadOptions:
    """What each part of a combined table is read with. Codes and labels are for the whole."""
    return ReadOptions(**{name: getattr(options, name) for name in LAYOUT})


def _bare(name: str) -> str:
    """Without its suffixes. Other full stops are part of a name, as in 2019.1."""
    stem, dot, suffix = name.rpartition(".")
    return _bare(stem) if (dot + suffix).lower() in _TABLES else name


def members(path: Path) -> dict[Path, str]:
    """The tables that a path stands for, each with its name: what the pattern's * stand for, or its stem."""
    if not is_several(path):
        return {path: _bare(path.name)}
    wild = re.compile(re.sub(r"\\\[.+?\\]|\\\?", "(.)", re.escape(path.as_posix())).replace(r"\*", "([^/]*)"))
    found = {}
    for file in files_of(path):
        if file.suffix.lower() in _TABLES and not file.name.startswith((".", "~$")):
            parts = wild.fullmatch(file.as_posix())
            found[file] = _bare(" ".join(parts.groups() if parts else ())) or _bare(file.name)
    if not found:
        raise InputError(f"{path} has no file that can be read as a table. Name the file.")
    return found


def open_all(sources: Sequence[Source], options: ReadOptions) -> list[tuple[int, str, Table]]:
    """Each table that some paths and frames stand for, with its source's position and its name."""
    found, seen = [], dict[Path, Path]()
    for number, source in enumerate(sources):
        for part, name in (
            members(source).items() if isinstance(source, Path) else [(source, str(number + 1))]
        ):
            if isinstance(part, Path):
                bare = part.resolve().with_name(part.name.removesuffix(".gz")).with_suffix("")
                copies = (
                    other
                    for other in seen.values()
                    if other.is_file() and filecmp.cmp(other, part, shallow=False)
                )
                if first := seen.get(bare) or (part.is_file() and next(copies, None)):
                    raise InputError(
                        f"{first.name} and {part.name} seem to be the same data twice. Name only one."
                    )
                seen[bare] = part
            found.append((number, name, as_table(part, options)))
    return found


def stacked(
    sources: Sequence[Source], reading: ReadOptions, options: StackOptions, names: Sequence[str] = ()
) -> Table:
    """Files of one kind under one another; or the D, H, R and P files of EU-SILC, joined."""
    numbers, own, tables = zip(*open_all(sources, reading), strict=True)
    first = sources[0].name if isinstance(sources[0], Path) else tables[0].source
    if is_delivery(tables):
        if options != StackOptions():
            raise InputError(
                "EU-SILC files name their country and year, and take no origin, by_label or by_code."
            )
        return join_delivery(
            tables, first if len(sources) == 1 else f"{first} with {len(sources) - 1:,} more"
        )
    if folder := next((s for s in sources if isinstance(s, Path) and s.is_dir() and is_several(s)), None):
        raise InputError(
            f"{folder} is a folder. Name the file in it, or several to stack, as in '{folder}/*.csv'."
        )
    names = [names[number] for number in numbers] if names else own
    if options.origin and len({*zip(names, numbers, strict=True)}) > len(set(names)):
        raise InputError(
            f"Two files would have the same {options.origin}, among {listing(names)}. Name each."
        )
    return stack(tables, names, options.origin, options.by_label, options.by_code)


def _labelled(table: Table, options: ReadOptions) -> Table:
    given = options.labels
    if given is None:
        return table
    if not isinstance(given, Mapping):
        codebook = as_table(given, ReadOptions())
        if len(codebook.columns) < 2:
            raise InputError(f"{codebook.source} needs two columns: each column's name, then its label.")
        given = dict(zip(*codebook.cleaned(codebook.columns[:2]), strict=True))
    labels, value_labels = (
        dict(table.labels),
        {name: dict(codes) for name, codes in table.value_labels.items()},
    )
    for name, label in given.items():
        column, _, code = str(name).rpartition("=")
        if label and table.has(name):
            labels[table.find(name)] = plain(label)
        for match in table.matching(column) if label and column else ():
            value_labels.setdefault(match, {})[plain(code)] = plain(label)
    return replace(table, labels=labels, value_labels=value_labels)


def as_table(source: Source, options: ReadOptions, *, header: bool = True, only_input: bool = True) -> Table:
    """Open any source under an analysis's options.

    Where the analysis has several inputs (`only_input=False`), codes may name another input's column.
    """
    refuse_dead_threads()
    if isinstance(source, Table):
        # Codes given to `read_table` hold on, unless the analysis gives its own.
        stored = source.__dict__.get("cells", source.stored)
        table = replace(source, stored=stored, options=options.over(source.options))
        return with_replicate_columns(_labelled(table, options))
    is_path = isinstance(source, str | os.PathLike)
    table = _read_file(Path(source).expanduser(), options, header) if is_path else read_frame(source)
    check_limit(f"columns in {table.source}", len(table.columns), MOST_COLUMNS, "Export fewer.")
    if isinstance(table.stored, pl.DataFrame) and table.stored.is_empty():
        raise InputError(f"{table.source} has no rows of data.")
    if only_input:
        table.match({*options.missing, *options.yes, *options.no} - {EVERY_COLUMN})
    return with_replicate_columns(_labelled(replace(table, options=options), options))


@takes(ReadOptions)
def read_table(path: Source, options: ReadOptions) -> Table:
    """Read CSV or TSV (also zipped), Parquet, xlsx, SPSS, Stata or SAS, with its labels.

    Any analysis takes the result in place of a frame. Its `frame` is a polars frame.
    """
    table = as_table(path, options)
    return replace(table, stored=table.cells, user_missing=dict(table.user_missing))
