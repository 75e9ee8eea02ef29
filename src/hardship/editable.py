"""Files that the user goes on to edit, such as a drafted study."""

from pathlib import Path

from hardship.errors import InputError


def create(file: Path, content: bytes) -> None:
    """A file that exists and differs is never replaced."""
    try:
        if file.is_file() and file.read_bytes() == content:
            return
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch(mode=0o600, exist_ok=False)
        file.write_bytes(content)
    except FileExistsError:
        raise InputError(f"{file} exists already, and may hold your edits. Choose another --out.") from None
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}. Choose another --out.") from None
