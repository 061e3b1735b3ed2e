"""Self-training: clusters and embedding pull each other towards confident assignments."""

from abc import abstractmethod
from dataclasses import KW_ONLY
from typing import ClassVar, TypedDict

import torch
from lightning.pytorch import Callback
from torch import Tensor, nn
from typing_extensions import TypeVar

from nodelight.linalg.kmeans import kmeans, kmeans_bytes, nearest_center
from nodelight.methods.base import Inputs
from nodelight.methods.clustering import Clustering
from nodelight.nn.losses import clustering_loss, sharpen, soft_assign
from nodelight.settings import Count, Natural, Share, Weight
from nodelight.tasks.prediction import Prediction
from nodelight.training.targets import TargetUpdate

RESTARTS = 20
STABLE_UPDATES = 3


class SelfTrainingState(TypedDict, total=False):
    """What self-training has learned besides the weights and the centres."""

    target: Tensor
    """The sharpened memberships (P), ``[N, K]``. They exist once pretraining has ended."""
    clusters: Tensor
    """The clusters at the latest renewal of the targets."""
    pretrain_clusters: Tensor
    stable_updates: int
    """How many renewals in a row have each moved less than ``tolerance`` of the nodes."""


State = TypeVar("State", bound=SelfTrainingState, default=SelfTrainingState)


class SelfTraining(Clustering[Inputs, State]):
    """Pretrains, places centres with k-means, then adds a KL term towards sharpened memberships.

    Args:
        pretrain_epochs: Epochs before the centres are placed. They count towards ``max_epochs``.
        cluster_weight: The weight of the KL term (gamma).
        update_every: Epochs between renewals of the targets (T).
        tolerance: Stop once three renewals in a row each move less than this share of the nodes. 0 never stops.
    """

    num_clusters: Count
    _: KW_ONLY
    pretrain_epochs: Natural = 30
    cluster_weight: Weight = 10.0
    update_every: Count = 5
    tolerance: Share = 0.0005

    adjustable: ClassVar[tuple[str, ...]] = ("pretrain_epochs", "update_every", "cluster_weight", "tolerance")

    @abstractmethod
    def embed(self) -> Tensor: ...

    def build_centers(self, width: int, trainable: bool) -> None:
        centers = torch.zeros(self.num_clusters, width)
        self.centers = nn.Parameter(centers) if trainable else nn.Buffer(centers)

    @property
    def epochs(self) -> int:
        return self.pretrain_epochs + self.default_epochs

    @property
    def refining(self) -> bool:
        return "target" in self.state

    @property
    def phase(self) -> str:
        return "clustering" if self.refining else "pretraining"

    @property
    def is_done(self) -> bool:
        state: SelfTrainingState = self.state
        return state.get("stable_updates", 0) >= STABLE_UPDATES

    def configure_callbacks(self) -> list[Callback]:
        return [*super().configure_callbacks(), TargetUpdate(self.pretrain_epochs, self.update_every)]

    def clustering_term(self, z: Tensor, nodes: Tensor | None) -> Tensor:
        if not self.refining:
            return 0 * self.centers.sum()  # DDP wants every parameter used in every step
        target = self.state["target"] if nodes is None else self.on_device(self.state["target"][nodes])
        return self.cluster_weight * clustering_loss(soft_assign(z, self.centers), target)

    @torch.no_grad()
    def update_targets(self) -> None:
        """Renew P from the whole graph, so that its cluster totals are exact whatever the batches."""
        state: SelfTrainingState = self.state
        with self.sharing():
            z, starting = self.embed(), not self.refining
            if starting:
                self._place_centers(z)
            else:
                self.move_centers(z)
            target, clusters = self._targets(z)
        if not starting:
            moved = float((clusters != state["clusters"]).float().mean())
            state["stable_updates"] = state.get("stable_updates", 0) + 1 if moved < self.tolerance else 0
        state["target"], state["clusters"] = target, clusters
        state.setdefault("pretrain_clusters", clusters)
        if starting and self.owns_optimizer:
            self.trainer.optimizers[0].state.clear()
            self.apply_adam_settings()

    def _targets(self, z: Tensor) -> tuple[Tensor, Tensor]:
        centers = self.centers.to(z.device)
        q = self.ranks.row_wise(lambda block: soft_assign(block, centers), z, len(centers))
        totals = q.sum(0)
        return self.ranks.row_wise(lambda block: sharpen(block, totals), q), self.ranks.row_wise(
            lambda block: block.argmax(1), q
        )

    def clustering_bytes(self, nodes: int) -> int:
        """Estimate the memory of placing the centres, or of the KL term with its ``[N, K]`` tables, if that is more."""
        return max(kmeans_bytes(nodes, self.num_clusters), 36 * nodes * self.num_clusters)

    def move_centers(self, z: Tensor) -> None:
        """For centres that are not trained by gradient."""

    def infer(self) -> Prediction:
        z = self.embed()
        if not self.refining:
            clusters = kmeans(z, min(self.num_clusters, len(z)), RESTARTS, self.seed, self.ranks)[0]
            return Prediction(clusters, embedding=z, pretrain_clusters=clusters)
        before = None if self.on_new_graph else self.state["pretrain_clusters"]
        return Prediction(
            nearest_center(z, self.centers.to(z.device), self.ranks)[0], embedding=z, pretrain_clusters=before
        )

    def _place_centers(self, z: Tensor) -> None:
        """GPUs round differently from run to run, so every rank takes the centres of rank 0."""
        self.centers.copy_(self.ranks.gather(kmeans(z, self.num_clusters, RESTARTS, self.seed, self.ranks)[1].cpu())[0])
