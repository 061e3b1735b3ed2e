import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

import nodelight as nl
from nodelight.cli import main
from nodelight.experiments.contents import contents_of
from nodelight.experiments.study import Cell, Study
from tests.helpers import ROOT, write

EASY = {"data": "Planted", "data.num_nodes": 80, "data.num_blocks": 2, "model.num_clusters": 2}
PLANTED = {"data": "Planted", "data.num_nodes": 60, "data.num_blocks": 2}
STUDY = {
    "seeds": 2,
    "methods": {"BRWCD": None, "DAEGC_1 & $co$": {"model": "DAEGC", "trainer.max_epochs": 2}},
    "graphs": {"easy": EASY},
}


def compare(**changes):
    Path("study.yaml").write_text(yaml.safe_dump(STUDY | changes, sort_keys=False))
    return "compare --config study.yaml --out study"


def scores():
    return pd.read_csv("study/results.csv").drop(columns=["time/fit_seconds", "memory/peak_mb"])


@pytest.mark.slow
def test_a_study_writes_tables_and_plots_and_resumes(cli):
    cli(compare(pictures=True, keep_runs=True))
    first = scores()
    mean = first.query("method == 'BRWCD'")["cluster/nmi"].mean()
    assert len(first) == 4 and f"{mean:.3f} ± " in Path("study/table.md").read_text()
    assert f"{100 * mean:.1f}" in Path("study/table.tex").read_text()
    assert r"DAEGC\_1 \& \$co\$" in Path("study/table.tex").read_text()
    for name in ("cluster-nmi", "tsne-BRWCD-on-easy"):
        assert Path(f"study/plots/{name}.png").exists() and Path(f"study/plots/{name}.pdf").read_bytes()[:4] == b"%PDF"
    next(Path("study/cells").iterdir()).unlink()
    assert "6 runs, of which 3 are done already" in cli(compare(seeds=3, keep_runs=True))
    assert scores().query("seed < 2").equals(first)


@pytest.mark.slow
def test_workers_give_the_same_scores(cli):
    cli(compare(), "--workers", 2)
    parallel = scores()
    Path("study").rename("parallel")
    cli(compare())
    assert scores().equals(parallel)


@pytest.mark.slow
def test_settings_vary_one_at_a_time_for_the_methods_that_have_them(cli):
    cli(compare(seeds=1, vary={"model.rank": [2, 4], "model.hops": [1]}))
    assert scores()["setting"].tolist() == ["model.rank=2", "model.rank=4", "model.hops=1"]
    assert Path("study/plots/cluster-nmi-model.rank.png").exists()


def test_a_failed_run_does_not_end_the_study():
    assert main(compare(seeds=1, grid={"model.num_clusters": [500, 2]}).split()) == 1
    assert scores()["error"].str.contains("only 80 nodes").tolist() == [True, False] * 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"methods": {"DAEGK": None}}, "DAEGC"),
        ({"methods": {"GAT": {"model.head": 2}}}, "head"),
        ({"methods": {"GAT": {"lr": 2}}}, "not a flag"),
        ({"vary": {"model.hopz": [1]}}, "model.hopz"),
        ({"seed": 3}, "seed"),
        ({"select": "test/acc"}, "validation score"),
        ({"methods": {"GAT": {"grid": {"model.lr": 0.1}}}}, "list of values"),
    ],
)
def test_a_bad_study_is_refused_before_it_starts(change, message, refused):
    assert message in refused(compare(**change))


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/experiments/*.yaml")), ids=lambda path: path.stem)
def test_shipped_studies_are_valid(path):
    study = Study.read(path)
    assert {cell.method for cell in study.cells(path.parent)} == set(study.methods)


@pytest.mark.parametrize(
    ("name", "old", "new"), [("edges", "red0,blue0", "red1,blue1"), ("nodes", "Oslo,red", "Oslo,blue")]
)
def test_runs_on_an_edited_file_are_done_again(name, old, new, cli, cliques):
    study = {
        "methods": {"GreedyEntropy": None},
        "graphs": {"own": {"data.edges": "edges.csv", "data.nodes": "nodes.csv"}},
    }
    cli(compare(**study, seeds=1))
    assert "of which 1 are done already" in cli(compare(**study, seeds=1))
    path = Path(f"{name}.csv")
    path.write_text(path.read_text().replace(old, new, 1))
    assert "2 runs, of which 0 are done already" in cli(compare(**study))


def test_the_columns_of_every_kind_of_node_are_part_of_a_graphs_contents():
    def contents(size):
        write(
            nodes_paper_csv="id,label\na,x\nb,y\n",
            nodes_city_csv=f"id,size\nOslo,1.5\nLima,{size}\n",
            edges_paper__in__city_csv="source,target\na,Oslo\nb,Oslo\nb,Lima\n",
        )
        return contents_of(nl.HeteroFiles("."))

    assert contents(2.5) == contents(2.5) != contents(3.5)


def test_a_method_in_the_working_directory(cli, monkeypatch):
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry not in ("", ".")])
    Path("studied.py").write_text("import nodelight as nl\nclass Studied(nl.WVRN): ...")
    cli(compare(seeds=1, methods={"studied.Studied": None}))
    assert scores()["test/acc"].tolist()[0] > 0.5


@pytest.mark.parametrize("content", ["trainer: {max_epochs: 1}", "[1]", "model: {init_args: {}}", ""])
def test_a_config_with_no_model_is_named(content, refused):
    Path("own.yaml").write_text(content)
    assert "own.yaml names no model" in refused(compare(methods={"own": {"config": "own.yaml"}}))


def test_a_folder_of_the_users_is_never_taken_for_a_study(refused):
    Path("study/cells").mkdir(parents=True)
    Path("study/cells/counts.csv").write_text("mine")
    assert "already holds files" in refused(compare())


def test_each_run_gets_its_own_callbacks_from_the_file(cli):
    timer = {"class_path": "lightning.pytorch.callbacks.Timer", "init_args": {"duration": "00:00:00:00"}}
    cli(compare(methods={"GAT": {"trainer.callbacks": [timer], "trainer.max_epochs": 9}}, graphs={"g": PLANTED}))
    assert scores()["epochs"].max() <= 1


def test_a_flag_can_set_one_key_of_a_mapping():
    flags = {"model.network_args.heads": 2, "model.network_args": {"heads": 1, "layers": 3}, "data.name": "Cora"}
    assert Cell("", "", {}, 0, "0", flags).section("model") == {"network_args": {"heads": 2, "layers": 3}}
