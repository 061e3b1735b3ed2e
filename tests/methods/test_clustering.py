import json
from pathlib import Path

import lightning
import numpy as np
import pytest
import torch
from sklearn.metrics import adjusted_rand_score
from torch_geometric.data import Data

import nodelight as nl
from benchmarks.common import make
from nodelight.engine.trainer import hushed
from tests.helpers import UNSUPERVISED, close, fit


def planted(**options):
    return nl.Planted(**{"num_nodes": 300, "num_blocks": 4} | options)


def test_a_fit_that_ends_in_pretraining_still_clusters():
    result = fit(nl.DAEGC(4), planted(), max_epochs=3)
    assert result.metrics["cluster/nmi"] == result.metrics["pretrain/nmi"] > 0.5
    assert set(result.history["phase"]) == {"pretraining"}


def test_a_plain_trainer_takes_the_methods_own_length():
    trainer = lightning.Trainer(accelerator="cpu", logger=False, enable_checkpointing=False, enable_progress_bar=False)
    with hushed():
        trainer.fit(nl.DAEGC(4, hidden_channels=8, pretrain_epochs=2, tolerance=0), datamodule=planted())
    assert trainer.current_epoch == 102


def test_settled_clusters_stop_the_fit_for_good():
    first = fit(nl.DAEGC(4), planted(signal=2, homophily=0.95), out="run")
    assert len(first.history) == 46
    assert len(fit(nl.DAEGC(4), planted(signal=2, homophily=0.95), ckpt_path="run", max_epochs=300).history) == 46


@pytest.mark.parametrize("name", ["DAEGC", "DAEGCX2", "AGRWNC", "LSEnet"])
def test_clusters_do_not_decay_in_ten_times_the_training(name):
    method = make(name, 4, hidden_channels=32, tolerance=0)
    usual, long = (fit(method, planted(num_nodes=200), max_epochs=times * method.epochs).metrics for times in (1, 10))
    assert long["cluster/nmi"] > max(0.6, usual["cluster/nmi"] - 0.05)


def test_daegcx2_with_both_parts_off_is_daegc():
    plain, off = (
        fit(m, planted(), max_epochs=40) for m in (nl.DAEGC(4), nl.DAEGCX2(4, similarity_weight=0, network_share=0))
    )
    np.testing.assert_array_equal(plain.embeddings, off.embeddings)


@pytest.mark.parametrize("name", UNSUPERVISED)
def test_uneven_blocks_are_found_or_the_collapse_is_reported(name, capsys):
    y = torch.tensor([0] * 90 + [1] * 5 + [2] * 5)
    result = fit(make(name, 3), Data(torch.ones(100, 3), (y[:, None] == y).nonzero().T), max_epochs=40)
    sizes = ", ".join(map(str, result.predictions["cluster"].value_counts()))
    printed = capsys.readouterr().out
    assert f"of sizes {sizes}" in printed and ("collapsed" in printed) == (result.metrics["cluster/count"] < 3)


@pytest.mark.parametrize("shape", ["ring", "star"])
@pytest.mark.parametrize("name", ["DAEGC", "GAT", "NBC2", "GreedyEntropy"])
def test_no_allocation_is_quadratic(name, shape):
    nodes = torch.arange(70_000)
    edges = torch.stack([nodes, nodes.roll(1) if shape == "ring" else nodes * 0])
    graph = Data(torch.rand(70_000, 2), edges, y=nodes % 2 if name in ("GAT", "NBC2") else None)
    with torch.profiler.profile(profile_memory=True) as profile:
        fit(
            make(name, None if name == "GreedyEntropy" else 2, hidden_channels=4, out_channels=2, heads=1),
            graph,
            max_epochs=1,
        )
    assert 0 < max(event.self_cpu_memory_usage for event in profile.events()) < 100 * 2**20


@pytest.mark.parametrize("name", ["DAEGCX2", "BRWCD", "AGRWNC", "LSEnet", "ANEDF", "DANEP", "HANEP"])
def test_the_linear_forms_solve_a_planted_graph_and_are_recorded(name):
    method = make(name, 4, form="approximate", regions=48, landmarks=100)
    result = fit(method, planted(signal=0.6, homophily=0.85), max_epochs=40)
    assert result.metrics["cluster/nmi"] > 0.9
    assert any(word in note for note in result.info["notes"] for word in ("approximate", "sampled", "regions"))


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
def test_lsenet_survives_huge_features_and_twins(precision):
    x = torch.tensor([[1.0, 0], [1, 0], [1, 0.1], [0, 1], [0.1, 1], [0, 1]]) * 1000
    graph = Data(x, torch.tensor([[0, 0, 1, 2, 3, 3, 4], [1, 2, 2, 3, 4, 5, 5]]))
    result = fit(nl.LSEnet(height=3), graph, precision=precision, max_epochs=20)
    assert all(weight.isfinite().all() for weight in result.method.parameters())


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
    result = fit(nl.LSEnet(lr=0.1), planted(), max_epochs=60)
    close(result.method.hardened_entropy(), result.history["train/hardened_entropy"].min())


@pytest.mark.parametrize(
    ("signal", "homophily", "chosen"), [(0, 0.8, "edges alone"), (0.3, 0.7, "12 hops"), (0.3, 0, "attributes alone")]
)
def test_autocluster_chooses_its_source_and_count(signal, homophily, chosen):
    result = fit(nl.AutoCluster(), planted(num_nodes=1200, signal=signal, homophily=homophily))
    details = result.info["details"]
    assert chosen in details["chosen"] and details["has_structure"] and len(details["runner_up_counts"]) == 3
    assert 4 <= details["count"] <= 6 and result.metrics["cluster/nmi"] > 0.8
    assert result.predictions["stability"].between(0, 1).all()


@pytest.mark.parametrize("num_features", [0, 20])
def test_autocluster_says_when_there_is_no_structure(num_features, capsys):
    result = fit(nl.AutoCluster(), planted(num_nodes=1000, signal=0, homophily=0.25, num_features=num_features))
    assert not result.info["details"]["has_structure"] and "no structure" in capsys.readouterr().out


def test_another_seed_gives_another_embedding():
    first, second = (fit(nl.DAEGC(4), planted(), seed=seed, max_epochs=5) for seed in (0, 1))
    assert not np.allclose(first.embeddings, second.embeddings)
    assert adjusted_rand_score(first.predictions["cluster"], second.predictions["cluster"]) > 0.3


def test_a_loss_that_is_not_finite_is_named():
    with pytest.raises(nl.TrainingError, match="train/reconstruction is nan"):
        fit(nl.DAEGC(4, lr=1e37), planted())
