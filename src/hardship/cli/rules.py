"""`hardship rules`: draft a rules file from data, copy a preset, or try rules on a file."""

from pathlib import Path
from typing import Any, Literal

from hardship.cli.parameters import command
from hardship.editable import create
from hardship.errors import InputError
from hardship.options import ItemOptions, OptionalKey, ReadOptions


class DraftOptions(ReadOptions, ItemOptions):
    id: OptionalKey = None
    """Column that identifies a row, to leave out."""
    preset: Literal["eurostat9", "eurostat13"] | None = None
    """Write this preset instead, to be adapted. It needs no FILE."""
    check: str | None = None
    """Instead of drafting, apply this rules file or preset to FILE and print what each indicator finds."""


def _write(text: str, out: Path) -> None:

    create(out, text.encode())
    print(f"Wrote {out}. Edit it, then pass it to an analysis with --rules.")


def _check(file: Path, options: DraftOptions) -> None:
    from hardship.rules.apply import apply_rules
    from hardship.tables import as_table

    found = apply_rules(as_table(file, options), options.check, options.items, options.exclude)
    width = max(len(name) for name in ["indicator", *found.names])
    print(f"The rules cover every value. Unweighted:\n{'indicator':<{width}}  mean degree  missing")
    for name in found.names:
        degrees = found.table.cells.get_column(name)
        mean = "–" if degrees.null_count() == len(degrees) else f"{degrees.to_frame().mean().item():.2f}"
        print(f"{name:<{width}}  {mean:>11}  {degrees.null_count() / len(degrees):>7.0%}")


def _rules(inputs: list[Path], out: Path, given: dict[str, Any]) -> None:
    from hardship.rules.draft import draft_rules
    from hardship.rules.model import preset_text
    from hardship.tables import as_table

    options = DraftOptions.parse(given)
    if options.preset and (inputs or options.check):
        raise InputError(
            f"--preset takes no FILE. To try it on one: hardship rules FILE --check {options.preset}"
        )
    if options.preset:
        _write(preset_text(options.preset), out)
    elif not inputs:
        raise InputError("Name the data to draft rules from: hardship rules FILE")
    elif options.check:
        _check(inputs[0], options)
    else:
        table = as_table(inputs[0], options)
        _write(draft_rules(table, table.choose(options.items, options.exclude)), out)


rules = command(
    _rules,
    "",  # The summary is given where the command is registered.
    {"file": "The table of raw answers."},
    DraftOptions.model_fields,
    out="rules.toml",
    out_help="The rules file to write.",
    optional=("file",),
)
