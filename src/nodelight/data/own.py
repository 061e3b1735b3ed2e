"""The datamodules for the user's own graph."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from nodelight.data.base import GraphData
from nodelight.data.origin import Origin
from nodelight.data.pyg.ogb import ogb_files, read_ogb
from nodelight.data.typed import relation, typed_tables
from nodelight.errors import InputError, listing
from nodelight.io.files import files_to_read, read_files, with_parts
from nodelight.io.formats.matrices import read_matrix
from nodelight.io.graph_tables import GraphTables, Nodes
from nodelight.io.inference.edges import read_edges
from nodelight.io.inference.nodes import node_table, read_nodes, read_splits, settle_nodes
from nodelight.io.options import PATH_SETTINGS, FileOptions, TableOptions
from nodelight.io.paths import folder_files
from nodelight.io.reader import Reader, as_list
from nodelight.io.tables.table import Table


@dataclass(eq=False, repr=False)
class Files(FileOptions, GraphData):
    """Your own graph, from tables or from one whole-graph file. In Python, a table may also be a DataFrame.

    Example:
        >>> edges = pd.DataFrame({"source": ["ann", "bob"], "target": ["bob", "cy"]})
        >>> nodes = pd.DataFrame({"id": ["ann", "bob", "cy"], "age": [31, 45, 27]})
        >>> dataset = nl.Files(edges, nodes).dataset
        >>> dataset.graph.num_edges, dataset.feature_names
        (2, ['age'])
    """

    path_settings = PATH_SETTINGS

    def read(self, columns: dict[str, str]) -> GraphTables:
        if ogb_files(self.path):
            return read_ogb(Path(str(self.path)), Reader.of(self, columns))
        return read_files(self, columns)

    def _origin(self, settings: dict[str, Any], columns: dict[str, str]) -> Origin | None:
        files = ogb_files(self.path) or files_to_read(self, columns)
        return None if files is None or self.text_model else Origin(settings, files)  # The model itself may change.


class HeteroFiles(TableOptions, GraphData):
    """Your own typed graph: ``nodes_TYPE``, ``features_TYPE``, ``edges_TYPE__RELATION__TYPE`` and ``splits`` files.

    Args:
        path: Their folder.
        target: The node type to work on. The default is the one with labels.
        metapaths: Such as ``paper-author-paper``. The default is the short symmetric paths of the schema.

    Example:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     _ = pathlib.Path(folder, "nodes_paper.csv").write_text("id\\np1\\np2\\n")
        ...     _ = pathlib.Path(folder, "nodes_author.csv").write_text("id\\nann\\n")
        ...     _ = pathlib.Path(folder, "edges_author__wrote__paper.csv").write_text("ann,p1\\nann,p2\\n")
        ...     graph = nl.HeteroFiles(folder, target="paper").dataset.graph
        >>> [path.name for path in graph.metapaths]
        ['paper-author-paper']
    """

    path: str
    target: str | None = None
    metapaths: str | list[str] | None = None

    path_settings = ("path",)

    def read(self, columns: dict[str, str]) -> GraphTables:
        folder = Path(self.path)
        if not folder.is_dir():
            raise InputError(f"There is no folder {folder}.")
        reader = replace(Reader.of(self, _shared_by_tables(columns)), relation_column="none", bipartite=False)
        reader.time_column = None if reader.rules.finds_times else "none"
        files = folder_files(folder, reader.rules.skipped_files)
        tables = {name[6:]: node_table(reader, str(path)) for name, path in files.items() if name.startswith("nodes_")}
        edges = {}
        for name in (name for name in files if name.startswith("edges_")):
            key = tuple(name[6:].split("__"))
            if len(key) != 3 or not {key[0], key[2]} <= set(tables):
                raise InputError(
                    f"{files[name].name} must be edges_TYPE__RELATION__TYPE, with types from: {listing(tables)}."
                )
            edges[key[0], key[1], key[2]] = read_edges(reader, str(files[name]), None)
        if not edges:
            raise InputError(f"{folder} holds no nodes_TYPE.csv and edges_TYPE__RELATION__TYPE.csv files.")
        for name in (name for names in (self.label, self.use, self.categorical) for name in _as_list(names)):
            if not any(table.find([name]) for table in tables.values()):
                raise InputError(f'No node table in {folder} has a column "{name}".')
        first, *others = (rows.linked for rows in edges.values())
        linked = first.append(others).unique()
        nodes = {kind: self._read_nodes(reader, table, linked) for kind, table in tables.items()}
        for kind, members in nodes.items():
            if f"features_{kind}" in files:
                members.matrix = read_matrix(str(files[f"features_{kind}"]), len(members.ids))
        relations = {}
        for (start, name, end), rows in edges.items():
            for column in (rows.ends[0].column, rows.ends[1].column):
                reader.refuse_ignored(rows.table.name, column, "an end of the edges")
            source = rows.require(0, nodes[start].ids, tables[start].name)
            target = rows.require(1, nodes[end].ids, tables[end].name)
            relations[start, name, end] = relation(
                reader,
                source,
                target,
                rows.weight,
                (len(nodes[start].ids), len(nodes[end].ids)),
                time=rows.time,
                columns=rows.columns,
            )
        graph = typed_tables(folder.name, nodes, relations, self.target, self.metapaths, reader.notes)
        if "splits" in files and graph.nodes.target is not None:
            graph.nodes.splits = read_splits(reader, str(files["splits"]), graph.nodes)
        reader.check_ignored(str(folder), [column for table in tables.values() for column in table.columns])
        return replace(graph, columns=_shared_by_tables(reader.columns))

    def _origin(self, settings: dict[str, Any], columns: dict[str, str]) -> Origin | None:
        folder = Path(self.path)
        return Origin(settings, with_parts(folder_files(folder))) if folder.is_dir() and not self.text_model else None

    def _read_nodes(self, reader: Reader, table: Table, linked: pd.Index) -> Nodes:
        """Each named column applies to the tables that have it."""
        lists: dict[str, Any] = {
            option: [name for name in _as_list(getattr(self, option)) if table.find([name])]
            for option in ("use", "categorical")
        }
        for option in ("label", "name_column"):
            name = getattr(self, option)
            lists[option] = name if name and (table.find([name]) or name == "none") else None
        own = replace(reader, **lists)
        return read_nodes(own, settle_nodes(own, table, linked))


class StoredFiles(Files):
    """``Files`` under the reading rules of an earlier release. The config of one of its runs is converted to this."""

    format: Literal[1, 2] = 2

    def read(self, columns: dict[str, str]) -> GraphTables:
        return _announced(super().read({"rules": str(self.format)} | columns), columns, "Files")

    def _origin(self, settings: dict[str, Any], columns: dict[str, str]) -> Origin | None:
        return super()._origin(settings, {"rules": str(self.format)} | columns)


class StoredHeteroFiles(HeteroFiles):
    """The same for ``HeteroFiles``."""

    format: Literal[1, 2] = 2

    def read(self, columns: dict[str, str]) -> GraphTables:
        return _announced(super().read({"rules": str(self.format)} | columns), columns, "HeteroFiles")


def _announced(tables: GraphTables, columns: dict[str, str], kind: str) -> GraphTables:
    """An old config may be the template of a new fit, which is then better off with today's rules."""
    if not columns:
        tables.notes.append(f"Read by the rules of the release that wrote the config (add --data {kind} for today's).")
    return tables


def _shared_by_tables(columns: dict[str, str]) -> dict[str, str]:
    """The part of the record of roles that holds for every table of a typed graph."""
    return {key: columns[key] for key in ("rules", "ignore", "missing") if key in columns}


def _as_list(names: str | list[str] | None) -> list[str]:
    return [name for entry in as_list(names) for name in entry.split(",")]
