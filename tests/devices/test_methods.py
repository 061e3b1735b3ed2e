"""Every method runs on the simulated CUDA device, through Lightning's own CUDA accelerator."""

import lightning
import pytest
import torch
from lightning.pytorch.accelerators import CUDAAccelerator
from lightning.pytorch.strategies import DDPStrategy
from sklearn.metrics import adjusted_rand_score
from torch_geometric.data import HeteroData

import nodelight as nl
from benchmarks.common import make
from tests.helpers import METHODS, ROOT, TRAINED, fit, metrics

pytestmark = [pytest.mark.usefixtures("cuda"), pytest.mark.slow]


class OnTheDevice(lightning.Callback):
    """Makes sure that a run did not pass by staying on the host."""

    def on_train_end(self, trainer, method):
        assert isinstance(trainer.accelerator, CUDAAccelerator) and method.device.type == "cuda"
        assert all(weights.is_cuda for weights in method.parameters())
        if isinstance(trainer.strategy, DDPStrategy):
            assert trainer.strategy.model.device_ids == [method.device.index]


def quick(name, **settings):
    return make(name, 3, pretrain_epochs=1, update_every=1, hidden_channels=8, depth=2, **settings)


def graph(**options):
    return nl.Planted(60, 3, **{"num_features": 8, "homophily": 0.9, "signal": 1.5} | options)


def fit_on_device(method, data, max_epochs=3, rows=60, **options):
    result = fit(method, data, accelerator="cuda", max_epochs=max_epochs, callbacks=[OnTheDevice()], **options)
    assert result.info["device"] == "simulated GPU" and len(result.predictions) == rows
    return result


def assert_alike(first, second):
    """The device takes other paths through the code, which round differently."""
    for column in first.predictions.filter(["cluster", "label"]):
        assert adjusted_rand_score(first.predictions[column], second.predictions[column]) > 0.9
    numbers = [result.predictions.filter(["confidence", "value"]).to_numpy(float) for result in (first, second)]
    assert numbers[0] == pytest.approx(numbers[1], abs=0.01, nan_ok=True)


@pytest.mark.parametrize("name", METHODS)
def test_fits_resumes_and_predicts(name):
    fit_on_device(quick(name), graph(), max_epochs=2, out="part", deterministic=True)
    resumed = fit_on_device(quick(name), graph(), ckpt_path="part/model.ckpt", out="whole")
    assert resumed.history["epoch"].tolist() == list(range(len(resumed.history)))
    for accelerator in ("cuda", "cpu"):
        assert_alike(resumed, nl.load("whole").predict(accelerator=accelerator))
    # Lightning has moved the weights back to the host by now, and the prepared graph has to follow them.
    prediction = resumed.method.predict_graph()
    assert all(value.is_cpu for value in vars(prediction).values() if torch.is_tensor(value))


@pytest.mark.parametrize("batches", [{}, {"batch_size": 32}, {"batch_size": 32, "keep_on_device": False}], ids=str)
@pytest.mark.parametrize("name", TRAINED)
def test_fits_resumes_and_predicts_under_ddp_in_mixed_precision(name, batches):
    options = {"strategy": "ddp", "precision": "bf16-mixed", "deterministic": True}
    fit_on_device(quick(name), graph(**batches), max_epochs=2, out="part", **options)
    resumed = fit_on_device(quick(name), graph(**batches), ckpt_path="part/model.ckpt", **options)
    assert resumed.history["epoch"].tolist() == [0, 1, 2]
    assert_alike(resumed.predict(accelerator="cuda", **options), resumed.predict(accelerator="cpu"))


@pytest.mark.parametrize(
    "name", [name for name, kind in METHODS.items() if kind.tags.needs_features or kind.tags.inductive]
)
def test_fits_sparse_features_and_weights_in_its_linear_form(name):
    data = graph().to_pyg()
    data.x = torch.cat([data.x.relu(), torch.eye(60), torch.eye(60), torch.eye(60)], dim=1).to_sparse()
    data.edge_weight = 1.0 + data.edge_index.sum(0) % 3
    result = fit_on_device(quick(name, form="approximate", regions=12, landmarks=20), data)
    if METHODS[name].tags.inductive:
        data.x = data.x.to_dense().flip(0)
        assert_alike(result.predict(data, accelerator="cuda"), result.predict(data, accelerator="cpu"))


@pytest.mark.parametrize("name", ["AutoCluster", "AutoClassify", "DAEGC"])
def test_fits_a_graph_with_no_features(name):
    fit_on_device(nl.AutoCluster() if name == "AutoCluster" else quick(name), graph(num_features=0))


@pytest.mark.parametrize("inference", ["iterative", "gibbs"])
def test_collective_inference_in_turn(inference):
    fit_on_device(nl.NLB2(inference=inference, burn_in=1, start="attributes"), graph())


@pytest.mark.parametrize("batch_size", [None, 2])
def test_takes_a_pyg_graph_that_is_on_the_device_already(cuda, batch_size):
    data = graph().to_pyg()
    data.batch = torch.arange(60) // 20
    expected = fit_on_device(quick("GAT"), nl.InMemory(data, batch_size=batch_size))
    assert data.to(cuda).batch.is_cuda
    found = fit_on_device(quick("GAT"), nl.InMemory(data, batch_size=batch_size))
    assert found.predictions.equals(expected.predictions)


@pytest.mark.parametrize("name", TRAINED)
def test_fits_in_half_precision_with_a_scaler(name):
    fit_on_device(quick(name), graph(), max_epochs=2, precision="16-mixed")


@pytest.mark.parametrize("batch_size", [None, 32])
@pytest.mark.parametrize("name", [name for name in TRAINED if METHODS[name].tags.uses_all_columns])
def test_fits_a_typed_graph_with_edge_features_under_ddp(name, batch_size):
    papers, nodes = graph().to_pyg(), torch.arange(60)
    data = HeteroData(paper={"x": papers.x, "y": papers.y}, author={"x": torch.eye(10, 4)})
    data["paper", "cites", "paper"].edge_index = papers.edge_index
    data["author", "wrote", "paper"].update(
        {"edge_index": torch.stack([nodes % 10, nodes]), "edge_attr": papers.x[:, :2]}
    )
    options = {"strategy": "ddp", "precision": "bf16-mixed", "deterministic": True}
    rows = 70 if METHODS[name].task.name == "links" else 60  # Links are suggested for every kind of node.
    fit_on_device(quick(name), nl.InMemory(data, batch_size=batch_size), max_epochs=2, rows=rows, **options)


def test_a_solver_runs_under_a_config_for_all_gpus_on_a_machine_with_one():
    assert len(fit(nl.WVRN(), graph(), accelerator="cuda", devices=-1, strategy="ddp").predictions) == 60


def test_the_command_line_picks_the_device_and_mixes_precision(cli, cliques):
    config = ROOT / "configs/trainer/gpu.yaml"
    cli(f"fit --model GAT {cliques} --config {config} --trainer.max_epochs 2 --out run")
    assert "memory/gpu_peak_mb" in metrics("run")
