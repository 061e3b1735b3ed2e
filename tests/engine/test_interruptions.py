"""Ctrl-C and SIGTERM at every stage: nothing of the user's is lost, and nothing of ours blocks a retry."""

import os
import signal
from pathlib import Path

import pandas as pd
import pytest

import nodelight as nl
from nodelight.cli import main
from nodelight.runs.folder import RunFolder
from tests.helpers import fit, predictions

FIT = "fit --model GAT --trainer.max_epochs 6 --out results"
STAGES = {
    "reading": "nodelight.Files.read",
    "preparing": "nodelight.GAT.prepare",
    "training": "nodelight.GAT.losses",
    "predicting": "nodelight.GAT.infer",
    "writing": "pandas.DataFrame.to_parquet",
}


def interrupt(monkeypatch, stage, signum, before=lambda: None):
    """Send this process the signal the first time that the stage is reached."""
    module, owner, name = STAGES[stage].split(".")
    owner = getattr(__import__(module), owner)
    original, sent = getattr(owner, name), []

    def interrupted(*args, **options):
        if not sent:
            sent.append(before())
            os.kill(os.getpid(), signum)
        return original(*args, **options)

    monkeypatch.setattr(owner, name, interrupted)


def leave_notes():
    Path("results/another-run").mkdir(parents=True)
    for name in ("note.txt", "another-run/model.ckpt"):
        Path("results", name).write_text("mine")


@pytest.mark.slow
@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("stage", STAGES)
def test_a_users_files_survive_and_the_same_command_then_finishes(stage, signum, cli, cliques, monkeypatch, capsys):
    handlers = [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)]
    interrupt(monkeypatch, stage, signum, leave_notes)
    assert main(f"{FIT} {cliques} --report false".split()) == 128 + signum
    assert "Interrupted" in capsys.readouterr().err
    assert handlers == [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)]
    for name in ("note.txt", "another-run/model.ckpt"):
        assert Path("results", name).read_text() == "mine"
        Path("results", name).unlink()
    Path("results/another-run").rmdir()
    assert Path("results/model.ckpt").exists() == (stage not in ("reading", "preparing"))
    cli(f"{FIT} {cliques}")
    cli(f"{FIT} {cliques} --out whole")
    assert predictions("results").equals(predictions("whole"))
    assert pd.read_csv("results/history.csv")["epoch"].tolist() == list(range(6))


@pytest.mark.parametrize("flags", ["", "--trainer.logger true", "--wandb tests"])
def test_a_run_with_no_checkpoint_leaves_nothing(flags, cliques, monkeypatch):
    interrupt(monkeypatch, "preparing", signal.SIGTERM)
    assert main(f"{FIT} {cliques} {flags}".split()) == 143
    assert list(Path("results").rglob("*")) == [] and not Path("results").exists()


def test_an_interrupted_predict_leaves_nothing(cli, cliques, monkeypatch):
    cli(f"{FIT} {cliques}")
    interrupt(monkeypatch, "writing", signal.SIGINT)
    assert main("predict --ckpt_path results --out new".split()) == 130 and not Path("new").exists()


def test_in_python_ctrl_c_is_a_keyboard_interrupt(monkeypatch):
    interrupt(monkeypatch, "preparing", signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        fit(nl.GAT(), nl.Planted(60))


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGTERM])
def test_a_solver_whose_step_is_its_whole_fit_stops_at_once(signum):
    reached = []

    class Slow(nl.SolverMethod):
        def sweep(self):
            os.kill(os.getpid(), signum)
            reached.append("the end of the step")
            return {}

        def infer(self):
            raise AssertionError

    with pytest.raises(KeyboardInterrupt if signum == signal.SIGINT else nl.TrainingError):
        fit(Slow(), nl.Planted(60), out="run")
    assert not reached and not Path("run").exists()


def test_other_settings_never_take_over_an_unfinished_run(cli, cliques, monkeypatch, refused, capsys):
    interrupt(monkeypatch, "training", signal.SIGTERM)
    assert main(f"{FIT} {cliques}".split()) == 143 and "--ckpt_path" in capsys.readouterr().err
    assert "--ckpt_path results --out results" in refused(f"{FIT} {cliques} --model.lr 0.3")
    cli("fit --ckpt_path results --out results --trainer.max_epochs 9")
    assert len(pd.read_csv("results/history.csv")) == 9
    assert "already holds files" in refused("fit --ckpt_path results --out results")


def test_a_folder_that_another_run_is_writing_to_is_refused(cliques, refused):
    other = RunFolder.claim(Path("results"))
    assert "Another run is writing" in refused(f"{FIT} {cliques}")
    other.release()


def test_a_failing_report_does_not_lose_the_answers(monkeypatch):
    monkeypatch.setattr("nodelight.report.page.Report.html", lambda self: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        fit(nl.WVRN(), nl.Planted(60), out="run", report=True)
    assert len(nl.load("run").predictions) == 60
