"""The data that the page's script reads, kept within the page's limits."""

import base64
import gzip
import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse
from markupsafe import Markup

from nodelight.io.edge_table import EdgeTable
from nodelight.linalg.csr import Csr
from nodelight.report import words
from nodelight.report.groupings import Grouping
from nodelight.report.node_map import ASPECT, Legend, NodeMap

MAX_EDGES, MAX_COLUMNS, MAX_CHARACTERS = 750_000, 40, 300
BYTES, BYTES_PER_NODE, MAX_BYTES = 1_200_000, 130, 13_000_000
"""The user's columns are added while the data is under both BYTES + BYTES_PER_NODE * N and MAX_BYTES."""
PLAIN_BYTES = 200_000
"""Parts up to this size stay plain JSON, so that a small page can be searched for what it holds."""
MAX_DRAWN = 20_000
"""The map draws every edge if no more pairs of nodes than this are linked."""
GRID = 2**14


class Field(NamedTuple):
    """A text for each node, as the distinct ``texts`` and each node's index into them."""

    texts: list[str]
    codes: np.ndarray

    @classmethod
    def of(cls, values: Any, write: Callable[[Any], str] = str) -> "Field":
        """Write each distinct value once."""
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
        merged, texts = pd.factorize(np.array([write(value) for value in distinct.tolist()], object))
        return cls(texts.tolist(), merged[codes])


