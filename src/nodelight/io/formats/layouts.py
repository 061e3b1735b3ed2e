"""Which of the many ways to write edges a file uses, judged by its suffix and by its first lines."""

import re
from pathlib import Path
from typing import Any

from nodelight.errors import InputError
from nodelight.io.edge_rows import EdgeRows
from nodelight.io.formats import neo4j
from nodelight.io.formats.adjacency import table_matrix
from nodelight.io.formats.delimited import PREAMBLE_ROWS, SAMPLE_LINES, first_lines
from nodelight.io.formats.neighbour_lists import are_neighbour_lists, has_header, read_neighbour_lists, split_lines
from nodelight.io.formats.pajek import read_pajek
from nodelight.io.formats.python_lists import is_python_list, read_python_list
from nodelight.io.inference.edges import is_edge_header
from nodelight.io.paths import existing, format_of, reading
from nodelight.io.reader import BINARY_TABLES, Reader
from nodelight.io.tables.table import Table

SUFFIXES = (".mtx", ".net", ".paj", ".sif", ".adjlist")
"""Those of the formats that hold nothing but edges, and so may come with a node table."""


def read_layout(reader: Reader, source: Any) -> tuple[EdgeRows | Table, Any]:
    """Return the edges, as rows or as a table of edges that is still to be read; and any node table in the file."""
    is_text = isinstance(source, str) and Path(source).suffix.lower() not in BINARY_TABLES
    if is_text and (found := _read_text_format(reader, existing(source))) is not None:
        return found
    table = reader.table(source, lambda cells: is_edge_header(reader, cells), "edges")
    if neo4j.is_whole_export(table):
        return neo4j.split_export(table)
    is_edge_table = reader.layout == "edges" or (table.has_header and is_edge_header(reader, table.columns))
    return (None if is_edge_table and reader.layout != "matrix" else table_matrix(reader, table)) or table, None


def _read_text_format(reader: Reader, path: Path) -> tuple[EdgeRows | Table, Any] | None:
    with reading(path, "text", reader.encoding):
        sample = first_lines(path, reader.codec)
    suffix, opening = format_of(path), "".join(line for line in sample if not line.startswith("%")).lstrip().lower()
    if reader.layout in ("edges", "matrix"):
        return None
    if suffix == ".mtx" or (sample and re.match(r"\s*%+\s*MatrixMarket", sample[0])):
        from nodelight.io.formats.matrix_market import read_matrix_market  # scipy.io is slow to import.

        with reading(path, "Matrix Market"):
            return read_matrix_market(path, reader), None
    if opening.startswith(("*vertices", "*network")) or (suffix in (".net", ".paj") and not opening[:1].isalnum()):
        with reading(path, "Pajek", reader.encoding):
            return read_pajek(path, reader)
    with reading(path, "SIF" if suffix == ".sif" else "a list of edges", reader.encoding):
        if suffix == ".sif":
            return read_neighbour_lists(path, reader, sample, relations=True), None
        # networkx opens an adjacency list with its command line and the time.
        by_networkx = reader.layout is None and any(line.startswith("# GMT ") for line in sample[:2])
        if by_networkx and any(line.rstrip().endswith("}") for line in sample[3:]):
            raise InputError(f"{path.name} is a multiline adjacency list, which is not read. Use write_edgelist.")
        if reader.layout is None and not by_networkx and is_python_list(sample):
            return read_python_list(path, reader), None
        if suffix == ".adjlist" or by_networkx or reader.layout == "lists" or _are_lists(reader, sample):
            reader.notes.append(f"{path.name}: read each line as a node and its neighbours (--data.layout edges).")
            return read_neighbour_lists(path, reader, sample), None
    return None


def _are_lists(reader: Reader, sample: list[str]) -> bool:
    if reader.header or reader.source_column or reader.weight_column or reader.time_column:
        return False
    rows = [cells for _, cells in split_lines(sample, sample)]
    if any(is_edge_header(reader, cells[:50]) for cells in rows[:PREAMBLE_ROWS]):
        return False
    if has_header(reader, sample):  # Under a header, rows of one width are a table of edges.
        rows = rows[1:] if len(set(map(len, rows[1:]))) > 2 else []
    return are_neighbour_lists(rows, complete=len(sample) < SAMPLE_LINES)
