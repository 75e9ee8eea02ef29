"""Several files as one table: from Python, a study file and the command line."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hardship.api import takes
from hardship.errors import InputError
from hardship.options import ReadOptions
from hardship.provenance import inputs_of, made_from
from hardship.tables.join import join
from hardship.tables.options import JoinOptions, StackOptions
from hardship.tables.read import Source, as_table, layout_of, stacked
from hardship.tables.table import Table


def _settled(table: Table, *sources: Any) -> Table:
    """With its keys checked and its rows counted, so that a fault shows where the table is made."""
    len(table.select(table.columns[:1]))
    return made_from(table, inputs_of(*sources))


def listed(files: Any) -> list[Any]:
    if isinstance(files, Mapping):
        return list(files.values())
    return list(files) if isinstance(files, list | tuple) else [files]


def open_stacked(files: Any, options: StackOptions, reading: ReadOptions) -> Table:
    """`files` is a file, a pattern or a frame, a list of those, or a mapping of names to them."""
    if not (sources := listed(files)):
        raise InputError("There is nothing to stack. Name at least one file.")
    names: Sequence[str] = [str(name) for name in files] if isinstance(files, Mapping) else ()
    is_plain = not (options.origin or options.by_label or options.by_code)
    if len(sources) == 1 and is_plain:
        return as_table(sources[0], layout_of(reading))
    paths = [
        Path(source).expanduser() if isinstance(source, str | os.PathLike) else source for source in sources
    ]
    return stacked(paths, layout_of(reading), options, names)


def stack_tables(
    files: Any,
    *,
    origin: str | None = None,
    by_label: str | Sequence[str] | None = None,
    by_code: str | Sequence[str] | None = None,
) -> Table:
    """Put files or frames of several years or countries under one another. Any analysis takes the result.

    files: A pattern such as 'persons_*.dta', a list, or a dict of names to files or frames.
    origin: A new column that says which file a row is from: its name in the dict, or what the * stands for.
    by_label: Columns whose codes differ between the files, to be matched by their value labels.
    by_code: Columns whose value labels differ between the files, while the codes mean the same.
    """
    options = StackOptions.parse({"origin": origin, "by_label": by_label, "by_code": by_code})
    return _settled(open_stacked(files, options, ReadOptions()), *listed(files))


@takes(JoinOptions)
def join_tables(file: Source, other: Source, options: JoinOptions) -> Table:
    """Give each row of `file`, such as a person, the columns of its one row in `other`, such as a household.

    Any analysis takes the result, and counts in its report the rows that were left out, which are also in
    the result's `left_out`. Its `notes` count the rows of `other` that no row needed.
    """
    left, right = (as_table(source, ReadOptions()) for source in (file, other))
    return _settled(join(left, right, options.on, options.unmatched, options.suffix))
