"""How closely a reader can bound each cell, since none is below 0: the shuttle algorithm (Buzzigoli and
Giusti 1999).

If two withheld districts must add up to 4, neither can be derived, but both are known to be at most 4.
"""

from dataclasses import dataclass

import numpy as np

Entries = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Of each term of some equations: the equation, the cell and its factor."""

_MOST_PASSES = 30


@dataclass(frozen=True)
class Bounds:
    fall: np.ndarray
    """Per cell, how far under its true value it could be."""
    rise: np.ndarray
    """How far over it; infinite if nothing limits it."""
    limited_by: np.ndarray
    """The equation that sets `rise`, or −1."""


def shuttle(equations: Entries, values: np.ndarray, known: np.ndarray) -> Bounds:
    """Pass limits back and forth along each equation, whose total cannot change, until none tightens."""
    fall, rise = np.where(known, 0, values), np.where(known, 0, np.inf)
    limited_by = np.full(len(values), -1)
    open_ = ~known[equations[1]]
    row, cell, factor = (part[open_] for part in equations)
    size, adds = np.abs(factor), factor > 0

    def from_the_others(room: np.ndarray) -> np.ndarray:
        endless, finite = np.isinf(room), np.where(np.isinf(room), 0, room)
        rest = np.maximum(np.bincount(row, finite)[row] - finite, 0)
        return np.where(np.bincount(row, endless)[row] - endless > 0, np.inf, rest / size)

    for _ in range(_MOST_PASSES if len(row) else 0):
        # A term can grow by as much as the other terms of its equation can shrink, and the reverse.
        grow = from_the_others(size * np.where(adds, fall[cell], rise[cell]))
        shrink = from_the_others(size * np.where(adds, rise[cell], fall[cell]))
        up, down = np.where(adds, grow, shrink), np.where(adds, shrink, grow)
        higher, lower = up < rise[cell] * (1 - 1e-9), down < fall[cell] * (1 - 1e-9)
        if not (higher.any() or lower.any()):
            break
        np.minimum.at(rise, cell[higher], up[higher])
        np.minimum.at(fall, cell[lower], down[lower])
        setting = higher & (up == rise[cell])
        limited_by[cell[setting]] = row[setting]
    return Bounds(fall, rise, limited_by)
