"""Choosing a GPU, and starting ranks on several."""

import os
import subprocess
import sys

import psutil
import pytest
import torch

import nodelight as nl
from nodelight.training import distributed
from nodelight.training.trainer import make_trainer
from tests.devices import two_gpus
from tests.devices.simulated_cuda import driver, simulated_cuda
from tests.helpers import fit
from tests.processes import finish, start

TOO_OLD = "The NVIDIA driver on your system is too old (found version 11040)."


def test_auto_passes_over_a_gpu_whose_driver_is_too_old(cuda, capsys):
    driver.fault = TOO_OLD
    assert fit(nl.GAT(), nl.Planted(60), accelerator="auto", max_epochs=1).info["device"] == "cpu"
    assert TOO_OLD in capsys.readouterr().out
    with pytest.raises(nl.InputError, match="too old"):
        fit(nl.GAT(), nl.Planted(60), accelerator="cuda", max_epochs=1)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_process_that_will_fork_its_ranks_checks_the_gpu_without_using_it():
    options = {"accelerator": "cuda", "devices": 2, "strategy": "ddp_notebook"}
    with simulated_cuda(count=2):
        assert make_trainer(options, []).strategy.launcher.is_interactive_compatible
        assert not torch.cuda.is_initialized()
        driver.fault = TOO_OLD
        with pytest.raises(nl.InputError, match="too old"):
            make_trainer(options, [])


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_notebook_that_has_used_its_gpu_starts_fresh_processes(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(os, "fork", lambda: pytest.fail("a fork could not use CUDA"))
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    options = {"accelerator": "cpu", "devices": 2, "strategy": "ddp_notebook", "max_epochs": 2}
    assert len(fit(nl.GAT(), nl.Planted(60, batch_size=16), out="run", **options).history) == 2


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_every_trained_method_fits_and_resumes_on_two_gpus_of_one_notebook():
    finish(start(sys.executable, two_gpus.__file__))
    for name in two_gpus.ON_RANKS:
        first, second = (torch.load(f"{name}-{rank}.pt") for rank in (0, 1))
        torch.testing.assert_close(first, second, rtol=0, atol=0)
        assert nl.load(f"{name}-resumed").history["epoch"].tolist() == [0, 1, 2]


@pytest.mark.slow
def test_a_rank_watches_its_launcher_even_if_that_is_not_its_parent(monkeypatch):
    launcher = subprocess.Popen([sys.executable, "-S", "-c", "input()"], stdin=subprocess.PIPE)
    events = []

    def end_the_launcher(seconds):
        events.append("waited")
        launcher.kill()
        while psutil.Process(launcher.pid).status() != psutil.STATUS_ZOMBIE and sys.platform != "win32":
            pass

    monkeypatch.setattr(distributed.time, "sleep", end_the_launcher)
    monkeypatch.setattr(os, "_exit", events.append)
    distributed._end_with(launcher.pid)
    monkeypatch.undo()
    launcher.communicate()
    assert events == ["waited", 1]
