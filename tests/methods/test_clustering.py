import lightning
import numpy as np
import pytest
import torch
from sklearn.metrics import adjusted_rand_score
from torch_geometric.data import Data

import nodelight as nl
from benchmarks.common import make
from benchmarks.planted import blocks
from nodelight.training.trainer import quiet_lightning
from tests.helpers import UNSUPERVISED, fit, planted


def test_a_fit_that_ends_in_pretraining_still_clusters():
    result = fit(nl.DAEGC(4), planted(), max_epochs=3)
    assert result.metrics["cluster/nmi"] == result.metrics["pretrain/nmi"] > 0.5
    assert set(result.history["phase"]) == {"pretraining"}


def test_a_plain_trainer_takes_the_methods_own_length():
    trainer = lightning.Trainer(accelerator="cpu", logger=False, enable_checkpointing=False, enable_progress_bar=False)
    with quiet_lightning():
        trainer.fit(nl.DAEGC(4, hidden_channels=8, pretrain_epochs=2, tolerance=0), datamodule=planted())
    assert trainer.current_epoch == 52


def test_settled_clusters_stop_the_fit_for_good():
    first = fit(nl.DAEGC(4), planted(signal=2, homophily=0.95), out="run")
    assert len(first.history) == 46
    assert len(fit(nl.DAEGC(4), planted(signal=2, homophily=0.95), ckpt_path="run", max_epochs=300).history) == 46


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize("name", UNSUPERVISED)
def test_uneven_blocks_are_found_or_the_collapse_is_reported(name, capsys):
    y = torch.tensor([0] * 90 + [1] * 5 + [2] * 5)
    result = fit(make(name, 3), Data(torch.ones(100, 3), (y[:, None] == y).nonzero().T), max_epochs=40)
    sizes = ", ".join(map(str, result.predictions["cluster"].value_counts()))
    printed = capsys.readouterr().out
    assert f"of sizes {sizes}" in printed and ("collapsed" in printed) == (result.metrics["cluster/count"] < 3)


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize("name", ["DAEGCX2", "BRWCD", "AGRWNC", "LSEnet", "ANEDF", "DANEP", "HANEP"])
def test_the_linear_forms_solve_a_planted_graph_and_are_recorded(name):
    method = make(name, 4, form="approximate", regions=48, landmarks=100)
    result = fit(method, planted(signal=0.6, homophily=0.85), max_epochs=40)
    assert result.metrics["cluster/nmi"] > 0.9
    assert any(word in note for note in result.info["notes"] for word in ("approximate", "sampled", "regions"))


def test_another_seed_gives_another_embedding():
    first, second = (fit(nl.DAEGC(4), planted(), seed=seed, max_epochs=5) for seed in (0, 1))
    assert not np.allclose(first.embeddings, second.embeddings)
    assert adjusted_rand_score(first.predictions["cluster"], second.predictions["cluster"]) > 0.3


def test_a_loss_that_is_not_finite_is_named():
    with pytest.raises(nl.TrainingError, match="train/reconstruction is nan"):
        fit(nl.DAEGC(4, lr=1e37), planted())


@pytest.mark.slow
@pytest.mark.parametrize("name", UNSUPERVISED)
def test_clusters_are_numbered_by_falling_size(name):
    edges, block = blocks([20, 60, 30, 45], 10, 0.05)
    graph = Data(torch.eye(4)[block] + 0.1 * torch.rand(155, 4), torch.from_numpy(edges).T)
    sizes = fit(make(name, 4), graph, max_epochs=3).predictions["cluster"].value_counts().sort_index()
    assert sizes.index.tolist() == list(range(len(sizes))) and sizes.is_monotonic_decreasing and sizes.nunique() > 1


def test_numbers_keep_their_meaning_on_a_graph_with_other_sizes():
    edges, block = blocks([20, 80, 40], 10, 0.02)
    graph = Data(torch.eye(3)[block] + 0.1 * torch.rand(140, 3), torch.from_numpy(edges).T)
    trained = fit(nl.DAEGC(3, pretrain_epochs=10), graph, max_epochs=15, out="run")
    kept = torch.cat([torch.arange(30), torch.arange(100, 140)])
    again = nl.load("run").predict(graph.subgraph(kept)).predictions["cluster"]
    numbers = np.repeat([2, 0, 1], [20, 10, 40])
    assert (trained.predictions["cluster"][kept.numpy()] == numbers).all() and (again == numbers).mean() > 0.9


def test_a_fit_ends_with_one_pass_over_the_graph_and_new_weights_get_another():
    passes = []

    class Counting(nl.DAEGC):
        def infer(self):
            passes.append(1)
            return super().infer()

    result = fit(Counting(3, pretrain_epochs=1), nl.Planted(60, 3), max_epochs=2)
    assert len(passes) == 1 and result.predict().predictions.equals(result.predictions)
    trainer = lightning.Trainer(max_epochs=1, accelerator="cpu", logger=False, enable_checkpointing=False)
    trainer.fit(method := Counting(3), nl.Planted(60, 3))
    before = len(passes)
    method.encoder[1].project.weight.data.neg_()
    method.predict_graph()
    assert len(passes) == before + 1
