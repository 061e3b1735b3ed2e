"""Fitting again in each sweep, where few labels are known."""

import pytest
import torch
from torch_geometric.data import Data

import nodelight as nl
from benchmarks.common import make
from nodelight.methods.relational import collective
from tests.helpers import close, fit


def few_known(homophily=0.7):
    return nl.Planted(1500, 3, num_features=0, homophily=homophily, known_share=0.05)


@pytest.mark.parametrize("homophily", [0.8, 0.02])
@pytest.mark.parametrize("name", ["CDRN", "NLB"])
def test_few_labels_are_enough(name, homophily):
    refitted, once = (
        fit(make(name, refit=refit), few_known(homophily), max_epochs=20).metrics["test/acc"] for refit in (None, False)
    )
    assert refitted > 0.9 and refitted > once + 0.1


def test_a_sample_of_the_known_nodes_is_enough(monkeypatch):
    monkeypatch.setattr(collective, "EXAMPLES", 60)
    monkeypatch.setattr(collective, "EXAMPLES_PER_CLASS", 1)
    result = fit(nl.NLB(), few_known(0.8), max_epochs=15)
    assert len(result.method.state["example_sums"]) == 60 and result.metrics["test/acc"] > 0.9


@pytest.mark.parametrize("name", ["CDRN", "NBC", "NLB"])
def test_a_known_node_gets_no_feedback_of_its_own_label(name):
    """On the path 0-1-2, node 1 would send node 0 just what it sends with node 2 as its only known neighbour."""
    edges = torch.tensor([(0, 1), (1, 2), (3, 4), (5, 6), (7, 8)]).T
    y, unknown = torch.tensor([0, 0, 1, 0, 0, 1, 1, 1, 0]), torch.tensor([1, 8])
    known = torch.ones(9, dtype=torch.bool).index_fill_(0, unknown, False)
    method = fit(make(name), Data(edge_index=edges, y=y, train_mask=known, num_nodes=9), max_epochs=1).method
    beliefs, aggregator = method.state["beliefs"], method.inputs.aggregator
    sums = aggregator.first(method._messages(beliefs))
    close(method._sums_without_feedback(sums, torch.tensor([0], device=sums.device)), method.message(beliefs[8:]), 1e-9)


@pytest.mark.parametrize("name", ["CDRN", "NLB", "NLB2"])
def test_a_refit_resumes_exactly(name):
    fit(make(name), few_known(), max_epochs=3, out="part")
    resumed = fit(make(name), few_known(), max_epochs=5, ckpt_path="part")
    assert resumed.predictions.equals(fit(make(name), few_known(), max_epochs=5).predictions)


def test_only_relaxation_refits():
    assert not fit(nl.CDRN(inference="iterative"), few_known(), max_epochs=1).method.refits
    with pytest.raises(nl.InputError, match="needs relaxation"):
        fit(nl.CDRN(inference="gibbs", refit=True), few_known())
