"""The record of what a method can do."""

from dataclasses import dataclass

from nodelight.data.other_columns import AllColumns


@dataclass(frozen=True)
class Tags:
    """What a method can do. A subclass sets ``tags``, or changes one by an attribute, as in ``inductive = True``.

    Args:
        inductive: It can predict a graph that it was not trained on.
        validates: It needs validation labels, so some training labels are set aside if the split has none.
        needs_features: A graph with no features gets some from its structure.
        uses_weights: It reads the edges' weights. If not, a run on a weighted graph says so.
        uses_all_columns: It reads the columns of the edges, and those of every kind of node in a typed graph. With
            ``"typed"``, it leaves the columns of a plain graph's edges unread.
        handles_multilabel: It takes several labels a node.
        remembers_nodes: It knows its training nodes again by id, so it can predict a grown graph with no features.
        numbers_clusters: ``infer`` gives the clusters' final numbers. Otherwise they are numbered by falling size.
        one_device: It trains on one device, however many the Trainer has.
        keeps_inputs: What ``prepare`` makes of a large graph is stored for later fits, if the class is one of ours.

    Example:
        >>> nl.GAT.tags.inductive, nl.GAT.tags.uses_weights
        (True, False)
    """

    inductive: bool = False
    validates: bool = False
    needs_features: bool = True
    uses_weights: bool = True
    uses_all_columns: AllColumns = False
    handles_multilabel: bool = False
    remembers_nodes: bool = False
    numbers_clusters: bool = False
    one_device: bool = False
    keeps_inputs: bool = False
