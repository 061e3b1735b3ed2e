"""An ignored column plays no role, and none of its values is in any file that any command writes."""

import base64
import contextlib
import gzip
import json
import re
import shutil
import zipfile
import zlib
from pathlib import Path

import networkx
import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from torch_geometric.data import Data

import nodelight as nl
from nodelight.cli.inspect import file_options
from tests.helpers import ROOT, clique_tables, fit, predictions, write

WEIGHT, TIME = 7341.25, 1712345678
SECRETS = [b"zqsecret", b"7341.25", b"1712345678"] + [
    np.array(value, kind).tobytes() for value, kind in ((WEIGHT, "f4"), (WEIGHT, "f8"), (TIME, "f8"), (TIME, "i8"))
]
NODE_COLUMNS, EDGE_COLUMNS = ["ssn", "name", "label"], ["memo", "weight", "time", "relation"]
PRIVATE = NODE_COLUMNS + EDGE_COLUMNS


def tables():
    """Two cliques. Every private column but the first of each table has a name that would give it a role."""
    edges, nodes = clique_tables()
    words = [f"zqsecret{index}" for index in range(len(edges))]
    odd = np.arange(len(edges)) % 2
    edges = edges.assign(memo=words, weight=WEIGHT + odd, time=TIME + odd, relation=[words[at] for at in odd])
    return edges, nodes.assign(ssn=words[: len(nodes)], name=words[: len(nodes)], label="zqsecret" + nodes["label"])


def unpacked(path):
    """The bytes of a file, and of all that is compressed or encoded inside it."""
    yield (content := path.read_bytes())
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            yield from map(archive.read, archive.namelist())
    if path.suffix == ".parquet":
        yield pd.read_parquet(path).to_csv().encode()
    for text in re.findall(rb"[A-Za-z0-9+/]{40,}={0,2}", content) if path.suffix == ".html" else ():
        with contextlib.suppress(ValueError):
            yield (packed := base64.b64decode(text))
            for unpack in (gzip.decompress, zlib.decompress, lambda raw: zlib.decompress(raw, -15)):
                with contextlib.suppress(OSError, zlib.error, EOFError):
                    yield unpack(packed)


def leaks(*folders):
    files = [path for folder in folders for path in Path(folder).rglob("*") if path.is_file()]
    assert files
    return {path.name for path in files for part in unpacked(path) if any(secret in part for secret in SECRETS)}


def write_tables(typed=False):
    edges, nodes = tables()
    Path("in").mkdir()
    edges.to_csv("in/edges_person__knows__person.csv" if typed else "in/edges.csv", index=False)
    nodes.to_csv("in/nodes_person.csv" if typed else "in/nodes.csv", index=False)
    return "--data HeteroFiles --data.path in --data.target person" if typed else "--data.path in"


@pytest.mark.slow
def test_the_search_finds_columns_that_are_not_ignored(cli, store):
    cli(f"fit --model PPMISVD {write_tables()} --report true --out out")
    cli("export out")
    assert leaks("out") >= {"report.html", "graph.graphml", "graph_nodes.parquet", "graph_edges.parquet", "graph.npz"}
    assert leaks(store)


@pytest.mark.slow
@pytest.mark.parametrize("typed", [False, True], ids=["Files", "HeteroFiles"])
def test_no_command_writes_an_ignored_value(typed, cli, store):
    data, ignore = write_tables(typed), " ".join(f"--data.ignore {name}" for name in PRIVATE)
    printed = cli(f"fit --model PPMISVD {data} {ignore} --report true --out out/fit")
    for command in ("predict", "test"):  # The files are named again, and the private columns are not.
        printed += cli(f"{command} --ckpt_path out/fit {data} --report true --out out/{command}")
        printed += cli(f"export out/{command}") + cli(f"links out/{command}") + cli(f"similar out/{command} red0")
    printed += cli("export out/fit") + cli("links out/fit")
    flags = {flag[2:]: value for flag, value in zip(data.split()[::2], data.split()[1::2])}
    study = {"methods": {"PPMISVD": None}, "graphs": {"teams": flags | {"data.ignore": PRIVATE}}, "seeds": 1}
    Path("study.yaml").write_text(yaml.safe_dump(study))
    printed += cli("compare -c study.yaml --out out/study")
    assert not leaks("out", store) and "zqsecret" not in printed


def as_networkx():
    edges, nodes = tables()
    graph = networkx.from_pandas_edgelist(edges, edge_attr=True)
    networkx.set_node_attributes(graph, nodes.set_index("id").to_dict("index"))
    return graph


