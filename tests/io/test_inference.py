"""The rows and the columns that a person would pick."""

import decimal
import io

import numpy as np
import pandas as pd
import pytest

import nodelight as nl
from nodelight.data.own import StoredFiles
from tests.helpers import clique_tables, write
from tests.io.test_layouts import pairs


def tables(text, **options):
    write(g_csv=text)
    return nl.Files("g.csv", **options).read({})


def notes(text, **options):
    return " ".join(tables(text, **options).notes)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('source,target\na,b\n"% Arabica",b\n"# 1, fan",a\n', ["# 1, fan-a", "% Arabica-b", "a-b"]),
        ("source,target\n% Arabica,b\nb,c\n", ["% Arabica-b", "b-c"]),
        ("% Arabica\tb\nb\tc\nc\td\n", ["% Arabica-b", "b-c", "c-d"]),
        ("source,target\na,b\n# a,c\n# checked by Ann, in May\n% the end\nb,c\n", ["a-b", "b-c"]),
        ("1  2\n1\t3\n2\t3\n", ["1-2", "1-3", "2-3"]),
        ("New York  Rio\nRio\tSan Jose\nSan Jose\tLima\n", ["Lima-San Jose", "New York-Rio", "Rio-San Jose"]),
        ("7;8\n1,3\n2,3\n", ["1-3", "2-3", "7-8"]),
        ("me,2\n1,2\n1,3\n", ["1-2", "1-3", "2-me"]),
        ("Edge list\na\tb\nb\tc\n", ["a-b", "b-c"]),
        ("# u\tv\n1\t2\n2\t3\n", ["1-2", "2-3"]),
        ("#ai #ml {}\n#ml x {}\nx y {}\n", ["#ai-#ml", "#ml-x", "x-y"]),
        ("# GMT now\na #ai b\n#ai c\n# the end\n", ["#ai-a", "#ai-c", "a-b"]),
    ],
)
def test_no_row_of_data_is_taken_for_a_comment_or_a_title(text, expected):
    write(g_csv=text)
    assert sorted("-".join(sorted(pair.split("-"))) for pair in pairs("g.csv")) == expected


def test_a_comment_among_the_rows_is_announced():
    assert "1 line(s) that start with # or % are skipped, as comments, the first at g.csv, line 3" in notes(
        "source,target\na,b\n# a,c\nb,c\n"
    )


@pytest.mark.parametrize(
    ("text", "ends"),
    [
        ("id,mentor,mentee\n3,a,b\n7,b,c\n8,a,c\n", "a b c"),
        ("X,plant,bee\n1,a,x\n2,b,y\n3,a,z\n", "a b x y z"),
        (",geneA,geneB\n0,a,b\n1,b,c\n", "a b c"),
        ("edge_id,tail_no,head_no\n1,7,8\n2,8,9\n3,7,9\n", "7 8 9"),
        ("id,mentor,mentee\n1,10,20\n2,20,30\n3,30,10\n", "10 20 30"),
        ("visit_id,doctor,clinic\n1,a,x\n2,b,y\n3,a,z\n", "a x b y z"),
        ("0,10,20\n1,20,30\n2,10,30\n3,30,10\n4,10,40\n5,40,20\n", "10 20 30 40"),
        ("h,r,t\n1,0,2\n2,0,3\n", "1 2 3"),
        ("1,a,b\n2,b,c\n3,a,c\n", "a b c"),
        ("1,2,0.5\n2,3,0.5\n3,4,0.5\n", "1 2 3 4"),
        ("student,school,grade\n1,n,A\n2,n,B\n3,s,C\n", "1 2 3 n s"),
        ("id,boss,salary\n2,1,500\n3,1,400\n4,2,300\n", "2 1 3 4"),
        ("11,red,22,x\n22,blue,33,x\n33,pink,11,x\n11,grey,33,x\n", "11 22 33"),
        ("left,rel_kind,right\n1,7,2\n2,7,3\n", "1 2 3"),
    ],
)
def test_a_row_number_or_a_relation_is_no_end(text, ends):
    has_kinds = text.startswith(("X", "student"))
    read = tables(text, bipartite=has_kinds)
    assert read.nodes.ids.tolist() == ends.split() and (read.edges.weight is None) == ("0.5" not in text)


def test_a_first_column_that_may_be_either_is_a_question():
    with pytest.raises(nl.InputError, match='does "id" number the edges'):
        tables("id,boss,desk\n1,3,1\n2,3,2\n3,4,1\n")


