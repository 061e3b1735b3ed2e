"""A node's place in the graph as a few numbers, and a code for numbers that ignores their scale and skew."""

from typing import NamedTuple

import torch
from torch import Tensor

from nodelight.graph.csr import Csr, inverse, sum_by
from nodelight.graph.features import Features, row_norms

PROFILE_WIDTH = 6


def profiles(adj: Csr, x: Features) -> Tensor:
    """``[N, 6]``: the log degree; its mean one and two hops away, and its spread one hop away; and the log length
    of the node's features, with the neighbours' mean of that."""
    mean = adj.averaging
    degree, length = adj.counts.log1p(), row_norms(x).log1p()
    near = mean @ degree
    spread = sum_by(adj.row, mean.values * (degree[adj.col] - near[adj.row]).square(), len(adj)).sqrt()
    # Equal values come out of a sparse product a rounding error apart, and a quantile bin would magnify that.
    return torch.stack([degree, near, mean @ near, spread, length, mean @ length], dim=1).round(decimals=3)


class Bins(NamedTuple):
    """Piecewise-linear encoding (Gorishniy et al., 2022): how far a value has come through each quantile bin.

    Args:
        knots: Each column's bin edges, ``[F, B + 1]``.
        middle: The mean code, ``[F * B]``, which is taken off.
    """

    knots: Tensor
    middle: Tensor

    @classmethod
    def fit(cls, x: Tensor, count: int) -> "Bins":
        ranks = torch.arange(count + 1, device=x.device) * (len(x) - 1) // count
        knots = x.sort(dim=0).values[ranks].T
        return cls(knots, cls(knots, x.new_zeros(()))(x).mean(0))

    def __call__(self, x: Tensor) -> Tensor:
        progress = (x[:, :, None] - self.knots[:, :-1]).mul_(inverse(self.knots.diff()))
        return progress.clamp_(0, 1).flatten(1).sub_(self.middle)
