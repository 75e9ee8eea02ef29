"""Rows of totals and subtotals, known by adding up.

Rows that stand out in one way (a word such as "Total", a blank where ids are, the last place) are suspects.
They are totals if, in some column, they equal the sums of the rows between them, and those sums have too
many terms to agree by chance. A sum of one term is no evidence, so a column of 0 and 1 never gives any.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from hardship.errors import InputError, listing
from hardship.tables.numbers import all_readings
from hardship.tables.numerals import read_number
from hardship.tables.spelling import BLANKS, ERRORS, fold, looks_numeric, plain

_SUMS = (
    r"(grand |sub-?|eind)?tota(ls?|al|le|lt|ux)|sum|summ[ae]|(ins)?gesamt(summe|ergebnis)?|razem|ogółem"
    r"|celkem|összesen|yhteensä|i alt|итого|всего|σύνολο|toplam"
)
_MEANS = "mean|average|mittelwert|gemiddelde|moyenne"
# Somme and Suma are places too, so they count only where they add up.
_LABEL = rf"(?i)\b({_SUMS}|somme|suma|ergebnis|zwischensumme)\b"
# Parts of those words, which are far quicker to search for.
_STEMS = "tota,sum,somme,gesamt,ergebnis,razem,ogó,celkem,sszesen,yhteens,i alt,того,сего,νολο,toplam"
_CLOSING_LABEL = re.compile(rf"({_SUMS}|{_MEANS})( ?[:(].*)?|(somme|suma) ?:|(?P<phrase>(grand )?total \w.*)")
_LEADING_COLUMNS = 3
_MOST_TRIED = 8
_NEAR = 30
_SAMPLE = 1000
_SURE_TERMS = 10
_CODE = re.compile(r"9+[678]?|7+|8+")

Row = tuple[object, ...]


def _texts(row: Row) -> list[str]:
    return ["" if cell is None else plain(cell) for cell in row]


def _value(cell: object, decimal: str) -> float:
    """What a cell adds to a sum."""
    if isinstance(cell, str):
        return (
            float(cell)
            if cell.replace(".", "", decimal == ".").isdecimal()
            else read_number(cell, decimal) or 0
        )
    return float(cell) if isinstance(cell, int | float) else 0


def _promising(rows: pl.DataFrame, suspects: np.ndarray) -> list[int]:
    """The columns in which suspects top the rows just above them. In most files there are none."""
    starts = np.append(0, suspects[:-1] + 1)
    long = np.flatnonzero(suspects - starts >= 2)
    leads: dict[int, float] = {}
    for index in long[np.unique(np.linspace(0, len(long) - 1, min(len(long), 3)).astype(int))]:
        start = max(starts[index], suspects[index] - _NEAR)
        *above, own = rows.slice(start, suspects[index] - start + 1).rows()
        for position, cell in enumerate(own):
            if cell in (None, "0", "1") or (isinstance(cell, str) and cell[:1].isalpha()):
                continue
            for decimal in ".," if isinstance(cell, str) else ".":
                if not (value := abs(_value(cell, decimal))):
                    continue
                terms = [_value(row[position], decimal) for row in above]
                # Under the wrong mark, cells such as 4.12 are no numbers.
                fit = all(
                    term or not _value(row[position], ".") for term, row in zip(terms, above, strict=True)
                )
                if fit and value >= 0.999 * abs(sum(terms)) and value > max(map(abs, terms)):
                    leads[position] = leads.get(position, 0) + 1 + np.count_nonzero(terms)
                    break
    return sorted(leads, key=leads.__getitem__, reverse=True)[:_MOST_TRIED]


def _slack(values: np.ndarray, sums: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """How far a sum of cells may be from its total, if each was rounded as it is shown."""
    sample = values[np.isfinite(values)][:1000]
    unit = next((10.0**-d for d in range(7) if np.allclose(sample, sample.round(d), 1e-13, 0)), 0.0)
    return np.minimum(unit * np.sqrt(terms), 1e-4 * np.abs(sums)) + 1e-9 * np.abs(sums)


@dataclass(frozen=True)
class _Check:
    """How the suspects fare in one column."""

    agrees: np.ndarray
    is_blank: np.ndarray
    evidence: int
    """The terms beyond the first in the sums that agree."""


def _check(values: np.ndarray, suspects: np.ndarray, is_marked: bool) -> _Check:
    data = np.nan_to_num(values, posinf=0, neginf=0)
    data[suspects] = 0
    running, counted = (np.append(0, np.cumsum(part)[suspects]) for part in (data, data != 0))
    claimed, sums, terms = values[suspects], np.diff(running), np.diff(counted)
    agrees = (np.abs(claimed - sums) <= _slack(values, sums, terms)) & (suspects > 0)
    # A total right under another sums several groups.
    for index in np.flatnonzero(np.diff(suspects) == 1)[-1000:] + 1:
        wider, many = running[index + 1] - running[: index + 1], counted[index + 1] - counted[: index + 1]
        # AutoSum under subtotals counts everything twice.
        gaps = np.minimum(np.abs(claimed[index] - wider), np.abs(claimed[index] - 2 * wider))
        agrees[index] = (gaps <= _slack(values[suspects], wider, many)).any()
    # Where most cells are 0, sums of nothing agree all the time.
    telling = np.isfinite(claimed) & ((terms > 1) | (claimed != 0) & (terms == 0) & ~agrees)
    if 2 * agrees[telling].sum() <= telling.sum():
        return _Check(agrees, np.isnan(claimed), 0)
    evidence, step = 0, np.gcd.reduce(np.round(100 * data[:_SAMPLE].clip(-1e15, 1e15)).astype(np.int64)) / 100
    sure = agrees & (terms > 1)
    # In every family, member 3 follows members 1 and 2, as month 18 follows 6 and 12. That counts once.
    is_third = (terms == 2) & ((claimed == 3) | np.isclose(2 * claimed, 3 * data[suspects - 1]))
    sure[np.flatnonzero(sure & is_third)[1:]] = False
    for total, count in zip(claimed[sure], terms[sure], strict=True):
        # A refusal coded 9 may follow nine ones. An amount of thousands of the column's steps is no accident.
        if not _CODE.fullmatch(f"{abs(total):.12g}"):
            evidence += max(count - 1, _SURE_TERMS * (is_marked and abs(total) > 2000 * step > 0))
    return _Check(agrees, np.isnan(claimed), evidence)


def _agreeing(rows: pl.DataFrame, suspects: np.ndarray, *, needed: int, is_marked: bool) -> np.ndarray | None:
    """Which suspects add up, if so many do that they must be totals."""
    by_column = [
        max(checks, key=lambda check: (check.evidence, check.agrees.sum()))
        for position in _promising(rows, suspects)
        if (checks := [_check(v, suspects, is_marked) for v in all_readings(rows.to_series(position))])
    ]
    fitting = [check for check in by_column if check.evidence and 2 * check.agrees.sum() > len(suspects)]
    if not fitting:
        return None
    # Columns may go together, so their evidence adds up only if no number in the row dissents.
    numeric = sum(bool(_value(cell, ".") or _value(cell, ",")) for cell in rows.row(int(suspects[-1])))
    evidence = [check.evidence for check in fitting]
    if (sum(evidence) if len(fitting) >= numeric else max(evidence)) < needed:
        return None
    agrees, is_blank = np.array([(check.agrees, check.is_blank) for check in fitting]).swapaxes(0, 1)
    return agrees.any(axis=0) & (agrees | is_blank).all(axis=0)


def _has_words(cells: pl.Series) -> bool:
    # Two signs cannot be a number and then a name, as "2019 Total" is.
    if (cells.str.len_bytes() <= 2).all():
        return (cells >= "A").any()
    parts = (cells.head(_NEAR), cells)
    return any(part.cast(pl.Float64, strict=False).null_count() > part.null_count() for part in parts)


def _marked(rows: pl.DataFrame) -> Iterator[tuple[np.ndarray, bool]]:
    """Sets of rows that stand out in one of the first columns, and whether they do by a total's name."""
    for position, cells in enumerate(rows.get_columns()[: 2 * _LEADING_COLUMNS]):
        # A first row with a code and a name of its own, such as a state above its counties, is data.
        if 0 < cells.null_count() <= 0.6 * len(cells) and (
            position < _LEADING_COLUMNS or cells[0] is not None
        ):
            yield cells.is_null().arg_true().to_numpy().astype(int), False
    texts = (cells for cells in rows.get_columns()[:_LEADING_COLUMNS] if cells.dtype == pl.String)
    for cells in (cells for cells in texts if _has_words(cells)):
        first = cells.head(_SAMPLE)
        recurs = 2 * first.n_unique() <= len(first)
        spellings, counts = cells.alias("").value_counts() if recurs else (cells, cells)
        may_be_named = spellings.str.contains_any(_STEMS.split(","), ascii_case_insensitive=True).any()
        if may_be_named and (named := cells.str.contains(_LABEL).arg_true()).len():
            yield named.to_numpy().astype(int), True
        # In any language, a total's name is a word among numbers, or a value alone among recurring ones.
        if 2 * (first >= "A").sum() <= len(first):
            odd = (cells >= "A") & ~cells.is_in(BLANKS)
        elif recurs and counts.min() == 1:
            odd = cells.is_unique()
        else:
            continue
        if 0 < odd.sum() <= len(cells) / 2:
            yield odd.arg_true().to_numpy().astype(int), False


