"""Tables as the nodes and edges of a GraphML file. Arrow builds the lines, a block of rows at a time."""

import re
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nodelight.io.tables.cells import as_arrow, joined_bytes
from nodelight.linalg.threads import map_in_threads

NOT_XML = "[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\n": "&#10;", "\r": "&#13;", "\t": "&#9;"}
TYPES = {"b": "boolean", "i": "long", "u": "long", "f": "double"}
CELLS_AT_ONCE = 2**18


def write_tables(
    file: BinaryIO,
    ids: pd.Index,
    nodes: pd.DataFrame,
    ends: tuple[np.ndarray, ...],
    edges: pd.DataFrame,
    directed: bool,
) -> None:
    """Write a whole document. ``ends`` has the positions of each edge's source and target. Blank cells are left out."""
    file.write(b'<?xml version="1.0" encoding="utf-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n')
    for part, table in {"node": nodes, "edge": edges}.items():
        for place, (name, dtype) in enumerate(zip(_distinct(table.columns).to_pylist(), table.dtypes)):
            kind = TYPES.get(dtype.kind, "string")
            file.write(f'<key id="{part[0]}{place}" for="{part}" attr.name="{name}" attr.type="{kind}"/>\n'.encode())
    file.write(f'<graph edgedefault="{"" if directed else "un"}directed">\n'.encode())
    keys = _distinct(ids)
    file.writelines(_elements("node", keys, {"id": np.arange(len(ids))}, nodes))
    file.writelines(_elements("edge", keys, dict(zip(("source", "target"), ends)), edges))
    file.write(b"</graph>\n</graphml>\n")


def _elements(tag: str, keys: pa.Array, ends: dict[str, np.ndarray], table: pd.DataFrame) -> Iterator[bytes]:
    step = max(1, CELLS_AT_ONCE // (2 + table.shape[1]))

    def lines(start: int) -> bytes:
        rows = slice(start, start + step)
        parts = [_joined(f' {name}="', keys.take(nodes[rows]), '"') for name, nodes in ends.items()]
        data = [
            _joined(f'<data key="{tag[0]}{place}">', _texts(cells), "</data>").fill_null("")
            for place, (_, cells) in enumerate(table.iloc[rows].items())
        ]
        return bytes(joined_bytes(_joined(f"<{tag}", *parts, ">", *data, f"</{tag}>\n"), ""))

    return map_in_threads(lines, range(0, len(table), step))


def _joined(*parts: str | pa.Array) -> pa.Array:
    """Each row's texts end to end, or null if any of them is."""
    texts = [pa.scalar(part, pa.large_string()) if isinstance(part, str) else part for part in (*parts, "")]
    return pc.binary_join_element_wise(*texts)


def _texts(cells: pd.Series) -> pa.Array:
    if cells.dtype.kind in TYPES:
        return pa.array(cells, from_pandas=True).cast(pa.large_string())
    texts = cells.astype("str")
    return _escaped(texts.where(texts != ""))


def _escaped(texts: pd.Series) -> pa.Array:
    """XML cannot hold some characters at all, so those are spelled as in Python."""
    if texts.str.contains(NOT_XML).any():
        texts = texts.str.replace(
            re.compile(NOT_XML), lambda match: match[0].encode("unicode_escape").decode(), regex=True
        )
    escaped = as_arrow(texts)
    for character, entity in ENTITIES.items():
        escaped = pc.replace_substring(escaped, character, entity)
    return escaped


def _distinct(names: pd.Index) -> pa.Array:
    """Escaped names. If escaping makes two of them alike, backslashes are escaped too."""
    texts = pd.Series(names, dtype="str")
    escaped = _escaped(texts)
    return escaped if len(pc.unique(escaped)) == len(names) else _escaped(texts.str.replace("\\", "\\\\"))
