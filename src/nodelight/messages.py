"""What nodelight tells its user. It goes through the ``nodelight`` logger, to standard output, from rank 0 alone."""

import logging
import sys
from collections.abc import Iterable
from typing import TypeVar

from lightning_utilities.core.rank_zero import rank_zero_only
from tqdm import tqdm

from nodelight.errors import printable

Item = TypeVar("Item")
log = logging.getLogger("nodelight")


class _Console(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        encoding = sys.stdout.encoding or "utf-8"
        text = printable(self.format(record)).encode(encoding, "backslashreplace").decode(encoding)
        tqdm.write(text, file=sys.stdout)


log.setLevel(log.level or logging.INFO)
log.addHandler(_Console())
log.propagate = False


def is_rank_zero() -> bool:
    """Return whether this process prints and writes the run's files. Outside Lightning that is always so."""
    return getattr(rank_zero_only, "rank", 0) == 0


def say(text: str) -> None:
    """Print a message for the user."""
    if is_rank_zero():
        log.info(text)


def progress(items: Iterable[Item], what: str) -> Iterable[Item]:
    """Wrap the items in a progress bar, which appears after two seconds."""
    shown = log.isEnabledFor(logging.INFO) and is_rank_zero()
    interval = 0.1 if sys.stdout.isatty() else 30
    return tqdm(list(items), what, delay=2, leave=False, file=sys.stdout, mininterval=interval, disable=not shown)
