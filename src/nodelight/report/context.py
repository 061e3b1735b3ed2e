"""The run that a page is about."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd

from nodelight.io.directory import NodeDirectory
from nodelight.methods.base import AnyMethod
from nodelight.runs.saved import Outputs
from nodelight.tasks.base import Task
from nodelight.tasks.dataset import Dataset
from nodelight.tasks.prediction import Prediction


@dataclass
class Context:
    """A finished run, and the facts about it that several parts of the page need.

    Args:
        task: The question that the run answered.
        dataset: The graph that it ran on.
        prediction: The method's prediction.
        outputs: What the run folder holds.
        files: The task's further files, by name.
        model: The fitted method.
        has_page: If not, only the verdicts are read, and the tests that take long are skipped.
    """

    task: Task
    dataset: Dataset
    prediction: Prediction
    outputs: Outputs
    files: dict[str, Any]
    model: AnyMethod | None = None
    has_page: bool = True

    @property
    def table(self) -> pd.DataFrame:
        """``predictions.csv``."""
        return self.outputs.predictions

    @property
    def metrics(self) -> dict[str, float]:
        return self.outputs.metrics

    @property
    def method(self) -> str:
        return self.outputs.info["method"]

    @property
    def seed(self) -> int:
        return self.outputs.info["seed"]

    @cached_property
    def directory(self) -> NodeDirectory:
        return self.outputs.directory

    @cached_property
    def names(self) -> np.ndarray:
        """What the page calls each node: its name, or else its id."""
        return self.directory.display

    @cached_property
    def keys(self) -> pd.Index:
        """Each node's id, as ``type:id`` on two kinds of node. As Python strings, they are quick to look up."""
        return self.directory.keys.astype(object)

    @cached_property
    def degree(self) -> np.ndarray:
        """Each node's number of neighbours."""
        return np.diff(self.outputs.adjacency.indptr).astype(np.int64)

    @cached_property
    def best_known(self) -> np.ndarray:
        """The nodes by falling degree, with those that have names first."""
        return np.lexsort((-self.degree, self.directory.names == ""))

    @property
    def target(self) -> str:
        """The name of the column that holds the known answers."""
        target = self.dataset.source.nodes.target
        return "label" if target is None else target.name

    @cached_property
    def repeats(self) -> np.ndarray | None:
        """How many earlier nodes have each node's id, as a forecast's examples may. None if the ids are distinct."""
        return None if self.keys.is_unique else self.keys.to_series().groupby(level=0).cumcount().to_numpy()

    def link(self, node: int) -> str:
        """Return the address of a node's card. The script's ``encodeURIComponent`` gives the same."""
        repeat = "" if self.repeats is None or not self.repeats[node] else f"/{self.repeats[node] + 1}"
        return "#node-" + quote(self.keys[node], safe="!'()*") + repeat

    def part(self, name: str) -> np.ndarray:
        """Return the nodes of the ``train``, ``val`` or ``test`` part. There may be none."""
        return self.dataset.parts[name].numpy() if name in self.dataset.parts else np.zeros(0, np.int64)

    def nodes_in(self, rows: pd.DataFrame, id_column: str = "id", type_column: str = "type") -> np.ndarray:
        """Return the position of the node that each row of one of the run's files names, or -1."""
        keys = rows[id_column].astype("str")
        if type_column in rows:
            keys = rows[type_column].astype("str") + ":" + keys
        return self.keys.get_indexer(keys.astype(object))
