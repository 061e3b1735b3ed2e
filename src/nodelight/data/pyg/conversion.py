"""To and from PyTorch Geometric's ``Data`` and ``HeteroData``."""

import copy
from collections.abc import Sequence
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
from nodelight.io.graph_tables import PARTS, Attributes, GraphTables, Matrix, Nodes, Typed
from nodelight.io.inference.direction import settle_edges
from nodelight.io.reader import Reader
from nodelight.io.relations import RelationRows
from nodelight.io.tables.table import from_frame
from nodelight.io.target import Target
from nodelight.linalg.csr import Csr
from nodelight.tasks.dataset import Dataset
from nodelight.tasks.tensors import as_csr

if TYPE_CHECKING:
    from torch_geometric.data import Data, HeteroData

SPLIT_NAMES = {"train": "train", "val": "val", "valid": "val", "test": "test"}
"""The part of the split that each usual name stands for, as in ``valid_idx``."""


def from_pyg(
    data: "Data | HeteroData",
    name: str,
    reader: Reader,
    target: str | None = None,
    metapaths: str | list[str] | None = None,
    columns: Sequence[str] = (),
) -> GraphTables:
    """Read a graph, on whichever device it is.

    Args:
        target: The node type to work on, if it has several.
        columns: Attributes with a number for each node, such as a year, that are to be kept but are no features.
    """
    from torch_geometric.data import HeteroData

    if isinstance(data, HeteroData):
        return replace(_from_hetero_data(data, name, reader, target, metapaths, columns), columns=reader.columns)
    if data.edge_index is None:
        raise InputError(f"{name} has no edge_index.")
    nodes, shape = _nodes(data, reader, columns), (data.num_nodes, data.num_nodes)
    rows = EdgeTable(data.num_nodes, *_edges(data, shape), None if reader.is_off("time") else _edge_time(data))
    if reader.rules.reads_relations:
        _read_relations(data, rows)
    edges, listed = settle_edges(reader, rows, nodes.ids, None), None
    if (matrix := _edge_matrix(data)) is not None:
        listed = RelationRows(shape, rows.source, rows.target, rows.weight, rows.time, matrix=matrix)
        listed = listed if edges.directed else _both_ways(listed)
    return GraphTables(name, nodes, edges, reader.notes, reader.columns, listed)


def _from_hetero_data(
    data: "HeteroData",
    name: str,
    reader: Reader,
    target: str | None,
    metapaths: str | list[str] | None,
    columns: Sequence[str],
) -> GraphTables:
    nodes = {kind: _nodes(data[kind], reader, columns) for kind in data.node_types}
    relations = {}
    for key in data.edge_types:
        shape = len(nodes[key[0]].ids), len(nodes[key[2]].ids)
        relations[key] = relation(
            reader, *_edges(data[key], shape), shape, time=_edge_time(data[key]), matrix=_edge_matrix(data[key])
        )
    return typed_tables(name, nodes, relations, target, metapaths, reader.notes)


def without_hidden(data: Any, reader: Reader) -> Any:
    """Return a shallow copy of a graph, without the attributes that the user has said to ignore."""
    data = copy.copy(data)
    for store in data.node_stores:
        store.num_nodes = store.num_nodes  # PyG may count them by an attribute that is about to go.
    for store in data.stores:
        for key in list(filter(reader.is_hidden, store.keys())):
            del store[key]
    return data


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
    if store.edge_index.dim() != 2 or len(store.edge_index) != 2:
        raise InputError(f"edge_index must have two rows, but its shape is {list(store.edge_index.shape)}.")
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


def _read_relations(data: "Data", rows: EdgeTable) -> None:
    """Give the rows their ``edge_type``, and their split if the masks are of edges, as a knowledge graph's are."""
    kinds = getattr(data, "edge_type", None)
    if isinstance(kinds, Tensor) and kinds.shape == (len(rows),):
        numbers, rows.relation = np.unique(_array(kinds), return_inverse=True)
        names = np.array([str(number) for number in numbers.tolist()])
        rows.relation, rows.relation_names = names.argsort().argsort()[rows.relation], sorted(names.tolist())
    if _has_edge_masks(data):
        rows.split = _splits(part_masks(data, len(rows)))["0"]


def _has_edge_masks(store: Any) -> bool:
    mask = getattr(store, "train_mask", None)
    return mask is not None and "edge_index" in store and len(mask) == store.edge_index.shape[1] != store.num_nodes


