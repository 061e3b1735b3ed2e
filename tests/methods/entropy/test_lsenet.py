"""LSEnet's tree and its stopping rule."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from torch_geometric.data import Data

import nodelight as nl
from nodelight.methods.entropy import lsenet
from tests.helpers import close, fit, planted


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
def test_lsenet_survives_huge_features_and_twins(precision):
    x = torch.tensor([[1.0, 0], [1, 0], [1, 0.1], [0, 1], [0.1, 1], [0, 1]]) * 1000
    graph = Data(x, torch.tensor([[0, 0, 1, 2, 3, 3, 4], [1, 2, 2, 3, 4, 5, 5]]))
    result = fit(nl.LSEnet(height=3), graph, precision=precision, max_epochs=20)
    assert all(weight.isfinite().all() for weight in result.method.parameters())


@pytest.mark.slow
@pytest.mark.parametrize("batch_size", [None, 100])
def test_lsenet_exports_a_nested_tree_inside_the_disc(batch_size):
    table = fit(
        nl.LSEnet(4, height=3, width=4, branching=2), planted(batch_size=batch_size), out="run", max_epochs=30
    ).predictions
    assert (table["level_1"] == table["cluster"]).all() and table.groupby("level_2")["level_1"].nunique().max() == 1
    tree = json.loads(Path("run/tree.json").read_text())
    leaves = [leaf for top in tree["children"] for module in top["children"] for leaf in module["children"]]
    assert sorted(leaf["id"] for leaf in leaves) == list(range(300))
    assert max(np.hypot(*leaf["position"]) for leaf in leaves) < 1


def test_lsenet_keeps_the_epoch_of_least_hardened_entropy():
    result = fit(nl.LSEnet(lr=0.1, posterior_targets=False), planted(), max_epochs=60)
    close(result.method.hardened_entropy(), result.history["train/hardened_entropy"].min())


@pytest.mark.slow
@pytest.mark.parametrize(("blocks", "features"), [(3, 16), (17, 64), (17, 0)])
def test_lsenet_finds_the_count_and_keeps_it_when_reloaded(blocks, features):
    graph = nl.Planted(30 * blocks, blocks, num_features=features, homophily=0.85, signal=0.5)
    result = fit(nl.LSEnet(), graph, out="run", max_epochs=50)
    assert result.metrics["cluster/count"] == blocks and result.metrics["cluster/ami"] > 0.9
    assert nl.load("run").predict(accelerator="cpu").predictions["cluster"].equals(result.predictions["cluster"])


def test_a_wider_level_pretrains_for_longer():
    history = fit(nl.LSEnet(width=16, hidden_channels=4), nl.Planted(64, 4), max_epochs=41).history
    assert (history["phase"] == "pretraining").sum() == 40


def test_a_resumed_fit_keeps_its_start_however_k_means_would_now_number_it(monkeypatch):
    graph, kmeans = nl.Planted(60, 3), lsenet.kmeans
    whole = fit(nl.LSEnet(3), graph, max_epochs=6)
    fit(nl.LSEnet(3), graph, max_epochs=3, out="part")
    monkeypatch.setattr(lsenet, "kmeans", lambda *args, **options: (2 - kmeans(*args, **options)[0], None))
    resumed = fit(nl.LSEnet(3), graph, max_epochs=6, ckpt_path="part")
    assert resumed.history["train/start"].tolist() == pytest.approx(whole.history["train/start"].tolist())
