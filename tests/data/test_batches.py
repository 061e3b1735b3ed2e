"""Batches are cut in a DataLoader, and do not depend on who cuts them."""

import os
import shutil
import sys
from types import SimpleNamespace

import pytest
import torch

import nodelight as nl
from nodelight.data.workers import workers_with_room
from nodelight.graph.sampling import draw_neighbour
from tests.helpers import fit


class Sampling(nl.Clustering):
    """Learns to tell a node's features from those of a drawn neighbour."""

    def build(self, sizes):
        self.layer = torch.nn.Linear(sizes.num_features, sizes.num_features)
        self.cutters, self.seen = set(), []

    def cut(self, nodes):
        return self.inputs.x[nodes], self.inputs.x[draw_neighbour(self.inputs.adj, nodes)], os.getpid()

    def losses(self, nodes):
        own, other, cutter = self.batch(nodes)
        self.cutters.add(cutter)
        self.seen.append(nodes)
        return {"error": (self.layer(own) - other).square().mean()}

    def embed(self):
        return self.layer(self.inputs.x)


def graph(**options):
    return nl.Planted(100, 2, num_features=4, batch_size=20, **options)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has workers")
def test_workers_cut_the_same_batches_and_resume_exactly():
    alone = fit(Sampling(2), graph(), max_epochs=4).method
    fit(Sampling(2), graph(num_workers=2), max_epochs=2, out="part")
    resumed = fit(Sampling(2), graph(num_workers=2), ckpt_path="part", max_epochs=4).method
    assert alone.cutters == {os.getpid()} and len(resumed.cutters - alone.cutters) == 2
    assert torch.equal(alone.layer.weight, resumed.layer.weight)


def test_an_epoch_may_be_a_fresh_sample_of_the_nodes():
    seen = fit(Sampling(2), graph(nodes_per_epoch=40), max_epochs=2).method.seen
    first, second = (set(torch.cat(steps).tolist()) for steps in (seen[:2], seen[2:]))
    assert [len(nodes) for nodes in seen] == [20] * 4 and len(first) == len(second) == 40 and first != second


def with_shared_memory(monkeypatch, free):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(total=free, used=0, free=free))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has workers")
def test_the_room_for_workers_follows_all_the_memory_that_a_batch_sends(monkeypatch):
    with_shared_memory(monkeypatch, 64 * 2**20)
    mebibyte = torch.zeros(2**18)
    # Half of the 64 MiB, at three batches a worker. A slice sends its whole tensor, and only once.
    assert workers_with_room((mebibyte[:1], {"again": mebibyte[1:2]}), local_ranks=1) == 10
    assert workers_with_room([SimpleNamespace(x=mebibyte)], local_ranks=2) == 5
    assert workers_with_room(torch.zeros(2**22), local_ranks=1) == 0


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has workers")
@pytest.mark.parametrize(("free", "workers"), [(10_000, 0), (50_000, 1)])
def test_there_are_no_more_workers_than_shared_memory_has_room_for(free, workers, monkeypatch, capsys):
    with_shared_memory(monkeypatch, free)
    cutters = fit(Sampling(2), graph(num_workers=3), max_epochs=1).method.cutters
    assert len(cutters - {os.getpid()}) == workers and "--shm-size" in capsys.readouterr().out


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has workers")
def test_shared_memory_that_fills_up_later_is_an_error_and_not_a_wait(monkeypatch):
    def full(*_):
        raise RuntimeError("unable to allocate shared memory(shm) for file: No space left on device (28)")

    monkeypatch.setattr(torch.UntypedStorage, "share_memory_", full)
    with pytest.raises(nl.TrainingError, match="--shm-size"):
        fit(Sampling(2), graph(num_workers=1), max_epochs=1)
