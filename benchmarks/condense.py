"""Shorten the tables that the validity scripts print: rows that say the same become one, with their range.

A weak row is never merged. Every figure shown is one that a simulation printed.
"""

import re
from dataclasses import dataclass

HEADER = (
    "| the report gives | the data | runs | covers | false findings | power | note |\n"
    "|---|---|--:|--:|--:|--:|---|\n"
)
RUNS = 300
LEAST_COVER, MOST_FALSE, LEAST_POWER = 93, 6, 50
_FIGURE = re.compile(r"(?<![\w.])[-+]?\d[\d,]*(?:\.\d+)?(?:–\d+(?:\.\d+)?)?(?<!,)")


def _value(figure):
    return float(figure.rstrip("%").replace(",", ""))


def _ends(*cells):
    return sorted((end for cell in cells for end in cell.rstrip("%").split("–")), key=_value)


def _span(*cells):
    """From the least to the greatest of some figures and ranges."""
    if not cells[0]:
        return ""
    low, *_, high = _ends(*cells, *cells)
    between = " to " if low[0] in "+-" else "–"
    return (low if low == high else f"{low}{between}{high}") + "%" * cells[0].endswith("%")


@dataclass(frozen=True)
class Row:
    claims: tuple
    data: tuple
    runs: str
    covers: str
    false: str
    power: str
    note: str

    @property
    def covers_too_little(self):
        return bool(self.covers) and _value(_ends(self.covers)[0]) < LEAST_COVER

    @property
    def is_false_too_often(self):
        return bool(self.false) and _value(_ends(self.false)[-1]) > MOST_FALSE

    @property
    def kind(self):
        """Rows of one kind may merge. Beside a power, a note may give the planted effect, which stays."""
        has_little_power = bool(self.power) and _value(_ends(self.power)[0]) < LEAST_POWER
        if self.covers_too_little or self.is_false_too_often or has_little_power:
            return self
        note = self.note if self.power else _FIGURE.sub("#", self.note)
        return bool(self.covers), bool(self.false), bool(self.power), note


def _one(rows):
    def each(name):
        return [getattr(row, name) for row in rows]

    spans = (_span(*same) for same in zip(*map(_FIGURE.findall, each("note")), strict=True))
    return Row(
        *(tuple(dict.fromkeys(sum(each(name), ()))) for name in ("claims", "data")),
        *(_span(*each(name)) for name in ("runs", "covers", "false", "power")),
        _FIGURE.sub(lambda _: next(spans), rows[0].note),
    )


def _grouped(rows, first, then):
    """Merged where they share their `first` part, and then again where those share the other."""
    inner = {}
    for row in rows:
        inner.setdefault((getattr(row, first), row.kind), []).append(row)
    outer = {}
    for (_, kind), same in inner.items():
        outer.setdefault((getattr(_one(same), then), kind), []).extend(same)
    return [_one(same) for same in outer.values()]


def _read(lines):
    """The rows with their data as numbers from 1, and what each number stands for."""
    rows, numbers = [], {}
    for line in lines.splitlines():
        claim, data, *figures = (cell.strip() for cell in line[1:-1].split("|", 6))
        if data == "the same":
            number = rows[-1].data[0]
        else:
            # It need not follow the data that it refers to in the list, as it did in the table.
            own = {re.sub(r"^as \(\d+\)", "the same", text): n for text, n in numbers.items()}
            text = re.sub("^the same(?= with|,)", f"as ({rows[-1].data[0]})", data) if rows else data
            number = own.get(data) or numbers.setdefault(text, len(numbers) + 1)
        rows.append(Row((claim,), (number,), *figures))
    return rows, list(numbers)


def _written(rows, data):
    def bold(cell, is_weak):
        return f"**{cell}**" if is_weak else cell

    def numbered(row):
        numbers = sorted(row.data)
        is_run = len(numbers) == numbers[-1] - numbers[0] + 1 > 2
        return f"{numbers[0]}–{numbers[-1]}" if is_run else ", ".join(map(str, numbers))

    is_inline = [row.data for row in rows] == [(n + 1,) for n in range(len(data))]
    is_inline &= len(data) == 1 or not any(text.startswith("as (") for text in data)
    columns = {
        "the report gives": ["; ".join(row.claims) for row in rows],
        "data": data if is_inline else [numbered(row) * (len(data) > 1) for row in rows],
        "runs": [row.runs * (row.runs != str(RUNS)) for row in rows],
        "covers": [bold(row.covers, row.covers_too_little) for row in rows],
        "false": [bold(row.false, row.is_false_too_often) for row in rows],
        "power": [row.power for row in rows],
        "note": [row.note for row in rows],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    lines = [f"| {' | '.join(cells)} |" for cells in (columns, *zip(*columns.values(), strict=True))]
    lines.insert(1, "|" + "---|" * len(columns))
    listed = data if len(data) == 1 else [f"({n}) {text}" for n, text in enumerate(data, 1)]
    return f"Data: {'; '.join(listed)}.\n\n" * (not is_inline) + "\n".join(lines) + "\n"


def condensed(printed):
    def shortest(table):
        rows, data = _read(table[1])
        forms = (_grouped(rows, "claims", "data"), _grouped(rows, "data", "claims"))
        return min((_written(form, data) for form in forms), key=len)

    return re.sub(re.escape(HEADER) + r"((?:\|.*\n)+)", shortest, printed + "\n").rstrip()
