"""Which columns say who the rows are: the named ones, the rules' usual ones, and evident ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import polars as pl

from hardship.errors import InputError, listing
from hardship.options import PeriodOptions, SampleOptions, flag
from hardship.rules.design import UsualDesign
from hardship.rules.model import Rules
from hardship.sample.margins import Margin, margin_columns, read_margins
from hardship.sample.recognition import find_households, households_as_psu, households_in_id, peek
from hardship.tables import Table
from hardship.tables.replicates import PRESETS

_KEYS = ("id", "household", "strata", "psu", "fpc")
_COLUMNS = ("weight", "count", "size", "time")


class Named(SampleOptions, PeriodOptions):
    """Every role, whichever of them an analysis offers, in the table's own spelling."""


@dataclass(frozen=True)
class Roles:
    table: Table
    """Its `options` are the analysis's with the roles filled in, so `choose` takes none of them for an
    item."""
    named: Named
    within: tuple[str, ...] = ()
    """The rules' columns, such as country, that open the keys of strata and households."""
    may_be_blank: frozenset[str] = frozenset()
    """Columns that the user did not name, and weights of a subsample."""
    is_person_file: bool = False
    wanted_size: tuple[str, ...] = ()
    """Where the rules ask for shares of persons: their columns of household sizes."""
    usual_size: str | None = None
    """The one that the file has. It is used unless the rows turn out to be persons."""
    notes: tuple[str, ...] = ()
    margins: Sequence[Margin] = ()
    """What the weights are calibrated on."""

    @property
    def options(self) -> Any:
        return self.table.options

    @property
    def columns(self) -> list[str]:
        """All that have a role."""
        return list(
            dict.fromkeys(
                [*self.named.key_columns(), *filter(None, [self.usual_size]), *margin_columns(self.margins)]
            )
        )

    def on(self, table: Table, **changed: Any) -> Self:
        """The same roles in another table, such as one row for each id of a panel with `time=None`."""
        return replace(self, table=table, named=self.named.model_copy(update=changed))


def _replicate_columns(table: Table, values: dict[str, Any]) -> tuple[str, ...]:
    if values.get("replicate_method") == "none":
        return ()
    found = (table.numbered(name) or [table.find(name)] for name in values.get("replicate_weights") or ())
    return tuple(dict.fromkeys(name for names in found for name in names if name != values.get("weight")))


def _spelled(table: Table, values: dict[str, Any]) -> Named:
    values |= {role: tuple(table.match(values.get(role) or ())) for role in _KEYS}
    values |= {role: table.find(values[role]) for role in _COLUMNS if values.get(role)}
    values["replicate_weights"] = _replicate_columns(table, values)
    return Named.model_construct(**values)


def _with_usual(roles: Roles, usual: UsualDesign, timed: bool) -> Roles:
    """Fill in the roles that the options leave open from a rules file's `[design]`."""
    table, named = roles.table, roles.named

    def present(candidates: Sequence[str]) -> list[str]:
        return [table.find(name) for name in candidates if table.has(name)]

    def filled(candidates: Sequence[str]) -> list[str]:
        """The first candidate that is not blank from the start, or else the first."""
        if len(found := present(candidates)) > 1:
            head = peek(table, found)
            found.sort(key=lambda name: head.column(name).count() == 0)
        return found[:1]

    within, found = tuple(filled(usual.within)), dict[str, Any]()
    for role, candidates in (("strata", usual.strata), ("psu", usual.psu), ("household", usual.id)):
        if not getattr(named, role) and not (role == "household" and named.count):
            found[role] = tuple(filled(candidates))
    found["weight"] = None if named.weight else next(iter(filled(usual.weight)), None)
    time = () if named.time else tuple(filled(usual.time))
    if time and table.select(time).collapse(time).column(time[0]).n_unique() == 1:
        time = ()
    found = {
        role: value
        for role, value in (found | {"time": time[0] if time and timed else None}).items()
        if value
    }
    blank = {column for role in ("strata", "psu", "household") for column in found.get(role, ())}
    told = [f"{flag(role)} {value if isinstance(value, str) else value[0]}" for role, value in found.items()]
    found["rounds"] = named.rounds or (None if named.id else usual.rounds)
    found["strata"] = tuple(dict.fromkeys(within + found.get("strata", named.strata)))
    for role in ("id", "household"):
        if key := found.get(role, getattr(named, role)):
            # Where the analysis has no periods, a household of another year counts as another.
            found[role] = tuple(dict.fromkeys(within + (() if timed else time) + key))
    return replace(
        roles,
        named=named.model_copy(update=found),
        within=within,
        may_be_blank=frozenset({*blank, *within, *present(usual.subsample_weight)}),
        is_person_file=bool(present(usual.person)),
        wanted_size=usual.size,
        usual_size=None if named.size else next(iter(filled(usual.size)), None),
        notes=(f"From the rules: {' '.join(told)}.",) if told else (),
    )


