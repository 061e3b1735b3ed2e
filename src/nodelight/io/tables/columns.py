"""What each column of a node table holds. A fitted column is a dict of plain values, which a checkpoint can keep."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nodelight.errors import InputError
from nodelight.io.graph_tables import Attributes, Nodes
from nodelight.io.rules import Rules
from nodelight.io.tables.cells import Cells, is_in, matches
from nodelight.io.tables.lists import count_items, list_separator
from nodelight.io.tables.numbers import Decimal, are_dates, read_dates, read_numbers, read_spans
from nodelight.io.tables.outliers import compress, fit_compression
from nodelight.io.tables.scaling import fit_matrix
from nodelight.io.tables.vectors import NUMBER, are_measurements, read_vectors
from nodelight.io.tables.words import fit_vocabulary, words

MAX_CATEGORIES = 1_000
YES, NO = pa.array(["true", "yes", "y"]), pa.array(["false", "no", "n"])
ERROR_MARK = r"(?i)#[A-Z/0_]+[!?]?|Err:\d+|[-+]?(?:inf|infinity|∞)|error"
BOUND = r"[<>≤≥]=? ?\d.*|\d.*\+|\d+ ?[-–] ?\d+"
"""A range among numbers, like "4+" or "5-9", which shows that they are categories."""
Column = dict[str, Any]
Encoding = dict[str, Any]


def fit_encoding(nodes: Nodes) -> Encoding:
    """Return how the nodes' columns and their matrix are to become features."""
    attributes = nodes.attributes
    columns = [fit_column(attributes, name, nodes.rules) for name in sorted(attributes.columns)] if attributes else []
    return {"columns": columns, "matrix": None if nodes.matrix is None else fit_matrix(nodes.matrix, nodes.rules)}


def fit_column(attributes: Attributes, name: str, rules: Rules) -> Column:
    """Decide what the column holds, and learn its scale, categories or vocabulary."""
    cells = Cells(attributes.table, name)
    if cells.missing.all():
        return {"name": name, "kind": "unused", "why": "it is empty"}
    # Leading zeros mark a code, such as a postcode, rather than an amount.
    if name not in attributes.categorical and not matches(cells.texts, r"0\d+").any():
        values = read_amounts(cells, attributes.decimal, rules.reads_typed_cells)
        if _is_numeric(values[~cells.missing[cells.codes]]) or (
            rules.infers_column_kinds and _has_typos(cells, values)
        ):
            refuse_strays(cells, values)
            return _fit_number(name, values, rules) | ({"dates": True} if are_dates(cells) else {})
    if rules.infers_column_kinds and np.ptp(cells.codes[~attributes.table.added]) == 0:
        return {"name": name, "kind": "unused", "why": "it never varies"}
    if name in attributes.categorical or not rules.infers_column_kinds:
        return _fit_words(attributes, cells)
    vectors = read_vectors(cells) if rules.reads_typed_cells else None
    separator = None if vectors is not None and are_measurements(cells, vectors) else list_separator(cells)
    if separator:
        return _fit_list(cells, separator)
    if vectors is not None:
        return {"name": name, "kind": "vector", "matrix": fit_matrix(vectors, rules)}
    if rules.reads_typed_cells and matches(cells.texts, rf"\[(?:\s*{NUMBER},?)*\s*\]")[~cells.missing].all():
        return {"name": name, "kind": "unused", "why": "its lists of numbers differ in length"}
    return _fit_words(attributes, cells)


def count_features(column: Column) -> int:
    """Return how many features a fitted column gives. That of a sentence model is known only once it has run."""
    if column["kind"] == "vector":
        return column["matrix"]["width"]
    return 1 if column["kind"] == "number" else len(column.get("levels") or column.get("vocabulary") or ())


def describe_column(column: Column) -> str:
    """Return what a fitted column became, in a few words."""
    match column:
        case {"kind": "unused", "why": why}:
            return f"left out: {why}"
        case {"kind": "category", "levels": levels}:
            return f"{len(levels):,} categories, one-hot"
        case {"kind": "list", "levels": levels, "separator": separator}:
            return f'a list parted by "{separator}", with a flag for each of {len(levels):,} items'
        case {"kind": "vector", "matrix": {"width": width}}:
            return f"a vector of {width:,} numbers"
        case {"compression": _}:
            return "a number, compressed and scaled, as it has outliers or a long tail"
        case {"kind": "text", "vocabulary": vocabulary}:
            return f"text, tf-idf over {len(vocabulary):,} words"
        case {"kind": "sentences", "model": model}:
            return f"text, embedded by {model}"
        case {"shift": 0, "scale": 1}:
            return "a 0/1 flag"
    return f"a number, scaled (mean {column['shift']:.6g}, deviation {column['scale']:.6g})"


