"""From an edge list's ids to the rows of the node table."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from hardship.errors import InputError, listing, plural
from hardship.tables import Table, as_table, categories, identifiers
from hardship.tables.spelling import fold
from hardship.takeup.matrices import edge_list, names_matrices
from hardship.takeup.options import TakeupOptions, TakeupScoreOptions

AnyOptions = TakeupOptions | TakeupScoreOptions

MOST_RELATIONS = 60
_ENDS = (("source", "target"), ("from", "to"), ("ego", "alter"))


@dataclass(frozen=True)
class Ties:
    """The rows of the edge list whose two ends are listed households."""

    one: np.ndarray
    other: np.ndarray
    kind: np.ndarray
    relations: list[str]
    unlisted: int


def village_codes(table: Table, column: str, names: list[str]) -> np.ndarray:
    """Each row's position among the villages `names`; -1 if it has none of them."""
    coded = categories(table, column)
    place = {fold(name): position for position, name in enumerate(names)}
    return np.array([*(place.get(fold(value), -1) for value in coded.values), -1])[coded.codes]


def _end_columns(table: Table, options: AnyOptions, taken: list[str | None]) -> list[str]:
    if options.ends:
        if len(set(options.ends)) != 2:
            raise InputError(f"--ends names {listing(options.ends)}. Name two columns, as in --ends from,to.")
        return [table.find(column) for column in options.ends]
    for pair in _ENDS:
        if all(map(table.has, pair)):
            return [table.find(column) for column in pair]
    rest = [column for column in table.columns if column not in taken]
    # Numbers for names mean that there is no header, and that the first tie would be lost.
    if len(rest) != 2 or any(column[0].isdigit() for column in rest):
        raise InputError(
            f"{table.source} has no columns 'source' and 'target', but {listing(table.columns)}. Name the "
            "two columns of ids with --ends a,b. If it is an adjacency matrix, give its key file with "
            "--keys."
        )
    return rest


def _open(
    edges: Any, options: AnyOptions, names: list[str]
) -> tuple[Table, list[str], str | None, str | None]:
    """The edge list, with its columns of ids, of villages and of relations."""
    # An id of 8 is no missing answer, whatever the codes of the node table.
    reading = options.model_copy(update={"missing": {}, "yes": {}, "no": {}, "labels": None})
    if names_matrices(edges, options.keys):
        table = as_table(edge_list(edges, options.keys, names if options.group else None), reading)
        village, relation = (
            "village" if options.group else None,
            None if options.relation == "" else "relation",
        )
        return replace(table, source="The adjacency matrices"), ["source", "target"], village, relation
    try:
        table = as_table(edges, reading)
    except InputError as fault:
        if "no header" in str(fault) or "*" in str(fault):
            raise InputError(f"{fault} For an adjacency matrix, give its key file with --keys.") from None
        if not options.sheet:
            raise
        # --sheet names the sheet of the households, and the ties may be in a workbook of their own.
        table = as_table(edges, reading.model_copy(update={"sheet": None}))
    village = table.find(options.group) if options.group and table.has(options.group) else None
    named = "relation" if options.relation is None and table.has("relation") else options.relation
    relation = table.find(named) if named else None
    return table, _end_columns(table, options, [village, relation]), village, relation


def _relations(table: Table, column: str | None) -> tuple[np.ndarray, list[str]]:
    if column is None:
        return np.zeros(len(table), np.int8), []
    coded = categories(table, column)
    if len(coded.labels) > MOST_RELATIONS:
        raise table.fault(
            column,
            f"has {len(coded.labels):,} kinds of tie, and the limit is {MOST_RELATIONS}. Group them into "
            "fewer, or ignore them with --relation ''.",
        )
    blank = coded.codes < 0
    names = coded.labels + ["(unknown)"] * bool(blank.any())
    return np.where(blank, len(coded.labels), coded.codes).astype(np.int8), names


def read_ties(edges: Any, options: AnyOptions, ids: pl.Series, group: np.ndarray, names: list[str]) -> Ties:
    """Match the ties to households with these `ids` and positions `group` among the villages `names`."""
    table, ends, village, relation = _open(edges, options, names)
    restart = ids.n_unique() < len(ids)
    if restart and village is None:
        raise InputError(
            f"Ids such as {listing(ids.filter(ids.is_duplicated()).unique().sort(), 3)} occur in more than "
            f"one village, so {table.source} needs the column {options.group!r} as well. Add it."
        )
    stated = village_codes(table, village, names) if village else np.zeros(len(table), np.int64)
    listed = pl.DataFrame({"id": ids, "village": group.astype(np.int64)}).with_row_index("row")
    on = ["id", "village"] if restart else ["id"]
    wanted = [identifiers(table, column, blanks=True) for column in ends]
    one, other = (
        pl.DataFrame({"id": end, "village": stated})
        .join(listed.select(*on, "row"), on=on, how="left", maintain_order="left")["row"]
        .cast(pl.Int32)
        .fill_null(-1)
        .to_numpy(writable=True)
        for end in wanted
    )
    if village:
        # Ids that start again in each village look unique when the node table lists only some villages.
        elsewhere = (group[one] != stated) & (group[other] != stated) & (one >= 0) & (other >= 0)
        elsewhere &= table.column(village).is_not_null().to_numpy()
        one[elsewhere] = other[elsewhere] = -1
    known = (one >= 0) & (other >= 0)
    if not known.all() and not (options.listed_only and known.any()):
        shown = [end.fill_null("a blank") for end in wanted]
        if village and (restart or elsewhere.any()):
            shown = [
                end + " in village " + table.column(village).cast(pl.String).fill_null("?") for end in shown
            ]
        unknown = pl.concat([shown[0].filter(one < 0), shown[1].filter(other < 0)]).unique().sort()
        remedy = (
            "Add them, or keep only the ties among listed households with --listed-only."
            if known.any()
            else "No tie matches at all: check that both files spell the ids alike."
        )
        raise InputError(
            f"{table.source}: columns {listing(ends)} have {plural(int((~known).sum()), 'tie')} to "
            f"{plural(len(unknown), 'unknown id')}, which the node table does not list: {listing(unknown)}. "
            f"{remedy}"
        )
    kind, relations = _relations(table, relation)
    return Ties(one[known], other[known], kind[known], relations, int((~known).sum()))
