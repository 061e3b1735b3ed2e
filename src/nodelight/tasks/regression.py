"""The regression task: the missing numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from nodelight.io.graph_tables import GraphTables
from nodelight.io.splits import split_known
from nodelight.linalg.randomness import mix_seed
from nodelight.tasks.base import Scores
from nodelight.tasks.dataset import Dataset
from nodelight.tasks.prediction import Prediction
from nodelight.tasks.supervised import (
    SupervisedPrediction,
    SupervisedTask,
    importance_file,
    learned_nodes,
    split_column,
)

COVERAGE = 0.9
"""The share of true values that the intervals are meant to hold."""
SUSPECT_DISTANCE = 2.5
"""A given number looks wrong if it is this many times as far from the prediction as the interval's end is."""
COMMON_SHARE = 0.1
"""A number that this share of the nodes have, such as a spend of 0, never looks wrong."""


@dataclass
class NumberPrediction(SupervisedPrediction):
    """Each node's predicted number, and the ends of its interval, ``[N]`` each.

    Args:
        to_scale: Takes numbers to the scale on which the intervals were measured, if that is not their own.
    """

    to_scale: Callable[[Tensor], Tensor] | None = None


class RegressionTask(SupervisedTask):
    """The method sees the training and validation numbers, and is scored on the test numbers that it never saw.

    ``Graph.y`` holds them in double precision, ``[N]``, with NaN for those that are unknown or hidden.
    """

    name = "regression"
    headline_scores: ClassVar = {
        "test/r2": "test R²",
        "test/mae": "test mean absolute error",
        "test/coverage": "test values inside their interval",
        "val/r2": "validation R²",
    }

    def targets(self, source: GraphTables, known_names: list[str]) -> tuple[Tensor | None, list[str]]:
        if source.nodes.target is None:
            return None, []
        y = torch.tensor(source.nodes.target.numbers(), dtype=torch.float64, device="cpu")
        return (None if y.isnan().all() else y), []

    def split(
        self, y: Tensor, published: dict[str, np.ndarray], split: int | str | None, known_share: float | None, seed: int
    ) -> tuple[np.ndarray, str]:
        known, one_class = self.is_known(y).numpy(), np.zeros(len(y))
        parts, description = split_known(known, one_class, published, split, known_share, mix_seed(seed))
        return parts, description.replace(" of each class", "").replace("labels", "numbers")

    def score_groups(self, dataset: Dataset, prediction: Prediction, final: bool) -> Scores:
        assert isinstance(prediction, NumberPrediction)
        y, values, groups = dataset.graph.y, self.output(prediction), {}
        if y is None:
            return {}
        baselines = {"columns": prediction.columns_alone}
        if not dataset.is_new:
            baselines["mean"] = y[learned_nodes(dataset)].mean().expand_as(y)
        for part in ("val", "test"):
            if len(nodes := dataset.parts[part]):
                scores = groups[part] = number_scores(values[nodes], y[nodes])
                if prediction.low is not None and prediction.high is not None:
                    inside = (prediction.low <= y) & (y <= prediction.high)
                    scores["coverage"] = float(inside[nodes].double().mean())
                for name, baseline in baselines.items():
                    if baseline is not None:
                        own = number_scores(baseline[nodes], y[nodes])
                        scores |= {f"baseline_{name}_{key}": score for key, score in own.items()}
        return groups

    def columns(self, dataset: Dataset, prediction: Prediction) -> dict[str, Any]:
        assert isinstance(prediction, NumberPrediction)
        values, y = self.output(prediction), dataset.graph.y
        given = torch.full_like(values, torch.nan) if y is None else y
        tensors = {"value": values, "low": prediction.low, "high": prediction.high, "given": given}
        columns = {name: column.numpy() for name, column in tensors.items() if column is not None}
        return columns if dataset.is_new else columns | {"split": split_column(dataset)}

    def files(self, dataset: Dataset, prediction: Prediction) -> dict[str, pd.DataFrame | dict[str, Any]]:
        assert isinstance(prediction, NumberPrediction)
        files = importance_file(prediction)
        if prediction.out_of_fold and prediction.high is not None:
            files["suspects.csv"] = suspect_numbers(self.table(dataset, prediction), prediction.to_scale)
        return files

    def headline(self, table: pd.DataFrame) -> str:
        return f"A number for each of {table['value'].count():,} nodes"

    def output(self, prediction: Prediction) -> Tensor:
        assert prediction.values is not None
        return prediction.values


def number_scores(values: Tensor, y: Tensor) -> dict[str, float]:
    """Return R², the mean absolute error and the root mean squared error. R² is left out if ``y`` does not vary."""
    errors, variance = values - y, y.var(correction=0)
    scores = {"r2": 1 - errors.square().mean() / variance} if variance > 0 else {}
    scores |= {"mae": errors.abs().mean(), "rmse": errors.square().mean().sqrt()}
    return {name: float(score) for name, score in scores.items()}


def suspect_numbers(table: pd.DataFrame, to_scale: Callable[[Tensor], Tensor] | None) -> pd.DataFrame:
    """Return the rows of the predictions table whose given number lies far outside its interval, furthest first."""
    numbers = torch.tensor(table[["given", "value", "low", "high"]].to_numpy(), device="cpu")
    given, value, low, high = (numbers if to_scale is None else to_scale(numbers)).T
    table = table.assign(distance=((given - value) / (torch.where(given < value, low, high) - value)).abs().numpy())
    table = table[table["given"].map(table["given"].value_counts(normalize=True)).lt(COMMON_SHARE)]
    return table[table["distance"] > SUSPECT_DISTANCE].sort_values("distance", ascending=False, kind="stable")
