"""What every saved model shares: JSON with a kind and a format version, and `score`."""

from abc import abstractmethod
from importlib import import_module
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, Field

from hardship.options import ReadOptions

if TYPE_CHECKING:
    from hardship.publish.result import Scores

_CODES = {"missing", "yes", "no"}


class SavedModel(BaseModel):
    """An analysis subclasses this as `Model`, with defaults for `kind` and `format`.

    Its validators must refuse whatever would make `apply` fail: the file may be damaged.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, ser_json_inf_nan="strings", defer_build=True)

    kind: str
    format: int
    codes: dict[str, dict[str, tuple[str, ...]]] = Field(default_factory=dict)
    """The missing, yes and no codes that it was fitted with, from `codes_of`."""

    @staticmethod
    def codes_of(options: ReadOptions) -> dict[str, dict[str, tuple[str, ...]]]:
        return options.model_dump(include=_CODES)

    def score(self, *frames: Any, **options: Any) -> "Scores":
        """Apply the model to new rows, without refitting. The result's `rows` has one for each."""
        declared = import_module(f"hardship.{self.kind}.options").ANALYSIS.score_options
        return self.apply(*frames, options=declared.parse(options).over(ReadOptions.parse(self.codes)))

    @abstractmethod
    def apply(self, *sources: Any, options: Any) -> "Scores":
        """Open each source with `as_table(source, options, only_input=False)` and score it."""
