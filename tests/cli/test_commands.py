import json
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import networkx
import numpy as np
import pandas as pd
import pytest
import torch
import yaml

import nodelight as nl
from nodelight import cli as program
from tests.helpers import ROOT, clique_tables, fit, metrics, predictions, write

DAEGC = "fit --model DAEGC --model.num_clusters 2 --model.pretrain_epochs 2 --trainer.max_epochs 4"
GAT = "fit --model GAT --model.lr 0.05 --model.dropout 0 --trainer.max_epochs 20"


@pytest.mark.slow
def test_two_files_and_nothing_else_give_a_whole_folder(cli, cliques):
    printed = cli(f"fit {cliques} --report true")
    (folder,) = Path("runs").iterdir()
    names = "clusters.csv config.yaml embeddings.npy features.npz graph.npz graph_nodes.parquet history.csv"
    assert sorted(path.name for path in folder.iterdir()) == [
        *names.split(),
        "metrics.json",
        "model.ckpt",
        "predictions.csv",
        "predictions.parquet",
        "report.html",
        "run.json",
    ]
    assert list(pd.read_csv(folder / "predictions.csv"))[:4] == ["id", "cluster", "confidence", "role"]
    assert metrics(folder)["cluster/nmi"] == 1 and "12 nodes, 31 edges" in printed and str(folder) in printed


def test_shuffled_rows_keep_each_node_with_its_clique(cli):
    edges, nodes = (table.sample(frac=1, random_state=1) for table in clique_tables())
    splits = (
        nodes[["id"]].assign(fold=np.where(nodes["id"].str[-1] < "3", "train", "test")).sample(frac=1, random_state=2)
    )
    write(
        **{
            f"{name}_csv": table.to_csv(index=False)
            for name, table in (("edges", edges), ("nodes", nodes), ("splits", splits))
        }
    )
    cli(f"{GAT} --data.path . --out run")
    assert predictions("run")[["id", "label"]].values.tolist() == nodes[["id", "label"]].values.tolist()


@pytest.mark.slow
def test_few_or_no_labels(cli, cliques, refused):
    nodes = clique_tables()[1]
    nodes.drop(columns="label").to_csv("nodes.csv", index=False)
    cli(f"{DAEGC} {cliques} --out none")
    assert "graph/modularity" in metrics("none") and "cluster/nmi" not in metrics("none")
    assert "--data.label" in refused(f"{GAT} {cliques}")
    nodes.assign(label="red").to_csv("nodes.csv", index=False)
    assert "single class" in refused(f"fit --model NLB2 {cliques}")
    nodes.assign(label=["red"] * 4 + ["", "rare", "", ""] + ["blue"] * 4).to_csv("nodes.csv", index=False)
    cli(f"{GAT} {cliques} --out some")
    table = predictions("some")
    assert list(table.filter(like="p_")) == ["p_blue", "p_rare", "p_red"] and table["split"][4:8].tolist() == [
        "",
        "train",
        "",
        "",
    ]


@pytest.mark.slow
def test_an_edited_file_is_read_again(cliques):
    data = nl.Files("edges.csv", "nodes.csv")
    before = fit(nl.AutoCluster(2), data)
    Path("nodes.csv").write_text(Path("nodes.csv").read_text() + "new,40,Oslo,red\n")
    assert len(fit(nl.AutoCluster(2), data).predictions) == len(before.predictions) + 1


@pytest.mark.slow
def test_the_saved_config_repeats_the_run_from_anywhere(cli, cliques, monkeypatch):
    cli(f"{DAEGC} {cliques} --seed_everything 5 --out first")
    config = yaml.safe_load(Path("first/config.yaml").read_text())
    assert not {"out", "ckpt_path", "wandb"} & set(config) and config["model"]["init_args"]["hops"] == 2
    monkeypatch.chdir("first")
    cli("fit --config config.yaml --out ../second")
    np.testing.assert_array_equal(np.load("embeddings.npy"), np.load("../second/embeddings.npy"))
    python = fit(nl.DAEGC(2, pretrain_epochs=2), nl.Files("../edges.csv", "../nodes.csv"), seed=5, max_epochs=4)
    np.testing.assert_array_equal(np.load("embeddings.npy"), python.embeddings)


