"""Run a study: link, analyse, protect the release as a whole, and write it."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import polars as pl

from hardship import analyses
from hardship.compute.fork import refuse_dead_threads
from hardship.compute.progress import advance, labelled, remark
from hardship.disclosure.figures import declare
from hardship.disclosure.protection import protect
from hardship.errors import InputError
from hardship.language import tr
from hardship.language.catalogue import load
from hardship.options import Settings, WorkerOptions
from hardship.provenance import Input, files_of, inputs_of, named_files, stamp_of
from hardship.report import Output, folder
from hardship.report.record import RECORD, describe, run_record
from hardship.report.save import REPORT, Protected, draw_part, release_files
from hardship.report.usage import sample_sentence
from hardship.sample.reading import merging
from hardship.study.cache import Cache, Finished, fingerprint
from hardship.study.dashboard import same_file, with_all_groups
from hardship.study.file import LINK, Step, Study, in_study_words, read_study
from hardship.study.link.build import Linked, link_registers
from hardship.study.link.sections import link_output
from hardship.study.sources import Combined, opened, paths_of
from hardship.tables.read import opening_workbooks_once


@dataclass(frozen=True)
class _Job:
    name: str
    description: Mapping[str, Any]
    """All that its output depends on."""
    output: Callable[[], Output]
    shares_rows: bool = False
    """Whether another analysis may read some of its households."""


def _analyse(step: Step, linked: Callable[[], Linked]) -> Output:
    options = step.options
    inputs = [
        linked().tables[source] if isinstance(source, str) else opened(source, options)
        for source in step.inputs
    ]
    if isinstance(step.inputs[0], str):
        defaults = linked().defaults(step.inputs[0])
        # An analysis that takes no rules takes any column, and rules name their own.
        if getattr(options, "rules", True):
            del defaults["items"]
        offered = {key: defaults[key] for key in defaults.keys() & type(options).model_fields.keys()}
        options = options.parse(offered | {key: getattr(options, key) for key in options.model_fields_set})
    output = analyses.run(step.analysis, inputs, options).output()
    return replace(output, title=step.title or output.title)


def _read_by(step: Step) -> set[Path | str]:
    """The files or the linked table that its rows come from."""
    if isinstance(source := step.inputs[0], str):
        return {source}
    return {file.resolve() for path in paths_of(source) for file in files_of(path)}


def _share_rows(one: Step, other: Step) -> bool:
    """Whether they read a file in common, or one may read the members of the other's households."""
    has_members = any(getattr(step.options, "household", ()) for step in (one, other))
    return has_members or bool(_read_by(one) & _read_by(other))


def jobs_of(study: Study) -> list[_Job]:
    link, jobs = study.link, []
    linking: dict[str, Any] = {}

    @cache
    def linked() -> Linked:
        assert link
        return link_registers(link)

    @cache
    def hashed(path: Path) -> list[Input]:
        return [Input(each.describe()) for each in inputs_of(path)]

    def described(options: Settings, files: list[Path]) -> dict[str, Any]:
        return describe(options, [each for file in files for each in hashed(file)])

    if link:
        sources = {name: described(source, source.files()) for name, source in link.sources.items()}
        linking = {"window": describe(link.window, []), **sources}
    for step in study.steps:
        files = [path for source in step.inputs for path in paths_of(source)]
        description = {"analysis": step.analysis, "title": step.title} | described(
            step.options, [*files, *step.options.files()]
        )
        if combined := [source.describe() for source in step.inputs if isinstance(source, Combined)]:
            description["combined"] = combined
        if tables := [source for source in step.inputs if isinstance(source, str)]:
            # On a linked table, `items = []` means every column, and no `items` means the services.
            description["linked"] = [tables, fingerprint(linking), "items" in step.options.model_fields_set]
        is_shared = any(_share_rows(step, other) for other in study.steps if other is not step)
        jobs.append(_Job(step.name, description, cache(partial(_analyse, step, linked)), is_shared))
    if link:
        # First, since linking finds most faults in the data; its chapter goes last.
        jobs.insert(0, _Job(LINK, linking, cache(lambda: link_output(link, linked()))))
    return jobs


