"""GAT: graph attention networks (Veličković et al., ICLR 2018)."""

from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor

from nodelight.graph.attributed import Graph
from nodelight.graph.sampling import SampledBlocks, receptive_field
from nodelight.graph.sizes import Sizes
from nodelight.linalg.csr import Csr, Features
from nodelight.methods.attention import Attentive
from nodelight.methods.base import Losses
from nodelight.methods.classification import Classification, cross_entropy
from nodelight.methods.gat.defaults import disagreement, is_mostly_validation, scaled_features
from nodelight.methods.gat.layer import GATLayer
from nodelight.methods.gat.stopping import BestValidation
from nodelight.methods.memory import feature_bytes
from nodelight.nn.stack import Stack
from nodelight.settings import Count, Positive, Preset, Rate, Weight
from nodelight.tasks.prediction import Prediction

DECAY_PER_LABEL = 0.2
"""The default ``weight_decay`` is this over the number of training labels, as a prior's weight would be."""
FEW_FEATURES = 64
"""So few features are columns that each say something of their own, and none can be spared for dropout."""


class Examples(NamedTuple):
    """Some labelled nodes: all that the network needs to compute them, and their labels."""

    field: SampledBlocks
    y: Tensor


class Inputs(NamedTuple):
    """The features, the edges with self-loops, and the graph. Without batches, its labelled parts are cut once."""

    x: Features
    loops: Csr
    labels: Graph
    train: Examples | None = None
    val: Examples | None = None
    both: Examples | None = None


