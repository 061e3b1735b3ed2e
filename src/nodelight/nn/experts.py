"""AutoClassify's networks, each with another idea of what neighbours are good for, and the blend of their answers."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nodelight.graph.csr import Csr
from nodelight.graph.features import Features
from nodelight.nn.stack import Projection, Stack, dropout


class Average(nn.Module):
    """Each node becomes the mean of itself and its neighbours."""

    def __init__(self, activate: bool, rate: float) -> None:
        super().__init__()
        self.activate, self.rate = activate, rate

    def forward(self, x: Tensor, graph: Csr) -> Tensor:
        x = graph.averaging @ x
        return dropout(x.relu(), self.rate, self.training) if self.activate else x


class Append(nn.Module):
    """Keeps what a node has, and appends its neighbours' mean of the last ``channels`` of it."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channels = channels

    def forward(self, x: Tensor, graph: Csr) -> Tensor:
        return torch.cat([x[: len(graph)], graph.averaging @ x[:, -self.channels :]], dim=1)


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


class Expert(nn.Module):
    """An encoder of single nodes, some graph layers, and a linear head.

    Args:
        hint_channels: The width of what it is told beside the features: the degree and the known labels.
        loops: Whether its layers count a node among its own neighbours.
    """

    def __init__(
        self,
        sizes: tuple[int, int, int, int],
        layers: list[nn.Module],
        rate: float,
        input_rate: float,
        hint_channels: int = 0,
        loops: bool = False,
    ) -> None:
        super().__init__()
        in_channels, channels, out_channels, num_classes = sizes
        self.rate, self.loops = rate, loops
        self.project = Projection(in_channels, channels, input_dropout=input_rate)
        self.bias = nn.Parameter(torch.zeros(channels))
        self.hint = nn.Linear(hint_channels, channels, bias=False) if hint_channels else None
        self.layers = Stack(layers)
        self.head = nn.Linear(out_channels, num_classes)

    def encode(self, x: Features, hints: Tensor) -> Tensor:
        h = self.project(x) + self.bias
        if self.hint is not None:
            return h + self.hint(hints)
        return h if self.loops else h.relu()

    def decide(self, h: Tensor) -> Tensor:
        if self.hint is not None:
            h = F.layer_norm(h, h.shape[1:])
        return self.head(h if self.loops else dropout(h, self.rate, self.training)).float()


def make_experts(num_features: int, num_classes: int, channels: int, depth: int) -> nn.ModuleDict:
    def sizes(out_channels: int) -> tuple[int, int, int, int]:
        return num_features, channels, out_channels, num_classes

    # A few dense columns cannot spare any; a bag of words can.
    input_rate = 0.5 if num_features > 256 else 0.0
    return nn.ModuleDict(
        {
            "attributes": Expert(sizes(channels), [], 0.5, input_rate / 2),
            "alike": Expert(sizes(channels), [Average(True, 0.5), Average(False, 0)], 0.5, input_rate, loops=True),
            "apart": Expert(sizes(3 * channels), [Append(channels), Append(channels)], 0.5, input_rate),
            "deep": Expert(
                sizes(channels), [Residual(channels, 0.2) for _ in range(depth)], 0.2, input_rate, num_classes + 1
            ),
        }
    )


def sharpened_loss(logits: Tensor, y: Tensor) -> Tensor:
    """Cross-entropy at the best of a few temperatures, so that mere over- or under-confidence costs nothing."""
    return torch.stack([F.cross_entropy(logits * scale, y) for scale in (0.25, 0.5, 0.7, 1, 1.4, 2, 3, 5)]).min()


def fit_blend(logits: Tensor, y: Tensor) -> Tensor:
    """Non-negative weights for ``[M, N, C]`` logits, by validation likelihood. Their sum is the calibration."""
    raw = logits.new_full((len(logits),), -2.0).requires_grad_()
    optimizer = torch.optim.Adam([raw], lr=0.1)
    with torch.enable_grad():
        for _ in range(200 if len(y) else 0):
            optimizer.zero_grad()
            weights = F.softplus(raw)
            loss = F.cross_entropy(torch.einsum("m,mnc->nc", weights, logits), y) + weights.square().sum() / len(y)
            loss.backward()
            optimizer.step()
    return F.softplus(raw.detach())
