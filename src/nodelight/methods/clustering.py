"""The base of every clustering method."""

from abc import abstractmethod
from typing import Any, cast

import torch
from torch import Tensor

from nodelight.errors import InputError, listing
from nodelight.graph.attributed import Graph
from nodelight.graph.neighbours import Form, exact_search, similarity_graph
from nodelight.graph.partition import posterior
from nodelight.linalg.csr import Csr, Features
from nodelight.linalg.kmeans import kmeans
from nodelight.methods.base import Inputs, Method, State
from nodelight.methods.gradient import GradientMethod
from nodelight.settings import Count
from nodelight.tasks.clustering import ClusteringTask
from nodelight.tasks.embedding import EmbeddingTask
from nodelight.tasks.prediction import Prediction
from nodelight.training.stopping import copy_weights


class ClusteringMixin(Method[Inputs, State]):
    """What every clustering method shares. It embeds the nodes, and by default clusters them with k-means.

    Args:
        num_clusters: How many clusters to find. It is never taken from labels.
    """

    num_clusters: Count | None

    task = ClusteringTask()
    numbers_by_size = True
    """Whether clusters are numbered from 0 by falling size, unless ``tags`` says that ``infer`` numbers them."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.num_clusters is None and type(self).infer is ClusteringMixin.infer:  # k-means needs a count.
            self.task = EmbeddingTask()  # type: ignore[misc, assignment]

    @abstractmethod
    def embed(self) -> Tensor | None:
        """Every node's embedding, ``[N, D]``. A method that has none overrides ``infer``."""

    def infer(self) -> Prediction:
        embedding = self.embed()
        if self.num_clusters is None or embedding is None:
            return Prediction(embedding=embedding)
        return Prediction(kmeans(embedding, self.num_clusters, seed=self.seed)[0], embedding=embedding)

    def similar_nodes(self, x: Features, count: int, form: Form) -> Csr:
        """``similarity_graph``, with a note of how it was searched."""
        self.note(f"Similar nodes are found by {'exact' if exact_search(form, x) else 'approximate'} search.")
        return similarity_graph(x, count, form, self.seed)

    def check(self, graph: Graph) -> None:
        if (self.num_clusters or 0) > graph.num_nodes:
            raise InputError(f"num_clusters is {self.num_clusters}, but the graph has only {graph.num_nodes} nodes.")

    def finish(self, prediction: Prediction, quiet: bool) -> Prediction:
        if prediction.clusters is None or quiet:
            return prediction
        if self.numbers_by_size and not self.tags.numbers_clusters:
            # On another graph the sizes are those of the training graph, so that a number keeps its meaning.
            trained = self._numbering.get("cluster_sizes") if self.on_new_graph else None
            _renumber(prediction, trained)
        if prediction.confidence is None and prediction.embedding is not None:
            prediction.confidence = posterior(prediction.embedding, prediction.clusters)
        sizes = (
            prediction.clusters[prediction.clusters >= 0]
            .unique(return_counts=True)[1]
            .sort(descending=True)
            .values.tolist()
        )
        if len(sizes) < (self.num_clusters or 0):
            self.note(
                f"Warning: clusters collapsed. Only {len(sizes)} of the {self.num_clusters} asked for have members, "
                f"of sizes {listing(sizes)}."
            )
        return prediction

    def on_train_end(self) -> None:
        if not self.tags.inductive or self.tags.numbers_clusters or not self.numbers_by_size:
            return
        with self.sharing():
            prediction = self.predict_graph(quiet=True)
        self.attached.last_answer = prediction, copy_weights(self)  # The fit's own prediction comes next.
        if (clusters := prediction.clusters) is not None:
            self._numbering["cluster_sizes"] = clusters[clusters >= 0].bincount()

    @property
    def _numbering(self) -> dict[str, Any]:
        """``state``, which also holds the ``cluster_sizes`` of an inductive method once trained."""
        return cast(dict[str, Any], self.state)


def _renumber(prediction: Prediction, sizes: Tensor | None) -> None:
    """Number the clusters by size, together with the top of their tree and the clusters before refinement."""
    before = prediction.clusters
    assert before is not None
    prediction.clusters = after = _by_size(before, sizes)
    if prediction.pretrain_clusters is not None:
        prediction.pretrain_clusters = _by_size(prediction.pretrain_clusters, None)
    if (tree := prediction.tree) is not None and torch.equal(tree.levels[0], before):
        order = before.new_empty(len(tree.positions[0])).scatter_(0, after, before)
        levels, positions = [after, *tree.levels[1:]], [tree.positions[0][order], *tree.positions[1:]]
        prediction.tree = tree._replace(levels=levels, positions=positions)


def _by_size(clusters: Tensor, sizes: Tensor | None) -> Tensor:
    """Number clusters by their own sizes, or by those given. A negative cluster stays as it is."""
    own = clusters[clusters >= 0].bincount(minlength=1)
    sizes = own if sizes is None else torch.cat([sizes.to(own.device), 0 * own[len(sizes) :]])
    return torch.where(
        clusters < 0, clusters, sizes.argsort(descending=True, stable=True).argsort()[clusters.clamp(min=0)]
    )


class Clustering(ClusteringMixin[Inputs, State], GradientMethod[Inputs, State]):
    """The class to subclass for a clustering method. Fill in ``embed``, and ``build`` and ``losses`` if it trains.

    Example:
        >>> class FeatureKMeans(nl.Clustering):
        ...     def embed(self):
        ...         return self.inputs.to_pyg().x
        >>> nl.fit(FeatureKMeans(num_clusters=3), nl.Planted(60, 3, signal=3)).metrics["cluster/nmi"]
        1.0
    """
