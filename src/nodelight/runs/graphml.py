"""A finished run as GraphML that opens ready in Gephi: named, placed and coloured."""

import colorsys
import re
from pathlib import Path
from typing import Any

import networkx
import numpy as np
import pandas as pd
import torch

from nodelight.graph.features import unit_rows
from nodelight.graph.layout import layout
from nodelight.graph.smoothing import structural_features
from nodelight.io.edge_table import EdgeTable, pair_keys
from nodelight.linalg.randomness import gaussian, sample_rows
from nodelight.linalg.tensors import blocks
from nodelight.runs.ranking import centrality
from nodelight.runs.saved import Outputs
from nodelight.writing import atomic_write

NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
MAX_LAID_OUT = 10_000
GREY = (170, 170, 170)


def write_graphml(outputs: Outputs, path: Path) -> None:
    """Write the graph with the answers, each node's PageRank and bridging, and the user's own columns.

    Gephi shows ``label`` as a node's name, so the class is ``predicted_label``. A column of the user's whose name is
    taken gets the prefix ``own_``.
    """
    directory, adj = outputs.directory, outputs.adj
    keys = _xml_ids(directory.keys.tolist())
    nodes = outputs.predictions.drop(columns="id").rename(columns={"label": "predicted_label"})
    ranks = {measure: centrality(outputs, measure) for measure in ("pagerank", "bridging")}
    nodes = nodes.assign(label=directory.display, **ranks, **_drawing(outputs))
    upper = adj.where(adj.row < adj.col)
    edges = outputs.edges or EdgeTable(len(adj), upper.row.numpy(), upper.col.numpy(), upper.values.double().numpy())
    graph = networkx.DiGraph() if edges.directed else networkx.Graph()
    graph.add_nodes_from(zip(keys, _records(_with_user_columns(nodes, outputs.attributes))))
    source, target, columns = _merged(edges)
    graph.add_edges_from(zip((keys[node] for node in source), (keys[node] for node in target), _records(columns)))
    with atomic_write(path) as part:
        networkx.write_graphml_xml(graph, part)


def _escaped(text: str) -> str:
    return NOT_XML.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def _xml_ids(keys: list[str]) -> list[str]:
    """XML cannot hold some characters, so they are escaped. If that makes two ids alike, so are backslashes."""
    escaped = list(map(_escaped, keys))
    return escaped if len(set(escaped)) == len(keys) else [_escaped(key.replace("\\", "\\\\")) for key in keys]


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return each row's non-empty cells, by column."""
    names = _xml_ids(list(table.columns))
    return [
        {
            name: _escaped(cell) if isinstance(cell, str) else cell
            for name, cell in zip(names, row)
            if not pd.isna(cell) and cell != ""
        }
        for row in zip(*(cells.tolist() for _, cells in table.items()))
    ]


def _with_user_columns(ours: pd.DataFrame, theirs: pd.DataFrame | None) -> pd.DataFrame:
    """Our columns, then the user's. Those that hold numbers become numbers, so that Gephi can rank by them."""
    columns = dict(ours.items())
    for name, cells in () if theirs is None else theirs.reset_index(drop=True).items():
        texts = cells.astype("str").fillna("")
        if name in columns and texts.equals(columns[name].astype("str")):
            continue
        while name in columns or name.lower() in ("id", "label", "weight"):
            name = f"own_{name}"
        # A code with leading zeros, or with more digits than a float holds, stays text.
        is_number = texts.str.fullmatch(r"(?:-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][-+]?\d+)?)?").all()
        columns[name] = texts.where(texts != "").astype("float64") if is_number else texts
    return pd.DataFrame(columns)


def _merged(edges: EdgeTable) -> tuple[list[int], list[int], pd.DataFrame]:
    """One edge for each pair, with its total weight, its span in time, and the columns on which its rows agree."""
    keys = edges.source << 32 | edges.target if edges.directed else pair_keys(edges.source, edges.target)
    pairs, slot = np.unique(keys, return_inverse=True)
    ours = pd.DataFrame({"weight": np.bincount(slot, edges.weight, len(pairs)) * float(edges.unit)})
    if edges.time is not None:
        times = pd.Series(edges.time).groupby(slot)
        ours = ours.assign(first_time=times.min(), last_time=times.max())
    theirs = None
    if edges.columns is not None:
        groups = edges.columns.astype("str").reset_index(drop=True).groupby(slot)
        theirs = groups.first().where(groups.nunique() == 1)
    return (pairs >> 32).tolist(), (pairs & 0xFFFFFFFF).tolist(), _with_user_columns(ours, theirs)


def _drawing(outputs: Outputs) -> dict[str, np.ndarray]:
    """The attributes that Gephi reads as a node's position, colour and size."""
    degrees = outputs.adj.counts.double().numpy()
    x, y = _positions(outputs).T
    r, g, b = _colours(outputs.predictions).T
    return {
        "x": x,
        "y": y,
        "r": r,
        "g": g,
        "b": b,
        "size": (4 + 16 * np.sqrt(degrees / max(1, degrees.max()))).round(2),
    }


def _positions(outputs: Outputs) -> np.ndarray:
    """Lay out the nodes. On a large graph a sample is laid out, and the rest go beside their nearest."""
    points, cpu = structural_features(outputs.adj), torch.device("cpu")
    if outputs.embeddings is not None:
        points = torch.cat([points, unit_rows(torch.from_numpy(outputs.embeddings))], dim=1)
    chosen = sample_rows(len(points), MAX_LAID_OUT, 0, cpu)
    places = layout(points[chosen])
    places = (places - places.mean(0)) / places.std().clamp(min=1e-9)
    if len(chosen) < len(points):
        anchors = unit_rows(points[chosen]).T
        places = places[torch.cat([(points[rows] @ anchors).argmax(1) for rows in blocks(len(points), len(chosen))])]
    # The spread grows with the graph, and the jitter separates identical nodes.
    places = 30 * len(points) ** 0.5 * (places + 0.02 * gaussian(len(points), 2, 0, cpu))
    return places.double().numpy().round(2)


def _colours(table: pd.DataFrame) -> np.ndarray:
    """A hue for each cluster, class or kind of node, or a shade from blue to red for a number: ``[N, 3]``."""
    if "value" in table:
        rank = table["value"].rank(pct=True).fillna(0.5).to_numpy()[:, None]
        return ((1 - rank) * [49, 104, 190] + rank * [214, 69, 50]).astype(np.int64)
    column = next((name for name in ("cluster", "label", "type") if name in table), None)
    if column is None:
        return np.tile(GREY, (len(table), 1))
    codes, groups = pd.factorize(table[column], sort=True)
    # Steps of the golden ratio around the wheel keep any few hues far apart.
    hues = [colorsys.hls_to_rgb(0.6 + 0.618034 * index, 0.45 + 0.1 * (index % 3), 0.7) for index in range(len(groups))]
    palette = (255 * np.array(hues)).astype(np.int64)
    palette[np.asarray(groups.isin([-1, ""]))] = GREY
    return palette[codes]
