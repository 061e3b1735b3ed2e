"""ANEDF: embedding by dual fusion. Known from a thesis abstract alone; the equations are our reading."""

from dataclasses import KW_ONLY
from typing import ClassVar, Literal

import torch
from torch import Tensor

from nodelight.graph.attributed import Graph
from nodelight.graph.features import scale_rows
from nodelight.graph.sizes import Sizes
from nodelight.graph.smoothing import REDUCED_WIDTH
from nodelight.linalg.csr import Features
from nodelight.linalg.svd import principal_axes
from nodelight.methods.base import Losses
from nodelight.methods.surfing.autoencoder import agreement_loss
from nodelight.methods.surfing.reduced import ReducedEmbedding, component_axes, component_rows
from nodelight.methods.surfing.surfers import View
from nodelight.settings import Natural, Positive, Weight

FUSIONS = {"both": slice(0, 3), "early": slice(0, 1), "late": slice(1, 3)}


class ANEDF(ReducedEmbedding):
    """One auto-encoder reads topology and attributes together (early fusion), and two read them apart (late fusion).

    It is known only from a thesis abstract, so the equations are our reading.

    Args:
        fusion: Which of the two components to keep.
        cotraining_weight: Of the agreement between the early code and each late one (mu).
        temperature: Of that agreement (tau).
        topology_weight: Scales the topology against the attributes, in the early input and in the embedding. None
            chooses it by comparing the strongest direction of each.
        smoothing_hops: Attributes are summed over this many hops. 0 takes them as they are.
        ppmi: Without it, the topology is the plain shares of visits.

    Example:
        >>> nl.fit(nl.ANEDF(out_channels=8), nl.Planted(40, 2), max_epochs=2).embeddings.shape
        (40, 24)
    """

    _: KW_ONLY
    fusion: Literal["both", "early", "late"] = "both"
    cotraining_weight: Weight = 0.1
    temperature: Positive = 0.5
    topology_weight: Positive | None = None
    smoothing_hops: Natural = 1
    ppmi: bool = True

    paper_settings: ClassVar = ReducedEmbedding.paper_settings | {"topology_weight": 1.0, "ppmi": False}
    adjustable = ("cotraining_weight",)

    def widths(self, sizes: Sizes) -> list[int]:
        attributes = REDUCED_WIDTH if self.smoothing_hops else sizes.num_features
        return [self.profile_width + attributes, self.profile_width, attributes][FUSIONS[self.fusion]]

    def views(self, graph: Graph) -> list[View]:
        hops, topology = self.smoothing_hops, self.profiles(graph.adj, self.ppmi)
        attributes = self.smoothed(graph, hops, REDUCED_WIDTH) if hops else self.unsmoothed(graph)
        if self.topology_weight is None and "topology_weight" not in self.state:
            self.state["topology_weight"] = balancing_weight(topology, attributes, self.seed)
        self.note(f"The topology weighs {self._topology_weight:.2f} against the attributes (--model.topology_weight).")
        scaled = scale_rows(topology, torch.full((len(topology),), self._topology_weight, device=topology.device))
        inputs = [[scaled, attributes], [topology], [attributes]]
        return [View(parts, [graph.adj]) for parts in inputs[FUSIONS[self.fusion]]]

    def find_axes(self, views: list[View], count: int) -> list[Tensor]:
        """Rotate the axes of each late code to match the early one, by orthogonal Procrustes.

        Principal axes come with any signs. Co-training would spend a short fit on undoing that, and distort the codes.
        """
        axes = super().find_axes(views, count)
        if self.fusion == "both":
            early = component_rows(views[0], axes[0])
            for view, late in zip(views[1:], axes[1:]):
                width = min(self.out_channels, self.hidden_channels // 2, late.shape[1])
                left, _, right = torch.linalg.svd(component_rows(view, late)[:, :width].T @ early[:, :width])
                late[:, :width] = late[:, :width] @ left @ right
        return axes

    def combine(self, codes: list[Tensor]) -> Tensor:
        weights = [1, self._topology_weight, 1][FUSIONS[self.fusion]]
        return super().combine([weight * code for weight, code in zip(weights, codes)])

    def coupling(self, codes: list[Tensor]) -> Losses:
        if self.fusion != "both":
            return {}
        early, topology, attributes = codes
        agreement = agreement_loss(early, topology, self.temperature) + agreement_loss(
            early, attributes, self.temperature
        )
        return {"cotraining": self.cotraining_weight * agreement / 2}

    @property
    def _topology_weight(self) -> float:
        return self.topology_weight or self.state["topology_weight"]


def balancing_weight(topology: Features, attributes: Features, seed: int) -> float:
    """The topology's weight: the smaller of the two views' leading singular values, over the larger.

    Edges form tight groups whatever they mean, so at an equal weight they alone would decide the clusters. This scales
    their strongest direction down to that of the attributes. Edges with none so strong say little, and weigh less too.
    """
    views = View([topology], []), View([attributes], [])
    reduced = [component_rows(view, component_axes(view, REDUCED_WIDTH, seed)) for view in views]
    smaller, larger = sorted(float(principal_axes(rows, 1)[0]) for rows in reduced)
    return smaller / larger if smaller else 1.0