@pytest.mark.slow
def test_resume_and_predict_from_a_checkpoint_alone(cli, cliques):
    cli(f"{DAEGC} {cliques} --seed_everything 3 --out a")
    shutil.copy("a/model.ckpt", "alone.ckpt")
    cli("fit --ckpt_path alone.ckpt --trainer.max_epochs 9 --out b")
    cli(f"{DAEGC} {cliques} --seed_everything 3 --trainer.max_epochs 9 --out whole")
    np.testing.assert_array_equal(np.load("b/embeddings.npy"), np.load("whole/embeddings.npy"))
    cli("fit --ckpt_path alone.ckpt --trainer.max_epochs 9 --model.cluster_lr 0.1 --out faster")
    assert not np.allclose(np.load("b/embeddings.npy"), np.load("faster/embeddings.npy"))
    for command in ("predict", "validate", "test"):
        cli(f"{command} --ckpt_path alone.ckpt --out {command}")
        assert predictions(command).equals(predictions("a")) and Path(command, "metrics.json").exists() == (
            command != "predict"
        )


@pytest.mark.slow
@pytest.mark.parametrize("line", [GAT, DAEGC, "fit --model AutoClassify --trainer.max_epochs 6", "fit"])
def test_new_nodes_go_through_the_saved_encoding(line, cli, cliques, refused):
    cli(f"{line} {cliques} --out run")
    nodes = clique_tables()[1].drop(columns="label")
    nodes[["city", "id", "age"]].to_csv("reordered.csv", index=False)
    pd.concat([nodes, pd.DataFrame([["new", 21, "Rome"]], columns=nodes.columns)]).to_csv("grown.csv", index=False)
    nodes.drop(columns="age").to_csv("lacking.csv", index=False)
    predict = "predict --ckpt_path run/model.ckpt --data.edges edges.csv"
    cli(f"{predict} --data.nodes reordered.csv --out reordered")
    np.testing.assert_array_equal(np.load("run/embeddings.npy"), np.load("reordered/embeddings.npy"))
    cli(f"{predict} --data.nodes grown.csv --out grown")
    assert predictions("grown")["id"].iloc[-1] == "new"
    assert '"age"' in refused(f"{predict} --data.nodes lacking.csv")
    assert "No node table" in refused(predict)
    assert "not the graph" in refused("fit --ckpt_path run --data.edges edges.csv --data.nodes grown.csv")


@pytest.mark.slow
def test_what_a_classifier_has_seen_never_tests_it(cli, refused):
    cli(f"{GAT} --data Planted --data.num_nodes 100 --out run")
    cli("test --ckpt_path run --data.known_share 0.1 --out other")
    seen, tested = predictions("run")["split"].isin(["train", "val"]), predictions("other")["split"] == "test"
    assert tested.any() and not (seen & tested).any()
    assert "another split" in refused("fit --ckpt_path run --data.known_share 0.1")
    assert "link_holdout" in refused("test --ckpt_path run --data.link_holdout 0.1")


def test_nor_when_the_graph_has_grown(cli, cliques):
    cli(f"{GAT} {cliques} --out run")
    Path("nodes.csv").write_text(Path("nodes.csv").read_text() + "new,55,Oslo,red\n")
    assert "(10 train, 3 val, 3 test)" in cli(f"test --ckpt_path run {cliques} --out grown")


@pytest.mark.slow
def test_a_setting_that_shaped_the_checkpoint_cannot_change(cli, cliques, refused):
    cli(f"fit {cliques} --out auto")
    assert "num_clusters None" in refused("predict --ckpt_path auto --model.num_clusters 3")
    cli(f"fit --model BRWCD --model.num_clusters 2 {cliques} --out walk")
    assert "window 5" in refused("fit --ckpt_path walk --model.window 2")
    cli("predict --ckpt_path walk --model.num_clusters 3 --out three")
    assert predictions("three")["cluster"].nunique() == 3


