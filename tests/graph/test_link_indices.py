import itertools

import networkx
import numpy as np
import pytest
from hypothesis import given

import nodelight as nl
from nodelight.graph.links import indices as link_indices
from nodelight.graph.links.indices import classic_indices, popular_pairs, two_step_pairs
from nodelight.graph.links.pairs import LinkGraph
from nodelight.linalg import scipy_rows
from tests.helpers import random_graph, seeds

PEERS = {
    "adamic_adar": networkx.adamic_adar_index,
    "resource_allocation": networkx.resource_allocation_index,
    "preferential_attachment": networkx.preferential_attachment,
    "common_neighbours": lambda graph, pairs: ((u, v, len(networkx.common_neighbors(graph, u, v))) for u, v in pairs),
}


@given(seeds)
def test_indices_and_their_best_pairs_agree_with_networkx(seed):
    adj = random_graph(seed, 16)
    links, graph = LinkGraph.of(nl.Graph(adj)), networkx.from_scipy_sparse_array(adj.to_scipy())
    pairs = [pair for pair in itertools.combinations(graph, 2) if not graph.has_edge(*pair)]
    assert links.num_open == len(pairs)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scipy_rows, "BLOCK_ENTRIES", 16)
        for index, peer in PEERS.items():
            expected = [score for *_, score in peer(graph, pairs)]
            assert classic_indices(links, links.key(*np.array(pairs).T))[index] == pytest.approx(expected)
            if index != "preferential_attachment":
                best = classic_indices(links, two_step_pairs(links, index, 5))[index]
                assert sorted(best) == pytest.approx(sorted(expected)[-5:])
    assert sorted(popular_pairs(links, links.degree, 1000)) == sorted(links.key(*np.array(pairs).T))


def test_the_paths_through_a_hub_are_not_all_walked(monkeypatch):
    leaves = np.arange(1, 3000)
    source, target = np.r_[0 * leaves, 1, 2], np.r_[leaves, 3000, 3000]
    links, walked = LinkGraph(3001, source, target, np.ones(len(source))), []
    monkeypatch.setattr(link_indices, "FREE_PATHS", 0)
    monkeypatch.setattr(link_indices, "budgeted", lambda costs: walked.append(costs.sum()) or [slice(None)])
    assert links.key(np.array(1), np.array(2)) in two_step_pairs(links, "resource_allocation", 10)
    assert walked[0] <= link_indices.PATHS_PER_EDGE * len(source)


def test_a_log_worked_by_hand():
    rows = np.array([[0, 1, 1, 10], [1, 0, 2, 40], [2, 1, 1, 20], [2, 3, 1, 20]]).T
    links = LinkGraph(4, *rows, directed=True)
    assert links.degree.tolist() == [1, 2, 2, 1] and links.age.tolist() == [0.75, 0, 0.25, 0.25]
    assert links.strength[0, 1] == pytest.approx(2) and links.strength[3, 2] == pytest.approx(1)
    # The entries are 0-1, 1-0, 1-2, 2-1, 2-3 and 3-2.
    assert links.points_out.tolist() == [1, 1, 0, 1, 1, 0] and links.points_in.tolist() == [1, 1, 1, 0, 0, 1]
    assert links.recent_degree(0.25).tolist() == [0.125, 0.625, 1, 0.5]
    assert links.without(links.key(np.array([1]), np.array([0]))).source.tolist() == [2, 2]
    assert [end.tolist() for end in links.likelier_way(np.array([2]))] == [[2], [0]]
