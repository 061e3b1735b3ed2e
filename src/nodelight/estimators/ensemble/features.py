"""What the members read: a node's own columns, and summaries of its neighbours'."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypedDict

import torch
import torch.nn.functional as F
from torch import Tensor

from nodelight.graph.feature_kinds import feature_kinds
from nodelight.graph.features import row_norms, sparse, unit_rows
from nodelight.graph.smoothing import smoother
from nodelight.graph.weights import root_damped
from nodelight.linalg.csr import Csr, Features, entries
from nodelight.linalg.passes import by_rows
from nodelight.linalg.randomness import sample_rows
from nodelight.linalg.svd import truncated_axes
from nodelight.linalg.tensors import inverse

LINEAR_RANGE = 3
"""A number is compressed logarithmically beyond this many deviations from its median."""
SAMPLE_ROWS = 20_000
"""Scales and main directions are learned from this many nodes."""
MAX_NUMBERS, MAX_FLAGS, DIRECTIONS = 200, 48, 16
"""The trees read that many numeric columns, common words or categories, and main directions of all words."""
AGGREGATED_NUMBERS, AGGREGATED_OTHERS = 32, 24
"""Of so many of these, they also read summaries over the neighbours."""


@dataclass(eq=False)
class Edges:
    """The graph, as the operators that members pass values through.

    Args:
        adj: Symmetric weights.
        out_adj: The weights from each row's node to each column's, if the edges have a direction.
    """

    adj: Csr
    out_adj: Csr | None

    @classmethod
    def damped(cls, adj: Csr, out_adj: Csr | None) -> Edges:
        """Return both matrices with their weights damped."""
        return cls(root_damped(adj), None if out_adj is None else root_damped(out_adj))

    @cached_property
    def smoother(self) -> Csr:
        return smoother(self.adj)

    @cached_property
    def directions(self) -> list[Csr]:
        """The edges out of each node and those into it, or all its edges if they have no direction."""
        return [self.adj] if self.out_adj is None else [self.out_adj, self.out_adj.T]


class Scaling(TypedDict):
    """How the features are read. It is learned on the training graph, and applied unchanged to any other.

    Attributes:
        numbers: The features that hold amounts, most relevant first. The others are words, categories and flags.
        middle: The median of each of ``numbers``.
        scale: The inverse of its spread.
        flags: The commonest of the other features.
        axes: Their main directions, ``[F, D]``.
    """

    numbers: Tensor
    middle: Tensor
    scale: Tensor
    flags: Tensor
    axes: Tensor


def fit_scaling(x: Features, known: Tensor, targets: Tensor, seed: int) -> Scaling:
    """Learn how to read ``x``. The answers of the ``known`` nodes only put the numeric features in order."""
    sample = sparse(x[sample_rows(len(x), SAMPLE_ROWS, seed, x.device)])
    filled, _, is_number = feature_kinds(sample)
    numbers = is_number.nonzero()[:, 0]
    numbers = numbers[relevance(pick(x[known], numbers), targets).argsort(descending=True, stable=True)]
    values = pick(sample, numbers).cpu()  # CUDA has no deterministic median.
    middle = values.median(0).values
    # The median distance ignores outliers. It leaves out the zeros of a column in which most values are equal.
    distances = (values - middle).abs()
    spread = distances.masked_fill(distances == 0, torch.nan).nanmedian(0).values.nan_to_num()
    middle, spread = middle.to(x.device), spread.to(x.device)
    commonness = (filled * (1 - filled)).masked_fill(is_number, 0)
    flags = commonness.argsort(descending=True, stable=True)[: min(MAX_FLAGS, int(commonness.count_nonzero()))]
    axes = filled.new_zeros(x.shape[1], 0)
    if commonness.count_nonzero() > AGGREGATED_OTHERS:
        axes = truncated_axes(unit_rows(_without(sample, numbers)), DIRECTIONS, seed, iterations=2)[1]
    return {"numbers": numbers, "middle": middle, "scale": inverse(1.5 * spread), "flags": flags, "axes": axes}


def scaled_numbers(x: Features, scaling: Scaling) -> Tensor:
    """Return the numeric features about their medians. The tails are drawn in, so that outliers do not rule a fit."""
    values = pick(x, scaling["numbers"]).sub_(scaling["middle"]).mul_(scaling["scale"])
    body = values.clamp(-LINEAR_RANGE, LINEAR_RANGE)
    return values.sub_(body).asinh_().add_(body)


def linear_features(x: Features, scaling: Scaling) -> Features:
    """Return ``x`` for a linear model, column for column: the numbers scaled, and the rest in rows of length one."""
    numbers = scaled_numbers(x, scaling) / max(1, len(scaling["numbers"])) ** 0.5
    rest = _without(x, scaling["numbers"])
    rest = unit_rows(rest) if scaling["axes"].shape[1] else rest
    if isinstance(rest, Tensor):
        return rest.index_copy_(1, scaling["numbers"], numbers)
    if not numbers.shape[1]:
        return rest
    placed = sparse(numbers)
    return rest.merged(Csr.from_entries(placed.row, scaling["numbers"][placed.col], placed.values, rest.shape))


class Table(NamedTuple):
    """What the trees read.

    Args:
        values: ``[N, F']``.
        sources: The feature that each column comes from, or -1 for the edges alone. A main direction is put down to
            the feature that weighs most in it.
        num_own: How many of the first columns come from the node itself.
    """

    values: Tensor
    sources: Tensor
    num_own: int

    @property
    def own(self) -> Tensor:
        return self.values[:, : self.num_own]


def own_tree_features(x: Features, scaling: Scaling) -> list[tuple[Tensor, Tensor]]:
    """Return the numbers and then the other columns that the trees read of a node itself, each with its sources."""
    numbers, sources = scaled_numbers(x, scaling)[:, :MAX_NUMBERS], scaling["numbers"][:MAX_NUMBERS]
    others, other_sources = pick(x, scaling["flags"]), scaling["flags"]
    if scaling["axes"].shape[1]:
        words = _without(x, scaling["numbers"])
        summary = torch.cat([unit_rows(words) @ scaling["axes"], row_norms(words).log1p()[:, None]], dim=1)
        strongest = torch.cat([scaling["axes"].abs().argmax(0), other_sources[:1]])
        others, other_sources = torch.cat([summary, others], dim=1), torch.cat([strongest, other_sources])
    return [(numbers, sources), (others, other_sources)]


def tree_features(x: Features, edges: Edges, scaling: Scaling) -> Table:
    """Return each node's own columns and degrees, their means one and two hops away, and the extremes one hop away."""
    (numbers, sources), (others, other_sources) = parts = own_tree_features(x, scaling)
    num_own = len(sources) + len(other_sources)

    numbers, sources = numbers[:, :AGGREGATED_NUMBERS].contiguous(), sources[:AGGREGATED_NUMBERS]
    degrees = _degrees(edges)
    structure = sources.new_full((degrees.shape[1],), -1)
    shared = torch.cat([numbers, others[:, :AGGREGATED_OTHERS], degrees], dim=1)
    shared_sources = torch.cat([sources, other_sources[:AGGREGATED_OTHERS], structure])
    mean = edges.adj.averaging
    near = mean @ shared
    parts += [(degrees, structure), (near, shared_sources), (mean @ near, shared_sources)]
    if edges.out_adj is not None:
        parts += [(direction.averaging @ shared, shared_sources) for direction in edges.directions]
    if len(sources):
        parts += [(_largest(edges.adj, numbers), sources), (-_largest(edges.adj, -numbers), sources)]
    values, origins = zip(*parts)
    return Table(torch.cat(values, dim=1), torch.cat(origins), num_own)


def relevance(x: Features, targets: Tensor) -> Tensor:
    """Return the length of each column's correlations with the targets, ``[F]``, shrunk for those that seldom vary."""
    targets = targets - targets.mean(0)
    columns = x.T
    variation = row_norms(columns).square() - (columns @ torch.ones_like(targets[:, 0])).square() / len(targets)
    return ((columns @ targets) * (targets.square().sum(0) + 1).rsqrt()).norm(dim=1) * (variation.relu() + 1).rsqrt()


def pick(x: Features, columns: Tensor) -> Tensor:
    """Return those columns as a new dense matrix."""
    if isinstance(x, Tensor):
        return x.index_select(1, columns)
    place = columns.new_full((x.shape[1],), -1)
    place[columns] = torch.arange(len(columns), device=x.device)
    kept = place[x.col] >= 0
    return x.values.new_zeros(len(x), len(columns)).index_put_((x.row[kept], place[x.col[kept]]), x.values[kept])


def _without(x: Features, columns: Tensor) -> Features:
    """Return a copy with zeros in those columns."""
    kept = entries(x).new_ones(x.shape[1]).index_fill_(0, columns, 0)
    return x * kept if isinstance(x, Tensor) else x.where(kept[x.col] > 0)


def _degrees(edges: Edges) -> Tensor:
    """Return the log of each node's degree, in and out apart, and of its total weight."""
    counts = [direction.counts.float() for direction in edges.directions]
    return torch.stack([*counts, edges.adj.row_sums()], dim=1).log1p()


def _largest(adj: Csr, values: Tensor) -> Tensor:
    """Return the largest value among each node's neighbours, or 0 if it has none."""

    def largest(rows: slice) -> Tensor:
        block = adj[rows]
        return F.embedding_bag(block.col, values, block.pattern.rowptr, mode="max", include_last_offset=True)

    return by_rows(largest, adj.row_blocks(values.shape[1]))
