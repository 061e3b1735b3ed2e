"""What a run folder keeps so that ``links`` can score pairs as the run would."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import scipy.sparse

from nodelight.graph.columns import FeatureColumn
from nodelight.linalg.scipy_rows import Matrix
from nodelight.writing import atomic_write

FEATURES = "features.npz"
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
        ranker: AutoLink's state on a graph without relations, as arrays and plain values, which need no torch to read.
    """

    x: Matrix | None = None
    names: list[str] = field(default_factory=list)
    columns: list[FeatureColumn] = field(default_factory=list)
    hidden: np.ndarray = field(default_factory=lambda: np.zeros((2, 0), np.int64))
    hidden_by_time: bool = False
    hidden_relation: np.ndarray | None = None
    shown: np.ndarray | None = None
    zero_pairs: np.ndarray = field(default_factory=lambda: np.zeros((2, 0), np.int64))
    ranker: dict[str, Any] | None = None

    def write(self, folder: Path) -> None:
        """Write the file, unless there is nothing to put in it."""
        arrays = {}
        if isinstance(self.x, np.ndarray):
            arrays = {"x": self.x}
        elif self.x is not None:
            arrays = {"data": self.x.data, "indices": self.x.indices.astype(np.int32), "indptr": self.x.indptr}
        arrays |= {name: part for name in OPTIONAL_ARRAYS if (part := getattr(self, name)) is not None and part.size}
        if not arrays and not self.hidden.size and self.ranker is None:
            return

        def set_aside(array: np.ndarray) -> dict[str, str]:
            arrays[name := f"ranker_{len(arrays)}"] = array
            return {"array": name}

        columns = [(name, kind, part.start, part.stop) for name, kind, part in self.columns]
        about = {"names": self.names, "columns": columns, "hidden_by_time": self.hidden_by_time, "ranker": self.ranker}
        text = json.dumps(about, default=set_aside)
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
            arrays = dict(file)
        about = json.loads(arrays["json"].tobytes(), object_hook=lambda own: arrays.get(own.get("array", ""), own))
        x = arrays.get("x")
        if "data" in arrays:
            shape = len(arrays["indptr"]) - 1, len(about["names"])
            x = scipy.sparse.csr_array((arrays["data"], arrays["indices"], arrays["indptr"]), shape)
        columns = [FeatureColumn(name, kind, slice(start, stop)) for name, kind, start, stop in about["columns"]]
        optional = {name: arrays[name] for name in OPTIONAL_ARRAYS if name in arrays} | {"ranker": about.get("ranker")}
        return cls(x, about["names"], columns, arrays["hidden"], about["hidden_by_time"], **optional)
