"""networkx graphs, and the formats that networkx parses: GML, GraphML and GEXF."""

import io
import re
import warnings
from pathlib import Path
from xml.etree import ElementTree

import networkx
import numpy as np
import pandas as pd

from nodelight.io import limits
from nodelight.io.graph_tables import GraphTables
from nodelight.io.inference.records import from_records
from nodelight.io.paths import stem
from nodelight.io.reader import Reader

LAYOUT = ("graphics", "x", "y", "z", "r", "g", "b", "size", "color")
BARE_EXPONENT = re.compile(r'"[^"]*"|(?<=\s)([-+]?\d+)([eE][-+]?\d+)\b')
GRAPHML, GEXF = "http://graphml.graphdrawing.org/xmlns", "http://www.gexf.net/1.2draft"


def from_networkx(graph: networkx.Graph, name: str, reader: Reader) -> GraphTables:
    """Read a networkx graph. Nodes that are whole numbers keep their type."""
    tables = from_records(reader, name, list(graph.nodes(data=True)), list(graph.edges(data=True)), graph.is_directed())
    if len(tables.nodes.ids) == len(graph) and all(isinstance(node, int | np.integer) for node in graph):
        tables.nodes.ids = pd.Index(list(graph))
    return tables


def read_gml(path: Path, reader: Reader) -> GraphTables:
    """Read GML. A node's ``label`` is its id, or its name if two nodes share one; its ``value`` is its class."""
    text = limits.read_markup(path).decode(reader.codec)
    limits.check_brackets(path.name, text.encode(), "gml")
    if reader.rules.completes_markup:  # networkx reads 1e-05 as a 1, followed by an attribute called e.
        text = BARE_EXPONENT.sub(lambda match: f"{match[1]}.0{match[2]}" if match[1] else match[0], text)
    if not re.search(r"\smultigraph\s+\d", text):  # Published files often repeat an edge, which needs a multigraph.
        text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1", text, count=1)
    graph = networkx.parse_gml(text, label=None)
    _drop_hidden(graph, reader)
    names = networkx.get_node_attributes(graph, "label")
    are_ids = len(set(map(str, names.values()))) == len(graph)
    _move_labels(graph, to_name=not are_ids and reader.rules.reads_names)
    if are_ids:
        graph = networkx.relabel_nodes(graph, {node: str(name) for node, name in names.items()})
    for *_, attributes in graph.edges(data=True):
        if "value" in attributes and "weight" not in attributes and reader.weight_column != "value":
            attributes["weight"] = attributes.pop("value")
    if reader.label is None and networkx.get_node_attributes(graph, "value"):
        reader.label = "value"
    return from_networkx(graph, stem(path), reader)


def read_graphml(path: Path, reader: Reader) -> GraphTables:
    """Read GraphML, also as Gephi and Neo4j write it."""
    root = _parse_xml(path, "graphml", GRAPHML)
    if reader.rules.completes_markup:
        _flatten_graphml(root, path.name, reader.notes)
        _fill_graphml_defaults(root)
    declared = {key.get("id") for key in root.iter(f"{{{GRAPHML}}}key")}
    for data in list(root.iter(f"{{{GRAPHML}}}data")):
        if not len(data):
            data.text = (data.text or "").strip() or None
        if (key := data.get("key", "")) not in declared:  # Neo4j uses keys that it never declares.
            declared.add(key)
            ElementTree.SubElement(root, f"{{{GRAPHML}}}key", {"id": key, "attr.name": key, "attr.type": "string"})
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "No key type")
        graph = networkx.read_graphml(io.BytesIO(ElementTree.tostring(root)))
    _drop_hidden(graph, reader)
    if len(graph) and all({"x", "y"} <= set(attributes) for _, attributes in graph.nodes(data=True)):
        reader.notes.append(f"{path.name}: positions, sizes and colours are a drawing's, and are not features.")
        for _, attributes in graph.nodes(data=True):
            for key in LAYOUT:
                attributes.pop(key, None)
        labels = set(networkx.get_node_attributes(graph, "label").values())
        if len(labels) == len(graph) and reader.rules.reads_names and reader.label != "label":
            _move_labels(graph, to_name=True)
    return _from_file(graph, path, reader)


