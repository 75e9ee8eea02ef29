"""Disclosure control, charts, the report and the output folder. Nothing here knows an analysis."""

from hardship.publish.guards import ALL, Amount, Count, Estimate, Named, Private, Public, Size
from hardship.publish.model import SavedModel
from hardship.publish.output import Figure, Output, Section, Sheet, Tables, Usage, say
from hardship.publish.result import Result, Scores

__all__ = [
    "ALL",
    "Amount",
    "Count",
    "Estimate",
    "Figure",
    "Named",
    "Output",
    "Private",
    "Public",
    "Result",
    "SavedModel",
    "Scores",
    "Section",
    "Sheet",
    "Size",
    "Tables",
    "Usage",
    "say",
]
