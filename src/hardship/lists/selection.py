"""The list: a model's rows with `rank`, `selected` and the columns that the user carries along."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from hardship.errors import InputError, listing, plural
from hardship.lists.budget import places
from hardship.lists.lot import lots_without_ids
from hardship.lists.priority import Priority, own_column
from hardship.lists.queue import Queue, by_lot, household_codes, key_lots
from hardship.options import EVERY_COLUMN, ScoreOptions
from hardship.sample.groups import ALL, Grouping
from hardship.sample.keys import ROW, with_keys
from hardship.sample.reading import overfull
from hardship.tables import Table, periods
from hardship.tables.pieces import in_one_piece

_PIECE = 500_000


@dataclass(frozen=True, eq=False)
class Drawn:
    """How a budget was spent."""

    areas: Grouping
    """With a code for each row that competes; one area if the budget is overall."""
    competing: np.ndarray | None
    """The positions of those rows, unless they are all."""
    summary: pl.DataFrame
    """By area: households, how many are ranked and selected, and what the lot decided."""
    notes: Sequence[str]
    """For the terminal."""
    stale: int
    """The selected rows whose period is not the file's last."""
    unit: str
    """What takes a place: a "household", or a "person" where nothing says who live together."""


@dataclass(frozen=True, eq=False)
class Selection:
    rows: pl.DataFrame
    """The keys, the carried columns, `rank` and `selected` under a budget, and then the model's columns."""
    priority: Priority
    given: Table
    """The carried columns and that of the areas, as the file has them."""
    keys: list[str]
    """The user's columns in `rows`: ids, period, area and those carried."""
    drawn: Drawn | None = None
    """None without a budget."""

    def column(self, name: str) -> str:
        return own_column(self.rows, name, self.keys)


def check_columns(table: Table, options: ScoreOptions, household: Sequence[str]) -> None:
    """Refuse a slip before the model has scored millions of rows. `household` is the model's key."""
    table.match([*options.carry, *filter(None, [options.per])])
    is_told = options.household or options.unit == "households"
    if options.budget and not is_told and (absent := [name for name in household if not table.has(name)]):
        raise InputError(
            f"{table.source} lacks {listing(absent)}, which named the households when the model was fitted, "
            "and a list keeps their members together. Name their column with --household; or, if each row "
            "is a household, add --unit households."
        )
    for name in ("weight", "count"):
        if options.budget and getattr(options, name, None):
            raise InputError(
                f"--budget lists the file's own households once each, so it takes no --{name}. Drop one."
            )


def sparing_keys(table: Table) -> Table:
    """For reading areas and groups: a missing code that was given for all answers must not blank area 9."""
    missing = {name: codes for name, codes in table.options.missing.items() if name != EVERY_COLUMN}
    return replace(table, options=table.options.model_copy(update={"missing": missing}), skipped={}, notes=[])


def _given(table: Table, options: ScoreOptions) -> Table:
    columns, table = table.match([*filter(None, [options.per]), *options.carry]), sparing_keys(table)
    if not columns:
        return replace(table, stored=pl.DataFrame(), columns=[])
    # An area's name takes 16 bytes a row as text, and 4 as a category.
    areas = pl.selectors.string() & pl.selectors.by_name(columns[: bool(options.per)])

    def batches(names: list[str]) -> Iterator[pl.DataFrame]:
        return (batch.cast({areas: pl.Categorical}) for batch in table.batches(names))

    pieces = replace(table, stored=batches)
    return replace(table, stored=in_one_piece([pieces.select(columns).cells]), columns=columns)


def _period(times: pl.Series, table: Table) -> np.ndarray:
    if isinstance(times.dtype, pl.Enum):
        return times.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    own = replace(table, stored=times.to_frame(), columns=[times.name])
    return periods(own, times.name, getattr(table.options, "waves", ())).codes


def latest_rows(
    rows: pl.DataFrame, priority: Priority, table: Table, need: pl.Series | None = None
) -> tuple[np.ndarray | None, pl.Series]:
    """The positions of the rows that compete, or None for all; and whether each is of an earlier period than
    the file's last. A period in which the `need` is known goes before any in which it is not."""
    time, keys = priority.time, [key for key in (priority.id, priority.household) if key]
    if priority.among is None and not (time and keys):
        return None, pl.Series([False])
    when = _period(rows[time], table) if time else np.zeros(rows.height, np.int32)
    standing = when if need is None else when + (when.max() + 2) * need.is_not_null().to_numpy()
    ours = {"\0place": np.arange(rows.height), "\0period": when, "\0standing": standing}
    kept = rows.hstack(pl.DataFrame(ours)).filter(True if priority.among is None else priority.among)
    _, period, best = map(pl.col, ours)
    if (
        time
        and len(keys) > 1
        and kept.drop_nulls(priority.id[-1]).select(*priority.id, period).is_duplicated().any()
    ):
        # A number within the household: member 1 of one household is no later record of another's.
        keys[0] = list(dict.fromkeys([*priority.household, *priority.id]))
    for key in keys if time else ():
        kept = kept.filter((best == best.max().over(key)) | pl.col(key[-1]).is_null())
    return kept["\0place"].to_numpy(), kept.select(period < when.max()).to_series()


