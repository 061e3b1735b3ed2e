"""Questions to put to a finished run's embedding."""

import pandas as pd
import torch
from torch import Tensor

from nodelight.errors import InputError, listing
from nodelight.graph.features import unit_rows
from nodelight.graph.neighbours import similarity_graph
from nodelight.runs.saved import Outputs

CANDIDATES = 20


def similar(outputs: Outputs, node: str, count: int) -> pd.DataFrame:
    embedding, ids = _embedding(outputs), outputs.predictions["id"].astype("str")
    if not (matches := ids == node).any():
        near = ids[ids.str.contains(node, case=False, regex=False)]
        raise InputError(f'There is no node "{node}". Ids look like: {listing((near if len(near) else ids)[:5])}.')
    index = int(matches.to_numpy().argmax())
    cosines = embedding @ embedding[index]
    order = cosines.argsort(descending=True, stable=True)
    order = order[order != index][:count]
    table = outputs.predictions.iloc[order.numpy()].filter(["id", "cluster", "label"]).reset_index(drop=True)
    table.insert(1, "similarity", cosines[order].numpy())
    return table.assign(linked=torch.isin(order, outputs.adj[index : index + 1].col).numpy())


def missing_links(outputs: Outputs, count: int) -> pd.DataFrame:
    """The unlinked pairs of highest cosine, from among each node's nearest neighbours."""
    embedding, adj, ids = _embedding(outputs), outputs.adj, outputs.predictions["id"].to_numpy()
    near = similarity_graph(embedding, CANDIDATES + min(200, count + 2 * len(adj.col) // len(adj)))
    near = near.where((near.row < near.col) & ~torch.isin(near.row * len(adj) + near.col, adj.row * len(adj) + adj.col))
    best = near.values.argsort(descending=True, stable=True)[:count]
    ends = {"source": ids[near.row[best].numpy()], "target": ids[near.col[best].numpy()]}
    return pd.DataFrame(ends | {"score": near.values[best].numpy()})


def _embedding(outputs: Outputs) -> Tensor:
    if outputs.embeddings is None:
        raise InputError(f"{outputs.info['method']} makes no embedding. Fit one that does, such as DANEP.")
    return unit_rows(torch.from_numpy(outputs.embeddings))
