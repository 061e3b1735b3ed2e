"""Which known answers a prediction uses: on its own graph, on a grown one, and when they are few."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

import nodelight as nl
from nodelight.estimators.base import Context
from nodelight.estimators.ensemble import base
from nodelight.estimators.ensemble.classifier import EnsembleClassifier
from nodelight.estimators.ensemble.regressor import EnsembleRegressor
from nodelight.graph.attributed import Graph, undirected
from tests.helpers import fit


def ring(count, columns=True):
    """The answer drifts round a ring, on which each node links to the next two. The column is noise."""
    nodes = pd.DataFrame({"id": range(count), "price": np.sin(np.arange(count) / 8).round(3)})
    nodes["label"] = np.where(nodes["price"] > 0, "up", "down")
    if columns:
        nodes["noise"] = np.random.default_rng(0).normal(size=count)
    source = np.repeat(np.arange(count - 2), 2)
    return pd.DataFrame({"source": source, "target": source + np.tile([1, 2], count - 2)}), nodes


@pytest.mark.slow
@pytest.mark.parametrize("columns", [True, False])
@pytest.mark.parametrize("name", ["label", "price"])
def test_a_grown_graph_is_predicted_from_its_known_answers(name, columns):
    def data(count):
        edges, nodes = ring(count, columns)
        nodes = nodes.drop(columns="price" if name == "label" else "label")
        return nl.Files(edges, nodes.assign(**{name: nodes[name].mask(nodes["id"] % 3 == 0)}), label=name)

    fit(nl.AutoClassify() if name == "label" else nl.AutoRegress(), data(300), out="run", max_epochs=6)
    found, truth = nl.load("run").predict(data(303)).predictions, ring(303)[1]
    for rows in (truth["id"] % 3 == 0, found["given"].notna() & (found["given"] != "")):
        if name == "label":
            assert (found["label"] == truth["label"])[rows].mean() > 0.9
        else:
            assert (found["value"] - truth["price"])[rows].abs().mean() < 0.15
            assert truth["price"].between(found["low"], found["high"])[rows].mean() > 0.8


def islands():
    """Forty pairs. The first of each has an answer, and the last ten of those are the test nodes."""
    first, y = torch.arange(40), torch.arange(80) % 2
    x = torch.randn(80, 1, generator=torch.Generator().manual_seed(0))
    hidden, unknown = (y.masked_fill(torch.arange(80) >= count, -1) for count in (30, 40))
    source, target = torch.cat([first, first[:28]]), torch.cat([first + 40, first[:28] + 2])
    return Graph(undirected(source, target, None, 80), x, hidden, 2, y_all=unknown), y


@pytest.mark.parametrize("many", [10, 1000], ids=["read again", "fitted again"])
def test_test_labels_answer_for_the_unknown_nodes_and_never_for_themselves(many, monkeypatch):
    monkeypatch.setattr(base, "MANY_LABELS", many)
    (graph, y), estimator = islands(), EnsembleClassifier(num_classes=2)
    without, found = (estimator.fit(own, Context()).predict(own) for own in (replace(graph, y_all=None), graph))
    assert torch.equal(found.probabilities[:40], without.probabilities[:40])
    assert torch.equal(found.probabilities[70:].argmax(1), y[70:])
    assert not torch.equal(without.probabilities[70:].argmax(1), y[70:])


def test_labels_that_are_added_after_the_fit_are_read():
    graph, y = islands()
    fitted = EnsembleClassifier(num_classes=2).fit(replace(graph, y_all=None), Context())
    assert torch.equal(fitted.predict(graph).probabilities[70:].argmax(1), y[70:])


def test_without_all_labels_only_the_training_ones_count():
    graph, estimator = (
        replace(islands()[0], train=torch.arange(20)),
        EnsembleClassifier(all_labels=False, num_classes=2),
    )
    other = replace(graph, y=graph.y.masked_fill(torch.arange(80) >= 20, -1), y_all=None)
    first, second = (estimator.fit(own, Context()).predict(own).probabilities for own in (graph, other))
    assert torch.equal(first, second)


def few_answers(seed, y, count):
    graph, draws = (
        nl.Planted(300, 3, num_features=16, graph_seed=seed).dataset.graph,
        torch.Generator().manual_seed(seed),
    )
    truth = y(graph, draws)
    hidden = torch.arange(300) >= count
    return replace(graph, y=truth.masked_fill(hidden, torch.nan if truth.is_floating_point() else -1)), truth


@pytest.mark.slow
def test_random_labels_get_a_confidence_near_chance():
    graphs = [few_answers(seed, lambda _, draws: torch.randint(4, (300,), generator=draws), 20)[0] for seed in range(8)]
    found = [EnsembleClassifier(num_classes=4).fit(graph, Context()).predict(graph) for graph in graphs]
    assert np.mean([own.probabilities.amax(1).mean() for own in found]) < 0.35


@pytest.mark.slow
def test_few_numbers_give_plausible_values_and_intervals_that_hold():
    covered = []
    for seed in range(12):
        graph, y = few_answers(
            seed, lambda graph, draws: (graph.x[:, 0] + torch.randn(300, generator=draws)).double(), 20
        )
        found = EnsembleRegressor().fit(graph, Context()).predict(graph)
        assert found.values.abs().max() < 2 * y[:20].abs().max()
        covered.append(((found.low <= y) & (y <= found.high))[20:].double().mean())
    assert np.mean(covered) > 0.86
