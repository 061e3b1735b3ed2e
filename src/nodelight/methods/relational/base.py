"""The base of the relational classifiers: collective inference, one sweep an epoch."""

from abc import abstractmethod
from dataclasses import KW_ONLY
from typing import Any, ClassVar, Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from nodelight.errors import InputError
from nodelight.graph.attributed import Graph
from nodelight.graph.features import tfidf
from nodelight.linalg.tensors import blocks
from nodelight.methods.base import Losses
from nodelight.methods.relational.aggregator import TwoHopAggregator, independent_groups
from nodelight.methods.relational.collective import Collective, KnownLabels
from nodelight.methods.relational.drift import Agreement
from nodelight.nn.logistic import fit_logistic
from nodelight.settings import Natural, Share, Weight

EMPTY = 1e-9
"""A row with a smaller sum holds no evidence."""
MAX_SEQUENTIAL_NODES = 200_000
NETKIT_SETTINGS = {"start": "prior", "stop_drift": False, "calibrate": False}
"""Collective inference as in NetKit (Macskassy and Provost, 2007)."""


class NeighbourSums(NamedTuple):
    """The sums of messages from first-order and, if the classifier asks, second-order neighbours."""

    first: Tensor
    second: Tensor


class Inputs(NamedTuple):
    """What ``prepare`` computes.

    Args:
        fitted: What ``learn`` returned.
        groups: For sequential inference, the sets of nodes that are updated together, each with its rows.
        examples: A sample of the known nodes.
        all_labels: The inputs of the second inference, if there is one.
    """

    aggregator: TwoHopAggregator
    known: KnownLabels
    fitted: Any
    groups: list[tuple[Tensor, TwoHopAggregator]]
    examples: KnownLabels
    all_labels: Any = None


