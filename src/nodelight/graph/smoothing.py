"""Low-pass filters over a graph, and features made from its structure alone."""

import torch
from torch import Tensor

from nodelight.graph.csr import Csr
from nodelight.graph.features import Features, dominant_subspace, gaussian, principal_axes, truncated_svd, unit_rows

STRUCTURAL_WIDTH = 32


def with_self_loops(adj: Csr) -> Csr:
    """A + I, with weights scaled to average one, so that their unit does not matter."""
    return adj.with_values(adj.values / adj.values.mean()).with_diagonal()


def smoother(adj: Csr) -> Csr:
    """D^-1/2 (A + I) D^-1/2."""
    return with_self_loops(adj).symmetric_normalized()


def structural_features(adj: Csr, width: int = STRUCTURAL_WIDTH, seed: int = 0) -> Tensor:
    """Unit rows, ``[N, width]``, that lie close together for nodes of one community.

    They are the leading eigenvectors of the regularised adjacency, each weighed by its eigenvalue squared.
    Adding the mean degree to every degree keeps small components and long tails from taking them all.
    """
    loops = with_self_loops(adj)
    degrees = loops.row_sums()
    factors = (degrees + degrees.mean()).rsqrt()
    operator = loops.scale_rows(factors).scale_columns(factors)

    def lazy_steps(vectors: Tensor) -> Tensor:
        for _ in range(4):
            vectors = operator @ vectors + 0.25 * vectors
        return vectors

    basis = dominant_subspace(lazy_steps, gaussian(len(adj), min(width + 8, len(adj)), seed, adj.device), 12)
    values, axes = torch.linalg.eigh(basis.T @ (operator @ basis))
    values, axes = values.flip(0)[:width].clamp(min=0), axes.flip(1)[:, :width]
    features = unit_rows(basis @ axes * (values / values[0]) ** 2)
    return torch.nn.functional.pad(features, (0, width - features.shape[1]))


def hop_sum(x: Tensor, operator: Csr, hops: int) -> Tensor:
    """x + S x + ... + S^hops x."""
    total = x.clone()
    for _ in range(hops):
        x = operator @ x
        total += x
    return total


def smoothed_features(x: Features, operator: Csr, hops: int, width: int, seed: int) -> Tensor:
    """Unit rows, ``[N, width]`` at most: the main directions of the features once they are summed over ``hops``."""
    narrow = truncated_svd(x, 128, seed, iterations=2)[0] if isinstance(x, Csr) or x.shape[1] > 128 else x
    smoothed = unit_rows(hop_sum(unit_rows(narrow), operator, hops))
    smoothed -= smoothed.mean(0)
    return unit_rows(smoothed @ principal_axes(smoothed, width)[1])
