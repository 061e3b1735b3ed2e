import os
import threading
import weakref

import numpy as np
import pandas as pd
import pytest
import torch
from threadpoolctl import threadpool_info

import nodelight as nl
from nodelight.estimators.links import training
from nodelight.graph import host_network, leiden
from nodelight.linalg import scipy_rows, tensors, threads
from nodelight.linalg.threads import library_threads, map_in_threads, run_jobs, thread_count, thread_pool
from tests.helpers import fit


def test_an_idle_thread_helps_with_a_jobs_own_map():
    meeting = threading.Barrier(2, timeout=60)
    with library_threads(2):
        found = run_jobs(lambda: run_jobs(meeting.wait, meeting.wait), lambda: "quick")
    assert sorted(found[0]) == [0, 1] and found[1] == "quick"


@pytest.mark.parametrize("count", [1, 2, 5])
def test_maps_within_maps_keep_their_order(count):
    def products(first):
        return list(map_in_threads(lambda second: first * second, range(30)))

    with library_threads(count):
        assert list(map_in_threads(products, range(30))) == np.outer(range(30), range(30)).tolist()


def test_a_map_runs_only_a_few_jobs_ahead():
    started = []
    with library_threads(2):
        results = map_in_threads(started.append, range(1000))
        next(results)
        results.close()
        assert 0 < len(started) <= 2 * threads.JOBS_AHEAD and torch.get_num_threads() == 2


def test_an_error_in_an_inner_job_reaches_the_caller():
    with library_threads(2), pytest.raises(ZeroDivisionError):
        run_jobs(lambda: run_jobs(lambda: 1, lambda: 1 / 0), lambda: 2)


def test_no_library_starts_threads_of_its_own_in_a_job():
    def most():
        return max(library["num_threads"] for library in threadpool_info())

    with library_threads(2), thread_pool():
        assert [most(), *run_jobs(most, most)] == [1, 1, 1] and thread_count() == 2


def test_a_run_keeps_to_the_usable_cores_unless_a_number_is_asked_for(monkeypatch):
    seen = []

    class Counting(nl.SolverMethod):
        def infer(self):
            seen.append(torch.get_num_threads())
            return nl.Prediction(embedding=self.inputs.adj.row_sums()[:, None])

    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0}, raising=False)
    with library_threads(3):
        monkeypatch.setenv("OMP_NUM_THREADS", "3")
        fit(Counting(), nl.Planted(20, 2))
        monkeypatch.delenv("OMP_NUM_THREADS")
        fit(Counting(), nl.Planted(20, 2))
        assert seen == [3, 1] and torch.get_num_threads() == 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "homophily"),
    [("AutoCluster", 0.8), ("AutoCluster", 0.35), ("AutoClassify", 0.6), ("AutoRegress", 0.6), ("AutoLink", 0.8)],
)
def test_the_number_of_threads_changes_no_answer(name, homophily, monkeypatch):
    """The limits are lowered so that this graph is worked on as a large one is."""
    monkeypatch.setattr(host_network, "MIN_ENTRIES_PER_THREAD", 500)
    monkeypatch.setattr(host_network, "LARGE", 3000)
    monkeypatch.setattr(leiden, "NODES_PER_JOB", 100)
    monkeypatch.setattr(tensors, "BLOCK_ENTRIES", 4000)
    monkeypatch.setattr(scipy_rows, "BLOCK_ENTRIES", 20_000)
    monkeypatch.setattr(training, "BLOCK_PAIRS", 4000)
    graph, results = nl.Planted(600, 4, num_features=16, homophily=homophily, signal=1), []
    for count in (1, 3):
        with library_threads(count):
            results.append(fit(getattr(nl, name)(**({"networks": []} if name == "AutoClassify" else {})), graph))
    pd.testing.assert_frame_equal(results[0].predictions, results[1].predictions, check_exact=True)
    np.testing.assert_array_equal(results[0].embeddings, results[1].embeddings)
    assert name != "AutoCluster" or results[0].metrics["cluster/nmi"] > 0.9


def test_a_finished_map_keeps_nothing_alive_while_the_other_threads_are_busy():
    checked = threading.Event()

    def add_up():
        values = np.ones(10)
        list(map_in_threads(values.take, range(5)))
        alive, values = weakref.ref(values), None
        is_freed = alive() is None
        checked.set()
        return is_freed

    with library_threads(2):
        assert run_jobs(lambda: checked.wait(60), add_up) == [True, True]
