"""From a table and the roles of its columns to a Sample. Nothing else reads a design or a household."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace

import numpy as np
import polars as pl

from hardship.errors import InputError, listing
from hardship.sample.calibration import calibrated
from hardship.sample.corrections import with_corrections
from hardship.sample.groups import Grouping, read_groupings
from hardship.sample.keys import column_codes, key_codes, nested, repeats
from hardship.sample.merged import check_unmerged
from hardship.sample.periods import read_periods
from hardship.sample.recognition import wave_column
from hardship.sample.replicates import split_off, with_replicates
from hardship.sample.roles import Named, Roles
from hardship.sample.sample import Sample
from hardship.survey import Design
from hardship.survey.sampling import within
from hardship.tables import Table, categories, numbers

MOST_COUNT = 10**10
MOST_USUAL_MEMBERS = 50
_may_merge = ContextVar("may_merge", default=True)


@contextmanager
def merging(allowed: bool) -> Iterator[None]:
    """Analyses that share a file keep its rows apart, so that the disclosure rules can match them."""
    token = _may_merge.set(allowed)
    try:
        yield
    finally:
        _may_merge.reset(token)


def positive(table: Table, column: str, what: str) -> np.ndarray:
    values = numbers(table, column)
    if (faulty := ~(values > 0)).any():
        cells = table.column(column)
        raise table.fault(
            cells.name, f"has {table.tally(cells, faulty)}. {what} must be above 0: correct it."
        )
    return values


def _amounts(table: Table, column: str, *, whole: bool = False, blanks: bool = False) -> np.ndarray:
    values = np.nan_to_num(numbers(table, column)) if blanks else numbers(table, column)
    faulty = ~(values >= 0)
    if whole:
        faulty |= (values != np.round(values)) | (values > MOST_COUNT)
    if faulty.any():
        rule = "A count is a whole number from 0 up; for sampling weights, use --weight."
        rule = rule if whole else "A weight must be 0 or more. Correct those rows, or remove them."
        raise table.fault(column, f"has {table.tally(table.column(column), faulty)}. {rule}")
    if not values.any():
        raise table.fault(column, "is 0 in every row, so nobody counts. Choose another column.")
    return values


def _weighted(table: Table, roles: Roles) -> Design:
    named = roles.named
    counts = np.ones(len(table)) if table.repeats is None else table.repeats.astype(float)
    if named.count:
        counts = counts * _amounts(table, named.count, whole=True)
    weights = (
        _amounts(table, named.weight, blanks=named.weight in roles.may_be_blank) if named.weight else None
    )
    if weights is not None and not (weights * counts).any():
        raise InputError(f"{table.source}: no row has both a weight and a count above 0.")
    return Design(counts, weights, lonely_psu=named.lonely_psu, group_df=named.group_df)


def _strata(table: Table, roles: Roles) -> tuple[np.ndarray | None, list[str]]:
    """Codes and names. Strata are categories, so 'North' and 'north' are one."""
    coded = [categories(table, column) for column in roles.named.strata]
    for column, found in zip(roles.named.strata, coded, strict=True):
        if (found.codes < 0).any() and column not in roles.may_be_blank:
            column_codes(table, column)  # Refuses the blanks.
    if not coded or not (strata := nested(*(found.codes for found in coded))).any():
        return None, []
    example = np.empty(strata.max() + 1, np.intp)
    example[strata] = np.arange(len(strata))
    labels = (np.array([*found.values, ""], object)[found.codes[example]] for found in coded)
    return strata, [" ".join(filter(None, parts)) for parts in zip(*labels, strict=True)]


def _psus(table: Table, roles: Roles, strata: np.ndarray | None) -> np.ndarray | None:
    """Codes as the file numbers them; −1 in a stratum, such as a country, that was sampled in one stage."""
    if not (columns := roles.named.psu):
        return None
    psu = key_codes(table, columns, columns[-1:])
    blank = psu < 0
    is_asked = blank.any() and columns[-1] not in roles.may_be_blank
    if is_asked and (strata is None or blank.all() or np.isin(strata[blank], strata[~blank]).any()):
        column_codes(table, columns[-1])  # Refuses the blanks.
    return None if blank.all() else psu


def _spread(units: np.ndarray, places: np.ndarray) -> float:
    """The share of the units that lie in more than one place."""
    one = np.empty(units.max() + 1, np.intp)
    one[units] = places
    return float(np.mean(np.bincount(units, one[units] != places) > 0))


def _drawn_anew(named: Named, period: np.ndarray, strata: np.ndarray | None, psu: np.ndarray | None) -> bool:
    """Whether the periods are independent rounds. A PSU cannot change its stratum, but a reused number
    can."""
    if named.rounds or not period.any():
        return named.rounds == "independent"
    if strata is None or psu is None or _spread(nested(period[psu >= 0], psu[psu >= 0]), strata[psu >= 0]):
        return False
    numbers_, place = psu[psu >= 0], strata[psu >= 0]
    return _spread(numbers_, place) > 0.2 * _spread(numbers_, period[psu >= 0])


def overfull(members: np.ndarray) -> float:
    """The size of the median row's household, if that is too large to be one; otherwise 0. The median
    household would not show it: of numbers that start again in each cluster, most are high and rare."""
    if members[members > MOST_USUAL_MEMBERS].sum() <= members.sum() / 2:
        return 0
    return float(np.quantile(members, 0.5, weights=members, method="inverted_cdf"))


def _households(
    table: Table, roles: Roles, period: np.ndarray, place: np.ndarray | None
) -> np.ndarray | None:
    """Codes from zero; None if no household has two rows."""
    named = roles.named
    if not (columns := named.household or named.id):
        return None
    household = key_codes(table, columns, roles.may_be_blank)
    if (blank := household < 0).any():
        household = nested(np.where(blank, household.max() + blank.cumsum(), household))
    if household.max() + 1 == len(household) and table.repeats is None:
        return None
    # Nobody lives in two places at once, so such numbers start again in each.
    if place is not None and _spread(nested(period, household), place):
        household = nested(place, household)
    if usual := overfull(np.bincount(nested(period, household), table.repeats)):
        option = "--household" if named.household else "--id"
        raise table.fault(
            columns[-1],
            f"puts {usual:,.0f} rows in the usual household. If its numbers start again in each "
            f"cluster or country, name both, as in {option} CLUSTER,{columns[-1]}. For clusters, use --psu; "
            "for waves, --time.",
        )
    return household


def _sizes(table: Table, roles: Roles, has_members: bool) -> tuple[np.ndarray | None, str | None]:
    """The households' sizes and their column, where the figures are to be shares of persons."""
    named = roles.named
    if named.size and (has_members or named.unit == "persons"):
        raise table.fault(
            named.size,
            "would count each member again: the rows are persons already, or a household repeats within a "
            "period. Leave out --size, or name the waves with --time.",
        )
    is_of_households = not (has_members or roles.is_person_file or named.unit == "persons")
    if not (column := named.size or (roles.usual_size if is_of_households else None)):
        if roles.wanted_size and is_of_households:
            raise InputError(
                f"{table.source} seems to have a row for each household, and these rules give shares of "
                "persons. Name the household's size with --size, as the file lacks "
                f"{listing(roles.wanted_size)}; or, if each row is a person, add --unit persons."
            )
        return None, None
    return positive(table, column, "A household's size"), column


