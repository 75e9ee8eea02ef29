"""The reference of all options, from their declarations: `python -m hardship.cli.reference`."""

from collections.abc import Iterable, Iterator, Mapping

from pydantic.fields import FieldInfo

from hardship import analyses
from hardship.cli.parameters import choices, describe
from hardship.options import Options, ReadOptions, SampleOptions, ScoreOptions, Settings
from hardship.study.link.options import Members, Population, Register, Window
from hardship.tables.options import JoinOptions, StackOptions

_OPENING = """# Options

An option has one name everywhere: `--min-households 5` on the command line, `min_households=5` in Python
and `min_households = 5` in a study file. Lists are `a,b,c` anywhere, or real lists. A switch is turned off
as `--no-secondary`. Defaults are in bold. This page is made by `make docs`."""

Rows = dict[str, str]
"""Each option's line in a table."""


def _row(name: str, option: FieldInfo) -> str:
    text, default = describe(option)
    values = [f"**{value}**" if value == default else value for value in choices(option.annotation)]
    if default and f"**{default}**" not in values:
        values.insert(0, default if option.is_required() else f"**{default}**")
    return f"| `{name}` | {', '.join(values)} | {text.replace('*', '&#42;')} |"


def _rows(declared: type[Settings] | None) -> Rows:
    return {name: _row(name, option) for name, option in declared.model_fields.items()} if declared else {}


def _without(rows: Rows, *others: Rows) -> Rows:
    return {name: row for name, row in rows.items() if all(other.get(name) != row for other in others)}


def _table(rows: Iterable[str]) -> str:
    return "\n".join(["| option | values | |", "|---|---|---|", *lines]) if (lines := list(rows)) else ""


def _names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _shared(groups: Mapping[str, Rows]) -> dict[str, str]:
    """The lines that several groups have, each with its option."""
    every = [(row, name) for rows in groups.values() for name, row in rows.items()]
    return {row: name for row, name in every if every.count((row, name)) > 1}


def _own(rows: Rows, listed: Iterable[str], sentence: str) -> Iterator[str]:
    """A sentence that names the options which are `listed` elsewhere, and a table of the rest."""
    listed = set(listed)
    known = [name for name, row in rows.items() if row in listed]
    yield sentence.format(_names(known)) if known else ""
    yield _table(row for row in rows.values() if row not in listed)


def _analysis(name: str, own: Rows, shared: Iterable[str]) -> Iterator[str]:
    analysis, design = analyses.declaration(name), _rows(SampleOptions)
    taken = [key for key in design if key in analysis.options.model_fields]
    sentence, table = _own(own, shared, ", and the [shared](#several-analyses) {}")
    yield f"## {name}"
    yield (
        f"`hardship {name} {' '.join(analysis.inputs).upper()}`, or `{analysis.function}`, takes "
        f"{'the sample design' if len(taken) == len(design) else _names(taken)}{sentence}."
    )
    yield table
    if scoring := _without(_rows(analysis.score_options), _rows(ScoreOptions)):
        sentence, table = _own(scoring, [*own.values(), *shared, *design.values()], " {}")
        ending = (", and:" if sentence else ":") if table else "."
        yield from (f"With its model, `score` also takes{sentence}{ending}", table)


def _link() -> Iterator[str]:
    tables: dict[str, type[Settings]]
    tables = {"": Window, ".population": Population, ".members": Members, ".registers.NAME": Register}
    own = {f"`[link{name}]`": _without(_rows(kind), _rows(ReadOptions)) for name, kind in tables.items()}
    yield "## link"
    yield "All tables for [linking](joining.md#linking-registers) take those for reading, and several these:"
    yield _table(shared := _shared(own))
    for heading, rows in own.items():
        sentence, table = _own(rows, shared, " {}, and")
        yield from (f"{heading} takes{sentence}:", table)


def reference() -> str:
    general, design = _rows(Options), _rows(SampleOptions)
    own = {n: _without(_rows(analyses.declaration(n).options), general, design) for n in analyses.NAMES}
    shared = _shared(own)
    parts = [
        _OPENING,
        *("## Reading", "Whatever reads a file takes these.", _table(_rows(ReadOptions).values())),
        *("## Every analysis", _table(_without(general, _rows(ReadOptions)).values())),
        *("## Sample design", "[Who the rows are](sample.md) explains these.", _table(design.values())),
        *("## Several analyses", "Each analysis below names those that it takes.", _table(shared)),
        *(part for name in analyses.NAMES for part in _analysis(name, own[name], shared)),
        "## score",
        *_own(
            _without(_rows(ScoreOptions), general),
            design.values(),
            "`hardship score MODEL FILE`, or a model's `score`, takes {}, and:",
        ),
        "## join",
        "For `hardship join`, `join_tables`, `stack_tables` and [study files](joining.md#in-a-study-file).",
        _table((_rows(JoinOptions) | _rows(StackOptions)).values()),
        *_link(),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    print(reference(), end="")
