"""DAEGC's attention layer, over edge lists."""

import math
from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nodelight.graph.features import dense
from nodelight.linalg.csr import Csr, Features
from nodelight.nn.stack import Projection, glorot

NEGATIVE_SLOPE = 0.2


class ProximityAttention(nn.Module):
    """DAEGC's layer: one head whose scores are scaled by each graph's values.

    Args:
        shares: How much each graph adds to the output. They share the projection, and have their own attention vectors.
        weighted: Also multiply the attention by the values. Scores alone are too small for weights to matter.
    """

    def __init__(
        self, in_channels: int, out_channels: int, shares: tuple[float, ...] = (1.0,), weighted: bool = False
    ) -> None:
        super().__init__()
        self.shares, self.weighted = shares, weighted
        self.project = Projection(in_channels, out_channels, gain=math.sqrt(2))
        self.attention = glorot((len(shares), 2, out_channels), out_channels + 1, gain=math.sqrt(2))

    def forward(self, x: Features, *graphs: Csr) -> Tensor:
        messages, weights = self._attend(x, graphs)
        out = reduce(torch.add, (alpha @ messages for alpha in weights))
        return F.elu(self.project(out) if self._mixes_first(x) else out, inplace=True)

    def attention_weights(self, x: Features, *graphs: Csr) -> list[Csr]:
        """Return the one head's weights, over the entries of all the graphs."""
        return [reduce(Csr.merged, self._attend(x, graphs)[1])]

    def _mixes_first(self, x: Features) -> bool:
        """Both orders give the same sum. Mixing a narrow dense input before widening it is far cheaper."""
        return isinstance(x, Tensor) and x.shape[1] < self.project.weight.shape[1]

    def _attend(self, x: Features, graphs: tuple[Csr, ...]) -> tuple[Tensor, list[Csr]]:
        """Return the messages, and each graph's attention times its share."""
        messages = dense(x) if self._mixes_first(x) else self.project(x)
        vectors = self.attention @ self.project.weight.T if self._mixes_first(x) else self.attention
        weights = []
        for graph, share, vector in zip(graphs, self.shares, vectors):
            own, other = vector @ messages.T
            scores = graph.values * (own.index_select(0, graph.row) + other.index_select(0, graph.col))
            scores = F.leaky_relu(scores, NEGATIVE_SLOPE)
            alpha = graph.with_values(scores + graph.values.log() if self.weighted else scores).softmax()
            weights.append(alpha.with_values(alpha.values * share))
        return messages, weights


@torch.no_grad()
def start_as_identity(first: ProximityAttention, second: ProximityAttention) -> None:
    """Set the projections so that the second undoes the first, and the leading inputs come out as they went in."""
    inward, outward = first.project.weight, second.project.weight
    shared = min(len(inward), outward.shape[1])
    outward[:, :shared] = nn.init.orthogonal_(inward)[:shared].T
