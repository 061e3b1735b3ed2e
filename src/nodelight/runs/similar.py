"""The nodes nearest to one, in a finished run's embedding."""

import pandas as pd
import torch
from torch import Tensor

from nodelight.errors import InputError
from nodelight.graph.features import unit_rows
from nodelight.runs.saved import Outputs


def similar(outputs: Outputs, node: str, count: int) -> pd.DataFrame:
    """Return the nodes of highest cosine with the one of that id or name. They are all of its own kind."""
    embedding, directory = unit_embedding(outputs), outputs.directory
    index = directory.find(node)
    cosines = embedding @ embedding[index]
    order = cosines.argsort(descending=True, stable=True)
    if (kinds := directory.node_type) is not None:
        order = order[torch.from_numpy(kinds == kinds[index])[order]]
    order = order[order != index][:count]
    table = (
        outputs.predictions.iloc[order.numpy()]
        .filter([*directory.table, "cluster", "label", "value"])
        .reset_index(drop=True)
    )
    table.insert(len(directory.table.columns), "similarity", cosines[order].numpy())
    return table.assign(linked=torch.isin(order, outputs.adj[index : index + 1].col).numpy())


def unit_embedding(outputs: Outputs) -> Tensor:
    """Return the run's embedding with rows of length 1, or refuse a run that has none."""
    if outputs.embeddings is None:
        raise InputError(f"{outputs.info['method']} makes no embedding. Fit one that does, such as DANEP.")
    return unit_rows(torch.from_numpy(outputs.embeddings))
