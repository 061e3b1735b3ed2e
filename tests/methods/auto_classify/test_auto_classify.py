"""AutoClassify on planted graphs."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data

import nodelight as nl
from nodelight.estimators import deadline
from nodelight.methods.auto_classify import selection
from tests.helpers import close, fit
from tests.methods.ensemble_tables import random_tables


@pytest.mark.slow
@pytest.mark.parametrize(("homophily", "num_features"), [(0.8, 8), (0.0, 8), (0.0, 0)])
def test_autoclassify_is_strong_and_calibrated_whether_neighbours_agree_or_differ(homophily, num_features):
    graph = nl.Planted(800, 2, degree=5, homophily=homophily, num_features=num_features, signal=0.3, known_share=0.6)
    result = fit(nl.AutoClassify(hidden_channels=16), graph, max_epochs=40)
    assert result.metrics["test/acc"] > 0.8
    close(result.predictions.query("split == 'test'")["confidence"].mean(), result.metrics["test/acc"], 0.06)


def test_autoclassify_learns_from_one_label_a_class():
    club = nl.Benchmark("KarateClub")
    result = fit(nl.AutoClassify(depth=1), club, max_epochs=100)
    assert (result.predictions["label"].astype(int) == club.dataset.graph.y.numpy()).mean() > 0.8
    assert any("No label can be spared" in note for note in result.info["notes"])


QUICK = {"networks": []}


@pytest.mark.parametrize("directed", [True, False])
def test_classes_that_link_one_way_round_a_cycle_need_direction(directed):
    """Without direction, classes 0 and 2 of four have the same neighbours, and so have 1 and 3."""
    source = np.repeat(np.arange(480), 3)
    target = np.random.default_rng(0).integers(120, size=len(source)) * 4 + (source + 1) % 4
    nodes = pd.DataFrame({"id": range(480), "label": np.arange(480) % 4})
    graph = nl.Files(pd.DataFrame({"source": source, "target": target}), nodes, known_share=0.1, directed=directed)
    accuracy = fit(nl.AutoClassify(**QUICK), graph).metrics["test/acc"]
    assert accuracy > 0.9 if directed else accuracy < 0.6


def test_a_rule_on_the_largest_neighbour_is_found_and_credited_to_its_column_and_the_edges():
    edges, nodes = random_tables(600)
    both_ways = pd.concat([edges, edges.rename(columns={"source": "target", "target": "source"})])
    largest = nodes["a"][both_ways["target"]].groupby(both_ways["source"].to_numpy()).max()
    nodes["label"] = np.where(largest > largest.quantile(0.8), "near", "far")
    result = fit(nl.AutoClassify(**QUICK), nl.Files(edges, nodes, directed=False, known_share=0.5), out="run")
    scores = result.metrics
    assert scores["test/ap"] > 0.9 and scores["test/baseline_columns_ap"] < 0.4
    close(scores["test/baseline_majority_acc"], (result.predictions.query("split == 'test'")["given"] == "far").mean())
    importance = pd.read_csv("run/importance.csv")
    assert importance["column"][0] == "a" and importance["importance"][0] > 0.8


def test_flipped_labels_are_named_as_suspects_and_kept_as_given():
    edges, nodes = random_tables(300)
    nodes["label"], nodes["a"] = np.where(nodes["a"] > 0, "up", "down"), np.sign(nodes["a"])
    flipped = nodes.index[25::50]
    nodes.loc[flipped, "label"] = nodes["label"][flipped].map({"up": "down", "down": "up"})
    nodes.loc[nodes.index.difference(flipped)[:10], "label"] = ""
    result = fit(nl.AutoClassify(**QUICK), nl.Files(edges, nodes), out="run")
    assert result.predictions["given"].tolist() == nodes["label"].tolist()
    assert set(pd.read_csv("run/suspects.csv")["id"]) == set(flipped)


def test_noise_is_not_learned_from_the_known_nodes():
    """Every known label trains, so any that reached its own prediction would lift these scores above chance."""
    graph = nl.Planted(400, 2, num_features=40).to_pyg()
    graph.y = torch.randint(2, (400,), generator=torch.Generator().manual_seed(0))
    table = fit(nl.AutoClassify(**QUICK), graph).predictions
    assert (table["label"] == table["given"]).mean() < 0.6 and table["confidence"].mean() < 0.6


def test_validation_labels_train_too():
    graph = nl.Planted(90, 3, signal=2).to_pyg()
    first_half = torch.arange(90) % 2 == 0
    graph.train_mask, graph.val_mask = first_half & (graph.y < 2), first_half & (graph.y == 2)
    graph.test_mask = ~first_half
    assert fit(nl.AutoClassify(**QUICK), graph).metrics["test/acc"] > 0.9


@pytest.mark.parametrize("networks", [[], ["alike", "deep"]])
def test_several_labels_a_node(networks):
    edges, nodes = random_tables(200)
    nodes["label"] = [";".join(["any", *(name for name in "ab" if row[name] > 0)]) for _, row in nodes.iterrows()]
    method = nl.AutoClassify(hidden_channels=8, depth=1, networks=networks)
    result = fit(method, nl.Files(edges, nodes), max_epochs=6, out="run")
    assert result.metrics["test/micro_f1"] > 0.9 and result.metrics["test/baseline_majority_acc"] < 0.8
    assert (result.predictions["label"] == result.predictions["given"]).mean() > 0.8


def test_trees_and_direction_carry_over_to_a_new_graph():
    def tables(seed):
        edges, nodes = random_tables(400, seed)
        return edges, nodes.assign(label=np.where(nodes["a"].abs() > 0.7, "far", "near"))

    fit(nl.AutoClassify(**QUICK), nl.Files(*tables(0)), out="run")
    for directed in (True, False):
        assert nl.load("run").test(nl.Files(*tables(1), directed=directed)).metrics["test/acc"] > 0.93


def test_a_network_that_trails_is_dropped_unless_the_user_chose_it(monkeypatch):
    monkeypatch.setattr(selection, "TRIAL_EPOCHS", 6)
    monkeypatch.setattr(selection, "CATCH_UP_EPOCHS", 6)
    graph = nl.Planted(70, 2, homophily=0, signal=0)
    chosen, tried = (fit(nl.AutoClassify(lr=1e-6, networks=names), graph, max_epochs=12) for names in (["alike"], None))
    assert len(chosen.history) == 12 and "alike" in chosen.method.state["networks"]
    assert len(tried.history) == 6 and "alike" not in tried.info["details"]["blend"]


@pytest.mark.slow
@pytest.mark.parametrize(("networks", "saved"), [([], set()), (None, set()), (["deep"], {"deep"})])
def test_a_checkpoint_holds_only_the_networks_that_answer(networks, saved, monkeypatch):
    monkeypatch.setattr(selection, "TRIAL_EPOCHS", 3)
    monkeypatch.setattr(selection, "CATCH_UP_EPOCHS", 3)
    graph, method = nl.Planted(70, 2, homophily=0, signal=0), nl.AutoClassify(lr=1e-6, depth=1, networks=networks)
    first = fit(method, graph, max_epochs=6, out="run")
    checkpoint = torch.load("run/model.ckpt")
    assert {key.split(".")[1] for key in checkpoint["state_dict"] if key != "_extra_state"} == saved
    assert bool(checkpoint["optimizer_states"]) == ("last_weights" in checkpoint) == bool(saved)
    pd.testing.assert_frame_equal(nl.load("run").predict().predictions, first.predictions)


def test_no_network_is_tried_on_a_large_graph_and_validation_is_still_logged(monkeypatch):
    monkeypatch.setattr(selection, "MAX_WORK", 50)
    history = fit(nl.AutoClassify(), nl.Planted(60, 3, signal=3)).history
    assert history["val/acc"].tolist() == [1.0] and history["val/loss"].notna().all()


def test_the_deep_network_learns_what_the_ensemble_cannot():
    """Each node's label is its own sign times its partner's, which no sum of the two shows."""
    x = torch.randn(70, 1, generator=torch.Generator().manual_seed(0)).sign()
    graph = Data(x, torch.arange(70).view(35, 2).T, y=(x == x.view(35, 2).flip(1).reshape(70, 1))[:, 0].long())
    result = fit(nl.AutoClassify(networks=["deep"], depth=2, hidden_channels=32), graph, max_epochs=90)
    assert result.metrics["test/acc"] == 1 and result.info["details"]["blend"]["deep"] > 0.3


@pytest.mark.parametrize("limit", [1, 25, 50])
def test_time_limit_ends_the_fit_with_the_best_answer_so_far(limit, monkeypatch):
    """The clock here gains a second each time it is read."""
    readings = []
    monkeypatch.setattr(deadline, "monotonic", lambda: readings.append(0) or len(readings))
    result = fit(nl.AutoClassify(time_limit=limit), nl.Planted(150, 3, signal=2))
    assert result.metrics["test/acc"] > 0.9 and len(result.history) == 1 and len(readings) < limit + 15
    assert any("time_limit" in note for note in result.info["notes"])


@pytest.mark.parametrize("kind", [nl.AutoClassify, nl.AutoRegress])
def test_constant_features_and_no_edges_give_the_plain_guess(kind):
    graph = Data(torch.ones(90, 3), torch.zeros(2, 0, dtype=torch.long), y=(torch.arange(90) % 3 == 0).long())
    table = fit(kind(), graph, max_epochs=3).predictions
    close(table.filter(["p_1", "value"]).to_numpy().copy(), torch.full((90, 1), 1 / 3), 0.06)


def test_networks_are_named_on_the_command_line(cli, cliques):
    line = f"fit --model AutoClassify {cliques} --trainer.max_epochs 1 --report false"
    for flag, names in (("deep", ["deep"]), ("[deep,alike]", ["alike", "deep"]), ("[]", [])):
        cli(f"{line} --model.networks {flag} --out {len(names)}")
        assert nl.load(str(len(names))).method.state["networks"] == names


def members_only(known=20):
    graph = nl.Planted(300, 4, signal=0.6, num_features=16).to_pyg()
    del graph.train_mask, graph.val_mask, graph.test_mask
    is_member = (graph.y == 0).numpy()
    graph.y = torch.where((graph.y == 0) & (torch.arange(300) < 4 * known), 0, -1)
    return graph, is_member


def test_labels_of_one_class_rank_the_other_nodes():
    graph, is_member = members_only()
    result = fit(nl.AutoClassify(), graph, out="run", report=True)
    grown = nl.load("run").predict(graph.subgraph(torch.arange(296)))
    for table in (result.predictions, grown.predictions):
        best = table.query("given == ''").nlargest(40, "p_0")
        assert is_member[best.index].mean() > 0.9
    assert (
        result.metrics["test/auc"] > 0.8 and result.metrics["test/ap"] > 2 * result.metrics["test/baseline_random_ap"]
    )
    assert "test/acc" not in result.metrics


def test_one_class_with_no_other_node_is_refused():
    graph = members_only()[0]
    graph.y = torch.zeros_like(graph.y)
    with pytest.raises(nl.InputError, match="leave theirs blank"):
        fit(nl.AutoClassify(), graph)


def test_a_table_alone_is_classified_and_so_are_new_rows():
    def rows(seed):
        nodes = random_tables(150, seed)[1]
        return nl.Files(nodes=nodes.assign(a=nodes["a"] + np.sign(nodes["a"]), label=np.sign(nodes["a"]).astype(str)))

    result = fit(nl.AutoClassify(**QUICK), rows(0))
    assert result.metrics["test/acc"] > 0.95 and result.test(rows(1)).metrics["test/acc"] > 0.95


def test_no_network_is_tried_where_the_ensemble_has_left_next_to_nothing_to_add():
    easy, hard = (nl.Planted(600, 3, homophily=0.5, signal=signal, known_share=0.5) for signal in (3, 0.2))
    assert [fit(nl.AutoClassify(), graph, max_epochs=1).method.state["networks"] for graph in (easy, hard)] == [
        [],
        ["alike"],
    ]


@pytest.mark.parametrize(
    ("curve", "is_stalled"),
    [
        ([(30, 1.0), (57, 0.99)], False),  # It is too early to tell.
        ([(30, 1.0), (60, 0.9)], True),  # Another 60 epochs would bring it to 0.7.
        ([(30, 1.0), (60, 0.8)], False),  # They would bring it to 0.4.
        ([(30, 0.45), (60, 0.6)], False),  # Its best is ahead already.
    ],
)
def test_a_network_has_stalled_if_its_pace_would_not_catch_the_ensemble(curve, is_stalled):
    assert selection.is_stalled(curve, ensemble_loss=0.5, patience=60) == is_stalled
