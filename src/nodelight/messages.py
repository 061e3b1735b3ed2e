"""What nodelight tells its user. It goes through the ``nodelight`` logger, to standard output, from rank 0 alone."""

import logging
import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar
from weakref import WeakSet

from tqdm import tqdm

from nodelight.errors import printable

Item = TypeVar("Item")
PATIENCE, HEARTBEAT = 2.0, 1.0
"""The seconds after which work is shown on a terminal, and between two updates of its clock."""
log = logging.getLogger("nodelight")
_bars: WeakSet[tqdm] = WeakSet()
_activities: list[tuple[str, float]] = []


class _Console(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        encoding = sys.stdout.encoding or "utf-8"
        text = printable(self.format(record)).encode(encoding, "backslashreplace").decode(encoding)
        tqdm.write(text, file=sys.stdout)


log.setLevel(log.level or logging.INFO)
log.addHandler(_Console())
log.propagate = False


def is_rank_zero() -> bool:
    """Return whether this process prints and writes the run's files."""
    lightning = sys.modules.get("lightning_utilities.core.rank_zero")
    launched_as = int(os.environ.get("LOCAL_RANK", 0))
    return getattr(getattr(lightning, "rank_zero_only", None), "rank", launched_as) == 0


def say(text: str) -> None:
    """Print a message for the user."""
    if is_rank_zero():
        log.info(text)


def bar(items: Iterable[Item] | None = None, **options: Any) -> tqdm:
    """Return a progress bar on standard output. Away from a terminal it prints a line now and then."""
    new = tqdm(items, file=sys.stdout, mininterval=0.1 if sys.stdout.isatty() else 30, **options)
    with tqdm.get_lock():
        _bars.add(new)
    return new


def progress(items: Iterable[Item], what: str) -> Iterable[Item]:
    """Wrap the items in a progress bar, which appears after two seconds."""
    shown = log.isEnabledFor(logging.INFO) and is_rank_zero()
    return bar(list(items), desc=what, delay=PATIENCE, leave=False, disable=not shown)


@contextmanager
def working(what: str, shown: bool = True) -> Iterator[None]:
    """On a terminal, a thread redraws any progress bar during this block, or else shows ``what`` and a clock."""
    if not (shown and sys.stderr.isatty() and log.isEnabledFor(logging.INFO) and is_rank_zero()):
        yield
        return
    _activities.append(activity := (what, time.monotonic()))
    done = threading.Event()
    thread = threading.Thread(target=_keep_time, args=(activity, done), daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        _activities.remove(activity)


def _keep_time(activity: tuple[str, float], done: threading.Event) -> None:
    (what, began), line = activity, None
    while not done.wait(HEARTBEAT):
        with tqdm.get_lock():
            open_bars = [own for own in _bars if not own.disable and own.format_dict["elapsed"] >= own.delay]
            is_innermost, seconds = _activities[-1] is activity, time.monotonic() - began
            if line is not None and (open_bars or not is_innermost):
                line = line.close()
            for own in open_bars if is_innermost else ():
                own.last_print_t = time.time()  # Otherwise a bar with a delay would not clear itself when it closes.
                own.refresh()
            if is_innermost and not open_bars and seconds >= PATIENCE:
                text = f"{what}: {tqdm.format_interval(seconds)}"
                line = tqdm(desc=text, bar_format="{desc}", leave=False, file=sys.stderr) if line is None else line
                line.set_description_str(text)
    if line is not None:
        line.close()
