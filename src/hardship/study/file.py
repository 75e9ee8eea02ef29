"""Read a study file, and find all its faults before anything long begins."""

import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

from hardship import analyses
from hardship.errors import InputError, listing, plural, suggestion
from hardship.options import (
    CROSS,
    FILE,
    BandOptions,
    MapOptions,
    Options,
    ReadOptions,
    ReleaseOptions,
    SampleOptions,
    Settings,
)
from hardship.provenance import files_of
from hardship.rules.model import is_preset, read_rules
from hardship.study.link.build import HOUSEHOLDS, PANEL, Link
from hardship.study.link.options import Members, Population, Register, Window
from hardship.study.sources import Combined, Joined, Stacked, opened, paths_of
from hardship.tables import Table, as_table
from hardship.tables.assembly import listed
from hardship.tables.faults import unreadable_as_fault

S = TypeVar("S", bound=Settings)
P = TypeVar("P", bound=Stacked)

LINK = "link"
LINKED = f"{LINK}:"


class Heading(ReleaseOptions):
    """The keys that hold for the release as a whole."""

    format: Literal[1] = 1
    """Version of the study file's format."""
    title: str = "Household hardship"
    """Title of the report."""
    notice: str = ""
    """A note that stands under the title."""
    out: str = "out"
    """Folder to write share/ and private/ in, beside the study file."""


@dataclass(frozen=True)
class Step:
    name: str
    analysis: str
    inputs: list[Path | Combined | str]
    """Files, or by name a table that linking makes."""
    options: Options
    title: str | None


@dataclass(frozen=True)
class Study:
    heading: Heading
    folder: Path
    link: Link | None
    steps: list[Step]


def in_study_words(message: str) -> str:
    """Options as a study file spells them: `date_order`, not `--date-order`."""
    message = re.sub(r"--(yes|no|missing) blank\b", r'\1 = "blank"', message)
    message = re.sub(r"--(yes|no|missing) ([\w.]+=blank)\b", r'\1 = "\2"', message)
    return re.sub(r"(?<![\w-])--([a-z][a-z-]*)", lambda match: match[1].replace("-", "_"), message)


def _read_toml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"There is no study file {path}. Draft one with: hardship init FILE")
    try:
        with unreadable_as_fault(path):
            return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"{path.name} is not valid TOML: {error}. Text needs straight quotes, and a Windows path needs "
            "single ones: file = 'C:\\data\\survey.csv'."
        ) from None


