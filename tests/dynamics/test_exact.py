"""Against brute force, and against identities that must hold."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

from benchmarks.simulated.dynamics import ITEMS, panel
from hardship import fit_dynamics
from hardship.analyses.dynamics.fitting import estimate
from hardship.analyses.dynamics.fitting.histories import Histories
from hardship.analyses.dynamics.inference.rates import RateDefinitions, spells
from hardship.analyses.dynamics.inference.sandwich import Values, moments
from hardship.analyses.dynamics.inference.shifts import Shifts
from hardship.analyses.dynamics.reading.waves import Waves
from hardship.compute.patterns import renumbered
from hardship.survey import Design, significance

KEYS = {"id": "household", "time": "year", "items": list(ITEMS), "starts": 2}


@given(st.integers(0, 10**6), st.integers(2, 3), st.integers(1, 4), st.booleans())
def test_forward_backward_viterbi_and_spells_equal_a_sum_over_paths(seed, states, waves, shared_route):
    rng = np.random.default_rng(seed)
    chain = rng.dirichlet(np.ones(states), (states, 3)).transpose(0, 2, 1).copy()
    emission, size = rng.random((states, 5)), 300
    route = rng.integers(0, 3, (waves, 1 if shared_route else size))
    histories = Histories.of(route, rng.integers(0, 5, (waves, size)), rng.random(size), np.arange(size))
    paths = np.array(list(product(range(states), repeat=waves)))
    before = np.column_stack([np.zeros(len(paths), int), paths[:, :-1]])
    joint = (
        chain[before[..., None], paths[..., None], histories.route]
        * emission[paths[..., None], histories.seen]
    ).prod(1)
    posterior = joint / joint.sum(0)

    loglik, moves, shown = histories.expect(chain, emission)
    assert loglik == pytest.approx(histories.mass @ np.log(joint.sum(0)))
    counts, weighted = (np.zeros_like(moves), np.zeros_like(shown)), (posterior * histories.mass)[:, None]
    np.add.at(counts[0], (before[..., None], paths[..., None], histories.route), weighted)
    np.add.at(counts[1], (paths[..., None], histories.seen), weighted)
    np.testing.assert_allclose(moves, counts[0], atol=1e-10)
    np.testing.assert_allclose(shown, counts[1], atol=1e-10)
    best = np.ravel_multi_index(histories.viterbi(chain, emission), [states] * waves)
    np.testing.assert_allclose(joint[best, np.arange(len(best))], joint.max(0))

    observed, least = np.arange(waves) != 2, min(waves, 2)
    definitions = RateDefinitions(
        Waves(["w"] * waves, observed), "free", np.arange(states) > 0, least, observed
    )
    times = (paths[:, observed] > 0).sum(1)
    wanted = np.array([times == 0, (times > 0) & (times < least), times >= least]) @ posterior
    np.testing.assert_allclose(spells(histories.pairs(chain, emission), definitions), wanted, atol=1e-10)


def test_long_histories_do_not_underflow():
    histories = Histories.of(np.zeros((200, 1), int), np.zeros((200, 1), int), np.ones(1), np.arange(1))
    loglik, _, _ = histories.expect(np.full((2, 2, 1), 0.5), np.full((2, 1), 1e-60))
    assert loglik == pytest.approx(200 * np.log(1e-60))


@pytest.mark.parametrize("lonely", ["adjust", "average", "certainty"])
@pytest.mark.parametrize("clustered", [False, True])
def test_variance_by_history_is_the_variance_by_household(lonely, clustered):
    rng, size = np.random.default_rng(1), 200
    strata = np.append(rng.integers(0, 4, size - 1), 4)
    psu = strata * 10 + rng.integers(0, 5, size) if clustered else None
    design = Design(np.append(rng.integers(0, 4, size - 1), 1.0), rng.random(size), strata, psu, lonely)
    values, pattern, scores, parts = (
        rng.normal(size=(2, 7)),
        rng.integers(0, 7, size),
        np.zeros((size, 4)),
        [],
    )
    for number, households in enumerate((np.arange(0, 90), np.arange(120, size))):
        histories = Histories.of(
            np.zeros((1, 1), int), pattern[None, households], design.mass[households], households
        )
        parts.append(Values(histories, 2 * number + np.arange(2), lambda some: values[:, some.seen[0]], 2))
        scores[households, 2 * number : 2 * number + 2] = values[:, pattern[households]].T
    wanted = design.covariance(scores)
    np.testing.assert_allclose(moments(design, parts)[0], wanted, atol=1e-9)


def test_counts_equal_repeated_households():
    data = panel(np.random.default_rng(2), 400).with_columns(n=pl.col("household") % 3 + 1)
    copies = [
        data.filter(pl.col("n") > copy).with_columns(pl.col("household") + 1000 * copy) for copy in range(3)
    ]
    counted, repeated = fit_dynamics(data, **KEYS, count="n"), fit_dynamics(pl.concat(copies), **KEYS)
    assert counted.fit["bic"][0] == pytest.approx(repeated.fit["bic"][0], rel=1e-12)
    np.testing.assert_allclose(
        counted.rates["estimate", "se", "part"], repeated.rates["estimate", "se", "part"], rtol=1e-5
    )


def test_a_search_on_a_sample_ends_at_the_optimum_of_everyone(monkeypatch):
    rng = np.random.default_rng(8)
    data = panel(rng, 2000).with_columns(
        x=rng.normal(size=8000), rare=pl.col("household") % 40 == 0, odd=pl.col("household") == 7
    )
    options = KEYS | {"items": [*ITEMS, "odd"], "covariates": "x,rare", "starts": 4}
    whole = fit_dynamics(data, **options)
    monkeypatch.setattr(estimate, "_SEARCH_SAMPLE", 150)
    assert fit_dynamics(data, **options).loglik == pytest.approx(whole.loglik, rel=1e-10)


@given(st.lists(st.integers(-3, 3)), st.sampled_from([1, 10**6, 2**60]), st.integers(-99, 10**5))
def test_renumbering_equals_numpys_unique(numbers, step, offset):
    codes = np.array(numbers, np.int64) * step + offset
    for ours, theirs in zip(renumbered(codes), np.unique(codes, return_inverse=True), strict=True):
        assert ours.tolist() == theirs.tolist()


def test_copies_within_a_psu_add_no_evidence():
    data = panel(np.random.default_rng(3), 600).with_columns(psu="household")
    copies = pl.concat(data.with_columns(pl.col("household") + 1000 * copy) for copy in range(8))
    once, cloned = (fit_dynamics(frame, **KEYS, psu="psu", states="2-3") for frame in (data, copies))
    assert cloned.fit["design_effect"].to_list() == pytest.approx([8, 8], rel=0.01)
    assert (cloned.states, cloned.fit["states"][cloned.fit["bic"].arg_min()]) == (2, 3)
    np.testing.assert_allclose(cloned.rates["se"], once.rates["se"], rtol=1e-4)


def test_one_wave_is_a_latent_class_model_that_the_scorecard_reproduces():
    rng = np.random.default_rng(4)
    data = panel(rng, 20_000, 1).select(*ITEMS)
    data = pl.DataFrame([column.set(pl.Series(rng.random(len(column)) < 0.1), None) for column in data])
    result = fit_dynamics(data, starts=2)
    answers = data.to_numpy().astype(float)
    joint = result.initial * np.nanprod(
        [
            np.where(a[:, None] == 1, p[:, 1], np.where(a[:, None] == 0, p[:, 0], np.nan))
            for a, p in zip(answers.T, result.response.values(), strict=True)
        ],
        axis=0,
    )
    assert result.loglik == pytest.approx(np.log(joint.sum(1)).sum())
    np.testing.assert_allclose(result.rows["p_deprived"], joint[:, 1] / joint.sum(1), atol=1e-6)
    np.testing.assert_allclose(
        special.expit(result.rows["points"].to_numpy() - result.pooled.weights.threshold),
        result.rows["p_deprived"],
        atol=1e-4,
    )


def test_thresholds_and_agreement_follow_from_the_rows():
    data = panel(np.random.default_rng(5), 800).with_columns(w=1.0 + pl.col("household") % 4)
    result = fit_dynamics(data, **KEYS, weight="w", invariance="none")
    rows, weights = result.rows, data["w"].to_numpy()
    agree = ((rows["p_deprived"] > 0.5) == (data.select(*ITEMS).sum_horizontal() >= 3)).to_numpy()
    table = result.tables["agreement"].filter(rule="count", outcome="agree", wave="all")
    assert table["share"].item() == pytest.approx(np.average(agree, weights=weights))
    above = np.average((rows["p_deprived"] >= 0.8).to_numpy()[1::4], weights=weights[1::4])
    assert result.tables["thresholds"].filter(wave="2022", threshold=0.8)["share"].item() == pytest.approx(
        above
    )


def test_the_rao_scott_tail_matches_simulation():
    rng, eigenvalues = np.random.default_rng(6), np.array([3, 1, 0.5, 0.5, 0.2])
    draws = rng.chisquare(1, (1_000_000, 5)) @ eigenvalues
    scores = np.append(np.quantile(draws, 0.998) ** 0.5, np.zeros(4))
    assert significance.rao_scott_test(scores, np.diag(eigenvalues), 10**6)[2] == pytest.approx(
        0.002, rel=0.08
    )
    assert significance.rao_scott_test(np.array([3.0]), np.eye(1), 12)[2] == pytest.approx(
        2 * stats.t.sf(3, 12), rel=0.1
    )


def test_the_penalised_m_step_minimises_eq_4():
    rng = np.random.default_rng(7)
    data = panel(rng, 1500, 3, shifts={"In arrears": np.outer(np.arange(1500) % 2, [1.5, 1.5, 0.2])})
    result = fit_dynamics(data.with_columns(g=pl.col("household") % 2), **KEYS, by="g")
    model = Shifts(result.panel, result.checked)
    strengths, state = (1.0, 0.5, 0.7), model.start
    for _ in range(20):
        state = model.penalised(state, strengths)
    shown = model.null.data.histories.expect(state.chain, model.emission(state.logits))[2]
    step = [item.name for item in result.panel.items].index("In arrears")
    worse, trials = (counts[step] for counts in model.binomials(shown))

    def objective(x):
        shifts = x[2:].reshape(2, 3, 2)
        logits = x[:2] + shifts[0] + np.array([0, 1])[:, None, None] * shifts[1]
        whole = np.sqrt(6 * (shifts**2).sum((1, 2)))
        states = np.abs(shifts[..., 0] - shifts[..., 1]).sum(1)
        waves = np.sqrt(sum((shifts[:, t] - shifts[:, s]) ** 2 for t, s in ((0, 1), (0, 2), (1, 2)))).sum(1)
        loss = (trials * np.logaddexp(0, logits) - worse * logits).sum()
        return loss + model.noise[step].ravel() @ (np.array(strengths) @ [whole, states, waves])

    found = np.append(state.base[step], state.shifts[step])
    assert state.parameters[step, 1] > 0
    for start in (found, found + rng.normal(0, 0.1, len(found))):
        assert objective(found) < optimize.minimize(objective, start, method="Powell").fun + 0.02
