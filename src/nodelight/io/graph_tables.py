"""What a reader hands over: the graph as it was found, before it is encoded and split."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from nodelight.errors import InputError
from nodelight.io.directory import NodeDirectory, hash_ids
from nodelight.io.edge_table import EdgeTable, pair_keys
from nodelight.io.relations import RelationRows
from nodelight.io.rules import CURRENT_RULES, Rules
from nodelight.io.tables.cells import as_arrow, joined_bytes
from nodelight.io.tables.numbers import Decimal
from nodelight.io.tables.table import Table
from nodelight.io.target import Target
from nodelight.linalg.scipy_rows import Matrix as Matrix

PARTS = ("train", "val", "test")
TRAIN, VAL, TEST = range(3)
Relation = tuple[str, str, str]


@dataclass
class Attributes:
    """A node table, and how to read it.

    Args:
        columns: Those that are to become features.
        categorical: Those to read as categories, whatever they look like.
        kept: Those that an export may hold, which are all but the ignored ones. Those are blank in ``table``.
        wanted: Those that the user asked for as features.
    """

    table: Table
    columns: list[str]
    categorical: list[str] = field(default_factory=list)
    decimal: Decimal = None
    text_model: str | None = None
    kept: list[str] = field(default_factory=list)
    wanted: list[str] = field(default_factory=list)


@dataclass
class Nodes:
    """The nodes of a graph, or those of one type in a typed graph.

    Args:
        ids: The user's own ids.
        attributes: The node table, if there is one.
        matrix: A feature matrix, ``[N, F]``, if there is one.
        target: The known answers, if there are any.
        splits: For each published split, each node's index into ``PARTS``, or -1.
        graph_index: Which graph each node is in, where a data set has several.
        names: What to show beside each id, "" for none, if the table has names.
        types: The name of each node's kind, if there are several. An id may then occur once in each.
        rules: Those by which the columns are to be encoded.
    """

    ids: pd.Index
    attributes: Attributes | None = None
    matrix: Matrix | None = None
    target: Target | None = None
    splits: dict[str, np.ndarray] = field(default_factory=dict)
    graph_index: np.ndarray | None = None
    names: pd.Index | None = None
    types: pd.Index | None = None
    rules: Rules = CURRENT_RULES

    @property
    def directory(self) -> NodeDirectory:
        """The ids, names and types, by which the user knows the nodes."""
        columns = {"id": self.ids, "name": self.names, "type": self.types}
        return NodeDirectory(pd.DataFrame({name: cells for name, cells in columns.items() if cells is not None}))

    @cached_property
    def id_hashes(self) -> np.ndarray:
        """``hash_ids`` of the ids, with their types on two kinds of node."""
        return hash_ids(self.directory.keys)

    def fingerprint(self, columns: list[str], graphs: Sequence[Matrix] = ()) -> str:
        """Return a digest of the ids, these attribute columns, these matrices of edges, and the feature matrix."""
        digest = hashlib.sha256()
        digest.update(joined_bytes(as_arrow(self.directory.keys), "\0"))
        if self.attributes is not None:
            table = self.attributes.table
            for column in columns:
                digest.update(joined_bytes(as_arrow(table.text(table.require(column))), "\0"))
        for matrix in [*graphs, self.matrix]:
            for array in _arrays(matrix):
                for start in range(0, len(array), 2**16):
                    digest.update(array[start : start + 2**16].ravel().view(np.uint8).data)
        return digest.hexdigest()


@dataclass
class Typed:
    """A graph with several node types, and the meta-paths to follow from its target type."""

    nodes: dict[str, Nodes]
    relations: dict[Relation, RelationRows]
    target: str
    paths: list[list[str]]


@dataclass
class GraphTables:
    """A graph as it was read.

    Args:
        name: What a run calls it.
        nodes: Its nodes. In a typed graph, these are the nodes of the target type.
        edges: Its edges.
        notes: What the reader decided or skipped, in sentences for the user.
        columns: Which column played which role, and which rules applied, so that a later table is read alike.
        listed: The rows of a plain graph as its source listed them, if they came with a matrix of features.

    Example:
        >>> tables = nl.Files(pd.DataFrame({"user": [1, 2], "item": [1, 1]})).read({})
        >>> tables.nodes.directory.keys.tolist(), len(tables.edges)
        (['user:1', 'user:2', 'item:1'], 2)
    """

    name: str
    nodes: Nodes
    edges: EdgeTable | Typed
    notes: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    listed: RelationRows | None = None

    def __post_init__(self) -> None:
        if len(self.nodes.ids) < 2:
            raise InputError(f"{self.name} has fewer than two nodes.")

    @property
    def weighted(self) -> bool:
        """Whether the edges came with weights, or with repeats that count as weight."""
        edges = self.edges
        return isinstance(edges, EdgeTable) and (edges.weight is not None or edges.num_distinct < len(edges))

    def fingerprint(self, columns: list[str]) -> str:
        """Return a digest of the ids, the edges, the matrix and these attribute columns. Labels are no part of it."""
        if isinstance(edges := self.edges, Typed):
            graphs = [rows.adjacency for rows in edges.relations.values()]
        else:
            graphs = [edges.out_adjacency if edges.directed else edges.adjacency]
            for values in (edges.time, edges.relation):
                if values is not None:  # Sorted, the rows may come in any order.
                    pairs = pd.util.hash_array(pair_keys(edges.source, edges.target), categorize=False)
                    graphs.append(np.sort(pairs + values.astype(np.float64, copy=False).view(np.uint64)))
        return self.nodes.fingerprint(columns, graphs)


def _arrays(matrix: Matrix | None) -> list[np.ndarray]:
    if isinstance(matrix, csr_array):
        return [matrix.indptr.astype(np.int64, copy=False), matrix.indices.astype(np.int64, copy=False), matrix.data]
    return [] if matrix is None else [matrix]
