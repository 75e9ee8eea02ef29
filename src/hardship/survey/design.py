"""How the rows were sampled."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from hardship.compute.patterns import collapse
from hardship.errors import InputError, listing
from hardship.options import DesignOptions
from hardship.tables import Table, categories, identifiers, numbers
from hardship.tables.categories import distinct
from hardship.tables.spelling import natural_order

MOST_COUNT = 10**10


def _within(strata: np.ndarray, psu: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the PSUs from zero across strata. Returns each row's number, and each number's stratum."""
    seen, number = collapse(psu[:, None])
    stratum = np.zeros(len(seen), np.intp)
    stratum[number] = strata
    if (stratum[number] == strata).all():
        return number, stratum
    pairs, number = collapse(np.array([strata, number]).T)
    return number, pairs[:, 0]


@dataclass(frozen=True)
class Design:
    """One entry per row. A row stands for `counts` sampled units, each with sampling weight `weights`."""

    counts: np.ndarray
    """Floats holding whole numbers; ones without `--count`. Their sum is the unweighted sample size."""
    weights: np.ndarray | None = None
    """As given, on any scale; None without `--weight`."""
    strata: np.ndarray | None = None
    """Codes from zero."""
    psu: np.ndarray | None = None
    """Codes from zero, distinct across strata. Without them, every unit is its own PSU."""
    lonely_psu: str = "adjust"

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def is_simple(self) -> bool:
        """Whether the units are a plain random sample, or the whole population."""
        return self.weights is None and self.strata is None and self.psu is None

    @cached_property
    def units(self) -> np.ndarray:
        """Sampled units per row that carry any weight: the evidence for the disclosure rules."""
        return self.counts if self.weights is None else self.counts * (self.weights > 0)

    @cached_property
    def mass(self) -> np.ndarray:
        """What a row counts for in an estimate: weight times count, rescaled to sum to the units."""
        if self.weights is None:
            return self.counts
        mass = self.weights / self.weights.max() * self.counts
        return mass * (self.units.sum() / mass.sum())

    @property
    def effective_size(self) -> float:
        """Kish's effective number of units, (Σw)²/Σw². It ignores clustering."""
        return float(self.mass.sum() ** 2 / (self.mass**2 / np.maximum(self.counts, 1)).sum())

    @cached_property
    def clusters(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's cluster, each cluster's stratum, and how many identical PSUs a cluster stands for."""
        strata = np.zeros(len(self), np.intp) if self.strata is None else self.strata
        if self.psu is None:
            return np.arange(len(self)), strata, self.counts
        cluster, of_cluster = _within(strata, self.psu)
        return cluster, of_cluster, np.ones(len(of_cluster))

    @cached_property
    def clusters_by_stratum(self) -> np.ndarray:
        return np.argsort(self.clusters[1], kind="stable")

    @cached_property
    def psus_per_stratum(self) -> np.ndarray:
        _, strata, copies = self.clusters
        return np.bincount(strata, copies)

    @property
    def degrees_of_freedom(self) -> int:
        """PSUs less strata."""
        return int(np.maximum(self.psus_per_stratum - 1, 0).sum())

    def take(self, rows: np.ndarray) -> "Design":
        """The design of some rows as a sample of its own. For a domain, zero the scores instead."""
        parts = {name: getattr(self, name) for name in ("counts", "weights", "strata", "psu")}
        return replace(self, **{name: part[rows] for name, part in parts.items() if part is not None})


def _amounts(table: Table, column: str, *, whole: bool) -> np.ndarray:
    values = numbers(table, column)
    faulty = ~(values >= 0)
    if whole:
        faulty |= (values != np.round(values)) | (values > MOST_COUNT)
    cells = table.column(column)
    if faulty.any():
        rule = "A count is a whole number from 0 up; for sampling weights, use --weight."
        rule = rule if whole else "A weight must be 0 or more. Correct those rows, or remove them."
        raise table.fault(cells.name, f"has {table.tally(cells, faulty)}. {rule}")
    if not values.any():
        raise table.fault(cells.name, "is 0 in every row, so nobody counts. Choose another column.")
    return values


def id_codes(table: Table, column: str) -> np.ndarray:
    """Ids as codes from zero, in an order that the order of the rows does not affect."""
    cells = table.column(column)
    if not cells.dtype.is_numeric():
        return distinct(identifiers(table, column))[1].astype(np.intp)
    values = cells.unique().sort()
    if cells.has_nulls() or (cells.dtype.is_float() and values.abs().gt(2**24).any()):
        identifiers(table, column)  # Refuses blanks, and ids that were rounded.
    return cells.replace_strict(values, pl.Series(np.arange(len(values)))).to_numpy().astype(np.intp)


def read_design(table: Table, options: DesignOptions) -> Design:
    """The design that the options name. The `repeats` of a collapsed table join its counts."""
    counts = np.ones(len(table)) if table.repeats is None else table.repeats.astype(float)
    if options.count:
        counts = counts * _amounts(table, options.count, whole=True)
    weights = _amounts(table, options.weight, whole=False) if options.weight else None
    if weights is not None and not (weights * counts).any():
        raise InputError(f"{table.source}: no row has both a weight and a count above 0.")
    strata = psu = None
    if options.strata:
        strata = id_codes(table, options.strata)
        if table.column(options.strata).dtype == pl.String:
            strata = categories(table, options.strata).codes.astype(np.intp)
    if options.psu:
        psu = id_codes(table, options.psu)
        if strata is not None:
            psu = _within(strata, psu)[0]
    design = Design(counts, weights, strata, psu, options.lonely_psu)
    if (options.psu or options.strata) and design.degrees_of_freedom == 0:
        raise table.fault(
            table.find(options.psu or options.strata or ""),
            "leaves no stratum with two PSUs, so errors cannot be estimated. Check --psu and --strata.",
        )
    if options.strata and options.lonely_psu == "error" and (lonely := design.psus_per_stratum == 1).any():
        assert strata is not None
        names = identifiers(table, options.strata).filter(lonely[strata]).unique(maintain_order=True)
        raise table.fault(
            table.find(options.strata),
            f"has strata with a single PSU: {listing(sorted(names, key=natural_order))}. "
            "Merge them with their neighbours, or choose another --lonely-psu rule.",
        )
    return design
