"""Folders in the layouts of the Open Graph Benchmark."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nodelight as nl
from nodelight.tasks.classification import ClassificationTask
from tests.helpers import metrics, predictions

EDGES = [[0, 1], [1, 0], [1, 2], [3, 4], [4, 5], [5, 3], [2, 0]]
X, Y, YEARS = np.eye(6, 3) / 2, [0, 0, 0, 1, 1, 1], [2001, 2002, 2003] * 2
SPLIT = {"train": [0, 3], "valid": [1, 4], "test": [2, 5]}


def write(files):
    for name, rows in files.items():
        path = Path("ogbn_toy", f"{name}.csv.gz")
        path.parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame(rows).to_csv(path, header=isinstance(rows, dict), index=False)


def plain(**changes):
    raw = {"edge": EDGES, "num-node-list": [6], "num-edge-list": [7], "node-feat": X, "node-label": Y}
    write({f"raw/{name}": rows for name, rows in (raw | {"node_year": YEARS} | changes).items()})
    write({f"split/time/{name}": rows for name, rows in SPLIT.items()})


def binary():
    write({f"split/time/{name}": rows for name, rows in SPLIT.items()})
    Path("ogbn_toy/raw").mkdir()
    sizes = {"num_nodes_list": [6], "num_edges_list": [7]}
    np.savez("ogbn_toy/raw/data.npz", edge_index=np.transpose(EDGES), node_feat=X, node_year=YEARS, **sizes)
    np.savez("ogbn_toy/raw/node-label.npz", node_label=np.array(Y, float)[:, None])


def typed():
    write(
        {
            "raw/num-node-dict": {"author": [2], "paper": [6]},
            "raw/triplet-type-list": [["author", "writes", "paper"], ["paper", "cites", "paper"]],
            "raw/relations/author___writes___paper/edge": [[0, 0], [0, 2], [1, 3], [1, 5]],
            "raw/relations/paper___cites___paper/edge": EDGES,
            "raw/node-feat/paper/node-feat": X,
            "raw/node-feat/paper/node_year": YEARS,
            "raw/node-label/paper/node-label": Y,
        }
        | {f"split/time/paper/{name}": rows for name, rows in SPLIT.items()}
    )


@pytest.mark.parametrize("layout", [plain, binary, typed])
def test_each_layout_gives_the_graph_and_its_split(layout):
    layout()
    for options in ({}, {"split": "time"}, {"split_by": "node_year"}):
        dataset = nl.Files(path="ogbn_toy", **options).load(ClassificationTask())
        assert [nodes.tolist() for nodes in dataset.parts.values()] == list(SPLIT.values())
    graph = dataset.graph
    assert graph.y.tolist() == Y and graph.num_edges == 6 and graph.out_adj is None and graph.x.shape[1] == 3
    assert graph.is_typed == (layout is typed)


@pytest.mark.slow
def test_a_fit_and_a_prediction_through_the_store(cli, store):
    plain()
    cli("fit --model WVRN --data.path ogbn_toy --out run --report true")
    assert metrics("run")["test/acc"] == 1 and any(store.iterdir())
    cli("predict --ckpt_path run --out again")
    assert predictions("again").equals(predictions("run"))


def test_direction_is_kept_on_request():
    plain()
    assert len(nl.Files(path="ogbn_toy", directed=True).dataset.graph.out_adj.col) == 7


def test_several_labels_a_node_with_blanks_for_the_unknown():
    plain(**{"node-label": [[1, 0], [0, 1], [1, 1], [None, 0], [0, 0], [1, 0]]})
    assert nl.Files(path="ogbn_toy").dataset.graph.y[2:4].tolist() == [[1, 1], [-1, -1]]


def test_each_of_several_graphs_numbers_its_nodes_from_0():
    plain(edge=[[0, 1], [1, 2], [0, 2]], **{"num-node-list": [3, 3], "num-edge-list": [2, 1]})
    edges = nl.Files(path="ogbn_toy").read({}).edges
    assert (edges.source.tolist(), edges.target.tolist()) == ([0, 1, 3], [1, 2, 5])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"edge": [[0, 6]]}, "only 6 nodes"),
        ({"edge": {"source": [0], "target": [1]}}, "only numbers"),
        ({"edge": [[0, 1, 2]]}, "two whole numbers"),
        ({"edge": [[0, 1], [2, None]]}, "two whole numbers"),
        ({"node-feat": X[:5]}, "5 rows"),
    ],
)
def test_a_broken_file_is_named(changes, message, refused):
    plain(**changes)
    assert message in refused("inspect --data.path ogbn_toy")


def test_a_download_that_was_cut_short_is_named(refused):
    plain()
    path = Path("ogbn_toy/raw/node-feat.csv.gz")
    path.write_bytes(path.read_bytes()[:-20])
    assert "node-feat.csv.gz cannot be read" in refused("inspect --data.path ogbn_toy")
