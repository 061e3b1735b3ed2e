"""Self-training of an embedding, with a centre for each cluster."""

from abc import abstractmethod
from dataclasses import KW_ONLY

import torch
from torch import Tensor, nn

from nodelight.linalg.kmeans import kmeans, kmeans_bytes, nearest_center, squared_distances
from nodelight.methods.base import Inputs
from nodelight.methods.self_training.base import State, TargetTraining
from nodelight.nn.losses import clustering_loss, sharpen, soft_assign
from nodelight.settings import Count, Natural
from nodelight.tasks.prediction import Prediction

RESTARTS = 20
VARIANCE = 0.1
"""With posterior targets, a cluster is a Gaussian of this variance. It suits embeddings of unit length."""


class SelfTraining(TargetTraining[Inputs, State]):
    """The class to subclass for an embedding with a KL head. It pretrains, places centres by k-means, and trains on.

    Call ``build_centers(width)`` in ``build``, add ``clustering_term(z, nodes)`` to ``losses``, and return rows of unit
    length from ``embed``. The term is zero until the centres are placed.

    Args:
        pretrain_epochs: Epochs before the centres are placed. They count towards ``max_epochs``.

    Example:
        >>> class LinearClusters(nl.SelfTraining):
        ...     def build(self, sizes):
        ...         self.weight = torch.nn.Parameter(torch.eye(sizes.num_features))
        ...         self.build_centers(sizes.num_features)
        ...
        ...     def embed(self):
        ...         return torch.nn.functional.normalize(self.inputs.features @ self.weight)
        ...
        ...     def losses(self, nodes):
        ...         return {"clustering": self.clustering_term(self.embed(), None)}
        >>> scores = nl.fit(LinearClusters(3, pretrain_epochs=0), nl.Planted(90, 3, signal=0.5), max_epochs=20).metrics
        >>> scores["cluster/nmi"] > scores["pretrain/nmi"]
        True
    """

    num_clusters: Count
    _: KW_ONLY
    pretrain_epochs: Natural = 30

    default_epochs = 50

    @abstractmethod
    def embed(self) -> Tensor: ...

    def build_centers(self, width: int, trainable: bool = True) -> None:
        """Create a centre for each cluster, as wide as the embedding. Fixed ones change only in ``move_centers``."""
        centers = torch.zeros(self.num_clusters, width)
        self.centers = nn.Parameter(centers) if trainable else nn.Buffer(centers)
        self.build_feature_weights(self.num_clusters)

    @property
    def epochs(self) -> int:
        return self.pretrain_epochs + self.default_epochs

    @property
    def first_target_epoch(self) -> int:
        return self.pretrain_epochs

    def clustering_term(self, z: Tensor, nodes: Tensor | None) -> Tensor:
        """Return the weighted KL term for the embedding ``z`` of those nodes or, given None, of all."""
        if not self.refining:
            return 0 * self.centers.sum()
        if self.posterior_targets:
            return self.posterior_term(self._scores(z), nodes)
        return self.cluster_weight * clustering_loss(soft_assign(z, self.centers), self.batch_targets(nodes))

    def new_targets(self) -> tuple[Tensor, Tensor]:
        z = self.embed()
        if self.refining:
            self.move_centers(z)
        else:  # GPUs round differently from run to run, so every rank takes the centres of rank 0.
            self.centers.copy_(self.ranks.gather(self.kmeans_of(z)[1].cpu())[0])
        if self.posterior_targets:
            clusters = self.with_feature_scores(self._scores(z)).argmax(1)
            return self.posterior(clusters, self.num_clusters), clusters
        centers = self.centers.to(z.device)
        q = self.ranks.row_wise(lambda block: soft_assign(block, centers), z, len(centers))
        totals = q.sum(0)
        return self.ranks.row_wise(lambda block: sharpen(block, totals), q), q.argmax(1)

    def kmeans_of(self, z: Tensor) -> tuple[Tensor, Tensor]:
        """Return the clusters and the centres from which self-training would start."""
        return kmeans(z, min(self.num_clusters, len(z)), RESTARTS, self.seed, self.ranks)

    def _scores(self, z: Tensor) -> Tensor:
        with torch.autocast(z.device.type, enabled=False):
            return squared_distances(z.float(), self.centers.to(z.device)) / (-2 * VARIANCE)

    def clustering_bytes(self, nodes: int) -> float:
        """Estimate the memory of placing the centres, or of the KL term, if that is more."""
        return max(kmeans_bytes(nodes, self.num_clusters), self.target_bytes(nodes, self.num_clusters))

    def move_centers(self, z: Tensor) -> None:
        """At each renewal of the targets, move centres that are not trained by gradient."""

    def infer(self) -> Prediction:
        z = self.embed()
        if not self.refining:
            clusters = self.kmeans_of(z)[0]
            return Prediction(clusters, embedding=z, pretrain_clusters=clusters)
        before = None if self.on_new_graph else self.state["pretrain_clusters"]
        if self.posterior_targets:
            confidence, clusters = self.with_feature_scores(self._scores(z)).softmax(1).max(1)
            return Prediction(clusters, embedding=z, confidence=confidence, pretrain_clusters=before)
        clusters = nearest_center(z, self.centers.to(z.device), self.ranks)[0]
        return Prediction(clusters, embedding=z, pretrain_clusters=before)
