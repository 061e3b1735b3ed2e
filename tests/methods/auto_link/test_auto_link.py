import itertools

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data

import nodelight as nl
from tests.helpers import fit

NUM_NODES, SIZE = 240, 12


def groups(seed=0, chance=0.5):
    """Twenty groups of twelve, with no edge between them."""
    pairs = np.array([(u, v) for u, v in itertools.combinations(range(NUM_NODES), 2) if u // SIZE == v // SIZE])
    return pd.DataFrame(pairs[np.random.default_rng(seed).random(len(pairs)) < chance], columns=["source", "target"])


def pairs_of(table):
    return [frozenset(pair) for pair in table[["source", "target"]].astype(int).to_numpy().tolist()]


def inside(table):
    return (table["source"].astype(int) // SIZE == table["target"].astype(int) // SIZE).mean()


def test_it_finds_hidden_edges_and_forecasts_how_many(capsys):
    result = fit(nl.AutoLink(), nl.Files(groups(chance=0.9), link_holdout=0.15), out="run")
    metrics, forecast = result.metrics, result.info["details"]["forecast"]
    assert metrics["link/hits_100"] > 0.95 and metrics["link/precision_100"] > 0.4
    assert abs(forecast["expected"] / 100 - metrics["link/precision_100"]) < 0.2
    printed = capsys.readouterr().out
    assert "if 15% of the true links are missing at random" in printed
    assert f"AutoLink scores {metrics['link/precision_100']:.0%}, against" in printed
    table = pd.read_csv("run/links.csv")
    assert table.columns.tolist() == ["source", "target", "score", "reason"] and len(set(pairs_of(table))) == 1000
    assert table["score"].is_monotonic_decreasing and table["score"].between(0, 1).all()
    assert not set(pairs_of(table)) & set(pairs_of(groups(chance=0.9))) and (table["source"] != table["target"]).all()


@pytest.mark.slow
def test_changing_the_hidden_edges_changes_no_score():
    early = groups().sample(frac=1, random_state=0).assign(time=lambda table: range(len(table)))
    nodes, tables = pd.DataFrame({"id": range(NUM_NODES)}), []
    probe = pd.DataFrame(itertools.combinations(range(40), 2), columns=["source", "target"])
    for shift in (SIZE, 2 * SIZE):
        late = pd.DataFrame({"source": range(100), "target": np.arange(100) + shift, "time": np.arange(100) + 5000})
        repeats = early[shift : shift + 50].assign(time=6000)
        edges = pd.concat([early, late, repeats], ignore_index=True)
        data = nl.Files(edges, nodes, link_holdout=100 / (len(early) + 100), holdout_by="time")
        result = fit(nl.AutoLink(), data, out=f"run{shift}")
        tables += [result.links(pairs=probe), nl.load(f"run{shift}").links(pairs=probe)]
    tables.append(fit(nl.AutoLink(), nl.Files(early, nodes)).links(pairs=probe))
    for table in tables[1:]:
        pd.testing.assert_frame_equal(table, tables[0], check_exact=True)


def test_edges_that_are_hidden_at_random_might_never_have_been_there():
    nodes, probe = pd.DataFrame({"id": range(NUM_NODES)}), groups(seed=1)
    edges = pd.concat([groups(), groups().set_axis(["target", "source"], axis=1)[::3]], ignore_index=True)
    data = nl.Files(edges, nodes, directed=True, link_holdout=0.2)
    fit(nl.AutoLink(), data, out="run")
    hidden = set(map(frozenset, data.dataset.held_out.edges.T.tolist()))
    rest = nl.Files(edges[[pair not in hidden for pair in pairs_of(edges)]], nodes, directed=True)
    pd.testing.assert_frame_equal(nl.load("run").links(pairs=probe), fit(nl.AutoLink(), rest).links(pairs=probe))


@pytest.mark.slow
def test_a_log_favours_those_who_are_active_now():
    draws, rows = np.random.default_rng(0), []
    for time in range(2500):  # Who is active drifts from the first nodes to the last.
        rows.append((*draws.choice(60, 2, replace=False) + time // 5, time))
    edges = pd.DataFrame(rows, columns=["source", "target", "time"])
    timed, timeless = (fit(nl.AutoLink(30, use_time=use), nl.Files(edges)).links(50) for use in (True, False))
    assert (timed["source"].astype(int) >= 470).mean() > 0.9 > 0.5 > (timeless["source"].astype(int) >= 470).mean()


def test_weights_tell_real_ties_from_chance_ones():
    real = groups(chance=0.35).assign(weight=20)
    chance = pd.DataFrame(np.random.default_rng(1).integers(NUM_NODES, size=(2500, 2)), columns=["source", "target"])
    edges = pd.concat([real, chance.assign(weight=1)], ignore_index=True)
    weighted, plain = (
        fit(nl.AutoLink(30), nl.Files(edges, weight_column=name)).links(100) for name in ("weight", "none")
    )
    assert inside(weighted) > inside(plain) + 0.3


def test_a_directed_suggestion_runs_the_way_that_edges_do():
    edges = groups().query("source % 2 != target % 2")
    ends = np.where(edges[["source"]] % 2 == 1, edges, edges[["target", "source"]])  # from odd nodes to even ones
    table = fit(nl.AutoLink(), nl.Files(pd.DataFrame(ends, columns=edges.columns), directed=True)).links(50)
    assert ((table["source"].astype(int) % 2 == 1) & (table["target"].astype(int) % 2 == 0)).mean() > 0.9


def test_a_new_node_is_placed_by_its_attributes():
    nodes = pd.DataFrame({"id": range(NUM_NODES), "club": [f"club {node // SIZE}" for node in range(NUM_NODES)]})
    result = fit(nl.AutoLink(), nl.Files(groups().query("source != 30 and target != 30"), nodes))
    table = result.links(10, node=30)
    assert inside(table) == 1 and set(table["reason"]) == {"1 shared attribute: club = club 2"}


@pytest.mark.slow
@pytest.mark.parametrize("timed", [False, True])
def test_two_kinds_of_node_are_only_joined_to_each_other(timed):
    draws = np.random.default_rng(0)
    rows = [(user, item) for user in range(120) for item in range(120) if user // SIZE == item // SIZE]
    edges = pd.DataFrame(draws.permutation(rows)[:900], columns=["user", "item"])
    result = fit(nl.AutoLink(), nl.Files(edges.assign(time=range(900)) if timed else edges))
    best, own = result.links(20_000), result.links(500, node="item:3")
    assert len(best) == 120 * 120 - 900 and inside(best[:200]) > 0.95
    assert set(best["source_type"]) == set(own["target_type"]) == {"user"} and set(best["target_type"]) == {"item"}


@pytest.mark.parametrize("width", [0, 1, 3])
@pytest.mark.parametrize(
    "edges", [[], [(0, 1)], [(0, 1), (1, 2)], list(itertools.combinations(range(4), 2))], ids=lambda edges: len(edges)
)
def test_tiny_graphs_list_every_open_pair(edges, width):
    x = torch.ones(4, width) if width else None
    graph = Data(x, torch.tensor(edges, dtype=torch.long).reshape(-1, 2).T, num_nodes=4)
    fit(nl.AutoLink(), graph, out="run")
    table = nl.load("run").links()
    assert len(table) == 6 - len(edges) and table["score"].between(0, 1, "neither").all()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["asoiaf", "openflights"])
def test_on_real_graphs_it_beats_the_indices(name, shared):
    metrics = fit(nl.AutoLink(), nl.Files(path=shared / "tables" / name, link_holdout=0.15)).metrics
    rival = max(metrics[f"{index}/precision_1000"] for index in ("adamic_adar", "resource_allocation"))
    assert metrics["link/precision_1000"] >= 0.97 * rival > 0.1
