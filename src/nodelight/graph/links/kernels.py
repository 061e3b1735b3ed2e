"""The loops of link prediction that cannot be vectorised, compiled by numba. They take graphs as CSR arrays."""

from typing import Any

import numpy as np
from numba import njit

from nodelight.graph.kernels import Array, compiled

MAX_LENGTH, MAX_MIDDLE_DEGREE, MAX_HOLDERS, HOLDER_PRIOR = 4, 5_000, 2_000, 5.0
NODE, PARENT, LENGTH, CODE, REVERSE_CODE, COST = range(6)
"""The columns of a path. A code lists its steps as digits, and its cost is the product of its inner nodes' degrees."""


@compiled
def sparse_dots(left: Any, right: Any, width: int, i: Array, j: Array, order: Array, out: Array) -> None:
    """``out[p] = left[i[p]] . right[j[p]]``. The ``order`` of the pairs keeps those with one ``i`` together."""
    (left_ptr, left_col, left_data), (right_ptr, right_col, right_data) = left, right
    row, held = np.zeros(width, np.float32), -1
    for pair in order:
        if i[pair] != held:
            if held >= 0:
                for entry in range(left_ptr[held], left_ptr[held + 1]):
                    row[np.uint64(left_col[entry])] = 0
            held = i[pair]
            for entry in range(left_ptr[held], left_ptr[held + 1]):
                row[np.uint64(left_col[entry])] = left_data[entry]
        total = np.float32(0)
        for entry in range(right_ptr[j[pair]], right_ptr[j[pair] + 1]):
            total += row[np.uint64(right_col[np.uint64(entry)])] * right_data[np.uint64(entry)]
        out[pair] = total


@compiled
def best_of_rows(left: Any, right: Any, barred: Any, width: int, best: Array) -> None:
    """Fill each row of ``best`` with the columns of the largest entries of ``left @ right`` that are not ``barred``."""
    (left_ptr, left_col, left_data), (right_ptr, right_col, right_data), (barred_ptr, barred_col, _) = (
        left,
        right,
        barred,
    )
    sums, touched, values = (
        np.zeros(width, np.float32),
        np.empty(width + 1, np.uint64),
        np.empty(best.shape[1], np.float32),
    )
    for row in range(len(best)):
        count = 0
        for first in range(left_ptr[row], left_ptr[row + 1]):
            middle, weight = left_col[first], left_data[first]
            for second in range(right_ptr[middle], right_ptr[middle + 1]):
                column = np.uint64(right_col[np.uint64(second)])
                touched[count] = column
                count += sums[column] == 0
                sums[column] += max(weight * right_data[np.uint64(second)], np.float32(1e-30))
        for entry in range(barred_ptr[row], barred_ptr[row + 1]):
            sums[barred_col[entry]] = 0
        values[:] = 0
        for column in touched[:count]:
            value, place = sums[column], len(values) - 1
            sums[column] = 0
            if value > values[place]:
                while place and values[place - 1] < value:
                    values[place], best[row, place] = values[place - 1], best[row, place - 1]
                    place -= 1
                values[place], best[row, place] = value, column


@compiled
def walk(index: Any, start: int, max_cost: int, paths: Array) -> Any:
    """List in ``paths`` the paths from ``start`` that visit no node twice, shortest first, and return their number.

    Row 0 is the start itself. A path of three steps or more may cost up to ``max_cost``, so that the same paths are
    found from either end.
    """
    indptr, step, to, inverse = index[0], index[1], index[2], index[3]
    base = len(inverse) + 1
    paths[0, NODE], paths[0, PARENT], paths[0, LENGTH], paths[0, COST] = start, 0, 0, 1
    paths[0, CODE] = paths[0, REVERSE_CODE] = 0
    count, path = 1, -1
    while (path := path + 1) < count and paths[path, LENGTH] < MAX_LENGTH:
        node, length, parent = paths[path, NODE], paths[path, LENGTH], paths[path, PARENT]
        degree = indptr[node + 1] - indptr[node]
        cost = paths[path, COST] * degree if length else 1
        if cost > (MAX_MIDDLE_DEGREE if length < 2 else max_cost):
            continue
        previous, earlier, digit = paths[parent, NODE], paths[paths[parent, PARENT], NODE], base**length
        for entry in range(indptr[node], min(indptr[node + 1], indptr[node] + len(paths) - count)):
            end = to[entry]
            if end != start and end != previous and end != earlier:
                paths[count, NODE], paths[count, PARENT], paths[count, LENGTH] = end, path, length + 1
                paths[count, CODE] = paths[path, CODE] * base + step[entry] + 1
                paths[count, REVERSE_CODE] = paths[path, REVERSE_CODE] + digit * (inverse[step[entry]] + 1)
                paths[count, COST] = cost
                count += 1
    return count


