"""A graph with named relations, as distinct triples of a source, a relation and a target."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse
from scipy.sparse import csr_array

from nodelight.errors import InputError, listing
from nodelight.graph.links.pairs import contains

if TYPE_CHECKING:
    from nodelight.graph.attributed import Graph


@dataclass(frozen=True, eq=False)
class TripleGraph:
    """E triples of R relations among N nodes. A triple's key is ``(relation * N + source) * N + target``.

    A *step* follows a relation: step r goes forwards along relation r, and step R + r backwards. An undirected relation
    has only the first, and its source is the end with the lower number. A *query* is a node and a step, and its
    *answers* are the nodes that the step leads to.

    Args:
        names: Of the relations.
        directed: ``[R]``.
        edges: The keys, ascending, ``[E]``.
        kind: Of each node, ``[N]``.
        may_start: Whether each step may start from each kind, ``[2 R, kinds]``.
        time: When each triple first appears, ``[E]``, if the rows are a log.
    """

    num_nodes: int
    names: list[str]
    directed: np.ndarray
    edges: np.ndarray
    kind: np.ndarray
    may_start: np.ndarray
    time: np.ndarray | None = None

    @classmethod
    def of(cls, graph: Graph, like: dict[str, bool] | None = None) -> TripleGraph:
        """The relations of a graph on the CPU whose nodes have one numbering.

        Args:
            like: The relations that a model was trained on, and whether each is directed.
        """
        relations = {relation.key[1]: relation for relation in graph.relations}
        directed = like or {name: relation.directed for name, relation in relations.items()}
        if unknown := [name for name in relations if name not in directed]:
            raise InputError(f"The model has not learned the relation(s) {listing(unknown)}. Fit it on this graph.")
        names, nothing = list(directed), np.zeros(0, np.int64)
        links = cls(graph.num_nodes, names, np.array(list(directed.values())), nothing, nothing, nothing)
        keys = [links.key(own.source.numpy(), own.target.numpy(), names.index(name)) for name, own in relations.items()]
        edges, slot = np.unique(np.concatenate(keys), return_inverse=True)
        links = replace(links, edges=edges)
        if len(times := [own.time.numpy() for own in relations.values() if own.time is not None]) == len(relations):
            np.minimum.at(first := np.full(len(edges), np.inf), slot, np.concatenate(times))
            links = replace(links, time=first)
        return links._with_kinds(None if graph.node_type is None else graph.node_type.numpy())

    def _with_kinds(self, kind: np.ndarray | None) -> TripleGraph:
        """Unless kinds are given, two nodes are of one kind if they start the same step. A lone node may start any."""
        node, step, _ = self.steps
        size, num_steps = self.num_nodes, 2 * len(self.names)
        if is_inferred := kind is None:
            roles = csr_array((np.ones(len(node)), (step, node + num_steps)), shape=(size + num_steps,) * 2)
            component = scipy.sparse.csgraph.connected_components(roles, directed=False)[1][num_steps:]
            kind = np.unique(np.where(self.degree > 0, component, -1), return_inverse=True)[1]
        assert kind is not None
        may_start = np.zeros((num_steps, kind.max() + 1), bool)
        may_start[step, kind[node]] = True
        if is_inferred:
            may_start[:, kind[self.degree == 0][:1]] = may_start.any(axis=1, keepdims=True)
        return replace(self, kind=kind, may_start=may_start)

    def only(self, kept: np.ndarray) -> TripleGraph:
        """The graph of the triples that a mask marks."""
        return replace(self, edges=self.edges[kept], time=None if self.time is None else self.time[kept])

    def key(self, source: np.ndarray, target: np.ndarray, step: np.ndarray | int) -> np.ndarray:
        """The keys of the triples by which these steps would lead from the sources to the targets."""
        backwards, relation = np.divmod(step, len(self.names))
        swap = np.where(self.directed[relation], backwards > 0, source > target)
        first, second = np.where(swap, target, source).astype(np.int64), np.where(swap, source, target)
        return (relation * self.num_nodes + first) * self.num_nodes + second

    def ends(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sources and the targets."""
        return np.divmod(keys % self.num_nodes**2, self.num_nodes)

    likelier_way = ends

    def relation(self, keys: np.ndarray) -> np.ndarray:
        """The number of each triple's relation."""
        return keys // self.num_nodes**2

    def queries(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The node, the step and the answer of both queries that each triple answers: forwards, then backwards."""
        (source, target), relation = self.ends(keys), self.relation(keys)
        return np.r_[source, target], np.r_[relation, self.inverse[relation]], np.r_[target, source]

    def is_open(self, keys: np.ndarray) -> np.ndarray:
        """Whether each triple may be suggested: it is no edge yet, and its relation joins such kinds of node."""
        (source, target), relation = self.ends(keys), self.relation(keys)
        fits = self.may_start[relation, self.kind[source]] & self.may_start[self.inverse[relation], self.kind[target]]
        return fits & (source != target) & ~contains(self.edges, keys)

    def starters(self, step: int) -> np.ndarray:
        """The nodes that a step may start from."""
        return np.flatnonzero(self.may_start[step, self.kind])

    @cached_property
    def inverse(self) -> np.ndarray:
        """The step that undoes each step, ``[2 R]``."""
        steps = np.arange(2 * len(self.names))
        return np.where(np.tile(self.directed, 2), np.roll(steps, len(self.names)), steps)

    @cached_property
    def steps(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """``queries`` of every edge."""
        return self.queries(self.edges)

    @cached_property
    def counts(self) -> csr_array:
        """How many answers each query has, ``[2 R, N]``."""
        node, step, _ = self.steps
        return csr_array((np.ones(len(node), np.float32), (step, node)), shape=(2 * len(self.names), self.num_nodes))

    @cached_property
    def degree(self) -> np.ndarray:
        """The number of each node's triples, ``[N]``."""
        return np.bincount(self.steps[0], minlength=self.num_nodes)

    def known_answers(self, nodes: np.ndarray, steps: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
        """Every answer that these queries have: the query's index, and the answer."""
        asked, (queries, answers) = steps * self.num_nodes + nodes, self._by_query
        query, entry = spans(queries.searchsorted(asked), queries.searchsorted(asked, "right"))
        return query, answers[entry]

    @cached_property
    def _by_query(self) -> tuple[np.ndarray, np.ndarray]:
        node, step, answer = self.steps
        return np.divmod(np.sort((step * self.num_nodes + node) * self.num_nodes + answer), self.num_nodes)


def spans(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every number in each range, beside the index of its range."""
    sizes = stops - starts
    owner = np.repeat(np.arange(len(sizes)), sizes)
    return owner, np.arange(len(owner)) + (starts - sizes.cumsum() + sizes)[owner]
