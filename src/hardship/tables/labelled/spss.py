"""SPSS's .sav and .zsav: a dictionary of records, then rows of eight-byte words, mostly compressed.

The format is described in the appendix "System File Format" of the GNU PSPP Developers Guide.
"""

import io
import struct
import sys
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from hardship.tables.labelled.dataset import (
    CUT_OFF,
    Code,
    Cursor,
    Dataset,
    Unreadable,
    Variable,
    block_rows,
    stored,
    text_cells,
    unpadded,
    with_nulls,
)
from hardship.tables.labelled.times import spss_calendar

_WORD = 8
_SEGMENT = 255
_CHUNK_BYTES = 1 << 18
_SYSTEM_MISSING = -sys.float_info.max
_FILLER, _END, _LITERAL, _SPACES, _NO_VALUE = 0, 252, 253, 254, 255
_UNCOMPRESSED, _ZLIB = 0, 2
# The kinds of extension record in use.
_MACHINE, _LONG_NAMES, _LONG_TEXTS, _ENCODING, _TEXT_LABELS, _TEXT_MISSING = 3, 13, 14, 20, 21, 22
_CODE_PAGES = {65001: "utf-8", 20866: "koi8-r", 51949: "euc-kr", 54936: "gb18030"}


def _numbers(offset: int, order: str, block: np.ndarray) -> pl.Series:
    values = stored(block, offset, f"{order}f8")
    return with_nulls(values, values == _SYSTEM_MISSING)


