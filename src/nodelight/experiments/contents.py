"""A digest of each run's graph, so that runs on an edited file are never mixed with older ones."""

import hashlib
import json
from dataclasses import replace

from nodelight.data import GraphData
from nodelight.data.base import BATCHING, SELECTION
from nodelight.errors import InputError
from nodelight.experiments.study import Cell, find_class
from nodelight.io.graph_tables import VAL
from nodelight.tasks.embedding import EmbeddingTask


def with_contents(cells: list[Cell], needs_validation: bool) -> list[Cell]:
    """Return the cells, each with a digest of its graph as it is now, and whether a validation set must be made."""
    graphs: dict[str, tuple[str, bool]] = {}
    completed = []
    for cell in cells:
        settings = {name: value for name, value in cell.section("data").items() if name not in (*SELECTION, *BATCHING)}
        if (key := json.dumps([cell.flags["data"], settings], default=id)) not in graphs:
            graphs[key] = _inspect(find_class("data", cell.flags["data"])(**settings))
        contents, has_validation = graphs[key]
        holds_out = needs_validation and (not has_validation or cell.flags.get("data.known_share") is not None)
        completed.append(replace(cell, contents=contents, holds_out_validation=holds_out))
    return completed


def _inspect(data: GraphData) -> tuple[str, bool]:
    """Return the graph's digest, and whether all its published splits have validation nodes."""
    try:
        return contents_of(data), all((parts == VAL).any() for parts in data.dataset.source.nodes.splits.values())
    except InputError:  # Each of its runs will fail, and say why.
        return "", True


def contents_of(data: GraphData) -> str:
    """Return a digest of the graph's ids, edges, columns of every kind, labels and published splits."""
    loaded = data.loaded_for(EmbeddingTask(), None, all_columns=True)
    dataset, digest = loaded.dataset, hashlib.sha256(loaded.schema.fingerprint.encode())
    digest.update(json.dumps(dataset.class_names).encode())
    target = dataset.source.nodes.target
    if target is not None and target.kind == "numbers":
        digest.update("\0".join(target.values).encode())
    for values in (
        *([] if dataset.graph.y is None else [dataset.graph.y.numpy()]),
        *dataset.source.nodes.splits.values(),
    ):
        digest.update(values.tobytes())
    return digest.hexdigest()
