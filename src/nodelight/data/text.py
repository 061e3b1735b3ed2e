"""Free text as features: tf-idf in any script, or a sentence-transformers model."""

import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer, TfidfVectorizer
from sklearn.preprocessing import normalize

from nodelight.errors import InputError

MAX_VOCABULARY = 5_000
# Thai, Lao, Burmese, Khmer, kana and Chinese characters put no spaces between words.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# Vowel signs and accents belong to their word, though \w leaves them out.
MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
TOKEN = re.compile(f"([{UNSPACED}]+)|((?:[^\\W_{UNSPACED}]|[{MARKS}])+)")


def words(text: str) -> list[str]:
    """Words, less English stop words. Scripts with no spaces give their characters and pairs of characters."""
    found = []
    for run, word in TOKEN.findall(unicodedata.normalize("NFKC", text).casefold()):
        if run:
            found += [*run, *map(str.__add__, run, run[1:])]
        elif word not in ENGLISH_STOP_WORDS:
            found.append(word)
    return found


def fit_tfidf(cells: pd.Series) -> dict[str, Any] | None:
    """The words that at least two nodes share, and their weights. None if there are none."""
    try:
        fitted = TfidfVectorizer(analyzer=words, min_df=2, max_features=MAX_VOCABULARY).fit(cells)
    except ValueError:
        return None
    return {"vocabulary": fitted.get_feature_names_out().tolist(), "idf": fitted.idf_.tolist()}


def apply_tfidf(cells: pd.Series, vocabulary: list[str], idf: list[float]) -> scipy.sparse.csr_array:
    counts = CountVectorizer(analyzer=words, vocabulary=vocabulary, dtype=np.float64).transform(cells)
    counts.data = (1 + np.log(counts.data)) * np.asarray(idf)[counts.indices]
    return scipy.sparse.csr_array(normalize(counts))


def embed_sentences(cells: pd.Series, model: str) -> np.ndarray:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise InputError('text_model needs the text extra: pip install ".[text]" in the project\'s folder.') from None
    try:
        encoder = SentenceTransformer(model)
    except (OSError, ValueError) as error:
        raise InputError(f'The text model "{model}" cannot be loaded: {str(error).splitlines()[0]}') from None
    vectors = encoder.encode(cells.tolist(), normalize_embeddings=True, show_progress_bar=False)
    return np.asarray(vectors) * (cells != "").to_numpy()[:, None]
