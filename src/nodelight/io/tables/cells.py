"""A column as its distinct texts, so that each is examined once.

This calls Arrow directly. A pandas string method costs about ten times as much to start, which a table of thousands of
columns would feel.
"""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nodelight.io.tables.table import Table

MISSING = pa.array(["", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "--", "—", "–", "."])


class Cells:
    """One column of a table.

    Attributes:
        texts: Its distinct texts, in order of first appearance.
        codes: The position in ``texts`` of each row's text.
    """

    def __init__(self, table: Table, column: str) -> None:
        self.table, self.column, self.series = table, column, table.frame[column]
        encoded = as_arrow(self.series if table.delimiter is not None else table.text(column)).dictionary_encode()
        self.texts, self.codes = encoded.dictionary, encoded.indices.to_numpy()

    @cached_property
    def missing(self) -> np.ndarray:
        """Which texts stand for no value."""
        return is_in(pc.utf8_lower(self.texts), MISSING)

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of rows that hold each text."""
        return np.bincount(self.codes, minlength=len(self.texts))

    def first(self, bad: np.ndarray) -> tuple[str, str]:
        """Return the place and the value of the first row whose text ``bad`` marks."""
        return self.table.first(bad[self.codes], self.table.text(self.column))


def as_arrow(texts: object) -> pa.Array:
    """Return a pandas column or index of strings as one Arrow array."""
    array = pa.array(getattr(texts, "array", texts))
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    return array if array.type == pa.large_string() else array.cast(pa.large_string())


def joined_bytes(texts: pa.Array, separator: str) -> pa.Buffer:
    """Return ``separator.join(texts).encode()``, without making a Python string of each text."""
    whole = pa.LargeListArray.from_arrays([0, len(texts)], texts)
    return pc.binary_join(whole, pa.scalar(separator, pa.large_string()))[0].as_buffer()


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    """Return which texts match the pattern from start to end."""
    return contains(texts, f"^(?:{pattern})$")


def contains(texts: pa.Array, pattern: str) -> np.ndarray:
    """Return which texts hold the pattern."""
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)


def is_in(texts: pa.Array, values: pa.Array) -> np.ndarray:
    """Return which texts are among the values."""
    return pc.is_in(texts, values).to_numpy(zero_copy_only=False)
