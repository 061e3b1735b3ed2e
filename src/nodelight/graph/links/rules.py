"""Rules of a graph with relations: which paths between two nodes tend to come with which relation between them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from nodelight.graph.links import kernels
from nodelight.graph.links.kernels import CODE, LENGTH, NODE, PARENT, REVERSE_CODE
from nodelight.graph.links.triples import TripleGraph, spans
from nodelight.linalg.scipy_rows import entry_rows, topk_per_row

EVIDENCE = (
    *("best_rule", "second_rule", "all_rules", "all_rules_by_cost"),
    *(f"{what}_of_{length}_steps" for what in ("best_rule", "paths") for length in range(1, 5)),
    *(f"{how}_fact_of_{end}" for end in ("source", "target") for how in ("best", "every")),
)
"""What is known in favour of a triple. The last four are rules of the form "those with this fact have that answer"."""
MAX_PATHS, LONG_PATHS, PATH_COSTS = 2**17, 3_000, (8192, 2048, 512, 128, 32, 0)
MAX_COUNTED_PATHS, BLOCK_PATHS, MIN_SUPPORT, PATH_PRIOR = 40_000_000, 2**20, 2, 10
MAX_FLAGS = 16
"""A node's rarest words and flags, up to this many, are facts about it."""


class Rules(NamedTuple):
    """The rules of each relation: a path's code, and the share of such paths whose ends the relation joins.

    Args:
        relation: Ascending, and within one relation so are the codes.
        max_cost: Of a path of three steps or more.
    """

    relation: np.ndarray
    code: np.ndarray
    confidence: np.ndarray
    max_cost: int

    def of(self, relation: int) -> tuple[np.ndarray, np.ndarray]:
        """The codes and the confidences of one relation's rules."""
        own = slice(*self.relation.searchsorted([relation, relation + 1]))
        return self.code[own], self.confidence[own]


