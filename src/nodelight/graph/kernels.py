"""The loops of community detection that cannot be vectorised, compiled by numba and cached on disk.

They release the interpreter lock, so Python threads can run them side by side.
Each takes a graph as CSR arrays, and leaves allocation to its caller, which keeps the
first compilation short. A cluster is a number below the length of the per-cluster arrays.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

Array = np.ndarray
AHEAD, CACHED_NODES = 2, 200_000
Index = np.uint64
"""An unsigned index spares numba its check for a negative one, which takes a quarter of the time."""


def compiled(function: Callable[..., None], fastmath: bool = False) -> Callable[..., None]:
    """Compile a function when it is first called."""
    jit = partial(njit, nogil=True, error_model="numpy", fastmath=fastmath)
    try:
        return jit(cache=True)(function)
    except RuntimeError:  # Neither the package's folder nor the user's can be written, so each process compiles anew.
        return jit(cache=False)(function)


def _prefetch(context: Any, array: Any, index: Any) -> Any:
    """Ask the processor to fetch ``array[index]`` into its cache, without waiting for it."""

    def generate(target: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = target.make_array(signature.args[0])(target, builder, arguments[0]).data
        address, number = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t), cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
        function = builder.module.declare_intrinsic("llvm.prefetch", fnty=kind)
        builder.call(function, [address, number(0), number(3), number(1)])  # To read, to keep, and as data.

    return types.void(array, types.intp), generate


prefetch: Any = intrinsic(_prefetch)


@njit(inline="always")
def look_ahead(
    rowptr: Array, col: Array, weight: Array, clusters: Array, nodes: Array, place: int, scratch: Array, totals: Array
) -> None:
    """Fetch what the next few of ``nodes`` will read. Past a million nodes, waiting for memory is most of the time.

    Each stage needs what the one before fetched, so it is for a nearer node. The last two arrays go by cluster.
    """
    if place + 4 * AHEAD < len(nodes) and len(clusters) > CACHED_NODES:
        prefetch(rowptr, nodes[place + 4 * AHEAD])
        prefetch(col, rowptr[nodes[place + 3 * AHEAD]])
        prefetch(weight, rowptr[nodes[place + 3 * AHEAD]])
        node = nodes[place + 2 * AHEAD]
        for entry in range(Index(rowptr[node]), Index(rowptr[node + 1])):
            prefetch(clusters, col[entry])
        if len(scratch) > CACHED_NODES:
            node = nodes[place + AHEAD]
            for entry in range(Index(rowptr[node]), Index(rowptr[node + 1])):
                prefetch(scratch, clusters[Index(col[entry])])
                prefetch(totals, clusters[Index(col[entry])])


@njit(inline="always")
def best_cluster(
    rowptr: Array, col: Array, weight: Array, own: float, clusters: Array, node: int, totals: Array, scratch: Array,
    met: Array,
) -> tuple[int, float]:  # fmt: skip
    """The cluster where a node's weight most exceeds its ``own`` mass times the cluster's, and by how much."""
    count = 0
    for entry in range(Index(rowptr[node]), Index(rowptr[node + 1])):
        cluster = Index(clusters[Index(col[entry])])
        met[Index(count)] = cluster
        count += scratch[cluster] == 0
        scratch[cluster] += weight[entry]
    home = best = clusters[node]
    most = scratch[home] * (1 + 1e-6) - own * (totals[home] - own) + 1e-9
    for index in range(count):
        cluster = Index(met[index])
        gain = scratch[cluster] - own * totals[cluster]
        scratch[cluster] = 0
        if gain > most:
            best, most = met[index], gain
    return best, most


@compiled
def propose_moves(
    rowptr: Array, col: Array, weight: Array, mass: Array, clusters: Array, nodes: Array, totals: Array, scratch: Array,
    met: Array, best: Array,
) -> None:  # fmt: skip
    """Find the best cluster of each of ``nodes``, and move none of them."""
    for place, node in enumerate(nodes):
        look_ahead(rowptr, col, weight, clusters, nodes, place, scratch, totals)
        best[place] = best_cluster(rowptr, col, weight, mass[node], clusters, node, totals, scratch, met)[0]


@compiled
def move_nodes(
    rowptr: Array, col: Array, weight: Array, mass: Array, clusters: Array, queue: Array, totals: Array, scratch: Array,
    met: Array, queued: Array, sizes: Array, empty: Array, num_empty: int, visits: int,
) -> None:  # fmt: skip
    """Move each node to its best cluster, until none gains.

    ``queue`` holds every node, in the order of the first visits. ``empty`` starts with ``num_empty`` clusters that have
    no members, one of which a node may open. It stops early after that many ``visits`` to nodes.
    """
    size = waiting = len(queue)
    head = 0
    while waiting and visits:
        visits -= 1
        look_ahead(rowptr, col, weight, clusters, queue, head, scratch, totals)
        node = queue[head]
        head = head + 1 if head + 1 < size else 0
        waiting -= 1
        queued[node] = False
        home, own = clusters[node], mass[node]
        best, most = best_cluster(rowptr, col, weight, own, clusters, node, totals, scratch, met)
        if most < 0 and sizes[home] > 1 and num_empty:
            num_empty -= 1
            best = empty[num_empty]
        if best == home:
            continue
        clusters[node] = best
        sizes[home] -= 1
        sizes[best] += 1
        if sizes[home] == 0:
            empty[num_empty] = home
            num_empty += 1
        totals[home] -= own
        totals[best] += own
        for entry in range(Index(rowptr[node]), Index(rowptr[node + 1])):
            other = Index(col[entry])
            if not queued[other] and clusters[other] != best:
                queued[other] = True
                tail = head + waiting
                queue[tail if tail < size else tail - size] = other
                waiting += 1


@compiled
def gather_parts(
    rowptr: Array, col: Array, weight: Array, mass: Array, clusters: Array, order: Array, parts: Array, totals: Array,
    scratch: Array, met: Array, alone: Array,
) -> None:  # fmt: skip
    """Leiden's refinement: each node that is still alone joins the best linked part of its own cluster."""
    for node in order:
        if not alone[node]:
            continue
        count = 0
        for entry in range(Index(rowptr[node]), Index(rowptr[node + 1])):
            other = Index(col[entry])
            if clusters[other] == clusters[node]:
                part = parts[other]
                met[count] = part
                count += scratch[part] == 0
                scratch[part] += weight[entry]
        best, most = node, 0.0
        for index in range(count):
            part = met[index]
            gain = scratch[part] - mass[node] * totals[part]
            scratch[part] = 0
            if gain > most:
                best, most = part, gain
        if best != node:
            parts[node] = best
            totals[best] += mass[node]
            alone[best] = False


