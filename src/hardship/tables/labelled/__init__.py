"""SPSS, Stata and SAS files, with their labels, dates and user-missing codes."""

import codecs
import re
import struct
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import import_module
from itertools import chain, islice
from pathlib import Path

import numpy as np
import polars as pl

from hardship.errors import InputError
from hardship.options import ReadOptions
from hardship.tables.encoding import encoding_note
from hardship.tables.faults import unreadable_as_fault
from hardship.tables.labelled.dataset import Block, Code, Dataset, Unreadable, Variable
from hardship.tables.layout import column_names
from hardship.tables.spelling import plain
from hardship.tables.table import Table

# A byte that does not fit the encoding shows as in Windows' Western one. Unlike one sign for all such bytes,
# this keeps different names apart.
_STRAY = {0xDC00 + byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256)}
# Text that was cut to a number of bytes may end in half a sign, after whole ones of several bytes.
_CUT_SIGN = re.compile("([^\x00-\x7f\udc80-\udcff][\x00-\x7f]*)[\udcc2-\udcf4][\udc80-\udcbf]*$")
_MOST_HEAD_CELLS = 20_000_000


# Each is imported only for its own files, since ReadStat is slow to load.
_READERS = {".sav": "spss", ".zsav": "spss", ".dta": "stata", ".sas7bdat": "sas7bdat", ".xpt": "xport"}


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    with unreadable_as_fault(path):
        try:
            yield
        except InputError:
            raise
        except Unreadable as cause:
            raise InputError(f"{path.name} cannot be read: it {cause}. Export it again.") from None
        except (ValueError, KeyError, IndexError, OverflowError, struct.error, zlib.error):
            raise InputError(f"{path.name} cannot be read: it is damaged. Export it again.") from None


class _File:
    """Reads batches of a dataset's columns."""

    def __init__(self, path: Path, dataset: Dataset, encoding: str | None) -> None:
        self.path, self.dataset = path, dataset
        declared = (dataset.encoding or "utf-8").lower().replace("windows-", "cp").replace("big-5", "big5")
        self.encoding = codecs.lookup(encoding or declared).name
        self.notes: list[str] = []
        names = column_names([self.text(variable.name) for variable in dataset.variables])
        self.variables = dict(zip(names, dataset.variables, strict=True))
        self.in_range: dict[str, set[float]] = {}
        """Of the columns read to their end, the values that lie in their range of missing codes."""

    def text(self, content: bytes) -> str:
        decoded = _CUT_SIGN.sub(r"\1", content.decode(self.encoding, "surrogateescape"))
        if (text := decoded.translate(_STRAY)) != decoded and not self.notes:
            word = next(
                word for word, raw in zip(text.split(" "), decoded.split(" "), strict=True) if word != raw
            )
            self.notes.append(encoding_note(self.path.name, "cp1252", word))
        return text

    def code(self, code: Code) -> str:
        return plain(self.text(code) if isinstance(code, bytes) else code)

    def _decoded(self, cells: pl.Series) -> pl.Series:
        with suppress(pl.exceptions.PolarsError):
            text = cells.cast(pl.String)
            if self.encoding == "utf-8" or text.str.len_bytes().sum() == text.str.len_chars().sum():
                return text.str.strip_chars_end(" ")
        spellings = cells.unique()
        texts = [self.text(content.rstrip(b" ")) for content in spellings]
        return cells.replace_strict(spellings, texts, return_dtype=pl.String)

    def _dated(self, variable: Variable, cells: pl.Series) -> pl.Series:
        assert variable.calendar
        counts = cells.cast(pl.Float64).fill_nan(None)
        # As a date, a missing code would no longer be known.
        marked = counts.is_in(variable.missing) | counts.is_between(*variable.missing_range or (1, 0))
        counts = counts.set(marked.fill_null(False), None)
        days = variable.calendar(counts)
        if days.null_count() > counts.null_count():
            raise InputError(
                f"{self.path.name}: column {cells.name!r} has the format of a date, but holds "
                f"{plain(counts.filter(days.is_null()).drop_nulls()[0])}, which is none. Correct its format."
            )
        return days

    def _cells(self, name: str, block: Block, has_tags: bool) -> pl.Series:
        variable = self.variables[name]
        cells = variable.values(block).alias(name)
        if cells.dtype == pl.Binary:
            return self._decoded(cells)
        if variable.calendar:
            return self._dated(variable, cells)
        return self._with_tags(cells, variable.tags(block)) if has_tags and variable.tags else cells

    def _with_tags(self, cells: pl.Series, places: np.ndarray | None) -> pl.Series:
        """Stata's .a and SAS's .A become letters among the numbers."""
        values = cells.drop_nulls().unique().sort()
        spelled = values.cast(pl.String).str.strip_suffix(".0")
        spellings = pl.concat([pl.Series(cells.name, [None, *self.dataset.tags]), spelled]).cast(
            pl.Categorical
        )
        positions = np.searchsorted(values.to_numpy(), cells.to_numpy()) + len(self.dataset.tags) + 1
        return spellings.gather(
            np.where(cells.is_null().to_numpy(), 0 if places is None else places, positions)
        )

    def _tagged(self, names: list[str], blocks: Iterator[Block]) -> set[str]:
        """The columns with a tag in any row. They are text in every batch, so this comes first."""
        unseen = {name: v.tags for name in names if (v := self.variables[name]).tags and not v.calendar}
        taggable = set(unseen)
        while unseen and (block := next(blocks, None)) is not None:
            unseen = {name: tags for name, tags in unseen.items() if tags(block) is None}
        return taggable - unseen.keys()

    def _batches(self, names: list[str], blocks: Iterator[Block], tagged: set[str]) -> Iterator[pl.DataFrame]:
        for block in blocks:
            yield pl.DataFrame([self._cells(name, block, name in tagged) for name in names])

    def _blocks(self, names: list[str], most_rows: int | None = None) -> Iterator[Block]:
        blocks = self.dataset.blocks([self.variables[name] for name in names], most_rows)
        if (first := next(blocks, None)) is None:
            raise Unreadable("has no rows of data")
        return chain([first], blocks)

    def __call__(self, names: list[str]) -> Iterator[pl.DataFrame]:
        ranges = {name: span for name in names if (span := _range(self.variables[name]))}
        in_range: dict[str, set[float]] = {name: set() for name in ranges}
        with _explained(self.path):
            blocks = self._blocks(names)
            opening = list(islice(blocks, 2))
            tagged = self._tagged(names, iter(opening) if len(opening) == 1 else self._blocks(names))
            for batch in self._batches(names, chain(opening, blocks), tagged):
                for name, (low, high) in ranges.items():
                    values = batch.get_column(name).to_numpy()
                    in_range[name].update(np.unique(values[(low <= values) & (values <= high)]).tolist())
                yield batch
        self.in_range |= in_range

    def head(self, names: list[str], rows: int) -> pl.DataFrame:
        """The first rows, without the search for tags in the others."""
        blocks, held = [], 0
        with _explained(self.path):
            for block in self._blocks(names, rows):
                blocks.append(block)
                held += len(self.variables[names[0]].values(block))
                if held >= rows or held * len(self.variables) > _MOST_HEAD_CELLS:
                    break
            return pl.concat(self._batches(names, iter(blocks), self._tagged(names, iter(blocks)))).head(rows)