@pytest.mark.slow
@pytest.mark.parametrize("source", ["networkx", "frames"])
def test_nor_for_a_graph_in_memory(source):
    def data(**options):
        return nl.Files(*tables(), **options) if source == "frames" else nl.InMemory(as_networkx(), **options)

    fit(nl.PPMISVD(), data(ignore=PRIVATE), out="out/fit", report=True).export()
    nl.load("out/fit").predict(data(), out="out/predict", accelerator="cpu").export()
    assert not leaks("out")


@pytest.mark.parametrize("suffix", ["graphml", "gexf", "gml", "json"])
def test_an_ignored_attribute_of_a_whole_graph_file_has_no_role(suffix):
    graph = networkx.Graph([(0, 1, {"weight": 3.0}), (1, 2, {"weight": 5.0})])
    networkx.set_node_attributes(graph, {node: {"value": "ab"[node % 2], "name": f"n{node}"} for node in graph})
    if suffix == "json":
        write(g_json=json.dumps(networkx.node_link_data(graph, edges="links")))
    else:
        getattr(networkx, f"write_{suffix}")(graph, f"g.{suffix}")
    read = nl.Files(f"g.{suffix}", ignore="weight,value,name").read({})
    assert read.edges.weight is read.nodes.target is read.nodes.names is None and not read.nodes.attributes.kept


def test_an_ignored_attribute_of_a_pyg_graph_has_no_role():
    graph = Data(x=torch.eye(3), y=torch.arange(3), edge_index=torch.tensor([[0], [1]]), edge_weight=torch.tensor([4]))
    dataset = nl.InMemory(graph, ignore=["x", "y", "edge_weight"]).load()
    assert dataset.graph.x is dataset.graph.y is None and dataset.graph.adj.values.tolist() == [1, 1]
    assert dataset.graph.num_nodes == 3 and graph.y is not None


def test_a_checkpoint_of_format_2_remembers_what_was_ignored(cli):
    stored = ROOT / "tests/stored/format-2"
    shutil.copytree(stored / "graphs/columns", "new")
    cli(f"predict --ckpt_path {stored}/runs/columns-GAT --data.path new --out out")
    assert "member" not in pd.read_parquet("out/graph_nodes.parquet")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--data.ignore id", '"id" is in --data.ignore, so it cannot be the ids'),
        ("--data.ignore source", '"source" is in --data.ignore, so it cannot be an end'),
        ("--data.ignore city --data.label city", '"city" is in --data.ignore, so it cannot be the label'),
        ("--data.ignore city --data.use city", "cannot be a feature"),
        ("--data.ignore age --data.ignore ctiy", 'called "ctiy". Choose from: city'),
    ],
)
def test_a_column_that_cannot_be_hidden_is_refused(flags, message, cliques, refused):
    assert message in refused(f"inspect {cliques} {flags}")


def test_repeated_lists_add_up():
    write(c_yaml="data:\n  init_args:\n    ignore: [a]\n    use: u\n")

    def options(line):
        return file_options(line.split())

    assert options("--data.ignore a --data.ignore=[b,007] --data.ignore c,d").ignore == ["a", "b", "007", "c,d"]
    assert options("--data.ignore a --data.ignore null --data.ignore b").ignore == ["b"]
    assert options("--data.missing -1 --data.missing ?").missing == ["-1", "?"]
    both = options("--config c.yaml --data.ignore b --data.use v")
    assert (both.ignore, both.use) == (["a", "b"], "v")


def test_a_later_command_may_give_an_ignored_column_a_role(cli, cliques):
    cli(f"fit --model GreedyEntropy {cliques} --data.ignore label,city --out run")
    assert "given" not in predictions("run")
    assert "NMI with the labels 1.000" in cli("test --ckpt_path run --data.label label --out again")
    assert "city" not in pd.read_parquet("again/graph_nodes.parquet")


def test_a_trained_column_that_is_now_ignored_is_blank(capsys):
    edges, nodes = clique_tables()
    result = fit(nl.GAT(), nl.Files(edges, nodes), max_epochs=1)
    result.predict(data := nl.Files(edges, nodes, ignore="age"), accelerator="cpu")
    assert not data.dataset.graph.x[:, data.dataset.feature_names.index("age")].any()
    assert 'trained on "age", which it now sees as blank' in capsys.readouterr().out


def test_an_ignored_partition_or_a_commented_row_does_not_reach_the_store(store):
    edges, nodes = tables()
    edges[["source", "target"]].to_csv("edges.csv", index=False)
    nodes[["id", "age", "ssn"]].to_parquet("parts", partition_cols=["ssn"], index=False)
    write(nodes_csv="# gone,1,zqsecret\n" + nodes[["id", "age", "ssn"]].to_csv(index=False))
    for source in ("parts", "nodes.csv"):
        assert nl.Files("edges.csv", source, ignore="ssn").load().feature_names == ["age"]
    assert not leaks(store)
