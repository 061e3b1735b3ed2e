"""What the relational classifiers and LinBP share: the known labels, and inference with all of them."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY
from typing import Any, ClassVar, Literal, NamedTuple, TypedDict

import torch
from torch import Tensor

from nodelight.graph.attributed import Graph
from nodelight.graph.sizes import Sizes
from nodelight.linalg.randomness import sample_rows
from nodelight.methods.base import Losses
from nodelight.methods.classification import ClassificationMixin
from nodelight.methods.solver import SolverMethod
from nodelight.methods.tags import Tags
from nodelight.tasks.prediction import Prediction

EXAMPLES, EXAMPLES_PER_CLASS = 10_000, 100
"""Each sweep scores and refits on a sample of the known nodes, of the larger of these two sizes."""
TRUST_STEPS = 200


class RelationalState(TypedDict, total=False):
    """What a relational classifier saves: the known labels, and the progress of inference."""

    known_nodes: Tensor
    known_classes: Tensor
    beliefs: Tensor
    """``[N, C]``. LinBP's are centred on zero."""
    draws: Tensor
    """How often Gibbs sampling has drawn each class, ``[N, C]``."""
    best_sweep: int
    """The sweep in which the known nodes' votes were right most often."""
    best_accuracy: float
    best_imbalance: float
    best_beliefs: Tensor
    example_sums: Tensor
    """The neighbour sums of a sample of the known nodes, without the feedback of their own labels."""
    stopped: Literal["converged", "drifted"]
    all_labels: "RelationalState"
    """The state of a second inference, which also knows the validation and test labels."""


class KnownLabels(NamedTuple):
    """The training labels.

    Args:
        flags: One-hot on the known nodes and zero elsewhere, ``[N, C]``.
        prior: Each class's share, with one added to each count.
    """

    nodes: Tensor
    classes: Tensor
    flags: Tensor
    prior: Tensor

    @classmethod
    def of(cls, graph: Graph, state: RelationalState, sizes: Sizes) -> "KnownLabels":
        """Take the labels from the graph the first time, and from ``state`` after that, so a checkpoint has them."""
        if "known_nodes" not in state:
            assert graph.y is not None and graph.train is not None
            state["known_nodes"], state["known_classes"] = graph.train, graph.y[graph.train]
        nodes, classes = state["known_nodes"], state["known_classes"]
        flags = torch.zeros(sizes.num_nodes, sizes.num_classes, dtype=torch.float64, device=nodes.device)
        flags[nodes, classes] = 1
        return cls(nodes, classes, flags, (flags.sum(0) + 1) / (len(nodes) + sizes.num_classes))

    def sample(self, seed: int) -> "KnownLabels":
        """Return a copy whose ``nodes`` and ``classes`` are a sample, if there are very many."""
        size = max(EXAMPLES, EXAMPLES_PER_CLASS * len(self.prior))
        kept = sample_rows(len(self.nodes), size, seed, self.nodes.device)
        return self._replace(nodes=self.nodes[kept], classes=self.classes[kept])


class Collective(ClassificationMixin[Any, RelationalState], SolverMethod[Any, RelationalState]):
    """Spreads the training labels over the graph, one sweep an epoch.

    A subclass's inputs are a named tuple with the field ``all_labels``, which holds the second inference's inputs.

    Args:
        all_labels: Where nodelight made the split, also run a second inference from every label. It answers only for
            the nodes that have none, so the validation and test scores stay those of the first.
        calibrate: Flatten the probabilities as far as the validation labels call for. No predicted class changes.
    """

    _: KW_ONLY
    all_labels: bool = True
    calibrate: bool = True

    tags = Tags(needs_features=False)
    train_only_settings: ClassVar = {"all_labels": False}

    @abstractmethod
    def _start(self, graph: Graph) -> Any:
        """Return the inputs of the inference in ``state``."""

    @abstractmethod
    def _step(self) -> Losses:
        """Do one sweep of the inference in ``state``."""

    @abstractmethod
    def _probabilities(self) -> Tensor:
        """Return the answer of the inference in ``state``, ``[N, C]``."""

    @property
    def is_done(self) -> bool:
        return "stopped" in self.state and "stopped" in self.state.get("all_labels", self.state)

    def prepare(self, graph: Graph) -> Any:
        if self.all_labels and "known_nodes" not in self.state and graph.y_all is not None:
            nodes = (graph.y_all >= 0).nonzero()[:, 0]
            self.state["all_labels"] = {"known_nodes": nodes, "known_classes": graph.y_all[nodes]}
        self.attached.inputs = self._start(graph)
        if "all_labels" in self.state:
            with self._second_inference():
                self.attached.inputs = self._start(graph)
        return self.inputs

    def sweep(self) -> Losses:
        terms = {} if "stopped" in self.state else self._step()
        if "all_labels" in self.state and "stopped" not in self.state["all_labels"]:
            with self._second_inference():
                terms = self._step() | terms
        return terms

    def infer(self) -> Prediction:
        probabilities, graph = self._probabilities(), self.attached.graph
        trust = 1.0
        if self.calibrate and graph.y is not None and graph.val is not None and len(graph.val):
            trust = earned_trust(probabilities[graph.val.to(probabilities.device)].cpu(), graph.y[graph.val].cpu())
        if "all_labels" in self.state:
            labelled = self.state["all_labels"]["known_nodes"]
            with self._second_inference():
                probabilities = self._probabilities().index_copy(0, labelled, probabilities[labelled])
        if trust < 1:
            known = self.state["known_nodes"]
            flattened = trust * probabilities + (1 - trust) / probabilities.shape[1]
            probabilities = flattened.index_copy(0, known, probabilities[known])
        return Prediction(probabilities=probabilities)

    @contextmanager
    def _second_inference(self) -> Iterator[None]:
        """Within the block, ``state`` and ``inputs`` are those of the inference from every label."""
        state, inputs = self.state, self.inputs
        self.state, self.attached.inputs = state["all_labels"].copy(), inputs.all_labels
        try:
            yield
        finally:
            state["all_labels"] = self.state
            self.state, self.attached.inputs = state, inputs._replace(all_labels=self.attached.inputs)


def earned_trust(probabilities: Tensor, y: Tensor) -> float:
    """Return the weight of these probabilities in a mixture with even odds: its posterior mean, from a flat prior."""
    weights = (torch.arange(TRUST_STEPS, dtype=torch.float64, device=y.device) + 0.5) / TRUST_STEPS
    chances = probabilities.gather(1, y[:, None])[:EXAMPLES]
    likelihood = (weights * chances + (1 - weights) / probabilities.shape[1]).log().sum(0)
    return float(likelihood.softmax(0) @ weights)
