"""A follow-up question is blank where it does not apply. Filled in like a refusal, it invents hardship."""

import re
from collections.abc import Sequence

import numpy as np

from hardship.compute.patterns import collapse
from hardship.errors import InputError, listing
from hardship.rules.apply import surveys
from hardship.rules.items import without_keys
from hardship.rules.model import Rules
from hardship.sample.sample import Sample
from hardship.tables import Table
from hardship.tables.categories import distinct
from hardship.tables.spelling import code_option, fold
from hardship.tables.yes_no import blank_answer, empty_cells

_MOST_ROWS, _LEAST_BLANKS, _MOST_NAMED = 20_000, 20, 60
_SOME, _MANY_TOGETHER, _MANY, _MOST = 0.02, 0.2, 1 / 3, 0.5
_STRAY, _MATERIAL = 0.02, 0.01
# Groups that may have had a questionnaire of their own, as owners and tenants have not.
_SURVEY = r"c(ou)?ntry|countries|pa[ií]s|pays|paese|land$|^nation$|^iso|^geo$|b020|year|wave|round|survey"


def _surveys(table: Table, period: np.ndarray, rules: Rules | None) -> np.ndarray:
    """Per row, a code for its period and country. What one of those never asked is no follow-up."""
    keys = [c for c in table.columns if c in table.key_columns and re.search(_SURVEY, fold(c))]
    codes = [period, *(distinct(table.cells.get_column(key))[1] for key in keys)]
    codes += [surveys(table, rules)] if rules else []
    return collapse(np.column_stack(codes).astype(np.intp))[1]


def _unexplained(table: Table, name: str, rules: Rules | None) -> np.ndarray:
    """The rows in which an item has an empty cell, and nobody has said what that means."""
    columns = [name]
    if rules:
        rule = rules.indicators[name]
        is_said = rule.blank is not None or rule.flags or rule.personal
        columns = [] if is_said else [c for forms in rule.forms(name) for c, _ in forms if table.has(c)]
    empty = [empty_cells(table, c) for c in map(table.find, columns) if blank_answer(table, c) != -1]
    return np.any([np.zeros(len(table), bool), *empty], axis=0)


def _skipped(degrees: np.ndarray, blank: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """Which items seem to be skipped by design, if that changes their rates by a point or more in all.

    Non-response touches every item somewhat, and no answer rules another out. So an item is suspect if it is
    mostly blank, or blank far more often than another, or whenever another has one of its two answers.
    Fewer blanks suffice where several items have them in the same rows.
    """
    known = degrees >= 0
    share = blank.sum(axis=0) / np.maximum(asked.sum(axis=0), 1)
    usual = ((asked & ~known).sum(axis=0) / np.maximum(asked.sum(axis=0), 1))[known.any(axis=0)].min()
    gates = np.hstack([degrees == 0, degrees == 1]).astype(np.float32)
    skipped, answered = blank.T @ gates, known.T @ gates
    is_gate = (skipped >= _LEAST_BLANKS) & (answered <= _STRAY * skipped)
    after_no, after_yes = (half.any(axis=1) for half in np.hsplit(is_gate, 2))
    both = blank.T @ blank.astype(np.float32)
    in_block = (both >= (1 - _STRAY) * np.maximum.outer(both.diagonal(), both.diagonal())).sum(axis=1) > 1
    many = np.maximum(np.where(in_block, _MANY_TOGETHER, _MANY), 4 * usual)
    suspect = after_no | after_yes | (share > np.minimum(many, _MOST))
    suspect &= blank.sum(axis=0) >= _LEAST_BLANKS
    rate = (degrees > 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    # Who has no toilet is not asked whether it is shared, and there a blank may stand for yes.
    moved = share * np.where(after_yes, np.maximum(rate, 1 - rate), rate)
    return suspect & (moved[suspect].sum() >= _MATERIAL)


def follow_ups(
    table: Table,
    names: Sequence[str],
    degrees: np.ndarray,
    counts: np.ndarray,
    period: np.ndarray,
    rules: Rules | None,
) -> dict[str, float]:
    """The items whose blanks may mean "does not apply", each with its share of blanks, emptiest first.

    `degrees` (rows, items) is negative or NaN at a gap, and `table` is as it was before any `rules`.
    """
    ends = counts.cumsum()
    size = int(min(counts.sum(), _MOST_ROWS))
    if not size:
        return {}
    rows = np.searchsorted(ends, (np.arange(size) + 0.5) * ends[-1] / size)
    rows = rows[(degrees[rows] >= 0).any(axis=1)]
    degrees = degrees[rows]
    known = degrees >= 0
    gapped = np.flatnonzero((~known).sum(axis=0) >= max(_LEAST_BLANKS, _SOME * len(rows)))
    if not len(gapped):
        return {}
    few = table.take(rows)
    survey, few = _surveys(few, period[rows], rules), without_keys(few)
    asked, blank = np.ones_like(known), np.zeros_like(known)
    for j in gapped.tolist():
        asked[:, j] = (np.bincount(survey, known[:, j]) > 0)[survey]
        blank[:, j] = asked[:, j] & ~known[:, j] & _unexplained(few, names[j], rules)
    share = blank.sum(axis=0) / np.maximum(asked.sum(axis=0), 1)
    skipped = np.flatnonzero(_skipped(degrees, blank, asked)).tolist()
    found = sorted(skipped, key=lambda j: (-share[j], names[j]))
    return {names[j]: float(share[j]) for j in found}


def check_blanks(
    table: Table,
    names: Sequence[str],
    degrees: np.ndarray,
    counts: np.ndarray,
    period: np.ndarray,
    rules: Rules | None,
) -> None:
    """Refuse `follow_ups`, until the user says what their blanks mean."""
    if not (found := follow_ups(table, names, degrees, counts, period, rules)):
        return
    no = "add --no blank (--yes blank if that is the hardship)"
    unknown = (
        f"add --missing blank. Each can name a column, as in --no {code_option(next(iter(found)), 'blank')}"
    )
    if rules:
        no, unknown = "set blank = 0 in its rule (1 if that is the hardship)", 'set blank = "missing"'
    elif any(((own > 0) & (own != 1)).any() for own in (degrees[:, names.index(name)] for name in found)):
        no += ", or fill in the blanks of a scale"
    raise InputError(
        f"{table.source} has items that are blank in up to {max(found.values()):.0%} of the rows, as "
        f"follow-up questions are: {listing(found, _MOST_NAMED)}. The results depend on what a blank means. "
        f"If the question did not apply, {no}. If the answer is unknown, {unknown}."
    )


def check_sample_blanks(
    sample: Sample, names: Sequence[str], degrees: np.ndarray, rules: Rules | None
) -> None:
    check_blanks(sample.table, names, degrees, sample.design.units, sample.period, rules)
