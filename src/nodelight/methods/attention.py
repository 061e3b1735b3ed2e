"""What the methods that attend over edges share: the attention on every edge, as part of their answer."""

from abc import abstractmethod

import torch

from nodelight.graph.sampling import SampledBlocks
from nodelight.linalg.csr import Csr
from nodelight.methods.base import Inputs, Method, State
from nodelight.nn.stack import Stack
from nodelight.tasks.attention import strongest_neighbours
from nodelight.tasks.prediction import Prediction, least_certain

MAX_ROWS = 2_000_000
"""A run writes the attention if it has at most this many edges over all layers. More would take longer than the fit."""


class Attentive(Method[Inputs, State]):
    """A method whose layers each have ``attention_weights``."""

    @abstractmethod
    def attention_input(self) -> tuple[Stack, SampledBlocks]:
        """Return the layers that give the answer, and what they read of the whole graph."""

    @torch.no_grad()
    def attention(self) -> list[list[Csr]]:
        """Return, for each layer and each head, the weight that each row's node gives to each column's."""
        self.prepare_inputs()
        layers, field = self.attention_input()
        with self.evaluating():
            return layers.attention(field.x, field.layers[0], self.batch_size)

    def finish(self, prediction: Prediction, quiet: bool) -> Prediction:
        prediction = super().finish(prediction, quiet)
        if quiet:
            return prediction
        if sum(len(graph.col) for layer in self.attention_input()[1].layers for graph in layer) > MAX_ROWS:
            self.note("The graph is too large for attention.csv. In Python, result.attention() still gives that table.")
            return prediction
        prediction.attention = self.attention()
        if prediction.confidence is not None:
            nodes = least_certain(prediction.confidence)
            top = strongest_neighbours(prediction.attention)[nodes]
            for node, neighbour, weight in zip(nodes[top.row].tolist(), top.col.tolist(), top.values.tolist()):
                prediction.attended.setdefault(node, []).append((neighbour, weight))
        return prediction