def _stamps(study: Study) -> dict[Path, tuple[int, int] | None]:
    sources = [path for step in study.steps for source in step.inputs for path in paths_of(source)]
    sources += [file for step in study.steps for file in step.options.files()]
    sources += [
        file for source in (study.link.sources.values() if study.link else ()) for file in source.files()
    ]
    return {file: stamp_of(file) for source in set(sources) for file in named_files(source)}


class _Run:
    def __init__(self, study: Study, directory: Path) -> None:
        self.study, self.cache = study, Cache(directory)
        self.stamps = _stamps(study)
        self.keys: list[str] = []

    def finish(self, job: _Job, decided: pl.DataFrame | None = None) -> Finished:
        """The job's part of the release, reused if it exists. By default it is protected on its own."""
        policy = self.study.heading
        rules = [policy.model_dump(exclude={"out", "title"}), sorted(load(policy.language).messages.items())]
        key = fingerprint(job.name, job.description, rules, None if decided is None else _digest(decided))
        self.keys.append(key)
        may_merge = not (job.shares_rows or policy.earlier)
        with labelled(job.name), merging(may_merge):
            finished = self.cache.load(key)
            if finished and (may_merge or not any(rows.is_merged for rows in finished.declared.populations)):
                advance("unchanged, so reused", 1, 1)
                return finished
            try:
                output = job.output()
            except InputError as fault:
                raise InputError(f"[{job.name}]: {in_study_words(str(fault))}") from None
            declared = declare(output.sheets, policy)
            decided = protect([declared], policy)[0] if decided is None else decided
            sample = [sample_sentence(output.usage), *output.usage.notes]
            finished = Finished(
                draw_part(output, policy, decided, job.name, policy.notice),
                declared,
                _digest(decided),
                sample,
            )
        if changed := [
            file.name for file, stamp in _stamps(self.study).items() if stamp != self.stamps.get(file)
        ]:
            raise InputError(f"{changed[0]} changed while the study ran. Run it again.")
        self.cache.store(key, finished)
        return finished


def _digest(decided: pl.DataFrame) -> str:
    return fingerprint(decided["decision"].to_list())


@opening_workbooks_once()
def run_study(
    path: str | os.PathLike[str], out: str | os.PathLike[str] | None = None, **workers: Any
) -> Path:
    """Run a study file and return the path of its report. It also takes `jobs` and `cluster`."""
    refuse_dead_threads()
    study = read_study(Path(path).expanduser(), WorkerOptions.parse(workers).model_dump(exclude_none=True))
    earlier = tuple(str(study.folder / Path(given).expanduser()) for given in study.heading.earlier)
    heading = study.heading.model_copy(update={"earlier": earlier})
    directory = Path(out).expanduser() if out else study.folder / Path(heading.out).expanduser()
    folder.prepare(directory)
    run = _Run(study, directory)
    jobs = jobs_of(study)
    finished = {job.name: run.finish(job) for job in jobs}

    # One analysis may publish the total from which another's withheld cell follows.
    names = sorted(finished, key=lambda name: name == LINK)
    protected = Protected.of({name: finished[name].declared for name in names}, heading)
    for job in jobs:
        if _digest(protected.decided[job.name]) != finished[job.name].decisions:
            finished[job.name] = run.finish(job, protected.decided[job.name])

    parts = with_all_groups(study, {name: finished[name].part for name in names})
    title = heading.title if "title" in heading.model_fields_set else tr("Household hardship")
    files = release_files(title, parts, protected, heading, heading.notice, same_file(study))
    folder.commit(
        directory, files | {RECORD: run_record({"analyses": {job.name: job.description for job in jobs}})}
    )
    run.cache.keep_only(run.keys)
    for name in names:
        for line in finished[name].sample:
            remark(f"[{name}] {line}")
    return directory / REPORT
