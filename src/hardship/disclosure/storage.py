"""Declarations as files under private/, for a study's cache and for checking a later release. Never
pickled."""

import io
import json
import zipfile
from collections.abc import Mapping

import numpy as np
import polars as pl

from hardship.disclosure.figures import Declaration
from hardship.disclosure.rows import Population

FORMAT = 1


def _compact(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "i" and values.size:
        return values.astype(np.result_type(np.int8, np.min_scalar_type(-int(np.abs(values).max()) - 1)))
    return values


def to_bytes(declarations: Mapping[str, Declaration]) -> bytes:
    """By analysis. The same declarations give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        count = 0

        def stored(value: object) -> object:
            nonlocal count
            if isinstance(value, list | tuple):
                return [stored(item) for item in value]
            if not isinstance(value, np.ndarray | pl.DataFrame):
                return value
            count += 1
            name = f"{count}.npy" if isinstance(value, np.ndarray) else f"{count}.parquet"
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as file:
                if isinstance(value, np.ndarray):
                    np.save(file, _compact(value), allow_pickle=False)
                else:
                    value.write_parquet(table := io.BytesIO())
                    file.write(table.getvalue())
            return {"file": name}

        index = {
            name: [
                stored(declared.figures),
                stored(declared.cells),
                [stored(list(rows)) for rows in declared.populations],
            ]
            for name, declared in declarations.items()
        }
        archive.writestr(zipfile.ZipInfo("index.json"), json.dumps({"format": FORMAT, "analyses": index}))
    return buffer.getvalue()


def from_bytes(content: bytes) -> dict[str, Declaration]:
    """Raises ValueError if the file is damaged, or of a later format."""

    def loaded(value):  # type: ignore[no-untyped-def]
        if isinstance(value, list):
            return [loaded(item) for item in value]
        if not isinstance(value, dict):
            return value
        file = io.BytesIO(archive.read(value["file"]))
        if value["file"].endswith(".parquet"):
            return pl.read_parquet(file)
        array = np.load(file, allow_pickle=False)
        return array.astype(np.intp) if array.dtype.kind == "i" else array

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            index = json.loads(archive.read("index.json"))
            if index["format"] != FORMAT:
                raise ValueError("another format")
            return {
                name: Declaration(
                    [Population(*loaded(rows)) for rows in populations], loaded(figures), loaded(cells)
                )
                for name, (figures, cells, populations) in index["analyses"].items()
            }
    except (zipfile.BadZipFile, KeyError, TypeError) as error:
        raise ValueError("damaged") from error
