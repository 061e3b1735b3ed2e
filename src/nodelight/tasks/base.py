"""The base of every task."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from nodelight.errors import InputError
from nodelight.graph.attributed import Graph
from nodelight.graph.sizes import Sizes
from nodelight.io.graph_tables import GraphTables
from nodelight.tasks import splits
from nodelight.tasks.dataset import Dataset
from nodelight.tasks.holdout import HeldOut
from nodelight.tasks.link_scores import index_scores, link_scores
from nodelight.tasks.prediction import Prediction

Scores = dict[str, dict[str, float]]
"""Scores in groups. ``{"test": {"acc": 0.9}}`` is written to ``metrics.json`` as ``test/acc``."""


class Task(ABC):
    """One kind of question about a graph. A method names its task, and nothing else looks at what kind it is.

    The task decides how the known answers are split, what a method may see of them, how a prediction is scored, what
    is written, and what the run leads with. It holds no state.

    Example:
        >>> class Hubs(nl.Task):
        ...     name, headline_scores = "hubs", {"hubs/largest": "the largest score"}
        ...
        ...     def score_groups(self, dataset, prediction, final):
        ...         return {"hubs": {"largest": float(self.output(prediction).max())}}
        ...
        ...     def headline(self, table):
        ...         return f"A score for each of {len(table)} nodes"
        ...
        ...     def output(self, prediction):
        ...         return prediction.columns["score"]
        >>> class Degree(nl.SolverMethod):
        ...     task = Hubs()
        ...
        ...     def infer(self):
        ...         return nl.Prediction(columns={"score": self.inputs.adj.row_sums()})
        >>> nl.fit(Degree(), networkx.star_graph(4)).metrics["hubs/largest"]
        4.0
    """

    name: ClassVar[str]
    supervised: ClassVar[bool] = False
    """Whether the method is shown the training and validation answers."""
    headline_scores: ClassVar[dict[str, str]]
    """The scores that a run leads with, best first, each with its title in words."""

    # Before the method

    def tables(self, source: GraphTables) -> GraphTables:
        """Return the graph in the form that this task reads it in."""
        return source

    def structure(
        self, source: GraphTables, selection: dict[str, Any], seed: int
    ) -> tuple[Graph, HeldOut | None] | None:
        """Return the edges that a method sees and those that are held out, or None for the usual ones."""
        return None

    def sizes(self, graph: Graph, source: GraphTables) -> Sizes:
        """Return what a method's shape may depend on."""
        return Sizes.of(graph, self.supervised)

    def targets(self, source: GraphTables, known_names: list[str]) -> tuple[Tensor | None, list[str]]:
        """Return the known answers and the class names. Classes that a trained model never saw follow its own."""
        target = source.nodes.target
        if target is not None and target.kind == "numbers" and self.supervised:
            raise InputError(
                f'"{target.name}" holds {len(set(target.values[target.known])):,} different numbers, which are amounts '
                "rather than classes. Predict them by regression, with --model AutoRegress. "
                f"If they are classes, say --data.categorical {target.name}."
            )
        if target is None or target.kind == "numbers":
            return None, known_names
        y, names = target.encode(known_names)
        return (torch.from_numpy(y) if (y >= 0).any() else None), names

    def is_known(self, y: Tensor) -> Tensor:
        """Return which nodes have an answer, ``[N]``."""
        return splits.is_labelled(y)

    def split(
        self, y: Tensor, published: dict[str, np.ndarray], split: int | str | None, known_share: float | None, seed: int
    ) -> tuple[np.ndarray, str]:
        """Return each node's part (``TRAIN``, ``VAL``, ``TEST`` or -1), and how that was chosen."""
        return splits.choose_split(y, published, split, known_share, seed)

    def visible(self, dataset: Dataset, validates: bool) -> Graph:
        """Return the graph that a method may see. Unless the task is supervised, it has no answers."""
        return replace(dataset.graph, y=None, num_classes=0)

    # After it

    def score(self, dataset: Dataset, prediction: Prediction, final: bool = True) -> dict[str, float]:
        """Return every score that the known answers allow. Slow ones are left out unless this is the ``final`` call."""
        groups = self.score_groups(dataset, prediction, final)
        if dataset.held_out is not None and "link" not in groups and prediction.embedding is not None:
            groups["link"] = link_scores(prediction.embedding, dataset.held_out)
            groups |= index_scores(dataset.graph, dataset.held_out) if final else {}
        return {f"{group}/{name}": value for group, scores in groups.items() for name, value in scores.items()}

    def table(self, dataset: Dataset, prediction: Prediction) -> pd.DataFrame:
        """Return ``predictions.csv``: a row for each node, under the user's own ids, names and types."""
        own = {name: values.numpy() for name, values in prediction.columns.items()}
        return pd.DataFrame(
            dict(dataset.source.nodes.directory.table.items()) | self.columns(dataset, prediction) | own
        )

    @abstractmethod
    def score_groups(self, dataset: Dataset, prediction: Prediction, final: bool) -> Scores:
        """Return this task's own scores."""

    def columns(self, dataset: Dataset, prediction: Prediction) -> dict[str, Any]:
        """Return this task's columns of the table, by name."""
        return {}

    def files(self, dataset: Dataset, prediction: Prediction) -> dict[str, pd.DataFrame | dict[str, Any]]:
        """Return further files for the run folder, by name: a table is written as CSV, and a dict as JSON."""
        return {}

    @abstractmethod
    def headline(self, table: pd.DataFrame) -> str:
        """Return what was found, in one line, from the predictions table."""

    @abstractmethod
    def output(self, prediction: Prediction) -> Tensor:
        """Return the tensor that calling a method gives."""
