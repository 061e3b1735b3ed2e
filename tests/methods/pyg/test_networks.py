"""NodeClassifier and NodeRegressor, with PyG's networks and with a user's."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.nn import GATConv, GCNConv, HANConv, SAGEConv

import nodelight as nl
from nodelight.methods.pyg.sparse_input import SparseInput
from tests.helpers import assert_same_gradients, close, fit, metrics, predictions, random_sparse
from tests.methods.pyg.graphs import authors, plain, words

NETWORK = """
import torch
from torch_geometric.nn import GCNConv

class Net(torch.nn.Module):
    def __init__(self, in_channels, out_channels, improved=False):
        super().__init__()
        self.conv = GCNConv(in_channels, out_channels, improved)

    def forward(self, x, edge_index):
        return self.conv(x, edge_index)
"""


class TwoLayers(torch.nn.Module):
    """As in PyG's own examples, with functional dropout and a lazy layer."""

    def __init__(self, in_channels, hidden_channels, out_channels):
        super().__init__()
        self.first, self.second = GCNConv(-1, hidden_channels), SAGEConv(hidden_channels, out_channels)

    def forward(self, x, edge_index):
        hidden = self.first(F.dropout(x, 0.2, self.training), edge_index).relu()
        return self.second(hidden, edge_index).log_softmax(1)


class Han(torch.nn.Module):
    def __init__(self, in_channels, out_channels, metadata):
        super().__init__()
        self.conv, self.head = HANConv(in_channels, 16, metadata), torch.nn.Linear(16, out_channels)

    def forward(self, x_dict, edge_index_dict):
        return self.head(self.conv(x_dict, edge_index_dict)["author"])


class ReadsEdges(torch.nn.Module):
    """It answers from the edges' weights and features alone, and remembers what it was given."""

    def __init__(self, in_channels, out_channels, edge_dim=0):
        super().__init__()
        self.head = torch.nn.Linear(edge_dim + 1, out_channels)

    def forward(self, x, edge_index, edge_weight=None, edge_attr=None):
        self.given = edge_index, edge_weight, edge_attr
        parts = [torch.ones(edge_index.shape[1], 1) if edge_weight is None else edge_weight[:, None]]
        rows = self.head(torch.cat(parts + ([] if edge_attr is None else [edge_attr]), dim=1))
        return rows.new_zeros(len(x), rows.shape[1]).index_add(0, edge_index[1], rows)


@pytest.mark.slow
@pytest.mark.parametrize("network", ["GCN", "GraphSAGE", "GIN", "GAT", "MLP", TwoLayers])
@pytest.mark.parametrize("batch_size", [None, 32])
def test_any_network_learns_from_sparse_features(network, batch_size):
    result = fit(nl.NodeClassifier(network), nl.InMemory(words(), batch_size=batch_size), max_epochs=20)
    assert result.metrics["test/acc"] >= 0.9 and {"val/acc", "val/loss"} <= set(result.history)


@pytest.mark.parametrize(
    "compute",
    [
        lambda x, w: F.linear(x, w.T, w[0]),
        lambda x, w: x @ w,
        lambda x, w: F.dropout(x, 0.5, False).relu() @ w,
        lambda x, w: torch.cat([x[:2], x]).mm(w),
        lambda x, w: F.linear(x.add_(1), w.T) + F.linear(x, w.T) * x.size(1) * len(x) * x.shape[0],
    ],
)
def test_sparse_input_computes_what_its_dense_matrix_does(compute):
    rows, weight = random_sparse(0, 7, 5), torch.randn(5, 3, requires_grad=True)
    assert_same_gradients(compute(SparseInput(rows), weight), compute(rows.to_dense(), weight), [weight], 1e-3)


