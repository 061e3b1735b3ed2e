"""Files that hold a whole graph, by their suffix."""

from pathlib import Path
from pkgutil import resolve_name

from nodelight.io.graph_tables import GraphTables
from nodelight.io.paths import existing, format_of, reading
from nodelight.io.reader import Reader

FORMATS = {
    ".gml": ("GML", "markup:read_gml"),
    ".graphml": ("GraphML", "markup:read_graphml"),
    ".gexf": ("GEXF", "markup:read_gexf"),
    ".json": ("node-link JSON", "node_link:read_json"),
    ".cyjs": ("Cytoscape's JSON", "node_link:read_json"),
    ".mat": ("a MATLAB file", "matlab:read_mat"),
    ".content": ("LINQS", "linqs:read_linqs"),
    ".arff": ("a NetKit schema", "netkit:read_arff"),
}
"""Each format's name and its reader. A reader is imported only when it is needed, as some are slow to load."""
NAME_OTHER_FILES = (".content", ".arff")


def read_whole_graph(path: Path, reader: Reader) -> GraphTables:
    """Read a file in one of the ``FORMATS``."""
    path = existing(path)
    kind, function = FORMATS[format_of(path)]
    read = resolve_name(f"nodelight.io.formats.{function}")
    with reading(path, kind, reader.encoding):
        return read(path, reader)
