"""What every method refuses."""

from collections.abc import Iterable

import torch
from lightning.pytorch import Trainer

from nodelight.data import GraphData
from nodelight.errors import InputError, TrainingError
from nodelight.graph.sizes import Sizes
from nodelight.methods.tags import Tags
from nodelight.tasks.dataset import Dataset
from nodelight.tasks.prediction import Prediction
from nodelight.training.devices import check_device

RESERVED = (
    *("seed", "sizes", "schema", "task", "state", "history", "notes", "prediction", "terms", "ranks", "inputs"),
    *("batch_size", "on_new_graph", "pinned", "tags", "attached", "device", "trainer", "training"),
)
"""Attributes that nodelight or Lightning sets on every method."""


def check_setting_names(method: str, names: Iterable[str]) -> None:
    """Refuse a setting whose value would be overwritten."""
    for name in names:
        if name in RESERVED:
            raise InputError(f'{method} has a setting called "{name}", which is reserved for the run. Rename it.')


def check_trainer(trainer: Trainer) -> GraphData:
    """Return the Trainer's datamodule. Refuse a precision or a device that the sparse products cannot work in."""
    if not isinstance(data := getattr(trainer, "datamodule", None), GraphData):
        raise InputError("Pass a nodelight datamodule, as in trainer.fit(method, datamodule=nl.Citation('Cora')).")
    if trainer.precision not in ("32-true", "16-mixed", "bf16-mixed"):
        raise InputError(f"precision {trainer.precision} is not supported. Use 32-true, bf16-mixed or 16-mixed.")
    check_device(trainer.strategy.root_device)
    return data


def check_finite(prediction: Prediction) -> Prediction:
    """Return the prediction, unless it holds NaN or infinity. Those show in the extremes, which take no memory."""
    for name in ("embedding", "probabilities"):
        values = getattr(prediction, name, None)
        if values is not None and values.numel() and not torch.stack(values.aminmax()).isfinite().all():
            raise TrainingError(f"The model's {name} came out NaN or infinite. Lower the learning rate.")
    return prediction


def check_same_graph(name: str, tags: Tags, sizes: Sizes, dataset: Dataset, training: bool, supervised: bool) -> None:
    """A trained method is resumed only on its own graph, and applied to another only if it is inductive."""
    if dataset.is_new and training:
        raise InputError("This is not the graph that the checkpoint was trained on. Only that one can be resumed.")
    if dataset.is_new and not (tags.inductive and (sizes.has_attributes or tags.remembers_nodes)):
        how = (
            "was trained on features made from one graph's structure" if tags.inductive else "learns one graph's nodes"
        )
        raise InputError(f"{name} {how}, so it cannot predict another graph. Fit it on the new one.")
    if supervised and training and not dataset.same_split:
        raise InputError("The checkpoint was trained with other labels or another split. Keep them, or fit afresh.")
