"""Members that read the known answers of other nodes. None of them lets a node's own answer come back to it.

Each returns out-of-fold scores, ``[N, C]``. Nothing of them is saved: on another graph they are computed afresh.
"""

import torch
from torch import Tensor

from nodelight.estimators.ensemble.features import Edges
from nodelight.estimators.ensemble.folds import Folds
from nodelight.estimators.ensemble.linear import Design, fit_linear
from nodelight.graph.features import side_by_side, unit_rows
from nodelight.linalg.csr import Csr
from nodelight.linalg.randomness import sample_rows
from nodelight.nn.logistic import fit_logistic

HOPS = 10
FADE = 0.8
"""What is left of an answer after each hop."""
RESIDUAL_CORRELATION = 0.95
MAX_COUNTED_NODES, COUNTING_ROUNDS = 5_000, 3
MIN_LOG_PROBABILITY = -12


def nearby_answers(step: Csr, folds: Folds, hops: int = HOPS) -> Tensor:
    """Label propagation: the mean answer within some hops, drawn towards the overall mean where answers are few."""
    counted = torch.cat([folds.targets, torch.ones_like(folds.targets[:, :1])], dim=1)

    def means(fits: Tensor) -> Tensor:
        values = folds.on_graph(counted[:, None] * folds.shown[:, fits, None])
        total = torch.zeros_like(values)
        for hop in range(hops):
            values = _product(step, values)
            total.add_(values, alpha=FADE**hop)
        sums, counts = total[..., :-1], total[..., -1:]
        prior_count = (0.1 * counts.mean(0)).clamp(min=1e-9)
        return (sums + prior_count * folds.prior) / (counts + prior_count)

    return folds.objective.scores(folds.out_of_fold(means)) - folds.objective.scores(folds.prior)


def spread_residuals(adj: Csr, folds: Folds, residuals: Tensor) -> Tensor:
    """The expected residual of each node, given those of the known nodes, ``[n, C]`` (Jia and Benson, 2020).

    Residuals are taken to be Gaussian with precision ``I - RESIDUAL_CORRELATION * D^-1/2 A D^-1/2``. Jacobi steps
    solve for the unknown ones.
    """
    step = adj.symmetric_normalized()

    def expected(fits: Tensor) -> Tensor:
        shown = folds.shown[:, fits, None]
        values = fixed = folds.on_graph(residuals[:, None] * shown)
        free = RESIDUAL_CORRELATION * (1 - folds.on_graph(shown))
        for _ in range(HOPS):
            values = torch.addcmul(fixed, _product(step, values), free)
        return _product(step, values)

    return folds.out_of_fold(expected)


def shared_neighbours(edges: Edges, folds: Folds) -> Tensor:
    """Least squares on who a node's neighbours are, as in LINK (Zheleva and Getoor, 2009)."""
    rows = unit_rows(side_by_side([direction.binary() for direction in edges.directions]))
    return fit_linear(Design(rows, [[]]), folds).scores


def class_counts(edges: Edges, folds: Folds, seed: int) -> Tensor:
    """Logistic regression on how many neighbours of each class a node has (Lu and Getoor, 2003).

    The first round counts known neighbours. Each later one also counts the others, by the previous round's guesses.
    """
    directions, classes = [direction.binary() for direction in edges.directions], folds.targets.argmax(1)

    def scores_of(fit: Tensor) -> Tensor:
        shown = folds.on_graph(folds.shown[:, fit])
        known = guesses = folds.on_graph(folds.targets) * shown
        seen = folds.shown[:, fit].nonzero()[:, 0]
        seen = seen[sample_rows(len(seen), MAX_COUNTED_NODES, seed, seen.device)]
        for _ in range(COUNTING_ROUNDS):
            folds.deadline.check()
            counts = torch.cat([direction @ guesses for direction in directions], dim=1).log1p_()
            counts -= counts.mean(0)
            model = fit_logistic(counts[folds.nodes[seen]], classes[seen], known.shape[1], inverse_penalty=5, steps=20)
            logits = model.logits(counts).log_softmax(1)
            guesses = torch.where(shown > 0, known, logits.exp())
        return logits[:, None]

    return folds.out_of_fold(scores_of, side_by_side=False).clamp_(min=MIN_LOG_PROBABILITY)


def propagated_beliefs(edges: Edges, folds: Folds) -> Tensor:
    """Belief propagation, with one belief a node, under the rates at which the known classes link to each other.

    It carries labels many hops whether classes link to themselves, to each other, or one way round a cycle.
    """

    def evidence_of(fit: Tensor) -> Tensor:
        shown = folds.on_graph(folds.shown[:, fit])
        known = folds.on_graph(folds.targets) * shown
        affinities = [affinity(direction, known) for direction in edges.directions]
        beliefs = torch.where(shown > 0, known, folds.prior)
        for _ in range(HOPS):
            messages = [
                direction @ (beliefs @ rates.T).log_() for direction, rates in zip(edges.directions, affinities)
            ]
            evidence = sum(messages[1:], messages[0])
            # Moving only part of the way keeps neighbours from swapping beliefs for ever.
            beliefs = torch.where(shown > 0, known, beliefs.lerp_((evidence + folds.prior.log()).softmax(1), 0.6))
        return evidence[:, None]

    scores = folds.out_of_fold(evidence_of, side_by_side=False)
    # Neighbours are not independent witnesses, so the evidence of many is discounted.
    return (scores * (1 + edges.adj.row_sums()[:, None]).rsqrt()).log_softmax(1).clamp_(min=MIN_LOG_PROBABILITY)


def affinity(adj: Csr, known: Tensor) -> Tensor:
    """Return how many times likelier than chance an edge from each class is to reach each class, ``[C, C]``.

    ``known`` has a one-hot row for each known node, and zeros for the others. Each class gets one more edge, by chance.
    """
    counts = known.T @ (adj @ known)
    chance = (counts.sum(0) + 0.5) / (counts.sum() + 0.5 * len(counts))
    return (counts + chance) / (counts.sum(1, keepdim=True) + 1) / chance


def _product(matrix: Csr, values: Tensor) -> Tensor:
    return (matrix @ values.flatten(1)).view_as(values)
