"""The readers' arrays as tensors, which share their memory where they can."""

import numpy as np
import torch
from scipy.sparse import csr_array

from nodelight.graph.attributed import Events, Graph
from nodelight.io.edge_table import EdgeTable
from nodelight.io.graph_tables import Matrix
from nodelight.linalg.csr import Csr, Features
from nodelight.linalg.pattern import Pattern


def as_csr(matrix: csr_array) -> Csr:
    """Return a float32 matrix, whose entries are sorted and distinct already, as a ``Csr``."""
    rowptr, col = (torch.from_numpy(index.astype(np.int64, copy=False)) for index in (matrix.indptr, matrix.indices))
    return Csr(Pattern(rowptr, col, matrix.shape[1]), torch.from_numpy(matrix.data))


def as_features(matrix: Matrix) -> Features:
    """Return a dense or a sparse matrix as features."""
    return torch.from_numpy(matrix) if isinstance(matrix, np.ndarray) else as_csr(matrix)


def as_matrix(x: Features | None) -> Matrix | None:
    """Return any features as an array or a SciPy matrix, on the host."""
    return None if x is None else x.to_scipy() if isinstance(x, Csr) else x.cpu().numpy()


def as_graph(edges: EdgeTable, node_type: np.ndarray | None) -> Graph:
    """Return a graph of these edges, with their direction and times, and with no features or labels yet."""
    node_type = edges.sides(node_type)
    graph = Graph(as_csr(edges.adjacency), node_type=None if node_type is None else torch.from_numpy(node_type))
    if edges.directed:
        graph.out_adj = as_csr(edges.out_adjacency)
    if edges.time is not None:
        weight = np.ones(len(edges)) if edges.weight is None else edges.weight
        parts = edges.source, edges.target, weight.astype(np.float32), edges.time
        graph.events = Events(*(torch.from_numpy(np.require(part, requirements=["C", "W"])) for part in parts))
    return graph
