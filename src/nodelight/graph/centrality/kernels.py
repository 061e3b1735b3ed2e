"""The compiled loops of betweenness and of core numbers."""

import heapq

import numba
import numpy as np

Array = np.ndarray


@numba.njit(cache=True, nogil=True)
def path_dependencies(rowptr: Array, col: Array, lengths: Array, sources: Array) -> Array:
    """Brandes's algorithm. A path from a source counts for a node by how far along it the node lies.

    ``lengths`` is empty if all edges are equally long.
    """
    size = len(rowptr) - 1
    total, paths, share = np.zeros(size), np.zeros(size), np.zeros(size)
    distance, order = np.full(size, np.inf), np.empty(size, np.int32)
    for source in sources:
        distance[source], paths[source], order[0] = 0.0, 1.0, source
        if len(lengths):
            reached = _dijkstra(rowptr, col, lengths, distance, paths, order)
        else:
            reached = _breadth_first(rowptr, col, distance, paths, order)
        for node in order[1:reached][::-1]:
            onward = 0.0
            for entry in range(rowptr[node], rowptr[node + 1]):
                if distance[col[entry]] == distance[node] + (lengths[entry] if len(lengths) else 1.0):
                    onward += share[col[entry]]
            total[node] += distance[node] * paths[node] * onward
            share[node] = onward + 1 / (distance[node] * paths[node])
        for node in order[:reached]:
            distance[node], paths[node], share[node] = np.inf, 0.0, 0.0
    return total


@numba.njit(cache=True, nogil=True)
def _breadth_first(rowptr: Array, col: Array, distance: Array, paths: Array, order: Array) -> int:
    """Fill in the distances and numbers of shortest paths from ``order[0]``. Return how many nodes it reaches."""
    done, reached = 0, 1
    while done < reached:
        node = order[done]
        for other in col[rowptr[node] : rowptr[node + 1]]:
            if distance[other] == np.inf:
                distance[other], order[reached] = distance[node] + 1, other
                reached += 1
            if distance[other] == distance[node] + 1:
                paths[other] += paths[node]
        done += 1
    return reached


@numba.njit(cache=True, nogil=True)
def _dijkstra(rowptr: Array, col: Array, lengths: Array, distance: Array, paths: Array, order: Array) -> int:
    """As ``_breadth_first``, for edges of any length."""
    heap, reached = [(0.0, order[0])], 0
    while heap:
        own, node = heapq.heappop(heap)
        if own > distance[node]:
            continue
        order[reached] = node
        reached += 1
        for entry in range(rowptr[node], rowptr[node + 1]):
            other, further = col[entry], own + lengths[entry]
            if further < distance[other]:
                distance[other], paths[other] = further, paths[node]
                heapq.heappush(heap, (further, other))
            elif further == distance[other]:
                paths[other] += paths[node]
    return reached


@numba.njit(cache=True, nogil=True)
def peel(rowptr: Array, col: Array, counts: Array) -> Array:
    """Remove the nodes in order of their remaining links (Batagelj and Zaversnik, 2003), and return those numbers."""
    size = len(rowptr) - 1
    degree = np.array([counts[rowptr[node] : rowptr[node + 1]].sum() for node in range(size)])
    order = np.argsort(degree)
    place, first = np.argsort(order), np.searchsorted(degree[order], np.arange(degree.max() + 1))
    for index in range(size):
        node = order[index]
        for entry in range(rowptr[node], rowptr[node + 1]):
            other = col[entry]
            for _ in range(min(counts[entry], degree[other] - degree[node])):
                # The node swaps with the first of its degree, which makes it the last of the degree below.
                front = first[degree[other]]
                order[place[other]], place[order[front]] = order[front], place[other]
                order[front], place[other] = other, front
                first[degree[other]] += 1
                degree[other] -= 1
    return degree
