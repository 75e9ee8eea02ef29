"""The one step between exact tables and share/."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from hardship.disclosure import precision
from hardship.disclosure.figures import declare
from hardship.disclosure.guards import (
    Cell,
    Derived,
    Estimate,
    Modelled,
    Named,
    Private,
    covered_rows,
    evidence,
)
from hardship.disclosure.protection import COVERING, RELEASED, ROUNDED, protect
from hardship.disclosure.sheet import WITHHELD, Sheet
from hardship.options import DisclosureOptions

LEFT_OUT = "row left out"
LEAST_SPARE = 10
# A rate with all its digits gives away its numerator and denominator.
_DIGITS = 6


@dataclass(frozen=True)
class Released:
    sheet: Sheet
    data: pl.DataFrame
    """Withheld figures are null, and the column `withheld` names them."""
    rows_left_out: int
    evidence: list[pl.DataFrame]
    """Private: the households behind each model's output, and the decision. `protect` has those of the
    cells."""


def file_prefix(analysis: str) -> str:
    """What keeps the files of a study's analyses apart under share/."""
    return f"{analysis}_" if analysis else ""


def _by_guard(decided: pl.DataFrame) -> dict[tuple[str, int], np.ndarray]:
    """For each table and guard, what `_Release.cell` needs to know of its figures."""
    known = decided.select(
        "table",
        "guard",
        "row",
        "households",
        "out_of",
        pl.col("others").is_not_nan() & pl.col("top_two_share").is_nan(),
        "is_left_out",
        ~pl.col("decision").is_in([RELEASED, ROUNDED]),
    )
    values = known.drop("table", "guard").cast(pl.Float64).to_numpy().T
    guards = known.with_row_index().group_by("table", "guard").agg("index")
    return {(table, guard): values[:, figures] for table, guard, figures in guards.iter_rows()}


def _withheld(shared: pl.DataFrame, hidden: Mapping[str, np.ndarray]) -> pl.DataFrame:
    """Blank the hidden cells, and name them in the column `withheld`."""
    masks = {name: pl.Series(rows) for name, rows in hidden.items() if rows.any() and name in shared.columns}
    names: list[pl.Expr] = [pl.when(rows).then(pl.lit(name)) for name, rows in masks.items()] or [pl.lit("")]
    return shared.with_columns(
        *(pl.when(~rows).then(pl.col(name)).alias(name) for name, rows in masks.items()),
        pl.concat_str(names, separator=" ", ignore_nulls=True).replace("", None).alias(WITHHELD),
    )


