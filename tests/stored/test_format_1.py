"""Run folders of format 1 open whole, and keep their answers."""

import io
import shutil
from pathlib import Path

import networkx
import numpy as np
import pandas as pd
import pytest
import torch

import nodelight as nl
from tests.helpers import predictions
from tests.stored.helpers import assert_same_answers, digest

STORED = Path(__file__).parent / "format-1"
RUNS = sorted(path.name for path in (STORED / "runs").iterdir())
STOPPED = [name for name in RUNS if name.startswith("stopped-")]
FINISHED = [name for name in RUNS if name not in STOPPED]
INDUCTIVE = ["AutoClassify", "AutoCluster", "DAEGC", "DAEGCX2", "GAT"]


@pytest.fixture
def run(name):
    """A copy of the run, beside the graphs that it names."""
    shutil.copytree(STORED / "graphs", "graphs")
    return shutil.copytree(STORED / "runs" / name, Path("old"))


def expected(name):
    return pd.read_csv(STORED / "expected" / f"{name}.csv", keep_default_na=False)


def test_the_files_are_as_the_release_wrote_them():
    assert digest(STORED) == "d5f0308c8483da23a5665e3e79559fcb9d09d3ce178faf62473559bcf1f71325"


@pytest.mark.slow
@pytest.mark.parametrize("name", FINISHED)
def test_a_finished_run_opens_and_predicts_what_it_did(run):
    loaded = nl.load(run)
    assert_same_answers(loaded.predictions, predictions(run))
    assert loaded.history.equals(pd.read_csv(run / "history.csv")) and loaded.metrics["time/fit_seconds"] > 0
    again = loaded.test(accelerator="cpu", report=False)
    assert_same_answers(again.predictions, predictions(run))
    for key, score in loaded.metrics.items():
        if key.startswith(("cluster/", "graph/", "test/", "val/", "link/auc")):
            assert again.metrics[key] == pytest.approx(score, abs=1e-3), key
    if loaded.embeddings is not None:
        np.testing.assert_allclose(again.embeddings, loaded.embeddings, atol=1e-3)


@pytest.mark.parametrize("name", INDUCTIVE)
def test_it_predicts_a_grown_graph_as_it_did(run, name, cli):
    cli(f"predict --ckpt_path {run} --data.path graphs/grown --out new")
    old = expected(f"{name}-grown")
    # AutoCluster places new nodes by today's rule, which gives them the same clusters but a confidence of its own.
    assert_same_answers(predictions("new"), old[["id", "cluster"]] if name == "AutoCluster" else old)


@pytest.mark.slow
@pytest.mark.parametrize("name", STOPPED)
def test_a_stopped_run_predicts_and_resumes(run, name, cli):
    cli(f"predict --ckpt_path {run} --out now")
    assert_same_answers(predictions("now"), expected(name))
    cli(f"fit --ckpt_path {run} --trainer.accelerator cpu --out resumed")
    before = pd.DataFrame(torch.load(run / "model.ckpt", weights_only=True)["state_dict"]["_extra_state"]["history"])
    after = pd.read_csv("resumed/history.csv")
    assert after["epoch"].tolist() == list(range(len(after))) and len(after) > len(before)
    pd.testing.assert_frame_equal(after[before.columns].head(len(before)), before, check_dtype=False)
    assert_same_answers(predictions("resumed"), expected(f"{name}-resumed"))


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in RUNS if name.startswith("early-")])
def test_a_run_that_stopped_early_stays_stopped(run, cli):
    cli(f"fit --ckpt_path {run} --trainer.accelerator cpu --out resumed")
    assert len(pd.read_csv("resumed/history.csv")) == len(pd.read_csv(run / "history.csv"))
    assert_same_answers(predictions("resumed"), predictions(run))


@pytest.mark.slow
@pytest.mark.parametrize("name", FINISHED)
def test_similar_links_and_export_work(run, cli, refused):
    ids = predictions(run)["id"].astype("str").tolist()
    cli(f"export {run}")
    graph = networkx.read_graphml(run / "graph.graphml")
    assert list(graph) == ids and graph.number_of_edges() == len(nl.load(run).adj.col) // 2
    if not (run / "embeddings.npy").exists():
        assert "no embedding" in refused(f"similar {run} {ids[0]}")
        return
    near = pd.read_csv(io.StringIO(cli(f"similar {run} {ids[0]} -n 3")), dtype={"id": str})
    rows = torch.nn.functional.normalize(torch.from_numpy(np.load(run / "embeddings.npy")))
    np.testing.assert_allclose(near["similarity"], (rows[1:] @ rows[0]).topk(3).values, atol=1e-3)
    pairs = pd.read_csv(io.StringIO(cli(f"links {run} -n 3")), dtype=str)[["source", "target"]].to_numpy()
    assert len(pairs) == 3 and not any(graph.has_edge(*pair) or pair[0] == pair[1] for pair in pairs)


@pytest.mark.slow
@pytest.mark.parametrize("name", FINISHED)
def test_its_config_fits_the_same_graph_again(run, cli):
    cli(f"fit --config {run}/config.yaml --out again")
    old, new = nl.load(run), nl.load("again")
    assert new.predictions["id"].tolist() == old.predictions["id"].tolist()
    torch.testing.assert_close(new.adj.to_dense(), old.adj.to_dense())
    if old.info["method"] == "AutoClassify":  # It has other members now, and the same split.
        assert new.predictions["split"].equals(old.predictions["split"])
        # Six test nodes cannot rank two designs. Every labelled node is predicted out of fold, and chance is a third.
        labelled = new.predictions.query("split != ''")
        assert (labelled["label"] == labelled["given"]).mean() > 0.8
        return
    if old.info["method"] == "AutoCluster":  # Its search has been replaced.
        assert new.metrics["cluster/count"] == (new.method.num_clusters or new.info["details"]["count"])
        assert new.metrics["graph/modularity"] > old.metrics["graph/modularity"] - 0.03
        return
    if "cluster" in old.predictions:  # A new run numbers the same clusters by size.
        numbers = dict(zip(new.predictions["cluster"], old.predictions["cluster"]))
        assert len(set(numbers.values())) == len(numbers)
        for column in {"cluster", "level_1"} & set(new.predictions):
            new.predictions[column] = new.predictions[column].map(numbers)
    assert_same_answers(new.predictions, old.predictions)


@pytest.mark.parametrize("name", ["stopped-DAEGC-clustering"])
def test_a_script_that_relies_on_the_defaults_resumes_the_form_that_was_trained(run, name):
    method = nl.DAEGC(3, hidden_channels=6, pretrain_epochs=4, update_every=3, tolerance=0, weight_decay=5e-3)
    nl.fit(method, nl.Files(path="graphs/numbers"), ckpt_path=run, out="resumed", accelerator="cpu", report=False)
    assert_same_answers(nl.load("resumed").predict(accelerator="cpu").predictions, expected(f"{name}-resumed"))


@pytest.mark.parametrize("name", ["AutoClassify", "AutoCluster", "DAEGC", "GAT", "WVRN"])
def test_its_answers_are_explained(run, name):
    alike = 4 if name == "GAT" else 6  # That run gave two of the neighbours another label.
    assert nl.load(run).explain("n01")["reason"][0].startswith(f"its neighbours: {alike} of 6 with the ")
