"""A file is known by its content. One that is not read says what it is, and how to convert it."""

import gzip
import json
import pickle
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import networkx
import numpy as np
import pandas as pd
import pytest

import nodelight as nl
from nodelight.data.own import StoredFiles
from tests.helpers import clique_tables, write
from tests.io.test_layouts import pairs, read

EDGES, NODES = clique_tables()


def sqlite(name):
    with closing(sqlite3.connect(name)) as database:
        EDGES.to_sql("edges", database)


def archive(name):
    with zipfile.ZipFile(name, "w") as file:
        file.writestr("edges.csv", "a,b\n")
        file.writestr("nodes.csv", "a\nb\n")


UNREAD = [
    ("g.dat", sqlite, "SQLite"),
    ("g.h5ad", b"\x89HDF\r\n\x1a\n\0", "AnnData"),
    ("g.loom", b"\x89HDF\r\n\x1a\n\0", "HDF5"),
    ("g.mat", b"MATLAB 7.3 MAT-file\0", "save -v7"),
    ("g.bin", EDGES.to_feather, "Feather"),
    ("g.p", pickle.dumps({}), "pickle"),
    ("g.npy", lambda name: np.save(name, np.eye(2)), "--data.features"),
    ("g.zip", archive, "edges.csv, nodes.csv"),
    ("g.csv", gzip.compress(b"a,b\n"), "Decompress"),
    ("g.xls", b"\xd0\xcf\x11\xe0\xa1\xb1", ".xlsx"),
    ("g.csv", b"<!DOCTYPE html>\n<html>a, b</html>\n", "HTML"),
    ("g.txt", b'/* made */\nstrict digraph "My net" {\n a -> b;\n}\n', "DOT"),
    ("g.gv.gz", gzip.compress(b"graph{a--b}"), "DOT"),
    ("g.txt", b"dl n = 3, format = fullmatrix\r\ndata:\r\n0 1 1\r\n", "UCINET"),
    ("g.json", b'[{"CXVersion": "2.0"}, {"nodes": []}]', "CX"),
    ("g.xml", b'<?xml version="1.0"?>\n<graph label="x" xmlns="http://www.cs.rpi.edu/XGMML"><node/></graph>', "XGMML"),
    ("g.txt", b"nodedef>name VARCHAR\na\nedgedef>node1,node2\n", "GDF"),
    ("g.ttl", b"@prefix e: <e:> .\ne:a e:b e:c .\n", "RDF"),
    ("g.col", b"c a graph\np edge 3 2\ne 1 2\n", "DIMACS"),
    ("g.csv", b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
]


@pytest.mark.parametrize(("name", "content", "words"), UNREAD, ids=[case[2] for case in UNREAD])
@pytest.mark.parametrize("role", ["edges", "nodes"])
def test_a_format_that_is_not_read_is_named(name, content, words, role, refused):
    content(name) if callable(content) else Path(name).write_bytes(content)
    message = refused(f"inspect --data.{role} {name}")
    assert f"{name} is " in message and words in message


@pytest.mark.parametrize("write_to", [EDGES.to_parquet, EDGES.to_excel, "graphml", "gexf", "gml", "pajek"])
def test_the_content_wins_over_the_suffix(write_to):
    if isinstance(write_to, str):
        getattr(networkx, f"write_{write_to}")(networkx.from_pandas_edgelist(EDGES), "g.xlsx")
    else:
        write_to("g.xlsx", index=False)
    assert len(pairs(str(Path("g.xlsx").rename("g.txt")))) == len(EDGES)


@pytest.mark.parametrize("text", ["graph,tree\ntree,dl\n", "dl\tn\nn\tc\n", "[a],[b]\n[b],[c]\n", "<a> <b>\n<b> <c>\n"])
def test_a_table_that_starts_like_a_format_is_still_a_table(text):
    write(g_db=text)
    assert len(pairs("g.db")) == 2


@pytest.mark.parametrize("name", ["edges.jsonl", "edges.json", "edges.txt.gz"])
@pytest.mark.parametrize("lines", [True, False])
def test_json_records_are_a_table(name, lines):
    edges = EDGES.set_axis(["subject", "object"], axis=1).rename_axis("id").reset_index()
    edges.to_json(name, orient="records", lines=lines)
    NODES.to_json("nodes.json", orient="records", lines=lines)
    dataset = nl.Files(name, "nodes.json").load()
    assert dataset.graph.num_edges == len(EDGES) and dataset.feature_names == ["age", "city = Lima", "city = Oslo"]


def test_json_lines_keep_long_ids_and_inner_records():
    write(
        edges_jsonl='{"source": 1294031234567890123, "target": 1294031234567890124}\n\n{"source": 1, "target": 2}\n',
        nodes_jsonl='{"id": 1, "home": {"floor": 3, "street": "x"}}\n{"id": 2, "home": {"floor": 5}}\n',
        bad_jsonl='{"source": 1, "target": 2}\n{"source": 1, "tar\n',
    )
    dataset = nl.Files(path=".").load()
    assert dataset.ids[2:].tolist() == ["1294031234567890123", "1294031234567890124"]
    assert dataset.feature_names[0] == "home[floor]" and nl.Files(path=".", ignore="home").load().graph.x is None
    with pytest.raises(nl.InputError, match="line 2 is not a record"):
        read("bad.jsonl")


@pytest.mark.parametrize("form", ["csv", "no header", "first header", "parquet", "json"])
def test_a_folder_of_parts_is_one_table(form):
    for role, table in (("edges", EDGES), ("nodes", NODES)):
        (folder := Path(f"{role}.{form}" if form == "csv" else role)).mkdir()
        for at in range(3):
            part, path = table[at::3], folder / f"part-0000{at}-ab12.c000"
            if form == "parquet":
                part.to_parquet(path, index=False)
            elif form == "json":
                part.to_json(path, orient="records", lines=True)
            else:
                part.to_csv(path, index=False, header=role == "nodes" or form == "csv" or (form[0], at) == ("f", 0))
        for name in ("_SUCCESS", "part-00003-ab12.c000"):
            (folder / name).touch()
        (folder / ".part-00000.crc").write_bytes(b"\0\1")
    dataset = nl.Files(path=".").load()
    assert (dataset.graph.num_nodes, dataset.graph.num_edges, dataset.class_names) == (12, 31, ["blue", "red"])
    assert len(pairs("edges.csv" if form == "csv" else "edges")) == 31


def test_partitions_give_a_column_and_an_error_names_its_part():
    EDGES.assign(year=2020 + EDGES.index % 2).to_parquet("log", partition_cols=["year"], index=False)
    assert len(pairs("log", until=2020)) == 16
    Path("edges").mkdir()
    write(**{"edges/part-0_csv": "source,target\na,b\n", "edges/part-1_csv": "source,target\nb,c\nc,\n"})
    with pytest.raises(nl.InputError, match=r"part-1.csv, line 3"):
        read("edges")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('*Vertices\n1 "a"\n2 "b"\n5 "c"\n*Edges\n1 2\n2 5\n', ["a-b", "b-c"]),
        ('# v2\n*Vertices 3\n#id name\n0 "a"\n1 "b"\n2 "c"\n*Links 2\n# from to\n0 1 1\n1 2 1\n', ["a-b", "b-c"]),
        ("# source target\n1 2\n2 3\n", ["1-2", "2-3"]),
        ("*Edges\n10 20\n", ["10-20"]),
        ("*Vertices 3\n*Bipartite 3\n1 3\n2 3\n", ["source:1-target:3", "source:2-target:3"]),
    ],
)
def test_pajek_as_infomap_writes_it(text, expected):
    write(g_net=text)
    assert pairs("g.net") == expected


