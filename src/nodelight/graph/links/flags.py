"""The words and flags that two nodes can be said to share."""

import numpy as np
from scipy.sparse import csr_array

from nodelight.linalg.scipy_rows import Matrix, density, with_values

MAX_DENSITY = 0.75


def rare_flags(x: Matrix | None, num_nodes: int) -> csr_array:
    """The features that some nodes have and most lack, weighed by their rarity, ``[N, F]``."""
    if x is None or density(x) > MAX_DENSITY:
        return csr_array((num_nodes, 1), dtype=np.float32)
    values = csr_array(x)
    holders, negative = (np.bincount(values.indices, w, values.shape[1]) for w in (values.data != 0, values.data < 0))
    rarity = np.where((negative > 0) | (holders > num_nodes / 2), 0, np.log(num_nodes / np.maximum(holders, 1)))
    flags = with_values(values, rarity[values.indices]).copy()
    flags.eliminate_zeros()
    return flags
