"""The nodes' attributes in the forms that pairs are compared by. No edge plays a part in them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from nodelight.graph.columns import MAX_WORD_SHARE
from nodelight.graph.links.products import row_dots
from nodelight.linalg.scipy_rows import Matrix, density, entry_rows, pruned_product, topk_per_row, with_values
from nodelight.linalg.threads import library_threads

MAX_WIDTH, MIN_WIDTH, MAX_ENTRIES = 256, 32, 2**25
MAX_COLUMNS, MAX_TERMS, COORDINATES = 16, 128, 4
NEAREST, SEARCH_WIDTH, MAX_SEARCHED = 5, 64, 50_000
LIKE_NODES, MIN_HOLDERS, MAX_TERM_PAIRS = 64, 16, 50_000_000
MAX_NODES_WITHOUT_TORCH = 5_000
"""Up to this many, importing torch takes longer than its SVD and its search for neighbours would save."""


class Attributes:
    """Features, reduced once for all the graphs that training hides edges from.

    Args:
        x: ``[N, F]``.
        columns: The features that each column of the node table became.
        in_torch: Whether torch finds the main directions and the nearest rows, rather than scikit-learn.

    Attributes:
        vectors: Unit rows along the main directions, half whitened. A node without attributes has zeros.
        coordinates: The first few of those directions, before rows are scaled.
        terms: Unit rows of the weightiest words and flags, if the features are sparse.
        present: Which nodes have any attribute.
    """

    def __init__(self, x: Matrix, columns: Sequence[slice], seed: int, in_torch: bool) -> None:
        self.seed, self.in_torch = seed, in_torch
        present, scaled = (x != 0).sum(axis=1) > 0, _scaled(x)
        reduced, values = self._main_directions(scaled, reduced_width(x.shape[0]))
        reduced /= np.sqrt(np.where(values > 0, values, np.inf))
        reduced = (reduced - reduced[present].sum(0) / max(1, int(present.sum()))) * present[:, None]
        self.vectors, self.coordinates = unit(reduced), reduced[:, :COORDINATES].copy()
        self._columns = [_column(x, part) for part in columns[:MAX_COLUMNS]] if len(columns) > 1 else []
        self.x, self.present = x, present
        self.terms: Any = None
        # The main directions lose the rare words, which say the most when they are shared.
        if not isinstance(scaled, np.ndarray):
            self._columns.append(_column(scaled, slice(None)))
            words: Any = self._columns[-1]
            self.terms = with_values(words, words.data.clip(min=0)) if x.shape[1] > 1 else None

    @cached_property
    def like_nodes(self) -> scipy.sparse.csr_array:
        """For each node, the cubed cosines of the nodes whose ``terms`` are most like its own, ``[N, N]``."""
        terms = self.terms
        holders = topk_per_row(terms.T.tocsr(), max(MIN_HOLDERS, MAX_TERM_PAIRS // max(1, terms.nnz)))
        return pruned_product(terms, holders, min(LIKE_NODES, max(MIN_HOLDERS, MAX_ENTRIES // terms.shape[0]))).power(3)

    def loadings(self) -> np.ndarray:
        """How each feature varies with each of the ``coordinates``, ``[F, 4]``."""
        return self.x.T @ self.coordinates

    def align(self, loadings: np.ndarray) -> None:
        """Turn the ``coordinates`` to match another graph's ``loadings``, since the sign of an axis is arbitrary."""
        own = self.loadings()
        if own.shape == loadings.shape:
            self.coordinates = self.coordinates @ scipy.linalg.orthogonal_procrustes(own, loadings)[0]

    def agreement(self, u: np.ndarray, v: np.ndarray) -> list[np.ndarray]:
        """For each column of the table: the gap between two nodes' numbers, or the cosine of their other values."""
        return [abs(x[u] - x[v]) if x.ndim == 1 else row_dots(x, x, u, v) for x in self._columns]

    def similar_pairs(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each of the first of these nodes, paired with the few among them that are most like it."""
        nodes = np.sort(nodes[:MAX_SEARCHED])
        points = self.vectors[nodes, :SEARCH_WIDTH]
        if self.in_torch:
            from nodelight.graph.neighbours import nearest_neighbours
            from nodelight.tasks.tensors import as_features

            near = nearest_neighbours(as_features(points), NEAREST, seed=self.seed).to_scipy()
            return nodes[entry_rows(near)], nodes[near.indices]
        from sklearn.neighbors import NearestNeighbors

        nodes, points = nodes[points.any(1)], unit(points[points.any(1)])
        if len(nodes) < 2:
            return nodes[:0], nodes[:0]
        search = NearestNeighbors(n_neighbors=min(NEAREST, len(nodes) - 1), algorithm="brute")
        with library_threads(1):
            gaps, near = search.fit(points).kneighbors()
        is_alike = gaps**2 < 2 - 1e-5  # Their cosine is positive.
        return nodes[is_alike.nonzero()[0]], nodes[near[is_alike]]

    def _main_directions(self, x: Matrix, width: int) -> tuple[np.ndarray, np.ndarray]:
        """``U * S`` and ``S`` of a randomised SVD."""
        if self.in_torch:
            from nodelight.linalg.svd import truncated_svd
            from nodelight.tasks.tensors import as_features

            scores, values, _ = truncated_svd(as_features(x), width, self.seed, iterations=2)
            return scores.numpy(), values.numpy()
        from sklearn.utils.extmath import randomized_svd

        left, values, _ = randomized_svd(x, width, n_iter=2, random_state=self.seed)
        values = values * (values > 1e-3 * values[0])
        return left * values, values


def _scaled(x: Matrix) -> Matrix:
    """Measurements, each in its own unit, are standardised. Words and flags get tf-idf."""
    if density(x) > MAX_WORD_SHARE:
        x = x if isinstance(x, np.ndarray) else x.toarray()
        mean, spread = (each(axis=0, dtype=float).astype(np.float32) for each in (x.mean, x.std))
        return (x - mean) / np.where(spread > 1e-6 * abs(mean), spread, np.float32(np.inf))
    idf = (np.log((1 + x.shape[0]) / (1 + (x != 0).sum(axis=0))) + 1).astype(np.float32)
    return unit(x * idf) if isinstance(x, np.ndarray) else _unit_rows(with_values(x, x.data * idf[x.indices]))


def reduced_width(num_nodes: int) -> int:
    """How many main directions to keep. Several smoothed copies are held at once, so a large graph gets fewer."""
    return int(np.clip(MAX_ENTRIES // num_nodes, MIN_WIDTH, MAX_WIDTH))


def unit(x: np.ndarray) -> np.ndarray:
    """Rows of length one; a zero row stays zero."""
    return x / np.sqrt(np.einsum("nd,nd->n", x, x) + np.float32(1e-30))[:, None]


def _unit_rows(x: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
    return with_values(x, x.data / np.sqrt(x.multiply(x).sum(axis=1) + np.float32(1e-30))[entry_rows(x)])


def _column(x: Matrix, part: slice) -> Matrix:
    values = scipy.sparse.csr_array(x[:, part])
    return (
        values.toarray()[:, 0]
        if values.shape[1] == 1
        else topk_per_row(_unit_rows(values), MAX_TERMS, abs(values.data))
    )
