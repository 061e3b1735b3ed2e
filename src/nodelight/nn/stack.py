"""Graph layers in sequence, run on one receptive field or, exactly, on a whole graph a batch at a time."""

import math
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from nodelight.graph.sampling import Layer, SampledBlocks, receptive_field, renumbered
from nodelight.linalg.csr import Csr, Features
from nodelight.linalg.passes import THREADS, Workers
from nodelight.linalg.tensors import slices
from nodelight.nn.feeding import cut_ahead

BATCHES_IN_A_RUN = 8


class Stack(nn.ModuleList):
    """Layers that each take ``(x, *graphs)`` and return a row for each row of those graphs."""

    def forward(self, field: SampledBlocks) -> Tensor:
        x = field.x
        for layer, graphs in zip(self, field.layers):
            x = layer(x, *graphs)
        assert isinstance(x, Tensor)
        return x

    def layerwise(
        self,
        x: Features,
        graphs: Layer,
        batch_size: int | None,
        nodes: Tensor | None = None,
        device: torch.device | None = None,
        workers: Workers = THREADS,
    ) -> Tensor:
        """The output for ``nodes`` (all, if None), with every neighbour. One batch at a time is on the device."""
        field = receptive_field(x, graphs, nodes, len(self))
        if batch_size is None:
            return self(field)
        x, device = field.x, device or next(self.parameters()).device
        for layer, layer_graphs in zip(self, field.layers):
            # A device takes a long run of batches, so that there are always more to cut ahead.
            step = batch_size * (1 if x.device.type == device.type else BATCHES_IN_A_RUN)
            x = workers.by_rows(
                partial(_apply, layer, x, layer_graphs, device, batch_size), slices(len(layer_graphs[0]), step)
            )
        assert isinstance(x, Tensor)
        return x

    def attention(self, x: Features, graphs: Layer, batch_size: int | None) -> list[list[Csr]]:
        """Return each layer's ``attention_weights``, one matrix a head, for the whole graph."""
        device, found = next(self.parameters()).device, []
        for depth, layer in enumerate(self):
            parts = [_attention(layer, x, graphs, device, rows) for rows in slices(len(x), batch_size or len(x))]
            found.append([Csr.stack(list(head)) for head in zip(*parts)])
            if depth + 1 < len(self):
                x = Stack([layer]).layerwise(x, graphs, batch_size)
        return found


def _attention(layer: Any, x: Features, graphs: Layer, device: torch.device, rows: slice) -> list[Csr]:
    """Those rows of each head's weights, brought back to where ``x`` is, with the whole graph's columns."""
    nodes = torch.arange(rows.start, rows.stop, device=x.device)
    sources, blocks = renumbered(nodes, [graph[rows] for graph in graphs])
    heads = layer.attention_weights(x[sources].to(device), *(block.to(device) for block in blocks))
    heads = [head.to(x.device) for head in heads]
    return [Csr.from_entries(head.row, sources[head.col], head.values, (len(nodes), len(x))) for head in heads]


def _apply(layer: nn.Module, x: Features, graphs: Layer, device: torch.device, batch_size: int, rows: slice) -> Tensor:
    """Those rows of a layer's output, computed on the device and brought back to where ``x`` is."""
    batches = torch.arange(rows.start, rows.stop, device=x.device).split(batch_size)
    fields = cut_ahead(lambda nodes: receptive_field(x, graphs, nodes, depth=1), batches, x.device, device)
    parts = [layer(sources, *block).to(x.device, torch.float32) for sources, (block,) in fields]
    return parts[0] if len(parts) == 1 else torch.cat(parts)


def dropout(x: Tensor, rate: float, training: bool) -> Tensor:
    """As ``F.dropout``, whose Bernoulli draws take three times as long on a CPU."""
    if not training or rate == 0:
        return x
    return x * torch.rand_like(x).ge_(rate).mul_(1 / (1 - rate))


class Projection(nn.Module):
    """A linear map of dense or sparse rows. The weight is stored ``[F, D]``, the layout a sparse product wants."""

    def __init__(self, in_channels: int, out_channels: int, gain: float = 1.0, input_dropout: float = 0.0) -> None:
        super().__init__()
        self.input_dropout = input_dropout
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(in_channels, out_channels), gain))

    def forward(self, x: Features) -> Tensor:
        if isinstance(x, Csr):
            return x.with_values(dropout(x.values, self.input_dropout, self.training)) @ self.weight
        return dropout(x, self.input_dropout, self.training) @ self.weight


def glorot(shape: tuple[int, ...], fans: int, gain: float = 1.0) -> nn.Parameter:
    """A weight drawn as Glorot and Bengio (2010) do, given its fan-in plus its fan-out."""
    bound = gain * math.sqrt(6 / fans)
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))
