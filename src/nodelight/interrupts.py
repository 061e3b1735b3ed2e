"""Signals that stop a run, at any of its stages."""

import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import FrameType

from nodelight.errors import Interrupted

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Unwinding(BaseException):
    """Raised where a signal arrives. Lightning would turn a ``KeyboardInterrupt`` into an exit with status 1."""


@contextmanager
def interruptible(signums: Iterable[int] = STOP_SIGNALS) -> Iterator[None]:
    """Unwind the block when one of these signals arrives, so that it can tidy up.

    The block then raises ``KeyboardInterrupt`` for Ctrl-C and ``Interrupted`` for another signal, whatever a library
    made of the unwinding on its way out. A signal that the caller already handles is left to the caller.
    """
    received: list[int] = []

    def unwind(signum: int, frame: FrameType | None) -> None:
        received.append(signum)
        raise Unwinding

    unhandled = (signal.SIG_DFL, signal.SIG_IGN, signal.default_int_handler)
    on_main_thread = threading.current_thread() is threading.main_thread()
    signums = [signum for signum in signums if on_main_thread and signal.getsignal(signum) in unhandled]
    earlier = {signum: signal.signal(signum, unwind) for signum in signums}
    try:
        yield
    except BaseException:
        if not received:
            raise
    finally:
        for signum, handler in earlier.items():
            signal.signal(signum, handler)
    if received:
        raise KeyboardInterrupt if received[0] == signal.SIGINT else Interrupted(received[0])
