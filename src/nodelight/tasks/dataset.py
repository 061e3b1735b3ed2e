"""A graph ready for use: encoded and split, with the ids, names and answers that a method never sees."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from nodelight.graph.attributed import Graph
from nodelight.io.components import Components
from nodelight.io.directory import hash_ids
from nodelight.io.edge_table import EdgeTable
from nodelight.io.graph_tables import GraphTables
from nodelight.linalg.csr import Csr
from nodelight.tasks.holdout import HeldOut
from nodelight.tasks.tensors import as_csr


@dataclass(eq=False)
class Dataset:
    """Everything that is known of one graph.

    Args:
        source: The graph as it was read.
        graph: Its tensors, with every label, and without any held-out edges.
        feature_names: One for each column of ``graph.x``.
        class_names: One for each class index.
        encoding: How the node table became features.
        seed: The seed of the split and of the hold-out.
        multilabel: Whether a node may have several labels.
        is_new: Whether a trained model is being applied to a graph other than its own.
        held_out: The edges that are hidden for link prediction, if any are.
        parts: The nodes that train, validate and test. It is empty if no label is known.
        split_description: How ``parts`` was chosen, in words.
        same_split: Whether the training and validation labels are those that the trained model learned from.
        is_default_split: Whether nodelight chose the test nodes, rather than the user or a published split.
        asked: Which nodes get an answer, ``[N]``, if only one kind of node has known ones. None means all.
    """

    source: GraphTables
    graph: Graph
    feature_names: list[str]
    class_names: list[str]
    encoding: dict[str, Any]
    seed: int
    multilabel: bool = False
    is_new: bool = False
    held_out: HeldOut | None = None
    parts: dict[str, Tensor] = field(default_factory=dict)
    split_description: str = ""
    same_split: bool = True
    is_default_split: bool = False
    asked: Tensor | None = None

    @property
    def ids(self) -> pd.Index:
        """The user's own ids. On two kinds of node, one may occur twice."""
        return self.source.nodes.ids

    @property
    def whole_adj(self) -> Csr:
        """The symmetric weights of every edge that was read, with any that are held out."""
        edges = self.source.edges
        return as_csr(edges.adjacency) if self.held_out and isinstance(edges, EdgeTable) else self.graph.adj

    @property
    def classes(self) -> Tensor | None:
        """Each node's class index, or -1. If nodes may have several labels but most have one, only those count."""
        y = self.graph.y
        if y is None or y.dim() == 1:
            return None if y is None or y.is_floating_point() else y
        single = y.sum(1) == 1
        return torch.where(single, y.argmax(1), -1) if 2 * single.sum() > (y[:, 0] >= 0).sum() else None

    @property
    def node_keys(self) -> Tensor:
        """``id_keys`` of the nodes' ids, with their types on two kinds of node."""
        return torch.from_numpy(self.source.nodes.id_hashes)

    @cached_property
    def components(self) -> Components:
        """The connected components of ``graph``."""
        edges = self.source.edges
        if self.held_out is None and isinstance(edges, EdgeTable):
            return edges.components
        return Components.of(self.graph.adj.to_scipy())


def id_keys(ids: pd.Index | pd.Series) -> Tensor:
    """Return a 64-bit hash of each id, ``[N]``. It depends on the id's text alone, and is the same in every run."""
    return torch.from_numpy(hash_ids(ids))