def _check_design(table: Table, named: Named) -> None:
    method = named.replicate_method
    if method in PRESETS and not named.replicate_weights:
        raise InputError(
            f"{table.source} has none of the columns that --replicate-method {method} looks for: "
            f"{listing(f'{stem}1' for stem in PRESETS[method][1])}. Name yours with --replicate-weights."
        )
    if len(named.fpc) > 1 and not named.psu:
        raise InputError("A second column in --fpc is for the households within a PSU, so it needs --psu.")
    if method or named.psu or not isinstance(table.options, SampleOptions):
        return
    for pattern, columns in table.replicate_series.items():
        stem = pattern.removesuffix("*")
        presets = [
            name for name, (count, own) in PRESETS.items() if count == len(columns) and stem.upper() in own
        ]
        remedy = (
            f"--replicate-method {presets[0]}"
            if presets
            else f"--replicate-weights '{pattern}' with the --replicate-method that the survey's manual gives"
        )
        raise InputError(
            f"{table.source} has {len(columns)} replicate weights, {columns[0]!r} to {columns[-1]!r}. "
            f"Without them its errors may be far too small. Add {remedy}; or, to ignore them, "
            "--replicate-method none. If they are answers, name them in --items."
        )


def _ids_repeat(table: Table, named: Named) -> bool:
    key = [*named.id, *named.strata, *named.psu, *filter(None, [named.time])]
    return bool(named.id) and bool(pl.DataFrame(peek(table, key).cells).is_duplicated().any())


def _evident_household(roles: Roles, answers: Sequence[str]) -> tuple[str, ...]:
    table, named, taken = roles.table, roles.named, {*roles.columns, *answers}
    has_spare = not taken.issuperset(table.columns)
    if not (has_spare or named.psu or len(named.id) > 1) or _ids_repeat(table, named):
        return ()
    scope = list(dict.fromkeys([*named.strata, *named.psu, *filter(None, [named.time])]))
    if found := households_as_psu(table, named.psu, scope, named.time):
        return found
    spare = table.select([name for name in table.columns if name not in taken or name in (*answers, *scope)])
    found = find_households(spare, answers, scope, named.time) if has_spare else ()
    return found or households_in_id(table, named.id, answers, scope, named.time)


def assign_roles(
    table: Table,
    *,
    rules: Rules | None = None,
    answers: Sequence[str] = (),
    timed: bool = False,
    **given: Any,
) -> Roles:
    """Settle the roles in a table that was opened under an analysis's options.

    `answers` are the columns to analyse, on which the members of a household would agree. With `timed`, the
    rules may also supply `--time`. `given` fills roles that the analysis has under another name, as in
    `psu=("village",)`.
    """
    options = table.options
    offered = [role for role in Named.model_fields if role in type(options).model_fields]
    roles = Roles(table, _spelled(table, {role: getattr(options, role) for role in offered} | given))
    roles = replace(roles, margins=read_margins(table))
    before = roles.named
    if rules is not None:
        roles = _with_usual(roles, rules.design, timed)
    named = roles.named
    _check_design(table, named)
    if not named.replicate_weights:
        unused = (
            f"Columns {own[0]!r} to {own[-1]!r} were recognised as replicate weights, and are not used."
            for own in table.replicate_series.values()
        )
        roles = replace(roles, notes=(*roles.notes, *unused))
    is_settled = named.household or named.count or named.unit == "households"
    if not is_settled and (found := _evident_household(roles, answers)):
        roles = replace(
            roles,
            named=named.model_copy(update={"household": tuple(dict.fromkeys([*roles.within, *found]))}),
            may_be_blank=roles.may_be_blank | set(found).difference(named.id, named.psu),
            notes=(*roles.notes, f"Column {listing(found)} was recognised as the household."),
        )
    settled = {
        role: getattr(roles.named, role)
        for role in offered
        if role != "calibrate" and getattr(roles.named, role) != getattr(before, role)
    }
    return replace(roles, table=replace(table, options=options.model_copy(update=settled)))
