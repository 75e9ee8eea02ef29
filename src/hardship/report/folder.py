"""Replace a run's files all at once, and touch no others.

`.hardship.json` lists the files that the last run wrote. New files are staged inside private/, never in
the system's temporary folder. The earlier files are kept until the last new one is in place, and are
put back after any failure: at once, or by the next run if this one was killed. Runs take turns to write.
"""

import errno
import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import filelock

from hardship.errors import InputError, listing

MANIFEST = ".hardship.json"
WORK = "private/.work"
LOCK = "private/.lock"

Content = bytes | Callable[[], Iterable[bytes]]
"""A file's bytes; or, for one too large to hold, a function that gives them in pieces."""

_LOCK_SECONDS = 120
_ADDED = "new:"
_USUAL = ("share/report.html", "share/tables.xlsx", "private/model.json", "private/rows.csv")


def safe_name(text: str) -> str:
    """A file stem from the user's text. Different texts give different stems, in any letter case."""
    if re.fullmatch(r"[0-9]{1,40}", text):
        return text
    stem = re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:40]
    return f"{stem or 'x'}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"


def digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _listed(file: Path) -> dict[str, str]:
    """A list of files with their digests. A damaged list, or a path that leaves the folder, owns nothing."""
    try:
        return {
            name: value
            for name, value in json.loads(file.read_bytes()).items()
            if ".." not in re.split(r"[/\\]", name) and re.fullmatch(r"[\w.-]+(/[\w.-]+)*", name)
        }
    except (FileNotFoundError, ValueError, AttributeError):
        return {}


def _keep_copy(file: Path, copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(file, copy)


def _move(file: Path, target: Path) -> None:
    """In one step, so that the target is never half written."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        file.replace(target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        # share/ may be a link to another disk.
        near = target.with_name(f".{target.name}.part")
        try:
            shutil.copy2(file, near)
            near.replace(target)
        finally:
            near.unlink(missing_ok=True)


def _roll_back(directory: Path) -> None:
    """Undo what the journal lists. A file that was never replaced, or was edited since, is left alone."""
    work = directory / WORK
    for name, entry in _listed(work / "journal.json").items():
        file, old = directory / name, work / "old" / name
        is_new = file.is_file() and digest(file) == entry.removeprefix(_ADDED)
        if is_new and entry.startswith(_ADDED):
            file.unlink()
        elif old.exists() and (is_new or not file.exists()):
            _move(old, file)
    (work / "journal.json").unlink(missing_ok=True)
    shutil.rmtree(work, ignore_errors=True)


def _refuse_foreign(directory: Path, names: list[str]) -> None:
    owned = _listed(directory / MANIFEST)
    if foreign := [name for name in names if name not in owned and (directory / name).exists()]:
        raise InputError(
            f"{directory} holds {listing(foreign)}, which hardship did not write and will not replace. "
            "Move that away, or choose another --out."
        )


@contextmanager
def _explained(directory: Path) -> Iterator[None]:
    try:
        yield
    except filelock.Timeout:
        raise InputError(
            f"Another run is writing to {directory}. Wait for it, or choose another --out."
        ) from None
    except OSError as error:
        remedy = "If it is open in Excel or another program, close it and run again; your edits are kept. Or"
        raise InputError(
            f"Cannot write to {error.filename2 or error.filename or directory}: {error.strerror}. "
            f"{remedy if isinstance(error, PermissionError) else 'Mend that, or'} choose another --out. "
            "Earlier output is unchanged."
        ) from None


@contextmanager
def writing(directory: Path) -> Iterator[None]:
    """Make the folder, with a private/ that only its owner can open, and keep other runs out meanwhile."""
    with _explained(directory):
        directory.mkdir(parents=True, exist_ok=True)
        (directory / "private").mkdir(mode=0o700, exist_ok=True)
        with filelock.FileLock(directory / LOCK, timeout=_LOCK_SECONDS):
            yield


def _try_opening(directory: Path) -> None:
    """Windows lets nobody write to a file that Excel has open."""
    for name in _listed(directory / MANIFEST):
        if name.endswith((".xlsx", ".csv", ".docx")) and os.access(directory / name, os.W_OK):
            (directory / name).open("r+b").close()


def prepare(directory: Path) -> None:
    """Fail before any long step if the folder cannot take the output."""
    if not directory.exists():
        nearest = next(parent for parent in directory.resolve().parents if parent.exists())
        if nearest.is_dir() and os.access(nearest, os.W_OK):
            return None
    elif directory.is_dir() and os.access(directory, os.W_OK):
        with writing(directory) if (directory / "private").exists() else _explained(directory):
            _roll_back(directory)
            _try_opening(directory)
            return _refuse_foreign(directory, list(_USUAL))
    raise InputError(f"Cannot write to the folder {directory}. Choose another --out.")


def _keep_edits(file: Path) -> None:
    """What the user changed is theirs. A run that failed may have copied it already."""
    copies = (file.with_stem(f"{file.stem}.edited-{number}") for number in count(1))
    copy = next(copy for copy in copies if not copy.exists() or digest(copy) == digest(file))
    if not copy.exists():
        _keep_copy(file, copy)


def pieces_of(content: Content) -> Iterable[bytes]:
    return [content] if isinstance(content, bytes) else content()


def _stage(file: Path, content: Content) -> str:
    """Write the file, and give its digest."""
    file.parent.mkdir(parents=True, exist_ok=True)
    hashed = hashlib.sha256()
    with file.open("wb") as stream:
        for piece in pieces_of(content):
            stream.write(piece)
            hashed.update(piece)
    return hashed.hexdigest()


def _swap(directory: Path, files: Mapping[str, Content]) -> None:
    work, owned = directory / WORK, _listed(directory / MANIFEST)
    written = {name: _stage(work / "new" / name, content) for name, content in files.items()}
    written[MANIFEST] = _stage(work / "new" / MANIFEST, json.dumps(written, indent=1).encode())
    present = {name: digest(directory / name) for name in [*owned, MANIFEST] if (directory / name).is_file()}
    edited = {name for name in owned if present.get(name, owned[name]) != owned[name]}
    stale = [name for name in present if name not in written and name not in edited]
    changed = [name for name in written if present.get(name) != written[name]]
    for name in changed:
        if name in edited:
            _keep_edits(directory / name)
    for name in present.keys() & {*changed, *stale}:
        _keep_copy(directory / name, work / "old" / name)
    journal = {
        name: ("" if name in present else _ADDED) + written.get(name, "") for name in [*changed, *stale]
    }
    (work / "journal.json").write_text(json.dumps(journal), encoding="utf-8")
    for name in changed:
        _move(work / "new" / name, directory / name)
    for name in stale:
        (directory / name).unlink()
    (work / "journal.json").unlink()


def commit(directory: Path, files: Mapping[str, Content]) -> None:
    """Make `files`, by relative path, the folder's output."""
    with writing(directory):
        _roll_back(directory)
        _refuse_foreign(directory, list(files))
        try:
            _swap(directory, files)
        finally:
            _roll_back(directory)
