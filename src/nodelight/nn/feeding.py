"""Feeding a device with the batches of an inference pass."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import torch
from lightning.pytorch.utilities import move_data_to_device

from nodelight.linalg.threads import map_in_threads, thread_pool

Part = TypeVar("Part")
Batch = TypeVar("Batch")


def cut_ahead(
    cut: Callable[[Part], Batch], parts: Sequence[Part], source: torch.device, device: torch.device
) -> Iterator[Batch]:
    """Yield ``cut(part)`` for each part, on the device. If the ``source`` is the host, threads cut while it computes.

    A loader's processes could not do that, since what is cut from changes with every layer.
    """
    if source.type == device.type:
        yield from map(cut, parts)
        return
    with thread_pool(at_least=2):
        for batch in map_in_threads(cut, parts):
            yield move_data_to_device(batch, device)
