"""From an edge list's ids to the rows of the node table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from hardship.analyses.takeup.options import AnyOptions
from hardship.analyses.takeup.reading.matrices import edge_list, names_matrices
from hardship.errors import InputError, listing, plural
from hardship.tables import Table, as_table, categories, identifiers
from hardship.tables.categories import Categories
from hardship.tables.matching import Matching
from hardship.tables.spelling import fold

MOST_RELATIONS = 60
_ENDS = (("source", "target"), ("from", "to"), ("ego", "alter"))
_STRENGTHS = ("weight", "strength", "value", "tie", "link")


@dataclass(frozen=True)
class Ties:
    """The rows of the edge list whose two ends are listed households."""

    one: np.ndarray
    other: np.ndarray
    kind: np.ndarray
    relations: list[str]
    unlisted: int


class _EdgeList(NamedTuple):
    table: Table
    ends: list[str]
    village: str | None
    relation: str | None


def village_codes(table: Table, column: str, groups: Categories) -> np.ndarray:
    """Each row's position among the villages, which it may give by code or by label; -1 if it has none."""
    coded = categories(table, column)
    by_value, by_label = village_places(coded.values, groups), village_places(coded.labels, groups)
    return np.append(np.where(by_value < 0, by_label, by_value), -1)[coded.codes]


def village_places(names: Sequence[Any], groups: Categories) -> np.ndarray:
    """The position among the villages of each code or label; -1 if it has none."""
    matching = Matching.of(pl.Series(groups.values))

    def keys(texts: Sequence[Any]) -> pl.Series:
        return matching.key(pl.Series(map(fold, texts), dtype=pl.String))

    exact = {fold(name): place for own in (groups.labels, groups.values) for place, name in enumerate(own)}
    loose = {key: place for place, key in enumerate(keys(groups.values))}
    places = [exact.get(fold(name), loose.get(key, -1)) for name, key in zip(names, keys(names), strict=True)]
    return np.array(places, int)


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


def _open(edges: Any, options: AnyOptions, names: list[str], scope: list[str]) -> _EdgeList:
    # An id of 8 is no missing answer, whatever the codes of the node table.
    reading = options.model_copy(update={"missing": {}, "yes": {}, "no": {}, "labels": None})
    if names_matrices(edges, options.keys):
        table = as_table(edge_list(edges, options.keys, names if options.group else None), reading)
        return _EdgeList(
            replace(table, source="The adjacency matrices"),
            ["source", "target"],
            "village" if options.group else None,
            None if options.relation == "" else "relation",
        )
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
    return _EdgeList(
        table,
        _end_columns(table, options, [village, relation, *map(table.find, filter(table.has, scope))]),
        village,
        relation,
    )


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


def _refuse_absent_ties(edge_list: _EdgeList, ids: list[str], rows: np.ndarray, groups: Categories) -> None:
    """A table of pairs, with 0 for those without a tie, would be read as tying them all."""
    table, sizes = edge_list.table, np.bincount(groups.codes)
    taken = {*edge_list.ends, edge_list.village, edge_list.relation, *map(table.find, filter(table.has, ids))}
    spare, nearly_all = [name for name in table.columns if name not in taken], 0.9 * sizes @ (sizes - 1) / 2
    is_complete = bool(spare) and rows.shape[1] >= nearly_all
    if is_complete:
        inside = (rows[0] != rows[1]) & (groups.codes[rows[0]] == groups.codes[rows[1]])
        is_complete = pl.DataFrame(np.sort(rows[:, inside].T)).n_unique() >= nearly_all
    for name in spare:
        if is_complete or fold(name) in _STRENGTHS:
            cells = table.column(name).cast(pl.String)
            is_absent = cells.str.contains(r"(?i)^(0([.,]0*)?|no?|false)$")
            # Where ties are only ticked, the other pairs are blank.
            is_ticked = is_complete and cells.drop_nulls().n_unique() == 1
            if absent := int(is_absent.fill_null(is_ticked).sum()):
                raise table.fault(
                    name,
                    f"is 0, no or blank in {plural(absent, 'row')}, but every row is read as a tie. Keep "
                    "only the rows that are ties; or, if they all are, remove the column.",
                )


