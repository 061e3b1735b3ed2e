"""The node table as points, in which each source column counts by what it predicts of other things than itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypedDict

import torch
from torch import Tensor

from nodelight.graph.attributed import Graph
from nodelight.graph.feature_kinds import are_words
from nodelight.graph.features import dense, idf, row_norms, side_by_side, tfidf, unit_rows
from nodelight.graph.smoothing import REDUCED_WIDTH, reduction
from nodelight.linalg.csr import Csr, Features, entries, row_blocks
from nodelight.linalg.passes import by_rows, row_wise, summed
from nodelight.linalg.randomness import sample_rows
from nodelight.linalg.tensors import cumsum, inverse

NARROW = 8
"""Points with no more axes than this cannot say by themselves how many clusters there are."""
WIDE = 32
"""More features than this, mostly zero and never negative, are taken as words."""
MIN_STANDARD_ERRORS = 4.0
"""How many standard errors from chance an agreement must be to count."""
SAMPLED_NODES = 100_000


class Projection(TypedDict):
    """The fitted map from some features to their share of the points."""

    features: Tensor
    """Which columns of ``x`` it reads."""
    idf: Tensor | None
    """The weights of words or categories, whose rows are then scaled to length one. Numbers have none."""
    axes: Tensor | None
    """The main directions, if the features are reduced to those."""
    mean: Tensor
    scale: Tensor


def project(x: Features, projections: Sequence[Projection]) -> Tensor:
    """Return the points, ``[N, D]``. A blank cell lies at the origin, and so says nothing."""
    parts = [_project(_select(x, each["features"]), each) for each in projections]
    return parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)


@dataclass
class Block:
    """Features that are treated together: one category or text, all the numbers, or a feature matrix."""

    names: list[str]
    x: Features | None
    """The features, if they are counts."""
    projection: Projection
    points: Tensor
    is_many: bool
    """Whether its features vary apart from each other, as words do and the levels of one category do not."""

    @property
    def counts(self) -> bool:
        return self.projection["idf"] is not None

    def by_column(self, values: Tensor) -> Tensor:
        """Average a value for each axis into one for each source column."""
        return values if len(self.names) > 1 else values.mean()[None]


class Columns:
    """A graph's attributes, weighed. Columns that follow the edges count; if none does, those that follow others do.

    Attributes:
        points: ``[N, D]``.
        agreement: For each column, the correlation between linked nodes.
        follow_edges: Whether that is beyond chance for any column.
        follow_each_other: If not, whether any column predicts another.
    """

    def __init__(self, graph: Graph, seed: int) -> None:
        self.blocks = [_fit_block(graph.features, *group, seed) for group in _groups(graph)]
        links, roots = graph.adj.symmetric_normalized(), graph.adj.row_sums().sqrt()[:, None]
        if graph.node_type is not None:
            roots = roots * torch.stack([graph.node_type, 1 - graph.node_type], dim=1)
        roots = roots * inverse(roots.norm(dim=0))
        measured = [_edge_agreement(links, roots, graph.node_type is not None, block) for block in self.blocks]
        names = (name for block in self.blocks for name in block.names)
        self.agreement = dict(zip(names, torch.cat([raw for raw, _ in measured]).tolist()))
        weights = [beyond_chance for _, beyond_chance in measured]
        self.follow_edges = any(bool(weight.any()) for weight in weights)
        self.follow_each_other = False
        if not self.follow_edges:
            weights = _mutual_agreement(self.blocks, seed)
            self.follow_each_other = any(bool(weight.any()) for weight in weights)
            least = 0.05 * torch.cat(weights).max() if self.follow_each_other else 1
            weights = [weight + least for weight in weights]
        top = torch.cat(weights).max()
        self.weights = [weight / top for weight in weights if weight.any()]
        self.blocks = [block for block, weight in zip(self.blocks, weights) if weight.any()]
        for block, weight in zip(self.blocks, self.weights):
            block.projection["scale"] = block.projection["scale"] * weight.sqrt()
            if (weight != 1).any():
                block.points = row_wise(partial(torch.mul, other=weight.sqrt()), block.points)
        parts = [block.points for block in self.blocks]
        self.points = parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)

    @property
    def projections(self) -> list[Projection]:
        return [block.projection for block in self.blocks]

    @property
    def has_counts(self) -> bool:
        """Whether any column holds words or categories, rather than measurements."""
        return any(block.counts for block in self.blocks)

    @cached_property
    def width(self) -> int:
        """The number of axes along which the points differ."""
        return int(summed(lambda rows: self.points[rows].abs().sum(0), row_blocks(self.points)).count_nonzero())

    def observations(self) -> tuple[Csr | None, Tensor]:
        """Return the weighed counts of words and categories, if there are any, and the numbers."""
        counts = []
        for block, weight in zip(self.blocks, self.weights):
            if block.x is not None:
                words = side_by_side([tfidf(block.x, block.projection["idf"])])
                counts.append(words.with_values(words.values * weight / words.values.mean()))
        if not counts:
            return None, self.points
        numbers = [block.points for block in self.blocks if not block.counts]
        return side_by_side(counts), torch.cat([self.points[:, :0], *numbers], dim=1)


def _groups(graph: Graph) -> list[tuple[list[str], str, Tensor]]:
    """Each block's column names, kind and features. Many rare flags are words that were saved a column each."""
    x = graph.features
    every = torch.arange(x.shape[1], device=x.device)
    columns = [(column.name, column.kind, every[column.features]) for column in graph.columns]
    columns = columns or [("features", "matrix", every)]
    groups = [([name], kind, features) for name, kind, features in columns if kind != "number"]
    if numbers := [column for column in columns if column[1] == "number"]:
        features = torch.cat([column[2] for column in numbers])
        if len(features) > REDUCED_WIDTH or _are_words(_select(x, features)):
            groups.append(([f"{len(numbers):,} columns of numbers"], "matrix", features))
        else:
            groups.append(([column[0] for column in numbers], "number", features))
    return groups


