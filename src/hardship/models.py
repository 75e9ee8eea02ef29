"""Open a saved model of any analysis."""

import json
import os
from importlib import import_module
from pathlib import Path

from pydantic import ValidationError

from hardship import analyses
from hardship.analyses.model import SavedModel
from hardship.errors import InputError


def model_file(path: str | os.PathLike[str]) -> Path:
    given = Path(path).expanduser()
    for file in (given, given / "model.json", given / "private" / "model.json"):
        if file.is_file():
            return file
    if of_study := sorted(str(file.parent) for file in given.glob("private/*/model.json")):
        raise InputError(f"{given} holds a study. Name one of its models: {', '.join(of_study)}.")
    raise InputError(f"There is no model at {given}. Name a model.json under an output's private folder.")


def load(path: str | os.PathLike[str]) -> SavedModel:
    """Read a `model.json`, or the one in an output folder. Its `score(frame)` applies it to new rows."""
    file = model_file(path)
    try:
        stored = json.loads(file.read_bytes())
        kind, version = stored["kind"], stored["format"]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f"{file.name} is not a saved model, or it is cut off. Name a model.json.") from None
    if kind not in analyses.NAMES or analyses.declaration(kind).score_options is None:
        raise InputError(f"{file.name} holds a model of the unknown kind {kind!r}. Upgrade hardship.")
    model: type[SavedModel] = import_module(f"hardship.analyses.{kind}.model").Model
    try:
        while isinstance(version, int) and version in model.migrations:
            stored = model.migrations[version](stored) | {"format": version + 1}
            version += 1
    except (LookupError, TypeError, ValueError, AttributeError):
        raise InputError(f"{file.name} is damaged. Fit the model again.") from None
    if version != model.model_fields["format"].default:
        raise InputError(
            f"{file.name} has format {version!r}, which this release cannot read. Upgrade hardship."
        )
    try:
        return model.model_validate(stored)
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or "its contents"
        raise InputError(f"{file.name} is damaged at {where}: {fault['msg']}. Fit the model again.") from None
