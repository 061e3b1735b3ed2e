"""The reasons for a run's answers, from trials on its fitted method."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch

from nodelight.errors import InputError
from nodelight.estimators.ensemble.importance import column_groups
from nodelight.graph.features import dense
from nodelight.io.graph_tables import GraphTables
from nodelight.methods.base import AnyMethod
from nodelight.methods.probing import is_quick, probe_of
from nodelight.runs.reasons.effects import NUM_DONORS, NUM_SLOW_DONORS, Effects, answer_codes, choose_donors
from nodelight.runs.reasons.wording import Wording
from nodelight.runs.saved import Outputs
from nodelight.tasks.prediction import Prediction

MAX_WORDS = 100
"""Of a node's words in one column, so many of the weightiest are tried one by one."""
MIN_SHARE = 1e-3
"""A reason with less than this share of the strongest one's weight is not listed."""


class Reason(NamedTuple):
    """A positive weight speaks for the answer, or raises the number."""

    reason: str
    weight: float


@dataclass
class Explainer:
    """Explains the answers in ``outputs``.

    Args:
        method: It is on the CPU, with the run's graph prepared.
        prediction: Its answer for that graph, whose first nodes are the rows of ``outputs``.
        feature_names: One for each of the graph's features.
        source: The graph as it was read, if it is at hand.
    """

    outputs: Outputs
    method: AnyMethod
    prediction: Prediction
    feature_names: list[str]
    source: GraphTables | None = None

    @cached_property
    def answered(self) -> np.ndarray:
        """The nodes that have an answer."""
        table = self.outputs.predictions
        has_one = (
            table["cluster"] >= 0 if "cluster" in table else table.filter(["confidence", "value"]).notna().any(axis=1)
        )
        return np.flatnonzero(has_one)

    def reasons(self, nodes: np.ndarray, count: int, with_words: bool = False) -> dict[int, list[Reason]]:
        """Return each node's strongest reasons. A node is compared with others of its own kind."""
        if not np.isin(nodes, self.answered).all():
            raise InputError("The run gave that node no answer, so there is nothing to explain.")
        kinds = self.outputs.directory.node_type
        found: dict[int, list[Reason]] = {}
        for pool in [self.answered] if kinds is None else [self.answered[kinds[self.answered] == k] for k in (0, 1)]:
            if len(own := nodes[np.isin(nodes, pool)]):
                found |= self._reasons(self.effects(own, pool), count, with_words)
        return found

    def effects(self, nodes: np.ndarray, pool: np.ndarray) -> Effects:
        """Choose donors from the pool, and return the ``Effects`` on these nodes."""
        prediction, asked = self.prediction, torch.from_numpy(nodes)
        is_slow = self.method.tags.inductive and not is_quick(self.method)
        donors = choose_donors(prediction, pool, NUM_SLOW_DONORS if is_slow else NUM_DONORS)
        probe = probe_of(self.method, prediction, torch.cat([asked, donors]).unique())
        codes, chances = answer_codes(prediction), prediction.probabilities
        has_one_score = codes is None or (prediction.clusters is None and chances is not None and chances.shape[1] == 1)
        answers = torch.zeros_like(asked) if codes is None or has_one_score else torch.from_numpy(codes[nodes]).long()
        return Effects(probe, asked, donors, answers, not self.method.sizes.multilabel)

    def _reasons(self, effects: Effects, count: int, with_words: bool) -> dict[int, list[Reason]]:
        groups, wording = column_groups(effects.probe.columns), Wording(self.outputs, self._value_of)
        names: list[str | None] = [*groups]
        weights = [effects.of_features(features) for features in groups.values()]
        if self.method.attached.graph.timeline is None:
            # A classifier can learn from a lack of edges, but that says nothing of a node's cluster.
            counts = (self.outputs.adj.counts[effects.nodes] > 0) | self.method.task.supervised
            names, weights = [*names, None], [*weights, effects.of_neighbours() * counts]
        table = torch.stack(weights, dim=1).nan_to_num().numpy() if weights else np.zeros((len(effects.nodes), 0))

        def text(node: int, name: str | None, weight: float) -> str:
            if name is None:
                return wording.neighbours(node)
            words = self._words(effects, name, weight) if with_words and is_quick(self.method) else []
            return wording.column(node, name, words)

        return {
            node: [
                Reason(text(node, names[place], row[place]), float(row[place]))
                for place in np.argsort(-abs(row), kind="stable")[:count]
                if abs(row[place]) > max(1e-6, MIN_SHARE * abs(row).max())
            ]
            for node, row in zip(effects.nodes.tolist(), table)
        }

    def _words(self, effects: Effects, name: str, weight: float) -> list[str]:
        """Return the first node's words in a column of text, lists or many features, that act as the whole does."""
        graph = self.method.attached.graph
        column = next((column for column in graph.columns if column.name == name), None)
        if column is None or column.kind not in ("text", "list", "matrix"):
            return []
        values = dense(graph.features[effects.nodes[:1]])[0, column.features].abs()
        places = values.topk(min(MAX_WORDS, int(values.count_nonzero()))).indices + column.features.start
        found = {at: np.sign(weight) * float(effects.of_features(slice(at, at + 1))[0]) for at in places.tolist()}
        strongest = sorted((at for at in found if found[at] > 0), key=lambda at: -found[at])
        return [self.feature_names[at].removeprefix(f"{name} = ") for at in strongest]

    def _value_of(self, node: int, name: str) -> float | None:
        """The value of a single feature of a matrix, or of one that a forecast made."""
        graph = self.method.attached.graph
        features = self._groups.get(name)
        is_scaled = graph.timeline is None and any(column.name == name for column in graph.columns)
        if features is None or is_scaled or features.stop - features.start != 1:
            return None
        value, plan = dense(graph.features[node : node + 1])[0, features].numpy(), getattr(self.source, "plan", None)
        scalings: Any = plan.features if plan is not None and graph.timeline is not None else None
        return float((value if scalings is None else scalings[name].backward(value))[0])

    @cached_property
    def _groups(self) -> dict[str, slice]:
        return column_groups(self.method.attached.graph.columns)