def _unknown_ids(edge_list: _EdgeList, rows: np.ndarray, by_village: bool) -> InputError:
    """The fault of ties whose ends have no `rows` (2, ties) in the node table."""
    table, known = edge_list.table, (rows >= 0).all(axis=0)
    shown = [identifiers(table, end, blanks=True).fill_null("a blank") for end in edge_list.ends]
    if edge_list.village and by_village:
        village = table.column(edge_list.village).cast(pl.String).fill_null("?")
        shown = [end + " in village " + village for end in shown]
    unknown = pl.concat(shown).filter(rows.ravel() < 0).unique().sort()
    remedy = "No tie matches at all: check that both files spell the ids alike."
    if known.any():
        remedy = "Add them, or keep only the ties among listed households with --listed-only."
    return InputError(
        f"{table.source}: columns {listing(edge_list.ends)} have {plural(int((~known).sum()), 'tie')} to "
        f"{plural(len(unknown), 'unknown id')}, which the node table does not list: {listing(unknown)}. "
        f"{remedy}"
    )


def read_ties(edges: Any, options: AnyOptions, keys: pl.DataFrame, groups: Categories) -> Ties:
    """Match the ties to the households with these `keys` and villages.

    A tie's two ends are ids of the last column of `keys`. They share the columns before it, such as a
    district, which the edge list needs only where ids start again in each.
    """
    *scope, ids = keys.get_columns()
    opened = _open(edges, options, groups.values, [part.name for part in scope])
    table, village = opened.table, opened.village
    stated = village_codes(table, village, groups) if village else np.zeros(len(table), np.int64)
    matching = Matching.of(ids)
    listed, wanted = {"id": matching.key(ids)}, dict[str, Any]()
    for part in scope:
        if table.has(part.name):
            own, name = Matching.of(part), f"in {part.name}"
            listed[name], wanted[name] = own.key(part), own.keys(table, part.name)
    restart = bool(pl.DataFrame(listed).is_duplicated().any())
    if restart and village:
        listed["village"], wanted["village"] = pl.Series(groups.codes, dtype=pl.Int64), stated
    nodes = pl.DataFrame(listed)
    if restart and (repeated := nodes.is_duplicated()).any():
        absent = [name for name in (*keys.columns[:-1], options.group) if name and not table.has(name)]
        raise InputError(
            f"Ids such as {listing(ids.filter(repeated).unique().sort(), 3)} occur in more than one place, "
            f"so {table.source} needs the column {listing(absent)} as well. Add it."
        )

    def find(end: str) -> np.ndarray:
        matched = pl.DataFrame({"id": matching.keys(table, end)} | wanted).join(
            nodes.with_row_index("row"), on=nodes.columns, how="left", maintain_order="left"
        )
        return matched["row"].cast(pl.Int32).fill_null(-1).to_numpy()

    rows, elsewhere = np.array([find(end) for end in opened.ends]), np.zeros(len(table), bool)
    if village:
        # Ids that start again in each village look unique when the node table lists only some villages.
        elsewhere = ((groups.codes[rows] != stated) & (rows >= 0)).all(axis=0)
        elsewhere &= table.column(village).is_not_null().to_numpy()
        rows[:, elsewhere] = -1
    known = (rows >= 0).all(axis=0)
    if not known.all() and not (options.listed_only and known.any()):
        raise _unknown_ids(opened, rows, restart or bool(elsewhere.any()))
    _refuse_absent_ties(opened, keys.columns, rows[:, known], groups)
    kind, relations = _relations(table, opened.relation)
    return Ties(rows[0, known], rows[1, known], kind[known], relations, int((~known).sum()))
