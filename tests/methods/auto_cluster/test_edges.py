"""Communities from the edges alone."""

import networkx
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import adjusted_mutual_info_score
from torch_geometric.data import Data

import nodelight as nl
from benchmarks.planted import blocks, cliques, lfr
from nodelight.estimators.communities.backbone import as_network
from nodelight.estimators.communities.edges import EdgeSearch
from nodelight.graph import host_network
from tests.helpers import fit
from tests.methods.auto_cluster.graphs import ami, cluster, tables


def two_scales(seed=0):
    """Four groups of four communities."""
    (fine, block), (coarse, _) = blocks([40] * 16, 10, 0.05, seed), blocks([160] * 4, 3, 0, seed + 1)
    return np.concatenate([fine, coarse]), block


@pytest.mark.parametrize(
    "graph",
    [
        blocks([40] * 200, 10, 0.2),
        cliques(100, 5),
        cliques(60, 5, ring=True),
        blocks([3000, 300, 100, 30, 30], 12, 0.1),
        blocks([500, 500], 14, 0.2),
    ],
    ids=["200 blocks", "separate cliques", "a ring of cliques", "uneven", "two"],
)
def test_finds_the_communities_however_many_or_uneven(graph):
    edges, block = graph
    result = cluster(edges, len(block))
    assert ami(result, block) > 0.97 and result.metrics["cluster/count"] == block.max() + 1
    assert result.info["details"]["has_structure"]


def test_finds_communities_with_power_laws_of_degrees_and_sizes():
    edges, block = lfr(3000, 0.5)
    assert ami(cluster(edges), block) > 0.97


def test_finds_communities_of_two_kinds_of_node():
    random, users = np.random.default_rng(0), np.repeat(np.arange(1200), 5)
    items = np.where(
        random.random(6000) < 0.1, random.integers(240, size=6000), users // 40 * 8 + random.integers(8, size=6000)
    )
    found = fit(nl.AutoCluster(), nl.Files(pd.DataFrame({"user": users, "item": items}))).predictions
    truth = found["id"].astype(int) // np.where(found["type"] == "user", 40, 8)
    assert found["cluster"].nunique() == 30 and (found.groupby("cluster")["type"].nunique() == 2).all()
    assert pd.crosstab(truth, found["cluster"]).max().sum() > 0.97 * len(found)


@pytest.mark.slow
@pytest.mark.parametrize("count", [None, 4])
@pytest.mark.parametrize("nuisance", ["isolated", "pairs", "triangles", "leaves", "hub", "weight"])
def test_nuisances_do_not_decide_the_answer(nuisance, count):
    edges, block = blocks([100] * 4, 12, 0.15)
    extra = {
        "pairs": 400 + cliques(2000, 2)[0],
        "triangles": 400 + cliques(1000, 3)[0],
        "leaves": np.stack([np.zeros(25_000, int), np.arange(400, 25_400)], axis=1),
        "hub": np.stack([np.full(400, 400), np.arange(400)], axis=1),
        "weight": [[0, 399]],
    }
    edges = np.concatenate([edges, extra.get(nuisance, edges[:0])])
    weight = np.append(np.ones(len(edges) - 1), 1e6) if nuisance == "weight" else None
    result = cluster(edges, 9400 if nuisance == "isolated" else None, weight, nl.AutoCluster(count))
    assert ami(result, block) > 0.95


def test_a_node_with_nothing_to_go_by_is_in_no_cluster(cli):
    result = fit(nl.AutoCluster(), tables(cliques(3, 5)[0], 18), out="run")
    lone = result.predictions[15:]
    assert (lone[["cluster", "level_1"]] == -1).all(axis=None) and (lone["confidence"] == 0).all()
    assert result.metrics["cluster/count"] == result.info["details"]["count"] == 3
    assert pd.read_csv("run/clusters.csv")["cluster"].tolist() == [0, 1, 2]


