"""Nearest neighbours, exact and approximate."""

import subprocess
import sys

import pytest
import torch

from nodelight.graph.features import unit_rows
from nodelight.graph.neighbours import nearest_neighbours, similarity_graph
from nodelight.linalg import csr, search
from tests.helpers import adjacency, close


def test_similarity_graphs_worked_by_hand():
    root = 0.5**0.5
    close(similarity_graph(torch.tensor([[1.0, 0], [1, 1], [0, 1]]), 1), [[0, root, 0], [root, 0, root], [0, root, 0]])
    graph = similarity_graph(csr.Csr.from_dense(torch.tensor([[1.0, 1, 0], [1, 0, 0], [0, 1, 1], [0, 0, 1]])), 1)
    close(graph, adjacency([(0, 1), (2, 3)]).to_dense() * root)


def recall(x, count=5):
    exact, found = (nearest_neighbours(x, count, form) for form in ("exact", "approximate"))
    return (exact.binary().merged(found.binary()).values == 2).sum() / len(exact.col)


@pytest.mark.parametrize("width", [16, 200])
def test_the_approximate_search_finds_most_true_neighbours(width):
    torch.manual_seed(0)
    assert recall(torch.randn(2000, 8) @ torch.randn(8, width) + 0.1 * torch.randn(2000, width)) > 0.95


def test_rows_that_share_only_a_rare_word_find_each_other():
    torch.manual_seed(0)
    common, rare = (torch.rand(2000, 300) < 0.02).float(), 3 * torch.eye(1000).repeat(2, 1)
    assert recall(csr.Csr.from_dense(torch.cat([common, rare], dim=1)), 1) > 0.99


@pytest.mark.parametrize("rows", [2, 30, 300])
@pytest.mark.parametrize("sparse", [False, True])
def test_it_is_exact_when_every_cell_is_probed(rows, sparse):
    torch.manual_seed(0)
    x = torch.randn(rows, 6)
    x[0] = 0
    x = csr.Csr.from_dense(x) if sparse else x
    close(nearest_neighbours(x, 40, "approximate"), nearest_neighbours(x, 40, "exact").to_dense())


@pytest.mark.parametrize("width", [6, 200])
def test_it_gives_true_cosines_with_other_rows_and_repeats_under_a_seed(width):
    torch.manual_seed(0)
    x = unit_rows(torch.randn(1500, width))
    found, again = (nearest_neighbours(x, 4, "approximate", seed=1) for _ in range(2))
    assert (found.counts == 4).all() and (found.row != found.col).all()
    assert ((found.row * 1500 + found.col).diff() > 0).all() and torch.equal(found.col, again.col)
    close(found.values, (x[found.row] * x[found.col]).sum(1))


def test_zero_rows_have_no_neighbours():
    assert not len(nearest_neighbours(torch.zeros(100, 4), 3, "approximate").col)


def test_copies_of_one_row_do_not_make_the_search_quadratic():
    x = torch.eye(2).repeat(20_000, 1)
    assert sum(len(queries) * len(cell) for queries, cell in search._plan_search(x, 0)) < len(x) ** 2 / 10
    close(nearest_neighbours(x[:4000], 3, "approximate").row_sums(), [3] * 4000)


@pytest.mark.slow
def test_a_fit_never_imports_faiss():
    """faiss bundles an OpenMP runtime, and on macOS a process that has both it and torch's aborts."""
    script = """
import sys
import nodelight as nl
method = nl.DAEGCX2(num_clusters=2, form="approximate", pretrain_epochs=1)
result = nl.fit(method, nl.Planted(100, 2), accelerator="cpu", max_epochs=2)
assert "Similar nodes are found by approximate search." in result.info["notes"]
assert "faiss" not in sys.modules
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
