"""Seeded draws for preprocessing."""

import torch
from torch import Tensor


def generator(seed: int) -> torch.Generator:
    """Preprocessing draws on the CPU, so that one seed means the same on every device."""
    return torch.Generator().manual_seed(seed)


def gaussian(rows: int, columns: int, seed: int, device: torch.device) -> Tensor:
    return torch.randn(rows, columns, generator=generator(seed), device="cpu").to(device)


def sample_rows(count: int, most: int, seed: int, device: torch.device) -> Tensor:
    """Up to ``most`` distinct indices below ``count``, ascending."""
    return torch.randperm(count, generator=generator(seed), device="cpu")[:most].sort().values.to(device)
