"""The base of a trained embedding."""

from abc import abstractmethod

from torch import Tensor

from nodelight.methods.base import Inputs, State
from nodelight.methods.gradient import GradientMethod
from nodelight.tasks.prediction import Prediction


class NodeEmbedding(GradientMethod[Inputs, State]):
    """The class to subclass for any embedding. Fill in ``embed``, and ``build`` and ``losses`` if it trains.

    It sees no labels. Any that the graph has score the embedding, through a linear probe.

    Example:
        >>> class Smoothed(nl.NodeEmbedding):
        ...     def embed(self):
        ...         return self.inputs.adj.row_normalized() @ self.inputs.to_pyg().x
        >>> nl.fit(Smoothed(), nl.Planted(60, 3, num_features=8)).embeddings.shape
        (60, 8)
    """

    @abstractmethod
    def embed(self) -> Tensor:
        """Return every node's embedding, ``[N, D]``."""

    def infer(self) -> Prediction:
        return Prediction(embedding=self.embed())
