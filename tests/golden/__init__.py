"""Stored tables of the demo and the manual's examples, so that no figure changes by oversight.

They are our own earlier output, not independent answers. After a change that is meant to move a figure,
run `pytest --update-golden` on the failing test, and explain the difference in the commit.
"""

import io
from pathlib import Path

import numpy as np
import polars as pl

FOLDER = Path(__file__).parent
MOST_ROWS = 60
# Wide enough for another processor's rounding in an iterative fit.
RELATIVE, ABSOLUTE = 1e-3, 1e-4
# The same optimum takes 286 iterations under one BLAS kernel and 288 under another.
OF_ITERATIONS = 0.02


def saved_tables(out):
    """The exact tables that have a twin in share/, by analysis. The others can be about households."""
    found = {}
    for file in sorted(out.glob("private/**/tables/*.csv")):
        analysis = "".join(file.parts[len(out.parts) + 1 : -2])
        twin = f"{analysis}_{file.name}" if analysis else file.name
        if file.stem == "rows_used" or (out / "share/tables" / twin).exists():
            found.setdefault(analysis, {})[file.stem] = pl.read_csv(file, infer_schema_length=None)
    return found


def result_tables(result):
    return {sheet.name: sheet.ordered(sheet.data) for sheet in result.output().sheets}


def _excerpt(table):
    step = -(-table.height // MOST_ROWS) or 1
    return table.gather_every(step).with_columns(pl.selectors.float().round_sig_figs(6)).write_csv()


def differences(stored, found):
    stored, found = (pl.read_csv(io.StringIO(text), infer_schema=False) for text in (stored, found))
    for old in stored:
        if old.name not in found.columns:
            yield f"column {old.name} is gone"
            continue
        new = found[old.name]
        a, b = (cells.cast(pl.Float64, strict=False).to_numpy() for cells in (old, new))
        relative = OF_ITERATIONS if old.name == "iterations" else RELATIVE
        differs = ~(old.eq_missing(new).to_numpy() | np.isclose(b, a, relative, ABSOLUTE))
        if differs.any():
            row = int(differs.argmax())
            yield f"{old.name} differs in {differs.sum()} rows, first {old[row]} -> {new[row]}"


def compare(name, tables, update):
    """How the tables differ from those stored under `name`. New tables and columns are no difference."""
    file = FOLDER / f"{name}.txt"
    if update:
        parts = (f"== {stem} {table.height}\n{_excerpt(table)}" for stem, table in sorted(tables.items()))
        file.write_text("\n".join(parts), "utf-8")
    faults = []
    for part in f"\n{file.read_text('utf-8')}".split("\n== ")[1:]:
        heading, stored = part.split("\n", 1)
        stem, rows = heading.split()
        if stem not in tables:
            faults.append(f"{name}: table {stem} is gone")
        elif tables[stem].height != int(rows):
            faults.append(f"{name}: {stem} has {tables[stem].height} rows, not {rows}")
        else:
            faults += [f"{name}: {stem}: {fault}" for fault in differences(stored, _excerpt(tables[stem]))]
    return faults
