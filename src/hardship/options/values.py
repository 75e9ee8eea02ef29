"""How an option's text becomes its value."""

import csv
import functools
import re
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Annotated, Any

from pydantic import (
    BeforeValidator,
)

EVERY_COLUMN = "*"
CROSS = ":"
"""Joins columns whose groups are crossed, as in sex:age."""
_EXACT = re.compile(r"\d*\.?\d+(/\d*\.?\d+|[eE][-+]?\d{1,2})?")


def split_commas(value: Any) -> Any:
    """Accept 'a,b,"c, d"', a single value or any sequence where a list is wanted."""
    if isinstance(value, str):
        parts = (
            part.strip() for line in csv.reader(value.splitlines(), skipinitialspace=True) for part in line
        )
        return tuple(filter(None, parts))
    if isinstance(value, Iterable):
        return tuple(value)
    return value if value is None else (value,)


def lists_by_name(value: Any, hint: str = "", unnamed: str = "") -> dict[str, tuple[str, ...]]:
    """Accept 'a=1,2,b=3' or a mapping. An entry with no name goes under `unnamed`, or else the last name."""
    if isinstance(value, Mapping):
        return {str(name): tuple(map(str, split_commas(items) or ())) for name, items in value.items()}
    lists: dict[str, tuple[str, ...]] = {}
    name = ""
    for entry in split_commas(value) or ():
        opened, _, item = map(str.strip, str(entry).rpartition("="))
        if not (name := opened or unnamed or name):
            raise ValueError(hint)
        lists[name] = lists.get(name, ()) + ((item,) if item else ())
    return lists


def exact(text: str) -> Fraction | None:
    """Read 3/9, 0.33 or 33%. A float such as 0.5555555555555556 is the simple fraction that it stands for."""
    body = text.replace(" ", "").removesuffix("%")
    top, _, bottom = body.partition("/")
    if not _EXACT.fullmatch(body) or not Fraction(bottom or 1):
        return None
    value = Fraction(top) / Fraction(bottom or 1) / (100 if text.endswith("%") else 1)
    simple = value.limit_denominator(10_000)
    return simple if not bottom and abs(simple - value) < value * Fraction(1, 10**14) else value


def share(value: Any) -> float:
    if (fraction := exact(str(value).strip())) is None:
        raise ValueError("give a share such as 0.2, 20% or 1/5")
    return float(fraction)


def _as_lines(value: Any) -> tuple[str, ...]:
    if isinstance(value, str) and re.search(r"(^|,)[1-9]\d{0,2}[.,]\d{3}($|,)", value):
        raise ValueError("write an amount without a thousands separator, and two amounts as 500.0,600.0")
    return tuple(map(str, split_commas(value) or ()))


Columns = Annotated[tuple[str, ...], BeforeValidator(split_commas)]
Codes = Annotated[
    dict[str, tuple[str, ...]], BeforeValidator(functools.partial(lists_by_name, unnamed=EVERY_COLUMN))
]
Share = Annotated[float, BeforeValidator(share)]
Lines = Annotated[tuple[str, ...], BeforeValidator(_as_lines)]
Bands = Annotated[
    dict[str, tuple[float, ...]],
    BeforeValidator(functools.partial(lists_by_name, hint="name the column first, as in age=60,70,80")),
]
