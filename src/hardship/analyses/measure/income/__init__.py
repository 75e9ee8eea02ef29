"""Income poverty and inequality."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if not TYPE_CHECKING:
    # Stands in for the module until a kernel is called, so that counting measures do not wait for numba.
    kernels = ModuleType(f"{__name__}.kernels")
    kernels.__getattr__ = lambda name: getattr(import_module(f"{__name__}.kernels"), name)
