"""Finding the column of households, or of weights, that the user did not name.

Members of a household share its answers. Taken for separate households, they narrow every interval, pass the
disclosure rules on too few households, and let a model be tested on the housemates of those it learned from.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from hardship.sample.keys import nested
from hardship.tables import Table
from hardship.tables.spelling import fold

# Mean sizes: groups above the first may be clusters, and those above the second are.
_USUAL_SIZE, _MOST_MEAN_SIZE = 8, 15
_LEAST_MEAN_SIZE = 1.2
_LEAST_PAIRS = 20
# Rows share a column if they differ in it at most this often, relative to chance.
_SHARED = 0.2
_MOST_COMPARED = 60
_MOST_ROWS, _FURTHER_ROWS = 20_000, (80_000, 320_000)
# Rows with other answers than most have: fewer may all be members of some ten households.
_LEAST_UNUSUAL = 200
_WORD = r"(hh|hhld|hhold|hshld|house_?hold|hogar|huishouden|haushalt|famiglia|m[eé]nage|domic[ií]lio)"
_TAG = r"(id|no|nr|num|number|nummer|key|code|serial)"
_TAGGED = rf"{_WORD}s?_?{_TAG}|{_TAG}_?{_WORD}|(.*_)?hhid_?\d*|hid|[dh]b030|rx030|rb040|serialno|hv002"
_MEMBER = rf"(hh_?)?(member|pers(on)?|ind(iv(idual)?)?|line)_?{_TAG}?|pid|hvidx"
_WAVE = (
    r"(survey_?|s)?(year|yr|wave|round|period|quarter|month|visit|jaar|jahr|anno|ann[eé]e|a[nñ]o"
    r"|ronda|ola|trimestre|welle|vague)|t"
)
# Neighbours, and those in one weighting class, have much in common without being housemates.
_NO_HOUSEHOLD = (
    r".*(weight|wght|wgt|wt).{0,3}|wt.*|(zip|post(al)?|street|block|tract|village|cluster|psu|ea"
    r"|comm(une|unity)?|district|county|region|province|segment|h?v001|conglomerado|upm|grappe"
    rf"|school|interviewer)_?({_TAG}|name)?"
)
_WEIGHT = r"finalwt|hhwe?i?gh?t|pweight|db090|rb050|p?wgtp|perwt|hhwt|asecwth?|hv005|pondera|fexp|svywt|wtfa"
_ANY_WEIGHT = r"(?!(birth|body)_)(.*_)?(weight|wgt|wt)"
# The DHS's weights have six implied decimals.
_LEAST_DHS_WEIGHT = 100_000
_WEIGHT_LABEL = r"(sampl\w+|survey|design) weight|factor (de )?expansi[oó]n|ponderador|weegfactor"


def peek(table: Table, columns: Sequence[str]) -> Table:
    """Enough first rows to hold some hundred pairs of housemates, even if the file is shuffled."""
    rows = len(table) if isinstance(table.stored, pl.DataFrame) else 2 * table.expected_rows
    return table.select(columns).head(int(np.clip(15 * rows**0.5, 1_500, _MOST_ROWS)) if rows else 5_000)


def _values(cells: pl.Series) -> np.ndarray | None:
    """As numbers, with NaN for a blank; None for text."""
    numbers = (cells if cells.dtype.is_numeric() else cells.cast(pl.String)).cast(pl.Float64, strict=False)
    return numbers.to_numpy() if numbers.null_count() == cells.null_count() else None


def _codes(cells: pl.Series) -> np.ndarray:
    """From 1 in rising order, and 0 for a blank."""
    if (values := _values(cells)) is None:
        return cells.cast(pl.String).rank("dense").fill_null(0).to_numpy().astype(np.intp)
    return np.where(np.isnan(values), 0, np.unique(values, return_inverse=True)[1] + 1)


def _quartiles(cells: pl.Series) -> np.ndarray:
    """At most four values besides the blank, so that close amounts agree."""
    codes = _codes(cells)
    if codes.max(initial=0) > 4:
        counts = np.bincount(codes)[1:]
        codes = np.append(0, 1 + 4 * (counts.cumsum() - counts / 2) // counts.sum())[codes]
    return codes.astype(np.int8)


def _unusual_rows(table: Table, answers: Sequence[str]) -> int:
    patterns = nested(np.zeros(len(table), np.intp), *(_quartiles(table.cells[name]) for name in answers))
    return len(table) - int(np.bincount(patterns).max(initial=0))


def _named(pattern: str, column: str) -> bool:
    return re.fullmatch(pattern, re.sub(r"[ .-]", "_", fold(column))) is not None


def _is_weight(table: Table, column: str) -> bool:
    """Beside a height, `weight` is a body's. Outside the DHS, V005 is just the fifth question."""
    if _named("v005", column):
        values = _values(table.select([column]).cells[column])
        return values is not None and bool((values >= _LEAST_DHS_WEIGHT).any())
    return _named(_WEIGHT, column) or (_named(_ANY_WEIGHT, column) and not table.matching("*height*"))


