"""The linear probe's draws."""

import numpy as np
import torch

from nodelight.tasks import probes


def test_the_nodes_that_are_probed_do_not_follow_a_graph_drawn_from_the_same_seed(monkeypatch):
    monkeypatch.setattr(probes, "MAX_NODES", 100)
    y = torch.empty(200, dtype=torch.long)
    y[np.random.default_rng(0).permutation(200)] = torch.arange(200) // 100
    # With the plain seed, the first hundred nodes drawn would all be of one class, and there would be no scores.
    assert probes.probe_scores(torch.eye(2)[y], y, seed=0)["acc_10"] == 1
