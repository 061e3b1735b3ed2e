"""The features of one fitted column of a node table."""

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from nodelight.errors import InputError, listing
from nodelight.io.formats.matrices import as_sparse
from nodelight.io.graph_tables import Attributes
from nodelight.io.tables.cells import Cells, matches
from nodelight.io.tables.columns import MAX_CATEGORIES, Column, read_amounts, refuse_strays
from nodelight.io.tables.lists import item_flags
from nodelight.io.tables.numbers import are_dates, plain_numbers
from nodelight.io.tables.outliers import compress
from nodelight.io.tables.spellings import match_spellings
from nodelight.io.tables.vectors import read_vectors
from nodelight.io.tables.words import words
from nodelight.messages import say

MIN_NEW_ROWS = 5


def encode_column(attributes: Attributes, column: Column) -> np.ndarray | scipy.sparse.csr_array:
    """Return the column's features, a row for each node."""
    name = attributes.table.require(column["name"])
    if column.get("dates") and not are_dates(cells := Cells(attributes.table, name)) and not cells.missing.all():
        place, value = cells.first(~cells.missing)
        raise InputError(f'{place}: "{value}" is not a date, as "{name}" was in training. Write it as 2024-02-01.')
    if column["kind"] == "number":
        values = plain_numbers(attributes.table, name, attributes.decimal)
        if values is None or not np.isfinite(values).all():
            cells = Cells(attributes.table, name)
            values = read_amounts(cells, attributes.decimal)
            refuse_strays(cells, values)
        if "compression" in column:
            values = compress(values, column["compression"])
        return ((np.nan_to_num(values, nan=column["blank"]) - column["shift"]) / column["scale"])[:, None]
    cells, texts = Cells(attributes.table, name), attributes.table.text(name)
    if column["kind"] == "vector":
        vectors = read_vectors(cells, column["matrix"]["width"])
        return vectors if isinstance(vectors, np.ndarray) else as_sparse(vectors)
    if column["kind"] == "sentences":
        return _embed_sentences(texts, column["model"])
    if column["kind"] == "text":
        features = _tfidf(texts, column["vocabulary"], column["idf"])
    elif column["kind"] == "list":
        features = item_flags(texts, column["separator"], column["levels"])
    else:
        features = _one_hot(cells, column["levels"])
    _refuse_new_values(cells, column, np.diff(features.indptr) > 0)
    return features


def _one_hot(cells: Cells, levels: list[str]) -> scipy.sparse.csr_array:
    texts = pd.Index(cells.texts, dtype="str")
    codes = pd.Index(levels, dtype="str").get_indexer(texts)
    if len(levels) < MAX_CATEGORIES:  # Otherwise the training table had texts that are no level, and must match none.
        exact, codes = codes, match_spellings(texts, levels)
        for at in np.flatnonzero(codes != exact)[:1]:
            say(f'"{cells.column}": "{texts[at]}" and its like are read as in training, "{levels[codes[at]]}".')
    rows = np.flatnonzero(codes[cells.codes] >= 0)
    entries = np.ones(len(rows)), (rows, codes[cells.codes][rows])
    return scipy.sparse.csr_array(entries, (len(cells.codes), len(levels)))


def _refuse_new_values(cells: Cells, column: Column, has_features: np.ndarray) -> None:
    """Refuse a column that says nothing to a trained model on most rows. Its training table never fails this."""
    filled = ~(cells.missing | matches(cells.texts, r"[\[\]{}'\"|;,\s]*"))[cells.codes]
    new = filled & ~has_features
    if column["kind"] == "text":  # Many texts share no word, but the commonest word is due in a few.
        is_new = not has_features.any() and filled.sum() * np.exp(1 - min(column["idf"])) >= MIN_NEW_ROWS
    else:
        is_new = len(column["levels"]) < MAX_CATEGORIES and new.sum() >= MIN_NEW_ROWS and new.sum() > filled.sum() / 2
    if is_new:
        place, value = cells.table.first(new, cells.table.text(cells.column))
        known = listing((f'"{text}"' for text in column.get("levels") or column["vocabulary"]), 3)
        raise InputError(
            f'{place}: "{value[:40]}" is new to the model, as are {new.sum():,} of the {filled.sum():,} values in '
            f'"{cells.column}". It knows {known}. Spell them alike, fit again, or say --data.ignore {cells.column}.'
        )


def feature_names(column: Column, width: int) -> list[str]:
    """Return a name for each of the column's ``width`` features."""
    if column["kind"] in ("category", "list"):
        return [f"{column['name']} = {level}" for level in column["levels"]]
    if column["kind"] == "text":
        return column["vocabulary"]
    return [column["name"]] if width == 1 else [f"{column['name']} {index}" for index in range(width)]


def _tfidf(cells: pd.Series, vocabulary: list[str], idf: list[float]) -> scipy.sparse.csr_array:
    counts = CountVectorizer(analyzer=words, vocabulary=vocabulary, dtype=np.float64).transform(cells)
    counts.data = (1 + np.log(counts.data)) * np.asarray(idf)[counts.indices]
    return scipy.sparse.csr_array(normalize(counts))


def _embed_sentences(cells: pd.Series, model: str) -> np.ndarray:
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
