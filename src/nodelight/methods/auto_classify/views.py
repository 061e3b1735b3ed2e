"""What each of AutoClassify's networks reads."""

from typing import NamedTuple, TypedDict

import torch
from torch import Tensor

from nodelight.estimators.ensemble.features import relevance
from nodelight.graph.attributed import Graph
from nodelight.graph.features import dense, row_norms, scale_columns, unit_rows
from nodelight.graph.sizes import Sizes
from nodelight.graph.smoothing import with_self_loops
from nodelight.linalg.csr import Csr, Features
from nodelight.linalg.tensors import inverse
from nodelight.methods.auto_classify.bins import Bins
from nodelight.methods.auto_classify.experts import WIDE
from nodelight.methods.auto_classify.statistics import NUM_STATISTICS, node_statistics
from nodelight.methods.classification import as_flags

NARROW, BINS = 32, 8
"""Up to that many attributes are also binned."""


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
        relevant_scales: The same, weighed by each feature's relevance to the labels.
    """

    known_nodes: Tensor
    known_classes: Tensor
    knots: Tensor
    middle: Tensor
    plain_scales: Tensor
    relevant_scales: Tensor


def code_width(sizes: Sizes) -> int:
    """Return the width of a node's binned numbers."""
    return BINS * (NUM_STATISTICS + sizes.num_features * _bins_attributes(sizes))


def fit_view_encoding(graph: Graph, sizes: Sizes) -> ViewEncoding:
    """Learn the bins and scales from the training graph."""
    assert graph.y is not None and graph.train is not None
    x, y, bins = _rows(graph), graph.y[graph.train], Bins.fit(_numbers(graph, sizes), BINS)
    weights = relevance(x[graph.train], as_flags(y, sizes.num_classes)).sqrt()
    return {
        "known_nodes": graph.train,
        "known_classes": y,
        "knots": bins.knots,
        "middle": bins.middle,
        "plain_scales": _to_unit_length(x, torch.ones_like(weights)),
        "relevant_scales": _to_unit_length(x, weights),
    }


def make_views(graph: Graph, sizes: Sizes, encoding: ViewEncoding, is_new: bool) -> dict[str, View]:
    """Return each network's view. On a graph that ``is_new``, no label is known."""
    x, adj, loops = _rows(graph), graph.adj, with_self_loops(graph.adj)
    plain = scale_columns(x, encoding["plain_scales"])
    codes = Bins(encoding["knots"], encoding["middle"])(_numbers(graph, sizes))
    labels = codes.new_zeros(graph.num_nodes, sizes.num_classes)
    if not is_new:
        labels[encoding["known_nodes"]] = as_flags(encoding["known_classes"], sizes.num_classes)
    return {
        "alike": View(plain, loops.row_sums().rsqrt()[:, None], loops),
        "apart": View(scale_columns(x, encoding["relevant_scales"]), codes[:, :0], adj),
        "roles": View(plain, codes, adj),
        "deep": View(plain, torch.cat([labels, codes], dim=1), adj),
    }


def _bins_attributes(sizes: Sizes) -> bool:
    return sizes.has_attributes and sizes.num_features <= NARROW


def _rows(graph: Graph) -> Features:
    return unit_rows(graph.features) if graph.features.shape[1] > WIDE else graph.features


def _numbers(graph: Graph, sizes: Sizes) -> Tensor:
    numbers = node_statistics(graph.adj, graph.features)
    return torch.cat([numbers, dense(graph.features)], dim=1) if _bins_attributes(sizes) else numbers


def _to_unit_length(x: Features, scales: Tensor) -> Tensor:
    """Return those column scales, times what gives the rows a mean square length of one."""
    return scales * inverse(row_norms(scale_columns(x, scales)).square().mean().sqrt())
