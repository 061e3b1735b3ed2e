import io
import shutil
from pathlib import Path

import pandas as pd
import pytest

import nodelight as nl
from nodelight.cli import main
from nodelight.report.words import percent
from tests.helpers import clique_tables, fit, write


@pytest.fixture
def graph():
    """Two named cliques, which lack red2-red3 and blue1-blue4."""
    edges, nodes = clique_tables()
    edges = edges[~(edges["source"] + edges["target"]).isin(["red2red3", "blue1blue4"])]
    edges.to_csv("edges.csv", index=False)
    nodes.assign(name=nodes["id"].str.upper() + " Jr").to_csv("nodes.csv", index=False)
    return "--data.edges edges.csv --data.nodes nodes.csv"


def read(text):
    return pd.read_csv(io.StringIO(text), dtype={"source": str, "target": str})


@pytest.mark.parametrize("method", ["AutoLink", "AutoCluster", "WVRN"])
def test_any_run_gives_links_with_reasons_and_needs_only_its_folder(method, graph, cli):
    cli(f"fit --model {method} {graph} --out run")
    shutil.move("run", "moved")
    Path("edges.csv").unlink()
    table = read(cli("links moved -n 2")).set_index("source").sort_index()
    assert table["target"].to_dict() == {"blue1": "blue4", "red2": "red3"}
    assert table.loc["red2", "target_name"] == "RED3 Jr"
    assert table.loc["red2", "reason"] == (
        "4 shared neighbours: RED1 Jr, RED4 Jr, RED5 Jr and 1 more; 1 shared attribute: city = Oslo"
    )


@pytest.mark.parametrize("options", [{}, {"link_holdout": 0.2}, {"num_features": 0}])
def test_a_loaded_run_repeats_its_own_list(options):
    fit(nl.AutoLink(num_trees=7), nl.Planted(80, 4, **options), out="run", seed=5)
    saved = pd.read_csv("run/links.csv")
    for table in (nl.load("run").links(1000), nl.load("run").links(pairs=saved)):
        pd.testing.assert_frame_equal(table, saved, check_dtype=False, atol=0, rtol=1e-6)


def test_a_terminal_gets_the_reasons_last_and_the_forecast_apart(graph, cli, capsys, monkeypatch):
    cli(f"fit {graph} --out run")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    assert main(["links", "run", "-n", "3"]) == 0
    printed = capsys.readouterr()
    heading, *rows = printed.out.splitlines()
    assert heading.split()[-1] == "reason" and len({row.index(" shared neighbour") for row in rows}) == 1
    assert "of the first 37 suggestions" in printed.err and len(rows) == 3


def test_one_node_by_id_or_name(graph, cli):
    cli(f"fit {graph} --out run")
    table = read(cli("links run --for red3 -n 100"))
    assert set(table["source"]) == {"red3"} and table["target"][0] == "red2" and len(table) == 7
    assert cli("links run -n 100 --for", "RED3 Jr") == cli("links run --for red3 -n 100")


def test_pairs_are_scored_in_their_order(graph, cli):
    cli(f"fit --model AutoLink {graph} --out run")
    rows = "red1,blue3\nred3,red2\nred0,red1\nred4,red4\nRED2 Jr,red3\n"
    write(pairs_csv=f"source,target\n{rows}", bare_csv=rows, other_csv=f"who;whom\n{rows.replace(',', ';')}")
    table = read(cli("links run --pairs pairs.csv"))
    assert table["source"].tolist() == ["red1", "red3", "red0", "red4", "red2"]
    far, near, linked, itself, mirrored = table["score"]
    assert itself == 0 < far < near == mirrored == read(cli("links run --for red2"))["score"][0] < linked == 1
    assert table["reason"][2] == "already linked"
    assert cli("links run --pairs bare.csv") == cli("links run --pairs other.csv") == cli("links run --pairs pairs.csv")


def test_pairs_of_two_kinds_whose_ids_collide(cli):
    write(edges_csv="userId,movieId\n1,1\n1,2\n2,2\n2,3\n3,3\n3,4\n")
    write(a_csv="source,target\n1,3\n2,1\n", b_csv="movieId,userId\n3,1\n1,2\n")
    cli("fit --model AutoLink --data.edges edges.csv --out run")
    write(c_csv=cli("links run --pairs a.csv"))
    table = read(Path("c.csv").read_text())
    assert table["source"].tolist() == ["1", "2"] and set(table["source_type"] + table["target_type"]) == {"usermovie"}
    assert cli("links run --pairs b.csv") == cli("links run --pairs c.csv") == Path("c.csv").read_text()


def test_its_own_list_can_be_scored_again_whatever_the_ids_look_like(cli):
    write(edges_csv="source,target\n007,NA\nNA,=1+1\n007,b\nb,=1+1\nb,NA\n")
    cli("fit --model AutoLink --data.edges edges.csv --out run")
    assert "\n007,'=1+1," in cli("links run") == cli("links run --pairs run/links.csv")


def test_mistakes_are_named(graph, cli, refused):
    cli(f"fit {graph} --out run")
    write(pairs_csv="source,target\nred1,blue3\nred1,green\n", one_csv="source\nred1\n", lone_csv="cy,di\n")
    assert 'no node "green"' in refused("links run --for green")
    assert 'pairs.csv, line 3: There is no node "green"' in refused("links run --pairs pairs.csv")
    assert 'no node "cy"' in refused("links run --pairs lone.csv")
    assert "two columns" in refused("links run --pairs one.csv")
    assert "gone.csv" in refused("links run --pairs gone.csv")
    assert "not allowed with" in refused("links run --for red1 --pairs pairs.csv")


def test_other_methods_are_scored_beside_the_indices(cli):
    printed = cli("fit --model PPMISVD --data Planted --data.num_nodes 100 --data.link_holdout 0.2 --out run")
    metrics = nl.load("run").metrics
    assert f"PPMISVD scores {percent(metrics['link/hits_100'])}, against" in printed
    assert 0.5 < metrics["adamic_adar/auc"] < 1


@pytest.mark.parametrize("header", ["pair_id,a,b,label", "n,left,right,label", ",who,whom,y"])
def test_a_rows_own_number_is_not_taken_for_a_node(header):
    result = fit(nl.AutoLink(5), nl.Planted(40, 2))
    write(pairs_csv=f"{header}\n1,7,20,0\n2,31,9,1\n3,5,12,0\n")
    assert result.links(pairs="pairs.csv")[["source", "target"]].astype(int).to_numpy().tolist() == [
        [7, 20],
        [31, 9],
        [5, 12],
    ]
