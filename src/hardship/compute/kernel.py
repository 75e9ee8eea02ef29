"""The one way in which numba compiles a function."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def _compile(function: F, **flags: Any) -> F:
    # No GIL, so that the threads of `seeded_map` run side by side.
    flags |= {"nogil": True, "error_model": "numpy"}
    try:
        return cast(F, numba.njit(cache=True, **flags)(function))
    except RuntimeError:
        # A locked-down server may have no writable cache folder: compile on every run.
        return cast(F, numba.njit(**flags)(function))


def kernel(function: F) -> F:
    """Compile with strict floating point."""
    return _compile(function)


def vector_kernel(function: F) -> F:
    """Compile so that sums may be reordered into SIMD lanes. NaN and infinity keep their meaning."""
    return _compile(function, fastmath={"reassoc", "contract", "arcp", "nsz"})
