"""The public functions: their keywords, with types and help, come from the declared options."""

import functools
import inspect
import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from fractions import Fraction
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from pydantic import BeforeValidator
from pydantic.fields import FieldInfo

from hardship.compute.threads import single_threaded
from hardship.options import FILE, Options, Settings
from hardship.provenance import inputs_of, made_from

R = TypeVar("R")


def alternatives(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


def _either(*annotations: Any) -> Any:
    return functools.reduce(operator.or_, annotations)


def _accepted(stored: Any, metadata: Iterable[Any] = ()) -> Any:
    """What a user may pass for an option that is stored as this type: a list also as 'a,b', and so on."""
    origin, parts = get_origin(stored), get_args(stored)
    if origin is Annotated:
        return _accepted(parts[0], [*metadata, *parts[1:]])
    if origin in (Union, UnionType):
        return _either(*(_accepted(part, metadata) for part in parts if part is not NoneType))
    is_parsed = any(isinstance(mark, BeforeValidator) for mark in metadata)
    if origin is tuple:
        element = _accepted(parts[0], metadata if parts[0] in (float, str) else ())
        # A variable that holds a list of choices is a list[str] to a type checker.
        several = Iterable[str] if get_origin(element) is Literal else Iterable[element]  # type: ignore[valid-type]
        return _either(element, str, several)
    if origin is dict:
        entry = str | float
        return _either(entry, Iterable[entry], Mapping[str, _accepted(parts[1], metadata)])  # type: ignore[misc]
    if stored is str:
        return str | float if is_parsed else str | int
    if stored is float and is_parsed:
        return float | Fraction | str
    return _either(stored, str) if is_parsed else stored


def _keyword(name: str, option: FieldInfo) -> inspect.Parameter:
    accepted = _accepted(option.annotation, option.metadata)
    if option.is_required():
        return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=accepted)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None if option.default_factory else option.default,
        annotation=Any if accepted is Any else accepted | None,
    )


def _own_first(declared: type[Settings]) -> list[str]:
    """Required options, the analysis's own, those that it shares with some others, and those of all."""
    shared = {
        name
        for base in declared.__mro__
        if base.__module__.startswith("hardship.options.") and issubclass(base, Settings)
        for name in base.model_fields
    }
    fields = declared.model_fields
    return sorted(fields, key=lambda n: (not fields[n].is_required(), n in Options.model_fields, n in shared))


def takes(declared: type[Settings]) -> Callable[[Callable[..., R]], Callable[..., R]]:
    """Turn `f(frame, options)` into the public `f(frame, **options)`, with its signature and help."""
    fields = declared.model_fields

    def decorate(function: Callable[..., R]) -> Callable[..., R]:
        signature = inspect.signature(function)
        inputs = [p for p in signature.parameters.values() if p.name != "options"]

        @functools.wraps(function)
        def public(*frames: Any, **values: Any) -> R:
            named = {p.name: values.pop(p.name) for p in inputs if p.name in values}
            options = declared.parse(values)
            read = inputs_of(*frames, *named.values(), *options.files())
            if isinstance(options, Options):
                with single_threaded():
                    return made_from(function(*frames, **named, options=options), read)
            # A table keeps the codes that it was read with, and a later analysis's options do not show them.
            codes = options.model_dump(mode="json", exclude_defaults=True, exclude={*options.marked(FILE)})
            read = [replace(one, facts={**one.facts, "read_with": codes}) for one in read] if codes else read
            return made_from(function(*frames, **named, options=options), read)

        names = _own_first(declared)
        keywords = [_keyword(name, fields[name]) for name in names]
        public.__signature__ = signature.replace(parameters=[*inputs, *keywords])  # type: ignore[attr-defined]
        public.__annotations__ = {p.name: p.annotation for p in (*inputs, *keywords)} | {
            "return": signature.return_annotation
        }
        lines = [f"{name}: {' '.join((fields[name].description or '').split())}" for name in names]
        public.__doc__ = "\n".join([inspect.getdoc(function) or "", "", *lines])
        return public

    return decorate
