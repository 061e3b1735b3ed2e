"""Large graphs come from the store, and nothing but the time tells."""

import datetime
import os
import shutil
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import nodelight as nl
from nodelight.data import assembly, own, prepared
from nodelight.graph.features import dense
from nodelight.store import files as store_files
from nodelight.tasks.classification import ClassificationTask
from nodelight.tasks.clustering import ClusteringTask
from nodelight.tasks.regression import RegressionTask
from tests.helpers import clique_tables, fit, write, write_cliques

CLUSTERING, CLASSIFICATION = ClusteringTask(), ClassificationTask()


def files(**settings):
    return nl.Files("edges.csv", "nodes.csv", **settings)


def loaded(data, task=CLUSTERING, seed=0):
    data.load(task, None, seed)
    return data.loaded_for(task, None)


def counted(monkeypatch, module, name):
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args, **kwargs: calls.append(1) or function(*args, **kwargs))
    return calls


def text_tables():
    """Two kinds of node, with times, weights, a node that the table lacks, and an ignored column."""
    rows = [(f"u{user}", f"i{(user + step) % 9}", 1 + step, user + step) for user in range(14) for step in range(3)]
    pd.DataFrame(rows, columns=["user", "item", "weight", "time"]).assign(note="x").to_csv("edges.csv", index=False)
    nodes = clique_tables()[1].assign(id=[f"u{user}" for user in range(12)], name=list("abcdefghijkl"), memo="a\nb")
    nodes.to_csv("nodes.csv", index=False)
    return files(ignore="memo", link_holdout=0.2)


def binary_tables():
    edges, nodes = clique_tables()
    edges.to_parquet("edges.parquet")
    nodes.assign(
        city=nodes["city"].astype("category"),
        rank=pd.array([None, *range(11)], "Int64"),
        born=[datetime.date(1990 + year, 1, 1) for year in range(12)],
        member=[True, False] * 6,
    ).to_parquet("nodes.parquet")
    np.save("features.npy", np.random.default_rng(0).normal(size=(12, 3)) * [1, 100, 1])
    return nl.Files(path=".")


def typed_tables():
    edges, nodes = clique_tables()
    nodes.to_csv("nodes_paper.csv", index=False)
    edges.to_csv("edges_paper__cites__paper.csv", index=False)
    nodes[["id", "city"]].to_csv("edges_paper__in__city.csv", index=False)
    write(nodes_city_csv="id,memo\nOslo,a\nLima,b\n")
    return nl.HeteroFiles(".", ignore="memo")


@pytest.mark.slow
@pytest.mark.parametrize(
    "graph, method",
    [
        (text_tables, lambda: nl.AutoCluster(2)),
        (binary_tables, nl.WVRN),
        (binary_tables, lambda: nl.AutoCluster(2)),
        (typed_tables, lambda: nl.AutoCluster(2)),
        (lambda: nl.Planted(60, 3, known_share=0.5), nl.GAT),
    ],
)
def test_a_run_is_the_same_without_the_store_while_filling_it_and_from_it(store, monkeypatch, graph, method):
    data = graph()
    for out, location in [("a", "off"), ("b", store.parent), ("c", store.parent)]:
        monkeypatch.setenv("NODELIGHT_CACHE", str(location))
        fit(method(), data, out=f"runs/{out}", max_epochs=2)
        assert data.loaded_for(method().task, None).is_stored == (out != "a")
    shutil.rmtree(store)
    for path in Path("runs/a").iterdir():
        if path.name not in ("model.ckpt", "history.csv", "metrics.json", "graph.npz", "features.npz", "run.json"):
            assert path.read_bytes() == Path("runs/b", path.name).read_bytes() == Path("runs/c", path.name).read_bytes()
    plain, mapped = nl.load("runs/a"), nl.load("runs/c")
    assert (plain.info, plain.method.schema) == (mapped.info, mapped.method.schema)
    assert plain.adj.to_dense().equal(mapped.adj.to_dense())


