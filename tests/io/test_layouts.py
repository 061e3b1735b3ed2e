"""One graph, in each way that people write it, is the same graph. A broken file is named as what it is."""

import gzip
import json
from pathlib import Path

import networkx
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given, settings

import nodelight as nl
from nodelight.io import limits
from tests.helpers import seeds, write


def random_graph(seed, directed, weighted):
    """Nodes n0, n1..., of uneven degree. The cycle through them all makes a directed one plainly so."""
    random = np.random.default_rng(seed)
    count = int(random.integers(12, 20))
    graph = networkx.cycle_graph(count, networkx.DiGraph if directed else networkx.Graph)
    graph.add_edges_from((0, other) for other in range(2, 8))
    graph.add_edges_from(pair for pair in random.integers(count, size=(count, 2)).tolist() if pair[0] != pair[1])
    for *_, attributes in graph.edges(data=True) if weighted else ():
        attributes["weight"] = int(random.integers(1, 40)) / 4
    return networkx.relabel_nodes(graph, {node: f"n{node}" for node in graph})


def table(graph, **names):
    return networkx.to_pandas_edgelist(graph, **names)


def lines(rows):
    return lambda graph, name: Path(name).write_text("".join(f"{row}\n" for row in rows(graph)))


def matrix(graph):
    return networkx.to_pandas_adjacency(graph)


def konect(graph):
    yield "% asym positive" if graph.is_directed() else "% sym positive"
    yield from (f"{a} {b} {weight}" for a, b, weight in graph.edges(data="weight", default=1))


WRITERS = {
    "edges.csv": lambda graph, name: table(graph).to_csv(name, index=False),
    "edges.parquet": lambda graph, name: table(graph).to_parquet(name),
    "edges.xlsx": lambda graph, name: table(graph).to_excel(name, index=False),
    "neo4j.csv": lambda graph, name: (
        table(graph, source=":START_ID(N)", target=":END_ID(N)")
        .rename(columns={"weight": "weight:float"})
        .assign(**{":TYPE": "TO"})
        .to_csv(name, index=False)
    ),
    "g.gml": networkx.write_gml,
    "g.graphml": networkx.write_graphml,
    "g.gexf": networkx.write_gexf,
    "g.gexf.gz": networkx.write_gexf,
    "g.net": networkx.write_pajek,
    "g.json": lambda graph, name: Path(name).write_text(json.dumps(networkx.node_link_data(graph, edges="links"))),
    "adjacency.json": lambda graph, name: Path(name).write_text(json.dumps(networkx.adjacency_data(graph))),
    "records.json": lambda graph, name: table(graph).to_json(name, orient="records"),
    "g.cyjs": lambda graph, name: Path(name).write_text(json.dumps(networkx.cytoscape_data(graph))),
    "g.edgelist": networkx.write_edgelist,
    "commas.edgelist": lambda graph, name: networkx.write_edgelist(graph, name, delimiter=","),
    "weighted.edgelist": networkx.write_weighted_edgelist,
    "out.g": lines(konect),
    "named.csv": lambda graph, name: matrix(graph).to_csv(name),
    "named.xlsx": lambda graph, name: matrix(graph).replace(0, None).to_excel(name),
    "header.csv": lambda graph, name: matrix(graph).to_csv(name, index=False),
    "from-r.txt": lambda graph, name: matrix(graph).to_csv(name, sep=" ", index_label=False),
    "0-bare.txt": lambda graph, name: np.savetxt(name, matrix(graph)),
    "0-g.mat": lambda graph, name: scipy.io.savemat(name, {"A": scipy.sparse.csc_array(matrix(graph))}),
    "1-g.mtx": lambda graph, name: scipy.io.mmwrite(name, scipy.sparse.coo_array(matrix(graph))),
    "1-dense.mtx": lambda graph, name: scipy.io.mmwrite(name, matrix(graph).to_numpy()),
}
"""A name that starts with a digit is of a format whose ids count from that digit."""
UNWEIGHTED_WRITERS = {
    "adjlist.txt": networkx.write_adjlist,
    "lists.csv": lines(lambda graph: (",".join([node, *graph[node]]) for node in graph)),
    "colons.txt": lines(lambda graph: (f"{node}: {', '.join(graph[node])}" for node in graph)),
    "g.sif": lines(lambda graph: (f"{node} pp {' '.join(graph[node])}" for node in graph)),
    "triples.tsv": lines(lambda graph: (f"{a}\tknows\t{b}" for a, b in graph.edges)),
}


