"""The loaders: a whole graph as one batch, or its nodes a share at a time."""

import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.utilities import move_data_to_device
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, DistributedSampler

from nodelight.data.workers import MORE_SHARED_MEMORY, default_workers, hand_over, start_worker, workers_with_room
from nodelight.graph.attributed import Graph
from nodelight.linalg.randomness import generator, mix_seed, seeded
from nodelight.messages import say


@dataclass(eq=False)
class Batch:
    """What a step works on. It must not be a tuple, because on CUDA, DDP moves every tensor in a tuple to the device.

    Args:
        nodes: Those to learn from, ascending. None stands for all of them.
        cut: What the method cut for them.
        draws: The state in which cutting left the CPU's generator. The step draws on from there.
    """

    graph: Graph
    nodes: Tensor | None = None
    cut: Any = None
    draws: Tensor | None = None

    def to(self, device: torch.device, non_blocking: bool = False) -> Self:
        """Move only what was cut. The graph was moved once, when it was prepared, and the nodes index it there."""
        return self if self.cut is None else replace(self, cut=move_data_to_device(self.cut, device))


class LoaderPlan(NamedTuple):
    """What a datamodule's loaders give out.

    Args:
        nodes_per_step: None for all of them.
        cut: Makes what a step needs from its nodes.
        is_on_host: Says, once the graph is prepared, whether it is kept in host memory for batches to be cut from.
    """

    graph: Graph
    nodes_per_step: int | None
    validates: bool
    cut: Callable[[Tensor], Any] = lambda nodes: None
    is_on_host: Callable[[], bool] = lambda: False


@dataclass
class WholeGraph:
    """One batch, the same on every rank. A DataLoader would get a distributed sampler, which starves all but rank 0."""

    graph: Graph

    def __len__(self) -> int:
        return 1

    def __iter__(self) -> Iterator[Batch]:
        yield Batch(self.graph)


class Step(NamedTuple):
    """The nodes of a batch, and the seed of whatever is sampled for them."""

    nodes: Tensor
    seed: int


class NodeSampler(DistributedSampler[Step]):
    """Shuffled batches of near-equal size, dealt among the ranks. They depend on the seed and the epoch alone.

    Args:
        groups: The graph that each of ``nodes`` is in. If given, batches are made of whole graphs.
        per_epoch: The most nodes, or graphs, that all the ranks together see in an epoch.
    """

    def __init__(
        self,
        nodes: Tensor,
        batch_size: int,
        seed: int,
        trainer: Trainer,
        groups: Tensor | None = None,
        per_epoch: int | None = None,
    ) -> None:
        self.units = nodes if groups is None else groups.unique()
        super().__init__(self.units, trainer.world_size, trainer.global_rank, seed=seed)  # type: ignore[arg-type]
        self.nodes, self.batch_size, self.trainer, self.groups = nodes, batch_size, trainer, groups
        self.per_epoch = min(per_epoch or len(self.units), len(self.units))

    def __len__(self) -> int:
        return math.ceil(self.per_epoch / (self.batch_size * self.num_replicas))

    def __iter__(self) -> Iterator[Step]:
        done = self.trainer.fit_loop.epoch_loop.batch_progress.current.completed
        yield from self.steps(range(done, int(min(len(self), self.trainer.num_training_batches))))

    def steps(self, numbers: range) -> Iterator[Step]:
        """Yield these steps of the present epoch."""
        epoch = self.trainer.current_epoch
        order = torch.randperm(len(self.units), generator=generator(mix_seed(self.seed, epoch)), device="cpu")
        shares = self.units[order[: self.per_epoch]].tensor_split(min(self.per_epoch, len(self) * self.num_replicas))
        for step in numbers:
            share = shares[(step * self.num_replicas + self.rank) % len(shares)]
            nodes = share.sort().values if self.groups is None else self.nodes[torch.isin(self.groups, share)]
            yield Step(nodes, mix_seed(self.seed, epoch, step, self.rank))


@dataclass
class Cuts(Dataset[tuple[Tensor, Any, Tensor]]):
    """Each step is cut under its own seed, so it is the same whichever worker cuts it, and after a resume."""

    cut: Callable[[Tensor], Any]
    device: torch.device

    def __getitem__(self, step: Step) -> tuple[Tensor, Any, Tensor]:
        nodes = step.nodes.to(self.device)
        with seeded(step.seed, self.device), torch.no_grad():
            return nodes, self.cut(nodes), torch.get_rng_state()


class NodeBatches(DataLoader[tuple[Tensor, Any, Tensor]]):
    """Cuts batches in worker processes, ahead of the steps that need them, and pins them for a GPU.

    Args:
        num_workers: None gives a GPU up to four. On a CPU they would only take cores from training, so it gets none.
            There are never more than shared memory has room for.
        on_host: Whether the graph is in host memory. Otherwise it is cut where it is, with no workers.
    """

    def __init__(self, plan: LoaderPlan, sampler: NodeSampler, num_workers: int | None, on_host: bool) -> None:
        trainer, device = sampler.trainer, sampler.trainer.strategy.root_device
        cuts = Cuts(plan.cut, torch.device("cpu") if on_host else device)
        on_gpu = on_host and device.type == "cuda"
        if num_workers is None:
            num_workers = default_workers(trainer) if on_gpu else 0
        # A worker must inherit the prepared graph, and only Linux forks safely.
        num_workers = num_workers if on_host and sys.platform == "linux" else 0
        if num_workers:
            room = workers_with_room(cuts[next(sampler.steps(range(1)))], trainer.num_devices)
            if room < num_workers:
                say(f"Shared memory has room for {room} of {num_workers} loader workers. {MORE_SHARED_MEMORY}.")
                num_workers = room
        super().__init__(
            cuts,
            batch_size=None,
            sampler=sampler,
            collate_fn=hand_over if num_workers else tuple,
            generator=generator(sampler.seed),
            num_workers=num_workers,
            persistent_workers=num_workers > 0,
            multiprocessing_context="fork" if num_workers else None,
            worker_init_fn=start_worker,
            pin_memory=on_gpu,
        )
        self.graph = plan.graph

    def __iter__(self) -> Iterator[Batch]:  # type: ignore[override]
        # As a generator, this starts no worker until the first step, by when the epoch is known.
        for parts in super().__iter__():
            yield Batch(self.graph, *parts)
