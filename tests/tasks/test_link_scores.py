import numpy as np
import pytest
import torch

import nodelight as nl
from nodelight.graph.links.flags import rare_flags
from nodelight.graph.links.pairs import LinkGraph
from nodelight.tasks.holdout import HeldOut
from nodelight.tasks.link_scores import index_scores, ranking_scores
from nodelight.tasks.links.reasons import PairReasons
from nodelight.tasks.tensors import as_matrix
from tests.helpers import adjacency


def reasons_for(links, names, x, feature_names):
    reasons = PairReasons(links, names, rare_flags(as_matrix(x), links.num_nodes), feature_names)
    return lambda u, v: reasons(links.key(u, v), u, v)


def test_hits_and_reciprocal_rank_worked_by_hand():
    others = np.arange(200.0)  # The 100th best is 100.
    edges = np.repeat([500, 198.5, 100, -1], 50)
    scores = ranking_scores(np.r_[edges, others])
    assert scores["hits_100"] == 0.5
    assert scores["mrr"] == pytest.approx((1 + 1 / 2 + 1 / 100.5 + 1 / 201) / 4)


def test_a_constant_score_hits_nothing():
    scores = ranking_scores(np.zeros(20))
    assert (scores["hits_100"], scores["auc"], scores["mrr"]) == pytest.approx((0, 0.5, 1 / 6))


def test_the_indices_are_scored_on_the_visible_graph():
    graph = nl.Graph(adjacency([(0, 1), (1, 2), (2, 3), (3, 4)]))
    held_out = HeldOut(torch.tensor([[0], [2]]), torch.tensor([[0], [4]]))
    scores = index_scores(graph, held_out, lists=True)["adamic_adar"]
    assert (scores["mrr"], scores["hits_100"]) == (1, 1)
    assert scores["precision_100"] == pytest.approx(1 / 6)  # There are only six open pairs.


def test_each_kind_of_reason():
    edges = np.array([(0, 2), (1, 2), (0, 3), (1, 3), (2, 4), (4, 5)]).T
    x = torch.zeros(8, 3)
    x[[0, 1], 0], x[[5, 6], 1], x[:, 2] = 1, 1, torch.linspace(-1, 1, 8)
    names = np.array("ann bob cy di ed flo gus hal".split(), object)
    reasons = reasons_for(LinkGraph(8, *edges, np.ones(6)), names, x, ["city = Oslo", "chess", "age"])
    assert reasons(*np.array([(0, 1), (5, 6), (0, 5), (6, 4), (7, 5)]).T).tolist() == [
        "2 shared neighbours: di, cy; 1 shared attribute: city = Oslo",
        "1 shared attribute: chess",
        "ann is linked to cy, which shares 1 neighbour with flo",
        "ed is linked to flo, which is like gus (1 shared attribute: chess)",
        "no close tie; they have 0 and 1 link",
    ]
