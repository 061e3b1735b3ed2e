"""The search as plain ``fit`` and ``predict``, with no Trainer."""

import subprocess
import sys

import pytest

import nodelight as nl
from nodelight.estimators.base import Context
from nodelight.estimators.communities.estimator import CommunityEstimator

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
    assert {"edges", "confidence and levels"} <= set(stages)
    assert again.predict(graph, is_new=True).clusters.equal(fitted.predict(graph).clusters)
