"""AutoClassify's networks ``apart`` and ``roles``. No new fit trains them, but runs of formats 1 and 2 hold them."""

from typing import Any

import torch
from torch import Tensor, nn

from nodelight.graph.attributed import Graph
from nodelight.graph.features import scale_columns
from nodelight.graph.sizes import Sizes
from nodelight.linalg.csr import Csr
from nodelight.methods.auto_classify.experts import Expert
from nodelight.methods.auto_classify.views import View, binned_numbers, code_width, feature_rows, scaled_features
from nodelight.nn.stack import Stack, dropout


class Append(nn.Module):
    """Keeps what a node has, and appends its neighbours' mean of the last ``channels`` of it."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channels = channels

    def forward(self, x: Tensor, graph: Csr) -> Tensor:
        return torch.cat([x[: len(graph)], graph.averaging @ x[:, -self.channels :]], dim=1)


class H2GCNExpert(Expert):
    """Reads a node, its neighbours and theirs side by side, as H2GCN does (Zhu et al., 2020).

    As ``apart`` it weighs each feature by its relevance to the labels. As ``roles`` it also reads the binned degrees.
    """

    def __init__(self, name: str, sizes: Sizes, channels: int) -> None:
        super().__init__(sizes.num_features, code_width(sizes) if name == "roles" else 0, channels)
        self.layers = Stack([Append(channels), Append(channels)])
        self.head = nn.Linear(3 * channels, sizes.num_classes)

    def encode(self, x: Any, extra_features: Tensor) -> Tensor:
        return super().encode(x, extra_features).relu()

    def decide(self, h: Tensor) -> Tensor:
        return self.head(dropout(h, 0.5, self.training)).float()

    def view(self, graph: Graph, sizes: Sizes, encoding: Any) -> View:
        codes = binned_numbers(graph, sizes, encoding)
        if self.project_extra is None:
            return View(scale_columns(feature_rows(graph), encoding["relevant_scales"]), codes[:, :0], graph.adj)
        return View(scaled_features(graph, encoding), codes, graph.adj)
