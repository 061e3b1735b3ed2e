"""Which labelled nodes train, validate and test a classifier.

Seeds are mixed first, or a graph generated from the same small seed would have its labels sorted by the split.
"""

import numpy as np
import torch
from torch import Tensor

from nodelight.io.graph_tables import PARTS
from nodelight.io.splits import split_known, stratified_ranks
from nodelight.linalg.randomness import mix_seed


def choose_split(
    y: Tensor, published: dict[str, np.ndarray], split: int | str | None, known_share: float | None, seed: int
) -> tuple[np.ndarray, str]:
    """Return each node's index into ``PARTS`` (-1 for none), and how that was chosen."""
    return split_known(is_labelled(y).numpy(), _strata(y), published, split, known_share, mix_seed(seed))


def carve_validation(train: Tensor, y: Tensor, seed: int) -> tuple[Tensor, Tensor]:
    """Set a fifth of each class's training nodes aside, for a method that must select by something."""
    ranks, sizes = stratified_ranks(_strata(y[train]), mix_seed(seed))
    held = torch.from_numpy((ranks < np.maximum(1, np.round(0.2 * sizes))) & (sizes > 1))
    return train[~held], train[held]


def members(parts: np.ndarray) -> dict[str, Tensor]:
    """Return the nodes of each part, ascending."""
    return {name: torch.from_numpy(np.flatnonzero(parts == index)) for index, name in enumerate(PARTS)}


def is_labelled(y: Tensor) -> Tensor:
    """Return which nodes have a class, a row of flags or a number, ``[N]``."""
    return ~y.isnan() if y.dim() == 1 and y.is_floating_point() else y.reshape(len(y), -1)[:, 0] >= 0


def only_of(y: Tensor, nodes: Tensor) -> Tensor:
    """Return the answers with all but those of these nodes marked as unknown."""
    shown = torch.full_like(y, torch.nan if y.dim() == 1 and y.is_floating_point() else -1)
    return shown.index_copy_(0, nodes, y[nodes])


def _strata(y: Tensor) -> np.ndarray:
    return y.numpy() if y.dim() == 1 and not y.is_floating_point() else np.zeros(len(y))