def _range(variable: Variable) -> tuple[float, float] | None:
    return None if variable.calendar else variable.missing_range


class _MissingCodes(Mapping[str, tuple[str, ...]]):
    """Each column's user-missing codes. Of a range these are the values held, read when asked for."""

    def __init__(self, file: _File) -> None:
        self._file = file
        self._codes = {
            name: (*map(file.code, variable.missing), *(file.dataset.tags if variable.tags else ()))
            for name, variable in file.variables.items()
            if (variable.tags or variable.missing or variable.missing_range) and not variable.calendar
        }

    def __getitem__(self, name: str) -> tuple[str, ...]:
        file, codes = self._file, self._codes[name]
        if not _range(file.variables[name]):
            return codes
        if name not in file.in_range:
            for _ in file(
                [other for other, v in file.variables.items() if _range(v) and other not in file.in_range]
            ):
                pass
        return (*codes, *map(plain, sorted(file.in_range[name])))

    def __iter__(self) -> Iterator[str]:
        return iter(self._codes)

    def __len__(self) -> int:
        return len(self._codes)


def read_labelled(path: Path, options: ReadOptions) -> Table:
    with _explained(path):
        dataset = import_module(f"{__name__}.{_READERS[path.suffix.lower()]}").read_dataset(path)
        if not dataset.variables:
            raise Unreadable("has no columns")
        if not all(variable.name for variable in dataset.variables):
            raise Unreadable("has lost its column names")
        file = _File(path, dataset, options.encoding)
        labels = {name: plain(file.text(v.label)) for name, v in file.variables.items() if v.label.strip()}
        value_labels = {
            name: {file.code(code): plain(file.text(label)) for code, label in variable.value_labels.items()}
            for name, variable in file.variables.items()
            if variable.value_labels
        }
    return Table(
        path.name,
        list(file.variables),
        file,
        labels=labels,
        value_labels=value_labels,
        user_missing=_MissingCodes(file),
        decimal=".",
        expected_rows=dataset.rows,
        notes=file.notes,
    )
