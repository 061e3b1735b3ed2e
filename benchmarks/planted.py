"""Graphs with known communities, for the benchmarks and the tests. Each is an array of edges and one of communities."""

import numpy as np


def blocks(sizes, degree, mixing, seed=0):
    """Each edge starts at a random node, and with probability ``mixing`` ends anywhere; otherwise in the same block."""
    random, sizes = np.random.default_rng(seed), np.asarray(sizes)
    block, starts = np.repeat(np.arange(len(sizes)), sizes), np.cumsum(sizes) - sizes
    source = random.integers(len(block), size=round(len(block) * degree / 2))
    inside = starts[block[source]] + random.integers(sizes[block[source]])
    target = np.where(random.random(len(source)) < mixing, random.integers(len(block), size=len(source)), inside)
    return _distinct(np.stack([source, target], axis=1)), block


def lfr(num_nodes, mixing, smallest=20, largest=200, seed=0):
    """Power laws of degrees and of sizes, as in Lancichinetti, Fortunato and Radicchi (2008). Ends pair at random."""
    random = np.random.default_rng(seed)

    def power_law(low, high, exponent, count):
        power = 1 - exponent
        return ((low**power + random.random(count) * (high**power - low**power)) ** (1 / power)).astype(int)

    sizes, degrees = power_law(smallest, largest, 1.5, num_nodes // smallest), power_law(10, 60, 2.5, num_nodes)
    block, nodes = np.repeat(np.arange(len(sizes)), sizes)[:num_nodes], np.arange(num_nodes)
    inner = np.minimum(np.round(degrees * (1 - mixing)).astype(int), np.bincount(block)[block] - 1)
    inside, outside = (random.permutation(np.repeat(nodes, each)) for each in (inner, degrees - inner))
    inside = inside[np.argsort(block[inside], kind="stable")]
    return _distinct(np.concatenate([ends[: len(ends) // 2 * 2] for ends in (inside, outside)]).reshape(-1, 2)), block


def overlapping(count, size, degree, mixing, share=0.2, splits_degree=True, seed=0):
    """Equal groups, with that share of the nodes in a second one. Returns the edges, and ``[N, count]`` flags.

    Such a node divides its edges between its groups, or else has as many in each as any member.
    """
    random, num_nodes = np.random.default_rng(seed), count * size
    flags = np.eye(count, dtype=bool)[np.arange(num_nodes) // size]
    twice = random.permutation(num_nodes)[: round(share * num_nodes)]
    flags[twice, (twice // size + random.integers(1, count, len(twice))) % count] = True
    weight = flags / flags.sum(1, keepdims=True) if splits_degree else flags.astype(float)
    inside = [
        random.choice(num_nodes, (round(each.sum() * degree * (1 - mixing) / 2), 2), p=each / each.sum())
        for each in weight.T
    ]
    stray = random.integers(num_nodes, size=(round(num_nodes * degree * mixing / 2), 2))
    return _distinct(np.concatenate([*inside, stray])), flags


def cliques(count, size, ring=False):
    """Separate cliques, or a ring in which one edge joins each to the next."""
    starts = size * np.arange(count)
    edges = (np.stack(np.triu_indices(size, 1), axis=1) + starts[:, None, None]).reshape(-1, 2)
    bridges = np.stack([starts, np.roll(starts, 1) + 1], axis=1)[: count * ring]
    return np.concatenate([edges, bridges]), np.repeat(np.arange(count), size)


def _distinct(edges):
    low, high = edges.min(1), edges.max(1)
    keys = np.unique((low << 32 | high)[low != high])
    return np.stack([keys >> 32, keys & 0xFFFFFFFF], axis=1)
