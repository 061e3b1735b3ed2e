"""Columns and edges each count by what they predict."""

import numpy as np
import pandas as pd
import pytest
import torch

import nodelight as nl
from benchmarks.planted import blocks, cliques
from nodelight.estimators.communities.blockmodel import BlockModel
from tests.helpers import SHARED, adjacency, fit, planted
from tests.methods.auto_cluster.graphs import ami, cluster


def numbers(points):
    return {f"x{axis}": values for axis, values in enumerate(points.T)}


def test_a_column_that_follows_cliques_does_not_merge_them():
    edges, block = cliques(8, 6, ring=True)
    assert ami(cluster(edges, age=20 + 5 * block + np.arange(48) % 3), block) == 1


def test_a_flag_does_not_join_separate_cliques():
    edges, block = cliques(4, 4)
    assert ami(cluster(edges, arch=np.where(block < 2, "all", "amd64")), block) == 1


@pytest.mark.slow
@pytest.mark.parametrize("mixing", [0.1, 0.5])
def test_weak_and_useless_columns_do_no_harm(mixing):
    (edges, block), random = blocks([80] * 10, 12, mixing), np.random.default_rng(0)
    weak = {"age": random.normal(30 + block, 10), "sex": np.where(random.random(800) < 0.35 + 0.03 * block, "f", "m")}
    useless = {"town": random.choice(list("abcdefghijklmnop"), 800)} | numbers(random.normal(size=(800, 12)))
    alone = ami(cluster(edges), block)
    assert alone > 0.85
    for columns in (weak, useless, weak | useless):
        assert ami(cluster(edges, **columns), block) > alone - 0.02


def test_words_that_follow_unions_of_clear_groups_do_not_merge_them():
    (edges, block), random = blocks([40] * 12, 12, 0.1), np.random.default_rng(0)
    text = [" ".join(f"w{topic}x{word}" for word in random.integers(30, size=8)) for topic in block // 6]
    assert ami(cluster(edges, text=text), block) > 0.98


@pytest.mark.parametrize("shape", ["square", "line", "simplex among noise"])
def test_blobs_on_random_edges_are_found(shape):
    (edges, block), random = blocks([150] * 4, 8, 1), np.random.default_rng(0)
    centers = {
        "square": 6 * np.array([[0, 0], [0, 1], [1, 0], [1, 1]]),
        "line": 6 * np.arange(4)[:, None] * np.ones(4) / 2,
        "simplex among noise": 6 * np.eye(4, 16) / 2**0.5,
    }[shape]
    result = cluster(edges, **numbers(centers[block] + random.normal(size=(600, centers.shape[1]))))
    assert ami(result, block) > 0.93 and result.info["details"]["has_structure"]


def test_many_blobs_on_random_edges_are_found():
    result = fit(nl.AutoCluster(), planted(num_nodes=2400, num_blocks=80, homophily=1 / 80, signal=2))
    assert result.metrics["cluster/ami"] > 0.98


@pytest.mark.slow
@pytest.mark.parametrize(("signal", "homophily"), [(0, 0.8), (0.3, 0.7), (0.3, 0), (0.3, 0.45)])
def test_it_uses_whichever_source_holds_the_blocks(signal, homophily):
    result = fit(nl.AutoCluster(), planted(num_nodes=1200, signal=signal, homophily=homophily))
    assert result.metrics["cluster/count"] == 4 and result.metrics["cluster/ami"] > 0.8
    assert result.info["details"]["has_structure"] and (signal == 0) == (
        result.info["details"]["chosen"] == "edges alone"
    )


def test_weak_edges_and_weak_attributes_add_up():
    both, edges = (planted(num_nodes=1200, homophily=0.55, degree=6, signal=0.2, num_features=n) for n in (64, 0))
    scores = [fit(nl.AutoCluster(), data).metrics["cluster/ami"] for data in (both, edges)]
    assert scores[0] > scores[1] + 0.2


def test_the_attributes_of_one_kind_of_node_help_to_cluster_both():
    random, users = np.random.default_rng(0), np.repeat(np.arange(600), 3)
    items = np.where(
        random.random(1800) < 0.35,
        random.integers(600, size=1800),
        users // 200 * 200 + random.integers(200, size=1800),
    )
    about = [" ".join(f"w{item // 200}x{word}" for word in random.integers(30, size=6)) for item in range(600)]
    edges, table = pd.DataFrame({"user": users, "item": items}), pd.DataFrame({"item": range(600), "about": about})
    found = fit(nl.AutoCluster(), nl.Files(edges, table, bipartite=True)).predictions
    assert found["cluster"].nunique() == 3
    assert pd.crosstab(found["id"].astype(int) // 200, found["cluster"]).max().sum() > 0.85 * len(found)


def test_an_isolated_node_is_placed_by_its_attributes():
    edges, block = blocks([50] * 3, 10, 0.05)
    found = cluster(edges, town=np.append(np.array(list("abc"))[block], ["c", "a", ""])).predictions["cluster"]
    assert found[150:].tolist() == [found[149], found[0], -1]


def test_parting_two_kinds_of_node_explains_nothing():
    """Three users each link to the same three items. Between unlike nodes of one kind, that would be structure."""
    adj, kinds = adjacency([(user, item) for user in range(3) for item in range(3, 6)]), torch.arange(6) // 3
    links = torch.nn.functional.one_hot(kinds).float().T @ (adj @ torch.nn.functional.one_hot(kinds).float())
    one, two = (BlockModel(adj, None, torch.zeros(6, 1), flag)._affinity(links) for flag in (False, True))
    assert one[0, 1] > 0.5 and two[0, 1] == 0


@pytest.mark.slow
@pytest.mark.skipif(not SHARED.exists(), reason="needs the shared graphs")
def test_films_are_clustered_with_their_viewers():
    folder = SHARED / "as-found/movielens"
    result = fit(nl.AutoCluster(), nl.Files(folder / "ratings.csv.gz", folder / "movies.csv.gz"))
    assert (result.predictions.groupby("cluster")["type"].nunique() == 2).all()
    assert result.metrics["graph/modularity"] > 0.25


def test_with_a_count_separate_components_go_by_their_words():
    (edges, clique), random = cliques(90, 4), np.random.default_rng(0)
    text = [" ".join(f"w{each % 3}x{word}" for word in random.integers(40, size=6)) for each in clique]
    assert ami(cluster(edges, method=nl.AutoCluster(3), text=text), clique % 3) > 0.95