def test_other_seeds_tasks_and_paths_reuse_the_reading_and_the_features(store, monkeypatch):
    write_cliques(Path())
    Path("below").mkdir()
    readings, encodings = counted(monkeypatch, own, "read_files"), counted(monkeypatch, assembly, "encode")
    assemblies = counted(monkeypatch, prepared, "assemble")
    first, again = loaded(files()), loaded(files(batch_size=4))
    assert len(assemblies) == 1 and first.graph_key(False) == again.graph_key(False)
    other = loaded(nl.Files(Path("below/../edges.csv").resolve(), "nodes.csv"), CLASSIFICATION, seed=1)
    assert (len(readings), len(encodings), len(assemblies)) == (1, 1, 2) and other.dataset.seed == 1


def test_a_study_reads_each_graph_once(store, monkeypatch):
    write_cliques(Path())
    write(study_yaml="{seeds: 2, methods: {WVRN: }, graphs: {mine: {data.edges: edges.csv, data.nodes: nodes.csv}}}")
    readings = counted(monkeypatch, own, "read_files")
    loaded(files())
    assert len(nl.compare("study.yaml")) == 2 and len(readings) == 1


def test_views_share_a_key_only_if_they_are_equal(store):
    def key(task=CLUSTERING, seed=0, validates=False, **settings):
        return loaded(nl.Planted(60, 3, **settings), task, seed).graph_key(validates)

    assert key() == key(seed=1, known_share=0.5, validates=True)
    different = [key(), key(graph_seed=1), key(link_holdout=0.1), key(seed=1, link_holdout=0.1)]
    different += [key(CLASSIFICATION), key(CLASSIFICATION, 1), key(CLASSIFICATION, known_share=0.5)]
    assert len({*different, key(CLASSIFICATION, validates=True, known_share=0.5), None}) == 9


@pytest.mark.parametrize("name", ["edges.csv", "nodes.csv", "features.npy", "splits.csv"])
def test_an_edit_that_keeps_the_size_and_the_date_is_noticed(store, name):
    def save(edited):
        edges, nodes = clique_tables()
        edges.replace({"red1": "red0"} if edited == "edges.csv" else {}).to_csv("edges.csv", index=False)
        nodes.assign(age=nodes["age"][:: -1 if edited == "nodes.csv" else 1].array).to_csv("nodes.csv", index=False)
        np.save("features.npy", np.eye(12)[:: -1 if edited == "features.npy" else 1])
        write(splits_csv=f"id,split\nred{int(edited == 'splits.csv')},train\n")
        os.utime(name, (0, 0))
        dataset = nl.Files(path=".").dataset
        return [part.tolist() for part in (dataset.graph.adj.col, dense(dataset.graph.x), dataset.parts["train"])]

    before, size = save(None), Path(name).stat().st_size
    assert save(name) != before and Path(name).stat().st_size == size and save(None) == before


def test_a_file_that_joins_the_folder_is_noticed(store):
    write_cliques(Path())
    width = len(nl.Files(path=".").dataset.feature_names)
    np.save("features.npy", np.eye(12))
    assert len(nl.Files(path=".").dataset.feature_names) == width + 12


@pytest.mark.parametrize("undone", [False, True])
def test_what_was_read_during_an_edit_is_not_kept(store, monkeypatch, capsys, undone):
    write_cliques(Path())
    original, read = Path("edges.csv").read_text(), own.read_files
    os.utime("edges.csv", (0, 0))

    def read_while_editing(*args):
        write(edges_csv=original + "red1,blue1\n")
        tables = read(*args)
        if undone:
            write(edges_csv=original)
        return tables

    with monkeypatch.context() as patch:
        patch.setattr(own, "read_files", read_while_editing)
        assert not loaded(files()).is_stored
    assert "changed while it was being read" in capsys.readouterr().out and list(store.iterdir()) == []
    write(edges_csv=original)
    assert files().dataset.graph.num_edges == 31


