import numpy as np
import pandas as pd
import pytest

import nodelight as nl
from nodelight.tasks.link_scores import index_scores, scored_pairs
from tests.helpers import fit


def noise(ends=("source", "target"), rows=3000):
    """So sparse that many nodes have one edge."""
    pairs = np.random.default_rng(0).integers(rows * 3 // 4, size=(rows, 2))
    return pd.DataFrame(pairs, columns=ends).assign(time=range(rows))


@pytest.mark.parametrize("by", ["random", "time"])
@pytest.mark.parametrize("ends", [("source", "target"), ("user", "item")])
def test_no_rule_finds_hidden_edges_in_noise(ends, by):
    dataset = nl.Files(noise(ends), link_holdout=0.3, holdout_by=by).load()
    assert (dataset.graph.adj.row_sums()[scored_pairs(dataset.held_out)] > 0).all()
    for scores in index_scores(dataset.graph, dataset.held_out).values():
        assert scores["auc"] == pytest.approx(0.5, abs=0.06)


@pytest.mark.slow
def test_nor_does_auto_link():
    metrics = fit(nl.AutoLink(30), nl.Files(noise(), link_holdout=0.3)).metrics
    assert metrics["link/auc"] == pytest.approx(0.5, abs=0.06)


def test_a_node_with_attributes_is_scored_without_a_visible_edge():
    nodes = pd.DataFrame({"id": range(300), "age": np.arange(300) % 50})
    held_out = nl.Files(noise(rows=400), nodes, link_holdout=0.3).load().held_out
    assert scored_pairs(held_out).shape[1] == 2 * held_out.edges.shape[1]
