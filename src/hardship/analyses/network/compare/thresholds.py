"""What the answers say about a household's cell when the cells differ in thresholds alone.

If cell c has the network exp(τ_c·x + x′Wx/2), the edges cancel from the odds of one cell against another:
P(c | x) ∝ exp(a_c + τ_c·x). A product x_j·x_k enters those odds only if its edge differs.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from hardship.analyses.network.compare.split import Split
from hardship.errors import check_limit

# Ridges are 1 / the variance of a normal prior. The weak one only keeps a separated coefficient finite.
WEAK, _INTERACTIONS, _CELL_ALONE, _CELL_TERMS = 0.01, 1.0, 4.0, 0.1
_MOST_PROFILES, _MOST_TERMS, _LEAST_ROWS = 60, 1500, 20


@dataclass(frozen=True)
class Terms:
    """The columns (m, k) that may tell cells apart while their edges are equal, with the ridge on each."""

    columns: np.ndarray
    ridge: np.ndarray
    is_random: np.ndarray
    """The columns whose coefficients are taken as standard normal, and not just kept finite."""

    def adding(self, columns: np.ndarray, ridge: float, *, are_random: bool = False) -> "Terms":
        count = columns.shape[1]
        return Terms(
            np.hstack([self.columns, columns]),
            np.append(self.ridge, np.full(count, ridge)),
            np.append(self.is_random, np.full(count, are_random)),
        )

    @classmethod
    def of(cls, split: Split, items: np.ndarray | slice = slice(None)) -> "Terms":
        patterns, values, expected = split.patterns, split.patterns.values[:, items], split.expected[:, items]
        gaps = (values < 0).any(axis=0)
        # An unknown answer shifts the odds by more where a yes is likelier, and gaps may differ by cell.
        plain = [values == 1, values[:, gaps] < 0, (expected * (values < 0))[:, gaps]]
        crossed = []
        if (covariates := patterns.covariates) is not None:
            what, remedy = "pairs of an item and a background term", "Adjust for fewer columns."
            check_limit(what, values.shape[1] * covariates.shape[1], _MOST_TERMS, remedy)
            sizes = np.bincount(patterns.profile[split.base], split.entries.counts)
            plain.append(covariates)
            crossed = [
                patterns.profile[:, None] == np.argsort(-sizes, kind="stable")[:_MOST_PROFILES],
                (expected[:, :, None] * covariates[:, None]).reshape(len(values), -1),
            ]
        ridges = [np.full(part.shape[1], WEAK) for part in plain]
        ridges += [np.full(part.shape[1], _INTERACTIONS) for part in crossed]
        ridge = np.concatenate(ridges)
        return cls(np.hstack([*plain, *crossed], dtype=float), ridge, np.zeros(len(ridge), bool))


def comparable(split: Split, masses: np.ndarray) -> np.ndarray:
    """The items that groups with these `masses` (groups, m) answer at rates within a half of each other.

    A gap in any other item would give a row's group away, and leave nothing to test. So would the answer to
    an item that defines the groups.
    """
    rates = masses @ (split.patterns.values >= 0) / masses.sum(axis=1, keepdims=True)
    return (np.ptp(rates, axis=0) <= 0.5) & ~split.defining


def cell_chances(split: Split, traits: np.ndarray) -> np.ndarray:
    """P(cell | pattern) (m, cells) by multinomial regression.

    A cell's slopes are the sum of those of its 0/1 `traits` (cells, d), and of a small part of its own.
    """
    from scipy import optimize

    mass = sparse.coo_array(
        (split.entries.mass, (split.base, split.cell)), (len(split.patterns), len(traits))
    ).toarray()
    totals, sizes = mass.sum(axis=1), mass.sum(axis=0)
    by_trait = (mass @ traits).T
    terms = Terms.of(
        split, comparable(split, by_trait[by_trait.sum(axis=1) >= min(_LEAST_ROWS, sizes.max())])
    )
    x = np.column_stack([np.ones(len(totals)), terms.columns - totals @ terms.columns / totals.sum()])
    loads = np.hstack([np.eye(len(traits)), traits])
    ridge = np.repeat([_CELL_ALONE, _CELL_TERMS], [len(traits), traits.shape[1]])
    ridge = np.vstack([np.where(ridge == _CELL_ALONE, 0, 1e6), np.maximum.outer(terms.ridge, ridge)])
    # In units of about one standard error, the search is well conditioned and its tolerance has a meaning.
    unit = (np.outer(totals @ x**2 / totals.sum(), sizes @ loads) + ridge + 1e-9) ** -0.5
    start = np.log(sizes + 1e-9)

    def log_chances(steps: np.ndarray) -> np.ndarray:
        return special.log_softmax(start + x @ ((steps.reshape(unit.shape) * unit) @ loads.T), axis=1)

    def loss(steps: np.ndarray) -> tuple[float, np.ndarray]:
        logs, slopes = log_chances(steps), steps.reshape(unit.shape) * unit
        gradient = x.T @ (totals[:, None] * np.exp(logs) - mass) @ loads + ridge * slopes
        return (ridge * slopes**2).sum() / 2 - np.vdot(mass, logs), (gradient * unit).ravel()

    settings = {"maxiter": 300, "gtol": 0.02, "ftol": 0}
    found = optimize.minimize(loss, np.zeros(unit.size), jac=True, method="L-BFGS-B", options=settings)
    return np.exp(log_chances(found.x))
