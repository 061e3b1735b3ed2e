"""Whether a fit will fit in memory, and what the user can change if it will not."""

from __future__ import annotations

from typing import Any, Protocol

import torch

from nodelight.errors import InputError
from nodelight.graph.attributed import Graph
from nodelight.graph.kinds import NodeKind
from nodelight.linalg.csr import Csr
from nodelight.store.free_memory import FreeMemory, free_on_host

WORKSPACE_BYTES = 2**26
"""What blocked computations hold at a time, whatever the method and the graph."""
SIZE_SETTINGS = ("num_clusters", "width", "hidden_channels", "heads", "depth", "landmarks", "rank", "regions")
"""The settings that take less memory when they are lower."""

GRAPH_COPIES, NODE_BYTES = 8, 4_096
"""A batched fit that keeps its graph on the device is taken to need that many copies of it, and so much for a node."""


class Sized(Protocol):
    """The part of ``nl.Method`` that decides its memory."""

    @property
    def settings(self) -> dict[str, Any]: ...

    @property
    def device(self) -> torch.device: ...

    @property
    def data_device(self) -> torch.device: ...

    @property
    def batch_size(self) -> int | None: ...

    @property
    def has_gradients(self) -> bool: ...

    def step_bytes(self, nodes: int, edges: int) -> float: ...


def check_memory(method: Sized, graph: Graph) -> None:
    """Refuse at once a whole-graph fit that would later be killed for lack of memory."""
    needed, free = estimate(method, graph.num_nodes, graph.num_edges), free_memory(method.data_device)
    if needed > free.size:
        raise InputError(
            f"{type(method).__name__} needs about {needed / 2**30:,.1f} GiB for this graph, "
            f"but {max(0, free.size) / 2**30:,.1f} GiB are free {free.where}. {advice(method)}"
        )


def estimate(method: Sized, num_nodes: int, num_edges: int) -> float:
    """Return the peak bytes that fitting a built method adds, on a graph of that many nodes and undirected edges."""
    return WORKSPACE_BYTES + method.step_bytes(num_nodes, 2 * num_edges + num_nodes)


def fits_on(device: torch.device, graph: Graph) -> bool:
    """Whether a batched fit can keep this graph on the device, with its inputs and its passes over all the nodes."""
    others = sum(feature_bytes(kind) for kind in graph.other_kinds.values()) + 40 * sum(map(len, graph.named_relations))
    size = 20 * len(graph.adj.col) + feature_bytes(graph) + others
    return GRAPH_COPIES * size + NODE_BYTES * graph.num_nodes <= free_memory(device).size


def feature_bytes(graph: Graph | NodeKind | None) -> int:
    """The size of one copy of a graph's features. A sparse entry also has a row and a column."""
    if graph is None or graph.x is None:
        return 0
    return 20 * len(graph.x.col) if isinstance(graph.x, Csr) else 4 * graph.x.numel()


def advice(method: Sized) -> str:
    """One sentence on how to make this method take less memory. It names only settings that the method has."""
    settings, ways = method.settings, []
    on_gpu = (method.device if method.batch_size else method.data_device).type == "cuda"
    if method.batch_size:
        ways.append("lower --data.batch_size")
        if method.data_device.type == "cuda":
            ways.append("keep the graph on the host (--data.keep_on_device false)")
    elif method.has_gradients and (on_gpu or getattr(method, "nodes_per_step", None) is None):
        # Batches can also keep the graph off a GPU.
        ways.append("train in batches (--data.batch_size 4096)")
    if settings.get("form") == "exact":
        ways.append("set --model.form approximate")
    if lowered := [f"--model.{name}" for name in SIZE_SETTINGS if settings.get(name)]:
        ways.append(f"lower {' or '.join(lowered)}")
    if on_gpu:
        ways.append("use the host's memory (--trainer.accelerator cpu)")
    return f"Give it more memory, or {', or '.join(ways or ['a smaller graph'])}."


def free_memory(device: torch.device) -> FreeMemory:
    """The room left on a device."""
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return FreeMemory(torch.cuda.mem_get_info(device)[0] + cached, f"on {device}")
    return free_on_host()
