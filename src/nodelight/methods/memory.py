"""Whether a fit will fit in memory, and what the user can change if it will not."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, Protocol

import psutil
import torch

from nodelight.errors import InputError
from nodelight.graph.attributed import Graph
from nodelight.linalg.csr import Csr

WORKSPACE_BYTES = 2**26
"""What blocked computations hold at a time, whatever the method and the graph."""
SIZE_SETTINGS = ("num_clusters", "width", "hidden_channels", "heads", "depth", "landmarks", "rank", "regions")
"""The settings that take less memory when they are lower."""

OWN_CGROUPS, CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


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


class FreeMemory(NamedTuple):
    """How many more bytes can be had, and a phrase that says what sets that limit."""

    size: int
    where: str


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


def feature_bytes(graph: Graph | None) -> int:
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
    elif method.has_gradients and (on_gpu or getattr(method, "nodes_per_step", None) is None):
        # Batches also keep the graph off a GPU.
        ways.append("train in batches (--data.batch_size 4096)")
    if settings.get("form") == "exact":
        ways.append("set --model.form approximate")
    if lowered := [f"--model.{name}" for name in SIZE_SETTINGS if settings.get(name)]:
        ways.append(f"lower {' or '.join(lowered)}")
    if on_gpu:
        ways.append("use the host's memory (--trainer.accelerator cpu)")
    return f"Give it more memory, or {', or '.join(ways or ['a smaller graph'])}."


def free_memory(device: torch.device) -> FreeMemory:
    """The room left on a device. On the host, that is the least that the machine, a container and ``ulimit`` leave."""
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return FreeMemory(torch.cuda.mem_get_info(device)[0] + cached, f"on {device}")
    limits = [FreeMemory(psutil.virtual_memory().available, "on this machine")]
    if sys.platform == "linux":
        limits += [*_under_ulimits(), *_under_cgroups()]
    return min(limits)


def _under_ulimits() -> Iterator[FreeMemory]:
    process = psutil.Process()
    used = process.memory_info()
    for flag, resource, size in (("-v", psutil.RLIMIT_AS, used.vms), ("-d", psutil.RLIMIT_DATA, used.data)):
        if (cap := process.rlimit(resource)[0]) != psutil.RLIM_INFINITY:
            yield FreeMemory(cap - size, f"under ulimit {flag}")


def _under_cgroups() -> Iterator[FreeMemory]:
    """Containers and SLURM cap a control group, which may be this process's own or any above it."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers:  # cgroup v2
            root, names = CGROUP_ROOT, ("memory.max", "memory.current", "")
        elif "memory" in controllers.split(","):  # cgroup v1
            root, names = CGROUP_ROOT / controllers, ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_")
        else:
            continue
        # A container may be told its path on the host, yet see its own group at the root.
        own = PurePosixPath(path.lstrip("/"))
        for group in (own, *own.parents):
            if (size := _cgroup_room(root / group, *names)) is not None:
                yield FreeMemory(size, "under the memory limit of this container or job")


def _cgroup_room(group: Path, cap_file: str, usage_file: str, prefix: str) -> int | None:
    """The bytes left in a control group, or None if it has no cap that we can read."""
    try:
        cap, used = (int((group / name).read_text()) for name in (cap_file, usage_file))
    except (OSError, ValueError):  # no cap is written as "max"
        return None
    # Usage counts cached files, which the kernel drops before it kills anything.
    stat = group / "memory.stat"
    counts = dict(line.split() for line in stat.read_text().splitlines()) if stat.exists() else {}
    return cap - used + sum(int(counts.get(f"{prefix}{kind}_file", 0)) for kind in ("active", "inactive"))
