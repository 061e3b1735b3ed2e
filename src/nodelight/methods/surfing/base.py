"""The base of the embedding methods: one auto-encoder for each view of the graph, trained on batches of nodes."""

from abc import abstractmethod
from dataclasses import KW_ONLY
from functools import partial
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nodelight.graph.attributed import Graph
from nodelight.graph.features import density, scale_rows, side_by_side
from nodelight.graph.sampling import draw_neighbour
from nodelight.graph.sizes import Sizes
from nodelight.linalg.csr import Csr, Features
from nodelight.methods.base import Losses
from nodelight.methods.gradient import GradientMethod
from nodelight.methods.surfing.autoencoder import AutoEncoder, directions, pair_loss
from nodelight.methods.surfing.surfers import Surfer, SurferState, View
from nodelight.settings import Count, Positive, Weight

NODES_PER_STEP = 256
SPARSE_BELOW = 0.1

SampledRows = tuple[Features, Features | None]
"""The rows of a batch in one view, and those of its drawn neighbours."""


class Embedding(Surfer, GradientMethod[list[View], SurferState]):
    """The class to subclass for an embedding that is learned by an auto-encoder for each view of the graph.

    Fill in ``widths`` and ``prepare``. The views' codes are centred, scaled to unit length and set side by side.

    Args:
        hidden_channels: The width of each auto-encoder's hidden layer.
        out_channels: The width of each view's code (d).
        pair_weight: The weight of the local pairwise constraint (lambda).
        lr: Adam's learning rate.

    Example:
        >>> from nodelight.methods.surfing.surfers import View
        >>> class FeatureCodes(nl.Embedding):
        ...     def widths(self, sizes):
        ...         return [sizes.num_features]
        ...
        ...     def prepare(self, graph):
        ...         return [View([graph.features], [graph.adj])]
        >>> nl.fit(FeatureCodes(out_channels=8), nl.Planted(40, 2), max_epochs=2).embeddings.shape
        (40, 8)
    """

    _: KW_ONLY
    hidden_channels: Count = 256
    out_channels: Count = 64
    pair_weight: Weight = 0.01
    lr: Positive = 1e-3

    default_epochs = 25
    adjustable: ClassVar[tuple[str, ...]] = ("pair_weight",)

    @abstractmethod
    def widths(self, sizes: Sizes) -> list[int]:
        """The input width of each view."""

    @abstractmethod
    def prepare(self, graph: Graph) -> list[View]: ...

    def coupling(self, codes: list[Tensor]) -> Losses:
        """Terms that tie the views' codes together."""
        return {}

    def pair_term(self, codes: Tensor, neighbour_codes: Tensor) -> Tensor:
        """The local pairwise constraint, between each node's code and that of one drawn neighbour."""
        return pair_loss(codes, neighbour_codes)

    def combine(self, codes: list[Tensor]) -> Tensor:
        return F.normalize(torch.cat(codes, dim=1))

    @property
    def nodes_per_step(self) -> int:
        return max(2, self.batch_size or NODES_PER_STEP)

    def build(self, sizes: Sizes) -> None:
        self.coders = nn.ModuleList(
            AutoEncoder(width, self.hidden_channels, self.out_channels) for width in self.widths(sizes)
        )

    def cut(self, nodes: Tensor | None) -> list[SampledRows]:
        """For each view, the rows of those nodes, and of one neighbour that each draws in each of the view's graphs."""
        assert nodes is not None
        samples = []
        for view in self.inputs:
            drawn = [draw_neighbour(graph, nodes) for graph in view.graphs if self.pair_weight]
            samples.append((self._rows(view, nodes), self._rows(view, torch.cat(drawn)) if drawn else None))
        return samples

    def losses(self, nodes: Tensor | None) -> Losses:
        codes, reconstruction, pairs = [], [], []
        for coder, (rows, neighbour_rows) in zip(self.coders, self.batch(nodes)):
            assert isinstance(coder, AutoEncoder)
            codes.append(coder(rows))
            reconstruction.append(coder.reconstruction_loss(codes[-1], rows))
            if neighbour_rows is not None:
                others = coder(neighbour_rows).split(len(rows))
                pairs.append(torch.stack([self.pair_term(codes[-1], other) for other in others]).mean())
        pair = {"pair": self.pair_weight * torch.stack(pairs).sum()} if pairs else {}
        return {"reconstruction": torch.stack(reconstruction).sum()} | pair | self.coupling(codes)

    def embed(self) -> Tensor:
        batches = torch.arange(self.sizes.num_nodes, device=self.data_device).split(self.batch_size or 2048)
        codes = [
            torch.cat([coder(rows).to(self.data_device) for rows in self.cut_ahead(partial(self._rows, view), batches)])
            for coder, view in zip(self.coders, self.inputs)
        ]
        # Nodes of which a view knows nothing all get one code there, though they are no more alike for that.
        return self.combine([directions(code) * view.described[:, None] for code, view in zip(codes, self.inputs)])

    def step_bytes(self, nodes: int, edges: int) -> float:
        return super().step_bytes(nodes, edges) + 5 * nodes * self.profile_width * max(0, len(self.coders) - 2)

    def _rows(self, view: View, nodes: Tensor) -> Features:
        """Sparse rows are faster on a CPU. On a GPU, cutting them out would mean waiting to learn their length."""
        rows: Features
        if not nodes.is_cuda and all(isinstance(part, Csr) and density(part) < SPARSE_BELOW for part in view.parts):
            rows = side_by_side([part[nodes] for part in view.parts])
        else:
            rows = torch.cat(
                [part.dense_rows(nodes) if isinstance(part, Csr) else part[nodes] for part in view.parts], 1
            )
        return scale_rows(rows, torch.full((len(nodes),), len(view.parts) ** -0.5, device=nodes.device))
