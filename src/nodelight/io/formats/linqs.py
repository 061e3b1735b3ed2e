"""The LINQS citation files, such as ``cora.content`` and ``cora.cites``."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from nodelight.io.formats.matrices import as_sparse
from nodelight.io.graph_tables import GraphTables, Nodes
from nodelight.io.inference.edges import read_edges
from nodelight.io.inference.joining import graph_tables
from nodelight.io.paths import stem
from nodelight.io.reader import Reader, read_table
from nodelight.io.tables.ids import distinct_ids
from nodelight.io.target import Target


def read_linqs(path: Path, reader: Reader) -> GraphTables:
    """Read a ``.content`` file, with an id, word flags and a class on each line, and the ``.cites`` beside it."""
    table = read_table(path, lambda cells: False, reader.codec, reader.notes, "nodes", reader.rules).with_header(False)
    first, *words, last = table.columns
    nodes = Nodes(distinct_ids(table, first), target=Target(table.text(last).reset_index(drop=True)))
    if words:
        nodes.matrix = as_sparse(table.frame[words].astype("float32").to_numpy())
    cites = path.with_name(re.sub(r"(?i)\.content(?=(\.gz)?$)", ".cites", path.name))
    rows = read_edges(replace(reader, header=False), cites, None)
    # Each line names the cited paper first.
    ends = [rows.positions(1, nodes.ids), rows.positions(0, nodes.ids)]
    # The published CiteSeer cites a few papers that it does not hold.
    if lost := int((np.minimum(*ends) < 0).sum()):
        reader.notes.append(f"{rows.table.name}: dropped {lost} rows that name papers not in {table.name}.")
    return graph_tables(reader, stem(path), replace(rows, weight=None), nodes, ends)
