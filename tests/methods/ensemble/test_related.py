"""The columns of other kinds of node."""

import numpy as np
import pytest
import torch
from torch_geometric.data import HeteroData

import nodelight as nl
from nodelight.estimators.ensemble.related import with_related_columns
from nodelight.graph.attributed import Graph
from nodelight.graph.columns import FeatureColumn
from nodelight.graph.kinds import NodeKind, Relation
from tests.helpers import adjacency, close, fit


def test_means_along_two_steps_worked_by_hand():
    """Customer 0 placed orders 0 and 1, and customer 1 order 2. Order 0 holds both products, and the others one."""
    placed = Relation(("order", "by", "customer"), (3, 2), torch.arange(3), torch.tensor([0, 0, 1]))
    holds = Relation(("order", "of", "product"), (3, 2), torch.tensor([0, 0, 1, 2]), torch.tensor([0, 1, 1, 0]))
    holds.x = torch.tensor([[1.0], [3], [6], [5]])
    prices = NodeKind(2, torch.tensor([[10.0], [30]]), [FeatureColumn("price", "number", slice(0, 1))])
    kinds = {"order": NodeKind(3), "product": prices}
    graph = Graph(adjacency([(0, 1)]), torch.ones(2, 1), kind="customer", other_kinds=kinds)
    graph.named_relations = [placed, holds]
    wide = with_related_columns(graph, [1.0] * 4)[0]
    close(wide.x, [[1, np.log(3), np.log(6) / 2, 4, 25], [1, np.log(2), np.log(2), 5, 10]])
    assert wide.columns[-1] == ("product.price", "vector", slice(4, 5))


def shop(seed, kind):
    """Each customer has an order of their own, for a product of its own, whose price alone decides the answer."""
    draws, nodes, graph = torch.Generator().manual_seed(seed), torch.arange(150), HeteroData()
    price = torch.randn(150, 1, generator=draws)
    graph["customer"].x, graph["product"].x = torch.randn(150, 2, generator=draws), price + price.sign()
    graph["order"].num_nodes = 150
    graph["customer"].y = (price[:, 0] > 0).long() if kind is nl.AutoClassify else graph["product"].x[:, 0]
    graph["customer", "placed", "order"].edge_index = graph["order", "of", "product"].edge_index = nodes.repeat(2, 1)
    return graph


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "score"), [(nl.AutoClassify, "acc"), (nl.AutoRegress, "r2")])
def test_another_kind_decides_the_answer_also_on_a_new_graph(kind, score):
    result = fit(kind(), shop(0, kind), max_epochs=3, out="run")
    assert result.metrics[f"test/{score}"] > 0.95 and result.metrics[f"test/baseline_columns_{score}"] < 0.75
    assert next(iter(result.info["details"]["important_columns"])).startswith("product.")
    assert nl.load("run").test(shop(1, kind)).metrics[f"test/{score}"] > 0.95