def test_nor_is_a_row_number_the_id():
    write(n_csv='"",member,age\n1,3,30\n2,1,10\n3,2,20\n')
    assert tables("source,target\n1,2\n2,3\n", nodes="n.csv").nodes.ids.tolist() == ["3", "1", "2"]


@pytest.mark.parametrize(
    ("columns", "hint"),
    [
        ({"fusion": [0, 0, 0.2], "coexpression_score": [1, 2, 3], "combined_score": [4, 5, 6]}, "combined_score"),
        ({"UnitPrice": [2.5, 3, 4], "Quantity": [1, 2, 1]}, "Quantity"),
        ({"UnitPrice": [2.5, 3, 4], "Quantity": [1, -2, 1]}, None),
        ({"confidence": [0.5, 0.9, 1], "pubmed_id": [1, 2, 3]}, "confidence"),
        ({"alpha": [1, 2, 3], "beta": [3, 2, 1]}, None),
    ],
)
def test_the_weight_that_is_offered(columns, hint):
    said = notes(pd.DataFrame({"source": list("abc"), "target": list("bcd")} | columns).to_csv(index=False))
    assert (f"--data.weight_column {hint}." in said) if hint else "--data.weight_column" not in said


@pytest.mark.parametrize(
    ("header", "cells", "is_time"),
    [
        ("InvoiceDate", "2024-01-02 08:26", True),
        ("sent", "2024-01-02", True),
        ("created_at", "1706659200", True),
        ("year", "1999", True),
        ("birth_date", "1980-01-02", False),
        ("travel_time", "1999", False),
    ],
)
def test_a_column_of_dates_is_the_time_under_any_name(header, cells, is_time):
    assert (tables(f"source,target,{header}\na,b,{cells}\n").edges.time is not None) == is_time
    assert StoredFiles("g.csv").read({}).edges.time is None


def log(times):
    return "source,target,time\n" + "".join(f"n{at},n{at + 1},{time}\n" for at, time in enumerate(times))


@pytest.mark.parametrize(
    "times",
    [
        [20231231, 20240105, 20240131, 20240201],
        [231231, 240105, 240131, 240201],
        [2023123123, 2024010500, 2024013123, 2024020100],
        [20231231235959, 20240105000000, 20240131235959, 20240201000000],
        [45291, 45296, 45322.9, 45323],
        ["2023-12-31", "2024-01-05", "2024-01-31", "9999-12-31"],
    ],
    ids=str,
)
@pytest.mark.parametrize(("since", "until"), [("2024-01-01", "2024-01-31"), (2024, "2024-01"), (20240101, 20240131)])
def test_a_window_of_dates_applies_to_numbers_that_spell_dates(times, since, until):
    assert tables(log(times), since=since, until=until).nodes.ids.tolist() == ["n1", "n2", "n3"]


def test_a_window_that_cannot_be_applied_is_refused():
    assert len(tables(log([2014, 2015, 2016]), until="2015-12-31").edges) == 2
    assert len(tables(log(["1960-01-01", "1971-01-01"]), until="1965").edges) == 1
    with pytest.raises(nl.InputError, match=r"whole years. Is 2015 in or out"):
        tables(log([2014, 2015, 2016]), until="2015-06-30")
    with pytest.raises(nl.InputError, match="not plainly dates, from 1 to 3"):
        tables(log([1, 2, 3]), until="2024-01-31")
    assert len(StoredFiles("g.csv", until="2024-01-31").read({}).edges) == 3


def test_ids_with_an_exponent():
    write(n_csv="id,x\n1.2e+07,1\n100000,2\n99999,3\n")
    read = tables("source,target\n99999,1e+05\n100000,1.2E7\n", nodes="n.csv")
    assert read.nodes.ids.tolist() == ["12000000", "100000", "99999"] and len(read.edges) == 2
    assert tables("source,target\n1e5,2310009E13\n").nodes.ids.tolist() == ["1e5", "2310009E13"]


@pytest.mark.parametrize("rounded", ["1.29403E+18", "4.50012E+11", "1,29403E+18", "1.23457e+06", "1.2940312345678e+18"])
def test_rounded_ids_are_refused(rounded):
    write(n_csv=f"id;x\n{rounded};1\n{rounded};2\n")
    for edges, place in ((f"source;target\na;b\nb;{rounded}\n", "g.csv, line 3"), ("source;target\na;b\n", "n.csv")):
        with pytest.raises(nl.InputError, match=f"{place}.* has been rounded"):
            tables(edges, nodes="n.csv")


