"""A generated graph with known blocks."""

from typing import Any

import numpy as np
import pandas as pd

from nodelight.data.base import GraphData
from nodelight.data.origin import Origin
from nodelight.errors import InputError
from nodelight.io.edge_table import EdgeTable, distinct_pairs
from nodelight.io.graph_tables import GraphTables, Nodes
from nodelight.io.target import Target
from nodelight.linalg.tensors import blocks
from nodelight.settings import Count, Natural, Positive, Share, Weight


class Planted(GraphData):
    """Equal blocks of nodes, with edges and features that depend on the block. The graph is made in linear time.

    Args:
        degree: The mean degree, before the few repeated draws are merged.
        num_features: With 0 the graph has no attributes.
        homophily: The share of edges drawn inside a block; the others join two different blocks.
        signal: Features are unit noise, plus this times a standard normal centre for each block.
        graph_seed: Chooses the graph. It is separate from the run's seed, so that runs can share one graph.

    Example:
        >>> graph = nl.Planted(num_nodes=60, num_blocks=3, num_features=8).dataset.graph
        >>> graph.num_nodes, graph.num_classes, graph.x.shape[1]
        (60, 3, 8)
    """

    num_nodes: Count = 1000
    num_blocks: Count = 5
    degree: Positive = 10.0
    num_features: Natural = 64
    homophily: Share = 0.7
    signal: Weight = 0.25
    graph_seed: Natural = 0

    def read(self, columns: dict[str, str]) -> GraphTables:
        count, num_blocks = self.num_nodes, self.num_blocks
        if num_blocks > count:
            raise InputError(f"Planted: {num_blocks} blocks do not fit in {count} nodes.")
        random = np.random.default_rng(self.graph_seed)
        block = np.arange(count) % num_blocks
        edges = self._edges(random, block)
        x = None
        if self.num_features:
            centers = self.signal * random.standard_normal((num_blocks, self.num_features), dtype=np.float32)
            x = random.standard_normal((count, self.num_features), dtype=np.float32)
            for rows in blocks(count, 16 * self.num_features):
                x[rows] += centers[block[rows]]
        nodes = Nodes(pd.RangeIndex(count), matrix=x, target=Target(pd.Series(block).astype("str")))
        return GraphTables("planted", nodes, edges)

    def _edges(self, random: np.random.Generator, block: np.ndarray) -> EdgeTable:
        count, num_blocks = self.num_nodes, self.num_blocks
        source = random.integers(count, size=round(count * self.degree / 2))
        hop = np.where(
            random.random(len(source)) < self.homophily, 0, random.integers(1, max(2, num_blocks), len(source))
        )
        target_block = (block[source] + hop) % num_blocks
        target = target_block + num_blocks * random.integers(np.bincount(block)[target_block])
        return distinct_pairs(count, source, target, None)

    def _origin(self, settings: dict[str, Any], columns: dict[str, str]) -> Origin:
        return Origin(settings, {}, generated=self.num_nodes * (4 * self.num_features + 8 * self.degree))