class Paths:
    """Finds the paths of a graph, and weighs them by its rules. One instance serves one thread.

    Each word or flag is a further node, which steps 2 R and 2 R + 1 lead to and from, so a path may pass through one.

    Args:
        flags: The nodes' words and flags, weighed by their rarity, ``[N, F]``.
        rules: If not given, they are counted when first needed.
    """

    def __init__(self, links: TripleGraph, flags: csr_array, rules: Rules | None = None) -> None:
        self.links, self._rules, flags = links, rules, topk_per_row(flags, MAX_FLAGS)
        first, holder, flag = 2 * len(links.names), entry_rows(flags), flags.indices + np.int64(links.num_nodes)
        more = np.r_[holder, flag], np.repeat([first, first + 1], len(flag)), np.r_[flag, holder]
        node, step, to = (np.r_[own, added] for own, added in zip(links.steps, more))
        order, self.inverse = np.lexsort((to, step, node)), np.r_[links.inverse, first + 1, first]
        self.size, self.step, self.to = links.num_nodes + flags.shape[1], step[order], to[order]
        self.groups = node[order] * len(self.inverse) + self.step
        self.indptr = node[order].searchsorted(np.arange(self.size + 1))
        self.holders = self.answer_spans(self.to, self.inverse[self.step])
        """For each entry, where in ``to`` the nodes are that have the same step to the same node."""
        self._index = self.indptr, self.step, self.to, self.inverse, *self.holders
        self._paths, self._slots = np.zeros((MAX_PATHS, 6), np.int64), np.zeros(self.size, np.int64)
        self._nodes, self._counts = np.ones(self.size + 1, np.int64), np.zeros(self.size + len(to) + 1, np.int32)
        self._evidence, self._step = np.zeros((self.size + 1, len(EVIDENCE)), np.float32), -1

    def answer_spans(self, nodes: np.ndarray, steps: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
        """Where in ``to`` the answers of these queries start and stop."""
        asked = nodes * len(self.inverse) + steps
        return self.groups.searchsorted(asked), self.groups.searchsorted(asked, "right")

    def walk(self, start: int, max_cost: int) -> np.ndarray:
        """The paths from a node, a row for each, with the columns that ``kernels`` names. The next call reuses them."""
        return self._paths[: kernels.walk(self._index, start, max_cost, self._paths)]

    def weigh(self, start: int, step: int) -> tuple[np.ndarray, np.ndarray]:
        """Answer a query. Return the nodes that anything speaks for, and their ``EVIDENCE`` from the start's side."""
        if step != self._step:
            self._step, self._spans = step, self.answer_spans(np.arange(self.size), step)
        self._slots[self._nodes[1 : self._nodes[0]]], self._nodes[0] = 0, 1
        backwards, relation = divmod(step, len(self.links.names))
        paths, found = self.walk(start, self.rules.max_cost), (self._slots, self._nodes, self._evidence)
        kernels.add_path_evidence(paths, REVERSE_CODE if backwards else CODE, *self.rules.of(relation), *found)
        kernels.add_peer_evidence(self._index, start, *self._spans, self._counts, *found)
        return self._nodes[1 : self._nodes[0]], self._evidence[1 : self._nodes[0]]

    def evidence_for(self, nodes: np.ndarray) -> np.ndarray:
        """The ``EVIDENCE`` for any answers to the query that was last weighed."""
        return self._evidence[self._slots[nodes]]

    def best_paths(self, source: int, relation: int, targets: np.ndarray) -> Iterator[tuple[float, list[int], int]]:
        """For each target: the confidence of the best rule that leads to it, the nodes on its path, and its code."""
        paths, (codes, confidences) = self.walk(source, self.rules.max_cost), self.rules.of(relation)
        rows = np.flatnonzero(np.isin(paths[:, NODE], targets))
        rows = rows[np.isin(paths[rows, CODE], codes)]
        confidence = confidences[codes.searchsorted(paths[rows, CODE])]
        order = np.argsort(-confidence, kind="stable")[::-1]
        best = dict(zip(paths[rows[order], NODE].tolist(), zip(confidence[order].tolist(), rows[order].tolist())))
        for target in targets.tolist():
            value, row = best.get(target, (0.0, 0))
            chain = [row]
            while chain[0]:
                chain.insert(0, paths[chain[0], PARENT])
            yield value, paths[chain, NODE].tolist(), int(paths[row, CODE])

    def steps_of(self, code: int) -> list[int]:
        """The steps that a path's code stands for."""
        earlier, last = divmod(code, len(self.inverse) + 1)
        return [*self.steps_of(earlier), last - 1] if code else []

    def implied(self, count: int, relation: int | None) -> np.ndarray:
        """The keys of the ``count`` open triples that the surest rules of one or two steps lead to."""
        links, rules, base = self.links, self.rules, len(self.inverse) + 1
        kept = np.flatnonzero((rules.code < base**2) & ((rules.relation == relation) | (relation is None)))
        kept = kept[np.argsort(-rules.confidence[kept], kind="stable")]
        found, order = [links.edges[:0]], np.argsort(self.step, kind="stable")
        starts = self.step[order].searchsorted(np.arange(base))
        for rule in kept[:count]:
            first, *rest = self.steps_of(int(rules.code[rule]))
            entry = order[starts[first] : starts[first + 1]]
            target = self.to[entry]
            for step in rest:
                begin, end = self.answer_spans(target, step)
                path, onward = spans(begin, np.minimum(end, begin + max(1, BLOCK_PATHS // max(1, len(entry)))))
                entry, target = entry[path], self.to[onward]
            keys = links.key(self.groups[entry] // len(self.inverse), target, rules.relation[rule])
            found.append(np.unique(keys[links.is_open(keys)])[: max(1, count // 2)])
            if sum(map(len, found)) >= count:
                break
        return np.concatenate(found)

    @cached_property
    def rules(self) -> Rules:
        """Count the paths from as many nodes as a budget allows, and the share of each kind that an edge closes."""
        if self._rules is not None:
            return self._rules
        links, draws = self.links, np.random.default_rng(0)
        sample = draws.choice(links.steps[0], 32) if len(links.edges) else links.edges
        max_cost = next(
            cost
            for cost in PATH_COSTS
            if sum((self.walk(node, cost)[:, LENGTH] > 2).sum() for node in sample) <= LONG_PATHS * len(sample)
        )
        nothing, width = np.zeros(0, np.int64), len(links.names)
        seen, closed, total = [np.unique_counts(nothing)], [np.unique_counts(nothing)], 0
        for block in self._blocks(draws.permutation(np.flatnonzero(links.degree)), max_cost):
            codes, start, end, closing = block
            seen.append(np.unique_counts(codes))
            pairs, relations = self._relations_by_pair
            asked = start * self.size + end
            path, edge = spans(pairs.searchsorted(asked), pairs.searchsorted(asked, "right"))
            is_itself = closing[path] == relations[edge] + 1
            closed.append(np.unique_counts((closing[path] * width + relations[edge])[~is_itself]))
            if (total := total + len(codes)) > MAX_COUNTED_PATHS:
                break
        (codes, paths), (keys, support) = _added(seen), _added(closed)
        code, relation = np.divmod(keys, width)
        confidence = (support / (paths[codes.searchsorted(code)] + PATH_PRIOR)).astype(np.float32)
        order = np.lexsort((code, relation))
        order = order[support[order] >= MIN_SUPPORT]
        return Rules(relation[order], code[order], confidence[order], max_cost)

    def _blocks(self, starts: np.ndarray, max_cost: int) -> Iterator[list[np.ndarray]]:
        """The codes of all paths from some starts; and the start, end and code of each that ends at a neighbour."""
        parts, size, marks = [], 0, np.full(self.size, -1)
        for place, start in enumerate(starts.tolist(), 1):
            paths = self.walk(start, max_cost)[1:]
            marks[self.to[self.indptr[start] : self.indptr[start + 1]]] = start
            near = paths[marks[paths[:, NODE]] == start]
            parts.append((paths[:, CODE].copy(), np.full(len(near), start), near[:, NODE], near[:, CODE]))
            if (size := size + len(paths)) >= BLOCK_PATHS or place == len(starts):
                yield [np.concatenate(column) for column in zip(*parts)]
                parts, size = [], 0

    @cached_property
    def _relations_by_pair(self) -> tuple[np.ndarray, np.ndarray]:
        """``source * size + target`` of each step forwards, ascending, and its relation."""
        node, step, to = self.links.steps
        pairs, forwards = node * self.size + to, np.flatnonzero(step < len(self.links.names))
        order = forwards[np.argsort(pairs[forwards], kind="stable")]
        return pairs[order], step[order]


def _added(tallies: list) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values of several tallies, and the sum of each one's counts."""
    values, slot = np.unique(np.concatenate([tally.values for tally in tallies]), return_inverse=True)
    return values, np.bincount(slot, np.concatenate([tally.counts for tally in tallies]), len(values))
