"""The Lorentz model of hyperbolic space, with curvature -1, and LSEnet's layers in it.

A point is a row (x_0, x_s) with <x, x> = -1. All parameters are Euclidean, so plain Adam trains them.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nodelight.linalg.csr import Csr, Features
from nodelight.linalg.tensors import blocks
from nodelight.nn.stack import Projection


def mirrored(x: Tensor) -> Tensor:
    """With time negated, so that a dot product with it is the Lorentz inner product."""
    return torch.cat([-x[..., :1], x[..., 1:]], dim=-1)


def inner(x: Tensor, y: Tensor) -> Tensor:
    return (mirrored(x) * y).sum(-1)


def arccosh(x: Tensor) -> Tensor:
    return x.clamp(min=1 + 1e-6).acosh()  # the slope is infinite at 1


def distance(x: Tensor, y: Tensor) -> Tensor:
    return arccosh(-inner(x, y))


def lifted(space: Tensor) -> Tensor:
    """The point with these space coordinates."""
    return torch.cat([(1 + space.square().sum(-1, keepdim=True)).sqrt(), space], dim=-1)


def exp_origin(tangent: Tensor) -> Tensor:
    return lifted(tangent.norm(dim=-1, keepdim=True).sinh() * F.normalize(tangent, dim=-1))


def log_origin(x: Tensor) -> Tensor:
    length = x[..., 1:].norm(dim=-1, keepdim=True).clamp(min=1e-6)
    return x[..., 1:] * (length.asinh() / length)


def to_poincare(x: Tensor) -> Tensor:
    return x[..., 1:] / (1 + x[..., :1])


def centroid(weights: Features, x: Tensor) -> Tensor:
    """For each row of weights, the point of least weighted squared Lorentzian distance. No weight gives the origin."""
    total = weights @ x
    space = total[:, 1:]
    squared = total[:, :1].square() - space.square().sum(1, keepdim=True)
    return lifted(space * squared.abs().clamp(min=1e-8).rsqrt())


@torch.no_grad()
def nearest_points(x: Tensor, count: int) -> Csr:
    """Return each point's ``count`` nearest others, weighted by a softmax of -D over all points, and symmetrised.

    D is the squared Lorentzian distance. The time is quadratic, and the memory is that of a block of rows.
    """
    count, shares, nearest = min(count, len(x) - 1), [], []
    for rows in blocks(len(x), len(x)):
        block = (2 * mirrored(x[rows]) @ x.T).softmax(1)
        block.diagonal(rows.start).fill_(-1)
        top = block.topk(count)
        shares.append(top.values.flatten() / 2)
        nearest.append(top.indices.flatten())
    row = torch.arange(len(x), device=x.device).repeat_interleave(count)
    ends = torch.stack([row, torch.cat(nearest)])
    return Csr.from_entries(ends.flatten(), ends.flip(0).flatten(), torch.cat(shares).repeat(2), (len(x), len(x)))


class LorentzLinear(nn.Module):
    """A linear map whose first output sets the distance from the origin, and the others the direction."""

    def __init__(self, in_channels: int, out_channels: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.project = Projection(in_channels, out_channels + 1, input_dropout=dropout)
        self.bias = nn.Parameter(torch.zeros(out_channels + 1))
        self.log_scale = nn.Parameter(torch.tensor(math.log(10)))

    def forward(self, x: Features) -> Tensor:
        y = self.project(x) + self.bias
        time = self.log_scale.exp() * y[:, :1].sigmoid() + 1.1
        return lifted(y[:, 1:] * ((time.square() - 1) / (y[:, 1:].square().sum(1, keepdim=True) + 1e-8)).sqrt())


class LorentzConv(nn.Module):
    """Each node becomes the centroid of its neighbours' images.

    Args:
        first: The input is unit feature rows. Their exponential map has a constant time and a constant scale, which
            the bias and the weights absorb.
    """

    def __init__(self, in_channels: int, out_channels: int, dropout: float, first: bool) -> None:
        super().__init__()
        self.first = first
        self.linear = LorentzLinear(in_channels, out_channels, dropout)

    def forward(self, x: Features, graph: Csr) -> Tensor:
        if not self.first:
            assert isinstance(x, Tensor)
            x = F.leaky_relu(x[:, 1:], 0.2)
        return centroid(graph, self.linear(x))


class Assigner(nn.Module):
    """Shares each point among ``num_parents`` parents: its neighbours' votes, weighed by attention on distance.

    Returns the points themselves followed by the shares, so that it can end a stack of layers. ``num_parents`` may be
    lowered later, which leaves the other parents' weights unused.
    """

    def __init__(
        self,
        channels: int,
        num_parents: int,
        temperature: float,
        standardise: bool = True,
        attention_channels: int = 16,
    ) -> None:
        super().__init__()
        self.num_parents, self.temperature = num_parents, temperature
        # All points start in one direction from the origin. Unless that is taken out, a few parents win every vote.
        scaling = nn.BatchNorm1d(channels, momentum=0.5, affine=False) if standardise else nn.Identity()
        self.vote = nn.Sequential(scaling, nn.Linear(channels, num_parents))
        self.query, self.key = (LorentzLinear(channels, attention_channels) for _ in range(2))

    def forward(self, x: Tensor, graph: Csr) -> Tensor:
        targets = x[: len(graph)]
        products = graph.sampled_product(mirrored(self.query(targets[:, 1:])), self.key(x[:, 1:]))
        attention = graph.with_values(graph.values.clamp(min=1e-12).log() - arccosh(-products.values)).softmax()
        standardise, linear = self.vote
        used = slice(self.num_parents)
        votes = F.linear(standardise(log_origin(x)), linear.weight[used], linear.bias[used])  # type: ignore[index]
        scores = (attention @ votes.softmax(1) + 1e-6).log()
        if self.training:
            scores = scores - (-torch.rand_like(scores).clamp(min=1e-10).log()).clamp(min=1e-10).log()  # Gumbel noise
        return torch.cat([targets, (scores / self.temperature).softmax(1)], dim=1)
