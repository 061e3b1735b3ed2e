"""What the tasks for labels and numbers do for every method."""

import numpy as np
import pandas as pd
import pytest
import torch

import nodelight as nl
from nodelight.tasks.classification import suspect_labels
from tests.helpers import close, fit
from tests.methods.ensemble_tables import random_tables


def suspects(chance, y):
    return suspect_labels(torch.stack([1 - chance, chance], dim=1), y, (y >= 0).nonzero()[:, 0])


def test_a_suspect_is_confidently_contradicted_and_of_a_class_that_is_well_known():
    y = torch.tensor([0] * 20 + [1] * 20 + [-1])
    chance = torch.tensor([0.85, 0.99, 0.7] + [0.05] * 17 + [0.95] * 20 + [0.99])
    nodes, given = suspects(chance, y)
    assert nodes.tolist() == [1, 0]
    close(given, [0.01, 0.15])


def test_a_rare_label_is_judged_against_its_rarity():
    y = torch.tensor([1] * 10 + [0] * 290)
    chance = torch.tensor([0.001, 0.1] + [0.9] * 8 + [0.005] * 290)
    assert suspects(chance, y)[0].tolist() == [0]


def test_a_model_with_no_skill_accuses_nobody():
    y, noise = torch.tensor([1] * 30 + [0] * 970), torch.randn(1000, generator=torch.Generator().manual_seed(0))
    for chance in (torch.full((1000,), 0.03), (2 * noise - 3.5).sigmoid()):
        assert not len(suspects(chance, y)[0])


@pytest.mark.parametrize("kind", [nl.WVRN, nl.GAT, nl.AutoRegress])
def test_only_the_kind_that_has_answers_gets_them(kind):
    customers = np.repeat(np.arange(40), 2)
    products = customers % 2 + 2 * np.random.default_rng(0).integers(3, size=80)
    edges = pd.DataFrame({"customer": [f"c{n}" for n in customers], "product": [f"p{n}" for n in products]})
    nodes = pd.DataFrame({"id": [f"c{n}" for n in range(40)], "age": range(40), "label": [0, 1] * 18 + [None] * 4})
    result = fit(kind(), nl.Files(edges, nodes, bipartite=True), max_epochs=2, out="run", report=True)
    grown = nl.Files(edges[1:], nodes, bipartite=True) if kind.tags.inductive else None
    for table in (result.predictions, result.predict(grown).predictions):
        answers = table.filter(["confidence", "p_1", "value", "low"])
        assert answers.notna().eq(table["id"].str.startswith("c"), axis=0).all(axis=None)
        assert "label" not in table or (table["label"] != "").equals(table["id"].str.startswith("c"))


def labelled_tables(seed=0):
    edges, nodes = random_tables(100, seed)
    return edges, nodes.assign(label=np.where(nodes["a"] > 0, "up", "down"))


@pytest.mark.parametrize("change", ["columns", "columns and edges", "another graph"])
def test_nodes_that_trained_are_not_scored_on_a_later_snapshot(change):
    (edges, nodes), (other_edges, other_nodes) = labelled_tables(), labelled_tables(1)
    first = fit(nl.GAT(), nl.Files(edges, nodes), max_epochs=1)
    later = other_nodes if change == "another graph" else nodes.assign(b=nodes["b"] + 1)
    tested = nl.Files(edges if change == "columns" else other_edges, later).load(nl.GAT.task, first.method.schema)
    expected = range(100) if change == "another graph" else first.predictions.query("split == 'test'").index
    assert tested.parts["test"].tolist() == list(expected)


def test_a_split_may_be_called_random():
    edges, nodes = labelled_tables()
    splits = pd.DataFrame({"id": nodes["id"], "early": ["train"] * 50 + ["test"] * 50})
    splits["random"] = ["train"] * 50 + ["test"] * 10 + [""] * 40
    first = fit(nl.WVRN(), nl.Files(edges, nodes, splits=splits))
    again = first.test(nl.Files(edges, nodes, splits=splits, split="random"))
    assert (again.predictions["split"] == "test").sum() == 10


@pytest.mark.parametrize(("options", "is_offered"), [({}, True), ({"known_share": 0.5}, False)])
def test_every_label_is_offered_only_if_we_made_the_split_and_some_are_missing(options, is_offered):
    edges, nodes = labelled_tables()
    task = nl.AutoClassify.task
    assert task.visible(nl.Files(edges, nodes, **options).load(task), False).y_all is None
    nodes.loc[:9, "label"] = ""
    dataset = nl.Files(edges, nodes, **options).load(task)
    graph = task.visible(dataset, False)
    assert (graph.y_all is not None) == is_offered and (graph.y[dataset.parts["test"]] == -1).all()
