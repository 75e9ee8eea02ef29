"""What a result was made from, noted when it is read so that `run.json` can say so later."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from glob import glob
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

# Hashing a large file can take a third as long as analysing it, so that waits until a record is written.
_HASHED_AT_ONCE = 2_000_000
_ATTRIBUTE = "_inputs"


def files_of(source: Path) -> list[Path]:
    """The files that an input stands for: itself, a folder's contents, or a pattern's matches."""
    source = source.expanduser()
    if source.is_dir():
        return sorted(file for file in source.rglob("*") if file.is_file())
    if not source.is_file():
        return sorted(Path(match) for match in glob(str(source)))  # noqa: PTH207
    if source.suffix.lower() == ".shp":
        parts = (source.with_suffix(suffix) for suffix in (".shx", ".dbf", ".prj", ".cpg"))
        return [source, *(part for part in parts if part.is_file())]
    return [
        source,
        *(sorted(source.parent.glob("*.sas7bcat")) if source.suffix.lower() == ".sas7bdat" else ()),
    ]


def named_files(source: Path) -> dict[Path, str]:
    """The same, with the contents of folders that a pattern fits. Each is named from where the folder or the
    pattern begins, since a subfolder's name can be data, as in year=2021."""
    source = source.expanduser()
    root = next((folder for folder in (source, *source.parents) if folder.is_dir()), source.parent)
    files = (file for match in files_of(source) for file in (files_of(match) if match.is_dir() else [match]))
    return {file: Path(os.path.relpath(file, root)).as_posix() for file in files}


def stamp_of(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _digest(path: Path, stamp: tuple[int, int] | None) -> str | None:
    """The SHA-256 of the file, unless it is no longer the one that had this size and time."""
    try:
        with path.open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError:
        return None
    return digest if stamp_of(path) == stamp else None


@dataclass(frozen=True)
class Input:
    """One file or frame that was read."""

    facts: Mapping[str, Any]
    unhashed: tuple[Path, tuple[int, int] | None] | None = None

    @classmethod
    def of_file(cls, path: Path, name: str) -> "Input":
        stamp = stamp_of(path)
        if stamp and stamp[0] <= _HASHED_AT_ONCE:
            return cls({"file": name, "sha256": _digest(path, stamp)})
        return cls({"file": name}, (path.absolute(), stamp))

    def describe(self) -> dict[str, Any]:
        if self.unhashed is None:
            return dict(self.facts)
        digest = _digest(*self.unhashed)
        return {**self.facts, "sha256": digest, **({} if digest else {"changed_since_read": True})}


def inputs_of(*sources: Any) -> list[Input]:
    """The inputs behind paths, frames, and whatever has been through `made_from`."""
    inputs: list[Input] = []
    for source in sources:
        if isinstance(source, str | os.PathLike):
            inputs += [Input.of_file(*named) for named in named_files(Path(source)).items()]
        else:
            unknown = [Input({"object": type(source).__name__})]
            inputs += getattr(source, "__dict__", {}).get(_ATTRIBUTE, unknown)
    return inputs


def made_from(made: T, inputs: Iterable[Input]) -> T:
    """Note a result's or table's inputs. A changed copy, such as a filtered table, does not inherit them."""
    vars(made)[_ATTRIBUTE] = list(inputs)
    return made
