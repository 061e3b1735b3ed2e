"""Recognising, in another graph, the nodes whose answers a model has learned, so that they never test it.

An equal id is not enough: unrelated graphs often number their nodes alike.
"""

from typing import Any

import numpy as np
import pandas as pd
import torch

from nodelight.data.schema import Schema
from nodelight.linalg.csr import Csr
from nodelight.linalg.tensors import blocks
from nodelight.tasks.dataset import Dataset

SAMPLE_SIZE = 1_000
MIN_SAMPLE = 10
MIN_EDGES_KEPT = 0.1
"""Beyond those that any two nodes would have by chance, as a share of the sample."""
MIN_CORRELATION = 0.9


def remember(dataset: Dataset, seen: np.ndarray) -> dict[str, Any]:
    """Return the fields of a ``Schema`` by which ``was_seen`` knows these nodes again."""
    ids, adj, sums = dataset.source.nodes.id_hashes, dataset.graph.adj, _feature_sums(dataset)
    places = np.random.default_rng(0).choice(len(adj.col), min(SAMPLE_SIZE, len(adj.col)), replace=False)
    sources = np.searchsorted(adj.pattern.rowptr.numpy(), places, "right") - 1
    sample = {"ids": ids[seen], "sources": ids[sources], "targets": ids[adj.col.numpy()[places]]}
    if sums is not None:
        sample["sums"] = sums[seen[:SAMPLE_SIZE]].astype(np.float64).view(np.int64)
    return {
        "seen_nodes": Schema.pack(_signatures(dataset, sums)[seen]),
        "seen_graph": {name: Schema.pack(values) for name, values in sample.items()},
    }


def was_seen(schema: Schema, dataset: Dataset) -> np.ndarray:
    """Return which nodes trained or validated the model, ``[N]``.

    If this is a later state of the training graph, their ids say so. Otherwise their features must be the same too.
    """
    ids, sums = pd.Index(dataset.source.nodes.id_hashes), _feature_sums(dataset)
    seen = np.isin(_signatures(dataset, sums), Schema.unpack(schema.seen_nodes))
    if not schema.seen_graph:
        return seen
    old = {name: Schema.unpack(text).view(np.int64) for name, text in schema.seen_graph.items()}
    nodes, sources, targets = (ids.get_indexer(old[name]) for name in ("ids", "sources", "targets"))
    is_later = _keeps_edges(dataset.graph.adj, sources, targets)
    if sums is not None and not is_later:
        present = nodes[:SAMPLE_SIZE] >= 0
        is_later = _are_correlated(old["sums"].view(np.float64)[present], sums[nodes[:SAMPLE_SIZE][present]])
    seen[nodes[nodes >= 0]] |= is_later
    return seen


def _keeps_edges(adj: Csr, sources: np.ndarray, targets: np.ndarray) -> bool:
    """Whether these pairs, of which -1 marks a missing end, are linked more often than the same ends mixed up."""
    present = (sources >= 0) & (targets >= 0)
    if present.sum() < MIN_SAMPLE:
        return False
    matrix, sources, targets = adj.to_scipy(), sources[present], targets[present]
    kept, by_chance = ((matrix[sources, ends] > 0).mean() for ends in (targets, np.roll(targets, 1)))
    return bool(kept - by_chance >= max(MIN_EDGES_KEPT, 4 * np.sqrt(by_chance * (1 - by_chance) / len(sources))))


def _are_correlated(old: np.ndarray, new: np.ndarray) -> bool:
    varies = len(old) >= MIN_SAMPLE and np.ptp(old) > 0 and np.ptp(new) > 0
    return bool(varies and np.corrcoef(old, new)[0, 1] >= MIN_CORRELATION)


def _feature_sums(dataset: Dataset) -> np.ndarray | None:
    """One number for each node's features: their sum, with a different weight for each."""
    if (x := dataset.graph.x) is None:
        return None
    weights = torch.arange(1, x.shape[1] + 1, device="cpu").double().sqrt()
    sums = [(x[part] if isinstance(x, Csr) else x[part].double()) @ weights for part in blocks(len(x), 256)]
    return torch.cat(sums).float().numpy()


def _signatures(dataset: Dataset, sums: np.ndarray | None) -> np.ndarray:
    """A hash of each node's id and features."""
    rows = pd.DataFrame({"id": dataset.source.nodes.directory.keys} | ({} if sums is None else {"features": sums}))
    return pd.util.hash_pandas_object(rows, index=False).to_numpy()
