"""AutoClassify's networks: their layers, what they read, and their losses."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nodelight.graph.attributed import Graph
from nodelight.graph.sampling import SampledBlocks
from nodelight.graph.sizes import Sizes
from nodelight.graph.smoothing import with_self_loops
from nodelight.linalg.csr import Csr, Features
from nodelight.methods.auto_classify.views import (
    WIDE,
    View,
    ViewEncoding,
    binned_numbers,
    code_width,
    scaled_features,
    shown_labels,
)
from nodelight.methods.classification import cross_entropy
from nodelight.nn.stack import Projection, Stack, dropout

CONSISTENCY_RAMP = 50
"""The epochs over which the consistency loss of ``alike`` grows to its full weight."""


class Examples(NamedTuple):
    """The rows that one step learns from, their labels, and the latest guess for every row."""

    rows: Tensor
    y: Tensor
    pseudo_labels: Tensor | None


class Restart(nn.Module):
    """A step of personalised PageRank on the first ``channels`` columns. The next as many are where it restarts."""

    def __init__(self, channels: int, rate: float) -> None:
        super().__init__()
        self.channels, self.rate = channels, rate

    def forward(self, x: Tensor, graph: Csr) -> Tensor:
        kept = x[: len(graph), self.channels :]
        walked = graph.averaging @ x[:, : self.channels]
        return torch.cat([walked.lerp(kept[:, : self.channels], self.rate), kept], dim=1)


class Residual(nn.Module):
    """A normalised residual block that reads a node and its neighbours' mean apart, and so can pass high or low."""

    def __init__(self, channels: int, rate: float) -> None:
        super().__init__()
        self.rate = rate
        self.norm = nn.LayerNorm(channels)
        self.mix, self.out = nn.Linear(2 * channels, channels), nn.Linear(channels, channels)

    def forward(self, x: Tensor, graph: Csr) -> Tensor:
        normed = self.norm(x)
        mixed = self.mix(torch.cat([normed[: len(graph)], graph.averaging @ normed], dim=1))
        return x[: len(graph)] + self.out(dropout(mixed.relu(), self.rate, self.training))


class Expert(nn.Module, ABC):
    """``encode`` reads single nodes, ``layers`` pass that along the edges, and ``decide`` makes logits of it.

    Args:
        extra_channels: The width of what it is told beside the features.
    """

    layers: Stack
    decay: ClassVar[float] = 1
    """Its multiple of the method's ``weight_decay``."""

    def __init__(self, num_features: int, extra_channels: int, channels: int) -> None:
        super().__init__()
        self.project = Projection(num_features, channels, input_dropout=0.5 if num_features > WIDE else 0.0)
        self.bias = nn.Parameter(torch.zeros(channels))
        self.project_extra = nn.Linear(extra_channels, channels, bias=False) if extra_channels else None

    def forward(self, x: Features, extra_features: Tensor, graph: Csr, rows: Tensor | None = None) -> Tensor:
        """The logits of those rows, or of all."""
        h = self.layers(SampledBlocks(self.encode(x, extra_features), [(graph,)] * len(self.layers)))
        return self.decide(h if rows is None else h.index_select(0, rows))

    def encode(self, x: Features, extra_features: Tensor) -> Tensor:
        h = self.project(x) + self.bias
        return h if self.project_extra is None else h + self.project_extra(extra_features)

    @abstractmethod
    def decide(self, h: Tensor) -> Tensor: ...

    @abstractmethod
    def view(self, graph: Graph, sizes: Sizes, encoding: ViewEncoding) -> View:
        """Return what it reads of a graph."""

    def loss(self, view: View, examples: Examples, epoch: int) -> Tensor:
        return cross_entropy(self(*view, examples.rows), examples.y)


class APPNPExpert(Expert):
    """Classifies each node by itself, and spreads the logits by PageRank, as APPNP does (Gasteiger et al., 2019).

    Its one extra feature is D^-1/2. Scaling by that before, and back after, turns a mean over neighbours into the
    symmetric D^-1/2 A D^-1/2.
    """

    decay = 5

    def __init__(self, num_features: int, channels: int, num_classes: int, hops: int = 8) -> None:
        super().__init__(num_features, 0, channels)
        self.head = nn.Linear(channels, num_classes)
        self.layers = Stack(Restart(num_classes, 0.1) for _ in range(hops))

    def encode(self, x: Features, extra_features: Tensor) -> Tensor:
        logits = self.head(dropout(super().encode(x, extra_features).relu(), 0.5, self.training)).float()
        logits = logits * dropout(extra_features, 0.5, self.training)  # whole nodes drop out
        return torch.cat([logits, logits, extra_features], dim=1)

    def decide(self, h: Tensor) -> Tensor:
        return h[:, : self.head.out_features] / h[:, -1:]

    def view(self, graph: Graph, sizes: Sizes, encoding: ViewEncoding) -> View:
        loops = with_self_loops(graph.adj)
        return View(scaled_features(graph, encoding), loops.row_sums().rsqrt()[:, None], loops)

    def loss(self, view: View, examples: Examples, epoch: int) -> Tensor:
        """Under dropout, every node is also pulled towards its last clean answer, sharpened (Feng et al., 2020)."""
        logits = self(*view)
        loss = cross_entropy(logits.index_select(0, examples.rows), examples.y)
        if examples.pseudo_labels is None:
            return loss
        disagreement = (logits.softmax(1) - examples.pseudo_labels).square().sum(1).mean()
        return loss + min(1, epoch / CONSISTENCY_RAMP) * disagreement


class ResidualExpert(Expert):
    """Residual blocks, for rules that need many labels to learn."""

    def __init__(self, num_features: int, extra_channels: int, channels: int, num_classes: int, depth: int) -> None:
        super().__init__(num_features, extra_channels, channels)
        self.layers = Stack(Residual(channels, 0.2) for _ in range(depth))
        self.head = nn.Linear(channels, num_classes)

    def decide(self, h: Tensor) -> Tensor:
        return self.head(dropout(F.layer_norm(h, h.shape[1:]), 0.2, self.training)).float()

    def view(self, graph: Graph, sizes: Sizes, encoding: ViewEncoding) -> View:
        extra = [shown_labels(graph, sizes, encoding), binned_numbers(graph, sizes, encoding)]
        return View(scaled_features(graph, encoding), torch.cat(extra, dim=1), graph.adj)

    def loss(self, view: View, examples: Examples, epoch: int) -> Tensor:
        """It is shown a random share of the labels, and answers for the rest."""
        x, extra_features, adj = view
        shown = torch.rand(len(x), 1, device=x.device) < torch.rand((), device=x.device)
        extra_features = extra_features.clone()
        extra_features[:, : self.head.out_features] *= shown
        errors = cross_entropy(self(x, extra_features, adj, examples.rows), examples.y, reduction="none")
        asked = ~shown[examples.rows, 0]
        return (errors.view(len(asked), -1).mean(1) * asked).sum() / asked.sum().clamp(min=1)


def make_expert(name: str, sizes: Sizes, channels: int, depth: int) -> Expert:
    """Return the untrained network of that name."""
    width, classes = sizes.num_features, sizes.num_classes
    if name == "alike":
        return APPNPExpert(width, channels, classes)
    if name == "deep":
        return ResidualExpert(width, code_width(sizes) + classes, max(1, channels // 2), classes, depth)
    from nodelight.compat.retired_networks import H2GCNExpert

    return H2GCNExpert(name, sizes, channels)
