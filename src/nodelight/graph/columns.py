"""Which features came from which of the user's columns."""

from typing import NamedTuple

MAX_WORD_SHARE = 0.5
"""A word or a flag is absent from most nodes. A feature that more than this share of them have is a number."""


class FeatureColumn(NamedTuple):
    """One of the user's columns, or their whole feature matrix, and the ``features`` of ``x`` that came from it.

    ``kind`` is number, category, list, text, sentences, vector or matrix.
    """

    name: str
    kind: str
    features: slice
