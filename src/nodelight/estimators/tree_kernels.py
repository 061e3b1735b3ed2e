"""The loops of boosted trees that cannot be vectorised, compiled by numba."""

import numpy as np

from nodelight.graph.kernels import Array, Index, compiled

ROWS_AT_ONCE = 64


@compiled
def put_in_bins(rows: Array, edges: Array, bins: Array) -> None:
    """Count how many of its column's 255 ``edges`` lie below each value, into ``bins``, ``[F, N]``. NaN gets 255."""
    for start in range(0, len(rows), ROWS_AT_ONCE):
        for column in range(rows.shape[1]):
            own = edges[column]
            for row in range(start, min(start + ROWS_AT_ONCE, len(rows))):
                value, below = rows[row, column], Index(0)
                for power in range(7, -1, -1):
                    step = Index(1 << power)
                    below += step * Index(own[below + step - Index(1)] < value)
                bins[column, row] = 255 if np.isnan(value) else below


@compiled
def add_leaves(
    rows: Array, feature: Array, threshold: Array, missing_left: Array, children: Array, value: Array, outputs: Array
) -> None:
    """Add to ``outputs`` the leaf that each row reaches in each tree.

    A few rows go down a tree together. They do not wait for each other's memory, and no branch has to be guessed.
    """
    size = Index(feature.shape[1])
    place, waiting = np.empty(ROWS_AT_ONCE, Index), np.empty(ROWS_AT_ONCE, Index)
    for start in range(0, len(rows), ROWS_AT_ONCE):
        block = rows[start : start + ROWS_AT_ONCE]
        for tree in range(len(feature)):
            count = len(block)
            for row in range(count):
                place[row], waiting[row] = 0, row
            while count:
                left = 0
                for index in range(count):
                    own = waiting[index]
                    split = place[own]
                    cell = block[own, Index(feature[tree, split])]
                    goes_left = (cell <= threshold[tree, split]) | (np.isnan(cell) & missing_left[tree, split])
                    place[own] = children[tree, split, Index(not goes_left)]
                    waiting[Index(left)] = own
                    left += place[own] < size
                count = left
            output = tree % outputs.shape[1]
            for row in range(len(block)):
                outputs[start + row, output] += value[tree, place[row] - size]
