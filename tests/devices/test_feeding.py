"""Where a batched fit keeps its graph, and who cuts its batches."""

import threading

import lightning
import pytest
import torch

import nodelight as nl
from nodelight.nn.feeding import cut_ahead
from tests.devices.test_methods import assert_alike, graph, quick
from tests.helpers import TRAINED, fit

pytestmark = pytest.mark.usefixtures("cuda")


class Watching(lightning.Callback):
    def on_train_batch_start(self, trainer, method, batch, batch_idx):
        self.place, self.was_cut = batch.nodes.device.type, batch.cut is not None
        assert method.data_device.type == self.place


def watched_fit(method, **settings):
    watcher = Watching()
    result = fit(method, graph(batch_size=32, **settings), accelerator="cuda", max_epochs=3, callbacks=[watcher])
    return result, watcher


@pytest.mark.slow
@pytest.mark.parametrize("name", TRAINED)
def test_a_graph_on_the_device_and_one_on_the_host_give_the_same_answer(name):
    settings = {"networks": ["alike", "deep"]} if name == "AutoClassify" else {}
    (there, first), (here, second) = (
        watched_fit(quick(name, **settings), **where) for where in ({}, {"keep_on_device": False, "num_workers": 0})
    )
    assert (first.place, second.place) == ("cuda", "cpu") and first.was_cut and second.was_cut
    assert_alike(there, here)


def test_a_graph_that_does_not_fit_stays_on_the_host(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (2**16, 2**36))
    assert watched_fit(quick("DAEGC"), num_workers=0)[1].place == "cpu"
    assert watched_fit(quick("DAEGC"), keep_on_device=True)[1].place == "cuda"


def test_a_users_cut_is_given_the_graph_on_the_host():
    class WithNumPy(nl.DAEGC):
        def cut(self, nodes):
            assert nodes.numpy().size
            return super().cut(nodes)

    assert watched_fit(WithNumPy(3), num_workers=0)[1].place == "cpu"


def test_the_next_batch_of_an_inference_pass_is_cut_before_it_is_asked_for(cuda):
    was_cut = [threading.Event() for _ in range(3)]

    def cut(part):
        was_cut[part].set()
        return torch.tensor([part], device="cpu")

    for part, batch in enumerate(cut_ahead(cut, range(3), torch.device("cpu"), cuda)):
        assert batch.is_cuda and batch.item() == part and was_cut[min(part + 1, 2)].wait(60)
