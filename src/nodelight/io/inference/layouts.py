"""Whether a file of edges is a table, a matrix or a list of neighbours, judged by its first lines."""

from pathlib import Path
from typing import Any

from nodelight.io.edge_rows import EdgeRows
from nodelight.io.formats import neo4j
from nodelight.io.formats.adjacency import table_matrix
from nodelight.io.formats.delimited import PREAMBLE_ROWS, SAMPLE_LINES, first_lines
from nodelight.io.formats.neighbour_lists import are_neighbour_lists, has_header, read_adjacency_list, split_lines
from nodelight.io.formats.python_lists import is_python_list, read_python_list
from nodelight.io.formats.registry import TEXT, Format
from nodelight.io.inference.edges import is_edge_header
from nodelight.io.paths import reading
from nodelight.io.reader import Reader
from nodelight.io.tables.table import Table


def read_layout(reader: Reader, source: Any, found: Format | None) -> tuple[EdgeRows | Table, Any]:
    """Return the edges, as rows or as a table of edges that is still to be read; and any node table in the file.

    Args:
        found: The file's format, if the source is one file.
    """
    if found is not None and reader.layout not in ("edges", "matrix"):
        if found.edges:
            return found.read(found.edges, Path(source), reader)
        with reading(Path(source), "a list of edges", reader.encoding):
            if found is TEXT and (listed := _read_lists(reader, Path(source))) is not None:
                return listed, None
    table = reader.table(source, lambda cells: is_edge_header(reader, cells), "edges")
    if neo4j.is_whole_export(table):
        return neo4j.split_export(table)
    is_edge_table = reader.layout == "edges" or (table.has_header and is_edge_header(reader, table.columns))
    return (None if is_edge_table and reader.layout != "matrix" else table_matrix(reader, table)) or table, None


def _read_lists(reader: Reader, path: Path) -> EdgeRows | Table | None:
    """The edges, if the text is one of networkx's lists or has a line for each node and its neighbours."""
    sample = first_lines(path, reader.codec)
    # networkx opens an adjacency list with its command line and the time.
    by_networkx = reader.layout is None and any(line.startswith("# GMT ") for line in sample[:2])
    if reader.layout is None and not by_networkx and is_python_list(sample):
        return read_python_list(path, reader)
    if by_networkx or reader.layout == "lists" or _are_lists(reader, sample):
        return read_adjacency_list(path, reader)[0]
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
