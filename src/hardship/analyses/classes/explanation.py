"""Fit the Bayesian network within the expert's arcs, and answer the questions put to it."""

from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from math import comb

import numpy as np
import polars as pl
from scipy import special

from hardship.analyses.classes.bayes import CLASS, UNKNOWN, BayesianNetwork, Node, states, yes_or_no
from hardship.analyses.classes.indicators import Population
from hardship.analyses.classes.options import CLASSES, MOST_NODES, ClassesOptions
from hardship.analyses.classes.ranks import Ranks
from hardship.analyses.classes.structure import best_parents, marginal
from hardship.errors import InputError, check_limit, listing
from hardship.survey.significance import LEVEL

CLASS_LABEL = "Poverty class"
FOR_FIT = "fit"
"""The source of an arc between indicators that are not shown to be associated. Within a class, having one
problem makes another less likely, even if the two are unrelated. Such an arc serves the chances alone."""


@dataclass(frozen=True)
class Constraints:
    """The structure constraints: required and forbidden arcs, and the queries whose nodes must be there.

    All are by the indicators' own names.
    """

    class_name: str
    required: set[tuple[str, str]]
    forbidden: set[tuple[str, str]]
    queries: list[dict[str, int]]

    @property
    def named(self) -> list[str]:
        """The indicators that the network must hold."""
        names = {name for part in (*self.required, *self.queries) for name in part}
        return sorted(names - {self.class_name})


def _split(option: str, entry: str, mark: str, example: str) -> tuple[str, str]:
    left, _, right = entry.replace("->", ">").rpartition(mark)
    if not (left.strip() and right.strip()):
        raise InputError(f"{option} cannot be {entry!r}. Write it as in {example}.")
    return left.strip(), right.strip()


def read_constraints(people: Population, options: ClassesOptions) -> Constraints:
    indicators = people.catalogue()
    class_name = f"({CLASS})" if CLASS in map(str.casefold, people.names) else CLASS
    nodes = people.catalogue([class_name])
    arcs = (_split("--require", arc, ">", "'no_work>class'") for arc in options.require)
    required = {(nodes.find(a), nodes.find(b)) for a, b in arcs}
    arcs = (_split("--forbid", arc, ">", "'class>no_work'") for arc in options.forbid)
    forbidden = {(a, b) for x, y in arcs for a in nodes.match([x]) for b in nodes.match([y])}
    if both := sorted(required & forbidden):
        raise InputError(
            f"{listing(map('>'.join, both))} is both required and forbidden. Drop one of the two."
        )
    try:
        TopologicalSorter({b: [a for a, c in required if c == b] for _, b in required}).prepare()
    except CycleError as error:
        raise InputError(f"The required arcs form a circle: {' > '.join(error.args[1])}. Drop one.") from None
    queries = []
    for entry in options.ask:
        answers = [_split("--ask", part, "=", "cold_home=yes+no_car=no") for part in entry.split("+")]
        queries.append({indicators.find(name): yes_or_no(name, answer) for name, answer in answers})
        if len(queries[-1]) < len(answers):
            raise InputError(f"--ask {entry!r} answers one indicator twice. Keep one answer.")
    constraints = Constraints(class_name, required, forbidden, queries)
    check_limit("indicators in --require and --ask", len(constraints.named), MOST_NODES, "Name fewer.")
    return constraints


@dataclass(frozen=True)
class Explanation:
    network: BayesianNetwork
    arcs: pl.DataFrame
    queries: pl.DataFrame
    """The chance of each class given some answers, and the people in the file who gave them."""
    gave: dict[str, np.ndarray]
    """By a query's `answers`, the patterns that have them."""

    @property
    def conditionals(self) -> pl.DataFrame:
        nodes, rows = self.network.nodes, []
        for child, node in enumerate(nodes):
            for cell, probability in np.ndenumerate(self.network.conditional(child)):
                said = [("no", "yes")[state] if i else CLASSES[state] for i, state in enumerate(cell)]
                given = "+".join(f"{nodes[parent].name}={said[parent]}" for parent in node.parents)
                rows.append(
                    {"node": node.name, "given": given, "value": said[child], "probability": probability}
                )
        return pl.DataFrame(rows)


