"""Run by torchrun on three ranks, as if on two or three machines. Each pass must give what it gives alone."""

from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
import torch.distributed as dist

import nodelight as nl
from nodelight.graph.smoothing import with_self_loops
from nodelight.linalg import tensors
from nodelight.linalg.kmeans import kmeans
from nodelight.linalg.threads import usable_cores
from nodelight.methods.daegc.layer import ProximityAttention
from nodelight.nn.stack import Stack
from nodelight.parallel.ranks import ALONE, Ranks
from tests.devices.simulated_cuda import simulated_cuda
from tests.helpers import ACCELERATOR, close

GRAPH = nl.Planted(240, 4, num_features=12, homophily=0.9, signal=2).dataset.graph


def passes(device, ranks):
    adj, x = GRAPH.adj.to(device), GRAPH.x.to(device)
    torch.manual_seed(0)
    layers = Stack([ProximityAttention(12, 5), ProximityAttention(5, 3)]).to(device)
    with mock.patch("nodelight.linalg.kmeans.SAMPLE_SIZE", 100):
        centers = kmeans(x, 4, restarts=1, workers=ranks)[1]
    return {
        "sum": ranks.summed(lambda rows: x[rows].sum(0), tensors.slices(240, 50)),
        "k-means": centers,
        "layers": layers.layerwise(x, (with_self_loops(adj, 0.5).row_normalized(),), 32, workers=ranks),
    }


def check_the_passes(ranks, device):
    expected = passes(device, ALONE)
    with mock.patch.object(tensors, "BLOCK_ENTRIES", 600):
        found = passes(device, ranks)
    for name in expected:
        assert found[name].device.type == device, name
        close(found[name].to("cpu"), expected[name].to("cpu"), 1e-3)


def check_that_rows_are_shared_out(ranks):
    done = []

    def numbers(rows):
        done.extend(range(rows.start, rows.stop))
        return torch.arange(rows.start, rows.stop)

    whole = ranks.by_rows(numbers, tensors.slices(10, 2))
    assert whole.tolist() == list(range(10)) and ranks.gather(done) == [[0, 1], [2, 3, 4, 5], [6, 7, 8, 9]]
    whole += ranks.rank  # No other rank may see this.
    ranks.barrier()
    assert whole[0] == ranks.rank


def check_that_rank_zero_works_for_all(ranks):
    large = np.arange(2**18)
    result = ranks.run_on_rank_zero(lambda: (ranks.rank, torch.get_num_threads(), large + ranks.rank, GRAPH.adj))
    assert (
        result[:2] == (0, min(2, usable_cores())) and np.array_equal(result[2], large) and torch.get_num_threads() == 1
    )
    close(result[3], GRAPH.adj.to_dense())
    with pytest.raises(nl.InputError, match="dropout"):
        ranks.run_on_rank_zero(lambda: nl.GAT(dropout=2))


if __name__ == "__main__":
    dist.init_process_group("gloo")
    ranks = Ranks.join(node=dist.get_rank() // 2)
    assert ranks.leaders == (0, 0, 2)
    with torch.no_grad():
        check_the_passes(ranks, "cpu")
        with nullcontext() if ACCELERATOR == "cuda" else simulated_cuda():
            check_the_passes(ranks, "cuda")
    check_that_rows_are_shared_out(Ranks.join(node=dist.get_rank()))
    check_that_rows_are_shared_out(ranks)
    check_that_rank_zero_works_for_all(ranks)
    Path(f"passed-{ranks.rank}").touch()
    dist.destroy_process_group()
