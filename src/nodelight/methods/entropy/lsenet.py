"""LSEnet: a partitioning tree learned in hyperbolic space (Sun et al., ICML 2024), after the authors' 2025 revision."""

import math
from dataclasses import KW_ONLY
from typing import Annotated, ClassVar, NamedTuple

import torch
from annotated_types import Ge
from torch import Tensor, nn

from nodelight.graph.agreement import by_agreement
from nodelight.graph.attributed import Graph
from nodelight.graph.entropy import differentiable_entropy, nested, structural_entropy
from nodelight.graph.features import unit_rows
from nodelight.graph.neighbours import Form
from nodelight.graph.partition import renumber
from nodelight.graph.sampling import SampledBlocks, draw_neighbour, receptive_field
from nodelight.graph.sizes import Sizes
from nodelight.graph.smoothing import smoothed_features, with_self_loops
from nodelight.linalg.csr import Csr, Features
from nodelight.linalg.kmeans import cluster_means, kmeans, nearest_center
from nodelight.linalg.pattern import Pattern
from nodelight.linalg.svd import principal_axes
from nodelight.methods.base import Losses
from nodelight.methods.entropy import lorentz
from nodelight.methods.entropy.counting import count_modules
from nodelight.methods.entropy.greedy import merge_down, split_up
from nodelight.methods.entropy.stopping import LowestEntropy
from nodelight.methods.self_training.base import SelfTrainingState, TargetTraining
from nodelight.nn.stack import Stack
from nodelight.settings import Count, Natural, Positive, Preset, Rate, Weight
from nodelight.tasks.prediction import Prediction, Tree

MIN_INPUT_WIDTH = 32
USUAL_WIDTH, MAX_MODULES = 10, 256
START_WEIGHT = 3.0
CHECK_EVERY = 10
TARGET_EPOCHS, PAPER_EPOCHS = 50, 2000
MAX_STRAY_SIZE = 8


class Inputs(NamedTuple):
    x: Features
    loops: Csr
    objective: Csr
    adj: Csr
    start: Tensor


class State(SelfTrainingState, total=False):
    start: Tensor
    """The clusters that pretraining learns. Another processor might number them differently, so they are kept."""
    features: Tensor
    """The smoothed input. It is kept, as another machine's SVD might give other signs."""
    width: int
    """The top level's width, if it was found from the graph."""


