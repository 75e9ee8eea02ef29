"""Which rows of which files a stacked or joined table has. Disclosure control finds by this that two analyses
count the same households, where one read a file alone and the other joined it."""

import zlib
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Block(NamedTuple):
    """Consecutive rows of a table that come from one file."""

    source: str
    height: int
    """Of the file."""
    lines: np.ndarray
    """Each row's position in the file, ascending."""


def rows_name(source: str, height: int) -> str:
    return f"{source}, {height} rows"


def blocks_of(known: Sequence[Block], source: str, height: int) -> list[Block]:
    """A table's blocks. If it was filtered or reshaped since they were `known`, it is a file of its own."""
    if known and sum(len(block.lines) for block in known) == height:
        return list(known)
    if known and all(len(block.lines) == block.height for block in known):
        # No row was lost, so this is what the same reshaping gives without a join.
        source = " and ".join(block.source for block in known)
    return [Block(source, height, np.arange(height, dtype=np.uint32))]


def kept(blocks: Sequence[Block], rows: np.ndarray) -> list[Block]:
    """`rows` are ascending positions in the table."""
    starts = np.cumsum([0, *(len(block.lines) for block in blocks)])
    parts = np.split(rows, np.searchsorted(rows, starts[1:-1]))
    return [
        block._replace(lines=block.lines[part - start])
        for block, part, start in zip(blocks, parts, starts, strict=False)
    ]


def located(blocks: Sequence[Block], rows: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The files' names, and (2, rows): the file of each of these rows, and its position there."""
    names, seen = [], Counter[str]()
    for name in (rows_name(block.source, block.height) for block in blocks):
        # Files in several folders, and frames, can have one name.
        names.append(name + ", again" * seen[name])
        seen[name] += 1
    files = np.repeat(np.arange(len(blocks), dtype=np.int32), [len(block.lines) for block in blocks])
    lines = np.concatenate([block.lines for block in blocks]).astype(np.int32)
    return names, np.array([files[rows], lines[rows]])


def line_keys(names: Sequence[str], place: np.ndarray) -> np.ndarray:
    """One number for each of the rows that were `located`."""
    files = np.array([zlib.crc32(name.encode()) << 32 for name in names], np.uint64)
    return files[place[0]] | place[1].astype(np.uint64)
