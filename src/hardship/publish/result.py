"""What every result can do: hold tables, show itself in a notebook, and save itself."""

import html
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from hardship.options import Options
from hardship.publish.output import Output


class Result(ABC):
    options: Options

    @abstractmethod
    def output(self) -> Output:
        """The tables and report sections of all that has been estimated."""

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """The exact tables, by name, as private/tables/ holds them."""
        return self.output().exact_tables

    def save(self, directory: str | os.PathLike[str]) -> Path:
        """Write share/ and private/ under `directory`, and return the report's path."""
        from hardship.publish.save import save

        return save(self.output(), self.options, Path(directory))

    def _repr_html_(self) -> str:
        # Notebooks get passed around, so they show what share/ would.
        from hardship.publish.save import report_page

        page = html.escape(report_page(self.output(), self.options))
        return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:44rem;border:0"></iframe>'


@dataclass(frozen=True)
class Scores(Result):
    """A saved model applied to new rows."""

    scored: Output
    options: Options

    def output(self) -> Output:
        return self.scored

    @property
    def rows(self) -> pl.DataFrame:
        assert self.scored.rows is not None
        return self.scored.rows
