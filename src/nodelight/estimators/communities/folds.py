"""Cross-validation over the edges: clusters are found with a tenth of them hidden, and judged on that tenth."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from nodelight.graph.host_network import Array, Network
from nodelight.linalg.threads import map_in_threads

FOLDS = 10
EFFORT = 4_000_000
"""About how many edge ends the folds may visit in all. A small graph uses every fold, and a large one two."""

Value = TypeVar("Value")


def uniform_by_key(keys: Array, *seeds: int) -> Array:
    """Return a number in (0, 1) for each node that depends on its key alone, so that an edit changes no other draw."""
    factor = np.random.default_rng(seeds).integers(2**63, dtype=np.uint64) * np.uint64(2) + np.uint64(1)
    mixed = keys.astype(np.uint64) * factor + factor
    return (((mixed ^ mixed >> np.uint64(32)) * factor >> np.uint64(12)) + 0.5) / 2**52


@dataclass
class Folds:
    """The folds of one graph, given its nodes' ``tickets``."""

    network: Network
    tickets: Array
    count: int

    @classmethod
    def of(cls, network: Network, tickets: Array) -> "Folds":
        return cls(network, tickets, int(np.clip(EFFORT // max(1, len(network.col)), 2, FOLDS)))

    def shown(self, fold: int) -> Network:
        """Return the graph without a fold's edges."""
        return self.network.thinned(self.tickets, np.arange(256) % FOLDS != fold)

    def each(self, compute: Callable[[int], Value], folds: slice = slice(None)) -> list[Value]:
        """Return ``compute(fold)`` for every fold, or for some."""
        return list(map_in_threads(compute, range(self.count)[folds]))

    def explained(self, clusters: Array, fold: int) -> float:
        """Return the nats an edge that clusters save in naming the far ends of a fold's hidden edges.

        With one probability, which is fitted, an edge stays in its cluster. Otherwise it ends anywhere, by degree.
        """
        hidden = self.hidden[fold]
        if not len(hidden.col):
            return 0.0
        volume = np.bincount(clusters, self.network.degrees) / self.network.degrees.sum() + 1e-12
        inside = np.bincount(clusters, hidden.weight_inside(clusters)) / hidden.degrees.sum()
        stays = np.clip((inside.sum() - volume @ volume) / max(1 - volume @ volume, 1e-9), 0, 0.999)
        return float(inside @ np.log1p(stays / volume - stays) + (1 - inside.sum()) * np.log1p(-stays))

    @cached_property
    def hidden(self) -> list[Network]:
        """Each fold's own edges."""
        return [self.network.thinned(self.tickets, np.arange(256) % FOLDS == fold) for fold in range(self.count)]
