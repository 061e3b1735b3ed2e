"""The biased walk of BRWCD and AGRWNC, on a graph enlarged by one node for each attribute. No walk is ever sampled."""

from typing import NamedTuple

import torch
from torch import Tensor

from nodelight.graph.feature_kinds import are_words
from nodelight.graph.features import sparse, unit_rows
from nodelight.graph.metapaths import identity_columns
from nodelight.graph.proximity import KEPT_NEIGHBOURS, proximity
from nodelight.linalg.cache import shared
from nodelight.linalg.csr import Csr, Features
from nodelight.linalg.products import row_dots
from nodelight.linalg.randomness import gaussian, sample_rows
from nodelight.linalg.svd import dominant_subspace, principal_axes, truncated_svd
from nodelight.linalg.tensors import blocks, inverse
from nodelight.messages import progress

KEPT_ATTRIBUTES = 16
MIN_BLOCK_WIDTH = 64


class Blocks(NamedTuple):
    """Transition matrices between nodes and attributes, each with rows that sum to one."""

    node_node: Csr
    node_attribute: Csr
    attribute_node: Csr
    attribute_attribute: Csr | None = None


def as_attributes(x: Features) -> Csr:
    """Non-negative, sparse attributes. A signed column becomes two; a mostly full row keeps its largest few."""
    if isinstance(x, Csr) or are_words(x):
        x = sparse(x)
        if (x.values >= 0).all():
            return x
        return Csr.from_entries(x.row, x.col + x.shape[1] * (x.values < 0), x.values.abs(), (len(x), 2 * x.shape[1]))
    signed = bool(x.min() < 0)
    parts = (torch.cat([x[rows], -x[rows]], dim=1).relu() if signed else x[rows] for rows in blocks(*x.shape))
    return Csr.stack([Csr.from_dense(part).topk_per_row(KEPT_ATTRIBUTES) for part in parts])


def hub_bias(adj: Csr, alpha: float) -> Tensor:
    """b: lower for a node that its neighbours send much of their walks to."""
    return torch.sigmoid(alpha * inverse(adj.row_normalized().column_sums()))


def biased_blocks(adj: Csr, x: Csr, attribute_share: float, alpha: float) -> Blocks:
    """BRWCD's three blocks, from a 0/1 adjacency and non-negative attributes."""
    node_degree, attribute_degree = (matrix.row_normalized().column_sums() for matrix in (adj, x))
    holders = x.binary().T
    agreeing = 1 + row_dots(adj, holders, x.row, x.col)
    rho = min(2 * len(adj) / len(adj.col), 1) if len(adj.col) else 0
    weight = rho * inverse(adj.row_sums())[x.row] + (1 - rho) * inverse(holders.row_sums())[x.col]
    node_attribute = x.with_values(x.values * agreeing * weight)
    back = node_attribute.where(node_attribute.values > 0).T
    pull = (
        attribute_share * inverse(attribute_degree)[back.row] + (1 - attribute_share) * inverse(node_degree)[back.col]
    )
    return Blocks(
        adj.scale_columns(hub_bias(adj, alpha)).row_normalized(),
        node_attribute.row_normalized(),
        back.with_values(torch.sigmoid(alpha * pull)).row_normalized(),
    )


def attentive_step(adj: Csr, x: Csr, alpha: float, hops: int, temperature: float) -> Csr:
    """AGRWNC's node-to-node block: attention by cosine over the ``hops`` neighbourhood, with proximity as its prior."""
    near = proximity(adj.row_normalized(), hops).without_diagonal()
    near = near.topk_per_row(KEPT_NEIGHBOURS) if hops > 1 else near
    unit = unit_rows(x.to_dense() if len(x.col) > 0.1 * len(x) * x.shape[1] else x)  # the faster form
    scores = row_dots(unit, unit, near.row, near.col) / temperature + near.values.log()
    return near.with_values(scores + hub_bias(adj, alpha).log()[near.col]).softmax()


def enlarged(parts: Blocks, attribute_share: float, back_share: float = 1.0, stay_share: float = 0.0) -> Csr:
    """The four blocks as one matrix, nodes first."""
    count, width = parts.node_attribute.shape
    shares = 1 - attribute_share, attribute_share, back_share, stay_share
    corners = (0, 0), (0, count), (count, 0), (count, count)
    placed = [
        (block.row + top, block.col + left, block.values * share)
        for block, share, (top, left) in zip(parts, shares, corners)
        if block is not None and share
    ]
    row, col, values = (torch.cat(column) for column in zip(*placed))
    return Csr.from_entries(row, col, values, (count + width, count + width))


def background(adj: Csr, x: Csr, attribute_share: float) -> Tensor:
    """F: how much of the unbiased walk each node and attribute receives."""
    return enlarged(Blocks(adj, x, x.T), attribute_share, attribute_share).row_normalized().column_sums()


def cooccurrence_columns(walk: Csr, weights: Tensor, window: int, columns: Tensor) -> Tensor:
    """Those columns of Y = ln max(1, N / L * (R_ij / F_j + R_ji / F_i) / 2), for R = T + ... + T^L, exactly."""
    start, scale = identity_columns(columns, len(walk)), inverse(weights)
    sums = []
    for step in (walk, walk.T):
        reached = total = step @ start
        for _ in range(window - 1):
            reached = step @ reached
            total.add_(reached)
        sums.append(total)
    mixed = sums[0].mul_(scale[columns]).addcmul_(sums[1], scale[:, None])
    return mixed.mul_(len(walk) / window / 2).clamp_(min=1).log_()


@shared
def walk_embedding(walk: Csr, weights: Tensor, window: int, rank: int, landmarks: int | None, seed: int) -> Tensor:
    """Unit rows of U sqrt(S), from a randomised SVD of Y: of all of it, or of ``landmarks`` columns drawn at random."""
    size = len(walk)
    columns = sample_rows(size, landmarks or size, seed, walk.device)
    pieces = progress(blocks(len(columns), min(size, 2**22 // MIN_BLOCK_WIDTH)), "co-occurrence")
    rank = max(1, min(rank, size - 1))
    if landmarks is None:
        matrix = Csr.stack(
            [Csr.from_dense(cooccurrence_columns(walk, weights, window, columns[part]).T) for part in pieces]
        )
        start = gaussian(size, min(rank + 10, size), seed, walk.device)
        projected = matrix @ dominant_subspace(lambda vectors: matrix @ (matrix @ vectors), start, 5)  # Y is symmetric
        values, axes = principal_axes(projected, rank)
        scaled = projected @ axes
    else:
        sampled = weights.new_empty(size, len(columns))
        for part in pieces:
            sampled[:, part] = cooccurrence_columns(walk, weights, window, columns[part])
        scaled, values, _ = truncated_svd(sampled, rank, seed)
    return unit_rows(scaled * inverse(values.sqrt()))
