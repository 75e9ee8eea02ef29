"""The saved network, and screening with it."""

from types import MappingProxyType
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field as Bounds
from pydantic import model_validator

from hardship.analyses.model import SavedModel
from hardship.analyses.network.data.background import with_background
from hardship.analyses.network.data.reading import item_positions
from hardship.analyses.network.data.responses import Responses
from hardship.analyses.network.estimation.field import Field
from hardship.analyses.network.estimation.prediction import predict
from hardship.analyses.network.fit import Fit
from hardship.analyses.network.options import NetworkScoreOptions
from hardship.analyses.network.screening import Screened
from hardship.compute.parallel import generator
from hardship.errors import InputError, listing
from hardship.learning.encoding import Encoder
from hardship.rules.apply import apply_rules
from hardship.rules.model import Rules
from hardship.sample import assign_roles, read_sample
from hardship.tables import Table, yes_no

# Up to ten gaps in a row are summed out exactly.
_DRAWS = 1024

Coefficient = Annotated[float, Bounds(ge=-1e9, le=1e9, allow_inf_nan=False)]


def _with_encoder(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 gave each background column a `basis`: a row of terms for each level, then one for a blank.
    Its id was one column."""
    columns = []
    for old in stored["background"]:
        basis, values = np.array(old["basis"], float), old["values"]
        flag = bool(basis.shape[1] and not basis[:-1, -1].any())
        *terms, fill = basis[:, : basis.shape[1] - flag].tolist()
        column = {"name": old["column"], "label": old["column"], "flag": flag, "fill": fill}
        if values is None:
            columns.append(column | {"kind": "number", "cuts": old["cuts"], "bands": terms})
        else:
            own = [value for value, row in zip(values, terms, strict=True) if any(row)]
            others = [value for value in values if value not in own]
            columns.append(
                column | {"kind": "category", "levels": own, "level_labels": own, "others": others}
            )
    return stored | {"background": {"columns": columns}, "id": [stored["id"]] if stored.get("id") else []}


class Model(SavedModel):
    """P(x_j = 1 | the rest) = logistic(thresholds_j + effects_j·background + Σ_k weights_jk·x_k)."""

    migrations = MappingProxyType({1: _with_encoder})

    kind: Literal["network"] = "network"
    format: int = 2
    items: list[str]
    labels: list[str]
    weights: list[list[Coefficient]]
    thresholds: list[Coefficient]
    """Those that predictions use."""
    regression_thresholds: list[Coefficient]
    """The regressions' own intercepts."""
    effects: list[list[Coefficient]]
    background: Encoder
    rules: Rules | None = None
    id: tuple[str, ...] = ()
    target: list[str]
    households: list[int] = Bounds(default_factory=list)
    """Per item, those that gave its rarer answer. Empty where that is not known."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        size, terms = len(self.items), len(self.background.terms)
        parts: tuple[list[Any], ...] = (
            self.labels,
            self.weights,
            self.thresholds,
            self.regression_thresholds,
            self.effects,
            self.households or self.items,
            *self.weights,
        )
        if (
            size < 2
            or any(len(part) != size for part in parts)
            or any(len(row) != terms for row in self.effects)
        ):
            raise ValueError("its parts differ in size")
        weights = np.array(self.weights)
        if (weights != weights.T).any() or weights.diagonal().any():
            raise ValueError("its weights are not those of an undirected graph")
        if not all(part.has_levels for part in self.background.columns):
            raise ValueError("a number in its background has no bands")
        names = set(self.items)
        if (
            len(names) < size
            or not names >= set(self.target)
            or (self.rules and names != set(self.rules.indicators))
        ):
            raise ValueError("its items do not agree")
        return self

    @classmethod
    def of(cls, network: Fit) -> "Model":
        field, coding, options = network.parameters, network.coding, network.options
        if options.thresholds == "recalibrated":
            field = field.recalibrated(network.data.patterns, network.data.mass)
        return cls(
            codes=coding.codes,
            items=coding.items,
            labels=coding.labels,
            weights=field.weights.tolist(),
            thresholds=field.thresholds.tolist(),
            regression_thresholds=network.thresholds.tolist(),
            effects=field.effects.tolist(),
            background=coding.background,
            rules=coding.rules,
            id=coding.id,
            target=[coding.items[j] for j in coding.positions(options.target)],
            households=network.responses.rarer.astype(int).tolist(),
        )

    @property
    def field(self) -> Field:
        return Field(np.array(self.thresholds), np.array(self.weights), np.array(self.effects))

    def _answers(self, table: Table, targets: list[int]) -> np.ndarray:
        """The items' answers. A named target may be absent from the file: that is why one screens."""
        sources = {item: [item] for item in self.items}
        for item, rule in self.rules.indicators.items() if self.rules else ():
            # Of a question's forms, the one that the file has, or else the latest.
            sources[item] = [max((name for name, _ in forms), key=table.has) for forms in rule.forms(item)]
        present = [j for j, item in enumerate(self.items) if all(map(table.has, sources[item]))]
        lacking = [self.items[j] for j in range(len(self.items)) if j not in present and j not in targets]
        absent = [c for item in lacking for c in sources[item] if not table.has(c)]
        if absent := absent + [part.name for part in self.background.columns if not table.has(part.name)]:
            raise InputError(
                f"{table.source} lacks the model's {listing(absent)}. Add those columns, empty if they are "
                "unknown, or name the one that you are screening for with --target."
            )
        answers, names = np.full((len(table), len(self.items)), -1, np.int8), [self.items[j] for j in present]
        if names:
            table = apply_rules(table, self.rules.only(names), binary=True).table if self.rules else table
            answers[:, present] = yes_no(table, names)
        return answers

    def _weighing(self, table: Table) -> Rules | None:
        """The rules, with the part of their `[design]` that the reach needs: what a row counts for."""
        if self.rules is None:
            return None
        sizes = tuple(filter(table.has, self.rules.design.size))
        design = self.rules.design.model_copy(update={"strata": (), "psu": (), "size": sizes})
        return self.rules.model_copy(update={"design": design})

    def _unknown_background(self, table: Table) -> np.ndarray:
        """Per row, the background columns that are blank or hold a category that the fit never saw."""
        features, columns = self.background.read(table), self.background.columns
        unknown = self.background.levels(features) == [len(part.by_level) - 1 for part in columns]
        for part, unseen in zip(columns, (unknown & ~np.isnan(features.values)).T, strict=True):
            if 2 * unseen.sum() > len(unseen):
                raise table.fault(
                    part.name,
                    "mostly has categories that the model never saw: "
                    f"{table.tally(table.column(part.name), unseen)}. "
                    f"Recode them as {listing(sorted([*part.levels, *part.others]))}.",
                )
        return unknown.sum(axis=1)

    def apply(self, *sources: Any, options: NetworkScoreOptions) -> Screened:
        table = sources[0]
        targets = item_positions(self.items, options.target or self.target)
        answers = self._answers(table, targets)
        patterns, position = with_background(answers, self.background, table)
        field = self.field
        (chances,) = predict([field], field, patterns, generator(options.seed, "screening"), _DRAWS)
        ids = options.id or (self.id if all(map(table.has, self.id)) else ())
        # Rows are scored one by one, so only a list looks for households.
        unit = options.unit or (None if options.budget else "households")
        roles = assign_roles(table, rules=self._weighing(table), id=ids, unit=unit)
        sample = read_sample(roles, table.columns[:1])
        shown = targets or list(range(len(self.items)))
        return Screened(
            options=options,
            keys=sample.keys,
            usage=sample.usage,
            items=[self.items[j] for j in shown],
            labels=[self.labels[j] for j in shown],
            learned_from=[self.households[j] if self.households else np.inf for j in shown],
            answers=patterns.values[:, shown],
            chances=np.round(chances[:, shown], 12),
            gaps=(patterns.values < 0).sum(axis=1),
            unknown_background=self._unknown_background(table) if self.background.columns else None,
            pattern_of=position,
            responses=Responses.of(patterns, position, sample.design, sample.household),
            named=sample.roles.named,
            links={
                label: (self.weights[shown[0]][j], patterns.values[:, j] == 1)
                for j, label in enumerate(self.labels)
            },
        )
