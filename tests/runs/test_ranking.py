"""``nodelight rank``, against networkx and by hand."""

import io

import networkx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies
from scipy.stats import spearmanr

import nodelight as nl
from nodelight.graph.centrality import measures
from tests.helpers import fit, seeds


def matrix(graph):
    return networkx.to_scipy_sparse_array(graph, dtype=np.float32)


@given(seeds, strategies.booleans(), strategies.booleans())
def test_the_measures_are_networkxs(seed, directed, weighted):
    graph, draws = networkx.gnp_random_graph(25, 0.12, seed, directed), np.random.default_rng(seed)
    for _, _, edge in graph.edges(data=True):
        edge["weight"] = 2.0 ** draws.integers(3) if weighted else 1.0
        edge["length"] = 1 / edge["weight"]
    adj = matrix(graph)
    pairs = [
        (measures.pagerank(adj), networkx.pagerank(graph, tol=1e-10, max_iter=500)),
        (measures.betweenness(adj, directed), networkx.betweenness_centrality(graph, weight="length")),
        (measures.core_numbers(adj, directed), networkx.core_number(graph)),
    ]
    for ours, theirs in pairs:
        np.testing.assert_allclose(ours, [theirs[node] for node in graph], atol=1e-6)


def test_sampled_betweenness_keeps_the_order(monkeypatch):
    adj = matrix(networkx.powerlaw_cluster_graph(1000, 3, 0.3, seed=0))
    exact = measures.betweenness(adj, False)
    monkeypatch.setattr(measures, "MAX_VISITS", 200 * adj.nnz)
    sampled = measures.betweenness(adj, False)
    assert 0.97 < spearmanr(exact, sampled).statistic < 1 and sampled.sum() == pytest.approx(exact.sum(), rel=0.05)


def test_bridging_by_hand():
    """The middle node has weights 3 and 1 into two clusters: 4 x (1 - 9/16 - 1/16)."""
    adj = matrix(networkx.Graph([(0, 1, {"weight": 3}), (1, 2, {"weight": 1})]))
    assert measures.bridging(adj, np.array([0, 0, 1])).tolist() == [0, 1.5, 0]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["AutoCluster", "WVRN"])
@pytest.mark.parametrize("measure", ["pagerank", "degree", "betweenness", "bridging"])
def test_the_two_ends_of_a_bridge_lead_in_any_run(method, measure, cli, cliques):
    cli(f"fit --model {method} {cliques} --out run")
    table = pd.read_csv(io.StringIO(cli(f"rank run --by {measure} -n 3")))
    assert list(table)[:2] == ["id", "score"] and set(table["id"][:2]) == {"red0", "blue0"}
    assert len(table) == 3 and table["score"][1] > table["score"][2]


def test_direction_and_the_users_unit_count():
    edges = pd.DataFrame({"source": list("aabc"), "target": list("bcdd"), "weight": [3e-50, 1e-50, 1e-50, 1e-50]})
    result = fit(nl.GreedyEntropy(), nl.Files(edges, directed=True))
    assert result.rank()["id"].tolist() == list("dbca")
    assert result.rank("degree", 1)["score"].item() == pytest.approx(4e-50, abs=0, rel=1e-6)
    assert result.rank("betweenness", None).query("score > 0")["id"].tolist() == ["b"]
    with pytest.raises(nl.InputError, match="pagerank"):
        result.rank("page_rank")