class _Release:
    """What one sheet's guards decide, column by column."""

    def __init__(self, sheet: Sheet, analysis: str, policy: DisclosureOptions):
        self.sheet, self.data, self.policy = sheet, sheet.data, policy
        self.names = sheet.name, file_prefix(analysis) + sheet.name
        self.kept = np.ones(sheet.data.height, bool)
        self.hidden: dict[str, np.ndarray] = {}
        self.steps: dict[str, np.ndarray] = {}
        self.models: list[tuple[pl.DataFrame, np.ndarray]] = []

    def _apply(
        self, column: str, rows: np.ndarray, refused: np.ndarray, step: np.ndarray, forced: bool
    ) -> None:
        """Withhold the refused rows, and round the others unless they were asked for exactly."""
        self.hidden[column] = self.hidden.get(column, False) | (rows & refused)
        wanted = rows & (forced | ~precision.exact_rows(self.data, self.names, column, self.policy))
        self.steps[column] = np.fmax(self.steps.get(column, 0), np.where(wanted, step, 0))

    def cell(self, guard: Cell, decided: np.ndarray) -> None:
        data, by_row = self.data, np.full((len(decided) - 1, self.data.height), np.nan)
        by_row[:, decided[0].astype(np.intp)] = decided[1:]
        part, whole, is_rate, is_out, refused = by_row
        self.kept &= is_out != 1
        for column in guard.columns:
            step = np.zeros(data.height)
            if data.schema[column].is_numeric():
                scale = evidence(data, guard.scale[column]) if column in guard.scale else is_rate
                moving = whole if column in guard.bases else part
                step = precision.cell_steps(data[column], moving, whole, scale, self.policy)
            forced = self.policy.round_to > 1 or column in guard.never_exact
            self._apply(column, ~np.isnan(part), refused == 1, step, forced)

    def estimate(self, guard: Estimate) -> None:
        data, policy = self.data, self.policy
        rows, households = covered_rows(data, guard), evidence(data, guard.n)
        share = evidence(data, guard.top_two_share)
        allowed = (households >= policy.min_households) & (share <= policy.dominance)
        if guard.spare is not None:
            allowed &= evidence(data, guard.spare) >= min(LEAST_SPARE, policy.min_households)
        for column in guard.columns:
            if isinstance(guard.n, str) and guard.n == column:
                step, forced = precision.count_steps(data[column], policy), policy.round_to > 1
            else:
                step, forced = precision.estimate_steps(data[column], households), False
            self._apply(column, rows, ~allowed, step, forced)
        self._record(guard, "model output", households, allowed, np.where(share > 0, share, np.nan))

    def modelled(self, guard: Modelled) -> None:
        data, policy = self.data, self.policy
        number = evidence(data, guard.number).astype(np.intp)
        households, is_amount = (
            guard.areas.households[number],
            evidence(data, guard.is_amount).astype(np.intp),
        )
        allowed = ~guard.areas.withheld(policy)[is_amount, number]
        if guard.is_relative and np.isfinite(guard.areas.fewest[number[~allowed]]).any():
            allowed[:] = False
        for column in guard.columns:
            step = np.zeros(data.height)
            if guard.scale is not None:
                step = precision.cell_steps(
                    data[column], households, households, evidence(data, guard.scale), policy
                )
            self._apply(column, covered_rows(data, guard), ~allowed, step, policy.round_to > 1)
        self._record(guard, "modelled area", households, allowed)

    def _record(
        self,
        guard: Estimate | Modelled,
        rule: str,
        households: np.ndarray,
        allowed: np.ndarray,
        top_two_share: np.ndarray | float = np.nan,
    ) -> None:
        record = {
            "table": self.names[1],
            "row": self.sheet.labels,
            "columns": " ".join(guard.columns),
            "rule": rule,
            "households": households,
            "top_two_share": top_two_share,
            "decision": np.where(allowed, RELEASED, WITHHELD),
        }
        self.models.append((pl.DataFrame(record), covered_rows(self.data, guard)))

    def _derived(self, rounded: pl.DataFrame) -> pl.DataFrame:
        if not (guards := [guard for guard in self.sheet.guards if isinstance(guard, Derived)]):
            return rounded
        shared = _withheld(rounded, self.hidden).drop(WITHHELD)
        for guard in guards:
            (column,) = guard.columns
            is_known = self.data[column].is_not_null()
            cells = shared.select(pl.when(is_known).then(guard.formula).alias(column)).to_series()
            if cells.dtype.is_integer():
                cells = precision.rounded(cells, precision.size_steps(cells, self.policy))
            # Also where it is undefined: a blank among withheld cells would show that a figure is 0.
            sources = [self.hidden[name] for name in guard.formula.meta.root_names() if name in self.hidden]
            self.hidden[column] = np.logical_or.reduce([np.zeros(len(cells), bool), *sources])
            shared = shared.with_columns(cells)
        return shared

    def released(self) -> Released:
        private = {
            column for guard in self.sheet.guards if isinstance(guard, Private) for column in guard.columns
        }
        coarse = (
            precision.rounded(self.data[column], step) for column, step in self.steps.items() if step.any()
        )
        shared = self._derived(self.data.with_columns(coarse)).drop(private, strict=False)
        shared = _withheld(shared, self.hidden).filter(pl.Series(self.kept))
        shared = shared.with_columns(pl.selectors.float().fill_nan(None).round_sig_figs(_DIGITS))
        outcome = pl.when(pl.Series(self.kept)).then("decision").otherwise(pl.lit(LEFT_OUT))
        models = [record.with_columns(outcome).filter(pl.Series(rows)) for record, rows in self.models]
        return Released(self.sheet, self.sheet.ordered(shared), int((~self.kept).sum()), models)


def release(
    sheets: Sequence[Sheet],
    policy: DisclosureOptions,
    analysis: str = "",
    decided: pl.DataFrame | None = None,
) -> dict[str, Released]:
    """The sheets as share/ may hold them. A study passes what `protect` `decided` for its whole release."""
    if decided is None:
        (decided,) = protect([declare(sheets, policy)], policy)
    found, by_guard = {}, _by_guard(decided)
    for sheet in sheets:
        step, data = _Release(sheet, analysis, policy), sheet.data
        for index, guard in enumerate(sheet.guards if data.height else ()):
            if isinstance(guard, Named):
                step.kept &= evidence(data, guard.n) >= policy.min_households
            elif isinstance(guard, Cell):
                step.cell(guard, by_guard.get((sheet.name, index), np.empty((6, 0))))
            elif isinstance(guard, Estimate):
                step.estimate(guard)
            elif isinstance(guard, Modelled):
                step.modelled(guard)
        found[sheet.name] = step.released()
    return found


def evidence_table(decided: pl.DataFrame, models: pl.DataFrame, analysis: str) -> pl.DataFrame:
    """The lines of private/evidence.csv for one analysis: its cells, then its `models`' output."""
    is_rate, is_amount = pl.col("others").is_not_nan(), pl.col("top_two_share").is_not_nan()
    cells = decided.select(
        table=file_prefix(analysis) + pl.col("table"),
        row="label",
        columns="columns",
        rule=pl.when(is_amount)
        .then(pl.lit("amount"))
        .when(is_rate)
        .then(pl.lit("count or rate"))
        .otherwise(pl.lit("group size")),
        households="households",
        out_of=pl.when(is_rate).then("out_of"),
        distinct_households=pl.when(is_rate).then(pl.min_horizontal("households", "others")),
        top_two_share="top_two_share",
        decision=pl.when("is_left_out").then(pl.lit(LEFT_OUT)).otherwise("decision"),
        at_least="at_least",
        at_most="at_most",
        cell=file_prefix(analysis)
        + pl.struct("population", "partition", "group", "part").rank("dense").cast(pl.String),
        covers=pl.when(decision=COVERING).then("covers"),
    )
    lines = pl.concat([cells, models], how="diagonal_relaxed").fill_nan(None)
    counts = pl.col("households", "out_of", "distinct_households").round().cast(pl.Int64, strict=False)
    return lines.with_columns(counts, pl.col("at_least", "at_most").round(1))
