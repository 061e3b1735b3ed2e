"""AutoCluster: one rule for every graph, with no labels and no training."""

import json
import zipfile
from dataclasses import KW_ONLY
from pathlib import Path

import pandas as pd
import scipy.sparse
import torch
from torch import Tensor

from nodelight.errors import InputError
from nodelight.estimators.communities.estimator import CommunityEstimator
from nodelight.estimators.communities.fitted import AutoClusterState
from nodelight.estimators.communities.previous import EarlierRun
from nodelight.graph.attributed import Graph
from nodelight.io.directory import NodeDirectory
from nodelight.methods.base import Losses
from nodelight.methods.clustering import ClusteringMixin
from nodelight.methods.estimator import EstimatorMethod
from nodelight.methods.tags import Tags
from nodelight.settings import Count, Positive
from nodelight.tasks.dataset import id_keys


class AutoCluster(EstimatorMethod, ClusteringMixin[Graph, AutoClusterState]):
    """Finds communities at every scale that the graph supports, and says how far to trust each node's place.

    Candidates come from the edges, by Leiden (Traag, Waltman and van Eck, 2019) and a planted partition (Zhang and
    Peixoto, 2020), and from the smoothed columns, by k-means. One score rates them on hidden edges and on the columns,
    and the answer is the consensus of the best. The search of the edges runs on the CPU.

    Args:
        num_clusters: Unset, it is chosen.
        resolution: Higher is finer: the chosen number of clusters is multiplied by about this.
        previous: An earlier run's folder. Its clusters and their numbers stay unless today's graph is sure that they
            are wrong, and ``changes.csv`` lists what did change.
        max_size: Clusters with more nodes than this are divided.
        overlap: Whether a node may be in several communities, which ``memberships.csv`` then lists.

    Example:
        >>> nl.fit(nl.AutoCluster(), nl.Planted(200, 4, homophily=0.9)).metrics["cluster/count"]
        4
    """

    num_clusters: Count | None = None
    _: KW_ONLY
    resolution: Positive = 1.0
    previous: str | None = None
    max_size: Count | None = None
    overlap: bool = False

    tags = Tags(inductive=True, remembers_nodes=True, needs_features=False, numbers_clusters=True)

    def __post_init__(self) -> None:
        if isinstance(self.previous, str | Path):
            self.previous = str(Path(self.previous).expanduser().absolute())
        super().__post_init__()

    def check(self, graph: Graph) -> None:
        super().check(graph)
        if self.num_clusters is not None and self.resolution != 1:
            raise InputError("num_clusters and resolution both set how many clusters there are. Give only one.")
        if self.num_clusters is not None and self.max_size is not None:
            raise InputError("max_size decides how many clusters there are, as num_clusters does. Give only one.")

    def estimator(self) -> CommunityEstimator:
        # A finished fit no longer needs the earlier run, whose folder may be gone.
        previous = None if self.previous is None or self.state else _read_run(Path(self.previous))
        return CommunityEstimator(self.num_clusters, self.resolution, previous, self.max_size, self.overlap)

    def figures(self) -> Losses:
        return {"stability": torch.tensor(self.state["answer"]["details"]["stability"], device=self.device)}

    def embed(self) -> Tensor | None:
        return self.infer().embedding

    def step_bytes(self, nodes: int, edges: int) -> float:
        return nodes * (250 + 12 * min(128, self.sizes.num_features)) + 40 * edges


def _read_run(folder: Path) -> EarlierRun:
    """Read the folder that a fit of any clustering method wrote."""
    if not (folder / "run.json").is_file():
        raise InputError(f"previous is {folder}, which is not a finished run. Name the folder that a fit wrote.")
    try:
        table, upper = pd.read_parquet(folder / "predictions.parquet"), scipy.sparse.load_npz(folder / "graph.npz")
        info = json.loads((folder / "run.json").read_text("utf-8"))
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"The previous run in {folder} is damaged, and cannot be read: {error}.") from None
    if "cluster" not in table:
        raise InputError(f"The previous run in {folder} found no clusters. Name a run of a clustering method.")
    keys = id_keys(NodeDirectory(table).keys).numpy()
    adj = None if info.get("method") == "AutoCluster" else upper + upper.T
    return EarlierRun(table, keys, info.get("details", {}).get("resolution", 1.0), adj)
