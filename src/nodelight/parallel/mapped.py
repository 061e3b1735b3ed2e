"""Arrays that the ranks write together, and of which each machine keeps one copy."""

import io
import math
import os
import pickle
import tempfile
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from nodelight.errors import TrainingError
from nodelight.parallel.group import Group
from nodelight.store.memory import map_privately

MESSAGE_BYTES, MIN_MAPPED_BYTES = 2**26, 2**20


class MappedRows:
    """An array of which every rank writes some rows. All of them must make it at once.

    It lives in a file with no name, so nothing is left behind however the ranks end.
    """

    def __init__(self, ranks: Group, shape: Sequence[int], dtype: torch.dtype) -> None:
        self.ranks, self.shape, self.dtype = ranks, tuple(shape), dtype
        self.row_bytes = math.prod(shape[1:]) * dtype.itemsize
        with tempfile.NamedTemporaryFile(dir=ranks.folder, prefix="nodelight-") as own:
            name = ranks.gather(own.name)[ranks.leader]
            self.file = os.fdopen(os.dup(own.fileno()) if name == own.name else os.open(name, os.O_RDWR), "r+b", 0)
            ranks.barrier()

    def write(self, start: int, rows: Tensor) -> None:
        """Set the rows from ``start`` on."""
        rows = rows.detach().to("cpu", self.dtype).contiguous()
        # A contiguous tensor of one number, or of none, may have any stride.
        self._write(start * self.row_bytes, rows.as_strided((rows.numel(),), (1,)).view(torch.uint8))

    def finish(self, bounds: Sequence[int]) -> Tensor:
        """Return the whole array, of which rank r has written the rows from ``bounds[r]`` to ``bounds[r + 1]``.

        It is mapped copy-on-write, so a rank that changes it in place changes only its own.
        """
        with self.file:
            self.ranks.barrier()
            if len(set(self.ranks.leaders)) > 1:
                self._exchange(bounds)
            if not self.shape[0] * self.row_bytes:
                return torch.empty(self.shape, dtype=self.dtype, device="cpu")
            pages = map_privately(self.file)
        return torch.frombuffer(pages, dtype=self.dtype).view(self.shape)

    def _exchange(self, bounds: Sequence[int]) -> None:
        """Pass each machine's rows round a ring of one rank from every machine.

        A broadcast would need a group of only those ranks, and under NCCL making one can block the rest.
        """
        ranks, ring = self.ranks, sorted(set(self.ranks.leaders))
        before, after = (ring[(ring.index(ranks.leader) + step) % len(ring)] for step in (-1, 1))
        for rank, sender in enumerate(ranks.leaders if ranks.rank == ranks.leader else ()):
            first, last = bounds[rank] * self.row_bytes, bounds[rank + 1] * self.row_bytes
            for start in range(first, last, MESSAGE_BYTES):
                message = torch.empty(min(MESSAGE_BYTES, last - start), dtype=torch.uint8, device="cpu")
                if sender == ranks.rank:
                    self.file.seek(start)
                    self.file.readinto(message.numpy().data)
                else:
                    dist.recv(message, before, ranks.group)
                    self._write(start, message)
                if after != sender:
                    dist.send(message, after, ranks.group)
        ranks.barrier()

    def _write(self, offset: int, data: Tensor) -> None:
        try:
            self.file.seek(offset)
            left = data.numpy().data
            while left:  # One write takes at most 2 GiB.
                left = left[self.file.write(left) :]
        except OSError as error:
            raise TrainingError(
                f"The ranks of this machine share their work through {self.ranks.folder}, which cannot take it: "
                f"{error.strerror}. Give it more room, or use one device."
            ) from None


def broadcast(value: Any, sender: int, ranks: Group) -> Any:
    """Send any value from one rank to all. Its large arrays stay out of the message, and are mapped."""
    packer = _Packer()
    packer.dump(value)
    outline = [(t.shape, t.dtype) if t.nbytes >= MIN_MAPPED_BYTES else t.to("cpu", copy=True) for t in packer.tensors]
    message, outline = ranks.gather((packer.message.getvalue(), outline))[sender]
    tensors = []
    for index, item in enumerate(outline):
        if not isinstance(item, Tensor):
            mapped = MappedRows(ranks, *item)
            if ranks.rank == sender:
                mapped.write(0, packer.tensors[index])
            item = mapped.finish([mapped.shape[0] * (rank > sender) for rank in range(ranks.size + 1)])
        tensors.append(item)
    return _Unpacker(message, tensors).load()


class _Packer(pickle.Pickler):
    """Sets tensors and large NumPy arrays aside, and writes only their places and their kinds of device."""

    def __init__(self) -> None:
        self.message = io.BytesIO()
        super().__init__(self.message)
        self.tensors: list[Tensor] = []
        self.places: dict[int, tuple[int, Any]] = {}

    def persistent_id(self, item: Any) -> tuple[int, str | None] | None:
        is_array = type(item) is np.ndarray and item.dtype.kind in "biuf" and item.nbytes >= MIN_MAPPED_BYTES
        if not is_array and not (type(item) is Tensor and item.layout == torch.strided):
            return None
        if id(item) not in self.places:
            self.places[id(item)] = len(self.tensors), item  # Holding the item keeps its id from being used again.
            self.tensors.append(torch.from_numpy(np.require(item, requirements=["C", "W"])) if is_array else item)
        return self.places[id(item)][0], None if is_array else item.device.type


class _Unpacker(pickle.Unpickler):
    def __init__(self, message: bytes, tensors: list[Tensor]) -> None:
        super().__init__(io.BytesIO(message))
        self.tensors = tensors

    def persistent_load(self, key: tuple[int, str | None]) -> Any:
        place, device = key
        return self.tensors[place].numpy() if device is None else self.tensors[place].to(device)