def test_graphml_defaults_and_nested_graphs():
    keys = '<key id="c" for="node" attr.name="label" attr.type="string"><default>x</default></key>'
    keys += '<key id="w" attr.name="weight" for="edge" attr.type="double"><default>2.5</default></key>'
    inner = '<graph><node id="b"><data key="c">y</data></node><node id="c"/><edge source="b" target="c"/></graph>'
    edge = '<edge source="a" target="b"><data key="w">4</data></edge>'
    write(g_graphml=f'<graphml>{keys}<graph><node id="a"/><node id="box">{inner}</node>{edge}</graph></graphml>')
    assert read("g.graphml")[1] == {("a", "b"): 4, ("b", "a"): 4, ("b", "c"): 2.5, ("c", "b"): 2.5}
    assert nl.Files("g.graphml").read({}).nodes.target.values.tolist() == list("xxyx")
    assert len(StoredFiles("g.graphml").read({}).edges) == 1


def test_gexf_defaults():
    kinds = '<attributes class="node"><attribute id="0" title="frog" type="boolean"><default>true</default></attribute>'
    nodes = '<node id="a"/><node id="b"><attvalues><attvalue for="0" value="false"/></attvalues></node>'
    edges = '<edges><edge source="a" target="b"/></edges>'
    write(g_gexf=f"<gexf><graph>{kinds}</attributes><nodes>{nodes}</nodes>{edges}</graph></gexf>")
    assert nl.Files("g.gexf").load().graph.x.tolist() == [[1], [0]]


def test_gml_exponents():
    nodes = 'node [ id 0 label " 1e5 " ] node [ id 1 label "b" ] node [ id 2 label "c" ]'
    edges = "edge [ source 0 target 1 weight 1e-05 ] edge [ source 1 target 2 weight 3E+2 ]"
    write(g_gml=f'Creator "x [1]"\ngraph [ {nodes} {edges} ]')
    assert read("g.gml")[1] == pytest.approx({("1e5", "b"): 1e-5, ("b", "1e5"): 1e-5, ("b", "c"): 300, ("c", "b"): 300})


def test_a_whole_graph_is_no_node_table(refused):
    write(g_json=json.dumps([{"source": 1, "target": 2}]), g_gml="graph [ ]")
    assert "is GML, and not a table of nodes" in refused("inspect --data.edges g.json --data.nodes g.gml")
    assert nl.Files("g.json", pd.DataFrame({"id": [2, 1, 3]})).load().graph.num_nodes == 3
