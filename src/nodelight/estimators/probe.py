"""Asking a fitted model what it would answer if some of a node's columns were another node's."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

from nodelight.graph.columns import FeatureColumn
from nodelight.graph.features import dense
from nodelight.linalg.csr import Features

Trial = Callable[[Tensor, Tensor, slice], Tensor]
"""Takes nodes, a donor for each, and the features that the donors lend. Returns a row for each pair, ``[n, C]``."""


class Probe(NamedTuple):
    """A fitted model on one graph.

    Args:
        columns: Those that the model reads.
        scores: The logits or the number of each node in a trial. All other nodes stay as they are.
    """

    columns: list[FeatureColumn]
    scores: Trial


def swapped(x: Features, nodes: Tensor, donors: Tensor, features: slice) -> Tensor:
    """Return the nodes' rows, with those features taken from the donors."""
    rows = dense(x[nodes])
    rows[:, features] = dense(x[donors])[:, features]
    return rows
