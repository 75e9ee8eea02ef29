"""A chapter on a file of households, beside one on their members, or on another file of them.

Both tell of the same households, so what one withholds must not follow from the other. Each figure on the
households is therefore declared a second time, on the rows of the other file, and must pass in both forms.
Ids that are equal by chance can therefore change which figures are withheld, but take no protection away.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations

import numpy as np
import polars as pl

from hardship.disclosure.figures import Declaration
from hardship.disclosure.rows import Population
from hardship.tables.lineage import line_keys

# The work multiplies with each file on one set of rows, so further files get a copy of those rows.
_MOST_GUESTS = 2


def _members(populations: Sequence[Population], with_households: bool) -> pl.DataFrame:
    """Each row's `position`, once for each `key` that points to its household or to a joined row. A row that
    is a household can count as its only member."""
    frames = [pl.DataFrame(schema={"position": pl.Int64, "key": pl.UInt64})]
    for rows in populations:
        homes = (
            [rows.home] if rows.home is not None and (with_households or rows.household is not None) else []
        )
        position = rows.position.astype(np.int64)
        frames += [pl.DataFrame({"position": position, "key": keys}) for keys in (*homes, *rows.joined)]
    return pl.concat(frames).unique()


def _keys(rows: Population) -> Iterator[np.ndarray]:
    """By which another table can point to these rows."""
    yield line_keys(*rows.in_files())
    if rows.home is not None and rows.household is None:
        yield rows.home


def _on_members(rows: Population, members: pl.DataFrame, spare: int) -> tuple[np.ndarray, np.ndarray] | None:
    """The members' positions, and each one's row of `rows`. A row with no member lies beyond `spare`."""
    for keys in _keys(rows):
        own = pl.DataFrame({"key": keys}).with_row_index("row")
        found = (
            members.join(own, "key")
            .sort("position", "row")
            .unique("position", keep="first", maintain_order=True)
        )
        if found.height:
            row = found["row"].to_numpy().astype(np.intp)
            alone = np.flatnonzero(np.bincount(row, minlength=len(keys)) == 0)
            return np.append(found["position"], spare + rows.position[alone]), np.append(row, alone)
    return None


def _twins(sources: Mapping[str, Sequence[Population]]) -> set[tuple[str, str]]:
    """The pairs of files of households, earlier first, that each have most of the other's ids. A sample less
    its register is no small count, and relating the two would cost more than all else."""
    homes = {
        source: pl.Series(np.concatenate(keys)).unique()
        for source, own in sources.items()
        if (keys := [rows.home for rows in own if rows.home is not None and rows.household is None])
    }
    return {
        (first, second)
        for (first, ours), (second, theirs) in combinations(homes.items(), 2)
        if 2 * ours.is_in(theirs.implode()).sum() > max(len(ours), len(theirs))
    }


def with_members(declarations: Sequence[Declaration]) -> list[Declaration]:
    """With a further population for each one whose households have their members in another source."""
    sources: dict[str, list[Population]] = {}
    for rows in (rows for declared in declarations for rows in declared.populations):
        if len(rows.position) and not (rows.expected or rows.is_merged):
            sources.setdefault(rows.source, []).append(rows)
    if len(declarations) < 2 or len(sources) < 2:
        return list(declarations)
    ends = {source: max(int(rows.position.max()) + 1 for rows in own) for source, own in sources.items()}
    twins = _twins(sources)
    members = cache(lambda source, with_households: _members(sources[source], with_households))
    spare: dict[tuple[str, str], int] = {}
    guests: dict[str, list[str]] = {source: [] for source in sources}

    def copy_of(source: str, guest: int) -> str:
        return source + "\0" * (guest // _MOST_GUESTS)

    def again(number: int, rows: Population) -> Iterator[Population]:
        if not len(rows.position) or rows.expected or rows.is_merged:
            return
        for source in (source for source in sources if source != rows.source):
            start = spare.get(
                (source, rows.source), ends[source] + sum(ends[of] for at, of in spare if at == source)
            )
            keys = members(source, (source, rows.source) in twins)
            if keys.height and (found := _on_members(rows, keys, start)):
                spare[source, rows.source], (position, row) = start, found
                if rows.source not in guests[source]:
                    guests[source].append(rows.source)
                yield rows._replace(
                    source=copy_of(source, guests[source].index(rows.source)),
                    position=position,
                    units=rows.units[row],
                    household=row if rows.household is None else rows.household[row],
                    partitions=[codes[row] for codes in rows.partitions],
                    pattern=rows.pattern[row],
                    amounts=[amounts[row] for amounts in rows.amounts],
                    stands_for=number,
                )

    def copies(number: int, rows: Population) -> Iterator[Population]:
        for guest in range(_MOST_GUESTS, len(guests.get(rows.source, ())), _MOST_GUESTS):
            yield rows._replace(source=copy_of(rows.source, guest), stands_for=number)

    further: list[list[Population]] = [[] for _ in declarations]
    for repeated in (again, copies):
        for found, one in zip(further, declarations, strict=True):
            found += [new for own in enumerate(one.populations) for new in repeated(*own)]
    return [
        replace(one, populations=[*one.populations, *found])
        for one, found in zip(declarations, further, strict=True)
    ]
