"""Rehearsals of the question: each hides some edges from the network, for the trees to find again."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from nodelight.estimators.links.noise import activity
from nodelight.graph.network import Network

MISSING_SHARE, FUTURE_SHARE = 0.15, 0.2
MOST_FOLDS, FOLD_EDGES = 6, 1_200_000
STEP_BACK = 0.92


def fold_count(network: Network) -> int:
    """Each fold costs a pass over the graph, and one fold of a large graph holds edges enough."""
    return int(np.clip(FOLD_EDGES // max(1, len(network.edges)), 1, MOST_FOLDS))


def hidden_share(network: Network) -> float:
    """The share of all links that a score supposes to be unseen."""
    return MISSING_SHARE if network.time is None else FUTURE_SHARE


def folds(network: Network, draws: np.random.Generator) -> Iterator[tuple[Network, np.ndarray]]:
    """For each fold, what is left of the network and the keys of the hidden edges, ascending.

    Without times, the folds are disjoint random parts. A log is cut at several moments, and its next edges are hidden.
    """
    if network.time is None:
        size = math.ceil(MISSING_SHARE * len(network.edges))
        shuffled = draws.permutation(network.edges)
        for fold in range(fold_count(network)):
            hidden = np.sort(shuffled[fold * size : (fold + 1) * size])
            yield network.without(hidden), hidden
        return
    progress = _progress(network)
    for fold in range(fold_count(network)):
        end = STEP_BACK**fold
        past = network.only(progress <= end * (1 - FUTURE_SHARE))
        yield past, np.setdiff1d(network.edges[network.edge_of_row[progress <= end]], past.edges)


def has_a_future(network: Network) -> bool:
    """Whether the times tell early edges from late ones. A log in which most pairs begin at one moment does not."""
    past = np.unique(network.edge_of_row[_progress(network) <= 1 - FUTURE_SHARE])
    return len(network.edges) / 2 <= len(past) < len(network.edges)


def user_pace(network: Network) -> np.ndarray:
    """For a log of two kinds of node: how fast each user is expected to go on linking, against a fold's pace, ``[N]``.

    The folds teach what a user takes next, supposing that the user goes on. Whether they do is judged here, from how
    lately they were active, and from the share of the latest rows that came from users who were there before.
    """
    users, late = network.sides[0], network.age < FUTURE_SHARE
    user_of_row = network.ends(network.edges)[0][network.edge_of_row]
    returning = (np.isin(user_of_row[late], user_of_row[~late]).sum() + 1) / (late.sum() + 1)
    recent = activity(network)
    average = recent[users].sum() / len(network.edges)
    return returning * (recent + average) / (network.degree + 1) / average


def _progress(network: Network) -> np.ndarray:
    """For each row, the share of the edges that exist by its time: of all edges, or on two kinds of its user's."""
    begins = np.zeros(len(network.source))
    earliest_first = np.argsort(-network.age, kind="stable")
    begins[earliest_first[np.unique(network.edge_of_row[earliest_first], return_index=True)[1]]] = 1
    user = (
        np.zeros_like(network.source) if network.kind is None else network.ends(network.edges)[0][network.edge_of_row]
    )
    rows = pd.DataFrame({"user": user, "time": network.time, "begins": begins}).iloc[earliest_first]
    so_far = rows.groupby("user")["begins"].cumsum() / rows.groupby("user")["begins"].transform("sum")
    return so_far.groupby([rows["user"], rows["time"]]).transform("max").sort_index().to_numpy()
