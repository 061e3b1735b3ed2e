"""Which networks are worth training beside the ensemble, and when one has fallen too far behind it."""

import math

from nodelight.estimators.ensemble.blending import FEW_ANSWERS
from nodelight.estimators.ensemble.fitting import Ensemble
from nodelight.estimators.ensemble.folds import Folds
from nodelight.graph.attributed import Graph

MAX_WORK, EDGES_PER_NODE = 30_000, 10
"""No network is tried on a graph of more nodes, where so many edges cost as much as a node."""
MANY_LABELS = 1_000
MIN_GAIN = 0.1
"""The deep network is tried only if the edges took this share off the ensemble's loss."""
MIN_SKILL, MAX_SKILL = 0.05, 0.9
"""A network is tried if the ensemble took between these shares off the loss of guessing by frequency."""
TRIAL_EPOCHS, CATCH_UP_EPOCHS, CLOSE_ENOUGH = 30, 80, 0.9


def is_affordable(num_nodes: int, num_edges: int) -> bool:
    """Return whether networks are tried unasked on a graph of that many nodes and undirected edges."""
    return num_nodes + num_edges / EDGES_PER_NODE <= MAX_WORK


def promising_networks(graph: Graph, ensemble: Ensemble, folds: Folds) -> list[str]:
    """Return the networks that may know something that the ensemble does not."""
    assert graph.train is not None and graph.val is not None
    # A network cannot learn from the validation labels, so it would lose to an ensemble that has twice as many.
    if not is_affordable(graph.num_nodes, graph.num_edges) or len(graph.val) > len(graph.train):
        return []
    by_frequency = folds.objective.scores(folds.prior).expand_as(ensemble["scores"])
    skill = 1 - folds.loss(ensemble["scores"]) / max(1e-9, folds.loss(by_frequency))
    if skill > MAX_SKILL and len(folds.held_out) >= FEW_ANSWERS:  # It has left a network next to nothing to add.
        return []
    if len(graph.train) < MANY_LABELS:
        # Where nothing can be learned, a network could only fit the noise of a few validation labels.
        return ["alike"] if skill >= MIN_SKILL else []
    alone = ensemble["columns_alone"]
    return ["deep"] if alone is None or folds.loss(ensemble["scores"]) < (1 - MIN_GAIN) * folds.loss(alone) else []


def is_trailing(name: str, best_loss: float, ensemble_loss: float, prior_loss: float, epochs: int) -> bool:
    """Return whether a network should be dropped after that many epochs.

    It must have gained on the classes' mere frequencies a share of what the ensemble has. That share grows with time.
    """
    epochs //= 2 if name == "deep" else 1  # It starts on a plateau, and learns half as fast.
    share = min(CLOSE_ENOUGH, epochs / CATCH_UP_EPOCHS)
    return epochs >= TRIAL_EPOCHS and prior_loss - best_loss < share * (prior_loss - ensemble_loss)


def is_stalled(losses: list[tuple[int, float]], ensemble_loss: float, patience: int) -> bool:
    """Return whether a network is behind the ensemble, and at its recent pace would not catch up within its patience.

    Args:
        losses: Its validation loss after each number of epochs, so far.
    """
    epochs, best = losses[-1][0], min(loss for _, loss in losses)
    if epochs < 2 * TRIAL_EPOCHS:
        return False
    before = min((loss for at, loss in losses if at <= epochs - TRIAL_EPOCHS), default=math.inf)
    return best - (before - best) * patience / TRIAL_EPOCHS > ensemble_loss
