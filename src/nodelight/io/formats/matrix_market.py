"""Matrix Market files, whose ids count from 1."""

import io
import re
from dataclasses import replace
from pathlib import Path

import pandas as pd
import scipy.io

from nodelight.io import limits
from nodelight.io.edge_rows import EdgeRows
from nodelight.io.formats.adjacency import matrix_rows
from nodelight.io.paths import open_bytes
from nodelight.io.reader import Reader


def read_matrix_market(path: Path, reader: Reader) -> tuple[EdgeRows, None]:
    """Return the entries as edges. A matrix that is not square joins two kinds of node."""
    limits.check_text(path, "utf-8", columns=3)
    with open_bytes(path) as file:
        # Network Repository's files open with one percent sign, where the format has two.
        content = re.sub(rb"\A(?:\xef\xbb\xbf)?\s*%+\s*(?=Matrix)", b"%%", file.read(), count=1)
    height, width, entries, _, field, symmetry = scipy.io.mminfo(io.BytesIO(content))
    limits.check_nodes(path.name, max(height, width))
    if field == "complex":
        raise ValueError("its entries are complex numbers")
    if entries > len(content):  # SciPy would allocate them all before it noticed.
        raise ValueError(f"it declares {entries:,} entries, but is too short to hold them")
    ids, column_ids = (pd.RangeIndex(1, count + 1).astype("str") for count in (height, width))
    matrix = scipy.io.mmread(io.BytesIO(content))
    rows = matrix_rows(reader, f"the matrix in {path.name}", matrix, ids, None if height == width else column_ids)
    return rows if symmetry == "general" else replace(rows, directed=False), None