class _Reader:
    """Turns a study file's tables into checked objects, noting every fault instead of stopping."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.faults: list[str] = []

    def note(self, where: str, message: str) -> None:
        self.faults += [f"{where}: {in_study_words(line)}" for line in message.splitlines()]

    @contextmanager
    def noting(self, where: str) -> Iterator[None]:
        try:
            yield
        except InputError as fault:
            self.note(where, str(fault))

    def path(self, where: str, value: Any) -> Path:
        if not isinstance(value, str) or not value or "\0" in value:
            self.note(where, f"{value!r} is not a file name. Put the name in quotes.")
            return self.folder / "?"
        path = self.folder / Path(value).expanduser()
        with self.noting(where), unreadable_as_fault(path):
            if not files_of(path):
                beside = [file.name for file in path.parent.glob("*")]
                raise InputError(f"There is no file {value!r}.{suggestion(path.name, beside)}")
        return path

    def settings(self, where: str, declared: type[S], table: Any, defaults: Mapping[str, Any]) -> S | None:
        """Unknown keys are noted and set aside, so that the faults behind them come out too."""
        if not isinstance(table, dict):
            self.note(where, "This must be a table, with its keys on the lines below its heading.")
            return None
        values = _among(defaults, declared) | _keys(table)
        for key in values.keys() & set(declared.marked(FILE)):
            is_table = isinstance(values[key], dict) and key != "file"
            if key == "longitudinal" and isinstance(values[key], list):
                values[key] = [self.path(where, name) for name in values[key]]
            elif not (is_table or (key == "rules" and is_preset(values[key]))):
                values[key] = self.path(where, values[key])
        with self.noting(where):
            return declared.parse(values)
        with suppress(InputError):
            return declared.parse(_among(values, declared))
        return None

    def part(self, where: str, declared: type[P], table: Any) -> P | None:
        found = self.settings(where, declared, table, {})
        if found and isinstance(read := found.read, dict):
            return found.model_copy(update={"read": {name: self.path(where, read[name]) for name in read}})
        paths = found and [self.path(where, each) for each in listed(found.read)]
        return found and found.model_copy(update={"read": paths})

    def source(self, where: str, key: str, given: Any) -> Path | Combined | None:
        """A file or a pattern, a list of them to stack, or a table that may also join others."""
        if not isinstance(given, list | dict):
            return self.path(where, given)
        own = _keys(given) if isinstance(given, dict) else {"read": given}
        tables = own.pop("join", [])
        first = self.part(f"[{key}]", Stacked, own)
        joins = [
            self.part(f"[[{key}.join]]", Joined, table)
            for table in (tables if isinstance(tables, list) else [tables])
        ]
        return Combined(first, [each for each in joins if each]) if first and all(joins) else None

    def check_columns(
        self, where: str, sources: Sequence[Path | Combined], options: ReadOptions, names: list[str]
    ) -> None:
        """Each name must fit a column of some source."""
        if not (names or isinstance(sources[0], Combined)) or not all(map(files_of, paths_of(sources[0]))):
            return
        tables: list[Table] = []
        with self.noting(where):
            tables.append(as_table(opened(sources[0], options), options, only_input=False))
        for source in sources[1:]:
            # Further inputs need not be tables.
            with suppress(InputError):
                tables.append(as_table(opened(source, options), options, only_input=False))
        for name in dict.fromkeys(names if tables else ()):
            with self.noting(where):
                if not any(table.matching(name) for table in tables):
                    tables[0].find(name)

    def link(self, table: dict[str, Any], defaults: Mapping[str, Any]) -> Link | None:
        own = {
            key: value for key, value in table.items() if key not in ("population", "members", "registers")
        }
        window = self.settings("[link]", Window, own, defaults)
        # Of the study's defaults, only the ways of reading a file concern the registers.
        shared = _among({**defaults, **_keys(own)}, ReadOptions)

        def source(where: str, declared: type[Any], values: Any) -> Any:
            options = self.settings(where, declared, values, shared)
            if options:
                named = [
                    *options.key_columns(),
                    *getattr(options, "where", ()),
                    getattr(options, "value", None),
                ]
                self.check_columns(where, [options.file], options, list(filter(None, named)))
            return options

        population = source("[link.population]", Population, table.get("population", {}))
        members = source("[link.members]", Members, table["members"]) if "members" in table else None
        named = table.get("registers")
        if not isinstance(named, dict) or not named:
            self.note("[link]", "Add a table such as [link.registers.debt] for each register.")
            named = {}
        registers = {
            name: source(f"[link.registers.{name}]", Register, values) for name, values in named.items()
        }
        if not (window and population and all(registers.values())) or ("members" in table and not members):
            return None
        link = Link(window, population, members, registers)
        for where, fault in link.faults():
            self.note(where, fault)
        return link

    def step(
        self, name: str, table: dict[str, Any], defaults: Mapping[str, Any], linked: list[str]
    ) -> Step | None:
        where, values = f"[{name}]", _keys(table)
        kind, title = values.pop("analysis", name), values.pop("title", None)
        if kind not in analyses.NAMES:
            hint = (
                suggestion(str(kind), [*analyses.NAMES, LINK])
                or f" Add analysis = one of {listing(analyses.NAMES, 9)}."
            )
            self.note(where, f"There is no analysis {kind!r}.{hint}")
            return None
        if not re.fullmatch(r"[a-z][a-z0-9-]{0,30}", name):
            self.note(where, "This name becomes a file name. Use up to 31 small letters, digits and hyphens.")
        for key in values.keys() & ReleaseOptions.model_fields.keys():
            self.note(where, f"{key} holds for the whole release. Move it above the first table.")
        analysis, inputs = analyses.declaration(kind), []
        for key in defaults.keys() & SampleOptions.model_fields.keys() - analysis.options.model_fields.keys():
            self.note(where, f"{kind} takes no {key}. Move that from the top to the analyses that use it.")
        for key in analysis.inputs:
            given = values.pop(
                key, defaults.get(key, LINKED + HOUSEHOLDS if linked and key == "file" else None)
            )
            if given is None:
                self.note(where, f"{key} is required. {analysis.inputs[key]}")
            elif str(given).startswith(LINKED) and given.removeprefix(LINKED) not in linked:
                self.note(
                    where,
                    f"There is no {given!r}. [link] makes link:households and, with a period, link:panel.",
                )
            elif str(given).startswith(LINKED):
                inputs.append(given.removeprefix(LINKED))
            elif source := self.source(where, key, given):
                inputs.append(source)
        if kind != "classes":
            # At the top these are for classes alone, since other analyses need not have the same areas.
            defaults = {key: defaults[key] for key in defaults.keys() - {"area", *MapOptions.model_fields}}
        if kind in ("dynamics", "network") and "bands" in defaults:
            # These compare one grouping, so bands at the top concern them only as far as that uses them.
            by = str({**defaults, **_keys(values)}.get("by")).lower().split(CROSS)
            bands = self.settings(where, BandOptions, {}, defaults)
            defaults = dict(defaults) | {
                "bands": {c: v for c, v in (bands.bands if bands else {}).items() if c.lower() in by}
            }
        options = self.settings(where, analysis.options, values, defaults)
        if not options or len(inputs) < len(analysis.inputs):
            return None
        if not isinstance(inputs[0], str):
            files = [file for file in [*inputs, *options.files()] if not isinstance(file, str)]
            self.check_columns(where, files, options, options.named_columns())
        if isinstance(rules := getattr(options, "rules", None), Path) and rules.is_file():
            with self.noting(where):
                read_rules(rules)
        return Step(name, kind, inputs, options, title and str(title))


def _among(values: Mapping[str, Any], declared: type[Settings]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key in declared.model_fields}


def _keys(table: Mapping[str, Any]) -> dict[str, Any]:
    """Keys may be typed as on the command line."""
    return {key.lower().replace("-", "_"): value for key, value in table.items()}


def read_study(path: Path, overrides: Mapping[str, Any]) -> Study:
    """`overrides` come from the command line, and hold for every analysis."""
    content, reader = _read_toml(path), _Reader(path.parent)
    declarations = [analyses.declaration(name) for name in analyses.NAMES]
    options = {key for analysis in declarations for key in (*analysis.options.model_fields, *analysis.inputs)}
    tables = {
        key.lower(): value
        for key, value in content.items()
        if isinstance(value, dict) and ("analysis" in value or key not in options - {*analyses.NAMES})
    }
    defaults = _keys({key: value for key, value in content.items() if key.lower() not in tables})
    defaults |= overrides
    if str(defaults.get("language")).lower().endswith(".po"):
        defaults["language"] = path.parent / Path(defaults["language"]).expanduser()
    for key in defaults.keys() - options - Heading.model_fields.keys():
        reader.note(
            "At the top", f"There is no option {key!r}.{suggestion(key, [*options, *Heading.model_fields])}"
        )
    heading = reader.settings("At the top", Heading, {}, defaults)
    linking = tables.pop(LINK, None)
    link = None if linking is None else reader.link(linking, defaults)
    linked = [] if linking is None else [HOUSEHOLDS, *([PANEL] if "period" in _keys(linking) else [])]
    steps = [reader.step(name, table | dict(overrides), defaults, linked) for name, table in tables.items()]
    if not tables and linking is None:
        reader.note(
            "At the top",
            f"The study is empty. Add a table such as [network]; there are {listing(analyses.NAMES, 9)}.",
        )
    if reader.faults or heading is None:
        faults = list(dict.fromkeys(reader.faults))
        raise InputError("\n  ".join([f"{path.name} has {plural(len(faults), 'fault')}:", *faults]))
    return Study(heading, path.parent, link, [step for step in steps if step])
