"""Texts that mean the same as another, such as ``10.0`` and ``10``, and marks that mean unknown."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nodelight.io.tables.cells import as_arrow, is_in
from nodelight.io.tables.table import Table

UNKNOWN_WORDS = (
    *("unknown", "unk", "unlabeled", "unlabelled", "unassigned", "unclassified", "undefined", "missing", "(blank)"),
    *("(unknown)", "(missing)", "not available", "not known", "no label", "n.a.", "tbd", "??", "???", "--", "—"),
)
UNKNOWN_NUMBERS = ("-1", "-9", "-99", "-100", "-999", "-9999")
FLAGS = ("0", "1", "true", "false", "yes", "no")
"""As marks, these apply to the labels alone, since they are ordinary values in most other columns."""


def comparable(texts: pa.Array) -> pa.Array:
    """Return texts in a form in which case does not matter, and equal numbers are equal: ``10`` for ``010.0``."""
    texts = pc.replace_substring_regex(pc.utf8_lower(texts), r"^(-?\d+)(?:\.0*|(\.\d*[1-9])0*)$", r"\1\2")
    return pc.replace_substring_regex(texts, r"^(?:\+|(-))?0*(\d+(?:\.\d+)?)$", r"\1\2")


def match_spellings(texts: pd.Index, known: list[str]) -> np.ndarray:
    """Return each text's position in ``known``, or else that of the only one that is ``comparable`` to it, or -1."""
    names = pd.Index(known, dtype="str")
    exact, loose = names.get_indexer(texts), pd.Index(comparable(as_arrow(names)), dtype="str")
    if (exact >= 0).all():
        return exact
    single = np.append(np.flatnonzero(~loose.duplicated(keep=False)), -1)
    near = loose[single[:-1]].get_indexer(pd.Index(comparable(as_arrow(texts)), dtype="str"))
    return np.where(exact >= 0, exact, single[near])


def is_marked(cells: pd.Series, marks: list[str] | tuple[str, ...]) -> np.ndarray:
    """Return which of these strings are among the marks."""
    encoded = as_arrow(cells).dictionary_encode()
    wanted = comparable(pa.array([mark.strip() for mark in marks], pa.large_string()))
    return is_in(comparable(encoded.dictionary), wanted)[encoded.indices.to_numpy()]


def without_marks(table: Table, columns: list[str], marks: list[str]) -> Table:
    """Return the table with a blank in place of each of the user's marks in these columns."""
    marks = [mark for mark in marks if mark.lower() not in FLAGS]
    for column in columns if marks else ():
        if (marked := is_marked(cells := table.text(column), marks)).any():
            table = table.with_column(column, cells.mask(marked, ""))
    return table


def has_signed_labels(labels: pd.Series) -> bool:
    """Return whether -1 is a label like any other: beside 1 alone, or among other numbers below 0."""
    texts = set(comparable(as_arrow(pd.Index(labels.unique()))).to_pylist()) - {""}
    negative = {text for text in texts if text[:1] == "-" and text[1:2] in tuple("0123456789.")}
    return bool(negative) and (texts <= {"-1", "1"} or not negative <= set(UNKNOWN_NUMBERS))
