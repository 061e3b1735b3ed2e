"""Cells that list several items, like ``Action|Comedy``."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import repeat

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from nodelight.io.tables.cells import Cells, contains

SEPARATORS = "|;,"
MAX_WORDS, SAMPLE_TEXTS = 4, 5_000


def split_items(text: str, separator: str) -> list[str]:
    """Return a cell's distinct items. The brackets and quotes that Python, NumPy or SQL put around them are dropped."""
    if text[:1] + text[-1:] in ("[]", "{}"):
        text = re.sub(r"['\"]", "", re.sub(r"['\"]\s+['\"]|,", separator, text[1:-1]))
    return list(dict.fromkeys(filter(None, map(str.strip, text.split(separator)))))


def count_items(texts: Iterable[str], separator: str, counts: Iterable[int] | None = None) -> Counter[str]:
    """Return how many of the texts hold each item. Each text stands for ``counts`` rows."""
    holders = Counter[str]()
    for text, count in zip(texts, repeat(1) if counts is None else counts):
        holders.update(dict.fromkeys(split_items(text, separator), count))
    return holders


def list_separator(cells: Cells) -> str | None:
    """Return the mark that parts the column's items, if it holds lists of short items that recur among its cells."""
    marked = contains(cells.texts, r"[|;,]|^\['.*'\s+'")
    if not marked.any():
        return None
    # The sample is of sorted texts, so that the order of the rows cannot change it.
    step = len(cells.texts) // SAMPLE_TEXTS + 1
    texts = [text for part in (marked, ~marked) for text in cells.texts.filter(part).sort()[::step].to_pylist()]
    for separator in SEPARATORS:
        lists = [items for text in texts if (items := split_items(text, separator))]
        several = [items for items in lists if len(items) > 1]
        holders = Counter(item for items in lists for item in items)
        listed = [item for items in several for item in items]
        if not several or np.mean([len(item.split()) for items in lists for item in items]) > MAX_WORDS:
            continue
        recur = np.mean([holders[item] > 1 for item in listed])
        # In "Austin, TX" and "Lee, Ann" each item keeps to its place, which those of a list do not.
        moves = {items[0] for items in lists} & {item for items in several for item in items[1:]}
        if recur >= 0.5 if separator != "," else recur >= 0.8 and len(moves) >= 0.3 * len(set(listed)):
            return separator
    return None


def item_flags(texts: pd.Series, separator: str, items: list[str]) -> csr_array:
    """Return which of the ``items`` each text lists, ``[N, len(items)]``."""
    codes, distinct = pd.factorize(texts)
    places = {item: place for place, item in enumerate(items)}
    held = [[places[item] for item in split_items(text, separator) if item in places] for text in distinct]
    columns = np.array([place for row in held for place in row], np.int64)
    starts = np.cumsum([0, *map(len, held)])
    return csr_array((np.ones(len(columns)), columns, starts), (len(distinct), len(items)))[codes]
