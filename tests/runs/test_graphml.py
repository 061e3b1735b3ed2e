import networkx
import numpy as np
import pandas as pd

import nodelight as nl
from nodelight.runs import xml_rows
from tests.helpers import clique_tables, fit


def exported(edges, nodes=None, **options):
    fit(nl.GreedyEntropy(), nl.Files(edges, nodes, **options), out="run")
    return networkx.read_graphml(nl.load("run").export())


def test_it_holds_names_direction_the_users_columns_and_the_answers():
    edges = pd.DataFrame({"source": list("aabc"), "target": list("bbca"), "time": [1, 5, 2, 3], "via": list("ppqq")})
    nodes = pd.DataFrame(
        {"id": list("abc"), "name": ["Ann", "Bo", ""], "size": [1, None, 3], "zip": ["01", "02", "02"]}
    )
    graph = exported(edges.assign(note="secret"), nodes.assign(pin="secret"), ignore=["pin", "note"])
    assert graph.is_directed() and graph.edges["a", "b"] == {"weight": 2, "first_time": 1, "last_time": 5, "via": "p"}
    assert dict(graph.nodes(data="label")) == {"a": "Ann", "b": "Bo", "c": "c"}
    assert dict(graph.nodes(data="own_size")) == {"a": 1, "b": None, "c": 3}
    assert graph.nodes["a"]["zip"] == "01" and "cluster" in graph.nodes["a"]
    assert not any(b"secret" in path.read_bytes() for path in nl.load("run").folder.iterdir())


def test_a_cluster_has_a_place_and_a_colour_of_its_own():
    nodes = pd.DataFrame(dict(exported(*clique_tables(20)).nodes(data=True))).T
    assert nodes.groupby(["r", "g", "b"])["cluster"].agg(set).tolist() in ([{0}, {1}], [{1}, {0}])
    places = nodes[["x", "y"]].to_numpy(float)
    gaps = np.linalg.norm(places[:, None] - places, axis=2)
    assert gaps[:20, 20:].mean() > 2 * gaps[:20, :20].mean() and len(np.unique(places, axis=0)) == 40


def test_weights_are_in_the_users_unit_and_two_kinds_stay_apart():
    graph = exported(pd.DataFrame({"user": [1, 2], "item": [1, 1], "weight": [1e-50, 3e-50]}))
    assert list(graph) == ["user:1", "user:2", "item:1"] and graph.nodes["item:1"]["type"] == "item"
    np.testing.assert_allclose([weight for *_, weight in graph.edges(data="weight")], [1e-50, 3e-50])


def test_ids_that_xml_cannot_hold_stay_distinct():
    ids = ["a\x01b", "a\x02b", "a\\x01b", "a\ufffeb", "a\ufffdb", "a\nb", "a b"]
    graph = exported(pd.DataFrame({"source": ids[1:], "target": ids[:-1]}), pd.DataFrame({"id": ids, "x\x03": ids}))
    assert (len(graph), graph.number_of_edges()) == (7, 6)


def test_it_holds_each_nodes_pagerank_and_bridging():
    graph = exported(*clique_tables())
    own, expected = dict(graph.nodes(data="pagerank")), networkx.pagerank(graph, tol=1e-10)
    np.testing.assert_allclose([own[node] for node in graph], [expected[node] for node in graph], atol=1e-6)
    # Five of a bridge's six edges stay inside, which gives 6 - (25 + 1) / 6.
    bridges = {node: round(score, 3) for node, score in graph.nodes(data="bridging") if score}
    assert bridges == {"red0": 1.667, "blue0": 1.667}


def test_markup_in_the_users_text_stays_text_in_every_block(monkeypatch):
    monkeypatch.setattr(xml_rows, "CELLS_AT_ONCE", 1)
    ids = ['<a href="x">', "b & c", "]]>", "&amp;", "d\te"]
    nodes = pd.DataFrame({"id": ids, '"<note>': ids[::-1]})
    graph = exported(pd.DataFrame({"source": ids[1:], "target": ids[:-1]}), nodes)
    assert dict(graph.nodes(data='"<note>')) == dict(zip(ids, ids[::-1]))
    assert set(map(frozenset, graph.edges)) == set(map(frozenset, zip(ids[1:], ids[:-1])))
