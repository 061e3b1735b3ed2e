"""The failures that nodelight explains in a few lines, with no traceback."""

import difflib
import re
from collections.abc import Iterable

__all__ = ["InputError", "TrainingError"]

# Control characters other than the line break and the tab, and the marks that reverse the order of text.
UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class InputError(ValueError):
    """A mistake in the user's files or settings. The message names the place, the value and the way out.

    Example:
        >>> nl.GAT(dropout=2)
        Traceback (most recent call last):
        nodelight.errors.InputError: GAT: dropout is 2, but it should be less than 1.
    """

    def __str__(self) -> str:
        return printable(super().__str__())


class TrainingError(RuntimeError):
    """Training could not go on: a loss is not finite, memory ran out, or the run folder cannot be written.

    Example:
        >>> nl.fit(nl.DAEGC(3, lr=1e37), nl.Planted(60, 3))
        Traceback (most recent call last):
        nodelight.errors.TrainingError: train/reconstruction is nan in epoch ...
    """

    status = 1


class Interrupted(TrainingError):
    """A signal stopped a fit."""

    def __init__(self, signum: int, checkpoint: object = None) -> None:
        super().__init__(
            "Interrupted." + (f" Resume with: nodelight fit --ckpt_path {checkpoint}" if checkpoint else "")
        )
        self.signum, self.status = signum, 128 + signum


class LostRank(TrainingError):
    """Another process of the fit is gone."""

    def __init__(self, cause: BaseException, checkpoint: object = None) -> None:
        super().__init__(
            "Another rank has stopped, or cannot be reached, so the fit cannot go on. It may have been killed, or run "
            f"out of memory. The connection says: {str(cause)[:200]}"
            + (
                f"\nResume, on any number of devices, with: nodelight fit --ckpt_path {checkpoint}"
                if checkpoint
                else ""
            )
        )


def printable(text: str) -> str:
    """Return the text with each character that a terminal would obey spelled out, as in ``\\x1b``."""
    return UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def listing(names: Iterable[object], most: int = 12) -> str:
    """Join names for a message, cutting a long list short."""
    texts = [str(name) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def unknown(kind: str, name: object, valid: Iterable[str]) -> InputError:
    """The error for a name that is not one of the valid ones, which it lists nearest first."""
    nearest = sorted(valid, key=lambda text: -difflib.SequenceMatcher(None, text.lower(), str(name).lower()).ratio())
    return InputError(f'There is no {kind} "{name}". Choose from: {listing(nearest, most=24) or "(there are none)"}.')


def is_out_of_memory(error: BaseException) -> bool:
    """Whether an allocation failed. torch raises a ``RuntimeError`` for that, which only its words tell apart."""
    words = ("out of memory", "can't allocate memory", "not enough memory", "bad_alloc", "Cannot allocate memory")
    return isinstance(error, MemoryError) or any(word in str(error) for word in words)
