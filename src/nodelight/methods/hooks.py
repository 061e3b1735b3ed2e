"""What a method declares, fills in and may use. ``base.py`` wires this to Lightning."""

import inspect
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from typing import Any, ClassVar, Generic

import torch
from lightning.pytorch import LightningModule
from torch import Tensor
from typing_extensions import TypeVar

from nodelight.data.schema import Schema
from nodelight.graph.attributed import Graph
from nodelight.graph.sizes import Sizes
from nodelight.graph.smoothing import STRUCTURAL_WIDTH
from nodelight.linalg.ranks import ALONE, together
from nodelight.messages import say
from nodelight.methods.checks import check_setting_names
from nodelight.settings import Configurable
from nodelight.store.keys import is_ours
from nodelight.tasks.base import Task
from nodelight.tasks.embedding import EmbeddingTask
from nodelight.tasks.prediction import Prediction
from nodelight.training.progress import PhaseBar

Inputs = TypeVar("Inputs", default=Graph)
"""What ``prepare`` makes of a graph."""
State = TypeVar("State", default=dict[str, Any])
"""What is learned besides weights. Our methods give its keys and their types in a ``TypedDict``."""
Losses = dict[str, Tensor]


class MethodHooks(Configurable, LightningModule, Generic[Inputs, State], ABC):
    """The part of ``Method`` that the author of a method works with.

    Attributes:
        task: What it answers. The task decides what the method may see, and how it is scored.
        state: Tensors and plain values that are learned, but are not weights. They are checkpointed.
        schema: The record of its training graph, or None before it has met one.
        pinned: Settings that its checkpoint fixes, whatever the constructor was given. A migration pins those that
            an earlier release did not have, or had another default for.
        history: A row for each epoch so far.
        notes: What it has told the user.
        ranks: The processes of the present fit.
        prediction: Its answer from the latest ``predict``, ``test`` or ``validate``.
    """

    task: ClassVar[Task] = EmbeddingTask()
    default_epochs: ClassVar[int] = 1
    validates: ClassVar[bool] = False
    """Whether it selects by validation labels, and so logs ``val/acc`` and ``val/loss``."""
    inductive: ClassVar[bool] = False
    """Whether it can predict a graph that it was not trained on."""
    remembers_nodes: ClassVar[bool] = False
    """Whether it knows its training nodes again by id, and so can predict a grown graph that has no features."""
    needs_features: ClassVar[bool] = True
    """If so, a graph with none gets some from its structure."""
    uses_weights: ClassVar[bool] = True
    shares_passes: ClassVar[bool] = False
    """Whether all ranks run ``prepare`` and ``infer`` together, each doing its share of the passes over the graph."""
    keeps_inputs: ClassVar[bool] = False
    """Whether what ``prepare`` makes of a large graph is stored for later fits. It must set nothing but ``state``."""
    adjustable: ClassVar[tuple[str, ...]] = (
        *("lr", "cluster_lr", "weight_decay", "dropout", "fanout", "patience", "tolerance"),
        *("pretrain_epochs", "update_every", "cluster_weight", "pair_weight", "cotraining_weight"),
    )
    """The settings that may differ from a checkpoint's. The rest have shaped its weights or its saved state."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if not is_ours(cls):  # A user's code may differ from rank to rank, and may change without our knowing.
            cls.shares_passes, cls.keeps_inputs = vars(cls).get("shares_passes", False), False
        check_setting_names(cls.__name__, inspect.signature(cls.__init__).parameters)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.save_hyperparameters(self.settings)
        self.state: State = {}  # type: ignore[assignment]
        self.schema: Schema | None = None
        self.pinned: dict[str, Any] = {}
        self.history: list[dict[str, Any]] = []
        self.notes: list[str] = []
        self.prediction: Prediction | None = None
        self.terms: Losses = {}
        self.validation: dict[str, float] = {}
        self.batch_size: int | None = None
        self.on_new_graph = False
        self.ranks = ALONE
        self._graph: Graph | None = None
        self._graph_key: str | None = None
        self._inputs: Inputs | None = None

    # What a method fills in

    def build(self, sizes: Sizes) -> None:
        """Create the layers, if there are any."""

    def prepare(self, graph: Graph) -> Inputs:
        """Preprocess a graph, once. The result is ``self.inputs``."""
        return graph  # type: ignore[return-value]

    def cut(self, nodes: Tensor | None) -> Any:
        """Sample and slice what a step on those nodes (all, if None) needs. ``losses`` gets it from ``batch``.

        It may run ahead, in a loader's worker. So it reads ``inputs`` and settings, and nothing that a fit changes.
        """

    @abstractmethod
    def infer(self) -> Prediction:
        """Predict every node."""

    def finish(self, prediction: Prediction, quiet: bool) -> Prediction:
        """Add to a prediction what all methods of a task share."""
        return prediction

    def check(self, graph: Graph) -> None:
        """Refuse, before any work, a graph that this method cannot be trained on."""

    def step_bytes(self, nodes: int, edges: int) -> float:
        """Estimate the memory of a training step over that many nodes and directed edges."""
        return 0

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

    @property
    def nodes_per_step(self) -> int | None:
        """The size of a batch, or None for the whole graph."""
        return self.batch_size

    # What it may use

    @property
    def inputs(self) -> Inputs:
        """What ``prepare`` returned."""
        assert self._inputs is not None, "no graph has been prepared"
        return self._inputs

    @property
    def seed(self) -> int:
        """The seed of the run that trained it."""
        return self.schema.seed if self.schema else 0

    @property
    def sizes(self) -> Sizes:
        """Those of the training graph."""
        assert self.schema is not None, "no graph has been attached"
        sizes = self.schema.sizes
        return (
            sizes._replace(num_features=STRUCTURAL_WIDTH) if self.needs_features and not sizes.has_attributes else sizes
        )

    @property
    def data_device(self) -> torch.device:
        """Where the graph lives: with the weights, or in host memory if it is cut into batches or if ranks solve it."""
        on_host = self.batch_size or (self.ranks.size > 1 and not self.has_gradients)
        return torch.device("cpu") if on_host else self.device

    def sharing(self) -> AbstractContextManager[None]:
        """Share out the passes of a block that every rank enters, if this method ``shares_passes``."""
        return together(self.ranks if self.shares_passes else ALONE)

    @property
    def has_gradients(self) -> bool:
        return next(self.parameters(), None) is not None

    def note(self, text: str) -> None:
        """Tell the user, once, and record it in the run."""
        if text not in self.notes:
            self.notes.append(text)
            say(text)

    def show_stage(self, name: str) -> None:
        """Name the part of a long step that is starting, on the progress bar."""
        bar = self._trainer and self._trainer.progress_bar_callback
        if isinstance(bar, PhaseBar):
            bar.show(self.trainer, name)

    def log_validation(self, scores: dict[str, float]) -> None:
        """Record this epoch's ``val/`` scores, for the history and for callbacks that monitor them."""
        self.validation = scores
        self.trainer.callback_metrics.update({k: torch.tensor(v, device="cpu") for k, v in scores.items()})
