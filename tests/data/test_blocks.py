"""What is done a block at a time does not depend on the size of a block."""

import errno
import os

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch

import nodelight as nl
from nodelight.data import encoding
from nodelight.graph.features import dense
from nodelight.linalg import tensors
from nodelight.runs.saved import _upper_half
from nodelight.store import memory
from nodelight.tasks.cluster_descriptions import Describer, _top
from tests.helpers import clique_tables, random_graph


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(tensors, "BLOCK_ENTRIES", 200)


def test_a_planted_graph_is_the_one_that_it_always_was(small_blocks):
    assert nl.Planted(300, 3, num_features=4).read({}).fingerprint([]).startswith("d766d179569d8826")


@pytest.mark.parametrize("room", [True, False])
def test_dense_features_equal_sparse_ones_also_in_a_file(monkeypatch, room):
    def fill(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tensors, "BLOCK_ENTRIES", 20)
    monkeypatch.setattr(memory, "SMALL_BYTES", 0)
    monkeypatch.setattr(memory, "MAX_SHARE", 0)
    if not room:
        monkeypatch.setattr(os, "posix_fallocate", fill, raising=False)
    nodes = nl.Files(*clique_tables(), -np.eye(12, 3)).read({}).nodes
    x, _, _, fitted = encoding.encode(nodes)
    other = encoding.encode(nodes, fitted | {"sparse": True}).x
    assert isinstance(x, torch.Tensor) and x.numpy().tobytes() == dense(other).numpy().tobytes()


def test_clusters_are_described_alike(monkeypatch):
    dataset = nl.Planted(200, 4, num_features=3, signal=1).dataset
    clusters = dataset.graph.y * 2 - 1  # One block is in no cluster, and the numbers have gaps.
    whole = Describer(dataset).clusters(clusters)
    monkeypatch.setattr(tensors, "BLOCK_ENTRIES", 1000)
    pd.testing.assert_frame_equal(Describer(dataset).clusters(clusters), whole)
    members = (clusters[:, None] == torch.tensor(whole["cluster"].tolist())).float()
    between = members.T @ dataset.graph.adj.to_dense() @ members
    assert whole["weight_inside"].tolist() == pytest.approx((between.diagonal() / between.sum(1)).tolist(), abs=6e-4)


def test_the_top_items_are_those_of_a_full_sort():
    random = np.random.default_rng(0)
    owner, values, ties = random.geometric(0.4, 500), random.integers(30, size=500), random.permutation(500)
    order = np.lexsort((ties, -values))
    expected = [order[owner[order] == each][:3].tolist() for each in range(20)]
    assert [best.tolist() for best in _top(owner, np.arange(500), values, ties, 20, 3)] == expected


def test_the_upper_half_of_a_graph(small_blocks):
    adj = random_graph(0, 40).to_scipy()
    assert (_upper_half(adj) != scipy.sparse.triu(adj)).nnz == 0