def _narrowed(roles: Roles, columns: Sequence[str], merge: bool) -> Roles:
    table, named = roles.table, roles.named
    # A row with a blank PSU or household is one of its own, which merging would hide.
    if (
        merge
        and _may_merge.get()
        and not (named.replicate_weights or named.fpc or roles.margins)
        and not getattr(table.options, "earlier", ())
        and not isinstance(table.stored, pl.DataFrame)
        and roles.may_be_blank.isdisjoint(named.psu + named.household)
    ):
        key = named.household or named.id
        roles = roles.on(table, id=(), household=key if key and repeats(table, key) else ())
        return roles.on(table.collapse([*columns, *roles.columns]))
    return roles.on(table.select([*columns, *roles.columns] or table.columns[:1]))


def read_sample(
    roles: Roles,
    columns: Sequence[str],
    *,
    by: Sequence[str] = (),
    years: Sequence[float] = (),
    merge: bool = False,
) -> Sample:
    """All rows of the table, holding only `columns`, those in `by` and those with a role.

    With `merge`, a file is streamed and its equal rows become counts; `Sample.rows` is then of no use.
    """
    whole, bands = roles.table, getattr(roles.options, "bands", {})
    # A pattern is matched before the table is narrowed, and a cross stays as it is.
    by = [column for name in by for column in ([name] if whole.crossed(name) else whole.match([name]))]
    roles = _narrowed(roles, [*map(whole.find, columns), *whole.match([*by, *bands])], merge)
    table, replicated = split_off(roles.table, roles.named)
    roles, named = roles.on(table), roles.named
    design = _weighted(table, roles)
    period, times, calendar = read_periods(table, named.time, named.waves, years)
    strata, names = _strata(table, roles)
    psu, notes = _psus(table, roles, strata), list(roles.notes)
    anew = _drawn_anew(named, period, strata, psu)
    place = None if strata is None and psu is None else nested(strata, psu)
    household = _households(table, roles, period, place)
    if household is not None and named.household:
        check_unmerged(whole, roles, nested(period, household), design)
    if anew:
        notes += ["PSU numbers move between strata, so the rounds are taken as independent."] * (
            not named.rounds
        )
        rounds = nested(period, strata)
        pairs = np.empty((2, rounds.max() + 1), np.intp)
        pairs[:, rounds] = period, np.zeros_like(period) if strata is None else strata
        names = [f"{names[h] if names else 'all'} in {[*times, 'no period'][t]}" for t, h in pairs.T]
        strata, household = rounds, None if household is None else nested(period, household)
    has_members = False
    if household is not None:
        has_members = table.repeats is not None and bool((table.repeats > 1).any())
        has_members |= nested(period, household).max() + 1 < len(table)
        if not has_members and household.max() + 1 == len(table):
            household = None
        elif named.count:
            raise table.fault(
                (named.household or named.id)[-1],
                "repeats, so its rows are members or waves of one household, and cannot each stand for "
                "--count households. Leave out one of the two.",
            )
    if has_members and not (named.time or named.unit):
        key = [*named.strata, *named.psu, *(named.household or named.id)]
        if waves := wave_column(whole, list(dict.fromkeys(key))):
            has_members = False
            notes.append(f"Column {waves!r} shows that the rows of a household are its waves.")
    sizes, size = _sizes(table, roles, has_members and named.unit != "households")
    notes += [f"From the rules: --size {size}."] * (size != named.size)

    if psu is not None and (blank := psu < 0).any():
        psu = np.where(blank, psu.max() + 1 + (np.arange(len(psu)) if household is None else household), psu)
    drawn = household if psu is None else psu
    if drawn is not None:
        drawn = nested(drawn) if strata is None else within(strata, drawn)[0]
    where = f"{table.source}: column {named.strata[-1]!r}" if named.strata else table.source
    design = replace(design, strata=strata, psu=drawn, stratum_names=names, strata_source=where)
    if replicated is not None:
        design = with_replicates(design, replicated, roles, by_round=anew)
    if named.fpc:
        design = with_corrections(design, roles, period, household)
    if roles.margins:
        design = calibrated(design, roles, period, times, household, sizes)
    if sizes is not None:
        design = replace(design, weights=sizes if design.weights is None else sizes * design.weights)
    if household is not None and drawn is not None and _spread(household, drawn):
        design = design.keeping_together(household)
    if (strata is not None or psu is not None) and design.degrees_of_freedom == 0:
        raise table.fault(
            (named.psu or named.strata or (named.time or "",))[-1],
            "leaves no stratum with two PSUs, so errors cannot be estimated. Check --psu and --strata.",
        )
    is_persons = named.unit == "persons" or (not named.unit and (has_members or roles.is_person_file))
    return Sample(
        roles=replace(roles, notes=tuple(notes)),
        index=np.arange(len(table)),
        design=design,
        household=household,
        period=period,
        times=times,
        years=calendar,
        groupings=[Grouping.everyone(len(table)), *read_groupings(table, by, bands)],
        unit="persons" if is_persons else "households",
        noun="persons" if is_persons or size else "households",
    )
