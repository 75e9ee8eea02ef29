"""Which columns are features, and why the others are not."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from hardship.analyses.risk.learners.terms import SHORT_SCALE
from hardship.analyses.risk.learners.training import LEAST_ROWS
from hardship.analyses.risk.options import RiskOptions
from hardship.errors import InputError, check_limit, listing
from hardship.learning.encoding import without_rare
from hardship.learning.features import Feature, read_features
from hardship.options import KEY, ReadOptions
from hardship.sample import Sample
from hardship.sample.keys import row_keys, with_keys
from hardship.sample.recognition import weight_columns
from hardship.tables import Table, as_table
from hardship.tables.spelling import fold

USED, NOT_CHOSEN, ID_LIKE = "feature", "not chosen", "looks like an id"
KEY_ROLES = {
    **dict.fromkeys(("id", "household", "group", "time"), "identifies a row"),
    **dict.fromkeys(("weight", "count", "size", "equivalence", "strata", "psu"), "describes the sample"),
    **dict.fromkeys(("replicate_weights", "fpc"), "describes the sample"),
    **dict.fromkeys(("folds", "holdout"), "marks the rows to test on"),
    "audit": "kept to check fairness",
}
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
MOST_CELLS = 2_000_000_000
_ID_NAME = re.compile(r"(?i:(^|[\W_])((hh?|p|case)?id|nr|key|seqn|unnamed)($|[\W_\d]))|[a-z]I[Dd]$")


@dataclass(frozen=True)
class Columns:
    features: list[Feature]
    """In the order of their names, so that the file's order of columns plays no part. A number has
    `values` and `labels` too, if its common values have words."""
    values: np.ndarray
    """Float32 (features, rows)."""
    chosen: np.ndarray
    """The positions of the features that the expert's lists leave."""
    roles: dict[str, str]
    """Per column of the file, `USED` or the reason why not."""
    shown: dict[int, dict[float, str]]
    """Per feature whose values are codes, the words for those that enough households give to be named."""

    @property
    def categorical(self) -> np.ndarray:
        return np.array([feature.kind == "category" for feature in self.features])


def _expert_lists(options: RiskOptions) -> dict[str, list[str]]:
    lists = {"keep": list(options.keep), "drop": list(options.drop)}
    if options.expert is not None:
        table = as_table(options.expert, ReadOptions())
        if len(table.columns) < 2:
            raise InputError(f"{table.source} needs two columns: each feature's name, then keep or drop.")
        for name, action in zip(*table.cleaned(table.columns[:2]), strict=True):
            if name is not None and action is not None:
                if fold(action) not in lists:
                    raise table.fault(table.columns[1], f"has {action!r} for {name!r}. Write keep or drop.")
                lists[fold(action)].append(str(name))
    return lists


def _unusable(feature: Feature, seen: np.ndarray, rows: int, has_id: bool) -> str | None:
    if not len(seen):
        return "empty"
    if seen.min() == seen.max():
        # A box that is either ticked or left blank does tell rows apart.
        return "constant" if min(len(seen), rows - len(seen)) < LEAST_ROWS else None
    if feature.kind == "category":
        return None if np.bincount(seen.astype(np.intp)).max() >= LEAST_ROWS else "text that hardly repeats"
    if feature.kind == "number" and len(seen) == rows and (seen == np.round(seen)).all():
        named = _ID_NAME.search(feature.name)
        counts_up = not has_id and seen.max() - seen.min() == len(seen) - 1
        # Single precision merges neighbouring ids above 2**24.
        if (named or counts_up) and (len(np.unique(seen)) == len(seen) or (named and seen.min() > 2**24)):
            return ID_LIKE
    return None


def answer_codes(feature: Feature) -> np.ndarray:
    """The value that each of a feature's labels stands for."""
    return np.array(range(len(feature.values)) if feature.kind == "category" else feature.values, np.float32)


def _worded(feature: Feature, seen: np.ndarray, labels: Mapping[str, str]) -> tuple[Feature, bool]:
    """A number with the words for its common values, and whether all its values have one."""
    if feature.kind == "date" or not (labels or ((seen == 0) | (seen == 1)).all()):
        return feature, False
    words = {
        code: text for code, text in (labels or {"0": "no", "1": "yes"}).items() if _NUMBER.fullmatch(code)
    }
    rows = {code: int((seen == np.float32(code)).sum()) for code in words}
    common = [code for code in words if rows[code] >= LEAST_ROWS]
    worded = replace(feature, values=common, labels=[words[code] for code in common])
    return worded, sum(rows.values()) == len(seen)


def with_gaps(x: np.ndarray) -> np.ndarray:
    """One column (rows, 1), in which a gap is a value like any other."""
    return np.nan_to_num(x, nan=float(np.finfo(np.float32).min)).astype(float)[:, None]


def _shown(
    feature: Feature, cells: np.ndarray, households: np.ndarray | None, least: int
) -> dict[float, str]:
    if households is not None:
        cells = pl.DataFrame({"code": cells, "household": households}).unique()["code"].to_numpy()
    codes, counts = np.unique(cells, return_counts=True)
    enough = set(codes[counts >= least].tolist())
    pairs = zip(answer_codes(feature).tolist(), feature.labels, strict=True)
    return {code: label for code, label in pairs if code in enough}


