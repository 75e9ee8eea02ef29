"""Files of several years or countries, one under another."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from hardship.errors import InputError, listing, plural
from hardship.options import EVERY_COLUMN
from hardship.tables.lineage import blocks_of
from hardship.tables.numerals import FRACTION, open_mark, unmistakable
from hardship.tables.on_demand import combined, note, part_of, pass_on, spellings, with_shared_mark
from hardship.tables.spelling import fold, plain
from hardship.tables.table import Table

_MARKED = "{} (missing)"
_OPEN = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


def _as_text(cells: pl.Series, *, shows_mark: bool = False) -> pl.Series:
    """`shows_mark` is whether the text beside which these cells will stand shows a decimal point."""
    if not cells.dtype.is_float():
        return cells.cast(pl.String)
    return cells.cast(pl.String).str.strip_suffix(".0") if shows_mark else unmistakable(cells)


def _spelled(cells: pl.Series) -> dict[str, str]:
    """Each distinct value as text, by its folded form."""
    return {fold(value): value for value in _as_text(cells.drop_nulls().unique())}


@dataclass
class _Stack:
    tables: Sequence[Table]
    names: Sequence[str]
    origin: str | None
    by_label: Sequence[str]
    by_code: Sequence[str]
    marked: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.homes = spellings(self.tables)
        first = self.tables[0].source
        source = first if len(self.tables) == 1 else f"{first} with {len(self.tables) - 1:,} more"
        self.whole = combined(
            source,
            self.tables,
            self.homes | ({self.origin: {}} if self.origin else {}),
            self.read,
            user_missing=self.marked,
            expected_rows=sum(table.expected_rows for table in self.tables),
        )
        self.labelled, self.coded = map(self.whole.match, (self.by_label, self.by_code))
        for column in self.labelled:
            dict.pop(self.whole.value_labels, column, None)  # type: ignore[call-overload]

    def _check_labels(self, column: str) -> None:
        """Survey rounds renumber their regions and answers, and then a code no longer names one thing."""
        seen: dict[str, tuple[str, str]] = {}
        for number, spelled in self.homes[column].items():
            table = self.tables[number]
            for code, label in table.value_labels.get(spelled, {}).items():
                earlier, source = seen.setdefault(code, (label, table.source))
                if fold(earlier) != fold(label):
                    raise table.fault(
                        spelled,
                        f"has the code {code} for {label!r}, which is {earlier!r} in {source}. List the "
                        "column under by_label to go by the labels, or under by_code if they mean the same.",
                    )

    def _with_marks(self, column: str, parts: dict[int, pl.Series]) -> None:
        """A code that one file marks as missing may be a real value in another. It then gets another name."""
        marks = {n: set(self.tables[n].user_missing.get(self.homes[column][n], ())) for n in parts}
        if not (codes := set().union(*marks.values())):
            return
        values = {number: _spelled(cells) for number, cells in parts.items()}
        real = {code for code in codes for n in parts if code not in marks[n] and fold(code) in values[n]}
        for n in parts:
            if clashing := [code for code in marks[n] & real if fold(code) in values[n]]:
                renamed = {values[n][fold(code)]: _MARKED.format(code) for code in clashing}
                parts[n] = _as_text(parts[n]).replace(renamed)
        self.marked[column] = tuple(_MARKED.format(code) if code in real else code for code in sorted(codes))

    def _with_zeros(self, column: str, parts: dict[int, pl.Series]) -> None:
        """Give back the leading zeros that some files lost, where the others' codes all have one length."""
        texts = [cells for cells in parts.values() if cells.dtype == pl.String]
        padded = [cells for cells in texts if cells.str.contains(r"^0\d+$").any()]
        if not padded or not all(cells.str.contains(r"^\d+$").all() for cells in padded):
            return
        if len(widths := pl.concat(padded).drop_nulls().str.len_bytes().unique()) == 1:
            for number, cells in parts.items():
                if cells.dtype.is_numeric() and (_as_text(cells).str.len_bytes() < widths[0]).any():
                    parts[number] = _as_text(cells).str.zfill(widths[0])
                    note(
                        self.whole,
                        f"Column {column!r} of {self.tables[number].source} got its leading zeros back.",
                    )

    def _check_marks(self, parts: dict[int, pl.Series]) -> None:
        """One file's decimals must not settle what 1.234 means in another."""
        texts = {n: _as_text(cells) for n, cells in parts.items() if not cells.dtype.is_integer()}
        if not any(text.str.contains(FRACTION).any() for text in texts.values()):
            return
        for number, text in texts.items():
            if (is_open := text.str.contains(_OPEN).fill_null(False)).any() and not (
                text.str.contains(FRACTION).any()
            ):
                table = self.tables[number]
                raise table.fault(text.name, open_mark(table.tally(text, is_open)))

    def _column(self, column: str, frames: list[pl.DataFrame], heights: list[int], whole: bool) -> pl.Series:
        if column == self.origin:
            return pl.concat(
                [pl.repeat(name, rows, eager=True) for name, rows in zip(self.names, heights, strict=False)]
            )
        held = {n: spelled for n, spelled in self.homes[column].items() if n < len(frames)}
        parts = {n: frames[n].get_column(spelled) for n, spelled in held.items()}
        self._with_marks(column, parts)
        if column in self.labelled:
            for n, spelled in held.items():
                marked = self.tables[n].user_missing.get(spelled, ())
                labels = self.tables[n].value_labels.get(spelled, {})
                parts[n] = _as_text(parts[n]).replace(
                    {c: plain(labels[c]) for c in labels if c not in marked}
                )
        elif whole and column not in self.coded:
            self._check_labels(column)
        self._with_zeros(column, parts)
        parts = {number: cells for number, cells in parts.items() if cells.count()}
        dtypes = {cells.dtype for cells in parts.values()}
        if whole and pl.String() in dtypes:
            self._check_marks(parts)
        if len(dtypes) > 1 and not all(dtype.is_numeric() for dtype in dtypes):
            shown = any(c.str.contains(FRACTION).any() for c in parts.values() if c.dtype == pl.String)
            parts = {number: _as_text(cells, shows_mark=shown) for number, cells in parts.items()}
        elif len(dtypes) > 1 and pl.Float32() in dtypes:
            # Through text, so that a single-precision 0.6 stays 0.6.
            parts = {number: cells.cast(pl.String).cast(pl.Float64) for number, cells in parts.items()}
        pieces = [
            (parts[n] if n in parts else pl.repeat(None, rows, eager=True)).to_frame("cells")
            for n, rows in enumerate(heights)
        ]
        cells = pl.concat(pieces, how="vertical_relaxed", rechunk=True).to_series()
        return cells.cast(pl.Int8) if cells.dtype == pl.Null else cells

    def read(self, columns: list[str], rows: int | None) -> list[pl.Series]:
        frames: list[pl.DataFrame] = []
        for number, table in enumerate(self.tables):
            own = [self.homes[c][number] for c in columns if number in self.homes.get(c, ())]
            frames.append(part_of(table, own or table.columns[:1], rows))
            if rows is not None and sum(frame.height for frame in frames) >= rows:
                break
        heights = [frame.height for frame in frames]
        pass_on(self.tables, self.whole, {})
        if rows is None:
            parts = zip(self.tables, heights, strict=True)
            self.whole.blocks[:] = [b for part, n in parts for b in blocks_of(part.blocks, part.source, n)]
        return [self._column(column, frames, heights, rows is None) for column in columns]


