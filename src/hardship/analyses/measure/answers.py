"""From a table's items, blanks included, to its counting measures."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
from scipy import sparse

from hardship.analyses.measure.counting import Patterns, counting_measures
from hardship.analyses.measure.degrees import Degrees
from hardship.analyses.measure.imputation import Imputation
from hardship.analyses.measure.missing import Missing, missing_answers
from hardship.analyses.measure.options import MeasureOptions
from hardship.analyses.measure.parts import Counting
from hardship.compute.parallel import generator
from hardship.compute.patterns import collapse
from hardship.errors import InputError, listing
from hardship.language import tr
from hardship.rules.apply import Indicators, surveys
from hardship.rules.items import without_keys
from hardship.rules.scheme import Scheme
from hardship.sample import Sample
from hardship.sample.follow_ups import check_sample_blanks
from hardship.sample.items import check_directions
from hardship.survey.domains import cross_tabulate
from hardship.tables import Table, yes_no


@dataclass(frozen=True)
class Answers:
    """A table's items as distinct patterns, to be measured under some rule for their blanks."""

    table: Table
    sample: Sample
    scheme: Scheme
    ruled: Indicators | None
    options: MeasureOptions
    is_settled: bool = True
    """Whether the user or the rules chose what to do with blanks."""

    @cached_property
    def _collapsed(self) -> tuple[np.ndarray, np.ndarray]:
        answers = yes_no(without_keys(self.table), self.scheme.items)
        if not self.is_settled:
            rules = self.ruled.rules if self.ruled else None
            check_sample_blanks(self.sample, self.scheme.items, answers, rules)
        if self.ruled:
            is_child = self.ruled.is_child
            return collapse(answers if is_child is None else np.column_stack([answers, is_child]))
        seen, of_row = collapse(answers)
        counts = np.bincount(of_row, self.sample.design.units)
        check_directions(without_keys(self.table), self.scheme.items, seen, counts)
        return seen, of_row

    @property
    def is_blank(self) -> np.ndarray:
        return self.given.is_blank

    @cached_property
    def given(self) -> Patterns:
        return Patterns.scored(self._collapsed[0], self.scheme, self._collapsed[1])

    @cached_property
    def missing(self) -> Missing | None:
        if not self.is_blank.any():
            return None
        dated = self.sample.leave_out()
        return missing_answers(dated, self.scheme, self.given.take(dated.index))

    @cached_property
    def _survey(self) -> np.ndarray:
        """Per row, a code for its period and, under rules, its country."""
        return surveys(self.table, self.ruled.rules) if self.ruled else self.sample.period + 1

    def left_out(self, incomplete: str) -> dict[str, np.ndarray]:
        """The rows that lack too much for this rule, by reason."""
        is_blank, of_row = self.is_blank, self.given.of_row
        if incomplete == "drop" or not is_blank.any():
            return {tr("with a missing item"): is_blank.sum(axis=1)[of_row] > 0}
        is_empty = (~is_blank).sum(axis=1) == 0
        personal = np.delete(is_blank, self.scheme.household_items, axis=1)
        if incomplete == "not-deprived" and personal.size:
            # Not interviewed, as where one respondent is selected in each household.
            is_empty |= personal.all(axis=1)
        # Neither "not deprived" nor other surveys' answers can stand in for an item that was not asked.
        survey = self._survey
        rows = cross_tabulate(survey, of_row, np.ones(len(of_row)), (survey.max() + 1, len(is_blank)))
        unasked = (rows @ (~is_blank).astype(float) == 0).any(axis=1)[survey]
        return {
            tr("with an item that their survey did not ask"): unasked,
            tr("with a missing item"): is_empty[of_row],
        }

    def _imputed(self, used: Sample) -> list[Patterns]:
        """For each grouping. Each survey has its own model, so that what is stacked with it moves nothing."""
        (seen, of_row), scheme, design = self._collapsed, self.scheme, used.design
        kinds, kind = collapse(np.array([self._survey[used.index], of_row[used.index]]).T)
        seen, starts = seen[kinds[:, 1]], np.flatnonzero(np.diff(kinds[:, 0], prepend=-1, append=-1))
        mass, units = (np.bincount(kind, size) for size in (design.mass, design.units))
        models = [
            Imputation(
                seen[a:b], scheme.items, mass[a:b], units[a:b], generator(self.options.seed, "imputation")
            )
            for a, b in pairwise(starts)
        ]
        further = [model.completions for model in models]

        def spread(given: np.ndarray, of_row: np.ndarray, shares: list[sparse.csr_array]) -> Patterns:
            blocks = sparse.block_diag(shares, format="csr")
            kept = sparse.diags_array((np.diff(blocks.indptr) == 0).astype(float))
            mixture = sparse.hstack([kept, blocks], format="csr")
            return replace(Patterns.scored(np.vstack([given, *further]), scheme, of_row), mixture=mixture)

        found = [spread(seen, kind, [model.shares for model in models])]
        ends = np.cumsum([len(seen), *map(len, further)])
        levels = np.split(found[0].poor.sum(axis=1), ends)[1:-1]
        for grouping in used.groupings[1:]:
            cells, cell = collapse(np.array([kind, grouping.codes]).T)
            mass, spans = np.bincount(cell, design.mass), pairwise(np.searchsorted(cells[:, 0], starts))
            shares = [
                model.in_groups(cells[a:b, 0] - start, cells[a:b, 1], mass[a:b], level)
                for model, level, start, (a, b) in zip(models, levels, starts, spans, strict=False)
            ]
            found.append(spread(seen[cells[:, 0]], cell, shares))
        return found

    def _rows(self, patterns: Patterns) -> dict[str, np.ndarray]:
        poor = patterns.poor.astype(float)
        if patterns.mixture is not None:
            # Nobody is called poor, or not, on the strength of a guess.
            poor[patterns.possibly_poor(self.scheme) != patterns.poor] = np.nan
        columns = {"deprivation_score": patterns.expected(patterns.score)}
        columns |= {f"poor_at_{cutoff.text}": poor[:, i] for i, cutoff in enumerate(self.scheme.cutoffs)}
        return {name: values[patterns.of_row] for name, values in columns.items()}

    def measure(self, incomplete: str) -> Counting:
        scheme, degrees = self.scheme, Degrees.read(self.scheme, self.options)
        used = self.sample.leave_out(self.left_out(incomplete))
        if not len(used):
            order = np.argsort(-(np.bincount(self.given.of_row) @ self.is_blank), kind="stable")[:3]
            raise InputError(
                f"{self.table.source}: no row has an answer to every item. Most often missing: "
                f"{listing(scheme.items[i] for i in order if self.is_blank[:, i].any())}. Leave those out "
                "with --exclude, or check --missing."
            )
        imputes = incomplete == "impute" and self.missing
        by_grouping = self._imputed(used) if imputes else [self.given.take(used.index)] * len(used.groupings)
        estimate, patterns = (
            partial(counting_measures, by_grouping=by_grouping, scheme=scheme, degrees=degrees),
            by_grouping[0],
        )
        rows = self._rows(patterns) if self.options.names_rows else {}
        rules, graded = (self.ruled.rules, self.ruled.graded) if self.ruled else (None, [])
        return Counting(
            *estimate(used),
            used,
            estimate,
            rows,
            by_grouping,
            scheme,
            degrees,
            rules,
            graded,
            self.missing,
            incomplete,
        )
