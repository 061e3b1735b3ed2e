"""What is predicted: one class a node, several labels a node, or a number.

Every member gives ``[N, C]`` scores, which are logits for the first two and the number itself for the last.
"""

from abc import ABC, abstractmethod

import torch
import torch.nn.functional as F
from torch import Tensor


class Objective(ABC):
    """Relates scores to targets. In each, the gradient of ``losses`` is ``expected(scores) - targets``."""

    @abstractmethod
    def expected(self, scores: Tensor) -> Tensor:
        """Return the targets that these scores predict."""

    @abstractmethod
    def scores(self, expected: Tensor) -> Tensor:
        """Return the scores that predict these targets."""

    @abstractmethod
    def losses(self, scores: Tensor, targets: Tensor) -> Tensor:
        """Return each node's negative log-likelihood, ``[N]``."""

    def centred(self, scores: Tensor) -> Tensor:
        """Return the scores without any shift that makes no difference to what they predict."""
        return scores

    def prior(self, targets: Tensor) -> Tensor:
        """Return the mean target, ``[C]``. Half a label is added to each class, so that none is impossible."""
        return (targets.sum(0) + 0.5) / (len(targets) + 1)


class OneClass(Objective):
    """Targets are one-hot rows, and scores go through a softmax."""

    def expected(self, scores: Tensor) -> Tensor:
        return scores.softmax(-1)

    def scores(self, expected: Tensor) -> Tensor:
        return expected.clamp(min=1e-8).log()

    def losses(self, scores: Tensor, targets: Tensor) -> Tensor:
        return -(scores.log_softmax(-1) * targets).sum(-1)

    def centred(self, scores: Tensor) -> Tensor:
        return scores - scores.mean(-1, keepdim=True)


class SeveralLabels(Objective):
    """Targets are rows of flags, and each score goes through a sigmoid."""

    def expected(self, scores: Tensor) -> Tensor:
        return scores.sigmoid()

    def scores(self, expected: Tensor) -> Tensor:
        return torch.logit(expected, eps=1e-6)

    def losses(self, scores: Tensor, targets: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(scores, targets, reduction="none").sum(-1)


class Number(Objective):
    """Targets are one standardised column, and the error is squared."""

    def expected(self, scores: Tensor) -> Tensor:
        return scores

    def scores(self, expected: Tensor) -> Tensor:
        return expected

    def losses(self, scores: Tensor, targets: Tensor) -> Tensor:
        return (scores - targets).square().sum(-1) / 2

    def prior(self, targets: Tensor) -> Tensor:
        return targets.mean(0)