def _queries(
    network: BayesianNetwork, ranks: Ranks, given: dict[str, np.ndarray], asked: list[dict[str, int]]
) -> tuple[pl.DataFrame, dict[str, np.ndarray]]:
    """`given` has each pattern's state of each node."""
    nodes, rows, gave = network.nodes[1:], [], {}
    singles = [{node.name: answer} for node in nodes for answer in (1, 0)]
    member = ranks.classes == np.arange(3)[:, None]
    for index, answers in enumerate([*asked, *singles]):
        if answers in [*asked, *singles][:index]:
            continue
        marked = np.all([given[name] == answer for name, answer in answers.items()], axis=0)
        people = member @ (marked * ranks.people.units)
        said = [(node, ("no", "yes")[answers[node.name]]) for node in nodes if node.name in answers]
        row = {
            "answers": "+".join(f"{node.name}={answer}" for node, answer in said),
            "label": "; ".join(f"{node.label}: {answer}" for node, answer in said),
            "kind": "asked" if index < len(asked) else said[0][1],
            "people": int(people.sum()),
        }
        gave[str(row["answers"])] = marked
        row |= {f"p_{name}": chance for name, chance in network.query(answers).items()}
        rows.append(row | {f"{name}_people": int(n) for name, n in zip(CLASSES, people, strict=True)})
    return pl.DataFrame(rows), gave


def _are_associated(people: Population, first: np.ndarray, second: np.ndarray, pairs: int) -> bool:
    """A design-based test of the covariance of two indicators' `states`, among those who answered both.

    The search could have picked any of `pairs`, so the level is divided by their number (Bonferroni).
    """
    design, mass = people.sample.design, people.mass * ((first != UNKNOWN) & (second != UNKNOWN))
    share = mass / max(mass.sum(), 1e-300)
    a, b = ((answers - share @ answers) * (mass > 0) for answers in (first, second))
    covariance = share @ (a * b)
    scores = (a * b - covariance) * (mass > 0) / max(mass.sum(), 1e-300)
    # Two rare problems that nobody has together would show almost no variance of their own.
    households = people.sample.effective_households((mass > 0)[people.pattern])[0]
    least = (share @ a**2) * (share @ b**2) / max(households, 1)
    variance = max(design.covariance(scores[:, None], pattern=people.pattern)[0, 0], least)
    return bool(
        abs(covariance)
        > np.sqrt(variance) * special.stdtrit(max(design.degrees_of_freedom, 1), 1 - LEVEL / 2 / pairs)
        + 1e-12
    )


def explain(ranks: Ranks, main: list[str], constraints: Constraints, options: ClassesOptions) -> Explanation:
    """The network over the indicators that the expert names, and as many of `main` as there is room for."""
    people = ranks.people
    named = sorted(constraints.named, key=people.names.index)
    others = [name for name in main if name not in named]
    names = [constraints.class_name, *named, *others[: max(options.network_items - len(named), 0)]]
    limits, given, cell = [1.0], {}, ranks.completed_classes.astype(np.intp)
    for name in names[1:]:
        j, rules = people.names.index(name), people.rules
        limits.append((rules.indicators[name].deprived_from or rules.deprived_from) if rules else 0.5)
        given[name] = states(np.where(people.blank[j], np.nan, people.degrees[j]), limits[-1])
        cell = 2 * cell + states(people.completions.degrees[j], limits[-1])
    counts = np.bincount(cell, people.completions.mass, 3 << len(given)).reshape(3, *[2] * len(given))
    # Unequal weights, and members who repeat their household's answers, should earn fewer arcs.
    counts *= people.sample.effective_households()[0] / counts.sum()
    required, forbidden = (
        {(names.index(a), names.index(b)) for a, b in arcs if a in names and b in names}
        for arcs in (constraints.required, constraints.forbidden)
    )
    nodes = []
    for child, parents in enumerate(best_parents(counts, required, forbidden)):
        # One imagined person, spread over the cells, keeps an unseen combination from being impossible.
        family = marginal(counts + 1 / counts.size, (child, *parents))
        nodes.append(
            Node(
                name=names[child],
                label=people.labels[people.names.index(names[child])] if child else CLASS_LABEL,
                deprived_from=limits[child],
                parents=list(parents),
                probabilities=(family / family.sum(axis=child, keepdims=True)).ravel().tolist(),
            )
        )
    network = BayesianNetwork(nodes=nodes)

    def source(a: int, b: int) -> str:
        if (a, b) in required:
            return "expert"
        # The class is made of the indicators, so it depends on each of them.
        if 0 in (a, b) or _are_associated(people, given[names[a]], given[names[b]], comb(len(given), 2)):
            return "data"
        return FOR_FIT

    arcs = [(names[a], names[b], source(a, b)) for b in network.order() for a in nodes[b].parents]
    table = pl.DataFrame(arcs, schema=dict.fromkeys(("from", "to", "source"), pl.String), orient="row")
    return Explanation(network, table, *_queries(network, ranks, given, constraints.queries))
