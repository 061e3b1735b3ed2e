"""Any of PyG's data sets, from the command line and from Python."""

import sys
from pathlib import Path

import pytest
import torch
from torch_geometric.data import Data, HeteroData, InMemoryDataset, TemporalData
from torch_geometric.datasets import FakeHeteroDataset, KarateClub

import nodelight as nl
from nodelight.tasks.classification import ClassificationTask
from nodelight.tasks.regression import RegressionTask
from tests.helpers import fit, predictions

FAKE = '--data PyG --data.dataset FakeDataset --data.dataset_args {"avg_num_nodes":30,"num_channels":4,"num_classes":2}'
OWN_MODULE = """
from torch_geometric.datasets import KarateClub

class Club(KarateClub):
    pass
"""


def ring(size=6, **more):
    nodes = torch.arange(size)
    own = {"x": torch.eye(size, 3), "y": nodes % 2, "edge_index": torch.stack([nodes, nodes.roll(1)])}
    return Data(**own | more)


class Rings(InMemoryDataset):
    """Like PPI, it has graphs for each part of the split."""

    def __init__(self, root, split="train"):
        super().__init__()
        self.data, self.slices = self.collate(
            [ring(size) for size in {"train": [4, 5], "val": [6], "test": [7]}[split]]
        )


class Listed(InMemoryDataset):
    def __init__(self, graphs, split=None):
        super().__init__()
        self.data, self.slices = self.collate(graphs)
        self.get_idx_split = lambda: split or {}


def parts(data):
    dataset = (data if isinstance(data, nl.GraphData) else nl.InMemory(data)).load(ClassificationTask())
    return [dataset.parts[part].tolist() for part in ("train", "val", "test")]


def test_a_data_set_gives_one_answer_by_name_by_class_and_as_an_object(cli):
    cli("fit --model WVRN --data PyG --data.dataset torch_geometric.datasets.KarateClub --out run")
    assert (predictions("run")["split"] == "train").sum() == 4
    for graph in (KarateClub(), nl.PyG("KarateClub"), nl.PyG(KarateClub)):
        result = fit(nl.WVRN(), graph)
        assert result.predictions["label"].tolist() == predictions("run")["label"].tolist()
        assert result.info["graph"] == "KarateClub"


def test_a_generated_graph_with_a_random_transform_is_the_same_when_a_fit_resumes(cli):
    split = '--data.dataset_args.transform {"RandomNodeSplit":{"num_val":5,"num_test":7}}'
    cli(f"fit --model GAT {FAKE} {split} --trainer.max_epochs 2 --out part")
    cli("fit --ckpt_path part --trainer.max_epochs 3 --out resumed")
    cli(f"fit --model GAT {FAKE} {split} --trainer.max_epochs 3 --out whole")
    assert predictions("resumed").equals(predictions("whole")) and (predictions("whole")["split"] == "test").sum() == 7


def test_a_checkpoint_never_imports_a_data_set(cli, refused, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("own_sets.py").write_text(OWN_MODULE)
    cli("fit --model WVRN --data PyG --data.dataset own_sets.Club --out run")
    del sys.modules["own_sets"]
    assert "never causes an import" in refused("predict --ckpt_path run")
    with pytest.raises(nl.InputError, match="never causes an import"):
        nl.load("run").predict()
    assert "own_sets" not in sys.modules
    cli("predict --ckpt_path run --data.dataset own_sets.Club --out again")
    assert predictions("again")["label"].equals(predictions("run")["label"])
    del sys.modules["own_sets"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("Planetiod", "Choose from: Planetoid"),
        ("Planetoid", "missing a required argument: 'name'"),
        ("pathlib.Path", "is not a data set"),
        ("KarateClub --data.dataset_args.size 3", "KarateClub takes: transform"),
        ("KarateClub --data.dataset_args.transform Normalise", "NormalizeScale"),
    ],
)
def test_mistakes_are_named(flags, message, refused):
    assert message in refused(f"inspect --data PyG --data.dataset {flags}")


def test_cora_is_the_same_as_by_its_own_name(shared):
    Path("root/Cora").mkdir(parents=True)
    Path("root/Cora/raw").symlink_to(shared / "pyg/Cora/raw")
    ours, named = nl.PyG("Planetoid", {"name": "Cora"}, root="root"), nl.Citation("Cora", root="root")
    assert parts(ours) == parts(named) and ours.dataset.source.fingerprint([]) == named.dataset.source.fingerprint([])


