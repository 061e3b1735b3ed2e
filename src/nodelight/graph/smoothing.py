"""Low-pass filters over a graph, and features made from its structure alone."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from nodelight.graph.features import tfidf, unit_rows
from nodelight.linalg.csr import Csr, Features, row_blocks
from nodelight.linalg.passes import by_rows, row_wise, summed
from nodelight.linalg.randomness import gaussian
from nodelight.linalg.svd import dominant_subspace, principal_axes, truncated_axes
from nodelight.linalg.tensors import inverse

STRUCTURAL_WIDTH, REDUCED_WIDTH = 32, 128


def with_self_loops(adj: Csr, share: float = 0.0) -> Csr:
    """A + I, with weights scaled to average one, so that their unit does not matter.

    Args:
        share: Each loop weighs this share of its node's degree, where that is more than one.
    """
    unit = adj.values.mean()
    adj = adj.map_values(lambda block, rows: block.values / unit)
    return adj.with_diagonal((share * adj.row_sums()).clamp(min=1) if share else 1.0)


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


def reduction(x: Features, rank: int, seed: int) -> Tensor:
    """The main directions of the features, ``[F, rank]``, each divided by the root of its singular value."""
    values, axes = truncated_axes(x, rank, seed, iterations=3)
    return axes * inverse(values.sqrt())


def hop_sum(x: Tensor, adj: Csr, hops: int) -> Tensor:
    """x + T x + ... + T^hops x, for the random walk T with self-loops. Features that neighbours share grow."""
    walk, total = with_self_loops(adj).row_normalized(), x

    def one_more_hop(total: Tensor, rows: slice) -> Tensor:
        return (walk[rows] @ total).add_(x[rows])

    for _ in range(hops):
        total = by_rows(partial(one_more_hop, total), walk.row_blocks(x.shape[1]))
    return total


class Directions(NamedTuple):
    """A fitted map from smoothed features to narrow unit rows: the main directions about their middle."""

    middle: Tensor
    mean_direction: Tensor
    axes: Tensor

    @classmethod
    def fit(cls, x: Tensor, width: int) -> "Directions":
        middle, parts = x.mean(0), row_blocks(x)
        mean_direction = summed(lambda rows: unit_rows(x[rows] - middle).sum(0), parts) / len(x)
        _, axes = principal_axes(x, width, lambda block: unit_rows(block - middle).sub_(mean_direction))
        return cls(middle, mean_direction, axes)

    def __call__(self, x: Tensor) -> Tensor:
        return row_wise(
            lambda block: unit_rows(unit_rows(block - self.middle).sub_(self.mean_direction) @ self.axes), x
        )


def smoothed_features(x: Features, adj: Csr, hops: int, width: int, seed: int) -> Tensor:
    """All three steps: unit rows, ``[N, width]``, from the main directions of the features summed over ``hops``."""
    x = tfidf(x)
    smoothed = hop_sum(unit_rows(x @ reduction(x, REDUCED_WIDTH, seed)), adj, hops)
    z = Directions.fit(smoothed, width)(smoothed)
    return torch.nn.functional.pad(z, (0, width - z.shape[1]))
