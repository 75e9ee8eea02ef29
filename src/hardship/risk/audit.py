"""The groups by which a model's errors are compared."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hardship.risk.inputs import Keys
from hardship.tables import categories, typed

MOST_GROUPS = 500
_MOST_CODES = 25
UNKNOWN = "(unknown)"


@dataclass(frozen=True)
class Audit:
    name: str
    label: str
    codes: np.ndarray
    groups: list[str]


def _bands(values: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """About five bands of equal size, with round edges."""
    knots = np.unique(np.nanquantile(values, np.arange(5) / 5, method="lower"))
    if len(knots) == 1:
        return np.where(np.isnan(values), -1, values > knots[0]), ["the lowest value", "above it"]
    gap = np.diff(knots).min()
    step = 10 ** np.floor(np.log10(gap))
    step *= 5 if gap >= 5 * step else 1
    edges = np.unique((np.round(knots[1:] / step) * step).round(10))
    texts = [f"{edge:,.10g}" for edge in edges]
    labels = [f"under {texts[0]}", *(f"{a} to under {b}" for a, b in pairwise(texts)), f"{texts[-1]} or more"]
    return np.where(np.isnan(values), -1, np.digitize(values, edges)), labels


def read_audits(keys: Keys, patterns: tuple[str, ...], categorical: tuple[str, ...]) -> list[Audit]:
    """A number with many values, such as age, is cut into bands."""
    names: list[str] = []
    for pattern in patterns:
        owner = next((table for table in keys.tables if table.matching(pattern)), keys.tables[0])
        names += owner.match([pattern])
    audits = []
    for name in dict.fromkeys(names):
        table = keys.table(name)
        cells = typed(table, [name], strict=False).to_series()
        coded = name in table.value_labels or any(table.matching(pattern) for pattern in categorical)
        if cells.dtype.is_numeric() and cells.n_unique() > _MOST_CODES and not coded:
            codes, groups = _bands(cells.cast(float).to_numpy())
        else:
            found = categories(table, name, most=MOST_GROUPS)
            codes, groups = found.codes, found.labels
        audits.append(
            Audit(name, table.label(name), np.where(codes < 0, len(groups), codes), [*groups, UNKNOWN])
        )
    return audits
