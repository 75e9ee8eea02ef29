"""The `[link]` table of a study file."""

from datetime import date
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from hardship.options import Columns, File, OptionalKey, ReadOptions, split_commas

Summary = Literal["any", "count", "days", "sum", "max"]


class Source(ReadOptions):
    file: File
    """The table to read."""
    person: OptionalKey = None
    """Its column of person ids."""
    household: OptionalKey = None
    """Its column of household ids."""


class Population(Source):
    """Everyone who counts: one row per household, or one per person."""

    birth: OptionalKey = None
    """Column of birth dates: nobody belongs to a household before theirs."""
    death: OptionalKey = None
    """Column of dates of death."""

    @model_validator(mode="after")
    def _has_key(self) -> Self:
        if not (self.person or self.household):
            raise ValueError(
                "Name the id column: household = ... for households, or person = ... for persons"
            )
        if (self.birth or self.death) and not self.person:
            raise ValueError("birth and death need a population of persons: name its person column")
        return self


class Members(Source):
    """Who belonged to which household, and when."""

    start: OptionalKey = None
    """Column with the first day of a spell. A blank means since always."""
    end: OptionalKey = None
    """Column with its last day. A blank means that it goes on."""

    @model_validator(mode="after")
    def _has_keys(self) -> Self:
        if not (self.person and self.household):
            raise ValueError("Name both the person column and the household column")
        return self


class Register(Source):
    """A service register: one row per event or spell, of a person or a household."""

    absence: Literal["no", "unknown"]
    """What it means that a household has no record: no (the register is complete) or unknown."""
    date: OptionalKey = None
    """Column with the day of an event."""
    start: OptionalKey = None
    """Column with the first day of a spell."""
    end: OptionalKey = None
    """Column with its last day. A blank means that it goes on."""
    summary: Annotated[tuple[Summary, ...], BeforeValidator(split_commas)] = Field(("any",), min_length=1)
    """What to make of a household's records, one or more."""
    value: str | None = None
    """Column of amounts, for sum and max."""
    spell_amount: Literal["spread", "whole"] | None = None
    """For a sum over spells: spread the amount over the spell's days, or count it whole in every household
    and period that the spell touches."""
    split: OptionalKey = None
    """Column that names the service. Each of its values gets a column."""
    where: dict[str, Columns] = Field(default_factory=dict)
    """Use only the records with one of these values, by column: { status = "granted" }."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        faults = {
            "Name either the person column or the household column": bool(self.person)
            == bool(self.household),
            "Name either date, for events, or start and end, for spells": bool(self.date and self.start)
            or bool(self.start) != bool(self.end),
            "sum and max need a value column": bool({"sum", "max"} & set(self.summary)) and not self.value,
            "days needs start and end": "days" in self.summary and not self.start,
            'A sum over spells needs spell_amount = "spread" or "whole"': "sum" in self.summary
            and bool(self.start and not self.spell_amount),
        }
        if found := [fault for fault, holds in faults.items() if holds]:
            raise ValueError(". ".join(found))
        return self

    def column_name(self, stem: str, summary: Summary) -> str:
        return stem if summary == "any" else f"{stem}_{summary}"


class Window(ReadOptions):
    """The keys of `[link]` itself. Its ways of reading files hold for all its files."""

    start: date
    """First day of the window, such as 2016-01-01."""
    end: date
    """Last day of the window."""
    period: Literal["year", "quarter", "month"] | None = None
    """Also build a panel, with a row per household and calendar period."""

    @model_validator(mode="after")
    def _runs_forward(self) -> Self:
        if self.end < self.start:
            raise ValueError("The window ends before it starts")
        return self
