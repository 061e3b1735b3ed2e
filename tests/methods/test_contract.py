"""What every method must do. Methods are discovered, not listed; `make test-gpu` runs all this on CUDA."""

import lightning
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import adjusted_rand_score
from torch_geometric.data import Data

import nodelight as nl
from benchmarks.common import make
from examples.ppr_kmeans import PageRankKMeans
from nodelight.compat import FORMAT_VERSION
from nodelight.training.trainer import quiet_lightning
from tests.helpers import ACCELERATOR, METHODS, TRAINED, answers, fit

KINDS = [*METHODS.values(), PageRankKMeans]
every_method = pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
unsupervised = pytest.mark.parametrize(
    "kind", [k for k in KINDS if k.task.name in ("clustering", "embedding")], ids=lambda kind: kind.__name__
)
exact = pytest.mark.skipif(ACCELERATOR != "cpu", reason="a GPU adds numbers up in no fixed order")
on_gpu = pytest.mark.skipif(ACCELERATOR != "cuda", reason="needs a GPU")


def easy(**options):
    return nl.Planted(120, 3, num_features=16, homophily=0.95, signal=1.5, **options)


def hard(**options):
    return nl.Planted(90, 3, degree=5, num_features=8, homophily=0.6, signal=0.5, **options)


def quick(kind):
    return make(kind, 3, pretrain_epochs=4, update_every=3, hidden_channels=16)


def brisk(kind):
    """Learns an easy graph in a few dozen epochs."""
    return nl.GAT(lr=0.03, dropout=0.2) if kind is nl.GAT else make(kind, 3, pretrain_epochs=10)


def assert_same(first, second, ignore=()):
    tables = (result.predictions.drop(columns=list(ignore), errors="ignore") for result in (first, second))
    pd.testing.assert_frame_equal(*tables, check_exact=True)
    np.testing.assert_array_equal(first.embeddings, second.embeddings)


def assert_solved(result):
    if result.info["task"] == "links":  # Only a third of all pairs lie within a block.
        best, y = result.links(100), easy().to_pyg().y.numpy()
        assert (y[best["source"]] == y[best["target"]]).mean() >= 0.9
        return
    assert result.metrics.get("cluster/nmi", result.metrics.get("test/acc", result.metrics.get("test/r2"))) >= 0.9


@pytest.mark.slow
@every_method
def test_solves_an_easy_graph(kind):
    result = fit(make(kind, 3, patience=20), easy())
    assert_solved(result)
    assert result.predictions["id"].tolist() == list(range(120))
    if kind.task.name in ("clustering", "embedding", "classification"):
        assert result.predictions["confidence"].between(0, 1.00001).all()
        assert result.predictions["confidence"].mean() > 0.4


@pytest.mark.slow
@every_method
def test_solves_it_in_batches(kind):
    assert_solved(fit(brisk(kind), easy(batch_size=50), max_epochs=25))


@pytest.mark.slow
@every_method
def test_solves_it_in_mixed_precision(kind):
    assert_solved(fit(brisk(kind), easy(), precision="bf16-mixed", max_epochs=50))


@pytest.mark.slow
@exact
@every_method
def test_repeats_under_a_seed(kind):
    assert_same(*(fit(quick(kind), hard(), seed=3, max_epochs=7) for _ in range(2)))


@pytest.mark.slow
@every_method
def test_reloads(kind):
    first = fit(quick(kind), easy(), out="run", max_epochs=12)
    assert torch.load("run/model.ckpt", weights_only=True)["nodelight"]["format"] == FORMAT_VERSION
    loaded = nl.load("run")
    assert_same(first, loaded)
    for accelerator in {ACCELERATOR, "cpu"}:
        again = loaded.predict(accelerator=accelerator)
        assert adjusted_rand_score(answers(first), answers(again)) > 0.95
        if ACCELERATOR == "cpu":
            assert_same(first, again)


@pytest.mark.slow
@every_method
@pytest.mark.parametrize(("stop", "batch_size"), [(2, None), (4, None), (11, None), (5, 40)])
def test_resumes_exactly(kind, stop, batch_size):
    whole = fit(quick(kind), hard(batch_size=batch_size), max_epochs=14)
    fit(quick(kind), hard(batch_size=batch_size), out="part", max_epochs=stop)
    resumed = fit(quick(kind), hard(batch_size=batch_size), ckpt_path="part/model.ckpt", max_epochs=14)
    assert resumed.history["epoch"].tolist() == list(range(len(resumed.history)))
    if ACCELERATOR == "cpu":
        assert_same(whole, resumed)
        pd.testing.assert_frame_equal(whole.history.drop(columns="seconds"), resumed.history.drop(columns="seconds"))


@pytest.mark.slow
@exact
@every_method
def test_hidden_labels_change_nothing(kind):
    graph = hard().to_pyg()
    shuffled = graph.clone()
    hidden = graph.test_mask if kind.task.supervised else torch.ones_like(graph.test_mask)
    shuffled.y[hidden] = (graph.y[hidden] + (torch.arange(int(hidden.sum())) % 4 == 0)) % 3
    first, second = (fit(quick(kind), data, max_epochs=12) for data in (graph, shuffled))
    assert_same(first, second, ignore=["given"])
    assert kind.task.name == "links" or any(
        first.metrics[key] != second.metrics[key] for key in first.metrics if key.startswith(("cluster", "test"))
    )


