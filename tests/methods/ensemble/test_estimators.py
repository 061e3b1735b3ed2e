"""The ensemble as plain estimators."""

import subprocess
import sys

import pytest

SCRIPT = """
import sys

import torch

from nodelight.estimators.base import Context
from nodelight.estimators.ensemble.classifier import EnsembleClassifier
from nodelight.estimators.ensemble.regressor import EnsembleRegressor
from nodelight.graph.attributed import Graph, undirected

nodes, x = torch.arange(50), torch.linspace(-1, 1, 50)[:, None]
ring, hidden = undirected(nodes, nodes.roll(1), None, 50), nodes % 5 == 2


def check(estimator, y, unknown, answers):
    stages, graph = [], Graph(ring, x + x.sign(), y.masked_fill(hidden, unknown), num_classes=2)
    state = estimator.fit(graph, Context(stage=stages.append)).state_dict()
    for is_new in (False, True):
        found = answers(estimator.restore(state, Context()).predict(graph, is_new))
        torch.testing.assert_close(found[hidden], y[hidden], atol=0.2, rtol=0)
    assert stages[0] == "linear models" and "blend" in stages


check(EnsembleClassifier(num_classes=2), (x[:, 0] > 0).long(), -1, lambda found: found.probabilities.argmax(1))
check(EnsembleRegressor(), (x + x.sign())[:, 0].double(), torch.nan, lambda found: found.values)
assert not {"lightning", "pytorch_lightning"} & set(sys.modules)
"""


@pytest.mark.slow
def test_both_fit_restore_and_predict_with_no_lightning():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
