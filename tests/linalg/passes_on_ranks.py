"""Run by torchrun on three ranks, as if on two or three machines. Each pass must give what it gives alone."""

from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
import torch.distributed as dist

import nodelight as nl
from nodelight.graph.features import take_rows, tfidf
from nodelight.graph.neighbours import nearest_neighbours
from nodelight.graph.partition import posterior
from nodelight.graph.proximity import proximity, proximity_on_edges
from nodelight.graph.smoothing import smoothed_features, with_self_loops
from nodelight.linalg import tensors
from nodelight.linalg.kmeans import kmeans
from nodelight.linalg.passes import by_rows, dealt, once
from nodelight.linalg.products import transposed
from nodelight.linalg.ranks import Ranks, together
from nodelight.linalg.svd import truncated_svd
from nodelight.methods.daegc.layer import ProximityAttention
from nodelight.nn.stack import Stack
from tests.devices.simulated_cuda import simulated_cuda
from tests.helpers import ACCELERATOR, close, random_sparse

GRAPH = nl.Planted(240, 4, num_features=12, homophily=0.9, signal=2).dataset.graph


def passes(device):
    adj, x, words = GRAPH.adj.to(device), GRAPH.x.to(device), random_sparse(0, 240, 30).to(device)
    torch.manual_seed(0)
    layers = Stack([ProximityAttention(12, 5), ProximityAttention(5, 3)]).to(device)
    walk = with_self_loops(adj, 0.5).row_normalized()
    return {
        "product": adj @ x,
        "walk": walk,
        "transpose": transposed(words),
        "proximity on edges": proximity_on_edges(walk, 3),
        "proximity": proximity(walk, 2),
        "tfidf": tfidf(words),
        "rows": take_rows(words, torch.arange(240, device=device).flip(0)),
        "dense SVD": truncated_svd(x, 3)[0],
        "sparse SVD": truncated_svd(words, 3)[1],
        "smoothing": smoothed_features(x, adj, 2, 3, 0),
        "k-means": kmeans(x, 4, restarts=1)[1],
        "posterior": posterior(x / 10, GRAPH.y.to(device) % 3),
        "exact neighbours": nearest_neighbours(x, 3, "exact"),
        "approximate neighbours": nearest_neighbours(x, 3, "approximate"),
        "layers": layers.layerwise(x, (walk,), 32),
    }


def check_the_passes(ranks, device):
    expected = passes(device)
    with mock.patch.object(tensors, "BLOCK_ENTRIES", 600), together(ranks):
        found = passes(device)
    for name in expected:
        assert found[name].device.type == device, name
        reference = expected[name].to("cpu")
        close(found[name].to("cpu"), reference.to_dense(), 1e-3)


def check_that_rows_are_shared_out(ranks):
    done = []

    def numbers(rows):
        done.extend(range(rows.start, rows.stop))
        return torch.arange(rows.start, rows.stop)

    whole = by_rows(numbers, tensors.slices(10, 2))
    assert whole.tolist() == list(range(10)) and ranks.gather(done) == [[0, 1], [2, 3, 4, 5], [6, 7, 8, 9]]
    whole += ranks.rank  # No other rank may see this.
    ranks.barrier()
    assert whole[0] == ranks.rank


def check_jobs(ranks):
    large = np.arange(2**18)
    results = dealt([lambda: {"by": ranks.rank, "array": large + ranks.rank, "graph": GRAPH.adj}] * 4)
    assert [result["by"] for result in results] == [0, 1, 2, 0]
    assert all(np.array_equal(result["array"], large + result["by"]) for result in results)
    close(results[2]["graph"], GRAPH.adj.to_dense())
    with pytest.raises(nl.InputError, match="dropout"):
        once(lambda: nl.GAT(dropout=2))


if __name__ == "__main__":
    dist.init_process_group("gloo")
    ranks = Ranks.join(node=dist.get_rank() // 2)
    assert ranks.leaders == (0, 0, 2)
    with torch.no_grad():
        check_the_passes(ranks, "cpu")
        with nullcontext() if ACCELERATOR == "cuda" else simulated_cuda():
            check_the_passes(ranks, "cuda")
    apart = Ranks.join(node=dist.get_rank())
    with together(apart):
        check_that_rows_are_shared_out(apart)
    with together(ranks):
        check_that_rows_are_shared_out(ranks)
        check_jobs(ranks)
    Path(f"passed-{ranks.rank}").touch()
    dist.destroy_process_group()
