"""GAT's layer, over edge lists. Time and memory follow the number of edges."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nodelight.graph.features import dense
from nodelight.linalg.csr import Csr, Features, entries
from nodelight.linalg.pattern import Pattern
from nodelight.nn.stack import dropout, glorot

NEGATIVE_SLOPE = 0.2


class GATLayer(nn.Module):
    """Multi-head attention (Veličković et al., 2018), or its v2 scores (Brody et al., 2022).

    Args:
        dropout: The rate on the input and on the attention weights.
        hidden: Concatenate the heads and apply ELU. Otherwise they are averaged into logits.
        skip: Add the layer's input to its output.
        head_dropout: Give each head its own mask on the input, and drop out its messages too, as the authors' code
            does.
        self_path: Add a linear map of each node's own input, times the buffer ``self_weight``.
        drops_input: Whether dropout acts on the input at all.
    """

    self_weight: Tensor

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        heads: int,
        dropout: float = 0.0,
        hidden: bool = True,
        v2: bool = False,
        skip: bool = False,
        head_dropout: bool = False,
        self_path: bool = False,
        drops_input: bool = True,
    ) -> None:
        super().__init__()
        self.heads, self.dropout, self.hidden, self.v2, self.skip = heads, dropout, hidden, v2, skip
        self.head_dropout, self.self_path, self.drops_input = head_dropout, self_path, drops_input
        # With v2 the second half of each head's weight serves the target's side of the score.
        self.weight = glorot((heads, in_channels, out_channels * (2 if v2 else 1)), in_channels + out_channels)
        self.attention = glorot((heads, out_channels, 1 if v2 else 2), out_channels + 1)
        self.bias = nn.Parameter(torch.zeros(heads, 1, out_channels))
        if self_path:
            self.self_projection = nn.Parameter(torch.zeros(in_channels, out_channels * (heads if hidden else 1)))
            self.register_buffer("self_weight", torch.ones(()))

    def forward(self, x: Features, graph: Csr) -> Tensor:
        kept = x if self.head_dropout else self._dropped(x)
        messages, alpha = self.attend(kept, graph)
        weights = Csr(graph.pattern.tiled(self.heads), dropout(alpha.flatten(), self.dropout, self.training))
        messages = dropout(messages, self.dropout, self.training and self.head_dropout)
        out = (weights @ messages.flatten(0, 1)).view(self.heads, len(graph), -1) + self.bias
        out = out.transpose(0, 1).flatten(1) if self.hidden else out.mean(0)
        if self.self_path:
            own = (self._dropped(x) if self.head_dropout else kept) @ self.self_projection
            out = out + self.self_weight * own[: len(graph)]
        if self.skip:
            out = out + dense(x)[: len(graph)]
        return F.elu(out) if self.hidden else out

    def attend(self, x: Features, graph: Csr) -> tuple[Tensor, Tensor]:
        """Return the messages, ``[H, N, D]``, and the attention weights, ``[H, E]``."""
        messages = self._project(x)
        if self.v2:
            messages, queries = messages.chunk(2, dim=2)
            pairs = queries.index_select(1, graph.row) + messages.index_select(1, graph.col)
            scores = (F.leaky_relu(pairs, NEGATIVE_SLOPE) @ self.attention)[..., 0]
        else:
            own, other = self.attention.mT.bmm(messages.mT).unbind(1)
            scores = _at_edges(own, graph.row).add_(_at_edges(other, graph.col))
            scores = F.leaky_relu_(scores, NEGATIVE_SLOPE)
        return messages, RowSoftmax.apply(graph.pattern, scores.to(torch.promote_types(scores.dtype, torch.float32)))

    def attention_weights(self, x: Features, graph: Csr) -> list[Csr]:
        """Return each head's weights on the graph's entries."""
        return [graph.with_values(alpha) for alpha in self.attend(x, graph)[1]]

    def _dropped(self, x: Features) -> Features:
        values = dropout(entries(x), self.dropout, self.training and self.drops_input)
        return x.with_values(values) if isinstance(x, Csr) else values

    def _project(self, x: Features) -> Tensor:
        if not (self.training and self.dropout and self.head_dropout):
            together = x @ self.weight.transpose(0, 1).flatten(1)
            return together.view(len(x), self.heads, -1).transpose(0, 1).contiguous()
        if isinstance(x, Csr):
            masked = self._dropped(Csr(x.pattern.tiled(self.heads), x.values.repeat(self.heads)))
            return (masked @ self.weight.flatten(0, 1)).view(self.heads, len(x), -1)
        return self._dropped(x.expand(self.heads, -1, -1)) @ self.weight


class RowSoftmax(torch.autograd.Function):
    """A softmax over each row of a pattern, for each head's scores, ``[H, E]``. It saves only its result."""

    @staticmethod
    def forward(ctx: Any, pattern: Pattern, scores: Tensor) -> Tensor:
        alpha = _over_rows(pattern, scores, "max").neg_().add_(scores).exp_()
        alpha /= _over_rows(pattern, alpha, "sum")
        ctx.pattern = pattern
        ctx.save_for_backward(alpha)
        return alpha

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        (alpha,) = ctx.saved_tensors
        weighted = alpha * grad
        return None, weighted.addcmul_(alpha, _over_rows(ctx.pattern, weighted, "sum"), value=-1)


def _at_edges(per_node: Tensor, ends: Tensor) -> Tensor:
    return per_node.gather(1, ends.expand(len(per_node), -1))


def _over_rows(pattern: Pattern, per_edge: Tensor, reduce: str) -> Tensor:
    """Give each edge the maximum or the sum of its row."""
    rowptr = pattern.tiled(len(per_edge)).rowptr
    per_node = torch.segment_reduce(per_edge.flatten(), reduce, offsets=rowptr, unsafe=True)
    return _at_edges(per_node.view(len(per_edge), -1), pattern.row)
