"""Run folders of format 2 open whole, and keep their answers."""

import contextlib
import functools
import io
import itertools
import shutil
from pathlib import Path

import networkx
import numpy as np
import pandas as pd
import pytest
import torch

import nodelight as nl
from nodelight.methods.entropy import lsenet
from tests.helpers import predictions
from tests.stored.helpers import assert_same_answers, digest

STORED = Path(__file__).parent / "format-2"
RUNS = sorted(path.name for path in (STORED / "runs").iterdir())
STOPPED = [name for name in RUNS if name.startswith("stopped-")]
FINISHED = [name for name in RUNS if name not in STOPPED]
GROWN = dict.fromkeys(["AutoClassify", "AutoCluster", "DAEGC", "DAEGCX2", "GAT"], "grown") | {
    "AutoRegress": "amounts-grown",
    "trees-AutoClassify": "larger-grown",
}


@pytest.fixture
def run(name):
    """A copy of the run, beside the graphs and the earlier run that it names."""
    shutil.copytree(STORED / "graphs", "graphs")
    shutil.copytree(STORED / "runs/AutoCluster", "runs/AutoCluster")
    return shutil.copytree(STORED / "runs" / name, Path("old"))


def assert_as_expected(new, name):
    """Both tables go through CSV, so that their cells have the same types."""
    written = pd.read_csv(io.StringIO(new.to_csv(index=False)))
    assert_same_answers(written, pd.read_csv(STORED / "expected" / f"{name}.csv"))


def with_some_numbering(name, check, monkeypatch):
    """Call ``check(out)``. LSEnet must pass it under one of the numberings of its three starting clusters.

    Several restarts of k-means find those clusters, each under its own numbers, and rounding decides which one wins. So
    the release itself gives other answers on other processors.
    """
    kmeans, orders = lsenet.kmeans, list(itertools.permutations(range(3))) if "LSEnet" in name else [(0, 1, 2)]

    def renumbered(order, points, count, *args, **options):
        clusters, centers = kmeans(points, count, *args, **options)
        return torch.tensor(order)[clusters] if count == 3 else clusters, centers

    for attempt, order in enumerate(orders):
        monkeypatch.setattr(lsenet, "kmeans", functools.partial(renumbered, order))
        with contextlib.suppress(*[AssertionError] * (order != orders[-1])):
            return check(f"attempt-{attempt}")


def test_the_files_are_as_the_release_wrote_them():
    assert digest(STORED) == "f40be654e91e4b5c2cf4275c458e21abd1e3c21ce78b02adcc9baac55c2f3c2b"


@pytest.mark.slow
@pytest.mark.parametrize("name", FINISHED)
def test_a_finished_run_opens_and_predicts_what_it_did(run):
    loaded = nl.load(run)
    assert_same_answers(loaded.predictions, predictions(run))
    assert loaded.history.equals(pd.read_csv(run / "history.csv")) and loaded.metrics["time/fit_seconds"] > 0
    again = loaded.test(accelerator="cpu", report=False)
    assert_same_answers(again.predictions, predictions(run))
    # Two kinds of node have no common neighbours, so these indices scored chance there, and others took their place.
    indices = ("adamic_adar/", "resource_allocation/", "common_neighbours/")
    replaced = tuple(index for index in indices if "item_to_item/auc" in again.metrics)
    assert all(loaded.metrics[f"{index}auc"] == 0.5 for index in replaced)
    for key, score in loaded.metrics.items():
        if not key.startswith(("time/", "memory/", "probe/", *replaced)):
            assert again.metrics[key] == pytest.approx(score, abs=1e-3), key
    if loaded.embeddings is not None:
        np.testing.assert_allclose(again.embeddings, loaded.embeddings, atol=1e-3)


@pytest.mark.parametrize("name", GROWN)
def test_it_predicts_a_grown_graph_as_it_did(run, name, cli):
    cli(f"predict --ckpt_path {run} --data.path graphs/{GROWN[name]} --out new")
    assert_as_expected(predictions("new"), f"{name}-grown")


@pytest.mark.slow
@pytest.mark.parametrize("name", STOPPED)
def test_a_stopped_run_predicts_and_resumes(run, name, cli, monkeypatch):
    cli(f"predict --ckpt_path {run} --out now")
    assert_as_expected(predictions("now"), name)
    before = pd.DataFrame(torch.load(run / "model.ckpt", weights_only=True)["state_dict"]["_extra_state"]["history"])

    def resume(out):
        cli(f"fit --ckpt_path {run} --trainer.accelerator cpu --out {out}")
        after = pd.read_csv(f"{out}/history.csv")
        assert after["epoch"].tolist() == list(range(len(after)))
        pd.testing.assert_frame_equal(after[before.columns].head(len(before)), before, check_dtype=False)
        assert_as_expected(predictions(out), f"{name}-resumed")

    with_some_numbering(name, resume, monkeypatch)


@pytest.mark.parametrize("name", [name for name in RUNS if name.startswith("early-")])
def test_a_run_that_stopped_early_stays_stopped(run, cli):
    cli(f"fit --ckpt_path {run} --trainer.accelerator cpu --out resumed")
    assert len(pd.read_csv("resumed/history.csv")) == len(pd.read_csv(run / "history.csv")) < 500
    assert_same_answers(predictions("resumed"), predictions(run))


@pytest.mark.parametrize("name", [name for name in FINISHED if name.endswith("AutoLink")])
def test_it_suggests_the_same_links(run, name):
    assert_as_expected(nl.load(run).links(10), f"{name}-links")


@pytest.mark.parametrize("name", ["DAEGC", "columns-GAT", "log-AutoCluster", "two-kinds-AutoCluster", "typed-HANEP"])
def test_similar_links_and_export_work(run, cli):
    loaded = nl.load(run)
    cli(f"export {run}")
    assert len(networkx.read_graphml(run / "graph.graphml")) == len(loaded.predictions)
    for command in (f"similar {run} {loaded.directory.keys[0]}", f"links {run}"):
        assert len(pd.read_csv(io.StringIO(cli(f"{command} -n 3")))) == 3


@pytest.mark.slow
@pytest.mark.parametrize("name", FINISHED)
def test_its_config_fits_the_same_graph_again(run, name, cli, monkeypatch):
    def fit_again(out):
        cli(f"fit --config {run}/config.yaml --out {out}")
        old, new = nl.load(run), nl.load(out)
        assert new.predictions["id"].tolist() == old.predictions["id"].tolist()
        torch.testing.assert_close(new.adj.to_dense(), old.adj.to_dense())
        if not old.info["method"].startswith("Auto"):  # A default method's config asks for today's algorithm.
            assert_same_answers(new.predictions, old.predictions)

    with_some_numbering(name, fit_again, monkeypatch)


@pytest.mark.parametrize("name", ["AutoClassify", "AutoCluster", "DAEGC", "GAT", "WVRN"])
def test_its_answers_are_explained(run):
    assert nl.load(run).explain("n01")["reason"][0].startswith("its neighbours: 6 of 6 with the ")
