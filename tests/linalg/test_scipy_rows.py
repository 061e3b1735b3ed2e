import numpy as np
import pytest
from hypothesis import given
from scipy.sparse import csr_array

from nodelight.graph.links.products import row_dots
from nodelight.linalg import scipy_rows
from nodelight.linalg.scipy_rows import pruned_product, topk_per_row
from tests.helpers import random_sparse, seeds


def test_topk_leaves_out_ties_with_the_first_loser():
    matrix = csr_array(np.array([[3, 1, 2, 0], [5, 4, 4, 0], [0, 0, 0, 1]], np.float32))
    assert topk_per_row(matrix, 2).toarray().tolist() == [[3, 0, 2, 0], [5, 0, 0, 0], [0, 0, 0, 1]]
    assert topk_per_row(matrix, 1, 1 / matrix.data).toarray().tolist() == [[0, 1, 0, 0], [0, 0, 0, 0], [0, 0, 0, 1]]


@given(seeds)
def test_blocked_products_equal_the_dense_ones(seed):
    left, right = (random_sparse(seed + offset, 9, 9).to_scipy() for offset in (0, 1))
    dense = left.toarray() @ right.toarray()
    i, j = np.random.default_rng(seed).integers(9, size=(2, 30))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scipy_rows, "BLOCK_ENTRIES", 7)
        pruned, dots = pruned_product(left, right, 3), row_dots(left, right, i, j)
    np.testing.assert_allclose(pruned.toarray(), dense * (dense >= np.sort(dense)[:, [-3]]), atol=1e-6)
    np.testing.assert_allclose(dots, (left.toarray() @ right.toarray().T)[i, j], atol=1e-6)
