"""The faults that a user can mend, and the wording that their messages share."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A fault in the user's input. The message names the file, column, value and remedy."""


def listing(values: Iterable[object], most: int = 5) -> str:
    """Quote the first few values, and count the rest."""
    quoted = [repr(str(value)[:60]) for value in values]
    rest = len(quoted) - most
    return ", ".join(quoted[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the nearest known word; empty if none is near."""
    folded = {name.casefold(): name for name in known}
    near = get_close_matches(word.casefold(), folded, n=1)
    return f" Did you mean {folded[near[0]]!r}?" if near else ""


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def check_limit(what: str, size: int, limit: int, remedy: str) -> None:
    """Refuse input past a stated limit before any long step."""
    if size > limit:
        raise InputError(f"There are {size:,} {what}, and the limit is {limit:,}. {remedy}")
