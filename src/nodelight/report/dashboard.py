"""What W&B and TensorBoard show of a fit besides its losses and scores."""

import time
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.loggers import Logger, TensorBoardLogger, WandbLogger
from scipy.linalg import orthogonal_procrustes
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from nodelight.data.batches import Batch
from nodelight.graph.layout import layout
from nodelight.linalg.randomness import sample_rows
from nodelight.methods.base import AnyMethod
from nodelight.report.colours import PALETTE
from nodelight.tasks.dataset import Dataset
from nodelight.tasks.prediction import Prediction

PICTURES_PER_FIT = 10
EARLY_EPOCHS = (1, 4, 16, 64, 256)
"""An embedding changes fastest at first, and a fit may stop long before ``max_epochs``."""
MAX_DRAWING_SHARE = 0.2
MAX_MAPPED_NODES = 2_000
MIN_MAPPED_NODES = 3
MAX_WATCHED_TARGETS = 20_000
MIN_SECONDS_BETWEEN_RATES = 1.0


class Dashboard(Callback):
    """Sends loggers the fit's throughput and the movement of its KL targets, and W&B and TensorBoard its pictures.

    The pictures are a map of the embedding, the clusters' sizes and a confusion matrix. ``nl.fit`` and the command
    line add this callback whenever there is a logger. Pass your own to change its settings, or to a plain Trainer.

    Args:
        every: Epochs between pictures. The default is a tenth of the fit, with a few more early on, and fewer if
            they would take over a fifth of the time. 0 draws the final answer alone.
        names: Write the classes' names in the confusion matrix, instead of their numbers.

    Example:
        >>> len(nl.fit(nl.GAT(), nl.Planted(60, 3), max_epochs=2, callbacks=[nl.Dashboard(every=50)]).history)
        2
    """

    def __init__(self, every: int | None = None, names: bool = False) -> None:
        self.every, self.names = every, names
        self._draws, self._next_drawing = False, 0.0
        self._steps, self._nodes, self._since = 0, 0, 0.0
        self._targets: Tensor | None = None
        self._places: np.ndarray | None = None
        self._colours: np.ndarray | None = None

    def on_train_start(self, trainer: Trainer, method: AnyMethod) -> None:  # type: ignore[override]
        # Only rank 0 may have the logger, but every rank takes part in a prediction.
        self._draws = trainer.strategy.reduce_boolean_decision(bool(_picture_loggers(trainer)), all=False)
        self._targets = self._places = self._colours = None
        self._next_drawing = 0.0
        self._steps, self._nodes, self._since = 0, 0, time.perf_counter()

    def on_train_batch_end(  # type: ignore[override]
        self, trainer: Trainer, method: AnyMethod, outputs: Any, batch: Batch, batch_idx: int
    ) -> None:
        self._steps += 1
        self._nodes += batch.graph.num_nodes if batch.nodes is None else len(batch.nodes) * trainer.world_size

    def on_train_epoch_end(self, trainer: Trainer, method: AnyMethod) -> None:  # type: ignore[override]
        if time.perf_counter() - self._since >= MIN_SECONDS_BETWEEN_RATES:
            self._log_throughput(trainer, trainer.current_epoch)
        if trainer.is_global_zero and trainer.loggers:
            self._log_target_movement(trainer, method)
        if self._draws and method.has_gradients and self._is_due(trainer):
            began = time.perf_counter()
            with method.sharing():
                prediction = method.predict_graph(quiet=True)
            self._draw(trainer, method, prediction, f"epoch {trainer.current_epoch}, {method.phase}", "val")
            seconds = time.perf_counter() - began
            self._since, self._next_drawing = self._since + seconds, began + seconds / MAX_DRAWING_SHARE

    def on_train_end(self, trainer: Trainer, method: AnyMethod) -> None:  # type: ignore[override]
        self._log_throughput(trainer, trainer.current_epoch - 1)

    def draw_answer(self, trainer: Trainer, method: AnyMethod, prediction: Prediction, part: str | None) -> None:
        """Draw a run's final answer. A classifier's confusion matrix is of that ``part`` of the split, if any."""
        self._draw(trainer, method, prediction, "final answer", part)

    def _is_due(self, trainer: Trainer) -> bool:
        done, planned = trainer.current_epoch + 1, trainer.max_epochs or -1
        if self.every is not None:
            return self.every > 0 and done % self.every == 0
        every = -(-planned // PICTURES_PER_FIT) if planned > 0 else EARLY_EPOCHS[-1]
        if done % every and not (done < every and done in EARLY_EPOCHS):
            return False
        return trainer.strategy.reduce_boolean_decision(time.perf_counter() >= self._next_drawing, all=True)

    # Numbers

    def _log_throughput(self, trainer: Trainer, epoch: int) -> None:
        now = time.perf_counter()
        if self._steps:
            counts = {"steps": self._steps, "nodes": self._nodes}
            rates = {f"throughput/{name}_per_second": count / (now - self._since) for name, count in counts.items()}
            _log(trainer, rates, epoch)
        self._steps, self._nodes, self._since = 0, 0, now

    def _log_target_movement(self, trainer: Trainer, method: AnyMethod) -> None:
        """At each renewal of the KL targets, log their mean total variation and the share that changed cluster."""
        targets = method.state.get("target") if isinstance(method.state, dict) else None
        if not isinstance(targets, Tensor) or targets.dim() != 2:
            return
        earlier, self._targets = self._targets, targets
        # A renewal makes a new tensor, also when no target has moved.
        if earlier is not None and earlier is not targets and earlier.shape == targets.shape:
            before, now = (each[:: -(-len(each) // MAX_WATCHED_TARGETS)].float() for each in (earlier, targets))
            shift, moved = (now - before).abs().sum(1).mean() / 2, (now.argmax(1) != before.argmax(1)).float().mean()
            _log(trainer, {"targets/shift": float(shift), "targets/moved": float(moved)}, trainer.current_epoch)

    # Pictures

    def _draw(self, trainer: Trainer, method: AnyMethod, prediction: Prediction, when: str, part: str | None) -> None:
        if not (trainer.is_global_zero and (loggers := _picture_loggers(trainer))):
            return
        dataset: Dataset = trainer.datamodule.dataset  # type: ignore[attr-defined]
        if prediction.clusters is not None and (sizes := _sizes(prediction.clusters.numpy())).any():
            shares = sizes[sizes > 0] / len(prediction.clusters)
            extremes = {"clusters/largest_share": float(shares.max()), "clusters/smallest_share": float(shares.min())}
            _log(trainer, extremes, trainer.current_epoch)
        for name, pixels in self._pictures(dataset, prediction, method.task.supervised, when, part).items():
            for logger in loggers:
                if isinstance(logger, WandbLogger):
                    logger.log_image(f"pictures/{name}", [pixels], trainer.current_epoch)
                else:
                    logger.experiment.add_image(f"pictures/{name}", pixels, trainer.current_epoch, dataformats="HWC")

    def _pictures(
        self, dataset: Dataset, prediction: Prediction, supervised: bool, when: str, part: str | None
    ) -> dict[str, np.ndarray]:
        from nodelight.report import pictures  # matplotlib takes half a second to import

        drawn, answers, count = {}, _answers(dataset, prediction), dataset.graph.num_nodes
        labels = None if dataset.classes is None else dataset.classes.numpy()
        nodes = sample_rows(count, MAX_MAPPED_NODES, dataset.seed, torch.device("cpu")).numpy()
        colourings = []
        if prediction.clusters is not None:
            clusters = prediction.clusters.numpy()
            self._colours = self._colours if labels is None else labels[nodes]
            colours = self._cluster_colours(clusters, nodes)
            colourings.append(pictures.Colouring("by cluster", colours[clusters[nodes]]))
            if (sizes := _sizes(clusters)).any():
                drawn["cluster_sizes"] = pictures.cluster_sizes(sizes, colours, f"Cluster sizes: {when}")
        elif answers is not None:
            colourings.append(pictures.Colouring("by predicted label", answers[nodes]))
        if labels is not None and not supervised:
            colourings.append(pictures.Colouring("by known label, which the method does not see", labels[nodes]))
        if prediction.embedding is not None and len(prediction.embedding) == count >= MIN_MAPPED_NODES:
            title = f"Embedding: {when}" + (f" ({len(nodes):,} of {count:,} nodes)" if len(nodes) < count else "")
            plain = [pictures.Colouring("", np.zeros(len(nodes), int))]
            places = self._map(prediction.embedding[nodes], dataset.seed)
            drawn["embedding"] = pictures.embedding_map(places, colourings or plain, title)
        if labels is not None and answers is not None and (not supervised or part in dataset.parts):
            judged = dataset.parts[str(part)].numpy() if supervised else np.arange(count)
            if len(judged := judged[(labels[judged] >= 0) & (answers[judged] >= 0)]):
                names = dataset.class_names if self.names else [str(index) for index in range(len(dataset.class_names))]
                what = f"{'Validation' if part == 'val' else 'Test'} nodes" if supervised else "Clusters and labels"
                drawn["confusion"] = pictures.confusion_matrix(
                    labels[judged], answers[judged], names, prediction.clusters is not None, f"{what}: {when}"
                )
        return drawn

    def _map(self, embedding: Tensor, seed: int) -> np.ndarray:
        """Lay the nodes out, turned to match the previous picture as closely as they can."""
        places = layout(embedding.float(), seed).numpy()
        if self._places is not None and self._places.shape == places.shape:
            places = places @ orthogonal_procrustes(places, self._places)[0]
        self._places = places
        return places

    def _cluster_colours(self, clusters: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """Return each cluster's place in the palette, and a last -1 for cluster -1.

        Clusters are numbered anew at each prediction, so the first few take the colours that their nodes had before,
        or that their nodes' labels have.
        """
        colours, sample, size = np.append(np.arange(clusters.max() + 1), -1), clusters[nodes], len(PALETTE)
        if self._colours is not None and len(self._colours) == len(sample):
            overlap = np.zeros((size, size))
            kept = (np.minimum(sample, self._colours) >= 0) & (np.maximum(sample, self._colours) < size)
            np.add.at(overlap, (sample[kept], self._colours[kept]), 1)
            matched = min(size, len(colours) - 1)
            colours[:matched] = linear_sum_assignment(overlap[:matched], maximize=True)[1]
        self._colours = colours[sample]
        return colours


def _answers(dataset: Dataset, prediction: Prediction) -> np.ndarray | None:
    """Return each node's cluster or likeliest class, if the task has one."""
    if prediction.clusters is not None:
        return prediction.clusters.numpy()
    return (
        None if prediction.probabilities is None or dataset.multilabel else prediction.probabilities.argmax(1).numpy()
    )


def _sizes(clusters: np.ndarray) -> np.ndarray:
    return np.bincount(clusters[clusters >= 0])


def _picture_loggers(trainer: Trainer) -> list[Any]:
    loggers: list[Logger] = trainer.loggers
    return [logger for logger in loggers if isinstance(logger, WandbLogger | TensorBoardLogger)]


def _log(trainer: Trainer, values: dict[str, float], epoch: int) -> None:
    for logger in trainer.loggers:
        logger.log_metrics(values, step=epoch)