def test_a_graph_with_no_edges_and_no_attributes_has_no_clusters():
    result = fit(nl.AutoCluster(), Data(edge_index=torch.zeros(2, 0, dtype=torch.long), num_nodes=5), out="run")
    assert result.predictions["cluster"].tolist() == [-1] * 5 and result.metrics["cluster/count"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("resolution", [0.5, 1, 2])
@pytest.mark.parametrize(
    "graph",
    [
        networkx.random_labeled_tree(400, seed=0),
        networkx.convert_node_labels_to_integers(networkx.grid_2d_graph(25, 25)),
        networkx.gnm_random_graph(600, 800, seed=0),
        networkx.random_geometric_graph(800, 0.045, seed=0),
    ],
    ids=["tree", "grid", "sparse noise", "geometric"],
)
def test_every_community_is_connected_at_every_level(graph, resolution):
    found = cluster(np.array(graph.edges), len(graph), method=nl.AutoCluster(resolution=resolution)).predictions
    for column in found.filter(regex="cluster|level_"):
        for _, members in found[found[column] >= 0].groupby(column):
            assert networkx.is_connected(graph.subgraph(members.index)), column


def test_levels_are_nested_and_described():
    edges, block = two_scales()
    result = fit(nl.AutoCluster(), tables(edges), out="run")
    found, levels = result.predictions, pd.read_csv("run/levels.csv")
    assert result.info["details"]["level_counts"] == [4, 16] and found["cluster"].equals(found["level_2"])
    assert ami(result, block) > 0.95 and pd.crosstab(block // 4, found["level_1"]).max().sum() > 630
    assert levels["level"].tolist() == [1] * 4 + [2] * 16 and levels["title"].notna().all()
    parents = found.groupby("level_2")["level_1"].unique().explode()
    assert levels[4:].set_index("cluster")["parent"].to_dict() == parents.to_dict() and len(parents) == 16


def test_a_higher_resolution_is_finer():
    edges, block = two_scales()
    results = [cluster(edges, method=nl.AutoCluster(resolution=value)) for value in (0.25, 1, 2)]
    assert [result.metrics["cluster/count"] for result in results] == [4, 16, pytest.approx(32, abs=3)]
    assert ami(results[0], block // 4) > 0.95
    with pytest.raises(nl.InputError, match="only one"):
        cluster(edges, method=nl.AutoCluster(4, resolution=2))


@pytest.mark.parametrize("count", [1, 4, 7, 16, 40])
def test_a_given_count_is_met(count):
    assert cluster(two_scales()[0], method=nl.AutoCluster(count)).metrics["cluster/count"] == count


def test_the_unit_of_weight_changes_nothing():
    edges = blocks([50] * 6, 8, 0.4)[0]
    weight = np.random.default_rng(0).integers(1, 9, len(edges))
    first, second = (cluster(edges, 300, weight * unit).predictions for unit in (1, 2.0**-30))
    assert first["cluster"].equals(second["cluster"])


@pytest.mark.slow
@pytest.mark.parametrize("communities", [5, 150])
def test_the_narrow_numbers_of_a_large_graph_change_no_answer(communities, monkeypatch):
    data = nl.Planted(3000, communities, homophily=0.8)
    expected = fit(nl.AutoCluster(), data).predictions
    monkeypatch.setattr(host_network, "MIN_NODES_TO_NARROW", 1)
    pd.testing.assert_frame_equal(fit(nl.AutoCluster(), data).predictions, expected)


@pytest.mark.slow
def test_a_large_search_recovers_from_a_start_that_knows_nothing():
    """That is what Leiden gives on millions of nodes in a few huge communities."""
    graph, random = nl.Planted(200_000, 20, num_features=0).dataset.graph, np.random.default_rng(0)
    search = EdgeSearch(as_network(graph.adj), random)
    blind = search.polish(random.integers(100, size=200_000, dtype=np.int32), roughly=True)
    found = search.by_description_length(search.polish(search.sampled_until_significant(blind), roughly=True))
    assert adjusted_mutual_info_score(graph.y, blind) < 0.1 and adjusted_mutual_info_score(graph.y, found) > 0.95
