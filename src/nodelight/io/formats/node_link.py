"""Graphs as JSON: the node-link form of networkx and D3, and its relatives from Cytoscape, graphology and Neo4j."""

import json
from pathlib import Path
from typing import Any

from nodelight.io import limits
from nodelight.io.graph_tables import GraphTables
from nodelight.io.inference.records import Values, from_records
from nodelight.io.paths import stem
from nodelight.io.reader import Reader

ENDS = (("source", "target"), ("from", "to"), ("start", "end"))
NESTED = ("data", "attributes", "properties", "metadata")
DRAWING = ("x", "y", "vx", "vy", "fx", "fy", "index", "size", "color")


def read_json(path: Path, reader: Reader) -> GraphTables:
    """Read an object with a list of ``nodes`` and one of ``links`` or ``edges``, or Neo4j's line for each."""
    text = limits.read_markup(path).decode(reader.codec)
    limits.check_brackets(path.name, text.encode(), "json")
    document = _document(text)
    listed = document.get("links", document.get("edges"))
    if not isinstance(listed, list) or not isinstance(document.get("nodes"), list):
        raise ValueError('it needs a list of "nodes", and one of "links" or "edges"')
    records = [_unnested(node) for node in document["nodes"]]
    key = next((key for key in ("id", "key", "name") if all(key in values for values in records)), None)
    if key:
        reader.refuse_ignored(path.name, key, "the ids, which are in every output,")
    ids = [_id(values.pop(key)) if key else index for index, values in enumerate(records)]
    if all({"x", "y"} <= set(values) for values in records):
        records = [{name: value for name, value in values.items() if name not in DRAWING} for values in records]
    edges = [_edge(_unnested(edge), reader) for edge in listed]
    ends = [end for source, target, _ in edges for end in (source, target)]
    # Older D3 files name an end by its place in the list of nodes.
    if not set(map(str, ends)) <= set(map(str, ids)) and all(type(end) is int and 0 <= end < len(ids) for end in ends):
        edges = [(ids[source], ids[target], values) for source, target, values in edges]
    directed = document.get("directed")
    return from_records(
        reader, stem(path), list(zip(ids, records)), edges, directed if type(directed) is bool else None
    )


def _document(text: str) -> dict[str, Any]:
    if text.lstrip().replace(" ", "", 2).startswith('{"type":"node"'):
        lines = [json.loads(line) for line in text.splitlines() if line.strip()]
        types = [line.pop("type") for line in lines]
        nodes, edges = ([line for line, kind in zip(lines, types) if kind == own] for own in ("node", "relationship"))
        return {"nodes": nodes, "edges": edges}
    document = json.loads(text)
    if isinstance(document, list):  # It lists the edges alone.
        ends = (_edge_ends(_unnested(edge)) for edge in document)
        return {
            "nodes": [{"id": end} for end in dict.fromkeys(end for pair in ends for end in pair)],
            "edges": document,
        }
    if not isinstance(document, dict):
        return {}
    if "adjacency" in document:
        lists = zip(document["nodes"], document["adjacency"])
        return document | {
            "edges": [edge | {"source": node["id"], "target": edge["id"]} for node, own in lists for edge in own]
        }
    inner = document.get("elements", document.get("graph"))
    return document | inner if "nodes" not in document and isinstance(inner, dict) else document


def _unnested(record: Any) -> Values:
    if not isinstance(record, dict):
        return dict(zip(ENDS[0], record)) if isinstance(record, list) else {"id": record}
    inner: Values = next((record[key] for key in NESTED if isinstance(record.get(key), dict)), {})
    return inner | {key: value for key, value in record.items() if key not in ("selected", "labels")}


def _edge_ends(values: Values) -> tuple[Any, Any]:
    """Take the two ends out of an edge's values."""
    source, target = next((pair for pair in ENDS if set(pair) <= set(values)), ENDS[0])
    return _id(values.pop(source)), _id(values.pop(target))


def _edge(values: Values, reader: Reader) -> tuple[Any, Any, Values]:
    is_weight = "value" in values and "weight" not in values and reader.weight_column != "value"  # So D3 has it.
    if is_weight and not reader.is_hidden("value"):
        values["weight"] = values.pop("value")
    ends = _edge_ends(values)
    return *ends, {key: value for key, value in values.items() if key not in ("id", "key")}


def _id(value: Any) -> Any:
    """An end may be the whole node, and networkx writes a tuple as a list."""
    return value["id"] if isinstance(value, dict) else tuple(value) if isinstance(value, list) else value
