"""Reading checkpoints. Only tensors and plain values are loaded, and nothing that they name is imported."""

import inspect
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import torch
from pydantic import ConfigDict, TypeAdapter, ValidationError

from nodelight.class_names import check_imported
from nodelight.compat import upgrade_checkpoint
from nodelight.data.schema import Schema
from nodelight.errors import InputError
from nodelight.methods.base import AnyMethod, Method
from nodelight.runs.folder import CHECKPOINT
from nodelight.settings import Configurable
from nodelight.training.checkpoints import check_intact

Kind = TypeVar("Kind", bound=Configurable)
RESUMED_TRAINER_SETTINGS = (
    *("max_epochs", "max_steps", "limit_train_batches", "check_val_every_n_epoch", "precision"),
    *("accumulate_grad_batches", "gradient_clip_val", "gradient_clip_algorithm"),
)
"""The Trainer's settings that affect the result, which a resumed fit takes from the checkpoint."""


def checkpoint_file(path: str | Path) -> Path:
    path = Path(path).expanduser()
    return path / CHECKPOINT if path.is_dir() else path


def read_checkpoint(path: str | Path) -> dict[str, Any]:
    """Return the checkpoint at that path, or in that run folder."""
    path = checkpoint_file(path)
    if not path.is_file():
        raise InputError(f"There is no checkpoint {path}.")
    check_intact(path)
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except MemoryError:
        raise
    except Exception:  # Which exception torch raises depends on where the file is damaged.
        raise InputError(
            f"{path} is damaged, or is not a checkpoint of plain data. Use another copy, or fit again."
        ) from None
    saved = checkpoint.get("nodelight") if isinstance(checkpoint, dict) else None
    if not isinstance(saved, dict) or "format" not in saved:
        raise InputError(f"{path} is not a nodelight checkpoint.")
    try:
        Schema.from_dict(upgrade_checkpoint(checkpoint, path)["nodelight"]["schema"])
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged: it lacks a part ({error}). Use another copy, or fit again.") from None
    return checkpoint


def saved_class(spec: dict[str, Any], base: type[Kind]) -> type[Kind]:
    """Return the class that a checkpoint names, provided that it is imported already and its settings name no other."""
    kind = base.subclasses().get(spec["class_path"])
    flag = "--model" if base is Method else "--data"
    if kind is None:
        raise InputError(
            f"The checkpoint names {spec['class_path']}, which is not imported, "
            "and a checkpoint never causes an import. "
            f"If you trust it, pass {flag} {spec['class_path']}, or import it first."
        )
    hints = {
        name: hint
        for cls in reversed(inspect.getmro(kind))
        if issubclass(cls, base)
        for name, hint in get_type_hints(cls.__init__).items()
    }
    for name, value in spec["init_args"].items():
        try:
            TypeAdapter(hints.get(name, Any), config=ConfigDict(arbitrary_types_allowed=True)).validate_python(value)
        except ValidationError:
            raise InputError(
                f"The checkpoint's setting {name} is {value!r}, which {kind.__name__} does not take."
            ) from None
        if name in kind.class_settings:
            check_imported(value, f"{flag}.{name}")
        if "class_path" in repr(value):
            raise InputError(f"The checkpoint's setting {name} names a class, and a checkpoint never causes an import.")
    return kind


def rebuild(spec: dict[str, Any], base: type[Kind]) -> Kind:
    return saved_class(spec, base)(**spec["init_args"])


def restore(method: AnyMethod, checkpoint: dict[str, Any]) -> AnyMethod:
    """Give a method the checkpoint's weights and state."""
    trained, settings = (checkpoint["nodelight"]["model"][key] for key in ("class_path", "init_args"))
    if trained.rpartition(".")[2] != type(method).__name__:
        raise InputError(f"The checkpoint is of {trained}, not of {method.class_path()}. Leave --model out.")
    pinned = checkpoint["nodelight"].get("pinned", {})
    for name, value in method.settings.items():
        if name not in (*method.adjustable, *pinned) and value != settings.get(name, value):
            raise InputError(f"The checkpoint was trained with {name} {settings[name]}. Keep that, or fit afresh.")
    method.on_load_checkpoint(checkpoint)
    try:
        method.load_state_dict(checkpoint["state_dict"])
    except RuntimeError as error:
        cause = str(error).splitlines()[-1].strip()[:160]
        raise InputError(f"The checkpoint's weights do not fit {trained} ({cause}).") from None
    return method


def load_method(path: str | Path) -> AnyMethod:
    checkpoint = read_checkpoint(path)
    return restore(rebuild(checkpoint["nodelight"]["model"], Method), checkpoint)  # type: ignore[type-abstract]
