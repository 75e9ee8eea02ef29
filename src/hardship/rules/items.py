"""Which columns are the items where there is no rules file, and which codes hold for an item."""

from collections.abc import Sequence
from dataclasses import replace

from hardship.errors import InputError
from hardship.options import ReadOptions
from hardship.tables import Table


def choose_items(table: Table, named: Sequence[str], exclude: Sequence[str], by: Sequence[str]) -> list[str]:
    """A column that is named as an item stays one when it also forms groups, or every score would change."""
    keys = {table.find(name) for name in named if table.has(name)} & table.key_columns
    keys -= {*table.match(exclude)}
    if clash := keys - {*table.match(by)}:
        raise table.fault(min(clash), "is named as an item and as part of the design. Give it one role.")
    chosen = {*table.choose(named, exclude), *keys}
    if not chosen:
        raise InputError(f"{table.source} has no column left to use as an item. Name them with --items.")
    return [column for column in table.match(named) or table.columns if column in chosen]


def without_keys(table: Table) -> Table:
    """The table to read items from. Codes for all columns spare a key, but not an item that is one too."""
    reading = {name: getattr(table.options, name) for name in ReadOptions.model_fields}
    return replace(table, stored=table.cells, options=ReadOptions.model_construct(**reading))
