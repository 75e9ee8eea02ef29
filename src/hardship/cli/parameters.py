"""Commands made from declared options. Values stay text here: pydantic alone converts and checks them."""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from cyclopts import Group, Parameter
from pydantic.fields import FieldInfo

from hardship.options import FILE, DisclosureOptions, Options, ReadOptions, SampleOptions, Settings, flag

_GROUPS: list[tuple[type[Settings], Group]] = [
    (SampleOptions, Group("Who the rows are, and the sample design", sort_key=2)),
    (ReadOptions, Group("Reading the file", sort_key=3)),
    (DisclosureOptions, Group("Disclosure control", sort_key=4)),
    (Options, Group("Running", sort_key=5)),
]
_OWN = Group("Options", sort_key=1)


def choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return [c if c[0].isalnum() else repr(c) for c in map(str, get_args(annotation))]
    return [choice for part in get_args(annotation) for choice in choices(part)]


def describe(option: FieldInfo) -> tuple[str, str]:
    """An option's help, and its default as a user would type it."""
    text = " ".join((option.description or "").split())
    default = None if option.default_factory else option.default
    if option.is_required():
        return text, "required"
    if isinstance(default, bool):
        return text, "on" if default else "off"
    if isinstance(default, tuple):
        return text, ",".join(map(str, default))
    return text, "" if default is None else str(default)


def _help(option: FieldInfo) -> str:
    text, default = describe(option)
    if offered := choices(option.annotation):
        text += f" Choices: {', '.join(offered)}."
    return text + {"": "", "required": " [required]"}.get(default, f" [default: {default}]")


def merged(uses: Mapping[str, Mapping[str, FieldInfo]]) -> dict[str, FieldInfo]:
    """The options of a command that has several uses. Where those differ, the help says what holds when."""
    options = {name: option for fields in uses.values() for name, option in fields.items()}
    for name, option in options.items():
        meanings: dict[str, list[str]] = {}
        for use, fields in uses.items():
            if name in fields:
                meanings.setdefault(_help(fields[name]), []).append(use)
        if list(meanings.values()) != [list(uses)]:
            text = " ".join(f"With {' or '.join(cases)}: {meaning}" for meaning, cases in meanings.items())
            kind = bool if option.annotation is bool else str
            options[name] = FieldInfo(annotation=kind, default=None, description=text)
    return options


def _keyword(name: str, option: FieldInfo) -> inspect.Parameter:
    settings: dict[str, Any] = {
        "name": flag(name),
        "help": _help(option),
        "group": next((group for owner, group in _GROUPS if name in owner.model_fields), _OWN),
        "show_default": False,
    }
    if option.annotation is bool:
        annotation: Any = Annotated[bool | None, Parameter(**settings)]
    else:
        # Repeats add up, and '--missing -1' is a value, not an option.
        loose = Parameter(**settings, negative=(), allow_leading_hyphen=True, json_list=False, metavar="")
        annotation = Annotated[list[str] | None, loose]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def command(
    action: Callable[[list[Path], Any, dict[str, Any]], None],
    summary: str,
    inputs: Mapping[str, str],
    options: Mapping[str, FieldInfo],
    *,
    out: str | None = "out",
    out_help: str = "Folder to write share/ and private/ in.",
    optional: tuple[str, ...] = (),
) -> Callable[..., None]:
    """A function for cyclopts that calls `action(inputs, out, options given)`."""

    def run(*paths: Path | None, **given: Any) -> None:
        folder = given.pop("out", None) or (out and Path(out))
        values = {
            name: ",".join(v) if isinstance(v, list) else v for name, v in given.items() if v is not None
        }
        action([path for path in paths if path is not None], folder, values)

    positional = [
        inspect.Parameter(
            name,
            inspect.Parameter.POSITIONAL_ONLY,
            default=None if name in optional else inspect.Parameter.empty,
            annotation=Annotated[
                Path | None if name in optional else Path,
                Parameter(help=text, group=Group("Input", sort_key=0)),
            ],
        )
        for name, text in inputs.items()
    ]
    out_annotation = Annotated[Path | None, Parameter(help=out_help, group=_OWN)]
    folder = inspect.Parameter(
        "out", inspect.Parameter.KEYWORD_ONLY, default=out and Path(out), annotation=out_annotation
    )
    # An object, such as an estimator, can only be given in Python.
    options = {name: o for name, o in options.items() if o.annotation is not Any or FILE in o.metadata}
    parameters = [*positional, folder, *(_keyword(name, option) for name, option in options.items())]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    run.__doc__ = summary
    return run