class GAT(Attentive[Inputs], Classification[Inputs]):
    """Each node attends over its neighbours. A step computes only the nodes that the training labels can reach.

    Paper: Veličković et al., *Graph Attention Networks*, ICLR 2018. The defaults are for a user's table.

    Args:
        hidden_channels: The width of each head.
        heads: The attention heads in each hidden layer.
        num_layers: The number of layers, counting the output layer.
        dropout: The rate on each layer's input and on the attention. Up to 64 features are never dropped.
        output_heads: The heads that the last layer averages.
        v2: Score edges as GATv2 does, which lets each node rank its neighbours in its own way.
        skip: Add a skip connection across each hidden layer after the first.
        normalize: True scales each row of sparse features to sum to one, as the paper does. By default the rows of a
            sparse matrix get length one, and a table's columns stay as they were encoded.
        lr: Adam's learning rate.
        weight_decay: Adam's L2 penalty. By default it is 0.2 over the number of training labels.
        patience: Epochs to wait for a better validation accuracy or loss.
        fanout: With ``batch_size``, the neighbours sampled for each node in each layer. None takes all.
        self_weight: Each layer adds this times a linear map of the node's own input. The paper has 0. By default it
            is near 0 if linked known nodes agree, and 1 if they agree no more than by chance.
        head_dropout: Drop out as the paper does: any input, with a mask for each head, and the messages too.
        refit: Train a second network on the training and validation labels together, and answer with that. The first
            still decides when to stop, and answers for the validation nodes. By default this is done if the
            validation labels are the more numerous.
        all_labels: If nodelight made the split, fit again from every known answer, for the nodes that have none.
        preset: ``paper`` changes the defaults to the paper's for Cora. A setting that is given overrides either preset.

    Example:
        >>> result = nl.fit(nl.GAT(lr=0.05, dropout=0), nl.Planted(60, 3, signal=2, homophily=0.95), max_epochs=15)
        >>> result.metrics["test/acc"] > 0.8
        True
    """

    hidden_channels: Count = 8
    heads: Count = 8
    num_layers: Count = 2
    output_heads: Count = 1
    dropout: Rate = 0.6
    v2: bool = False
    skip: bool = False
    normalize: bool | None = None
    lr: Positive = 0.01
    weight_decay: Weight | None = None
    patience: Count = 50
    fanout: Count | None = 15
    self_weight: Weight | None = None
    head_dropout: bool = False
    refit: bool | None = None
    all_labels: bool = True
    preset: Preset = "tuned"

    paper_settings: ClassVar = {
        "normalize": True,
        "lr": 0.005,
        "weight_decay": 0.0005,
        "patience": 100,
        "self_weight": 0.0,
        "head_dropout": True,
        "refit": False,
        "all_labels": False,
    }
    default_epochs = 2000
    tags = replace(Classification.tags, inductive=True, handles_multilabel=True, uses_weights=False)
    adjustable = ("fanout",)
    train_only_settings: ClassVar = {"refit": False, "all_labels": False}

    def build(self, sizes: Sizes) -> None:
        assert self.schema is not None
        refit = is_mostly_validation(self.schema) if self.refit is None else self.refit
        self.network = self._layers(sizes)
        self.refitted = self._layers(sizes) if refit else None

    def _layers(self, sizes: Sizes) -> Stack:
        widths = [sizes.num_features] + [self.hidden_channels * self.heads] * (self.num_layers - 1)
        layers = Stack()
        for depth, width in enumerate(widths):
            hidden = depth < self.num_layers - 1
            shape = (self.hidden_channels, self.heads) if hidden else (sizes.num_classes, self.output_heads)
            layers.append(
                GATLayer(
                    width,
                    *shape,
                    self.dropout,
                    hidden,
                    self.v2,
                    skip=self.skip and hidden and depth > 0,
                    head_dropout=self.head_dropout,
                    self_path=self.self_weight != 0,
                    drops_input=self.head_dropout or depth > 0 or width > FEW_FEATURES,
                )
            )
        return layers

    def stopping(self) -> BestValidation:
        return BestValidation(self.patience)

    @property
    def adam_settings(self) -> dict[str, Any]:
        train = self.attached.graph.train
        assert train is not None
        # With several labels a node, the loss is a mean over the classes too.
        labels = len(train) * (self.sizes.num_classes if self.sizes.multilabel else 1)
        decay = DECAY_PER_LABEL / labels if self.weight_decay is None else self.weight_decay
        return {"lr": self.lr, "weight_decay": decay}

    def prepare(self, graph: Graph) -> Inputs:
        if self.self_weight is None and "self_weight" not in self.state:
            self.state["self_weight"] = disagreement(graph)
        inputs = Inputs(scaled_features(graph, self.normalize), graph.adj.with_diagonal(), graph)
        if self.batch_size or graph.train is None or graph.val is None:
            return inputs
        both = None if self.refitted is None else self._examples(inputs, torch.cat([graph.train, graph.val]))
        return inputs._replace(
            train=self._examples(inputs, graph.train), val=self._examples(inputs, graph.val), both=both
        )

    def _examples(self, inputs: Inputs, nodes: Tensor, fanout: int | None = None) -> Examples:
        assert inputs.labels.y is not None
        field = receptive_field(inputs.x, (inputs.loops,), nodes, self.num_layers, fanout)
        return Examples(field, inputs.labels.y[nodes])

    def on_train_start(self) -> None:
        super().on_train_start()
        for layer in self.modules():
            if isinstance(layer, GATLayer) and layer.self_path:
                layer.self_weight.fill_(self.state["self_weight"] if self.self_weight is None else self.self_weight)

    def cut(self, nodes: Tensor | None) -> tuple[Examples | None, Examples | None]:
        """Return the examples of each network. The refitted one adds validation nodes to the first one's."""
        inputs, val = self.inputs, self.inputs.labels.val
        if nodes is None:
            return inputs.train, inputs.both
        train = self._examples(inputs, nodes, self.fanout)
        if self.refitted is None or val is None:
            return train, None
        drawn = val[torch.randperm(len(val), device=val.device)[: len(nodes)]]
        return train, self._examples(inputs, torch.cat([nodes, drawn]), self.fanout)

    def losses(self, nodes: Tensor | None) -> Losses:
        (train, both), labels = self.batch(nodes), self.inputs.labels
        terms = {"cross_entropy": cross_entropy(self.network(train.field), train.y)}
        if self.refitted is not None:
            assert labels.train is not None and labels.val is not None
            errors = cross_entropy(self.refitted(both.field), both.y, reduction="none")
            # Every label weighs as much against the decay as a training label does in the first network.
            trained, added = errors[: len(train.y)], errors[len(train.y) :]
            terms["refit"] = trained.mean() + (len(labels.val) / len(labels.train) * added.mean() if len(added) else 0)
        return terms

    def validation_logits(self, nodes: Tensor) -> Tensor:
        x, loops, _, _, val, _ = self.inputs
        if val is not None:
            return self.network(val.field)
        *layers, last = self.network
        if not layers or loops.counts[nodes].sum() < len(loops):
            return self.network.layerwise(x, (loops,), self.inference_batch, nodes, workers=self.ranks)
        # These nodes reach most of the graph, and each rank would take long to work out just which part.
        hidden = Stack(layers).layerwise(x, (loops,), self.inference_batch, workers=self.ranks)
        return Stack([last]).layerwise(hidden, (loops,), self.inference_batch, nodes, workers=self.ranks)

    def infer(self) -> Prediction:
        (x, loops, labels), (*layers, last) = self.inputs[:3], self.refitted or self.network
        hidden = Stack(layers).layerwise(x, (loops,), self.inference_batch, workers=self.ranks) if layers else x
        logits = answers = Stack([last]).layerwise(hidden, (loops,), self.inference_batch, workers=self.ranks)
        if self.refitted is not None and labels.val is not None and len(labels.val):
            self.note("GAT also learned from the validation labels. --model.refit false keeps to the training labels.")
            answers = logits.index_copy(0, labels.val, self.validation_logits(labels.val))
        probabilities = self._probabilities(answers)
        return Prediction(
            probabilities=probabilities,
            embedding=hidden if isinstance(hidden, Tensor) and layers else logits,
        )

    def step_bytes(self, nodes: int, edges: int) -> float:
        def layer(heads: int, channels: int) -> int:
            per_channel = 25 if self.self_weight == 0 else 43
            return heads * ((70 + 12 * channels * self.v2) * edges + per_channel * channels * nodes)

        hidden, output = layer(self.heads, self.hidden_channels), layer(self.output_heads, self.sizes.num_classes)
        # Dropout makes a copy of the features for each of its masks.
        features = (
            2 * (self.heads if self.head_dropout else 1) * feature_bytes(self.attached.graph) if self.dropout else 0
        )
        # A step covers only the nodes that the training labels reach. Prediction covers all, one layer at a time.
        train = self.attached.graph.train
        labelled = nodes if train is None else len(train)
        reached = min(1, labelled * (edges / nodes) ** (self.num_layers - 1) / nodes)
        networks = 1 if self.refitted is None else 2
        step = networks * reached * (features + (self.num_layers - 1) * hidden + output)
        return max(step, 0.6 * hidden + 28 * nodes * self.sizes.num_classes)

    def _probabilities(self, logits: Tensor) -> Tensor:
        return logits.sigmoid() if self.sizes.multilabel else logits.softmax(1)

    def attention_input(self) -> tuple[Stack, SampledBlocks]:
        return self.refitted or self.network, receptive_field(
            self.inputs.x, (self.inputs.loops,), None, self.num_layers
        )
