"""The options that every analysis takes."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
)

from hardship.errors import InputError
from hardship.language.catalogue import LANGUAGES, load
from hardship.options.settings import File, Settings
from hardship.options.values import Codes, Columns, lists_by_name, split_commas


class ReadOptions(Settings):
    """How a file's cells are read."""

    missing: Codes = Field(default_factory=dict)
    """Codes for a missing answer: 8,-1 for all answers, income=-9 or 'PP*=98' for some columns as well,
    and score= for a column in which those codes are real values."""
    yes: Codes = Field(default_factory=dict)
    """The code that means yes in a column that is not plainly yes/no: 1 for a 1/2 column, or debt=2."""
    no: Codes = Field(default_factory=dict)
    """The codes that mean no, where a column has more than two. For tick boxes: blank, or 'Q5_*=blank'."""
    labels: File = None
    """A table of column names, or column=code, and the labels under which the report shows them; in Python,
    also a dict."""
    sheet: str | None = None
    """The sheet of a workbook to read."""
    encoding: str | None = None
    """The encoding of a text file, such as cp1250, where it is not recognised."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where a number such as 1.234 leaves it open."""
    date_order: Literal["dmy", "mdy"] | None = None
    """Day or month first, where a date such as 01/02/2024 leaves it open."""

    def over(self, earlier: "ReadOptions") -> Self:
        """These options, with the earlier codes and spellings wherever they give none."""
        codes = {kind: getattr(earlier, kind) | getattr(self, kind) for kind in ("missing", "yes", "no")}
        marks = {name: getattr(self, name) or getattr(earlier, name) for name in ("decimal", "date_order")}
        return self.model_copy(update=codes | marks)


def _as_paths(value: Any) -> tuple[str, ...]:
    return tuple(map(str, split_commas(value)))


class DisclosureOptions(Settings):
    """What may go into share/."""

    min_households: int = Field(10, ge=1)
    """Withhold from share/ a figure that rests on, or leaves outside it, fewer households than this."""
    dominance: float = Field(0.85, gt=0, le=1)
    """Withhold an amount if two households hold more than this part of it."""
    secondary: bool = True
    """Withhold further figures until no withheld one follows from totals or other tables."""
    round_to: int = Field(1, ge=1, le=1000)
    """Round counts in share/ to a multiple of this instead of 5, and rates to match, even under --exact."""
    exact: Columns = ()
    """Tables, columns or measures, such as line, that share/ gives to six digits; or all. Other figures are
    rounded to steps of about three households."""
    earlier: Annotated[Columns, BeforeValidator(_as_paths)] = ()
    """Output folders of earlier releases on the same households. Figures are withheld that would give
    something away when set beside those."""


def _language(value: Any) -> str:
    name = str(value).strip()
    name = name.lower() if name.lower() in LANGUAGES else name
    try:
        load(name)
    except InputError as fault:
        raise ValueError(str(fault)) from None
    return name


def _terms(value: Any) -> dict[str, str]:
    hint = "give pairs such as households=adults"
    terms = {old: " ".join(new) for old, new in lists_by_name(value, hint).items()}
    if not all(terms) or not all(terms.values()):
        raise ValueError(hint)
    return terms


class ReleaseOptions(DisclosureOptions):
    """What holds for a release as a whole: those rules, and the words of its pages."""

    language: Annotated[str, BeforeValidator(_language)] = "en"
    """Language of the brief, the report, the workbook, the cards and the dashboard: en, nl, it, es, or a .po
    file of your own."""
    terms: Annotated[dict[str, str], BeforeValidator(_terms)] = Field(default_factory=dict)
    """Your own words for ours on those pages, such as households=adults."""


class WorkerOptions(Settings):
    """Where the work is done. No result depends on it."""

    jobs: int | None = Field(None, ge=1, le=1024)
    """Cores to use; all by default. Results do not depend on it."""
    cluster: str | None = Field(None, min_length=1)
    """Address of a dask.distributed scheduler to run replicates, permutations, starts and folds on."""

    @property
    def workers(self) -> int | str | None:
        """What `seeded_map` takes as its `jobs`."""
        return self.cluster or self.jobs


class Options(ReadOptions, ReleaseOptions, WorkerOptions):
    """What every analysis takes."""

    seed: int = Field(2021, ge=0, lt=2**63)
    """Seed of every random step."""

    def named_columns(self) -> list[str]:
        """Names and patterns that must each fit a column of some input. A study checks them up front."""
        chosen = [*getattr(self, "items", ()), *getattr(self, "exclude", ())]
        return [*self.key_columns(), *([] if getattr(self, "rules", None) else chosen)]
