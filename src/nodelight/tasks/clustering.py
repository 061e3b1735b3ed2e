"""The clustering task: a community for each node."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, TypedDict

import numpy as np
import pandas as pd
import scipy.sparse
from torch import Tensor

from nodelight.errors import listing
from nodelight.graph.attributed import Graph
from nodelight.graph.partition import ROLES, roles
from nodelight.tasks.agreement import overlapping_nmi
from nodelight.tasks.base import Scores
from nodelight.tasks.cluster_changes import Before, describe_changes
from nodelight.tasks.cluster_descriptions import Describer
from nodelight.tasks.cluster_metrics import cluster_scores, graph_scores
from nodelight.tasks.dataset import Dataset
from nodelight.tasks.embedding import EmbeddingTask
from nodelight.tasks.prediction import Prediction, Tree


class Memberships(TypedDict):
    """A row for each community that a node is in."""

    nodes: Tensor
    clusters: Tensor
    strength: Tensor


@dataclass
class Communities(Prediction):
    """Clusters with a hierarchy around them. Cluster -1 holds the nodes that there is nothing to place by.

    Args:
        levels: Nested partitions, ``[N]`` each, from the coarsest. One of them is ``clusters``.
        before: The clusters of an earlier run that these continue.
        memberships: The communities of each node, if they may overlap. Its own cluster is among them.
        boundary_needs_ties: Whether only a node with an edge to another cluster can have the role ``boundary``.
    """

    levels: list[Tensor] = field(default_factory=list)
    before: Before | None = None
    memberships: Memberships | None = None
    boundary_needs_ties: bool = False


def levels_of(prediction: Prediction) -> list[Tensor]:
    """Return the hierarchy of any clustering, from the coarsest level. It is empty if the method has none."""
    if isinstance(prediction, Communities):
        return prediction.levels
    return prediction.tree.levels if prediction.tree else []


def cover_of(prediction: Prediction) -> scipy.sparse.csr_array:
    """Return which communities each node is in, as ``[N, K]`` flags."""
    assert prediction.clusters is not None
    own = prediction.clusters.numpy()
    nodes, clusters = np.flatnonzero(own >= 0), own[own >= 0]
    if isinstance(prediction, Communities) and prediction.memberships is not None:
        nodes, clusters = prediction.memberships["nodes"].numpy(), prediction.memberships["clusters"].numpy()
    return scipy.sparse.csr_array((np.ones(len(nodes), bool), (nodes, clusters)), (len(own), max(1, own.max() + 1)))


def _membership_table(dataset: Dataset, memberships: Memberships) -> pd.DataFrame:
    nodes, clusters, strength = (memberships[key].numpy() for key in ("nodes", "clusters", "strength"))
    order = np.lexsort((clusters, -strength, nodes))
    table = dataset.source.nodes.directory.table.iloc[nodes[order]].reset_index(drop=True)
    return table.assign(cluster=clusters[order], strength=strength[order].astype(float).round(4))


class ClusteringTask(EmbeddingTask):
    """The method sees no labels. Its clusters are scored against the edges, and against any labels afterwards."""

    name = "clustering"
    headline_scores: ClassVar = {
        "cluster/nmi": "NMI with the labels",
        "cluster/acc": "accuracy against the labels",
        "cluster/onmi": "overlapping NMI with the labels",
        "graph/modularity": "modularity",
        "link/auc": EmbeddingTask.headline_scores["link/auc"],
    }

    def visible(self, dataset: Dataset, validates: bool) -> Graph:
        return replace(super().visible(dataset, validates), node_keys=dataset.node_keys)

    def score_groups(self, dataset: Dataset, prediction: Prediction, final: bool) -> Scores:
        assert prediction.clusters is not None
        groups = {"graph": graph_scores(prediction.clusters, dataset.graph.adj)}
        for group, clusters in (("cluster", prediction.clusters), ("pretrain", prediction.pretrain_clusters)):
            if clusters is not None:
                by_labels = {} if dataset.classes is None else cluster_scores(clusters, dataset.classes)
                groups[group] = {"count": len(clusters[clusters >= 0].unique())} | by_labels
        if (y := dataset.graph.y) is not None and y.dim() == 2 and (known := (y[:, 0] >= 0).numpy()).any():
            truth = scipy.sparse.csr_array(y.numpy() > 0)
            groups["cluster"]["onmi"] = overlapping_nmi(truth[known], cover_of(prediction)[known])
        return groups | super().score_groups(dataset, prediction, final)

    def columns(self, dataset: Dataset, prediction: Prediction) -> dict[str, Any]:
        clusters, confidence = prediction.clusters, prediction.confidence
        assert clusters is not None and confidence is not None
        needs_ties = isinstance(prediction, Communities) and prediction.boundary_needs_ties
        role = pd.array(ROLES, "str").take(roles(dataset.graph.adj, clusters + 1, confidence, needs_ties).numpy())
        levels = enumerate(levels_of(prediction), 1)
        return {"cluster": clusters.numpy(), "confidence": confidence.numpy(), "role": role} | {
            f"level_{depth}": modules.numpy() for depth, modules in levels
        }

    def files(self, dataset: Dataset, prediction: Prediction) -> dict[str, pd.DataFrame | dict[str, Any]]:
        assert prediction.clusters is not None
        describer = Describer(dataset)
        files: dict[str, pd.DataFrame | dict[str, Any]] = {}
        files["clusters.csv"] = own = describer.clusters(prediction.clusters, prediction.confidence)
        if len(levels := levels_of(prediction)) > 1:
            files["levels.csv"] = describer.levels(levels, prediction.clusters, own)
        if prediction.tree is not None:
            files["tree.json"] = tree_document(prediction.tree, dataset.ids)
        if isinstance(prediction, Communities) and prediction.before is not None:
            files["changes.csv"] = describe_changes(dataset, prediction.clusters, prediction.before)
        if isinstance(prediction, Communities) and prediction.memberships is not None:
            files["memberships.csv"] = _membership_table(dataset, prediction.memberships)
        return files

    def headline(self, table: pd.DataFrame) -> str:
        sizes = table["cluster"].value_counts().drop(-1, errors="ignore").tolist()
        clusters = f"{len(sizes):,} cluster{'s' * (len(sizes) != 1)}"
        return f"{clusters} among {len(table):,} nodes" + f", of sizes {listing(sizes)}" * bool(sizes)

    def output(self, prediction: Prediction) -> Tensor:
        assert prediction.clusters is not None
        return prediction.clusters if prediction.embedding is None else prediction.embedding


def tree_document(tree: Tree, ids: pd.Index) -> dict[str, Any]:
    """Nested modules, and their nodes, each with its place on the Poincaré disc."""
    root: dict[str, Any] = {"level": 0, "size": len(ids), "position": [0.0, 0.0], "children": []}
    parents = [root] * len(ids)
    for depth, (modules, positions) in enumerate(zip(tree.levels, tree.positions), 1):
        places = positions.double().round(decimals=5).tolist()
        entries = [
            {"level": depth, "module": index, "size": 0, "position": xy, "children": []}
            for index, xy in enumerate(places)
        ]
        for node, module in enumerate(modules.tolist()):
            if not entries[module]["size"]:
                parents[node]["children"].append(entries[module])
            entries[module]["size"] += 1
            parents[node] = entries[module]
    for parent, name, position in zip(parents, ids.tolist(), tree.leaf_positions.double().round(decimals=5).tolist()):
        parent["children"].append({"id": name, "position": position})
    return root
