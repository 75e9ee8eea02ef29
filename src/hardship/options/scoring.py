"""The options for applying a saved model, and for listing households."""

import re
from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    model_validator,
)

from hardship.options.general import Options
from hardship.options.sample import UnitOptions
from hardship.options.settings import Keys, Settings
from hardship.options.values import Columns, exact, lists_by_name

EVERY_AREA = "*"


def budget_amount(text: str) -> Fraction | int:
    """A share, as in 20%, 0.2 or 1/5; or a whole number of households."""
    if text.isascii() and text.isdigit():
        return int(text)
    # 1.000 is a thousand to many, and must not select everybody.
    amount = None if re.fullmatch(r"[1-9]\d*\.\d{3}", text) else exact(text)
    if amount is not None and amount <= 1:
        return amount
    if amount is not None and re.fullmatch(r"\d+\.0", text):
        return int(amount)
    raise ValueError("give a share up to 100%, such as 20% or 0.2, or a number of households, such as 1500")


def _budget(value: Any) -> dict[str, str]:
    given = lists_by_name(value, unnamed=EVERY_AREA)
    if any(len(amounts) != 1 for amounts in given.values()):
        raise ValueError("give one amount, without commas in it, such as 12.5% or 1500; or one for each area")
    budget = {area: amounts[0].strip() for area, amounts in given.items()}
    if budget and not sum(map(budget_amount, budget.values())):
        raise ValueError("it would select nobody")
    return budget


class ListOptions(Settings):
    """Whom to offer support."""

    budget: Annotated[dict[str, str], BeforeValidator(_budget)] = Field(default_factory=dict)
    """List the households that rank first: a share, such as 20%, or a number, such as 500. With --per, that
    holds in each area, and an area may have its own: 10%,North=50."""
    per: str | None = None
    """Column of areas that each have a budget and a ranking of their own."""
    carry: Columns = ()
    """Columns to copy into rows.csv and the list, such as name,address; by name or pattern."""

    @model_validator(mode="after")
    def _areas_are_known(self) -> Self:
        if self.per and not self.budget:
            raise ValueError("--per needs --budget, such as 20% or 50")
        if set(self.budget) - {EVERY_AREA} and not self.per:
            raise ValueError("--budget names areas, so it needs --per, the column that holds them")
        return self


class ScoreOptions(Options, UnitOptions, ListOptions):
    """What `score` takes. The codes given when the model was fitted hold unless given again."""

    id: Keys = ()
    """Column that identifies a row, or several; by default the model's, if the file has them."""
    household: Keys = ()
    """Column of households, where each has several rows; by default the model's, if the file has it. They
    are selected together, and count once under the disclosure rules."""


class CardScoreOptions(ScoreOptions):
    """For a model that holds a points card beside itself."""

    using: Literal["model", "card"] = "model"
    """What to score with. The points card needs only its own questions."""
