"""Finding the files that make up a graph, and reading each in its turn."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from nodelight.errors import InputError, listing
from nodelight.io.edge_rows import EdgeRows
from nodelight.io.formats import excel, layouts, netkit
from nodelight.io.formats.matrices import read_matrix
from nodelight.io.formats.registry import FORMATS, NAME_OTHER_FILES, read_whole_graph
from nodelight.io.graph_tables import GraphTables
from nodelight.io.inference.edges import read_edges
from nodelight.io.inference.joining import check_ignored, read_tables
from nodelight.io.inference.nodes import read_splits
from nodelight.io.options import FileOptions
from nodelight.io.paths import existing, folder_files, format_of, reading, stem
from nodelight.io.reader import Reader
from nodelight.io.tables.table import Table


def read_files(options: FileOptions, remembered: dict[str, str]) -> GraphTables:
    """Read the graph that the options name. ``remembered`` are the roles that a trained model's columns had."""
    reader = Reader.of(options, remembered)
    whole, files = _find_files(reader)
    reader.features, reader.target_nodes = files.get("features"), files.get("target_nodes")
    if whole is not None:
        tables = read_whole_graph(whole, reader)
    elif reader.gda and "nodes" in files:
        tables = netkit.read_gda(files["nodes"], files["edges"], reader)
    else:
        tables = _read_tables(files, reader)
    nodes = tables.nodes
    nodes.rules, nodes.legacy = reader.rules, reader.legacy
    if "features" in files:
        nodes.matrix = read_matrix(files["features"], len(nodes.ids))
    if "splits" in files:
        nodes.splits = read_splits(reader, files["splits"], nodes)
    if reader.known or reader.truth:
        netkit.read_labels(nodes, reader.known, reader.truth, reader)
    if nodes.target is not None and nodes.target.cells is None and reader.is_hidden("label"):
        nodes.target = None
    check_ignored(reader, tables)
    return tables


def files_to_read(options: FileOptions, remembered: dict[str, str]) -> dict[str, Path] | None:
    """Return every file that ``read_files`` would read, by its role; or None if only reading can tell."""
    whole, files = _find_files(Reader.of(options, remembered))
    if whole is not None and format_of(whole) in NAME_OTHER_FILES:
        return None
    files |= {"graph": whole, "known": options.known, "truth": options.truth}
    return {role: Path(path) for role, path in files.items() if path}


def _find_files(reader: Reader) -> tuple[Path | None, dict[str, Any]]:
    """The whole-graph file, if that is what was given, and the source of each table."""
    given = {role: getattr(reader, role) for role in ("edges", "nodes", "target_nodes", "features", "splits")}
    files = {role: source for role, source in given.items() if source is not None}
    for role, source in files.items():
        is_array = isinstance(source, np.ndarray) or scipy.sparse.issparse(source)
        if not (isinstance(source, str) or (is_array if role == "features" else isinstance(source, pd.DataFrame))):
            raise InputError(f"{role} must be a path or {'an array' if role == 'features' else 'a DataFrame'}.")
    location = reader.path or files.get("edges")
    if location is None:
        raise InputError("No graph was named. Give --data.edges (and --data.nodes), or --data.path, or another --data.")
    if isinstance(location, str) and Path(location).is_dir():
        found = folder_files(Path(location), reader.rules.skipped_files)
        files = {role: str(found[role]) for role in given if role in found} | {
            role: source for role, source in files.items() if source is not location
        }
        if "edges" in files:
            return None, files
        location = str(_only_graph(Path(location)))
    if not isinstance(location, str) or format_of(Path(location)) not in FORMATS:
        return None, {"edges": location} | files
    if "nodes" in files or (reader.path and "edges" in files):
        raise InputError(f"{Path(location).name} holds a whole graph, so it takes no other node or edge table.")
    return Path(location), files


def _only_graph(folder: Path) -> Path:
    """The folder's one graph file. JSON and workbooks hold much else, so they count only if there is no other."""
    paths = [path for path in sorted(folder.iterdir()) if path.is_file()]
    for suffixes in (set(FORMATS) - {".json"}, layouts.SUFFIXES, (".json", *excel.SUFFIXES)):
        if len(graphs := [path for path in paths if format_of(path) in suffixes]) == 1:
            return graphs[0]
        if graphs:
            break
    raise InputError(
        f"{folder} holds no edges.csv (or .tsv, .txt, .parquet...), nor one whole-graph file. "
        f"Name its files with --data.edges and --data.nodes: {listing(path.name for path in paths) or 'it has none'}."
    )


def _read_tables(files: dict[str, Any], reader: Reader) -> GraphTables:
    edges, nodes, name = files["edges"], files.get("nodes"), "graph"
    if isinstance(edges, str):
        path = existing(edges)
        name = path.parent.name if stem(path).lower() in ("edges", "out") else stem(path)
        if nodes is None and path.suffix.lower() in excel.SUFFIXES:
            with reading(path, "an Excel workbook"):
                nodes = edges if excel.has_sheet(path, "nodes") else None
    edges, own_nodes = layouts.read_layout(reader, edges)
    nodes = own_nodes if nodes is None else nodes
    if nodes is not None or "features" not in files or isinstance(edges, EdgeRows):
        return read_tables(reader, name, edges, nodes)
    ids = pd.RangeIndex(read_matrix(files["features"], None).shape[0]).astype("str")
    numbered = Table(f"the feature rows, 0 to {len(ids) - 1:,}", pd.DataFrame({"id": ids}))
    reader = replace(reader, id_column=None, unknown_ids="drop" if reader.unknown_ids == "drop" else "refuse")
    return read_tables(reader, name, read_edges(reader, edges, None), numbered)
