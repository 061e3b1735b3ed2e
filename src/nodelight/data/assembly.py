"""From a graph as read to a ``Dataset``: encode it, hold edges out, and split it as the task says."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nodelight.data.columns import encode_column
from nodelight.data.encoding import Encoded, encode, used_columns
from nodelight.data.leaks import find_leaks, without_leaks
from nodelight.data.other_columns import AllColumns, encode_others, with_others
from nodelight.data.schema import Schema, TrainingSplit
from nodelight.data.seen import remember, was_seen
from nodelight.data.typed import hold_out_typed, typed_graph
from nodelight.errors import InputError
from nodelight.graph.attributed import Graph
from nodelight.io.edge_table import EdgeTable
from nodelight.io.graph_tables import TEST, TRAIN, GraphTables, Nodes, Typed
from nodelight.io.tables.columns import Encoding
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
    all_columns: AllColumns = False,
) -> tuple[Dataset, Schema]:
    """Return the dataset and its schema: the one given, or one made from this graph.

    Args:
        selection: ``split``, ``known_share``, ``link_holdout`` and ``holdout_by``.
        schema: A trained model's. Its encoding and class names apply; on its own graph, so do its seed and selection.
        encoding: With no schema, the encoding to use in place of one fitted to the graph.
        features: Gives what ``featurize`` does, perhaps from the store.
        all_columns: With no schema, whether to encode the columns of the edges and of the other kinds of node too.
            With ``typed``, only those of a typed graph are.
    """
    (x, feature_names, columns, encoding), fingerprint = features(source, schema.encoding if schema else encoding)
    others = None
    if all_columns == "typed":
        all_columns = isinstance(source.edges, Typed)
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
    if task.name == "regression":
        graph.amounts = _amounts(source.nodes, encoding)
    sizes = schema.sizes if schema else task.sizes(graph, source)
    dataset = Dataset(source, graph, feature_names, class_names, encoding, seed, sizes.multilabel, is_new, held_out)
    training_split = None if y is None else _split(dataset, y, task, selection, schema)
    if schema is None:
        if task.supervised and y is not None and (leaks := find_leaks(dataset, task.is_known(y).numpy())):
            return assemble(source, task, selection, seed, None, without_leaks(encoding, leaks), features)
        schema = Schema(fingerprint, encoding, class_names, source.columns, selection, seed, sizes, training_split)
        if task.supervised and dataset.parts:
            seen = torch.cat([dataset.parts["train"], dataset.parts["val"]]).numpy()
            schema = replace(schema, **remember(dataset, seen), answered_types=_answered_types(dataset))
    if task.supervised and schema.answered_types is not None and source.nodes.types is not None:
        dataset.asked = torch.from_numpy(source.nodes.types.isin(schema.answered_types))
    return dataset, schema


def _resumed_selection(schema: Schema, selection: dict[str, Any]) -> dict[str, Any]:
    """The saved settings, under any that are asked for. Other hidden edges would be ones that the model has seen."""
    asked = {name: value for name, value in selection.items() if value is not None}
    if asked.get("holdout_by") == "random":  # That is the default, so it may not have been asked for.
        del asked["holdout_by"]
    selection = schema.selection | asked
    for name in ("link_holdout", "holdout_by"):
        if selection[name] != schema.selection[name]:
            raise InputError(f"The checkpoint was trained with {name} {schema.selection[name]}. Keep it.")
    return selection


def _split(dataset: Dataset, y: Tensor, task: Task, selection: dict[str, Any], schema: Schema | None) -> TrainingSplit:
    """Fill in the dataset's parts, such that a node which a trained model has seen never tests it."""
    published, known = dataset.source.nodes.splits, task.is_known(y).numpy()
    split, known_share = selection["split"], selection["known_share"]
    dataset.is_default_split = by_default = not published and split is None and known_share is None
    parts, dataset.split_description = task.split(y, published, split, known_share, dataset.seed)
    chosen = TrainingSplit.of(parts, y)
    if schema is not None and dataset.is_new:
        if by_default:
            parts, dataset.split_description = np.where(known, TEST, -1), "a new graph, so all of it is tested"
        if schema.seen_nodes:  # It may be the old graph, grown.
            parts[was_seen(schema, dataset) & known] = TRAIN
    elif schema is not None and schema.training_split is not None and schema.training_split != chosen:
        seen, tested = schema.training_split.seen_parts(), by_default | (parts == TEST)
        parts = np.select([~known, seen >= 0, tested], [-1, seen, TEST], -1)
        dataset.same_split, dataset.split_description = False, "only nodes that training never saw are tested"
    dataset.parts = members(parts)
    if dataset.is_new and by_default:
        dataset.parts["val"] = dataset.parts["test"]
    return chosen


def _amounts(nodes: Nodes, encoding: Encoding) -> Tensor | None:
    """The columns of numbers as the user wrote them, with 0 for a blank, and those of a matrix that were compressed."""
    plain = {"kind": "number", "blank": 0.0, "shift": 0.0, "scale": 1.0}
    columns = [
        encode_column(nodes.attributes, plain | {"name": column["name"]})
        for column in encoding["columns"]
        if column["kind"] == "number" and nodes.attributes is not None
    ]
    if isinstance(nodes.matrix, np.ndarray) and encoding["matrix"]:
        columns.append(nodes.matrix[:, list(encoding["matrix"].get("compressions", ()))])
    return torch.from_numpy(np.hstack(columns, dtype=np.float32)).nan_to_num() if columns else None


def _answered_types(dataset: Dataset) -> list[str] | None:
    """The kinds of node that have known answers, if another kind has none."""
    if (types := dataset.source.nodes.types) is None or not dataset.source.nodes.rules.reads_kinds:
        return None
    answered = sorted(types[torch.cat(list(dataset.parts.values())).numpy()].unique())
    return answered if len(answered) < types.nunique() else None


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
        node_type = edges.sides(source.nodes.directory.node_type)
        if share:
            edges, held_out = hold_out_edges(edges, share, seed, by_time, node_type)
        return as_graph(edges, node_type), held_out
    if share:
        edges, held_out = hold_out_typed(edges, share, seed)
    return typed_graph(edges), held_out
