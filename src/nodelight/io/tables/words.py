"""The words of free text, in any script, and the vocabulary that a column's texts share."""

import re
import runpy
import unicodedata
from collections import Counter
from functools import cache
from importlib.metadata import distribution
from typing import Any

import numpy as np

MAX_VOCABULARY = 5_000
# Thai, Lao, Burmese, Khmer, kana and Chinese characters put no spaces between words.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# Vowel signs and accents belong to their word, though \w leaves them out.
MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
TOKEN = re.compile(f"([{UNSPACED}]+)|((?:[^\\W_{UNSPACED}]|[{MARKS}])+)")


@cache
def stop_words() -> frozenset[str]:
    """Return scikit-learn's English stop words. Their file is run alone, as importing the package takes a second."""
    path = distribution("scikit-learn").locate_file("sklearn/feature_extraction/_stop_words.py")
    return runpy.run_path(str(path))["ENGLISH_STOP_WORDS"]


def words(text: str) -> list[str]:
    """Return the words, less English stop words. Scripts with no spaces give their characters and pairs of those."""
    found, skipped = [], stop_words()
    for run, word in TOKEN.findall(unicodedata.normalize("NFKC", text).casefold()):
        if run:
            found += [*run, *map(str.__add__, run, run[1:])]
        elif word not in skipped:
            found.append(word)
    return found


def fit_vocabulary(texts: list[str], counts: list[int]) -> dict[str, Any] | None:
    """Return the commonest words that two nodes share, and their smoothed idf; or None if there are no such words.

    Args:
        texts: A column's distinct texts.
        counts: How many nodes hold each.
    """
    uses, holders = Counter[str](), Counter[str]()
    for text, count in zip(texts, counts):
        for word, times in Counter(words(text)).items():
            uses[word] += times * count
            holders[word] += count
    shared = sorted(word for word, count in holders.items() if count >= 2)
    if len(shared) > MAX_VOCABULARY:
        commonest = (-np.array([uses[word] for word in shared], np.float64)).argsort()[:MAX_VOCABULARY]
        shared = [shared[index] for index in np.sort(commonest)]
    idf = np.log((sum(counts) + 1) / (np.array([holders[word] for word in shared], np.float64) + 1)) + 1
    return {"vocabulary": shared, "idf": idf.tolist()} if shared else None