@pytest.mark.parametrize("kind", ["", "--data Files"])
def test_the_large_config_serves_any_graph(kind, cli, cliques):
    cli(
        "fit --out run --config", ROOT / "configs/daegc/large.yaml", *f"{kind} {cliques} --model.num_clusters 2".split()
    )
    assert yaml.safe_load(Path("run/config.yaml").read_text())["data"]["init_args"]["batch_size"] == 4096
    assert metrics("run")["cluster/nmi"] == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit", "No graph was named"),
        ("train", "fit"),
        ("predict --data Planted", "--ckpt_path"),
        ("fit --data.edges gone.csv", "gone.csv"),
        ("fit --config gone.yaml", "gone.yaml"),
        ("fit --model DAEGK --data Planted", "DAEGC"),
        ("fit --model nobody.Method --data Planted", "cannot be imported"),
        ("fit --model DAEGC --data Planted", "num_clusters"),
        ("fit --model DAEGC --model.num_clusters 0 --data Planted", "num_clusters"),
        ("fit --model DAEGC --model.num_clusters many --data Planted", "many"),
        ("fit --model DAEGC --model.num_clusters 5000 --data Planted --out run", "1000 nodes"),
        ("fit --model GAT --model.head 3 --data Planted", "head"),
        ("fit --model GAT --model.dropout 1.5 --data Planted", "dropout"),
        ("fit --model NBC --model.inference magic --data Planted", "magic"),
        ("fit --data Citation --data.name Kora", "Cora"),
        ("fit --data Planted --data.split 1", "no splits"),
        ("fit --data Planted --trainer.epochs 3", "epochs"),
        ("fit --data Planted --trainer.accelerator abacus", "abacus"),
        ("fit --data Planted --trainer.precision 64", "precision"),
        ("fit --data Planted --seed_everything -1", "seed"),
        ("fit --model DAEGC --model.num_clusters 2 --data Planted --data.batch_size 0", "batch_size"),
        ("similar nowhere a", "not a finished run"),
        ("links", "required"),
    ],
)
def test_mistakes(line, message, refused):
    assert message in refused(line)


def test_a_run_that_cannot_fit_in_memory_is_refused_with_the_flag(refused, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=1000))
    assert "--data.batch_size" in refused(f"{DAEGC} --data Planted --out run")


def test_nothing_is_overwritten(cli, cliques, refused):
    for _ in range(2):
        cli(f"fit {cliques}")
    first, _ = sorted(Path("runs").iterdir())
    before = {path: path.read_bytes() for path in first.iterdir()}
    assert "already holds files" in refused(f"fit {cliques} --out {first}")
    assert before == {path: path.read_bytes() for path in first.iterdir()}


def test_bad_checkpoints(cli, cliques, refused, monkeypatch):
    cli(f"{DAEGC} {cliques} --out run")
    write(cut_ckpt=Path("run/model.ckpt").read_bytes()[:5000], planted_py="open('imported', 'w')\nclass Method: ...")
    assert "damaged" in refused("predict --ckpt_path cut.ckpt")
    assert "not of GAT" in refused("predict --ckpt_path run --model GAT")
    assert "num_clusters 2" in refused("fit --ckpt_path run --model.num_clusters 3")
    monkeypatch.syspath_prepend(".")
    for part, change, message in (
        ("model", {"class_path": "planted.Method"}, "never causes an import"),
        ("data", {"class_path": "planted.Method"}, "never causes an import"),
        ("data", {"init_args": {"edges": {"class_path": "planted.Method"}}}, "never causes an import"),
    ):
        checkpoint = torch.load("run/model.ckpt", weights_only=True)
        checkpoint["nodelight"][part] |= change
        torch.save(checkpoint, "foreign.ckpt")
        assert message in refused("predict --ckpt_path foreign.ckpt") and "planted" not in sys.modules


def test_a_users_own_method(cli, cliques, monkeypatch):
    monkeypatch.syspath_prepend(".")
    write(
        mine_py="import nodelight as nl\nclass Mine(nl.DAEGC):\n"
        "    def __init__(self, groups: int = 3):\n        super().__init__(groups, out_channels=4)\n"
    )
    cli(f"fit --model mine.Mine --model.groups 2 {cliques} --trainer.max_epochs 2 --out run")
    cli("predict --ckpt_path run --model mine.Mine --out again")
    assert predictions("again")["cluster"].nunique() == 2 and np.load("again/embeddings.npy").shape == (12, 4)
    cli(f"fit --model examples.ppr_kmeans.PageRankKMeans --model.num_clusters 2 {cliques} --out example --report true")
    assert metrics("example")["cluster/nmi"] == 1 and Path("example/report.html").exists()


