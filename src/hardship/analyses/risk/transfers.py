"""What is paid, and the areas and categories by which it could be handed out."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hardship.analyses.risk.audit import read_groups
from hardship.analyses.risk.options import INCOME_PER, RiskOptions
from hardship.analyses.risk.priority import Homes
from hardship.errors import InputError, suggestion
from hardship.sample import Grouping, Sample
from hardship.sample.groups import MOST_GROUPS
from hardship.sample.keys import nested
from hardship.sample.lines import check_line_form, line_column, own_lines
from hardship.sample.reading import positive

AREA, CATEGORY = "by area", "by category"
_LEAST_COVERED = 0.001
_MOST_UNSEEN = 1 / 3


def _equivalent_sizes(sample: Sample, size: np.ndarray, options: RiskOptions) -> np.ndarray:
    """What a household's money is divided by, to be on the scale of the income and the line."""
    per = options.equivalence or options.income_per or ""
    if not options.equivalence and per in INCOME_PER:
        return size ** INCOME_PER[per]
    if not sample.table.has(per):
        raise InputError(
            f"--income-per cannot be {per!r}. Give household, person, sqrt, or a column of equivalent "
            f"sizes.{suggestion(per, INCOME_PER)}"
        )
    return positive(sample.table, per, "An equivalent size")


def covered(cost: np.ndarray, mass: np.ndarray, size: np.ndarray, options: RiskOptions) -> float:
    """The sum as a share of what the full transfer would cost if all these rows were offered it."""
    if not (options.spend and options.population):
        return options.budget
    full = mass @ cost / (mass / size).sum() * options.take_up * options.population
    if not _LEAST_COVERED <= options.spend / full < 1:
        whom = "all" if options.spend >= full else f"under {_LEAST_COVERED:.1%}"
        raise InputError(
            f"--spend {options.spend:,.0f} pays a --transfer of {options.transfer:,.10g} to {whom} of the "
            f"{options.population:,.0f} households, which leaves nothing to compare. Check that the sum and "
            "the transfer are in the same money and for the same period."
        )
    return float(options.spend / full)


@dataclass(frozen=True)
class Transfers:
    """For each of the sample's rows."""

    cost: np.ndarray
    """Of paying its household, for each unit of the row's weight."""
    gain: np.ndarray
    """The rise in its equivalised income, if its household is paid."""
    groupings: dict[str, Grouping]

    @classmethod
    def read(cls, sample: Sample, homes: Homes | None, options: RiskOptions) -> Self:
        assert options.transfer
        by_person = options.transfer_per == "person"
        if homes is None and sample.unit == "persons" and not (by_person and options.income_per == "person"):
            raise InputError(
                "The rows are persons, and the transfer or the income is a household's. Add --household."
            )
        if (
            homes is None
            and sample.unit != "persons"
            and (by_person or INCOME_PER.get(options.income_per or ""))
        ):
            asked = "--transfer-per person" if by_person else f"--income-per {options.income_per}"
            raise InputError(f"{asked} needs the size of each household. Name its column with --size.")
        size = np.ones(len(sample)) if homes is None else homes.size[: len(sample)]
        paid, table = options.transfer * (size if by_person else np.ones(len(size))), sample.table
        groupings = {AREA: Grouping.read(table, options.area, MOST_GROUPS)} if options.area else {}
        groupings |= {CATEGORY: read_groups(table, options.category, options)} if options.category else {}
        covered(paid / size, sample.design.mass, size, options)  # Refuses now, and not after the fit.
        sizes = _equivalent_sizes(sample, size, options)
        if options.income_per and (column := line_column(table, options.line[0])):
            remedy = "Give the household's income with --income-per household"
            check_line_form(table, column, own_lines(table, column), sizes, remedy)
        return cls(paid / size, paid / sizes, groupings)

    def check_folds(self, sample: Sample, rows: np.ndarray, fold: np.ndarray) -> None:
        """A group that lies in one fold has no other rows to rank it by, which would flatter the model."""
        mass, tested = sample.design.mass[rows], fold >= 0
        for grouping in self.groupings.values():
            group = grouping.codes[rows]
            cell = nested(group, fold + 1)
            is_unseen = np.bincount(group)[group] == np.bincount(cell)[cell]
            if (unseen := np.average(is_unseen[tested], weights=mass[tested])) > _MOST_UNSEEN:
                raise sample.table.fault(
                    grouping.column,
                    f"puts {unseen:.0%} of the held-out rows in a group without training rows, as where each "
                    "is one PSU. Paying the poorest groups would then be a lottery. Name larger groups, or "
                    "use more folds.",
                )
