"""Classifiers that are fitted again in each sweep, to the kind of estimates that they are applied to."""

from dataclasses import KW_ONLY

from nodelight.errors import InputError
from nodelight.graph.attributed import Graph
from nodelight.methods.relational.base import KnownLabels, NeighbourSums, Relational

FEW_KNOWN = 0.4
"""The share of known nodes below which a classifier is refitted unasked."""


class Refitting(Relational):
    """A relational classifier whose ``learn`` is called in every sweep if few labels are known.

    A known node then has one or two known neighbours, whose mix is sharp. Inference shows the classifier mixes of
    many estimates, which are flat. Fitted to the first kind, it answers the second with little but its bias.

    Args:
        refit: Whether to fit again in each sweep of relaxation. By default it does if under 40% of the nodes are known.
    """

    _: KW_ONLY
    refit: bool | None = None

    @property
    def refits(self) -> bool:
        """Whether this fit does, given the setting and the known labels."""
        few = len(self.state["known_nodes"]) < FEW_KNOWN * self.sizes.num_nodes
        return few and self.inference == "relaxation" if self.refit is None else self.refit

    def check(self, graph: Graph) -> None:
        super().check(graph)
        if self.refit and self.inference != "relaxation":
            raise InputError(f"refit needs relaxation, but inference is {self.inference}.")

    def _refit(self, sums: NeighbourSums, examples: KnownLabels) -> None:
        if self.refits:
            self.attached.inputs = self.inputs._replace(fitted=self.learn(sums, examples))
