"""Agreement between partitions, against scikit-learn and SciPy's dense routines."""

import numpy as np
import pytest
import scipy.sparse
import torch
from hypothesis import given, settings, strategies
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from nodelight.tasks.agreement import adjusted_mutual_information, best_pairs, contingency
from nodelight.tasks.cluster_metrics import cluster_scores
from tests.helpers import seeds


@settings(max_examples=30, deadline=None, derandomize=True)
@given(seeds, strategies.integers(1, 40), strategies.integers(1, 40), strategies.sampled_from([6, 60, 3000]))
def test_ami_is_scikit_learns(seed, classes, clusters, size):
    random = np.random.default_rng(seed)
    first = random.zipf(1.5, size) % classes
    second = np.where(random.random(size) < 0.5, first, random.integers(clusters, size=size)) % clusters
    assert adjusted_mutual_information(first, second) == pytest.approx(
        adjusted_mutual_info_score(first, second), abs=1e-8
    )


@settings(max_examples=30, deadline=None, derandomize=True)
@given(seeds, strategies.integers(1, 9), strategies.integers(1, 9))
def test_the_best_pairs_are_those_of_the_dense_table(seed, rows, columns):
    table = np.random.default_rng(seed).integers(-5, 6, (rows, columns)).clip(0)
    assert table[best_pairs(scipy.sparse.csr_array(table))].sum() == table[linear_sum_assignment(table, True)].sum()


@pytest.mark.slow
def test_scores_take_a_hundred_thousand_clusters():
    """A dense table of them would take 80 GB."""
    y = torch.arange(300_000) // 3
    scores = cluster_scores(torch.where(y < 50_000, y, y // 2 * 2), y)
    assert scores["acc"] == 0.75 and scores["ami"] == pytest.approx(0.864, abs=1e-3)


def test_the_table_of_two_partitions_is_scikit_learns():
    first, second = np.random.default_rng(0).choice([-1, 0, 3, 40], (2, 50))
    assert contingency(first, second).toarray().tolist() == contingency_matrix(first, second).tolist()
