"""Under SLURM, which is played here by its environment variables and a script called scontrol."""

import os
import shutil
import signal
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
import wandb
from lightning.pytorch.utilities import rank_zero_only

import nodelight as nl
from nodelight.cli import main
from nodelight.data.workers import default_workers
from nodelight.runs.folder import RunFolder
from nodelight.training.trainer import make_trainer
from tests.engine.test_interruptions import STAGES, interrupt
from tests.helpers import ROOT, predictions
from tests.processes import finish, free_port, start, wait_for

FIT = "fit --model GAT --data Planted --data.num_nodes 90 --trainer.max_epochs 8 --report false"


def in_a_job(monkeypatch, task=0, tasks=1):
    job = {"JOB_ID": 4321, "JOB_NAME": "fit", "NTASKS": tasks, "PROCID": task, "LOCALID": task, "NODEID": 0}
    for name, value in job.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    monkeypatch.setattr(rank_zero_only, "rank", task)  # Lightning reads this from SLURM_PROCID as it is imported.


def install_scontrol(monkeypatch):
    Path("scontrol").write_text('#!/bin/sh\necho "$@" >> asked')
    Path("scontrol").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}{os.pathsep}{os.environ['PATH']}")


def test_another_jobs_checkpoint_is_never_loaded(cli, monkeypatch):
    cli(f"{FIT} --seed_everything 9 --out other")
    cli(f"{FIT} --out expected")
    shutil.copy("other/model.ckpt", "hpc_ckpt_1.ckpt")
    in_a_job(monkeypatch)
    cli(f"{FIT} --out fitted")
    cli("test --ckpt_path expected --out tested")
    assert predictions("fitted").equals(predictions("expected")) and predictions("tested").equals(
        predictions("expected")
    )


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGUSR1")
@pytest.mark.parametrize("out", ["--out job", ""])
def test_a_requeued_job_resumes(out, cli, monkeypatch):
    cli(f"{FIT} --out whole")
    in_a_job(monkeypatch)
    install_scontrol(monkeypatch)
    losses, epochs = nl.GAT.losses, []

    def warned_in_epoch_3(method, nodes):
        epochs.append(method.current_epoch)
        if len(epochs) == 4:
            os.kill(os.getpid(), signal.SIGUSR1)
        return losses(method, nodes)

    monkeypatch.setattr(nl.GAT, "losses", warned_in_epoch_3)
    assert main(f"{FIT} {out}".split()) == 128 + signal.SIGUSR1 and Path("asked").read_text() == "requeue 4321\n"
    cli(f"{FIT} {out}")
    (folder,) = [Path("job")] if out else Path("runs").iterdir()
    assert epochs == pd.read_csv(folder / "history.csv")["epoch"].tolist() == list(range(8))
    assert predictions(folder).equals(predictions("whole")) and not list(Path().glob("hpc_ckpt*"))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGUSR1")
@pytest.mark.parametrize("stage", STAGES)
def test_the_warning_requeues_the_job_at_any_stage(stage, cli, cliques, monkeypatch):
    line = f"fit --model GAT {cliques} --trainer.max_epochs 6 --report false"
    cli(f"{line} --out whole")
    in_a_job(monkeypatch)
    install_scontrol(monkeypatch)
    interrupt(monkeypatch, stage, signal.SIGUSR1)
    assert main(f"{line} --out job".split()) == 128 + signal.SIGUSR1 and Path("asked").read_text() == "requeue 4321\n"
    assert Path("job/model.ckpt").exists() == (stage not in ("reading", "preparing"))
    assert signal.getsignal(signal.SIGUSR1) == signal.SIG_DFL
    cli(f"{line} --out job")
    assert predictions("job").equals(predictions("whole"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGUSR1")
def test_a_job_that_has_written_its_answer_is_not_requeued(monkeypatch):
    in_a_job(monkeypatch)
    install_scontrol(monkeypatch)
    monkeypatch.setattr(RunFolder, "release", lambda *_: os.kill(os.getpid(), signal.SIGUSR1))
    main(f"{FIT} --out job".split())
    assert len(predictions("job")) == 90 and not Path("asked").exists()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGUSR1")
def test_a_job_that_is_requeued_before_its_first_checkpoint_keeps_its_wandb_run(cli, monkeypatch):
    in_a_job(monkeypatch)
    install_scontrol(monkeypatch)
    ids = []
    interrupt(monkeypatch, "preparing", signal.SIGUSR1, lambda: ids.append(wandb.run.id))
    assert main(f"{FIT} --wandb tests --out job".split()) == 128 + signal.SIGUSR1
    cli(f"{FIT} --wandb tests --out job")
    assert [path.stem for path in Path("job").rglob("*.wandb")] == [f"run-{ids[0]}"]


def test_independent_tasks_each_write_their_folder(cli, monkeypatch):
    for task in range(3):
        in_a_job(monkeypatch, task, tasks=3)
        assert "Wrote" in cli(f"{FIT} --seed_everything {task}")
        assert rank_zero_only.rank == task
    assert sorted(nl.load(folder).info["seed"] for folder in Path("runs").iterdir()) == [0, 1, 2]


SRUN = """#!/bin/bash
shift
for task in 0 1; do
    SLURM_PROCID=$task SLURM_NODEID=$task SLURM_LOCALID=0 "$@" &
    echo $! >> tasks
done
wait %1 && wait %2
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="SLURM runs on Linux")
def test_the_example_script_requeues_and_resumes_on_two_machines():
    for name, text in ("srun", SRUN), ("scontrol", '#!/bin/sh\necho "$@" > asked'):
        Path(name).write_text(text)
        Path(name).chmod(0o755)
    job = {"JOB_ID": "4321", "JOB_NAME": "fit", "NTASKS": "2", "NNODES": "2", "NTASKS_PER_NODE": "1"}
    env = {f"SLURM_{name}": value for name, value in job.items()} | {"MASTER_ADDR": "127.0.0.1"}
    env["PATH"] = os.pathsep.join([str(Path.cwd()), str(Path(sys.executable).parent), os.environ["PATH"]])
    line = f"{FIT} --model.patience 1000 --trainer.max_epochs 200 --data.batch_size 32 --trainer.accelerator cpu"
    command = "bash", ROOT / "examples/slurm.sbatch", *line.split()[1:]
    first = start(*command, MASTER_PORT=str(free_port()), **env)
    wait_for(Path("runs/job-4321/model.ckpt"), first)
    for task in Path("tasks").read_text().split():
        os.kill(int(task), signal.SIGUSR1)
    finish(first, status=128 + signal.SIGUSR1)
    assert Path("asked").read_text() == "requeue 4321\n"
    assert "goes on from its checkpoint" in finish(start(*command, MASTER_PORT=str(free_port()), **env))
    assert pd.read_csv("runs/job-4321/history.csv")["epoch"].tolist() == list(range(200))


@pytest.mark.parametrize(
    ("visible", "given", "expected"),
    [(5, {"CPUS_PER_TASK": 5}, 5), (64, {"CPUS_PER_TASK": 5}, 5), (3, {}, 3), (64, {"CPUS_ON_NODE": 12}, 3)],
)
def test_a_task_uses_the_cores_that_it_was_given(visible, given, expected, monkeypatch):
    in_a_job(monkeypatch, tasks=4)
    for name, value in (given | {"NTASKS_PER_NODE": 4}).items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    threads = []
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(visible), raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(torch, "set_num_threads", threads.append)
    trainer = make_trainer({"accelerator": "cpu", "devices": 4}, [])
    trainer.strategy.launcher.launch(lambda: None)
    assert threads == [expected] and default_workers(trainer) == expected - 1
