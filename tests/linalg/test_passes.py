import threading
from pathlib import Path

import pytest
import torch

import nodelight as nl
from nodelight.graph.neighbours import nearest_neighbours
from nodelight.graph.smoothing import smoothed_features
from nodelight.linalg import tensors
from nodelight.linalg.passes import by_rows, summed
from nodelight.linalg.tensors import slices
from nodelight.linalg.threads import library_threads, run_jobs
from tests.processes import torchrun


def test_blocks_are_laid_end_to_end_or_added_up():
    lengths, offsets = torch.tensor([2, 0, 1, 3]), torch.tensor([0, 2, 2, 3, 6])
    repeated = by_rows(lambda rows: torch.arange(4)[rows].repeat_interleave(lengths[rows]), slices(4, 3), offsets)
    assert repeated.tolist() == [0, 0, 2, 3, 3, 3]
    assert summed(lambda rows: lengths[rows].sum(), slices(4, 3)) == 6


def test_any_number_of_threads_gives_the_same_answer(monkeypatch):
    monkeypatch.setattr(tensors, "BLOCK_ENTRIES", 600)
    graph = nl.Planted(240, 4, num_features=12).dataset.graph

    def passes():
        return smoothed_features(graph.x, graph.adj, 2, 3, 0), nearest_neighbours(graph.x, 3).to_dense()

    alone = passes()
    with library_threads(3):
        assert all(map(torch.equal, passes(), alone)) and torch.get_num_threads() == 3


def test_jobs_run_at_once_with_one_torch_thread_each():
    meeting = threading.Barrier(2, timeout=60)

    def job():
        meeting.wait()
        return torch.get_num_threads(), torch.is_grad_enabled()

    with library_threads(2), torch.no_grad():
        assert run_jobs(job, job) == [(1, False)] * 2


@pytest.mark.slow
def test_three_ranks_on_two_machines_share_every_pass():
    torchrun(Path(__file__).with_name("passes_on_ranks.py"), nodes=1, ranks=3)
    assert len(list(Path().glob("passed-*"))) == 3
