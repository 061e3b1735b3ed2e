"""Cells that hold a vector of numbers: ``[0.1, 0.2]``, Neo4j's ``0.1;0.2``, or Spark's sparse ``(9,[0,4],[1,2])``."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from nodelight.errors import InputError
from nodelight.io import limits
from nodelight.io.tables.cells import Cells, contains, matches

NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|nan|NaN|None|null)"
GAP = r"(?:\s*[,;|]\s*|\s+)"
SEVERAL = rf"\s*{NUMBER}(?:{GAP}{NUMBER})+\s*"
DENSE = rf"{SEVERAL}|\[{SEVERAL}\]|\({SEVERAL}\)|\{{{SEVERAL}\}}|\[{NUMBER}\]"
SPARSE = r"\(\d+, ?\[[\d., ]*\], ?\[[-+\d.,eE ]*\]\)"
SHORTENED = rf"\[\s*(?:{NUMBER},?\s+){{3}}\.\.\.,?(?:\s+{NUMBER},?){{3}}\s*\]"


def read_vectors(cells: Cells, width: int | None = None) -> np.ndarray | csr_array | None:
    """Return each row's vector, with zeros for a blank; or None, unless the cells hold vectors of one length.

    Args:
        width: The length that a trained model needs. Any other cell is then refused.
    """
    filled = ~cells.missing & ~matches(cells.texts, r"\[\s*\]")
    texts = cells.texts.filter(filled)
    if width is None and not matches(texts[:1], f"{DENSE}|{SPARSE}|{SHORTENED}").any():
        return None
    if (shortened := matches(cells.texts, SHORTENED)).any():
        place, _ = cells.first(shortened)
        raise InputError(
            f'{place}: NumPy has cut the vector in "{cells.column}" short, with "...". Save it as Parquet.'
        )
    is_sparse, lengths = matches(texts, SPARSE), np.zeros(len(texts), np.int64)
    if (is_valid := is_sparse | matches(texts, DENSE)).all():
        words = pc.replace_substring_regex(texts, r"[\[\](){},;|]", " ") if is_sparse.any() else _spaced(texts)
        words = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(words))
        counts, values = np.asarray(pc.list_value_length(words), np.int64), _floats(words.flatten())
        starts = counts.cumsum() - counts
        lengths = np.where(is_sparse, values[starts], counts).astype(np.int64)
        is_valid = lengths == (width or lengths[0])
    if not is_valid.all():
        if width is None:
            return None
        place, value = cells.first(np.bincount(np.flatnonzero(filled), ~is_valid, len(filled)) > 0)
        raise InputError(f'{place}: "{value[:40]}" is not a vector of {width:,} numbers, as "{cells.column}" was.')
    width = width or int(lengths[0])
    if width > limits.MAX_FEATURES:
        raise InputError(f'"{cells.column}" has vectors past the limit of {limits.MAX_FEATURES:,} numbers.')
    rows = np.where(filled, filled.cumsum() - 1, len(texts))[cells.codes]  # A last row of zeros serves the blanks.
    if not is_sparse.any():
        return np.vstack([values.reshape(-1, width), np.zeros((1, width), np.float32)], dtype=np.float32)[rows]
    parts = [_entries(values[start : start + count], own) for start, count, own in zip(starts, counts, is_sparse)]
    columns, numbers = (np.concatenate(part) for part in zip(*parts))
    if len(columns) != len(numbers) or columns.max(initial=0) >= width:
        raise InputError(f'{cells.table.name}: a sparse vector in "{cells.column}" does not fit its own size.')
    ends = np.cumsum([0, *(len(own) for own, _ in parts), 0])
    return csr_array((numbers.astype(np.float32), columns.astype(np.int64), ends), (len(texts) + 1, width))[rows]


def are_measurements(cells: Cells, vectors: np.ndarray | csr_array) -> bool:
    """Return whether the vectors cannot be lists of codes, like ``3|17``: they have fractions, signs or repeats."""
    if isinstance(vectors, csr_array) or contains(cells.texts[:1000], r"[-.]\d").any():
        return True
    sample = np.sort(vectors[~cells.missing[cells.codes]][:1000], axis=1)
    return bool((sample[:, 1:] == sample[:, :-1]).any())


def _spaced(texts: pa.Array) -> pa.Array:
    """Replacing each mark in its turn is several times as fast as one pattern."""
    for mark in ",;|":
        texts = pc.replace_substring(texts, mark, " ")
    return pc.ascii_trim(texts, "[](){}")


def _floats(words: pa.Array) -> np.ndarray:
    words = pc.if_else(pc.is_in(words, pa.array(["nan", "NaN", "None", "null"], words.type)), "0", words)
    return pc.ascii_ltrim(words, "+").cast(pa.float64()).to_numpy()


def _entries(numbers: np.ndarray, is_sparse: bool) -> tuple[np.ndarray, np.ndarray]:
    """The columns and the values of one vector."""
    if is_sparse:
        return numbers[1 : 1 + len(numbers) // 2], numbers[1 + len(numbers) // 2 :]
    return np.flatnonzero(numbers), numbers[numbers != 0]