def _both_ways(rows: RelationRows) -> RelationRows:
    """Add the reverse of each row that has none."""
    width = rows.shape[1]
    lone = rows.keep(~np.isin(rows.target * width + rows.source, rows.source * width + rows.target))
    if not len(lone):
        return rows
    lone = replace(lone, source=lone.target, target=lone.source)
    names = [name for name in ("source", "target", "weight", "time", "matrix") if getattr(rows, name) is not None]
    joined: dict[str, Any] = {name: np.concatenate([getattr(rows, name), getattr(lone, name)]) for name in names}
    return replace(rows, **joined)


def _nodes(store: Any, reader: Reader, columns: Sequence[str]) -> Nodes:
    count = store.num_nodes
    x, y, batch = (getattr(store, name, None) for name in ("x", "y", "batch"))
    y = _listed_labels(store) if y is None else y
    for name, values in (("x", x), ("y", y)):
        if values is not None and len(values) != count:
            raise InputError(f"{name} has {len(values)} rows, but there are {count} nodes.")
    is_column = [name for name in columns if torch.is_tensor(store.get(name)) and store[name].numel() == count]
    table = from_frame(pd.DataFrame({name: _array(store[name]).ravel() for name in is_column}), "the nodes")
    return Nodes(
        pd.RangeIndex(count),
        attributes=Attributes(table, [], kept=is_column) if is_column else None,
        matrix=None if x is None else _matrix(x),
        target=None if y is None else _target(_array(y).reshape(count, -1)),
        splits={} if _has_edge_masks(store) else _splits(part_masks(store, count)),
        graph_index=None if batch is None else _array(batch),
        rules=reader.rules,
    )


def _listed_labels(store: Any) -> Tensor | None:
    """Return the labels of a graph that lists them by part, as in ``train_idx`` and ``train_y``."""
    parts = [name for name in SPLIT_NAMES if f"{name}_idx" in store and f"{name}_y" in store]
    if not parts:
        return None
    nodes, labels = (torch.cat([store[f"{name}_{what}"] for name in parts]) for what in ("idx", "y"))
    return labels.new_full((store.num_nodes,), -1).index_put_((nodes,), labels)


def _matrix(x: Tensor) -> Matrix:
    if x.layout == torch.strided:
        return _array(x).reshape(len(x), -1)
    x = x.detach().cpu().to_sparse_coo().coalesce()
    return Csr.from_sorted(x.indices()[0], x.indices()[1], x.values().float(), (x.shape[0], x.shape[1])).to_scipy()


def _target(y: np.ndarray) -> Target:
    if y.shape[1] > 1:
        return Target(np.where(np.isnan(y).any(1, keepdims=True), -1, y) if y.dtype.kind == "f" else y, "labels")
    values = np.nan_to_num(y[:, 0].astype(np.float64), nan=-1)
    # One negative number marks the unknown classes, as -1 or -100 does. Several are amounts.
    if (values % 1 != 0).any() or len(np.unique(y[y < 0])) > 1:
        return Target(pd.Series(y[:, 0].astype(np.float64)).astype("str").fillna(""), "numbers")
    return Target(pd.Series(values.astype(np.int64)).astype("str").where(values >= 0, ""))


def part_masks(store: Any, count: int) -> dict[int, np.ndarray]:
    """Return who is in each part, ``[count, splits]``, by its index into ``PARTS``: from masks or lists of indices."""
    masks = {}
    for name, part in SPLIT_NAMES.items():
        key = next((key for key in (f"{name}_mask", f"{name}_idx", f"{name}_index") if key in store), None)
        if key is None:
            continue
        values = _array(torch.as_tensor(store[key]))
        is_flags = values.dtype == bool or (key.endswith("mask") and len(values) == count and values.max(initial=0) < 2)
        if is_flags and len(values) != count:
            raise InputError(f"{key} has {len(values):,} rows, but there are {count:,} nodes.")
        if not is_flags:
            if values.ndim != 1 or ((values < 0) | (values >= count)).any():
                raise InputError(f"{key} must be a mask, or list nodes by their numbers, from 0 to {count - 1:,}.")
            values = np.bincount(values.astype(np.int64), minlength=count)
        masks[PARTS.index(part)] = values.reshape(count, -1).astype(bool)
    return masks


def _splits(masks: dict[int, np.ndarray]) -> dict[str, np.ndarray]:
    if 0 not in masks:
        return {}
    parts = np.full(masks[0].shape, -1)
    for index, mask in masks.items():  # In this order, a node that is in two parts is kept out of training.
        parts[np.broadcast_to(mask, parts.shape)] = index
    return {str(index): column for index, column in enumerate(parts.T)}
