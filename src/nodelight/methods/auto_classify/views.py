"""What AutoClassify's networks read."""

from typing import NamedTuple, TypedDict

import torch
from torch import Tensor

from nodelight.graph.attributed import Graph
from nodelight.graph.features import dense, row_norms, scale_columns, unit_rows
from nodelight.graph.sizes import Sizes
from nodelight.linalg.csr import Csr, Features
from nodelight.linalg.tensors import inverse
from nodelight.methods.auto_classify.bins import Bins
from nodelight.methods.auto_classify.statistics import NUM_STATISTICS, node_statistics
from nodelight.methods.classification import as_flags

NARROW, BINS = 32, 8
"""Up to that many attributes are also binned."""
WIDE = 256
"""More columns than this are taken for a bag of words."""


class View(NamedTuple):
    """What one network reads."""

    x: Features
    extra_features: Tensor
    adj: Csr


class ViewEncoding(TypedDict):
    """What the views take from the training graph.

    Attributes:
        known_nodes: The training nodes, whose labels the deep network reads.
        known_classes: Their classes, or their rows of flags.
        knots: The edges of the quantile bins.
        middle: The mean of their codes.
        plain_scales: A factor for each feature, which gives rows a mean square length of one.
    """

    known_nodes: Tensor
    known_classes: Tensor
    knots: Tensor
    middle: Tensor
    plain_scales: Tensor


def code_width(sizes: Sizes) -> int:
    """Return the width of a node's binned numbers."""
    return BINS * (NUM_STATISTICS + sizes.num_features * _bins_attributes(sizes))


def fit_view_encoding(graph: Graph, sizes: Sizes) -> ViewEncoding:
    """Learn the bins and scales from the training graph."""
    assert graph.y is not None and graph.train is not None
    x, bins = feature_rows(graph), Bins.fit(_numbers(graph, sizes), BINS)
    return {
        "known_nodes": graph.train,
        "known_classes": graph.y[graph.train],
        "knots": bins.knots,
        "middle": bins.middle,
        "plain_scales": inverse(row_norms(x).square().mean().sqrt()).expand(x.shape[1]).clone(),
    }


def feature_rows(graph: Graph) -> Features:
    """Return the features, with a bag of words in rows of length one."""
    return unit_rows(graph.features) if graph.features.shape[1] > WIDE else graph.features


def scaled_features(graph: Graph, encoding: ViewEncoding) -> Features:
    """Return the features, scaled as the training graph's were."""
    return scale_columns(feature_rows(graph), encoding["plain_scales"])


def binned_numbers(graph: Graph, sizes: Sizes, encoding: ViewEncoding) -> Tensor:
    """Return the codes of each node's degrees, and of its attributes if those are few, ``[N, code_width]``."""
    return Bins(encoding["knots"], encoding["middle"])(_numbers(graph, sizes))


def shown_labels(graph: Graph, sizes: Sizes, encoding: ViewEncoding) -> Tensor:
    """Return the flags of the encoding's known nodes, and zeros for the others, ``[N, C]``."""
    labels = encoding["middle"].new_zeros(graph.num_nodes, sizes.num_classes)
    return labels.index_copy_(0, encoding["known_nodes"], as_flags(encoding["known_classes"], sizes.num_classes))


def _bins_attributes(sizes: Sizes) -> bool:
    return sizes.has_attributes and sizes.num_features <= NARROW


def _numbers(graph: Graph, sizes: Sizes) -> Tensor:
    numbers = node_statistics(graph.adj, graph.features)
    return torch.cat([numbers, dense(graph.features)], dim=1) if _bins_attributes(sizes) else numbers
