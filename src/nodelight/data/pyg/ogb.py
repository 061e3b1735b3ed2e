"""A folder as the Open Graph Benchmark lays it out. Only its raw files are read, so nothing is unpickled."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from pyarrow import csv
from torch import Tensor

from nodelight.data.pyg.conversion import SPLIT_NAMES, from_pyg, without_hidden
from nodelight.errors import InputError
from nodelight.io.graph_tables import PARTS, GraphTables, Typed
from nodelight.io.inference.joining import check_ignored
from nodelight.io.reader import Reader

SUFFIXES = (".csv.gz", ".csv")
MARKERS = ("num-node-list.csv*", "num-node-dict.csv*", "data.npz")
"""Each of the layouts has one of these files in ``raw``: the plain one, the typed one and the binary one."""


def ogb_files(path: object) -> dict[str, Path]:
    """Return the files of an OGB folder, by their place in it. Any other path has none."""
    if not isinstance(path, str) or not any(any(Path(path, "raw").glob(marker)) for marker in MARKERS):
        return {}
    files = (file for part in ("raw", "split") for file in sorted(Path(path, part).rglob("*")) if file.is_file())
    return {file.relative_to(path).as_posix(): file for file in files}


def read_ogb(folder: Path, reader: Reader) -> GraphTables:
    """Read the graph, its features and labels, and each split of its nodes. It is undirected unless the user says."""
    raw = folder / "raw"
    reader.directed = bool(reader.choice("directed"))
    reader.repeats = "once"  # Two papers that cite each other are one edge, as in the published scores.
    read = _binary if (raw / "data.npz").exists() else _plain
    data = without_hidden(_typed(raw) if _find(raw / "num-node-dict") else read(raw), reader)
    columns = sorted({key for store in data.node_stores for key in store if key.startswith("node_")})
    tables = from_pyg(data, folder.name, reader, columns=columns)
    tables.notes[:] = [note.replace(" (--data.repeats count)", "") for note in tables.notes]
    kind = tables.edges.target if isinstance(tables.edges, Typed) else ""
    for split in sorted((folder / "split").glob("*/")):
        if "batch" not in data and _find(split / kind / "train"):
            tables.nodes.splits[split.name] = _parts(split / kind, len(tables.nodes.ids))
        else:
            tables.notes.append(f'The split "{split.name}" is not one of nodes, so it is not used.')
    check_ignored(reader, tables)
    return tables


def _plain(raw: Path) -> Any:
    parts = {
        "edge_index": _edge_index(raw),
        "num_nodes_list": _required(raw / "num-node-list")[:, 0],
        "num_edges_list": _optional(raw / "num-edge-list"),
        "edge_feat": _optional(raw / "edge-feat"),
    }
    return _joined(parts | _node_files(raw) | {"node_label": _optional(raw / "node-label")})


def _binary(raw: Path) -> Any:
    parts: dict[str, Any] = {}
    for path in filter(Path.exists, (raw / "data.npz", raw / "node-label.npz")):
        try:
            with np.load(path) as archive:
                parts |= {name: torch.from_numpy(archive[name]) for name in archive}
        except (ValueError, OSError, TypeError) as error:
            raise InputError(f"{path} is not an archive of plain arrays ({error}).") from None
    if missing := {"edge_index", "num_nodes_list"} - set(parts):
        raise InputError(f"{raw / 'data.npz'} lacks {', '.join(sorted(missing))}.")
    return _joined(parts)


def _joined(parts: dict[str, Any]) -> Any:
    """Return the folder's graphs as one. Each numbers its own nodes from 0."""
    from torch_geometric.data import Data

    sizes, edges = parts["num_nodes_list"], parts["edge_index"]
    data = Data(parts.pop("node_feat", None), edges, parts.get("edge_feat"), parts.pop("node_label", None))
    data.update({name: values for name, values in parts.items() if name.startswith("node_")})
    data.num_nodes = int(sizes.sum())
    if len(sizes) > 1:
        counts = parts.get("num_edges_list")
        if counts is None or len(counts) != len(sizes) or counts.sum() != edges.shape[1]:
            raise InputError("raw/num-edge-list must give the number of rows of raw/edge that each graph has.")
        data.edge_index = edges + (sizes.cumsum(0) - sizes).repeat_interleave(counts.flatten())
        data.batch = torch.repeat_interleave(sizes)
    return data


def _typed(raw: Path) -> Any:
    from torch_geometric.data import HeteroData

    data = HeteroData()
    for kind, sizes in _table(raw / "num-node-dict", has_header=True).to_pydict().items():
        if len(sizes) != 1:
            raise InputError(f"{raw} holds {len(sizes):,} typed graphs, and only one can be read.")
        own = _node_files(raw / "node-feat" / kind)
        own |= {"x": own.pop("node_feat", None), "y": _optional(raw / "node-label" / kind / "node-label")}
        data[kind].update(own | {"num_nodes": sizes[0]})
    for key in zip(*_table(raw / "triplet-type-list").to_pydict().values()):
        folder = raw / "relations" / "___".join(key)
        data[key].update({"edge_index": _edge_index(folder), "edge_attr": _optional(folder / "edge-feat")})
    return data


def _edge_index(folder: Path) -> Tensor:
    if (edges := _required(folder / "edge")).is_floating_point() or edges.shape[1] != 2:
        raise InputError(f"{_find(folder / 'edge')} must have two whole numbers in every row.")
    return edges.T


def _node_files(folder: Path) -> dict[str, Tensor | None]:
    """Return the features, and further columns such as ``node_year``."""
    names = {path.name.partition(".")[0] for path in folder.glob("node_*.csv*")}
    return {"node_feat": _optional(folder / "node-feat")} | {name: _optional(folder / name) for name in sorted(names)}


def _parts(folder: Path, count: int) -> np.ndarray:
    parts = np.full(count, -1)
    for name, part in SPLIT_NAMES.items():
        if (listed := _optional(folder / name)) is not None:
            nodes = listed[:, 0].numpy()
            if nodes.dtype.kind != "i" or nodes.min() < 0 or nodes.max() >= count:
                raise InputError(f"{_find(folder / name)} must list nodes by their numbers, from 0 to {count - 1:,}.")
            parts[nodes] = PARTS.index(part)
    return parts


def _find(stem: Path) -> Path | None:
    return next(filter(Path.is_file, (stem.with_name(stem.name + suffix) for suffix in SUFFIXES)), None)


def _table(stem: Path, has_header: bool = False) -> pa.Table:
    if (path := _find(stem)) is None:
        raise InputError(f"There is no {stem}{SUFFIXES[0]}, which an OGB folder needs.")
    try:
        return csv.read_csv(path, csv.ReadOptions(autogenerate_column_names=not has_header))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read as CSV ({str(error)[:160]}).") from None


def _required(stem: Path) -> Tensor:
    """Return a file of numbers as a matrix: int64 if all are whole, and otherwise float32 with NaN for a blank."""
    table = _table(stem)
    kinds = table.schema.types
    if not all(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_null(kind) for kind in kinds):
        raise InputError(f"{_find(stem)} must hold only numbers, with commas between them and no header.")
    is_whole = all(pa.types.is_integer(column.type) and not column.null_count for column in table.columns)
    matrix = np.empty(table.shape, np.int64 if is_whole else np.float32)
    for index, column in enumerate(table.columns):
        matrix[:, index] = (column if is_whole else column.cast(pa.float32(), safe=False)).to_numpy()
    return torch.from_numpy(matrix)


def _optional(stem: Path) -> Tensor | None:
    return _required(stem) if _find(stem) else None
