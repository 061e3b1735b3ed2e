"""What users of Lightning will try on any LightningModule."""

import lightning
import pandas as pd
import pytest
import torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.tuner import Tuner

import nodelight as nl
from benchmarks.common import make
from nodelight.training.trainer import quiet_lightning
from tests.helpers import METHODS, close, fit


def graph(**options):
    return nl.Planted(90, 3, num_features=8, signal=1, **options)


def small(name, **settings):
    return make(name, 3, hidden_channels=8, pretrain_epochs=2, **settings)


def plain_trainer(**options):
    return lightning.Trainer(
        accelerator="cpu", logger=False, enable_checkpointing=False, enable_progress_bar=False, **options
    )


class Rates(lightning.Callback):
    def __init__(self):
        self.seen = []

    def on_train_batch_end(self, trainer, *_):
        self.seen.append(trainer.optimizers[0].param_groups[0]["lr"])


@pytest.mark.slow
@pytest.mark.parametrize("name", METHODS)
def test_calling_a_trained_method_gives_its_answer(name):
    result = fit(small(name), graph(), max_epochs=4)
    expected = result.method.task.output(result.method.prediction)
    assert len(expected) == 90
    for arguments in (), (graph(),):
        close(result.method(*arguments), expected)


def test_a_network_takes_pyg_tensors_and_passes_gradients():
    fit(small("GAT"), graph(), max_epochs=4, out="run")
    method, whole = nl.GAT.load_from_checkpoint("run/model.ckpt"), graph().to_pyg()
    with pytest.raises(nl.InputError, match="without a graph"):
        method()
    close(method(whole.x, whole.edge_index), nl.load("run").predictions.filter(like="p_").to_numpy().copy())
    probabilities = method(whole.subgraph(torch.arange(40)))
    probabilities[:, 0].sum().backward()
    assert probabilities.shape == (40, 3) and method.network[0].weight.grad.abs().sum() > 0
    with pytest.raises(nl.InputError, match="not been fitted"):
        nl.GAT()(whole)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["GAT", "DAEGC", "DANEP", "LSEnet"])
def test_lr_find_tries_its_rates_and_leaves_the_method_fresh(name):
    method, data, rates = small(name), graph(), Rates()
    with quiet_lightning():
        trainer = plain_trainer(max_epochs=40, callbacks=[rates])
        finder = Tuner(trainer).lr_find(method, datamodule=data, num_training=30, early_stop_threshold=None)
        assert len(finder.results["loss"]) == 30 and method.lr == finder.suggestion() and not method.history
        trainer.fit(method, datamodule=data)
    assert rates.seen[0] == finder.suggestion()
    fresh = fit(small(name, lr=method.lr), graph(), max_epochs=40)
    close(method(), fresh.method())


@pytest.mark.parametrize(
    "name", [name for name, kind in METHODS.items() if kind.tags.validates and kind.task.name == "classification"]
)
def test_callbacks_can_monitor_validation_accuracy(name):
    best = ModelCheckpoint("best", monitor="val/acc", mode="max")
    callbacks = [
        EarlyStopping("val/acc", min_delta=2, patience=4, mode="max"),
        EarlyStopping("val/loss", patience=99),
        best,
    ]
    result = fit(small(name), graph(), max_epochs=50, callbacks=callbacks)
    assert len(result.history) == 5 and {"val/acc", "val/loss"} <= set(result.history)
    assert best.best_model_score >= result.history["val/acc"].max() - 1e-6
    assert type(result.method).load_from_checkpoint(best.best_model_path).schema == result.method.schema


class WithSGD(nl.DAEGC):
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.5)


class Scheduled(nl.GAT):
    def configure_optimizers(self):
        optimizer = super().configure_optimizers()
        return [optimizer], [torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)]


def test_a_users_optimiser_stands_in_both_phases():
    rates = Rates()
    fit(WithSGD(3, pretrain_epochs=2), graph(), max_epochs=5, callbacks=[rates])
    assert rates.seen == [0.5] * 5


def test_a_users_schedule_goes_on_after_a_resume():
    rates = Rates()
    fit(Scheduled(lr=0.8), graph(), max_epochs=2, out="run")
    fit(Scheduled(lr=0.8), graph(), max_epochs=4, ckpt_path="run", callbacks=[rates])
    assert rates.seen == pytest.approx([0.1, 0.05])  # Each is read just after that epoch's decay.


@pytest.mark.parametrize("name", ["seed", "batch_size", "state", "ranks"])
def test_a_reserved_name_is_refused(name):
    with pytest.raises(nl.InputError, match=f'"{name}", which is reserved'):
        type("Mine", (nl.GAT,), {"__annotations__": {name: int}, name: 3})


def test_a_plain_trainer_leaves_the_callers_generator_alone():
    method, data, before = small("GAT"), graph(), torch.get_rng_state()
    with quiet_lightning():
        plain_trainer(max_epochs=2).fit(method, datamodule=data)
    assert torch.equal(before, torch.get_rng_state())


def test_repr_shows_the_settings():
    assert repr(nl.DAEGC(num_clusters=7)) == "DAEGC(num_clusters=7)" and repr(nl.GAT(v2=True)) == "GAT(v2=True)"
    assert repr(nl.Files(pd.DataFrame(), label="kind")) == "Files(edges=<DataFrame>, label='kind')"
