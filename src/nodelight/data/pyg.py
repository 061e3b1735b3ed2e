"""To and from PyTorch Geometric's ``Data`` and ``HeteroData``."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from nodelight.data.encoding import encode
from nodelight.data.typed import relation, typed_tables
from nodelight.errors import InputError
from nodelight.graph.features import dense
from nodelight.io.edge_table import EdgeTable
from nodelight.io.graph_tables import PARTS, GraphTables, Matrix, Nodes, Typed
from nodelight.io.inference.direction import settle_edges
from nodelight.io.reader import Reader
from nodelight.io.relations import RelationRows
from nodelight.io.target import Target
from nodelight.linalg.csr import Csr
from nodelight.tasks.dataset import Dataset
from nodelight.tasks.tensors import as_csr

if TYPE_CHECKING:
    from torch_geometric.data import Data, HeteroData


def from_data(data: "Data", name: str, reader: Reader) -> GraphTables:
    """Read a ``Data``, on whichever device it is."""
    if data.edge_index is None:
        raise InputError(f"{name} has no edge_index.")
    nodes = replace(_nodes(data), rules=reader.rules)
    source, target, weight = _edges(data, (data.num_nodes, data.num_nodes))
    rows = EdgeTable(data.num_nodes, source, target, weight)
    time = getattr(data, "edge_time", getattr(data, "time", None))
    if isinstance(time, Tensor) and time.shape == source.shape and not reader.is_off("time"):
        rows.time = _array(time).astype(np.float64)
    listed = None
    if (matrix := _edge_matrix(data)) is not None:
        listed = RelationRows((data.num_nodes, data.num_nodes), source, target, weight, rows.time, matrix=matrix)
    return GraphTables(name, nodes, settle_edges(reader, rows, nodes.ids, None), reader.notes, reader.columns, listed)


def from_hetero_data(
    data: "HeteroData", name: str, reader: Reader, target: str | None, metapaths: str | list[str] | None
) -> GraphTables:
    """Read a ``HeteroData``, on whichever device it is."""
    nodes = {kind: replace(_nodes(data[kind]), rules=reader.rules) for kind in data.node_types}
    relations = {}
    for key in data.edge_types:
        shape = len(nodes[key[0]].ids), len(nodes[key[2]].ids)
        relations[key] = relation(
            reader, *_edges(data[key], shape), shape, time=_edge_time(data[key]), matrix=_edge_matrix(data[key])
        )
    return typed_tables(name, nodes, relations, target, metapaths, reader.notes)


def to_pyg(dataset: Dataset) -> Any:
    """Return the dataset as a ``Data``, or as a ``HeteroData`` if it is typed."""
    from torch_geometric.data import Data, HeteroData

    graph, edges = dataset.graph, dataset.source.edges
    own = {"num_nodes": graph.num_nodes, "x": None if graph.x is None else dense(graph.x), "y": graph.y}
    for part, nodes in dataset.parts.items():
        own[f"{part}_mask"] = torch.zeros(graph.num_nodes, dtype=torch.bool, device="cpu").index_fill_(0, nodes, True)
    if not isinstance(edges, Typed):
        return Data(**own, **_edge_store(graph.adj if graph.out_adj is None else graph.out_adj))
    data = HeteroData({key: _edge_store(as_csr(rows.adjacency)) for key, rows in edges.relations.items()})
    for kind, members in edges.nodes.items():
        x = encode(members).x
        data[kind].update(
            own if kind == edges.target else {"num_nodes": len(members.ids), "x": None if x is None else dense(x)}
        )
    return data


def _edge_store(matrix: Csr) -> dict[str, Tensor]:
    return {"edge_index": torch.stack([matrix.row, matrix.col]), "edge_weight": matrix.values}


def _array(tensor: Tensor) -> np.ndarray:
    tensor = tensor.detach().cpu()
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()


def _edges(store: Any, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    source, target = _array(store.edge_index).astype(np.int64)
    for ends, count in zip((source, target), shape):
        if (outside := (ends < 0) | (ends >= count)).any():
            raise InputError(f"edge_index names node {ends[outside][0]}, but there are only {count} nodes.")
    if getattr(store, "edge_weight", None) is None:
        return source, target, None
    weight = _array(store.edge_weight).astype(np.float64).ravel()
    if len(weight) != len(source):
        raise InputError(f"edge_weight has {len(weight)} values for {len(source)} edges.")
    if (bad := ~(np.isfinite(weight) & (weight >= 0))).any():
        raise InputError(f"edge_weight[{bad.argmax()}] is {weight[bad][0]}. Weights must be finite and not negative.")
    return source, target, weight


def _edge_time(store: Any) -> np.ndarray | None:
    time = getattr(store, "edge_time", getattr(store, "time", None))
    return _array(time).astype(np.float64) if isinstance(time, Tensor) and time.shape == (store.num_edges,) else None


def _edge_matrix(store: Any) -> np.ndarray | None:
    if getattr(store, "edge_attr", None) is None or not store.edge_index.shape[1]:
        return None
    if len(store.edge_attr) != store.edge_index.shape[1]:
        raise InputError(f"edge_attr has {len(store.edge_attr)} rows for {store.edge_index.shape[1]} edges.")
    return _array(store.edge_attr.float()).reshape(len(store.edge_attr), -1)


def _nodes(store: Any) -> Nodes:
    count = store.num_nodes
    x, y, batch = (getattr(store, name, None) for name in ("x", "y", "batch"))
    for name, values in (("x", x), ("y", y)):
        if values is not None and len(values) != count:
            raise InputError(f"{name} has {len(values)} rows, but there are {count} nodes.")
    return Nodes(
        pd.RangeIndex(count),
        matrix=None if x is None else _matrix(x),
        target=None if y is None else _target(_array(y).reshape(count, -1)),
        splits=_splits(store, count),
        graph_index=None if batch is None else _array(batch),
    )


def _matrix(x: Tensor) -> Matrix:
    if x.layout == torch.strided:
        return _array(x).reshape(len(x), -1)
    x = x.detach().cpu().to_sparse_coo().coalesce()
    return Csr.from_sorted(x.indices()[0], x.indices()[1], x.values().float(), (x.shape[0], x.shape[1])).to_scipy()


def _target(y: np.ndarray) -> Target:
    if y.shape[1] > 1:
        return Target(y, "labels")
    values = np.nan_to_num(y[:, 0].astype(np.float64), nan=-1)
    if (values % 1 != 0).any():
        return Target(pd.Series(y[:, 0].astype(np.float64)).astype("str").fillna(""), "numbers")
    return Target(pd.Series(values.astype(np.int64)).astype("str").where(values >= 0, ""))


def _splits(store: Any, count: int) -> dict[str, np.ndarray]:
    masks = {index: getattr(store, f"{part}_mask", None) for index, part in enumerate(PARTS)}
    columns = {index: _array(mask).reshape(count, -1).astype(bool) for index, mask in masks.items() if mask is not None}
    if 0 not in columns:
        return {}
    parts = np.full(columns[0].shape, -1)
    for index, mask in columns.items():  # In this order, a node that is in two parts is kept out of training.
        parts[np.broadcast_to(mask, parts.shape)] = index
    return {str(index): column for index, column in enumerate(parts.T)}
