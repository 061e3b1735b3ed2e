"""The graph as a method sees it: tensors and sizes, with no ids or names."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from nodelight.graph.columns import FeatureColumn
from nodelight.graph.features import dense
from nodelight.graph.kinds import NodeKind, Relation, moved
from nodelight.graph.messages import MessageGraph
from nodelight.graph.metapaths import MetaPath
from nodelight.linalg.csr import Csr, Features

PLAIN_RELATION = "node", "to", "node"


class Events(NamedTuple):
    """The rows of a log, in the file's order: two nodes, a float32 weight and a float64 time, ``[E]`` each."""

    source: Tensor
    target: Tensor
    weight: Tensor
    time: Tensor

    def to(self, device: torch.device | str) -> Events:
        """Return the rows on that device."""
        there = Events(*(part.to(device) for part in self))
        return self if there.source is self.source else there


@dataclass(eq=False)
class Timeline:
    """What is known of nodes that are the examples of a forecast. A feature of exactly 0 is then a blank.

    Args:
        time: Each one's date, in float64 seconds, ``[N]``.
        group: Those with the same number are held out together, ``[N]``.
        rates: For a count or a sum, each one's own past rate per horizon over K windows, ``[N, K]``. Otherwise K is 0.
        rate_features: The feature that each rate is made from, or -1.
    """

    time: Tensor
    group: Tensor
    rates: Tensor
    rate_features: tuple[int, ...] = ()

    def to(self, device: torch.device | str, non_blocking: bool = False) -> Timeline:
        return moved(self, device)


@dataclass(eq=False)
class Graph:
    """An attributed graph: ``kinds`` of node, each with its features, and ``relations`` between them.

    The nodes of one kind get the answers, and ``adj``, ``x`` and ``y`` describe those. A plain graph has no other kind,
    and one relation. In a typed graph, ``adj`` joins the nodes that the ``metapaths`` lead between.

    Args:
        adj: Positive, symmetric weights with an empty diagonal, ``[N, N]``. They sum both directions.
        x: Features, ``[N, F]``, if the nodes have any.
        y: Class indices, ``[N]``, or 0/1 flags, ``[N, C]``. Unknown or hidden labels are -1.
        train: The nodes whose labels a classifier may learn from, ascending.
        val: The nodes whose labels it may select by, ascending.
        metapaths: For a typed graph, the paths that ``adj`` sums up.
        node_keys: For a task on nodes, a hash of each node's id, ``[N]``, which no order of the rows changes.
        out_adj: The weights from each row's node to each column's, ``[N, N]``, if the graph is directed.
        events: The rows of its log, if they have times.
        node_type: 0 or 1, ``[N]``, if the edges join two kinds of node.
        columns: Which features came from which of the user's columns.
        y_all: ``y`` with the test answers too, if nodelight made the split and some nodes have no answer. A method may
            use it only to answer for those nodes.
        amounts: For regression, the user's columns of numbers in their own units, ``[N, A]``. ``x`` may compress them.
        kind: The name of the kind that gets the answers.
        other_kinds: The other kinds, by name. They have features if the method ``uses_all_columns``.
        named_relations: The relations, if there is more to them than ``adj``, ``out_adj`` and ``events`` say.
        timeline: The nodes' dates, if they are the examples of a forecast.

    Example:
        >>> graph = nl.Graph(nl.undirected(torch.tensor([0, 1]), torch.tensor([1, 2]), None, num_nodes=3))
        >>> graph.num_nodes, graph.num_edges
        (3, 2)
    """

    adj: Csr
    x: Features | None = None
    y: Tensor | None = None
    num_classes: int = 0
    train: Tensor | None = None
    val: Tensor | None = None
    metapaths: list[MetaPath] = field(default_factory=list)
    node_keys: Tensor | None = None
    out_adj: Csr | None = None
    events: Events | None = None
    node_type: Tensor | None = None
    columns: list[FeatureColumn] = field(default_factory=list)
    y_all: Tensor | None = None
    amounts: Tensor | None = None
    kind: str = PLAIN_RELATION[0]
    other_kinds: dict[str, NodeKind] = field(default_factory=dict)
    named_relations: list[Relation] = field(default_factory=list)
    timeline: Timeline | None = None

    @property
    def kinds(self) -> dict[str, NodeKind]:
        """Every kind of node by name, starting with the one that gets the answers."""
        return {self.kind: NodeKind(self.num_nodes, self.x, self.columns)} | self.other_kinds

    @property
    def relations(self) -> list[Relation]:
        """Every relation, with its direction, weights and times."""
        if self.named_relations:
            return self.named_relations
        directed = self.out_adj is not None
        if self.events is not None:
            return [Relation(PLAIN_RELATION, self.adj.shape, *self.events, directed=directed)]
        adj = self.adj.where(self.adj.row < self.adj.col) if self.out_adj is None else self.out_adj
        return [Relation(PLAIN_RELATION, adj.shape, adj.row, adj.col, adj.values, directed=directed)]

    @property
    def is_typed(self) -> bool:
        """Whether it has several kinds of node, or relations with names of their own."""
        return any(relation.key != PLAIN_RELATION for relation in self.named_relations)

    @cached_property
    def messages(self) -> MessageGraph:
        """The graph as PyG's networks read it. The repeats of a plain graph add up, unless they have features."""
        adj = self.adj if self.out_adj is None else self.out_adj
        relations = self.named_relations or [Relation(PLAIN_RELATION, adj.shape, adj.row, adj.col, adj.values)]
        return MessageGraph.of(self.kinds, relations, self.is_typed)

    def to_pyg(self, nodes: Tensor | None = None, hops: int = 2, fanout: int | None = 10) -> Any:
        """Return a PyG ``Data``, or a ``HeteroData`` if the graph is typed, with the answers that a method may see.

        Features are dense. ``train_mask`` and ``val_mask`` mark the nodes whose ``y`` may be used. A typed graph gains
        the reverse relations that it lacks, and a kind with no features gets the mean of its neighbours'.

        Args:
            nodes: Return only a sample of the graph around these. They come first in it, the masks mark no others, and
                ``n_id`` has each node's number in the whole graph.
            hops: How far the sample reaches.
            fanout: The most neighbours that it draws for a node, in each relation. None takes all.
        """
        from torch_geometric.data import Data, HeteroData

        part = self._dense_messages if nodes is None else self.messages.around({self.kind: nodes}, hops, fanout)
        stores = {kind: {"x": dense(x), "n_id": part.nodes.get(kind)} for kind, x in part.x.items()}
        members = part.nodes.get(self.kind, torch.arange(self.num_nodes, device=self.adj.device))
        own = {
            "y": self.y.float() if self.y is not None and self.y.is_floating_point() else self.y,
            "node_type": self.node_type,
        }
        stores[self.kind] |= {name: values[members] for name, values in own.items() if values is not None}
        for name, chosen in {"train_mask": self.train, "val_mask": self.val}.items():
            if chosen is not None:
                stores[self.kind][name] = torch.isin(
                    members, chosen if nodes is None else nodes[torch.isin(nodes, chosen)]
                )
        edges = {
            k: {"edge_index": e.index, "edge_weight": e.weight, "edge_attr": e.attr} for k, e in part.edges.items()
        }
        return HeteroData(stores | edges) if self.is_typed else Data(**stores[self.kind], **edges[PLAIN_RELATION])

    @cached_property
    def _dense_messages(self) -> MessageGraph:
        return replace(self.messages, x={kind: dense(x) for kind, x in self.messages.x.items()})

    @property
    def num_nodes(self) -> int:
        """The number of nodes, N."""
        return len(self.adj)

    @property
    def num_edges(self) -> int:
        """The number of linked pairs, whatever their direction."""
        return len(self.adj.col) // 2

    @property
    def features(self) -> Features:
        """``x``, for methods that are promised some."""
        assert self.x is not None
        return self.x

    def in_median_units(self) -> Graph:
        """Return the graph with its weights divided by their median, so that their unit cannot matter."""
        values = self.adj.values
        # Finding a median copies the weights, which are often all 1.
        unit = 1 if not len(values) or values.min() == values.max() == 1 else values.median()
        if unit == 1:
            return self
        adj = self.adj.with_values(self.adj.values / unit)
        out_adj = None if self.out_adj is None else self.out_adj.with_values(self.out_adj.values / unit)
        events = self.events and self.events._replace(weight=self.events.weight / unit)
        relations = [r if r.weight is None else replace(r, weight=r.weight / unit) for r in self.named_relations]
        return replace(self, adj=adj, out_adj=out_adj, events=events, named_relations=relations)

    def to(self, device: torch.device | str, non_blocking: bool = False) -> Graph:
        """Return the graph on that device."""
        return moved(self, device)


