"""Logistic regressions on the class mix around a node."""

from dataclasses import KW_ONLY
from typing import ClassVar

import torch
from torch import Tensor

from nodelight.methods.relational.base import NeighbourSums, mix
from nodelight.methods.relational.collective import KnownLabels
from nodelight.methods.relational.refitting import Refitting
from nodelight.nn.logistic import Logistic, fit_logistic
from nodelight.settings import Positive

MIN_SPREAD, REFIT_STEPS = 1e-3, 20


class NLB(Refitting):
    """A regression on the class mix of a node's neighbours (after Lu and Getoor, 2003).

    Args:
        inverse_penalty: Larger values regularise less (r).

    Example:
        >>> graph = nl.Planted(100, 2, num_features=0, homophily=0.05, known_share=0.5)
        >>> nl.fit(nl.NLB(), graph).metrics["test/acc"] > 0.9
        True
    """

    _: KW_ONLY
    inverse_penalty: Positive = 10.0

    def learn(self, sums: NeighbourSums, known: KnownLabels) -> list[Logistic | None]:
        return [self._regression(mix(order), known) for order in sums[: self.reach]]

    def vote(self, sums: NeighbourSums) -> Tensor:
        """The product of the models over the prior: the posterior, if their evidence is independent given the class."""
        log_prior = self.prior.log()
        total = log_prior.expand_as(sums.first)
        for model, order in zip(self.inputs.fitted, sums):
            if model is not None:
                shares = mix(order)
                total = torch.where(
                    shares.any(1, keepdim=True), model.logits(shares).sub_(log_prior).add_(total), total
                )
        # Two models that were fitted on no class in common leave only the prior.
        return self.or_prior(total.softmax(1).nan_to_num_()) if self.reach == 2 else total.softmax(1)

    def _regression(self, shares: Tensor, known: KnownLabels) -> Logistic | None:
        informed = shares.any(1)
        if len(known.classes[informed].unique()) < 2:
            return None
        shares, classes, num_classes = shares[informed], known.classes[informed], len(known.prior)
        if not self.refits:
            return fit_logistic(shares, classes, num_classes, self.inverse_penalty)
        # Mixes of many estimates lie close together, so they are scaled to unit spread before the penalty applies.
        middle = shares.mean(0)
        spread = (shares - middle).square().sum(1).mean().sqrt().clamp(min=MIN_SPREAD)
        weight, bias = fit_logistic((shares - middle) / spread, classes, num_classes, self.inverse_penalty, REFIT_STEPS)
        return Logistic(weight / spread, bias - middle @ weight / spread)


class NLB2(NLB):
    """Two regressions, on first- and on second-order neighbours (Dong et al., 2018). Our reading of its abstract.

    Example:
        >>> graph = nl.Planted(100, 2, num_features=0, homophily=0.05, known_share=0.5)
        >>> nl.fit(nl.NLB2(), graph).metrics["test/acc"] > 0.9
        True
    """

    reach = 2
    paper_settings: ClassVar = {"refit": False, "stop_drift": False, "calibrate": False}

    def informed(self, has_evidence: NeighbourSums) -> Tensor:
        return has_evidence.first | has_evidence.second