def read_gexf(path: Path, reader: Reader) -> GraphTables:
    """Read GEXF, of any version. A node's ``label`` is its name."""
    root = _parse_xml(path, "gexf", GEXF)
    root.set("version", "1.2")
    for node in root.iter(f"{{{GEXF}}}node"):
        node.set("label", node.get("label") or node.get("id", ""))
    # networkx would let a node's name overwrite a column that is also called label.
    for attribute in root.iter(f"{{{GEXF}}}attribute"):
        if attribute.get("title") == "label":
            attribute.set("title", "Label")
    if reader.rules.completes_markup:
        _fill_gexf_defaults(root)
    graph = networkx.read_gexf(io.BytesIO(ElementTree.tostring(root)))
    _drop_hidden(graph, reader)
    _move_labels(graph, to_name=True)
    return _from_file(graph, path, reader)


def _flatten_graphml(root: ElementTree.Element, name: str, notes: list[str]) -> None:
    """Move the nodes and edges of nested graphs into the outer one. A node that held a graph stays a node."""
    tops = root.findall(f"{{{GRAPHML}}}graph")
    if len(tops) > 1:
        notes.append(f"{name} holds {len(tops):,} graphs, of which the first is read.")
    for top in tops[:1]:
        members = [part for kind in ("node", "edge", "hyperedge") for part in top.iter(f"{{{GRAPHML}}}{kind}")]
        for part in members:
            part.attrib.pop("yfiles.foldertype", None)
            part[:] = [child for child in part if child.tag != top.tag]
        top[:] = [*top.findall(f"{{{GRAPHML}}}data"), *members]


def _fill_graphml_defaults(root: ElementTree.Element) -> None:
    """Give each node and edge the default of every key that it has no value for."""
    for key in root.findall(f"{{{GRAPHML}}}key"):
        text, name = (key.findtext(f"{{{GRAPHML}}}default") or "").strip(), key.get("id", "")
        key[:] = []
        for kind in ("node", "edge") if text and key.get("attr.name") else ():
            for part in root.iter(f"{{{GRAPHML}}}{kind}") if key.get("for", "all") in (kind, "all") else ():
                if all(data.get("key") != name for data in part):
                    ElementTree.SubElement(part, f"{{{GRAPHML}}}data", key=name).text = text


def _fill_gexf_defaults(root: ElementTree.Element) -> None:
    """Give each node and edge the default of every attribute that it has no value for."""
    for group in root.findall(f".//{{{GEXF}}}attributes"):
        defaults = {part.get("id", ""): (part.findtext(f"{{{GEXF}}}default") or "").strip() for part in group}
        for part in root.iter(f"{{{GEXF}}}{group.get('class')}") if any(defaults.values()) else ():
            if (values := part.find(f"{{{GEXF}}}attvalues")) is None:
                values = ElementTree.SubElement(part, f"{{{GEXF}}}attvalues")
            given = {value.get("for") for value in values}
            for name in (name for name, text in defaults.items() if text and name not in given):
                ElementTree.SubElement(values, f"{{{GEXF}}}attvalue", {"for": name, "value": defaults[name]})


def _from_file(graph: networkx.Graph, path: Path, reader: Reader) -> GraphTables:
    for *_, attributes in graph.edges(data=True):
        attributes.pop("id", None)
    return from_networkx(graph, stem(path), reader)


def _parse_xml(path: Path, tag: str, namespace: str) -> ElementTree.Element:
    """The file's tree, moved into the namespace that networkx expects. Writers differ in theirs, or give none."""
    content = limits.read_markup(path)
    limits.check_xml(path.name, content)
    root = ElementTree.fromstring(content)
    own, _, name = root.tag.rpartition("}")
    if name != tag:
        raise ValueError(f"it starts with <{name}>, not with <{tag}>")
    for element in root.iter():
        if element.tag.rpartition("}")[0] == own:
            element.tag = f"{{{namespace}}}{element.tag.rpartition('}')[2]}"
    return root


def _drop_hidden(graph: networkx.Graph, reader: Reader) -> None:
    """Remove the ignored attributes, before any of them is given a role under another name."""
    for *_, attributes in (*graph.nodes(data=True), *graph.edges(data=True)) if "ignore" in reader.columns else ():
        for key in list(filter(reader.is_hidden, attributes)):
            del attributes[key]


def _move_labels(graph: networkx.Graph, to_name: bool) -> None:
    """Remove each node's ``label``. It becomes the ``name``, if that is asked for and says more than the ids do."""
    labels = {node: attributes.pop("label", None) for node, attributes in graph.nodes(data=True)}
    labels = {node: label for node, label in labels.items() if label is not None}
    if to_name and any(str(node) != str(label) for node, label in labels.items()):
        for node, label in labels.items():
            graph.nodes[node].setdefault("name", label)
