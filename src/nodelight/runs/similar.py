"""The nodes nearest to one, in a finished run's embedding."""

import numpy as np
import pandas as pd

from nodelight.errors import InputError
from nodelight.runs.saved import Outputs


def similar(outputs: Outputs, node: str, count: int) -> pd.DataFrame:
    """Return the nodes of highest cosine with the one of that id or name. They are all of its own kind."""
    if (embedding := outputs.embeddings) is None:
        raise InputError(f"{outputs.info['method']} makes no embedding. Fit one that does, such as DANEP.")
    directory, lengths = outputs.directory, np.sqrt(np.einsum("nd,nd->n", embedding, embedding)).clip(1e-18)
    index = directory.find(node)
    cosines = np.einsum("nd,d->n", embedding, embedding[index] / lengths[index]) / lengths
    order = np.argsort(-cosines, kind="stable")
    if (kinds := directory.node_type) is not None:
        order = order[kinds[order] == kinds[index]]
    order = order[order != index][:count]
    table = outputs.predictions.iloc[order].filter([*directory.table, "cluster", "label", "value"])
    table.insert(len(directory.table.columns), "similarity", cosines[order])
    return table.assign(linked=np.isin(order, outputs.adjacency[[index]].indices)).reset_index(drop=True)
