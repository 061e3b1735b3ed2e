"""How much more memory this process can have."""

import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import psutil

OWN_CGROUPS, CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


class FreeMemory(NamedTuple):
    """How many more bytes can be had, and a phrase that says what sets that limit."""

    size: int
    where: str


def free_on_host() -> FreeMemory:
    """Return the least that the machine, a container and ``ulimit`` leave."""
    limits = [FreeMemory(psutil.virtual_memory().available, "on this machine")]
    if sys.platform == "linux":
        limits += [*_under_ulimits(), *_under_cgroups()]
    return min(limits)


def limits_private_memory() -> bool:
    """Return whether ``ulimit -d`` is set. It counts all of a private mapping, however little of it is used."""
    return sys.platform == "linux" and psutil.Process().rlimit(psutil.RLIMIT_DATA)[0] != psutil.RLIM_INFINITY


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
