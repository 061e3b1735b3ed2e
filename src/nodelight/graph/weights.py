"""Damping edge weights, so that a few heavy edges do not drown the rest. Neither form depends on the weights' unit."""

from nodelight.linalg.csr import Csr


def log_damped(adj: Csr) -> Csr:
    """Return log(1 + weight / median), in units such that their sum is the number of equal edges they are worth.

    It suits methods that count edges as evidence.
    """
    if not len(adj.values) or adj.values.min() == adj.values.max():
        return adj if not len(adj.values) or adj.values[0] == 1 else adj.binary()
    weights = (adj.values.double() / adj.values.median()).log1p()
    return adj.with_values((weights * weights.sum() / weights.square().sum()).float().clamp(min=1e-6))


def root_damped(adj: Csr) -> Csr:
    """Return the square roots of the weights, scaled to average 1. It suits means over a node's neighbours."""
    roots = adj.values.sqrt()
    return adj.with_values(roots / roots.mean())
