"""The time limit of a fit."""

from __future__ import annotations

from time import monotonic

from nodelight.errors import TrainingError


class OutOfTime(TrainingError):
    """Raised inside a member that cannot be finished in time. The ensemble goes on without it."""


class Deadline:
    """A moment that many ``seconds`` from now, or never if that is None.

    Attributes:
        was_reached: Whether it, or a part of it, has been found to have passed, so that some work was left undone.
    """

    def __init__(self, seconds: float | None = None, whole: Deadline | None = None) -> None:
        self.end = None if seconds is None else monotonic() + seconds
        self.whole: Deadline = whole or self
        self.was_reached = False

    def part(self, share: float) -> Deadline:
        """Return the moment by which that share of the remaining time is used."""
        return self if self.end is None else Deadline(share * (self.end - monotonic()), self.whole)

    @property
    def has_passed(self) -> bool:
        passed = self.end is not None and monotonic() > self.end
        self.whole.was_reached |= passed
        return passed

    def check(self) -> None:
        """Raise ``OutOfTime`` if the deadline has passed."""
        if self.has_passed:
            raise OutOfTime("The time limit has passed.")