def weight_columns(table: Table) -> list[str]:
    """Those whose name, or else whose label, says that they hold sampling weights."""
    named = [name for name in table.columns if _is_weight(table, name)]
    return named or [name for name, label in table.labels.items() if re.match(_WEIGHT_LABEL, fold(label))]


def names_no_household(column: str) -> bool:
    """Whether it is named like a cluster, a place or a weight."""
    return _named(_NO_HOUSEHOLD, column)


def wave_column(table: Table, key: Sequence[str]) -> str | None:
    """A column such as `year` that tells apart all rows of one key, which are then waves and not members."""
    for column in table.columns:
        if column not in key and _named(_WAVE, column):
            counted = table.select([*key, column]).collapse([*key, column])
            if counted.repeats is not None and counted.repeats.max() == 1:
                return column
    return None


def has_waves(table: Table) -> bool:
    """Whether a column such as `year` varies."""
    return any(
        _named(_WAVE, name) and table.select([name]).column(name).n_unique() > 1 for name in table.columns
    )


def _is_numbering(values: np.ndarray) -> bool:
    """Whole numbers that fill most of their range, where amounts leave gaps."""
    distinct = np.unique(values[~np.isnan(values)])
    return bool((distinct % 1 == 0).all() and np.mean(np.diff(distinct) == 1) > 0.8)


