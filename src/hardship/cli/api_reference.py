"""The reference of the Python names, from their docstrings: `python -m hardship.cli.api_reference`."""

import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import hardship
from hardship import analyses
from hardship.options import ReadOptions
from hardship.tables.options import JoinOptions, StackOptions

_OPENING = """# API reference

Every name in `hardship`, with what its objects offer. [From Python](python.md) is the introduction.
This page is made by `make docs`.
"""
_KEYWORDS = re.compile(r"[a-z_]+: ")
_HOMES = dict.fromkeys(ReadOptions.model_fields, "reading") | dict.fromkeys(
    [*JoinOptions.model_fields, *StackOptions.model_fields], "join"
)
# A member that takes or gives anything else is a step of the analysis, and no promise to users.
_PLAIN = {
    *("Any", "DataFrame", "Expr", "Figure", "Mapping", "Model", "None", "Path", "Self", "Series", "Source"),
    *("bool", "dict", "float", "int", "list", "ndarray", "str", "tuple", "PathLike"),
}
_INTERNAL = {
    *("apply", "clean", "covariates", "crossed", "find", "has_empty_cell", "matching", "noun", "numbered"),
    *("read", "tally", "unused_class"),
}


def _keywords(lines: str) -> str:
    """A list of those that the page of options lacks, and a link to the rest."""
    pairs = [line.split(": ", 1) for line in lines.splitlines()]
    own = [f"- `{name}`: {text}" for name, text in pairs if name not in _HOMES]
    homes = dict.fromkeys(_HOMES[name] for name, _ in pairs if name in _HOMES)
    links = [f"See [the options](options.md#{home})." for home in homes]
    return "\n\n".join(filter(None, ["\n".join(own), *links]))


def _flowed(text: str | None) -> list[str]:
    """Its paragraphs. One that describes keywords, a line for each, becomes a list."""
    return [
        _keywords(part) if _KEYWORDS.match(part) else " ".join(part.split())
        for part in (text or "").split("\n\n")
    ]


def _call(name: str, function: Any, has_options: bool = False) -> str:
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self" and not (has_options and parameter.kind is parameter.KEYWORD_ONLY)
    ]
    return f"{name}({', '.join([*map(str, parameters), *['**options'] * has_options])})"


def _is_plain(function: Any) -> bool:
    kinds = " ".join(map(inspect.formatannotation, function.__annotations__.values()))
    return {name.rpartition(".")[2] for name in re.findall(r"[a-zA-Z][\w.]*", kinds)} <= {
        *_PLAIN,
        *hardship.__all__,
    }


def _members(kind: type) -> Iterator[str]:
    """Those of the class and its bases, but for the bases that have an entry of their own."""
    listed = [getattr(hardship, name) for name in hardship.__all__]
    own = [c for c in kind.__mro__ if c is kind or (c.__module__.startswith("hardship") and c not in listed)]
    for name, member in {n: m for c in reversed(own) for n, m in vars(c).items()}.items():
        is_value = isinstance(member, property | cached_property)
        function = (getattr(member, "fget", None) or member.func) if is_value else member
        if name[0] == "_" or name in _INTERNAL or not inspect.isfunction(function):
            continue
        if function.__doc__ and _is_plain(inspect.unwrap(function)):
            text = _flowed(inspect.getdoc(function))[0].replace("|", "&#124;")
            yield f"| `{name if is_value else _call(name, function)}` | {text} |"


def _entry(name: str, analysis: str = "") -> list[str]:
    public = getattr(hardship, name)
    described = inspect.cleandoc(public.__doc__ or "")
    if not inspect.isclass(public):
        text = _flowed(described.rpartition("\n\n")[0] if analysis else described)
        link = f"See [the options](options.md#{analysis})." * bool(analysis)
        return [f"### `{_call(name, public, bool(analysis))}`", *text, link]
    text = _flowed(described)
    rows = list(_members(public))
    table = ["\n".join(["| member | |", "|---|---|", *rows])] * bool(rows)
    # A dataclass without a docstring gets its signature as one. Later paragraphs are for subclasses.
    summary = "" if text[0].startswith(f"{name}(") else text[0]
    if issubclass(public, hardship.SavedModel) and analysis:
        return [f"`{name}` is its [`SavedModel`](#savedmodel). {summary}".strip(), *table]
    return [f"### `{name}`", summary, *table]


def api_reference() -> str:
    homes, parts = analyses.public_names(), [_OPENING.rstrip(), "## Shared"]
    parts += [part for name in hardship.__all__ if name not in homes for part in _entry(name)]
    for analysis in analyses.NAMES:
        own = [name for name, home in homes.items() if home.startswith(f"hardship.analyses.{analysis}.")]
        parts += [f"## {analysis}", *(part for name in own for part in _entry(name, analysis))]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    print(api_reference(), end="")
