"""The search as plain ``fit`` and ``predict``, with no Trainer."""

import subprocess
import sys

import pytest
import torch

import nodelight as nl
from nodelight.estimators.base import Context
from nodelight.estimators.communities.estimator import CommunityEstimator
from nodelight.graph import host_network
from nodelight.linalg import tensors
from nodelight.linalg.threads import torch_threads

TWO_CLIQUES = """
import sys, torch
from nodelight.estimators.base import Context
from nodelight.estimators.communities.estimator import CommunityEstimator
from nodelight.graph.attributed import Graph, undirected

pairs = torch.combinations(torch.arange(6))
graph = Graph(undirected(*torch.cat([pairs, pairs + 6]).T, None, 12))
clusters = CommunityEstimator().fit(graph, Context()).predict(graph).clusters
assert clusters.tolist() == [0] * 6 + [1] * 6
assert not {"lightning", "pytorch_lightning"} & set(sys.modules)
"""


@pytest.mark.slow
def test_it_runs_with_no_lightning_imported():
    subprocess.run([sys.executable, "-c", TWO_CLIQUES], check=True)


def test_it_names_its_stages_and_restores_from_its_state():
    graph, stages = nl.Planted(200, 4, homophily=0.9).dataset.graph, []
    fitted = CommunityEstimator().fit(graph, Context(stage=stages.append))
    again = CommunityEstimator().restore(fitted.state_dict(), Context())
    assert {"edges", "columns", "levels"} <= set(stages)
    assert again.predict(graph, is_new=True).clusters.equal(fitted.predict(graph).clusters)


@pytest.mark.slow
@pytest.mark.parametrize("homophily", [0.8, 0.35])
def test_the_number_of_threads_changes_no_cluster(homophily, monkeypatch):
    monkeypatch.setattr(host_network, "MIN_ENTRIES_PER_THREAD", 500)
    monkeypatch.setattr(tensors, "BLOCK_ENTRIES", 4000)
    graph, answers = nl.Planted(600, 4, num_features=16, homophily=homophily, signal=1).dataset.graph, []
    for count in (1, 3):
        with torch_threads(count):
            answers.append(CommunityEstimator().fit(graph, Context()).predict(graph))
    assert answers[0].clusters.equal(answers[1].clusters)
    torch.testing.assert_close(answers[0].confidence, answers[1].confidence, atol=1e-3, rtol=0)
