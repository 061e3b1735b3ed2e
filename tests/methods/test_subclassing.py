"""Methods that users write from the manual, and what Lightning's hooks and callbacks do for them."""

import doctest
import importlib
import inspect
from pathlib import Path

import networkx
import pandas as pd
import pytest
import torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from torchmetrics.classification import MulticlassF1Score

import nodelight as nl
from benchmarks.common import make
from examples.robust_regressor import Huber
from examples.sampled_classifier import Sage
from examples.typed_classifier import Typed
from tests.helpers import ROOT, close, fit, predictions
from tests.methods.pyg.graphs import authors, plain, words

EXAMPLES = ["sampled_classifier", "robust_regressor", "typed_classifier", "link_decoder", "contrastive_kl"]
BASES = [
    name for name in nl.__all__ if ">>> class " in getattr(nl, name).__doc__ and inspect.isabstract(getattr(nl, name))
]


def noisy(**options):
    return nl.Planted(150, 3, num_features=30, homophily=0.5, signal=0.3, **options)


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_is_short_and_uses_only_public_names(name):
    text = (
        Path(ROOT, "examples", f"{name}.py")
        .read_text()
        .replace(importlib.import_module(f"examples.{name}").__doc__, "")
    )
    assert len([line for line in text.splitlines() if line.strip('" ')]) <= 20 and "from nodelight" not in text


@pytest.mark.slow
@pytest.mark.parametrize("batch_size", [None, 32])
@pytest.mark.parametrize(("kind", "graph"), [(Sage, words), (Huber, words), (Typed, authors)])
def test_an_example_learns_and_reloads(kind, graph, batch_size):
    data = nl.InMemory(graph(), batch_size=batch_size)
    result = fit(kind(), data, max_epochs=40, out="run")
    assert result.metrics.get("test/acc", result.metrics.get("test/r2")) > 0.85
    assert nl.load("run").predict(data).predictions.equals(result.predictions)


@pytest.mark.parametrize("name", [name for name in BASES if issubclass(getattr(nl, name), nl.Method)])
def test_the_manuals_subclasses_run_on_sparse_features(name):
    names = {"nl": nl, "torch": torch, "networkx": networkx, "__name__": "example"}
    for example in doctest.DocTestParser().get_examples(getattr(nl, name).__doc__):
        if example.source.startswith(("class ", "from ", "import ")):
            exec(example.source, names)
    (kind,) = (item for item in names.values() if inspect.isclass(item) and issubclass(item, nl.Method))
    assert len(fit(make(kind, 3), words(), max_epochs=3).predictions) == 120


def test_a_subclass_is_validated_stops_early_and_keeps_its_best_weights():
    class Brief(Sage):
        patience: int = 5

    result = fit(Brief(), noisy())
    best = result.history.sort_values(["val/acc", "val/loss"], ascending=[False, True]).iloc[0]
    assert len(result.history) == best["epoch"] + 6 and result.metrics["val/acc"] == pytest.approx(best["val/acc"])


def test_a_subclass_may_decline_validation():
    class Blind(Sage):
        validates = False

    result = fit(Blind(), noisy(known_share=0.5), max_epochs=60)
    assert len(result.history) == 60 and "val/acc" not in result.history and not len(result.method.inputs.val)


class Logging(Sage):
    def build(self, sizes):
        super().build(sizes)
        self.f1 = MulticlassF1Score(sizes.num_classes)

    def losses(self, nodes):
        self.log("train/epoch_again", float(self.current_epoch))
        return super().losses(nodes)

    def validation_step(self, batch, batch_idx):
        data = self.batch(None)
        self.f1(self.logits(data)[data.val_mask], data.y[data.val_mask])
        self.log("val/f1", self.f1)

    def on_train_epoch_end(self):
        self.log("twice", 2.0 * self.current_epoch)


