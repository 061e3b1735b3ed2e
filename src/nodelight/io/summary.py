"""What was read, and what kind of graph it is, in words."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from nodelight.errors import listing
from nodelight.io.components import Components
from nodelight.io.graph_tables import GraphTables
from nodelight.io.homophily import class_links, homophily
from nodelight.io.tables.columns import Encoding, describe_column
from nodelight.io.target import Target

MAX_COLUMNS_BRIEF, MAX_COLUMNS, MAX_TABLE_CLASSES = 8, 60, 20


@dataclass
class Summary:
    """The facts about a graph that a run and ``inspect`` print.

    Args:
        tables: The graph as it was read.
        adj: Its symmetric weights, without any hidden edges.
        encoding: How its columns became features.
        num_features: F, or 0.
        y: Class indices, ``[N]``, or flags, ``[N, C]``, if any are known.
        class_names: One for each class.
        split: The sentence that describes the split.
        hidden_edges: How many edges are held out.
        components: Those of ``adj``, if they have been counted already.
    """

    tables: GraphTables
    adj: csr_array
    encoding: Encoding
    num_features: int
    y: np.ndarray | None = None
    class_names: list[str] = field(default_factory=list)
    split: str = ""
    hidden_edges: int = 0
    components: Components | None = None

    def lines(self, brief: bool = False) -> list[str]:
        """Return lines of text. The brief form opens every run, and the full one is ``nodelight inspect``."""
        features = f"{self.num_features:,} features" if self.num_features else "no features"
        target = self.tables.nodes.target
        numeric = target is not None and (target.kind == "numbers" or (self.y is not None and not self.class_names))
        classes = "no labels" if self.y is None else f"{len(self.class_names):,} classes"
        if target is not None and numeric:
            classes = f"{target.known.sum():,} known numbers"
        edges = f"{self.adj.nnz // 2:,} {'weighted ' if self.tables.weighted else ''}edges"
        lines = [*self.tables.notes, *self._columns(MAX_COLUMNS_BRIEF if brief else MAX_COLUMNS), self._components()]
        if self.hidden_edges:
            lines.append(f"{self.hidden_edges:,} more edges are hidden, for link prediction.")
        if target is not None and numeric:
            lines += [] if brief else self._numbers(target)
        elif self.y is not None:
            lines.append(self._class_sizes(self.y, 8 if brief else 60))
            lines += [] if brief else [self.split, *self._mixing(self.y)]
        headline = f"{self.tables.name}: {self.adj.shape[0]:,} nodes, {edges}, {features}, {classes}"
        return [headline, *(f"  {line}" for line in lines)]

    def _columns(self, most: int) -> list[str]:
        columns, matrix = self.encoding["columns"], self.encoding["matrix"]
        lines = [f'Column "{column["name"]}": {describe_column(column)}.' for column in columns[:most]]
        if len(columns) > most:
            lines.append(f"...and {len(columns) - most:,} more columns.")
        if matrix is not None and matrix["scale"] is not None:
            lines.append("The feature matrix is rescaled column by column, as its scales are uneven or extreme.")
        return lines

    def _components(self) -> str:
        count, largest = self.components or Components.of(self.adj)
        degrees = np.diff(self.adj.indptr)
        return (
            f"{count:,} component(s), the largest of {largest:,} nodes; "
            f"{(degrees == 0).sum():,} isolated nodes; "
            f"degree {degrees.mean():.1f} on average, {degrees.max():,} at most."
        )

    def _class_sizes(self, y: np.ndarray, most: int) -> str:
        sizes = np.bincount(y[y >= 0], minlength=len(self.class_names)) if y.ndim == 1 else (y > 0).sum(0)
        unknown = int((y.reshape(len(y), -1)[:, 0] < 0).sum())
        shown = listing((f"{name} {size:,}" for name, size in zip(self.class_names, sizes.tolist())), most)
        return f"Class sizes: {shown}{f'; {unknown:,} unknown' if unknown else ''}."

    def _numbers(self, target: Target) -> list[str]:
        low, middle, high = np.nanquantile(target.numbers(), [0, 0.5, 1])
        return [
            f'"{target.name}" runs from {low:.6g} to {high:.6g}, with a median of {middle:.6g}.',
            "The answer is a number: predict the missing ones with AutoRegress.",
        ]

    def _mixing(self, y: np.ndarray) -> list[str]:
        names = self.class_names
        if y.ndim > 1 or len(names) > 1000 or not (measures := homophily(self.adj, y, len(names))):
            return []
        titles = {"informativeness": "label informativeness", "two_hop": "two-hop"}
        shown = ", ".join(f"{titles.get(name, name)} {value:.4f}" for name, value in measures.items())
        lines = [f"Homophily: {shown}."]
        if len(names) <= MAX_TABLE_CLASSES:
            table = pd.DataFrame(class_links(self.adj, y, len(names)), names, [name[:12] for name in names])
            lines += ["Edge ends from class to class:", *(f"  {row}" for row in table.to_string().splitlines())]
        return [*lines, advice(measures, self.num_features > 0)] if "adjusted" in measures else lines


def split_sentence(description: str, sizes: dict[str, int]) -> str:
    """Return how the labels were split, and the size of each part."""
    return f"Split: {description} ({', '.join(f'{size:,} {part}' for part, size in sizes.items())})."


def advice(measures: dict[str, float], has_features: bool) -> str:
    """Return which methods suit a graph with this homophily."""
    if measures.get("adjusted", 0) >= 0.3:
        method = "AutoClassify" if has_features else "WVRN"
        return f"Linked nodes tend to be alike: clustering and {method} suit this graph."
    if measures.get("informativeness", 0) >= 0.05:
        return "Linked nodes often differ, but in a regular way: try AutoClassify, or NLB2 for the edges alone."
    rest = "lean on the attributes, with AutoClassify" if has_features else "expect little of any method"
    return f"A neighbour's class says little of a node's own: {rest}."
