"""How well a run ranks the hidden edges, beside how well the classic indices do."""

import numpy as np
import torch
from sklearn.metrics import average_precision_score, roc_auc_score
from torch import Tensor

from nodelight.graph.attributed import Graph
from nodelight.graph.features import unit_rows
from nodelight.graph.links.indices import (
    NEIGHBOUR_INDICES,
    classic_indices,
    item_to_item_pairs,
    popular_pairs,
    two_step_pairs,
)
from nodelight.graph.links.pairs import LinkGraph
from nodelight.linalg.products import row_dots
from nodelight.tasks.holdout import HeldOut

HITS, LIST_LENGTHS = 100, (100, 1000)


def ranking_scores(scores: np.ndarray) -> dict[str, float]:
    """Score a ranking of P hidden edges and then P non-edges, ``[2 P]``.

    An edge is ranked against all the non-edges. It is a hit if it beats the 100th best of them, or the worst if there
    are fewer. In its reciprocal rank, a non-edge that ties with it counts half. With no pairs there is no score.
    """
    if not len(scores):
        return {}
    edges, others = scores[: len(scores) // 2], np.sort(scores[len(scores) // 2 :])
    above = len(others) - (others.searchsorted(edges, "left") + others.searchsorted(edges, "right")) / 2
    truth = np.arange(len(scores)) < len(edges)
    return {
        "auc": float(roc_auc_score(truth, scores)),
        "ap": float(average_precision_score(truth, scores)),
        f"hits_{HITS}": float((edges > others[-min(HITS, len(others))]).mean()),
        "mrr": float((1 / (1 + above)).mean()),
    }


def list_precisions(ranked: np.ndarray, hidden: np.ndarray, available: int) -> dict[str, float]:
    """The share of hidden edges among the first 100 and 1,000 of a list of keys, or of the ``available`` pairs."""
    return {
        f"precision_{length}": float(np.isin(ranked[:length], hidden).sum() / min(length, available))
        for length in LIST_LENGTHS
    }


def scored_pairs(held_out: HeldOut) -> Tensor:
    """The hidden edges and then as many non-edges, ``[2, 2 P]``."""
    return torch.cat([held_out.edges, held_out.non_edges], dim=1) if held_out.scored is None else held_out.scored


def link_scores(embedding: Tensor, held_out: HeldOut) -> dict[str, float]:
    """``ranking_scores`` of the cosine between the two ends."""
    first = unit_rows(embedding)
    second = first if held_out.members is None else unit_rows(held_out.members @ first)
    return ranking_scores(row_dots(first, second, *scored_pairs(held_out)).numpy())


def index_scores(graph: Graph, held_out: HeldOut, lists: bool = False) -> dict[str, dict[str, float]]:
    """``ranking_scores`` of each classic index on the visible graph, and with ``lists`` those of its own top list."""
    u, v = scored_pairs(held_out).numpy()
    if held_out.members is None:
        links = LinkGraph.of(graph)
    else:  # The hidden edges lead to nodes of another type, which are numbered after the graph's own.
        members, v = held_out.members, v + graph.num_nodes
        size = graph.num_nodes + len(members)
        kind = (np.arange(size) >= graph.num_nodes).astype(int)
        source, target = members.col.numpy(), members.row.numpy() + graph.num_nodes
        links = LinkGraph(size, source, target, np.ones(len(source)), kind=kind)
    keys = links.key(u, v)
    groups = {index: ranking_scores(scores) for index, scores in classic_indices(links, keys).items()}
    for index in groups if lists else ():
        hidden, available = links.key(*held_out.edges.numpy()), links.num_open
        groups[index] |= list_precisions(
            without_unknown(links, index_list(links, index, LIST_LENGTHS[-1]), held_out), hidden, available
        )
    return groups


def without_unknown(links: LinkGraph, keys: np.ndarray, held_out: HeldOut) -> np.ndarray:
    """The list, less any pair with a node that only a hidden edge names."""
    return keys if held_out.known is None else keys[held_out.known.numpy()[np.stack(links.ends(keys))].all(axis=0)]


def index_list(links: LinkGraph, index: str, count: int) -> np.ndarray:
    """The keys of the open pairs that a classic index ranks highest, best first. Ties are in a random order."""
    if index in NEIGHBOUR_INDICES:
        keys = two_step_pairs(links, index, 10 * count)
    elif index == "item_to_item":
        keys = item_to_item_pairs(links, 10 * count)
    else:
        keys = popular_pairs(links, links.degree, 10 * count)
    keys = np.random.default_rng(0).permutation(keys)
    return keys[np.argsort(-classic_indices(links, keys)[index], kind="stable")[:count]]
