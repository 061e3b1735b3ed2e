"""Self-training improves on its start, and is open to a user's method and schedule."""

from pathlib import Path

import pandas as pd
import pytest
import torch
from torch_geometric.data import Data

import nodelight as nl
from benchmarks.common import make
from examples.contrastive_kl import Contrast
from tests.helpers import ROOT, fit


def topics(num_nodes=300):
    """Three topics, each with its own words, and edges that follow them weakly."""
    draws = torch.Generator().manual_seed(0)
    data = nl.Planted(num_nodes, 3, degree=10, homophily=0.55).to_pyg()
    chances = torch.where(torch.arange(600) % 3 == data.y[:, None], 0.07, 0.015)
    return Data((torch.rand(chances.shape, generator=draws) < chances).float(), data.edge_index, y=data.y)


@pytest.mark.slow
@pytest.mark.parametrize("batch_size", [None, 100])
@pytest.mark.parametrize("kind", [nl.DAEGC, nl.DAEGCX2, nl.AGRWNC, nl.LSEnet])
def test_training_improves_on_the_untrained_method(kind, batch_size):
    graph = nl.InMemory(topics(), batch_size=batch_size)
    settings = {"attribute_share": 0.1}  # With its default, AGRWNC starts with next to nothing to mend here.
    untrained, trained = (
        fit(make(kind, 3, **settings), graph, max_epochs=epochs).metrics["cluster/nmi"] for epochs in (0, None)
    )
    assert untrained > 0.3 and 1 - trained < 0.85 * (1 - untrained)


@pytest.mark.slow
def test_the_example_learns_on_sparse_features_and_reloads():
    graph = nl.InMemory(topics())
    result = fit(Contrast(3), graph, out="run")
    assert isinstance(result.method.inputs.features, nl.Csr)
    assert result.metrics["cluster/nmi"] > result.metrics["pretrain/nmi"] + 0.03
    assert nl.load("run").predict(graph).predictions.equals(result.predictions)


def test_a_users_schedule_from_yaml_replaces_the_methods_own(cli, monkeypatch):
    renewals, update = [], nl.DAEGC.update_targets
    monkeypatch.setattr(nl.DAEGC, "update_targets", lambda self: (renewals.append(self.current_epoch), update(self)))
    Path("run.yaml").write_text(
        "trainer: {callbacks: [{class_path: nodelight.TargetUpdate, init_args: {first_epoch: 2, every: 4}}]}"
    )
    cli("fit --model DAEGC --model.num_clusters 3 --data Planted --config run.yaml --trainer.max_epochs 12 --out run")
    assert renewals == [2, 6, 10]
    assert pd.read_csv("run/history.csv")["phase"].tolist() == ["pretraining"] * 2 + ["clustering"] * 10


@pytest.mark.parametrize("method", [nl.GAT(), nl.LSEnet(posterior_targets=False)], ids=["GAT", "LSEnet"])
def test_a_schedule_is_refused_by_a_method_with_no_targets(method):
    with pytest.raises(nl.InputError, match="needs a self-training method"):
        fit(method, nl.Planted(60, 3), callbacks=[nl.TargetUpdate()])


@pytest.mark.slow
def test_pretraining_that_spoils_the_clusters_is_undone():
    graph = nl.InMemory(topics())
    untrained = fit(nl.DAEGC(3), graph, max_epochs=0).metrics["cluster/nmi"]
    spoiled, undone = (fit(nl.DAEGC(3, lr=0.1, pretrain_epochs=10), graph, max_epochs=epochs) for epochs in (10, 11))
    assert spoiled.metrics["cluster/nmi"] < untrained - 0.1
    assert undone.metrics["pretrain/nmi"] == pytest.approx(untrained)
    assert any("Pretraining did not improve" in note for note in undone.info["notes"])


def test_the_example_is_short_and_uses_only_public_names():
    _, *lines = Path(ROOT, "examples/contrastive_kl.py").read_text().splitlines()
    assert len([line for line in lines if line]) <= 20 and not any("from nodelight" in line for line in lines)