def test_dropout_and_a_first_layer_leave_the_input_sparse():
    x = SparseInput(random_sparse(0, 7, 5))
    dropped = F.dropout(x, 0.5)
    GATConv(5, 2)(dropped, torch.tensor([[0], [1]]))
    assert x.dense is None and dropped.dense is None
    assert set((dropped.rows.values / x.rows.values).round().tolist()) == {0, 2}


def test_a_network_from_the_command_line_and_a_checkpoint_that_imports_nothing(cli, refused, cliques, monkeypatch):
    Path("my_network.py").write_text(NETWORK)
    monkeypatch.syspath_prepend(Path.cwd())
    model = "--model NodeClassifier --model.network my_network.Net --model.network_args.improved true"
    cli(f"fit {model} {cliques} --trainer.max_epochs 30 --out run")
    assert metrics("run")["test/acc"] == 1 and nl.load("run").method.net.module.conv.improved
    del sys.modules["my_network"]
    assert "--model.network my_network.Net" in refused("predict --ckpt_path run --out again")
    for load in (lambda: nl.load("run").method, lambda: nl.NodeClassifier.load_from_checkpoint("run/model.ckpt")):
        with pytest.raises(nl.InputError, match="never causes an import"):
            load()
    assert "my_network" not in sys.modules
    cli("predict --ckpt_path run --model.network my_network.Net --out again")
    assert predictions("again").equals(predictions("run"))
    del sys.modules["my_network"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"network": "GNC"}, "GCN"),
        ({"network": "pathlib.Path"}, "is not a network"),
        ({"network": GCNConv(2, 2)}, "Pass the class"),
        ({"network_args": {"act": torch.nn.ReLU()}}, "act must be"),
        ({"network_args": {"out_channels": 3}}, "comes from the data"),
        ({"network": TwoLayers, "network_args": {"depth": 3}}, "cannot be built with .* depth"),
        ({"network": "GAT", "network_args": {"jk": "max", "out": 1}}, "cannot be built"),
    ],
)
def test_a_mistake_in_the_network_is_named(settings, message):
    with pytest.raises(nl.InputError, match=message):
        fit(nl.NodeClassifier(**settings), plain(), max_epochs=1)


def test_weights_and_features_reach_a_network_on_the_edges_that_they_came_with():
    data = plain().to_pyg()
    source, target = data.edge_index
    data.edge_weight, data.edge_attr = 1.0 + (source + target) % 3, F.one_hot(data.y[target]).float()
    data.x = torch.randn_like(data.x)
    for batch_size in (16, None):
        result = fit(nl.NodeClassifier(ReadsEdges, lr=0.1), nl.InMemory(data, batch_size=batch_size), max_epochs=20)
        assert result.metrics["test/acc"] == 1
    index, weight, attr = result.method.net.module.given
    close(weight / weight.min(), 1 + index.sum(0) % 3)
    close(attr, F.one_hot(data.y[index[1]]))


def test_the_columns_of_an_edge_table_are_edge_features_unless_held_out():
    data = plain().to_pyg()
    source, target = data.edge_index[:, data.edge_index[0] < data.edge_index[1]].numpy()
    edges = pd.DataFrame({"source": source, "target": target, "how": np.where(source % 2, "post", "call")})
    graph = nl.Files(edges, pd.DataFrame({"id": range(120), "label": data.y}), link_holdout=0.2)
    index, _, attr = fit(nl.NodeClassifier(ReadsEdges), graph, max_epochs=1).method.net.module.given
    assert index.shape[1] == 2 * graph.dataset.graph.num_edges < 2 * 0.81 * len(edges)
    assert len(set(zip((index.amin(0) % 2).tolist(), map(tuple, attr.tolist())))) == 2


def test_direction_is_kept_on_request():
    edges = pd.DataFrame({"source": [0, 1, 2, 3], "target": [1, 2, 3, 0]})
    graph = nl.Files(edges, pd.DataFrame({"id": range(4), "label": list("abab")}), directed=True, known_share=1)
    for directed, count in (True, 4), (False, 8):
        method = fit(nl.NodeClassifier(ReadsEdges, directed=directed), graph, max_epochs=1).method
        assert method.net.module.given[0].shape[1] == count


