"""The map: which nodes it holds, where they lie, and where each group's name and colour go."""

import re
import textwrap
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from scipy.sparse import csr_array
from torch import Tensor

from nodelight.graph.features import unit_rows
from nodelight.graph.forces import force_layout, spread
from nodelight.linalg.csr import Csr
from nodelight.report.colours import BLANK, PALETTE, choose_colours
from nodelight.report.context import Context
from nodelight.report.groupings import AROUND, Grouping
from nodelight.report.similarity import profiles, similar_nodes

MAX_NODES, MAX_NAMED = 150_000, 600
ASPECT, MARGIN = 1.4, 0.035
"""The map is 1 wide and ``1 / ASPECT`` tall."""
BETWEEN_GROUPS, SIMILAR_SHARE, EDGES_PER_NODE = 0.25, 0.4, 30


@dataclass
class Legend:
    """How one grouping looks on the map.

    Args:
        colours: One for each code, and then the colour of no group, so that -1 finds it.
        labels: For the largest groups, largest first: the code, its centre and radius, and its name in short lines.
    """

    colours: list[str]
    labels: list[tuple[int, float, float, float, list[str]]]


class NodeMap:
    """The nodes that the page holds, laid out by their edges and their similarity.

    Args:
        context: The run.
        embedding: Defines which nodes are similar. Without it, their columns and neighbourhoods do.
        gathered: Each node's group, or -1, if the members of a group are to be drawn together.
    """

    def __init__(self, context: Context, embedding: Tensor | None, gathered: np.ndarray | None) -> None:
        self.context, self.embedding, self.gathered = context, embedding, gathered

    @cached_property
    def nodes(self) -> np.ndarray:
        """The nodes on the page, ascending. Past the limit, these are the best-linked share of each group."""
        degree = self.context.degree
        if len(degree) <= MAX_NODES:
            return np.arange(len(degree))
        groups = np.zeros(len(degree)) if self.gathered is None else self.gathered
        ranks = pd.Series(-degree).groupby(groups).rank(method="first", pct=True).to_numpy()
        return np.sort(np.argsort(ranks, kind="stable")[:MAX_NODES])

    @cached_property
    def position(self) -> np.ndarray:
        """Each node's position in ``nodes``, or -1."""
        return pd.Index(self.nodes).get_indexer(np.arange(len(self.context.degree)))

    def sample(self, size: int) -> np.ndarray:
        """Return up to ``size`` positions in ``nodes``, drawn at random, ascending."""
        return np.sort(np.random.default_rng(self.context.seed).permutation(len(self.nodes))[:size])

    def among(self, matrix: csr_array) -> csr_array:
        """Return the part of a matrix over all nodes that concerns those on the page."""
        return matrix if len(self.nodes) == matrix.shape[0] else matrix[self.nodes][:, self.nodes]

    @cached_property
    def points(self) -> Tensor:
        context, rows = self.context, torch.from_numpy(self.nodes)
        if self.embedding is not None:
            return unit_rows(self.embedding[rows].float()).nan_to_num()
        x = context.dataset.graph.x
        return profiles(
            Csr.from_scipy(self.among(context.outputs.adjacency)), None if x is None else x[rows], context.seed
        )

    @cached_property
    def similar(self) -> Csr:
        kinds = self.context.directory.node_type
        return similar_nodes(self.points, None if kinds is None else kinds[self.nodes], self.context.seed)

    def most_like(self, node: int) -> list[int]:
        """Return the nodes most similar to one on the page, nearest first."""
        start = int(self.position[node])
        row = self.similar[start : start + 1]
        return self.nodes[row.col[row.values.argsort(descending=True, stable=True)].numpy()].tolist()

    @cached_property
    def _layout(self) -> tuple[np.ndarray, float]:
        edges = Csr.from_scipy(self.among(self.context.outputs.adjacency)).symmetric_normalized()
        # A few of a node's edges are enough to place it.
        draws = torch.from_numpy(np.random.default_rng(self.context.seed).random(len(edges.col), np.float32))
        edges = edges.where(draws * edges.counts[edges.row] < EDGES_PER_NODE)
        groups = None if self.gathered is None else self.gathered[self.nodes]
        parts = []
        for pairs in (edges, self.similar):
            if groups is not None:
                apart = torch.from_numpy(groups[pairs.row.numpy()] != groups[pairs.col.numpy()])
                pairs = pairs.with_values(torch.where(apart, BETWEEN_GROUPS * pairs.values, pairs.values))
            parts.append(pairs.row_normalized().to_scipy())
        affinity = (1 - SIMILAR_SHARE) * parts[0] + SIMILAR_SHARE * parts[1]
        places = force_layout(affinity, self.points.numpy(), groups, self.context.seed)
        width, height = np.ptp(places, axis=0).clip(1e-9)
        places[:, 0] *= np.clip(ASPECT * height / width, 1, 1.3)  # A round map would leave the frame's sides empty.
        places = spread(places, self.context.seed)
        frame = np.array([1, 1 / ASPECT])
        scale = min(0.028, *((frame - 2 * MARGIN) / np.ptp(places, axis=0).clip(1e-9)))
        return (places - (places.min(0) + places.max(0)) / 2) * scale + frame / 2, float(scale)

    @property
    def places(self) -> np.ndarray:
        """``[len(nodes), 2]``."""
        return self._layout[0]

    @property
    def spacing(self) -> float:
        """The distance between the centres of two dots that touch."""
        return self._layout[1]

    @cached_property
    def dot_sizes(self) -> np.ndarray:
        """Each dot's width, in tenths of ``spacing``. It grows with the node's number of neighbours."""
        degree = self.context.degree[self.nodes] + 1
        return (8 * (degree / np.median(degree)) ** 0.17).clip(7, 16).round().astype(np.int64)

    def legends(self, groupings: list[Grouping]) -> dict[str, Legend]:
        """Return each grouping's colours and labels, by its key."""
        legends: dict[str, Legend] = {}
        for grouping in groupings:
            if grouping.ramp:
                legends[grouping.key] = Legend([*grouping.ramp[: len(grouping.titles)], BLANK], [])
                continue
            codes = grouping.codes[self.nodes]
            sizes = np.bincount(codes[codes >= 0], minlength=len(grouping.titles))
            named = grouping.order[sizes[grouping.order] > 0][:MAX_NAMED]
            radii = 0.6 * self.spacing * np.sqrt(sizes)
            centres, purity = self._densest(codes, radii)
            colours = np.resize(np.array(PALETTE, object), len(sizes))
            # A class that is never predicted still needs a colour of its own in the tables.
            coloured = np.append(named, np.flatnonzero(sizes == 0))[:MAX_NAMED]
            shared = legends[grouping.colours_of].colours[:-1] if grouping.colours_of else []
            kept = dict(enumerate(shared[: len(sizes)])) | grouping.kept_colours
            coloured = np.array([*kept, *(code for code in coloured.tolist() if code not in kept)], np.int64)
            colours[coloured] = choose_colours(centres[coloured], radii[coloured], list(kept.values()))
            # A name would mislead where its group is thinly scattered among others.
            named = named[purity[named] >= 0.3]
            x, y, radius = np.column_stack([centres, radii])[named].round(4).T.tolist()
            labels = list(zip(named.tolist(), x, y, radius, (_lines(grouping, code) for code in named)))
            legends[grouping.key] = Legend([*colours, BLANK], labels)
        return legends

    def _densest(self, codes: np.ndarray, radii: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the centre of each group's densest part, and the group's share of the nodes there."""
        places, codes = self.places[codes >= 0], codes[codes >= 0]
        cells = (places / (4 * self.spacing)).astype(np.int64) @ np.array([2**10, 1])
        _, first, own = np.unique(codes * 2**20 + cells, return_index=True, return_counts=True)
        share = own / np.bincount(cells)[cells[first]]
        # Of equally dense cells, the one nearest to the group's mean is best.
        off_centre = np.linalg.norm(places - _means(places, codes, np.ones(len(codes)), len(radii))[codes], axis=1)
        order = np.argsort(own * share / (1 + 0.5 * off_centre[first] / radii[codes[first]]), kind="stable")
        centres, purity = np.zeros((len(radii), 2)), np.zeros(len(radii))
        centres[codes[first[order]]], purity[codes[first[order]]] = places[first[order]], share[order]
        for _ in range(3):
            weights = np.exp(-np.square(places - centres[codes]).sum(1) / radii[codes] ** 2)
            centres = _means(places, codes, weights, len(radii))
        return centres, purity


def _means(places: np.ndarray, codes: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    sums = np.stack([np.bincount(codes, weights * axis, count) for axis in places.T], axis=1)
    return sums / np.bincount(codes, weights, count).clip(1e-300)[:, None]


def _lines(grouping: Grouping, code: int) -> list[str]:
    """Return a title in at most two short lines. A list loses its last items before any item is cut."""
    title = grouping.titles[code]
    if grouping.numbered and re.fullmatch(rf"{AROUND}\d+", title):
        return []
    items = title.replace(" = ", "\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}").split(", ")
    while len(items) > 1 and len(textwrap.wrap(", ".join(items), 20)) > 2:
        items.pop()
    return textwrap.wrap(", ".join(items), 20 if len(items) > 1 else 24, max_lines=2, placeholder="…")
