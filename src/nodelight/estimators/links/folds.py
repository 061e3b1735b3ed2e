"""Rehearsals of the question: each hides some edges from the graph, for the trees to find again."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from nodelight.estimators.links.noise import activity
from nodelight.graph.link_graph import LinkGraph

MISSING_SHARE, FUTURE_SHARE = 0.15, 0.2
MAX_FOLDS, FOLD_EDGES = 6, 1_200_000
STEP_BACK = 0.92


def fold_count(links: LinkGraph) -> int:
    """Each fold costs a pass over the graph, and one fold of a large graph holds edges enough."""
    return int(np.clip(FOLD_EDGES // max(1, len(links.edges)), 1, MAX_FOLDS))


def hidden_share(links: LinkGraph) -> float:
    """The share of all links that a score supposes to be unseen."""
    return MISSING_SHARE if links.time is None else FUTURE_SHARE


def folds(links: LinkGraph, draws: np.random.Generator) -> Iterator[tuple[LinkGraph, np.ndarray]]:
    """For each fold, what is left of the graph and the keys of the hidden edges, ascending.

    Without times, the folds are disjoint random parts. A log is cut at several moments, and its next edges are hidden.
    """
    if links.time is None:
        size = math.ceil(MISSING_SHARE * len(links.edges))
        shuffled = draws.permutation(links.edges)
        for fold in range(fold_count(links)):
            hidden = np.sort(shuffled[fold * size : (fold + 1) * size])
            yield links.without(hidden), hidden
        return
    progress = _progress(links)
    for fold in range(fold_count(links)):
        end = STEP_BACK**fold
        past = links.only(progress <= end * (1 - FUTURE_SHARE))
        yield past, np.setdiff1d(links.edges[links.edge_of_row[progress <= end]], past.edges)


def has_a_future(links: LinkGraph) -> bool:
    """Whether the times tell early edges from late ones. A log in which most pairs begin at one moment does not."""
    past = np.unique(links.edge_of_row[_progress(links) <= 1 - FUTURE_SHARE])
    return len(links.edges) / 2 <= len(past) < len(links.edges)


def user_pace(links: LinkGraph) -> np.ndarray:
    """For a log of two kinds of node: how fast each user is expected to go on linking, against a fold's pace, ``[N]``.

    The folds teach what a user takes next, supposing that the user goes on. Whether they do is judged here, from how
    lately they were active, and from the share of the latest rows that came from users who were there before.
    """
    users, late = links.sides[0], links.age < FUTURE_SHARE
    user_of_row = links.ends(links.edges)[0][links.edge_of_row]
    returning = (np.isin(user_of_row[late], user_of_row[~late]).sum() + 1) / (late.sum() + 1)
    recent = activity(links)
    average = recent[users].sum() / len(links.edges)
    return returning * (recent + average) / (links.degree + 1) / average


def _progress(links: LinkGraph) -> np.ndarray:
    """For each row, the share of the edges that exist by its time: of all edges, or on two kinds of its user's."""
    begins = np.zeros(len(links.source))
    earliest_first = np.argsort(-links.age, kind="stable")
    begins[earliest_first[np.unique(links.edge_of_row[earliest_first], return_index=True)[1]]] = 1
    user = np.zeros_like(links.source) if links.kind is None else links.ends(links.edges)[0][links.edge_of_row]
    rows = pd.DataFrame({"user": user, "time": links.time, "begins": begins}).iloc[earliest_first]
    so_far = rows.groupby("user")["begins"].cumsum() / rows.groupby("user")["begins"].transform("sum")
    return so_far.groupby([rows["user"], rows["time"]]).transform("max").sort_index().to_numpy()