def read_amounts(cells: Cells, decimal: Decimal, with_spans: bool = True) -> np.ndarray:
    """Return each row's number, date, duration or yes/no answer, with NaN for anything else. Times are in days."""
    if not pd.api.types.is_numeric_dtype(cells.series):
        answers = pc.utf8_lower(cells.texts)
        yes = is_in(answers, YES)
        if (yes | is_in(answers, NO) | cells.missing).all():
            return np.where(cells.missing, np.nan, yes)[cells.codes]
        if (days := read_dates(cells)) is not None:
            return days
        if with_spans and (seconds := read_spans(cells)) is not None:
            return seconds / 86_400
    return read_numbers(cells, decimal)


def refuse_strays(cells: Cells, values: np.ndarray) -> None:
    """Refuse the first cell that is neither blank nor a finite number."""
    if (strays := ~np.isfinite(values) & ~cells.missing[cells.codes]).any():
        place, value = cells.table.first(strays, cells.table.text(cells.column))
        raise InputError(
            f'{place}: "{value}" is not a finite number, as the rest of "{cells.column}" are. '
            "Correct it, leave it blank, or list the column in --data.categorical or --data.ignore."
        )


def _is_numeric(values: np.ndarray) -> bool:
    """All numbers; or mostly varied numbers, in which case the rest are typos rather than categories like "4+"."""
    numbers = values[~np.isnan(values)]
    if len(numbers) == len(values):
        return True
    return len(numbers) > 0.6 * len(values) and len(np.unique(numbers)) > min(10, len(numbers) / 2)


def _has_typos(cells: Cells, values: np.ndarray) -> bool:
    """Whether numbers that repeat, such as ratings, have a spreadsheet's error or a lone word among them."""
    is_number = np.bincount(cells.codes, ~np.isnan(values), len(cells.texts)) > 0
    strays = ~is_number & ~cells.missing
    if not is_number.any() or (strays & matches(cells.texts, BOUND)).any():
        return False
    words, numbers = cells.counts[strays & ~matches(cells.texts, ERROR_MARK)].sum(), cells.counts[is_number].sum()
    return bool(words == 0 or (numbers >= 10 and words <= max(1, numbers / 100)))


def _fit_list(cells: Cells, separator: str) -> Column:
    holders = count_items(cells.texts.filter(~cells.missing).to_pylist(), separator, cells.counts[~cells.missing])
    commonest = sorted(holders, key=lambda item: (-holders[item], item))[:MAX_CATEGORIES]
    return {"name": cells.column, "kind": "list", "separator": separator, "levels": sorted(commonest)}


def _fit_number(name: str, values: np.ndarray, rules: Rules) -> Column:
    values = np.sort(values[~np.isnan(values)])  # Sorted, the order of rows cannot change the rounding.
    if values[0] == values[-1]:
        return {"name": name, "kind": "unused", "why": "it never varies"}
    if ((values == 0) | (values == 1)).all():
        return {"name": name, "kind": "number", "shift": 0.0, "scale": 1.0, "blank": 0.0}
    column: Column = {"name": name, "kind": "number"}
    if rules.compresses_outliers and (compression := fit_compression(values)):
        column["compression"], values = compression, compress(values, compression)
    mean = float(values.mean())
    return column | {"shift": mean, "scale": float(values.std()), "blank": mean}


def _fit_words(attributes: Attributes, cells: Cells) -> Column:
    name, texts, counts = cells.column, cells.texts.to_pylist(), cells.counts.tolist()
    ranked = sorted((text, count) for text, count in zip(texts, counts) if text)
    length = np.mean([len(words(text)) for text, _ in ranked[:: max(1, len(ranked) // 200)]])
    repeats = len(ranked) <= 0.6 * cells.counts[~cells.missing].sum()
    if name in attributes.categorical or (length <= 3 and repeats):
        commonest = sorted(ranked, key=lambda level: -level[1])[:MAX_CATEGORIES]
        return {"name": name, "kind": "category", "levels": sorted(text for text, _ in commonest)}
    if attributes.text_model:
        return {"name": name, "kind": "sentences", "model": attributes.text_model}
    if fitted := fit_vocabulary(texts, counts):
        return {"name": name, "kind": "text", **fitted}
    return {"name": name, "kind": "unused", "why": "no two nodes share a value or a word"}
