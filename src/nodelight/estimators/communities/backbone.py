"""The graph as the search sees it: with damped weights, and without the nodes that only hang from another."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from nodelight.estimators.communities.partitions import count
from nodelight.graph.host_network import Array, Network
from nodelight.graph.leiden import compact
from nodelight.linalg.csr import Csr
from nodelight.linalg.passes import row_wise


def as_network(adj: Csr) -> Network:
    """Copy a graph to the host, for the compiled loops."""
    col = row_wise(lambda block: block.to(torch.int32), adj.col)
    return Network(*(part.cpu().numpy() for part in (adj.pattern.rowptr, col, adj.values)))


@dataclass
class Backbone:
    """A leaf says nothing of communities, and thousands of them would swell the degree of the node that they hang from.

    Args:
        network: The graph without its leaves and its isolated nodes.
        nodes: The nodes of the whole graph that it holds, in its own order.
        anchor: For each node, the node whose cluster it takes: itself, unless it is a leaf.
    """

    network: Network
    nodes: Array
    anchor: Array

    @classmethod
    def of(cls, whole: Network, stars_apart: bool = True) -> "Backbone":
        """Strip a graph. With ``stars_apart``, a hub that has little but leaves goes too."""
        neighbours, nodes = np.diff(whole.rowptr), np.arange(len(whole))
        leaf, anchor = neighbours == 1, nodes.copy()
        anchor[leaf] = whole.col[whole.rowptr[:-1][leaf]]
        anchor = np.where(leaf[anchor], np.minimum(anchor, nodes), anchor)  # The two ends of a lone edge are leaves.
        leaves = np.bincount(anchor[leaf], minlength=len(whole))
        # A hub whose many neighbours are nearly all leaves is a community with them, and would swamp any other.
        is_star = (leaves > 0.9 * neighbours) & (leaves > np.sqrt(len(whole.col))) & stars_apart
        kept = ~leaf & ~is_star & (neighbours > leaves)
        return cls(whole if kept.all() else whole.among(kept), np.flatnonzero(kept), anchor)

    def reordered(self, order: Array) -> "Backbone":
        """Return the backbone in which node ``i`` is the one that was ``order[i]``."""
        return replace(self, network=self.network.reordered(order), nodes=self.nodes[order])

    def extend(self, clusters: Array) -> Array:
        """Return the clusters of all nodes. Each star, pair and isolated node gets one of its own."""
        whole = np.arange(len(self.anchor)) + count(clusters)
        whole[self.nodes] = clusters
        return compact(whole[self.anchor])
