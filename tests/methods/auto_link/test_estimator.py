import subprocess
import sys

import pytest

WITHOUT_LIGHTNING = """
import itertools, sys, torch
from nodelight.estimators.base import Context
from nodelight.estimators.links.estimator import LinkEstimator
from nodelight.graph.attributed import Graph, undirected

pairs = [pair for pair in itertools.combinations(range(24), 2) if pair[0] // 8 == pair[1] // 8 and pair != (1, 2)]
graph, stages = Graph(undirected(*torch.tensor(pairs).T, None, 24)), []
fitted = LinkEstimator().fit(graph, Context(stage=stages.append))
for model in (fitted, LinkEstimator().restore(fitted.state_dict(), Context())):
    assert divmod(model.predict(graph).scorer.ranking(1).keys[0], 24) == (1, 2)
assert stages[0].startswith("describing hidden edges") and stages[-1] == "fitting trees", stages
assert not {"lightning", "pytorch_lightning"} & set(sys.modules)
"""


@pytest.mark.slow
def test_it_fits_and_predicts_with_no_lightning_imported():
    subprocess.run([sys.executable, "-c", WITHOUT_LIGHTNING], check=True)