@compiled
def contract(
    rowptr: Array, col: Array, weight: Array, clusters: Array, members: Array, scratch: Array, new_rowptr: Array,
    new_col: Array, new_weight: Array,
) -> None:  # fmt: skip
    """Add up the edges between different clusters. ``members`` lists the nodes, cluster by cluster."""
    start = end = done = 0
    for index in range(len(members)):
        look_ahead(rowptr, col, weight, clusters, members, index, scratch, scratch)
        node = members[index]
        home = clusters[node]
        for entry in range(Index(rowptr[node]), Index(rowptr[node + 1])):
            cluster = Index(clusters[Index(col[entry])])
            if cluster != home:
                new_col[end] = cluster
                end += scratch[cluster] == 0
                scratch[cluster] += weight[entry]
        if index + 1 == len(members) or clusters[members[index + 1]] != home:
            for entry in range(start, end):
                new_weight[entry] = scratch[new_col[entry]]
                scratch[new_col[entry]] = 0
            done += 1
            new_rowptr[done] = start = end


@compiled
def keep_inside(
    rowptr: Array, col: Array, weight: Array, clusters: Array, new_rowptr: Array, new_col: Array,
    new_weight: Array,
) -> None:  # fmt: skip
    """Copy the edges that stay inside a cluster."""
    end = 0
    for node in range(len(rowptr) - 1):
        for entry in range(Index(rowptr[node]), Index(rowptr[node + 1])):
            new_col[end], new_weight[end] = col[entry], weight[entry]
            end += clusters[col[entry]] == clusters[node]
        new_rowptr[node + 1] = end


