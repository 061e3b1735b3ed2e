"""Scores of class probabilities against labels."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import metrics as sk
from torch import Tensor
from torchmetrics import Metric

from nodelight.tasks.metrics import NodeMetric, compute_scores


def decide(probabilities: Any, target: Any) -> Any:
    """Class probabilities as decisions, in the form of ``target``: one index a node, or a row of flags."""
    return probabilities.argmax(1) if target.ndim == 1 else probabilities > 0.5


class Accuracy(NodeMetric):
    """From class probabilities, ``[N, C]``. With several labels a node, the share of flags that are right."""

    def score(self, target: np.ndarray, preds: np.ndarray) -> float:
        return (decide(preds, target) == target).mean()


class F1(NodeMetric):
    """From class probabilities, ``[N, C]``."""

    def __init__(self, average: str = "macro", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.average = average

    def score(self, target: np.ndarray, preds: np.ndarray) -> float:
        return sk.f1_score(target, decide(preds, target), average=self.average, zero_division=0)


class RankingMetric(NodeMetric):
    """The mean of a one-against-the-rest score over the classes that have both kinds of node; NaN if none does."""

    def score(self, target: np.ndarray, preds: np.ndarray) -> float:
        flags = as_flags(target, preds.shape[1])
        columns, by_class = self.columns(flags, target), np.ascontiguousarray(preds.T)
        scores = [self.score_class(np.sort(by_class[c, flags[:, c]]), np.sort(by_class[c])) for c in columns]
        return float(np.mean(scores)) if scores else np.nan

    def columns(self, flags: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Return the classes that count."""
        return np.flatnonzero(flags.any(0) & ~flags.all(0))

    def score_class(self, members: np.ndarray, everyone: np.ndarray) -> float:
        """Score one class, given its probability for its members and for all nodes, both ascending.

        scikit-learn's functions give the same, but take milliseconds a call, which matters with many classes.
        """
        raise NotImplementedError


class RocAuc(RankingMetric):
    """The area under the ROC curve."""

    def score_class(self, members: np.ndarray, everyone: np.ndarray) -> float:
        below = (everyone.searchsorted(members, "left") + everyone.searchsorted(members, "right")) / 2
        return (below.mean() - len(members) / 2) / (len(everyone) - len(members))


class AveragePrecision(RankingMetric):
    """Average precision. Of two classes, only the rarer counts, or the second if they are equally common."""

    def columns(self, flags: np.ndarray, target: np.ndarray) -> np.ndarray:
        mixed = super().columns(flags, target)
        if target.ndim == 1 and flags.shape[1] == len(mixed) == 2:
            return mixed[:1] if flags[:, 0].sum() < flags[:, 1].sum() else mixed[1:]
        return mixed

    def score_class(self, members: np.ndarray, everyone: np.ndarray) -> float:
        found, listed = (len(each) - each.searchsorted(members) for each in (members, everyone))
        return (found / listed).mean()


def as_flags(target: np.ndarray, num_classes: int) -> np.ndarray:
    """Return whether each node has each label, ``[N, C]``."""
    return target[:, None] == np.arange(num_classes) if target.ndim == 1 else target > 0


def class_scores(probabilities: Tensor, y: Tensor) -> dict[str, float]:
    """Return every score of ``[N, C]`` probabilities against class indices or rows of flags."""
    kinds: dict[str, Callable[..., Metric]] = {"acc": Accuracy, "f1": F1, "auc": RocAuc, "ap": AveragePrecision}
    if y.dim() == 2:
        kinds["micro_f1"] = lambda **kwargs: F1("micro", **kwargs)
    return compute_scores(kinds, probabilities, y)
