"""`hardship join`: several files as one, for the commands that take one."""

import io
from pathlib import Path
from typing import Any

from pydantic.fields import FieldInfo

from hardship.cli.parameters import command
from hardship.editable import create
from hardship.errors import InputError, plural
from hardship.options import ReadOptions
from hardship.tables.assembly import open_stacked
from hardship.tables.join import join as joined
from hardship.tables.options import JoinOptions, StackOptions
from hardship.tables.read import LAYOUT

_JOINING = JoinOptions.model_fields


def _join(inputs: list[Path], out: Path, given: dict[str, Any]) -> None:
    if out.suffix.lower() not in (".parquet", ".csv"):
        raise InputError(f"--out cannot be {out.name!r}. End it in .parquet or .csv.")
    reading, stacking, joining = (
        {name: value for name, value in given.items() if name in names}
        for names in (LAYOUT, StackOptions.model_fields, _JOINING)
    )
    if joining and len(inputs) < 2:
        raise InputError("Name the file to join too: hardship join PERSONS HOUSEHOLDS --on COLUMN")
    how = JoinOptions.parse(joining) if len(inputs) > 1 else None
    table, *others = (
        open_stacked(path, StackOptions.parse(stacking), ReadOptions.parse(reading)) for path in inputs
    )
    table = joined(table, others[0], how.on, how.unmatched, how.suffix) if how else table
    # The saved file cannot say which codes are missing, so those cells are saved as blanks.
    cells, buffer = table.cells.with_columns(table.cleaned(list(table.user_missing))), io.BytesIO()
    if out.suffix.lower() == ".parquet":
        cells.write_parquet(buffer)
    else:
        from hardship.report.spreadsheets import csv_bytes

        buffer.write(csv_bytes(cells))
    create(out, buffer.getvalue())
    lost = "; ".join(f"{count:,} {reason}" for reason, count in table.left_out.items()) or "none"
    print(*table.notes, f"Wrote {out}, with {plural(len(table), 'row')}. Left out: {lost}.", sep="\n")
    if table.value_labels or table.user_missing:
        print(
            "It has no labels, and blanks for missing codes. To keep those, join the files in a study file."
        )


join = command(
    _join,
    "",  # The summary is given where the command is registered, so that --help need not import this.
    {
        "file": "The rows to keep, such as persons: a file, or a pattern in quotes for several to stack.",
        "other": "The file or pattern with one row for each key, such as households.",
    },
    {
        **_JOINING,
        "on": FieldInfo(default=None, annotation=str, description=_JOINING["on"].description),
        **StackOptions.model_fields,
        **{name: ReadOptions.model_fields[name] for name in LAYOUT},
    },
    out="joined.parquet",
    out_help="The Parquet or CSV file to write.",
    optional=("other",),
)
