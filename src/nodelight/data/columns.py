"""The features of one fitted column of a node table."""

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from nodelight.errors import InputError
from nodelight.io.graph_tables import Attributes
from nodelight.io.tables.cells import Cells
from nodelight.io.tables.columns import Column, read_amounts, refuse_strays
from nodelight.io.tables.lists import item_flags
from nodelight.io.tables.numbers import plain_numbers
from nodelight.io.tables.outliers import compress
from nodelight.io.tables.words import words


def encode_column(attributes: Attributes, column: Column) -> np.ndarray | scipy.sparse.csr_array:
    """Return the column's features, a row for each node."""
    name = attributes.table.require(column["name"])
    if column["kind"] == "number":
        values = plain_numbers(attributes.table, name, attributes.decimal)
        if values is None or not np.isfinite(values).all():
            cells = Cells(attributes.table, name)
            values = read_amounts(cells, attributes.decimal)
            refuse_strays(cells, values)
        if "compression" in column:
            values = compress(values, column["compression"])
        return ((np.nan_to_num(values, nan=column["blank"]) - column["shift"]) / column["scale"])[:, None]
    texts = attributes.table.text(name)
    if column["kind"] == "category":
        codes = pd.Index(column["levels"]).get_indexer(texts)
        rows = np.flatnonzero(codes >= 0)
        return scipy.sparse.csr_array((np.ones(len(rows)), (rows, codes[rows])), (len(texts), len(column["levels"])))
    if column["kind"] == "list":
        return item_flags(texts, column["separator"], column["levels"])
    if column["kind"] == "text":
        return _tfidf(texts, column["vocabulary"], column["idf"])
    return _embed_sentences(texts, column["model"])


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