@dataclass
class _Dictionary:
    file: Cursor
    words: int = 0
    variables: dict[int, Variable] = field(default_factory=dict)
    """By the word of a row at which each starts."""
    text_sizes: dict[int, int] = field(default_factory=dict)
    extensions: dict[int, bytes] = field(default_factory=dict)

    def read(self) -> None:
        file = self.file
        while (kind := file.number()) != 999:
            {2: self._variable, 3: self._value_labels, 6: self._document, 7: self._extension}[kind]()
        file.number()
        self._join_segments()
        names = self._pairs(_LONG_NAMES)
        for variable in self.variables.values():
            variable.name = names.get(variable.name, variable.name)
        self._describe_long_texts()

    def _code(self, word: int, content: bytes) -> Code:
        return (
            unpadded(content) if word in self.text_sizes else struct.unpack(f"{self.file.order}d", content)[0]
        )

    def _variable(self) -> None:
        file, word, offset = self.file, self.words, self.words * _WORD
        size, has_label, missing_count, display, _ = file.numbers("i", 5)
        name = unpadded(file.take(_WORD))
        label_size = file.number() if has_label else 0
        label = unpadded(file.take(label_size + -label_size % 4)[:label_size])
        missing = [file.take(_WORD) for _ in range(abs(missing_count))]
        self.words += 1
        # A text goes on in a record of size -1 for each further word.
        last = next(reversed(self.variables), None)
        goes_on = last is not None and (word - last) * _WORD < self.text_sizes.get(last, 0)
        if goes_on != (size == -1) or not -1 <= size <= _SEGMENT or missing_count not in (-3, -2, 0, 1, 2, 3):
            raise ValueError("an unknown type")
        if goes_on:
            return
        if size:
            self.text_sizes[word] = size
            variable = Variable(name, partial(text_cells, slice(offset, offset + size)))
        else:
            calendar = spss_calendar(display >> 16 & 0xFF)
            variable = Variable(name, partial(_numbers, offset, file.order), calendar=calendar)
        variable.label = label
        if missing_count < 0:
            variable.missing_range = struct.unpack(f"{file.order}2d", missing.pop(0) + missing.pop(0))
        variable.missing = [self._code(word, content) for content in missing]
        self.variables[word] = variable

    def _value_labels(self) -> None:
        file, labels = self.file, {}
        for _ in range(file.number()):
            content, size = file.take(_WORD), file.number("B")
            labels[content] = unpadded(file.take(size + -(size + 1) % _WORD)[:size])
        file.expect(struct.pack(f"{file.order}i", 4))
        for place in file.numbers("i", file.number()):
            coded = {self._code(place - 1, content): label for content, label in labels.items()}
            self.variables[place - 1].value_labels |= coded

    def _document(self) -> None:
        self.file.take(80 * self.file.number())

    def _extension(self) -> None:
        kind, size, count = self.file.numbers("i", 3)
        content = self.file.take(size * count)
        self.extensions[kind] = content

    def _pairs(self, kind: int) -> dict[bytes, bytes]:
        pairs = (pair.strip(b"\0").partition(b"=") for pair in self.extensions.get(kind, b"").split(b"\t"))
        return {unpadded(name): value for name, _, value in pairs if value}

    def _join_segments(self) -> None:
        """A text of more than 255 bytes is stored as one variable for every 252 of them."""
        sizes, words = self._pairs(_LONG_TEXTS), iter(list(self.variables))
        for word in words:
            variable = self.variables[word]
            if size := int(sizes.get(variable.name, 0)):
                segments = [word, *(next(words, -1) for _ in range((size - 1) // 252))]
                places = [start * _WORD + np.arange(self.text_sizes[start]) for start in segments]
                variable.values = partial(text_cells, np.concatenate(places)[:size])
                for start in segments[1:]:
                    del self.variables[start]

    def _describe_long_texts(self) -> None:
        """The value labels and missing codes of texts wider than a word have records of their own."""
        named = {variable.name.lower(): variable for variable in self.variables.values()}
        for kind in self.extensions.keys() & {_TEXT_LABELS, _TEXT_MISSING}:
            record = Cursor(io.BytesIO(self.extensions[kind]), self.file.order)
            while record.stream.tell() < record.size:
                variable = named[_counted(record).lower()]
                if kind == _TEXT_LABELS:
                    _, count = record.numbers("i", 2)
                    variable.value_labels = {_counted(record): _counted(record) for _ in range(count)}
                else:
                    count, size = record.number("B"), record.number()
                    variable.missing = list(record.texts(size, count))

    @property
    def encoding(self) -> str | None:
        if name := self.extensions.get(_ENCODING):
            return unpadded(name).decode("ascii")
        page = struct.unpack(f"{self.file.order}8i", self.extensions.get(_MACHINE, bytes(32)))[7]
        if 28591 <= page <= 28605:
            return f"iso8859-{page - 28590}"
        return f"cp{page}" if 437 <= page <= 1258 else _CODE_PAGES.get(page)


def _counted(record: Cursor) -> bytes:
    return unpadded(record.take(record.number()))


def _inflated(file: Cursor) -> Iterator[bytes]:
    trailer = file.numbers("q", 3)[1]
    file.stream.seek(trailer + 20)
    blocks = [struct.unpack(f"{file.order}qqii", file.take(24)) for _ in range(file.number())]
    for _, start, _, size in blocks:
        file.stream.seek(start)
        yield zlib.decompress(file.take(size))


def _code_words(following: np.ndarray) -> np.ndarray:
    """The places on the path from 0, where each place names the `following` one."""
    end = len(following)
    # Python walks the path in strides of 16 steps, and NumPy fills in the steps between.
    strides = [np.append(np.minimum(following, end), end)]
    for _ in range(4):
        strides.append(strides[-1].take(strides[-1]))
    longest, walked = strides.pop().data, [0]
    while (place := longest[walked[-1]]) < end:
        walked.append(place)
    places = np.array(walked)
    for stride in reversed(strides):
        places = np.column_stack([places, stride.take(places)]).ravel()
    return places[places < end]


def _expand(words: np.ndarray, meanings: np.ndarray) -> tuple[int, np.ndarray]:
    """A word of eight codes is followed by the words that those could not spell.

    Returns how many words were used, or -1 at the end of the data, and the cells that they fill.
    """
    literals = np.bitwise_count((words.view(np.uint8) == _LITERAL).view(np.uint64))
    following = np.arange(1, len(words) + 1) + literals
    places = _code_words(following)
    places = places[following[places] <= len(words)]
    used, codes = int(following[places[-1]]) if len(places) else 0, words[places].view(np.uint8)
    spelled = np.delete(words[:used], places)
    if (end := codes.tobytes().find(_END)) >= 0:
        used, codes = -1, codes[:end]
    codes = codes if codes.all() else codes[codes != _FILLER]
    cells, is_literal = meanings.take(codes), np.flatnonzero(codes == _LITERAL)
    cells[is_literal] = spelled[: len(is_literal)]
    return used, cells


def _expanded(chunks: Iterator[bytes], order: str, bias: float) -> Iterator[memoryview]:
    """Undo the compression, in which one byte stands for a small whole number, a blank or eight spaces."""
    numbers = (np.arange(256) - bias).astype(f"{order}f8")
    numbers[_NO_VALUE] = _SYSTEM_MISSING
    meanings = numbers.view(np.uint64)
    meanings[_SPACES] = int.from_bytes(b" " * _WORD)
    rest = b""
    for chunk in chunks:
        content = rest + chunk
        used, cells = _expand(np.frombuffer(content, np.uint64, len(content) // _WORD), meanings)
        yield cells.data
        if used < 0:
            return
        rest = content[used * _WORD :]
    if rest.strip(b"\0"):
        raise Unreadable(CUT_OFF)


def _row_blocks(pieces: Iterator[bytes | memoryview], width: int, rows: int) -> Iterator[np.ndarray]:
    """Whole rows. `rows` is negative where the header leaves their number open."""
    pending, done, size = bytearray(), 0, block_rows(width) * width
    for piece in chain(pieces, [None]):
        pending += piece or b""
        if (piece is None or len(pending) >= size) and (count := len(pending) // width):
            block, pending = pending, pending[count * width :]
            done += count
            yield np.frombuffer(block, np.uint8, count * width).reshape(count, width)
    if done < rows or (rows < 0 and pending):
        raise Unreadable(CUT_OFF)
    if 0 <= rows < done:
        raise Unreadable(f"is damaged: it declares {rows:,} rows and holds {done:,}")


def read_dataset(path: Path) -> Dataset:
    with path.open("rb") as stream:
        file, opening = Cursor(stream), stream.read(64)
        if b"ENCRYPTED" in opening[:20]:
            raise Unreadable("is locked with a password")
        if opening[:4] not in (b"$FL2", b"$FL3"):
            raise Unreadable("is no SPSS data file")
        file.order = "<" if file.number() in (2, 3) else ">"
        _, compression, _, rows = file.numbers("i", 4)
        bias = file.number("d")
        file.take(84)
        dictionary = _Dictionary(file)
        dictionary.read()
        start, width = stream.tell(), dictionary.words * _WORD

    def blocks(*_: object) -> Iterator[np.ndarray]:
        with path.open("rb") as stream:
            stream.seek(start)
            chunks: Iterator[bytes] = iter(partial(stream.read, _CHUNK_BYTES), b"")
            if compression == _ZLIB:
                chunks = _inflated(Cursor(stream, file.order))
            pieces = chunks if compression == _UNCOMPRESSED else _expanded(chunks, file.order, bias)
            yield from _row_blocks(pieces, width, rows)

    return Dataset(list(dictionary.variables.values()), blocks, max(rows, 0), dictionary.encoding)
