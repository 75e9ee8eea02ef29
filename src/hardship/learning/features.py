"""A table's columns as one array of numbers and category codes. Nothing is learned here."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import DTypeLike

from hardship.errors import InputError, listing
from hardship.tables import Table, categories, dates, numbers, typed
from hardship.tables.dates import date_readings
from hardship.tables.numbers import labelled_codes
from hardship.tables.on_demand import note
from hardship.tables.spelling import code_option, plain, says_no_answer

Kind = Literal["number", "date", "category"]

_BATCH_CELLS = 8_000_000
_LARGEST = 1e30
_PEEK = 200
_SERIAL_1970 = 25_569


@dataclass(frozen=True)
class Feature:
    name: str
    label: str
    kind: Kind
    values: Sequence[str] = ()
    """A category's levels as the file spells them."""
    labels: Sequence[str] = ()
    """The same as a report shows them."""


@dataclass(frozen=True)
class Features:
    columns: list[Feature]
    values: np.ndarray
    """(rows, columns): the number, the date in days from 1970, or the category's code; NaN if missing."""

    def __len__(self) -> int:
        return len(self.values)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def take(self, rows: np.ndarray | slice) -> "Features":
        return replace(self, values=self.values[rows])

    def select(self, positions: Sequence[int] | np.ndarray) -> "Features":
        return Features([self.columns[position] for position in positions], self.values[:, positions])


def _holds_dates(table: Table, cells: pl.Series) -> bool:
    """Whether the shared reader takes most values for dates. It will then refuse the stray ones.

    Excel's serial numbers alone do not settle it, as they could be any amount.
    """
    if cells.dtype in (pl.Date, pl.Datetime):
        return True
    if cells.dtype.is_numeric():
        if (cells.max() or 0) < 1900_01_01:  # type: ignore[operator]
            return False
    elif cells.dtype != pl.String or not cells.drop_nulls().head(_PEEK).str.contains(r"\d.*\d.*\d").any():
        return False
    given = cells.drop_nulls()
    # The first rows spare other columns a full reading.
    for some, least in ((given.head(_PEEK), 0.1), (given, 0.5)):
        spellings = some.unique()
        read = date_readings(spellings, table.options.date_order)[0]
        is_date = read.dt.year().is_between(1900, 2100).fill_null(False)
        if is_date.sum() <= least * len(is_date):
            return False
    written = is_date.filter(~spellings.cast(pl.String).str.contains(r"^\d{5}(\.0)?$"))
    return 2 * written.sum() > len(written)


def _typed(table: Table, names: list[str]) -> list[pl.Series]:
    try:
        return typed(table, names).get_columns()
    except InputError:
        # A few written dates among serial numbers are no stray words.
        dated = {name: cells for name in names if _holds_dates(table, cells := table.column(name))}
        others = iter(typed(table, [name for name in names if name not in dated]))
        return [dated[name] if name in dated else next(others) for name in names]


def _kind(table: Table, cells: pl.Series, longest_scale: int, most_codes: int) -> Kind:
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        labels = table.value_labels.get(cells.name, {})
        codes = cells.drop_nulls().unique() if len(labels) > longest_scale else cells[:0]
        coded = len(codes) > longest_scale and all(plain(code) in labels for code in codes)
        few = most_codes and cells.drop_nulls().n_unique() <= most_codes
        return "category" if coded or few else "date" if _holds_dates(table, cells) else "number"
    return "date" if _holds_dates(table, cells) else "category"


def _blank_labelled(table: Table, cells: pl.Series, into: np.ndarray) -> dict[float, str]:
    """Make a gap of a code such as 998 for "Don't know". Returns the other codes that are no
    amounts, such as 996 for "On the premises", whose meaning only the user knows."""
    if not cells.dtype.is_numeric() or cells.name not in table.value_labels:
        return {}
    values = cells.cast(pl.Float64).to_numpy()
    held = {n: label for n, label in labelled_codes(table, cells.name, values).items() if (values == n).any()}
    if unanswered := [code for code, label in held.items() if says_no_answer(label)]:
        into[np.isin(values, unanswered)] = np.nan
        note(table, f"{table.source}: a number whose label says that there is no answer counts as a blank.")
    return {code: label for code, label in held.items() if code not in unanswered}