def read(name, **options):
    """The graph's direction, and each edge's weight, both ways if it is undirected."""
    tables = nl.Files(name, **options).read({})
    edges, ids = tables.edges, tables.nodes.directory.keys
    entries = (edges.out_adjacency if edges.directed else edges.adjacency).tocoo()
    return edges.directed, dict(zip(zip(ids[entries.row], ids[entries.col]), entries.data.tolist()))


@pytest.mark.slow
@pytest.mark.parametrize("name", WRITERS | UNWEIGHTED_WRITERS)
@settings(max_examples=8)
@given(seed=seeds)
def test_a_graph_reads_back_from_every_format(name, seed):
    graph = random_graph(seed, directed=seed % 2 == 1, weighted=name in WRITERS and seed % 3 > 0)
    (WRITERS | UNWEIGHTED_WRITERS)[name](graph, name)
    if name[0].isdigit():
        graph = networkx.relabel_nodes(graph, {node: str(int(node[1:]) + int(name[0])) for node in graph})
    expected = {(a, b): weight for a, b, weight in graph.to_directed().edges(data="weight", default=1)}
    assert read(name) == (graph.is_directed(), expected)


def pairs(name, **options):
    directed, weights = read(name, **options)
    return sorted("-".join(pair) for pair in weights if directed or pair[0] < pair[1])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 2 3\n2 3 1\n3 4 2\n", ["1-2", "2-3", "3-4"]),
        ("1 2 3 1289241912\n2 3 1 1289241913\n3 4 2 1289241914\n4 5 2 1289241915\n", ["1-2", "2-3", "3-4", "4-5"]),
        ("Who knows whom\n\na,b,c,d\nb,c\nc,d,e\n", ["a-b", "a-c", "a-d", "b-c", "c-d", "c-e"]),
        ("1 2 3\n2 3 4\n3 4 5\n", ["1-2", "2-3", "3-4"]),
        ("node,n1,n2,n3\na,b,c,d\nb,c,d,\nc,e,,\n", ["a-b", "a-c", "a-d", "b-c", "b-d", "c-e"]),
        ("#write.py\n# GMT Thu\n# \n(0, 0) (0, 1) (1, 0)\n(0, 1)\n", ["(0, 0)-(0, 1)", "(0, 0)-(1, 0)"]),
        ("step,amount,nameOrig,nameDest\n1,9.5,C1,M1\n1,181.25,C1,C3\n", ["C1-C3", "C1-M1"]),
        ("start_date,end_date,start_station,end_station\n1,2,7,8\n3,4,8,9\n", ["7-8", "8-9"]),
        ("a,b,friend\nb,c,friend\nc,d,foe\n", ["a-b", "b-c", "c-d"]),
        ("1,pear,3\n2,pear,1\n1,fig,2\n3,kiwi,1\n", ["1-fig", "1-pear", "2-pear", "3-kiwi"]),
        ("1 NEAR 2\n2 NEAR 3\n1 NEAR 3\n", ["1-2", "1-3", "2-3"]),
        ("subject,predicate,object\na,likes,b\nb,likes,c\n", ["a-b", "b-c"]),
        ("1 2 4\n2 1 3\n3 2 4\n4 3 1\n", ["1-2", "1-4", "2-3", "3-4"]),
        ("(0, 0) (0, 1) 2\n(0, 1) (1, 1) 2\n", ["(0, 0)-(0, 1)", "(0, 1)-(1, 1)"]),
        ("a b {'weight': np.float64(0.5), 'kind': 'x, y'}\nb c {}\n", ["a-b", "b-c"]),
        (",tea,jam,rye\nann,1,0,0\nbo,0,1,1\n", ["column:jam-row:bo", "column:rye-row:bo", "column:tea-row:ann"]),
    ],
)
def test_look_alikes_are_told_apart(text, expected):
    write(g_txt=text)
    assert pairs("g.txt") == expected


def test_a_matrix_may_have_totals_but_not_a_misspelled_side():
    write(
        g_csv=",a,b,c,Total\na,0,1,0,1\nb,1,0,1,2\nc,0,1,0,1\nTotal,1,2,1,4\n",
        h_csv=",a,b,c\na,0,1,0\nB,1,0,1\nc,0,1,0\n",
    )
    assert pairs("g.csv") == ["a-b", "b-c"]
    with pytest.raises(nl.InputError, match='only one of its sides names "B", "b"'):
        read("h.csv")


