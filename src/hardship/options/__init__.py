"""Options, declared once for the function, the command and the study file.

This package and each analysis's `options.py` import nothing heavy, so that `--help` stays instant.
"""

from hardship.options.analysis import Analysis
from hardship.options.general import DisclosureOptions, Options, ReadOptions, ReleaseOptions, WorkerOptions
from hardship.options.sample import SampleOptions, UnitOptions
from hardship.options.scoring import EVERY_AREA, CardScoreOptions, ScoreOptions, budget_amount
from hardship.options.settings import FILE, KEY, File, Key, Keys, OptionalKey, Settings, flag
from hardship.options.topics import (
    MOST_QUESTIONS,
    BandOptions,
    CardOptions,
    ItemOptions,
    MapOptions,
    PeriodOptions,
    RuleOptions,
)
from hardship.options.values import (
    CROSS,
    EVERY_COLUMN,
    Codes,
    Columns,
    Lines,
    Share,
    exact,
    lists_by_name,
    share,
    split_commas,
)

__all__ = [
    "CROSS",
    "EVERY_AREA",
    "EVERY_COLUMN",
    "FILE",
    "KEY",
    "MOST_QUESTIONS",
    "Analysis",
    "BandOptions",
    "CardOptions",
    "CardScoreOptions",
    "Codes",
    "Columns",
    "DisclosureOptions",
    "File",
    "ItemOptions",
    "Key",
    "Keys",
    "Lines",
    "MapOptions",
    "OptionalKey",
    "Options",
    "PeriodOptions",
    "ReadOptions",
    "ReleaseOptions",
    "RuleOptions",
    "SampleOptions",
    "ScoreOptions",
    "Settings",
    "Share",
    "UnitOptions",
    "WorkerOptions",
    "budget_amount",
    "exact",
    "flag",
    "lists_by_name",
    "share",
    "split_commas",
]
