"""Bringing what an earlier release saved up to today's format.

Each format has a list of steps that lead to the next. A step edits plain data in place, and imports nothing from the
rest of nodelight, so that it goes on meaning the same as the code changes.
"""

import importlib
import pkgutil
from collections.abc import Callable
from typing import Any

from nodelight.errors import InputError

FORMAT_VERSION = 3

Saved = dict[str, Any]
Step = Callable[[Saved], None]


def _steps(version: int, name: str) -> list[Step]:
    """The steps that lead to that format, from every ``v<format>_<topic>.py``. Those of ``training`` come first."""
    topics = [module.name for module in pkgutil.iter_modules(__path__) if module.name.startswith(f"v{version}_")]
    topics.sort(key=lambda topic: not topic.endswith("_training"))
    return [step for topic in topics for step in getattr(importlib.import_module(f"{__name__}.{topic}"), name, [])]


def check_format(version: object, name: object) -> int:
    """Return the format of the file or folder called ``name``, or refuse it if this program cannot read it."""
    if not isinstance(version, int) or version < 1:
        raise InputError(f"{name} is damaged: its format is {version!r}, which is not a version.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{name} has format {version}, so a newer nodelight wrote it. "
            f"This one reads formats up to {FORMAT_VERSION}. Upgrade nodelight."
        )
    return version


def upgrade_checkpoint(checkpoint: Saved, name: object = "The checkpoint") -> Saved:
    """Convert a checkpoint, in place, through every format after its own. Its file is never rewritten."""
    for version in range(check_format(checkpoint["nodelight"]["format"], name), FORMAT_VERSION):
        for step in _steps(version + 1, "CHECKPOINT_STEPS"):
            step(checkpoint)
        checkpoint["nodelight"]["format"] = version + 1
    return checkpoint


def upgrade_config(config: Saved) -> Saved:
    """Convert the contents of a config file, in place, if an earlier release wrote it for a run."""
    for version in range(2, FORMAT_VERSION + 1):
        for step in _steps(version, "CONFIG_STEPS"):
            step(config)
    return config
