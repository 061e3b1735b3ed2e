"""A forecast's outputs. The method answers every example, past ones too, but only the asked ones are written."""

from dataclasses import fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from torch import Tensor

from nodelight.io.database.forecast_tables import ForecastTables
from nodelight.io.edge_table import EdgeTable
from nodelight.io.graph_tables import Attributes, GraphTables, Nodes
from nodelight.io.tables.table import from_frame
from nodelight.tasks.base import Scores, Task
from nodelight.tasks.class_metrics import class_scores
from nodelight.tasks.dataset import Dataset
from nodelight.tasks.prediction import Prediction
from nodelight.tasks.regression import NumberPrediction, number_scores
from nodelight.tasks.supervised import SupervisedTask, importance_file, learned_nodes, split_column
from nodelight.tasks.tensors import as_graph

SHOWN_COLUMNS = 8
"""So many of the most important features are kept with the answers, in the unit of the data."""
CALIBRATION_BINS = 10


def as_answered(task: Task, dataset: Dataset, prediction: Prediction) -> tuple[Task, Dataset, Prediction]:
    """Return what a run writes of. For a forecast, that is only the examples that were asked."""
    if not (isinstance(dataset.source, ForecastTables) and task.supervised):
        return task, dataset, prediction
    forecast = ForecastTask(task, dataset, prediction)
    return forecast, forecast.asked_dataset(), forecast.asked_prediction()