@pytest.mark.slow
@pytest.mark.parametrize(
    ("network", "by"), [("GCN", "venue"), ("GraphSAGE", "paper"), (TwoLayers, "venue"), (Han, "paper")]
)
@pytest.mark.parametrize("batch_size", [None, 16])
def test_a_typed_network_reads_every_kind(network, by, batch_size):
    graph = nl.InMemory(authors(by), batch_size=batch_size)
    result = fit(nl.NodeClassifier(network, lr=0.03), graph, max_epochs=25, out="run")
    assert result.metrics["test/acc"] >= 0.9
    assert nl.load("run").predict(graph).predictions.equals(result.predictions)


def test_shuffled_test_labels_change_no_typed_prediction():
    data = authors()
    data["author"].train_mask, data["author"].test_mask = torch.arange(90) < 45, torch.arange(90) >= 45
    other = data.clone()
    other["author"].y[45:] = other["author"].y[45:].roll(1)
    first, second = (fit(nl.NodeClassifier(), graph, max_epochs=5) for graph in (data, other))
    assert first.predictions.drop(columns="given").equals(second.predictions.drop(columns="given"))
    assert first.metrics["test/acc"] != second.metrics["test/acc"]


def test_other_kinds_features_make_a_graph_new():
    trained, changed = fit(nl.NodeClassifier(lr=0.03), authors(), max_epochs=20), authors()
    changed["paper"].x = changed["paper"].x.roll(1, dims=1)
    moved = trained.predict(changed).predictions["label"].astype(int)
    assert (moved == (trained.predictions["label"].astype(int) + 1) % 3).mean() > 0.9


def test_batches_with_every_neighbour_predict_what_the_whole_graph_does():
    trained = fit(nl.NodeClassifier("GraphSAGE", fanout=None), authors("venue"), max_epochs=3)
    close(trained.predict(nl.InMemory(authors("venue"), batch_size=7)).embeddings, trained.embeddings)


def test_a_regressors_interval_holds_in_the_columns_own_unit():
    data = nl.Planted(1500, 3, num_features=4).to_pyg()
    data.y = 5000 + 100 * data.x[:, 0] + 20 * torch.randn(1500, generator=torch.Generator().manual_seed(0))
    scores = fit(nl.NodeRegressor(), data, max_epochs=60).metrics
    assert scores["test/r2"] > 0.9 and 0.84 < scores["test/coverage"] < 0.96


def test_pygs_explainer_masks_features_and_edges():
    data = plain().to_pyg()
    data.x = data.x * torch.logspace(-2, 3, 8)
    method = fit(nl.NodeClassifier(), data, max_epochs=10).method
    close(method(data.x, data.edge_index), method())
    config = {"mode": "multiclass_classification", "task_level": "node", "return_type": "probs"}
    explainer = Explainer(method, GNNExplainer(epochs=3), "model", config, "attributes", "object")
    explanation = explainer(data.x, data.edge_index, index=5)
    assert explanation.node_mask[5].sum() > 0 and explanation.edge_mask[data.edge_index[1] == 5].min() > 0


@pytest.mark.slow
def test_a_compiled_method_trains_as_a_plain_one_does():
    methods = nl.NodeClassifier(network_args={"dropout": 0.0}), nl.NodeClassifier(network_args={"dropout": 0.0})
    results = [fit(each, words(), max_epochs=3) for each in (methods[0], torch.compile(methods[1], backend="eager"))]
    close(results[0].embeddings, results[1].embeddings)
    assert results[1].method is methods[1]


def test_printing_shows_the_settings_and_the_layers():
    shown = str(fit(nl.NodeClassifier(TwoLayers, lr=0.5), plain(), max_epochs=1).method)
    assert "lr=0.5" in shown and "(second): SAGEConv(64, 3" in shown