def test_splits_may_be_lists_of_indices():
    expected = [[0, 3], [1], [2, 5]]
    train, val, test = map(torch.tensor, expected)
    assert parts(ring(train_idx=train, valid_idx=val, test_idx=test)) == expected
    assert parts(ring(train_mask=train, val_mask=val, test_mask=test)) == expected
    assert parts(Listed([ring()], {"train": train, "valid": val, "test": test})) == expected
    listed = ring(y=None, train_idx=train, train_y=torch.tensor([1, 0]), test_idx=test, test_y=torch.tensor([0, 0]))
    assert nl.InMemory(listed).dataset.graph.y.tolist() == [1, -1, 0, 0, -1, 0]
    with pytest.raises(nl.InputError, match="train_idx must be a mask, or list nodes"):
        parts(ring(train_idx=torch.tensor([6])))


def test_a_set_with_a_part_for_each_graph_is_read_whole():
    data = nl.PyG(Rings)
    assert [len(part) for part in parts(data)] == [9, 6, 7] and data.dataset.components.number == 4
    assert data.dataset.source.nodes.names[5] == "graph 1, node 1"
    by_index = Listed([ring(4), ring(5), ring(6)], {"train": [2], "valid": [0], "test": [1]})
    assert [len(part) for part in parts(by_index)] == [6, 4, 5]


def test_each_graphs_own_indices_are_kept_apart():
    graphs = [ring(train_idx=torch.tensor([0, 1]), test_idx=torch.tensor([5]), note=object()) for _ in range(2)]
    assert parts(graphs) == [[0, 1, 6, 7], [], [5, 11]]


def test_with_no_split_whole_graphs_are_held_out_and_batched():
    result = fit(nl.GAT(), nl.InMemory([ring() for _ in range(10)], batch_size=2), max_epochs=1)
    by_graph = result.predictions.groupby(result.predictions.index // 6)["split"]
    assert (by_graph.nunique() == 1).all()
    assert by_graph.first().value_counts().to_dict() == {"train": 6, "val": 2, "test": 2}


def test_labels_of_whole_graphs_are_not_taken_for_the_nodes():
    dataset = nl.InMemory(Listed([ring(y=torch.tensor([1])), ring(y=torch.tensor([0]))])).dataset
    assert dataset.graph.y is None and dataset.graph.num_nodes == 12


def test_graphs_of_different_widths_are_refused():
    with pytest.raises(nl.InputError, match="same attributes"):
        nl.InMemory([ring(), ring(x=torch.ones(6, 5))]).load()


def test_a_set_of_typed_graphs():
    dataset = FakeHeteroDataset(num_graphs=3, avg_num_nodes=12, avg_num_channels=4, task="node")
    graph = nl.InMemory(dataset).dataset.graph
    assert isinstance(dataset[0], HeteroData) and graph.num_nodes == sum(each["v0"].num_nodes for each in dataset)


def test_edge_features_run_both_ways_in_an_undirected_graph():
    data = nl.InMemory(ring(3, edge_attr=torch.tensor([[0.0], [1.0], [0.0]])), directed=False)
    graph = data.load(all_columns=True).graph.to_pyg()
    marked = graph.edge_index[:, graph.edge_attr[:, 0] > graph.edge_attr.min()]
    assert graph.num_edges == 6 and sorted(marked.T.tolist()) == [[0, 1], [1, 0]]


def test_a_knowledge_graph_keeps_its_relations_and_its_split_of_edges():
    edges = torch.tensor([[0, 1, 2, 0], [1, 2, 0, 2]])
    masks = {"train_mask": torch.tensor([1, 1, 0, 1]).bool(), "test_mask": torch.tensor([0, 0, 1, 0]).bool()}
    read = (
        nl.InMemory(Data(edge_index=edges, edge_type=torch.tensor([2, 10, 2, 3]), num_nodes=3, **masks)).read({}).edges
    )
    assert [read.relation_names[index] for index in read.relation] == ["2", "10", "2", "3"]
    assert read.split.tolist() == [0, 0, 2, 0]


def test_a_stream_of_events_is_a_log():
    events = TemporalData(torch.tensor([0, 0, 1]), torch.tensor([1, 1, 2]), torch.tensor([5, 7, 9]))
    assert nl.InMemory(events).dataset.graph.events.time.tolist() == [5, 7, 9]


def test_negative_whole_numbers_are_answers():
    y = torch.tensor([-3.0, -1.0, 0.0, 2.0, torch.nan, 4.0])
    torch.testing.assert_close(nl.InMemory(ring(y=y)).load(RegressionTask()).graph.y.float(), y, equal_nan=True)