def test_what_a_subclass_logs_reaches_the_history_in_its_own_epoch():
    fit(Logging(), noisy(), max_epochs=4, check_val_every_n_epoch=2, out="run")
    history = pd.read_csv("run/history.csv")
    assert history["train/epoch_again"].tolist() == [0, 1, 2, 3] and history["twice"].tolist() == [0, 2, 4, 6]
    assert history["val/f1"].notna().tolist() == history["val/acc"].notna().tolist() == [False, True] * 2


def test_an_unsupervised_methods_validation_step_runs():
    class Watched(nl.DAEGC):
        def validation_step(self, batch, batch_idx):
            self.log("val/spread", self.embed().std())

    assert fit(Watched(3, hidden_channels=8), plain(), max_epochs=2).history["val/spread"].gt(0).all()


@pytest.mark.parametrize(
    ("method", "monitor", "mode"),
    [
        (Logging, "val/f1", "min"),
        (lambda: nl.GAT(lr=0.1), "val/loss", "max"),
        (lambda: nl.DAEGC(3, hidden_channels=8, pretrain_epochs=10, lr=0.05), "graph/modularity", "max"),
    ],
)
def test_a_monitored_checkpoint_decides_which_epoch_answers(method, monitor, mode):
    best = ModelCheckpoint("best", monitor=monitor, mode=mode)
    result = fit(method(), noisy(), max_epochs=15, callbacks=[best], out="run")
    epoch = torch.load(best.best_model_path, weights_only=True)["epoch"]
    assert epoch == result.history[monitor].agg(f"idx{mode}") < 14 and len(result.history) == 15
    expected = type(result.method).load_from_checkpoint(best.best_model_path)(noisy())
    close(result.method(), expected)
    close(nl.load("run").method(noisy()), expected)


def test_lightnings_early_stopping_can_watch_a_score_that_needs_no_labels():
    stop = EarlyStopping("graph/conductance", min_delta=1, patience=2)
    history = fit(nl.DAEGC(3, hidden_channels=8), plain(), callbacks=[stop]).history
    assert len(history) == 3 and not history.filter(like="cluster/").shape[1]


def test_stop_early_from_yaml_replaces_the_methods_own_rule_and_resumes(cli, refused):
    def line(monitor, epochs, out):
        stop = f"{{class_path: nodelight.StopEarly, init_args: {{monitor: {monitor}, patience: 4, mode: max}}}}"
        Path("stop.yaml").write_text(f"trainer:\n  callbacks:\n    - {stop}\n  max_epochs: {epochs}")
        return f"fit --model GAT --model.patience 1 --data Planted --data.num_nodes 90 -c stop.yaml --out {out}"

    cli(line("val/loss", 50, "whole"))
    history = pd.read_csv("whole/history.csv")
    assert len(history) == history["val/loss"].idxmax() + 5
    cli(line("val/loss", 3, "part"))
    cli(line("val/loss", 50, "resumed"), "--ckpt_path", "part")
    assert predictions("resumed").equals(predictions("whole"))
    with pytest.raises(nl.InputError, match=r"watches val/accuracy, but this fit logs only .*val/acc"):
        fit(nl.GAT(), plain(), callbacks=[nl.StopEarly("val/accuracy")])


@pytest.mark.parametrize("name", ["GAT", "DAEGC"])
@pytest.mark.parametrize("graph", [words, lambda: plain().to_pyg()])
def test_gradients_reach_the_features(name, graph):
    data = graph()
    method, x = fit(make(name, 3, hidden_channels=8), data, max_epochs=3).method, data.x.clone().requires_grad_()
    close(method(x, data.edge_index), method())
    method(x, data.edge_index)[0, 0].backward()
    direction = x.grad / x.grad.norm()
    with torch.no_grad():
        ahead, behind = (method(data.x + step * direction, data.edge_index)[0, 0] for step in (1e-2, -1e-2))
    assert float(ahead - behind) / 2e-2 == pytest.approx(float(x.grad.norm()), rel=0.05)


def test_a_method_that_was_trained_on_a_table_takes_the_encoded_features(cliques):
    data = nl.Files("edges.csv", "nodes.csv")
    method, graph = fit(nl.GAT(), data, max_epochs=3).method, data.to_pyg()
    close(method(graph.x, graph.edge_index), method())
