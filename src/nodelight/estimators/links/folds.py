"""Folds: each hides some edges of the graph, for the trees to find again."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from nodelight.estimators.links.noise import activity
from nodelight.graph.links.pairs import LinkGraph

MISSING_SHARE, FUTURE_SHARE = 0.15, 0.2
MAX_FOLDS, FOLD_EDGES = 6, 1_200_000
STEP_BACK = 0.92
MIN_NEW_SHARE, MAX_NEW_SHARE = 0.02, 0.125
"""How many nodes of a kind a fold hides wholly, as a share of the linked ones."""


class NewNodes(NamedTuple):
    """The nodes of one kind that have attributes.

    Args:
        hidden: How many ``linked`` ones a fold hides wholly, to stand in for the ``unlinked``.
        pace: How many links an unlinked one is expected to gain, against one that stands in for it.
    """

    linked: np.ndarray
    unlinked: np.ndarray
    hidden: int
    pace: float


def fold_count(links: LinkGraph) -> int:
    """Each fold costs a pass over the graph, and one fold of a large graph holds edges enough."""
    return int(np.clip(FOLD_EDGES // max(1, len(links.edges)), 1, MAX_FOLDS))


def hidden_share(links: LinkGraph) -> float:
    """The share of all links that a score supposes to be unseen."""
    return MISSING_SHARE if links.time is None else FUTURE_SHARE


def folds(
    links: LinkGraph, draws: np.random.Generator, described: np.ndarray | None = None
) -> Iterator[tuple[LinkGraph, np.ndarray]]:
    """For each fold, what is left of the graph and the keys of the hidden edges, ascending.

    Without times, the folds are disjoint random parts. A log is cut at several moments, and its next edges are hidden.
    On two kinds of node with attributes, each fold also hides every edge of some nodes, as if they were new.

    Args:
        described: Which nodes have attributes.
    """
    size = math.ceil(MISSING_SHARE * len(links.edges))
    shuffled = draws.permutation(links.edges) if links.time is None else links.edges
    # Where most users come once, as with shopping baskets, a user's own latest edges are all of them.
    by_user = links.time is not None and links.kind is not None and has_a_future(links, by_user=True)
    progress = None if links.time is None else log_progress(links, by_user)
    for fold in range(fold_count(links)):
        if progress is None:
            hidden = np.sort(shuffled[fold * size : (fold + 1) * size])
            rest = links.without(hidden)
        else:
            end = STEP_BACK**fold
            is_past = progress <= end * (1 - FUTURE_SHARE)
            rest, hidden = links.only(is_past), links.only(~is_past & (progress <= end)).edges
            hidden = hidden[rest.is_open(hidden)]
        for linked, _, count, _ in new_nodes(links, described):
            new = draws.choice(linked, count, replace=False)
            rest = rest.only(~np.isin(rest.source, new) & ~np.isin(rest.target, new))
            hidden = np.setdiff1d(links.edges, rest.edges, assume_unique=True) if progress is None else hidden
        yield rest, hidden


def new_nodes(links: LinkGraph, described: np.ndarray | None) -> Iterator[NewNodes]:
    """Judge the unlinked nodes of each of two kinds that has attributes.

    Some have no edge just because all of theirs are unseen, and lack about one. Any more than chance explains are taken
    to be new, and to lack as many as the others have. A large catalogue of unlinked items cannot all be new.
    """
    for side in links.sides if described is not None and links.kind is not None else ():
        nodes, share = side[described[side]], hidden_share(links)  # type: ignore[index]
        linked, unlinked = nodes[links.degree[nodes] > 0], nodes[links.degree[nodes] == 0]
        if len(linked):
            by_chance = min(len(unlinked), ((share / (1 - share)) ** links.degree[linked].astype(float)).sum())
            new = min(len(unlinked) - by_chance, MAX_NEW_SHARE * len(linked))
            pace = (new + by_chance / links.degree[linked].mean()) / max(1, len(unlinked))
            yield NewNodes(linked, unlinked, math.ceil(max(new, MIN_NEW_SHARE * len(linked))), pace)


def has_a_future(links: LinkGraph, by_user: bool = False) -> bool:
    """Whether the times tell early edges from late ones. A log in which most pairs begin at one moment does not."""
    is_past = log_progress(links, by_user and links.kind is not None) <= 1 - FUTURE_SHARE
    past, total = (is_past.sum(), len(is_past)) if links.repeats else (len(links.only(is_past).edges), len(links.edges))
    return total / 2 <= past < total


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


def log_progress(links: LinkGraph, by_user: bool = False) -> np.ndarray:
    """For each row, the share of all edges, or of its user's, that exist by its time. With repeats, rows count."""
    begins = np.full(len(links.source), float(links.repeats))
    earliest_first = np.argsort(-links.age, kind="stable")
    begins[earliest_first[np.unique(links.edge_of_row[earliest_first], return_index=True)[1]]] = 1
    user = links.ends(links.edges)[0][links.edge_of_row] if by_user else np.zeros_like(links.source)
    rows = pd.DataFrame({"user": user, "time": links.time, "begins": begins}).iloc[earliest_first]
    so_far = rows.groupby("user")["begins"].cumsum() / rows.groupby("user")["begins"].transform("sum")
    return so_far.groupby([rows["user"], rows["time"]]).transform("max").sort_index().to_numpy()
