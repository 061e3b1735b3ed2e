import torch
from hypothesis import given

from nodelight.graph import csr, sampling
from nodelight.graph.features import side_by_side
from nodelight.graph.kmeans import kmeans
from nodelight.graph.neighbours import nearest_neighbours, similarity_graph
from nodelight.graph.products import pruned_product, row_dots
from nodelight.graph.proximity import proximity, proximity_on_edges
from nodelight.graph.sharing import shared, sharing
from nodelight.graph.svd import truncated_svd
from tests.helpers import adjacency, close, double, random_graph, random_sparse, seeds


@given(seeds)
def test_operations_equal_the_dense_ones(seed):
    matrix, graph, rows = random_sparse(seed, 7, 5), random_graph(seed), torch.tensor([4, 0, 4])
    full = matrix.to_dense()
    close(matrix.T, full.T)
    close(matrix[rows], full[rows])
    close(matrix.dense_rows(rows), full[rows])
    close(side_by_side([matrix, full]), full.repeat(1, 2))
    close(graph.with_diagonal(2.0), graph.to_dense() + 2 * torch.eye(12))
    close(matrix.softmax(), full.masked_fill(full == 0, -torch.inf).softmax(1).nan_to_num())
    close(matrix.strongest(2), full * (full >= full.topk(2).values[:, -1:]))


def test_products_have_the_right_gradients():
    matrix = double(random_sparse(0, 6, 5))
    left, right = (torch.rand(rows, 3, dtype=torch.float64, requires_grad=True) for rows in (6, 5))
    assert torch.autograd.gradcheck(lambda v, d: matrix.with_values(v) @ d, (matrix.values.requires_grad_(), right))
    assert torch.autograd.gradcheck(lambda a, b: matrix.sampled_product(a, b).values, (left, right))


def test_the_kernel_for_large_operands_agrees(monkeypatch):
    monkeypatch.setattr("nodelight.graph.pattern.CACHED_ENTRIES", 0)
    graph, x = random_graph(0), torch.rand(12, 3)
    close(graph @ x, graph.to_dense() @ x)


def test_sparse_products_are_the_same_in_small_blocks(monkeypatch):
    monkeypatch.setattr("nodelight.graph.tensors.BLOCK_ENTRIES", 16)
    left, right = random_sparse(1, 9, 30), random_sparse(2, 30, 8)
    product = left.to_dense() @ right.to_dense()
    close(pruned_product(left, right, keep=8), product)
    close(row_dots(left, right.T, *torch.cartesian_prod(torch.arange(9), torch.arange(8)).T), product.flatten())


def test_a_hub_makes_no_false_hubs():
    star = adjacency([(0, leaf) for leaf in range(1, 2001)])
    assert pruned_product(star, star, keep=8).binary().column_sums().max() <= 24


def test_proximity_of_a_path():
    path = adjacency([(0, 1), (1, 2)])
    close(proximity(path.row_normalized(), 2), [[0.25, 0.5, 0.25]] * 3)
    looped = torch.tensor([[11, 11, 2], [11, 14, 11], [2, 11, 11]]) / torch.tensor([[24], [36], [24]])
    close(proximity(path.with_diagonal().row_normalized(), 2), looped)


@given(seeds)
def test_proximity_on_edges_equals_the_masked_powers(seed):
    step = random_graph(seed).with_diagonal().row_normalized()
    full = step.to_dense()
    close(proximity_on_edges(step, 3), (full + full @ full + full @ full @ full) / 3 * (full > 0))


def test_repeated_edges():
    assert adjacency([(0, 1), (1, 0), (0, 1), (1, 1)]).to_dense().tolist() == [[0, 1], [1, 0]]
    for weights, total in ([2.0, 2.0, 0.0], 2), ([2.0, 3.0, 0.0], 5), ([2.0, 2.0, 2.0], 4):
        assert adjacency([(0, 1), (1, 0), (0, 1)], weights=weights).values.tolist() == [total] * 2


def test_similarity_graphs_worked_by_hand():
    root = 0.5**0.5
    close(similarity_graph(torch.tensor([[1.0, 0], [1, 1], [0, 1]]), 1), [[0, root, 0], [root, 0, root], [0, root, 0]])
    graph = similarity_graph(csr.Csr.from_dense(torch.tensor([[1.0, 1, 0], [1, 0, 0], [0, 1, 1], [0, 0, 1]])), 1)
    close(graph, adjacency([(0, 1), (2, 3)]).to_dense() * root)


def test_the_index_finds_most_true_neighbours():
    torch.manual_seed(0)
    points = torch.randn(40, 200).repeat(50, 1) + 0.3 * torch.randn(2000, 200)
    exact, indexed = (nearest_neighbours(points, 5, form).binary() for form in ("exact", "approximate"))
    assert (exact.merged(indexed).values == 2).sum() > 0.85 * len(exact.col)


def test_svd_finds_the_leading_values():
    matrix = random_sparse(0, 60, 20)
    close(truncated_svd(matrix, 4)[1], torch.linalg.svdvals(matrix.to_dense())[:4], 1e-2)


def test_kmeans_separates_uneven_blobs():
    torch.manual_seed(0)
    truth = torch.tensor([0] * 90 + [1] * 5 + [2] * 5)
    found = kmeans(5 * torch.eye(3)[truth] + 0.3 * torch.randn(100, 3), 3)[0]
    assert len(set(zip(truth.tolist(), found.tolist()))) == len(found.unique()) == 3


@given(seeds)
def test_a_receptive_field_computes_its_nodes_exactly(seed):
    graph, nodes = random_graph(seed, 30), torch.tensor([2, 9, 29])
    x, layers = sampling.receptive_field(torch.eye(30), (graph,), nodes, depth=2)
    close(layers[1][0] @ (layers[0][0] @ x), (graph.to_dense() @ graph.to_dense())[nodes])
    close(sampling.subgraph(graph, nodes), graph.to_dense()[nodes][:, nodes])


def test_neighbours_are_drawn_fairly():
    torch.manual_seed(0)
    star, hub = (
        adjacency([(0, leaf) for leaf in range(1, 8)], 9, [1.0] * 6 + [6.0]),
        torch.zeros(4000, dtype=torch.long),
    )
    sampled = sampling.sample_neighbours(star, hub, fanout=3)
    close(sampled.binary().column_sums()[1:8] / 4000, [3 / 7] * 7, 0.03)
    close(sampling.draw_neighbour(star, hub).bincount()[1:] / 4000, [1 / 12] * 6 + [0.5], 0.03)
    assert sampling.draw_neighbour(star, torch.tensor([8])).tolist() == [8]


def test_preprocessing_is_shared_by_content_and_only_on_request():
    calls = []
    remembered = shared(lambda graph: calls.append(graph))
    with sharing({}):
        for seed in (0, 0, 1):
            remembered(random_graph(seed))
    remembered(random_graph(0))
    assert len(calls) == 3