def _refuse_repeats(ids: pl.DataFrame, household: np.ndarray, table: Table) -> None:
    """An id that recurs may mean members, periods or strangers, and only members may share a place."""
    if (is_repeated := np.bincount(household)[household] > 1).any():
        example, key = " ".join(map(str, ids.row(int(is_repeated.argmax())))), ",".join(ids.columns)
        raise table.fault(
            ids.columns[-1],
            f"has {example!r} more than once ({plural(int(is_repeated.sum()), 'row')} share an id). If such "
            f"rows are members of a household, add --household {key}, and they are selected together. If "
            f"numbers start again in each area, give --id AREA,{key}. If they are periods, keep the last.",
        )


def refuse_twins(rows: pl.DataFrame, ids: Sequence[str], household: Sequence[str], table: Table) -> None:
    """A household has each member once. A second one is a stranger, or of another period."""
    if not (household and (own := [name for name in ids if name not in household])):
        return
    is_named = rows[own[-1]].is_not_null() & rows[household[-1]].is_not_null()
    if (is_twin := rows[[*household, *own]].hash_rows().is_duplicated() & is_named).any():
        row = int(is_twin.arg_max() or 0)
        member, home = (" ".join(map(str, rows[list(part)].row(row))) for part in (own, household))
        raise table.fault(
            own[-1],
            f"has {member!r} more than once in household {home!r} ({plural(int(is_twin.sum()), 'row')}). If "
            "numbers start again in each area, name both, as in --household AREA,HOUSEHOLD. If these rows "
            "are periods or copies, keep the last.",
        )


def _households(
    rows: pl.DataFrame, priority: Priority, table: Table, source: np.ndarray | None, seed: int
) -> tuple[np.ndarray, np.ndarray | None]:
    """Each row's lot and household."""
    if not (columns := list(priority.household or priority.id)):
        lots = lots_without_ids(table if priority.table is None else priority.table, seed)
        return lots if source is None else lots[source], None
    if priority.table is not None and not table.has(columns[-1]):
        # The long form of a wide file without ids numbers its rows.
        return lots_without_ids(table, seed)[rows[columns[-1]].cast(pl.Int64).to_numpy() - 1], None
    lots = key_lots(rows[columns], rows[list(priority.id)], seed)
    household = household_codes(rows[columns], lots)
    if household is not None and not priority.household:
        _refuse_repeats(rows[columns], household, table)
    if household is not None and (members := overfull(np.bincount(household))):
        raise table.fault(
            columns[-1],
            f"puts {members:,.0f} rows in the usual household, and members are selected together. If its "
            f"numbers start again in each area, name both, as in --household AREA,{columns[-1]}.",
        )
    return lots, household


def _areas(given: Table, options: ScoreOptions, source: np.ndarray | None, rows: int) -> Grouping:
    if not options.per:
        return Grouping(ALL, "Everyone", np.zeros(rows, np.uint8), [ALL], [ALL])
    areas = Grouping.read(given, options.per)
    codes = areas.codes.astype(np.uint16)
    return replace(areas, codes=codes if source is None else codes[source])


def _in_one_area(areas: Grouping, household: np.ndarray, keys: pl.DataFrame, table: Table) -> Grouping:
    """A member whose area is blank lives with the others. Two areas for one household are a fault."""
    first = np.full(household.max() + 1, len(areas.names) - 1, areas.codes.dtype)
    np.minimum.at(first, household, areas.codes)
    if (apart := (areas.codes != first[household]) & (areas.codes < len(areas.values))).any():
        row = int(apart.argmax())
        both = (areas.names[code] for code in (first[household[row]], areas.codes[row]))
        raise table.fault(
            areas.column,
            f"has both {listing(both)} for household {' '.join(map(str, keys.row(row)))!r}, whose members "
            "are selected together. Correct it; or, if numbers start again in each area, give --household "
            f"{areas.column},{keys.columns[-1]}.",
        )
    return replace(areas, codes=first[household])


def need_of(rows: pl.DataFrame, priority: Priority) -> pl.Series:
    """Higher for the needier, and null for a row that cannot be ranked."""
    by = priority.by
    need = rows[own_column(rows, by, priority.keys)] if isinstance(by, str) else by
    need = need.fill_nan(None) if need.dtype.is_float() and need.is_nan().any() else need
    return -need.cast(pl.Float64) if priority.low_first else need


