"""The base of every datamodule."""

import copy
import os
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import torch
from annotated_types import Gt, Le
from lightning.pytorch import LightningDataModule

from nodelight.data.batches import LoaderPlan, NodeBatches, NodeSampler, WholeGraph
from nodelight.data.origin import Origin
from nodelight.data.other_columns import AllColumns
from nodelight.data.prepared import Loaded, Source, assemble_from, read_source
from nodelight.data.schema import Schema
from nodelight.data.summary import summarize
from nodelight.data.time_split import Moment, with_time_split
from nodelight.errors import InputError
from nodelight.graph.attributed import Graph
from nodelight.io.graph_tables import GraphTables
from nodelight.settings import Configurable, Count, Natural, Rate
from nodelight.store.keys import is_ours
from nodelight.tasks.base import Task
from nodelight.tasks.dataset import Dataset
from nodelight.tasks.embedding import EmbeddingTask

SELECTION = ("split", "known_share", "link_holdout", "holdout_by")
BATCHING = ("batch_size", "nodes_per_epoch", "num_workers", "keep_on_device")
"""These settings choose the split, the hold-out and the batches, and have no say in what is read."""


class GraphData(Configurable, LightningDataModule, ABC):
    """A source of one graph. A subclass only has to ``read`` it.

    Args:
        split: Which of several published splits to use, by index or by name. The default is the first.
        known_share: Use a seeded random share of the labels for training instead, and test on the rest.
        split_by: Or split the nodes by this column of times: the earliest train, and the latest test.
        split_at: The times at which validation and testing then start. By default each gets about 15% of the nodes.
        link_holdout: Hide this share of the edges, and score how well the embedding predicts them.
        holdout_by: Whether those are ``random`` pairs, or the pairs that come last in ``time``.
        batch_size: Train on this many nodes a step (graphs, in a set of several).
        nodes_per_epoch: In batches, end an epoch after this many nodes, counted over all devices.
        num_workers: With ``batch_size``, the processes that cut batches for each device. A GPU gets up to four.
        keep_on_device: With ``batch_size``, whether the graph stays on a GPU, and batches are cut there. By default it
            does if it fits, the method is one of nodelight's, and ``num_workers`` is not given.

    Example:
        >>> class Ring(nl.GraphData):
        ...     size: int = 5
        ...
        ...     def read(self, columns):
        ...         nodes = np.arange(self.size)
        ...         return nl.Files(pd.DataFrame({"source": nodes, "target": np.roll(nodes, 1)})).read(columns)
        >>> Ring(size=8).dataset.graph.num_edges
        8
    """

    _: KW_ONLY
    split: int | str | None = None
    known_share: Annotated[float, Gt(0), Le(1)] | None = None
    split_by: str | None = None
    split_at: list[Moment] | Moment | None = None
    link_holdout: Rate | None = None
    holdout_by: Literal["random", "time"] = "random"
    batch_size: Count | None = None
    nodes_per_epoch: Count | None = None
    num_workers: Natural | None = None
    keep_on_device: bool | None = None

    path_settings: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(given := [name for name in ("split", "known_share", "split_by") if getattr(self, name) is not None]) > 1:
            raise InputError(f"Give {given[0]} or {given[1]}, not both.")
        if self.split_at is not None and self.split_by is None:
            raise InputError("split_at needs the column of times to split by: --data.split_by COLUMN.")
        for name in self.path_settings:
            if isinstance(path := getattr(self, name), str):
                setattr(self, name, str(Path(path).expanduser().absolute()))
        self._loaded: Loaded | None = None
        self._plan: LoaderPlan | None = None

    @abstractmethod
    def read(self, columns: dict[str, str]) -> GraphTables:
        """Read the graph afresh. ``columns`` are the roles that a trained model's tables had."""

    def _origin(self, settings: dict[str, Any], columns: dict[str, str]) -> Origin | None:
        """All that decides what ``read`` gives, if that is known. Only then can the graph be kept in the store.

        Args:
            settings: The class, and those of its settings that are not paths and do not split or batch the graph.
        """
        return None

    @property
    def is_reproducible(self) -> bool:
        """Whether the settings alone can read this graph again; not so for objects in memory."""
        return all(isinstance(value, str | int | float | list | None) for value in self.settings.values())

    @property
    def dataset(self) -> Dataset:
        """The graph as it was last loaded. It is read now if it has not been yet."""
        return self._loaded.dataset if self._loaded else self.load()

    def load(
        self,
        task: Task | None = None,
        schema: Schema | None = None,
        seed: int | None = None,
        all_columns: AllColumns = False,
    ) -> Dataset:
        """Return the graph as its source is now, encoded and split. A large one is mapped from the store.

        Args:
            task: It decides what the labels mean and how they are split. By default they are classes.
            schema: That of a trained model, if the graph is for one.
            seed: Of the split. The default is the one given to Lightning's ``seed_everything``, or 0.
            all_columns: Whether to encode the columns of the edges and of the other kinds of node too.
        """
        columns, origin = schema.columns if schema else {}, None
        if is_ours(type(self)) and self.is_reproducible:
            skipped = (*SELECTION, *BATCHING, *self.path_settings)
            settings = {name: value for name, value in self.settings.items() if name not in skipped}
            origin = self._origin(settings | {"class": self.class_path()}, columns)
        source = read_source(origin, lambda: with_time_split(self.read(columns), self.split_by, self.split_at), schema)
        seed = int(os.environ.get("PL_GLOBAL_SEED", 0)) if seed is None else seed
        return self._assemble(source, task or EmbeddingTask(), schema, seed, all_columns).dataset

    def loaded_for(self, task: Task, schema: Schema | None, all_columns: AllColumns = False) -> Loaded:
        """Return the graph as that task and schema need it. Work that was done for the same ones is not repeated."""
        if self._loaded is None or (self._loaded.schema != schema if schema else self._loaded.dataset.is_new):
            self.load(task, schema, all_columns=all_columns)
        assert self._loaded is not None
        if self._loaded.task.name != task.name or (schema is None and all_columns != self._loaded.all_columns):
            self._assemble(self._loaded.source.afresh(), task, schema, self._loaded.dataset.seed, all_columns)
        return self._loaded

    def _assemble(
        self, source: Source, task: Task, schema: Schema | None, seed: int, all_columns: AllColumns
    ) -> Loaded:
        self._loaded = assemble_from(
            source, task, {name: getattr(self, name) for name in SELECTION}, seed, schema, all_columns
        )._replace(all_columns=all_columns)
        return self._loaded

    def describe(self, seed: int) -> list[str]:
        """Return the lines that ``nodelight inspect`` prints."""
        return summarize(self.load(seed=seed))

    def to_pyg(self) -> Any:
        """The graph as a PyG ``Data``, or a ``HeteroData`` if it is typed."""
        from nodelight.data.pyg.conversion import to_pyg

        return to_pyg(self.dataset)

    def showing(self, graph: Graph) -> Self:
        """Return a copy of this datamodule that gives methods that view of its graph."""
        assert self._loaded is not None
        other = copy.copy(self)
        other._loaded = self._loaded._replace(views=dict.fromkeys([True, False], graph), is_stored=False)
        return other

    def serve(self, plan: LoaderPlan) -> None:
        """Set what the loaders give out. A method calls this before Lightning asks for any."""
        self._plan = plan

    def train_dataloader(self) -> WholeGraph | NodeBatches:
        assert self._plan is not None and self.trainer is not None
        graph, batch_size = self._plan.graph, self._plan.nodes_per_step
        if batch_size is None:
            return WholeGraph(graph)
        nodes = torch.arange(graph.num_nodes, device="cpu") if graph.train is None else graph.train
        index = self.dataset.source.nodes.graph_index
        groups = torch.from_numpy(index)[nodes] if index is not None and self.batch_size else None
        sampler = NodeSampler(nodes, batch_size, self.dataset.seed, self.trainer, groups, self.nodes_per_epoch)
        return NodeBatches(self._plan, sampler, self.num_workers, on_host=self._plan.is_on_host())

    def val_dataloader(self) -> WholeGraph | list:
        assert self._plan is not None and self.trainer is not None
        return [] if self.trainer.state.fn == "fit" and not self._plan.validates else self.predict_dataloader()

    def test_dataloader(self) -> WholeGraph:
        return self.predict_dataloader()

    def predict_dataloader(self) -> WholeGraph:
        return WholeGraph(self._plan.graph if self._plan else EmbeddingTask().visible(self.dataset, validates=False))
