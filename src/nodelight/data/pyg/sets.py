"""Loading a PyG ``Dataset``, and joining its graphs into one, with no edges between them."""

import contextlib
import copy
import io
import os
import random
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
import xxhash
from filelock import FileLock
from lightning.pytorch.utilities.seed import isolate_rng

from nodelight.data.pyg.conversion import SPLIT_NAMES, from_pyg, part_masks
from nodelight.errors import InputError, listing
from nodelight.io.graph_tables import PARTS, GraphTables
from nodelight.io.reader import Reader
from nodelight.linalg.randomness import seeded

NODE_ATTRIBUTES = ("x", "y")
EDGE_ATTRIBUTES = ("edge_index", "edge_weight", "edge_attr", "edge_type", "edge_time", "time")
HELD_OUT_SHARE = 0.15


def load_dataset(kind: type, arguments: dict[str, Any], name: str, cached: bool) -> Any:
    """Build a data set, which PyG downloads if it has to.

    Args:
        cached: Whether PyG may keep its processed files under the root. Otherwise they are temporary.
    """
    digest = xxhash.xxh64_hexdigest(os.fsencode(str(arguments.get("root"))))
    user = os.getuid() if hasattr(os, "getuid") else 0
    # Every rank of a fit builds it, and only the first is to download and process it.
    lock = FileLock(Path(tempfile.gettempdir(), f"nodelight-{user}-{digest}.lock"))
    with contextlib.ExitStack() as stack:
        if not cached:
            kind = type(kind.__name__, (kind,), {"processed_dir": stack.enter_context(tempfile.TemporaryDirectory())})
            stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
        stack.enter_context(lock if "root" in arguments else contextlib.nullcontext())
        stack.enter_context(same_draws())
        dataset: Any = object.__new__(kind)
        try:
            dataset.__init__(**arguments)
        except MemoryError:
            raise
        except Exception as error:  # PyG passes on whatever its downloads and parsers raise
            raise InputError(_failure(dataset, name, error)) from None
    return dataset


def _failure(dataset: Any, name: str, error: Exception) -> str:
    cause = str(error)[:120] or type(error).__name__
    try:
        paths, folder = [Path(path) for path in dataset.raw_paths], dataset.raw_dir
    except (AttributeError, NotImplementedError, TypeError):  # It failed before it knew its files.
        paths = []
    if not paths:
        return f"{name} could not be built ({cause}). Check its dataset_args."
    files = listing((os.path.relpath(path, folder) for path in paths), most=24)
    verb = "read" if all(path.exists() for path in paths) else "downloaded"
    return f"{name} could not be {verb} ({cause}). Put good copies of these files in {folder}: {files}."


@contextlib.contextmanager
def same_draws() -> Iterator[None]:
    """Seed a block, so that a generated graph or a random transform is the same on every rank and after a resume."""
    with isolate_rng(include_cuda=False), seeded(0):
        random.seed(0)
        np.random.seed(0)
        yield


def graphs_of(dataset: Any) -> list[Any]:
    """Return a data set's graphs, with masks for the split that its ``get_idx_split`` gives, if it has one."""
    with same_draws():
        graphs = [copy.copy(graph) for graph in dataset]
    split = dataset.get_idx_split() if hasattr(dataset, "get_idx_split") else {}
    for key, indices in split.items():
        if (part := SPLIT_NAMES.get(key)) is None:
            continue
        if len(graphs) > 1:
            for index in torch.as_tensor(indices).tolist():
                put_in_part(graphs[index], part)
        elif isinstance(indices, dict):
            for kind, own in indices.items():
                graphs[0][kind][f"{part}_idx"] = torch.as_tensor(own)
        else:
            graphs[0][f"{part}_idx"] = torch.as_tensor(indices)
    return graphs


def put_in_part(graph: Any, part: str) -> Any:
    """Give a graph masks that put all its nodes in that part of the split, and return it."""
    for store in graph.node_stores:
        for other in PARTS:
            store[f"{other}_mask"] = torch.full((store.num_nodes,), other == part, device="cpu")
    return graph


def from_graphs(graphs: Sequence[Any], name: str, reader: Reader, **options: Any) -> GraphTables:
    """Read one graph, or several as one. Unless they come with a split, whole graphs train, validate and test.

    Args:
        options: Those of ``from_pyg``.
    """
    from torch_geometric.data import Batch, Data, HeteroData, TemporalData

    if not graphs:
        raise InputError(f"{name} holds no graph.")
    if len(graphs) == 1 and isinstance(graphs[0], TemporalData):
        graphs = [_as_log(graphs[0])]
    if others := {type(graph).__name__ for graph in graphs if not isinstance(graph, Data | HeteroData)}:
        raise InputError(f"{name} holds a {listing(sorted(others))}, and only PyG's Data and HeteroData can be read.")
    if len(graphs) == 1:
        (graph,) = graphs
        if isinstance(graph, Data) and _labels_whole_graphs(graphs):
            graph = copy.copy(graph)
            graph.y = None
        return from_pyg(graph, name, reader, **options)
    kept = [*NODE_ATTRIBUTES, *EDGE_ATTRIBUTES, *options.get("columns", ())]
    if isinstance(graphs[0], Data) and _labels_whole_graphs(graphs):
        reader.notes.append("y has no row for each node, so it is not used.")
        kept.remove("y")
    try:
        joined = Batch.from_data_list([_only(graph, kept) for graph in graphs])
    except (KeyError, RuntimeError) as error:
        raise InputError(f"The graphs of {name} must have the same attributes, of the same widths ({error}).") from None
    reader.notes.append(f"{len(graphs):,} graphs are read as one, with no edges between them.")
    tables = from_pyg(joined, name, reader, **options)
    nodes, index = tables.nodes, tables.nodes.graph_index
    assert index is not None
    within = np.arange(len(index)) - index.searchsorted(index)
    nodes.names = "graph " + pd.Index(index).astype("str") + ", node " + pd.Index(within).astype("str")
    if not nodes.splits and len(graphs) >= len(PARTS):
        nodes.splits = {"whole graphs": _split_graphs(len(graphs))[index]}
    return tables


def _labels_whole_graphs(graphs: Sequence[Any]) -> bool:
    labels = [(graph.y, graph.num_nodes) for graph in graphs if graph.y is not None]
    return any(not torch.is_tensor(y) or not y.dim() or len(y) == 1 < count for y, count in labels)


def _as_log(events: Any) -> Any:
    from torch_geometric.data import Data

    edges = torch.stack([events.src, events.dst])
    return Data(None, edges, getattr(events, "msg", None), edge_time=events.t, num_nodes=events.num_nodes)


def _only(graph: Any, names: list[str]) -> Any:
    """Return a graph with those attributes and its split, as masks. Others may be of kinds that cannot be joined."""
    graph = copy.copy(graph)
    masks = [(store, store.num_nodes, part_masks(store, store.num_nodes)) for store in graph.node_stores]
    for store in graph.stores:
        for key in set(store.keys()) - set(names):
            del store[key]
    for store, count, own in masks:
        store.num_nodes = count
        for index, part in enumerate(PARTS if own else ()):
            store[f"{part}_mask"] = torch.from_numpy(own.get(index, np.zeros_like(next(iter(own.values())))))
    return graph


def _split_graphs(count: int) -> np.ndarray:
    """Return each graph's index into ``PARTS``. The split is the same in every run."""
    held = max(1, round(HELD_OUT_SHARE * count))
    return np.random.default_rng(0).permutation(np.repeat(range(len(PARTS)), [count - 2 * held, held, held]))
