"""DAEGC: deep attentional embedded graph clustering (Wang et al., IJCAI 2019)."""

from dataclasses import KW_ONLY, replace
from typing import Any, ClassVar, Literal, NamedTuple

import torch.nn.functional as F
from torch import Tensor

from nodelight.graph.agreement import by_agreement
from nodelight.graph.attributed import Graph
from nodelight.graph.features import idf, tfidf, unit_rows
from nodelight.graph.proximity import proximity, proximity_on_edges
from nodelight.graph.sampling import Layer, SampledBlocks, receptive_field, subgraph
from nodelight.graph.sizes import Sizes
from nodelight.graph.smoothing import REDUCED_WIDTH, Directions, hop_sum, reduction, with_self_loops
from nodelight.linalg.csr import Csr, Features, row_blocks
from nodelight.linalg.passes import by_rows
from nodelight.methods.attention import Attentive
from nodelight.methods.base import Losses
from nodelight.methods.daegc.layer import ProximityAttention, start_as_identity
from nodelight.methods.daegc.reconstruction import reconstruction_loss, weighted_target
from nodelight.methods.memory import feature_bytes
from nodelight.methods.self_training.base import SelfTrainingState
from nodelight.methods.self_training.centers import SelfTraining
from nodelight.methods.self_training.posterior import log_support
from nodelight.nn.stack import Stack
from nodelight.settings import Count, Natural, Positive, Preset, Weight
from nodelight.training.stopping import copy_weights

MIN_EMBEDDING_WIDTH = 16
PAPER_LR, TUNED_LR = 5e-3, 3e-4
MIN_PRETRAINING_GAIN = 0.02
"""Pretraining is undone unless it adds this much ``log_support``. It raises the edges' part a little on any graph."""


class Inputs(NamedTuple):
    x: Features
    graphs: Layer
    target: Csr


class State(SelfTrainingState, total=False):
    idf: Tensor
    """The training graph's weight for each feature."""
    axes: Tensor
    """Its features' main directions, ``[F, D]``."""
    centring: dict[str, Tensor]
    """The ``Directions`` that centre them."""
    untrained: dict[str, Tensor]
    """The encoder's first weights, until pretraining has been judged."""


