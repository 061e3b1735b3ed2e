"""The papers' clustering methods, on a graph whose edges also follow groups that the features know nothing of."""

import pytest
import torch
from torch_geometric.data import Data

from benchmarks.common import make
from tests.helpers import fit


def topics_and_towns(seed):
    """Noisy features and some edges follow 3 topics. More edges follow 10 towns."""
    draws, nodes = torch.Generator().manual_seed(seed), torch.arange(300)
    topic, town, pairs = nodes % 3, nodes // 30, torch.combinations(nodes).T
    chance = 0.15 * (topic[pairs[0]] == topic[pairs[1]]) + 0.6 * (town[pairs[0]] == town[pairs[1]])
    x = torch.eye(3, 32)[topic] + 0.25 * torch.randn(300, 32, generator=draws)
    return Data(x, pairs[:, torch.rand(len(chance), generator=draws) < chance], y=topic)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("name", ["DAEGC", "DAEGCX2"])
def test_training_keeps_the_clusters_that_the_features_bear_out(name, seed):
    assert fit(make(name, 3), topics_and_towns(seed), seed=seed, max_epochs=40).metrics["cluster/nmi"] > 0.9