def test_the_user_may_name_the_layout():
    write(g_txt="1 2 3\n2 3 1\n3 4 2\n")
    assert pairs("g.txt", layout="lists") == ["1-2", "1-3", "2-1", "2-3", "3-2", "3-4"]
    assert len(pairs("g.txt", layout="matrix")) == 6


def test_a_list_of_neighbours_may_grow_wide_late_in_the_file():
    rows = [[node, *range(node + 1, node + 2 + node % 3)] for node in range(300)] + [[300, *range(1000, 1500)]]
    write(g_txt="".join(" ".join(map(str, row)) + "\n" for row in rows))
    assert len(pairs("g.txt")) == 1100


def test_pajek_with_lists_arcs_two_modes_or_shared_labels():
    write(a_net='% old\n*Vertices 4\n1 "New York" 0.1 0.2\n*Arcslist\n1 2 3\n*Edges\n2 3 5 c Red\n')
    assert read("a.net") == (True, {("New York", "2"): 1, ("New York", "3"): 1, ("2", "3"): 5, ("3", "2"): 5})
    assert nl.Files("a.net").load().graph.num_nodes == 4
    write(b_net='*Vertices 3 1\n1 "x"\n2 "y"\n3 "y"\n*Edges\n2 1\n1 3\n')
    nodes = nl.Files("b.net").read({}).nodes
    assert nodes.directory.keys.tolist() == ["source:1", "target:2", "target:3"] and list(nodes.names) == list("xyy")


def test_matrix_market_keeps_lone_nodes_and_joins_a_node_table():
    write(
        g_mtx="%MatrixMarket matrix coordinate pattern symmetric\n4 4 1\n2 1\n", nodes_csv="id,x\n4,1\n3,2\n2,3\n1,4\n"
    )
    assert nl.Files("g.mtx").load().ids.tolist() == list("1234") and pairs("g.mtx", nodes="nodes.csv") == ["1-2"]


def test_gephi_files_have_names_and_no_drawing():
    nodes = '<node id="0" label="Ann"><viz:size value="4"/></node><node id="1" label="Bo"/>'
    write(
        g_gexf='<gexf xmlns="http://gexf.net/1.3" xmlns:viz="http://gexf.net/1.3/viz" version="1.3"><graph>'
        f'<nodes>{nodes}</nodes><edges><edge id="0" source="0" target="1"/></edges></graph></gexf>',
        edges_csv="Source,Target,Type,Id,Weight\n0,1,Undirected,0,1\n1,2,Undirected,1,1\n2,0,Undirected,2,1\n",
    )
    dataset = nl.Files("g.gexf").load()
    assert dataset.source.nodes.names.tolist() == ["Ann", "Bo"] and dataset.graph.x is None and dataset.graph.y is None
    assert pairs("edges.csv") == ["0-1", "0-2", "1-2"]


def test_graphml_with_a_padded_boolean_and_an_undeclared_key():
    nodes = "".join(
        f'<node id="{node}"><data key="k"> {flag} </data><data key="town">Oslo</data></node>'
        for node, flag in (("a", "true"), ("b", "false"))
    )
    key = '<key id="k" for="node" attr.name="ok" attr.type="boolean"/>'
    write(g_graphml=f'<graphml>{key}<graph>{nodes}<edge source="a" target="b"/></graph></graphml>')
    assert nl.Files("g.graphml").load().graph.x.tolist() == [[1], [0]]


def test_d3_names_its_ends_by_position():
    nodes = [{"name": name} for name in "abc"]
    write(g_json=json.dumps({"nodes": nodes, "links": [{"source": 2, "target": 0, "value": 3}]}))
    assert read("g.json") == (False, {("a", "c"): 3, ("c", "a"): 3})


def test_networkx_says_which_graphs_have_two_kinds():
    graph = networkx.davis_southern_women_graph()
    assert nl.InMemory(graph).load().graph.node_type.tolist() == [0] * 18 + [1] * 14


def test_any_python_object_may_sit_on_an_edge():
    graph = networkx.Graph([(0, 1, {"route": [[1], [2, 3]], "made": object(), "weight": np.float32(2)}), (1, 2)])
    assert nl.InMemory(graph).load().graph.adj.values.tolist() == [2, 2, 1, 1]


def test_parquet_keeps_its_index_and_its_types():
    nodes = pd.DataFrame({"kind": pd.Categorical(list("xxyy")), "tags": [["p", "q"], ["q"], ["p"], []], "raw": b"0"})
    nodes.set_axis(pd.Index(list("abcd"), name="id")).to_parquet("nodes.parquet")
    dataset = nl.Files(pd.DataFrame({"source": ["a"], "target": ["e"]}), "nodes.parquet", unknown_ids="force").load()
    assert dataset.ids.tolist() == list("abcde")
    assert dataset.feature_names == ["kind = x", "kind = y", "tags = p", "tags = q"]