class DAEGC(Attentive[Inputs, State], SelfTraining[Inputs, State]):
    """A graph-attention auto-encoder, refined by self-training. An epoch is linear in nodes and edges.

    Both presets follow the code that reproduced the paper's scores: embeddings have unit length, self-loops join the
    target, and attention covers direct neighbours.

    Paper: Wang et al., *Attributed Graph Clustering: A Deep Attentional Embedding Approach*, IJCAI 2019.

    Args:
        hidden_channels: The width of the first attention layer.
        out_channels: The width of the embedding. The default is ``num_clusters``, and at least 16.
        hops: The order of the proximity matrix (t).
        neighbourhood: Attend over direct neighbours, or, as the paper describes, over all within ``hops``.
        tfidf: Weigh rare features up and scale rows to unit length, rather than take them as they are.
        main_directions: Read the centred main directions of the smoothed features, twice as many as ``out_channels``.
            Edges then weigh less where their ends disagree, and the encoder starts by passing its input on. The paper
            reads the features themselves, from random weights.
        smoothing_hops: The features are summed over this many hops for that.
        self_weight: The weight of each node's self-loop, as a share of its degree, so that a node with many neighbours
            is not lost among them. The paper has 0, with which every self-loop is one edge.
        edge_weight: The extra weight of the edges in the reconstruction, all together. In the paper's plain mean over
            pairs, which is 0 here, they weigh only as much as the graph is dense.
        lr: Adam's learning rate in pretraining. The default is 0.0003 with ``main_directions``, and otherwise 0.005.
        cluster_lr: Its rate in self-training.
        weight_decay: Adam's L2 penalty.
        fanout: With ``batch_size``, the neighbours sampled for each node in each layer.
        preset: ``paper`` changes the defaults to the paper's method. A setting that is given overrides either preset.

    Example:
        >>> graph = nl.Planted(60, 3, signal=2, homophily=0.95)
        >>> nl.fit(nl.DAEGC(num_clusters=3), graph, max_epochs=10).metrics["cluster/nmi"] > 0.8
        True
    """

    _: KW_ONLY
    hidden_channels: Count = 256
    out_channels: Count | None = None
    hops: Count = 2
    neighbourhood: Literal["edges", "hops"] = "edges"
    tfidf: bool = True
    main_directions: bool = True
    smoothing_hops: Natural = 4
    self_weight: Weight = 0.5
    edge_weight: Weight = 1.0
    lr: Positive | None = None
    cluster_lr: Positive = 1e-4
    weight_decay: Weight = 0.0
    fanout: Count = 10
    preset: Preset = "tuned"

    paper_settings: ClassVar = {
        "out_channels": 16,
        "tfidf": False,
        "main_directions": False,
        "self_weight": 0.0,
        "edge_weight": 0.0,
        "weight_decay": 0.005,
        "posterior_targets": False,
        "tolerance": 0.0,
    }
    tags = replace(SelfTraining.tags, inductive=True)
    adjustable = ("cluster_lr", "fanout")

    @property
    def epochs(self) -> int:
        """Sharpened targets move the clusters slowly, and get twice as many epochs."""
        return self.pretrain_epochs + self.default_epochs * (1 if self.posterior_targets else 2)

    @property
    def shares(self) -> tuple[float, ...]:
        """How much each of the prepared graphs adds to a layer's output."""
        return (1.0,)

    @property
    def adam_settings(self) -> dict[str, Any]:
        pretrain_lr = self.lr or (TUNED_LR if self.main_directions else PAPER_LR)
        return super().adam_settings | {"lr": self.cluster_lr if self.refining else pretrain_lr}

    def on_train_start(self) -> None:
        # Too many steps of pretraining make the clusters worse, so an epoch's batches add up to one step.
        if self.trainer.accumulate_grad_batches == 1:
            self.trainer.accumulate_grad_batches = max(1, int(self.trainer.num_training_batches))
        super().on_train_start()
        if self.posterior_targets and self.main_directions and not self.refining:
            self.state.setdefault("untrained", copy_weights(self.encoder))

    def new_targets(self) -> tuple[Tensor, Tensor]:
        if (untrained := self.state.pop("untrained", None)) and self.global_step:
            self._undo_harmful_pretraining(untrained)
        return super().new_targets()

    def _undo_harmful_pretraining(self, untrained: dict[str, Tensor]) -> None:
        """Pretraining sees only the edges, and on many graphs it leaves worse clusters than it started with."""
        pretrained, gain = copy_weights(self.encoder), self._support()
        self.encoder.load_state_dict(untrained)
        gain -= self._support()
        if self.ranks.gather(gain)[0] >= MIN_PRETRAINING_GAIN:
            self.encoder.load_state_dict(pretrained)
        else:
            self.note("Pretraining did not improve the clusters, so self-training starts from the first weights.")

    def _support(self) -> float:
        return log_support(*self.evidence, self.kmeans_of(self.embed())[0], self.num_clusters, self.seed)

    @property
    def embedding_width(self) -> int:
        return self.out_channels or max(MIN_EMBEDDING_WIDTH, self.num_clusters)

    @property
    def input_width(self) -> int:
        num_nodes, _, num_features = self.sizes[:3]
        return min(2 * self.embedding_width, num_features, num_nodes) if self.main_directions else num_features

    def build(self, sizes: Sizes) -> None:
        widths, weighted = (
            (self.input_width, self.hidden_channels, self.embedding_width),
            sizes.weighted or self.self_weight > 0,
        )
        self.encoder = Stack(ProximityAttention(*pair, self.shares, weighted) for pair in zip(widths, widths[1:]))
        if self.main_directions:
            start_as_identity(*self.encoder)
        self.build_centers(self.embedding_width)

    def prepare(self, graph: Graph) -> Inputs:
        x, loops = self._features(graph), with_self_loops(graph.adj, self.self_weight)
        if self.main_directions:
            loops = by_agreement(loops, x)
        near = proximity_on_edges if self.neighbourhood == "edges" else proximity
        return Inputs(x, (near(loops.row_normalized(), self.hops),), weighted_target(loops, self.edge_weight))

    def _features(self, graph: Graph) -> Features:
        """The encoder's input. What is fitted to the training graph is kept, so that another graph is read alike."""
        x, state = graph.features, self.state
        if self.tfidf:
            if "idf" not in state:
                state["idf"] = idf(x)
            x = tfidf(x, state["idf"])
        if not self.main_directions:
            return x
        if "axes" not in state:
            state["axes"] = reduction(x, max(REDUCED_WIDTH, self.input_width), self.seed)
        axes = state["axes"]
        scores = by_rows(lambda rows: unit_rows(x[rows] @ axes), row_blocks(x, axes.shape[1]))
        smoothed = hop_sum(scores, graph.adj, self.smoothing_hops)
        if "centring" not in state:
            state["centring"] = Directions.fit(smoothed, self.input_width)._asdict()
        return Directions(**state["centring"])(smoothed)

    def cut(self, nodes: Tensor | None) -> tuple[SampledBlocks, Csr]:
        x, graphs, target = self.inputs
        # The pairs within a random batch are a fair sample of all pairs.
        return receptive_field(x, graphs, nodes, 2, self.fanout), target if nodes is None else subgraph(target, nodes)

    def losses(self, nodes: Tensor | None) -> Losses:
        field, target = self.batch(nodes)
        z = F.normalize(self.encoder(field).float())
        return {"reconstruction": reconstruction_loss(z, target), "clustering": self.clustering_term(z, nodes)}

    def embed(self) -> Tensor:
        z = self.encoder.layerwise(self.inputs.x, self.inputs.graphs, self.inference_batch, workers=self.ranks)
        return self.ranks.row_wise(F.normalize, z)

    def attention_input(self) -> tuple[Stack, SampledBlocks]:
        return self.encoder, receptive_field(self.inputs.x, self.inputs.graphs, None, len(self.encoder))

    def step_bytes(self, nodes: int, edges: int) -> float:
        encoder = 14 * nodes * self.hidden_channels + 130 * edges * len(self.shares)
        return encoder + 2 * feature_bytes(self.attached.graph) + self.clustering_bytes(nodes)
