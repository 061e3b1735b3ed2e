"""The targets of self-training and their schedule, which LSEnet shares with the methods that have centres."""

from abc import abstractmethod
from dataclasses import KW_ONLY
from typing import Any, ClassVar, NamedTuple, TypedDict

import torch
import torch.nn.functional as F
from lightning.pytorch import Callback
from lightning.pytorch.utilities import move_data_to_device
from torch import Tensor, nn
from typing_extensions import TypeVar

from nodelight.graph.attributed import Graph
from nodelight.graph.features import tfidf
from nodelight.linalg.csr import Csr, Features
from nodelight.methods.base import Inputs
from nodelight.methods.clustering import Clustering
from nodelight.methods.memory import feature_bytes
from nodelight.methods.self_training.posterior import feature_scales, posterior_targets
from nodelight.settings import Count, Share, Weight
from nodelight.training.targets import TargetUpdate

STABLE_UPDATES = 3
FEATURE_LR = 0.1
"""Adam's rate for the feature weights, which start at zero and have about 50 steps in which to outvote the network."""


class SelfTrainingState(TypedDict, total=False):
    """What self-training has learned besides the weights and the centres."""

    target: Tensor
    """The target memberships (P), ``[N, K]``. They exist once pretraining has ended."""
    clusters: Tensor
    """The clusters at the latest renewal of the targets."""
    pretrain_clusters: Tensor
    stable_updates: int
    """How many renewals in a row have each moved less than ``tolerance`` of the nodes."""
    feature_scales: Tensor
    """The training graph's weight for each feature in the ``Evidence``."""


State = TypeVar("State", bound=SelfTrainingState, default=SelfTrainingState)


class Evidence(NamedTuple):
    """What posterior targets are made from: unit rows of weighted features, and edges whose weights average one."""

    x: Features
    adj: Csr


class TargetTraining(Clustering[Inputs, State]):
    """After pretraining, adds a KL term towards targets that are renewed every few epochs.

    Args:
        cluster_weight: The weight of the KL term (gamma).
        update_every: Epochs between renewals of the targets (T).
        tolerance: Stop once three renewals in a row each move less than this share of the nodes. 0 never stops.
        posterior_targets: Train towards the clusters that each node's features and edges point to, and add a learned
            linear function of the features to each cluster's score. The papers have neither.
    """

    _: KW_ONLY
    cluster_weight: Weight = 10.0
    update_every: Count = 5
    tolerance: Share = 0.0005
    posterior_targets: bool = True

    adjustable: ClassVar[tuple[str, ...]] = ("pretrain_epochs", "update_every", "cluster_weight", "tolerance")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._evidence: Evidence | None = None
        self._evidence_graph: Graph | None = None

    @property
    @abstractmethod
    def first_target_epoch(self) -> int:
        """The epoch at which pretraining ends."""

    @abstractmethod
    def new_targets(self) -> tuple[Tensor, Tensor]:
        """Return the targets, ``[N, K]``, and the present clusters, ``[N]``."""

    @property
    def has_targets(self) -> bool:
        return True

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
        given = (callback for callback in self.trainer.callbacks if isinstance(callback, TargetUpdate))
        return [*super().configure_callbacks(), *([next(given, TargetUpdate())] if self.has_targets else [])]

    @torch.no_grad()
    def update_targets(self) -> None:
        """Renew the targets from the whole graph, so that they are the same whatever the batches."""
        state: SelfTrainingState = self.state
        starting = not self.refining
        with self.sharing(), self.evaluating():
            target, clusters = self.new_targets()
        if not starting:
            moved = float((clusters != state["clusters"]).float().mean())
            state["stable_updates"] = state.get("stable_updates", 0) + 1 if moved < self.tolerance else 0
        state["target"], state["clusters"] = target, clusters
        state.setdefault("pretrain_clusters", clusters)
        if starting and self.owns_optimizer:
            self.trainer.optimizers[0].state.clear()
            self.apply_adam_settings()

    def batch_targets(self, nodes: Tensor | None) -> Tensor:
        target = self.state["target"]
        return self.on_device(target if nodes is None else target[nodes])

    # Posterior targets

    def build_feature_weights(self, count: int) -> None:
        """A graph with no features describes each node by its neighbours instead."""
        assert self.schema is not None
        sizes = self.schema.sizes
        width = sizes.num_features if sizes.has_attributes else sizes.num_nodes
        self.feature_weights = nn.Parameter(torch.zeros(width, count)) if self.posterior_targets else None

    def weight_groups(self) -> list[dict[str, Any]]:
        if self.feature_weights is None:
            return super().weight_groups()
        others = [weight for weight in self.parameters() if weight is not self.feature_weights]
        # Steps on a share of the nodes are more numerous and noisier.
        share = (self.nodes_per_step or self.sizes.num_nodes) * self.trainer.accumulate_grad_batches
        lr = FEATURE_LR * min(1, share / self.sizes.num_nodes) ** 0.5
        return [{"params": others} | self.adam_settings, {"params": [self.feature_weights], "lr": lr}]

    def prepare_inputs(self) -> None:
        super().prepare_inputs()
        graph = self.attached.graph
        with torch.inference_mode(False), torch.no_grad():
            if self.posterior_targets and self._evidence_graph is not graph:
                self._evidence, self._evidence_graph = self._read_evidence(graph), graph
            self._evidence = move_data_to_device(self._evidence, self.data_device)

    def _read_evidence(self, graph: Graph) -> Evidence:
        state: SelfTrainingState = self.state
        adj = graph.adj.to(self.data_device)
        adj = adj.with_values(adj.values / adj.values.mean()) if self.tags.uses_weights else adj.binary()
        x = adj if graph.x is None else graph.x.to(self.data_device)
        if "feature_scales" not in state:
            state["feature_scales"] = feature_scales(x)
        return Evidence(tfidf(x, state["feature_scales"]), adj)

    @property
    def evidence(self) -> Evidence:
        assert self._evidence is not None, "no graph has been prepared for posterior targets"
        return self._evidence

    def posterior(self, clusters: Tensor, count: int) -> Tensor:
        """Return the posterior targets that follow from the present clusters."""
        state: SelfTrainingState = self.state
        return posterior_targets(*self.evidence, clusters, state.get("pretrain_clusters", clusters), count, self.seed)

    def with_feature_scores(self, scores: Tensor) -> Tensor:
        """Add the learned function of the features to the network's scores of all nodes, ``[N, K]``."""
        assert self.feature_weights is not None
        return scores + self.evidence.x @ self.feature_weights[:, : scores.shape[1]].to(scores.device)

    def posterior_term(self, scores: Tensor, nodes: Tensor | None) -> Tensor:
        """Return the KL term, given the network's scores of those nodes."""
        assert self.feature_weights is not None
        x = self.on_device(self.evidence.x if nodes is None else self.evidence.x[nodes])
        scores = scores + (x @ self.feature_weights[:, : scores.shape[1]]).float()
        return self.cluster_weight * F.kl_div(scores.log_softmax(1), self.batch_targets(nodes), reduction="batchmean")

    def target_bytes(self, nodes: int, count: int) -> float:
        """Estimate the memory of the KL term with its ``[N, K]`` tables, and of the features that it reads."""
        return 36 * nodes * count + (2 * feature_bytes(self.attached.graph) if self.posterior_targets else 0)
