"""Build the household table and the panel."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from hardship.compute.progress import advance
from hardship.errors import InputError, check_limit, listing
from hardship.options import ReadOptions
from hardship.study.link.columns import ALWAYS, day_number
from hardship.study.link.findings import Findings
from hardship.study.link.options import Members, Population, Register, Source, Window
from hardship.study.link.population import Residents, read_residents
from hardship.study.link.records import Records
from hardship.study.link.spells import with_returns
from hardship.study.link.totals import MOST_CELLS, Totals, by_period
from hardship.tables import Table, as_table
from hardship.tables.spelling import fold, natural_order

HOUSEHOLDS, PANEL = "households", "panel"
PERIOD, MEMBERS = "period", "members"

_PERIODS = {"year": ("1y", "%Y"), "quarter": ("1q", "%Y Q%q"), "month": ("1mo", "%Y-%m")}


@dataclass(frozen=True)
class Link:
    """The `[link]` table of a study file, checked."""

    window: Window
    population: Population
    members: Members | None
    registers: Mapping[str, Register]

    @property
    def sources(self) -> dict[str, Source]:
        named = {f"registers.{name}": register for name, register in self.registers.items()}
        return {"population": self.population, **({"members": self.members} if self.members else {}), **named}

    def faults(self) -> Iterator[tuple[str, str]]:
        """What its parts lack of one another, each with the table to mend."""
        has_persons = self.members or (self.population.person and self.population.household)
        if self.population.person and not has_persons:
            yield "[link.population]", "Persons need a household: name its column, or add [link.members]."
        moves = self.members and (self.members.start or self.members.end)
        for name, register in self.registers.items():
            where = f"[link.registers.{name}]"
            if register.person and not has_persons:
                yield where, "A register of persons needs [link.members] to place them in households."
            if not (register.date or register.start) and (self.window.period or (register.person and moves)):
                yield where, "Name date, or start and end: records must be placed in time."


@dataclass(frozen=True)
class Linked:
    tables: Mapping[str, Table]
    findings: Findings
    uses: list[str]
    """The yes/no columns: whether a household used each service."""

    def defaults(self, name: str) -> dict[str, Any]:
        """The options that an analysis of one of the tables need not spell out."""
        time = {"time": PERIOD} if name == PANEL else {}
        return {"id": self.tables[name].columns[0], "items": tuple(self.uses), **time}


@dataclass(frozen=True)
class _Grid:
    """The rows of one table to build, as cells of (household, period)."""

    edges: np.ndarray
    rows: np.ndarray
    inhabited: np.ndarray
    """Per row, whether anybody lived there whose records could be seen."""
    columns: list[pl.Series]


def _periods(window: Window) -> tuple[np.ndarray, pl.Series]:
    interval, layout = _PERIODS[window.period or "year"]
    first = pl.Series([window.start]).dt.truncate(interval).item()
    starts = pl.date_range(first, window.end, interval, eager=True)
    edges = np.append(
        np.maximum(starts.to_physical().to_numpy(), day_number(window.start)), day_number(window.end) + 1
    )
    return edges, starts.dt.to_string(layout).alias(PERIOD)


def _mean_members(residents: Residents, edges: np.ndarray) -> np.ndarray:
    """Per (household, period), the number of members on an average day."""
    assert residents.timeline is not None
    periods = len(edges) - 1
    days = np.zeros(len(residents.households) * periods)
    for spells in residents.timeline.filter(pl.col("household") >= 0).iter_slices(2_000_000 // periods + 1):
        household, first, last = (spells[name].to_numpy() for name in ("household", "start", "end"))
        spell, period = by_period(edges, first, last)
        stay = np.minimum(last[spell] + 1, edges[period + 1]) - np.maximum(first[spell], edges[period])
        np.add.at(days, household[spell].astype(np.intp) * periods + period, stay.astype(float))
    return (days.reshape(-1, periods) / np.diff(edges)).ravel()


def _grid(residents: Residents, edges: np.ndarray, labels: pl.Series | None, keep_empty: bool) -> _Grid:
    periods = len(edges) - 1
    size = len(residents.households) * periods
    check_limit("household periods", size, MOST_CELLS // 10, "Use a shorter window or longer periods.")
    members = None if residents.timeline is None else _mean_members(residents, edges)
    rows = np.arange(size) if members is None or keep_empty else np.flatnonzero(members)
    columns = residents.households.cells[rows // periods].get_columns()
    if labels is not None:
        columns.insert(1, labels.gather(rows % periods))
    if members is None:
        return _Grid(edges, rows, np.ones(size, bool), columns)
    return _Grid(edges, rows, members[rows] > 0, [*columns, pl.Series(MEMBERS, members[rows])])


def _add_register(
    name: str, options: Register, residents: Residents, grids: list[_Grid], findings: Findings
) -> list[str]:
    """Add the register's columns to each grid, and return the names of its services."""
    first, last = int(grids[0].edges[0]), int(grids[0].edges[-1]) - 1
    if options.person:
        assert residents.timeline is not None and residents.person_matching
        matching = residents.person_matching
        timeline = residents.timeline if options.date else with_returns(residents.timeline)
    else:
        matching = residents.household_matching
        timeline = residents.household_keys.with_columns(start=first, end=last, previous=ALWAYS)
    table = as_table(options.file, options, only_input=False)
    records = Records(name, table, options, matching, (first, last), findings)
    totals = [Totals(options, len(residents.households), grid.edges) for grid in grids]
    for matched in records.matched(timeline):
        for total in totals:
            total.add(matched)
    stems = sorted(enumerate(records.services.values() or [name]), key=lambda pair: natural_order(pair[1]))
    for grid, total in zip(grids, totals, strict=True):
        observable = grid.inhabited if options.person else np.ones(len(grid.rows), bool)
        grid.columns.extend(
            total.column(service, summary, grid.rows, observable).alias(options.column_name(stem, summary))
            for service, stem in stems
            for summary in dict.fromkeys(options.summary)
        )
    if options.household:
        finding = "records of households with no member then, left out there"
        findings.add(name, finding, totals[-1].records_outside(grids[-1].rows))
    return [stem for _, stem in stems]


