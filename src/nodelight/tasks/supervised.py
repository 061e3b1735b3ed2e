"""What classification and regression share."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from nodelight.graph.attributed import Graph
from nodelight.tasks.base import Task
from nodelight.tasks.dataset import Dataset
from nodelight.tasks.prediction import Prediction
from nodelight.tasks.splits import carve_validation, only_of

BASELINES = {
    "columns": "the columns alone, with no edges",
    "majority": "the commonest class",
    "mean": "the mean",
    "random": "a random order",
    "last": "the same as last time",
    "recency": "recency and frequency alone",
}


@dataclass
class SupervisedPrediction(Prediction):
    """A prediction from a method that cross-validates.

    Args:
        out_of_fold: Whether each known node was predicted without its own answer, which can then be checked.
        columns_alone: The prediction of a model that sees each node's own columns and no edge.
        test_ranking: If only one class is known, every node's score from a fit that saw no test label, ``[N]``.
    """

    out_of_fold: bool = False
    columns_alone: Tensor | None = None
    test_ranking: Tensor | None = None


class SupervisedTask(Task):
    """The method sees the training and validation answers, and is scored on the test answers that it never saw."""

    supervised = True

    def visible(self, dataset: Dataset, validates: bool) -> Graph:
        """On a new graph, only the answers of its training part are shown, since the rest may be scored."""
        graph, y = dataset.graph, dataset.graph.y
        if y is None:
            return super().visible(dataset, validates)
        train, val = dataset.parts["train"], dataset.parts["val"]
        if dataset.is_new:
            val = val[:0]
        elif validates and not len(val):
            train, val = carve_validation(train, y, dataset.seed)
        graph = replace(graph, y=only_of(y, torch.cat([train, val])), train=train, val=val, node_keys=dataset.node_keys)
        is_hiding = dataset.is_default_split and self.is_known(y).sum() > len(train) + len(val)
        return replace(graph, y_all=y) if (is_hiding or dataset.is_new) and len(self.unknown(dataset)) else graph

    def unknown(self, dataset: Dataset) -> Tensor:
        """Return the nodes that are to get an answer, and were given none."""
        y = dataset.graph.y
        unknown = torch.ones(len(dataset.ids), dtype=torch.bool, device="cpu") if y is None else ~self.is_known(y)
        return (unknown if dataset.asked is None else unknown & dataset.asked).nonzero()[:, 0]

    def table(self, dataset: Dataset, prediction: Prediction) -> pd.DataFrame:
        """The rows of a kind of node that had no known answers are left blank."""
        table = super().table(dataset, prediction)
        if dataset.asked is not None:
            for name in table.columns.difference([*dataset.source.nodes.directory.table, "given", "split"]):
                blank = np.nan if pd.api.types.is_numeric_dtype(table[name]) else ""
                table[name] = table[name].where(dataset.asked.numpy(), blank)
        return table


def learned_nodes(dataset: Dataset) -> Tensor:
    """Return the nodes whose answers the method is shown."""
    return torch.cat([dataset.parts["train"], dataset.parts["val"]])


def split_column(dataset: Dataset) -> np.ndarray:
    """Return the name of each node's part, or "" for a node in none."""
    names = np.full(len(dataset.ids), "", dtype=object)
    for part, nodes in dataset.parts.items():
        names[nodes.numpy()] = part
    return names


def importance_file(prediction: Prediction) -> dict[str, pd.DataFrame | dict[str, Any]]:
    """Return ``importance.csv`` by its name, if the method says which columns mattered."""
    shares = prediction.details.get("important_columns")
    return {"importance.csv": pd.DataFrame(shares.items(), columns=["column", "importance"])} if shares else {}
