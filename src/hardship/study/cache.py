"""Finished analyses, kept under private/ so that a crash or an edit costs only what changed."""

import hashlib
import io
import json
import zipfile
from collections.abc import Collection
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl

from hardship.disclosure import storage
from hardship.disclosure.figures import Declaration
from hardship.report.chapter import Chapter
from hardship.report.folder import pieces_of, writing
from hardship.report.record import versions
from hardship.report.roster import Roster
from hardship.report.save import Part
from hardship.report.workbook import Layout

FOLDER = "private/.cache"


@dataclass(frozen=True)
class Finished:
    part: Part
    declared: Declaration
    """Its counts and amounts, for protecting the release as a whole."""
    decisions: str
    """A digest of what `part` withholds of those."""
    sample: list[str]
    """Who its rows were, for the terminal."""


@cache
def _code() -> str:
    """A digest of the package itself: a mended method must not reuse what the faulty one made."""
    files = sorted(file for file in Path(__file__).parents[1].rglob("*.*") if "__pycache__" not in file.parts)
    return hashlib.sha256(b"".join(file.read_bytes() for file in files if file.is_file())).hexdigest()


def fingerprint(*parts: Any) -> str:
    """The order of keys counts, as it sets that of dimensions and registers in the tables."""
    return hashlib.sha256(json.dumps([parts, versions(), _code()]).encode()).hexdigest()


def _frame_bytes(frame: pl.DataFrame) -> bytes:
    return frame.write_ipc(None).getvalue()


@dataclass(frozen=True)
class Cache:
    directory: Path

    def _file(self, key: str) -> Path:
        return self.directory / FOLDER / f"{key}.zip"

    def load(self, key: str) -> Finished | None:
        try:
            with zipfile.ZipFile(self._file(key)) as archive:
                index = json.loads(archive.read("index.json"))
                frames = {
                    name: pl.read_ipc(io.BytesIO(archive.read(f"frames/{name}")))
                    for name in ["evidence", *index["layouts"]]
                }
                files = {name: archive.read(f"files/{name}") for name in index["files"]}
                declared = storage.from_bytes(archive.read("declared.zip"))[""]
        except (OSError, zipfile.BadZipFile, KeyError, ValueError):
            # Absent or damaged: the analysis runs again.
            return None
        tables = {name: (Layout(**look), frames[name]) for name, look in index["layouts"].items()}
        roster = index["roster"] and Roster(**index["roster"])
        part = Part(Chapter.restored(index["chapter"]), tables, frames["evidence"], files, roster)
        return Finished(part, declared, index["decisions"], index["sample"])

    def store(self, key: str, finished: Finished) -> None:
        part, file = finished.part, self._file(key)
        index = {
            "chapter": asdict(part.chapter),
            "layouts": {name: asdict(look) for name, (look, _) in part.tables.items()},
            "files": list(part.files),
            "roster": part.roster and part.roster.model_dump(),
            "decisions": finished.decisions,
            "sample": finished.sample,
        }
        with writing(self.directory):
            file.parent.mkdir(exist_ok=True)
            with zipfile.ZipFile(file.with_suffix(".part"), "w") as archive:
                archive.writestr("index.json", json.dumps(index))
                archive.writestr("declared.zip", storage.to_bytes({"": finished.declared}))
                archive.writestr("frames/evidence", _frame_bytes(part.evidence))
                for name, (_, frame) in part.tables.items():
                    archive.writestr(f"frames/{name}", _frame_bytes(frame))
                for name, content in part.files.items():
                    archive.writestr(f"files/{name}", b"".join(pieces_of(content)))
            file.with_suffix(".part").replace(file)

    def keep_only(self, keys: Collection[str]) -> None:
        with writing(self.directory):
            for file in (self.directory / FOLDER).glob("?" * 64 + ".*"):
                if file.suffix == ".part" or (file.suffix == ".zip" and file.stem not in keys):
                    file.unlink()
