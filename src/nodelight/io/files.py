"""Finding the files that make up a graph, and reading each in its turn."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from nodelight.errors import InputError, listing
from nodelight.io.edge_rows import EdgeRows
from nodelight.io.formats import excel, netkit
from nodelight.io.formats.matrices import read_matrix
from nodelight.io.formats.registry import EXCEL, FORMATS, JSON, NAME_OTHER_FILES, Format, identify
from nodelight.io.graph_tables import GraphTables
from nodelight.io.inference import layouts
from nodelight.io.inference.edges import read_edges
from nodelight.io.inference.joining import check_ignored, read_table_alone, read_tables
from nodelight.io.inference.nodes import read_splits
from nodelight.io.options import FileOptions
from nodelight.io.paths import folder_files, format_of, part_files, reading, stem
from nodelight.io.reader import Reader
from nodelight.io.tables.table import Table
from nodelight.io.target import unknown_labels


def read_files(options: FileOptions, remembered: dict[str, str]) -> GraphTables:
    """Read the graph that the options name. ``remembered`` are the roles that a trained model's columns had."""
    reader = Reader.of(options, remembered)
    files, found = _find_files(reader)
    reader.features, reader.target_nodes = files.get("features"), files.get("target_nodes")
    if found is not None and found.graph:
        tables = found.read(found.graph, Path(files["edges"]), reader)
    elif reader.gda and "nodes" in files and "edges" in files:
        tables = netkit.read_gda(files["nodes"], files["edges"], reader)
    else:
        tables = _read_tables(files, found, reader)
    nodes = tables.nodes
    if "features" in files:
        nodes.matrix = read_matrix(files["features"], len(nodes.ids))
    if "splits" in files:
        nodes.splits = read_splits(reader, files["splits"], nodes)
    if reader.known or reader.truth:
        netkit.read_labels(nodes, reader.known, reader.truth, reader)
    if (target := nodes.target) is not None and target.cells is None:  # It comes from no table.
        if reader.is_hidden("label"):
            nodes.target = None
        elif isinstance(target.values, pd.Series):
            target.values = target.values.mask(unknown_labels(reader, target.values, target.name), "")
    check_ignored(reader, tables)
    return tables


def files_to_read(options: FileOptions, remembered: dict[str, str]) -> dict[str, Path] | None:
    """Return every file that ``read_files`` would read, by its role; or None if only reading can tell."""
    files, found = _find_files(Reader.of(options, remembered))
    if found in NAME_OTHER_FILES:
        return None
    files |= {"known": options.known, "truth": options.truth}
    return with_parts({role: Path(path) for role, path in files.items() if path})


def with_parts(files: dict[str, Path]) -> dict[str, Path]:
    """Return the files, with the parts of a table in place of their folder."""
    return {
        role if part == path else f"{role} {part.relative_to(path.parent)}": part
        for role, path in files.items()
        for part in part_files(path) or [path]
    }


def _find_files(reader: Reader) -> tuple[dict[str, Any], Format | None]:
    """The source of each table, and the format of the edges if they are one file. That may hold a whole graph."""
    given = {role: getattr(reader, role) for role in ("edges", "nodes", "target_nodes", "features", "splits")}
    files = {role: source for role, source in given.items() if source is not None}
    for role, source in files.items():
        is_array = isinstance(source, np.ndarray) or scipy.sparse.issparse(source)
        if not (isinstance(source, str) or (is_array if role == "features" else isinstance(source, pd.DataFrame))):
            raise InputError(f"{role} must be a path or {'an array' if role == 'features' else 'a DataFrame'}.")
    location = reader.path or files.pop("edges", None)
    if isinstance(location, str) and Path(location).is_dir() and not part_files(Path(location)):
        listed = folder_files(Path(location), reader.rules.skipped_files)
        files = {role: str(listed[role]) for role in given if role in listed} | files
        location = files.pop("edges") if "edges" in files else _only_graph(Path(location), set(listed))
    if location is None and not {"nodes", "features"} & set(files):
        raise InputError("No graph was named. Give --data.edges (and --data.nodes), or --data.path, or another --data.")
    is_whole = "edges" not in files and "nodes" not in files
    files = files if location is None else {"edges": location} | files
    edges = files.get("edges")
    found = identify(edges, reader.rules) if isinstance(edges, str) and not Path(edges).is_dir() else None
    if found is not None and found.graph and not is_whole:
        if not found.table:
            raise InputError(f"{Path(edges or '').name} holds a whole graph, so it takes no other node or edge table.")
        found = found._replace(graph="")
    return files, found


def _only_graph(folder: Path, roles: set[str]) -> str | None:
    """The folder's one graph file, or None if it holds a table of nodes and nothing that could be their edges.

    JSON and workbooks hold much else, so they count only if there is no other.
    """
    paths = [path for path in sorted(folder.iterdir()) if path.is_file() and not path.name.startswith(".")]
    others = [path for path in paths if stem(path).lower() not in roles]
    whole = [suffix for known in FORMATS if known.graph and known is not JSON for suffix in known.suffixes]
    edges = [suffix for known in FORMATS if known.edges for suffix in known.suffixes]
    for suffixes in ([*whole, ".cyjs"], [*edges, ".net", ".paj"], JSON.suffixes + EXCEL.suffixes):
        if len(graphs := [path for path in others if format_of(path) in suffixes]) == 1:
            return str(graphs[0])
        if graphs:
            break
    if "nodes" in roles and all(path.suffix == ".md" or stem(path) in ("README", "LICENSE") for path in others):
        return None
    raise InputError(
        f"{folder} holds no edges.csv (or .tsv, .txt, .parquet...), nor one whole-graph file. "
        f"Name its files with --data.edges and --data.nodes: {listing(path.name for path in paths) or 'it has none'}."
    )


def _read_tables(files: dict[str, Any], found: Format | None, reader: Reader) -> GraphTables:
    edges, nodes, name = files.get("edges"), files.get("nodes"), "graph"
    if isinstance(source := nodes if edges is None else edges, str):
        path = Path(source)
        name = path.parent.name if stem(path).lower() in ("edges", "nodes", "out") else stem(path)
        if nodes is None and found is EXCEL:
            with reading(path, EXCEL.name):
                nodes = edges if excel.has_sheet(path, "nodes") else None
    if edges is not None:
        edges, own_nodes = layouts.read_layout(reader, edges, found)
        nodes = own_nodes if nodes is None else nodes
    if nodes is None and "features" in files and not isinstance(edges, EdgeRows):
        ids = pd.RangeIndex(read_matrix(files["features"], None).shape[0]).astype("str")
        nodes = Table(f"the feature rows, 0 to {len(ids) - 1:,}", pd.DataFrame({"id": ids}))
        reader = replace(reader, id_column=None, unknown_ids="drop" if reader.unknown_ids == "drop" else "refuse")
        edges = None if edges is None else read_edges(reader, edges, None)
    return read_table_alone(reader, name, nodes) if edges is None else read_tables(reader, name, edges, nodes)
