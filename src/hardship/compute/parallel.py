"""A parallel map whose results do not depend on the number of workers."""

import zlib
from collections.abc import Callable
from typing import TypeVar

import joblib
import numpy as np

from hardship.compute.progress import advance

T = TypeVar("T")
Task = Callable[[int, np.random.Generator], T]

_MOST_CHUNKS = 64


def generator(seed: int, step: str, index: int = 0) -> np.random.Generator:
    """The random stream of one task of one named step."""
    return np.random.default_rng([seed, zlib.crc32(step.encode()), index])


def worker_count(jobs: int | None) -> int:
    return jobs or int(joblib.cpu_count())


def _run_chunk(task: Task[T], indices: range, seed: int, step: str) -> list[T]:
    return [task(index, generator(seed, step, index)) for index in indices]


def seeded_map(task: Task[T], count: int, *, step: str, seed: int, jobs: int | None) -> list[T]:
    """Return `task(i, generator(seed, step, i))` for each i below `count`.

    Tasks run on threads, so their time must be spent outside the GIL. A task must pickle (a
    `functools.partial` of a module's function does) and must not change what it shares with others.
    `step` also labels the progress bar.
    """
    size = max(1, -(-count // _MOST_CHUNKS))
    chunks = [range(start, min(start + size, count)) for start in range(0, count, size)]
    workers = min(worker_count(jobs), len(chunks))
    calls = (joblib.delayed(_run_chunk)(task, chunk, seed, step) for chunk in chunks)
    results: list[T] = []
    advance(step, 0, count)
    for finished in joblib.Parallel(max(workers, 1), backend="threading", return_as="generator")(calls):
        results += finished
        advance(step, len(results), count)
    return results
