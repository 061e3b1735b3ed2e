"""A file's edges under the file's own ids, before they are joined to the nodes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nodelight.errors import InputError
from nodelight.io.tables.cells import as_arrow, is_in
from nodelight.io.tables.ids import index_in
from nodelight.io.tables.table import TEXT, Table


class End(NamedTuple):
    """One end of every row.

    Args:
        column: The column's name.
        codes: The position in ``ids`` of each row's id, ``[E]``.
        ids: The distinct ids.
        kind: What the format calls these nodes, if it says.
    """

    column: str
    codes: np.ndarray
    ids: pd.Index
    kind: str = ""

    def compact(self) -> Self:
        """Return this end with only the ids that it names, in order of first appearance."""
        codes, used = pd.factorize(self.codes)
        return self._replace(codes=codes, ids=self.ids[used])


@dataclass
class EdgeRows:
    """What any format of edges is read into.

    Args:
        table: A row for each edge, so that an error can name its line.
        ends: The sources and the targets. They share one ``ids``, unless the format has two kinds of node.
        weight: Finite and not negative, ``[E]``.
        time: ``[E]``.
        relation: The name of each row's relation.
        split: Each row's index into ``PARTS``, or -1, ``[E]``.
        columns: The user's other columns.
        directed: What the format says of direction, if it says anything.
        two_kinds: What it says of the two ends being different kinds of node, likewise.
    """

    table: Table
    ends: tuple[End, End]
    weight: np.ndarray | None = None
    time: np.ndarray | None = None
    relation: pd.Series | None = None
    split: np.ndarray | None = None
    columns: pd.DataFrame | None = None
    directed: bool | None = None
    two_kinds: bool | None = None

    @cached_property
    def together(self) -> tuple[End, End]:
        """The ends as one kind of node: both share one ``ids``."""
        source, target = self.ends
        return self.ends if source.ids is target.ids else united(source, target)

    @cached_property
    def apart(self) -> tuple[End, End]:
        """The ends as two kinds of node: each has its own ``ids``."""
        source, target = self.ends
        return (source.compact(), target.compact()) if source.ids is target.ids else self.ends

    @property
    def linked(self) -> pd.Index:
        """The ids at either end, in order of first appearance, unless the format lists them in its own order."""
        return self.together[0].ids

    def keep(self, rows: np.ndarray) -> Self:
        """Return only the rows that ``rows`` marks, and the ids that they name."""
        parts = {name: getattr(self, name) for name in ("weight", "time", "relation", "split", "columns")}
        kept = {name: part[rows] for name, part in parts.items() if part is not None}
        source, target = (end._replace(codes=end.codes[rows]).compact() for end in self.ends)
        return replace(self, table=self.table.keep(rows), ends=united(source, target), **kept)

    def positions(self, side: int, ids: pd.Index) -> np.ndarray:
        """Return where in ``ids`` each row's source (side 0) or target (side 1) is, or -1."""
        return index_in(self.ends[side].ids, ids)[self.ends[side].codes]

    def naming(self, ids: Sequence[str], side: int) -> np.ndarray:
        """Return which rows have one of these few ids at that end."""
        named, codes = is_in(as_arrow(self.ends[side].ids), as_arrow(pd.Index(ids, dtype="str"))), self.ends[side].codes
        return named[codes] if named.any() else np.zeros(len(codes), bool)

    def require(self, side: int, ids: pd.Index, owner: str) -> np.ndarray:
        """Return ``positions``, and refuse an id that ``owner``, the node table, lacks."""
        positions, end = self.positions(side, ids), self.ends[side]
        if (positions < 0).any():
            row = int(positions.argmin())
            place, node = self.table.where(row), end.ids[end.codes[row]]
            raise InputError(f'{place}: node "{node}" is not in {owner}. Add a row for it, or remove the edge.')
        return positions

    def place_of(self, node: str) -> str:
        """Return the first line that names this id."""
        names = self.naming([node], 0) | self.naming([node], 1)
        return self.table.where(int(names.argmax())) if names.any() else self.table.name


def table_ends(table: Table, columns: list[str]) -> tuple[End, End]:
    """Return two columns of ids as ends. The text is hashed once, which is most of the time that reading takes."""
    codes, ids = _numbered([table.text(column) for column in columns])
    source, target = (End(column, own, ids) for column, own in zip(columns, codes.reshape(2, -1)))
    return _by_first_appearance(source, target)


def united(source: End, target: End) -> tuple[End, End]:
    """Return the two ends with one ``ids``, in which an id that both have occurs once."""
    codes, ids = _numbered([source.ids, target.ids])
    first, second = codes[source.codes], codes[len(source.ids) :][target.codes]
    return _by_first_appearance(source._replace(codes=first, ids=ids), target._replace(codes=second, ids=ids))


def first_appearance(num_nodes: int, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return when each node is first named, reading row by row, ``[N]``."""
    turns = np.arange(0, 2 * len(source), 2, dtype=np.min_scalar_type(2 * len(source)))
    first = np.full(num_nodes, 2 * len(source), turns.dtype)
    for ends in (source, target):
        np.minimum.at(first, ends, turns)
        turns += 1
    return first


def listed_rows(name: str, ids: pd.Index, source: np.ndarray, target: np.ndarray, lines: np.ndarray) -> EdgeRows:
    """Return the rows of a format that lists its nodes, and names each end by its position in ``ids``."""
    ends = End("source", source.astype(np.int64), ids), End("target", target.astype(np.int64), ids)
    return EdgeRows(Table(name, pd.DataFrame(index=lines)), ends, two_kinds=False)


def _numbered(parts: list[pd.Series] | list[pd.Index]) -> tuple[np.ndarray, pd.Index]:
    """``pandas.factorize`` of the parts, laid end to end. Arrow does it without copying their text."""
    chunks = [chunk for part in parts for chunk in pa.chunked_array(pa.array(part.array)).chunks if len(chunk)]
    texts = pa.chunked_array(chunks, pa.large_string())
    if not len(texts):
        return np.zeros(0, np.int64), pd.Index([], dtype=TEXT)
    # Numbers hash several times as fast as their texts.
    encoded = (texts.cast(pa.int64()) if _are_plain_numbers(texts) else texts).dictionary_encode()
    ids = encoded.chunks[-1].dictionary.cast(pa.large_string())
    return np.concatenate([chunk.indices for chunk in encoded.chunks]), pd.Index(ids, dtype=TEXT)


def _are_plain_numbers(texts: pa.ChunkedArray) -> bool:
    """Whether each text is written just as a 64-bit number is: ``7``, but not ``007``."""
    if not all(pc.all(pc.ascii_is_decimal(part)).as_py() for part in (texts[:100], texts)):
        return False
    padded = pc.and_(pc.starts_with(texts, "0"), pc.not_equal(texts, "0"))
    return pc.max(pc.binary_length(texts)).as_py() <= 18 and not pc.any(padded).as_py()


def _by_first_appearance(source: End, target: End) -> tuple[End, End]:
    order = first_appearance(len(source.ids), source.codes, target.codes).argsort()
    places, ids = np.empty_like(order, source.codes.dtype), source.ids[order]
    places[order] = np.arange(len(order))
    return source._replace(codes=places[source.codes], ids=ids), target._replace(codes=places[target.codes], ids=ids)
