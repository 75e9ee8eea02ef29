"""Which columns are features, and why the others are not."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from hardship.errors import InputError, check_limit, listing
from hardship.learning.features import Feature, read_features
from hardship.options import KEY, ReadOptions, flag
from hardship.risk.options import RiskOptions
from hardship.risk.terms import LEAST_ROWS
from hardship.tables import Table, as_table
from hardship.tables.spelling import fold

USED = "feature"
MOST_CELLS = 2_000_000_000
_ID_NAME = re.compile(r"(?i:(^|[\W_])((hh?|p|case)?id|nr|key|seqn|unnamed)($|[\W_\d]))|[a-z]I[Dd]$")


@dataclass(frozen=True)
class Columns:
    features: list[Feature]
    """In the order of their names, so that the file's order of columns plays no part."""
    values: np.ndarray
    """Float32 (features, rows)."""
    chosen: np.ndarray
    """The positions of the features that the expert's lists leave."""
    roles: dict[str, str]
    """Per column of the file, `USED` or the reason why not."""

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


def _unusable(feature: Feature, values: np.ndarray, has_id: bool) -> str | None:
    seen = values[~np.isnan(values)]
    if not len(seen):
        return "empty"
    if seen.min() == seen.max():
        # A box that is either ticked or left blank does tell rows apart.
        return "constant" if min(len(seen), len(values) - len(seen)) < LEAST_ROWS else None
    if feature.kind == "category":
        return None if np.bincount(seen.astype(np.intp)).max() >= LEAST_ROWS else "text that hardly repeats"
    if feature.kind == "number" and len(seen) == len(values) and (seen == np.round(seen)).all():
        named = _ID_NAME.search(feature.name)
        counts_up = not has_id and seen.max() - seen.min() == len(seen) - 1
        # Single precision merges neighbouring ids above 2**24.
        if (named or counts_up) and (len(np.unique(seen)) == len(seen) or (named and seen.min() > 2**24)):
            return "looks like an id"
    return None


def read_columns(
    table: Table, options: RiskOptions, barred: dict[str, str], order: np.ndarray, known: int
) -> Columns:
    """Read the features, with their rows in `order`, of which the first `known` have a target."""
    offered = set(table.choose(options.items, options.exclude))
    roles = {name: "not chosen" for name in table.columns if name not in offered}
    for option in options.marked(KEY):
        given = getattr(options, option) or ()
        for pattern in [given] if isinstance(given, str) else given:
            roles |= dict.fromkeys(table.matching(pattern), f"given as {flag(option)}")
    roles |= barred
    names = sorted((name for name in table.columns if name not in roles), key=lambda name: (fold(name), name))
    lists = {action: set(table.match(patterns)) for action, patterns in _expert_lists(options).items()}
    check_limit("cells of features", len(names) * len(order), MOST_CELLS, "Choose fewer with --items.")
    categorical = table.match(options.categorical)
    read = read_features(table, names, categorical=categorical, labelled=False, dtype=np.float32)

    source = read.values.T
    values = source if len(order) == len(table) else np.empty((len(names), len(order)), np.float32)
    features: list[Feature] = []
    for feature, cells in zip(read.columns, source, strict=True):
        named = feature.name in options.items or feature.name in lists["keep"]
        ordered = cells[order]
        reason = _unusable(feature, ordered[:known], bool(options.id))
        if reason and not (named and reason == "looks like an id"):
            roles[feature.name] = reason
            continue
        values[len(features)] = ordered
        features.append(feature)
        wanted = feature.name not in lists["drop"] and (not lists["keep"] or feature.name in lists["keep"])
        roles[feature.name] = USED if wanted else "left out by the expert's list"
    chosen = np.flatnonzero([roles[feature.name] == USED for feature in features])
    if not len(chosen):
        raise InputError(f"{table.source} has no column left to predict from: {_reasons(roles.values())}")
    return Columns(features, values[: len(features)], chosen, {name: roles[name] for name in table.columns})


def _reasons(roles: Collection[str]) -> str:
    return f"they are {listing(sorted(set(roles)), 9)}. Add features, or check --items, --keep and --missing."
