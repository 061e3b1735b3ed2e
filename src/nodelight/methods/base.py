"""The base of every method."""

import copy
import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar, Generic, Self

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.utilities import move_data_to_device
from lightning.pytorch.utilities.model_helpers import is_overridden
from torch import Tensor, nn
from typing_extensions import TypeVar

from nodelight.data import GraphData
from nodelight.data.batches import Batch, LoaderPlan
from nodelight.data.schema import Schema
from nodelight.errors import InputError
from nodelight.graph.attributed import Graph
from nodelight.graph.sizes import Sizes
from nodelight.graph.smoothing import STRUCTURAL_WIDTH, structural_features
from nodelight.linalg.randomness import mix_seed, seeded
from nodelight.messages import say
from nodelight.methods.attachment import Attachment, load_or_prepare
from nodelight.methods.calling import call
from nodelight.methods.checks import check_finite, check_same_graph, check_setting_names, check_trainer
from nodelight.methods.memory import check_memory, fits_on
from nodelight.methods.saving import check_file, read_record, saved_record
from nodelight.methods.tags import Tags
from nodelight.parallel.ranks import ALONE, Ranks
from nodelight.settings import Configurable
from nodelight.store.entry import Entry
from nodelight.store.keys import is_ours
from nodelight.tasks.base import Task
from nodelight.tasks.embedding import EmbeddingTask
from nodelight.tasks.prediction import Prediction
from nodelight.training.distributed import leave_unwrapped, ranks_of
from nodelight.training.history import History
from nodelight.training.scoring import Scoring
from nodelight.training.stopping import StopWhenDone, copy_weights

Inputs = TypeVar("Inputs", default=Graph)
"""What ``prepare`` makes of a graph."""
State = TypeVar("State", default=dict[str, Any])
"""What is learned besides weights. Our methods give its keys and their types in a ``TypedDict``."""
Losses = dict[str, Tensor]


