"""The compiled core, against dense arithmetic and networkx."""

import networkx
import numpy as np
import pytest
from hypothesis import given, settings

from nodelight.graph import host_network
from nodelight.graph.host_network import Network
from nodelight.graph.leiden import compact, leiden, leiden_within
from nodelight.linalg.threads import library_threads
from tests.helpers import random_graph, seeds


@settings(max_examples=20, deadline=None, derandomize=True)
@given(seeds)
def test_operations_match_the_dense_ones(seed):
    matrix, random = random_graph(seed, 20).to_scipy(), np.random.default_rng(seed)
    network, dense, clusters = Network.from_scipy(matrix), matrix.toarray(), compact(random.integers(5, size=20))
    same, members = clusters[:, None] == clusters, np.eye(clusters.max() + 1)[clusters]
    np.testing.assert_allclose(network.inside(clusters).to_scipy().toarray(), dense * same)
    np.testing.assert_allclose(network.weight_inside(clusters), (dense * same).sum(1), rtol=1e-5)
    np.testing.assert_allclose(
        network.contracted(clusters).to_scipy().toarray(), members.T @ (dense * ~same) @ members, rtol=1e-5
    )
    kept = clusters != clusters[0]
    np.testing.assert_allclose(network.among(kept).to_scipy().toarray(), dense[kept][:, kept])
    pieces = network.inside(clusters).components()
    reaches = np.linalg.matrix_power(np.eye(20, dtype=bool) | (dense * same > 0), 20)
    assert ((pieces[:, None] == pieces) == reaches).all()


def test_thinning_drops_both_directions_of_that_share_of_the_edges():
    matrix = random_graph(0, 5000).to_scipy()
    tickets = np.random.default_rng(0).integers(256, size=5000, dtype=np.uint8)
    thinned = Network.from_scipy(matrix).thinned(tickets, np.arange(256) % 10 > 0).to_scipy()
    assert (thinned != thinned.T).nnz == 0 and thinned.nnz / matrix.nnz == pytest.approx(0.9, abs=0.02)


def test_reaches_the_known_best_modularity_of_the_karate_club():
    graph = networkx.karate_club_graph()
    network = Network.from_scipy(networkx.to_scipy_sparse_array(graph, weight=None))
    clusters = leiden(network, network.degrees / np.sqrt(156), np.random.default_rng(0), iterations=5)
    parts = [np.flatnonzero(clusters == number) for number in range(clusters.max() + 1)]
    assert networkx.community.modularity(graph, parts, weight=None) == pytest.approx(0.4198, abs=1e-4)


def test_leaves_a_start_that_holds_everything_together():
    network = Network.from_scipy(networkx.to_scipy_sparse_array(networkx.ring_of_cliques(6, 5)))
    start, mass = np.zeros(30, np.int32), network.degrees / np.sqrt(network.degrees.sum())
    clusters = leiden(network, mass, np.random.default_rng(0), start).reshape(6, 5)
    assert (clusters == clusters[:, :1]).all() and len(set(clusters[:, 0])) == 6


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr(host_network, "MIN_ENTRIES_PER_THREAD", 10)
    monkeypatch.setattr(host_network, "LARGE", 100)
    monkeypatch.setattr("nodelight.graph.leiden.NODES_PER_JOB", 20)
    with library_threads(3):
        yield


@pytest.mark.parametrize("count", [1, 2, 30])
def test_threads_contract_a_graph_as_the_dense_product_does(as_if_large, count):
    matrix, clusters = random_graph(0, 90).to_scipy(), np.random.default_rng(0).permutation(90).astype(np.int32) % count
    members, found = np.eye(count)[clusters], Network.from_scipy(matrix).contracted(clusters)
    np.testing.assert_allclose(
        found.to_scipy().toarray(), members.T @ matrix @ members * (1 - np.eye(count)), rtol=1e-5
    )


def test_batches_and_parts_find_a_ring_of_cliques(as_if_large):
    order = np.random.default_rng(0).permutation(200)
    network = Network.from_scipy(
        networkx.to_scipy_sparse_array(networkx.ring_of_cliques(25, 8), nodelist=order.tolist())
    )
    mass, random, quarters = network.degrees / np.sqrt(network.degrees.sum()), np.random.default_rng(0), order // 40
    in_parts = leiden_within(network.inside(quarters), quarters.astype(np.int32), mass, random, 2)
    for found in (leiden(network, mass, random, in_batches=True), in_parts):
        assert ((found[:, None] == found) == (order[:, None] // 8 == order // 8)).all()