def test_ids_that_float32_has_rounded_are_refused():
    with pytest.raises(nl.InputError, match="has been rounded"):
        nl.Files(pd.DataFrame({"source": np.float32([123456789, 123456790]), "target": [1, 2]})).load()


def test_decimal_ids():
    ids = [decimal.Decimal(f"{node}.0000000000") for node in (0, 1, 1294031234567890123)]
    pd.DataFrame({"source": ids[:2], "target": ids[1:]}).to_parquet("edges.parquet")
    assert nl.Files("edges.parquet").load().ids.tolist() == ["0", "1", "1294031234567890123"]


def test_frames_of_any_shape():
    edges, nodes = clique_tables()
    nodes = nodes.assign(
        age=pd.arrays.SparseArray(nodes["age"]), raw=[b"\xff\0", b"\xfe"] * 6, ends=["2020-01-01", "9999-12-31"] * 6
    )
    dataset = nl.Files(edges.assign(weight=2.0).set_index(["source", "target"]), nodes.drop(columns="city")).load()
    assert dataset.graph.num_edges == 31 and dataset.feature_names == ["age", "ends", "raw = fe", "raw = ff00"]


def test_relations_and_a_split_of_the_edges():
    text = "source,relation,target,split\na,likes,b,train\na,knows,b,test\na,likes,b,train\nb,Knows.,c,\nc,knows,c,\n"
    edges = tables(text, repeats="once").edges
    assert edges.directed and edges.relation_names == ["knows", "likes"]
    assert (edges.relation.tolist(), edges.split.tolist()) == ([1, 0, 0], [0, 2, -1])
    again = nl.EdgeTable.from_frame(pd.read_parquet(io.BytesIO(edges.to_frame().to_parquet())), 3)
    assert again.relation.tolist() == [1, 0, 0] and again.relation_names == edges.relation_names
    assert tables(text, relation_column="none").edges.relation is StoredFiles("g.csv").read({}).edges.relation is None
    assert tables("source,target,weight\na,b,1\nb,c,0\n").edges.zero_pairs.tolist() == [[1], [2]]


TYPED = "source_type,source_id,target_type,target_id\nauthor,1,paper,1\npaper,1,venue,1\npaper,2,paper,1\n"


@pytest.mark.parametrize("header", [TYPED.split()[0], "x_type,x_id,y_type,y_id", "FromType,From,ToType,To"])
def test_columns_give_the_kinds_of_node(header):
    read = tables(TYPED.replace(TYPED.split()[0], header))
    assert read.nodes.directory.keys.tolist() == ["author:1", "paper:1", "venue:1", "paper:2"] and len(read.edges) == 3
    assert len(tables(TYPED, bipartite=False).nodes.ids) == 2


def test_a_node_table_joins_by_kind_and_id():
    write(n_csv="id,type,size\n1,venue,5\n1,Paper,6\n1,author,7\n", papers_csv="id,size\n2,8\n1,9\n")
    for name, keys in (("n.csv", ["venue:1", "paper:1", "author:1"]), ("papers.csv", ["paper:2", "paper:1"])):
        read = tables(TYPED, nodes=name)
        assert read.nodes.directory.keys[: len(keys)].tolist() == keys and len(read.nodes.ids) == 4
        assert read.nodes.attributes.columns == ["size"]


@pytest.mark.parametrize(
    ("text", "ids", "features"),
    [
        ("id,x\na,1\nb,2\nc,4\n", "a b c", ["x"]),
        ("cell,x\nAAC-1,1\nAAG-1,2\nAAT-1,4\n", "AAC-1 AAG-1 AAT-1", ["x"]),
        ("income,x\n500,1\n300,2\n900,4\n", "0 1 2", ["income", "x"]),
        ("0.5,1.5\n0.2,2.5\n0.7,4.5\n", "0 1 2", ["column_1", "column_2"]),
    ],
)
def test_a_table_alone_is_a_graph_with_no_edges(text, ids, features, cli):
    write(nodes_csv=text)
    for data in (nl.Files(nodes="nodes.csv"), nl.Files(path=".")):
        dataset = data.load()
        assert (dataset.ids.tolist(), dataset.feature_names, dataset.graph.num_edges) == (ids.split(), features, 0)
    assert "3 nodes, 0 edges" in cli("inspect --data.nodes nodes.csv")
    assert nl.Files(features=np.eye(3)).load().graph.x.shape == (3, 3)