@dataclass(frozen=True)
class _Agreement:
    """Whether columns differ (pairs, columns) between rows of one group, and of neighbouring groups.

    Neighbours are the yardstick because a cause of the answers, such as income, makes them agree as well.
    """

    inside: np.ndarray
    outside: np.ndarray

    @classmethod
    def of(
        cls, group: np.ndarray, columns: np.ndarray, shuffled: np.ndarray, within: np.ndarray | None = None
    ) -> Self:
        # A value that many have, such as no income, is no household.
        rows = shuffled[((group >= 0) & (np.bincount(group + 1)[group + 1] <= 2 * _MOST_MEAN_SIZE))[shuffled]]
        rows = rows[np.argsort(group[rows], kind="stable")]
        inside, differ = np.diff(group[rows]) == 0, np.diff(columns[rows], axis=0) != 0
        outside = ~inside if within is None else ~inside & (np.diff(within[rows]) == 0)
        return cls(differ[inside], differ[outside])

    def _judged(self, inside: np.ndarray, outside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From counts of differences: whether they are enough to tell, and whether they show sharing."""
        by_chance = len(self.inside) * outside / max(len(self.outside), 1)
        is_enough = (outside >= 10) & (by_chance >= _LEAST_PAIRS)
        return is_enough, is_enough & (inside <= _SHARED * by_chance)

    @property
    def shared_columns(self) -> int:
        return int(self._judged(self.inside.sum(axis=0), self.outside.sum(axis=0))[1].sum())

    @property
    def is_shared(self) -> bool:
        """In the columns as a whole, or in half of them: the others may be put to each member."""
        is_enough, is_shared = self._judged(self.inside.sum(axis=0), self.outside.sum(axis=0))
        as_whole = self._judged(self.inside.any(axis=1).sum(), self.outside.any(axis=1).sum())[1]
        return bool(as_whole or 2 * is_shared.sum() >= max(is_enough.sum(), 1))

    @property
    def is_correlated(self) -> bool:
        """Whether rows of one group differ a fifth less, and by four standard errors."""
        if min(len(self.inside), len(self.outside)) < _LEAST_PAIRS:
            return False
        inside, outside = self.inside.sum(axis=1), self.outside.sum(axis=1)
        error = np.sqrt(inside.var() / len(inside) + outside.var() / len(outside))
        return bool(outside.mean() - inside.mean() > max(0.2 * outside.mean(), 4 * error))


@dataclass(frozen=True)
class _Candidate:
    column: str
    groups: int
    is_id: bool


class _Search:
    """The first rows of a table, in which each of the `others` is tried as the household."""

    def __init__(
        self,
        table: Table,
        others: Sequence[str],
        answers: Sequence[str],
        scope: Sequence[str],
        time: str | None,
    ):
        self.table, self.others, self.scope = table, others, scope
        self.clusters = [name for name in scope if name != time]
        self.answers = answers[:: len(answers) // _MOST_COMPARED + 1]
        self.head = peek(table, [*others, *self.answers, *scope])
        # A rare answer may also lie far down a file that is sorted by place.
        for rows in (_MOST_ROWS, *_FURTHER_ROWS) if self.answers else ():
            if _unusual_rows(self.head, self.answers) >= _LEAST_UNUSUAL:
                break
            self.head = table.select(self.head.columns).head(rows)
            if len(self.head) < rows:
                break
        self.rows = len(self.head)
        self.place = nested(np.zeros(self.rows, np.intp), *(_codes(self.head.cells[name]) for name in scope))

    def _coarse(self, columns: Sequence[str]) -> np.ndarray:
        return np.array([_quartiles(self.head.cells[name]) for name in columns]).reshape(-1, self.rows).T

    @cached_property
    def _compared(self) -> tuple[np.ndarray, np.ndarray | None]:
        """The answers, and the clusters within which to compare them, if any.

        Any part of a cluster agrees on what the whole shares, such as a poverty line for towns. Such answers
        are left out; if there are no others, only differences within a cluster count. Small clusters may
        themselves be the households.
        """
        values, size = self._coarse(self.answers), self.rows / (self.place.max() + 1)
        if not self.clusters or size <= _USUAL_SIZE:
            return values, None
        rows = self._shuffled[np.argsort(self.place[self._shuffled], kind="stable")]
        inside = (np.diff(values[rows], axis=0) != 0)[np.diff(self.place[rows]) == 0]
        varies = inside.mean(axis=0) > _SHARED * (np.diff(values[self._shuffled], axis=0) != 0).mean(axis=0)
        if varies.any():
            return values[:, varies], None
        return values, self.place if size > _MOST_MEAN_SIZE else None

    @property
    def _answers(self) -> np.ndarray:
        return self._compared[0]

    @cached_property
    def _background(self) -> tuple[np.ndarray, np.ndarray]:
        names = [name for name in self.others if _is_plain(self.head.cells[name])][:_MOST_COMPARED]
        return np.array(names), self._coarse(names)

    @cached_property
    def _shuffled(self) -> np.ndarray:
        return np.random.default_rng(0).permutation(self.rows)

    def _in_answers(self, group: np.ndarray) -> _Agreement:
        answers, within = self._compared
        return _Agreement.of(group, answers, self._shuffled, within)

    def _in_background(self, group: np.ndarray, column: str) -> _Agreement:
        names, values = self._background
        return _Agreement.of(group, values[:, names != column], self._shuffled)

    def _across_clusters(self, codes: np.ndarray) -> _Agreement:
        """Of rows that have the same code in different clusters."""
        cells = nested(codes, *(_codes(self.head.cells[name]) for name in self.clusters))
        rows = self._shuffled[np.sort(np.unique(cells[self._shuffled], return_index=True)[1])]
        rows = rows[codes[rows] > 0]
        by_code = rows[np.argsort(codes[rows], kind="stable")]
        inside, outside = (np.diff(self._answers[order], axis=0) != 0 for order in (by_code, rows))
        return _Agreement(inside[np.diff(codes[by_code]) == 0], outside)

    def judge(self, column: str) -> _Candidate | None:
        cells = self.head.cells[column]
        is_tagged, is_bare = _named(_TAGGED, column), _named(_WORD, column)
        values = cells.n_unique() if _is_plain(cells) else 0
        # Within clusters, numbers that start again have as many values as a cluster has households.
        can_be_small = values < self.rows <= values * (self.place.max() + 1) * _MOST_MEAN_SIZE
        if values < 3 or not (is_tagged or is_bare or (can_be_small and self.answers)):
            return None
        codes = _codes(cells)
        if not (known := codes > 0).any():
            return None
        group = np.full(self.rows, -1)
        group[known] = nested(self.place[known], codes[known])
        if is_tagged or is_bare:
            found = self._by_name(column, codes, group)
            if found and is_bare and found.groups == known.sum():
                # It may be an amount. An id comes back further down, in a file that is stacked by wave.
                return found if self._sizes(column).mean() > _LEAST_MEAN_SIZE else None
            return found
        return None if names_no_household(column) else self._by_answers(column, codes, group)

    def _by_name(self, column: str, codes: np.ndarray, group: np.ndarray) -> _Candidate | None:
        """The name may also be that of a household's size, or of its number within an unnamed cluster."""
        rows, found = int((group >= 0).sum()), _Candidate(column, int(group.max()) + 1, True)
        starts, is_small = _run_starts(group), rows <= _MOST_MEAN_SIZE * found.groups
        if len(starts) <= 1.05 * found.groups:
            return found if is_small else None
        # A number comes back further down. Is that the same household, as in a shuffled file or a panel?
        is_large, steps = codes.max() * _MOST_MEAN_SIZE >= rows, np.diff(codes[starts])
        is_rising = len(steps) >= 20 and np.mean(steps > 0) > 0.7
        if is_small and not is_rising:
            return found if is_large else self._by_answers(column, codes, group)
        if is_small:
            firsts = np.full(self.rows, -1)
            firsts[starts] = group[starts]
            if self._in_answers(firsts).is_correlated or wave_column(self.head, [*self.scope, column]):
                return found
        if is_rising and _LEAST_MEAN_SIZE < rows / len(starts) < _MOST_MEAN_SIZE:
            raise self.table.fault(
                column,
                "seems to number households that have several rows, and to start again in each cluster. "
                f"Name both, as in --household CLUSTER,{column}; or, if each row is a household, add "
                "--unit households.",
            )
        return None

    def _by_answers(self, column: str, codes: np.ndarray, group: np.ndarray) -> _Candidate | None:
        rows, groups = int((group >= 0).sum()), int(group.max()) + 1
        # What most rows have, such as no income from a farm, also makes small groups within the clusters.
        others = group[(group >= 0) & (2 * np.bincount(codes)[codes] <= rows)]
        if len(others) < len(np.unique(others)) + _LEAST_PAIRS:
            return None
        if not self.answers or rows > _MOST_MEAN_SIZE * groups:
            return None
        agreement = self._in_answers(group)
        if not ((is_shared := agreement.is_shared) or agreement.is_correlated):
            return None
        # The year of joining goes with the answers in every cluster. So do households' numbers where the poor
        # are listed first, but housemates then agree far more than strangers with the same number.
        across = self._across_clusters(codes)
        if across.is_correlated and not _Agreement(agreement.inside, across.inside).is_shared:
            return None
        numbers, is_large = _values(self.head.cells[column]), codes.max() * _MOST_MEAN_SIZE >= rows
        is_numbering = numbers is not None and _is_numbering(numbers)
        is_in_runs = len(_run_starts(group)) <= 1.05 * groups
        # A score or a label of the answers has one value for each pattern of them.
        pattern = nested(*self._answers.T)
        if (
            not (is_large and (is_numbering or is_in_runs))
            and nested(pattern, codes).max() < 1.05 * pattern.max()
        ):
            return None
        # Mere likeness counts only in what could be an id, and whose rows share another column.
        could_be_id = is_large and (numbers is None or not (numbers % 1 > 0).any())
        if not (is_shared or (could_be_id and self._in_background(group, column).shared_columns)):
            return None
        sizes = np.bincount(group[group >= 0]) if is_in_runs else self._sizes(column)
        is_code = is_numbering or numbers is None
        if sizes.mean() > (_MOST_MEAN_SIZE if is_shared and (is_code or is_in_runs) else _USUAL_SIZE):
            return None
        # Amounts also tie by chance, or are heaped. In a file of persons most rows have a housemate.
        if (
            not (is_shared and is_numbering)
            and sizes[(sizes > 1) & (sizes <= _MOST_MEAN_SIZE)].sum() < sizes.sum() / 2
        ):
            return None
        # A single answer may also follow from a year, with a different last year in each cluster.
        is_sure = is_shared and is_code and not (across.is_correlated and self._answers.shape[1] == 1)
        if self.clusters and self._in_answers(self.place).is_shared:
            # Then any column parts a cluster into rows that agree. The cluster may itself be the household.
            return _Candidate(self.clusters[-1], groups, False)
        return _Candidate(column, groups, is_sure and sizes.mean() <= _USUAL_SIZE)

    def joins_alike(self, column: str) -> bool:
        group = nested(self.place, _codes(self.head.cells[column]))
        return self._in_answers(group).is_correlated or self._in_background(group, column).shared_columns > 0

    def _sizes(self, column: str) -> np.ndarray:
        """Of the groups in the whole file: the first rows of a shuffled one hold only a few of each."""
        counted = self.table.select([*self.scope, column]).collapse([*self.scope, column])
        assert counted.repeats is not None
        return counted.repeats[counted.cells[column].is_not_null().to_numpy()]


def _is_plain(cells: pl.Series) -> bool:
    return not (cells.dtype.is_nested() or cells.dtype == pl.Object)


def _run_starts(group: np.ndarray) -> np.ndarray:
    """The first row of each run of rows in one group."""
    return np.flatnonzero((np.diff(group, prepend=-1) != 0) & (group >= 0))


def find_households(
    table: Table, answers: Sequence[str], scope: Sequence[str], time: str | None = None
) -> tuple[str, ...]:
    """The columns that evidently number the households, within the `scope` of periods and clusters.

    Such a column puts the rows into many small groups, and either those share their `answers` or its name
    says what it is. Evidence of households without a sure id is an error that names the option.
    """
    # A column whose codes have labels holds answers, however many.
    barred = {*answers, *scope, *table.key_columns}
    others = [
        name for name in table.columns if name not in barred and len(table.value_labels.get(name, ())) < 3
    ]
    if not others:
        return ()
    found = list(
        filter(None, map(_Search(table, sorted(others), sorted(answers), scope, time).judge, others))
    )
    if ids := [candidate for candidate in found if candidate.is_id]:
        finest = max(candidate.groups for candidate in ids)
        columns = sorted(candidate.column for candidate in ids if candidate.groups == finest)
        is_named = any(_named(f"{_TAGGED}|{_WORD}", column) for column in columns)
        # What members share, such as the head's age, can pass for the id while a finer one is in doubt.
        if is_named or all(candidate.groups <= finest for candidate in found):
            return tuple(columns)
    if found:
        raise table.fault(
            max(found, key=lambda candidate: (candidate.groups, candidate.column)).column,
            "has equal values in rows that are also alike in their answers, as the members of a household "
            "are. Name the households with --household (this column will do, if the file has no id). If each "
            "row is a household, add --unit households, and name any clusters with --psu. If each is a "
            "person from another household, give their id as --household, with --unit persons.",
        )
    return ()


def households_as_psu(
    table: Table, psu: Sequence[str], scope: Sequence[str], time: str | None
) -> tuple[str, ...]:
    """The PSU, if it is named like a household. Its other members or waves may lie beyond the first rows."""
    if not psu or not any(_named(pattern, psu[-1]) for pattern in (_TAGGED, _WORD)):
        return ()
    search = _Search(table, psu[-1:], (), [name for name in scope if name != psu[-1]], time)
    return tuple(psu) if search.judge(psu[-1]) else ()


def households_in_id(
    table: Table, ids: Sequence[str], answers: Sequence[str], scope: Sequence[str], time: str | None
) -> tuple[str, ...]:
    """Of an id such as HOUSEHOLD,MEMBER, the columns beside the member's, if they evidently name households.

    The member's is the last, unless that is named like a household: CLUSTER,HOUSEHOLD has none.
    """
    home = [name for name in ids if name != time]
    if len(home) < 2:
        return ()
    is_reversed = _named(f"{_TAGGED}|{_WORD}", home[-1])
    member = next((name for name in home if _named(_MEMBER, name)), "") if is_reversed else home[-1]
    home = [name for name in home if name != member]
    if not (member and home) or home[-1] in scope:
        return ()
    others = sorted(set(table.columns) - {*answers, *scope, *table.key_columns})
    within = list(dict.fromkeys([*scope, *home[:-1]]))
    search = _Search(table, [home[-1], *others], sorted(answers), within, time)
    if not ((found := search.judge(home[-1])) and found.is_id):
        return ()
    # The household's name is not enough: in HOUSEHOLD,REGION equal numbers are strangers.
    return tuple(home) if _named(_MEMBER, member) or search.joins_alike(home[-1]) else ()