def test_help_and_print_config(cli):
    assert (
        "inspect" in cli("--help") and "DAEGC" in cli("fit --help") and "hidden_channels" in cli("fit --model.help GAT")
    )
    config = yaml.safe_load(cli("fit --model GAT --print_config"))
    assert config["model"]["init_args"]["heads"] == 8 and config["seed_everything"] == 0


def test_lightning_hands_foreign_commands_to_the_sdk(monkeypatch, capsys):
    sdk = SimpleNamespace(module="lightning_sdk.cli.entrypoint", load=lambda: lambda: 42)
    for installed, word, status in ([sdk], "studio", 42), ([sdk], "--help", 0), ([], "studio", 2):
        monkeypatch.setattr(program, "entry_points", lambda **_: installed)  # noqa: B023
        monkeypatch.setattr(sys, "argv", ["lightning", word])
        assert program.lightning() == status


def test_inspect(cli, cliques):
    Path("edges.csv").write_text(Path("edges.csv").read_text() + "red1,red0\nred1,red1\n")
    printed = cli(f"inspect {cliques}")
    for fact in (
        "read as directed",
        "1 self-loops",
        '"city": 2 categories',
        "1 component",
        "blue 6, red 6",
        "edge 0.9677",
        "tend to be alike: clustering and AutoClassify",
    ):
        assert fact in printed
    assert "NLB2" in cli("inspect --data Planted --data.homophily 0 --data.num_blocks 2")


def test_similar_links_and_export(cli, cliques, refused):
    Path("edges.csv").write_text(Path("edges.csv").read_text().replace("red2,red3\n", ""))
    cli(f"fit {cliques} --out run")
    assert all(line.startswith("red") for line in cli("similar run red2 -n 4").splitlines()[1:])
    assert cli("links run").splitlines()[1].startswith("red2,red3")
    assert "red0" in refused("similar run red")
    cli("export run")
    graph = networkx.read_graphml("run/graph.graphml")
    assert graph.number_of_edges() == 30 and graph.nodes["red1"]["cluster"] != graph.nodes["blue1"]["cluster"]
    assert "exists already" in refused("export run")


def test_formulas_are_defused_in_the_csv_alone(cli):
    ids = ["=1+1", "@SUM(A1)", "-cmd|x", "-5", "@ana", "+44"]
    write(edges_csv="source,target\n" + "".join(f"{a},{b}\n" for a, b in zip(ids, ids[1:])))
    cli("fit --data.edges edges.csv --out run")
    assert predictions("run")["id"].tolist() == nl.load("run").predictions["id"].tolist() == ids
    assert pd.read_csv("run/predictions.csv", dtype=str)["id"].tolist() == ["'" + name for name in ids[:3]] + ids[3:]


def test_other_loggers_and_callbacks(cli, cliques):
    stopping = json.dumps(
        {"class_path": "EarlyStopping", "init_args": {"monitor": "train/loss", "min_delta": 99, "patience": 1}}
    )
    cli(
        f"{DAEGC} {cliques} --out run --trainer.logger CSVLogger --trainer.logger.save_dir logs --trainer.callbacks",
        stopping,
    )
    assert (
        len(pd.read_csv("run/history.csv"))
        == pd.read_csv(next(Path("logs").rglob("metrics.csv")))["train/loss"].count()
        == 2
    )
    cli("fit --config run/config.yaml --out again")
    assert len(pd.read_csv("again/history.csv")) == 2


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/sweeps/*.yaml")), ids=lambda path: path.stem)
def test_a_sweeps_command_yields_its_objective(path, cli):
    sweep = yaml.safe_load(path.read_text())
    flags = [
        f"--{name}={spec.get('value', spec.get('min')) or spec['values'][0]}"
        for name, spec in sweep["parameters"].items()
    ]
    cli(
        "fit --out run --config",
        ROOT / sweep["command"][3],
        *"--data Planted --data.num_nodes 100 --trainer.max_epochs 1".split(),
        *flags,
    )
    assert sweep["metric"]["name"] in metrics("run") and not sweep["metric"]["name"].startswith(
        ("cluster", "test", "probe")
    )
