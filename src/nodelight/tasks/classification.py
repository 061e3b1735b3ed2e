"""The classification task: the missing labels."""

from functools import reduce
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import average_precision_score, roc_auc_score
from torch import Tensor

from nodelight.errors import InputError
from nodelight.graph.attributed import Graph
from nodelight.tasks.base import Scores
from nodelight.tasks.class_metrics import as_flags, class_scores
from nodelight.tasks.dataset import Dataset
from nodelight.tasks.prediction import Prediction
from nodelight.tasks.supervised import (
    SupervisedPrediction,
    SupervisedTask,
    importance_file,
    learned_nodes,
    split_column,
)

MAX_PROBABILITY_COLUMNS = 200
SUSPECT_ODDS = 4
"""A given label looks wrong if another is this many times as likely, also once each is divided by its frequency."""
MIN_NODES_TO_JUDGE = 5
"""A class with fewer known nodes is too little known for any of them to look wrong."""
MIN_RECALL = 0.5
"""A model that misses most of a class says nothing by missing one more of it."""


class ClassificationTask(SupervisedTask):
    """The method sees the training and validation labels, and is scored on the test labels that it never saw."""

    name = "classification"
    headline_scores: ClassVar = {
        "test/acc": "test accuracy",
        "test/f1": "test macro-F1",
        "test/ap": "test average precision",
        "val/acc": "validation accuracy",
        "link/auc": "link prediction AUC",
    }

    def visible(self, dataset: Dataset, validates: bool) -> Graph:
        is_one_class = len(dataset.class_names) == 1 and not dataset.multilabel and not dataset.is_new
        if is_one_class and not len(self.unknown(dataset)):
            raise InputError("All labels are of a single class. To rank other nodes by likeness, leave theirs blank.")
        return super().visible(dataset, validates)

    def score_groups(self, dataset: Dataset, prediction: Prediction, final: bool) -> Scores:
        probabilities, y, groups = self.output(prediction), dataset.graph.y, {}
        if y is None:
            return {}
        if is_ranking(dataset, prediction):
            return self._ranking_scores(dataset, prediction)
        baselines = _baselines(dataset, prediction, y) if final else {}
        for part in ("val", "test"):
            if len(nodes := dataset.parts[part]):
                scores = groups[part] = class_scores(probabilities[nodes], y[nodes])
                for name, baseline in baselines.items():
                    own = class_scores(baseline[nodes], y[nodes])
                    scores |= {f"baseline_{name}_{key}": score for key, score in own.items()}
        return groups

    def _ranking_scores(self, dataset: Dataset, prediction: Prediction) -> Scores:
        """How well the hidden members rank among the nodes with no label. Some of those are members, so it errs low."""
        ranking = getattr(prediction, "test_ranking", None)
        ranking = self.output(prediction)[:, 0] if ranking is None else ranking
        y, hidden = dataset.graph.y, dataset.parts["test"]
        assert y is not None
        nodes = torch.cat([hidden, self.unknown(dataset)])
        scores, is_member = ranking[nodes].numpy(), (y[nodes] == 0).numpy()
        if is_member.all() or not is_member.any():
            return {}
        found = {"ap": average_precision_score(is_member, scores), "auc": roc_auc_score(is_member, scores)}
        found |= {"baseline_random_ap": is_member.mean(), "baseline_random_auc": 0.5}
        return {"test": {name: float(score) for name, score in found.items()}}

    def columns(self, dataset: Dataset, prediction: Prediction) -> dict[str, Any]:
        assert prediction.confidence is not None
        chances = self.output(prediction).numpy()
        names = np.array(dataset.class_names[: chances.shape[1]], dtype=object)
        several = dataset.multilabel or is_ranking(dataset, prediction)
        labels = [";".join(names[row]) for row in chances > 0.5] if several else names[chances.argmax(1)]
        columns = {"label": labels, "given": _given(dataset), "confidence": prediction.confidence.numpy()}
        if not dataset.is_new:
            columns["split"] = split_column(dataset)
        if len(names) <= MAX_PROBABILITY_COLUMNS:
            columns |= {f"p_{name}": column for name, column in zip(names, chances.T)}
        return columns

    def files(self, dataset: Dataset, prediction: Prediction) -> dict[str, pd.DataFrame | dict[str, Any]]:
        files = importance_file(prediction)
        if isinstance(prediction, SupervisedPrediction) and prediction.out_of_fold and dataset.graph.y is not None:
            table = self.table(dataset, prediction)
            nodes, chances = suspect_labels(self.output(prediction), dataset.graph.y, learned_nodes(dataset))
            rows = table.loc[:, :"split"].iloc[nodes]
            files["suspects.csv"] = rows.assign(given_probability=chances)
        return files

    def headline(self, table: pd.DataFrame) -> str:
        if len(chances := table.filter(regex="^p_").columns) == 1:
            return f"A likeness to {chances[0][2:]} for each of {table['confidence'].count():,} nodes"
        return f"A label for each of {table['confidence'].count():,} nodes"

    def output(self, prediction: Prediction) -> Tensor:
        assert prediction.probabilities is not None
        return prediction.probabilities


