import json
from pathlib import Path

import networkx
import numpy as np
import pytest
import torch

import nodelight as nl
from nodelight.methods.gat.stopping import BestValidation
from tests.helpers import fit


def test_the_stopping_rule_worked_by_hand():
    rule = BestValidation(patience=100)
    assert [
        rule.observe(dict(zip(("val/acc", "val/loss"), pair)))
        for pair in [(0.70, 1.0), (0.72, 1.1), (0.71, 0.9), (0.71, 0.95)]
    ] == [
        True,
        False,
        False,
        False,
    ]
    assert rule.waited == 1


def test_gat_ends_with_its_best_weights_and_stays_stopped():
    method, graph = nl.GAT(lr=0.05, patience=10, dropout=0), nl.Planted(150, 3, known_share=0.3)
    result = fit(method, graph, out="run")
    accuracy, loss = result.history["val/acc"], result.history["val/loss"]
    best = result.history.index[(accuracy == accuracy.cummax()) & (loss == loss.cummin())][-1]
    assert best + 10 <= len(accuracy) - 1 < 500
    np.testing.assert_array_equal(result.embeddings, fit(method, graph, max_epochs=int(best) + 1).embeddings)
    resumed = fit(method, graph, ckpt_path="run", out="again")
    assert len(resumed.history) == len(accuracy) and resumed.predictions.equals(result.predictions)
    first, second = (torch.load(f"{name}/model.ckpt", weights_only=True) for name in ("run", "again"))
    for name, weight in first["last_weights"].items():
        assert torch.equal(weight, second["last_weights"][name])
        assert name.endswith("self_weight") or not torch.equal(weight, first["state_dict"][name])


def write_ppi(root):
    """Small graphs in PPI's layout, whose labels are the signs of features that neighbours share."""
    folder, random = Path(root, "PPI", "raw"), np.random.default_rng(0)
    folder.mkdir(parents=True)
    for part, count in ("train", 6), ("valid", 2), ("test", 2):
        graph = networkx.caveman_graph(10 * count, 4).to_directed()
        x = random.normal(size=(10 * count, 5)).repeat(4, axis=0)
        np.save(folder / f"{part}_feats.npy", x + 0.1 * random.normal(size=x.shape))
        np.save(folder / f"{part}_labels.npy", x[:, :3] > 0)
        np.save(folder / f"{part}_graph_id.npy", np.arange(count).repeat(40))
        (folder / f"{part}_graph.json").write_text(json.dumps(networkx.node_link_data(graph, edges="links")))


@pytest.mark.slow
@pytest.mark.parametrize("v2", [False, True])
def test_gat_learns_several_labels_and_predicts_unseen_graphs(v2):
    write_ppi("root")
    method = nl.GAT(num_layers=3, heads=2, dropout=0, skip=True, fanout=None, lr=0.02, v2=v2)
    result = fit(method, nl.Benchmark("PPI", "root", batch_size=2), max_epochs=20, report=True, out="run")
    assert result.metrics["test/micro_f1"] > 0.85 and result.method.trainer is not None
    assert torch.load("run/model.ckpt", weights_only=True)["global_step"] == 3 * 20
    assert {"0;1;2", ""} <= set(result.predictions["label"])
