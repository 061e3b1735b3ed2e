"""The attention on every edge, as a table and as each node's strongest neighbours."""

import pandas as pd
import torch

from nodelight.linalg.csr import Csr

NUM_STRONGEST = 3


def attention_table(layers: list[list[Csr]], ids: pd.Index) -> pd.DataFrame:
    """Return ``attention.csv``. Layers and heads count from 1, and a layer leaves blank the heads that it lacks."""
    tables = []
    for number, heads in enumerate(layers, 1):
        mean = _mean(heads)
        ends = {"source": ids.take(mean.col.numpy()), "target": ids.take(mean.row.numpy())}
        own = {f"head_{index}": head.values.numpy() for index, head in enumerate(heads, 1)}
        tables.append(pd.DataFrame(ends | {"layer": number, "attention": mean.values.numpy()} | own))
    return pd.concat(tables, ignore_index=True)


def strongest_neighbours(layers: list[list[Csr]]) -> Csr:
    """Return the few other nodes that each node weighs most in the last layer, over its heads."""
    return _mean(layers[-1]).without_diagonal().topk_per_row(NUM_STRONGEST)


def _mean(heads: list[Csr]) -> Csr:
    return heads[0].with_values(torch.stack([head.values for head in heads]).mean(0))
