"""What makes ANEDF, DANEP and HANEP cheap: each auto-encoder reads principal components, and starts at their answer."""

from abc import abstractmethod
from dataclasses import KW_ONLY
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nodelight.graph.attributed import Graph
from nodelight.graph.features import dense, side_by_side, unit_rows
from nodelight.graph.sizes import Sizes
from nodelight.linalg.csr import Csr, Features
from nodelight.linalg.randomness import sample_rows
from nodelight.linalg.svd import truncated_axes, truncated_svd
from nodelight.linalg.tensors import blocks
from nodelight.methods.surfing.autoencoder import AutoEncoder, agreement_loss
from nodelight.methods.surfing.base import Embedding
from nodelight.methods.surfing.surfers import View
from nodelight.settings import Count, Positive, Preset, Weight

SAMPLE_SIZE = 10_000


class ReducedEmbedding(Embedding):
    """An ``Embedding`` that reduces each of its ``views`` to principal components before it trains.

    Args:
        components: How many principal components of its view each auto-encoder reads. It then starts as the identity on
            the leading ones. With None it reads the whole rows and starts at random, which needs more epochs.
        pair_temperature: The pairwise constraint asks each code to pick out its neighbour's from the batch, at this
            temperature. With None it only pulls the two together, so a long fit draws all codes into a few directions.
        preset: ``paper`` changes the defaults to our plain reading of the abstract, with none of our additions. A
            setting that is given overrides either preset.
    """

    _: KW_ONLY
    pair_weight: Weight = 0.1
    components: Count | None = 128
    pair_temperature: Positive | None = 0.5
    preset: Preset = "tuned"

    paper_settings: ClassVar = {
        "form": "exact",
        "components": None,
        "pair_temperature": None,
        "smoothing_hops": 0,
        "tfidf": False,
    }
    default_epochs = 8

    @property
    def epochs(self) -> int:
        return Embedding.default_epochs if self.preset == "paper" else self.default_epochs

    @abstractmethod
    def views(self, graph: Graph) -> list[View]:
        """The views in full, as wide as ``widths`` says."""

    def build(self, sizes: Sizes) -> None:
        if self.components is None:
            return super().build(sizes)
        self.coders = nn.ModuleList(
            AutoEncoder(min(width, self.components), self.hidden_channels, self.out_channels).start_as_identity()
            for width in self.widths(sizes)
        )

    def prepare(self, graph: Graph) -> list[View]:
        views = self.views(graph)
        if self.components is None:
            return views
        if "axes" not in self.state:
            self.state["axes"] = self.find_axes(views, self.components)
        return [View([component_rows(view, axes)], view.graphs) for view, axes in zip(views, self.state["axes"])]

    def find_axes(self, views: list[View], count: int) -> list[Tensor]:
        """The axes on which each view is read."""
        return [component_axes(view, count, self.seed) for view in views]

    def pair_term(self, codes: Tensor, neighbour_codes: Tensor) -> Tensor:
        if self.pair_temperature is None:
            return super().pair_term(codes, neighbour_codes)
        return agreement_loss(codes, neighbour_codes, self.pair_temperature)


def component_axes(view: View, count: int, seed: int) -> Tensor:
    """The leading principal axes of a sample of the view's rows, ``[F, min(count, F)]``. Zeros fill up a low rank."""
    rows = _joined(view, sample_rows(len(view.parts[0]), SAMPLE_SIZE, seed, view.parts[0].device))
    # Sparse rows cannot be centred. So one more direction is found, for the mean, and the scores are centred instead.
    scores, _, basis = truncated_svd(rows, count + 1, seed, iterations=2)
    axes = basis @ truncated_axes(scores - scores.mean(0), count, seed, iterations=1)[1]
    return F.pad(axes, (0, min(count, rows.shape[1]) - axes.shape[1]))


def component_rows(view: View, axes: Tensor) -> Tensor:
    """Each node's centred coordinates on those axes, at unit length. A node with empty rows stays at zero."""
    known = view.described[:, None]
    scores = torch.cat([_joined(view, rows) @ axes for rows in blocks(len(known), len(axes))])
    return unit_rows(scores.sub_(scores.sum(0) / known.sum().clamp(min=1)).mul_(known))


def _joined(view: View, rows: Tensor | slice) -> Features:
    parts = [part[rows] for part in view.parts]
    if all(isinstance(part, Csr) for part in parts):
        return side_by_side(parts)
    return torch.cat([dense(part) for part in parts], dim=1)
