"""The rules that fit GAT to a graph."""

import pytest
import torch
from torch_geometric.data import Data

import nodelight as nl
from nodelight.graph.columns import FeatureColumn
from nodelight.io.homophily import homophily
from nodelight.methods.gat.defaults import PRIOR_LINKS, disagreement, scaled_features
from tests.helpers import adjacency, close, fit

PATH = adjacency([(0, 1), (1, 2), (2, 3), (3, 4)])


def labelled(adj, y, num_classes, known=None):
    known = torch.arange(len(adj)) if known is None else known
    return nl.Graph(adj, y=y, num_classes=num_classes, train=known[::2], val=known[1::2])


def test_disagreement_is_one_minus_the_adjusted_homophily():
    graph = nl.Planted(300, 3).dataset.graph
    share, links = 1 - homophily(graph.adj.to_scipy(), graph.y.numpy(), 3)["adjusted"], graph.num_edges
    for y in (graph.y, torch.eye(3)[graph.y]):
        assert disagreement(labelled(graph.adj, y, 3)) == pytest.approx((links * share + 1) / (links + PRIOR_LINKS))


def test_disagreement_is_at_most_one_and_a_half_without_evidence():
    y = torch.arange(5) % 2
    assert disagreement(labelled(PATH, y, 2)) == 1
    assert disagreement(labelled(PATH, y, 2, known=torch.tensor([0, 3]))) == 0.5


def test_a_matrix_gets_unit_rows_and_a_table_is_left_alone():
    x = nl.Csr.from_dense(torch.tensor([[3.0, 4.0]]).repeat(5, 1))
    matrix, table = (nl.Graph(PATH, x, columns=[FeatureColumn("a", kind, slice(2))]) for kind in ("matrix", "text"))
    close(scaled_features(matrix, None).values[:2], [0.6, 0.8])
    close(scaled_features(table, True).values[:2], [3 / 7, 4 / 7])
    assert scaled_features(table, None) is x and scaled_features(matrix, False) is x


def test_the_decay_follows_the_number_of_labels():
    methods = [fit(nl.GAT(weight_decay=decay), split(40, 20), max_epochs=1).method for decay in (None, 0.1)]
    assert [method.adam_settings["weight_decay"] for method in methods] == [0.2 / 40, 0.1]


def test_a_nodes_own_features_are_heard_over_many_random_neighbours():
    graph = nl.Planted(300, 3, degree=60, num_features=8, homophily=1 / 3, signal=3, known_share=0.5)
    ours, papers = (fit(nl.GAT(self_weight=weight), graph, max_epochs=30).metrics["test/acc"] for weight in (None, 0))
    assert ours > papers + 0.25


def split(train, val):
    """Twenty classes, of which the first nodes hold only some."""
    data, nodes = nl.Planted(300, 20, signal=2, homophily=0.9).to_pyg(), torch.arange(300)
    masks = {"train_mask": nodes < train, "val_mask": (nodes >= train) & (nodes < train + val)}
    return Data(data.x, data.edge_index, y=data.y, test_mask=nodes >= train + val, **masks)


@pytest.mark.slow
@pytest.mark.parametrize("batch_size", [None, 10])
def test_the_refit_learns_the_validation_labels_and_leaves_their_score_honest(batch_size):
    result = fit(nl.GAT(dropout=0, lr=0.05), nl.InMemory(split(10, 100), batch_size=batch_size), max_epochs=50)
    assert result.metrics["test/acc"] > 0.9 and any("validation labels" in note for note in result.info["notes"])
    # The training labels hold half of the classes.
    assert 0.4 < result.metrics["val/acc"] <= 0.5


def test_a_refit_resumes_exactly():
    def method():
        return nl.GAT(dropout=0, lr=0.05, patience=30)

    whole = fit(method(), split(10, 100), max_epochs=25)
    fit(method(), split(10, 100), max_epochs=22, out="part")
    assert whole.history["val/loss"].idxmin() < 20
    assert fit(method(), split(10, 100), ckpt_path="part", max_epochs=25).predictions.equals(whole.predictions)


def test_there_is_no_refit_unless_most_labels_validate_or_it_is_asked_for():
    def refits(method, train, val):
        return "train/refit" in fit(method, split(train, val), max_epochs=1).history

    assert not refits(nl.GAT(), 40, 40) and not refits(nl.GAT(refit=False), 20, 40)
    assert refits(nl.GAT(refit=True), 40, 20)
