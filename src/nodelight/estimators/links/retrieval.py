"""Finding the few pairs that are worth scoring, for the whole graph or for many nodes at once."""

from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array

from nodelight.estimators.links.features import PairFeatures
from nodelight.graph.links.indices import best_of_product, open_pairs, popular_pairs, two_step_pairs
from nodelight.graph.links.products import best_columns
from nodelight.graph.links.triples import spans
from nodelight.linalg.scipy_rows import budgeted, entry_rows, topk_per_row
from nodelight.linalg.threads import run_jobs
from nodelight.tasks.links.scorers import best_of_each

MIN_CANDIDATES, MAX_CANDIDATES, CANDIDATES_PER_LINK = 20_000, 100_000, 10
PATH_STARTS, PATH_MIDDLES = 2_000, 32
MIN_NODE_CANDIDATES, CANDIDATES_PER_ANSWER, RANK_OFFSET = 100, 3, 10
SPARSE = ("peers", "close_peers", "profile_share", "follows_first")
"""The sparse products that propose neighbours, where a graph has them."""
MAX_COMPARED, MIN_POOL = 2**30, 2_000


def graph_candidates(
    features: PairFeatures, activity: np.ndarray, pace: np.ndarray, similar: np.ndarray, count: int
) -> np.ndarray:
    """The keys of the best pairs by two steps, by three steps from active nodes, by activity and by attributes."""
    links, active = features.links, activity * pace
    each = max(CANDIDATES_PER_LINK * count, int(np.clip(len(links.edges) // 4, MIN_CANDIDATES, MAX_CANDIDATES)))
    starts = links.sides[0][np.argsort(-active[links.sides[0]], kind="stable")[: max(PATH_STARTS, count)]]
    middles = diags_array(pace[starts]) @ topk_per_row(features.two_steps(starts), PATH_MIDDLES)
    found = [
        two_step_pairs(links, "resource_allocation", each),
        best_of_product(links, starts, middles, features.ties, each),
        popular_pairs(links, active, each),
        similar,
    ]
    if links.repeats:
        found.append(links.edges[np.argsort(-links.recent_rows(0.1), kind="stable")[:each]])
    return open_pairs(links, found)


class NodeCandidates:
    """Finds likely neighbours for many nodes at once. Several cheap measures each rank them, and the ranks are merged.

    Args:
        activity: How much each node links, ``[N]``.
        side: Which of the graph's two ``sides`` the asking nodes are on.
    """

    def __init__(self, features: PairFeatures, activity: np.ndarray, side: int) -> None:
        self.features, self.links = features, (links := features.links)
        others, size = links.sides[1 - side], links.num_nodes
        self.popular = others[np.argsort(-activity[others], kind="stable")]
        pairs: list[Any] = [
            pair for name, pair in (features.kind_products | features.products).items() if name in SPARSE
        ]
        self.sparse = [(pair[side], pair[1 - side].T.tocsr()) for pair in pairs]
        if links.kind is None:
            self.sparse.append((features.ties, features.step))
        if links.repeats:
            self.sparse.append((diags_array(np.ones(size)).tocsr(), links.matrix(links.recent_rows(0.1))))
        # Vectors are compared with the most active nodes, and on two kinds also with the new ones, which have no edges.
        room = max(MIN_POOL, MAX_COMPARED // len(links.sides[side]))
        active, new = self.popular[:room], others[links.degree[others] == 0][:room]
        pools = [(name, active) for name in ("fine_rank", "attributes_2", "attributes")]
        if links.kind is not None:
            pools = [("first_taste", active), ("first_fits", new), ("second_fits", new)]
            pools += [] if "profile_share" in features.kind_products else [("second_fits", active)]
        self.dense = [
            (features.products[name][side], features.products[name][1 - side][pool], pool)
            for name, pool in pools
            if len(pool) and name in features.products
        ]
        if links.kind is not None and features.attributes is not None:  # A new node asks by its own attributes.
            own, around = features.products["first_fits"]
            self.dense.append((own * (links.degree == 0)[:, None], around[active], active))

    def __call__(self, nodes: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each node, several times its count of open pairs: the node's index, and the pair's key."""
        links, counts = self.links, np.maximum(MIN_NODE_CANDIDATES, CANDIDATES_PER_ANSWER * counts)
        width, barred = (
            int(counts.max()),
            csr_array((len(nodes), links.num_nodes)) if links.repeats else links.adj[nodes],
        )
        factors = [(left[nodes], right) for left, right in self.sparse]
        if links.kind is None:
            factors.append((topk_per_row(self.features.two_steps(nodes), PATH_MIDDLES), self.features.ties))
        rankings = run_jobs(
            *(partial(best_columns, left, right, barred, width) for left, right in factors),
            *(partial(_best_in_pool, left[nodes], right, pool, barred, width) for left, right, pool in self.dense),
        )
        # The most active nodes get a weak vote, which fills the list of a node that nothing else is known about.
        row, rank = spans(0 * counts, np.minimum(counts + 1 + np.diff(barred.indptr), len(self.popular)))
        ballots = [(row, self.popular[rank], 0.5 / (RANK_OFFSET + rank))]
        for best in rankings:
            row, rank = np.nonzero(best >= 0)
            ballots.append((row, best[row, rank], 1 / (RANK_OFFSET + rank)))
        asker, other, votes = map(np.concatenate, zip(*ballots))
        merged = csr_array((votes, (asker, other)), barred.shape)
        row = entry_rows(merged)
        keys = links.key(nodes[row], merged.indices)
        kept = np.flatnonzero(links.is_open(keys))
        kept = kept[best_of_each(row[kept], merged.data[kept], counts)]
        return row[kept], keys[kept]


def _best_in_pool(
    vectors: np.ndarray, others: np.ndarray, pool: np.ndarray, barred: csr_array, count: int
) -> np.ndarray:
    """For each vector, the nodes of the pool whose ``others`` have the highest positive products with it, or -1."""
    best, asking = np.full((len(vectors), min(count, len(pool))), -1), np.flatnonzero(vectors.any(axis=1))
    for rows in budgeted(np.full(len(asking), len(pool))):
        products, known = vectors[asking[rows]] @ others.T, barred[asking[rows]][:, pool]
        products[entry_rows(known), known.indices] = 0
        places = np.argpartition(products, -best.shape[1])[:, -best.shape[1] :]
        places = np.take_along_axis(places, np.argsort(-np.take_along_axis(products, places, 1), kind="stable"), 1)
        best[asking[rows]] = np.where(np.take_along_axis(products, places, 1) > 0, pool[places], -1)
    return best
