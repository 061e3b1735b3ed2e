"""Texts that mean the same as another, such as ``10.0`` and ``10``, and marks that mean unknown."""

import re
import unicodedata

import numpy as np
import pandas as pd

from nodelight.io.tables.table import Table

UNKNOWN_LABELS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "?")
UNKNOWN_WORDS = (
    *("unknown", "unk", "unlabeled", "unlabelled", "unassigned", "unclassified", "undefined", "missing", "(blank)"),
    *("(unknown)", "(missing)", "not available", "not known", "no label", "n.a.", "tbd", "??", "???", "--", "—"),
)
UNKNOWN_NUMBERS = ("-", "-1", "-9", "-99", "-100", "-999", "-9999")
FLAGS = ("0", "1", "true", "false", "yes", "no")
"""As the user's marks, these apply to the labels alone, since they are ordinary values in most other columns."""


def comparable(texts: pd.Index) -> pd.Index:
    """Return texts in a form in which case does not matter, and equal numbers are equal: ``10`` for ``010.0``."""
    texts = texts.astype("str").str.lower().str.replace("−", "-", regex=False)
    padded = texts.str.contains(r"^[-+]?0\d|^\+|\.\d*0$")
    if not padded.any():
        return texts
    trimmed = texts[padded].str.replace(r"^([-+]?\d+)(?:\.0*|(\.\d*[1-9])0*)$", r"\1\2", regex=True)
    keys = texts.array.copy()
    keys[padded] = trimmed.str.replace(r"^(?:\+|(-))?0*(\d+(?:\.\d+)?)$", r"\1\2", regex=True)
    return pd.Index(keys)


def match_spellings(texts: pd.Index, known: list[str]) -> np.ndarray:
    """Return each text's position in ``known``, or else that of the only one that is ``comparable`` to it, or -1."""
    names = pd.Index(known, dtype="str")
    if ((exact := names.get_indexer(texts)) >= 0).all() or not known:
        return exact
    keys = comparable(names)
    single = np.append(np.flatnonzero(~keys.duplicated(keep=False)), -1)
    return np.where(exact >= 0, exact, single[keys[single[:-1]].get_indexer(comparable(texts))])


def common_spellings(cells: pd.Series) -> dict[str, str]:
    """Return the class names that are rarer spellings of another, or that stand for an unknown class ("")."""
    names = cells[cells != ""].value_counts().sort_index().sort_values(ascending=False, kind="stable").index
    # Among EU and ASIA, NA is North America.
    classes = [name for name in names if name not in UNKNOWN_LABELS]
    has_codes = bool(classes) and all(re.fullmatch("[A-Z]{2,5}", name) for name in classes)
    first: dict[str, str] = {}
    renamed = {}
    for name in names:
        key = re.sub(r"(?<=\d)\.0$|(?<=\w\w\w)\.$", "", unicodedata.normalize("NFKC", name))
        if name in UNKNOWN_LABELS and not (name == "NA" and has_codes):
            renamed[name] = ""
        elif first.setdefault(key.casefold() if len(key) > 2 else key, name) != name:  # "A" and "a" may well differ.
            renamed[name] = first[key.casefold() if len(key) > 2 else key]
    return renamed


def in_common_spelling(cells: pd.Series) -> pd.Series:
    """Return names of relations or of kinds, each in its commonest spelling."""
    renamed = {old: new for old, new in common_spellings(cells).items() if new}
    return cells.replace(renamed) if renamed else cells


def without_marks(table: Table, columns: list[str], marks: list[str]) -> Table:
    """Return the table with a blank in place of each of the user's marks in these columns."""
    keys = comparable(pd.Index(marks, dtype="str")).difference(FLAGS) if marks else []
    for column in columns if len(keys) else ():
        codes, texts = (cells := table.text(column)).factorize()
        if (marked := comparable(texts).isin(keys)).any():
            table = table.with_column(column, cells.mask(marked[codes], ""))
    return table
