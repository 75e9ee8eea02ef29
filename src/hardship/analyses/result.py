"""What every result can do: hold tables, show itself in a notebook, and save itself."""

import functools
import html
import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar

import polars as pl

from hardship.compute.threads import single_threaded
from hardship.errors import InputError
from hardship.lists import wording
from hardship.lists.priority import Priority
from hardship.lists.selection import Selection, select
from hardship.options import Options, ReleaseOptions, ScoreOptions
from hardship.provenance import inputs_of, made_from
from hardship.report.output import Output
from hardship.tables import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _step(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def step(result: "Result", /, *arguments: Any, **named: Any) -> Any:
        with single_threaded():
            found = method(result, *arguments, **named)
        return made_from(found, inputs_of(result)) if type(found) is type(result) else found

    return step


class Result:
    """What an analysis returns.

    A subclass's public methods and cached properties keep BLAS on one thread, as the fit did, and a method
    that returns an extended result passes on the record of its inputs.
    """

    options: Options
    report: ClassVar[str]
    """The function that words this result, such as 'network.report:output'. It is named, not imported,
    because the report reads the result and the result must not depend on it."""

    def __init_subclass__(cls) -> None:
        for name, member in list(vars(cls).items()):
            if isinstance(member, functools.cached_property):
                member.func = _step(member.func)
            elif inspect.isfunction(member) and not name.startswith("_"):
                setattr(cls, name, _step(member))

    def __getstate__(self) -> dict[str, Any]:
        # A report holds functions, which cannot be pickled. It is worded again when it is next needed.
        return {name: value for name, value in vars(self).items() if name not in ("_worded", "_output")}

    @_step
    def output(self) -> Output:
        """The tables and report sections of all that has been estimated."""
        # A step may have copied the attributes of the result that it extends.
        if vars(self).get("_worded", [None])[0] is not self:
            vars(self)["_worded"] = self, resolve_name(f"hardship.analyses.{self.report}")(self)
        return vars(self)["_worded"][1]

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """The exact tables, by name, as private/tables/ holds them."""
        return self.output().exact_tables

    @property
    def figures(self) -> dict[str, "Figure"]:
        """The charts of share/figures/ as matplotlib figures, by name. They are drawn anew on each use."""
        from hardship.report.save import figures

        return figures(self.output(), self.options)

    def save(
        self, directory: str | os.PathLike[str], *, language: str | os.PathLike[str] | None = None
    ) -> Path:
        """Write share/ and private/ under `directory`, and return the report's path. `language`
        gives the pages in another one than the analysis was asked for."""
        from hardship.report.save import save

        chosen = ReleaseOptions.parse({"language": language or self.options.language}).language
        options = self.options.model_copy(update={"language": chosen})
        return save(self.output(), options, Path(directory), inputs_of(self))

    def _repr_html_(self) -> str:
        # Notebooks get passed around, so they show what share/ would.
        from hardship.report.save import report_page

        page = html.escape(report_page(self.output(), self.options))
        return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:44rem;border:0"></iframe>'


class Scores(Result):
    """A saved model applied to new rows. Each analysis has its own subclass."""

    if TYPE_CHECKING:

        @property
        def rows(self) -> pl.DataFrame:
            """The new rows' ids, with what the model says of each."""

    def priority(self) -> Priority:
        """How the rows rank, for a list."""
        raise InputError("This model does not rank households. Leave out --budget and --carry.")

    def listed(self, table: Table, options: ScoreOptions) -> "Listed":
        """These scores of `table`, with the list that the options ask for."""
        # The model may have been fitted on persons.
        options = options.model_copy(update={"unit": options.unit or getattr(self.options, "unit", None)})
        return Listed(self, select(self.rows, self.priority(), table, options))


@dataclass(frozen=True, repr=False, eq=False)
class Listed(Scores):
    """Scores whose `rows` have the carried columns, and under a budget `rank` and `selected`. Every other
    attribute is that of the model's own scores."""

    scores: Scores
    selection: Selection

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "scores":
            raise AttributeError(name)
        return getattr(self.scores, name)

    @property
    def rows(self) -> pl.DataFrame:
        return self.selection.rows

    def output(self) -> Output:
        return self._output

    @functools.cached_property
    def _output(self) -> Output:
        from hardship.lists.workbook import list_files

        output, drawn, options = (
            replace(self.scores.output(), rows=self.rows),
            self.selection.drawn,
            self.options,
        )
        if drawn is None:
            return output
        assert isinstance(options, ScoreOptions)
        return replace(
            output,
            sections=[*output.sections, wording.section(options, drawn.unit)],
            usage=replace(output.usage, notes=[*output.usage.notes, *drawn.notes]),
            private_tables={**output.private_tables, "budget": drawn.summary},
            private_files={**output.private_files, **list_files(self.selection, options)},
        )
