"""The commands around study files: run, init and demo; and messages."""

from pathlib import Path
from typing import Any

from hardship.cli.parameters import command
from hardship.editable import create
from hardship.options import ReadOptions, ReleaseOptions, WorkerOptions


def _run(inputs: list[Path], out: Path | None, given: dict[str, Any]) -> None:
    from hardship.cli.terminal import announce, showing_progress
    from hardship.compute.memory import reuse_freed_memory
    from hardship.study.run import run_study

    reuse_freed_memory()
    with showing_progress():
        report = run_study(inputs[0], out, **given)
    announce(report)


def _init(inputs: list[Path], out: Path, given: dict[str, Any]) -> None:
    from hardship.study.draft import draft_study

    create(out, draft_study(inputs[0], out, ReadOptions.parse(given)).encode())
    print(f"Wrote {out}. Check it, then run: hardship run {out}")


def messages(language: str, /, *, out: Path | None = None) -> None:
    """Write all sentences of the pages to a .po file, to translate or reword for --language.

    Parameters
    ----------
    language
        The language's code, such as de.
    out
        The file to write; by default LANGUAGE.po.
    """
    from hardship.language.extraction import template

    content = template(language)
    create(out := out or Path(f"{language}.po"), content)
    print(f"Wrote {out}. Fill it in, then add: --language {out}")


def _demo(inputs: list[Path], out: Path, given: dict[str, Any]) -> None:
    from hardship.synthetic.demo import write_demo

    print("The demo's town is simulated: no figure in it describes real households.", flush=True)
    language = ReleaseOptions.parse({"language": given.pop("language", None)}).language
    study = write_demo(out, language)
    _run([study], None, given)
    print(f"To try changes, edit {study} or the files beside it, then: hardship run {study}")


run = command(
    _run,
    "Run a study file: link registers, analyse, and write one report.",
    {"study": "The study file, such as study.toml."},
    WorkerOptions.model_fields,
    out=None,
    out_help="Folder to write share/ and private/ in; by default the one that the study file names.",
)
init = command(
    _init,
    "Draft a study file from data.",
    {"file": "The table to study."},
    {name: option for name, option in ReadOptions.model_fields.items() if name != "labels"},
    out="study.toml",
    out_help="The study file to write.",
)
demo = command(
    _demo,
    "Simulate a town and run every analysis on it.",
    {},
    WorkerOptions.model_fields | {"language": ReleaseOptions.model_fields["language"]},
    out="demo",
)
