"""Graphs on which one ability decides everything: with it a method scores near 1, and without it near chance."""

import os

import networkx
import numpy as np
import pytest
import torch
from sklearn.metrics import adjusted_rand_score
from torch_geometric.data import Data

import nodelight as nl
from benchmarks.common import make
from nodelight.tasks.classification import ClassificationTask
from nodelight.tasks.clustering import ClusteringTask
from tests.helpers import METHODS, answers, fit

# What a wrapped network makes of weights is its own affair. tests/methods/pyg checks that they reach it.
WEIGHTED = {name: kind for name, kind in METHODS.items() if kind.tags.uses_weights and not hasattr(kind, "network")}
CLUSTERERS = [name for name, kind in WEIGHTED.items() if isinstance(kind.task, ClusteringTask)]
CLASSIFIERS = [name for name, kind in WEIGHTED.items() if isinstance(kind.task, ClassificationTask)]


@pytest.fixture
def seed():
    """Any seed will do. Set NODELIGHT_TEST_SEED to try another."""
    return int(os.environ.get("NODELIGHT_TEST_SEED", 0))


def degrees_as_classes(seed):
    """Nodes of degree 3 or 12 are one class, and those of 6 or 24 the other. Edges are random, and features noise."""
    degrees = np.random.default_rng(seed).permutation([3, 6, 12, 24] * 300)
    edges = torch.tensor(list(networkx.configuration_model(degrees.tolist(), seed=seed).edges())).T
    noise = torch.randn(len(degrees), 2, generator=torch.Generator().manual_seed(seed))
    return Data(noise, edges, y=torch.from_numpy(np.isin(degrees, [6, 24])).long())


def test_autoclassify_finds_classes_that_only_degrees_tell_apart(seed):
    result = fit(nl.AutoClassify(), degrees_as_classes(seed), seed=seed, max_epochs=40)
    assert result.metrics["test/acc"] > 0.9


def two_rival_partitions(seed):
    """Edges and features that speak equally for two unrelated ways of splitting 90 nodes into three."""
    draws, nodes = torch.Generator().manual_seed(seed), torch.arange(90)
    partitions = nodes % 3, nodes // 30
    pairs = torch.combinations(nodes).T
    together = [partition[pairs[0]] == partition[pairs[1]] for partition in partitions]
    edges = pairs[:, (together[0] | together[1]) & (torch.rand(pairs.shape[1], generator=draws) < 0.4)]
    x = torch.cat([torch.eye(3)[partition] for partition in partitions], dim=1)
    return x + 0.25 * torch.randn(x.shape, generator=draws), edges, partitions


def heavy_within(groups, edges):
    return torch.where(groups[edges[0]] == groups[edges[1]], 100.0, 1.0)


@pytest.mark.slow
@pytest.mark.parametrize("name", CLUSTERERS)
def test_weights_decide_between_two_partitions(name, seed):
    """A method that ignored weights would give one answer twice, and no answer is close to both partitions."""
    x, edges, partitions = two_rival_partitions(seed)
    for favoured in partitions:
        graph = Data(x, edges, edge_weight=heavy_within(favoured, edges))
        result = fit(make(name, 3), graph, seed=seed, max_epochs=35)
        assert adjusted_rand_score(favoured, answers(result)) > 0.9


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_weights_alone_reveal_the_classes(name, seed):
    """Edges fall at random and features are noise, so with no weights a third of the answers would be right."""
    graph = nl.Planted(300, 3, degree=30, num_features=4, homophily=1 / 3, signal=0, graph_seed=seed).to_pyg()
    graph.edge_weight = heavy_within(graph.y, graph.edge_index)
    assert fit(make(name), graph, seed=seed, max_epochs=30).metrics["test/acc"] > 0.9
