import numpy as np
import pytest
import torch
from torch_geometric.data import Data

import nodelight as nl
from benchmarks.common import make
from tests.helpers import fit


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ANEDF", "DANEP", "HANEP", "DAEGC", "BRWCD", "AutoCluster"])
@pytest.mark.parametrize("num_features", [0, 8])
def test_hidden_edges_reach_nothing(name, num_features):
    data = nl.Planted(80, 2, num_features=num_features, link_holdout=0.2)
    held_out, graph = fit(make(name), data, max_epochs=3), data.to_pyg()
    never_had_them = fit(make(name), Data(graph.x, graph.edge_index, num_nodes=80), max_epochs=3)
    np.testing.assert_array_equal(held_out.embeddings, never_had_them.embeddings)
    assert 0 < held_out.metrics["link/auc"] < 1 and "link/auc" not in never_had_them.metrics


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "width"),
    [
        (nl.ANEDF(), 192),
        (nl.ANEDF(fusion="early"), 64),
        (nl.ANEDF(fusion="late", pair_weight=0), 128),
        (nl.DANEP(graphs="topology", ppmi=False), 128),
        (nl.DANEP(graphs="attributes"), 128),
        (nl.HANEP(attributes=False, weigh_views=False), 64),
    ],
)
def test_each_part_can_be_switched_off(method, width):
    result = fit(method, nl.Planted(90, 3, signal=1, homophily=0.9), max_epochs=10)
    assert result.embeddings.shape == (90, width) and result.embeddings.dtype == np.float32
    assert list(result.predictions) == ["id"] and result.metrics["probe/acc_50"] > 0.9


def test_only_cotraining_ties_late_fusion_to_early():
    def late_weights(cotraining_weight, disturb):
        method, data = nl.ANEDF(cotraining_weight=cotraining_weight, pair_weight=0), nl.Planted(40)
        fit(method, data, max_epochs=1)
        method.coders[0].bias.data += disturb
        return torch.autograd.grad(sum(method.losses(torch.arange(40)).values()), method.coders[1].bias)[0]

    assert torch.equal(late_weights(0, 0), late_weights(0, 1))
    assert not torch.equal(late_weights(0.1, 0), late_weights(0.1, 1))


def test_the_linear_form_has_no_more_weights_on_a_larger_graph():
    small, large = (
        fit(nl.DANEP(form="approximate", regions=16), nl.Planted(size), max_epochs=1).method for size in (50, 200)
    )
    assert [weight.shape for weight in small.parameters()] == [weight.shape for weight in large.parameters()]
