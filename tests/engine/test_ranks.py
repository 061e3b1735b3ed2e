"""Ranks share a fit's passes, and stop when one of them is lost."""

import signal
from pathlib import Path

import lightning
import pandas as pd
import psutil
import pytest
import torch
from sklearn.metrics import normalized_mutual_info_score

import nodelight as nl
from tests.engine import shared_fits
from tests.helpers import ACCELERATOR, fit, predictions
from tests.processes import finish, script, torchrun, wait_for

GAT = "--model GAT --model.patience 100000 --data Planted --data.num_nodes 600 --data.known_share 0.8"
GAT += " --data.batch_size 16 --trainer.accelerator cpu --report false"


@pytest.mark.slow
@pytest.mark.skipif(ACCELERATOR == "cuda" and torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_two_ranks_find_what_one_does():
    torchrun(shared_fits.__file__, nodes=1, ranks=2)
    for name in shared_fits.FITS:
        (first, written), (second, written_too) = (torch.load(f"{name}-{rank}.pt") for rank in (0, 1))
        assert first == second == predictions(name)["cluster"].tolist() and min(written, written_too) > 20
        assert normalized_mutual_info_score(first, shared_fits.run(name).predictions["cluster"]) > 0.98
        assert (
            nl.load(name).predict(shared_fits.FITS[name]()[1], accelerator="cpu").predictions["cluster"].tolist()
            == first
        )


@pytest.mark.slow
@pytest.mark.parametrize("victim", [0, 1])
def test_a_lost_rank_stops_the_other_and_the_run_resumes_on_one(victim, cli):
    process = script("nodelight", f"fit {GAT} --trainer.devices 2 --trainer.max_epochs 100000 --out run")
    wait_for(Path("run/model.ckpt"), process)
    ranks = [psutil.Process(process.pid), *psutil.Process(process.pid).children()]
    ranks[victim].kill()
    printed = finish(process, status=1 if victim else -signal.SIGKILL)  # It waits for both to close their output.
    assert "Another rank has stopped" in printed and "Traceback" not in printed
    assert ("nodelight fit --ckpt_path" in printed) == bool(victim)
    epochs = torch.load("run/model.ckpt", weights_only=True)["epoch"] + 3
    cli(f"fit --ckpt_path run --trainer.accelerator cpu --trainer.max_epochs {epochs} --out run")
    assert pd.read_csv("run/history.csv")["epoch"].tolist() == list(range(epochs))


class StopLate(lightning.Callback):
    def on_train_batch_start(self, trainer, method, batch, batch_idx):
        if batch_idx == 19:
            signal.raise_signal(signal.SIGTERM)


@pytest.mark.slow
def test_a_run_that_stopped_late_in_an_epoch_resumes_on_more_ranks():
    """It has done 20 of its 30 steps. On two ranks that is 10 of 15."""
    graph = nl.Planted(600, batch_size=20)
    with pytest.raises(nl.TrainingError, match="Interrupted"):
        fit(nl.LSEnet(5), graph, out="run", max_epochs=3, callbacks=[StopLate()])
    finish(
        script(
            "nodelight", "fit --ckpt_path run --out run --trainer.accelerator cpu --trainer.devices 2 --report false"
        )
    )
    assert pd.read_csv("run/history.csv")["epoch"].tolist() == [0, 1, 2]
    assert torch.load("run/model.ckpt", weights_only=True)["global_step"] == 20 + 5 + 15 + 15
