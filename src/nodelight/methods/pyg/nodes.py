"""NodeClassifier and NodeRegressor, which train a PyG network on the known answers of nodes."""

from abc import abstractmethod
from dataclasses import KW_ONLY, replace
from typing import Any, ClassVar, NamedTuple

import torch.nn.functional as F
from torch import Tensor

from nodelight.graph.attributed import Graph
from nodelight.graph.messages import MessageGraph
from nodelight.graph.sizes import Sizes
from nodelight.methods.base import Losses
from nodelight.methods.classification import Classification, cross_entropy
from nodelight.methods.pyg.base import NetworkMethod
from nodelight.methods.regression import Regression
from nodelight.tasks.prediction import Prediction


class Inputs(NamedTuple):
    """The graph as the network reads it, the kind of node that is answered for, and the answers to learn from."""

    messages: MessageGraph
    kind: str
    y: Tensor | None
    train: Tensor | None


class NodeMethod(NetworkMethod[Inputs]):
    """Minimises ``loss`` between the network's rows and the training nodes' answers.

    Args:
        all_labels: If nodelight made the split, fit again from every known answer, for the nodes that have none.
    """

    _: KW_ONLY
    all_labels: bool = True

    train_only_settings: ClassVar = {"all_labels": False}

    @abstractmethod
    def loss(self, out: Tensor, y: Tensor) -> Tensor:
        """Return the mean loss of the network's rows against those nodes' answers."""

    @abstractmethod
    def prediction_from(self, out: Tensor) -> Prediction:
        """Return the answers that the network's rows stand for."""

    def prepare(self, graph: Graph) -> Inputs:
        return Inputs(self.messages_of(graph), graph.kind, graph.y, graph.train)

    def cut(self, nodes: Tensor | None) -> tuple[MessageGraph, Tensor | slice, Tensor]:
        messages, kind, y, train = self.inputs
        assert y is not None and train is not None
        if nodes is None:
            return messages, train, y[train]
        return self.sample(messages, {kind: nodes}), slice(len(nodes)), y[nodes]

    def losses(self, nodes: Tensor | None) -> Losses:
        messages, rows, y = self.batch(nodes)
        return {"loss": self.loss(self.net(messages)[self.inputs.kind][rows].float(), y)}

    def infer(self) -> Prediction:
        return self.prediction_from(self.outputs(self.inputs.messages, self.inputs.kind))

    def forward(self, graph: Any = None, edge_index: Tensor | None = None, **edges: Tensor) -> Tensor:
        if edge_index is None or self.schema is None or self.sizes.kinds or not self.sizes.has_attributes:
            return super().forward(graph, edge_index, **edges)
        with self.evaluating():
            (out,) = self.net(self.given_tensors(graph, edge_index, edges)).values()
        return self.task.output(self.prediction_from(out.float()))


class NodeClassifier(NodeMethod, Classification[Inputs]):
    """Trains your PyG network, or one of PyG's own, to predict the nodes' classes.

    The network is built with ``in_channels`` and ``out_channels``, and called with ``(x, edge_index)``. It returns a
    logit for each class. The epoch with the best validation accuracy answers.

    Example:
        >>> method = nl.NodeClassifier("GraphSAGE", {"hidden_channels": 16})
        >>> nl.fit(method, nl.Planted(60, 3, signal=3), max_epochs=30).metrics["test/acc"]
        1.0
    """

    def build(self, sizes: Sizes) -> None:
        self.build_network(sizes, sizes.num_classes)

    def loss(self, out: Tensor, y: Tensor) -> Tensor:
        """Return the cross-entropy. Override it for another loss."""
        return cross_entropy(out, y)

    def prediction_from(self, out: Tensor) -> Prediction:
        return Prediction(probabilities=out.sigmoid() if self.sizes.multilabel else out.softmax(1), embedding=out)

    def validation_logits(self, nodes: Tensor) -> Tensor:
        return self.outputs(self.inputs.messages, self.inputs.kind, nodes)


class NodeRegressor(NodeMethod, Regression[Inputs]):
    """Trains your PyG network, or one of PyG's own, to predict a number for each node, with a 90% interval.

    The network is built and called as for ``NodeClassifier``, with one output. It learns the numbers less their mean
    and over their deviation. The epoch with the least validation error answers.

    Example:
        >>> nl.fit(nl.NodeRegressor(), nl.Planted(200, 3, signal=3), max_epochs=50).metrics["test/r2"] > 0.9
        True
    """

    network: str | type = "GraphSAGE"

    def build(self, sizes: Sizes) -> None:
        self.build_network(sizes, 1)

    def prepare(self, graph: Graph) -> Inputs:
        if "mean" not in self.state:
            assert graph.y is not None
            known = graph.y[graph.train]
            self.state |= {"mean": float(known.mean()), "deviation": float(known.std(correction=0)) or 1.0}
        scaled = None if graph.y is None else ((graph.y - self.state["mean"]) / self.state["deviation"]).float()
        return super().prepare(replace(graph, y=scaled))

    def loss(self, out: Tensor, y: Tensor) -> Tensor:
        """Return the mean squared error of the scaled numbers. Override it for another loss."""
        return F.mse_loss(out[:, 0], y)

    def prediction_from(self, out: Tensor) -> Prediction:
        return Prediction(values=out[:, 0].double() * self.state["deviation"] + self.state["mean"])

    def validation_values(self, nodes: Tensor) -> Tensor:
        return self.task.output(self.prediction_from(self.outputs(self.inputs.messages, self.inputs.kind, nodes)))
