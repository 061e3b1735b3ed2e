"""A finished run as GraphML that opens ready in Gephi: named, placed and coloured."""

import colorsys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import diags_array

from nodelight.graph.forces import force_layout
from nodelight.io.edge_table import EdgeTable, pair_keys
from nodelight.linalg.scipy_rows import row_lengths
from nodelight.linalg.threads import run_jobs
from nodelight.runs.links import edge_rows
from nodelight.runs.ranking import centrality
from nodelight.runs.saved import Outputs
from nodelight.runs.xml_rows import write_tables
from nodelight.writing import atomic_write

START_WIDTH, START_HOPS = 8, 8
GREY = (170, 170, 170)


def write_graphml(outputs: Outputs, path: Path) -> None:
    """Write the graph with the answers, each node's PageRank and bridging, and the user's own columns.

    Gephi shows ``label`` as a node's name, so the class is ``predicted_label``. A column of the user's whose name is
    taken gets the prefix ``own_``.
    """
    directory, edges = outputs.directory, edge_rows(outputs)
    drawing, ranks, (ends, columns) = run_jobs(
        lambda: _drawing(outputs),
        lambda: {measure: centrality(outputs, measure) for measure in ("pagerank", "bridging")},
        lambda: _merged(edges),
    )
    nodes = outputs.predictions.drop(columns="id").rename(columns={"label": "predicted_label"})
    nodes = _with_user_columns(nodes.assign(label=directory.display, **ranks, **drawing), outputs.attributes)
    with atomic_write(path) as part, part.open("wb") as file:
        write_tables(file, directory.keys, nodes, ends, columns, edges.directed)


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


def _merged(edges: EdgeTable) -> tuple[tuple[np.ndarray, np.ndarray], pd.DataFrame]:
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
    return (pairs >> 32, pairs & 0xFFFFFFFF), _with_user_columns(ours, theirs)


def _drawing(outputs: Outputs) -> dict[str, np.ndarray]:
    """The attributes that Gephi reads as a node's position, colour and size."""
    degrees = row_lengths(outputs.adjacency)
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
    """Lay the nodes out along their edges, starting from their embedding. Each group is drawn together."""
    adj, draws = outputs.adjacency, np.random.default_rng(0)
    step = (diags_array(1 / adj.sum(axis=1).clip(1e-30)) @ adj).tocsr()
    if (points := outputs.embeddings) is None:
        points = draws.standard_normal((adj.shape[0], START_WIDTH), np.float32)
        for _ in range(START_HOPS):
            points = (points + step @ points) / 2
    answer = outputs.predictions.filter(["cluster", "label"])
    places = force_layout(step, points, pd.factorize(answer.iloc[:, 0])[0] if answer.shape[1] else None).astype(float)
    # The spread grows with the graph, and the jitter separates identical nodes.
    places = places / max(1e-9, places.std()) + 0.02 * draws.standard_normal(places.shape)
    return (30 * len(places) ** 0.5 * places).round(2)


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