class ForecastTask(SupervisedTask):
    """Classification or regression, tested over time. Unlike other tasks, it holds one run's past examples.

    Args:
        base: The method's own task.
        whole: Every example.
        answers: The method's answers for them.
    """

    def __init__(self, base: Task, whole: Dataset, answers: Prediction) -> None:
        assert isinstance(whole.source, ForecastTables)
        self.base, self.whole, self.answers, self.source = base, whole, answers, whole.source
        self.size, self.is_number = self.source.examples.num_asked, isinstance(answers, NumberPrediction)
        titles = {} if self.is_number else {"test/auc": "test AUROC", "test/ap": "test average precision"}
        vars(self).update(name=base.name, headline_scores=titles | base.headline_scores)

    def asked_dataset(self) -> Dataset:
        """Return the asked examples alone. Their columns are the most important features."""
        whole, size, nodes, names = self.whole, self.size, self.source.nodes, self.whole.feature_names
        shown = [*self.answers.details.get("important_columns", ())][:SHOWN_COLUMNS] or names[:SHOWN_COLUMNS]
        x = torch.from_numpy(np.asarray(nodes.matrix)[:size, [names.index(name) for name in shown]]).contiguous()
        scalings = self.source.plan.features
        frame = pd.DataFrame({name: scalings[name].backward(own.numpy()) for name, own in zip(shown, x.T)})  # type: ignore[union-attr]
        attributes = Attributes(from_frame(frame, self.source.name), shown, kept=shown)
        asked = Nodes(nodes.ids[:size], attributes, names=None if nodes.names is None else nodes.names[:size])
        edges = EdgeTable(size, np.zeros(0, np.int64), np.zeros(0, np.int64))
        graph = replace(
            as_graph(edges, None),
            x=x,
            columns=[column._replace(name=name) for name, column in zip(shown, whole.graph.columns)],
            y=None if whole.graph.y is None else whole.graph.y[:size],
            num_classes=whole.graph.num_classes,
        )
        parts = {part: members[members < size] for part, members in whole.parts.items()}
        source = GraphTables(self.source.name, asked, edges, self.source.notes, self.source.columns)
        return replace(whole, source=source, graph=graph, feature_names=shown, parts=parts)

    def asked_prediction(self) -> Prediction:
        parts = {each.name: getattr(self.answers, each.name) for each in fields(self.answers)}
        cut: dict[str, Any] = {name: part[: self.size] for name, part in parts.items() if isinstance(part, Tensor)}
        own = {name: part[: self.size] for name, part in self.answers.columns.items()}
        return replace(self.answers, **cut, columns=own, attended={})

    def is_known(self, y: Tensor) -> Tensor:
        return self.base.is_known(y)

    def output(self, prediction: Prediction) -> Tensor:
        return self.base.output(prediction)

    # Scores

    def score_groups(self, dataset: Dataset, prediction: Prediction, final: bool) -> Scores:
        groups, y = self.base.score_groups(self.whole, self.answers, final), self.whole.graph.y
        if y is None or "test" not in groups:
            return groups
        tested, values = self.whole.parts["test"], self.output(self.answers)
        score = number_scores if self.is_number else class_scores
        groups["test"] |= self._calibration(values[tested], y[tested])
        for name, baseline in self._baselines(tested.numpy(), y.numpy()).items():
            own = score(torch.from_numpy(baseline), y[tested])
            groups["test"] |= {f"baseline_{name}_{key}": value for key, value in own.items()}
        return groups

    def _calibration(self, values: Tensor, y: Tensor) -> dict[str, float]:
        """For a number, the predicted total over the true one. For classes, the expected calibration error."""
        if self.is_number:
            return {"total_ratio": float(values.sum() / y.sum())} if y.sum() > 0 else {}
        chances, classes = (values[:, 1], 1) if values.shape[1] == 2 else values.max(1)
        gaps = (chances - (y == classes).float())[chances.argsort(stable=True)]
        return {"ece": float(sum(part.sum().abs() for part in gaps.tensor_split(CALIBRATION_BINS)) / len(y))}

    def _baselines(self, tested: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        """What "the same as last time" and a model of recency and frequency say of the tested examples."""
        past, learned, found = self.source.past, learned_nodes(self.whole).numpy(), {}
        last, count = pd.Series(past.last_time[tested]), self.whole.graph.num_classes
        usual = y[learned if len(learned) else tested]
        if self.is_number and last.notna().any():
            found["last"] = pd.to_numeric(last, errors="coerce").fillna(usual.mean()).to_numpy(float, copy=True)
        elif last.notna().any():
            classes = pd.Index(self.whole.class_names).get_indexer(last)[:, None]
            found["last"] = np.where(
                classes < 0, np.bincount(usual, minlength=count) / len(usual), classes == np.arange(count)
            )
        if past.activity.shape[1] and len(np.unique(y[learned])) > 1:
            activity = np.nan_to_num(past.activity, nan=-1)
            kind = HistGradientBoostingRegressor if self.is_number else HistGradientBoostingClassifier
            model = kind(max_iter=60, max_leaf_nodes=8, early_stopping=False, random_state=0).fit(
                activity[learned], y[learned]
            )
            if self.is_number:
                found["recency"] = model.predict(activity[tested])
            else:
                found["recency"] = np.zeros((len(tested), count))
                found["recency"][:, model.classes_] = model.predict_proba(activity[tested])
        return found

    # Files

    def columns(self, dataset: Dataset, prediction: Prediction) -> dict[str, Any]:
        columns = self.base.columns(dataset, prediction)
        if self.source.plan.forecast:  # The future has no given answers, and is in no part.
            columns = {name: cells for name, cells in columns.items() if name not in ("given", "split")}
        return {"date": self.source.written(self.source.examples.dates[: self.size])} | columns

    def files(self, dataset: Dataset, prediction: Prediction) -> dict[str, pd.DataFrame | dict[str, Any]]:
        files = importance_file(prediction) | {"periods.csv": self.periods}
        if len(tested := self.whole.parts.get("test", torch.zeros(0))) and self.source.plan.forecast:
            rows = tested.numpy()
            own = {"id": self.whole.ids[rows], "date": self.source.written(self.source.examples.dates[rows])}
            own |= {
                name: np.asarray(cells)[rows] for name, cells in self.base.columns(self.whole, self.answers).items()
            }
            files["backtest.csv"] = pd.DataFrame(own).drop(columns="split", errors="ignore")
        return files

    @cached_property
    def event(self) -> int:
        """The class whose chance is followed over time: the second of two, or else the commonest."""
        values = self.output(self.answers)
        return 0 if self.is_number else 1 if values.shape[1] == 2 else int(values.sum(0).argmax())

    @cached_property
    def periods(self) -> pd.DataFrame:
        """For each date and part: how many examples it has, and the mean of what was predicted and of what happened."""
        y, values = self.whole.graph.y, self.output(self.answers).numpy()
        known = np.zeros(len(values), bool) if y is None else self.is_known(y).numpy()
        actual = (
            np.nan if y is None else np.where(known, y.numpy() if self.is_number else y.numpy() == self.event, np.nan)
        )
        parts = np.where(known, split_column(self.whole), "forecast")
        rows = pd.DataFrame({"date": self.source.examples.dates, "split": parts, "actual": actual})
        rows["predicted"] = values if self.is_number else values[:, self.event]
        summary = rows[rows["split"] != ""].groupby(["date", "split"], as_index=False)
        table = summary.agg(examples=("predicted", "size"), predicted=("predicted", "mean"), actual=("actual", "mean"))
        return table.assign(date=self.source.written(table["date"].to_numpy()))

    def headline(self, table: pd.DataFrame) -> str:
        plan = self.source.plan
        if plan.forecast:
            return f"For each of {len(table):,} {plan.target} on {table['date'].iloc[0]}, {self.source.question}"
        return f"An answer for each of {len(table):,} examples of {plan.target}"