@compiled
def keep_some(
    rowptr: Array, col: Array, weight: Array, tickets: Array, chosen: Array, new_rowptr: Array,
    new_col: Array, new_weight: Array,
) -> None:  # fmt: skip
    """Copy the edges for which ``chosen`` is true at the XOR of their ends' tickets. Both directions agree."""
    end = 0
    for node in range(len(rowptr) - 1):
        for entry in range(Index(rowptr[node]), Index(rowptr[node + 1])):
            new_col[end], new_weight[end] = col[entry], weight[entry]
            end += chosen[tickets[node] ^ tickets[col[entry]]]
        new_rowptr[node + 1] = end


@compiled
def weigh_inside(
    rowptr: Array, col: Array, weight: Array, clusters: Array, totals: Array, start: int, stop: int
) -> None:
    """Add up the weight into its own cluster of each node from ``start`` to ``stop``."""
    for node in range(start, stop):
        total = 0.0
        for entry in range(Index(rowptr[node]), Index(rowptr[node + 1])):
            total += weight[entry] * (clusters[col[entry]] == clusters[node])
        totals[node] = total


@partial(compiled, fastmath=True)
def sweep(
    rowptr: Array, col: Array, weight: Array, degrees: Array, nodes: Array, clusters: Array, volume: Array,
    model: Array, points: Array, centers: Array, start: Array, bonus: Array, draws: Array, chance: Array,
    scratch: Array, met: Array, odds: Array,
) -> None:  # fmt: skip
    """Give each of ``nodes`` its likeliest cluster under a planted partition or, given ``draws``, a sampled one.

    A row of ``model`` holds a cluster's log-odds for each unit of weight to the node, against each unit of degree
    times volume, for a point that is not blank, and from its size. ``points @ centers.T`` is added, and so is ``bonus``
    in the node's ``start`` cluster. When sampling, the posterior of that cluster is added to ``chance``.
    """
    for place, node in enumerate(nodes):
        look_ahead(rowptr, col, weight, clusters, nodes, place, scratch, volume)
        home, degree = clusters[node], degrees[node]
        volume[home] -= degree
        met[0], scratch[home], count = home, 1e-20, 1
        for entry in range(Index(rowptr[node]), Index(rowptr[node + 1])):
            cluster = Index(clusters[Index(col[entry])])
            met[Index(count)] = cluster
            count += scratch[cluster] == 0
            scratch[cluster] += weight[entry]
        # The cluster of one random node stands for all those that this node has no edge to. It was drawn by size.
        linked = count
        if len(draws):
            met[Index(count)] = clusters[int(draws[node] * 2**40) % len(clusters)]
            count += scratch[met[count]] == 0
        best, most = home, -1e300
        for index in range(count):
            cluster = Index(met[index])
            likeness = np.float32(0)
            for axis in range(points.shape[1]):
                likeness += points[node, axis] * centers[cluster, axis]
            score = scratch[cluster] * model[cluster, 0] - degree * volume[cluster] * model[cluster, 1] + likeness
            score += (likeness != 0) * model[cluster, 2] + (index < linked) * model[cluster, 3]
            score += (cluster == start[node]) * bonus[node]
            odds[index], scratch[cluster] = score, 0
            if score > most:
                best, most = met[index], score
        if len(draws):
            total = own = 0.0
            for index in range(count):
                share = np.exp(odds[index] - most) if odds[index] > most - 12 else 0.0
                total += share
                odds[index] = total
                own += share * (met[index] == start[node])
            chance[node] += own / total
            index = 0
            while index + 1 < count and odds[index] <= draws[node] * total:
                index += 1
            best = met[index]
        clusters[node] = best
        volume[best] += degree
