"""ComplEx, a trained method for links with relations."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from nodelight.estimators.links.complex import (
    CUBIC_WEIGHT,
    LEARNING_RATE,
    RELATION_WEIGHT,
    ComplexEmbedding,
    conjugate,
    product,
)
from nodelight.graph.attributed import Graph
from nodelight.graph.messages import MessageGraph
from nodelight.graph.sizes import Sizes
from nodelight.methods.base import Losses
from nodelight.methods.link_prediction import LinkPrediction, Links
from nodelight.settings import Count, Positive, Weight

MIN_BATCH, MAX_BATCH, STEPS_PER_EPOCH = 32, 500, 50


class ComplEx(LinkPrediction):
    """Embeds nodes and relations as complex vectors. A link scores ``Re(sum(source * relation * conj(target)))``.

    The model is that of Trouillon et al. (2016). It is trained as by Lacroix et al. (2018), with a softmax over each
    end of a link, a cubic penalty and Adagrad, and also predicts each link's relation (Chen et al. 2021). It has no
    reciprocal relations, so that a link has one score. Above 4,096 nodes, the softmax is over a sample of 1,024. It
    reads no features, and a graph without relations counts as having one.

    Args:
        channels: The complex numbers in a vector. The embedding is twice as wide.
        lr: Adagrad's learning rate.
        cubic_weight: That of the penalty.
        relation_weight: That of predicting the relation.
        patience: Epochs to wait for a better ``val/mrr``.

    Example:
        >>> nl.fit(nl.ComplEx(channels=8), nl.Planted(60, 3), max_epochs=3).embeddings.shape
        (60, 16)
    """

    channels: Count = 128
    lr: Positive = LEARNING_RATE
    cubic_weight: Weight = CUBIC_WEIGHT
    relation_weight: Weight = RELATION_WEIGHT
    patience: Count | None = 5

    tags = replace(LinkPrediction.tags, inductive=False)
    monitor = "val/mrr"
    default_epochs = 50
    validation_rivals = 100
    adjustable = ("cubic_weight", "relation_weight")

    def build(self, sizes: Sizes) -> None:
        self.vectors = ComplexEmbedding(
            sizes.num_nodes, max(1, len({name for _, name, _ in sizes.relations})), self.channels
        )

    @property
    def nodes_per_step(self) -> int:
        """It always trains in batches: of ``batch_size`` edges, or of up to 500."""
        edges = max(1, self.sizes.num_edges)
        return super().nodes_per_step or math.ceil(
            min(max(MIN_BATCH, edges // STEPS_PER_EPOCH), MAX_BATCH) * self.sizes.num_nodes / edges
        )

    def messages_of(self, graph: Graph) -> MessageGraph:
        return MessageGraph({}, {})

    def cut(self, nodes: Tensor | None) -> Links:
        return self.asked_edges(nodes)

    def losses(self, nodes: Tensor | None) -> Losses:
        index, relation = self.batch(nodes)
        steps = torch.cat([self.vectors.steps, conjugate(self.vectors.steps)])
        step = torch.cat([relation, relation + len(self.vectors.steps)])
        return self.vectors.losses(
            index.flatten(), step, index.flip(0).flatten(), steps, self.cubic_weight, self.relation_weight
        )

    def encode(self, x: Tensor, edge_index: Tensor) -> Tensor:
        """Return the nodes' own vectors, whatever the graph."""
        return self.vectors.nodes

    def embedding_of(self, messages: MessageGraph, nodes: Tensor) -> Tensor:
        return self.vectors.nodes[nodes.to(self.device)]

    def decode(self, z: Tensor, edge_index: Tensor, edge_type: Tensor) -> Tensor:  # type: ignore[override]
        """Return the score of each link."""
        return (product(z[edge_index[0]], self.vectors.steps[edge_type]) * z[edge_index[1]]).sum(1)

    def queries(self, z: Tensor, relation: int, backwards: bool) -> Tensor:
        step = self.vectors.steps[relation]
        return product(z, conjugate(step) if backwards else step)

    def step_bytes(self, nodes: int, edges: int) -> float:
        return 32 * self.channels * self.sizes.num_nodes

    def default_optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.Adagrad(self.parameters(), self.lr)