@dataclass(frozen=True)
class Choice:
    """What the options say of a file's columns, before any is read."""

    roles: dict[str, str]
    """Per column of the file; `USED` for a candidate."""
    categorical: list[str]
    keep: set[str]
    drop: set[str]

    @property
    def candidates(self) -> list[str]:
        names = (name for name, role in self.roles.items() if role == USED)
        return sorted(names, key=lambda name: (fold(name), name))


def choose_columns(table: Table, options: RiskOptions, barred: dict[str, str]) -> Choice:
    offered = set(table.choose(options.items, options.exclude))
    roles = {name: USED if name in offered else NOT_CHOSEN for name in table.columns}
    for option in options.marked(KEY):
        given = getattr(table.options, option) or ()
        for pattern in [given] if isinstance(given, str) else given:
            roles |= dict.fromkeys(table.key_columns.intersection(table.matching(pattern)), KEY_ROLES[option])
    for series in table.replicate_series.values():
        roles |= dict.fromkeys(series, KEY_ROLES["replicate_weights"])
    if options.size and table.has(options.size):
        # A household's size says much about its means, and the ranking needs it in any case.
        size, barring = table.find(options.size), (*options.exclude, *options.audit)
        is_barred = any(size in table.matching(pattern) for pattern in barring)
        if not is_barred and (not options.items or size in table.match(options.items)):
            roles[size] = USED
    roles |= {name: why for name, why in barred.items() if name in roles}
    keep, drop = (set(table.match(patterns)) for patterns in _expert_lists(options).values())
    return Choice(
        roles, [name for name in table.match(options.categorical) if roles[name] == USED], keep, drop
    )


def _numbers_households(feature: Feature, cells: np.ndarray, household: np.ndarray | None) -> bool:
    """Whether a column is a second id of the households: one value for each, which is text or id-like."""
    if household is None:
        return False
    own = np.full(household.max() + 1, np.nan, np.float32)
    own[household] = cells
    if not (own[household] == cells).all():
        return False
    own = own[~np.isnan(own)]
    if feature.kind == "category":
        return len(np.unique(own)) == len(own)
    return _unusable(feature, own, len(own), has_id=False) == ID_LIKE


def read_columns(table: Table, choice: Choice, order: np.ndarray, sample: Sample) -> Columns:
    """Read the features, with their rows in `order`. The first of those are the sample's."""
    options, names, roles = sample.options, choice.candidates, dict(choice.roles)
    learned = np.flatnonzero(sample.design.mass > 0)
    households = None if sample.household is None else sample.household[learned]
    check_limit("cells of features", len(names) * len(order), MOST_CELLS, "Choose fewer with --items.")
    read = read_features(
        table, names, categorical=choice.categorical, longest_scale=SHORT_SCALE, dtype=np.float32
    )

    source = read.values.T
    values = source if len(order) == len(table) else np.empty((len(names), len(order)), np.float32)
    features, shown = list[Feature](), {}
    for feature, cells in zip(read.columns, source, strict=True):
        name, cells = feature.name, cells[order]
        known = cells[learned]
        seen = known[~np.isnan(known)]
        reason = _unusable(feature, seen, len(known), bool(options.id))
        if reason == ID_LIKE and (name in options.items or name in choice.keep):
            reason = None
        if not reason and _numbers_households(feature, known, households):
            reason = ID_LIKE
        if reason:
            roles[name] = reason
            continue
        if feature.kind == "category":
            feature, coded = without_rare(feature, cells, learned, LEAST_ROWS), True
        else:
            feature, coded = _worded(feature, seen, table.value_labels.get(name, {}))
        if coded:
            shown[len(features)] = _shown(feature, cells[learned], households, options.min_households)
        values[len(features)] = cells
        features.append(feature)
        wanted = name not in choice.drop and (not choice.keep or name in choice.keep)
        roles[name] = USED if wanted else "left out by the expert's list"
    chosen = np.flatnonzero([roles[feature.name] == USED for feature in features])
    if not len(chosen):
        raise InputError(
            f"{table.source} has no column left to predict from: they are "
            f"{listing(sorted(set(roles.values())), 9)}. "
            "Add features, or check --items, --keep and --missing."
        )
    return Columns(features, values[: len(features)], chosen, roles, shown)


def refuse_weights(table: Table, choice: Choice, columns: Columns, options: RiskOptions) -> None:
    """A weight is no feature, unless an option spells it out. Unweighted figures are the user's choice."""
    named = {fold(name) for name in (*options.items, *choice.keep)}
    for name in () if options.weight else weight_columns(table):
        if columns.roles.get(name) == USED and fold(name) not in named:
            raise table.fault(
                name,
                f"seems to hold sampling weights. Add --weight {name}. For unweighted figures, add "
                f"--exclude {name}; or, if it describes the household, name it in --items.",
            )


def row_ids(table: Table, ids: Sequence[str], household: Sequence[str], time: str | None) -> pl.DataFrame:
    """The columns that open rows.csv. Without an id, the row's number tells a household's rows apart."""
    names = [*ids, *household, *([time] if time and (ids or household) else [])]
    keys = row_keys(table, names)
    return with_keys(keys, row_keys(table, [])) if names and not ids else keys
