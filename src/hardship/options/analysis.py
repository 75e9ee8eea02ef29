"""How an analysis declares itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from hardship.options.general import Options
from hardship.options.scoring import ScoreOptions


@dataclass(frozen=True)
class Analysis:
    """What the command line and the study file need to know of an analysis."""

    question: str
    function: str
    """Its public name in Python."""
    options: type[Options]
    inputs: Mapping[str, str] = field(default_factory=lambda: {"file": "The table to analyse."})
    """The positional inputs, each with its help."""
    score_options: type[ScoreOptions] | None = None
    """None if it saves no model to score with."""
    score_inputs: tuple[str, ...] = ()
    """The inputs that its model scores, where those are not all."""
