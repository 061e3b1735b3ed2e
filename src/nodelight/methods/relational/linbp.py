"""LinBP: linearised belief propagation (Gatterbauer et al., 2015)."""

from typing import Any, ClassVar, Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from nodelight.graph.attributed import Graph
from nodelight.linalg.csr import Csr
from nodelight.linalg.tensors import inverse
from nodelight.methods.base import Losses
from nodelight.methods.relational.base import EMPTY
from nodelight.methods.relational.collective import Collective, KnownLabels
from nodelight.settings import Preset, Rate


class Inputs(NamedTuple):
    weights: Csr
    known: KnownLabels
    evidence: Tensor
    compatibility: Tensor
    all_labels: Any = None


class LinBP(Collective):
    """Iterates F <- E + W F H, where H says how classes link among the known nodes. One iteration is one epoch.

    Paper: Gatterbauer et al., *Linearized and Single-Pass Belief Propagation*, VLDB 2015.

    Args:
        inference: All nodes move at once. The other procedures need a vote for one node, which LinBP has not.
        strength: The product of the spectral radii of W and H. Below 1 it converges.
        cancel_echo: Subtract D F H², the part of a node's belief that returns to it through its neighbours. D holds
            each node's sum of squared weights. Without this term the method is the paper's LinBP*.
        preset: ``paper`` cancels the echo, unless ``cancel_echo`` is given.

    Example:
        >>> graph = nl.Planted(100, 2, num_features=0, homophily=0.05, known_share=0.5)
        >>> nl.fit(nl.LinBP(), graph).metrics["test/acc"] > 0.9
        True
    """

    inference: Literal["relaxation"] = "relaxation"
    strength: Rate = 0.5
    cancel_echo: bool = False
    preset: Preset = "tuned"

    paper_settings: ClassVar = {"cancel_echo": True, "calibrate": False}
    default_epochs = 20

    def _start(self, graph: Graph) -> Inputs:
        weights, known = graph.adj.with_values(graph.adj.values.double()), KnownLabels.of(graph, self.state, self.sizes)
        evidence = known.flags - known.flags.mean(1, keepdim=True)
        table = 1 + known.flags.T @ (weights @ known.flags)
        for _ in range(200):  # scale it symmetrically until it is doubly stochastic
            factors = table.sum(1).rsqrt()
            table = table * factors * factors[:, None]
        centred = table - 1 / len(table)
        radii = _spectral_radius(weights) * torch.linalg.eigvalsh(centred).abs().max()
        self.state.setdefault("beliefs", evidence)
        return Inputs(weights, known, evidence, centred * self.strength * inverse(radii * (radii > EMPTY)))

    def _step(self) -> Losses:
        weights, _, evidence, compatibility, _ = self.inputs
        before = self.state["beliefs"]
        self.state["beliefs"] = torch.addmm(evidence, weights @ before, compatibility)
        if self.cancel_echo:
            degrees = weights.with_values(weights.values.square()).row_sums()[:, None]
            self.state["beliefs"] -= degrees * before @ (compatibility @ compatibility)
        return {"change": (self.state["beliefs"] - before).abs().max()}

    def step_bytes(self, nodes: int, edges: int) -> float:
        return 50 * nodes * self.sizes.num_classes + 30 * edges

    def _probabilities(self) -> Tensor:
        scores, known = self.state["beliefs"], self.inputs.known
        beliefs = F.normalize((scores + 1 / scores.shape[1]).clamp(min=0), p=1)  # the scores are centred beliefs
        beliefs = torch.where(scores.any(1, keepdim=True), beliefs, known.prior)
        return beliefs.index_copy_(0, known.nodes, known.flags[known.nodes])


def _spectral_radius(weights: Csr) -> Tensor:
    vector = weights.values.new_ones(len(weights))
    for _ in range(50):
        vector = F.normalize(weights @ (weights @ vector), dim=0)  # two steps, as a bipartite graph would oscillate
    return (weights @ vector).norm()
