"""A panel with one column per variable and wave, such as warm_2010, as one row per household and wave."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from hardship.errors import InputError, listing
from hardship.tables.spelling import fold
from hardship.tables.table import Table

_NUMBERED = r"(?:wave|w|t|y)?\d+"
_EVIDENT = re.compile(r"(?:wave|w|t|y)\d+|(?:19|20)\d\d")

Families = dict[str, dict[str, str]]
"""For each stem, its column in each wave."""


@dataclass(frozen=True)
class Long:
    table: Table
    """The stems as columns, beside the original columns, which repeat in every wave."""
    time: str
    row: str
    """The column that numbers the rows of the wide table from 1."""
    stems: list[str]
    """Of the chosen columns."""


def families(columns: Sequence[str], waves: Sequence[str] = ()) -> Families:
    """Split names that end or begin with one of `waves`, or else with a number."""
    wave = "|".join(map(re.escape, sorted(waves, key=len, reverse=True))) or _NUMBERED
    joined = wave if waves else r"\d+"
    shapes = [
        re.compile(shape, re.IGNORECASE)
        for shape in (
            rf"(?P<stem>.+?)[_. -]+(?P<wave>{wave})",
            rf"(?P<wave>{wave})[_. -]+(?P<stem>.+)",
            rf"(?P<stem>.+?)(?P<wave>{joined})",
        )
    ]
    found: Families = {}
    spellings: dict[str, str] = {}
    for column in columns:
        if parts := next(filter(None, (shape.fullmatch(column) for shape in shapes)), None):
            stem = spellings.setdefault(fold(parts["stem"]), parts["stem"])
            found.setdefault(stem, {}).setdefault(fold(parts["wave"]), column)
    return found


def chosen_columns(table: Table, patterns: Sequence[str], waves: Sequence[str]) -> list[str]:
    """The columns that patterns name, outright or by their stem."""
    stems = {fold(stem): columns for stem, columns in families(table.columns, waves).items()}
    return [
        column
        for pattern in patterns
        for column in table.matching(pattern)
        or stems.get(fold(pattern), {}).values()
        or [table.find(pattern)]
    ]


def is_wide(table: Table, patterns: Sequence[str], columns: Sequence[str]) -> bool:
    """Whether `columns`, which `patterns` chose, hold several waves. A doubtful case is refused."""
    if not all(map(table.matching, patterns)):
        return True
    repeated = {stem: family for stem, family in families(columns).items() if len(family) > 1}
    waves = {wave for family in repeated.values() for wave in family}
    if waves and all(map(_EVIDENT.fullmatch, waves)):
        return True
    if len(repeated) > 1 and all(len(family) == len(waves) for family in repeated.values()):
        example = next(iter(repeated.values())).values()
        raise InputError(
            f"{table.source}: {listing(example, 3)} could be one item in several waves, or different items. "
            "Say which: --layout wide for waves, or --layout long for items."
        )
    return False


def _unused(name: str, taken: Sequence[str]) -> str:
    while fold(name) in map(fold, taken):
        name += "_"
    return name


def _stacked(cells: pl.DataFrame, name: str, columns: list[str | None]) -> pl.Series:
    dtypes = {cells.get_column(column).dtype for column in columns if column}
    dtype = (
        dtypes.pop() if len(dtypes) == 1 else pl.Float64 if all(d.is_numeric() for d in dtypes) else pl.String
    )
    blank = pl.Series(dtype=dtype).extend_constant(None, cells.height)
    return pl.concat([(cells.get_column(c).cast(dtype) if c else blank).alias(name) for c in columns])


def to_long(table: Table, columns: Sequence[str], waves: Sequence[str] = ()) -> Long:
    """Stack the waves that `columns` cover. A variable that lacks a wave is blank in it."""
    chosen = families(columns, waves)
    split = {column for family in chosen.values() for column in family.values()}
    if stray := [column for column in columns if column not in split] or ([] if chosen else table.columns):
        raise InputError(
            f"{table.source}: {listing(stray)} should end in a wave, as warm_2010 does. List the endings "
            "under "
            "--waves, or name the column of waves with --time."
        )
    tokens = sorted({wave for family in chosen.values() for wave in family})
    taken = {fold(name) for name in (*chosen, *table.columns)}
    others = families([column for column in table.columns if column not in split], waves)
    stacked = chosen | {stem: family for stem, family in others.items() if fold(stem) not in taken}
    sources = {stem: [family.get(token) for token in tokens] for stem, family in stacked.items()}
    sources = {stem: members for stem, members in sources.items() if any(members)}
    first = {stem: next(filter(None, members)) for stem, members in sources.items()}
    replaced = set(map(fold, chosen))
    sources |= {column: [column] * len(tokens) for column in table.columns if fold(column) not in replaced}
    time, row = _unused("wave", list(sources)), _unused("row", list(sources))

    def batches() -> Iterator[pl.DataFrame]:
        done = 0
        for cells in table.batches():
            numbers = pl.int_range(done + 1, done + cells.height + 1, eager=True).alias(row)
            done += cells.height
            yield pl.DataFrame(
                [
                    *(_stacked(cells, name, members) for name, members in sources.items()),
                    pl.concat([pl.repeat(token, cells.height, eager=True).alias(time) for token in tokens]),
                    pl.concat([numbers] * len(tokens)),
                ]
            )

    codes = {}
    for kind in ("missing", "yes", "no"):
        own = {stem: [table.codes(kind, column)[0] for column in stacked[stem].values()] for stem in first}
        inherited = {stem: tuple(sorted(set().union(*sets))) for stem, sets in own.items() if any(sets)}
        codes[kind] = getattr(table.options, kind) | inherited

    def by_stem(known: Any) -> Any:
        return {stem: known[column] for stem, column in first.items() if column in known} | dict(known)

    long = replace(
        table,
        columns=[*sources, time, row],
        stored=batches,
        labels=by_stem(table.labels),
        value_labels=by_stem(table.value_labels),
        options=table.options.model_copy(update=codes),
    )
    return Long(long, time, row, list(chosen))
