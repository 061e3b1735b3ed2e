import io
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.nn import HeteroConv, SAGEConv

import nodelight as nl
from examples.link_decoder import SageWithHead
from nodelight.estimators.links.complex import ComplexEmbedding
from tests.helpers import close, fit
from tests.methods.auto_link.graphs import people, shop
from tests.methods.auto_link.test_relations import typed_shop


class Watched(nl.LinkPrediction):
    """It records whether any edge that it is asked about was among those that it was shown."""

    def build(self, sizes):
        self.layer, self.asked, self.leaks = torch.nn.Linear(sizes.num_features, 4), set(), 0

    def encode(self, x, edge_index):
        self.shown = set(map(tuple, edge_index.T.tolist()))
        return self.layer(x)

    def decode(self, z, edge_index):
        if self.training:
            edges = set(map(tuple, edge_index[:, : edge_index.shape[1] // 2].T.tolist()))
            self.asked, self.leaks = self.asked | edges, self.leaks + len(edges & self.shown)
        return super().decode(z, edge_index)


class Distance(torch.nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.layer = SAGEConv(in_channels, out_channels)

    def forward(self, x, edge_index):
        return self.layer(x, edge_index)

    def decode(self, z, edge_index):
        return 2 - (z[edge_index[0]] - z[edge_index[1]]).square().sum(1)


class Typed(torch.nn.Module):
    def __init__(self, in_channels, out_channels, metadata):
        super().__init__()
        self.metadata = metadata
        self.layer = HeteroConv(
            {key: SAGEConv((in_channels[key[0]], in_channels[key[2]]), out_channels) for key in metadata[1]}
        )

    def forward(self, x_dict, edge_index_dict):
        return self.layer(x_dict, edge_index_dict)


def ends(table):
    return torch.tensor(table[["source", "target"]].astype(int).to_numpy().T)


@pytest.mark.parametrize("batch_size", [None, 40])
def test_a_model_never_sees_the_edges_that_it_is_asked_about(batch_size):
    method = fit(Watched(), nl.Planted(60, 3, batch_size=batch_size), max_epochs=4).method
    assert len(method.asked) > 100 and method.leaks == 0


def test_validation_edges_are_neither_shown_nor_learned():
    method = fit(Watched(), nl.Planted(60, 3), max_epochs=30).method
    val = method.inputs.val.index.view(2, 11, -1)[:, 0]
    val, (edges,) = set(map(tuple, torch.cat([val, val.flip(0)], 1).T.tolist())), method.inputs.training.edges.values()
    assert val and not val & method.asked and not val & set(map(tuple, edges.index.T.tolist()))


@pytest.mark.slow
def test_it_stops_early_and_keeps_its_best_weights():
    result = fit(nl.LinkPredictor(patience=5), nl.Planted(200, 4, signal=3))
    auc = result.history["val/auc"]
    assert len(auc) == auc.argmax() + 6
    with torch.no_grad(), result.method.evaluating():
        assert float(result.method.validation_scores()["auc"]) == pytest.approx(auc.max())


@pytest.mark.slow
def test_a_networks_own_decoder_gives_the_links_of_a_saved_run():
    data = nl.Planted(90, 3, signal=3, link_holdout=0.1)
    result = fit(nl.LinkPredictor(Distance, channels=4), data, max_epochs=20, out="run", report=True)
    z, loaded = torch.from_numpy(result.embeddings), nl.load("run")
    for table in (loaded.links(50), loaded.links(each=2), loaded.links(pairs=pd.read_csv("run/links.csv"))):
        close(table["score"].to_numpy().copy(), Distance.decode(None, z, ends(table)).sigmoid())
    edges, others = (Distance.decode(None, z, pairs) for pairs in data.dataset.held_out[:2])
    assert result.metrics["link/auc"] == pytest.approx((edges[:, None] > others).double().mean().item(), abs=1e-3)
    everyone = torch.combinations(torch.arange(90)).T
    unlinked = everyone[:, result.adj.to_dense()[tuple(everyone)] == 0]
    close(loaded.links(5)["score"].to_numpy().copy(), Distance.decode(None, z, unlinked).sigmoid().topk(5).values)


@pytest.mark.slow
def test_a_dot_product_needs_only_the_embedding(tmp_path):
    result = fit(nl.LinkPredictor("GraphSAGE"), nl.Files(*shop()), max_epochs=5, out="run")
    (result.folder / "model.ckpt").unlink()
    pd.testing.assert_frame_equal(nl.load("run").links(each=2), result.links(each=2))


@pytest.mark.slow
@pytest.mark.parametrize("batches", ["", "--data.batch_size 200"])
def test_the_example_learns_and_its_decoder_answers_later(batches, cli, refused, monkeypatch):
    name = "examples.link_decoder.SageWithHead"
    data = f"--data Planted --data.num_nodes 200 --data.num_blocks 8 --data.signal 3 --data.link_holdout 0.1 {batches}"
    cli(f"fit --model {name} {data} --trainer.max_epochs {15 if batches else 60} --out run")
    loaded, table = nl.load("run"), pd.read_csv(io.StringIO(cli(f"links run --model {name}")))
    assert isinstance(loaded.method, SageWithHead) and loaded.metrics["link/auc"] > 0.75
    close(
        table["score"].to_numpy().copy(),
        loaded.method.decode(torch.from_numpy(loaded.embeddings), ends(table))[:, 0].sigmoid().detach(),
    )
    assert len(sys.modules["examples.link_decoder"].__loader__.get_source("examples.link_decoder").splitlines()) <= 20


@pytest.mark.slow
@pytest.mark.parametrize("batch_size", [None, 100])
@pytest.mark.parametrize("network", ["GraphSAGE", Typed])
def test_a_typed_graph_keeps_its_kinds(network, batch_size):
    graph = typed_shop()
    graph["film"].x = torch.eye(5)[torch.arange(30) % 5]
    result = fit(
        nl.LinkPredictor(network),
        nl.InMemory(graph, link_holdout=0.1, batch_size=batch_size),
        max_epochs=15 if batch_size else 40,
        out="run",
    )
    assert result.method.net.metadata[0] == ["user", "film", "genre"] and result.metrics["link/auc"] > 0.85
    table = nl.load("run").links(20, relation="watched")
    assert (table["source"].astype(int) % 5 == table["target"].astype(int) % 5).mean() > 0.9


def test_complex_loss_equals_the_equations_in_complex_numbers():
    torch.manual_seed(0)
    model = ComplexEmbedding(5, 4, 3)
    for weight in model.parameters():
        torch.nn.init.normal_(weight)
    nodes, steps = (torch.complex(*weight.detach().chunk(2, 1)) for weight in (model.nodes, model.steps))
    scores = torch.einsum("sc,rc,tc->srt", nodes, steps, nodes.conj()).real
    terms = model.losses(*torch.tensor([[1], [2], [4]]), cubic_weight=1, relation_weight=1)
    close(terms["answers"].detach(), -scores[1, 2].log_softmax(0)[4])
    close(terms["relations"].detach(), -scores[1, :, 4].log_softmax(0)[2])
    close(terms["penalty"].detach(), sum(part.abs().pow(3).sum() for part in (nodes[1], steps[2], nodes[4])))


@pytest.mark.slow
def test_complex_learns_relations_and_their_direction():
    result = fit(
        nl.ComplEx(channels=16),
        nl.Files(people(200).query("relation != 'works_for'"), link_holdout=0.05),
        max_epochs=12,
        out="run",
        report=True,
    )
    assert result.metrics["link/mrr"] > 1.5 * result.metrics["popularity/mrr"]
    loaded = nl.load("run")
    table = loaded.links(each=1, relation="speaks")
    np.testing.assert_allclose(loaded.links(pairs=table)["score"], table["score"], rtol=1e-5)
