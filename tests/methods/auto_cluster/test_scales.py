"""Small modules, a largest size, and communities that overlap."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import nodelight as nl
from benchmarks.planted import blocks, cliques, overlapping
from nodelight.tasks.agreement import overlapping_nmi
from tests.helpers import fit
from tests.methods.auto_cluster.graphs import ami, cluster, tables


def sizes(result):
    return result.predictions["cluster"].value_counts().drop(-1, errors="ignore")


def test_the_finest_level_holds_small_cliques_that_are_lost_in_large_clusters():
    small, clique = cliques(150, 4)
    finest = (
        cluster(np.concatenate([small, blocks([200] * 3, 4, 0.3)[0]])).predictions.filter(like="level_").iloc[:, -1]
    )
    whole = (finest.groupby(clique).transform("nunique") == 1) & (finest.map(finest.value_counts()) <= 8)
    assert whole.mean() > 0.8


def test_max_size_divides_the_large_clusters_and_leaves_the_rest():
    edges, block = blocks([400, 60, 50], 14, 0.03)
    result = cluster(edges, method=nl.AutoCluster(max_size=100))
    assert sizes(result).max() <= 100 and len(sizes(result)) <= 11
    assert (result.predictions["cluster"][400:].groupby(block[400:]).nunique() == 1).all()
    with pytest.raises(nl.InputError, match="only one"):
        cluster(edges, method=nl.AutoCluster(3, max_size=100))


def test_max_size_holds_for_a_clique_and_for_nodes_with_no_edge():
    age = np.random.default_rng(0).normal(size=60)
    assert sizes(cluster(cliques(1, 30)[0], method=nl.AutoCluster(max_size=7), age=age)).max() <= 7


def test_a_higher_count_divides_the_largest_cluster_into_like_parts():
    found = sizes(cluster(blocks([600, 60, 50], 14, 0.03)[0], method=nl.AutoCluster(12)))
    assert len(found) == 12 and found.max() < 160 and found.min() > 15


def test_overlapping_nmi_by_hand():
    halves, crossed = (scipy.sparse.csr_array(np.eye(2)[each]) for each in ([0, 0, 1, 1], [0, 1, 0, 1]))
    assert overlapping_nmi(halves, halves) == pytest.approx(1) and overlapping_nmi(halves, crossed) == pytest.approx(0)
    assert overlapping_nmi(halves, halves[:, :1]) == pytest.approx(0.5)


def test_nodes_in_two_groups_are_listed_and_scored():
    edges, flags = overlapping(8, 50, 24, 0.05)
    label = [";".join(f"g{group}" for group in np.flatnonzero(row)) for row in flags]
    result = fit(nl.AutoCluster(overlap=True), tables(edges, label=label), out="run")
    found, own = pd.read_csv("run/memberships.csv"), result.predictions["cluster"]
    assert list(found) == ["id", "cluster", "strength"] and found["strength"].between(0.01, 1).all()
    assert (found[found["cluster"] == own[found["id"]].to_numpy()]["strength"].tolist()) == [1] * 400
    assert ((found["id"].value_counts().sort_index() == flags.sum(1)).mean()) > 0.93
    assert (
        result.metrics["cluster/onmi"] > 0.9 > fit(nl.AutoCluster(), tables(edges, label=label)).metrics["cluster/onmi"]
    )


def test_separate_groups_do_not_overlap():
    edges, block = blocks([50] * 6, 14, 0.1)
    result = fit(nl.AutoCluster(overlap=True), tables(edges), out="run")
    assert ami(result, block) > 0.98 and len(pd.read_csv("run/memberships.csv")) < 1.02 * 300
