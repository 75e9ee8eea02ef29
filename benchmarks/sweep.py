"""Every analysis on inputs of many shapes, at a tenth of the usual size, the usual size and ten times it.

`python -m benchmarks.sweep dynamics countries` runs one analysis or shape alone.
"""

import contextlib
import importlib
import sys
import tempfile
import tomllib
from functools import partial
from pathlib import Path

import numpy as np
import tomli_w

import hardship
from benchmarks import harness
from hardship import analyses
from hardship.options import flag


def shapes_of(name):
    """By name, each shape's usual number of rows and what makes its input."""
    return importlib.import_module(f"benchmarks.shapes.{name}").SHAPES


def typed(key, value):
    if isinstance(value, bool):
        return flag(key if value else f"no_{key}")
    return f"{flag(key)}={','.join(map(str, value)) if isinstance(value, list) else value}"


@contextlib.contextmanager
def interfaces(name, make, rows):
    """In a folder that holds the input: the function's call, the command's arguments, and a study file."""
    example, analysis = make(rows, np.random.default_rng(rows)), analyses.declaration(name)
    study = tomli_w.dumps({"out": "study", name: example.options})
    options = tomllib.loads(study)[name]
    inputs = [options.pop(key) for key in analysis.inputs]
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for file, content in (example.files | {"study.toml": study}).items():
            if isinstance(content, str):
                Path(file).write_text(content, "utf-8")
            else:
                content.write_csv(file)
        function = partial(getattr(hardship, analysis.function), *inputs, **options)
        yield function, [name, *inputs, *map(typed, options, options.values())], "study.toml"


def row(name, shape):
    usual, make = shapes_of(name)[shape]
    with interfaces(name, make, round(usual / 10)) as (function, arguments, _):
        # The smallest size compiles what the others find ready.
        function()
        small = min(harness.hardship(*arguments)[0] for _ in range(2))
    with interfaces(name, make, usual) as (function, arguments, study):
        times = [harness.seconds(function, 1, False), harness.hardship(*arguments)[0]]
        times += [harness.hardship("run", study)[0], small]
    with interfaces(name, make, usual * 10) as (_, arguments, _):
        large, memory, _ = harness.hardship(*arguments)
    cells = " | ".join(map(harness.duration, [*times, large]))
    print(f"| {name} | {shape} | {usual:,} | {cells}, {memory:.1f} GB |", flush=True)


def main(chosen):
    print(
        "From CSV files of each shape's usual size, with compiled kernels. The function estimates the model; "
        "the command and the study file run the whole analysis and report. A number in a shape's name is "
        "its replicates, where those are fewer than the default 3,500.\n"
    )
    print("| analysis | shape | rows | function | command | study file | command, rows ÷ 10 | rows × 10 |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for name in [name for name in analyses.NAMES if name in chosen] or analyses.NAMES:
        for shape in [shape for shape in shapes_of(name) if shape in chosen] or shapes_of(name):
            row(name, shape)


if __name__ == "__main__":
    main(sys.argv[1:])
