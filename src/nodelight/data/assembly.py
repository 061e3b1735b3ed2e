"""From a graph as read to a ``Dataset``: encode it, hold edges out, and split it as the task says."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from nodelight.data.encoding import Encoded, encode, used_columns
from nodelight.data.leaks import find_leaks, without_leaks
from nodelight.data.other_columns import encode_others, with_others
from nodelight.data.schema import Schema, TrainingSplit
from nodelight.data.typed import hold_out_typed, typed_graph
from nodelight.errors import InputError
from nodelight.graph.attributed import Graph
from nodelight.io.edge_table import EdgeTable
from nodelight.io.graph_tables import TEST, TRAIN, GraphTables, Typed
from nodelight.io.tables.columns import Encoding
from nodelight.linalg.csr import Csr
from nodelight.linalg.tensors import blocks
from nodelight.tasks.base import Task
from nodelight.tasks.dataset import Dataset
from nodelight.tasks.holdout import HeldOut, among_known_nodes, hold_out_edges
from nodelight.tasks.splits import members
from nodelight.tasks.tensors import as_graph


def featurize(source: GraphTables, encoding: Encoding | None) -> tuple[Encoded, str]:
    """Return the features, by that encoding or by one fitted to the graph, and the graph's fingerprint."""
    encoded = encode(source.nodes, encoding)
    return encoded, source.fingerprint(used_columns(encoded.encoding))


def assemble(
    source: GraphTables,
    task: Task,
    selection: dict[str, Any],
    seed: int,
    schema: Schema | None,
    encoding: Encoding | None = None,
    features: Callable[[GraphTables, Encoding | None], tuple[Encoded, str]] = featurize,
    all_columns: bool = False,
) -> tuple[Dataset, Schema]:
    """Return the dataset and its schema: the one given, or one made from this graph.

    Args:
        selection: ``split``, ``known_share``, ``link_holdout`` and ``holdout_by``.
        schema: A trained model's. Its encoding and class names apply; on its own graph, so do its seed and selection.
        encoding: With no schema, the encoding to use in place of one fitted to the graph.
        features: Gives what ``featurize`` does, perhaps from the store.
        all_columns: With no schema, whether to encode the columns of the edges and of the other kinds of node too.
    """
    (x, feature_names, columns, encoding), fingerprint = features(source, schema.encoding if schema else encoding)
    others = None
    if "others" in encoding or (all_columns and schema is None):
        others = encode_others(source, encoding.get("others"))
        encoding, fingerprint = encoding | {"others": others.encoding}, fingerprint + others.fingerprint
    is_new = schema is not None and schema.fingerprint != fingerprint
    if schema is not None and not is_new:
        seed, selection = schema.seed, _resumed_selection(schema, selection)
    graph, held_out = _structure(source, task, selection, seed)
    graph = graph if others is None else with_others(graph, others, source)
    if held_out is not None and not selection.get("scores_every_node"):
        held_out = among_known_nodes(held_out, graph.adj, source.nodes, seed)
    y, class_names = task.targets(source, schema.class_names if schema else [])
    graph = replace(graph, x=x, columns=columns, y=y, num_classes=len(class_names))
    sizes = schema.sizes if schema else task.sizes(graph, source)
    dataset = Dataset(source, graph, feature_names, class_names, encoding, seed, sizes.multilabel, is_new, held_out)
    training_split = None if y is None else _split(dataset, y, task, selection, schema)
    if schema is None:
        if task.supervised and y is not None and (leaks := find_leaks(dataset, task.is_known(y).numpy())):
            return assemble(source, task, selection, seed, None, without_leaks(encoding, leaks), features)
        schema = Schema(fingerprint, encoding, class_names, source.columns, selection, seed, sizes, training_split)
        if task.supervised and dataset.parts:
            seen = torch.cat([dataset.parts["train"], dataset.parts["val"]]).numpy()
            schema = replace(schema, seen_nodes=Schema.pack(_signatures(dataset)[seen]))
    return dataset, schema


def _resumed_selection(schema: Schema, selection: dict[str, Any]) -> dict[str, Any]:
    """The saved settings, under any that are asked for. Other hidden edges would be ones that the model has seen."""
    selection = schema.selection | {name: value for name, value in selection.items() if value not in (None, "random")}
    for name in ("link_holdout", "holdout_by"):
        if selection[name] != schema.selection[name]:
            raise InputError(f"The checkpoint was trained with {name} {schema.selection[name]}. Keep it.")
    return selection


def _split(dataset: Dataset, y: Tensor, task: Task, selection: dict[str, Any], schema: Schema | None) -> TrainingSplit:
    """Fill in the dataset's parts, such that a node which a trained model has seen never tests it."""
    published, known = dataset.source.nodes.splits, task.is_known(y).numpy()
    split, known_share = selection["split"], selection["known_share"]
    by_default = not published and split is None and known_share is None
    parts, dataset.split_description = task.split(y, published, split, known_share, dataset.seed)
    chosen = TrainingSplit.of(parts, y)
    if schema is not None and dataset.is_new:
        if by_default:
            parts, dataset.split_description = np.where(known, TEST, -1), "a new graph, so all of it is tested"
        if schema.seen_nodes:  # It may be the old graph, grown.
            parts[schema.has_seen(_signatures(dataset))] = TRAIN
    elif schema is not None and schema.training_split is not None and schema.training_split != chosen:
        seen, tested = schema.training_split.seen_parts(), by_default | (parts == TEST)
        parts = np.select([~known, seen >= 0, tested], [-1, seen, TEST], -1)
        dataset.same_split, dataset.split_description = False, "only nodes that training never saw are tested"
    dataset.parts = members(parts)
    if dataset.is_new and by_default:
        dataset.parts["val"] = dataset.parts["test"]
    return chosen


def _signatures(dataset: Dataset) -> np.ndarray:
    """A hash of each node's id and features, by which it is known again in a grown or reordered graph."""
    rows = pd.DataFrame({"id": dataset.source.nodes.directory.keys})
    if (x := dataset.graph.x) is not None:
        weights = torch.arange(1, x.shape[1] + 1, device="cpu").double().sqrt()
        sums = [(x[part] if isinstance(x, Csr) else x[part].double()) @ weights for part in blocks(len(x), 256)]
        rows["features"] = torch.cat(sums).float().numpy()
    return pd.util.hash_pandas_object(rows, index=False).to_numpy()


def _structure(source: GraphTables, task: Task, selection: dict[str, Any], seed: int) -> tuple[Graph, HeldOut | None]:
    edges, share, by_time = source.edges, selection["link_holdout"], selection["holdout_by"] == "time"
    if by_time and not share:
        raise InputError("holdout_by time needs the share of the edges to hide, such as --data.link_holdout 0.15.")
    if by_time and (isinstance(edges, Typed) or edges.time is None):
        raise InputError(f"holdout_by time needs times, but {source.name} has none. Name --data.time_column.")
    if (own := task.structure(source, selection, seed)) is not None:
        return own
    held_out = None
    if isinstance(edges, EdgeTable):
        node_type = source.nodes.directory.node_type
        if share:
            edges, held_out = hold_out_edges(edges, share, seed, by_time, node_type)
        return as_graph(edges, node_type), held_out
    if share:
        edges, held_out = hold_out_typed(edges, share, seed)
    return typed_graph(edges), held_out
