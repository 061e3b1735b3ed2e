"""The ensemble's members, against dense equations and cases worked by hand."""

import pytest
import torch
from hypothesis import given

from nodelight.estimators.deadline import Deadline
from nodelight.estimators.ensemble import folds as folds_module
from nodelight.estimators.ensemble import linear, propagation
from nodelight.estimators.ensemble.blending import blended, fit_blend
from nodelight.estimators.ensemble.features import Edges, fit_scaling, linear_features, scaled_numbers, tree_features
from nodelight.estimators.ensemble.folds import Folds
from nodelight.estimators.ensemble.objectives import Number, OneClass
from nodelight.graph.smoothing import smoother
from tests.helpers import adjacency, close, random_graph, random_sparse, seeds


def deal(targets, num_nodes, objective=None):
    return Folds.divide(objective or OneClass(), torch.arange(len(targets)), targets, num_nodes, 0, Deadline())


def directed_edges(seed, num_nodes=12):
    adj = random_graph(seed, num_nodes)
    return Edges(adj, adj.where(adj.row < adj.col))


def test_folds_share_out_each_class_and_never_hide_a_lone_node():
    y = torch.tensor([0] * 10 + [1] * 5 + [2])
    folds = deal(torch.eye(3)[y], 20)
    assert [folds.fold[y == c].bincount().tolist() for c in range(2)] == [[2] * 5, [1] * 5]
    assert folds.shown[-1].all() and folds.answered_by[15:].tolist() == [5] * 5


@given(seeds)
def test_designs_equal_their_dense_matrices(seed):
    x, edges, draws = random_sparse(seed, 12, 4), directed_edges(seed), torch.Generator().manual_seed(seed)
    own, mean, smoothed = x.to_dense(), edges.adj.averaging.to_dense(), x.to_dense()
    for _ in range(linear.PAGERANK_HOPS):
        smoothed = 0.9 * smoother(edges.adj).to_dense() @ smoothed + 0.1 * own
    out, into = (direction.averaging.to_dense() for direction in (edges.out_adj, edges.out_adj.T))
    expected = {
        "smoothed": [smoothed],
        "neighbours": [own, mean @ own, mean @ mean @ own],
        "directed": [own, out @ own, into @ own],
    }
    for name, blocks in expected.items():
        design, matrix = linear.design_of(name, x, edges), torch.cat(blocks, dim=1)
        weights, values = torch.randn(len(blocks), 4, 2, generator=draws), torch.randn(12, 2, generator=draws)
        close(design.times(weights), matrix @ weights.flatten(0, 1))
        close(design.transposed_times(values).flatten(0, 1), matrix.T @ values)


@pytest.mark.parametrize("side_by_side", [1, 10**6])
def test_least_squares_recovers_an_exact_rule(side_by_side, monkeypatch):
    monkeypatch.setattr(folds_module, "SIDE_BY_SIDE_ENTRIES", side_by_side)
    x, weight = torch.randn(80, 3, generator=torch.Generator().manual_seed(0)) + 5, torch.tensor([[1.0], [-2], [0.5]])
    found = linear.fit_linear(linear.Design(x, [[]]), deal(x[:60] @ weight, 80, Number()))
    close(found.weight[0], weight, 1e-2)
    close(found.scores[60:], (x[60:] - x[:60].mean(0)) @ weight, 1e-2)


LABEL_MEMBERS = {
    "residuals": lambda edges, folds: propagation.spread_residuals(edges.adj, folds, folds.targets),
    "propagation": lambda edges, folds: propagation.nearby_answers(edges.smoother, folds),
    "beliefs": propagation.propagated_beliefs,
    "class counts": lambda edges, folds: propagation.class_counts(edges, folds, 0),
}


@pytest.mark.parametrize("name", LABEL_MEMBERS)
def test_a_label_never_reaches_its_own_fold(name):
    edges, folds = directed_edges(0, 40), deal(torch.eye(2)[torch.arange(30) % 2], 40)
    hidden = folds.fold == 0
    swapped = Folds(
        OneClass(),
        folds.nodes,
        torch.where(hidden[:, None], 1 - folds.targets, folds.targets),
        folds.fold,
        5,
        40,
        Deadline(),
    )
    before, after = (LABEL_MEMBERS[name](edges, own)[:30] for own in (folds, swapped))
    close(before[hidden], after[hidden])
    assert (before - after)[~hidden].abs().max() > 0.01


def test_spread_residuals_is_the_gaussian_conditional_mean(monkeypatch):
    monkeypatch.setattr(propagation, "HOPS", 200)
    adj, residuals = random_graph(0), torch.randn(7, 1, generator=torch.Generator().manual_seed(0))
    precision = torch.eye(12) - 0.95 * adj.symmetric_normalized().to_dense()
    expected = -torch.linalg.solve(precision[7:, 7:], precision[7:, :7] @ residuals)
    close(0.95 * propagation.spread_residuals(adj, deal(residuals, 12, Number()), residuals)[7:], expected)


def test_affinity_worked_by_hand():
    """Three edges join the two classes, so each is reached by chance half the time."""
    known = torch.eye(2)[[0, 1, 0, 1]]
    close(propagation.affinity(adjacency([(0, 1), (1, 2), (2, 3)]), known), [[0.25, 1.75], [1.75, 0.25]])


def test_the_trees_table_worked_by_hand():
    x, edges = torch.tensor([[0.0], [2], [3], [7]]), Edges(adjacency([(0, 1), (0, 2), (2, 3)]), None)
    scaling = fit_scaling(x, torch.arange(4), x, 0)
    a, b, c, d = scaled_numbers(x, scaling)[:, 0].tolist()
    table = tree_features(x, edges, scaling)
    close(table.values[0, table.sources == 0], [a, (b + c) / 2, (a + (a + d) / 2) / 2, c, b])
    close(table.own[:, 0], [a, b, c, d])


def test_dense_and_sparse_features_are_read_alike_and_an_outlier_flattens_nothing():
    x = torch.cat([torch.arange(40.0)[:, None], (random_sparse(0, 40, 80).to_dense() > 0.2).float()], dim=1)
    x[-1, 0] = 1e9
    forms = x, type(random_sparse(0, 1, 1)).from_dense(x)
    first, second = (linear_features(form, fit_scaling(form, torch.arange(40), x[:, 1:2], 0)) for form in forms)
    close(second, first)
    close(first[:, 1:].norm(dim=1), torch.ones(40))
    assert first[38, 0] - first[0, 0] > 2 and first[39, 0] < 100


def test_the_blend_finds_the_true_temperature_and_drops_noise():
    draws = torch.Generator().manual_seed(0)
    true, noise = torch.randn(2, 4000, 3, generator=draws)
    logits = 2 * true + torch.tensor([1.0, 0, -1])
    y = torch.multinomial(logits.softmax(1), 1, generator=draws)[:, 0]
    members = {"true": true, "noise": noise, "constant": torch.ones(4000, 3)}
    blend = fit_blend(OneClass(), members, torch.arange(4000), torch.eye(3)[y], {})
    assert blend["shares"] == {"true": 1.0}
    close(blended(blend, members).softmax(1), logits.softmax(1), 0.06)
