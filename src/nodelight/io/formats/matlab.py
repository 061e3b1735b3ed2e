"""MATLAB files that hold an adjacency matrix, and perhaps attributes and labels."""

from pathlib import Path

import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse

from nodelight.errors import InputError, listing
from nodelight.io import limits
from nodelight.io.formats.adjacency import matrix_rows
from nodelight.io.formats.matrices import as_features, check_indices
from nodelight.io.graph_tables import GraphTables, Nodes
from nodelight.io.inference.joining import graph_tables
from nodelight.io.paths import stem
from nodelight.io.reader import Reader
from nodelight.io.tables.table import from_frame, plain
from nodelight.io.target import Target

MAT_NAMES = {
    "adjacency": ("network", "a", "adj", "w", "adjacency"),
    "features": ("attributes", "x", "features", "fea"),
    "labels": ("label", "labels", "group", "gnd", "y", "class"),
}


def read_mat(path: Path, reader: Reader) -> GraphTables:
    """Read the variables that have one of the usual names. The ids are row numbers, from 0."""
    limits.check_mat(path)
    variables = {plain(name): value for name, value in scipy.io.loadmat(path).items() if not name.startswith("__")}
    found = {
        role: next((variables[name] for name in names if name in variables), None) for role, names in MAT_NAMES.items()
    }
    matrix = found["adjacency"]
    if matrix is None or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"{path.name} needs a square matrix called Network, A or adj, but has: {listing(variables)}.")
    limits.check_nodes(path.name, matrix.shape[0])
    check_indices(matrix)
    count = matrix.shape[0]
    nodes = Nodes(pd.RangeIndex(count).astype("str"))
    if found["features"] is not None:
        nodes.matrix = as_features(found["features"], f"The attributes in {path.name}", count)
    if (labels := found["labels"]) is not None:
        if scipy.sparse.issparse(labels):
            limits.check_table(f"The label matrix in {path.name}", max(labels.shape), min(labels.shape))
            check_indices(labels)
            labels = labels.toarray()
        elif labels.dtype.kind in "OU" and reader.rules.tidies_cells:
            labels = _unwrapped(labels)
        if count not in labels.shape:
            raise InputError(f"The labels in {path.name} have shape {labels.shape}, but there are {count:,} nodes.")
        labels = labels if len(labels) == count else labels.T
        if labels.shape[1] > 1 and labels.sum(1).max() > 1:
            nodes.target = Target((labels > 0).astype(np.float32), "labels")
        else:
            classes = labels[:, 0] if labels.shape[1] == 1 else np.where(labels.any(1), labels.argmax(1), np.nan)
            nodes.target = Target(from_frame(pd.DataFrame({"label": classes}), path.name).text("label"))
    rows = matrix_rows(reader, path.name, matrix, nodes.ids)
    return graph_tables(reader, stem(path), rows, nodes, [end.codes for end in rows.ends])


def _unwrapped(labels: np.ndarray) -> np.ndarray:
    """Turn a cell array or a character matrix into one column of class names. Each cell is an array of its own."""
    cells = [np.ravel(cell) for cell in labels.ravel()]
    return np.array([cell[0] if len(cell) else None for cell in cells], dtype=object)[:, None]
