"""The failures that nodelight explains in a few lines, with no traceback."""

import difflib
from collections.abc import Iterable

__all__ = ["InputError", "TrainingError"]


class InputError(ValueError):
    """A mistake in the user's files or settings. The message names the place, the value and the way out."""


class TrainingError(RuntimeError):
    """Training could not go on: a loss is not finite, or the run folder cannot be written."""

    status = 1


class Interrupted(TrainingError):
    """A signal stopped a fit."""

    def __init__(self, signum: int, checkpoint: object = None) -> None:
        super().__init__(
            "Interrupted." + (f" Resume with: nodelight fit --ckpt_path {checkpoint}" if checkpoint else "")
        )
        self.status = 128 + signum


def listing(names: Iterable[object], most: int = 12) -> str:
    """Join names for a message, cutting a long list short."""
    texts = [str(name) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def unknown(kind: str, name: object, valid: Iterable[str]) -> InputError:
    """The error for a name that is not one of the valid ones, which it lists nearest first."""
    nearest = sorted(valid, key=lambda text: -difflib.SequenceMatcher(None, text.lower(), str(name).lower()).ratio())
    return InputError(f'There is no {kind} "{name}". Choose from: {listing(nearest, most=24) or "(there are none)"}.')
