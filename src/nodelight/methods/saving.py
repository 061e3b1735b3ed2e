"""What a method adds to Lightning's checkpoint, and how it is read back."""

from pathlib import Path
from typing import Any

from lightning.pytorch import Trainer

from nodelight.compat import FORMAT_VERSION, upgrade_checkpoint
from nodelight.data.schema import Schema
from nodelight.training.checkpoints import check_intact
from nodelight.training.distributed import keep_place_in_epoch


def saved_record(spec: dict[str, Any], schema: Schema, pinned: dict[str, Any], trainer: Trainer) -> dict[str, Any]:
    """Return the checkpoint's ``nodelight`` entry, from which the method and its datamodule can be built again."""
    data = getattr(trainer, "datamodule", None)
    return {
        "format": FORMAT_VERSION,
        "model": spec,
        "data": data.spec() if data is not None and data.is_reproducible else None,
        "schema": schema.to_dict(),
        "pinned": pinned,
        "ranks": trainer.world_size,
    }


def read_record(checkpoint: dict[str, Any], trainer: Trainer | None) -> tuple[Schema, dict[str, Any]]:
    """Bring a checkpoint up to today's format and this Trainer's ranks. Return its schema and its pinned settings."""
    if trainer is not None:
        check_file(trainer.ckpt_path)
    saved = upgrade_checkpoint(checkpoint)["nodelight"]
    if trainer is not None and "ranks" in saved:
        keep_place_in_epoch(checkpoint, saved["ranks"], trainer.world_size)
    return Schema.from_dict(saved["schema"]), saved.get("pinned", {})


def check_file(path: Any) -> None:
    """Refuse a damaged checkpoint, if ``path`` is a local file."""
    if isinstance(path, str | Path) and Path(path).is_file():
        check_intact(Path(path))
