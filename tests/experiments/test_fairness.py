"""Settings are selected on validation, and all methods learn from the same labels."""

from pathlib import Path
from typing import ClassVar

import pandas as pd
import pytest

import nodelight as nl
from nodelight.experiments import plots
from nodelight.experiments.study import Cell, Study
from nodelight.experiments.summary import results_table

PLANTED = {"data": "Planted", "data.num_nodes": 120, "data.num_blocks": 3, "data.homophily": 0.7}


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr(plots, "_save", lambda *_: None)


def selected(score, outcomes):
    """``outcomes`` holds each learning rate's outcome for each seed."""
    study = Study(methods={"A": None}, graphs={"g": {}}, select=score)
    runs = [
        (Cell("A", "g", {"model.lr": lr}, seed, str(seed), {"model.lr": lr}), outcome)
        for lr, own in outcomes.items()
        for seed, outcome in enumerate(own)
    ]
    results = results_table(study, [cell for cell, _ in runs], {cell.key: outcome for cell, outcome in runs})
    return results[results["selected"]]["model.lr"].tolist()


def test_the_best_mean_validation_score_wins_whatever_the_test_score():
    outcomes = {
        1: [{"val/acc": 0.9, "val/mae": 1, "test/acc": 1}, {"val/acc": 0.1, "val/mae": 1, "test/acc": 1}],
        2: [{"val/acc": 0.6, "val/mae": 2, "test/acc": 0}, {"val/acc": 0.6, "val/mae": 2, "test/acc": 0}],
        3: [{"val/acc": 1.0, "val/mae": 0, "test/acc": 1}, {"error": "It failed."}],
    }
    assert selected("val/acc", outcomes) == [2, 2] and selected("val/mae", outcomes) == [1, 1]


def test_select_reports_one_row_for_each_method_and_share_of_labels():
    methods = {"WVRN": None, "NLB": {"grid": {"model.refit": [False]}}}
    grid = {"model.inverse_penalty": [1e-6, 10], "data.known_share": [0.5, 0.75]}
    study = {"seeds": 1, "methods": methods, "graphs": {"g": PLANTED}, "grid": grid, "select": "val/acc"}
    results = nl.compare(study | {"common": {"trainer.max_epochs": 2}}, "out")
    summary = pd.read_csv("out/summary.csv", keep_default_na=False)
    assert len(results) == 6 and len(summary) == 4
    assert summary["selected"].tolist() == ["", ""] + ["model.inverse_penalty=10, model.refit=False"] * 2
    assert summary["mean"].tolist() == pytest.approx(results[results["selected"]]["test/acc"].tolist())
    # known_share makes no validation set, so the study has made one, of the same size for all.
    labels = results.groupby("data.known_share")[["train_labels", "val_labels"]]
    assert labels.nunique().eq(1).all(axis=None) and labels.first().sum(axis=1).tolist() == [60, 90]
    assert results["val_labels"].min() >= 10


def test_a_score_that_no_run_has_is_named_and_the_runs_are_kept(capsys):
    study = {"seeds": 1, "methods": {"LinBP": None}, "graphs": {"g": PLANTED}, "grid": {"model.strength": [0.1, 0.5]}}
    with pytest.raises(nl.InputError, match=r"val/accuracy.*It has.*val/acc"):
        nl.compare(study | {"select": "val/accuracy"}, "out")
    nl.compare(study | {"select": "val/acc"}, "out")
    assert "2 are done already" in capsys.readouterr().out


class Greedy(nl.WVRN):
    uses_validation: bool = True
    train_only_settings: ClassVar = {"uses_validation": False}


def test_a_method_trains_on_validation_labels_only_if_asked_and_is_then_marked():
    methods = {"fair": {"model": Greedy}, "asked": {"model": Greedy, "model.uses_validation": True}}
    study = {"seeds": 1, "methods": methods, "graphs": {"g": PLANTED}}
    assert [cell.build("model").uses_validation for cell in Study.read(study).cells(Path())] == [False, True]
    nl.compare(study, "out")
    assert "| fair" in (text := Path("out/table.md").read_text("utf-8")) and "| asked†" in text and "fair†" not in text


def test_networks_and_solvers_learn_from_the_same_labels():
    methods = {"GAT": None, "GCN": {"model": "NodeClassifier", "model.network": "GCN"}, "WVRN": None}
    common = {"data.known_share": 0.5, "trainer.max_epochs": 1}
    study = {"seeds": 1, "methods": methods, "graphs": {"g": PLANTED}, "common": common, "select": "val/acc"}
    assert Study.read(study).cells(Path())[0].build("model").refit is False
    results = nl.compare(study, "out")
    assert results["train_labels"].nunique() == 1 and results["val_labels"].min() >= 10
    assert results["val/baseline_majority_acc"].nunique() == 1
