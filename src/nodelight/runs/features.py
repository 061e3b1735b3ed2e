"""What a run folder keeps so that ``links`` can score pairs as the run would: the features, and the hidden edges."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import scipy.sparse
import torch

from nodelight.graph.attributed import FeatureColumn
from nodelight.linalg.csr import Csr, Features, entries
from nodelight.tasks.base import Task
from nodelight.tasks.dataset import Dataset
from nodelight.tasks.links.task import LinkTask, zero_pairs
from nodelight.writing import atomic_write

FEATURES = "features.npz"
MAX_ENTRIES = 2**26
OPTIONAL_ARRAYS = ("hidden_relation", "shown", "zero_pairs")


@dataclass
class RunFeatures:
    """The contents of ``features.npz``. A folder without that file has none of them.

    Args:
        x: The encoded attributes, ``[N, F]``.
        names: One for each feature.
        columns: The features that each column of the node table became.
        hidden: The held-out edges, ``[2, P]``.
        hidden_by_time: Whether those were the latest, so that all later rows were hidden with them.
        hidden_relation: The number of each one's relation, ``[P]``, if they were hidden as triples.
        shown: Which rows of the edges the method saw, if ``hidden`` does not settle that.
        zero_pairs: The pairs whose rows were dropped for a weight of 0, ``[2, Z]``.
    """

    x: Features | None = None
    names: list[str] = field(default_factory=list)
    columns: list[FeatureColumn] = field(default_factory=list)
    hidden: np.ndarray = field(default_factory=lambda: np.zeros((2, 0), np.int64))
    hidden_by_time: bool = False
    hidden_relation: np.ndarray | None = None
    shown: np.ndarray | None = None
    zero_pairs: np.ndarray = field(default_factory=lambda: np.zeros((2, 0), np.int64))

    @classmethod
    def of(cls, dataset: Dataset, task: Task) -> Self:
        """Take them from a run's dataset. Very many features are kept only for a links run, whose trees need them."""
        graph, held_out = dataset.graph, dataset.held_out
        kept = graph.x is not None and (isinstance(task, LinkTask) or entries(graph.x).numel() <= MAX_ENTRIES)
        features = cls(graph.x, dataset.feature_names, graph.columns) if kept else cls()
        if held_out is not None and held_out.members is None:
            features.hidden, features.hidden_by_time = held_out.edges.numpy(), held_out.by_time
            features.hidden_relation = None if held_out.relation is None else held_out.relation.numpy()
            features.shown = None if held_out.shown is None else held_out.shown.numpy()
        features.zero_pairs = zero_pairs(dataset)
        return features

    def write(self, folder: Path) -> None:
        """Write the file, unless there is nothing to put in it."""
        arrays = {}
        if isinstance(self.x, Csr):
            x = self.x.to_scipy()
            arrays = {"data": x.data, "indices": x.indices.astype(np.int32), "indptr": x.indptr}
        elif self.x is not None:
            arrays = {"x": self.x.numpy()}
        arrays |= {name: part for name in OPTIONAL_ARRAYS if (part := getattr(self, name)) is not None and part.size}
        if not arrays and not self.hidden.size:
            return
        columns = [(name, kind, part.start, part.stop) for name, kind, part in self.columns]
        text = json.dumps({"names": self.names, "columns": columns, "hidden_by_time": self.hidden_by_time})
        with atomic_write(folder / FEATURES) as part:
            np.savez(
                part, allow_pickle=False, hidden=self.hidden, json=np.frombuffer(text.encode(), np.uint8), **arrays
            )

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read them back from a run folder."""
        if not (folder / FEATURES).exists():
            return cls()
        with np.load(folder / FEATURES) as file:
            about, arrays = json.loads(file["json"].tobytes()), dict(file)
        x: Features | None = torch.from_numpy(arrays["x"]) if "x" in arrays else None
        if "data" in arrays:
            shape = len(arrays["indptr"]) - 1, len(about["names"])
            x = Csr.from_scipy(scipy.sparse.csr_array((arrays["data"], arrays["indices"], arrays["indptr"]), shape))
        columns = [FeatureColumn(name, kind, slice(start, stop)) for name, kind, start, stop in about["columns"]]
        optional = {name: arrays[name] for name in OPTIONAL_ARRAYS if name in arrays}
        return cls(x, about["names"], columns, arrays["hidden"], about["hidden_by_time"], **optional)
