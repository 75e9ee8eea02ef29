"""The items' shares of yes, with their intervals."""

import numpy as np

from hardship.analyses.network.data.reading import Rows
from hardship.analyses.network.data.responses import Responses
from hardship.compute.patterns import collapse
from hardship.estimates import Estimates
from hardship.survey.variance import column_blocks


def known_shares(responses: Responses) -> np.ndarray:
    """The weighted shares (p) among the known answers; NaN where nobody answers."""
    yes, no = (responses.mass @ responses.patterns.answers).reshape(2, -1)
    return yes / np.where(yes + no > 0, yes + no, np.nan)


def share_estimates(shares: np.ndarray, parts: list[Responses], rows: Rows, codes: np.ndarray) -> Estimates:
    """The `shares` (groups, p) of the `parts`, as domains of the `rows`, whose groups are in `codes`.

    Further groups stay in the design. A share may count the likely answers behind gaps. Its error is that of
    the known answers.
    """
    patterns, position = rows.patterns
    pairs, entry = collapse(np.array([position, codes]).T)
    whole = rows.as_drawn(patterns.take(pairs[:, 0]), entry)
    group = pairs[whole.pattern_of, 1]
    groups = int(group.max()) + 1
    domains, own = whole.design.domains(group, groups), slice(len(parts))
    variance, answered = np.empty((2, groups, shares.shape[1]))
    for block in column_blocks(shares.shape[1], len(whole.design)):
        answers = whole.patterns.values[whole.pattern_of, block]
        yes, known = domains.cell_totals(answers == 1), domains.cell_totals(answers >= 0)
        answered[:, block], variance[:, block] = domains.totals(known), domains.ratios(yes, known)[1][0]
    se = np.where(answered > 0, np.sqrt(np.maximum(variance, 0)), np.nan)
    critical = domains.critical_values[:, None]
    trials = rows.sample.effective_households(None, codes, groups)
    size = answered * (trials / np.bincount(domains.of_row, whole.design.mass))[:, None]
    others, cases = (np.array([part.cells[a, a].diagonal() for part in parts]) for a in (0, 1))
    households = np.array([[part.all_households] for part in parts])
    return Estimates.of_shares(
        shares, se[own], critical[own], households, size=size[own], cases=cases, others=others
    )


def conditional_shares(
    responses: Responses,
    given: np.ndarray,
    answer: int,
    other: np.ndarray,
    filled: np.ndarray | None = None,
) -> Estimates:
    """For each pair, the share with the `other` item among those who gave `answer` to the `given`.

    `filled` shares count the likely answers behind gaps. They get the errors of the known answers.
    """
    values, mass = responses.patterns.values, responses.mass
    share, se, households = np.empty((3, len(given)))
    for block in column_blocks(len(given), len(responses.design)):
        known = (values[:, given[block]] == answer) & (values[:, other[block]] >= 0)
        yes, total = known & (values[:, other[block]] == 1), mass @ known
        base = np.maximum(total, 1e-300)
        share[block] = np.where(total > 0, mass @ yes / base, np.nan)
        scores = yes - (mass @ yes / base) * known
        se[block] = np.sqrt(np.maximum(responses.variance(scores), 0)) / base
        households[block] = responses.households(known)
    share = share if filled is None else np.where(np.isnan(share), np.nan, filled)
    return Estimates.of_shares(share, se, responses.design.critical_value, households, size=households)