def _own_answers(rows: pl.DataFrame, suspects: np.ndarray) -> list[str]:
    """The columns in which suspects have answers, as a household has and a total has not: neither sums, nor
    a total's name, nor what the row above has too."""
    found = []
    for cells in rows if len(suspects) > 1 else ():
        own, others = cells.gather(suspects), cells.clone().scatter(suspects, None).drop_nulls()
        # A household may be asked what its members are not.
        is_answer = own.is_in(others.implode()) if len(others) else own.is_not_null() & (own.n_unique() > 1)
        is_own = (is_answer & own.ne_missing(cells.shift().gather(suspects))).fill_null(False).to_numpy()
        for values in all_readings(cells) if is_own.any() else ():
            is_own = is_own & ~_check(values, suspects, is_marked=True).agrees
        if is_own.sum() > max(1, len(suspects) / 10):
            found.append(cells.name)
    return found


class _Subtotals(NamedTuple):
    suspects: np.ndarray
    agrees: np.ndarray
    is_named: bool
    answered: list[str]


def _subtotals(rows: pl.DataFrame) -> _Subtotals | None:
    """The largest set of suspects that are totals, above or below their rows, and which of them add up."""
    found = []
    for suspects, is_named in _marked(rows):
        needed = 3 if is_named else _SURE_TERMS
        for step in (1, -1) if suspects[0] == 0 else (1,):
            turned, places = (
                (rows, suspects) if step > 0 else (rows.reverse(), len(rows) - 1 - suspects[::-1])
            )
            if (agrees := _agreeing(turned, places, needed=needed, is_marked=True)) is not None:
                answered = [] if is_named else _own_answers(turned, places)
                found.append(_Subtotals(suspects, agrees[::step], is_named, answered))
                break
    return max(found, key=lambda one: (one.agrees.sum(), one.agrees.all(), one.is_named), default=None)


