"""The classic link-prediction indices, and searches for the unlinked pairs that they rank highest."""

from collections.abc import Iterable

import numpy as np
from scipy.sparse import csr_array

from nodelight.graph.links.pairs import LinkGraph
from nodelight.graph.links.products import row_dots
from nodelight.linalg.scipy_rows import budgeted, entry_rows, product_costs, pruned_product, with_values

NEIGHBOUR_INDICES = ("common_neighbours", "adamic_adar", "resource_allocation")
FREE_PATHS, PATHS_PER_EDGE = 50_000_000, 64
MIN_TIES, MAX_TIES, MAX_PATHS = 16, 256, 100_000_000
SIMILAR_ITEMS, MAX_SIMILAR_PAIRS = 100, 2**23


def neighbour_weights(links: LinkGraph, index: str) -> np.ndarray:
    """What each node adds to one of ``NEIGHBOUR_INDICES`` as a shared neighbour, ``[N]``."""
    degree = np.maximum(links.degree, 2)
    return 1 / dict(zip(NEIGHBOUR_INDICES, (np.ones(len(degree)), np.log(degree), degree)))[index]


def classic_indices(links: LinkGraph, keys: np.ndarray) -> dict[str, np.ndarray]:
    """The scores that simple rules give these pairs. Weights and direction play no part.

    On one kind of node the rules are ``NEIGHBOUR_INDICES``. Two kinds share no neighbours, so there they are the
    item's popularity, and its likeness to the user's items. Both have preferential attachment.
    """
    u, v = links.ends(keys)
    attachment = {"preferential_attachment": (links.degree[u] * links.degree[v]).astype(float)}
    if links.kind is not None:
        items, row = np.unique(v, return_inverse=True)
        likeness = row_dots(similar_items(links, items), links.adj, row, u)
        return {"popularity": links.degree[v].astype(float), "item_to_item": likeness} | attachment
    weights = {index: neighbour_weights(links, index) for index in NEIGHBOUR_INDICES}
    scores = {index: np.zeros(len(keys)) for index in weights}
    for pair, entry, _ in links.shared_neighbours(u, v):
        for index, weight in weights.items():
            scores[index] += np.bincount(pair, weight[links.adj.indices[entry]], len(keys))
    return scores | attachment


def affordable_ties(links: LinkGraph) -> csr_array:
    """``strength``, with so few ties left to each hub that all the paths of two steps can be followed."""
    return links.capped(int(np.clip(MAX_PATHS // max(1, len(links.edges)), MIN_TIES, MAX_TIES)))


def similar_items(links: LinkGraph, items: np.ndarray) -> csr_array:
    """For each of these nodes, the cosine between its neighbours and those of the nodes that are most like it."""
    ties, scale = affordable_ties(links), np.maximum(links.degree, 1) ** -0.5
    to_users, to_items = with_values(ties, scale[entry_rows(ties)]), with_values(ties, scale[ties.indices])
    count = int(np.clip(MAX_SIMILAR_PAIRS // max(1, len(links.sides[1])), MIN_TIES, SIMILAR_ITEMS))
    return pruned_product(to_users[items], to_items, count)


def item_to_item_pairs(links: LinkGraph, count: int) -> np.ndarray:
    """The keys of the ``count`` open pairs that the item-to-item rule ranks highest."""
    items = links.sides[1]
    return best_of_product(links, items, similar_items(links, items), links.capped(MAX_TIES * 4), count)


def two_step_pairs(links: LinkGraph, index: str, count: int) -> np.ndarray:
    """The keys of the ``count`` open pairs that rank highest by one of ``NEIGHBOUR_INDICES``.

    The paths through a hub grow as its degree squared. Where they would outrun a budget that grows with the edges,
    the largest hubs lead only to their strongest ties.
    """
    if links.kind is not None:
        return links.edges[:0]
    most = int(links.degree.max(initial=0))
    while np.square(np.minimum(links.degree, most)).sum() > max(FREE_PATHS, PATHS_PER_EDGE * len(links.edges)):
        most = most * 3 // 4
    ties = links.capped(most)
    onward = with_values(ties, neighbour_weights(links, index)[entry_rows(ties)])
    back = with_values(ties, np.ones(ties.nnz)).T.tocsr()
    return best_of_product(links, np.arange(links.num_nodes), back, onward, count, symmetric=True)


def best_of_product(
    links: LinkGraph, nodes: np.ndarray, left: csr_array, right: csr_array, count: int, symmetric: bool = False
) -> np.ndarray:
    """The keys of the ``count`` open pairs with the largest entries in ``left @ right``, whose rows are ``nodes``."""
    keys, values, floor = links.edges[:0], np.zeros(0, np.float32), 0.0
    for rows in budgeted(product_costs(left, right)):
        block = left[rows] @ right
        u = nodes[rows][entry_rows(block)]
        kept = np.flatnonzero((block.data > floor) & ((u < block.indices) | (not symmetric)))
        found = links.key(u[kept], block.indices[kept])
        is_open = links.is_open(found)
        keys, values = np.concatenate([keys, found[is_open]]), np.concatenate([values, block.data[kept[is_open]]])
        if len(keys) > count:
            best = np.argsort(-values, kind="stable")[:count]
            keys, values, floor = keys[best], values[best], values[best[-1]]
    return keys


def popular_pairs(links: LinkGraph, popularity: np.ndarray, count: int) -> np.ndarray:
    """The keys of ``count`` open pairs, or all if there are fewer, whose ends are the most popular together."""
    first, second = (side[np.argsort(-popularity[side], kind="stable")] for side in links.sides)
    wanted, reach = min(count, links.num_open), count
    while True:
        # The i-th node on one side and the j-th on the other are outranked by i * j pairs, so the rest need no look.
        partners = np.minimum(reach // np.arange(1, min(reach, len(first)) + 1), len(second))
        u = np.repeat(first[: len(partners)], partners)
        v = second[np.arange(len(u)) - np.repeat(partners.cumsum() - partners, partners)]
        keys = open_pairs(links, [links.key(u, v)])
        if len(keys) >= wanted:
            u, v = np.divmod(keys, links.num_nodes)
            return keys[np.argsort(-popularity[u] * popularity[v], kind="stable")[:count]]
        reach *= 2


def open_pairs(links: LinkGraph, parts: Iterable[np.ndarray]) -> np.ndarray:
    """The distinct keys among these that are open, ascending."""
    keys = np.sort(np.concatenate(list(parts)))
    return keys[links.is_open(keys) & (np.diff(keys, prepend=-1) > 0)]
