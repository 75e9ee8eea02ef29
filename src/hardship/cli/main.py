"""The `hardship` command. Heavy libraries are imported only once a command runs."""

import atexit
import gc
import io
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from cyclopts import App, CycloptsError, Group, UnusedCliTokensError
from pydantic.fields import FieldInfo

from hardship import __version__, analyses
from hardship.cli import studies
from hardship.cli.parameters import command, merged
from hardship.compute.libraries import load_xgboost_alone
from hardship.errors import InputError
from hardship.provenance import inputs_of, made_from

QUESTIONS = Group("Questions", sort_key=0)
STUDIES = Group("Studies", sort_key=1)
TOOLS = Group("Tools", sort_key=2)
_LIST_HINT = " Join a list with commas, as in --items a,b, and quote a name with spaces or *."


def _publish(compute: Callable[[], Any], out: Path) -> None:
    from hardship.cli.terminal import announce, showing_progress
    from hardship.compute.progress import advance
    from hardship.report import folder

    folder.prepare(out)
    with showing_progress():
        result = compute()
        output = result.output()
        advance("Drawing the report")
        report = result.save(out)
    announce(report, output.usage)


def _analyse(name: str, inputs: list[Path], out: Path, given: dict[str, Any]) -> None:
    from hardship.compute.memory import reuse_freed_memory

    reuse_freed_memory()
    options = analyses.declaration(name).options.parse(given)
    read = inputs_of(*inputs, *options.files())
    _publish(lambda: made_from(analyses.run(name, inputs, options), read), out)


def _score(inputs: list[Path], out: Path, given: dict[str, Any]) -> None:
    from hardship.compute.memory import return_freed_memory, reuse_freed_memory

    # A card is for the largest files, where memory runs out before patience does.
    (return_freed_memory if given.get("using") == "card" else reuse_freed_memory)()
    from hardship.models import load, model_file

    model, files = load(inputs[0]), inputs[1:]
    analysis = analyses.declaration(model.kind)
    wanted = analysis.score_inputs or tuple(analysis.inputs)
    if len(files) != len(wanted):
        raise InputError(
            f"A {model.kind} model is applied as: hardship score MODEL {' '.join(wanted).upper()}"
        )
    if inputs[0].resolve().is_relative_to(out.resolve() / "private") or inputs[0].resolve() == out.resolve():
        raise InputError(f"Scoring into {out} would replace the model and its report. Choose another --out.")

    def score() -> Any:
        scores = model.score(*files, **given)
        return made_from(scores, inputs_of(model_file(inputs[0]), scores))

    _publish(score, out)


def _score_options() -> dict[str, FieldInfo]:
    declared = {name: analyses.declaration(name).score_options for name in analyses.NAMES}
    return merged({f"a {name} model": own.model_fields for name, own in declared.items() if own})


def build_app(chosen: str) -> App:
    """All commands; or, if an analysis is `chosen`, only that one, as declaring the others takes time."""
    app = App(
        name="hardship",
        help="Household poverty analysis, from register files to a report that is safe to hand out.",
        version=__version__,
        help_format="plaintext",
        result_action="return_none",
    )
    for position, name in enumerate([chosen] if chosen in analyses.NAMES else analyses.NAMES):
        analysis = analyses.declaration(name)
        run = command(
            partial(_analyse, name), analysis.question, analysis.inputs, analysis.options.model_fields
        )
        app.command(run, name=name, group=QUESTIONS, sort_key=position)
    if chosen not in analyses.NAMES:
        _add_tools(app)
    return app


def _add_tools(app: App) -> None:
    inputs = {
        "model": "A saved model.json, or the output folder that holds one.",
        "file": "The new rows.",
        "edges": "The ties among them, for a take-up model.",
    }
    summary = "Apply a saved model to new rows, without refitting."
    score = command(_score, summary, inputs, _score_options(), out="scores", optional=("edges",))
    app.command(score, name="score", group=TOOLS)
    app.command(
        "hardship.cli.rules:rules",
        name="rules",
        group=TOOLS,
        help="Draft a deprivation rules file from data.",
    )
    summary = "Join a household file to a person file, or stack files, and save the result."
    app.command("hardship.cli.join:join", name="join", group=TOOLS, help=summary)
    app.command(studies.messages, name="messages", group=TOOLS)
    for name in ("run", "init", "demo"):
        app.command(getattr(studies, name), name=name, group=STUDIES)


def main(arguments: list[str] | None = None) -> None:
    # Imports, compiling and large tables make millions of lasting objects, which need no repeated search,
    # and none at the exit.
    gc.set_threshold(50_000, 40)
    atexit.register(gc.freeze)
    if arguments is None:
        arguments = sys.argv[1:]
        load_xgboost_alone()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        build_app(arguments[0] if arguments else "")(arguments, exit_on_error=False, print_error=False)
    except (InputError, CycloptsError) as error:
        hint = _LIST_HINT if isinstance(error, UnusedCliTokensError) else ""
        print(f"hardship: {error}{hint}", file=sys.stderr)
        sys.exit(2)
    except MemoryError:
        sys.exit("hardship: This machine ran out of memory. Earlier output is unchanged. Try --jobs 1.")
