"""Graphs with several node types: their relations, and the meta-paths between the nodes of the target type."""

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import torch

from nodelight.errors import InputError, listing, unknown
from nodelight.graph import kinds
from nodelight.graph.attributed import Graph
from nodelight.graph.metapaths import MetaPath, union
from nodelight.io.graph_tables import GraphTables, Nodes, Relation, Typed
from nodelight.io.reader import Reader
from nodelight.io.relations import RelationRows
from nodelight.io.tables.weights import scaled_weights
from nodelight.linalg.csr import Csr
from nodelight.tasks.holdout import HeldOut, hold_out
from nodelight.tasks.tensors import as_csr

NEIGHBOURS_PER_PATH = 20


def typed_tables(
    name: str,
    nodes: dict[str, Nodes],
    relations: dict[Relation, RelationRows],
    target: str | None,
    metapaths: str | list[str] | None,
    notes: list[str],
) -> GraphTables:
    """Settle the target type and the meta-paths, and return the typed graph."""
    target = _target(nodes, target)
    derived = derive_paths(relations, target)
    if metapaths:
        texts = metapaths.split(",") if isinstance(metapaths, str) else metapaths
        paths = [_parse(text.strip(), nodes, relations, target, derived) for text in texts]
    elif not (paths := derived):
        raise InputError(f'No relation touches the target type "{target}".')
    counts = ", ".join(f"{kind} {len(members.ids):,}" for kind, members in nodes.items())
    notes.append(f"Node types: {counts}. The target is {target}.")
    notes += [f"Relation {' '.join(key)}: {edges.adjacency.nnz:,} edges." for key, edges in relations.items()]
    notes.append(f"Meta-paths{'' if metapaths else ', from the schema'}: {', '.join(map('-'.join, paths))}.")
    return GraphTables(name, nodes[target], Typed(nodes, relations, target, paths), notes)


def relation(
    reader: Reader,
    source: np.ndarray,
    target: np.ndarray,
    weight: np.ndarray | None,
    shape: tuple[int, int],
    **more: Any,
) -> RelationRows:
    """Return the edges from one type to another, less those of weight 0. ``more`` are their times and features."""
    weight = None if weight is None else scaled_weights(reader, weight)[0].astype(np.float32)
    rows = RelationRows(shape, source, target, weight, **more)
    return rows if rows.weight is None else rows.keep(rows.weight > 0)


def as_relation(key: Relation, rows: RelationRows) -> kinds.Relation:
    """Return the rows as tensors, with no features yet."""
    parts = zip((rows.source, rows.target, rows.weight, rows.time), (np.int64, np.int64, np.float32, np.float64))
    tensors = (None if part is None else torch.from_numpy(np.require(part, dtype, ["C", "W"])) for part, dtype in parts)
    return kinds.Relation(key, rows.shape, *tensors)  # type: ignore[arg-type]


def typed_graph(typed: Typed) -> Graph:
    """Return every kind and relation, and the target type's neighbours along the meta-paths. It has no features yet."""
    paths = follow_paths(typed)
    return Graph(
        union(paths, NEIGHBOURS_PER_PATH),
        metapaths=paths,
        kind=typed.target,
        other_kinds={name: kinds.NodeKind(len(own.ids)) for name, own in typed.nodes.items() if name != typed.target},
        named_relations=[as_relation(key, rows) for key, rows in typed.relations.items()],
    )


def derive_paths(relations: Iterable[Relation], target: str) -> list[list[str]]:
    """Return the shortest symmetric path through each type within two steps of the target."""
    near = _adjacent(relations, target)
    paths = [[target, target] if kind == target else [target, kind, target] for kind in near]
    for kind in near:
        paths += [
            [target, kind, far, kind, target] for far in _adjacent(relations, kind) if far not in (*near, target, kind)
        ]
    return paths


def follow_paths(typed: Typed) -> list[MetaPath]:
    """Return each meta-path as its chain of relations, which is never multiplied out."""
    return [
        MetaPath("-".join(path), [_step(typed.relations, *pair) for pair in zip(path, path[1:])], path == path[::-1])
        for path in typed.paths
    ]


def hold_out_typed(typed: Typed, share: float, seed: int) -> tuple[Typed, HeldOut]:
    """Hide edges of the first meta-path's first step, in every relation and direction that holds them."""
    start, end = typed.paths[0][:2]
    kept, held_out = hold_out(_step(typed.relations, start, end), share, seed, symmetric=start == end)
    relations, width = dict(typed.relations), kept.shape[1]
    shown = (kept.row * width + kept.col).numpy()
    for key, rows in typed.relations.items():
        if {key[0], key[2]} == {start, end}:
            first, second = (rows.source, rows.target) if key[0] == start else (rows.target, rows.source)
            relations[key] = rows.keep(np.isin(first.astype(np.int64) * width + second, shown))
    return replace(typed, relations=relations), held_out


def _step(relations: dict[Relation, RelationRows], start: str, end: str) -> Csr:
    """All edges between two types, whichever way they were listed. A pair listed twice counts once."""
    parts = [as_csr(edges.adjacency) for (first, _, last), edges in relations.items() if (first, last) == (start, end)]
    parts += [
        as_csr(edges.adjacency).T for (first, _, last), edges in relations.items() if (last, first) == (start, end)
    ]
    step = reduce(lambda left, right: left.merged(right, "amax"), parts)
    return step.without_diagonal() if start == end else step


def _adjacent(relations: Iterable[Relation], kind: str) -> list[str]:
    return sorted({last if first == kind else first for first, _, last in relations if kind in (first, last)})


def _target(nodes: dict[str, Nodes], target: str | None) -> str:
    if target is None:
        labelled = [kind for kind, members in nodes.items() if members.target is not None]
        if len(labelled) != 1:
            raise InputError(f"Say which node type to work on, with --data.target: {listing(nodes)}.")
        return labelled[0]
    if target not in nodes:
        raise unknown("node type", target, nodes)
    return target


def _parse(
    text: str, nodes: dict[str, Nodes], relations: dict[Relation, RelationRows], target: str, derived: list[list[str]]
) -> list[str]:
    path = text.split("-")
    valid = f"Valid paths include: {listing(map('-'.join, derived))}."
    for kind in path:
        if kind not in nodes:
            raise InputError(f"Meta-path {text}: {unknown('node type', kind, nodes)} {valid}")
    if len(path) < 2 or not path[0] == path[-1] == target:
        raise InputError(f"Meta-path {text} must begin and end at the target type, {target}. {valid}")
    for start, end in zip(path, path[1:]):
        if end not in _adjacent(relations, start):
            raise InputError(f"Meta-path {text}: no relation joins {start} and {end}. {valid}")
    return path
