"""The one way in which numba compiles a function."""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

F = TypeVar("F", bound=Callable[..., Any])

_FAILURES = (OSError, EOFError, pickle.UnpicklingError)


def _sources(function: Callable[..., Any], files: set[str]) -> set[str]:
    """`files`, with the function's own and those of all compiled code that it may call."""
    if (file := function.__code__.co_filename) not in files:
        files.add(file)
        for value in list(function.__globals__.values()):
            if type(value).__module__.startswith("numba.") and hasattr(value, "__wrapped__"):
                _sources(value.__wrapped__, files)
    return files


class _OptionalCache(FunctionCache):
    """A full disk or a damaged file costs the time to compile, and not the run."""

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        # numba looks only at a kernel's own file, and would keep an earlier release's code from the others.
        digests = (hashlib.sha256(Path(file).read_bytes()) for file in _sources(self._py_func, {__file__}))
        return super()._index_key(sig, codegen), frozenset(digest.hexdigest() for digest in digests)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(*_FAILURES):
            return super().load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except _FAILURES:
            # The index is written first, and might now point to the code of an earlier version.
            with suppress(OSError):
                Path(self._cache_file._index_path).unlink()


class _OwnCopies(JITCodeLibrary):
    """Machine code that calls only its own copies of other kernels.

    numba optimises a kernel anew inside each caller, which may reorder its sums, and then lets the copy that
    was loaded first serve all callers. Last digits would depend on what was cached and on what ran before.
    """

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage.name == "linkonce_odr" and function.name.startswith("_ZN8hardship"):
                function.linkage = "internal"
        super()._optimize_final_module()


class _Compiler(Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _OwnCopies(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


def _compile(function: F, **flags: Any) -> F:
    # No GIL, so that the threads of `seeded_map` run side by side.
    flags |= {"nogil": True, "error_model": "numpy"}
    compiled = numba.njit(pipeline_class=_Compiler, **flags)(function)
    # A locked-down server may have no writable cache folder: compile on every run.
    with suppress(RuntimeError):
        compiled._cache = _OptionalCache(function)
    return cast(F, compiled)


def kernel(function: F) -> F:
    """Compile with strict floating point."""
    return _compile(function)


def vector_kernel(function: F) -> F:
    """Compile so that sums may be reordered into SIMD lanes. NaN and infinity keep their meaning."""
    return _compile(function, fastmath={"reassoc", "contract", "arcp", "nsz"})


def bare_kernel(function: F) -> F:
    """Compile without counting references, which makes views and calls free. It cannot allocate arrays."""
    return _compile(function, _nrt=False)


def bare_vector_kernel(function: F) -> F:
    """Both of those."""
    return _compile(function, _nrt=False, fastmath={"reassoc", "contract", "arcp", "nsz"})


def inner_kernel(function: F) -> F:
    """A `bare_kernel` that only kernels call. It compiles sooner, and is cached as a part of its callers."""
    flags: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(F, numba.njit(error_model="numpy", **flags)(function))