def has_subtotals(rows: pl.DataFrame) -> bool:
    """Whether the first rows of a longer file hold totals."""
    return _subtotals(rows) is not None


def telling_columns(rows: pl.DataFrame, before: pl.DataFrame | None) -> set[int]:
    """The columns of a batch that hint at a total whose terms lie in other batches."""
    if before is None:
        found = set(_dwarfing(rows.head(_SAMPLE).reverse()))
    else:
        found, rows = set(), pl.concat([before.tail(_SAMPLE), rows])
    for suspects, is_named in _marked(rows):
        found.update([0] if is_named else [])
        found.update(_dwarfing(rows.head(suspects[0] + 1)) if suspects[0] >= _NEAR else [])
    return found


def _named_at_end(rows: pl.DataFrame) -> int:
    """How many rows at the end call themselves a total or a mean. Those need not add up: a sum may be
    weighted, or older than the rows."""
    for count in range(min(len(rows), _SAMPLE)):
        texts = _texts(row := rows.row(-1 - count))
        label, *cells = [text for text in texts if text] or [""]
        named = _CLOSING_LABEL.fullmatch(fold(label))
        if not named or not all(looks_numeric(cell) or cell in BLANKS + ERRORS for cell in cells):
            return count
        # An answer such as "average" recurs in its column, and "Total Care" may be a firm.
        position = texts.index(label)
        if (rows.to_series(position) == row[position]).sum() > 1 or (named["phrase"] and all(texts)):
            return count
    return 0