def _are_words(x: Features) -> bool:
    return x.shape[1] > WIDE and are_words(x) and bool((entries(x) >= 0).all())


def _select(x: Features, features: Tensor) -> Features:
    if len(features) == x.shape[1]:
        return x
    if not isinstance(x, Csr):
        return x[:, features]
    place = features.new_full((x.shape[1],), -1).index_put_((features,), torch.arange(len(features), device=x.device))
    kept = place[x.col] >= 0
    return Csr.from_sorted(x.row[kept], place[x.col[kept]], x.values[kept], (len(x), len(features)))


def _fit_block(x: Features, names: list[str], kind: str, features: Tensor, seed: int) -> Block:
    """Every axis gets a variance of about one, so that a flag starts out no louder than one topic of a text."""
    x, one = _select(x, features), torch.ones(1, device=features.device)
    projection = Projection(features=features, idf=None, axes=None, mean=0 * one, scale=one)
    if kind in ("category", "list", "text") or (kind == "matrix" and _are_words(x)):
        projection["idf"] = idf(x)
        projection["axes"] = reduction(tfidf(x, projection["idf"]), REDUCED_WIDTH, seed)
    elif x.shape[1] > REDUCED_WIDTH:
        projection["axes"] = reduction(x, REDUCED_WIDTH, seed)
    points = _reduced(x, projection)
    filled, parts = row_wise(lambda block: _filled(block, projection), points), row_blocks(points)
    projection["mean"] = summed(lambda rows: points[rows].sum(0), parts) / filled.sum().clamp(min=1)

    def centred(rows: slice) -> Tensor:
        return points[rows].addcmul(filled[rows], projection["mean"], value=-1)

    variance = summed(lambda rows: centred(rows).norm(dim=0).square(), parts) / filled.sum().clamp(min=1)
    variance = variance * (
        variance > 1e-9 * projection["mean"].square().sum()
    )  # What is left of a constant is rounding.
    pooled = variance.sum() / variance.count_nonzero().clamp(min=1) * (variance > 0)
    projection["scale"] = inverse((variance if kind == "number" else pooled).sqrt())
    scaled = by_rows(lambda rows: centred(rows).mul_(projection["scale"]), parts)
    return Block(
        names, None if projection["idf"] is None else x, projection, scaled, kind not in ("category", "number")
    )


