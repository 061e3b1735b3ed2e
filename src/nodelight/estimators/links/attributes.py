"""The nodes' attributes in the forms that pairs are compared by. No edge plays a part in them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse
import torch

from nodelight.graph.feature_kinds import MAX_WORD_SHARE
from nodelight.graph.features import dense, density, row_norms, tfidf
from nodelight.graph.links.products import row_dots
from nodelight.graph.neighbours import nearest_neighbours
from nodelight.linalg.csr import Csr, Features
from nodelight.linalg.scipy_rows import entry_rows, pruned_product, topk_per_row, with_values
from nodelight.linalg.svd import truncated_svd

MAX_WIDTH, MIN_WIDTH, MAX_ENTRIES = 256, 32, 2**25
MAX_COLUMNS, MAX_TERMS, COORDINATES = 16, 128, 4
NEAREST, SEARCH_WIDTH, MAX_SEARCHED = 5, 64, 50_000
LIKE_NODES, MIN_HOLDERS, MAX_TERM_PAIRS = 64, 16, 50_000_000


class Attributes:
    """Features, reduced once for all the graphs that training hides edges from.

    Args:
        x: On the CPU, ``[N, F]``.
        columns: The features that each column of the node table became.

    Attributes:
        vectors: Unit rows along the main directions, half whitened. A node without attributes has zeros.
        coordinates: The first few of those directions, before rows are scaled.
        terms: Unit rows of the weightiest words and flags, if the features are sparse.
        present: Which nodes have any attribute.
    """

    def __init__(self, x: Features, columns: Sequence[slice], seed: int) -> None:
        present = row_norms(x).numpy() > 0
        if density(x) > MAX_WORD_SHARE:  # These are measurements, each in its own unit, rather than words or flags.
            spread, mean = torch.std_mean(dense(x), dim=0, correction=0)
            scaled: Features = torch.where(spread > 1e-6 * mean.abs(), (dense(x) - mean) / spread, 0)
        else:
            scaled = tfidf(x)
        width = reduced_width(len(x))
        reduced, values = (part.numpy() for part in truncated_svd(scaled, width, seed, iterations=2)[:2])
        reduced /= np.sqrt(np.where(values > 0, values, np.inf))
        reduced = (reduced - reduced[present].sum(0) / max(1, int(present.sum()))) * present[:, None]
        self.vectors, self.coordinates, self.seed = unit(reduced), reduced[:, :COORDINATES].copy(), seed
        self._columns = [_column(x, part) for part in columns[:MAX_COLUMNS]] if len(columns) > 1 else []
        self.x, self.present = x, present
        self.terms: Any = None
        if isinstance(scaled, Csr):  # The main directions lose the rare words, which say the most when they are shared.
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
        return (self.x.to_scipy() if isinstance(self.x, Csr) else self.x.numpy()).T @ self.coordinates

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
        near = nearest_neighbours(torch.from_numpy(self.vectors[nodes, :SEARCH_WIDTH]), NEAREST, seed=self.seed)
        return nodes[near.row.numpy()], nodes[near.col.numpy()]


def reduced_width(num_nodes: int) -> int:
    """How many main directions to keep. Several smoothed copies are held at once, so a large graph gets fewer."""
    return int(np.clip(MAX_ENTRIES // num_nodes, MIN_WIDTH, MAX_WIDTH))


def unit(x: np.ndarray) -> np.ndarray:
    """Rows of length one; a zero row stays zero."""
    return x / np.sqrt(np.einsum("nd,nd->n", x, x) + np.float32(1e-30))[:, None]


def _column(x: Features, part: slice) -> np.ndarray | scipy.sparse.csr_array:
    values = x.to_scipy()[:, part] if isinstance(x, Csr) else scipy.sparse.csr_array(x[:, part].numpy())
    if values.shape[1] == 1:
        return values.toarray()[:, 0]
    lengths = np.sqrt(values.multiply(values).sum(axis=1) + np.float32(1e-30))
    return topk_per_row(with_values(values, values.data / lengths[entry_rows(values)]), MAX_TERMS, abs(values.data))
