import math

import torch
from hypothesis import given

from nodelight import AGRWNC, BRWCD, Csr
from nodelight.graph import surfing, walks
from nodelight.graph.metapaths import MetaPath
from tests.helpers import adjacency, close, random_graph, random_sparse, seeds

GRAPH = adjacency([(0, 1), (0, 2), (1, 2), (2, 3)])
X = Csr.from_dense(torch.tensor([[1.0, 0], [1, 0], [1, 1], [0, 1]]))
PATH = adjacency([(0, 1), (1, 2), (2, 3)], num_nodes=5)


def test_brwcd_worked_example():
    parts, weights = walks.biased_blocks(GRAPH, X, 0.5, alpha=1), walks.background(GRAPH, X, 0.5)
    close(weights, [0.8667, 0.8667, 2, 0.7, 0.8667, 0.7])
    close(parts.node_node.to_dense()[[0, 2, 3]], [[0, 0.5525, 0.4475, 0], [0.3087, 0.3087, 0, 0.3826], [0, 0, 1, 0]])
    close(parts.node_attribute, [[1, 0], [1, 0], [0.6, 0.4], [0, 1]])
    close(parts.attribute_node, [[0.3466, 0.3466, 0.3068, 0], [0, 0, 0.4268, 0.5732]])
    matrix = walks.cooccurrence_columns(walks.enlarged(parts, 0.5), weights, 2, torch.arange(6))
    close(matrix[[0, 3]], [[0, 0.5162, 0, 0, 0.7267, 0], [0, 0, 0.1745, 0.4937, 0, 0.9892]])
    close(matrix, matrix.T)


def test_agrwnc_worked_example():
    close(
        walks.attentive_step(GRAPH, X, 1, 2, 0.5).to_dense()[[0, 3]],
        [[0, 0.6455, 0.3274, 0.0271], [0.0834, 0.0834, 0.8333, 0]],
    )
    walk = AGRWNC(2, tfidf=False, hub_bias=1, temperature=0.5, attribute_stay=0.2).walk(GRAPH, X, 0.5).to_dense()
    close(walk[[0, 4]], [[0, 0.3228, 0.1637, 0.0135, 0.5, 0], [0.2773, 0.2773, 0.2454, 0, 0, 0.2]])


def test_agrwnc_with_its_parts_off_walks_as_brwcd():
    close(
        AGRWNC(2, tfidf=False, hops=1, temperature=1e9, attribute_stay=0).walk(GRAPH, X, 0.5),
        BRWCD(2).walk(GRAPH, X, 0.5).to_dense(),
    )


def test_all_columns_as_landmarks_give_the_exact_embedding():
    graph, x = random_graph(0, 20, weighted=False), random_sparse(0, 20, 6)
    walk, weights = BRWCD(2).walk(graph, x, 0.5), walks.background(graph, x, 0.5)
    exact, sampled = (walks.walk_embedding(walk, weights, 3, 8, landmarks, 0) for landmarks in (None, 26))
    close(exact @ exact.T, sampled @ sampled.T, 1e-3)


def test_signed_features_are_split():
    x = torch.tensor([[1.0, -2], [-3, 0]])
    for form in (x, Csr.from_dense(x)):
        close(walks.as_attributes(form), [[1, 0, 0, 2], [0, 0, 3, 0]])


def test_words_are_all_kept_however_they_are_stored():
    x = (torch.arange(100) % 3 == 0).float().repeat(4, 1)
    close(walks.as_attributes(x), x)


def test_surfing_a_path():
    close(
        surfing.surf(PATH, torch.eye(5), 3, 0.98)[:2, :4],
        [[0.5498, 1.7251, 0.4898, 0.2353], [0.8625, 0.7947, 1.0978, 0.2449]],
    )
    close(surfing.visits(PATH, slice(0, 2), 3, 0.98), [[0, 0.7041, 0.1999, 0.0960, 0], [0.3911, 0, 0.4978, 0.1111, 0]])
    ppmi = surfing.exact_profiles(PATH, 3, 0.98, use_ppmi=True).to_dense()
    close(ppmi[[0, 1, 4]], [[0, 0.6977, 0, 0, 0], [0.9614, 0, 0.3510, 0, 0], [0] * 5])


def test_ppmi_of_a_complete_graph():
    complete = Csr.from_dense(1 - torch.eye(4))
    close(surfing.exact_profiles(complete, 3, 0.98, True), (1 - torch.eye(4)) * math.log(4 / 3))


def test_ppmi_ignores_the_block_size_and_the_unit_of_weight(monkeypatch):
    graph = random_graph(0)
    whole = surfing.exact_profiles(graph, 5, 0.9, True).to_dense()
    monkeypatch.setattr("nodelight.graph.tensors.BLOCK_ENTRIES", 300)
    close(surfing.exact_profiles(graph.with_values(7 * graph.values), 5, 0.9, True), whole)


@given(seeds)
def test_a_metapath_acts_as_its_product(seed):
    first, second = random_sparse(seed, 8, 5), random_sparse(seed + 1, 5, 8)
    for factors, symmetric in (
        ([first, first.T], True),
        ([first, second], False),
        ([first, second, second.T, first.T], True),
    ):
        product = torch.linalg.multi_dot([factor.to_dense() for factor in factors])
        close(MetaPath("", factors, symmetric) @ torch.eye(8), ((product + product.T) / 2).fill_diagonal_(0))
