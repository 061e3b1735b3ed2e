"""The processes of one fit, and the collectives by which they talk.

Every collective goes through host memory and gloo, whatever the devices. DDP has its own group for the gradients.
"""

from __future__ import annotations

import os
import shutil
import tempfile
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, Self, TypeVar

import psutil
import torch.distributed as dist
from torch import Tensor

Item = TypeVar("Item")
TIMEOUT = timedelta(days=7)
"""One rank may prepare for hours while the rest wait. A rank that dies is noticed by its closed connection."""


@dataclass(frozen=True)
class Group:
    """This process among those that work together. The default is one that works alone.

    Args:
        leaders: For each rank, the lowest rank that sees the same ``folder``, and so is on the same machine.
        group: All the ranks.
        folder: Where the ranks of this machine make the files that they all map.
    """

    rank: int = 0
    leaders: tuple[int, ...] = (0,)
    group: Any = None
    folder: str | None = None

    @classmethod
    def join(cls, node: int) -> Self:
        """Meet the other ranks of torch's default group. ``node`` numbers this one's machine."""
        group, folder = dist.new_group(backend="gloo", timeout=TIMEOUT), _scratch_folder()
        everyone = cls(dist.get_rank(), tuple(range(dist.get_world_size())), group)
        # The tasks of one machine may each run in a container, so they look for each other's files.
        with tempfile.NamedTemporaryFile(dir=folder, prefix="nodelight-") as probe:
            places = everyone.gather((node, probe.name))
            seen = [rank for rank, (other, name) in enumerate(places) if other == node and Path(name).exists()]
            leaders = tuple(everyone.gather(seen[0] if os.name == "posix" else everyone.rank))
        return cls(everyone.rank, leaders, group, folder)

    @property
    def size(self) -> int:
        return len(self.leaders)

    @property
    def leader(self) -> int:
        return self.leaders[self.rank]

    def span(self, count: int, rank: int | None = None) -> slice:
        """Return a rank's even share of that many things, by default this rank's."""
        rank = self.rank if rank is None else rank
        return slice(count * rank // self.size, count * (rank + 1) // self.size)

    def gather(self, value: Item) -> list[Item]:
        """Return every rank's small value, in the order of the ranks."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value, self.group)
        return values

    def total(self, values: Tensor) -> Tensor:
        """Return the sum over the ranks. It is the same on each, to the last bit."""
        if self.size == 1:
            return values
        total = values.to("cpu", copy=True).contiguous()
        dist.all_reduce(total, group=self.group)
        return total.to(values.device)

    def barrier(self) -> None:
        if self.size > 1:
            dist.barrier(self.group)

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        """A copy of a method, or a method in another process, works alone."""
        return type(self), ()


def _scratch_folder() -> str:
    """Files in /dev/shm never wait for a disk, but a container's is tiny unless its user asked for more."""
    is_roomy = Path("/dev/shm").is_dir() and shutil.disk_usage("/dev/shm").total > psutil.virtual_memory().total / 4
    return "/dev/shm" if is_roomy else tempfile.gettempdir()
