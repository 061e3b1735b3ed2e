"""The edges of one relation, as they were listed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array


@dataclass
class RelationRows:
    """Rows that each run from a node of one kind to a node of the same kind or another.

    Args:
        shape: The numbers of nodes of the two kinds.
        source: The position of each row's first node among its kind, ``[E]``.
        target: That of its second, ``[E]``.
        weight: float32 and above 0, ``[E]``.
        time: In seconds since 1970 if it was read from dates, and otherwise as given, ``[E]``.
        columns: The user's other columns.
        matrix: Features that came as numbers, such as PyG's ``edge_attr``, ``[E, F]``.
    """

    shape: tuple[int, int]
    source: np.ndarray
    target: np.ndarray
    weight: np.ndarray | None = None
    time: np.ndarray | None = None
    columns: pd.DataFrame | None = None
    matrix: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.source)

    @cached_property
    def adjacency(self) -> csr_array:
        """float32 weights, with a row for each source. Unweighted repeats count once, and weighted ones add up."""
        width = max(1, self.shape[1])
        pairs, slot = np.unique(self.source.astype(np.int64) * width + self.target, return_inverse=True)
        values = np.full(len(pairs), self.weight is None, np.float32)
        if self.weight is not None:
            np.add.at(values, slot, self.weight)
        return csr_array((values, pairs % width, pairs.searchsorted(np.arange(self.shape[0] + 1) * width)), self.shape)

    def keep(self, rows: np.ndarray) -> "RelationRows":
        """Return only the rows that ``rows`` marks."""
        parts = self.source, self.target, self.weight, self.time, self.columns, self.matrix
        return self if rows.all() else RelationRows(self.shape, *(None if p is None else p[rows] for p in parts))  # type: ignore[arg-type]
