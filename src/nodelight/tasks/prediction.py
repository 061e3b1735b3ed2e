"""What a method says about the nodes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from torch import Tensor

from nodelight.linalg.csr import Csr


class Tree(NamedTuple):
    """A partitioning tree: each node's module at each level from the top, and where those modules lie on a disc."""

    levels: list[Tensor]
    positions: list[Tensor]
    leaf_positions: Tensor


@dataclass
class Prediction:
    """What a method's ``infer`` returns: a row for each node, in the graph's order.

    A method fills in the parts that its task needs: ``clusters``, ``probabilities``, ``values`` or ``embedding``.

    Args:
        clusters: Each node's cluster, ``[N]``.
        probabilities: Of each class, ``[N, C]``.
        confidence: In [0, 1], ``[N]``.
        embedding: A vector for each node, ``[N, D]``.
        pretrain_clusters: The clusters before refinement, ``[N]``.
        columns: More columns for the predictions table, ``[N]`` each.
        attended: For each of the least certain nodes, the neighbours that it weighed most, and their weights.
        tree: A hierarchy of the clusters.
        details: Plain facts about the run, such as what was chosen by size.
        attention: For each layer and each head, the weight that each row's node gives to each column's.
        values: Each node's predicted number, ``[N]``.
        low: The lower end of its 90% interval, ``[N]``.
        high: The upper end, ``[N]``.

    Example:
        >>> nl.Prediction(clusters=torch.tensor([0, 0, 1])).clusters
        tensor([0, 0, 1])
    """

    clusters: Tensor | None = None
    probabilities: Tensor | None = None
    confidence: Tensor | None = None
    embedding: Tensor | None = None
    pretrain_clusters: Tensor | None = None
    columns: dict[str, Tensor] = field(default_factory=dict)
    attended: dict[int, list[tuple[int, float]]] = field(default_factory=dict)
    tree: Tree | None = None
    details: dict[str, Any] = field(default_factory=dict)
    attention: list[list[Csr]] | None = None
    values: Tensor | None = None
    low: Tensor | None = None
    high: Tensor | None = None


def least_certain(confidence: Tensor, count: int = 20) -> Tensor:
    """Return the nodes of lowest confidence, least certain first."""
    return confidence.argsort(stable=True)[:count]
