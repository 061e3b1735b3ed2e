"""Answers that stay steady as a graph changes: ``previous``, and ``predict`` on a graph that has grown."""

import networkx
import numpy as np
import pandas as pd
import pytest

import nodelight as nl
from benchmarks.planted import blocks
from tests.helpers import fit, planted, predictions
from tests.methods.auto_cluster.graphs import tables


def blurry():
    """Points on a map, which many different partitions fit about equally well, with words that tell where they are."""
    graph, random = networkx.random_geometric_graph(900, 0.055, seed=0), np.random.default_rng(0)
    places = np.array([graph.nodes[node]["pos"] for node in graph])
    cells = (8 * (places[:, None] + random.normal(0, 0.15, (900, 6, 2)))).astype(int) + 10
    return np.array(graph.edges), [" ".join(f"w{x}x{y}" for x, y in row) for row in cells]


@pytest.mark.slow
@pytest.mark.parametrize("with_text", [False, True])
def test_a_few_more_edges_move_few_nodes(with_text):
    edges, text = blurry()
    columns = {"text": text} if with_text else {}
    grown = tables(
        np.concatenate([edges, np.random.default_rng(1).integers(900, size=(len(edges) // 100, 2))]), 900, **columns
    )
    before = fit(nl.AutoCluster(), tables(edges, 900, **columns), out="monday").predictions["cluster"]
    afresh, after = (
        fit(nl.AutoCluster(previous=folder), grown, seed=1).predictions["cluster"] for folder in (None, "monday")
    )
    assert (after == before).mean() > 0.98 and (afresh == before).mean() < 0.8


def test_changes_are_followed_and_listed(cli):
    def write(name, block):
        nodes = np.argsort(block, kind="stable")[(block < 0).sum() :]
        edges = nodes[blocks(np.bincount(block[nodes]), 16, 0.03)[0]]
        pd.DataFrame(edges, columns=["source", "target"]).to_csv(name, index=False)

    before = np.repeat([0, 1, 2, 3, 4, 5, -1], [100, 70, 60, 50, 45, 40, 35])
    after = before.copy()
    after[:40], after[before == 3], after[100], after[280:282], after[365:] = 3, 2, 4, -1, [5] * 2 + [6] * 33
    write("monday.csv", before), write("tuesday.csv", after)
    cli("fit --data.edges monday.csv --out monday --report false")
    cli("fit --data.edges tuesday.csv --model.previous monday --out tuesday --report false")
    changes = pd.read_csv("tuesday/changes.csv", dtype=str, keep_default_na=False)
    rows = {kind: group[["id", "before", "after"]].to_numpy().tolist() for kind, group in changes.groupby("change")}
    assert rows["split"] == [["", "0", "0; 6"]] and rows["merged"] == [["", "2; 3", "2"]]
    assert rows["appeared"] == [["", "", "7"]] and sorted(rows["left"]) == [["280", "4", ""], ["281", "4", ""]]
    assert ["100", "1", "4"] in rows["moved"] and len(rows["moved"]) == 91
    assert ["365", "", "5"] in rows["arrived"] and len(rows["arrived"]) == 35


def test_a_run_outlives_its_previous_one(tmp_path):
    data = planted(num_features=0, homophily=0.9)
    fit(nl.GreedyEntropy(4), data, out="first")
    second = fit(nl.AutoCluster(previous="first"), data, out="second")
    (tmp_path / "first").rename("gone")
    assert nl.load("second").predict().predictions["cluster"].equals(second.predictions["cluster"])
    assert second.predictions["cluster"].equals(predictions("gone")["cluster"])


def test_a_wrong_previous_is_named():
    fit(nl.LinBP(), planted(), out="labels")
    fit(nl.AutoCluster(), networkx.les_miserables_graph(), out="novel")
    for folder, reason in (("nowhere", "not a finished run"), ("labels", "no clusters"), ("novel", "shares no node")):
        with pytest.raises(nl.InputError, match=reason):
            fit(nl.AutoCluster(previous=folder), planted())


@pytest.mark.parametrize("with_text", [False, True])
def test_predict_keeps_known_nodes_and_places_new_ones_by_their_edges(with_text):
    edges, text = blurry()
    trained = fit(nl.AutoCluster(), tables(edges, 900, **{"text": text} if with_text else {}))
    before = trained.predictions
    hosts = [before.index[before["cluster"] == number][:3] for number in (0, 2)]
    new = [[900 + index, host] for index, three in enumerate(hosts) for host in three] + [[902, 901]]
    after = trained.predict(
        tables(np.concatenate([edges, new]), 904, **{"text": text + [""] * 4} if with_text else {})
    ).predictions
    kept = before.columns.drop("role")
    pd.testing.assert_frame_equal(after[kept][:900], before[kept])
    assert after["cluster"][900:].tolist() == [0, 2, 2, -1]
    levels = after.filter(like="level_")
    assert len(levels[:903].drop_duplicates()) == len(levels[:900].drop_duplicates())


def test_predict_places_a_node_with_no_edges_by_its_columns():
    edges, block = blocks([60, 50, 40], 10, 0.05)
    town = np.array(list("abc"))[block]
    after = fit(nl.AutoCluster(), tables(edges, town=town)).predict(tables(edges, town=np.append(town, ["c", "b"])))
    assert after.predictions["cluster"][150:].tolist() == [2, 1]


def test_the_same_ids_on_another_graph_are_not_taken_for_the_same_nodes():
    edges, block = blocks([60, 50, 40], 10, 0.05)
    town, order = np.array(list("abc"))[block], np.random.default_rng(0).permutation(150)
    other = fit(nl.AutoCluster(), tables(edges, town=town)).predict(tables(order[edges], town=town[np.argsort(order)]))
    assert (other.predictions["cluster"][order] == block).all()
    with pytest.raises(nl.InputError, match="knows none of the nodes"):
        fit(nl.AutoCluster(), tables(edges)).predict(tables(order[edges]))


def test_previous_is_saved_as_an_absolute_path(tmp_path):
    assert nl.AutoCluster(previous="monday").spec()["init_args"]["previous"] == str(tmp_path / "monday")


@pytest.mark.slow
def test_two_groups_that_grow_together_slowly_are_merged():
    apart, together, previous = blocks([50] * 4, 16, 0.02)[0], blocks([100, 50, 50], 16, 0.02, seed=1)[0], None
    random = np.random.default_rng(0)
    leave, come = random.random(len(apart)), random.random(len(together))
    for step, share in enumerate(np.linspace(0, 1, 17)):
        edges = np.concatenate([apart[leave >= share], together[come < share]])
        result, previous = fit(nl.AutoCluster(previous=previous), tables(edges, 200), out=f"r{step}"), f"r{step}"
    assert result.predictions["cluster"].value_counts().tolist() == [100, 50, 50]


def test_changed_columns_are_followed():
    random, block = np.random.default_rng(0), np.arange(240) % 3
    centers, noise = 9 * np.eye(3), random.normal(size=(240, 3))
    before, after = (
        nl.Files(nodes=pd.DataFrame(centers[each] + noise).add_prefix("x").assign(id=[f"n{i}" for i in range(240)]))
        for each in (block, np.where(np.arange(240) < 6, 2, block))
    )
    first = fit(nl.AutoCluster(), before, out="monday")
    old = first.predictions["cluster"]
    for result in (first.predict(after), fit(nl.AutoCluster(previous="monday"), after)):
        assert result.predictions["cluster"].tolist() == [old[2]] * 6 + old[6:].tolist()


def test_predict_gives_new_communities_new_numbers():
    edges, block = blocks([80, 70, 60, 40, 40], 14, 0.08)
    is_old = (block < 3) & (np.arange(290) % 4 > 0)
    trained = fit(nl.AutoCluster(), nl.Files(pd.DataFrame(edges[is_old[edges].all(1)], columns=["source", "target"])))
    found = trained.predict(tables(edges)).predictions["cluster"]
    assert sorted(found[210:].unique()) == [3, 4] and pd.crosstab(block, found).max().sum() > 0.98 * 290
