"""Relational classifiers that vote, or compare a node's class mix with each class's usual one."""

from dataclasses import KW_ONLY
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from nodelight.linalg.kmeans import cluster_means
from nodelight.methods.relational.base import NeighbourSums, Relational, mix
from nodelight.methods.relational.collective import KnownLabels
from nodelight.methods.relational.refitting import Refitting
from nodelight.settings import Positive, Preset

MESSAGE_POWER = 3


class WVRN(Relational):
    """The weighted vote of a node's neighbours (Macskassy and Provost, 2007). It assumes that they are alike.

    Args:
        preset: ``paper`` starts the unknown nodes from the class prior, unless ``start`` is given.

    Example:
        >>> graph = nl.Planted(100, 2, num_features=0, homophily=0.9, known_share=0.5)
        >>> nl.fit(nl.WVRN(), graph).metrics["test/acc"] > 0.9
        True
    """

    _: KW_ONLY
    preset: Preset = "tuned"

    paper_settings: ClassVar = {"start": "prior", "calibrate": False}

    def vote(self, sums: NeighbourSums) -> Tensor:
        return self.or_prior(sums.first)


class CPD(Relational):
    """The vote of a node's neighbours' other neighbours: class propagating distributions (Wang et al., 2013).

    Example:
        >>> graph = nl.Planted(100, 2, num_features=0, homophily=0.05, known_share=0.5)
        >>> nl.fit(nl.CPD(), graph).metrics["test/acc"] > 0.9
        True
    """

    reach = 2

    def vote(self, sums: NeighbourSums) -> Tensor:
        return self.or_prior(sums.second)


class CDRN(Refitting):
    """The cosine between the class mix of a node's neighbours and each class's mean mix (Macskassy and Provost).

    Example:
        >>> graph = nl.Planted(100, 2, num_features=0, homophily=0.05, known_share=0.5)
        >>> nl.fit(nl.CDRN(), graph).metrics["test/acc"] > 0.9
        True
    """

    def learn(self, sums: NeighbourSums, known: KnownLabels) -> tuple[Tensor, Tensor | None]:
        references = reference_vectors(sums.first, known)
        return references, best_scale(cosines(sums.first, references), known.classes) if self.refits else None

    def message(self, beliefs: Tensor) -> Tensor:
        # Refitted to soft beliefs, the references of two similar classes would merge for good.
        return F.normalize(beliefs**MESSAGE_POWER, p=1) if self.refits else beliefs

    def vote(self, sums: NeighbourSums) -> Tensor:
        references, scale = self.inputs.fitted
        scores = cosines(sums.first, references)
        # All cosines between nearly uniform mixes are close to one, so a softmax spreads them.
        return self.or_prior(scores if scale is None else (scale * scores).softmax(1) * scores.any(1, keepdim=True))


class CPDRN(Relational):
    """CDRN on class propagating distributions (Dong et al., 2016). Known from its abstract; this is our reading.

    A class scores its prior times cosine^sharpness.

    Args:
        sharpness: The power that the cosine is raised to.
        use_prior: Whether to multiply by the class's share of the known labels.
        preset: ``paper`` scores by the plain cosine, which ignores class sizes, and never stops for drift. A setting
            that is given overrides either preset.

    Example:
        >>> graph = nl.Planted(100, 2, num_features=0, homophily=0.05, known_share=0.5)
        >>> nl.fit(nl.CPDRN(), graph).metrics["test/acc"] > 0.9
        True
    """

    _: KW_ONLY
    sharpness: Positive = 8.0
    use_prior: bool = True
    preset: Preset = "tuned"

    reach = 2
    paper_settings: ClassVar = {"sharpness": 1.0, "use_prior": False, "stop_drift": False, "calibrate": False}

    def learn(self, sums: NeighbourSums, known: KnownLabels) -> Tensor:
        return reference_vectors(sums.second, known)

    def vote(self, sums: NeighbourSums) -> Tensor:
        scores = cosines(sums.second, self.inputs.fitted).pow_(self.sharpness)
        return self.or_prior(scores.mul_(self.prior) if self.use_prior else scores)


def reference_vectors(sums: Tensor, known: KnownLabels) -> Tensor:
    """Return each class's mean mix, ``[C, C]``. A node with no labelled neighbour adds zero."""
    return cluster_means(mix(sums), known.classes, sums.new_zeros(sums.shape[1], sums.shape[1]))


def best_scale(scores: Tensor, classes: Tensor) -> Tensor:
    """Return the factor, from 1 to 4,096, under which a softmax of the scores best predicts the classes."""
    scales = torch.logspace(0, 12, 25, base=2, dtype=scores.dtype, device=scores.device)
    return scales[torch.stack([F.cross_entropy(scale * scores, classes) for scale in scales]).argmin()]


def cosines(sums: Tensor, references: Tensor) -> Tensor:
    return F.normalize(mix(sums)) @ F.normalize(references).T