@pytest.mark.slow
@every_method
def test_makes_no_tensor_without_a_device(kind, monkeypatch):
    def on_meta(function):
        def wrapped(*args):
            with torch.device("meta"):
                return function(*args)

        return wrapped

    for name in ("prepare", "losses" if issubclass(kind, nl.GradientMethod) else "sweep", "infer"):
        monkeypatch.setattr(kind, name, on_meta(getattr(kind, name)))
    assert len(fit(quick(kind), hard(), max_epochs=6).predictions) == 90


@pytest.mark.slow
@every_method
def test_works_with_a_plain_trainer(kind):
    method, data = quick(kind), easy(link_holdout=0.1 if kind.task.name == "links" else None)
    with quiet_lightning():
        trainer = lightning.Trainer(
            accelerator=ACCELERATOR, devices=1, max_epochs=6, logger=False, enable_progress_bar=False
        )
        trainer.fit(method, datamodule=data)
        (scores,) = trainer.test(
            kind.load_from_checkpoint(trainer.checkpoint_callback.best_model_path), data, verbose=False
        )
    expected = {"classification": "test/acc", "regression": "test/r2", "links": "link/hits_100"}
    assert expected.get(kind.task.name, "graph/modularity") in scores
    assert not any(name.startswith(("cluster/", "pretrain/", "probe/")) for name in trainer.callback_metrics)


@pytest.mark.slow
@every_method
def test_copes_with_lone_nodes_and_empty_rows(kind):
    x = torch.tensor([[0, 0], [1, 0], [1, 0], [2, 0], [0, 1], [0, 1], [0, 2], [1, 1.0]])
    edges = torch.tensor([[1, 2, 3, 4, 5, 6], [2, 3, 1, 5, 6, 4]])
    result = fit(quick(kind), Data(x, edges, y=torch.tensor([-1, 0, 0, 0, 1, 1, 1, -1])), max_epochs=12)
    assert len(result.predictions) == 8 and result.predictions.filter(["confidence", "value"]).notna().all(axis=None)
    if "role" in result.predictions:
        assert result.predictions["role"][[0, 7]].tolist() == ["isolated"] * 2


@pytest.mark.slow
@every_method
def test_copes_with_wild_features_and_leaves_them_untouched(kind):
    graph = easy().to_pyg()
    graph.x = torch.cat([graph.x * torch.logspace(-4, 6, 16), torch.full((120, 1), 7.0)], dim=1)
    before = graph.clone()
    assert_solved(fit(brisk(kind), graph, max_epochs=50))
    assert all(torch.equal(value, before[key]) for key, value in graph if torch.is_tensor(value))


@pytest.mark.slow
@unsupervised
def test_runs_on_edges_alone_and_says_so(kind):
    result = fit(make(kind, 3), nl.Planted(120, 3, num_features=0, homophily=0.95), max_epochs=50)
    assert result.metrics["cluster/nmi"] > 0.8
    assert any("structure" in note for note in result.info["notes"])


@unsupervised
def test_constant_features_and_no_edges_never_crash(kind):
    result = fit(quick(kind), Data(torch.ones(10, 4), torch.zeros(2, 0, dtype=torch.long)), max_epochs=12)
    assert result.metrics["cluster/count"] == 3 or any("collapsed" in note for note in result.info["notes"])


@unsupervised
def test_an_impossible_count_fails_before_training(kind):
    with pytest.raises(nl.InputError, match="only 90 nodes"):
        fit(make(kind, 91), hard())


@pytest.mark.slow
@every_method
def test_says_so_if_it_ignores_weights(kind):
    graph = hard().to_pyg()
    graph.edge_weight = 1.0 + graph.edge_index.sum(0) % 3
    result = fit(quick(kind), graph, max_epochs=1)
    assert any("ignores edge weights" in note for note in result.info["notes"]) == (not result.method.tags.uses_weights)


@pytest.mark.slow
@every_method
def test_predicts_another_graph_or_refuses(kind):
    trained, other = fit(brisk(kind), easy(), max_epochs=50), easy().to_pyg().subgraph(torch.arange(30, 120))
    if not kind.tags.inductive:
        with pytest.raises(nl.InputError, match="cannot predict another graph"):
            trained.predict(other)
    else:
        if kind.task.name == "links":
            best, y = trained.predict(other).links(50), other.y.numpy()
            assert (y[best["source"]] == y[best["target"]]).mean() >= 0.9
            return
        assert (answers(trained.predict(other)).to_numpy() == answers(trained)[30:].to_numpy()).mean() > 0.9


@on_gpu
@pytest.mark.parametrize("name", TRAINED)
def test_a_step_never_waits_for_the_gpu(name):
    class EndOfStep(lightning.Callback):
        def on_train_batch_end(self, *_):
            torch.cuda.set_sync_debug_mode("default")

    method = quick(name)
    losses = method.losses

    def watched(nodes):
        torch.cuda.set_sync_debug_mode("error" if method.current_epoch > 1 else "default")  # first, caches fill
        return losses(nodes)

    method.losses = watched
    try:
        assert len(fit(method, hard(), max_epochs=8, callbacks=[EndOfStep()]).history) == 8
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.slow
@exact
@pytest.mark.parametrize(
    "kind",
    [kind for kind in KINDS if kind.tags.keeps_inputs and kind is not PageRankKMeans],
    ids=lambda kind: kind.__name__,
)
def test_a_second_fit_maps_what_the_first_prepared(kind, store, monkeypatch):
    first = fit(quick(kind), hard(), max_epochs=6)
    monkeypatch.setattr(kind, "prepare", None)
    second = fit(quick(kind), hard(), max_epochs=6)
    assert_same(first, second)
    assert first.info["notes"] == second.info["notes"]
