"""Detecting, from the known nodes, that collective inference is giving one class far too many nodes."""

from typing import NamedTuple, Self

from torch import Tensor

from nodelight.linalg.tensors import sum_by


class Agreement(NamedTuple):
    """How well the votes of some known nodes match their labels.

    Args:
        accuracy: The share that are right.
        imbalance: The share that must be wrong because a class wins more votes than it has nodes.
        num_nodes: The number of known nodes that were scored.
    """

    accuracy: Tensor
    imbalance: Tensor
    num_nodes: int

    @classmethod
    def of(cls, votes: Tensor, classes: Tensor) -> Self:
        """Compare class probabilities, ``[N, C]``, with the true classes."""
        chosen, ones, size = votes.argmax(1), votes.new_ones(len(votes)), votes.shape[1]
        surplus = (sum_by(chosen, ones, size) - sum_by(classes, ones, size)).clamp(min=0)
        return cls((chosen == classes).float().mean(), surplus.sum() / len(votes), len(votes))

    def has_drifted(self, best_accuracy: float, best_imbalance: float) -> bool:
        """Return whether both figures are worse than the best sweep's, by two standard errors at least.

        Accuracy alone is not enough. In early sweeps a known node's label feeds back through its neighbours, which
        inflates the accuracy. When it falls for that reason, the classes keep their shares.
        """
        noise = self.num_nodes**-0.5
        return float(self.accuracy) < best_accuracy - noise and float(self.imbalance) > best_imbalance + noise
