"""Network-only Bayes classifiers."""

from dataclasses import KW_ONLY
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from nodelight.linalg.tensors import sum_by
from nodelight.methods.relational.aggregator import TwoHopAggregator
from nodelight.methods.relational.base import NETKIT_SETTINGS, NeighbourSums, Relational
from nodelight.methods.relational.collective import KnownLabels
from nodelight.settings import Preset, Weight


class NBC(Relational):
    """Naive Bayes on the classes of a node's neighbours (after Chakrabarti et al., 1998). Weights act as counts.

    Args:
        netkit_table: Multiply P(own class | neighbour's class) over the neighbours, as NetKit does. That counts the
            prior again for each neighbour. The default is P(neighbour's class | own class).
        preset: ``paper`` has NetKit's table and inference. A setting that is given overrides either preset.

    Example:
        >>> graph = nl.Planted(100, 2, num_features=0, homophily=0.05, known_share=0.5)
        >>> nl.fit(nl.NBC(), graph).metrics["test/acc"] > 0.9
        True
    """

    _: KW_ONLY
    netkit_table: bool = False
    preset: Preset = "tuned"

    paper_settings: ClassVar = NETKIT_SETTINGS | {"netkit_table": True}

    def learn(self, sums: NeighbourSums, known: KnownLabels) -> Tensor:
        """Return the table, ``[C, C]``, with a row for each own class and a column for each neighbour's class."""
        counts = 1 + sum_by(known.classes, sums.first.clamp(min=0), len(known.prior))
        return F.normalize(counts, p=1, dim=0 if self.netkit_table else 1)

    def known_message(self, flags: Tensor) -> Tensor:
        return flags @ self.inputs.fitted.log().T

    def message(self, beliefs: Tensor) -> Tensor:
        # After dividing by the prior, a node whose belief is the prior sends zero. Otherwise all drift to one class.
        table = self.inputs.fitted if self.netkit_table else self.inputs.fitted / self.prior
        return (beliefs @ table.T).log_().nan_to_num_(neginf=0)

    def vote(self, sums: NeighbourSums) -> Tensor:
        return sums.first.add_(self.prior.log()).softmax(1)


class NBC2(NBC):
    """NBC on neighbours' neighbours, known and unknown ones apart (Dong et al., 2019). Our reading of its abstract.

    The abstract uses second-order neighbours alone, which is less accurate than NBC. By default both orders count.

    Args:
        first_order_weight: The weight of the log-likelihood of a node's neighbours.
        second_order_weight: That of their neighbours, who partly repeat the same evidence.
        preset: ``paper`` uses the second order alone, and never stops for drift. A setting that is given overrides
            either preset.

    Example:
        >>> graph = nl.Planted(100, 2, num_features=0, homophily=0.05, known_share=0.5)
        >>> nl.fit(nl.NBC2(), graph).metrics["test/acc"] > 0.9
        True
    """

    _: KW_ONLY
    first_order_weight: Weight = 1.0
    second_order_weight: Weight = 0.5

    reach = 2
    paper_settings: ClassVar = {
        "first_order_weight": 0.0,
        "second_order_weight": 1.0,
        "stop_drift": False,
        "calibrate": False,
    }

    def learn(self, sums: NeighbourSums, known: KnownLabels) -> Tensor:
        """Return a table for each order, ``[2C, C]``. A message then has C columns for each order."""
        return torch.cat([super().learn(sums, known), super().learn(sums._replace(first=sums.second), known)])

    def vote(self, sums: NeighbourSums) -> Tensor:
        num_classes = len(self.prior)
        logits = torch.add(self.prior.log(), sums.second[:, -num_classes:], alpha=self.second_order_weight)
        return logits.add_(sums.first[:, :num_classes], alpha=self.first_order_weight).softmax(1)

    def step_bytes(self, nodes: int, edges: int) -> float:
        return super().step_bytes(nodes, edges) + 24 * nodes * self.sizes.num_classes

    def informed(self, has_evidence: NeighbourSums) -> Tensor:
        return has_evidence.first | has_evidence.second if self.first_order_weight else has_evidence.second

    def _neighbour_sums(self, aggregator: TwoHopAggregator, messages: Tensor) -> NeighbourSums:
        """Only the last C columns are needed at the second order."""
        first, last = aggregator.first(messages), slice(-self.sizes.num_classes, None)
        return NeighbourSums(first, aggregator.second(first[:, last].contiguous(), messages[:, last]))