def test_neo4j_exports():
    write(
        nodes_csv="name,personId:ID(Person),age:int,:LABEL\nAnn,1,30,Person\nBo,2,40,Person\n",
        rels_csv=":START_ID(Person),:TYPE,:END_ID(Shop)\n1,VISITS,1\n2,VISITS,1\n",
        all_csv='"_id","_labels","name","_start","_end","_type"\n"1",":P","Ann",,,\n"2",":P","Bo",,,\n,,,"1","2","TO"\n',
        all_json='{"type":"node","id":"1","properties":{"name":"Ann"}}\n{"type":"node","id":"2","properties":{"name":"Bo"}}\n'
        '{"type":"relationship","id":"0","start":{"id":"1"},"end":{"id":"2"}}\n',
    )
    dataset = nl.Files("rels.csv", "nodes.csv").load()
    assert dataset.source.nodes.directory.display.tolist() == ["Ann", "Bo", "Shop:1"]
    assert dataset.feature_names == ["age"] and dataset.graph.y is None
    for name in ("all.csv", "all.json"):
        assert pairs(name) == ["1-2"] and nl.Files(name).read({}).nodes.names.tolist() == ["Ann", "Bo"]


def test_a_workbook_with_a_sheet_for_each_table():
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheets = {
        "Nodes": [["Our people"], [], ["id", "age"], [1.0, 30], ["007", 40], [3, "#DIV/0!"]],
        "Edges": [["from", "to", "date"], [1, "007", pd.Timestamp("2024-02-01")]],
    }
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("book.xlsx")
    with pytest.raises(nl.InputError, match=r'book.xlsx, line 6: "#DIV/0!"'):
        nl.Files(path="book.xlsx").load()
    dataset = nl.Files(path="book.xlsx", ignore="age").load()
    assert dataset.ids.tolist() == ["1", "007", "3"] and dataset.graph.events.time.tolist() == [1706745600]


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("g.gexf", "GEXF"),
        ("g.graphml", "GraphML"),
        ("g.json", "JSON"),
        ("1-g.mtx", "Matrix Market"),
        ("edges.xlsx", "Excel"),
    ],
)
def test_a_truncated_file_is_named_as_what_it_is(name, kind, refused):
    WRITERS[name](random_graph(0, True, True), name)
    Path(name).write_bytes(Path(name).read_bytes()[:200])
    assert kind in refused(f"inspect --data.edges {name}")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.net", "*Vertices 2\n*Edges\n1 3\n", 'line 3: "1 3" is not Pajek'),
        ("g.net", "*Vertices 99999999999\n", "past the limit"),
        ("g.mtx", "%%MatrixMarket matrix coordinate real general\n99999999999 9 1\n1 1 1\n", "past the limit"),
        ("g.mtx", "%%MatrixMarket matrix coordinate real general\n9 9 99999999999\n1 1 1\n", "too short"),
        ("g.sif", "a pp b\nb c\n", "line 2 is not SIF"),
        ("g.json", '{"nodes": []}', '"links" or "edges"'),
        ("g.json", "[" * 5000 + "]" * 5000, "nested past the limit"),
        ("g.gexf", "<gexf>" + "<nodes>" * 5000, "nested past the limit"),
        ("g.edgelist", "a b {'weight': open('x')}\n", "line 1"),
        ("g.edgelist", "New York Rio {}\n", "delimiter"),
    ],
    ids=lambda value: value[:30],
)
def test_a_broken_file_is_refused_with_its_cause(name, text, message, refused):
    Path(name).write_text(text)
    assert message in refused(f"inspect --data.edges {name}")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["g.gexf", "g.json", "g.net", "1-g.mtx", "g.edgelist", "g.sif", "edges.xlsx"])
def test_the_limit_on_size_applies_to_each(name, monkeypatch, refused):
    (WRITERS | UNWEIGHTED_WRITERS)[name](random_graph(0, True, True), name)
    if not name.endswith("xlsx"):
        Path(f"{name}.gz").write_bytes(gzip.compress(Path(name).read_bytes() + b" \n" * 2**20))
        name += ".gz"
    for limit in ("MAX_BYTES", "MAX_MARKUP_BYTES"):
        monkeypatch.setattr(limits, limit, 10_000)
    assert "once it is decompressed" in refused(f"inspect --data.edges {name}")
