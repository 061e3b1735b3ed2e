"""How well two partitions agree, from a sparse table, so that both may have any number of parts."""

import numpy as np
import pandas as pd
import scipy.sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.special import entr, gammaln
from sklearn.metrics import mutual_info_score


def contingency(first: np.ndarray, second: np.ndarray) -> scipy.sparse.csr_array:
    """Return how many nodes each part of the first partition shares with each of the second, parts in rising order."""
    (row, rows), (column, columns) = (pd.factorize(np.asarray(parts), sort=True) for parts in (first, second))
    cells, counts = np.unique(row * len(columns) + column, return_counts=True)
    return scipy.sparse.csr_array((counts, np.divmod(cells, len(columns))), (len(rows), len(columns)))


def adjusted_mutual_information(first: np.ndarray, second: np.ndarray) -> float:
    """Mutual information, less what chance gives, over the mean entropy less the same (Vinh, Epps and Bailey, 2010).

    It equals scikit-learn's, which takes minutes once both partitions have thousands of parts.
    """
    table = contingency(first, second)
    rows, columns = (np.asarray(table.sum(axis)).ravel() for axis in (1, 0))
    if table.nnz == len(rows) == len(columns):
        return 1.0
    chance = _expected_information(rows, columns)
    entropy = (entr(rows / len(first)).sum() + entr(columns / len(first)).sum()) / 2
    return float((mutual_info_score(None, None, contingency=table) - chance) / max(entropy - chance, 1e-15))


def _expected_information(rows: np.ndarray, columns: np.ndarray) -> float:
    """Parts of equal size are counted together, and overlaps too unlikely to matter are left out."""
    total, information = int(rows.sum()), 0.0
    log_factorial = gammaln(np.arange(total + 1) + 1)
    sizes, repeats = np.unique(columns, return_counts=True)
    for size, times in zip(*np.unique(rows, return_counts=True)):
        mean = size * sizes / total
        reach = 8 * np.sqrt(mean) + 12
        low = np.maximum(np.maximum(1, size + sizes - total), mean - reach).astype(np.int64)
        lengths = np.minimum(np.minimum(size, sizes), mean + reach).astype(np.int64) - low + 1
        owner = np.repeat(np.arange(len(sizes)), lengths)
        other, overlap = sizes[owner], np.arange(len(owner)) + (low - lengths.cumsum() + lengths)[owner]
        above = log_factorial[[size, total - size]].sum() + log_factorial[other] + log_factorial[total - other]
        cells = np.stack([overlap, size - overlap, other - overlap, total - size - other + overlap])
        chance = np.exp(above - log_factorial[total] - log_factorial[cells].sum(0))
        information += times * (repeats[owner] * chance * overlap / total * np.log(overlap / mean[owner])).sum()
    return information


def overlapping_nmi(first: scipy.sparse.sparray, second: scipy.sparse.sparray) -> float:
    """The NMI of two covers, ``[N, K]`` flags each, over the larger entropy (McDaid, Greene and Hurley, 2011).

    Only groups that share a node are matched.
    """
    first, second, size = first.astype(float), second.astype(float), first.shape[0]
    shared = (first.T @ second).tocoo()
    shares = first.sum(0) / size, second.sum(0) / size
    entropies = [entr(share) + entr(1 - share) for share in shares]
    both, one, other = shared.data / size, shares[0][shared.row], shares[1][shared.col]
    agree = entr(both) + entr((1 - one - other + both).clip(0))
    differ = entr((one - both).clip(0)) + entr((other - both).clip(0))
    # A group says much about its own complement, which is no match for it.
    shared.data = (agree > differ) * (entropies[0][shared.row] + entropies[1][shared.col] - agree - differ)
    information = (shared.max(0).sum() + shared.max(1).sum()) / 2 if shared.nnz else 0.0
    return float(information / max(entropies[0].sum(), entropies[1].sum(), 1e-15))


def best_pairs(gains: scipy.sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of the one-to-one pairing with the largest sum of these positive gains."""
    # Each row gets a column of its own, worth nothing, so that a full matching exists.
    shifted = scipy.sparse.csr_array((gains.data + 1.0, gains.indices, gains.indptr), gains.shape)
    padded = scipy.sparse.hstack([shifted, scipy.sparse.eye_array(gains.shape[0])], format="csr")
    rows, columns = min_weight_full_bipartite_matching(padded, maximize=True)
    real = columns < gains.shape[1]
    return rows[real], columns[real]
