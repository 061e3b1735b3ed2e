"""The base of every classifier."""

import torch
import torch.nn.functional as F
from torch import Tensor

from nodelight.errors import InputError
from nodelight.graph.attributed import Graph
from nodelight.methods.base import Inputs, Losses, Method, State
from nodelight.methods.validated import Validated
from nodelight.tasks.classification import ClassificationTask
from nodelight.tasks.prediction import Prediction


class ClassificationMixin(Method[Inputs, State]):
    """What every classifier shares. It learns from the training labels, and gives each node's class probabilities."""

    task = ClassificationTask()

    def check(self, graph: Graph) -> None:
        name = type(self).__name__
        if graph.y is None or graph.train is None:
            raise InputError(f"{name} needs known labels, but the graph has none. Name their column with --data.label.")
        if not len(graph.train):
            raise InputError(f"{name} needs known labels, but no node of the training split has one.")
        if graph.y.dim() == 2 and not self.tags.handles_multilabel:
            raise InputError(
                f"{name} takes one class a node, but this graph has several labels a node. Use AutoClassify or GAT."
            )
        if graph.y.dim() == 1 and len(graph.y[graph.train].unique()) < 2:
            raise InputError(f"{name} needs at least two classes, but all training labels are of a single class.")

    def confidence(self, probabilities: Tensor) -> Tensor:
        return (
            torch.maximum(probabilities, 1 - probabilities).mean(1) if self.sizes.multilabel else probabilities.amax(1)
        )

    def finish(self, prediction: Prediction, quiet: bool) -> Prediction:
        prediction = super().finish(prediction, quiet)
        assert prediction.probabilities is not None
        prediction.confidence = self.confidence(prediction.probabilities)
        return prediction


class Classification(ClassificationMixin[Inputs, State], Validated[Inputs, State]):
    """The class to subclass for a classifier. Fill in ``build``, ``losses`` and ``infer``.

    Each epoch it logs ``val/acc`` and ``val/loss``. It stops early, and keeps its best weights.

    Example:
        >>> class Linear(nl.Classification):
        ...     lr: float = 0.1
        ...
        ...     def build(self, sizes):
        ...         self.layer = torch.nn.Linear(sizes.num_features, sizes.num_classes)
        ...
        ...     def losses(self, nodes):
        ...         data = self.inputs.to_pyg()
        ...         x, y = data.x[data.train_mask], data.y[data.train_mask]
        ...         return {"cross_entropy": torch.nn.functional.cross_entropy(self.layer(x), y)}
        ...
        ...     def infer(self):
        ...         return nl.Prediction(probabilities=self.layer(self.inputs.to_pyg().x).softmax(1))
        >>> nl.fit(Linear(), nl.Planted(60, 3, signal=3), max_epochs=10).metrics["test/acc"]
        1.0
    """

    monitor = "val/acc"

    def validation_logits(self, nodes: Tensor) -> Tensor:
        """Return the logits of the validation nodes. Override it if that takes less than predicting every node."""
        probabilities = self.task.output(self.infer())[nodes]
        return probabilities.logit(1e-7) if self.sizes.multilabel else probabilities.clamp(min=1e-30).log()

    def validation_scores(self) -> Losses:
        graph = self.attached.graph
        if graph.y is None or graph.val is None or not len(graph.val):
            return {}
        logits = self.validation_logits(graph.val.to(self.data_device)).float()
        y = graph.y[graph.val].to(logits.device)
        right = (logits > 0 if self.sizes.multilabel else logits.argmax(1)) == y
        return {"acc": right.float().mean(), "loss": cross_entropy(logits, y)}


def cross_entropy(logits: Tensor, y: Tensor, reduction: str = "mean") -> Tensor:
    """Return the cross-entropy of logits against class indices, or against rows of flags."""
    loss = F.cross_entropy if y.dim() == 1 else F.binary_cross_entropy_with_logits
    return loss(logits, y, reduction=reduction)


def as_flags(y: Tensor, num_classes: int) -> Tensor:
    """Return class indices as one-hot rows, and rows of flags as they are."""
    return (F.one_hot(y, num_classes) if y.dim() == 1 else y).float()