def test_a_matrix_that_is_edited_while_it_is_copied_is_not_kept(store, monkeypatch):
    write_cliques(Path())
    np.save("features.npy", np.eye(12, dtype=np.float32))
    flatten = store_files.flatten

    def edit_and_flatten(tree):
        np.load("features.npy", mmap_mode="r+")[0, 0] = 5
        return flatten(tree)

    monkeypatch.setattr(store_files, "flatten", edit_and_flatten)
    assert not loaded(nl.Files(path=".")).is_stored and list(store.iterdir()) == []


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("rows", [12, 11])
def test_an_ignored_column_never_reaches_the_store(store, suffix, rows):
    for name, table in zip(("edges", "nodes"), clique_tables()):
        table = table.assign(diagnosis="confidential", note="harmless")[: rows if name == "nodes" else None]
        getattr(table, f"to_{suffix}")(f"{name}.{suffix}", index=False)
    loaded(nl.Files(path=".", ignore="diagnosis"), CLASSIFICATION).visible(True)
    content = b"".join(path.read_bytes() for path in store.iterdir())
    assert b"harmless" in content and b"confidential" not in content


@pytest.mark.parametrize("added", ["", "c,d\n"])
def test_an_error_names_the_same_line_although_an_ignored_cell_spans_several(store, added):
    write(edges_csv=f"source,target\na,b\nb,c\n{added}", nodes_csv='id,memo,label\na,"x\n\ny",1.5\nb,,2.5\nc,,oops\n')
    with pytest.raises(nl.InputError, match='line 6: "oops"'):
        files(ignore="memo").load(RegressionTask())
    assert list(store.iterdir())


def test_a_trained_model_sees_a_column_that_is_now_ignored_as_blank(store):
    write_cliques(Path())
    result, (edges, nodes) = fit(nl.GAT(), files(), max_epochs=1), clique_tables()
    blank = result.predict(nl.Files(edges, nodes.assign(age=None))).predictions
    assert result.predict(files(ignore="age")).predictions.equals(blank)


def test_small_graphs_skip_the_store(store, monkeypatch):
    monkeypatch.delenv("NODELIGHT_CACHE_MIN_MIB")
    write_cliques(Path())
    assert loaded(files()).graph_key(False) is None and loaded(nl.Planted()).graph_key(False) is None
    assert not store.exists()


def test_what_may_change_unseen_is_never_stored(store):
    class Mine(nl.Planted):
        pass

    class MyTask(ClusteringTask):
        pass

    write(cora_content="a 1 x\nb 0 y\n", cora_cites="a b\n")
    for data in (Mine(60, 3), nl.Files(*clique_tables()), nl.Files("cora.content")):
        assert loaded(data).graph_key(False) is None
    assert not store.exists()
    assert loaded(nl.Planted(60, 3), MyTask()).graph_key(False) is None


def test_a_change_to_a_loaded_graph_does_not_reach_later_fits(store):
    data = nl.Planted(60, 3)
    data.dataset.source.nodes.target.values = pd.Series(["all"] * 60, dtype="str")
    data.loaded_for(CLASSIFICATION, None)
    assert loaded(nl.Planted(60, 3), CLASSIFICATION).dataset.class_names == ["0", "1", "2"]


def test_a_dataset_that_was_changed_by_hand_is_seen_as_it_is_and_has_another_key(store):
    plain, changed = (loaded(nl.Planted(60, 3), CLASSIFICATION) for _ in range(2))
    key = plain.graph_key(False)
    changed.dataset.parts["train"] = changed.dataset.parts["train"][:5]
    assert len(changed.visible(False).train) == 5 and changed.graph_key(False) != key
    plain.dataset.graph.x[0, 0] += 1
    assert plain.graph_key(False) != key == loaded(nl.Planted(60, 3), CLASSIFICATION).graph_key(False)


def test_a_fit_on_a_full_disk_says_so_once_and_goes_on(store, monkeypatch, cli, cliques):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=0))
    assert cli(f"fit --model WVRN {cliques} --out run").count("the disk is too full") == 1
    assert len(nl.load("run").predictions) == 12 and list(store.iterdir()) == []


@pytest.mark.parametrize("kind", [nl.AutoRegress, nl.NodeClassifier, nl.WVRN])
def test_a_fit_assembles_its_graph_once(kind):
    with mock.patch("nodelight.data.prepared.assemble", wraps=prepared.assemble) as assemble:
        fit(kind(), nl.Planted(60, 3, num_features=4), max_epochs=1)
    assert assemble.call_count == 1