def is_ranking(dataset: Dataset, prediction: Prediction) -> bool:
    """Return whether only one class was known, so that the nodes are ranked by their likeness to it."""
    return not dataset.multilabel and prediction.probabilities is not None and prediction.probabilities.shape[1] == 1


def suspect_labels(probabilities: Tensor, y: Tensor, learned: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Return the nodes whose given label looks wrong, most doubtful first, and the probability of that label.

    Args:
        probabilities: ``[N, C]``, each row made without that node's own label.
        y: Every given label. With several a node, the least likely flag counts.
        learned: The nodes that the method learned from.
    """
    chances, flags = probabilities.numpy(), as_flags(y.numpy(), probabilities.shape[1])
    if y.dim() == 1:
        given = _doubted(chances, flags, learned.numpy())
    else:
        sides = (
            (np.stack([1 - chance, chance], 1), np.stack([own == 0, own > 0], 1))
            for chance, own in zip(chances.T, y.numpy().T)
        )
        given = reduce(np.minimum, (_doubted(*side, learned.numpy()) for side in sides))
    nodes = np.flatnonzero(given < 1)
    nodes = nodes[np.argsort(given[nodes], kind="stable")]
    return nodes, given[nodes]


def _doubted(chances: np.ndarray, flags: np.ndarray, learned: np.ndarray) -> np.ndarray:
    """Return the probability of each node's given class if that looks wrong, and otherwise 1."""
    own, rival = flags.argmax(1), chances.argmax(1)
    given, best = (np.take_along_axis(chances, column[:, None], 1)[:, 0] for column in (own, rival))
    counts, is_right = flags[learned].sum(0), own[learned] == rival[learned]
    found = np.bincount(own[learned], is_right, len(counts))
    is_judged = (counts >= MIN_NODES_TO_JUDGE) & (found >= MIN_RECALL * counts)
    has_skill = np.log(given[learned] * len(learned) / counts[own[learned]] + 1e-3).sum() > 0
    is_unlikely = (best > SUSPECT_ODDS * given) & (best * counts[own] > SUSPECT_ODDS * given * counts[rival])
    return np.where(flags.any(1) & is_judged[own] & is_unlikely & has_skill, given, 1)


def _baselines(dataset: Dataset, prediction: Prediction, y: Tensor) -> dict[str, Tensor]:
    """Return the probabilities of always guessing the commonest class, and of a model of the columns alone."""
    if dataset.is_new:
        return {}
    shares = as_flags(y[learned_nodes(dataset)].numpy(), dataset.graph.num_classes).mean(0)
    baselines = {"majority": torch.from_numpy(shares).expand(len(y), -1)}
    if isinstance(prediction, SupervisedPrediction) and prediction.columns_alone is not None:
        baselines["columns"] = prediction.columns_alone
    return baselines


def _given(dataset: Dataset) -> np.ndarray:
    """Return the user's own label of each node, or "" if it has none."""
    y, names = dataset.graph.y, np.array([*dataset.class_names, ""], dtype=object)
    if y is None:
        return np.full(len(dataset.ids), "", dtype=object)
    return names[y.numpy()] if y.dim() == 1 else np.array([";".join(names[:-1][row]) for row in y.numpy() > 0], object)
