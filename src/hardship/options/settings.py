"""The base of all declared options, and the marks that their fields may carry."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    ValidationError,
)

from hardship.errors import InputError, suggestion
from hardship.options.values import Columns

KEY = "key"
FILE = "file"

# A key identifies, groups or weights rows: it is never an item, and general missing codes spare it.
Key = Annotated[str, KEY]
OptionalKey = Annotated[str | None, KEY]
Keys = Annotated[Columns, KEY]
# A further input. A study file resolves its path and hashes it; Python may pass an object instead.
File = Annotated[Any, FILE]


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


class Settings(BaseModel):
    """A validated, frozen set of named values, each documented by its docstring."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        try:
            # None means the default; under an unknown name it is still a mistake.
            given = {k: v for k, v in values.items() if v is not None or k not in cls.model_fields}
            return cls.model_validate(given)
        except ValidationError as error:
            raise InputError("\n".join(cls.faults(error))) from None

    @classmethod
    def faults(cls, error: ValidationError) -> list[str]:
        faults = []
        for fault in error.errors():
            name = str(fault["loc"][0]) if fault["loc"] else ""
            reason = fault["msg"].removeprefix("Value error, ").rstrip(".")
            if fault["type"] == "extra_forbidden":
                faults.append(f"There is no option {name!r}.{suggestion(name, cls.model_fields)}")
            elif fault["type"] == "missing":
                faults.append(f"{flag(name)} is required. {cls.model_fields[name].description}")
            elif name:
                faults.append(f"{flag(name)} cannot be {fault['input']!r}: {reason[0].lower()}{reason[1:]}.")
            else:
                faults.append(f"{reason}.")
        return faults

    @classmethod
    def marked(cls, mark: str) -> list[str]:
        return [name for name, option in cls.model_fields.items() if mark in option.metadata]

    def key_columns(self) -> list[str]:
        values = (getattr(self, name) for name in self.marked(KEY))
        return [
            column for value in values if value for column in ([value] if isinstance(value, str) else value)
        ]

    def files(self) -> list[Path]:
        values = (getattr(self, name) for name in self.marked(FILE))
        return [Path(value) for value in values if isinstance(value, str | Path)]
