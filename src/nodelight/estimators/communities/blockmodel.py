"""A block model of edges and attributes together, which refines a few clusters."""

from typing import NamedTuple

import torch.nn.functional as F
from torch import Tensor

from nodelight.graph.partition import modularity
from nodelight.linalg.csr import Csr

TEMPER = 0.3
"""Words and edges are not independent, as the model has it, so each counts for less than a whole observation."""
SETTLED, MIN_SPREAD = 0.005, 0.1
PRIOR_LOG_ODDS, SWEEPS = 5.0, 30
MAX_MEMBERSHIPS = 2**25
"""The model holds a number for each node and cluster, and is not used past this many."""


def prior_log_odds(adj: Csr, clusters: Tensor) -> float:
    """Return the evidence that a node needs to leave these clusters: none, unless the edges bear them out."""
    return PRIOR_LOG_ODDS * max(0.0, float(modularity(adj, clusters))) ** 2


class BlockModel(NamedTuple):
    """Every pair of clusters has its own density of edges, and every cluster its own words and mean numbers.

    Args:
        counts: Words and categories, which are multinomial.
        numbers: Centred numbers, ``[N, D]``, which are Gaussian.
        two_kinds: If so, edges count only inside clusters. Otherwise the best fit would be to part the two kinds.
    """

    adj: Csr
    counts: Csr | None
    numbers: Tensor
    two_kinds: bool = False

    def refine(self, clusters: Tensor, sweeps: int = SWEEPS) -> Tensor:
        """Return memberships, ``[N, K]``, after damped mean-field sweeps with a prior for each node's first cluster."""
        shares, filled = F.one_hot(clusters).float(), self.numbers.any(1).float()
        prior = prior_log_odds(self.adj, clusters)
        energy = self.numbers.norm(dim=0).square() + 1e-9
        by_word = None if self.counts is None else self.counts.T
        for sweep in range(sweeps):
            sizes, linked = shares.sum(0).clamp(min=1e-6), self.adj @ shares
            sums = self.numbers.T @ shares
            means = sums / (filled @ shares + 1)
            # The tighter the clusters are along an axis, the more it says.
            pulls = means / (1 - (sums * means).sum(1) / energy).clamp(min=MIN_SPREAD)[:, None]
            affinity = self._affinity(shares.T @ linked)
            scores = linked @ affinity
            if self.two_kinds:  # Each edge that chance would give a node to a cluster counts against that cluster.
                scores.addr_(linked.sum(1), affinity.exp() @ linked.sum(0) / linked.sum(), alpha=-1)
            scores.addmm_(self.numbers, pulls).addr_(filled, (means * pulls).sum(0), alpha=-0.5).add_(sizes.log())
            if self.counts is not None and by_word is not None:
                scores += self.counts @ _word_log_odds(by_word @ shares)
            scores.scatter_add_(1, clusters[:, None], scores.new_full((len(scores), 1), prior))
            # Far below the best score, exp would give denormal numbers, which are very slow.
            step = scores.sub_(scores.amax(1, keepdim=True)).clamp_(min=-30).exp_()
            step.div_(step.sum(1, keepdim=True)).sub_(shares)
            shares.add_(step, alpha=0.5)
            if sweep > 3 and step.abs_().sum() < SETTLED * len(shares):
                break
        return shares

    def _affinity(self, links: Tensor) -> Tensor:
        links = links + 1 / len(links)
        log_odds = (links * links.sum() / links.sum(0) / links.sum(1, keepdim=True)).log()
        if self.two_kinds:
            chance = links.sum(0).square() / links.sum()
            between = (links.sum() - links.trace() + 1) / (links.sum() - chance.sum() + 1)
            log_odds = (log_odds.diag() - between.log()).clamp(min=0).diag() + between.log().clamp(max=0)
        return log_odds if self.counts is None else TEMPER * log_odds


def _word_log_odds(totals: Tensor) -> Tensor:
    usual = totals.sum(1, keepdim=True) / totals.sum() + 1e-12
    smoothed = totals + 0.1 * usual * totals.sum() / totals.shape[1]
    return TEMPER * (smoothed / smoothed.sum(0) / usual).log()
