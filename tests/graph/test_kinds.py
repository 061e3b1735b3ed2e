"""Kinds of node and relations, and a graph as PyG's types."""

import pandas as pd
import torch
from hypothesis import given

import nodelight as nl
from nodelight.tasks.classification import ClassificationTask
from tests.helpers import close, random_graph, seeds
from tests.methods.pyg.graphs import authors


def visible(graph, **options):
    return nl.InMemory(graph, **options).loaded_for(ClassificationTask(), None, all_columns=True).visible(True)


def test_a_plain_graph_has_one_kind_and_one_relation_with_its_direction_and_times():
    log = pd.DataFrame({"source": list("aab"), "target": list("bbc"), "time": [3, 5, 4]})
    for directed in (True, False):
        graph = nl.Files(log, directed=directed).dataset.graph
        (relation,) = graph.relations
        assert list(graph.kinds) == ["node"] and not graph.is_typed
        assert relation.directed == directed and relation.time.tolist() == [3, 5, 4]
        close(relation.adj, (graph.out_adj if directed else graph.adj).to_dense())


def test_a_typed_graph_keeps_every_kind_and_relation():
    data = authors()
    data["author", "wrote", "paper"].edge_time = torch.arange(180)
    graph = visible(data)
    assert {name: tuple(kind.x.shape) for name, kind in graph.kinds.items()} == {
        "author": (90, 2),
        "paper": (180, 3),
        "venue": (6, 6),
    }
    wrote, _ = graph.relations
    assert wrote.key == ("author", "wrote", "paper") and wrote.time.tolist() == list(range(180))
    out = graph.to_pyg()
    assert out.metadata() == nl.Sizes.of(graph, True).metadata and out.validate()
    assert torch.equal(out["paper", "rev_wrote", "author"].edge_index.flip(0), data["wrote"].edge_index)


def test_to_pyg_holds_only_the_labels_that_a_method_may_see():
    data = nl.Planted(60, 3).to_pyg()
    out = visible(data).to_pyg()
    assert (out.y[data.test_mask] == -1).all() and torch.equal(out.y[~data.test_mask], data.y[~data.test_mask])
    assert set(out.keys()) == {"x", "y", "edge_index", "edge_weight", "train_mask", "val_mask"}


def test_a_large_kind_with_no_features_takes_the_mean_of_its_neighbours():
    data = authors()
    data["venue"].num_nodes = 1001
    x, (paper, venue) = visible(data).to_pyg().x_dict, data["in"].edge_index
    close(x["venue"][2], x["paper"][paper[venue == 2]].mean(0))


def test_held_out_edges_leave_their_relation():
    graph = nl.InMemory(authors(), link_holdout=0.2)
    shown, hidden = graph.load(all_columns=True).graph.relations[0], graph.dataset.held_out.edges
    assert len(shown) == 144 and not shown.adj.to_dense()[hidden[0], hidden[1]].any()


@given(seeds)
def test_a_sample_starts_with_its_seeds_and_holds_only_true_edges(seed):
    adj, nodes = random_graph(seed, 30), torch.tensor([7, 2, 29])
    graph = nl.Graph(adj, torch.arange(30.0)[:, None], torch.arange(30), train=torch.arange(5))
    for fanout in (2, None):
        part = graph.to_pyg(nodes, hops=2, fanout=fanout)
        assert part.n_id[:3].tolist() == [7, 2, 29] and part.n_id[part.train_mask].tolist() == [2]
        assert part.x[:, 0].tolist() == part.y.tolist() == part.n_id.tolist()
        close(part.edge_weight, adj.to_dense()[tuple(part.n_id[part.edge_index])])
        received = part.edge_index[1].bincount(minlength=part.num_nodes)
        assert torch.equal(received[:3], adj.counts[nodes].clamp(max=fanout or 99))
