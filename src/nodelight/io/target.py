"""The known answers: a class, several labels or a number for each node."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from nodelight.errors import InputError, listing
from nodelight.io.inference import roles
from nodelight.io.reader import Reader
from nodelight.io.tables.cells import Cells
from nodelight.io.tables.lists import count_items, item_flags, list_separator
from nodelight.io.tables.numbers import Decimal, read_numbers
from nodelight.io.tables.spellings import (
    UNKNOWN_LABELS,
    UNKNOWN_NUMBERS,
    UNKNOWN_WORDS,
    common_spellings,
    comparable,
    match_spellings,
)
from nodelight.io.tables.table import Table, from_frame, plain

MAX_NUMBERED_CLASSES, MAX_LABELS = 20, 5_000


@dataclass
class Target:
    """The answers that are known.

    Args:
        values: Each node's answer as text, "" if it is unknown; or a 0/1 flag for each node and label, ``[N, C]``.
        kind: Whether a node has one of several ``classes``, any number of ``labels``, or a number.
        separator: What parts a node's labels, where they are text.
        cells: The column that the answers came from, if they came from a table.
        decimal: That table's decimal mark, if the user named it.

    Example:
        >>> nl.Target(pd.Series(["b", "", "a"])).encode([])
        (array([ 1, -1,  0]), ['a', 'b'])
    """

    values: pd.Series | np.ndarray
    kind: Literal["classes", "labels", "numbers"] = "classes"
    separator: str = ";"
    cells: Cells | None = None
    decimal: Decimal = None

    @property
    def name(self) -> str:
        """The column's name."""
        return "label" if self.cells is None else self.cells.column

    @property
    def known(self) -> np.ndarray:
        """Which nodes have an answer, ``[N]``."""
        return (self.values != "").to_numpy() if isinstance(self.values, pd.Series) else self.values[:, 0] >= 0

    def encode(self, known_names: list[str]) -> tuple[np.ndarray, list[str]]:
        """Return class indices, ``[N]``, or flags, ``[N, C]``, with -1 where they are unknown; and the class names.

        Classes that are not among ``known_names``, which are a trained model's, come after those.
        """
        if not isinstance(self.values, pd.Series):
            count = self.values.shape[1]
            if known_names and len(known_names) != count:
                raise InputError(f"The model knows {len(known_names)} labels, but this graph has {count}.")
            return self.values.astype(np.float32), [str(index) for index in range(count)]
        if self.kind == "labels":
            names = known_names or sorted(count_items(self.values.unique(), self.separator), key=_class_order)
            if len(names) > MAX_LABELS:
                raise InputError(f'"{self.name}" lists {len(names):,} labels, past the limit of {MAX_LABELS:,}.')
            flags = item_flags(self.values, self.separator, names).astype(np.float32).toarray()
            flags[~self.known] = -1
            return flags, names
        codes, texts = self.values.factorize()
        found = match_spellings(texts, known_names)
        names = known_names + sorted(set(texts[found < 0]) - {""}, key=_class_order)
        return np.where(found < 0, pd.Index(names, dtype="str").get_indexer(texts), found)[codes].astype(
            np.int64
        ), names

    def numbers(self) -> np.ndarray:
        """Return the answers as float64, ``[N]``, with NaN where they are unknown. Any other text is refused."""
        if not isinstance(self.values, pd.Series):
            raise InputError("This graph has several labels for each node, rather than a number.")
        cells = self.cells or Cells(from_frame(pd.DataFrame({"label": self.values}), "the labels"), "label")
        values = read_numbers(cells, self.decimal)
        if (bad := ~np.isfinite(values) & ~cells.missing[cells.codes]).any():
            place, value = cells.table.first(bad, cells.table.text(cells.column))
            raise InputError(f'{place}: "{value}" in "{self.name}" is not a number. Correct it, or leave it blank.')
        return values


