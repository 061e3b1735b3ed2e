"""What W&B and TensorBoard get besides the losses and the scores."""

from pathlib import Path
from types import SimpleNamespace

import networkx
import numpy as np
import pandas as pd
import pytest
import torch
from lightning.pytorch.loggers import TensorBoardLogger

import nodelight as nl
from benchmarks.common import make
from nodelight.report import pictures
from nodelight.report.dashboard import Dashboard
from tests.helpers import METHODS, fit, wandb_history


def daegc():
    return nl.DAEGC(3, pretrain_epochs=2, update_every=2, tolerance=0, hidden_channels=8)


def tensorboard_events(logger):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    return EventAccumulator(logger.log_dir, size_guidance={"images": 0}).Reload()


@pytest.fixture
def tensorboard():
    pytest.importorskip("tensorboard")
    return TensorBoardLogger("logs")


@pytest.fixture
def figures(monkeypatch):
    """The figures that are drawn, by their titles. None is rendered, which saves most of the time."""
    drawn = {}

    def keep(figure):
        drawn[figure.get_suptitle()] = figure
        return np.zeros((2, 2, 3), np.uint8)

    monkeypatch.setattr(pictures, "_pixels", keep)
    return drawn


@pytest.mark.slow
def test_tensorboard_gets_pictures_as_training_goes_and_the_answer_is_the_same(tensorboard):
    watched = fit(daegc(), nl.Planted(60, 3), max_epochs=6, logger=tensorboard, callbacks=[Dashboard(every=3)])
    assert watched.predictions.equals(fit(daegc(), nl.Planted(60, 3), max_epochs=6).predictions)
    events = tensorboard_events(tensorboard)
    for name in ("embedding", "cluster_sizes", "confusion"):
        assert [image.step for image in events.Images(f"pictures/{name}")] == [2, 5, 6]
    assert [event.step for event in events.Scalars("targets/shift")] == [4]
    largest = watched.predictions["cluster"].value_counts(normalize=True).max()
    assert events.Scalars("clusters/largest_share")[-1].value == pytest.approx(largest)


@pytest.mark.slow
@pytest.mark.parametrize("asked", [False, True])
def test_wandb_gets_the_test_nodes_confusion_matrix_with_names_only_on_request(asked, cli, cliques, figures):
    cli(f"fit --model GAT {cliques} --trainer.max_epochs 2 --wandb tests --wandb_tables {asked} --out run")
    assert len(wandb_history("run", "pictures/confusion/count")) >= 2
    assert "Validation nodes: epoch 0, training" in figures
    (axes,) = figures["Test nodes: final answer"].axes
    assert [label.get_text() for label in axes.get_yticklabels()] == (["blue", "red"] if asked else ["0", "1"])
    tested = (pd.read_csv("run/predictions.csv")["split"] == "test").sum()
    assert sum(int(text.get_text()) for text in axes.texts) == tested


def test_the_confusion_matrix_counts_by_label_and_orders_clusters_to_match(figures):
    labels, clusters = np.array([0, 0, 0, 0, 1, 1]), np.array([7, 7, 7, 2, 2, 2])
    pictures.confusion_matrix(labels, clusters, ["$a_", "b"], is_clustering=True, title="counts")
    (axes,) = figures["counts"].axes
    assert axes.images[0].get_array().tolist() == [[0.75, 0.25], [0, 1]]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["7", "2"]


def test_a_name_is_never_read_as_mathematics():
    names = [r"$\frac$", "b"]
    assert pictures.confusion_matrix(np.arange(2), np.arange(2), names, False, "title").shape[2] == 3


def test_the_movement_of_the_targets():
    logged = []
    logger = SimpleNamespace(log_metrics=lambda values, step: logged.append(values))
    trainer, dashboard = SimpleNamespace(loggers=[logger], current_epoch=0), Dashboard()
    for first_row in ([1.0, 0.0], [1.0, 0.0], [0.25, 0.75]):
        method = SimpleNamespace(state={"target": torch.tensor([first_row, [0.0, 1.0]])})
        for _ in range(2):  # The second epoch renews nothing.
            dashboard._log_target_movement(trainer, method)
    assert logged == [{"targets/shift": 0, "targets/moved": 0}, {"targets/shift": 0.375, "targets/moved": 0.5}]


def test_clusters_keep_their_colours_when_they_are_numbered_anew():
    dashboard, nodes = Dashboard(), np.arange(5)
    first, second = np.array([0, 0, 1, 2, -1]), np.array([2, 2, 0, 1, -1])
    colours = [dashboard._cluster_colours(clusters, nodes)[clusters].tolist() for clusters in (first, second)]
    assert colours == [[0, 0, 1, 2, -1]] * 2


def test_any_logger_gets_the_throughput():
    fit(daegc(), nl.Planted(100, 2, batch_size=25), max_epochs=2, logger=True, out="run")
    rates = pd.read_csv(Path("run/logs/metrics.csv")).filter(like="throughput").dropna().iloc[-1]
    assert rates["throughput/nodes_per_second"] / rates["throughput/steps_per_second"] == pytest.approx(25)


def test_with_no_logger_there_is_no_dashboard(monkeypatch):
    monkeypatch.setattr(Dashboard, "__init__", lambda *_, **__: pytest.fail("a dashboard was made"))
    assert len(fit(daegc(), nl.Planted(60, 3), max_epochs=2).history) == 2


@pytest.mark.slow
@pytest.mark.parametrize("graph", [networkx.path_graph(2), networkx.path_graph(3), networkx.complete_graph(5)])
def test_the_smallest_graphs_are_drawn(graph, tensorboard):
    fit(nl.DAEGC(2, pretrain_epochs=1), graph, max_epochs=2, logger=tensorboard, callbacks=[Dashboard(every=0)])
    assert "pictures/cluster_sizes" in tensorboard_events(tensorboard).Tags()["images"]


@pytest.mark.slow
@pytest.mark.parametrize("name", METHODS)
def test_every_method_is_drawn_and_drawing_changes_no_answer(name, tensorboard, figures):
    def answer(**options):
        method = make(name, 3, pretrain_epochs=1, update_every=1, hidden_channels=8, depth=2)
        return fit(method, nl.Planted(60, 3, num_features=8), max_epochs=3, **options).predictions

    assert answer(logger=tensorboard, callbacks=[Dashboard(every=2)]).equals(answer())
    assert figures or METHODS[name].task.name not in ("classification", "clustering", "embedding")