@njit(inline="always")
def _slot(node: int, slots: Array, nodes: Array, evidence: Array) -> Any:
    """The row of ``evidence`` for a node, which is added if it is new. ``nodes[0]`` counts the rows."""
    if slots[node] == 0:
        slots[node] = nodes[0]
        nodes[nodes[0]] = node
        evidence[nodes[0]] = 0
        nodes[0] += 1
    return slots[node]


@compiled
def add_path_evidence(
    paths: Array, column: int, codes: Array, confidences: Array, slots: Array, nodes: Array, evidence: Array
) -> None:
    """Add up, for the end of each path, the rules that lead to it. ``rules.EVIDENCE`` names the columns."""
    code, confidence = -1, 0.0
    for path in range(1, len(paths)):
        if paths[path, column] != code:
            code = paths[path, column]
            rule = np.searchsorted(codes, code)
            confidence = confidences[rule] if rule < len(codes) and codes[rule] == code else 0.0
        row, length = _slot(paths[path, NODE], slots, nodes, evidence), paths[path, LENGTH]
        evidence[row, 1] = max(evidence[row, 1], min(evidence[row, 0], confidence))
        evidence[row, 0] = max(evidence[row, 0], confidence)
        evidence[row, 2] += confidence
        evidence[row, 3] += confidence / np.sqrt(paths[path, COST])
        evidence[row, 3 + length] = max(evidence[row, 3 + length], confidence)
        evidence[row, 7 + length] += 1 / paths[path, COST]


@compiled
def add_peer_evidence(
    index: Any, start: int, starts: Array, stops: Array, counts: Array, slots: Array, nodes: Array, evidence: Array
) -> None:
    """Add what nodes that share a fact with the start have as answers, and which nodes share a fact with its answers.

    A fact is a step to a certain node. ``to[starts[n]:stops[n]]`` are node n's known answers to the same question.
    ``counts`` holds a zero for each node and each entry, and is left so.
    """
    indptr, to, holders_start, holders_stop = index[0], index[2], index[4], index[5]
    touched = np.empty(len(counts), np.int64)
    for fact in range(indptr[start], indptr[start + 1]):
        size, count = holders_stop[fact] - holders_start[fact], 0
        for peer in to[holders_start[fact] : holders_stop[fact] if size <= MAX_HOLDERS else 0]:
            for answer in to[starts[peer] : stops[peer] if peer != start else 0]:
                touched[count] = answer
                count += counts[answer] == 0
                counts[answer] += 1
        for answer in touched[:count]:
            row, confidence = _slot(answer, slots, nodes, evidence), counts[answer] / (size + HOLDER_PRIOR)
            evidence[row, 12], evidence[row, 13] = max(evidence[row, 12], confidence), evidence[row, 13] + confidence
            counts[answer] = 0
    count = 0
    for answer in to[starts[start] : stops[start]]:
        for fact in range(indptr[answer], indptr[answer + 1]):
            touched[count] = fact
            count += counts[holders_start[fact]] == 0
            counts[holders_start[fact]] += 1
    for fact in touched[:count]:
        size = holders_stop[fact] - holders_start[fact]
        confidence = counts[holders_start[fact]] / (size + HOLDER_PRIOR)
        for peer in to[holders_start[fact] : holders_stop[fact] if size <= MAX_HOLDERS else 0]:
            row = _slot(peer, slots, nodes, evidence)
            evidence[row, 14], evidence[row, 15] = max(evidence[row, 14], confidence), evidence[row, 15] + confidence
        counts[holders_start[fact]] = 0