def _notes(
    summary: pl.DataFrame, priority: Priority, options: ScoreOptions, stale: int, unit: str
) -> list[str]:
    total = summary.select(pl.col("households", "ranked", "selected", "in_lot", "selected_by_lot").sum())
    households, ranked, selected, tied, won = total.row(0)
    where = f", in {plural(summary.height, 'area')}" * bool(options.per)
    notes = [
        f"Selected: {selected:,} of {plural(ranked, unit)}{where}. "
        "The list is for offering support, never for refusing it.",
        f"The budget ends among equal scores: a lot with seed {options.seed} chose {won:,} of those {tied:,}."
        * bool(tied),
        f"Not ranked: {plural(households - ranked, unit)} {priority.unranked}." * (households > ranked),
        f"Selected on an earlier period, for lack of the file's last: {plural(stale, 'row')}." * bool(stale),
        f"No id is known, so each row counts as a {unit} and the list gives its number. Name one with --id."
        * (not (priority.id or priority.household)),
    ]
    return [note for note in notes if note]


def draw(
    rows: pl.DataFrame, priority: Priority, table: Table, given: Table, options: ScoreOptions
) -> tuple[pl.DataFrame, Drawn]:
    """The columns `rank` and `selected`, and how they came about."""
    need, source, height = need_of(rows, priority), priority.source, rows.height
    competing, is_stale = latest_rows(rows, priority, table, need)
    if competing is not None:
        rows, need = rows[competing], need[competing]
        source = competing if source is None else source[competing]
    areas = _areas(given, options, source, rows.height)
    lots, household = _households(rows, priority, table, source, options.seed)
    if household is not None and options.per:
        areas = _in_one_area(areas, household, rows[list(priority.household or priority.id)], table)
    order = by_lot(lots, household)
    del lots
    order = order.astype(np.uint32)
    queue = Queue.of(need, order, household, areas.codes, len(areas.names))
    taken = places(options.budget, areas, queue.sizes, options.seed)
    counts = {"households": queue.households, "ranked": queue.sizes}
    summary = pl.DataFrame({"area": areas.names, **counts, "selected": taken}).hstack(queue.cuts(taken))
    summary = summary.with_columns(pl.col("cut_off") * (-1 if priority.low_first else 1))
    rank, selected = map(queue.by_row, queue.outcome(taken))
    stale = int((is_stale & pl.Series(selected)).sum())
    unit = "person" if options.unit == "persons" and not priority.household else "household"
    notes = _notes(summary, priority, options, stale, unit)
    if competing is not None:
        whole = np.zeros((2, height), np.int32)
        whole[:, competing] = rank, selected
        rank, selected = whole[0], whole[1] > 0
    columns = pl.DataFrame({"rank": pl.Series(rank).set(pl.Series(rank == 0), None), "selected": selected})
    return columns, Drawn(areas, competing, summary.filter(pl.col("households") > 0), notes, stale, unit)


def _spread(reasons: Callable[[np.ndarray], pl.DataFrame], selected: pl.Series) -> pl.DataFrame:
    """The reasons of the selected rows, with blanks for the others."""
    pieces = []
    for start in range(0, len(selected), _PIECE):
        marked = selected.slice(start, _PIECE)
        rows = start + marked.arg_true().to_numpy()
        found = reasons(rows if len(rows) else np.zeros(1, rows.dtype)).cast({pl.String: pl.Categorical})
        pieces.append(found.select(pl.all().gather((marked.cum_sum() - marked).set(~marked, None))))
    return in_one_piece(pieces)


def select(rows: pl.DataFrame, priority: Priority, table: Table, options: ScoreOptions) -> Selection:
    """`rows` are a model's scores of `table`."""
    given = _given(table if priority.table is None else priority.table, options)
    if given.columns and priority.source is None and len(given) != rows.height:
        raise TypeError("The rows are not those of the file, so their priority must give their source.")
    keys = [name for name in rows.columns if name in priority.keys or (name == ROW and not priority.id)]
    carried = given.cells.select(name for name in given.columns if name not in priority.keys)
    for cells in carried:
        given.clean(cells.clear())  # Refuses a column of lists or objects.
    if carried.width and priority.source is not None:
        carried = carried[priority.source]
    users = with_keys(carried, rows[keys]) if carried.width else rows[keys]
    users = users.select(*users.columns[carried.width :], *carried.columns)
    own = rows.drop(keys)
    if not options.budget:
        return Selection(with_keys(users, own), priority, given, users.columns)
    chosen, drawn = draw(rows, priority, table, given, options)
    if priority.id and priority.household:
        named = rows[list(dict.fromkeys(priority.keys))]
        listed = named if drawn.competing is None else named[drawn.competing]
        refuse_twins(listed, priority.id, priority.household, table)
    # A model's own rank lets equal scores share a place. The list's takes over.
    own = own.drop(own_column(rows, "rank", keys), strict=False)
    if priority.reasons:
        own = own.hstack(_spread(priority.reasons, chosen["selected"]))
    return Selection(with_keys(users, chosen.hstack(own)), priority, given, users.columns, drawn)