def _table(name: str, grid: _Grid, households: Table) -> Table:
    if twins := [
        column for column, count in Counter(fold(cells.name) for cells in grid.columns).items() if count > 1
    ]:
        raise InputError(
            f"Linking makes two columns named {listing(twins)}. Rename the register or the column."
        )
    cells = pl.DataFrame(grid.columns)
    # The population's missing codes are not the new columns' codes.
    background = replace(households, stored=cells.select(households.columns))
    cells = cells.with_columns(*background.cleaned(households.columns[1:]))
    # Nor are an analysis's codes: eight records are no refusal.
    made = dict.fromkeys((column for column in cells.columns if column not in households.columns), ())
    given = households.options
    options = ReadOptions(missing=made, yes=given.yes | made, no=given.no | made, date_order=given.date_order)
    return Table(
        f"link:{name}",
        cells.columns,
        cells,
        households.labels,
        households.value_labels,
        options=options,
        decimal=given.decimal or households.decimal,
    )


def link_registers(link: Link) -> Linked:
    findings, window = Findings(), link.window
    first, last = day_number(window.start), day_number(window.end)
    steps = len(link.registers) + 1
    advance("Linking registers", 0, steps)
    residents = read_residents(link.population, link.members, first, last, findings)
    # A household that the population file lists stays in, even if nobody is known to have lived there.
    listed = not link.population.person
    grids = {HOUSEHOLDS: _grid(residents, np.array([first, last + 1]), None, keep_empty=listed)}
    if not grids[HOUSEHOLDS].inhabited.any():
        raise InputError(
            "Nobody belonged to a household within the window. Check start and end under [link]."
        )
    empty = grids[HOUSEHOLDS].columns[0].filter(pl.Series(~grids[HOUSEHOLDS].inhabited))
    findings.add_ids("population", "households with no member in the window: their use is unknown", empty)
    if window.period:
        grids[PANEL] = _grid(residents, *_periods(window), keep_empty=False)
    uses: list[str] = []
    for done, (name, register) in enumerate(link.registers.items(), 1):
        advance("Linking registers", done, steps)
        services = _add_register(name, register, residents, list(grids.values()), findings)
        uses += services if "any" in register.summary else []
    advance("Linking registers", steps, steps)
    tables = {name: _table(name, grid, residents.households) for name, grid in grids.items()}
    return Linked(tables, findings, uses)