class LSEnet(TargetTraining[Inputs, State]):
    """Lorentz convolutions embed the leaves; assigners and centroids build each level from the one below.

    The loss is the differentiable structural information, with a KL term towards posterior targets for the lowest
    level. Without those targets, the epoch whose hardened tree has the least entropy is kept.

    Paper: Sun et al., *LSEnet: Lorentz Structural Entropy Neural Network for Deep Graph Clustering*, ICML 2024.

    Args:
        num_clusters: Cut the tree to this count. Unset, the clusters are the top level's modules.
        width: The most modules at the top level. The default is ``num_clusters``. If that is unset too, it is found
            from the graph, up to 256.
        height: The tree's height. 2 is root, modules, nodes.
        branching: How many times wider each further level is.
        in_channels: The most main directions read. It reads twice as many as the top level is wide, and at least 32.
        hidden_channels: The width of the hyperbolic layers.
        dropout: The rate on each layer's input.
        temperature: Lower values make each node's share of its parents sharper.
        neighbours: How many similar nodes each node is also linked to in the loss.
        augment_weight: The weight, in the loss, of links to each node's nearest neighbours by smoothed features.
        smoothing_hops: The input is the features' main directions, summed over this many hops.
        agreement: Weigh an edge less where its ends' inputs disagree. The paper takes the edges as they are.
        self_weight: The weight of each node's self-loop, as a share of its degree. The paper's 0 makes it one edge.
        form: The search for nearest neighbours. ``auto`` is exact up to 20,000 nodes (500,000 on a GPU).
        pretrain_epochs: At first the lowest level is also pulled towards k-means of the input. From a random start,
            entropy alone sticks in worse trees. The default is 10 for each doubling of that level's width, and at
            least 30.
        lr: Adam's learning rate.
        weight_decay: Adam's L2 penalty.
        patience: Without ``posterior_targets``, epochs to wait for a lower hardened entropy.
        fanout: With ``batch_size``, the neighbours sampled for each node in each layer.
        main_directions: Without it, the network reads the features themselves, as the paper's does.
        standardise_votes: Standardise the points before they vote for parents. The paper does not.
        leaf_links: The weight of links from each leaf to its nearest leaves, which every step finds again and adds to
            the graph, in quadratic time. The paper has 0.01. Steps in batches do without them.
        preset: ``paper`` changes the defaults to the paper's method. A setting that is given overrides either preset.

    Example:
        >>> result = nl.fit(nl.LSEnet(num_clusters=3, height=3), nl.Planted(60, 3), max_epochs=5)
        >>> list(result.predictions.filter(like="level"))
        ['level_1', 'level_2']
    """

    num_clusters: Count | None = None
    _: KW_ONLY
    width: Count | None = None
    height: Annotated[int, Ge(2)] = 2
    branching: Count = 4
    in_channels: Count = 128
    hidden_channels: Count = 64
    dropout: Rate = 0.1
    temperature: Positive = 1.0
    augment_weight: Weight = 3.0
    neighbours: Count = 20
    smoothing_hops: Natural = 4
    agreement: bool = True
    self_weight: Weight = 0.5
    form: Form = "auto"
    pretrain_epochs: Natural | None = None
    lr: Positive = 0.003
    weight_decay: Weight = 0.0
    patience: Count = 50
    fanout: Count = 5
    main_directions: bool = True
    standardise_votes: bool = True
    leaf_links: Weight = 0.0
    preset: Preset = "tuned"

    paper_settings: ClassVar = {
        "posterior_targets": False,
        "hidden_channels": 512,
        "augment_weight": 0.0,
        "neighbours": 8,
        "agreement": False,
        "self_weight": 0.0,
        "pretrain_epochs": 0,
        "lr": 0.001,
        "patience": PAPER_EPOCHS,
        "main_directions": False,
        "standardise_votes": False,
        "leaf_links": 0.01,
    }
    default_epochs = 150
    adjustable = ("fanout",)

    @property
    def epochs(self) -> int:
        if self.preset == "paper":
            return PAPER_EPOCHS
        widest = (self.width or self.num_clusters or MAX_MODULES) * self.branching ** (self.height - 2)
        return self._pretraining_length(widest) + TARGET_EPOCHS if self.posterior_targets else self.default_epochs

    @property
    def has_targets(self) -> bool:
        return self.posterior_targets

    @property
    def first_target_epoch(self) -> int:
        return self._pretraining_length(self._widths(self.top_width)[0])

    def _pretraining_length(self, width: int) -> int:
        """Votes among many parents take longer to sharpen, and while they are blurred, entropy merges modules."""
        return 10 * max(3, int(math.log2(width))) if self.pretrain_epochs is None else self.pretrain_epochs

    @property
    def phase(self) -> str:
        if self.posterior_targets:
            return super().phase
        return "pretraining" if self.current_epoch < self.first_target_epoch else "clustering"

    @property
    def top_width(self) -> int:
        """The top level's width, as given or as found. Before that, a usual one serves the estimate of memory."""
        return self.width or self.num_clusters or self.state.get("width", USUAL_WIDTH)

    @property
    def _widest(self) -> int:
        """The layers are built before the width is found, so they have room for the most that it can be."""
        return self.width or self.num_clusters or min(MAX_MODULES, max(2, self.sizes.num_nodes // 4))

    def _widths(self, top: int) -> list[int]:
        """Of each level, from the leaves up."""
        return [min(top * self.branching**depth, self.sizes.num_nodes) for depth in reversed(range(self.height - 1))]

    def _input_width(self, top: int) -> int:
        return min(self.in_channels, max(MIN_INPUT_WIDTH, 2 * top))

    def build(self, sizes: Sizes) -> None:
        channels, top = self.hidden_channels, self._widest
        lowest, *higher = (
            lorentz.Assigner(channels, width, self.temperature, self.standardise_votes) for width in self._widths(top)
        )
        in_channels = self._input_width(top) if self.main_directions else sizes.num_features
        first = lorentz.LorentzConv(in_channels, channels, self.dropout, first=True)
        self.leaves = Stack([first, lorentz.LorentzConv(channels, channels, self.dropout, first=False), lowest])
        self.assigners = nn.ModuleList(higher)
        self.build_feature_weights(self._widths(top)[0])

    def _narrow_assigners(self) -> None:
        for assigner, width in zip([self.leaves[-1], *self.assigners], self._widths(self.top_width)):
            assigner.num_parents = width

    def stopping(self) -> LowestEntropy | None:
        return None if self.posterior_targets else LowestEntropy(CHECK_EVERY, self.patience)

    def prepare(self, graph: Graph) -> Inputs:
        widest = self._input_width(self._widest)
        if "features" not in self.state:
            x = smoothed_features(graph.features, graph.adj, self.smoothing_hops, widest, self.seed)
            if not (self.width or self.num_clusters):
                self.state["width"] = self._find_width(x, graph.adj)
            self.state["features"] = unit_rows(x[:, : self._input_width(self.top_width)])
        x = self.state["features"]
        loops = self._weighed(with_self_loops(graph.adj, self.self_weight), x)
        points, objective = self._points(x, loops), self._weighed(graph.adj, x).symmetric_normalized()
        if self.augment_weight:
            near = self.similar_nodes(points, self.neighbours, self.form).symmetric_normalized()
            objective = objective.merged(near.with_values(self.augment_weight * near.values))
        if "start" not in self.state:
            self.state["start"] = kmeans(points, self._widths(self.top_width)[0], seed=self.seed)[0]
        read = nn.functional.pad(x, (0, widest - x.shape[1])) if self.main_directions else unit_rows(graph.features)
        return Inputs(read, loops.symmetric_normalized(), objective, graph.adj, self.state["start"])

    def _weighed(self, adj: Csr, x: Tensor) -> Csr:
        return by_agreement(adj, x) if self.agreement else adj

    def _points(self, x: Tensor, loops: Csr) -> Tensor:
        """What k-means and the neighbour search compare. One more step, along edges that agree, removes noise."""
        return unit_rows(loops @ x) if self.agreement else x

    def _find_width(self, x: Tensor, adj: Csr) -> int:
        points = self._points(x, self._weighed(with_self_loops(adj, self.self_weight), x))

        def partition(count: int) -> Tensor:
            return kmeans(unit_rows(points[:, : self._input_width(count)]), count, 2, self.seed)[0]

        return count_modules(adj, partition, min(self._widest, len(x)))

    def cut(self, nodes: Tensor | None) -> tuple[SampledBlocks, Csr, Tensor | None]:
        """Return the field, the graph of the loss, and that graph's nodes: the batch and a drawn neighbour of each."""
        x, loops, graph = self.inputs[:3]
        if nodes is not None:
            nodes, graph = _edge_sample(graph, nodes)
        return receptive_field(x, (loops,), nodes, len(self.leaves), self.fanout), graph, nodes

    def losses(self, nodes: Tensor | None) -> Losses:
        self._narrow_assigners()
        field, graph, nodes = self.batch(nodes)
        nodes = None if nodes is None else nodes.to(self.data_device)
        with torch.autocast(self.device.type, enabled=False):  # hyperbolic coordinates do not survive half precision
            if self.leaf_links and nodes is None:
                field, graph = self._with_leaf_links(field, graph)
            assignments = self._grow(self.leaves(field), graph)[1]
            terms = {"entropy": differentiable_entropy(graph, assignments)}
        if self.phase == "pretraining":
            start = self.on_device(self.inputs.start if nodes is None else self.inputs.start[nodes])
            terms["start"] = START_WEIGHT * nn.functional.nll_loss(_log(assignments[0]), start)
        elif self.posterior_targets:
            terms["clustering"] = self.posterior_term(_log(assignments[0]), nodes)
        return terms

    @torch.no_grad()
    def _with_leaf_links(self, field: SampledBlocks, graph: Csr) -> tuple[SampledBlocks, Csr]:
        (loops,), points = field.layers[0], field.x
        for layer in list(self.leaves)[:-1]:
            points = layer(points, loops)
        assert isinstance(points, Tensor)
        links = lorentz.nearest_points(points, self.neighbours)
        links = links.with_values(self.leaf_links * links.values)
        return SampledBlocks(field.x, [(loops.merged(links),)] * len(self.leaves)), graph.merged(links)

    def new_targets(self) -> tuple[Tensor, Tensor]:
        modules = self._hardened()[1][-1]
        return self.posterior(modules, self._widths(self.top_width)[0]), modules

    def embed(self) -> Tensor:
        return self._hardened()[0]

    @torch.no_grad()
    def hardened_entropy(self) -> float:
        self.eval()
        levels = self._hardened()[1]
        self.train()
        return float(structural_entropy(self.inputs.objective, levels))

    def infer(self) -> Prediction:
        z, (modules, *lower) = self._hardened()
        clusters = _dissolve_small(z, renumber(modules))
        if self.num_clusters is not None:
            clusters = split_up(
                z, merge_down(self.inputs.objective, clusters, self.num_clusters), self.num_clusters, self.seed
            )
        levels = nested([clusters, *lower])
        details = {
            "width": self.top_width,
            "tree_entropy": float(structural_entropy(self.inputs.adj, levels)),
        }
        before = self.inputs.start if self.height == 2 and self.width in (None, self.num_clusters) else None
        return Prediction(levels[0], embedding=z, pretrain_clusters=before, tree=_on_disc(z, levels), details=details)

    def step_bytes(self, nodes: int, edges: int) -> float:
        width = self._widths(self.top_width)[0]
        targets = self.target_bytes(nodes, width) if self.posterior_targets else 0
        return nodes * (110 * self.hidden_channels + 50 * width) + 200 * edges + targets

    def _grow(self, leaves: Tensor, graph: Csr) -> tuple[Tensor, list[Tensor]]:
        """The leaves' points, and each level's shares of its parents, from the leaves up."""
        split = self.hidden_channels + 1
        points, assignments = leaves[:, :split], [leaves[:, split:]]
        for assigner in self.assigners:
            shares = assignments[-1]
            points = lorentz.centroid(shares.T, points).to(self.device)
            graph = _complete((shares.T @ (graph @ shares)).to(self.device))
            assignments.append(assigner(points, graph)[:, split:])
        return leaves[:, :split], assignments

    def _hardened(self) -> tuple[Tensor, list[Tensor]]:
        """The leaves in the tangent space, and their modules at each level from the top."""
        self._narrow_assigners()
        x, loops, graph = self.inputs[:3]
        points, (shares, *higher) = self._grow(self.leaves.layerwise(x, (loops,), self.inference_batch), graph)
        if self.refining:
            shares = self.with_feature_scores(_log(shares)).softmax(1)
        elif self.posterior_targets:  # The network is still learning to repeat the start.
            shares = nn.functional.one_hot(self.inputs.start, shares.shape[1]).float()
        levels = [shares.argmax(1)]
        for assignment in higher:
            shares = shares @ assignment.to(shares.device)
            levels.insert(0, shares.argmax(1))
        return lorentz.log_origin(points), levels


def _log(shares: Tensor) -> Tensor:
    return (shares + 1e-6).log()


def _complete(weights: Tensor) -> Csr:
    index = torch.arange(len(weights) + 1, device=weights.device)
    return Csr(Pattern(index * len(weights), index[:-1].repeat(len(weights)), len(weights)), weights.flatten())


def _edge_sample(graph: Csr, nodes: Tensor) -> tuple[Tensor, Csr]:
    """One drawn edge for each node, carrying its whole degree: a small graph of the same expected cuts."""
    members, ends = torch.stack([nodes, draw_neighbour(graph, nodes)]).unique(return_inverse=True)
    weights = graph[nodes].row_sums().repeat(2)
    return members, Csr.from_entries(ends.flatten(), ends.flip(0).flatten(), weights, (len(members), len(members)))


def _dissolve_small(z: Tensor, modules: Tensor) -> Tensor:
    """The members of a stray module, small in itself and beside the rest, go to the nearest other one."""
    sizes = modules.bincount()
    kept = (sizes > min(MAX_STRAY_SIZE, len(z) / len(sizes) / 4)).nonzero()[:, 0]
    nearest = kept[nearest_center(z, cluster_means(z, modules)[kept])[0]]
    return renumber(torch.where(torch.isin(modules, kept), modules, nearest))


def _on_disc(z: Tensor, levels: list[Tensor]) -> Tree:
    """Lay the tree on the Poincaré disc through the two main directions about the leaves' mean."""
    centred = z - z.mean(0)
    flat = nn.functional.pad(centred @ principal_axes(centred, 2)[1], (0, max(0, 2 - z.shape[1])))
    points = lorentz.exp_origin(flat)
    modules = [
        lorentz.centroid(
            Csr.from_entries(
                level, torch.arange(len(z), device=z.device), z.new_ones(len(z)), (int(level.max()) + 1, len(z))
            ),
            points,
        )
        for level in levels
    ]
    return Tree(levels, [lorentz.to_poincare(part) for part in modules], lorentz.to_poincare(points))
