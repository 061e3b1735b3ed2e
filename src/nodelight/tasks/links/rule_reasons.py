"""Why a relation might join two nodes: the surest rule that says so, in the user's own names."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from nodelight.graph.links.kernels import HOLDER_PRIOR, MAX_HOLDERS
from nodelight.graph.links.products import row_dots
from nodelight.graph.links.rules import Paths
from nodelight.graph.links.triples import spans
from nodelight.linalg.scipy_rows import budgeted
from nodelight.tasks.links.scorers import best_of_each


class TripleReasons:
    """Words for the triples of one graph.

    Args:
        names: What to call each node, ``[N]``.
        feature_names: One for each feature.
    """

    def __init__(self, paths: Paths, names: np.ndarray, feature_names: Sequence[str]) -> None:
        self.paths, self.links, self.names = paths, paths.links, [*names, *feature_names]
        own = self.links.names
        self.arrows = [*(f"-[{name}]-{'>' if way else ''}" for name, way in zip(own, self.links.directed))]
        self.arrows += [*(f"<-[{name}]-" for name in own), "-[has]->", "<-[has]-"]
        self.queries, starts = np.unique(paths.groups, return_index=True)
        # A row for each query that has answers, and a last one for those that have none.
        indptr = np.r_[starts, len(paths.to), len(paths.to)]
        self.answers = csr_array((np.ones(len(paths.to), np.float32), paths.to, indptr), (len(starts) + 1, paths.size))

    def __call__(self, keys: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """A reason for each triple: a path, or a fact about one end, with how often it holds elsewhere."""
        relation = self.links.relation(keys)
        reasons, surest = np.full(len(keys), "", object), np.zeros(len(keys))
        for (start, step), rows in (
            pd.DataFrame({"start": source, "step": relation}).groupby(["start", "step"]).indices.items()
        ):
            for row, (confidence, nodes, code) in zip(rows, self.paths.best_paths(start, step, target[rows])):
                if confidence:
                    hops = "".join(self._hop(*hop) for hop in zip(self.paths.steps_of(code), nodes[1:]))
                    share = f"{_percent(confidence)} of such paths come with {self.links.names[step]}"
                    reasons[row] = f"{self.names[start]}{hops}; {share}"
                    surest[row] = confidence
        for start, step, answer in ((source, relation, target), (target, self.links.inverse[relation], source)):
            for rows in budgeted(np.diff(self.paths.indptr)[start]):
                self._add_facts(start[rows], step[rows], answer[rows], reasons[rows], surest[rows])
        for row in np.flatnonzero(reasons == ""):
            begin, end = self.paths.answer_spans(target[row], self.links.inverse[relation[row]])
            reasons[row] = f"no close tie; {end - begin:,} other(s) have{self._hop(relation[row], target[row])}"
        return reasons

    def _add_facts(
        self, start: np.ndarray, step: np.ndarray, answer: np.ndarray, reasons: np.ndarray, surest: np.ndarray
    ) -> None:
        """Put in the best rule of the form "those with this fact have that answer", where it is the surest."""
        paths = self.paths
        row, fact = spans(paths.indptr[start], paths.indptr[start + 1])
        holders = paths.holders[1][fact] - paths.holders[0][fact]
        row, fact, holders = (part[holders <= MAX_HOLDERS] for part in (row, fact, holders))
        with_fact = self._row(paths.to[fact], paths.inverse[paths.step[fact]])
        both = row_dots(self.answers, self.answers, with_fact, self._row(answer, paths.inverse[step])[row])
        confidence = both / (holders + HOLDER_PRIOR)
        best = best_of_each(row, confidence, np.ones(len(start), int))
        for place in best[confidence[best] > surest[row[best]]]:
            own, known = row[place], self._hop(paths.step[fact[place]], paths.to[fact[place]])
            share = f"{both[place]:,.0f} of the {holders[place] - 1:,} others with that"
            reasons[own] = f"{self.names[start[own]]}{known}; {share} have{self._hop(step[own], answer[own])}"
            surest[own] = confidence[place]

    def _row(self, nodes: np.ndarray, steps: np.ndarray) -> np.ndarray:
        asked = nodes * len(self.paths.inverse) + steps
        row = self.queries.searchsorted(asked)
        return np.where(self.queries.take(row, mode="clip") == asked, row, len(self.queries))

    def _hop(self, step: int, node: int) -> str:
        return f" {self.arrows[step]} {self.names[node]}"


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "under 1%"