def _reduced(x: Features, projection: Projection) -> Tensor:
    weights, axes = projection["idf"], projection["axes"]
    if axes is None:
        return dense(x)

    def reduce(rows: slice) -> Tensor:
        return x[rows] @ axes if weights is None else unit_rows(tfidf(x[rows], weights) @ axes)

    return by_rows(reduce, row_blocks(x, axes.shape[1]))


def _project(x: Features, projection: Projection) -> Tensor:
    points = _reduced(x, projection)
    return points.addcmul(_filled(points, projection), projection["mean"], value=-1).mul_(projection["scale"])


def _filled(points: Tensor, projection: Projection) -> Tensor:
    """One for each row that is not blank. Among a few numbers, a row of zeros is as good as any other."""
    return (points.any(1, keepdim=True) | (projection["idf"] is None and points.shape[1] <= NARROW)).float()


def _edge_agreement(links: Csr, roots: Tensor, two_kinds: bool, block: Block) -> tuple[Tensor, Tensor]:
    """For each column: how linked nodes correlate (Moran's I), and the weight that this earns it.

    Args:
        links: D^-1/2 A D^-1/2.
        roots: For each kind of node, the square roots of its degrees as a unit column.
        two_kinds: If so, a column may describe one kind only, so nodes that share a neighbour are compared.
    """
    linked = (links.counts > 0).float()
    parts, along = row_blocks(block.points), roots.T @ block.points
    squares = by_rows(lambda rows: row_norms(links[rows]).square(), links.row_blocks())

    def centred(rows: slice) -> Tensor:
        """Taking out the direction of the degrees leaves what chance would give at zero."""
        return (block.points[rows] * linked[rows, None]).addmm_(roots[rows], along, alpha=-1)

    def moments(rows: slice) -> Tensor:
        own, near = centred(rows), (links[rows] @ block.points).addmm_(links[rows] @ roots, along, alpha=-1)
        shared = near.T @ near - (own * squares[rows, None]).T @ own if two_kinds else own.T @ near
        return torch.stack([own.T @ own, shared])

    spread, shared = summed(moments, parts)
    members = summed(lambda rows: centred(rows).any(1).sum(), parts) if two_kinds else linked.sum()
    error = (2 * squares.sum()).sqrt() / members.clamp(min=1)
    total = block.by_column(spread.diag())
    raw = block.by_column(shared.diag()) * inverse(total * (total > 1e-3))
    # What is too weak to show in any column may show in their main directions, which the edges did not choose.
    energy, axes = (part.flip(-1) for part in torch.linalg.eigh(spread.double()))
    leading = cumsum((axes * (shared.double() @ axes)).sum(0)) * inverse(cumsum(energy.square()).sqrt())
    together = bool(leading.max() > MIN_STANDARD_ERRORS * error) and bool(total.max() > 1e-3)
    alone = raw > MIN_STANDARD_ERRORS * error
    floor = ((raw * ~alone).sum() / (~alone).sum().clamp(min=1)).clamp(min=1e-4) * (together and not alone.any())
    return raw, torch.where(alone, raw, floor)


def _mutual_agreement(blocks: list[Block], seed: int) -> list[Tensor]:
    """For each column, how much of it the other columns account for."""
    sizes = [len(block.names) for block in blocks]
    rows = sample_rows(len(blocks[0].points), SAMPLED_NODES, seed, blocks[0].points.device)
    points = torch.cat([block.points[rows] for block in blocks], dim=1)
    widths = [block.points.shape[1] // len(block.names) for block in blocks for _ in block.names]
    owner = torch.repeat_interleave(torch.tensor(widths, device=points.device))
    member = (owner[:, None] == torch.arange(len(widths), device=points.device)).float()
    variance, other = points.square().mean(0), owner[:, None] != owner
    chance = torch.outer(variance, variance) * other / len(points)
    shared = ((points.T @ points / len(points)).square() * other - chance).sum(1) @ member
    error = (2 * chance.square().sum(1) @ member).sqrt()
    weights = (shared - 2 * MIN_STANDARD_ERRORS * error).clamp(min=0) * inverse(variance @ member)
    return list(weights.split(sizes))
