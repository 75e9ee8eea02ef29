"""Groups of options that several analyses take."""

from typing import Literal

from pydantic import (
    Field,
)

from hardship.options.settings import File, OptionalKey, Settings
from hardship.options.values import Bands, Columns

MOST_QUESTIONS = 30
"""What a card's page holds."""


class ItemOptions(Settings):
    """Which columns are analysed."""

    items: Columns = ()
    """Columns to analyse, by name or pattern (a,b,c or 'HS0*'); by default all that no other option names."""
    exclude: Columns = ()
    """Columns to leave out, by name or pattern."""


class RuleOptions(Settings):
    """How raw answers become indicators."""

    rules: File = None
    """A TOML file of deprivation rules, or a preset: eurostat9 or eurostat13."""


class CardOptions(Settings):
    """What the points card asks."""

    card_size: int | None = Field(None, ge=1, le=MOST_QUESTIONS)
    """Number of questions on the points card. By default the analysis chooses it."""
    card_require: Columns = ()
    """Questions that the card must ask, by name or pattern."""
    card_forbid: Columns = ()
    """Questions that the card must not ask, by name or pattern. The rest of the analysis still uses them."""


class MapOptions(Settings):
    """Where the areas lie."""

    map: File = None
    """The areas' boundaries, to shade in the report: GeoJSON, or a shapefile or GeoPackage with the extra
    `maps`."""
    map_key: str | None = None
    """The map's property that names each area; by default the one that matches the data."""


class BandOptions(Settings):
    """How numbers form groups."""

    bands: Bands = Field(default_factory=dict)
    """Numeric columns to break down by, each with the values at which a band starts: age=18,65. They are
    banded wherever --by names them, as in sex:age."""

    def key_columns(self) -> list[str]:
        return [*super().key_columns(), *self.bands]


class PeriodOptions(Settings):
    """When the rows were observed."""

    time: OptionalKey = None
    """Column of periods: years, dates or labels."""
    waves: Columns = ()
    """All periods from first to last, where their order is not evident."""
    rounds: Literal["panel", "independent"] | None = None
    """Whether a PSU's or household's number means the same one in every period, as in a full or rotating
    panel, or the rounds were drawn anew. By default a panel, unless PSU numbers move between strata."""
