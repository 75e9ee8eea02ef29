"""A panel with one column per variable and wave, such as warm_2010, as one row per household and wave."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from hardship.errors import InputError, listing
from hardship.tables.spelling import fold
from hardship.tables.table import Table

_NUMBERED = r"(?:wave|w|t|y)?\d+"
_EVIDENT = re.compile(r"(?:wave|w|t|y)\d+|(?:19|20)\d\d")
_RUN_TOGETHER = re.compile(r".*[^\W\d_]\d{4}")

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
    is_evident = bool(waves) and all(map(_EVIDENT.fullmatch, waves))
    # Codebooks number their questions so too: v2001, v2002.
    if is_evident and (len(repeated) > 1 or not any(_RUN_TOGETHER.fullmatch(name) for name in columns)):
        return True
    complete = [family for family in repeated.values() if len(family) == len(waves)]
    if is_evident or len(complete) > max(1, len(repeated) / 2):
        raise InputError(
            f"{table.source}: {listing(complete[0].values(), 3)} could be one item in several waves, or "
            "different items. Say which: --layout wide for waves, or --layout long for items."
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


def _chosen(table: Table, columns: Sequence[str], waves: Sequence[str]) -> Families:
    """The families of `columns`, all of which must belong to one."""
    found = families(columns, waves)
    # The number in a lone name, such as q5, is a wave only if other columns have that wave.
    repeated = [family for family in found.values() if len(family) > 1]
    known = {wave for family in (found.values() if waves or not repeated else repeated) for wave in family}
    split = {column for family in found.values() for wave, column in family.items() if wave in known}
    if stray := [column for column in columns if column not in split] or ([] if found else table.columns):
        raise InputError(
            f"{table.source}: {listing(stray)} should end in one of the waves, as warm_2010 does. Choose the "
            "items with --items, list the endings under --waves, or name the column of waves with --time."
        )
    return found


def _check_coding(table: Table, family: Sequence[str]) -> None:
    """Stacked waves are read as one column, so a code must mean the same in all of them."""
    first, meanings = family[0], dict[str, str]()
    for column in family:
        labels = table.value_labels.get(column, {})
        is_relabelled = any(meanings.setdefault(fold(label), code) != code for code, label in labels.items())
        if is_relabelled or any(
            table.codes(kind, column) != table.codes(kind, first) for kind in ("yes", "no")
        ):
            raise table.fault(
                column,
                f"is coded otherwise than {first!r}, by its labels or by --yes and --no. Recode it, so that "
                "a code means the same in every wave.",
            )


def _shared_codes(table: Table, stacked: Families) -> dict[str, dict[str, tuple[str, ...]]]:
    """The missing, yes and no options, with each stem taking the codes that all its waves have."""
    codes = {}
    for kind in ("missing", "yes", "no"):
        codes[kind] = dict(getattr(table.options, kind))
        for stem, family in stacked.items():
            if shared := set.intersection(*(table.codes(kind, column)[0] for column in family.values())):
                codes[kind][stem] = tuple(sorted(shared))
    return codes


def _by_stem(known: Mapping[str, Any], stacked: Families) -> dict[str, Any]:
    """What is known of columns, and of each stem what is known of its first column that has anything."""
    of_stems = {
        stem: known[c] for stem, family in stacked.items() for c in reversed(family.values()) if c in known
    }
    return of_stems | dict(known)


def to_long(table: Table, columns: Sequence[str], waves: Sequence[str] = ()) -> Long:
    """Stack the waves that `columns` cover. A variable that lacks a wave is blank in it."""
    chosen = _chosen(table, columns, waves)
    for family in chosen.values():
        _check_coding(table, list(family.values()))
    tokens = sorted({wave for family in chosen.values() for wave in family})
    taken, replaced = {fold(name) for name in (*chosen, *table.columns)}, set(map(fold, chosen))
    others = families([column for column in table.columns if column not in columns], waves)
    stacked = chosen | {
        stem: family for stem, family in others.items() if fold(stem) not in taken and family.keys() & tokens
    }
    sources = {stem: [family.get(token) for token in tokens] for stem, family in stacked.items()}
    sources |= {column: [column] * len(tokens) for column in table.columns if fold(column) not in replaced}
    time, row = _unused("wave", list(sources)), _unused("row", list(sources))
    # A code may mean "no answer" in one wave and be an answer in the next.
    with_codes = [c for family in stacked.values() for c in family.values() if table.codes("missing", c)[0]]

    def batches(wanted: list[str]) -> Iterator[pl.DataFrame]:
        needed = dict.fromkeys(column for name in wanted for column in sources.get(name, ()) if column)
        read, done = list(needed) or table.columns[:1], 0
        for cells in table.batches(read):
            batch = replace(table, stored=cells, columns=read)
            cells = cells.with_columns(batch.cleaned([column for column in read if column in with_codes]))
            numbers = pl.int_range(done + 1, done + cells.height + 1, eager=True).alias(row)
            done += cells.height
            wave = pl.concat([pl.repeat(token, cells.height, eager=True).alias(time) for token in tokens])
            variables = [_stacked(cells, name, sources[name]) for name in wanted if name in sources]
            yield pl.DataFrame([*variables, wave, pl.concat([numbers] * len(tokens))])[wanted]

    long = replace(
        table,
        columns=[*sources, time, row],
        stored=batches,
        labels=_by_stem(table.labels, stacked),
        value_labels=_by_stem(table.value_labels, stacked),
        options=table.options.model_copy(update=_shared_codes(table, stacked)),
    )
    return Long(long, time, row, list(chosen))
