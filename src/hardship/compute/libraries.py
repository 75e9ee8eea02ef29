"""Libraries that need more than a plain import."""

import sys
import threading
from typing import Any

from hardship.errors import InputError

_importing = threading.local()


class _WithoutScikitLearn:
    """An import hook under which the thread that is loading XGBoost finds no scikit-learn."""

    @staticmethod
    def find_spec(name: str, *_: Any) -> None:
        if name == "sklearn" and getattr(_importing, "xgboost", False):
            raise ModuleNotFoundError(name)


def load_xgboost_alone() -> None:
    """From now on, load XGBoost without its optional scikit-learn wrappers, which take 0.6 s to import.

    Only for a process of our own: in a user's, `XGBClassifier` would stop working.
    """
    sys.meta_path.insert(0, _WithoutScikitLearn())


def load_xgboost() -> Any:
    """The module. Its wheel for macOS leaves out the OpenMP library that it is linked to."""
    _importing.xgboost = True
    try:
        import xgboost
    except ValueError as error:
        if "libomp" not in str(error):
            raise
        raise InputError(
            "XGBoost, which fits the boosted trees, needs OpenMP on macOS. Run `brew install libomp`."
        ) from None
    finally:
        _importing.xgboost = False
    return xgboost