class Relational(Collective):
    """The class to subclass for a relational classifier. Fill in ``vote``, and ``learn`` if it fits anything.

    Collective inference then spreads the votes, one sweep an epoch. Known nodes never change.

    Args:
        inference: ``relaxation`` moves all nodes at once, with annealing. ``iterative`` and ``gibbs`` take them in
            turn, the first choosing the likeliest class and the second drawing one; they suit up to some 20,000 nodes.
        start: The unknown nodes' first beliefs: none, the class prior, or a logistic regression on the attributes.
        annealing: Each relaxation sweep's step is this times the last one's.
        tolerance: Stop once no belief would change by this much. Gibbs sampling never stops early.
        burn_in: The Gibbs sweeps that are not counted.
        count_walks: Let every two-step walk count in full, which gives hubs more weight.
        stop_drift: If inference starts to give one class far too many nodes, go back to the best sweep and stop.

    Example:
        >>> class SquaredVote(nl.Relational):
        ...     def vote(self, sums):
        ...         return self.or_prior(sums.first.square())
        >>> nl.fit(SquaredVote(), nl.Planted(100, 2, homophily=0.95)).metrics["test/acc"] > 0.9
        True
    """

    _: KW_ONLY
    inference: Literal["relaxation", "iterative", "gibbs"] = "relaxation"
    start: Literal["zero", "prior", "attributes"] = "zero"
    annealing: Share = 0.99
    tolerance: Weight = 1e-6
    burn_in: Natural = 100
    count_walks: bool = False
    stop_drift: bool = True

    reach: ClassVar[int] = 1
    """2 if ``vote`` reads second-order neighbours."""
    adjustable = ("tolerance",)

    def learn(self, sums: NeighbourSums, known: KnownLabels) -> Any:
        """Fit to each known node's sums of its neighbours' known labels. The result is ``inputs.fitted``."""

    def message(self, beliefs: Tensor) -> Tensor:
        """Return what nodes with these beliefs send to their neighbours."""
        return beliefs

    def known_message(self, flags: Tensor) -> Tensor:
        """Return what known nodes send, from their one-hot labels."""
        return self.message(flags)

    @abstractmethod
    def vote(self, sums: NeighbourSums) -> Tensor:
        """Return class probabilities, from the sums of messages."""

    @property
    def prior(self) -> Tensor:
        return self.inputs.known.prior

    def or_prior(self, scores: Tensor) -> Tensor:
        """Scale the rows to sum to one. An empty row becomes the prior."""
        total = scores.clamp_(min=0).sum(1, keepdim=True)
        return torch.where(total > EMPTY, scores / total, self.prior)

    @property
    def epochs(self) -> int:
        return {"relaxation": 99, "iterative": 100, "gibbs": self.burn_in + 400}[self.inference]

    @property
    def phase(self) -> str:
        return self.inference

    def check(self, graph: Graph) -> None:
        super().check(graph)
        if self.start == "attributes" and graph.x is None:
            raise InputError("start is attributes, but the graph has none. Use zero or prior.")
        if self.inference != "relaxation" and graph.num_nodes > MAX_SEQUENTIAL_NODES:
            raise InputError(
                f"{self.inference} inference is limited to {MAX_SEQUENTIAL_NODES:,} nodes. Use relaxation."
            )

    def step_bytes(self, nodes: int, edges: int) -> float:
        inferences = 1 if self._attached is None or self._attached.graph.y_all is None else 2
        return (56 + 24 * inferences) * nodes * self.sizes.num_classes + 50 * inferences * edges

    def _start(self, graph: Graph) -> Inputs:
        aggregator, known = (
            TwoHopAggregator.of(graph.adj, self.count_walks),
            KnownLabels.of(graph, self.state, self.sizes),
        )
        nodes, _, flags, _ = known
        if "beliefs" not in self.state:
            self.state["beliefs"] = self._first_beliefs(graph, known)
        groups = []
        if self.inference != "relaxation":
            unknown = (flags.sum(1) == 0).nonzero()[:, 0]
            groups = [(group, aggregator.rows(group)) for group in independent_groups(graph.adj, unknown, self.reach)]
        sums = self._neighbour_sums(aggregator, flags)
        fitted = self.learn(NeighbourSums(sums.first[nodes], sums.second[nodes]), known)
        return Inputs(aggregator, known, fitted, groups, known.sample(self.seed))

    def _step(self) -> Losses:
        beliefs = self.state["beliefs"]
        with torch.autocast(self.device.type, enabled=False):
            votes, agreement = self._votes(beliefs)
            if self.inference == "relaxation":
                update = votes.sub_(beliefs)
                self.state["beliefs"] = beliefs.add(update, alpha=self.annealing**self.current_epoch)
            else:
                self.state["beliefs"] = self._sweep_in_turn(beliefs.clone())
                update = self.state["beliefs"] - beliefs
        if self.inference == "gibbs" and self.current_epoch >= self.burn_in:
            self.state["draws"] = self.state["beliefs"] + self.state.get("draws", 0)
        change = update.abs_().max()
        if self.inference != "gibbs":  # Gibbs sampling never settles, so it is never stopped.
            if float(change.float()) < self.tolerance:
                self.state["stopped"] = "converged"
            if self.stop_drift and self.inputs.fitted is not None:  # A plain vote only averages, and cannot drift.
                self._undo_drift(agreement)
        return {"change": change, "mean_change": update.mean(), "known_accuracy": agreement.accuracy}

    def _undo_drift(self, agreement: Agreement) -> None:
        """A fitted vote can amplify its own errors until one class takes every node. Then restore the best sweep."""
        state, accuracy = self.state, float(agreement.accuracy)
        if accuracy >= state.get("best_accuracy", 0.0):
            state["best_sweep"], state["best_beliefs"] = self.current_epoch + 1, state["beliefs"]
            state["best_accuracy"], state["best_imbalance"] = accuracy, float(agreement.imbalance)
        elif agreement.has_drifted(state["best_accuracy"], state.get("best_imbalance", 0.0)):
            state["beliefs"], state["stopped"] = state["best_beliefs"], "drifted"

    def _probabilities(self) -> Tensor:
        if self.state.get("stopped") == "drifted":
            self.note(f"Inference drifted from the known labels, so it went back to sweep {self.state['best_sweep']}.")
        beliefs = self.state.get("draws", self.state["beliefs"])
        if self.inference != "relaxation" and "draws" not in self.state:
            beliefs = self._votes(beliefs)[0]  # The beliefs are one-hot, and these are the probabilities behind them.
        return self.or_prior(beliefs.clone())

    def _first_beliefs(self, graph: Graph, known: KnownLabels) -> Tensor:
        beliefs = (known.prior * (self.start == "prior")).repeat(graph.num_nodes, 1)
        if self.start == "attributes":
            x = tfidf(graph.features)
            beliefs = fit_logistic(x[known.nodes], known.classes, len(known.prior), 10).logits(x).softmax(1).double()
        return beliefs.index_copy_(0, known.nodes, known.flags[known.nodes])

    def _neighbour_sums(self, aggregator: TwoHopAggregator, messages: Tensor) -> NeighbourSums:
        first = aggregator.first(messages)
        return NeighbourSums(first, aggregator.second(first, messages) if self.reach == 2 else first)

    def _messages(self, beliefs: Tensor) -> Tensor:
        known, messages = self.inputs.known, self.message(beliefs)
        if messages is beliefs:
            return messages
        table = self.known_message(torch.eye(len(known.prior), dtype=beliefs.dtype, device=beliefs.device))
        return messages.index_copy_(0, known.nodes, table[known.classes])

    def _votes(self, beliefs: Tensor) -> tuple[Tensor, Agreement]:
        """Return every node's votes, with the known nodes' set to their labels, and how well theirs had matched."""
        aggregator, known, fitted, _, examples, _ = self.inputs
        sums = self._neighbour_sums(aggregator, self._messages(beliefs))
        own = NeighbourSums(*(order.index_select(0, examples.nodes) for order in sums))
        if removes_feedback := self.reach == 1 and self.inference == "relaxation" and fitted is not None:
            previous = self.state.get("example_sums", own.first)
            own = NeighbourSums(previous.clone(), previous.clone())
        self._refit(own, examples)
        if removes_feedback:
            step = self.annealing**self.current_epoch
            self.state["example_sums"] = previous.lerp(self._sums_without_feedback(sums.first, examples.nodes), step)
        votes = self.vote(sums).index_copy_(0, known.nodes, known.flags.index_select(0, known.nodes))
        return votes, Agreement.of(self.vote(own), examples.classes)

    def _refit(self, sums: NeighbourSums, examples: KnownLabels) -> None:
        """Fit again to these known nodes' current sums. Most classifiers fit only once."""

    def _sums_without_feedback(self, sums: Tensor, nodes: Tensor) -> Tensor:
        """Sum, for each of these known nodes, what its neighbours would send next if its own label were unknown."""
        links, flags = self.inputs.aggregator.weights[nodes], self.inputs.known.flags
        own, total = self.known_message(flags[nodes]), sums.new_zeros(len(nodes), sums.shape[1])
        for part in blocks(len(links.col), sums.shape[1]):
            row, neighbour, weight = links.row[part], links.col[part], links.values[part, None]
            rest, given = sums[neighbour] - weight * own[row], flags[neighbour]
            guessed = self.message(self.vote(NeighbourSums(rest, rest)))
            sent = torch.where(given.any(1, keepdim=True), self.known_message(given), guessed)
            total.index_add_(0, row, weight * sent)
        return total

    def _sweep_in_turn(self, beliefs: Tensor) -> Tensor:
        """Relabel one group after another. Its members do not affect each other, so this equals one node at a time."""
        # The last column counts the labelled senders, to tell no evidence from even evidence.
        messages = torch.cat([self._messages(beliefs), beliefs.sum(1, keepdim=True)], dim=1)
        first = self.inputs.aggregator.first(messages)
        for nodes, rows in self.inputs.groups:
            own = messages[nodes]
            near = first[nodes]
            far = rows.second(first, own) if self.reach == 2 else near
            votes = self.vote(NeighbourSums(near[:, :-1].clone(), far[:, :-1].clone()))
            if self.inference == "gibbs":
                labels = F.one_hot((votes / torch.empty_like(votes).exponential_()).argmax(1), votes.shape[1]).to(votes)
            else:
                informed = self.informed(NeighbourSums(near[:, -1:] > EMPTY, far[:, -1:] > EMPTY))
                labels = F.one_hot(votes.argmax(1), votes.shape[1]).to(votes) * informed
            sent = torch.cat([self.message(labels), labels.sum(1, keepdim=True)], dim=1)
            beliefs[nodes], messages[nodes] = labels, sent
            first.index_add_(0, rows.weights.col, (sent - own)[rows.weights.row] * rows.weights.values[:, None])
        return beliefs

    def informed(self, has_evidence: NeighbourSums) -> Tensor:
        """Return which nodes can be classified, given which have a labelled node among each order of neighbours."""
        return has_evidence.second


def mix(sums: Tensor) -> Tensor:
    """Scale the rows to sum to one. An empty row stays zero."""
    total = sums.clamp_(min=0).sum(1, keepdim=True)
    return sums * torch.where(total > EMPTY, 1 / total, 0)
