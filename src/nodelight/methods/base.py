"""The base of every method: how it meets a graph, runs under a Trainer and is saved. Its hooks are in ``hooks.py``."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.utilities import move_data_to_device
from torch import Tensor

from nodelight.compat import FORMAT_VERSION, upgrade_checkpoint
from nodelight.data import GraphData
from nodelight.data.batches import Batch, LoaderPlan
from nodelight.data.memory import as_datamodule
from nodelight.data.schema import Schema
from nodelight.errors import InputError, TrainingError
from nodelight.graph.attributed import Graph
from nodelight.graph.smoothing import STRUCTURAL_WIDTH, structural_features
from nodelight.linalg.passes import once
from nodelight.linalg.randomness import mix_seed, seeded
from nodelight.linalg.ranks import ALONE, current, together
from nodelight.methods.checks import check_precision, check_same_graph
from nodelight.methods.hooks import Inputs, MethodHooks, State
from nodelight.methods.memory import check_memory
from nodelight.store.entry import Entry
from nodelight.tasks.prediction import Prediction
from nodelight.training.checkpoints import check_intact
from nodelight.training.distributed import keep_place_in_epoch, leave_unwrapped, ranks_of
from nodelight.training.history import History
from nodelight.training.scoring import Scoring
from nodelight.training.stopping import StopWhenDone
from nodelight.training.trainer import check_device


class Method(MethodHooks[Inputs, State]):
    """A LightningModule that answers one task on a graph.

    A method's annotated attributes are its constructor, its flags and its saved settings. It fills in ``prepare`` and
    ``infer``, and learns through one of two children: ``GradientMethod`` or ``SolverMethod``.

    Example:
        >>> method = nl.fit(nl.GAT(), nl.Planted(60, 3), max_epochs=2).method
        >>> method().shape
        torch.Size([60, 3])
    """

    # Using a trained method

    def forward(self, graph: object = None, edge_index: Tensor | None = None) -> Tensor:
        """Return a row for each node: class probabilities from a classifier, and otherwise the embedding.

        Dropout is off, and gradients reach the weights.

        Args:
            graph: A datamodule, a PyG or networkx graph, or the features that go with ``edge_index``. The default is
                the graph that the method last worked on.
            edge_index: Edges as PyG lists them, ``[2, E]``.
        """
        if self.schema is None:
            raise InputError(f"This {type(self).__name__} has not been fitted. Call nl.fit or Trainer.fit on it first.")
        if edge_index is not None:
            from torch_geometric.data import Data

            graph = Data(graph, edge_index)
        method = self
        if graph is not None and not isinstance(graph, Batch):
            method = copy.copy(self)  # It shares the weights, and leaves this one attached to its own graph.
            method.attach(as_datamodule(graph), training=False)
        elif self._graph is None:
            raise InputError(f"This {type(self).__name__} was loaded without a graph. Pass one: method(graph).")
        method.prepare_inputs()
        with method._evaluating():
            return self.task.output(method.infer())

    @torch.no_grad()
    def predict_graph(self, quiet: bool = False) -> Prediction:
        """Return ``infer``'s prediction, checked and on the CPU. With ``quiet``, skip what only the user would read."""
        self.prepare_inputs()
        with self._evaluating():
            prediction = self.infer()
        for name in ("embedding", "probabilities"):
            if (values := getattr(prediction, name)) is not None and not _is_finite(values):
                raise TrainingError(f"The model's {name} came out NaN or infinite. Lower the learning rate.")
        return move_data_to_device(self.finish(prediction, quiet), "cpu")

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        was_training = self.training
        try:
            with torch.autocast(self.device.type, enabled=False):
                self.eval()
                yield
        finally:
            self.train(was_training)

    # Meeting a graph

    def attach(self, data: GraphData, training: bool) -> None:
        """Check the datamodule's graph against this method, and build the network if it is the first."""
        loaded = data.loaded_for(self.task, self.schema)
        dataset, graph, name = loaded.dataset, loaded.visible(self.validates), type(self).__name__
        check_same_graph(self, dataset, training)
        if training:
            self.check(graph)
        if self.schema is None:
            self._build(loaded.schema)
        batch_size = data.batch_size if self.has_gradients else None
        if graph is not self._graph or batch_size != self.batch_size:
            self._graph, self._inputs, self.batch_size, self.on_new_graph = graph, None, batch_size, dataset.is_new
            self._graph_key = loaded.graph_key(self.validates)
        if training and self.ranks.size > 1 and not self.has_gradients:
            leave_unwrapped(self.trainer)
        data.serve(LoaderPlan(graph, self.nodes_per_step, self.validates, self.cut))
        if data.batch_size and not self.has_gradients:
            self.note(f"{name} takes no gradient steps, so batch_size does not apply.")
        if dataset.source.weighted and not self.uses_weights:
            self.note(f"{name} ignores edge weights.")

    def _build(self, schema: Schema) -> None:
        self.schema = schema
        with seeded(self.seed), torch.inference_mode(False):
            self.build(self.sizes)

    def prepare_inputs(self) -> None:
        """Prepare the attached graph, once, and move it to where it is to live."""
        assert self._graph is not None
        trainer = self._trainer
        with torch.inference_mode(False), torch.no_grad():
            self.state = move_data_to_device(self.state, self.data_device)
            if self._inputs is None:
                if trainer is not None and trainer.state.fn == "fit" and not self.batch_size:
                    check_memory(self, self._graph)
                self._inputs, self.state, notes = self._stored_or_prepared()
                for text in notes:
                    self.note(text)
            self._inputs, self.state = move_data_to_device((self._inputs, self.state), self.data_device)

    def _stored_or_prepared(self) -> tuple[Inputs, State, list[str]]:
        """Ranks on other machines have other stores, and all must take part if any one has to prepare."""
        entry = None
        if self.keeps_inputs and self._graph_key and not (self.state or self.on_new_graph):
            rounding = self.data_device.type, current().size
            entry = Entry("inputs", self._graph_key, self.spec(), self.seed, self.batch_size, rounding)
        stored = entry and entry.load()
        if all(current().gather(stored is not None)):
            return stored  # type: ignore[return-value]
        prepared = self._prepared() if self.shares_passes else once(self._prepared)
        return prepared if entry is None else entry.fetch(lambda: prepared)

    def _prepared(self) -> tuple[Inputs, State, list[str]]:
        assert self._graph is not None
        said = len(self.notes)
        inputs = self.prepare(self._with_features(self._graph).to(self.data_device))
        return inputs, self.state, self.notes[said:]

    def _with_features(self, graph: Graph) -> Graph:
        if graph.x is not None or not self.needs_features:
            return graph
        self.note(f"The graph has no features, so {STRUCTURAL_WIDTH} are made from its structure.")
        return replace(graph, x=structural_features(graph.adj, seed=self.seed))

    # Lightning's hooks

    def setup(self, stage: str) -> None:
        if not isinstance(data := getattr(self.trainer, "datamodule", None), GraphData):
            raise InputError("Pass a nodelight datamodule, as in trainer.fit(method, datamodule=nl.Citation('Cora')).")
        check_precision(self.trainer.precision)
        check_device(self.trainer.strategy.root_device)
        self.ranks = ranks_of(self.trainer)
        if self.trainer.ckpt_path is None or self.schema is not None:  # Otherwise the checkpoint says what to build.
            self.attach(data, training=stage == "fit")

    def _prepare_together(self) -> None:
        with together(self.ranks):
            self.prepare_inputs()

    on_fit_start = on_train_start = on_test_start = on_predict_start = _prepare_together

    def on_validation_start(self) -> None:
        if self._inputs is None or self.trainer.state.fn == "validate":
            self._prepare_together()

    def teardown(self, stage: str) -> None:
        self.ranks = ALONE

    def configure_callbacks(self) -> list[Callback]:
        return [History(), Scoring(), StopWhenDone()]

    def transfer_batch_to_device(self, batch: Batch, device: torch.device, dataloader_idx: int) -> Batch:
        """Only what was cut moves. The graph was moved once, when it was prepared, and the nodes index it there."""
        return batch if batch.cut is None else batch._replace(cut=move_data_to_device(batch.cut, device))

    def step_seed(self, batch: Batch, batch_idx: int) -> int:
        """Seeding each step makes a resumed run exact. Ranks that share one batch share its dropout too."""
        return mix_seed(self.seed, self.current_epoch, batch_idx, 0 if batch.nodes is None else self.global_rank)

    def no_loss(self) -> Tensor | None:
        """What a step returns if it has nothing to minimise. On several ranks, Lightning refuses None."""
        return torch.zeros((), device=self.device, requires_grad=True) if self.ranks.size > 1 else None

    def predict_step(self, batch: Batch, batch_idx: int = 0) -> Prediction:
        with self.sharing():
            self.prediction = self.predict_graph()
        return self.prediction

    def test_step(self, batch: Batch, batch_idx: int = 0) -> None:
        self.predict_step(batch)

    def validation_step(self, batch: Batch, batch_idx: int = 0) -> None:
        self.predict_step(batch)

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
        self._inputs = None  # They may have been made from the state that was just replaced.

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        assert self.schema is not None
        data = getattr(self.trainer, "datamodule", None)
        checkpoint["nodelight"] = {
            "format": FORMAT_VERSION,
            "model": self.spec(),
            "data": data.spec() if data is not None and data.is_reproducible else None,
            "schema": self.schema.to_dict(),
            "pinned": self.pinned,
            "ranks": self.trainer.world_size,
        }

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: Any, *args: Any, **kwargs: Any) -> Self:
        """As Lightning's, but a damaged file is refused."""
        if isinstance(checkpoint_path, str | Path) and Path(checkpoint_path).is_file():
            check_intact(Path(checkpoint_path))
        return super().load_from_checkpoint(checkpoint_path, *args, **kwargs)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if self._trainer is not None and Path(self.trainer.ckpt_path or "").is_file():
            check_intact(Path(self.trainer.ckpt_path))
        saved = upgrade_checkpoint(checkpoint)["nodelight"]
        if self._trainer is not None and "ranks" in saved:
            keep_place_in_epoch(checkpoint, saved["ranks"], self.trainer.world_size)
        schema, pinned = Schema.from_dict(saved["schema"]), saved.get("pinned", {})
        if self.schema != schema or self.pinned != pinned:
            self.pinned = pinned
            for name, value in pinned.items():
                setattr(self, name, value)
            self._build(schema)
            if self._trainer is not None:
                self.attach(self.trainer.datamodule, training=self.trainer.state.fn == "fit")


def _is_finite(values: Tensor) -> bool:
    """A NaN spreads to both extremes, and finding those takes no memory."""
    return not values.numel() or bool(torch.stack(values.aminmax()).isfinite().all())


AnyMethod = Method[Any, Any]
"""A method, whatever its inputs and its state."""
