"""NetKit-SRL's files: a schema with its node and edge files, label files, and the GDA pair of tables."""

import csv
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from nodelight.errors import InputError, listing
from nodelight.io import limits
from nodelight.io.graph_tables import TEST, TRAIN, GraphTables, Nodes
from nodelight.io.inference.edges import read_edges
from nodelight.io.inference.joining import read_tables
from nodelight.io.paths import existing, open_text, reading
from nodelight.io.reader import Reader
from nodelight.io.tables.ids import distinct_ids, locate
from nodelight.io.tables.table import Table
from nodelight.io.target import Target

NUMERIC_TYPES = ("continuous", "real", "discrete", "int")
MAX_GDA_PAIRS = 20_000_000


@dataclass
class Schema:
    """One node type, with its attributes' types (a list of tokens, if categorical), and its files."""

    node_type: str | None = None
    attributes: dict[str, str | list[str]] = field(default_factory=dict)
    node_file: Path | None = None
    edge_types: int = 0
    reversible: int = 0
    edge_files: list[Path] = field(default_factory=list)


def read_arff(path: Path, reader: Reader) -> GraphTables:
    """Read a schema of one node type, and the files that it names. The class is its last attribute by default."""
    schema = _read_schema(path, reader)
    keys = [name for name, kind in schema.attributes.items() if kind == "key"]
    if len(keys) != 1 or schema.node_file is None or not schema.edge_files:
        raise InputError(f"{path.name} needs one KEY attribute, a @nodedata file and at least one @edgedata file.")
    nodes = _read_rows(schema.node_file, list(schema.attributes), reader)
    categories = {name: tokens for name, tokens in schema.attributes.items() if isinstance(tokens, list)}
    for name, tokens in categories.items():
        if (undeclared := ~nodes.text(name).isin(["", *tokens])).any():
            place, value = nodes.first(undeclared, nodes.text(name))
            raise InputError(f'{place}: "{value}" is not one of the values declared for {name}: {listing(tokens)}.')
    ids = distinct_ids(nodes, keys[0])
    parts = [_read_rows(file, ["source", "target", "weight"], reader) for file in schema.edge_files]
    for part in parts:  # Each file is checked alone, so that an error names the right one.
        rows = read_edges(reader, part, ids)
        rows.require(0, ids, nodes.name), rows.require(1, ids, nodes.name)
    edges = replace(parts[0], frame=pd.concat([part.frame for part in parts]))
    ignored = [name for name, kind in schema.attributes.items() if kind == "ignore"]
    nodes = replace(nodes, frame=nodes.frame.drop(columns=ignored))
    last = nodes.columns[-1]
    categorical = [*categories, *(name for name, kind in schema.attributes.items() if kind == "categorical")]
    label = reader.label or (None if last == keys[0] or reader.is_hidden(last) else last)
    reader = replace(reader, id_column=keys[0], label=label, categorical=categorical)
    rows = replace(read_edges(reader, edges, ids), directed=False if schema.reversible == schema.edge_types else None)
    return read_tables(reader, path.stem, rows, nodes)


def read_gda(nodes_file: str, links_file: str, reader: Reader) -> GraphTables:
    """Read the GDA tables. The node table's header names the key, then categories.

    All nodes that share a link id are joined pairwise.
    """
    nodes, links = (_read_rows(Path(file), None, reader) for file in (nodes_file, links_file))
    if len(links.columns) != 2:
        raise InputError(f"{links.name} needs two columns: a link id and a node key.")
    link, key = links.columns
    locate(links, links.text(key), distinct_ids(nodes, nodes.columns[0]), nodes.name, "Add it, or remove the row.")
    sizes = links.frame.groupby(link)[key].transform("size")
    if (sizes == 1).any():
        place, value = links.first(sizes == 1, links.text(link))
        raise InputError(f'{place}: link "{value}" has only one node. Add its other end, or remove the row.')
    if sizes.sum() > MAX_GDA_PAIRS:
        raise InputError(f"{links.name} joins over {MAX_GDA_PAIRS:,} pairs. Make links a node type, with HeteroFiles.")
    ends = links.frame.set_axis(["link", "node"], axis=1)
    pairs = ends.merge(ends, on="link").set_axis(["link", "source", "target"], axis=1)
    edges = Table(links.name, pairs.loc[pairs.source < pairs.target, ["source", "target"]].assign(weight=1.0))
    last = nodes.columns[-1]
    label = reader.label or (None if last == nodes.columns[0] or reader.is_hidden(last) else last)
    reader = replace(reader, id_column=nodes.columns[0], label=label, categorical=nodes.columns[1:])
    return read_tables(reader, Path(nodes_file).stem, edges, nodes)


