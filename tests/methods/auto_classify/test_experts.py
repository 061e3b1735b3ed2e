"""The parts of AutoClassify."""

import math

import torch
from hypothesis import given

from nodelight.estimators.ensemble.features import relevance
from nodelight.graph.sampling import surroundings
from nodelight.graph.smoothing import smoother, with_self_loops
from nodelight.methods.auto_classify.bins import Bins
from nodelight.methods.auto_classify.blending import fit_blend
from nodelight.methods.auto_classify.experts import APPNPExpert
from nodelight.methods.auto_classify.selection import is_trailing
from nodelight.methods.auto_classify.statistics import node_statistics
from tests.helpers import adjacency, close, random_graph, random_sparse, seeds


def test_statistics_of_a_path_worked_by_hand():
    x = torch.tensor([[0.0, 0], [3, 4], [0, 0], [0, 0]])
    one, two = math.log(2), math.log(3)
    middle = (one + two) / 2
    found = node_statistics(adjacency([(0, 1), (1, 2), (2, 3)]), x)
    close(found[0], [one, two, middle, 0, 0, math.log(6)], 1e-3)
    close(found[1], [two, middle, (two + middle) / 2, (two - one) / 2, math.log(6), 0], 1e-3)


def test_bins_worked_by_hand():
    bins = Bins.fit(torch.tensor([[0.0, 7], [1, 7], [2, 7], [6, 7], [10, 7]]), 2)
    codes = bins(torch.tensor([[1.0, 7], [4, 7.00001], [99, 0]])) + bins.middle
    close(codes, [[0.5, 0, 0, 0], [1, 0.25, 0, 0], [1, 1, 0, 0]])


def test_an_outlier_leaves_the_other_bins_as_they_are():
    x = torch.tensor([[0.0], [1e-5], [2e-5], [3e-5], [1e4]])
    bins = Bins.fit(x, 4)
    close(bins(x) + bins.middle, torch.ones(5, 4).tril(-1))


def test_nodes_of_one_role_get_the_same_statistics_whatever_the_weights():
    ring = adjacency([(node, (node + 1) % 50) for node in range(50)], weights=[0.1 + node for node in range(50)])
    assert len(node_statistics(ring, torch.ones(50, 3)).unique(dim=0)) == 1


@given(seeds)
def test_relevance_equals_the_dense_equation(seed):
    x, y = random_sparse(seed, 20, 6), torch.arange(20) % 3
    columns, classes = (matrix - matrix.mean(0) for matrix in (x.to_dense(), torch.eye(3)[y]))
    spread = torch.outer(columns.square().sum(0) + 1, classes.square().sum(0) + 1).sqrt()
    for form in (x, x.to_dense()):
        close(relevance(form, torch.eye(3)[y]), (columns.T @ classes / spread).norm(dim=1))


@given(seeds)
def test_alike_is_symmetric_pagerank(seed):
    adj, x, expert = random_graph(seed), random_sparse(seed, 12, 5), APPNPExpert(5, 4, 3).eval()
    loops = with_self_loops(adj)
    expected = own = expert.head((expert.project(x) + expert.bias).relu())
    for _ in range(8):
        expected = 0.9 * smoother(adj).to_dense() @ expected + 0.1 * own
    close(expert(x, loops.row_sums().rsqrt()[:, None], loops), expected)


def test_surroundings_are_bounded_by_the_fanout():
    star_with_a_tail = adjacency([*((0, leaf) for leaf in range(1, 50)), (49, 50), (50, 51), (51, 52)])
    assert surroundings(star_with_a_tail, torch.tensor([52]), 2, 5).tolist() == [50, 51, 52]
    assert len(surroundings(star_with_a_tail, torch.tensor([0]), 1, 5)) == 6


def test_the_blend_finds_the_true_temperature_and_ignores_noise():
    draws = torch.Generator().manual_seed(0)
    true, noise = torch.randn(2, 4000, 3, generator=draws)
    y = torch.multinomial((2 * true).softmax(1), 1, generator=draws)[:, 0]
    close(fit_blend(torch.stack([true, noise]), y), [2, 0], 0.1)


def test_a_calibrated_member_keeps_its_weight_when_labels_are_few():
    logits, y = torch.zeros(2, 4, 2), torch.tensor([0, 1, 0, 1])
    close(fit_blend(logits, y, last_is_calibrated=True), [0, 1], 0.05)


def test_a_network_must_catch_up_with_the_ensemble():
    """The ensemble takes the loss from 1 to 0.5. Half of that gain is enough after 40 epochs, and not after 60."""
    assert [is_trailing("alike", 0.75, 0.5, 1, epochs) for epochs in (10, 40, 60)] == [False, False, True]
    assert not is_trailing("deep", 1, 0.5, 1, 50) and not is_trailing("alike", 0.52, 0.5, 1, 400)
