"""A node table and a feature matrix, as one matrix of features. The fitted encoding is plain data."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import torch

from nodelight.data.columns import encode_column, feature_names
from nodelight.errors import InputError, listing
from nodelight.graph.columns import FeatureColumn
from nodelight.graph.features import dense, density, sparse
from nodelight.io.graph_tables import Matrix, Nodes
from nodelight.io.tables.columns import Encoding, fit_encoding
from nodelight.io.tables.scaling import SPARSE_BELOW, compress_columns, refuse_non_finite
from nodelight.linalg.csr import Csr, Features
from nodelight.linalg.tensors import blocks, empty_table
from nodelight.messages import say
from nodelight.tasks.tensors import as_features


class Encoded(NamedTuple):
    """The features, a name for each, the columns that they came from, and the encoding that made them."""

    x: Features | None
    names: list[str]
    columns: list[FeatureColumn]
    encoding: Encoding


def encode(nodes: Nodes, encoding: Encoding | None = None) -> Encoded:
    """Return the nodes' features, made by the encoding that is given or else by one fitted to them."""
    encoding = encoding or fit_encoding(nodes)
    parts: list[Any] = []
    names: list[str] = []
    columns = []
    for column in _available(nodes, encoding):
        assert nodes.attributes is not None
        part, kind = encode_column(nodes.attributes, column), column["kind"]
        if kind == "vector":
            part = _as_array(_encode_matrix(part, column["matrix"]))
        parts.append(part.astype(np.float32))
        columns.append(FeatureColumn(column["name"], kind, slice(len(names), len(names) + part.shape[1])))
        names += feature_names(column, parts[-1].shape[1])
    x = None
    if encoding["matrix"] is not None:
        x = _encode_matrix(nodes.matrix, encoding["matrix"])
        columns.append(FeatureColumn("features", "matrix", slice(len(names), len(names) + x.shape[1])))
        names += [f"feature {index}" for index in range(x.shape[1])]
    if parts:
        parts += [] if x is None else [_as_array(x)]
        x = _side_by_side(parts, encoding.get("sparse"))
    if x is None:
        return Encoded(None, names, columns, encoding)
    encoding = {"sparse": density(x) < SPARSE_BELOW} | encoding
    return Encoded(sparse(x) if encoding["sparse"] else dense(x), names, columns, encoding)


def used_columns(encoding: Encoding) -> list[str]:
    """Return the names of the columns that give features."""
    return [column["name"] for column in encoding["columns"] if column["kind"] != "unused"]


def _available(nodes: Nodes, encoding: Encoding) -> list[dict[str, Any]]:
    table = nodes.attributes.table if nodes.attributes else None
    if missing := [f'"{name}"' for name in used_columns(encoding) if table is None or table.find([name]) is None]:
        place = f"{table.name} lacks" if table else "No node table was given for"
        raise InputError(f"{place} the column(s) {listing(missing)}, which the model was trained on.")
    if (attributes := nodes.attributes) is not None:
        public = {*attributes.kept, *attributes.columns}
        for name in (name for name in used_columns(encoding) if attributes.table.require(name) not in public):
            say(f'The model was trained on "{name}", which it now sees as blank (--data.ignore).')
    return [column for column in encoding["columns"] if column["kind"] != "unused"]


def _as_array(x: Features) -> Matrix:
    return x.to_scipy() if isinstance(x, Csr) else x.numpy()


def _side_by_side(parts: list[Matrix], is_sparse: bool | None) -> Features:
    """The parts' columns as one matrix, in the form that it is to have. The other form could be many times larger."""
    size, width = parts[0].shape[0], sum(part.shape[1] for part in parts)
    if is_sparse is None:
        stored = sum(np.count_nonzero(part if isinstance(part, np.ndarray) else part.data) for part in parts)
        is_sparse = stored / (size * width) < SPARSE_BELOW
    if is_sparse:
        return Csr.from_scipy(scipy.sparse.hstack([scipy.sparse.csr_array(part) for part in parts]))
    x = empty_table((size, width), torch.float32, "cpu")
    for rows in blocks(size, width):
        pieces = [part[rows] if isinstance(part, np.ndarray) else part[rows].toarray() for part in parts]
        np.add(np.hstack(pieces), np.float32(0), out=x[rows].numpy())  # As in the sparse form, -0.0 becomes 0.0.
    return x


def _encode_matrix(given: Matrix | None, fitted: dict[str, Any]) -> Features:
    if given is None or given.shape[1] != fitted["width"]:
        found = "none was given" if given is None else f"this one has {given.shape[1]:,}"
        raise InputError(f"The model was trained on a feature matrix of {fitted['width']:,} columns, but {found}.")
    refuse_non_finite(given)
    matrix = as_features(given)
    if fitted["scale"] is None and (isinstance(matrix, Csr) or matrix.dtype == torch.float32):
        return matrix
    shift = torch.tensor(fitted["shift"] or 0.0, dtype=torch.float64, device="cpu")
    scale = torch.tensor(fitted["scale"] or 1.0, dtype=torch.float64, device="cpu")
    if isinstance(matrix, Csr) and fitted["shift"] is None:
        return matrix.scale_columns(1 / scale.float())
    scaled = empty_table(matrix.shape, torch.float32, "cpu")
    for rows in blocks(*matrix.shape):
        block = dense(matrix[rows])
        if "compressions" in fitted:
            block = torch.from_numpy(compress_columns(block.numpy(), fitted["compressions"]))
        scaled[rows] = (block - shift) / scale
    return scaled
