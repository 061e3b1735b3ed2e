"""How far each column, and the neighbours, move a node's answer.

A reason is taken away by lending the node that part of a few other nodes, the donors, which are spread over the
answers. Its effect is the node's own score less the mean of its scores in those trials.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from nodelight.estimators.probe import Probe
from nodelight.tasks.prediction import Prediction

NUM_DONORS, NUM_SLOW_DONORS = 12, 4


def answer_codes(prediction: Prediction) -> np.ndarray | None:
    """Return a number for each node's cluster or class, or None if the answers are numbers."""
    if prediction.clusters is not None:
        return prediction.clusters.numpy()
    if (chances := prediction.probabilities) is None:
        return None
    return (chances[:, 0] > 0.5).long().numpy() if chances.shape[1] == 1 else chances.argmax(1).numpy()


def in_turn(nodes: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return the first node of each code, from the commonest code, then the second of each, and so on."""
    groups = pd.Series(codes[nodes]).groupby(codes[nodes])
    return nodes[np.lexsort((codes[nodes], -groups.transform("size").to_numpy(), groups.cumcount().to_numpy()))]


def choose_donors(prediction: Prediction, pool: np.ndarray, count: int) -> Tensor:
    """Return nodes of the pool from each class or cluster in turn, or at even steps through the numbers."""
    if (codes := answer_codes(prediction)) is not None:
        return torch.from_numpy(in_turn(np.random.default_rng(0).permutation(pool), codes)[:count])
    assert prediction.values is not None
    ascending = pool[np.argsort(prediction.values.numpy()[pool], kind="stable")]
    return torch.from_numpy(ascending[((np.arange(count) + 0.5) / count * len(pool)).astype(int)])


@dataclass
class Effects:
    """The effects on some nodes, ``[n]`` each: in log-odds of the node's answer, or in the number's own unit.

    Args:
        answers: Which of the probe's scores is each node's answer.
        are_rivals: Whether the scores go through a softmax.
    """

    probe: Probe
    nodes: Tensor
    donors: Tensor
    answers: Tensor
    are_rivals: bool

    def of_features(self, features: slice) -> Tensor:
        """Return the effect of the nodes' own values of these features."""
        return self._own - self._mean(self.probe.scores(*self._pairs, features))

    def of_neighbours(self) -> Tensor:
        """Return the effect of where the nodes are in the graph, by giving their columns to the donors."""
        parts = [column.features for column in self.probe.columns]
        everything = slice(
            min((part.start for part in parts), default=0), max((part.stop for part in parts), default=0)
        )
        nodes, donors = self._pairs
        return self._own - self._mean(self.probe.scores(donors, nodes, everything))

    @cached_property
    def _pairs(self) -> tuple[Tensor, Tensor]:
        return self.nodes.repeat_interleave(len(self.donors)), self.donors.repeat(len(self.nodes))

    @cached_property
    def _own(self) -> Tensor:
        return self._mean(self.probe.scores(self.nodes, self.nodes, slice(0, 0)))

    def _mean(self, scores: Tensor) -> Tensor:
        scores = scores.double().view(len(self.nodes), -1, scores.shape[1])
        chosen = self.answers[:, None, None].expand(-1, scores.shape[1], 1)
        own = scores.gather(2, chosen)[..., 0]
        if self.are_rivals and scores.shape[2] > 1:
            own = own - scores.scatter(2, chosen, -torch.inf).logsumexp(2)
        return own.mean(1)