def _is_sum_of_the_rest(rows: pl.DataFrame) -> bool:
    """Whether the last row is the total of all the others."""
    if len(rows) < 3:
        return False
    is_marked = None in rows.row(-1)
    return _agreeing(rows, np.array([len(rows) - 1]), needed=_SURE_TERMS, is_marked=is_marked) is not None


def _doubtful(source: str, row: Row) -> InputError:
    return InputError(
        f"{source} has a row that looks like a total, but does not add up: "
        f"{listing(filter(None, _texts(row)))}. Remove the rows of totals from the file."
    )


def _check_named(source: str, rows: pl.DataFrame, found: set[int]) -> None:
    """Refuse rows that are named as totals or means, and alone lack what every other row has."""
    leading = rows.get_columns()[:_LEADING_COLUMNS]
    for cells in (cells for cells in leading if 0 < cells.null_count() <= len(cells) / 2):
        lacking = sorted(set(cells.is_null().arg_true().head(_SAMPLE)) - found)
        # Where the first of them has no such word, they are plain blanks.
        if not lacking or not re.search(f"{_SUMS}|{_MEANS}", " ".join(_texts(rows.row(lacking[0]))).lower()):
            continue
        for names in (names for names in leading if names.dtype == pl.String):
            pattern = rf"(?i)\b({_SUMS}|{_MEANS})\b"
            named = names.gather(lacking).str.contains(pattern).fill_null(False)
            if named.all() and names.str.contains(pattern).sum() <= cells.null_count() + len(found):
                raise _doubtful(source, rows.row(lacking[0]))


def find_totals(source: str, rows: pl.DataFrame) -> list[int]:
    """The positions of the totals in a whole table."""
    named = _named_at_end(rows)
    found = set(range(len(rows) - named, len(rows)))
    if subtotals := _subtotals(rows):
        suspects, agrees, _, answered = subtotals
        if answered:
            first = listing(filter(None, _texts(rows.row(int(suspects[0])))))
            raise InputError(
                f"{source} has {len(suspects):,} rows that add up the rows beside them, but have answers of "
                f"their own in {listing(answered)}. One is {first}. If they are households among their "
                "members, give each kind a file, and use hardship join. If they are totals, remove them."
            )
        found.update(suspects[agrees].tolist())
        if doubtful := set(suspects.tolist()) - found:
            raise _doubtful(source, rows.row(min(doubtful)))
    _check_named(source, rows, found)
    rest = np.delete(np.arange(len(rows)), sorted(found))
    data = rows[rest] if found else rows
    if _is_sum_of_the_rest(data):
        found.add(int(rest[-1]))
    elif _dwarfing(data.head(_SAMPLE).reverse()) and _is_sum_of_the_rest(data.reverse()):
        found.add(int(rest[0]))
    return sorted(found)


def closing_totals(
    source: str, rows: pl.DataFrame, telling: set[int], again: Callable[[], Iterable[pl.DataFrame]]
) -> list[int]:
    """The same for the last batch of a file that streams. Only a hint of a total takes a second pass."""
    named = _named_at_end(rows)
    last = len(rows) - named - 1
    closing = list(range(last + 1, len(rows)))
    telling = {*telling, *_dwarfing(rows), *(_dwarfing(rows[: last + 1]) if named else ())}
    if not named and not telling:
        return closing
    positions = sorted({*range(min(_LEADING_COLUMNS, rows.width)), *telling})
    whole = pl.concat(batch[:, positions] for batch in again())
    found = [position - (len(whole) - len(rows)) for position in find_totals(source, whole)]
    if found and found[0] < 0:
        raise InputError(
            f"{source} has subtotals among its rows, such as "
            f"{listing(filter(None, _texts(whole.row(found[0] + len(whole) - len(rows)))))}. Remove them."
        )
    return sorted({*closing, *found})


def _dwarfing(rows: pl.DataFrame) -> list[int]:
    """The columns in which the last row is at least the sum of the thousand above it."""
    tail = rows.tail(_SAMPLE)
    if len(tail) < 3:
        return []
    return [
        position
        for position in _promising(tail, np.array([len(tail) - 1]))
        for values in all_readings(tail.to_series(position))
        if abs(values[-1]) >= 0.999 * abs(np.nansum(values[:-1]))
    ]
