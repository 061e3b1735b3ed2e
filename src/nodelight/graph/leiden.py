"""The Leiden algorithm (Traag, Waltman and van Eck, 2019), on NumPy arrays in host memory."""

from itertools import cycle

import numpy as np

from nodelight.graph.host_network import Array, Network, compiled, members_in_order, narrowed
from nodelight.linalg.threads import map_in_threads

RUNS, PASSES, MIN_VISITS = 16, 3, 300_000
BATCHES, SETTLED = 32, 0.02
"""Nodes that move in batches do so in this many, until a pass moves less than this share of them."""
NODES_PER_JOB = 2**15


def compact(clusters: Array) -> Array:
    """The same partition, numbered from zero with no gaps."""
    return (np.cumsum(np.bincount(clusters) > 0, dtype=np.int32) - 1)[clusters]


def modularity_mass(network: Network) -> Array:
    """The ``mass`` with which ``leiden`` maximises modularity."""
    return network.degrees / np.sqrt(network.degrees.sum() + 1e-9)


def leiden(
    network: Network,
    mass: Array,
    random: np.random.Generator,
    start: Array | None = None,
    iterations: int = 2,
    in_batches: bool = False,
) -> Array:
    """Clusters that maximise the sum, over pairs inside them, of ``weight[i, j] - mass[i] * mass[j]``.

    Args:
        in_batches: Whether the nodes of a large graph move a batch at a time, so that threads can share the work.
            The nodes must be in a random order, or too many neighbours would move at once.
    """
    clusters = np.arange(len(network), dtype=np.int32) if start is None else compact(start)
    for _ in range(iterations):
        clusters = _iterate(network, mass, clusters, random.spawn(1)[0], in_batches)
    return clusters


def leiden_within(inside: Network, clusters: Array, mass: Array, random: np.random.Generator, iterations: int) -> Array:
    """``leiden`` on a graph whose edges all stay inside these clusters. A large one is searched in parts."""
    if len(inside) < 4 * NODES_PER_JOB:
        return leiden(inside, mass, random, iterations=iterations)
    sizes, places, found = np.bincount(clusters), np.empty_like(clusters), np.empty_like(clusters)
    job = compact((sizes.cumsum() - sizes) // NODES_PER_JOB)[clusters]
    parts = np.split(members_in_order(job), np.bincount(job).cumsum()[:-1])

    def search(part: tuple[Array, np.random.Generator]) -> None:
        nodes, draws = part
        places[nodes] = np.arange(len(nodes))
        found[nodes] = nodes[leiden(inside.rows(nodes, places), mass[nodes], draws, iterations=iterations)]

    list(map_in_threads(search, list(zip(parts, random.spawn(len(parts))))))
    return compact(found)


def _shuffled(size: int, random: np.random.Generator) -> Array:
    """The nodes, in a few long runs of random order. That saves cache misses, and one more node hardly changes it."""
    runs = np.array_split(np.arange(size, dtype=np.int32), RUNS)
    return np.concatenate([runs[index] for index in random.permutation(RUNS)])


def _iterate(network: Network, mass: Array, clusters: Array, random: np.random.Generator, in_batches: bool) -> Array:
    """Move nodes, split each cluster into well-linked parts, and repeat with those parts as the nodes."""
    owner = np.arange(len(network), dtype=np.int32)
    rooms = cycle([network.room(), network.room()])  # Fresh memory for every level would cost as much as filling it.
    while True:
        order = _shuffled(len(network), random)
        (_move_batches if in_batches and network.is_large else _move_nodes)(network, mass, clusters, order)
        parts = _gather_parts(network, mass, clusters, order)
        if (count := int(parts.max()) + 1) == len(network):
            return owner
        coarse = np.empty(count, np.int32)
        coarse[parts] = clusters
        network, mass = network.contracted(parts, next(rooms)), np.bincount(parts, mass)
        clusters, owner = compact(coarse), parts[owner]


def _move_nodes(network: Network, mass: Array, clusters: Array, order: Array) -> None:
    size = len(network)
    totals, sizes = np.bincount(clusters, mass, size), np.bincount(clusters, minlength=size)
    vacant = np.flatnonzero(sizes == 0)
    empty = np.pad(vacant.astype(np.int32), (0, size - len(vacant)))
    workspace = np.zeros(size, np.float32), np.empty(size + 1, np.int32), np.ones(size, bool), sizes, empty
    # The last moves gain little, and on a large graph they take most of the time.
    visits = max(PASSES * size, MIN_VISITS)
    compiled().move_nodes(*network.arrays, mass, clusters, order.copy(), totals, *workspace, len(vacant), visits)


def _move_batches(network: Network, mass: Array, clusters: Array, order: Array) -> None:
    """A batch's nodes all choose before any of them moves, so it does not matter which thread asks for which."""
    size, count = len(network), network.num_threads
    totals = np.bincount(clusters, mass, size)
    workspaces = [(np.zeros(size, np.float32), np.empty(size + 1, np.int32)) for _ in range(count)]

    def propose(job: tuple[Array, tuple[Array, Array]]) -> Array:
        best = np.empty(len(job[0]), np.int32)
        compiled().propose_moves(*network.arrays, mass, clusters, job[0], totals, *job[1], best)
        return best

    for _ in range(PASSES):
        num_moved = 0
        for batch in np.array_split(order, BATCHES):
            best = np.concatenate([*map_in_threads(propose, [*zip(np.array_split(batch, count), workspaces)])])
            moved, best = batch[moves := best != clusters[batch]], best[moves]
            np.subtract.at(totals, clusters[moved], mass[moved])
            np.add.at(totals, best, mass[moved])
            clusters[moved], num_moved = best, num_moved + len(moved)
        if num_moved < SETTLED * size:
            return


def _gather_parts(network: Network, mass: Array, clusters: Array, order: Array) -> Array:
    """No part crosses a cluster, so each thread takes whole clusters."""
    size, narrow = len(network), narrowed(clusters)
    parts, totals, scratch = np.arange(size, dtype=np.int32), mass.copy(), np.zeros(size, np.float32)

    def gather(start: int, stop: int) -> None:
        workspace = scratch, np.empty(size + 1, np.int32), (clusters >= start) & (clusters < stop)
        compiled().gather_parts(*network.arrays, mass, narrow, order, parts, totals, *workspace)

    network.in_threads(gather, int(clusters.max()) + 1)
    return compact(parts)
