"""Workers are spread over the GPUs. The count of GPUs is simulated, and the processes are real."""

import functools
import os
import time
from pathlib import Path

import pytest
import torch

from nodelight.experiments.study import Cell
from nodelight.experiments.workers import VISIBLE_GPUS, gpus_to_share, run_all


def cells(count=1, **trainer):
    flags = {f"trainer.{name}": value for name, value in trainer.items()}
    return [Cell("", "", {}, seed, str(seed), flags) for seed in range(count)]


@pytest.fixture(autouse=True)
def two_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.delenv(VISIBLE_GPUS, raising=False)


def test_the_gpus_are_those_that_the_user_left_visible(monkeypatch):
    assert gpus_to_share(cells()) == ["0", "1"]
    monkeypatch.setenv(VISIBLE_GPUS, "3, GPU-7f,-1")
    assert gpus_to_share(cells(accelerator="gpu", devices=1)) == ["3", "GPU-7f"]


@pytest.mark.parametrize("trainer", [{"accelerator": "cpu"}, {"devices": 2}, {"devices": [1]}])
def test_a_study_that_picks_its_devices_keeps_them_and_runs_in_this_process(trainer):
    assert gpus_to_share(cells(**trainer)) == []
    assert [pid for _, pid in run_all(lambda cell: os.getpid(), cells(2, **trainer), None)] == [os.getpid()] * 2


def visible_gpu(folder, cell):
    """Wait for the other run, so that the two are in different workers."""
    Path(folder, cell.repeat).touch()
    deadline = time.monotonic() + 300
    while len(list(Path(folder).iterdir())) < 2 and time.monotonic() < deadline:
        time.sleep(0.05)
    return {"gpu": os.environ[VISIBLE_GPUS]}


@pytest.mark.slow
def test_each_gpu_gets_a_worker(monkeypatch):
    monkeypatch.setenv(VISIBLE_GPUS, "4,6")
    Path("started").mkdir()
    outcomes = run_all(functools.partial(visible_gpu, "started"), cells(2), None)
    assert sorted(outcome["gpu"] for _, outcome in outcomes) == ["4", "6"] and os.environ[VISIBLE_GPUS] == "4,6"
