"""What the page says and holds. What it does in a browser is in test_browser.py."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nodelight as nl
from benchmarks.common import make
from nodelight.report import node_map, payload, tasks
from nodelight.report.colours import distances
from nodelight.report.groupings import Grouping
from nodelight.report.tasks import cluster_baselines
from tests.helpers import METHODS, clique_tables, fit, planted
from tests.report.graphs import ODD_NAMES, data_of, frauds, noise, team_tables, teams, text_of, towns, weeks


def page_of(method, graph, **options):
    result = fit(method, graph, out="run", report=True, **options)
    return Path("run/report.html").read_text("utf-8"), result


@pytest.mark.slow
@pytest.mark.parametrize("name", METHODS)
def test_every_method_has_a_page_in_which_text_stays_text(name):
    odd = {"red1": ODD_NAMES[0], "red2": ODD_NAMES[1], "blue": "<b>=blue</b>"}
    edges, nodes = (table.replace(odd) for table in clique_tables())
    label = "age" if METHODS[name].task.name == "regression" else "label"
    graph = nl.Files(edges, nodes.rename(columns={"city": "<i>city</i>"}), label=label)
    page, _ = page_of(make(name, None if name == "DANEP" else 2), graph, max_epochs=3)
    assert "12 nodes" in text_of(page, "header") and not any(text in page for text in (*odd.values(), "<i>city"))
    assert ODD_NAMES[0] in data_of(page)["ids"] and len(page.encode()) < 200_000


def test_clusters_are_described():
    page, _ = page_of(nl.AutoCluster(2), nl.Files(*clique_tables()))
    red = pd.read_csv("run/clusters.csv").query("central_members.str.startswith('red')").iloc[0]
    assert set(red["traits"].split("; ")) == {"city = Oslo", "high age"}
    assert (red["size"], red["borders"], red["weight_inside"]) == (6, 1 - red["cluster"], 0.968)
    # 30 of the 31 edges are inside, and two equal halves keep half by chance.
    assert "97% of the edges stay inside a cluster, where chance would give 50%" in text_of(page, "header")


@pytest.mark.parametrize(
    "method", [nl.AutoCluster(), nl.GreedyEntropy(), nl.DAEGC(5)], ids=lambda each: type(each).__name__
)
def test_noise_is_called_noise_whatever_the_method(method):
    page, _ = page_of(method, noise(), max_epochs=3)
    assert text_of(page, "h1") == "No structure found among 300 nodes" and "Yes" not in text_of(page, "header")
    assert "coloured by Number of neighbours" in page


def test_structure_that_only_the_columns_reveal_is_not_called_noise():
    page, _ = page_of(nl.DAEGC(4), planted(homophily=0.4, signal=1.0), max_epochs=3)
    assert text_of(page, "h1") == "4 clusters among 300 nodes"


def test_groups_are_seen_through_heavy_tailed_weights(shared):
    page, _ = page_of(nl.GreedyEntropy(), nl.Files(shared / "tables/asoiaf/edges.csv.gz"))
    assert "clusters among 796 nodes" in text_of(page, "h1")


def test_the_page_says_so_when_a_simple_alternative_wins():
    page, result = page_of(nl.GreedyEntropy(2), planted(homophily=0.95, num_features=0))
    scores = f"GreedyEntropy scores {result.metrics['cluster/ami']:.2f}, against 1.00 for Leiden"
    assert f"A simple alternative does better. {scores}" in text_of(page, "header")


def test_a_cluster_whose_members_lack_edges_says_so():
    edges, nodes = clique_tables()
    loners = pd.DataFrame({"id": [f"far{index}" for index in range(9)], "age": 52, "city": "Oslo", "label": "red"})
    page, _ = page_of(nl.AutoCluster(2), nl.Files(edges, pd.concat([nodes, loners])))
    assert "9 have no edge" in text_of(page, "table")


@pytest.mark.parametrize("column", [None, ["1994 1995"] * 6 + ["2001 2002"] * 6])
def test_only_a_title_of_numbered_members_is_reworded(column):
    edges, nodes = clique_tables()
    numbers = {name: index for index, name in enumerate(nodes["id"])}
    years = column and pd.DataFrame(
        {"id": range(12), "text": [f"{cell} w{n} x{n} y{n}" for n, cell in enumerate(column)]}
    )
    page, _ = page_of(nl.GreedyEntropy(2), nl.Files(edges.replace(numbers), years))
    assert [title.startswith("around node") for title in data_of(page)["grouping-cluster"]["titles"]] == [
        not column
    ] * 2


def test_the_page_names_its_columns_and_holds_no_ignored_one():
    page, _ = page_of(nl.GreedyEntropy(), teams())
    assert "these columns: “name”, “<i>city</i>” and “label”" in text_of(page)
    assert not any(word in page + json.dumps(data_of(page)) for word in ("salary", "secret"))


def test_edges_keep_their_direction_and_weight():
    edges = pd.DataFrame({"source": list("abcca"), "target": list("bcabd"), "weight": [1.5, 2, 3, 4, 1234.5678]})
    data = data_of(page_of(nl.GreedyEntropy(), nl.Files(edges, directed=True))[0])
    ids, held = np.array(data["ids"]), data["edges"]
    gaps = np.split(np.array(held["gaps"]), np.cumsum(held["counts"])[:-1])
    rows = zip(ids.repeat(held["counts"]), ids[np.concatenate([each.cumsum() for each in gaps])], held["weights"])
    assert held["directed"] and set(rows) == set(edges.replace(1234.5678, 1235).itertuples(index=False, name=None))


def test_past_its_limits_the_page_says_what_it_left_out(monkeypatch):
    monkeypatch.setattr(node_map, "MAX_NODES", 60)
    monkeypatch.setattr(payload, "MAX_EDGES", 120)
    monkeypatch.setattr(payload, "MAX_BYTES", 12_000)
    edges, nodes = team_tables()
    nodes["notes"] = [f"private{index} " * 25 for index in range(len(nodes))]
    page, result = page_of(nl.AutoCluster(4), nl.Files(edges, nodes.drop(columns="salary")))
    text, data = text_of(page), data_of(page)
    assert "the 60 best-linked of the 120 nodes" in text and "only each node's 2 heaviest" in text
    assert "leaves out the values of “notes”" in text and "private7 private7" not in json.dumps(data)
    clusters = result.predictions.set_index("id")["cluster"][data["ids"]]
    assert clusters.tolist() == data["grouping-cluster"]["codes"] and clusters.value_counts().min() >= 14
    assert len(data["edges"]["gaps"]) <= 120


def test_neighbouring_groups_differ_in_colour_and_the_largest_share_none():
    page, _ = page_of(nl.AutoCluster(70), planted(num_nodes=1400, num_blocks=70, homophily=0.9, num_features=0))
    clusters = data_of(page)["grouping-cluster"]
    codes, x, y, *_ = zip(*clusters["labels"])
    colours, middles = [clusters["colours"][code] for code in codes], np.stack([x, y], axis=1)
    nearest = np.linalg.norm(middles[:, None] - middles, axis=2).argsort(1)[:, 1:3]
    assert len(codes) == 70 and len(set(colours[:20])) == 20
    assert np.take_along_axis(distances(colours), nearest, 1).min() > 0.1


def test_a_label_that_is_never_predicted_has_a_colour_of_its_own():
    edges, nodes = clique_tables()
    nodes.loc[3, "label"] = "amber"
    page, result = page_of(
        nl.WVRN(), nl.Files(edges, nodes.assign(split=["test" if n == 3 else "train" for n in range(12)]))
    )
    assert "amber" not in set(result.predictions["label"])
    assert len(set(data_of(page)["grouping-given"]["colours"])) == 4


def test_a_task_with_no_page_of_its_own_gets_the_plain_one(monkeypatch):
    monkeypatch.delitem(tasks.VIEWS, "classification")
    page, result = page_of(nl.WVRN(), teams())
    assert f"test accuracy {result.metrics['test/acc']:.2f}" in text_of(page, "header")
    fields = {name: np.array(texts)[codes].tolist() for name, texts, codes in data_of(page)["fields"]}
    assert fields["Label"] == result.predictions["label"].tolist()


def test_a_model_that_is_applied_to_an_unlabelled_graph_claims_no_score():
    edges, nodes = team_tables(seed=1)
    trained = fit(nl.GAT(), teams(), max_epochs=3)
    trained.predict(
        nl.Files(edges, nodes.drop(columns="label"), ignore=["salary", "age"]), out="new", accelerator="cpu"
    )
    assert "It was not tested here" in text_of(Path("new/report.html").read_text("utf-8"), "header")


def test_several_labels_a_node_are_scored_as_such():
    edges, nodes = team_tables()
    nodes["label"] = np.array(["a;b", "b;c", "c", "a;d"])[np.arange(len(nodes)) % 4]
    page, result = page_of(nl.GAT(), nl.Files(edges, nodes, ignore=["salary", "age"]), max_epochs=20)
    assert f"It scores {result.metrics['test/micro_f1']:.2f} on" in text_of(page, "header")


@pytest.mark.slow
@pytest.mark.parametrize("method", ["AutoCluster", "GreedyEntropy", "WVRN", "AutoLink"])
@pytest.mark.parametrize("edges", ["ab", "ab cd", "ab ac ad ae", "ab ac bc"])
def test_the_smallest_graphs_have_a_page(method, edges):
    table = pd.DataFrame(map(list, edges.split()), columns=["source", "target"])
    ids = sorted(set(edges) - {" "} | {"z"})
    nodes = pd.DataFrame({"id": ids, "label": ["x", "y", "x", "", "", ""][: len(ids)]})
    page, _ = page_of(make(method, None), nl.Files(table, nodes))
    assert data_of(page)["ids"] == ids and "nan" not in text_of(page).split()


def test_links_that_were_not_tested_get_no_yes(cli, cliques):
    printed = cli(f"fit --model AutoLink {cliques} --out run")
    assert "Can it be trusted? It was not tested." in printed and "not tested against simple rules" in printed


def test_the_second_fit_scores_what_a_run_with_hidden_links_does():
    page, _ = page_of(nl.AutoLink(), teams())
    share = fit(nl.AutoLink(), teams(link_holdout=0.1)).metrics["link/precision_100"]
    assert f"hidden from a second fit, and they made up {share:.0%} of" in text_of(page, "header")


def test_the_terminal_ends_as_the_page_begins(capsys):
    page, _ = page_of(nl.WVRN(), frauds())
    printed = " ".join(capsys.readouterr().out.split()).replace("found:", "found")
    fit(nl.WVRN(), frauds())
    without_page = " ".join(capsys.readouterr().out.split()).replace("found:", "found")
    verdicts = text_of(page, "header").partition("What was found")[2]
    assert "flagged as “fraud”" in verdicts and verdicts in printed and verdicts in without_page
    assert "test average precision" in printed and "test/" not in printed


def test_a_large_run_with_no_page_is_not_held_up_by_the_alternatives(monkeypatch, capsys):
    monkeypatch.setattr(cluster_baselines, "MAX_SIZE_WITHOUT_PAGE", 100)
    monkeypatch.delattr(cluster_baselines, "leiden")
    fit(nl.GreedyEntropy(), teams())
    assert "It was not compared" in capsys.readouterr().out


def test_a_rare_class_that_is_missed_among_common_ones_prevents_a_yes():
    header = text_of(page_of(nl.WVRN(), frauds(third=True))[0], "header")
    assert "For most labels, but not for all" in header and "that are “fraud”" in header


def test_an_embedding_gets_no_yes_from_the_edges_that_it_was_fitted_to():
    page, _ = page_of(nl.DANEP(), nl.Files(team_tables()[0]), max_epochs=20)
    assert "It was not tested on anything new" in text_of(page, "header")


def test_edges_both_ways_count_once_towards_the_limit_on_drawing(monkeypatch):
    monkeypatch.setattr(payload, "MAX_DRAWN", 1000)
    edges = data_of(page_of(nl.GreedyEntropy(), nl.Files(*towns(), directed=True))[0])["edges"]
    assert len(edges["gaps"]) > 1000 and edges["drawsAll"]


def test_an_earlier_title_does_not_bring_back_a_column_that_is_now_ignored():
    fit(nl.AutoCluster(), weeks()[0], out="earlier", report=True)
    page, _ = page_of(nl.AutoCluster(previous="earlier"), weeks(ignore=["craft"])[1])
    assert "Bakers" not in page + json.dumps(data_of(page)) and all(data_of(page)["grouping-earlier"]["titles"])


def test_only_a_numbered_group_goes_without_its_title_on_the_map():
    groups = (Grouping("key", "Name", np.zeros(1), ["around node 7"], numbered=each) for each in (True, False))
    assert [node_map._lines(grouping, 0) for grouping in groups] == [[], ["around node 7"]]


def test_the_map_repeats_under_a_seed():
    first = page_of(nl.WVRN(), teams())[0]
    Path("run").rename("first")
    assert data_of(first) == data_of(page_of(nl.WVRN(), teams())[0])