def undirected(source: Tensor, target: Tensor, weight: Tensor | None, num_nodes: int) -> Csr:
    """Return edge rows as a symmetric adjacency matrix, ``[N, N]``.

    Self-loops and zero weights are dropped. Unweighted repeats count once, and so does a reverse row of equal weight;
    other repeats add up.

    Args:
        source: Each row's first node, ``[E]``.
        target: Its second node, ``[E]``.
        weight: Its weight, ``[E]``, or None.
        num_nodes: N.

    Example:
        >>> nl.undirected(torch.tensor([0, 1]), torch.tensor([1, 0]), None, num_nodes=2).to_dense().tolist()
        [[0.0, 1.0], [1.0, 0.0]]
    """
    keep = source != target if weight is None else (source != target) & (weight > 0)
    source, target = source.masked_select(keep), target.masked_select(keep)
    shape = num_nodes, num_nodes
    if weight is None:
        keys = torch.cat([source << 32 | target, target << 32 | source])
        if keys.is_cpu:  # NumPy sorts with vector instructions, four times as fast
            keys.numpy().sort()
        keys = keys.unique_consecutive() if keys.is_cpu else keys.unique()
        return Csr.from_sorted(keys >> 32, keys & 0xFFFFFFFF, torch.ones(len(keys), device=keys.device), shape)
    pairs = torch.minimum(source, target) << 32 | torch.maximum(source, target)
    pairs, values = _add_up(pairs, source < target, weight[keep].float())
    upper = Csr.from_sorted(pairs >> 32, pairs & 0xFFFFFFFF, values, shape)
    return upper.merged(upper.T)


def _add_up(pairs: Tensor, forward: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    pairs, slot = pairs.unique(return_inverse=True)
    # A positive float32 is its 31 bits, so one integer names a pair together with a weight.
    kinds, kind = (slot * 2**31 + weight.view(torch.int32)).unique(return_inverse=True)
    times = torch.maximum(kind[forward].bincount(minlength=len(kinds)), kind[~forward].bincount(minlength=len(kinds)))
    values = (kinds % 2**31).int().view(torch.float32) * times
    return pairs, values.new_zeros(len(pairs)).index_add_(0, kinds // 2**31, values)
