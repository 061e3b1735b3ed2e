"""Small operations on plain tensors: runs, blocks, sums by index and the largest entries."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from lightning_utilities import apply_to_collection
from torch import Tensor

from nodelight.store.memory import room_on_disk

BLOCK_ENTRIES = 2**22
"""How many numbers a blocked computation holds at a time."""


def empty_table(shape: Sequence[int], dtype: torch.dtype, device: torch.device | str) -> Tensor:
    """``torch.empty``, for a table of the whole graph. One that the host has no room for is mapped from disk."""
    pages = torch.device(device).type == "cpu" and room_on_disk(math.prod(shape) * dtype.itemsize)
    return torch.frombuffer(pages, dtype=dtype).view(shape) if pages else torch.empty(shape, dtype=dtype, device=device)


def concatenated(parts: Sequence[Tensor]) -> Tensor:
    """Vectors end to end, in an ``empty_table`` unless they need gradients."""
    if parts[0].requires_grad:
        return torch.cat(list(parts))
    return torch.cat(list(parts), out=empty_table([sum(map(len, parts))], parts[0].dtype, parts[0].device))


def cumsum(values: Tensor, dim: int = 0) -> Tensor:
    """``torch.cumsum``, done on the CPU if it must be deterministic, as CUDA then refuses floats."""
    on_cpu = values.is_floating_point() and torch.are_deterministic_algorithms_enabled()
    return (values.cpu() if on_cpu else values).cumsum(dim).to(values.device)


def offsets(counts: Tensor) -> Tensor:
    """Where each run starts, and where the last one ends."""
    return torch.cat([counts.new_zeros(1), cumsum(counts)])


def runs(counts: Tensor) -> tuple[Tensor, Tensor]:
    """For runs of these lengths laid end to end: each element's run, and its place in that run."""
    owner = torch.repeat_interleave(counts)
    return owner, torch.arange(len(owner), device=counts.device) - offsets(counts)[owner]


def blocks(count: int, width: int) -> Iterator[slice]:
    """Slices of ``count`` rows, each few enough to hold densely at this width."""
    return slices(count, max(1, BLOCK_ENTRIES // max(1, width)))


def slices(count: int, step: int) -> Iterator[slice]:
    """Slices of ``count`` rows, ``step`` at a time. Of no rows there is one, which is empty."""
    return (slice(start, min(start + step, count)) for start in range(0, max(1, count), step))


def budgeted(costs: Tensor) -> Iterator[slice]:
    """Slices of rows whose costs add up to about one block."""
    block = (costs.cumsum(0) - costs) // BLOCK_ENTRIES
    bounds = offsets(block.unique_consecutive(return_counts=True)[1]).tolist()
    return (slice(start, stop) for start, stop in zip(bounds, bounds[1:] or [0]))


def sum_by(index: Tensor, values: Tensor, size: int) -> Tensor:
    """Add up the rows of ``values`` that share an index."""
    return values.new_zeros(size, *values.shape[1:]).index_add_(0, index, values)


def inverse(values: Tensor) -> Tensor:
    """1 / values, with 1 / 0 read as 0."""
    return torch.where(values != 0, 1 / values, 0)


def topk(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Each row's ``count`` largest entries (or all, if it has fewer) in falling order, and their columns.

    On a CPU, ``torch.topk`` costs some fifty times as much per entry as a maximum. So the columns are dealt into
    groups, and only the ``count`` groups with the highest maxima, which must hold the answer, are searched.
    """
    rows, width = scores.shape
    size = math.isqrt(width // count)
    if size < 2 or not scores.is_cpu:
        return scores.topk(min(count, width))
    groups = width // size
    best_groups = scores[:, : size * groups].unflatten(1, (size, groups)).amax(1).topk(count, sorted=False).indices
    grouped = best_groups[:, :, None] + torch.arange(0, size * groups, groups, device=scores.device)
    left_over = torch.arange(size * groups, width, device=scores.device).expand(rows, -1)
    columns = torch.cat([grouped.flatten(1), left_over], dim=1)
    values, places = scores.gather(1, columns).topk(count)
    return values, columns.gather(1, places)


def as_tensors(tree: Any) -> Any:
    """The same lists and dicts, with each NumPy array as a tensor. A checkpoint can hold only those."""
    return apply_to_collection(tree, np.ndarray, torch.from_numpy)


def as_arrays(tree: Any) -> Any:
    """The same lists and dicts, with each tensor as a NumPy array."""
    return apply_to_collection(tree, Tensor, lambda tensor: tensor.numpy(force=True))
