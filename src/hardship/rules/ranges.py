"""Ranges such as '60-75', '<18' and '80+', whether a rule lists them or a cell holds them."""

import math
import re

from hardship.tables.spelling import fold

# A mark before exactly three digits could separate thousands, so such a range is only ever a label.
_NUMBER = r"(-?(?:0[.,]\d+|\d+(?:[.,](?:\d{1,2}|\d{4,}))?))"
_UNIT = r"(?: ?(?:years?|yrs?|%))?"
_BETWEEN = re.compile(rf"{_NUMBER} ?(?:-|–|—|\.\.|to) ?{_NUMBER}{_UNIT}")
_OPEN = [
    (re.compile(form.replace("#", _NUMBER + _UNIT)), upward, strict)
    for form, upward, strict in (
        (r"(?:>=|≥|at least) ?#", True, False),
        (rf"# ?(?:\+|(?:or|and) (?:more|over|older|above)){_UNIT}", True, False),
        (r"(?:>|over|above|more than) ?#", True, True),
        (r"(?:<=|≤|at most|up to) ?#", False, False),
        (r"# (?:or|and) (?:less|fewer|under|younger|below)", False, False),
        (r"(?:<|under|below|less than) ?#", False, True),
    )
]


def as_number(text: str) -> float | None:
    """A code as a rules file spells it: with a decimal point and nothing else."""
    return float(text) if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text) else None


def as_range(text: str) -> tuple[float, float] | None:
    """The lowest and highest number that the text includes, or None if it is no range."""
    text = fold(text).replace("−", "-")
    if found := _BETWEEN.fullmatch(text):
        low, high = (float(end.replace(",", ".")) for end in found.groups())
        return (low, high) if low <= high else None
    for form, upward, strict in _OPEN:
        if found := form.fullmatch(text):
            end, far = float(found[1].replace(",", ".")), math.inf if upward else -math.inf
            end = math.nextafter(end, far) if strict else end
            return (end, far) if upward else (far, end)
    return None