def read_target(reader: Reader, table: Table, column: str) -> Target | None:
    """Return the answers in a node table's column, or None if it holds none."""
    if (unknown := unknown_labels(reader, labels := table.text(column), column)).any():
        table = table.with_column(column, labels.mask(unknown, ""))
    cells, values = Cells(table, column), table.text(column).reset_index(drop=True)
    target = Target(values, cells=cells, decimal=reader.decimal)
    forced = not reader.rules.infers_column_kinds or column in reader.listed(table, reader.categorical)
    kind = "classes" if forced else reader.remembered.get("answers")
    if kind == "numbers" or (kind is None and _are_amounts(cells, reader.decimal)):
        target.kind, target.values = "numbers", values.where(~cells.missing[cells.codes], "")
        reader.notes.append(f'"{column}" holds amounts rather than classes (--data.categorical {column}).')
    elif separator := (kind in (None, "labels") and list_separator(cells)) or (kind == "labels" and ";"):
        target.kind, target.separator = "labels", separator
        target.values = values.where(~values.isin(UNKNOWN_LABELS), "")
        reader.notes.append(f'"{column}" lists labels, parted by "{separator}" (--data.categorical {column}).')
    else:
        if renamed := common_spellings(values):
            readings = (f'"{old}" as ' + (f'"{new}"' if new else "unknown") for old, new in renamed.items())
            reader.notes.append(f'"{column}": read {listing(readings)}.')
            target.values = values.replace(renamed)
    reader.columns["answers"] = target.kind
    return target if target.known.any() else None


def unknown_labels(reader: Reader, labels: pd.Series, column: str) -> np.ndarray:
    """Return which labels are marks for an unknown one: those in ``missing``, and usual ones such as -1."""
    marks = reader.missing_marks
    codes, texts = labels.factorize()
    keys = comparable(texts)
    unknown = keys.isin(comparable(pd.Index(marks or [], dtype="str")))
    if marks != [] and reader.rules.finds_unknown_labels:
        rest = keys[~unknown & (keys != "")]
        # -1 is a label like any other beside 1 alone, or among other numbers below 0. So is a minus beside a plus.
        is_pair = set(rest[:50]) - {*UNKNOWN_WORDS, *map(str.lower, UNKNOWN_LABELS)} <= {"-1", "1"} and "-1" in rest
        is_signed = (rest.str.match(r"-[\d.]|\+$") & ~rest.isin(UNKNOWN_NUMBERS)).any()
        earlier = reader.remembered.get("signed labels")
        is_signed = is_signed or (is_pair if earlier is None else earlier == "True")
        reader.columns["signed labels"] = str(bool(is_signed))
        unknown |= keys.isin(UNKNOWN_WORDS if is_signed else UNKNOWN_WORDS + UNKNOWN_NUMBERS)
    unknown = unknown[codes]
    if unknown.any():
        found = listing(f'"{mark}"' for mark in labels[unknown].unique())
        way_out = "--data.missing" if marks else "--data.missing [] makes a class of them"
        reader.notes.append(f'"{column}": {unknown.sum():,} node(s) marked {found} are read as unknown ({way_out}).')
    return unknown


def _class_order(name: str) -> tuple[int, int, str]:
    return (0, len(name), name) if name.isdigit() else (1, 0, name)


def _are_amounts(cells: Cells, decimal: Decimal) -> bool:
    """Whether the answers are numbers that vary too much to be classes. Half-star ratings and class ids repeat."""
    try:
        values = read_numbers(cells, decimal)[~cells.missing[cells.codes]]
    except InputError:  # They read two ways. If they are wanted as numbers, ``numbers`` will say so.
        return len(cells.texts) > MAX_NUMBERED_CLASSES
    numbers = values[np.isfinite(values)]
    if len(numbers) <= 0.9 * len(values):
        return False
    distinct = np.unique(numbers)
    many, rarely_repeat = len(distinct) > MAX_NUMBERED_CLASSES, len(distinct) > len(numbers) / 2
    if (distinct % 1 != 0).any():
        return many or rarely_repeat
    # Classes are numbered with few gaps, and most have more than a node or two.
    has_gaps = np.ptp(distinct) > 2 * len(distinct)
    if not has_gaps and plain(cells.column) in roles.CLASS_NAMES:
        return False
    return many and (rarely_repeat or (len(distinct) > len(numbers) / 5 and has_gaps))
