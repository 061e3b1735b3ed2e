"""The results in a run folder: how they are written, and read back."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy.sparse

from nodelight.compat import FORMAT_VERSION, check_format
from nodelight.errors import InputError
from nodelight.io.directory import NodeDirectory
from nodelight.io.edge_table import EdgeTable
from nodelight.io.graph_tables import GraphTables
from nodelight.linalg.scipy_rows import budgeted, row_lengths
from nodelight.linalg.threads import map_in_threads, run_jobs
from nodelight.runs.features import RunFeatures
from nodelight.runs.folder import SUMMARY, RunFolder
from nodelight.writing import atomic_write

if TYPE_CHECKING:
    from nodelight.graph.attributed import Graph
    from nodelight.linalg.csr import Csr

ARRAY_FILES = ("predictions", "embeddings", "graph", "graph_edges", "graph_nodes", "features", "links")
"""The binary files, whose damage could pass unseen, so ``run.json`` holds their checksums."""


@dataclass(repr=False)
class Outputs:
    """What a run found.

    Args:
        predictions: One row a node, in input order.
        embeddings: float32, rows in that order, if the method embeds.
        metrics: Flat keys; scores are fractions.
        history: One row an epoch.
        adjacency: The graph's edges as a SciPy matrix, with any that were held out. ``adj`` is the same as a ``Csr``.
        info: The method, the graph, the versions, and what the run said.
        edges: The edges as rows, if they hold more than that does: a direction, times, columns or another unit.
        attributes: The user's own columns of the node table, other than the ignored ones.
        features: The encoded attributes and the held-out edges, which ``links`` reads.
        first_links: The rows of ``links.csv``, if the run lists links.
    """

    predictions: pd.DataFrame
    embeddings: np.ndarray | None
    metrics: dict[str, float]
    history: pd.DataFrame
    adjacency: scipy.sparse.csr_array
    info: dict[str, Any] = field(default_factory=dict)
    edges: EdgeTable | None = None
    attributes: pd.DataFrame | None = None
    features: RunFeatures = field(default_factory=RunFeatures)
    first_links: pd.DataFrame | None = None

    @property
    def adj(self) -> "Csr":
        """``adjacency`` as a matrix of tensors."""
        from nodelight.tasks.tensors import as_csr

        return as_csr(self.adjacency)

    @property
    def directory(self) -> NodeDirectory:
        """The nodes' ids, names and types, by which they can be looked up."""
        return NodeDirectory(self.predictions.filter(["id", "name", "type"]))

    @property
    def graph(self) -> "Graph":
        """The edges, with their direction and times, and the nodes' types. It has no features or labels."""
        import torch

        from nodelight.graph.attributed import Graph
        from nodelight.tasks.tensors import as_graph

        node_type = self.directory.node_type
        if self.edges is not None:
            return as_graph(self.edges, node_type)
        return Graph(self.adj, node_type=None if node_type is None else torch.from_numpy(node_type))


def tables_to_keep(source: GraphTables) -> dict[str, Any]:
    """Return the ``edges`` and ``attributes`` of a run on this graph."""
    edges, attributes = source.edges, source.nodes.attributes
    return {
        "edges": edges if isinstance(edges, EdgeTable) and not edges.is_plain else None,
        "attributes": None if attributes is None else attributes.table.to_frame(attributes.kept),
    }


def write_outputs(folder: RunFolder, outputs: Outputs) -> None:
    """Write the results. ``run.json`` comes last, so that it marks a finished run."""

    def write(name: str, save: Callable[[Path], object]) -> None:
        with atomic_write(folder.path / name) as part:
            save(part)

    tables = {
        "predictions": outputs.predictions,
        "graph_edges": outputs.edges and outputs.edges.to_frame(),
        "graph_nodes": outputs.attributes,
        "links": outputs.first_links,
    }
    savers: dict[str, Callable[[Path], object]] = {
        f"{name}.parquet": partial(table.to_parquet, index=False)
        for name, table in tables.items()
        if isinstance(table, pd.DataFrame)
    }
    savers["graph.npz"] = lambda path: scipy.sparse.save_npz(path, _upper_half(outputs.adjacency), compressed=False)
    if outputs.embeddings is not None:
        savers["embeddings.npy"] = partial(np.save, arr=outputs.embeddings)
    run_jobs(
        partial(folder.write_csv, "predictions.csv", outputs.predictions),
        partial(outputs.features.write, folder.path),
        *(partial(write, *each) for each in savers.items()),
    )
    if len(outputs.history.columns):
        folder.write_csv("history.csv", outputs.history)
    if outputs.metrics:
        folder.write_json("metrics.json", outputs.metrics)
    arrays = [path for path in sorted(folder.path.iterdir()) if path.suffix != ".csv" and path.stem in ARRAY_FILES]
    checksums = dict(zip([path.name for path in arrays], map_in_threads(_checksum, arrays), strict=True))
    folder.write_json(SUMMARY, {"format": FORMAT_VERSION} | outputs.info | {"checksums": checksums})


def is_finished(folder: Path) -> bool:
    """Return whether the folder holds a run that wrote all its results."""
    return (folder / SUMMARY).is_file()


def read_outputs(folder: Path) -> Outputs:
    """Return what ``write_outputs`` wrote, or name the file that is damaged."""
    if not is_finished(folder):
        raise InputError(f"{folder} is not a finished run. If it holds model.ckpt, resume it with fit --ckpt_path.")
    embeddings, metrics, history = (folder / name for name in ("embeddings.npy", "metrics.json", "history.csv"))
    edges, nodes, links = (folder / f"{name}.parquet" for name in ("graph_edges", "graph_nodes", "links"))
    try:
        info = json.loads((folder / SUMMARY).read_text("utf-8"))
        check_format(info.pop("format"), folder)
        for name, checksum in info.pop("checksums", {}).items():
            if _checksum(folder / name) != checksum:
                raise InputError(
                    f"{folder / name} is damaged: it is not the file that the run wrote. Use another copy."
                )
        upper = scipy.sparse.load_npz(folder / "graph.npz")
        return Outputs(
            pd.read_parquet(folder / "predictions.parquet"),
            np.load(embeddings) if embeddings.exists() else None,
            json.loads(metrics.read_text("utf-8")) if metrics.exists() else {},
            pd.read_csv(history) if history.exists() else pd.DataFrame(),
            scipy.sparse.csr_array(upper + upper.T, dtype=np.float32),
            info,
            EdgeTable.from_frame(pd.read_parquet(edges), upper.shape[0]) if edges.exists() else None,
            pd.read_parquet(nodes) if nodes.exists() else None,
            RunFeatures.read(folder),
            pd.read_parquet(links) if links.exists() else None,
        )
    except InputError:
        raise
    except (
        OSError,
        ValueError,
        KeyError,
        EOFError,
        TypeError,
        AttributeError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise InputError(f"The run in {folder} is damaged, and cannot be read: {error}.") from None


def _upper_half(adj: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
    """The entries above the diagonal, found without an array of every entry's row."""
    above, counts = np.empty(adj.nnz, bool), np.zeros(adj.shape[0] + 1, np.int64)
    for rows in budgeted(4 * row_lengths(adj)):
        starts = adj.indptr[rows.start : rows.stop + 1]
        row, entries = np.repeat(np.arange(len(starts) - 1), np.diff(starts)), slice(starts[0], starts[-1])
        above[entries] = adj.indices[entries] > row + rows.start
        counts[1:][rows] = np.bincount(row, above[entries], len(starts) - 1)
    return scipy.sparse.csr_array((adj.data[above], adj.indices[above], counts.cumsum()), adj.shape)


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