class Method(Configurable, LightningModule, Generic[Inputs, State], ABC):
    """A LightningModule that answers one task on a graph.

    A method's annotated attributes are its constructor, its flags and its saved settings. It fills in ``prepare`` and
    ``infer``, and learns through one of two children: ``GradientMethod`` or ``SolverMethod``.

    Attributes:
        task: What it answers. The task decides what the method may see, and how it is scored.
        adjustable: The settings that may differ from a checkpoint's, besides those that its base classes list.
        train_only_settings: The settings under which it learns from the training labels alone, for studies.
        state: Tensors and plain values that are learned, but are not weights. They are checkpointed.
        schema: The record of its training graph, or None before it has met one.
        pinned: Settings that a checkpoint of an earlier release fixes, whatever the constructor was given.
        history: A row for each epoch so far.
        terms: The figures of the latest step, for the history.
        ranks: Within ``sharing``, all the processes of the fit. Otherwise this one alone.
        prediction: Its answer from the latest ``predict``, ``test`` or ``validate``.

    Example:
        >>> method = nl.fit(nl.GAT(), nl.Planted(60, 3), max_epochs=2).method
        >>> method().shape
        torch.Size([60, 3])
    """

    task: ClassVar[Task] = EmbeddingTask()
    tags: ClassVar[Tags] = Tags()
    default_epochs: ClassVar[int] = 1
    adjustable: ClassVar[tuple[str, ...]] = ()
    train_only_settings: ClassVar[dict[str, Any]] = {}

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        check_setting_names(cls.__name__, inspect.signature(cls.__init__).parameters)
        cls.adjustable = tuple({name: None for base in cls.__mro__ for name in vars(base).get("adjustable", ())})
        if changed := {name: vars(cls)[name] for name in vars(cls.tags) if name in vars(cls)}:
            cls.tags = replace(cls.tags, **changed)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.save_hyperparameters(self.settings)
        self.state: State = {}  # type: ignore[assignment]
        self.schema: Schema | None = None
        self.pinned: dict[str, Any] = {}
        self.history: list[dict[str, Any]] = []
        self.notes: list[str] = []
        self.terms: Losses = {}
        self.prediction: Prediction | None = None
        self.ranks = ALONE
        self._attached: Attachment | None = None

    # What a method fills in

    def build(self, sizes: Sizes) -> None:
        """Create the layers, if there are any."""

    def prepare(self, graph: Graph) -> Inputs:
        """Preprocess a graph, once. The result is ``self.inputs``."""
        return graph  # type: ignore[return-value]

    @abstractmethod
    def infer(self) -> Prediction:
        """Predict every node."""

    def finish(self, prediction: Prediction, quiet: bool) -> Prediction:
        """Add to a prediction what all methods of a task share."""
        return prediction

    def check(self, graph: Graph) -> None:
        """Refuse, before any work, a graph that this method cannot be trained on."""

    def validation_scores(self) -> Mapping[str, Tensor | float]:
        """Return this epoch's scores on the validation answers. They are logged under ``val/``."""
        return {}

    def step_bytes(self, nodes: int, edges: int) -> float:
        """Estimate the memory of a training step over that many nodes and directed edges."""
        return 0

    def loader_plan(self, graph: Graph, validates: bool) -> LoaderPlan:
        return LoaderPlan(graph, None, validates)

    @property
    def epochs(self) -> int:
        """How long to train if the Trainer does not say."""
        return self.default_epochs

    @property
    def phase(self) -> str:
        """The name of the present part of the fit, for the history and the progress bar."""
        return "training"

    @property
    def is_done(self) -> bool:
        """Whether the fit should end now. Read it from ``state``, so that a resumed run does not train on."""
        return False

    # What it may use

    @property
    def attached(self) -> Attachment:
        """The graph that it is working on."""
        if self._attached is None:
            raise InputError(f"This {type(self).__name__} is without a graph. Pass one: method(graph).")
        return self._attached

    @property
    def inputs(self) -> Inputs:
        """What ``prepare`` returned."""
        assert self.attached.inputs is not None, "no graph has been prepared"
        return self.attached.inputs

    @property
    def batch_size(self) -> int | None:
        return self._attached.batch_size if self._attached else None

    @property
    def on_new_graph(self) -> bool:
        return self.attached.is_new

    @property
    def seed(self) -> int:
        """The seed of the run that trained it."""
        return self.schema.seed if self.schema else 0

    @property
    def sizes(self) -> Sizes:
        """Those of the training graph."""
        assert self.schema is not None, "no graph has been attached"
        is_structural = self.tags.needs_features and not self.schema.sizes.has_attributes
        return self.schema.sizes._replace(num_features=STRUCTURAL_WIDTH) if is_structural else self.schema.sizes

    @property
    def data_device(self) -> torch.device:
        """Where the graph lives: with the weights, or in host memory if batches are cut from it there."""
        return torch.device("cpu") if self.batch_size and not self.attached.keep_on_device else self.device

    @property
    def has_gradients(self) -> bool:
        return next(self.parameters(), None) is not None

    def note(self, text: str) -> None:
        """Tell the user, once, and record it in the run."""
        if text not in self.notes:
            self.notes.append(text)
            say(text)

    @contextmanager
    def sharing(self, ranks: Ranks | None = None) -> Iterator[None]:
        """Set ``self.ranks`` for a block that every rank enters. The default is the ranks of the Trainer."""
        earlier, self.ranks = self.ranks, ranks or (ranks_of(self._trainer) if self._trainer else ALONE)
        try:
            yield
        finally:
            self.ranks = earlier

    # Using a trained method

    def forward(self, graph: Any = None, edge_index: Tensor | None = None, **edges: Tensor) -> Tensor:
        """Return a row for each node: class probabilities from a classifier, numbers, or else the embedding.

        Dropout is off. Gradients reach the weights, and the features if they are given with ``edge_index``.

        Args:
            graph: A datamodule, a PyG or networkx graph, or the features that go with ``edge_index``. The default is
                the graph that the method last worked on.
            edge_index: Edges as PyG lists them, ``[2, E]``.
            edges: ``edge_weight`` or ``edge_attr``.
        """
        return call(self, graph, edge_index, edges)

    @torch.no_grad()
    def predict_graph(self, quiet: bool = False) -> Prediction:
        """Return ``infer``'s prediction, checked and on the CPU. With ``quiet``, skip what only the user would read."""
        self.prepare_inputs()
        (prediction, weights), self.attached.last_answer = self.attached.last_answer or (None, {}), None
        if prediction is None or not _same_weights(weights, copy_weights(self)):
            with self.evaluating():
                prediction = self.infer()
        else:
            prediction = move_data_to_device(prediction, self.data_device)
        return move_data_to_device(self.finish(check_finite(prediction), quiet), "cpu")

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Turn off dropout and mixed precision for a block."""
        was_training = self.training
        try:
            with torch.autocast(self.device.type, enabled=False):
                self.eval()
                yield
        finally:
            self.train(was_training)

    def extra_repr(self) -> str:
        return repr(self).partition("(")[2][:-1]

    def __str__(self) -> str:
        return nn.Module.__repr__(self)

    # Meeting a graph

    def attach(self, data: GraphData, training: bool) -> None:
        """Check the datamodule's graph against this method, and build the network if it is the first."""
        tags, name = self.tags, type(self).__name__
        loaded = data.loaded_for(self.task, self.schema, tags.uses_all_columns)
        dataset, graph = loaded.dataset, loaded.visible(tags.validates)
        check_same_graph(name, tags, loaded.schema.sizes, dataset, training, self.task.supervised)
        if training:
            self.check(graph)
        if self.schema is None:
            self._build(loaded.schema)
        batch_size = data.batch_size if self.has_gradients else None
        if self._attached is None or graph is not self._attached.graph or batch_size != self.batch_size:
            self._attached = Attachment(graph, dataset.is_new, batch_size, loaded.graph_key(tags.validates), None)
        # A user's ``cut`` may rely on the host, and so do workers.
        if data.keep_on_device is not None or data.num_workers or not is_ours(type(self)):
            self._attached.keep_on_device = bool(data.keep_on_device)
        data.serve(self.loader_plan(graph, tags.validates or is_overridden("validation_step", self, Method)))
        if training and self._trainer is not None and not self.has_gradients:
            leave_unwrapped(self.trainer)
        if data.batch_size and not self.has_gradients:
            self.note(f"{name} takes no gradient steps, so batch_size does not apply.")
        if dataset.source.weighted and not self.tags.uses_weights:
            self.note(f"{name} ignores edge weights.")

    def _build(self, schema: Schema) -> None:
        self.schema = schema
        with seeded(self.seed), torch.inference_mode(False):
            self.build(self.sizes)

    def prepare_inputs(self) -> None:
        """Prepare the attached graph, once, and move it to where it is to live."""
        attached, entry = self.attached, None
        if attached.keep_on_device is None and self.batch_size and self.device.type == "cuda":
            attached.keep_on_device = all(self.ranks.gather(fits_on(self.device, attached.graph)))
        with torch.inference_mode(False), torch.no_grad():
            self.state = move_data_to_device(self.state, self.data_device)
            if attached.inputs is None:
                if self._trainer is not None and self.trainer.state.fn == "fit" and not self.batch_size:
                    check_memory(self, attached.graph)
                # A user's code may change without our knowing, so only our own methods' inputs are stored.
                if (
                    self.tags.keeps_inputs
                    and is_ours(type(self))
                    and attached.key
                    and not (self.state or attached.is_new)
                ):
                    entry = Entry(
                        "inputs", attached.key, self.spec(), self.seed, self.batch_size, self.data_device.type
                    )
                attached.inputs, self.state, notes = load_or_prepare(self._prepared, entry, self.ranks)
                for text in notes:
                    self.note(text)
            attached.inputs, self.state = move_data_to_device((attached.inputs, self.state), self.data_device)

    def _prepared(self) -> tuple[Inputs, State, list[str]]:
        graph, said = self.attached.graph, len(self.notes)
        if graph.x is None and self.tags.needs_features:
            self.note(f"The graph has no features, so {STRUCTURAL_WIDTH} are made from its structure.")
            graph = replace(graph, x=structural_features(graph.adj, seed=self.seed))
        with self.sharing(ALONE):
            return self.prepare(graph.to(self.data_device)), self.state, self.notes[said:]

    # Lightning's hooks

    def setup(self, stage: str) -> None:
        data = check_trainer(self.trainer)
        if self.trainer.ckpt_path is None or self.schema is not None:  # Otherwise the checkpoint says what to build.
            self.attach(data, training=stage == "fit")

    def _prepare_for_all_ranks(self) -> None:
        with self.sharing():
            self.prepare_inputs()

    on_fit_start = on_train_start = _prepare_for_all_ranks

    def configure_callbacks(self) -> list[Callback]:
        return [Scoring(), History(), StopWhenDone()]

    def step_seed(self, batch: Batch, batch_idx: int) -> int:
        """Seeding each step makes a resumed run exact. Ranks that share one batch share its dropout too."""
        return mix_seed(self.seed, self.current_epoch, batch_idx, 0 if batch.nodes is None else self.global_rank)

    def no_loss(self) -> Tensor | None:
        """What a step returns if it has nothing to minimise. On several ranks, Lightning refuses None."""
        return torch.zeros((), device=self.device, requires_grad=True) if self.trainer.world_size > 1 else None

    def validation_step(self, batch: Batch, batch_idx: int = 0) -> None:
        """Override this to ``log`` scores of your own. The usual ones are logged either way."""

    def test_step(self, batch: Batch, batch_idx: int = 0) -> None:
        pass

    def predict_step(self, batch: Batch, batch_idx: int = 0) -> Prediction:
        self.prediction = self.predict_graph()
        return self.prediction

    def log(self, name: str, value: Any, *args: Any, **kwargs: Any) -> None:
        """As Lightning's. By default the epoch's mean is logged, and it becomes a column of the history."""
        if kwargs.get("on_step") is None and kwargs.get("on_epoch") is None and len(args) < 3:
            kwargs |= {"on_step": False, "on_epoch": True}
        kwargs["batch_size"] = kwargs.get("batch_size") or 1
        super().log(name, value, *args, **kwargs)

    @LightningModule.trainer.setter  # type: ignore[attr-defined]
    def trainer(self, trainer: Trainer | None) -> None:
        # This is the last moment before Lightning turns an unset max_epochs into 1000.
        LightningModule.trainer.fset(self, trainer)  # type: ignore[attr-defined]
        if trainer is not None and trainer.max_epochs is None and trainer.max_steps == -1:
            trainer.fit_loop.max_epochs = self.epochs

    # Checkpoints

    def get_extra_state(self) -> dict[str, Any]:
        return {"state": self.state, "history": self.history}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.state, self.history = copy.copy(state["state"]), list(state["history"])
        if self._attached is not None:
            self._attached.last_answer = None
            self._attached.inputs = None  # They may have been made from the state that was just replaced.

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        assert self.schema is not None
        checkpoint["nodelight"] = saved_record(self.spec(), self.schema, self.pinned, self.trainer)

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: Any, *args: Any, **kwargs: Any) -> Self:
        check_file(checkpoint_path)
        return super().load_from_checkpoint(checkpoint_path, *args, **kwargs)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        schema, pinned = read_record(checkpoint, self._trainer)
        if self.schema != schema or self.pinned != pinned:
            self.pinned = pinned
            for name, value in pinned.items():
                setattr(self, name, value)
            self._build(schema)
            if self._trainer is not None:
                self.attach(self.trainer.datamodule, training=self.trainer.state.fn == "fit")


def _same_weights(first: dict[str, Tensor], second: dict[str, Tensor]) -> bool:
    return first.keys() == second.keys() and all(first[name].cpu().equal(second[name].cpu()) for name in first)


AnyMethod = Method[Any, Any]
"""A method, whatever its inputs and its state."""
