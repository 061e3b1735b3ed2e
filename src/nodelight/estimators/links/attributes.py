"""The nodes' attributes in the forms that pairs are compared by. No edge plays a part in them."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse
import torch

from nodelight.graph.feature_kinds import MAX_WORD_SHARE
from nodelight.graph.features import dense, density, row_norms, tfidf
from nodelight.graph.neighbours import nearest_neighbours
from nodelight.linalg.csr import Csr, Features
from nodelight.linalg.scipy_rows import entry_rows, row_dots, topk_per_row, with_values
from nodelight.linalg.svd import truncated_svd

MAX_WIDTH, MIN_WIDTH, MAX_ENTRIES = 256, 32, 2**25
MAX_COLUMNS, MAX_TERMS, COORDINATES = 16, 128, 4
NEAREST, SEARCH_WIDTH, MAX_SEARCHED = 5, 64, 50_000


class Attributes:
    """Features, reduced once for all the graphs that training hides edges from.

    Args:
        x: On the CPU, ``[N, F]``.
        columns: The features that each column of the node table became.

    Attributes:
        vectors: Unit rows along the main directions, half whitened. A node without attributes has zeros.
        coordinates: The first few of those directions, before rows are scaled.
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
        if isinstance(scaled, Csr):  # The main directions lose the rare words, which say the most when they are shared.
            self._columns.append(_column(scaled, slice(None)))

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
