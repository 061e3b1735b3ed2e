"""LSEnet: a partitioning tree learned in hyperbolic space (Sun et al., ICML 2024), after the authors' 2025 revision."""

import math
from dataclasses import KW_ONLY
from typing import Annotated, NamedTuple, TypedDict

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
from nodelight.linalg.csr import Csr
from nodelight.linalg.kmeans import cluster_means, kmeans, nearest_center
from nodelight.linalg.pattern import Pattern
from nodelight.linalg.svd import principal_axes
from nodelight.methods.base import Losses
from nodelight.methods.clustering import Clustering
from nodelight.methods.entropy import lorentz
from nodelight.methods.entropy.counting import count_modules
from nodelight.methods.entropy.greedy import merge_down, split_up
from nodelight.methods.entropy.stopping import LowestEntropy
from nodelight.nn.stack import Stack
from nodelight.settings import Count, Natural, Positive, Rate, Weight
from nodelight.tasks.prediction import Prediction, Tree

NARROWEST_INPUT = 32
USUAL_WIDTH, MOST_MODULES = 10, 256
START_WEIGHT = 3.0
CHECK_EVERY = 10
SMALLEST_MODULE = 8


class Inputs(NamedTuple):
    x: Tensor
    loops: Csr
    objective: Csr
    adj: Csr
    start: Tensor


class State(TypedDict, total=False):
    features: Tensor
    """The smoothed input. It is kept, as another machine's SVD might give other signs."""
    width: int
    """The top level's width, if it was found from the graph."""


class LSEnet(Clustering[Inputs, State]):
    """Lorentz convolutions embed the leaves; assigners and centroids build each level from the one below.

    The only loss is the differentiable structural information. Of all epochs, the one whose hardened tree has the
    least entropy is kept.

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
        patience: Epochs to wait for a lower hardened entropy.
        fanout: With ``batch_size``, the neighbours sampled for each node in each layer.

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

    default_epochs = 150
    adjustable = ("fanout", "pretrain_epochs")

    @property
    def phase(self) -> str:
        # Votes among many parents take longer to sharpen, and while they are blurred, entropy merges modules.
        usual = 10 * max(3, int(math.log2(self._widths(self.top_width)[0])))
        epochs = usual if self.pretrain_epochs is None else self.pretrain_epochs
        return "pretraining" if self.current_epoch < epochs else "clustering"

    @property
    def top_width(self) -> int:
        """The top level's width, as given or as found. Before that, a usual one serves the estimate of memory."""
        return self.width or self.num_clusters or self.state.get("width", USUAL_WIDTH)

    @property
    def _widest(self) -> int:
        """The layers are built before the width is found, so they have room for the most that it can be."""
        return self.width or self.num_clusters or min(MOST_MODULES, max(2, self.sizes.num_nodes // 4))

    def _widths(self, top: int) -> list[int]:
        """Of each level, from the leaves up."""
        return [min(top * self.branching**depth, self.sizes.num_nodes) for depth in reversed(range(self.height - 1))]

    def _input_width(self, top: int) -> int:
        return min(self.in_channels, max(NARROWEST_INPUT, 2 * top))

    def build(self, sizes: Sizes) -> None:
        channels, top = self.hidden_channels, self._widest
        lowest, *higher = (lorentz.Assigner(channels, width, self.temperature) for width in self._widths(top))
        first = lorentz.LorentzConv(self._input_width(top), channels, self.dropout, first=True)
        self.leaves = Stack([first, lorentz.LorentzConv(channels, channels, self.dropout, first=False), lowest])
        self.assigners = nn.ModuleList(higher)

    def _narrow_assigners(self) -> None:
        for assigner, width in zip([self.leaves[-1], *self.assigners], self._widths(self.top_width)):
            assigner.num_parents = width

    def stopping(self) -> LowestEntropy:
        return LowestEntropy(CHECK_EVERY, self.patience)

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
        start = kmeans(points, self._widths(self.top_width)[0], seed=self.seed)[0]
        x = nn.functional.pad(x, (0, widest - x.shape[1]))
        return Inputs(x, loops.symmetric_normalized(), objective, graph.adj, start)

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

    def cut(self, nodes: Tensor | None) -> tuple[SampledBlocks, Csr, Tensor]:
        x, loops, graph, _, start = self.inputs
        if nodes is not None:
            nodes, graph = _edge_sample(graph, nodes)
            start = start[nodes]
        return receptive_field(x, (loops,), nodes, len(self.leaves), self.fanout), graph, start

    def losses(self, nodes: Tensor | None) -> Losses:
        self._narrow_assigners()
        field, graph, start = self.batch(nodes)
        with torch.autocast(self.device.type, enabled=False):  # hyperbolic coordinates do not survive half precision
            assignments = self._grow(self.leaves(field), graph)[1]
            terms = {"entropy": differentiable_entropy(graph, assignments)}
        if self.phase == "pretraining":
            terms["start"] = START_WEIGHT * nn.functional.nll_loss((assignments[0] + 1e-6).log(), start)
        return terms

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
        return Prediction(levels[0], embedding=z, tree=_on_disc(z, levels), details=details)

    def step_bytes(self, nodes: int, edges: int) -> float:
        return nodes * (110 * self.hidden_channels + 50 * self._widths(self.top_width)[0]) + 200 * edges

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
        levels = [shares.argmax(1)]
        for assignment in higher:
            shares = shares @ assignment.to(shares.device)
            levels.insert(0, shares.argmax(1))
        return lorentz.log_origin(points), levels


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
    kept = (sizes > min(SMALLEST_MODULE, len(z) / len(sizes) / 4)).nonzero()[:, 0]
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
