import igraph
import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hardship.analyses.takeup.graph import centrality
from hardship.analyses.takeup.graph.centrality import measure_centrality, walks
from tests.reference import learning


def measure(network, **settings):
    return measure_centrality(network, **({"pivots": 64, "seed": 0, "jobs": 1} | settings))


def in_order(values):
    return [values[node] for node in range(len(values))]


@given(st.integers(1, 30), st.floats(0, 0.5), st.integers(0, 999))
def test_centralities_equal_networkx_with_isolates_and_several_components(network_of, size, density, seed):
    graph = nx.gnp_random_graph(size, density, seed)
    leaders = list(range(0, size, 7))[: seed % 4]
    found = measure(network_of(graph, leaders)).columns
    for name, peer in (
        ("clustering", nx.clustering),
        ("betweenness", nx.betweenness_centrality),
        ("closeness", nx.closeness_centrality),
    ):
        np.testing.assert_allclose(found[name], in_order(peer(graph)), atol=1e-12)
    lengths = [nx.single_source_shortest_path_length(graph, leader, cutoff=10) for leader in leaders] or [{}]
    distances = np.array([[reach.get(node, 10) for node in graph] for reach in lengths])
    np.testing.assert_allclose(found["leader_min_distance"], distances.min(axis=0))
    np.testing.assert_allclose(found["leader_mean_distance"], distances.mean(axis=0))
    adjacency, vector = nx.to_numpy_array(graph), found["eigenvector"]
    np.testing.assert_allclose(adjacency @ vector, np.linalg.eigvalsh(adjacency)[-1] * vector, atol=1e-7)
    assert np.linalg.norm(vector) == pytest.approx(1)


def test_the_eigenvector_settles_between_two_hamlets_that_are_almost_equally_dense(network_of):
    graph = nx.disjoint_union(nx.lollipop_graph(8, 3), nx.lollipop_graph(8, 2))
    expected = np.abs(np.linalg.eigh(nx.to_numpy_array(graph))[1][:, -1])
    np.testing.assert_allclose(measure(network_of(graph)).columns["eigenvector"], expected, atol=1e-7)


def test_short_walks_equal_matrix_powers_around_a_hub(network_of):
    graph = nx.compose(nx.star_graph(120), nx.gnp_random_graph(121, 0.02, 1))
    network = network_of(graph)
    values = 1.0 + (network.owners + network.indices) % 3
    origins, goals = np.random.default_rng(0).integers(0, 121, (2, 500))
    powers = [np.linalg.matrix_power(network.matrix(values).toarray(), k)[origins, goals] for k in (1, 2, 3)]
    np.testing.assert_array_equal(walks(network, values, origins, goals), powers)


@pytest.mark.parametrize("lanes", [1, 32])
def test_path_counts_beyond_the_range_of_floats_stay_right(network_of, monkeypatch, lanes):
    monkeypatch.setattr(centrality, "_lanes", lambda network, component: np.array([lanes]))
    # 4^600 shortest paths join the ends of this chain of bundles.
    graph = nx.empty_graph(3001)
    graph.add_edges_from(
        (hub + side, hub + way) for hub in range(0, 3000, 5) for way in range(1, 5) for side in (0, 5)
    )
    found = measure(network_of(graph)).columns["betweenness"]
    # The middle hub carries every pair across it, and half of the six pairs in each bundle beside it.
    assert found[1500] == pytest.approx((1500 * 1500 + 6) / (3000 * 2999 / 2))


def test_sampled_centralities_are_unbiased_and_their_stated_errors_hold(network_of):
    graph = nx.disjoint_union(nx.connected_watts_strogatz_graph(600, 6, 0.1, seed=1), nx.path_graph(9))
    network = network_of(graph, range(0, 609, 5))
    exact = measure(network).columns
    samples = [measure(network, exact_up_to=100, seed=seed) for seed in range(20)]
    assert samples[0].sampled.tolist() == [True] * 600 + [False] * 9
    for name in ("closeness", "betweenness"):
        errors = np.array([sample.columns[name] - exact[name] for sample in samples])
        stated = np.array([getattr(sample, f"{name}_se") for sample in samples])
        assert np.sqrt((errors**2).mean() / (stated**2).mean()) == pytest.approx(1, abs=0.15)
        assert abs(errors.mean()) < 0.01 * exact[name].mean()
        assert np.abs(errors[:, 600:]).max() < 1e-12
    mean = np.mean([sample.columns["leader_mean_distance"] for sample in samples], axis=0)
    np.testing.assert_allclose(mean, exact["leader_mean_distance"], atol=0.25)


def test_the_mean_distance_holds_for_more_leaders_than_a_word_has_bits(network_of):
    graph, leaders = nx.gnp_random_graph(300, 0.008, 1), range(0, 300, 2)
    distances = np.minimum(nx.floyd_warshall_numpy(graph)[leaders], 10)
    found = measure(network_of(graph, leaders)).columns
    np.testing.assert_allclose(found["leader_mean_distance"], distances.mean(axis=0))


def test_a_village_of_thousands_equals_igraph(network_of):
    graph = nx.barabasi_albert_graph(2100, 2, seed=0)
    expected = np.array(igraph.Graph.from_networkx(graph).betweenness()) / (2099 * 2098 / 2)
    np.testing.assert_allclose(
        measure(network_of(graph), jobs=2).columns["betweenness"], expected, atol=1e-12
    )


def test_centralities_equal_the_stored_answers_of_igraph_in_r(network_of):
    stored, graph = vars(learning("takeup")), nx.empty_graph(80)
    graph.add_edges_from(stored.pop("edges").tolist())
    found = measure(network_of(graph, [0, 29, 54])).columns
    for name, expected in stored.items():
        np.testing.assert_allclose(found[name], expected, atol=1e-7, err_msg=name)
