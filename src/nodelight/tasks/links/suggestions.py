"""Tables of suggested links, under the user's own ids and names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from nodelight.errors import InputError, unknown
from nodelight.graph.links.flags import rare_flags
from nodelight.graph.links.triples import TripleGraph
from nodelight.io.directory import NodeDirectory
from nodelight.io.edge_table import pair_keys
from nodelight.linalg.scipy_rows import Matrix
from nodelight.messages import progress
from nodelight.tasks.links.reasons import PairReasons
from nodelight.tasks.links.scorers import LinkScorer, Ranking, best_of_each

if TYPE_CHECKING:
    from nodelight.tasks.links.rule_reasons import TripleReasons

BLOCK_ROWS = 2**13


@dataclass
class Suggestions:
    """Asks a scorer for links, and leaves out those that the user has a row for already.

    Args:
        x: The nodes' features, for the reasons.
        feature_names: One for each.
        hidden: The keys of the held-out links.
        zero_pairs: The pairs whose rows have a weight of 0, ``[2, Z]``.
    """

    scorer: LinkScorer
    directory: NodeDirectory
    x: Matrix | None
    feature_names: Sequence[str]
    hidden: np.ndarray
    zero_pairs: np.ndarray

    def ranking(self, count: int, relation: str | None = None) -> Ranking:
        """The likeliest links of the whole graph."""
        ranking = self.scorer.ranking(count, self._number(relation))
        return ranking.take(np.flatnonzero(~self._has_row(ranking.keys))[:count])

    def best(self, count: int, relation: str | None = None) -> pd.DataFrame:
        """``ranking`` as a table."""
        keys, scores = self.ranking(count, relation)
        return self._table(keys, *self.scorer.links.likelier_way(keys), scores)

    def best_for(
        self, nodes: np.ndarray, count: int, relation: str | None = None, incoming: bool = False
    ) -> pd.DataFrame:
        """The likeliest links of each of these nodes. It is their source, unless a direction forbids that."""
        links = self.scorer.links
        found = self.scorer.answers_for(nodes, count + self._rows_left_out[nodes], self._number(relation), incoming)
        found = found.take(~self._has_row(found.keys))
        asker, keys, scores = found.take(best_of_each(found.asker, found.scores, np.full(len(nodes), count)))
        source, target = links.ends(keys)
        swap = (source if incoming else target) == nodes[asker]
        if isinstance(links, TripleGraph):
            swap &= ~links.directed[links.relation(keys)]
        return self._table(keys, np.where(swap, target, source), np.where(swap, source, target), scores)

    def each(self, count: int, relation: str | None = None, incoming: bool = False) -> Iterator[pd.DataFrame]:
        """``best_for`` every node that can be a source, or with ``incoming`` a target, a block of nodes at a time."""
        links, number = self.scorer.links, self._number(relation)
        if isinstance(links, TripleGraph):
            steps = np.arange(len(links.names)) if number is None else np.array([number])
            nodes = np.unique(
                np.concatenate([links.starters(int(step)) for step in (links.inverse[steps] if incoming else steps)])
            )
        else:
            nodes = links.sides[incoming]
        size = max(1, BLOCK_ROWS // count)
        for start in progress(range(0, max(1, len(nodes)), size), "listing links"):
            yield self.best_for(nodes[start : start + size], count, relation, incoming)

    def score(self, source: np.ndarray, target: np.ndarray, relations: pd.Series | None = None) -> pd.DataFrame:
        """A row for each of these links. Where a graph has relations and none is named, the likeliest one is scored."""
        links = self.scorer.links
        if not isinstance(links, TripleGraph):  # It has one relation, whatever a table calls that.
            keys = links.key(source, target)
        elif relations is not None:
            codes, names = relations.factorize()
            keys = links.key(source, target, np.array([self._number(name) for name in names], np.int64)[codes])
        else:
            keys = links.key(source[:, None], target[:, None], np.arange(len(links.names)))
            keys = keys[np.arange(len(keys)), self._scores(keys.ravel())[0].reshape(keys.shape).argmax(axis=1)]
        scores, is_open = self._scores(keys)
        apart = "its relation never joins such nodes" if isinstance(links, TripleGraph) else "nodes of one kind"
        cases = {
            "already linked": scores > 0,
            "the same node": source == target,
            "has a row of weight 0": self._is_zero(keys),
        }
        reasons = np.select(list(cases.values()), list(cases), apart).astype(object)
        reasons[is_open] = self._reasons(keys[is_open], source[is_open], target[is_open])
        return self._table(keys, source, target, scores, reasons)

    def end_kinds(self) -> dict[str, tuple[int, int]]:
        """The usual kinds of each relation's source and target, by which ids that several kinds have are read."""
        links = self.scorer.links
        if not isinstance(links, TripleGraph):
            return {}
        usual = links.may_start.argmax(axis=1).tolist()
        return {name: (usual[step], usual[links.inverse[step]]) for step, name in enumerate(links.names)}

    def _scores(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scores, and which links the scorer gave them to. Of the others, an edge scores 1 and the rest 0."""
        links = self.scorer.links
        is_open, scores = links.is_open(keys) & ~self._is_zero(keys), np.isin(keys, links.edges).astype(float)
        scores[is_open] = self.scorer.score(keys[is_open])
        return scores, is_open

    def _number(self, relation: str | None) -> int | None:
        links = self.scorer.links
        if relation is None:
            return None
        if not isinstance(links, TripleGraph):
            raise InputError(
                f'This graph has no relations, so none is called "{relation}". Name --data.relation_column.'
            )
        if relation not in links.names:
            raise unknown("relation", relation, links.names)
        return links.names.index(relation)

    def _is_zero(self, keys: np.ndarray) -> np.ndarray:
        return np.isin(pair_keys(*self.scorer.links.ends(keys)), pair_keys(*self.zero_pairs))

    def _has_row(self, keys: np.ndarray) -> np.ndarray:
        return np.isin(keys, self.hidden) | self._is_zero(keys)

    @cached_property
    def _rows_left_out(self) -> np.ndarray:
        ends = np.concatenate([*self.scorer.links.ends(self.hidden), *self.zero_pairs])
        return np.bincount(ends, minlength=self.scorer.links.num_nodes)

    @cached_property
    def _reasons(self) -> "PairReasons | TripleReasons":
        links, names = self.scorer.links, self.directory.display
        flags = rare_flags(self.x, links.num_nodes)
        if not isinstance(links, TripleGraph):
            return PairReasons(links, names, flags, self.feature_names)
        from nodelight.graph.links.rules import Paths
        from nodelight.tasks.links.rule_reasons import TripleReasons

        return TripleReasons(getattr(self.scorer, "paths", None) or Paths(links, flags), names, self.feature_names)

    def _table(
        self,
        keys: np.ndarray,
        source: np.ndarray,
        target: np.ndarray,
        scores: np.ndarray,
        reasons: np.ndarray | None = None,
    ) -> pd.DataFrame:
        """The rows of ``links.csv``, with any names and types of both ends."""
        links, nodes, ends = self.scorer.links, self.directory.table, {"source": source, "target": target}
        table = {end: nodes["id"].array[rows] for end, rows in ends.items()}
        if isinstance(links, TripleGraph):
            table["relation"] = pd.array(links.names, dtype="str")[links.relation(keys)]
        reasons = self._reasons(keys, source, target) if reasons is None else reasons
        table |= {"score": scores, "reason": pd.array(reasons, dtype="str")}
        for column in nodes.filter(["name", "type"]):
            table |= {f"{end}_{column}": nodes[column].array[rows] for end, rows in ends.items()}
        return pd.DataFrame(table)