def read_labels(nodes: Nodes, known: str | None, truth: str | None, reader: Reader) -> None:
    """Apply ``key,label`` files. The known nodes train; every other labelled node tests."""
    has_classes = nodes.target is not None and isinstance(nodes.target.values, pd.Series)
    labels = np.array(nodes.target.values if nodes.target and has_classes else [""] * len(nodes.ids), object)
    for file in filter(None, (truth, known)):
        table = _read_rows(Path(file), ["key", "label"], reader)
        if (
            len(table)
            and table.frame.iat[0, 0] not in nodes.ids
            and table.frame.iat[0, 1].lower() in ("label", "class")
        ):
            table = table.keep(np.arange(len(table)) > 0)
        distinct_ids(table, "key")
        rows = locate(table, table.text("key"), nodes.ids.astype("str"), "the graph", "Remove the row.")
        given = (table.text("label") != "").to_numpy()
        labels[rows[given]] = table.text("label")[given]
        if file == known:
            nodes.splits = {"known": np.where(np.isin(np.arange(len(labels)), rows[given]), TRAIN, TEST)}
    nodes.target = Target(pd.Series(labels, dtype="str"))


def _lines(path: Path, reader: Reader) -> Iterator[tuple[int, str]]:
    path = existing(path)
    with reading(path, "NetKit's text", reader.encoding):
        limits.check_text(path, reader.codec)
        with open_text(path, reader.codec) as file:
            yield from ((number, line.strip()) for number, line in enumerate(file, 1) if line.strip()[:1] not in "%#")


def _read_rows(path: Path, names: list[str] | None, reader: Reader) -> Table:
    """Comma-separated rows of exactly these fields, or of those that the first line names. "?" is missing."""
    numbered, texts = itertools.tee(_lines(path, reader))
    rows = {}
    csv.field_size_limit(2**30)
    for (number, _), cells in zip(numbered, csv.reader((line for _, line in texts), skipinitialspace=True)):
        cells = ["" if cell.strip() == "?" else cell.strip() for cell in cells]
        if names is None:
            limits.check_table(path.name, 0, len(cells))
            names = cells
        elif len(cells) != len(names):
            raise InputError(
                f"{path.name}, line {number}: {len(cells)} fields, but {listing(names)} make {len(names)}."
            )
        else:
            rows[number] = cells
    return Table(path.name, pd.DataFrame(list(rows.values()), list(rows), names, dtype="str"), delimiter=",")


def _read_schema(path: Path, reader: Reader) -> Schema:
    schema = Schema()
    for number, line in _lines(path, reader):
        tag, rest = [*line.split(maxsplit=1), ""][:2]
        try:
            _apply_tag(schema, tag.lower(), rest, path.parent)
        except InputError as error:
            raise InputError(f'{path.name}, line {number}: "{line}": {error}') from None
    return schema


def _apply_tag(schema: Schema, tag: str, rest: str, folder: Path) -> None:
    if tag in ("@nodetype", "@relation") and rest:
        if schema.node_type is not None:
            raise InputError("only one node type is read from a schema. Use HeteroFiles for a typed graph.")
        schema.node_type = rest
    elif schema.node_type is None:
        raise InputError("a schema starts with @nodetype and a name.")
    elif tag == "@attribute" and (match := re.fullmatch(r"([^\s{]+)\s*(\{.*\}|\w+)", rest)):
        name, kind = match.groups()
        if not kind.startswith("{") and kind.lower() not in ("key", "categorical", "ignore", *NUMERIC_TYPES):
            raise InputError(
                "the type must be KEY, CONTINUOUS, REAL, DISCRETE, INT, CATEGORICAL, IGNORE or a list in braces."
            )
        schema.attributes[name] = [token.strip() for token in kind[1:-1].split(",")] if "{" in kind else kind.lower()
    elif tag in ("@nodedata", "@data") and rest:
        schema.node_file = folder / rest
    elif tag == "@edgetype":
        if rest.split()[1:] != [schema.node_type] * 2:
            raise InputError(f"expected @edgetype NAME {schema.node_type} {schema.node_type}.")
        schema.edge_types += 1
    elif tag == "@edgedata" and rest and schema.edge_types:
        schema.edge_files.append(folder / rest)
    elif tag == "@reversible" and schema.edge_types:
        schema.reversible += 1
    else:
        raise InputError(
            "expected @attribute NAME TYPE, @nodedata FILE, or @edgetype then @reversible and @edgedata FILE."
        )
