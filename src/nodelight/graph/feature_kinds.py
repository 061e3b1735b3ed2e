"""What features are: numbers, which are measured for most nodes, or words and flags, which most nodes lack."""

from typing import NamedTuple

from torch import Tensor

from nodelight.graph.columns import MAX_WORD_SHARE
from nodelight.graph.features import density
from nodelight.linalg.csr import Csr, Features

MAX_NARROW_WIDTH = 64
"""Among this few features, a mostly empty one is a number too, rather than the count of a word."""


class FeatureKinds(NamedTuple):
    """For each feature, ``[F]``: the share of nodes that have it, and its kind. One that is neither is a word."""

    filled: Tensor
    is_flag: Tensor
    is_number: Tensor


def feature_kinds(x: Csr) -> FeatureKinds:
    """Tell the flags, which are 0 or 1, and the numbers from the words."""
    filled = x.binary().column_sums() / len(x)
    is_flag = x.with_values((x.values != 1).float()).column_sums() == 0
    return FeatureKinds(filled, is_flag, ~is_flag & ((filled > MAX_WORD_SHARE) | (x.shape[1] <= MAX_NARROW_WIDTH)))


def are_words(x: Features) -> bool:
    """Whether a matrix as a whole holds words or flags rather than numbers."""
    return density(x) < MAX_WORD_SHARE
