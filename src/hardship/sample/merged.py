"""A household key that lacks a column joins strangers. They then differ in what true members share."""

import numpy as np

from hardship.sample.keys import nested
from hardship.sample.recognition import has_waves
from hardship.sample.roles import Roles
from hardship.survey import Design
from hardship.tables import Table, numbers

_LEAST, _MOST_OF_THEM = 10, 0.6


def _is_twofold(home: np.ndarray, values: np.ndarray, counts: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """By household, whether it has two values that are each in several of its `rows`."""
    part = nested(home[rows], np.unique(values[rows], return_inverse=True)[1])
    its_home = np.empty(part.max() + 1, np.intp)
    its_home[part] = home[rows]
    return np.bincount(its_home, np.bincount(part, counts[rows]) > 1, home.max() + 1) > 1


def check_unmerged(whole: Table, roles: Roles, home: np.ndarray, design: Design) -> None:
    """Refuse a key under which many households hold two sets of members, each with its own weight.

    Weights by person or age split households too, but leave single rows, or split over a third of them and
    not their incomes. An income alone shows nothing, as it may be each family's own.
    """
    table, named, weights, counts = roles.table, roles.named, design.weights, design.counts
    if weights is None:
        return
    counted, one = weights > 0, np.zeros(home.max() + 1)
    one[home[counted]] = weights[counted]
    is_split = np.bincount(home, counted & (one[home] != weights)) > 0
    several, split, rows = (np.bincount(home, counts) > 1).sum(), is_split.sum(), counted & is_split[home]
    if split < max(_LEAST, several / 100):
        return
    is_two = _is_twofold(home, weights, counts, rows)
    if is_two.sum() <= _MOST_OF_THEM * split:
        return
    income = getattr(roles.options, "income", None)
    incomes = numbers(table, income) if income and table.has(income) else None
    if split > several / 3:
        if incomes is None:
            return
        is_two &= _is_twofold(home, incomes, counts, rows)
    elif incomes is not None:
        # Strangers do not have one income, as adults and children with weights of their own do.
        one[home[rows]] = incomes[rows]
        is_two &= np.bincount(home, rows & (one[home] != incomes)) > 0
    if is_two.sum() > _MOST_OF_THEM * split and (named.time or not has_waves(whole)):
        key = ",".join(named.household)
        raise table.fault(
            named.household[-1],
            f"seems to join different households: {is_two.sum():,} of them hold two sets of members, each "
            f"with its own {named.weight!r}. Add the column that tells those apart, as in --household "
            f"ZONE,{key}, or name the waves with --time. If they are families at one address, also give "
            f"--psu {key}.",
        )
