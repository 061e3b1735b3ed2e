"""What only real processes can show. Each costs seconds of importing, so each checks several things."""

import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import nodelight as nl
from tests.engine import ranks
from tests.helpers import fit, predictions, wandb_history
from tests.processes import finish, script, torchrun, wait_for

DAEGC = "fit --model DAEGC --model.num_clusters 2 --model.pretrain_epochs 2"
DAEGC += " --model.tolerance 0 --trainer.accelerator cpu --report false"
WORKERS = "--model GAT --data.batch_size 8 --data.num_workers 1"


@pytest.mark.slow
def test_both_scripts_agree_whatever_the_hash_seed(cliques):
    for name, hash_seed in ("nodelight", "1"), ("lightning", "2"):
        finish(script(name, f"{DAEGC} {cliques} --trainer.max_epochs 5 --out {name}", PYTHONHASHSEED=hash_seed))
    for file in ("predictions.csv", "embeddings.npy"):
        assert Path("nodelight", file).read_bytes() == Path("lightning", file).read_bytes()


@pytest.mark.slow
def test_devices_2_is_all_that_it_takes(cliques):
    printed = finish(script("nodelight", f"{DAEGC} {cliques} --trainer.max_epochs 5 --trainer.devices 2 --wandb tests"))
    (folder,) = Path("runs").iterdir()
    assert printed.count("gains little") == 1 and len(predictions(folder)) == 12
    assert len(wandb_history(".", "train/loss")) == 5


@pytest.mark.slow
def test_every_trained_method_on_two_torchrun_nodes():
    torchrun(ranks.__file__, nodes=2, ranks=1)
    for name in ranks.TRAINED:
        first, second = (torch.load(f"{name}-{rank}.pt") for rank in (0, 1))
        torch.testing.assert_close(first, second, rtol=0, atol=0)
        if not issubclass(getattr(nl, name), nl.Embedding | nl.ComplEx):  # those always train in batches
            alone = fit(ranks.method(name), ranks.graph(), max_epochs=5)
            torch.testing.assert_close(first["whole"], dict(alone.method.named_parameters()), rtol=0, atol=1e-6)
        tested = nl.load(f"{name}-whole").test(accelerator="cpu")
        assert nl.load(f"{name}-tested").metrics == tested.metrics
        assert predictions(f"{name}-tested").equals(tested.predictions)
        assert len(wandb_history(f"{name}-batched", "train/loss")) == 5
    assert "uses one device" in Path("notes-0.txt").read_text() and len(predictions("untrained")) == 70


@pytest.mark.slow
@pytest.mark.parametrize(
    ("signum", "batches"),
    [(signal.SIGTERM, ""), (signal.SIGINT, WORKERS), (signal.SIGTERM, WORKERS), (signal.SIGKILL, "")],
)
def test_a_stopped_fit_resumes_exactly(signum, batches, cli):
    line = f"{DAEGC} --model.hidden_channels 8 --data Planted --data.num_nodes 400 {batches}"
    process = script("nodelight", f"{line} --trainer.max_epochs 100000 --out stopped")
    wait_for(Path("stopped/model.ckpt"), process)
    os.killpg(process.pid, signum)  # A terminal or a scheduler signals the loader's workers too.
    printed = finish(process, status=-signum if signum == signal.SIGKILL else 128 + signum)
    assert "Traceback" not in printed and ("--ckpt_path" in printed) == (signum != signal.SIGKILL)
    epochs = torch.load("stopped/model.ckpt", weights_only=True)["epoch"] + 3
    cli(f"fit --ckpt_path stopped --trainer.accelerator cpu --trainer.max_epochs {epochs} --out resumed")
    cli(f"{line} --trainer.max_epochs {epochs} --out whole")
    assert pd.read_csv("resumed/history.csv")["epoch"].tolist() == list(range(epochs))
    np.testing.assert_array_equal(np.load("resumed/embeddings.npy"), np.load("whole/embeddings.npy"))


def test_a_full_disk_leaves_the_last_checkpoint_whole(monkeypatch):
    save, saved = torch.save, []

    def fill_up(checkpoint, file):
        if saved:
            file.write(b"half")
            raise OSError(28, "No space left on device")
        saved.append(save(checkpoint, file))

    monkeypatch.setattr(torch, "save", fill_up)
    with pytest.raises(nl.TrainingError, match="No space left"):
        fit(nl.DAEGC(2), nl.Planted(50), out="run", max_epochs=4)
    assert torch.load("run/model.ckpt", weights_only=True)["epoch"] == 0
    assert sorted(path.name for path in Path("run").iterdir()) == ["config.yaml", "model.ckpt"]
