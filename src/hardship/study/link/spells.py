"""Membership spells as a timeline on which each person has one household, or none, on every day."""

import polars as pl

from hardship.errors import check_limit
from hardship.study.link.columns import ALWAYS, FOREVER

NO_HOUSEHOLD = -1
MOST_OVERLAPPING_SPELLS = 2000

_key, _start, _end, _household = pl.col("key"), pl.col("start"), pl.col("end"), pl.col("household")
_follows = (_key == _key.shift()).fill_null(False)


def _latest_wins(spells: pl.DataFrame) -> pl.DataFrame:
    """Cut at every start and end; each piece goes to the spell begun last, then to the one ending first."""
    cuts = pl.concat([spells.select(_key, first=_start), spells.select(_key, first=_end + 1)])
    cuts = cuts.unique().sort("key", "first").with_columns(last=pl.col("first").shift(-1) - 1)
    return (
        cuts.lazy()
        .join(spells.lazy(), on="key")
        .filter(pl.col("first").is_between(_start, _end))
        .group_by("key", "first", "last")
        .agg(_household.sort_by(-_start, _end, _household).first())
        .select(_key, _household, start="first", end="last")
        .collect(engine="streaming")
    )


def without_overlap(spells: pl.DataFrame) -> tuple[pl.DataFrame, int, pl.Series]:
    """Sorted, disjoint spells; the number of exact duplicates; and the persons whose spells overlapped.

    A spell that ends on the day that the next begins is an ordinary move, and that day goes to the next.
    """
    spells = spells.sort("key", "start", "end", "household")
    repeated = (
        _follows & (_start == _start.shift()) & (_end == _end.shift()) & (_household == _household.shift())
    )
    distinct = spells.filter(~repeated)
    duplicates = spells.height - distinct.height
    move = _follows.shift(-1) & (_end == _start.shift(-1)) & (_start < _end)
    spells = distinct.with_columns(end=_end - move.fill_null(False).cast(pl.Int32))
    # Sorted by start, a person with any overlap has one between neighbours.
    persons = spells.filter(_follows & (_start <= _end.shift())).get_column("key").unique()
    if len(persons):
        tangled = _key.is_in(persons.implode())
        overlapping = distinct.filter(tangled)
        most = overlapping.group_by("key").len().select(pl.max("len")).item()
        check_limit(
            "overlapping spells for one person", most, MOST_OVERLAPPING_SPELLS, "Is that id a placeholder?"
        )
        spells = pl.concat([spells.filter(~tangled), _latest_wins(overlapping)]).sort("key", "start")
    return spells, duplicates, persons


def timeline(spells: pl.DataFrame, first: int, last: int) -> pl.DataFrame:
    """Disjoint spells cut to the window, with the gaps in it filled by `NO_HOUSEHOLD`."""
    nowhere = pl.lit(NO_HOUSEHOLD, pl.Int32).alias("household")
    before = spells.lazy().select(
        _key, nowhere, start=pl.when(_follows).then(_end.shift() + 1).otherwise(ALWAYS), end=_start - 1
    )
    after = spells.lazy().filter(~_follows.shift(-1).fill_null(False))
    after = after.select(_key, nowhere, start=_end + 1, end=pl.lit(FOREVER, pl.Int32))
    clipped = [
        part.with_columns(start=_start.clip(first), end=_end.clip(None, last))
        .filter(_start <= _end)
        .collect()
        for part in (spells.lazy(), before, after)
    ]
    return pl.concat(clipped)


def with_returns(timeline: pl.DataFrame) -> pl.DataFrame:
    """Add `previous`: the last day of the person's spell before in the same household, so that a record
    that spans a return counts once."""
    returns = _follows & (_household == _household.shift())
    ordered = timeline.sort("key", "household", "start")
    return ordered.with_columns(previous=pl.when(returns).then(_end.shift()).otherwise(ALWAYS))
