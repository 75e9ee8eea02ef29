"""A source's cells with their labels and the user's codes."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from hardship.errors import InputError, check_limit, listing, plural, suggestion
from hardship.options import CROSS, EVERY_COLUMN, ReadOptions, ScoreOptions
from hardship.tables.lineage import Block
from hardship.tables.numerals import settled_numbers
from hardship.tables.spelling import BLANKS, PADDING, fold, looks_numeric, plain

Batches = Callable[[list[str]], Iterator[pl.DataFrame]]
"""Reads these columns of a file."""

MOST_CELLS = 1_000_000_000
_MOST_HEAD_CELLS = 5_000_000


def _wildcards(pattern: str) -> re.Pattern[str]:
    return re.compile(re.escape(fold(pattern)).replace(r"\*", ".*").replace(r"\?", "."))


def _compact(cells: pl.Series, *, is_key: bool) -> pl.Series:
    """Text takes 16 bytes a cell. A small whole number takes one, and a recurring word four."""
    if cells.dtype != pl.String:
        return cells
    longest: Any = cells.str.len_bytes().max() or 0
    if not is_key and longest <= 4:
        small = cells.cast(pl.Int8, strict=False)
        if small.null_count() == cells.null_count() and (longest < 2 or small.cast(pl.String).equals(cells)):
            return small
    sample = cells.head(2000)
    recurs = 10 * sample.n_unique() <= len(sample) and 10 * cells.approx_n_unique() <= len(cells)  # type: ignore[operator]
    return cells.cast(pl.Categorical) if recurs else cells


def first_rows(batches: Iterable[pl.DataFrame], rows: int) -> pl.DataFrame:
    parts, held = [], 0
    for batch in batches:
        parts.append(batch.head(rows - held))
        held += parts[-1].height
        if held >= rows or held * batch.width >= _MOST_HEAD_CELLS:
            break
    return pl.concat(parts)


def _joined(parts: Sequence[pl.Series]) -> pl.Series:
    """One column from batches that `_compact` may have stored in different ways."""
    dtypes = {part.dtype for part in parts}
    if len(dtypes) > 1:
        common = pl.String if pl.String() in dtypes else pl.Categorical
        parts = [part.cast(pl.String).cast(common) for part in parts]
    return pl.concat(parts)


@dataclass(frozen=True, repr=False, eq=False)
class Cells:
    """Cells as the source holds them, read on first use."""

    source: str
    """The file's name, for messages."""
    columns: list[str]
    stored: pl.DataFrame | Batches
    labels: Mapping[str, str] = field(default_factory=dict)
    value_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """Per column, the label of each code; codes are in their `plain` spelling."""
    user_missing: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Per column, the codes that the file itself marks as missing. They are not blanks: a refusal differs
    from a question that was skipped."""
    options: ReadOptions = field(default_factory=ReadOptions)
    decimal: str | None = None
    """The decimal mark that the file's other numbers suggest."""
    separator: str | None = None
    """Of a text file."""
    skipped: dict[str, int] = field(default_factory=dict)
    """Lines that were no data, by kind. Complete once the cells have been read."""
    left_out: dict[str, int] = field(default_factory=dict)
    """Rows of data that a join dropped, by reason. Complete once the cells have been read."""
    blocks: list[Block] = field(default_factory=list)
    """Of a stacked or joined table, the files that its rows come from. Complete once the cells have been."""
    joined: list[np.ndarray] = field(default_factory=list)
    """For each table that was joined to it, every row's `lineage.line_keys` there; 0 without a match."""
    expected_rows: int = 0
    """Of a file not yet read, as far as its size tells."""
    repeats: np.ndarray | None = None
    """After `collapse`: how many of the source's rows each row stands for."""
    notes: list[str] = field(default_factory=list)
    """Sentences on how the file was read, complete once the cells have been. They may quote a cell, so
    they are private."""
    compact: bool = False
    """Whether `cells` will hold text in less memory; see `select`."""
    scoring: bool = False
    """Whether these are new rows for a saved model, which may be too few or too alike to show a coding."""
    replicate_series: Mapping[str, list[str]] = field(default_factory=dict)
    """By their pattern, evident replicate weights that no option names. They count as key columns."""

    def __post_init__(self) -> None:
        if isinstance(self.options, ScoreOptions):
            object.__setattr__(self, "scoring", True)

    def batches(self, columns: list[str] | None = None) -> Iterator[pl.DataFrame]:
        """The cells, or those of some columns, in pieces, so that a file larger than memory can pass."""
        if isinstance(self.stored, pl.DataFrame) or "cells" in self.__dict__:
            return iter([self.cells if columns is None else self.cells[columns]])
        return self.stored(self.columns if columns is None else columns)

    def head(self, rows: int) -> Self:
        """The first rows, or fewer of a very wide file, without holding the rest."""
        # A reader may have a quicker way to its first rows.
        is_unread = callable(self.stored) and "cells" not in self.__dict__
        quick = getattr(self.stored, "head", None) if is_unread else None
        first = quick(self.columns, rows) if quick else first_rows(self.batches(), rows)
        repeats = None if self.repeats is None else self.repeats[: len(first)]
        return replace(self, stored=first, repeats=repeats, skipped={})

    @cached_property
    def cells(self) -> pl.DataFrame:
        if isinstance(self.stored, pl.DataFrame):
            return self.stored
        self._check_size(self.expected_rows)
        parts, rows = [], 0
        for batch in self.batches():
            parts.append([self._held(cells) for cells in batch] if self.compact else batch.get_columns())
            self._check_size(rows := rows + batch.height)
        return pl.DataFrame([_joined(column) for column in zip(*parts, strict=True)])

    @cached_property
    def id_columns(self) -> set[str]:
        """The columns under --id and --household, whose cells are names and never numbers."""
        given = (getattr(self.options, name, None) or () for name in ("id", "household"))
        names = (name for entry in given for name in ([entry] if isinstance(entry, str) else entry))
        return {column for name in names for column in self.matching(name)}

    def _held(self, cells: pl.Series) -> pl.Series:
        return (
            cells if cells.name in self.id_columns else _compact(cells, is_key=cells.name in self.key_columns)
        )

    def _check_size(self, rows: int) -> None:
        what, remedy = f"cells to hold in memory from {self.source}", "Export only the columns that you need."
        check_limit(what, rows * len(self.columns), MOST_CELLS, remedy)

    def __len__(self) -> int:
        return self.cells.height

    def __getstate__(self) -> dict[str, Any]:
        # The function that reads a file cannot be pickled, and the file may not be there afterwards.
        cells = self.cells
        return vars(self) | {"stored": cells}

    def __repr__(self) -> str:
        return f"<Table {self.source}: {plural(len(self.columns), 'column')}>"

    @property
    def shape(self) -> tuple[int, int]:
        return self.cells.shape

    def take(self, rows: np.ndarray) -> Self:
        repeats = None if self.repeats is None else self.repeats[rows]
        return replace(self, stored=self.cells[rows], repeats=repeats)

    def select(self, columns: Sequence[str]) -> Self:
        """Just these columns, read in one pass on first use. The others never enter memory.

        The text of a file not yet read is held compactly in `cells`: as Int8 where that spells the same
        (never a key column), and as Categorical where values recur. Ids stay as they are.
        """
        chosen = list(dict.fromkeys(columns))
        if isinstance(self.stored, pl.DataFrame) or "cells" in self.__dict__:
            return replace(
                self, stored=pl.DataFrame(list(map(self.cells.get_column, chosen))), columns=chosen
            )
        return replace(self, columns=chosen, compact=True)

    def collapse(self, columns: Sequence[str]) -> Self:
        """The distinct rows of `columns` with their `repeats`, streamed from a file not yet read."""
        columns = list(dict.fromkeys(columns))
        tally = "\0repeats"
        parts: list[pl.DataFrame] = []
        for batch in self.batches(columns):
            repeats = pl.lit(1, pl.Int64) if self.repeats is None else pl.Series(self.repeats)
            counted = batch.with_columns(repeats.alias(tally))
            parts.append(counted.group_by(columns, maintain_order=True).sum())
        distinct = pl.concat(parts).group_by(columns, maintain_order=True).sum()
        return replace(self, stored=distinct[columns], columns=columns, repeats=distinct[tally].to_numpy())

    @cached_property
    def _exact(self) -> set[str]:
        return set(self.columns)

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for column in self.columns:
            spellings.setdefault(fold(column), []).append(column)
        return spellings

    def find(self, name: str) -> str:
        """The column that the user means by `name`, in the table's own spelling."""
        if name in self._exact:
            return name
        found = self._spellings.get(fold(name), [])
        if len(found) > 1:
            raise InputError(f"{self.source}: {name!r} could be {listing(found)}. Spell it exactly.")
        if not found:
            parts = [part.strip() for part in name.split(CROSS)]
            if any(map(self.has, parts)) and not all(map(self.has, parts)):
                name = next(part for part in parts if not self.has(part))
            hint = suggestion(name, self.columns) or f" It has {listing(self.columns, 12)}."
            if cut := next((c for c in self.columns if fold(c).startswith(f"{fold(name)},")), None):
                hint = f""" In a list, put a name with a comma in double quotes: '"{cut}",...'."""
            raise InputError(f"{self.source} has no column {name!r}.{hint}")
        return found[0]

    def has(self, name: str) -> bool:
        return name in self._exact or fold(name) in self._spellings

    def matching(self, pattern: str) -> list[str]:
        """The columns that fit a name, or a pattern with * and ?, in any letter case. There may be none."""
        if self.has(pattern):
            return [self.find(pattern)]
        fits = _wildcards(pattern).fullmatch
        found = [column for folded, same in self._spellings.items() if fits(folded) for column in same]
        return found or self.crossed(pattern)

    def crossed(self, name: str) -> list[str]:
        """The columns of a cross such as sex:age. There are none if that is a column's own name, or no
        cross of columns that the table has."""
        parts = [part.strip() for part in name.split(CROSS)]
        is_cross = not self.has(name) and len(parts) > 1 and all(map(self.has, parts))
        return list(dict.fromkeys(map(self.find, parts))) if is_cross else []

    def match(self, patterns: Iterable[str]) -> list[str]:
        """The columns that the patterns name. One that names none is an error."""
        found = (self.matching(pattern) or [self.find(pattern)] for pattern in patterns)
        return list(dict.fromkeys(column for columns in found for column in columns))

    def numbered(self, pattern: str) -> list[str]:
        """`matching`, sorted by the names' numbers. Where 'rep*' fits rep1 and rep2, it spares repairs."""
        found = self.matching(pattern)
        stem, _, ending = fold(pattern).partition("*")
        series = re.compile(re.escape(stem) + r"[\W_]*\d+" + re.escape(ending))
        own = [column for column in found if series.fullmatch(fold(column))]
        own = own if len(own) > (1 if 2 * len(own) >= len(found) else 3) else found
        return sorted(own, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(9), fold(name)))

    @cached_property
    def key_columns(self) -> set[str]:
        series = getattr(self.options, "replicate_weights", ())
        keys = self.options.key_columns()
        found = [(self.numbered if key in series else self.matching)(key) for key in keys]
        return self._exact & {name for names in (*found, *self.replicate_series.values()) for name in names}

    def choose(self, items: Sequence[str], exclude: Sequence[str] = ()) -> list[str]:
        """The columns that `--items` and `--exclude` select. Key columns are never among them."""
        barred = {*self.key_columns, *self.match(exclude)}
        return [column for column in (self.match(items) or self.columns) if column not in barred]

    def label(self, column: str) -> str:
        """The name under which a column appears in a report: its label, unless another shares it."""
        label = self.labels.get(column)
        if label and self._label_counts[label] > 1:
            return f"{label} ({column})"
        return label or column

    @cached_property
    def _label_counts(self) -> dict[str, int]:
        counts = dict.fromkeys(self.columns, 1)
        for column, label in self.labels.items():
            counts[label] = counts.get(label, 0) + (label != column)
        return counts

    @cached_property
    def _column_codes(self) -> dict[str, dict[str, list[tuple[str, ...]]]]:
        by_kind: dict[str, dict[str, list[tuple[str, ...]]]] = {"missing": {}, "yes": {}, "no": {}}
        for kind, by_column in by_kind.items():
            for pattern, codes in getattr(self.options, kind).items():
                for column in self.matching(pattern) if pattern != EVERY_COLUMN else ():
                    by_column.setdefault(column, []).append(codes)
        return by_kind

    @property
    def mark(self) -> str | None:
        return self.options.decimal or self.decimal

    def is_spared(self, column: str) -> bool:
        return () in self._column_codes["missing"].get(column, [])

    def codes(self, kind: str, column: str) -> tuple[set[str], set[str]]:
        """The folded `missing`, `yes` or `no` codes given for this column, and those given for all."""
        entries = self._column_codes[kind].get(column, [])
        spared = () in entries or column in self.key_columns
        general = () if spared else getattr(self.options, kind).get(EVERY_COLUMN, ())
        own = [] if () in entries else [code for entry in entries for code in entry]
        labelled = {fold(label): code for code, label in self.value_labels.get(column, {}).items()}
        own_codes, general_codes = (
            {fold(labelled.get(fold(c), c)) for c in given} for given in (own, general)
        )
        # The file's own codes are never labels: Stata's .m is not the label "M".
        marked = self.user_missing.get(column, ()) if kind == "missing" else ()
        return own_codes.union(map(fold, marked)), general_codes

    def _cleaned(self, cells: pl.Series) -> pl.Expr | None:
        column, dtype = cells.name, cells.dtype
        codes = (
            set.union(*self.codes("missing", column)) if self.options.missing or self.user_missing else set()
        )
        numeric = [float(code) for code in codes if re.fullmatch(r"[-+]?\d+(\.\d+)?(e[-+]\d+)?", code)]
        values = pl.col(column)
        if dtype.is_numeric():
            values = values.cast(pl.Float64) if dtype.is_decimal() else values
            values = values.fill_nan(None) if dtype.is_float() else values
            if numeric:
                # Single precision holds neither 999.9 nor 99999999 exactly.
                numeric += pl.Series(numeric).cast(pl.Float32).to_list() if dtype == pl.Float32 else []
                return pl.when(~values.cast(pl.Float64).is_in(numeric)).then(values)
            return None if dtype.is_integer() else values
        if dtype.is_nested() or dtype in (pl.Object, pl.Binary):
            raise self.fault(column, f"holds {dtype} values. Leave it out with --exclude.")
        if dtype not in (pl.String, pl.Categorical, pl.Enum, pl.Null):
            return None
        text = values.cast(pl.String).str.strip_chars(PADDING)
        blank = text.is_in(BLANKS)
        if words := [code for code in codes if not looks_numeric(code)]:
            blank |= text.str.normalize("NFKC").str.to_lowercase().is_in(words)
        if numeric:
            number = settled_numbers(cells.cast(pl.String).str.strip_chars(PADDING), self.mark)
            blank |= pl.lit(number.is_in(numeric).fill_null(False))
        return pl.when(~blank).then(text)

    def cleaned(self, columns: Sequence[str]) -> list[pl.Series]:
        """The columns with text trimmed, and with blanks and missing codes as nulls."""
        columns = [self.find(column) for column in columns]
        steps = {column: self._cleaned(self.cells.get_column(column)) for column in columns}
        changed = self.cells.select(step for step in steps.values() if step is not None)
        return [(self.cells if steps[column] is None else changed).get_column(column) for column in columns]

    def clean(self, cells: pl.Series) -> pl.Series:
        """The same for some cells of a column, such as its distinct ones."""
        step = self._cleaned(cells)
        return cells if step is None else cells.to_frame().select(step).to_series()

    def column(self, name: str) -> pl.Series:
        return self.cleaned([name])[0]

    def fault(self, column: str, problem: str) -> InputError:
        return InputError(f"{self.source}: column {column!r} {problem}")

    def tally(self, values: pl.Series, where: pl.Series | np.ndarray) -> str:
        """Offending values for a message, such as "'9' (3 rows), '8' (1 row)"."""
        repeats = np.ones(len(values), np.int64) if self.repeats is None else self.repeats
        found = pl.DataFrame({"value": values.cast(pl.String), "rows": repeats}).filter(pl.Series(where))
        found = found.group_by("value").sum().sort("rows", "value", descending=[True, False])
        shown = [
            f"{'a blank' if value is None else repr(plain(value)[:60])} ({plural(rows, 'row')})"
            for value, rows in found.head(3).iter_rows()
        ]
        return ", ".join(shown) + (
            f" and {plural(found.height - 3, 'other value')}" if found.height > 3 else ""
        )
