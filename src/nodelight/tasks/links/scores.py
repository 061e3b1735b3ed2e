"""How well a links method finds the edges that were kept from it."""

import numpy as np

from nodelight.graph.links.pairs import LinkGraph
from nodelight.graph.links.triples import TripleGraph, spans
from nodelight.io.edge_table import EdgeTable
from nodelight.tasks.base import Scores
from nodelight.tasks.dataset import Dataset
from nodelight.tasks.holdout import HeldOut
from nodelight.tasks.link_scores import index_scores, list_precisions, ranking_scores, scored_pairs, without_unknown
from nodelight.tasks.links.scorers import LISTED, Answers, LinkScorer, TripleScorer

RANKED_ANSWERS, MAX_SAMPLED, BLOCK_QUERIES = 100, 1_000, 1_024
RECENT_HALF_LIFE = 0.05


def pair_scores(scorer: LinkScorer, dataset: Dataset, final: bool) -> Scores:
    """Rank the hidden edges against non-edges, and count them in the list. The classic rules do the same."""
    links, held_out = scorer.links, dataset.held_out
    assert isinstance(links, LinkGraph) and held_out is not None
    own = ranking_scores(scorer.score(links.key(*scored_pairs(held_out).numpy())))
    listed = without_unknown(links, scorer.ranking(LISTED).keys, held_out)
    own |= list_precisions(listed, links.key(*held_out.edges.numpy()), links.num_open)
    return {"link": own} | (index_scores(dataset.graph, held_out, lists=True) if final else {})


def repeat_scores(scorer: LinkScorer, dataset: Dataset, final: bool) -> Scores:
    """Rank the pairs of a log's hidden rows, old or new, against other pairs. The rival repeats recent pairs."""
    links, rows = scorer.links, dataset.source.edges
    assert isinstance(links, LinkGraph) and isinstance(rows, EdgeTable) and links.time is not None
    late = np.unique(links.key(rows.source, rows.target)[rows.time > links.time.max()])
    true, draws = late[(links.degree[np.stack(links.ends(late))] > 0).all(axis=0)], np.random.default_rng(dataset.seed)
    others = links.key(*(draws.choice(side[links.degree[side] > 0], 4 * len(true)) for side in links.sides))
    others = others[links.is_open(others) & ~np.isin(others, late)][: len(true)]
    keys = np.r_[draws.permutation(true)[: len(others)], others]
    recent = links.recent_rows(RECENT_HALF_LIFE)
    remembered = np.where(np.isin(keys, links.edges), recent.take(links.edges.searchsorted(keys), mode="clip"), 0)
    lists = scorer.ranking(LISTED).keys, links.edges[np.argsort(-recent)]
    return {
        group: ranking_scores(scores) | list_precisions(listed, late, links.num_open)
        for group, scores, listed in zip(("link", "recent_pairs"), (scorer.score(keys), remembered), lists)
    }


def triple_scores(scorer: TripleScorer, held_out: HeldOut, seed: int) -> Scores:
    """Rank each tested triple's target and source among all nodes. The rival gives a relation's commonest ends."""
    links, draws = scorer.links, np.random.default_rng(seed)
    assert held_out.relation is not None and held_out.tested is not None
    hidden = links.key(held_out.edges[0].numpy(), held_out.edges[1].numpy(), held_out.relation.numpy())
    tested = hidden[held_out.tested.numpy()]
    own = rank_scores(filtered_ranks(scorer, tested, hidden))
    listed = scorer.ranking(LISTED).keys
    own |= list_precisions(listed, hidden, max(1, len(listed)))
    # For AUC, each triple is set against one with another target that its relation could have.
    true = draws.permutation(tested)[:MAX_SAMPLED]
    relation, targets = links.relation(true), np.zeros(len(true), np.int64)
    for number in np.unique(relation):
        if len(nodes := np.intersect1d(links.starters(links.inverse[number]), np.flatnonzero(links.degree))):
            targets[relation == number] = draws.choice(nodes, (relation == number).sum())
    false = links.key(links.ends(true)[0], targets, relation)
    kept = links.is_open(false) & ~np.isin(false, hidden)
    against = ranking_scores(scorer.score(np.r_[true[kept], false[kept]]))
    own |= {name: against[name] for name in ("auc", "ap") if name in against}
    return {"link": own, "popularity": rank_scores(filtered_ranks(CommonestEnds(links), tested, hidden))}


def filtered_ranks(scorer: TripleScorer, tested: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """The rank of each tested triple's target, and then of its source, ``[2 P]``.

    Other true answers, seen or ``hidden``, are left out, and a tie counts half. An answer that the scorer does not put
    among its first hundred or so has an infinite rank.
    """
    links, size = scorer.links, scorer.links.num_nodes
    (node, step, _), (other_node, other_step, _) = links.queries(tested), links.queries(hidden)
    queries, slot = np.unique(step * size + node, return_inverse=True)
    also_true = np.sort(other_step * size + other_node)
    counts = RANKED_ANSWERS + also_true.searchsorted(queries, "right") - also_true.searchsorted(queries)
    ranks, true = np.full(len(node), np.inf), np.tile(tested, 2)
    for start in range(0, len(queries), BLOCK_QUERIES):
        block = slice(start, start + BLOCK_QUERIES)
        found = scorer.answer(queries[block] % size, queries[block] // size, counts[block])
        found = found.take(np.argsort(found.asker, kind="stable"))
        own = np.flatnonzero((slot >= start) & (slot < block.stop))
        case, entry = spans(*(found.asker.searchsorted(slot[own] - start, side) for side in ("left", "right")))
        is_true, scores = found.keys[entry] == true[own][case], found.scores[entry]
        true_score = np.full(len(own), np.nan)
        true_score[case[is_true]] = scores[is_true]
        ahead = (np.sign(scores - true_score[case]) + 1) / 2 * ~np.isin(found.keys, hidden)[entry]
        ranks[own] = np.where(np.isnan(true_score), np.inf, 1 + np.bincount(case, ahead, len(own)))
    return ranks


def rank_scores(ranks: np.ndarray) -> dict[str, float]:
    """The mean reciprocal rank, and the share of ranks up to 1, 3 and 10."""
    if not len(ranks):
        return {}
    return {"mrr": float((1 / ranks).mean())} | {f"hits_{k}": float((ranks <= k).mean()) for k in (1, 3, 10)}


class CommonestEnds(TripleScorer):
    """Answers every query of a relation with the nodes that most often answer it."""

    def __init__(self, links: TripleGraph) -> None:
        self.links = links

    def score(self, keys: np.ndarray) -> np.ndarray:
        return self.links.counts[self.links.inverse[self.links.relation(keys)], self.links.ends(keys)[1]]

    def answer(self, nodes: np.ndarray, steps: np.ndarray, counts: np.ndarray) -> Answers:
        links, parts = self.links, []
        counts = counts + np.bincount(links.known_answers(nodes, steps)[0], minlength=len(nodes)) + 1
        for step in np.unique(steps):
            askers, popularity = np.flatnonzero(steps == step), links.counts[[links.inverse[step]]].toarray()[0]
            best = np.argsort(-popularity, kind="stable")[: np.count_nonzero(popularity)]
            query, place = spans(0 * askers, np.minimum(counts[askers], len(best)))
            parts.append(
                Answers(askers[query], links.key(nodes[askers[query]], best[place], step), popularity[best[place]])
            )
        found = Answers.joined(parts)
        return found.take(links.is_open(found.keys))