def _doubtful(table: Table, codes: Mapping[str, Mapping[float, str]]) -> InputError:
    """One message for all columns, as a survey may have dozens."""
    name, labels = next(iter(codes.items()))
    missing = " ".join(f"--missing {code_option(c, *map(plain, held))}" for c, held in codes.items())
    return InputError(
        f"{table.source} has labelled codes among the amounts of {listing(codes)}, such as "
        f"{listing(labels.values())}. To read them as blanks, add {missing}. Where they are amounts, give "
        f"the column no codes, as in --missing {code_option(name, '')}."
    )


def _fill(table: Table, name: str, cells: pl.Series, kind: Kind, into: np.ndarray) -> Feature:
    if kind == "category":
        coded = categories(table, cells.name)
        into[:] = np.where(coded.codes < 0, np.nan, coded.codes)
        return Feature(name, table.label(cells.name), kind, coded.values, coded.labels)
    if kind == "date":
        values = dates(table, cells.name).to_physical().to_numpy() if cells.count() else np.nan
    else:
        values = cells.to_numpy() if cells.dtype.is_numeric() else numbers(table, cells.name)
        if cells.dtype != pl.Int64 and (huge := np.abs(values) > _LARGEST).any():
            problem = f"has {table.tally(cells, huge)}. Correct the value, or list it under --missing."
            raise table.fault(cells.name, problem)
    into[:] = values
    return Feature(name, table.label(cells.name), kind)


def read_features(
    table: Table,
    columns: Sequence[str] | Mapping[str, Kind],
    *,
    categorical: Collection[str] = (),
    longest_scale: int = 0,
    most_codes: int = 0,
    usual: Mapping[str, float] | None = None,
    dtype: DTypeLike = np.float64,
) -> Features:
    """Read columns as numbers, dates or categories.

    Categories are text, the `categorical` columns, numbers with at most `most_codes` values, and over
    `longest_scale` codes that all have value labels.
    A mapping gives each column's kind, as a saved model does; a column that the table lacks is refused.
    A number whose `usual` value in training could be Excel's serial number of a date may now come as dates.
    """
    if absent := [name for name in columns if not table.has(name)]:
        raise InputError(
            f"{table.source} lacks {listing(absent, 20)}, which the model needs. "
            "Add those columns under these names, or fit the model without them."
        )
    kinds = columns if isinstance(columns, Mapping) else {}
    names = list(columns) if kinds else [table.find(name) for name in columns]
    forced = {table.find(name) for name in categorical}
    values = np.empty((len(table), len(names)), dtype, order="F")
    found, doubtful = list[Feature](), dict[str, dict[float, str]]()
    step = max(1, _BATCH_CELLS // max(len(table), 1))
    for start in range(0, len(names), step):
        batch = names[start : start + step]
        coded = [name for name in batch if name in forced or kinds.get(name, "number") != "number"]
        others = [name for name in batch if name not in coded]
        read = dict(zip([*coded, *others], [*table.cleaned(coded), *_typed(table, others)], strict=True))
        for name in batch:
            kind = kinds.get(name) or (
                "category" if name in forced else _kind(table, read[name], longest_scale, most_codes)
            )
            into = values[:, len(found)]
            if (
                kind == "number"
                and 10_000 <= (usual or {}).get(name, 0) < 70_000
                and _holds_dates(table, read[name])
            ):
                found.append(replace(_fill(table, name, read[name], "date", into), kind=kind))
                into += _SERIAL_1970
            else:
                found.append(_fill(table, name, read[name], kind, into))
                if kind == "number" and (codes := _blank_labelled(table, read[name], into)):
                    doubtful[read[name].name] = codes
    if doubtful:
        raise _doubtful(table, doubtful)
    return Features(found, values)
