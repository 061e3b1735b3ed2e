"""Edge weights that depend on the similarity of their ends' features."""

from torch import Tensor

from nodelight.linalg.csr import Csr, Features
from nodelight.linalg.products import row_dots


def by_agreement(adj: Csr, unit: Features) -> Csr:
    """Multiply each edge's weight by d^(cosine - 1), for the cosine of its ends' ``unit`` rows.

    d is the geometric mean of the numbers of entries in its ends' rows. So all of a node's edges to unrelated nodes
    count as about one, and the edges of a node with few neighbours lose little. Self-loops keep their weight.
    """
    counts = adj.counts.to(adj.values.dtype)

    def weights(block: Csr, rows: slice) -> Tensor:
        row, col = block.row + rows.start, block.col
        cosines = row_dots(unit, unit, row, col).masked_fill(row == col, 1)
        return block.values * (counts[row] * counts[col]) ** ((cosines - 1) / 2)

    return adj.map_values(weights)
