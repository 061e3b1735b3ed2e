"""Classifiers that are fitted again in each sweep, to the kind of estimates that they are applied to."""

from dataclasses import KW_ONLY
from typing import ClassVar

from nodelight.errors import InputError
from nodelight.graph.attributed import Graph
from nodelight.methods.relational.base import NETKIT_SETTINGS, NeighbourSums, Relational
from nodelight.methods.relational.collective import KnownLabels
from nodelight.settings import Preset

MAX_KNOWN_SHARE_TO_REFIT = 0.4
"""The share of known nodes below which a classifier is refitted by default."""


class Refitting(Relational):
    """A relational classifier whose ``learn`` is called in every sweep if few labels are known.

    A known node then has one or two known neighbours, so its class mix is nearly one-hot. During inference the
    mixes average many estimates, and are nearly uniform. A model fitted to the former predicts little but its bias on
    the latter.

    Args:
        refit: Whether to fit again in each sweep of relaxation. By default it does if under 40% of the nodes are known.
        preset: ``paper`` fits once and never stops for drift. A setting that is given overrides either preset.
    """

    _: KW_ONLY
    refit: bool | None = None
    preset: Preset = "tuned"

    paper_settings: ClassVar = NETKIT_SETTINGS | {"refit": False}

    @property
    def refits(self) -> bool:
        """Whether this fit calls ``learn`` in every sweep."""
        few = len(self.state["known_nodes"]) < MAX_KNOWN_SHARE_TO_REFIT * self.sizes.num_nodes
        return few and self.inference == "relaxation" if self.refit is None else self.refit

    def check(self, graph: Graph) -> None:
        super().check(graph)
        if self.refit and self.inference != "relaxation":
            raise InputError(f"refit needs relaxation, but inference is {self.inference}.")

    def _refit(self, sums: NeighbourSums, examples: KnownLabels) -> None:
        if self.refits:
            self.attached.inputs = self.inputs._replace(fitted=self.learn(sums, examples))