class Payload:
    """The parts of the data by name, each ready to go in a script element, and what had to be left out.

    Args:
        node_map: The nodes that the page holds.
    """

    def __init__(self, node_map: NodeMap) -> None:
        self.map, self.context = node_map, node_map.context
        self.parts: dict[str, Markup] = {}
        self.left_out: list[str] = []
        self.columns: dict[str, pd.Series] = {}
        self.size, self.draws_all_edges = 0, True

    def add(self, name: str, value: Any) -> None:
        """Add or replace a part that holds plain values and NumPy arrays."""
        self.size -= len(self.parts.get(name, "").encode())
        self.parts[name] = _pack(value)
        self.size += len(self.parts[name].encode())

    def add_nodes(self) -> None:
        """Add each node's id, name, place and similar nodes."""
        node_map, directory, nodes = self.map, self.context.directory, self.map.nodes
        if len(nodes) < len(self.context.degree):
            self.left_out.append(
                f"The map and the search hold the {len(nodes):,} best-linked of the {len(self.context.degree):,} "
                "nodes, and the edges among them. Every node's answer is in predictions.csv."
            )
        x, y = (node_map.places * GRID).round().astype(np.int64).T
        self.add("ids", directory.keys[nodes].tolist())
        if self.context.repeats is not None:
            self.add("repeats", self.context.repeats[nodes])
        self.add("names", directory.names[nodes].str.slice(0, MAX_CHARACTERS).tolist())
        frame = {"grid": GRID, "aspect": ASPECT, "spacing": node_map.spacing}
        self.add("dots", frame | {"x": x, "y": y, "size": node_map.dot_sizes, "degree": self.context.degree[nodes]})
        self.add_ranked("similar", node_map.similar)

    def add_ranked(self, name: str, scores: Csr) -> None:
        """Add a few other nodes for each node, with a score up to 1, from the highest."""
        row, col, values = scores.row.numpy(), scores.col.numpy(), scores.values.numpy()
        order = np.argsort(row - values.astype(float) / 2, kind="stable")
        percents = (100 * values[order]).round().astype(np.int64)
        self.add(name, {"counts": scores.counts.long().numpy(), "nodes": col[order], "percents": percents})

    def add_edges(self) -> None:
        """Add each edge once, as the gaps between each node's targets, which compress well."""
        outputs = self.context.outputs
        rows, both = outputs.edges, self.map.among(outputs.adjacency)
        directed = isinstance(rows, EdgeTable) and rows.directed
        edges = self.map.among(rows.out_adjacency) if rows and directed else scipy.sparse.triu(both)
        if edges.nnz > MAX_EDGES:
            per_node = MAX_EDGES // both.shape[0]
            kept = Csr.from_scipy(both).topk_per_row(per_node).to_scipy()
            edges = edges.multiply((kept + kept.T) > 0)
            self.left_out.append(
                f"Past {MAX_EDGES:,} edges, only each node's {per_node:,} heaviest are sure to be held."
            )
        edges = scipy.sparse.csr_array(edges)
        edges.sort_indices()
        counts = np.diff(edges.indptr)
        gaps = np.diff(edges.indices, prepend=0)
        gaps[edges.indptr[:-1][counts > 0]] = edges.indices[edges.indptr[:-1][counts > 0]]
        unit = 1 if rows is None else rows.unit
        weights = None if (edges.data == 1).all() else _rounded(edges.data, unit)
        self.draws_all_edges = both.nnz // 2 <= MAX_DRAWN
        drawing = {"maxDrawn": MAX_DRAWN, "drawsAll": self.draws_all_edges}
        self.add("edges", {"directed": directed, "counts": counts, "gaps": gaps, "weights": weights} | drawing)

    def add_fields(self, fields: dict[str, Field]) -> None:
        """Add the lines of the answer on a node's card."""
        self.add("fields", [[name, texts, codes[self.map.nodes]] for name, (texts, codes) in fields.items()])

    def add_columns(self) -> None:
        """Add the user's own columns, as far as they fit. The run has dropped the ignored ones already."""
        table, names = self.context.outputs.attributes, self.context.directory.names
        room = min(MAX_BYTES, BYTES + BYTES_PER_NODE * len(self.map.nodes))
        skipped, cut = [], []
        for name, cells in {} if table is None else table.items():
            if len(self.columns) < MAX_COLUMNS:
                cells = cells.astype("str").fillna("")
                if (cells.array == names.array).all():
                    self.columns[name] = cells  # The card's heading shows it.
                    continue
                codes, texts = pd.factorize(cells.iloc[self.map.nodes])
                part = f"column-{len(self.columns)}"
                self.add(part, [name, texts.str.slice(0, MAX_CHARACTERS).tolist(), codes])
                if self.size <= room:
                    self.columns[name] = cells
                    if texts.str.len().max() > MAX_CHARACTERS:
                        cut.append(name)
                    continue
                self.size -= len(self.parts.pop(part).encode())
            skipped.append(name)
        if skipped:
            shown = [*map(words.quoted, skipped[:10]), *([f"{len(skipped) - 10:,} more"] if skipped[10:] else [])]
            self.left_out.append(f"To keep the page small, it leaves out the values of {words.series(shown)}.")
        if cut:
            self.left_out.append(
                f"Texts in {words.series(map(words.quoted, cut))} are cut at {MAX_CHARACTERS} characters."
            )

    def add_groupings(self, groupings: list[Grouping], legends: dict[str, Legend]) -> None:
        """Add the ways to colour the map."""
        for grouping in groupings:
            own = {name: getattr(grouping, name) for name in ("key", "name", "titles", "blank", "numbered", "notes")}
            own |= {"onCard": grouping.on_card, "sizes": grouping.sizes, "order": grouping.order}
            own |= {"codes": grouping.codes[self.map.nodes], "blanks": int((grouping.codes < 0).sum())}
            self.add(f"grouping-{grouping.key}", own | vars(legends[grouping.key]))


def _rounded(weights: np.ndarray, unit: float) -> list[float]:
    """Return the weights as the file gave them, to four significant digits."""
    distinct, codes = np.unique(weights, return_inverse=True)
    numbers = [float(f"{weight * unit:.4g}") for weight in distinct.tolist()]
    return np.array([int(number) if number % 1 == 0 else number for number in numbers], object)[codes].tolist()


def read_part(page: str, name: str) -> Any:
    """Return one part of the data of a page that was written earlier, or None if it has no such part."""
    if not (found := re.search(f'<script type="application/json" data-part="{name}">(.*?)</script>', page)):
        return None
    value = json.loads(found[1])
    return json.loads(gzip.decompress(base64.b64decode(value))) if isinstance(value, str) else value


def _pack(value: Any) -> Markup:
    """Return JSON that cannot end its script element. A large part becomes a JSON string of its gzip, in base 64."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False, default=lambda x: x.tolist())
    if len(text) > PLAIN_BYTES:
        return Markup(f'"{base64.b64encode(gzip.compress(text.encode(), 1, mtime=0)).decode()}"')
    return Markup(text.replace("<", "\\u003c"))