def _check_parts(tables: Sequence[Table], origin: str | None) -> None:
    first = tables[0]
    for table in tables:
        if origin and table.has(origin):
            raise table.fault(table.find(origin), "exists already. Give origin another name.")
        smaller = min(len(first.columns), len(table.columns))
        if 4 * (shared := sum(map(first.has, table.columns))) <= smaller:
            raise InputError(
                f"{first.source} and {table.source} share only {plural(shared, 'column')}, so they are not "
                "files of one kind. Name only those to stack; households are added to persons by a join."
            )
        check_codes(first, table)


def check_codes(first: Table, other: Table) -> None:
    """Codes for all columns of one table must not spread to those of another."""
    for kind in ("missing", "yes", "no"):
        given, others = (getattr(table.options, kind) for table in (first, other))
        names = [name for name in {*given, *others} if given.get(name) != others.get(name)]
        if shared := [n for n in names if n == EVERY_COLUMN or (first.matching(n) and other.matching(n))]:
            raise InputError(
                f"{first.source} and {other.source} were read with different {kind} codes for "
                f"{listing(sorted(shared))}. Give both the same, or give the codes to the analysis."
            )


def stack(
    tables: Sequence[Table],
    names: Sequence[str] = (),
    origin: str | None = None,
    by_label: Sequence[str] = (),
    by_code: Sequence[str] = (),
    *,
    checked: bool = True,
) -> Table:
    """Columns are matched by name, in any letter case, and are blank where a table lacks them. The column
    `origin` gives each row its table's entry in `names`."""
    if checked:
        _check_parts(tables, origin)
    return _Stack(with_shared_mark(tables), names, origin, by_label, by_code).whole
