"""Posterior targets, against the dense equations and on graphs where one source decides."""

import pytest
import torch
import torch.nn.functional as F

import nodelight as nl
from nodelight.graph.features import unit_rows
from nodelight.methods.self_training import posterior
from tests.helpers import close, random_sparse


@pytest.mark.parametrize("is_sparse", [True, False])
def test_a_node_is_left_out_of_its_own_clusters_mean(is_sparse):
    x, clusters = unit_rows(random_sparse(0, 12, 9)), torch.arange(12) % 3
    rows = x.to_dense()
    expected = [
        [
            float(rows[node] @ F.normalize(rows[(clusters == k) & (torch.arange(12) != node)].sum(0), dim=0))
            for k in range(3)
        ]
        for node in range(12)
    ]
    close(posterior.feature_scores(x if is_sparse else rows, F.one_hot(clusters).float()), expected)


def test_affinity_and_assortativity_worked_by_hand():
    between = torch.tensor([[3.0, 1.0], [1.0, 3.0]])
    close(posterior.log_affinity(between).exp(), [[1.5, 0.5], [0.5, 1.5]])
    close(posterior.assortativity(between), 0.5)


def test_a_source_is_weighted_by_how_often_it_is_right():
    """Of two equal clusters, a source names the right one with probability p. Its log-odds are ln(p / (1 - p))."""
    members = F.one_hot(torch.arange(100) % 2).float()
    scores = torch.cat([members[:80], 1 - members[80:]])
    right = 0.8 * (1 - posterior.LABEL_NOISE) + 0.5 * posterior.LABEL_NOISE
    log_prior = torch.tensor([0.5, 0.5]).log()
    close(posterior.source_weight(scores, members, log_prior), torch.tensor(right).logit(), tolerance=0.04)
    assert posterior.source_weight(-scores, members, log_prior) < 0.01


@pytest.mark.parametrize(("signal", "homophily"), [(2, 1 / 3), (0, 0.9), (0, 0.02)], ids=["features", "edges", "cuts"])
def test_either_source_corrects_misplaced_nodes_when_the_other_is_noise(signal, homophily):
    data = nl.Planted(300, 3, degree=20, num_features=16, signal=signal, homophily=homophily).to_pyg()
    adj, clusters = nl.undirected(*data.edge_index, None, 300), data.y.clone()
    clusters[::10] = (clusters[::10] + 1) % 3
    targets = posterior.posterior_targets(unit_rows(data.x), adj, clusters, clusters, 3)
    close(targets.sum(1), torch.ones(300))
    assert (targets.argmax(1) != data.y).sum() <= 6  # of the 30


def test_support_falls_as_nodes_are_misplaced():
    data = nl.Planted(300, 3, num_features=16, signal=1).to_pyg()
    evidence, nodes = (unit_rows(data.x), nl.undirected(*data.edge_index, None, 300)), torch.arange(300)
    supports = [posterior.log_support(*evidence, (data.y + (nodes % 10 < wrong)) % 3, 3) for wrong in (0, 1, 3)]
    assert supports[0] > supports[1] > supports[2]


@pytest.mark.parametrize("form", [torch.clone, nl.Csr.from_dense])
def test_a_large_column_gets_a_smaller_scale(form):
    scales = posterior.feature_scales(form(torch.tensor([[10.0, 1, 1]] * 4)))
    assert scales[0] < scales[1] == scales[2]
